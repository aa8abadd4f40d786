"""Properties that every right answer has. They are how the harness tells a defect of R from a mismatch."""

from dataclasses import replace

import numpy as np

from harness.case import Case
from harness.comparison import compare_fields, failing
from harness.fields import DISCRETE, PER_ROW, Fields
from harness.outcome import Side
from harness.tolerances import Tolerance

ZERO_EIGENVALUE = 1e-9  # of a correlation matrix; far above rounding, far below any real one


def broken_property(fields: Fields) -> str | None:
    """What is wrong with an answer on its face, if anything."""
    for name, value in fields.items():
        if name in DISCRETE:
            continue
        values = np.asarray(value)
        if fields.get("exact_fit") and name not in ("center", "covariance", "raw_center", "raw_covariance"):
            continue  # a singular scatter has no determinant, distances or correlations to speak of
        if name in PER_ROW:
            values = values[fields["used"]] if np.shape(fields.get("used")) == values.shape[:1] != () else values
        # A far enough row overflows its squared distance, and is rightly flagged.
        if (np.isnan(values) if name in PER_ROW else ~np.isfinite(values)).any():
            return f"{name} is not finite"
    for name in ("raw_covariance", "covariance"):
        if name in fields:
            if (np.diag(fields[name]) < 0).any():
                return f"{name} has a negative variance"
            if smallest_eigenvalue(fields[name]) < -ZERO_EIGENVALUE:
                return f"{name} is not positive semi-definite"
    return None


def smallest_eigenvalue(scatter: np.ndarray) -> float:
    """Of the correlation matrix, so free of units. Zero if a column has no variance."""
    deviations = np.sqrt(np.diag(scatter))
    deviations[deviations == 0] = 1
    return float(np.linalg.eigvalsh(scatter / deviations / deviations[:, None])[0])


def twin_case(case: Case) -> Case:
    assert case.twin
    options = case.options if case.twin.options is None else case.twin.options
    return replace(case, data=case.twin.data, options=options, twin=None)


def departure_from_twin(case: Case, fields: Fields, side: Side, tolerance: Tolerance) -> str | None:
    """How an answer fails to follow from `side`'s answer to the case's twin, if it does."""
    assert case.twin
    twin = side.run(twin_case(case))
    if twin.fields is None:
        return f"the twin problem has no answer ({twin.message})"
    scale = np.broadcast_to(case.twin.scale, case.data.values.shape[1])
    moves = {
        "exact_fit": lambda same: same,
        "center": lambda center: center * scale + case.twin.shift,  # type: ignore[union-attr]
        "covariance": lambda covariance: covariance * scale * scale[:, None],
        "correlation": lambda same: same,
        "outliers": lambda same: same,
        "value": lambda spread: spread * scale,
    }
    expected = {name: move(twin.fields[name]) for name, move in moves.items() if name in twin.fields}
    differences = compare_fields(fields, expected, tolerance)
    return "; ".join(map(str, failing(differences))) or (None if differences else "no field can be checked")
