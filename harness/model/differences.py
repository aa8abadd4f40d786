"""Comparing two answers, field by field. Pure: no R, no files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.model.fields import DISCRETE, PER_ROW, STAGES
from harness.model.tolerances import DEFAULT, Tolerance, tolerances_for

ALL_DIGITS = 16.0
NO_SPREAD = 1e-14  # a standard deviation this small beside its column's centre is rounding error
OVERFLOW = 1e290  # squared distances beyond this all stand for infinity


@dataclass(frozen=True)
class Difference:
    field: str
    error: float  # unit-free; for a discrete field, how many entries differ; infinite for a NaN or a wrong shape
    tolerance: float
    reason: str  # of the tolerance

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance

    def __str__(self) -> str:
        if math.isinf(self.error):
            return f"{self.field} has a wrong shape, a NaN or an infinity"
        if self.field in DISCRETE:
            count = f" in {self.error:.0f} row(s)" if self.field in PER_ROW | {"subset", "used"} else ""
            return f"{self.field} differs{count}"
        return f"{self.field} differs by {self.error:.2g} (tolerance {self.tolerance:.2g})"


def digits_of(error: float | None) -> float:
    """Digits of agreement, from 0 to 16. None is how a results file stores an infinite error."""
    if error is None:
        return 0.0
    return min(ALL_DIGITS, max(0.0, -math.log10(error))) if error else ALL_DIGITS


def compare_fields(
    candidate: Mapping[str, Any], reference: Mapping[str, Any], tolerance: Tolerance | float = DEFAULT
) -> list[Difference]:
    """One Difference for each field that both sides offer, in the order of the stages."""
    allowed = tolerances_for(
        reference, tolerance if isinstance(tolerance, Tolerance) else Tolerance(tolerance, "default")
    )
    return [
        Difference(name, field_error(name, candidate, reference), *allowed[name])
        for name in STAGES
        if name in candidate and name in reference
    ]


def failing(differences: list[Difference]) -> list[Difference]:
    return [difference for difference in differences if not difference.ok]


def field_error(name: str, candidate: Mapping[str, Any], reference: Mapping[str, Any]) -> float:
    """The largest error in one field, free of the data's units. NaN equals nothing."""
    ours, theirs = np.asarray(candidate[name]), np.asarray(reference[name])
    if name == "subset" and ours.ndim == 1 and ours.shape != (0,):
        return float(max(len(ours), len(theirs)) - len(np.intersect1d(ours, theirs)))
    if ours.shape != theirs.shape:
        return math.inf
    if name in PER_ROW and "used" in reference:
        ours, theirs = ours[reference["used"]], theirs[reference["used"]]
    if name in DISCRETE:
        return float(np.count_nonzero(ours != theirs))
    if name in ("raw_distances", "distances"):
        ours, theirs = np.minimum(ours, OVERFLOW), np.minimum(theirs, OVERFLOW)
    with np.errstate(all="ignore"):
        errors = np.where(ours == theirs, 0.0, np.abs(ours - theirs) / _unit(name, theirs, reference))
    return math.inf if np.isnan(errors).any() else float(errors.max(initial=0.0))


def _unit(name: str, values: np.ndarray, reference: Mapping[str, Any]) -> np.ndarray | float:
    """What an error in each entry is measured against."""
    if name in ("covariance", "raw_covariance"):
        deviations = _deviations(values, reference.get(name.replace("covariance", "center"), 0.0))
        return np.outer(deviations, deviations)
    if name in ("center", "raw_center"):
        scatter = reference.get(name.replace("center", "covariance"))
        return np.abs(values).max() if scatter is None else _deviations(scatter, values)
    if name in ("correlation", "components"):
        return 1.0
    if name in ("objective", "raw_distances", "distances", "score_distances"):
        return np.maximum(np.abs(values), 1.0)
    if name in ("scores", "loadings", "orthogonal_distances") or values.ndim == 2:
        return np.abs(values).max(axis=0)
    return np.abs(values)


def _deviations(scatter: np.ndarray, center: np.ndarray | float) -> np.ndarray:
    """Standard deviations. A column that is constant but for rounding is measured against its value."""
    deviations, size = np.sqrt(np.abs(np.diag(scatter))), np.abs(center)
    return np.where(deviations > NO_SPREAD * size, deviations, size)
