"""Assert conformance with R in another project's tests."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.judging.judge import judge
from harness.judging.shrinking import shrink
from harness.methods import method_named
from harness.methods.spec import Spec
from harness.methods.user import Choices, UserPair, user_method
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.model.samples import CLASSIC, Samples
from harness.model.verdicts import Verdict
from harness.sides import Candidate, LiveR
from harness.sides.recording import RecordedR, reference_side
from harness.userdata.sources import read_source
from r_bridge import RChoice, session

__all__ = ["Choices", "assert_conforms"]


def assert_conforms(
    candidate: str | Callable[..., Any],
    estimator: str | None = None,
    *,
    reference: str | None = None,
    choices: Choices | None = None,
    data: Any = None,
    data_sets: Sequence[str] | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 1,
    r: RChoice | None = None,
    recording: str | Path | None = None,
) -> None:
    """Raise AssertionError, with each difference and its cause, unless `candidate` gives R's answers.

    A case that could not be checked is a failure.

    Parameters
    ----------
    candidate : callable or str
        A function of X, a scikit-learn class, or "MODULE:NAME" to run it in a process of its own.
    estimator : str, default "mcd"
        Which of our methods it computes.
    reference : str, optional
        In place of `estimator`, the R function that it ports: "FILE.R:NAME" or "PACKAGE::NAME".
    choices : Choices, optional
        How its result is compared with that of `reference`.
    data : array, DataFrame or path, optional
        Your own data, in place of R's data sets.
    data_sets : sequence of str, optional
        Names of data sets in robustbase and rrcov. By default, twelve classic ones.
    options : mapping, optional
        R gets them, and so does the candidate, or it is taken to have them built in.
    seed : int
        For both sides.
    r : RChoice, optional
        Another R than the managed one.
    recording : path, optional
        Stands in for R. `robconform validate --record` makes one, and `robconform compare --record` one for `data`.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if data is not None and data_sets is not None:
        raise UsageError("Give data or data_sets, not both.")
    options = dict(options or {})
    side = Candidate(candidate, options)
    side.check()
    method = _method(candidate, estimator, reference, choices)
    r_side = reference_side([method], r, recording)
    tables = _own_data(data, r_side, bool(reference)) if data is not None else _data_sets(data_sets, r_side)
    chosen = method.reference_for(options)
    failures: list[str] = []
    for case in (Case.named(method, chosen, table, chosen.options | options, seed) for table in tables):
        judgement = judge(case, side, r_side)
        if judgement.passes:
            continue
        record = judgement.record(case)
        is_worth_shrinking = reference and not failures and not recording and record.verdict is Verdict.MISMATCH
        if is_worth_shrinking and (shrunk := shrink(case, record, side, r_side)):
            record = shrunk.noted_in(record)
        cause = f"\n    {record.cause.summary}" if record.cause else ""
        failures.append(f"  {case.id}: {record.verdict}: {record.reason}{cause}")
    if failures:
        heading = f"{side.name} does not conform to {r_side.name} in {len(failures)} of {len(tables)} cases:"
        raise AssertionError("\n".join([heading, *failures, *method.remarks]))


def _method(candidate: Any, estimator: str | None, reference: str | None, choices: Choices | None) -> Spec | UserPair:
    if reference and estimator:
        raise UsageError("Give an estimator of ours or a reference of your own, not both.")
    if choices and not reference:
        raise UsageError("Choices are for a reference of your own.")
    return user_method(candidate, reference, choices) if reference else method_named(estimator or "mcd")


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
