"""Assert conformance with R in another project's tests."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness.judging.judge import judge
from harness.methods import method_named
from harness.model.case import Dataset
from harness.model.outcome import Side
from harness.model.samples import CLASSIC, Samples
from harness.model.verdicts import PASSING
from harness.readers.table import read_table
from harness.sides import Candidate, LiveR
from harness.sides.recording import RecordedR
from r_bridge import RChoice, session

__all__ = ["assert_conforms"]


def assert_conforms(
    candidate: str | Callable[..., Any],
    estimator: str = "mcd",
    *,
    data: Any = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 1,
    r: RChoice | None = None,
    recording: str | Path | None = None,
) -> None:
    """Raise AssertionError, with each difference and its cause, unless `candidate` gives R's answers.

    `candidate` is a function f(X, seed), a scikit-learn covariance class, or "MODULE:NAME" to run it in a process of
    its own. `data` is an array, a DataFrame or a file; by default, twelve classic data sets. `options` are those of our
    function for `estimator`: R gets them, and so does the candidate, or it is taken to have them built in. A
    `recording` made by `robconform validate --record` stands in for R. A case that could not be checked is a failure.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    options = dict(options or {})
    side = Candidate(candidate, options)
    side.check()
    method = method_named(estimator)
    reference: Side = RecordedR(Path(recording).absolute()) if recording else LiveR(r or RChoice())
    if data is not None:
        table = read_table(data)
        tables = [Dataset(table.name, table.values)]
    else:
        known = _recorded_tables(reference) if isinstance(reference, RecordedR) else Samples(session(r)).tables
        tables = [known[table_name] for table_name in CLASSIC if table_name in known]
    failures = []
    for case in (method.case(table, options, seed, method.reference_for(options).name) for table in tables):
        judgement = judge(case, side, reference)
        if judgement.verdict not in PASSING or judgement.unconfirmed:
            cause = f"\n    {judgement.cause.summary}" if judgement.cause else ""
            failures.append(f"  {case.id}: {judgement.verdict}: {judgement.reason}{cause}")
    if not tables:
        raise AssertionError("Nothing was checked: the recording holds none of the classic data sets.")
    if failures:
        count = f"{len(failures)} of {len(tables)} cases"
        raise AssertionError("\n".join([f"{side.name} does not conform to {reference.name} in {count}:", *failures]))


def _recorded_tables(recording: RecordedR) -> dict[str, Dataset]:
    return {case.data.name.removeprefix("data/"): case.data for case in recording.cases()}
