"""Comparing two answers, field by field."""

import math
from dataclasses import dataclass

import numpy as np

from harness.model.fields import STANDARD, Field, Fields, Schema, Unit, variances_of
from harness.model.tolerances import DEFAULT, Tolerance, tolerances_for

ALL_DIGITS = 16.0
NO_SPREAD = 1e-14  # a standard deviation this small beside its column's centre is rounding error
OVERFLOW = 1e290  # squared distances beyond this all stand for infinity


@dataclass(frozen=True)
class Difference:
    """The error in one field. It is infinite for a NaN or a wrong shape."""

    field: Field
    error: float
    tolerance: Tolerance

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance.value

    def __str__(self) -> str:
        if math.isinf(self.error):
            return f"{self.name} has a wrong shape, a NaN or an infinity"
        if not self.field.is_discrete:
            return f"{self.name} differs by {as_shown(self.error)} (tolerance {as_shown(self.tolerance.value)})"
        if self.field.is_per_row or self.field.unit is Unit.ROWS:
            return f"{self.name} differs in {self.error:,.0f} {'row' if self.error == 1 else 'rows'}"
        return f"{self.name} differs"


def as_stored(error: float) -> float | None:
    """An error or a tolerance in a results file, which has no infinity."""
    return float(f"{error:.3g}") if math.isfinite(error) else None


def as_shown(error: float | None) -> str:
    """The same in a sentence or a table. Both round the stored number, so that they agree."""
    stored = None if error is None else as_stored(error)
    return "∞" if stored is None else f"{stored:.2g}"


def no_spread(answer: Fields) -> float:
    """The standard deviation, beside its column's centre, that is only rounding error in this answer.

    R works out an exact fit from plain sums of squares, which leaves ε in a variance, and so √ε here.
    """
    return NO_SPREAD**0.5 if answer.get("exact_fit") else NO_SPREAD


def digits_of(error: float | None) -> float:
    """Digits of agreement, from 0 to 16. None is how a results file stores an infinite error."""
    if error is None:
        return 0.0
    return min(ALL_DIGITS, max(0.0, -math.log10(error))) if error else ALL_DIGITS


def compare_fields(
    candidate: Fields, reference: Fields, schema: Schema = STANDARD, tolerance: Tolerance = DEFAULT
) -> list[Difference]:
    """One Difference for each field that both sides offer, in the order of the stages."""
    candidate = with_signs_of(reference, candidate, [name for name, field in schema.items() if field.up_to_sign])
    return [
        Difference(schema[name], field_error(schema[name], candidate, reference), allowed)
        for name, allowed in tolerances_for(reference, schema, tolerance).items()
        if name in candidate
    ]


def failing(differences: list[Difference]) -> list[Difference]:
    """The differences that are beyond their tolerance."""
    return [difference for difference in differences if not difference.ok]


def in_words(differences: list[Difference]) -> str:
    """The first few differences, as clauses."""
    return "; ".join(map(str, differences[:3]))


def fields_of(differences: list[Difference]) -> str:
    """Their fields alone. A figure from any comparison but the case's own would contradict its table of errors."""
    return ", ".join(difference.name for difference in differences[:3]) + " and more" * (len(differences) > 3)


def with_signs_of(reference: Fields, candidate: Fields, names: list[str]) -> Fields:
    """The candidate with each component pointing the reference's way, in these fields. The first of them decides."""
    shared = [name for name in names if name in candidate and name in reference]
    if not shared or any(np.shape(candidate[name]) != np.shape(reference[name]) for name in shared):
        return candidate
    is_opposite = np.nansum(candidate[shared[0]] * reference[shared[0]], axis=0) < 0
    return candidate | {name: np.where(is_opposite, -candidate[name], candidate[name]) for name in shared}


def field_error(field: Field, candidate: Fields, reference: Fields) -> float:
    """The largest error in one field, free of the data's units. NaN equals nothing."""
    found, expected = np.asarray(candidate[field.name]), np.asarray(reference[field.name])
    if field.unit is Unit.ROWS and found.ndim == 1 and found.size:
        return float(max(len(found), len(expected)) - len(np.intersect1d(found, expected)))
    if found.shape != expected.shape:
        return math.inf
    if field.is_per_row and field.name != "used" and "used" in reference:
        found, expected = found[reference["used"]], expected[reference["used"]]
    if field.is_discrete:
        return float(np.count_nonzero(found != expected))
    if field.unit is Unit.DISTANCE:
        found, expected = np.minimum(found, OVERFLOW), np.minimum(expected, OVERFLOW)
    with np.errstate(all="ignore"):
        is_same = found == expected
        if field.unit is Unit.UNKNOWN:  # a user's R function may mean its NaN
            is_same |= np.isnan(found) & np.isnan(expected)
        errors = np.where(is_same, 0.0, np.abs(found - expected) / _size(field, expected, reference))
    return math.inf if np.isnan(errors).any() else float(errors.max(initial=0.0))


def _size(field: Field, values: np.ndarray, reference: Fields) -> np.ndarray | float:
    """What an error in each entry is measured against."""
    match field.unit:
        case Unit.SCATTER:
            deviations = _deviations(values, reference.get(field.partner, 0.0), reference)
            return deviations[..., None] * deviations[..., None, :]
        case Unit.LOCATION if field.partner in reference:
            return _deviations(reference[field.partner], values, reference)
        case Unit.LOCATION | Unit.LENGTH | Unit.SPECTRUM:
            return np.abs(np.atleast_1d(values)).max(axis=0)
        case Unit.DISTANCE | Unit.LOG_DETERMINANT:
            return np.maximum(np.abs(values), 1.0)
        case Unit.UNKNOWN:
            sizes = np.abs(values)
            return np.maximum(sizes, 1e-3 * sizes.max(where=np.isfinite(sizes), initial=0.0))
        case Unit.ABSOLUTE:
            return 1.0
    return np.abs(values)


def _deviations(scatter: np.ndarray, center: np.ndarray | float, answer: Fields) -> np.ndarray:
    """Standard deviations. A column that is constant but for rounding is measured against its value."""
    deviations, size = np.sqrt(np.abs(variances_of(scatter))), np.abs(center)
    return np.where(deviations > no_spread(answer) * size, deviations, size)
