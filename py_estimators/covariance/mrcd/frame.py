"""The coordinates in which the MRCD's target is the identity matrix."""

import math
from dataclasses import dataclass

import numpy as np

from py_estimators.core import threads
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import as_columns
from py_estimators.covariance.classical import centred_ranks
from py_estimators.kernels.buffers import Doubles

_OVERFLOW = 1e200  # in robust scales: values are cut here, where their squares are infinite anyway
R_LEAST_SCALE = 0.001  # R's floor, in the data's units
_LARGEST_CORRELATION = 1 - 1e-6
_BLOCK = 2_000_000  # correlations at a time


@dataclass(frozen=True)
class Frame:
    """Each column's median and scale, and the correlation that the target gives every pair of columns."""

    origin: Doubles
    scales: Doubles
    correlation: float = 0.0

    def whitened(self, values: Doubles) -> Doubles:
        """Rows of data in these coordinates."""
        with np.errstate(over="ignore"):
            rows = values - self.origin
            rows /= self.scales
        return self.times_target(rows.clip(-_OVERFLOW, _OVERFLOW, out=rows), -0.5)

    def offsets(self, rows: Doubles) -> Doubles:
        """Differences between whitened rows, in the data's units."""
        return self.times_target(rows, 0.5) * self.scales

    def gradients(self, rows: Doubles) -> Doubles:
        """Gradients with respect to whitened rows, in the data's units."""
        return self.times_target(rows, -0.5) / self.scales

    def times_target(self, rows: Doubles, power: float) -> Doubles:
        """Rows times a power of the target, whose eigenvectors are the constant vector and all that sum to zero."""
        if not self.correlation:
            return rows
        along, across = self._eigenvalues()
        means = rows.mean(axis=-1, keepdims=True)
        return (rows - means) * across**power + means * along**power

    def log_determinant(self) -> float:
        """Of the target in the data's units."""
        along, across = self._eigenvalues()
        return 2 * float(np.log(self.scales).sum()) + math.log(along) + (len(self.scales) - 1) * math.log(across)

    def _eigenvalues(self) -> tuple[float, float]:
        return 1 + (len(self.scales) - 1) * self.correlation, 1 - self.correlation


def robust_frame(values: Doubles, target: str, has_floor: bool) -> tuple[Frame, np.ndarray]:
    """The frame of these data, and the positions of the columns whose Qn is zero. R's scales have a floor."""
    n, p = values.shape
    columns = as_columns(values)
    with np.errstate(over="ignore"):
        origin, scales = locate_and_scale("qn", columns, n)
    tied = np.flatnonzero(scales == 0)
    if has_floor:
        scales = np.maximum(scales, R_LEAST_SCALE)
    elif len(tied):
        scales[tied] = _scales_despite_ties(np.abs(columns[tied, :n] - origin[tied, None]))
    if target == "identity" or p == 1:
        return Frame(origin, scales), tied
    least = min(0.0, 0.01 - 1 / (p - 1))
    correlation = min(max(_mean_correlation(columns, n), least), _LARGEST_CORRELATION)
    return Frame(origin, scales, correlation), tied


def _scales_despite_ties(deviations: Doubles) -> Doubles:
    """Each row's root mean square, were all its nonzero deviations as large as their median.

    A constant column has no unit of its own, and gets R's floor.
    """
    n, nonzero = deviations.shape[1], np.count_nonzero(deviations, axis=1)
    typical = np.sort(deviations)[np.arange(len(deviations)), n - 1 - nonzero // 2]
    return np.where(nonzero, typical * np.sqrt(nonzero / n), R_LEAST_SCALE)


def _mean_correlation(columns: Doubles, n: int) -> float:
    """The mean of sin(π/2 · Spearman's correlation) over the pairs of columns. A constant column's count as zero."""
    p, ranks = len(columns), centred_ranks(columns, n).astype(np.float64)
    lengths = np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1.0)
    ranks /= lengths
    block = max(_BLOCK // p, 1)

    def sum_with_later(start: int) -> float:
        spearman = ranks[start : start + block] @ ranks[start:].T
        return float(np.triu(np.sin(np.pi / 2 * spearman), 1).sum())

    return sum(threads.run(sum_with_later, range(0, p, block))) / math.comb(p, 2)


def in_helmert_basis(rows: Doubles) -> Doubles:
    """Coordinates along the constant vector, then along each column's contrast with those before it."""
    p = rows.shape[1]
    sums, earlier = rows.cumsum(axis=1), np.arange(1.0, p)
    contrasts = (earlier * rows[:, 1:] - sums[:, :-1]) / np.sqrt(earlier * (earlier + 1))
    return np.column_stack([sums[:, -1] / math.sqrt(p), contrasts])
