"""Rows with missing cells.

A row's distance in its observed cells is the least that any filling of the others could give it, and their conditional
means give that least. So an incomplete row is filled, and then measured like any other.
"""

from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.hyperplanes import Hyperplane
from py_estimators.core.standardized import Booleans
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.missing import fill_conditionally

RIDGE = 1e-10  # on a correlation matrix, so that collinear columns can be filled


class Filled(NamedTuple):
    """Rows whose missing cells hold conditional means, and the sum of the rows' conditional covariances."""

    rows: Doubles
    spread: Doubles


def conditional_means(offsets: Doubles, covariance: Doubles) -> Filled:
    """Fill centred rows, under a normal distribution with this covariance."""
    p, rows = len(covariance), np.array(offsets, order="C")
    precision = np.linalg.inv(covariance + np.diag(RIDGE * covariance.diagonal() + 1e-200))
    spread = np.zeros((p, p))
    fill_conditionally(rows, np.ascontiguousarray(precision), np.empty(p, np.int64), np.empty((p + 1, p)), spread)
    return Filled(rows, spread)


def means_by_factors(offsets: Doubles, loadings: Doubles, variances: Doubles, noise: float) -> Doubles:
    """`conditional_means` for wide data, whose covariance is loadings · diag(variances) · loadings' + noise · I."""
    holes = np.isnan(offsets)
    rows, weighted = np.where(holes, 0.0, offsets), (loadings * variances).T
    of_all = weighted @ loadings + (noise + RIDGE * np.abs(variances).max()) * np.eye(len(variances))
    for i in np.flatnonzero(holes.any(axis=1)):
        missing = holes[i]
        factors = np.linalg.solve(of_all - weighted[:, missing] @ loadings[missing], weighted @ rows[i])
        rows[i, missing] = loadings[missing] @ factors
    return rows


def as_if_complete(distances: Doubles, observed: np.ndarray, p: int) -> Doubles:
    """Squared distances in so many observed cells, as those in p cells that are as unusual.

    The cube root of a χ² variable over its degrees of freedom is nearly normal (Wilson and Hilferty, 1931).
    """
    freedom = np.maximum(observed, 1)
    scores = (np.cbrt(distances / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(9 * freedom / 2)
    with np.errstate(over="ignore"):
        adjusted = p * np.maximum(1 - 2 / (9 * p) + scores * np.sqrt(2 / (9 * p)), 0.0) ** 3
    return np.where((observed == p) | (observed == 0), distances, adjusted)


class Incomplete:
    """Rows with NaN or Inf, against a `Metric` or its like. An infinite value is infinitely far out.

    Attributes
    ----------
    filled : ndarray of shape (m, p)
        The rows, completed so that they violate no relation but by their observed cells.
    """

    def __init__(self, metric: Any, values: Doubles) -> None:
        self.metric, self.values = metric, values
        self.filled = np.where(np.isinf(values), np.nan, values)
        ties = [plane for plane in metric.hyperplanes if len(plane.columns) == 1]
        relations = [plane for plane in reversed(metric.hyperplanes) if len(plane.columns) > 1]
        for relation in relations:
            _solve(relation, self.filled)
        holes = np.isnan(self.filled)
        fitted = slice(None) if metric.fitted is None else metric.fitted
        self.observed: Booleans = ~holes[:, fitted].copy()
        self.filled[:, fitted] = metric.filled(self.filled[:, fitted])
        for plane in (*ties, *relations):  # where several of its cells are missing, a relation says nothing of a row
            is_open = holes[:, plane.columns].any(axis=1)
            holes[is_open, plane.columns[0]], self.filled[is_open, plane.columns[0]] = True, np.nan
            _solve(plane, self.filled)

    def distances(self) -> Doubles:
        """The squared distances, on the scale of complete rows'."""
        partial = self.metric.distances_of(self.filled)
        distances = self.metric.as_if_complete(partial, np.count_nonzero(self.observed, axis=1))
        return np.where(np.isinf(self.values).any(axis=1), np.inf, distances)

    def contributions(self) -> Doubles:
        parts = self.metric.contributions_of(self.filled)
        return np.where(np.isfinite(self.values), parts, np.where(np.isinf(self.values), np.inf, 0.0))


def _solve(plane: Hyperplane, values: Doubles) -> None:
    """In each row that lacks just one of the hyperplane's cells, put the value that lies on it."""
    offsets = (values[:, plane.columns] - plane.anchor) / plane.unit
    holes = np.isnan(offsets)
    rows = np.flatnonzero(np.count_nonzero(holes, axis=1) == 1)
    j = holes[rows].argmax(axis=1)
    others = np.nansum(offsets[rows] * plane.normal, axis=1)
    values[rows, plane.columns[j]] = plane.anchor[j] - plane.unit[j] * others / plane.normal[j]
