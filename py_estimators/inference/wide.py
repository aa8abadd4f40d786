"""Distances of an MRCD with more columns than its subset has rows.

They are then mostly the parts of the rows outside the subset's span, whose level and spread the fit cannot predict.
So each distance is studentized by the bulk of the fitted rows' own.
"""

from dataclasses import dataclass

import numpy as np

from py_estimators.core.labels import Vector
from py_estimators.inference.distributions import Distribution, of_simulation
from py_estimators.inference.simulation import Simulated

# Cube roots of χ² variables are nearly normal (Wilson and Hilferty, 1931). With these degrees of freedom, their first
# decile lies this share below their median.
_FREEDOM, _DECILE = 36, 0.1


@dataclass(frozen=True)
class _Bulk:
    """The median of the distances' cube roots, and how far below it their first decile lies."""

    median: float
    spread: float

    @classmethod
    def of(cls, distances: Vector, growth: float = 1.0) -> "_Bulk":
        decile, median = growth * np.nanquantile(np.cbrt(distances), [0.1, 0.5])
        return cls(median, max(median - decile, 1e-9 * median, 1e-100))

    def studentized(self, distances: Vector) -> Vector:
        """Distances on a common scale, on which the bulk is like a χ² variable over its median."""
        with np.errstate(over="ignore"):
            return np.maximum(1 + _DECILE * (np.cbrt(distances) - self.median) / self.spread, 0) ** 3

    def restored(self, studentized: float) -> float:
        return float(self.median + (np.cbrt(studentized) - 1) / _DECILE * self.spread) ** 3


@dataclass(frozen=True)
class _AroundBulk:
    """The distribution of one fit's distances, from that of studentized ones."""

    studentized: Distribution
    bulk: _Bulk

    def survival(self, distances: Vector) -> Vector:
        return self.studentized.survival(self.bulk.studentized(distances))

    def critical(self, probability: float) -> float:
        return self.bulk.restored(self.studentized.critical(probability))


class Studentized:
    """The distributions of studentized distances in a simulation.

    New rows lie further out, because the columns' scales were not estimated from them. That `growth` is the same for
    any number of columns while the spread shrinks, so it is kept apart, and a simulation can do with fewer columns.
    """

    def __init__(self, simulated: Simulated) -> None:
        fitted, new, weights = simulated
        self.growth = float(np.mean(np.cbrt(new) @ weights) / np.cbrt(fitted).mean())
        own = [_Bulk.of(sample).studentized(sample) for sample in fitted]
        others = [_Bulk.of(sample, self.growth).studentized(rows) for sample, rows in zip(fitted, new, strict=True)]
        self.fitted, self.new = of_simulation(Simulated(np.array(own), np.array(others), weights), _FREEDOM)

    def around(self, distances: Vector) -> tuple[Distribution, Distribution]:
        """The distributions for fitted and for new rows, of the fit whose own rows have these distances."""
        return _AroundBulk(self.fitted, _Bulk.of(distances)), _AroundBulk(self.new, _Bulk.of(distances, self.growth))
