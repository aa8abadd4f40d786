"""Measuring rows against an estimate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from py_estimators.core.hyperplanes import Hyperplanes, on_all
from py_estimators.core.labels import Positions
from py_estimators.core.missing import as_if_complete, conditional_means
from py_estimators.core.standardized import Standardized, make_fit, read_fit
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.transforms import FARTHEST

_LEAST_SPREAD = 1e-8  # of a column's standard deviation: a covariance matrix cannot show a smaller residual


@dataclass(frozen=True, slots=True)
class Metric:
    """All that it takes to measure squared distances from an estimate. Off a hyperplane they are infinite.

    The `fitted` columns, or all if that is None, are standardised as (x - origin) / unit. Their covariance is
    factor · U' diag(1 / precisions) U for the unit upper triangular U of `coefficients`, so a precision is the inverse
    variance of a column's residual from the columns before it.
    """

    origin: Doubles
    unit: Doubles
    mean: Doubles
    precisions: Doubles
    coefficients: Doubles
    factor: float = 1.0
    hyperplanes: Hyperplanes = ()
    fitted: Positions | None = None

    def __post_init__(self) -> None:
        vectors = (self.origin, self.unit, self.mean, self.precisions, *([] if self.fitted is None else [self.fitted]))
        if {vector.shape * 2 for vector in vectors} != {self.coefficients.shape}:
            raise ValueError("the parts of the metric differ in size")

    @classmethod
    def of_fit(cls, origin: Doubles, unit: Doubles, fit: Doubles, **more: Any) -> Self:
        """From a fit in the kernels' layout."""
        return cls(origin, unit, *read_fit(fit), **more)

    @classmethod
    def of_covariance(cls, center: Doubles, covariance: Doubles) -> Self:
        """From a centre and a positive semi-definite matrix."""
        spreads = np.sqrt(covariance.diagonal())
        unit = np.where(spreads > 0, spreads, 1.0)
        variances, axes = np.linalg.eigh(covariance / unit / unit[:, None])
        triangle: Any = np.linalg.qr(np.sqrt(variances.clip(_LEAST_SPREAD**2))[:, None] * axes.T, mode="r")
        pivots = triangle.diagonal()
        return cls(center, unit, np.zeros(len(unit)), pivots**-2.0, triangle / pivots[:, None])

    def root(self) -> Doubles:
        """The triangular R for which R'R is the fitted columns' covariance, in the data's units."""
        return np.sqrt(self.factor / self.precisions)[:, None] * self.coefficients * self.unit

    def distances_of(self, values: Doubles) -> Doubles:
        """The squared distances of rows that have all the columns."""
        fit = make_fit(self.mean, self.precisions, self.coefficients)
        distances = self._standardized(values).distances(fit, divisor=self.factor)
        if self.hyperplanes:
            distances[~on_all(self.hyperplanes, values)] = np.inf
        return distances

    def filled(self, values: Doubles) -> Doubles:
        """Rows of the fitted columns, with the conditional mean in place of each NaN."""
        center, root = self.origin + self.mean * self.unit, self.root() / self.unit
        with np.errstate(over="ignore"):
            offsets = ((values - center) / self.unit).clip(-FARTHEST, FARTHEST)
        return np.where(np.isnan(values), center + conditional_means(offsets, root.T @ root).rows * self.unit, values)

    def as_if_complete(self, distances: Doubles, observed: np.ndarray) -> Doubles:
        """Squared distances in so many of the fitted columns, on the scale of those in all."""
        return as_if_complete(distances, observed, len(self.unit))

    def contributions_of(self, values: Doubles) -> Doubles:
        """Each column's Shapley value of each row's squared distance: (x - μ) times Σ⁺(x - μ).

        A row off a hyperplane has an infinite one in each column that this involves.
        """
        offsets, inverse = self._standardized(values).columns.T - self.mean, np.linalg.inv(self.coefficients)
        columns = np.arange(values.shape[1]) if self.fitted is None else self.fitted
        with np.errstate(over="ignore", invalid="ignore"):
            gradients = (offsets @ inverse * (self.precisions / self.factor)) @ inverse.T
            if self.fitted is not None:
                columns, loadings = self._with_redundant_columns(self.fitted)
                offsets, gradients = offsets @ loadings, gradients @ np.linalg.pinv(loadings).T
            return among_all_columns(offsets * gradients, columns, self.hyperplanes, values)

    def _with_redundant_columns(self, fitted: Positions) -> tuple[Positions, Doubles]:
        """The fitted columns and those that follow from them, and the map to them from the standardised fitted ones.

        Each comes out with unit variance, so the pseudo-inverse of this map treats all the columns of a relation alike.
        """
        maps = dict(zip(fitted.tolist(), np.diag(self.unit), strict=True))
        for plane in reversed(self.hyperplanes):
            redundant, *others = plane.columns.tolist()
            if others and maps.keys() >= set(others):
                terms = np.array([maps[column] for column in others]) / plane.unit[1:, None]
                maps[redundant] = -plane.unit[0] * (plane.normal[1:] @ terms)
        loadings = np.array(list(maps.values())).T
        loadings /= np.abs(loadings).max(axis=0)
        return np.array(list(maps)), loadings / np.linalg.norm(self.root() / self.unit @ loadings, axis=0)

    def _standardized(self, values: Doubles) -> Standardized:
        columns = values if self.fitted is None else values[:, self.fitted]
        if columns.shape[1] != len(self.unit):
            raise ValueError("the metric is of other columns")
        return Standardized.by(columns, self.origin, self.unit)


def among_all_columns(parts: Doubles, columns: Positions, hyperplanes: Hyperplanes, values: Doubles) -> Doubles:
    """The contributions of some columns, with zero for the others and infinity for those of a violated hyperplane."""
    contributions = np.zeros(values.shape)
    contributions[:, columns] = parts
    for hyperplane in hyperplanes:
        contributions[np.ix_(~hyperplane.holds(values), hyperplane.columns)] = np.inf
    return contributions
