"""The cases for a user's pair of functions, and what is added once all of them are judged."""

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.judging.judge import judge
from harness.judging.shrinking import shrink, symptoms
from harness.methods.user import UserPair
from harness.methods.user.python_function import resolve
from harness.methods.user.slips import name_constant_factors
from harness.model.calls import Call
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.method import Options
from harness.model.outcome import Side
from harness.model.records import CaseRecord
from harness.model.samples import Samples
from harness.model.verdicts import FAILING
from harness.sides import LiveR
from harness.sides.recording import RecordedR
from harness.suite.hard import hard_data
from harness.suite.inputs import SHAPES, inputs_of
from r_bridge import session

GENERATED = ((12, 1), (101, 1), (10, 2), (25, 2), (40, 3), (101, 3), (200, 6), (60, 12), (1000, 4))
SMALL = 9  # rows
MOST_SHRUNK = 5

Problem = tuple[Dataset, int]  # with its seed


def grid_of(options: Mapping[str, Any]) -> list[Options]:
    """Every combination of the options, where a list holds the values to try."""
    values = [value if isinstance(value, list) else [value] for value in options.values()]
    if not all(values):
        raise UsageError("An option has an empty list of values, so nothing would be checked.")
    return [dict(zip(options, chosen, strict=True)) for chosen in itertools.product(*values)]


def cases_of(pair: UserPair, problems: Iterable[Problem], grid: Sequence[Options]) -> list[Case]:
    """A case for each problem and each set of options. An id that would repeat gets a number."""
    cases, seen = [], Counter[str]()
    for (data, seed), options in itertools.product(problems, grid):
        case = pair.case(data, options, seed)
        seen[case.id] += 1
        cases.append(case if seen[case.id] == 1 else replace(case, id=f"{case.id}/{seen[case.id]}"))
    return cases


def pair_cases(
    pair: UserPair,
    grid: list[Options],
    candidate: Side,
    r_side: LiveR | RecordedR,
    *,
    calls: Any = None,
    inputs: str | None = None,
    seed: int = 1,
) -> list[Case]:
    """The cases of the user's own calls; or else ours, of the shape `inputs`."""
    if calls is not None and inputs:
        raise UsageError("Give your own calls or a shape of inputs, not both.")
    if calls is not None:
        return _own_cases(pair, calls, grid, seed, candidate, r_side)
    if isinstance(r_side, RecordedR):
        return _recorded_cases(pair, grid, r_side, inputs)
    if inputs in (None, "table"):
        return cases_of(pair, _tables(pair, Samples(session(r_side.choice)), inputs, seed), grid)
    return cases_of(pair, zip(inputs_of(str(inputs)), itertools.count(seed)), grid)


def _tables(pair: UserPair, samples: Samples, inputs: str | None, seed: int) -> Iterator[Problem]:
    """The seed varies, in case it counts. Tables without two rows are there only if the shape is asked for."""
    yield from ((data, seed) for data in samples.classic)
    others = [samples.contaminated(n, p) for n, p in GENERATED]
    others += [data for data, _ in hard_data(pair, samples, is_scale_equivariant=False)]
    others += [data for data in inputs_of("table") if (0 if inputs else 2) <= len(data.values) <= SMALL]
    yield from zip(others, itertools.count(seed + 1))


def _recorded_cases(pair: UserPair, grid: list[Options], recording: RecordedR, inputs: str | None) -> list[Case]:
    """The recorded cases; or, if there are options, the recorded data with those."""
    cases = recording.cases(pair, [data for shape in SHAPES for data in inputs_of(shape)])
    if inputs:
        names = {data.name for data in inputs_of(inputs)}
        if not any(case.data.name in names for case in cases):
            raise UsageError(f"{recording.path} was not recorded with the inputs {inputs}.")
    problems = {(case.data.name, case.seed): (case.data, case.seed) for case in cases}
    return cases_of(pair, problems.values(), grid) if any(grid) else cases


def _own_cases(pair: UserPair, calls: Any, grid: list[Options], seed: int, candidate: Side, r_side: Side) -> list[Case]:
    def cases(calls: Iterable[Any]) -> list[Case]:
        return cases_of(pair, ((_as_data(call, number), seed) for number, call in enumerate(calls, 1)), grid)

    def fails(call: Any) -> bool:
        return any(judge(case, candidate, r_side).verdict in FAILING for case in cases([call]))

    if isinstance(calls, str):
        try:
            calls = resolve(calls)
        except (ValueError, ImportError, AttributeError) as error:
            raise UsageError(f"The calls {calls} could not be loaded: {error}. Give MODULE:NAME.") from None
    calls = calls() if callable(calls) else calls
    if hasattr(calls, "flatmap"):  # one of Hypothesis's strategies
        if not isinstance(r_side, LiveR):
            raise UsageError("A strategy draws new calls, which only a live R can answer.")
        calls = _drawn(calls, fails, seed)
    if not (found := cases([calls] if isinstance(calls, Call) else calls)):
        raise UsageError("Nothing would be checked: there are no calls.")
    return found


def _as_data(call: Any, number: int) -> Dataset:
    if not isinstance(call, Call):
        raise UsageError(f"Each call must be a Call, as in Call(x, y), and call {number} is a {type(call).__name__}.")
    return Dataset.of(f"calls/{number}", call)


def _drawn(strategy: Any, fails: Any, seed: int) -> list[Call]:
    """The simplest failing call that Hypothesis finds; or, if there is none, all that it tried."""
    import hypothesis

    tried = []

    def try_out(call: Call) -> bool:
        tried.append(call)
        return fails(call)

    try:
        settings = hypothesis.settings(deadline=None, database=None)
        return [hypothesis.find(strategy, try_out, settings=settings, random=random.Random(seed))]
    except hypothesis.errors.NoSuchExample:
        return tried


def explained(
    cases: list[Case], records: list[CaseRecord], candidate: Side, r_side: Side, folder: Path | None = None
) -> list[CaseRecord]:
    """The records, with the causes that only several cases can show, and the smallest case of each cause shrunk.

    Shrinking takes a live R. Under `folder`, a shrunk case's scripts go beside those of the whole one.
    """
    name_constant_factors(records)
    by_id = {case.id: case for case in cases}
    firsts: dict[str, tuple[Any, CaseRecord]] = {}
    for record in sorted(records, key=lambda record: "hard/" in record.data.name):
        for symptom in symptoms(record):
            firsts.setdefault(symptom.kind, (symptom, record))
    for symptom, record in list(firsts.values())[: MOST_SHRUNK * isinstance(r_side, LiveR)]:
        shrunk = shrink(by_id[record.id], record, symptom, candidate, r_side)
        if folder and record.scripts and not record.shrunk:
            shrunk.write(folder / record.scripts, candidate)
        shrunk.note_in(record)
    return records
