"""Measuring rows against an estimate."""

from dataclasses import dataclass

import numpy as np

from py_estimators.core.hyperplanes import Hyperplanes, on_all
from py_estimators.core.labels import Positions
from py_estimators.core.standardized import Standardized, read_fit
from py_estimators.kernels.buffers import Doubles


@dataclass(slots=True)
class Metric:
    """All that it takes to measure squared distances from an estimate. Off a hyperplane they are infinite.

    `origin`, `unit` and `fit` are those of the `fitted` columns, or of all if that is None.
    """

    origin: Doubles
    unit: Doubles
    fit: Doubles
    hyperplanes: Hyperplanes = ()
    factor: float = 1.0
    fitted: Positions | None = None

    def distances(self, data: Standardized, values: Doubles) -> Doubles:
        """Of rows that are given both ways: the fitted columns standardised, and all of them as they came."""
        distances = data.distances(self.fit, divisor=self.factor)
        if self.hyperplanes:
            distances[~on_all(self.hyperplanes, values)] = np.inf
        return distances

    def distances_of(self, values: Doubles) -> Doubles:
        return self.distances(self._standardized(values), values)

    def contributions_of(self, values: Doubles) -> Doubles:
        """Each column's Shapley value of each row's squared distance: (x - μ) times Σ⁻¹(x - μ).

        A redundant column has none. A row off a hyperplane has an infinite one in each column that this involves.
        """
        mean, precisions, coefficients = read_fit(self.fit)
        centred = self._standardized(values).columns.T - mean
        inverse = np.linalg.inv(coefficients)
        contributions = np.zeros(values.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            gradients = (centred @ inverse * (precisions / self.factor)) @ inverse.T
            contributions[:, slice(None) if self.fitted is None else self.fitted] = centred * gradients
        for hyperplane in self.hyperplanes:
            contributions[np.ix_(~hyperplane.holds(values), hyperplane.columns)] = np.inf
        return contributions

    def _standardized(self, values: Doubles) -> Standardized:
        return Standardized.by(values if self.fitted is None else values[:, self.fitted], self.origin, self.unit)
