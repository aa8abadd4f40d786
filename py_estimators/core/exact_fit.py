"""Fitting within the hyperplanes of an exact fit.

When most rows lie on a hyperplane, every subset of them has determinant zero, and an estimator can no longer tell the
outliers among them. So it is run again on those rows without the redundant columns, which are then put back.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from py_estimators.core.errors import ExactFitWarning, InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.hyperplanes import ExactFit, Hyperplanes, describe, hyperplanes_through, on_all
from py_estimators.core.inputs import Sample, warn
from py_estimators.core.labels import Positions, axes_of, stored
from py_estimators.core.scatter import EstimateType, in_data_units
from py_estimators.core.standardized import Standardized
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.stream import Stream

_AS_R_REMARK = "as in R, there is no fit within the hyperplane, so outliers in it may be missed"


def within_hyperplanes(sample: Sample, fit: Callable[[Sample], EstimateType], as_r: bool = False) -> EstimateType:
    """`fit` of the sample or, while that is an exact fit, of the rows on it without the redundant columns.

    `fit` must raise `InputError` for a sample that it cannot use. With `as_r`, an exact fit only raises the warning.
    """
    estimate = fit(sample)
    if estimate.exact_fit is None:
        return estimate
    if as_r:
        _warn_of_exact_fit(estimate.exact_fit, sample, _AS_R_REMARK)
        return estimate
    part, fitted = sample, np.arange(sample.values.shape[1])
    hyperplanes: Hyperplanes = ()
    notes: tuple[str, ...] = ()
    while estimate.exact_fit is not None:
        found = _widest_hyperplanes(part, estimate)
        others = np.setdiff1d(np.arange(len(fitted)), [plane.columns[0] for plane in found])
        if not len(others):  # the rows are one point
            break
        smaller = part.part(on_all(found, part.values), others)
        try:
            estimate = fit(smaller)
        except InputError as error:
            notes = (f"there is no fit within the hyperplane, so outliers in it may be missed: {error}",)
            break
        hyperplanes += _renumbered(found, fitted)
        part, fitted = smaller, fitted[others]
    estimate = _with_redundant_columns(estimate, sample, hyperplanes, fitted, notes)
    assert estimate.exact_fit is not None
    _warn_of_exact_fit(estimate.exact_fit, sample, *notes)
    return estimate


def _warn_of_exact_fit(exact: ExactFit, sample: Sample, *remarks: str) -> None:
    message = f"Exact fit: {exact}, so the covariance is singular."
    if exact.refitted:
        message += f" Those rows were fitted without {sample.names(exact.redundant)}."
    if off := len(sample.values) - len(exact.rows):
        message += f" The other {off} of the {len(sample.values)} rows count as outliers."
    warn(" ".join([message, *(f"Note: {remark}." for remark in remarks)]), ExactFitWarning)


def replays(stream: Stream) -> Iterator[Stream]:
    """The stream for a first search, then copies of it as it was, so that each later search has the same seed."""
    initial = stream.copy()
    yield stream
    while True:
        yield initial.copy()


def _widest_hyperplanes(sample: Sample, estimate: Estimate) -> Hyperplanes:
    """Those that hold every row; else a column's most frequent value, if it holds as many as the estimate's do.

    Which hyperplane an estimator meets first can depend on the order of the columns, and this choice does not.
    """
    assert estimate.exact_fit is not None and estimate.metric is not None
    n = len(sample.values)
    data = Standardized.robustly(sample.values, n // 2 + 1)
    if through_all := hyperplanes_through(data, np.ones(n, bool)):
        return through_all
    tied = max(data.columns == 0.0, key=lambda rows: (np.count_nonzero(rows), rows.tobytes()))
    if np.count_nonzero(tied) >= len(estimate.exact_fit.rows):
        return hyperplanes_through(data, tied) or estimate.metric.hyperplanes
    return estimate.metric.hyperplanes


def _renumbered(hyperplanes: Hyperplanes, positions: Positions) -> Hyperplanes:
    return tuple(dataclasses.replace(plane, columns=positions[plane.columns]) for plane in hyperplanes)


def _with_redundant_columns(
    estimate: EstimateType, sample: Sample, hyperplanes: Hyperplanes, fitted: Positions, notes: tuple[str, ...]
) -> EstimateType:
    """The estimate of a part of the sample, as one of the whole."""
    assert estimate.metric is not None
    p, is_off = sample.values.shape[1], sample.used & ~stored(estimate, "used")
    changes: dict[str, Any] = {}
    for name, axes in axes_of(estimate).items():
        if (value := stored(estimate, name)) is None or name == "correlation":
            continue
        if axes == ("columns",):
            changes[name] = _whole_center(value, hyperplanes, fitted, p)
        elif axes == ("columns", "columns"):
            changes[name] = _whole_covariance(value, hyperplanes, fitted, p)
        elif axes == ("index",) and name.endswith("distances"):
            changes[name] = np.where(is_off, np.inf, value)
    if (covariance := changes.get("covariance")) is not None:
        changes["correlation"] = in_data_units(sample, np.zeros(p), covariance, 1.0, np.zeros(p), np.ones(p))[2]
    hyperplanes += _renumbered(estimate.metric.hyperplanes, fitted)
    return dataclasses.replace(
        estimate,
        **changes,
        outliers=stored(estimate, "outliers") | is_off,
        used=sample.used,
        exact_fit=describe(hyperplanes, sample, refitted=estimate.exact_fit is None),
        notes=estimate.notes + notes,
        columns=sample.columns,
        index=sample.index,
        metric=dataclasses.replace(estimate.metric, hyperplanes=hyperplanes, fitted=fitted),
    )


def _whole_center(center: Doubles, hyperplanes: Hyperplanes, fitted: Positions, p: int) -> Doubles:
    whole = np.zeros(p)
    whole[fitted] = center
    for plane in reversed(hyperplanes):
        offsets = (whole[plane.columns[1:]] - plane.anchor[1:]) / plane.unit[1:]
        whole[plane.columns[0]] = plane.anchor[0] - plane.unit[0] * (plane.normal[1:] @ offsets)
    return whole


def _whole_covariance(covariance: Doubles, hyperplanes: Hyperplanes, fitted: Positions, p: int) -> Doubles:
    whole = np.zeros((p, p))
    whole[np.ix_(fitted, fitted)] = covariance
    with np.errstate(over="ignore", invalid="ignore"):  # a variance out of range is refused later
        for plane in reversed(hyperplanes):
            column, others = plane.columns[0], plane.columns[1:]
            slopes = -plane.normal[1:] / plane.unit[1:]
            row = slopes @ whole[others] * plane.unit[0]
            row[column] = max(slopes @ row[others] * plane.unit[0], 0.0)
            whole[column], whole[:, column] = row, row
    return whole
