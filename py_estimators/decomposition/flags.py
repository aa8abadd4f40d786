"""How a PCA tells outliers: the two distances that it tests, and their distributions among regular rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from py_estimators.core.hyperplanes import Hyperplanes
from py_estimators.core.labels import Positions
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.decomposition.incomplete import stand_ins
from py_estimators.decomposition.subspace import Subspace
from py_estimators.kernels.buffers import Doubles

Cutoffs = tuple[float, float]  # of the score distance and of the orthogonal distance

USUAL_LEVEL = 0.025

_MAD_FACTOR = 1.4826
_TRIM, _TRIMMED_SPREAD = 2.807, 0.978  # the central 99.5% of a normal variable, and their standard deviation
# Student's t gets one degree of freedom, and one more for so many rows. That was found by simulation: trimming costs
# precision, and held-out distances depend on each other.
_ROWS_A_FREEDOM = 4
_LEAST_SPREAD = 1e-9  # so that distances that differ only by rounding count as equal


@dataclass(frozen=True, eq=False)
class Gauge:
    """Measures the distances by which rows are flagged.

    Attributes
    ----------
    subspace
        A fit of the `columns`, or of all columns if those are None.
    rows
        How many rows the fit rests on, if its error is to be allowed for. That error tilts the subspace, which lifts
        the orthogonal distances of rows with large scores.
    ties
        The columns that were left out. A row with a wild value in one has an infinite orthogonal distance.
    typical
        The median orthogonal distance, by which incomplete rows are measured.
    """

    subspace: Subspace
    rows: float = math.inf
    columns: Positions | None = None
    ties: Hyperplanes = ()
    typical: float = 0.0

    def distances(self, values: Doubles) -> Doubles:
        """The score distances and the orthogonal distances, 2 by m."""
        _, within, orthogonal = self.subspace.measure(self._fitted_part(values))
        orthogonal = np.where(orthogonal > self.subspace.resolution, orthogonal / self._tilt(within), 0.0)
        for tie in self.ties:
            orthogonal[tie.is_violated(values)] = np.inf
        return np.array([within, orthogonal])

    def contributions(self, values: Doubles, cutoffs: Cutoffs) -> Doubles:
        """Each column's part in the sum of the two squared distances, each as a multiple of its cut-off."""
        subspace, fitted = self.subspace, self._fitted_part(values)
        scores, within, orthogonal = subspace.measure(fitted)
        offsets = subspace.offsets(fitted)
        with np.errstate(over="ignore", under="ignore", invalid="ignore", divide="ignore"):
            residuals = subspace.residuals(offsets)
            np.divide(residuals, (self._tilt(within) * cutoffs[1])[:, None], out=residuals, where=residuals != 0)
            residuals[orthogonal <= subspace.resolution] = 0.0
            parts = offsets * (scores / subspace.eigenvalues @ subspace.components.T) / cutoffs[0] ** 2 + residuals**2
        all_parts = np.zeros(values.shape)
        all_parts[:, slice(None) if self.columns is None else self.columns] = parts
        all_parts[np.isnan(values)] = 0.0
        for tie in self.ties:
            all_parts[tie.is_violated(values), tie.columns[0]] = np.inf
        return all_parts

    def _fitted_part(self, values: Doubles) -> Doubles:
        fitted = values if self.columns is None else values.take(self.columns, axis=1)
        return stand_ins(self.subspace, fitted, self.typical)

    def _tilt(self, score_distances: Doubles) -> Doubles:
        return np.hypot(1.0, score_distances.clip(max=1e300) / math.sqrt(self.rows))


@dataclass(frozen=True)
class Tail:
    """The distribution of a distance whose `power` follows Student's t. A power of 0 stands for the logarithm.

    The distance is first divided by `unit`.
    """

    unit: float
    power: float
    center: float
    spread: float
    freedom: float

    @classmethod
    def of(cls, distances: Doubles, power: float) -> Self:
        """Fit the bulk of some distances, whose median is positive, and predict a further one."""
        unit = float(np.median(distances))
        values = _raised(distances, unit, power)
        center = np.median(values)
        spread = _MAD_FACTOR * np.median(np.abs(values - center))
        for _ in range(2):
            bulk = values[np.abs(values - center) <= _TRIM * spread + _LEAST_SPREAD]
            center, spread = bulk.mean(), bulk.std(ddof=1) / _TRIMMED_SPREAD
        spread = max(spread * math.sqrt(1 + 1 / len(bulk)), _LEAST_SPREAD)
        return cls(unit, power, float(center), float(spread), 1 + len(bulk) / _ROWS_A_FREEDOM)

    def survival(self, distances: Doubles) -> Doubles:
        from scipy.special import stdtr

        return stdtr(self.freedom, (self.center - _raised(distances, self.unit, self.power)) / self.spread)

    def critical(self, probability: float) -> float:
        from scipy.special import stdtrit

        value = self.center - self.spread * stdtrit(self.freedom, probability)
        with np.errstate(over="ignore"):
            return float(self.unit * (max(value, 0.0) ** (1 / self.power) if self.power else np.exp(value)))


def _raised(distances: Doubles, unit: float, power: float) -> Doubles:
    with np.errstate(over="ignore", divide="ignore"):
        return (distances / unit) ** power if power else np.log(distances / unit)


@dataclass(frozen=True, eq=False)
class HeldOutTest:
    """The test of a PCA's rows, and of new ones.

    Attributes
    ----------
    gauge
        Measures new rows.
    distances
        Those of the fitted rows, 2 by n, each from a fit without that row.
    score, orthogonal
        Their distributions. There is none for a distance that is zero in most rows.
    """

    gauge: Gauge
    distances: Doubles
    score: Tail | None
    orthogonal: Tail | None

    def p_values(self, distances: Doubles) -> Doubles:
        """The chance that either distance of a regular row is as unusual as the more unusual of these two."""
        from scipy.special import chdtrc

        within, orthogonal = distances
        with np.errstate(over="ignore"):
            along = chdtrc(len(self.gauge.subspace.eigenvalues), within**2)
        if self.score:  # no score is an outlier that would be none in a normal population, however alike the others are
            along = np.maximum(along, self.score.survival(within))
        if not self.orthogonal:
            return np.where(orthogonal > 0, 0.0, along)
        least = np.minimum(along, self.orthogonal.survival(orthogonal))
        return least * (2 - least)

    def cutoffs(self, level: float) -> Cutoffs:
        """The distances beyond either of which a p-value is below the level."""
        each = 1 - math.sqrt(1 - level) if self.orthogonal else level
        along = math.sqrt(chi2_quantile(len(self.gauge.subspace.eigenvalues), 1 - each))
        return (
            max(along, self.score.critical(each)) if self.score else along,
            self.orthogonal.critical(each) if self.orthogonal else self.gauge.subspace.resolution,
        )


@dataclass(frozen=True)
class Refusal:
    """Why a PCA has no such test."""

    reason: str
