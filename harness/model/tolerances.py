"""How large an error may be, and why. Each tolerance is worked out from the reference's answer alone."""

from typing import NamedTuple

import numpy as np

from harness.model.fields import Field, Fields, Schema, variances_of


class Tolerance(NamedTuple):
    """The largest error allowed, and the key of its reason: in `REASONS`, or in its method's `reasons`."""

    value: float
    reason: str


EXACT = Tolerance(0.0, "exact")
DEFAULT = Tolerance(1e-10, "default")

ROUNDING = 32 * float(np.finfo(float).eps)  # of a result that took a few dozen operations
CEILING = 1e-4  # no tolerance grows past this

REASONS = {
    "exact": "Counts, subsets, weights and flags must be identical.",
    "default": "Both sides work in double precision, and differ only in the order of their operations.",
    "conditioning": "Distances and determinants invert the scatter: 32 ε times the condition number of R's matrix, "
    "as a correlation matrix.",
    "offset": "Data far from zero keep fewer digits of their spread: 32 ε times centre over standard deviation.",
    "eigenvalue_gap": "Eigenvectors are only as well defined as their eigenvalues are apart: 32 ε times the largest "
    "eigenvalue over the smallest gap.",
}


def tolerances_for(reference: Fields, schema: Schema, base: Tolerance = DEFAULT) -> dict[str, Tolerance]:
    """The tolerance of each of the reference's fields."""
    with np.errstate(all="ignore"):
        factors = {
            "offset": _offset(reference),
            "conditioning": _condition(reference),
            "eigenvalue_gap": _inverse_gap(reference),
        }
    widened = {reason: magnified(factor, reason) for reason, factor in factors.items()}

    def of(field: Field) -> Tolerance:
        if field.is_discrete:
            return EXACT
        if field.tolerance:
            return Tolerance(*field.tolerance)
        return max([base, *(widened[reason] for reason in field.magnified_by)])

    return {name: of(field) for name, field in schema.items() if name in reference}


def magnified(factor: float, reason: str) -> Tolerance:
    """The tolerance for rounding errors that grow by this factor."""
    return Tolerance(min(float(ROUNDING * factor), CEILING) if np.isfinite(factor) else 0.0, reason)


def _offset(reference: Fields) -> float:
    if "center" not in reference or "covariance" not in reference or reference.get("exact_fit"):
        return 1.0
    return np.max(np.abs(reference["center"]) / np.sqrt(variances_of(reference["covariance"])))


def _condition(reference: Fields) -> float:
    worst = 1.0
    for name in ("raw_covariance", "covariance"):
        if name in reference:
            deviations = np.sqrt(variances_of(reference[name]))
            correlation = reference[name] / deviations[..., None, :] / deviations[..., None]
            if np.isfinite(correlation).all():
                worst = max(worst, np.max(np.linalg.cond(correlation)))
    return worst


def _inverse_gap(reference: Fields) -> float:
    eigenvalues = np.append(reference.get("eigenvalues", 1.0), 0.0)
    return eigenvalues[0] / np.min(np.abs(np.diff(eigenvalues)))
