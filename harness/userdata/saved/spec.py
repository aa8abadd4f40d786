"""A saved fit as a case for the judge: the file is the reference, and its replay the candidate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.evidence.base import Evidence
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.fields import STANDARD, Field, Fields, Unit
from harness.model.method import Gives, Options, Reference
from harness.model.outcome import Outcome, Side
from harness.model.records import Explanation
from harness.model.trial import Trial
from harness.readers.table import Table, read_table
from harness.userdata.saved import components, scatters
from harness.userdata.saved.file import SavedFit
from harness.userdata.saved.replay import CannotReplayError, Replay

REPLAYERS = scatters.REPLAYERS | components.REPLAYERS
REASONS = {
    "saved_qn": "R computes Qn in single precision.",
    "saved_s": "R stops after a fixed number of steps, so one more step still moves its S-estimate a little.",
}

# Our name for each part of R's objects that holds a result.
_FIELDS = {
    "n.obs": "n",
    "quan": "h",
    "kp": "expected_loss",
    "sest.kp": "expected_loss",
    "iter": "iterations",
    "best": "subset",
    "crit": "criterion",
    "raw.center": "raw_center",
    "sest.center": "raw_center",
    "raw.cov": "raw_covariance",
    "sest.cov": "raw_covariance",
    "raw.mah": "raw_distances",
    "raw.weights": "weights",
    "raw.wt": "weights",
    "center": "center",
    "cov": "covariance",
    "cor": "correlation",
    "icov": "precision",
    "target": "target",
    "mah": "distances",
    "scale": "scale",
    "k": "k",
    "eigenvalues": "eigenvalues",
    "eig0": "all_eigenvalues",
    "totvar0": "total_variance",
    "loadings": "components",
    "scores": "scores",
    "sd": "score_distances",
    "cutoff.sd": "score_cutoff",
    "od": "orthogonal_distances",
    "cutoff.od": "orthogonal_cutoff",
    "mcd.wt": "outliers",
    "wt": "outliers",
    "flag": "flags",
}
_FACTORS = {"raw.cnp2": ("raw_consistency", "raw_small_sample"), "cnp2": ("consistency", "small_sample")}
_OWN_FIELDS = (
    Field("n", "", Unit.DISCRETE, "used"),
    Field("expected_loss", "", Unit.RATIO, "factors"),
    Field("iterations", "", Unit.DISCRETE, "final estimate"),
    Field("total_variance", "", Unit.VARIANCE, "components"),
    Field("flags", "n", Unit.DISCRETE, "flags"),  # rrcov keeps them beside its weights
    Field("criterion", "", Unit.UNKNOWN, "raw estimate", magnified_by=("offset", "conditioning")),
    Field("target", "pp", Unit.SCATTER, "raw estimate"),
    Field("precision", "pp", Unit.SCATTER, "final estimate", magnified_by=("offset", "conditioning")),
)
_SCHEMA = {**STANDARD, **{field.name: field for field in _OWN_FIELDS}}
_IS_LOG_DETERMINANT = ("mcd", "CovMcd")
# Options of R's that change what follows the search, and that no replay has.
_UNSUPPORTED = ("wgtFUN", "maxcsteps", "maxsteps", "maxiter", "eps", "tolSolve")
_HAS_NO_CRITERION = ("CovOgk",)  # its slot holds a constant


def table_of(fit: SavedFit, given: Table | None = None) -> Table:
    """The data that were fitted: those given, if they have the fit's shape, or else those inside the object."""
    if given is None:
        frame = _data_inside(fit)
        return replace(read_table(frame, columns=list(frame.columns)), name=fit.path.name)
    n, p = int(fit.number("n.obs")), fit["center"].size
    if given.values.shape != (n, p):
        found = " × ".join(map(str, given.values.shape))
        raise UsageError(f"The fit is of {n} × {p} data, and {given.name} has {found}. --columns chooses its columns.")
    return given


def _data_inside(fit: SavedFit) -> pd.DataFrame:
    if columns := {name.removeprefix("X$"): part for name, part in fit.parts.items() if name.startswith("X$")}:
        return pd.DataFrame(columns)
    if "X" not in fit.parts:
        raise UsageError(
            f"The {fit.kind} object in {fit.path.name} does not hold its data. Give them with --data FILE."
        )
    X = fit["X"].reshape(len(fit["X"]), -1)
    rows, names = (*fit.names["X"], None)[:2]
    if not names or len(set(names)) < len(names):
        names = [f"V{number}" for number in range(1, X.shape[1] + 1)]
    return pd.DataFrame(X, index=rows or range(1, len(X) + 1), columns=names)


def _saved_fields(fit: SavedFit, n: int) -> Fields:
    """The fit's results under our names, for the complete rows."""
    fields: Fields = {}
    for part, name in _FIELDS.items():
        if part in fit.parts:
            fields[name] = _converted(_SCHEMA[name], fit[part], n)
    for part, names in _FACTORS.items():
        fields |= dict(zip(names, fit.parts.get(part, ()), strict=False))
    if fit.kind in _IS_LOG_DETERMINANT and "criterion" in fields:
        fields["objective"] = fields.pop("criterion")
    if fit.kind in _HAS_NO_CRITERION:
        fields.pop("criterion", None)
    if "components" in fields and np.size(fields.get("scale", ())) <= 1:
        fields["scale"] = np.full(len(fields["components"]), fields.get("scale", 1.0))
    if "flags" in fields:
        fields.setdefault("outliers", fields["flags"])
    return fields


def _converted(field: Field, values: np.ndarray, n: int) -> Any:
    if field.is_per_row and len(values) > n:  # R pads the rows that it left out
        values = values[~np.isnan(values.reshape(len(values), -1)).all(axis=1)]
    if field.name == "subset":
        return np.sort(values).astype(int) - 1
    if field.name in ("weights", "outliers", "flags") and np.isin(values, (0, 1)).all():
        return values == (field.name == "weights")
    if field.axes == "":
        return int(values.flat[0]) if field.is_discrete and values.flat[0] % 1 == 0 else float(values.flat[0])
    return np.atleast_2d(values) if len(field.axes or "") == 2 else values


@dataclass(frozen=True)
class _Answer(Side):
    """A side whose one answer is already known."""

    title: str
    outcome: Outcome
    software: dict[str, str]

    @property
    def name(self) -> str:
        return self.title

    def versions(self) -> dict[str, str]:
        return self.software

    def run(self, case: Case) -> Outcome:
        return self.outcome


class _Saved(Evidence):
    gives = Gives.OTHER
    reasons = REASONS

    def __init__(self, fit: SavedFit, replay: Replay | None, unchecked: list[str]) -> None:
        function = "covMcd" if fit.kind == "mcd" else fit.kind
        self.name, self.title = function, f"Saved {function}"
        self.references = (Reference(function, "robustbase" if fit.kind == "mcd" else "rrcov"),)
        self.unsupported = [name for name in _UNSUPPORTED if name in fit.options]
        tolerances = replay.tolerances if replay else {}
        self.fields = (*_OWN_FIELDS, *(replace(_SCHEMA[name], tolerance=each) for name, each in tolerances.items()))
        if replay:
            self.remarks = (f"A match confirms that {replay.confirms}.",)
            self.remarks += (f"It does not confirm {replay.leaves_open}.",) * bool(replay.leaves_open)
            self.remarks += (f"Taken from the file and not compared: {', '.join(unchecked)}.",) * bool(unchecked)
            self.remarks += replay.notes

    def is_random(self, options: Options) -> bool:
        return False

    def obstacles(self, trial: Trial) -> Iterator[str]:
        if self.unsupported and not trial.agrees:
            yield f"The fit was made with {' and '.join(self.unsupported)}, which we do not support."

    def explain(self, trial: Trial) -> Explanation | None:
        if not trial.failing:
            return None
        notes = (
            f"The saved {trial.failing[0]}.",
            "The object was edited, these are not its data, R had not converged, or we lack one of its options.",
        )
        return Explanation(first_stage=trial.failing[0].field.stage, notes=notes, summary=" ".join(notes))


def _is_result(fit: SavedFit, part: str) -> bool:
    """Whether a part holds numbers, other than the data and those that are checked under several names."""
    is_known = (
        part in _FACTORS or part.startswith(("X", "sest.")) or (part == "crit" and fit.kind in _IS_LOG_DETERMINANT)
    )
    return fit.parts[part].dtype.kind == "f" and not is_known


def saved_trial(fit: SavedFit, data: Dataset) -> tuple[Case, Side, Side]:
    """The case, the candidate and the reference."""
    if fit.kind not in REPLAYERS:
        raise UsageError(f"{fit.path.name} holds a {fit.kind} object. We can check: {', '.join(REPLAYERS)}.")
    saved, replay, unchecked = _saved_fields(fit, len(data.values)), None, []
    try:
        with np.errstate(all="ignore"):
            replay = REPLAYERS[fit.kind](fit, saved, data.values)
    except CannotReplayError as error:
        outcome = Outcome(None, "unsupported", str(error))
    except UsageError:
        raise
    except KeyError as error:
        raise UsageError(f"The {fit.kind} object in {fit.path.name} lacks its {error.args[0]}.") from None
    except ValueError as error:  # such as a covariance that is not positive definite
        outcome = Outcome(None, "refused", f"The saved numbers cannot be replayed: {error}")
    else:
        fields = {name: value for name, value in replay.fields.items() if name in _SCHEMA} | {"n": len(data.values)}
        fields["flags"] = fields["outliers"]
        outcome = Outcome(fields, call="# replayed from the saved object")
        unchecked = [part for part in fit.parts if _is_result(fit, part) and _FIELDS.get(part) not in fields]
    method = _Saved(fit, replay, unchecked)
    stored = Outcome(saved, call=f'readRDS("{fit.path.name}")')
    return (
        Case(method.name, method, method.references[0], data),
        _Answer("a replay in Python", outcome, {}),
        _Answer(f"the {method.name} fit in {fit.path.name}", stored, {"R": fit.r_version}),
    )
