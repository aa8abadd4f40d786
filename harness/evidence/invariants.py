"""Properties that every right answer has. They are how the harness tells a defect of R from a mismatch."""

import numpy as np

from harness.evidence.exact_fits import false_hyperplanes
from harness.evidence.implied import SINGULAR_RCOND, is_reduced, reciprocal_condition, rows_of_estimate, triangular_root
from harness.model.case import Case
from harness.model.differences import no_spread
from harness.model.fields import CHECKED_ALONE, Fields, Unit, variances_of

# Eigenvalues of a correlation matrix: the first is surely more than rounding error, the second surely no more.
REAL_EIGENVALUE = 1e-9
ZERO_EIGENVALUE = 1e-14
ON_HYPERPLANE = 1e-4  # standard deviations


def misshapen_field(fields: Fields, case: Case) -> str | None:
    """Says which field has a wrong shape, if any has."""
    schema, shape = case.method.schema, case.data.values.shape
    wrong = (name for name, value in fields.items() if not schema[name].fits(value, *shape))
    return next((f"{name} has a wrong shape" for name in wrong), None)


def broken_property(fields: Fields, case: Case) -> str | None:
    """What is wrong with an answer on its face, if anything."""
    for name, value in fields.items():
        field, values = case.method.schema[name], np.asarray(value)
        if field.is_discrete or field.stage == CHECKED_ALONE:
            continue
        if fields.get("exact_fit") and field.unit not in (Unit.LOCATION, Unit.SCATTER):
            continue  # a singular scatter has no determinant, distances or correlations to speak of
        if field.is_per_row and "used" in fields and np.shape(fields["used"]) == values.shape[:1]:
            values = values[fields["used"]]
        # A far enough row overflows its squared distance, and is rightly flagged.
        if (np.isnan(values) if field.is_per_row else ~np.isfinite(values)).any():
            return f"{name} is not finite"
    for prefix in ("raw_", ""):
        if (name := f"{prefix}covariance") in fields:
            if (variances_of(fields[name]) < 0).any():
                return f"{name} has a negative variance"
            smallest = np.linalg.eigvalsh(_standardized(fields, prefix)[0]).min()
            if smallest < -REAL_EIGENVALUE:
                return f"{name} is not positive semi-definite"
            is_inverted = f"{prefix}distances" in fields and not fields.get("exact_fit") and not is_reduced(fields)
            if smallest < ZERO_EIGENVALUE and is_inverted and not _is_only_near_singular(fields, case):
                return f"{name} is singular, yet distances are computed from it and no exact fit is reported"
    if "normals" in fields:
        return false_hyperplanes(fields, case.data.values)
    if fields.get("exact_fit") and "covariance" in fields:
        return _false_exact_fit(fields, case.data.values)
    return None


def without_rounded_variances(fields: Fields, X: np.ndarray) -> Fields:
    """An exact fit with zeros for a column whose variance is only the rounding of its values' squares."""
    sizes = np.quantile(np.abs(X[np.isfinite(X).all(axis=1)]), 0.9, axis=0)  # which a few far outliers do not sway
    cleaned = dict(fields)
    for name in fields.keys() & {"raw_covariance", "covariance"}:
        is_flat = np.sqrt(np.abs(np.diag(fields[name]))) <= no_spread(fields) * sizes
        cleaned[name] = np.where(is_flat | is_flat[:, None], 0.0, fields[name])
    return cleaned


def is_singular(fields: Fields) -> bool:
    """Whether the answer's covariance has no inverse in double precision."""
    return "covariance" in fields and np.linalg.eigvalsh(_standardized(fields)[0]).min() < ZERO_EIGENVALUE


def _is_only_near_singular(fields: Fields, case: Case) -> bool:
    """Whether the estimate's rows have full rank, which their covariance can hide by squaring the condition number."""
    return reciprocal_condition(triangular_root(rows_of_estimate(case, fields))) > SINGULAR_RCOND


def _standardized(fields: Fields, prefix: str = "") -> tuple[np.ndarray, np.ndarray]:
    """A scatter free of units, with zeros for a constant column, and the unit of each column."""
    scatter, size = fields[f"{prefix}covariance"], np.abs(fields.get(f"{prefix}center", 0.0))
    deviations = np.sqrt(np.abs(variances_of(scatter)))
    varies = deviations > no_spread(fields) * size
    units = np.where(varies, deviations, np.where(size > 0, size, 1.0))
    return scatter / units[..., None, :] / units[..., None] * (varies[..., None, :] & varies[..., None]), units


def _false_exact_fit(fields: Fields, X: np.ndarray) -> str | None:
    scatter, units = _standardized(fields)
    eigenvalues, vectors = np.linalg.eigh(scatter)
    if eigenvalues[0] > REAL_EIGENVALUE:
        return "exact fit is false: its covariance is not singular"
    if "center" in fields and np.shape(fields.get("weights", ())) == X.shape[:1]:
        offsets = (X[fields["weights"] == 1] - fields["center"]) / units @ vectors[:, 0]
        if not (np.abs(offsets) < ON_HYPERPLANE).all():
            return "exact fit is false: the rows that it keeps are not on its hyperplane"
    return None
