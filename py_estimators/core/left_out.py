"""Columns that are left out of a fit, and how the estimate is completed for them.

When most rows lie on a hyperplane, every subset of them has determinant zero, and an estimator can no longer tell the
outliers among them. So one column of that hyperplane is left out: a *tied* column, in which one value fills half of the
rows, or the *redundant* column of a relation such as a total. No row is left out, so the breakdown point holds.
"""

import dataclasses
from typing import Any

import numpy as np

from py_estimators.core.hyperplanes import Hyperplane, Hyperplanes, level_hyperplane
from py_estimators.core.inputs import Sample
from py_estimators.core.labels import Positions, axes_of, stored
from py_estimators.core.scatter import in_data_units
from py_estimators.core.standardized import Booleans, Standardized

WILD = 10  # times the median distance of a tied column's other values from the tied one
_MANY, _LITTLE = 0.1, 0.05  # a share of the rows, and of the redundant column's scale


def fitted_columns(p: int, hyperplanes: Hyperplanes) -> Positions:
    return np.delete(np.arange(p), [plane.columns[0] for plane in hyperplanes])


def ties_in(data: Standardized, columns: Positions) -> Hyperplanes:
    """For each of these columns, the hyperplane of its most frequent value."""
    planes = []
    for j in columns.tolist():
        values, counts = np.unique(data.values[:, j], return_counts=True)
        planes.append(level_hyperplane(data, j, values[counts.argmax()]))
    return tuple(planes)


def admitting_minorities(plane: Hyperplane, values: np.ndarray, accepted: Booleans) -> Hyperplane:
    """A tie, widened so that only wild values are off it: a minority value is no outlier.

    So is a relation that is no rule of the data: one that most rows violate, or that many miss by a little.
    """
    if not (is_off := ~plane.holds(values)).any():
        return plane
    is_approximate = is_off.mean() >= _MANY and np.median(plane.misses(values[is_off])) <= _LITTLE
    if len(plane.columns) > 1 and is_off.mean() < 0.5 and not is_approximate:
        return plane
    minority = is_off & accepted if (is_off & accepted).any() else is_off
    return dataclasses.replace(plane, tolerance=WILD * float(np.median(plane.misses(values[minority]))))


def completed_fields(estimate: Any, sample: Sample, fitted: Positions, regular: Booleans) -> dict[str, Any]:
    """The centres, covariances and correlation of an estimate of the fitted columns, for all the columns.

    Each other column is regressed on the fitted ones over the regular rows, and keeps the covariance of its residuals.
    """
    p = sample.values.shape[1]
    data = Standardized.robustly(sample.values[regular], int(regular.sum()) // 2 + 1)
    mean, others = data.columns.mean(axis=1), np.delete(np.arange(p), fitted)
    offsets = data.columns.T - mean
    slopes = np.eye(p)[fitted]
    slopes[:, others] = np.linalg.lstsq(offsets[:, fitted], offsets[:, others], rcond=1e-15)[0]
    residuals = offsets - offsets[:, fitted] @ slopes
    residual_covariance = residuals.T @ residuals / max(data.n - 1, 1)

    fields, origin, unit = {}, data.origin[fitted], data.unit[fitted]
    for stage in ("raw_", ""):
        if f"{stage}center" not in axes_of(estimate):
            continue
        center, covariance = stored(estimate, f"{stage}center"), stored(estimate, f"{stage}covariance")
        with np.errstate(over="ignore", invalid="ignore"):  # a variance out of range is refused below
            whole_mean = mean + ((center - origin) / unit - mean[fitted]) @ slopes
            whole = slopes.T @ (covariance / unit / unit[:, None]) @ slopes + residual_covariance
        np.fill_diagonal(whole, whole.diagonal().clip(0.0))
        whole_center, whole, fields["correlation"] = in_data_units(
            sample, whole_mean, whole, 1.0, data.origin, data.unit
        )
        whole_center[fitted] = center
        fields[f"{stage}center"], fields[f"{stage}covariance"] = whole_center, whole
    return fields
