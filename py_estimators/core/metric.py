"""Measuring rows against an estimate."""

from dataclasses import dataclass

import numpy as np

from py_estimators.core.hyperplanes import Hyperplane
from py_estimators.core.standardized import Standardized
from py_estimators.kernels.buffers import Doubles


@dataclass(slots=True)
class Metric:
    """All that it takes to measure squared distances from an estimate."""

    origin: Doubles
    unit: Doubles
    fit: Doubles
    hyperplane: Hyperplane | None = None
    factor: float = 1.0

    def distances(self, data: Standardized) -> Doubles:
        distances = data.distances(self.fit, divisor=self.factor)
        if self.hyperplane is not None:
            distances[~self.hyperplane.holds(data)] = np.inf
        return distances

    def distances_of(self, values: Doubles) -> Doubles:
        return self.distances(Standardized.by(values, self.origin, self.unit))
