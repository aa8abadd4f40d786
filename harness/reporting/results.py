"""results.json: all that a report is made from. docs/file-formats.md describes its keys."""

import json
import platform
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic_core
from pydantic import BaseModel, Field, TypeAdapter

from harness.methods import tolerance_reasons
from harness.model.errors import UsageError, check_version
from harness.model.records import CaseRecord, TruthRecord
from harness.model.tolerances import DEFAULT
from harness.model.verdicts import Verdict
from harness.reporting.migration import upgrade

FORMAT_VERSION = 3
FILE_NAME = "results.json"

Results = dict[str, Any]  # the file's content as users get it; `parse` gives the typed records below


class Tolerances(BaseModel):
    default: float
    reasons: dict[str, str]


class BaseRun(BaseModel):
    """What every kind of results holds."""

    created: str
    command: str
    candidate: str
    reference: str | None
    environment: dict[str, dict[str, str]]
    tolerance: Tolerances
    first_format: int = FORMAT_VERSION


class KnownDifference(BaseModel):
    cause: str
    bound: str


class SuiteRun(BaseRun):
    kind: Literal["validate"]
    known_differences: dict[str, KnownDifference]
    departures: dict[str, str] = {}
    suite_size: int
    estimators_left_out: list[str] = []
    recorded: str | None = None
    cases: list[CaseRecord]
    truth: list[TruthRecord] = []


class Rows(BaseModel):
    """Some rows of the data, with each side's `flagged` and its distances by name."""

    place: list[int]
    label: list[str]
    python: dict[str, list[bool | float | None]] = {}
    r: dict[str, list[bool | float | None]] = {}
    classical: list[float | None] | None = None
    count: list[int] = []

    def of(self, side: str) -> dict[str, list[bool | float | None]]:
        return {"python": self.python, "r": self.r}[side]


class DecisionsRecord(BaseModel):
    flagged: dict[str, int]
    cutoffs: dict[str, dict[str, float]]
    changed_count: int | None
    changed: Rows
    points: Rows


class SeedsRecord(BaseModel):
    seeds: list[int]
    always: int
    sometimes: int
    never: int
    rows: Rows


class FitRecord(CaseRecord):
    """A case of `compare`. `notes` are what an analyst should know of the fit, and `replay` repeats it alone."""

    exact_fit: bool = False
    notes: tuple[str, ...] = ()
    replay: str | None = None
    decisions: DecisionsRecord | None = None
    across_seeds: SeedsRecord | None = None


Finding = Literal["outlier", "group", "possible", "regular"]


class Contribution(BaseModel):
    """A column's share of a row's squared distance; None for a value that is impossible, or breaks a relation."""

    column: str
    share: float | None = None
    is_high: bool


class Band(BaseModel):
    """A run of columns, counted from 1 among those used, with the `names` of its ends."""

    first: int
    last: int
    names: tuple[str, str]


class Profile(BaseModel):
    """How many standard deviations a wide table's furthest outliers lie from the regular rows, along the columns.

    An entry is the largest of `step` columns. In the `band`, most outliers lie beyond `far`.
    """

    step: int
    far: float
    labels: list[str]
    departures: list[list[float]]
    band: Band | None = None


class Suspect(BaseModel):
    """A row that is far out or that an estimator flags. `seeds` is under how many the leading estimator does.

    `within` is its group under --by. An incomplete row is tested, but not fitted by the estimators.
    """

    place: int
    label: str
    flagged_by: list[str]
    is_fitted: bool = True
    within: str | None = None
    p_value: float | None = None
    finding: Finding | None = None
    columns: list[Contribution] = []
    band: Band | None = None
    seeds: int | None = None


class CalibratedTest(BaseModel):
    """How many of its `rows` it rejects at `level`: as a false discovery rate, and as a rate for each row.

    Neither count has the rows of a separate `group`. The defaults describe the test in results of format 2.
    """

    method: Literal["find_outliers", "outlier_test"] = "outlier_test"
    level: float
    rows: int | None = None
    by: str | None = None
    is_one_cloud: bool = True
    outliers: int
    group: int = 0
    by_row: int


class OutliersRecord(BaseModel):
    """The first of `count` suspect rows, the outliers first. The `leading` estimator was fitted with many `seeds`."""

    estimators: list[str]
    leading: str
    count: int
    flagged_by_all: int
    test: CalibratedTest | None = None
    seeds: int | None = None
    notes: list[str] = []
    profile: Profile | None = None
    rows: list[Suspect]


class TableRecord(BaseModel):
    name: str
    rows: int
    unit: str
    account: list[str]


class CompareRun(BaseRun):
    kind: Literal["compare"]
    table: TableRecord
    outliers: OutliersRecord | None = None
    cases: list[FitRecord]


class CellRecord(BaseModel):
    """A case of a study: one estimator in one scenario, with the worst verdict of its fits and the count of each."""

    id: str
    estimator: str
    verdict: Verdict
    reason: str
    counts: dict[Verdict, int]
    stage_errors: dict[str, float | None]
    unconfirmed: int = 0
    unusual: int
    unusual_ids: list[str]


class StudyEstimatorRecord(BaseModel):
    reference: str
    independent: bool
    example: CaseRecord


class StudyRun(BaseRun):
    """`study` has the keys of a study file, and each of `cells` the columns of cells.csv."""

    kind: Literal["simulate"]
    study: dict[str, Any]
    seconds: dict[str, float]
    changed_versions: str
    estimators: dict[str, StudyEstimatorRecord]
    cells: list[dict[str, Any]]
    conclusions: list[dict[str, Any]]
    exceptions: list[CaseRecord]
    samples: list[dict[str, Any]]
    cases: list[CellRecord]

    @property
    def titles(self) -> dict[str, str]:
        """What the report calls each estimator."""
        return {each["name"]: each.get("label", each["name"]) for each in self.study["estimators"]}


Run = SuiteRun | CompareRun | StudyRun
_RUN: TypeAdapter[Run] = TypeAdapter(Annotated[Run, Field(discriminator="kind")])


def new_results(
    kind: str,
    *,
    command: str,
    cases: Iterable[BaseModel],
    candidate: str,
    reference: str | None,
    r_versions: Mapping[str, str] | None = None,
    **extra: Any,
) -> Results:
    """The results of a run that has just ended. `extra` holds the keys of its kind."""
    results = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "candidate": candidate,
        "reference": reference,
        "environment": {"python": python_environment(), "r": dict(r_versions or {})},
        "tolerance": {"default": DEFAULT.value, "reasons": tolerance_reasons()},
        **{key: _plain(value) if isinstance(value, BaseModel) else value for key, value in extra.items()},
        "cases": [_plain(case) for case in cases],
    }
    return _with_summary(results)


def _plain(record: BaseModel) -> dict[str, Any]:
    """A record without the keys that do not apply to it."""
    return {key: value for key, value in json.loads(to_json(record)).items() if value is not None}


def _with_summary(results: Results) -> Results:
    counts = count_verdicts(parse(results).cases)
    return results | {"summary": {verdict.value: counts[verdict] for verdict in Verdict}}


def parse(results: Results) -> Run:
    return _RUN.validate_json(to_json(results))


def verdicts_in(case: CaseRecord | CellRecord) -> Mapping[Verdict, int]:
    """A study's case is a cell, which has a verdict for each of its fits."""
    return case.counts if isinstance(case, CellRecord) else {case.verdict: 1}


def count_verdicts(cases: Iterable[CaseRecord | CellRecord]) -> Counter[Verdict]:
    """The verdicts that occur, failures first, with their numbers of cases or fits."""
    counts = Counter[Verdict]()
    for case in cases:
        counts.update(verdicts_in(case))
    return Counter({verdict: counts[verdict] for verdict in Verdict if counts[verdict]})


def python_environment() -> dict[str, str]:
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return {
        "Python": platform.python_version(),
        **{name: version(name) for name in ("robconform", "numpy", "scipy", "numba")},
        "BLAS": f"{blas['name']} {blas.get('version', '')}".strip(),
        "Platform": f"{platform.system()} {platform.machine()}",
    }


def to_json(results: Results | BaseModel) -> str:
    """Strict JSON: a NaN or an infinity becomes null."""
    return pydantic_core.to_json(results, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()


def load_results(folder: Path) -> Results:
    """Read the results in a folder, or a results file itself, in the newest format."""
    path = folder / FILE_NAME if folder.is_dir() else folder
    try:
        results = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UsageError(f"There is no {path}. Give the folder that a run wrote.") from None
    except ValueError as error:
        raise UsageError(f"{path} is damaged or is not JSON ({error}). Run its command again.") from None
    check_version(results.get("format_version") if isinstance(results, dict) else None, FORMAT_VERSION, path)
    try:
        return _with_summary(upgrade(results))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"{path} is not a complete results file. Run its command again.\n{error}") from None
