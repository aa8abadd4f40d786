"""Stahel-Donoho outlyingness over directions through pairs of rows, as ROBPCA measures it."""

import math
from functools import lru_cache

import numpy as np

from py_estimators.core import threads
from py_estimators.core.euclidean import lengths
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.decomposition.span import Span
from py_estimators.kernels.buffers import Doubles, aligned, padded, scratch_rows
from py_estimators.kernels.outlyingness import largest_deviations, univariate_mcds

# The generator from which PcaHubert draws its pairs, whatever the seed. It is here only to reproduce R.
_MULTIPLIER, _INCREMENT, _MODULUS = 5761, 999, 65536
MAX_DIRECTIONS = _MODULUS // 2  # after which the pairs repeat


@lru_cache(maxsize=16)
def _pairs(n: int, count: int) -> np.ndarray:
    """Two rows of positions: every pair, if there are at most `count`."""
    if n * (n - 1) // 2 <= count:
        return np.array(np.triu_indices(n, 1))
    rows: list[int] = []
    state = 0
    while len(rows) < 2 * count:
        state = (_MULTIPLIER * state + _INCREMENT) % _MODULUS
        row = n * state // _MODULUS
        if len(rows) % 2 == 0 or row != rows[-1]:
            rows.append(row)
    return np.reshape(rows, (count, 2)).T


def univariate_mcd(samples: Doubles, n: int, h: int) -> Doubles:
    """The reweighted MCD locations (row 0) and scales (row 1) of samples that are stored as padded rows."""
    if h == n:
        return np.array([samples[:, :n].mean(axis=1), samples[:, :n].std(axis=1, ddof=1)])
    ordered, fits = aligned(*samples.shape), np.empty((2, len(samples)))
    ordered[:] = samples
    ordered[:, :n].sort(axis=1)
    univariate_mcds(ordered, n, h, math.sqrt(chi2_quantile(1) / chi2_quantile(1, h / n)), scratch_rows(n, 2), fits)
    return fits


def outlyingness(span: Span, h: int, count: int) -> Doubles:
    """Each row's largest robust z-score in any of `count` directions.

    Where h rows share one projection, R passes over the direction. Here the other rows are then far out.
    """
    n, (first, second) = span.n, _pairs(span.n, count)
    directions = span.rows[first] - span.rows[second]
    distances = lengths(directions)
    distinct = distances > span.resolution
    if not distinct.any():
        return lengths(span.rows)
    directions = directions[distinct] / distances[distinct, None]
    largest: list[Doubles] = []

    def start_at_zero() -> Doubles:
        largest.append(own := np.zeros(padded(n)))
        return own

    threads_largest = threads.once_a_thread(start_at_zero)

    def measure(piece: tuple[int, int]) -> None:
        some = directions[piece[0] : piece[1]]
        samples = np.matmul(some, span.columns, out=aligned(len(some), span.columns.shape[1]))
        largest_deviations(samples, n, univariate_mcd(samples, n, h), span.resolution, threads_largest())

    threads.run(measure, threads.spans(len(directions), 4 * n, 4))
    return np.max(largest, axis=0)[:n]
