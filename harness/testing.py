"""Assert conformance with R in another project's tests."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.judging.judge import judge
from harness.methods import method_named
from harness.methods.user import Choices, user_method
from harness.model.calls import Call, Formula
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.model.records import CaseRecord
from harness.model.samples import CLASSIC, Samples
from harness.model.verdicts import PASSING, Verdict
from harness.reporting.parts import by_cause, failure_lines
from harness.reporting.standing import is_much_not_compared
from harness.sides import Candidate, LiveR
from harness.sides.recording import RecordedR, Recorder, record_to, reference_side
from harness.suite.pairs import cases_of, explained, grid_of, pair_cases
from harness.userdata.sources import read_source
from r_bridge import RChoice, session

__all__ = ["Call", "Choices", "Formula", "assert_conforms"]


def assert_conforms(
    candidate: str | Callable[..., Any],
    estimator: str | None = None,
    *,
    reference: str | None = None,
    choices: Choices | None = None,
    calls: Any = None,
    inputs: str | None = None,
    data: Any = None,
    data_sets: Sequence[str] | None = None,
    options: Mapping[str, Any] | None = None,
    python_options: Mapping[str, Any] | None = None,
    r_options: Mapping[str, Any] | None = None,
    seed: int = 1,
    r: RChoice | None = None,
    record: str | Path | None = None,
    recording: str | Path | None = None,
) -> None:
    """Raise AssertionError, with each cause of a difference, unless `candidate` gives R's answers.

    A case that could not be checked is a failure. With `calls` or `inputs`, some may be refused by both sides, and up
    to a third may be cases in which R's own arithmetic fails.

    Parameters
    ----------
    candidate : callable or str
        A function, a scikit-learn class, or "MODULE:NAME" to run it in a process of its own.
    estimator : str, default "mcd"
        Which of our methods it computes.
    reference : str, optional
        In place of `estimator`, the R function that it ports: "FILE.R:NAME" or "PACKAGE::NAME".
    choices : Choices, optional
        How its result is compared with that of `reference`.
    calls : iterable of Call, callable or strategy, optional
        Your own calls of `reference`, a function that returns them, or a Hypothesis strategy that draws one.
    inputs : {"vector", "two-samples", "regression", "groups", "table"}, optional
        Our calls of `reference`, in this shape.
    data : array, DataFrame or path, optional
        One table of your own.
    data_sets : sequence of str, optional
        Names of data sets in robustbase and rrcov. By default, twelve classic ones.
    options : mapping, optional
        R gets them, and so does the candidate, or it is taken to have them built in. With a `reference`, a list holds
        values to try in turn, and a tuple is a vector.
    python_options, r_options : mapping, optional
        Options for one side only. A list in `r_options` also holds values to try.
    seed : int
        For both sides.
    r : RChoice, optional
        Another R than the managed one.
    record, recording : path, optional
        The first saves R's answers to a file, which as the second stands in for R.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if sum(each is not None for each in (calls, inputs, data, data_sets)) > 1:
        raise UsageError("Give only one of calls, inputs, data and data_sets.")
    if reference and estimator:
        raise UsageError("Give an estimator of ours or a reference of your own, not both.")
    if not reference and (choices or calls is not None or inputs or python_options or r_options):
        raise UsageError("Choices, calls, inputs and options for one side are for a reference of your own.")
    if record and recording:
        raise UsageError("Give record or recording, not both.")
    options = {**(options or {}), **(r_options or {})}
    side = Candidate(candidate, options)
    side.check()
    pair = user_method(candidate, reference, choices, python_options, list(r_options or ())) if reference else None
    r_side = reference_side([pair] if pair else [], r, recording)
    is_varied = calls is not None or inputs is not None
    tables = [] if is_varied else _data_sets(data_sets, r_side) if data is None else _own_data(data, r_side, bool(pair))
    if pair and is_varied:
        cases = pair_cases(pair, grid_of(options), side, r_side, calls=calls, inputs=inputs, seed=seed)
    elif pair:
        cases = cases_of(pair, ((table, seed) for table in tables), grid_of(options))
    else:
        method = method_named(estimator or "mcd")
        cases = [method.case(table, options, seed, method.reference_for(options).name) for table in tables]

    records = _judged(cases, side, r_side, record, keeps_data=data is None)
    if failures := _failures(explained(cases, records, side, r_side) if pair else records, is_varied):
        heading = f"{side.name} does not conform to {r_side.name} in {len(failures)} of {len(cases)} cases:"
        remarks = dict.fromkeys(remark for each in records for remark in each.remarks)
        raise AssertionError("\n".join([heading, *failure_lines(by_cause(failures)), *remarks]))


def _judged(
    cases: list[Case], side: Side, r_side: Side, record: str | Path | None, *, keeps_data: bool
) -> list[CaseRecord]:
    if not record:
        return [judge(case, side, r_side).record(case) for case in cases]
    records = []
    with record_to(Path(record), r_side.versions()) as writer:
        for case in cases:
            recorder = Recorder(r_side)
            records.append(judge(case, side, recorder).record(case))
            (writer.add if keeps_data else writer.add_without_data)(case, recorder.answers)
    return records


def _failures(records: list[CaseRecord], is_varied: bool) -> list[CaseRecord]:
    open_cases = [each for each in records if each.verdict not in PASSING or each.unconfirmed]
    failures = [each for each in open_cases if each.verdict is not Verdict.BOTH_REFUSE and each.rule != "no_yardstick"]
    is_too_thin = is_much_not_compared(records) or (len(open_cases) == len(records) and not failures)
    return failures if is_varied and not is_too_thin else open_cases


def _own_data(data: Any, r_side: Side, as_it_is: bool) -> list[Dataset]:
    table = read_source(data, as_it_is=as_it_is).table
    dataset = Dataset(table.name, table.values)
    if isinstance(r_side, RecordedR):
        r_side.check_data(dataset)
    return [dataset]


def _data_sets(names: Sequence[str] | None, r_side: LiveR | RecordedR) -> list[Dataset]:
    __tracebackhide__ = True
    names = [names] if isinstance(names, str) else CLASSIC if names is None else names
    if not names:
        raise UsageError("Nothing would be checked: data_sets is empty.")
    if isinstance(r_side, RecordedR):
        known = {data.name.removeprefix("data/"): data for data in r_side.data_sets()}
        advice = "Record them, or name those to check in data_sets."
    else:
        known = Samples(session(r_side.choice)).tables
        advice = f"Choose from {', '.join(known)}."
    if lacking := [name for name in names if name not in known]:
        raise AssertionError(f"Not checked, as {r_side.name} lacks these data sets: {', '.join(lacking)}. {advice}")
    return [known[name] for name in names]
