"""The searches that draw nothing: the six starts of Hubert, Rousseeuw and Verdonck (2012), and one variable."""

from collections.abc import Callable
from itertools import chain

import numpy as np
from scipy import special

from py_estimators.core import threads
from py_estimators.core.linalg import eigh
from py_estimators.core.scales import SCALE_COSTS, column_medians, pairwise_correlation, positive_scales
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized, make_fit, step_cost
from py_estimators.covariance.classical import centred_ranks, cross_products
from py_estimators.kernels.buffers import Doubles, aligned

_MAX_STEPS = 200  # as in R
_STEPS_AT_ONCE = 50_000_000  # times rows: Ctrl-C can act between such runs
_LARGE = 2_000_000  # values


def subset_without_search(data: Standardized, h: int) -> Booleans | None:
    """The MCD's subset where it is plain: all the rows, h that are tied in a column, or the best of one variable."""
    if h == data.n:
        return np.ones(data.values.shape[:-1], bool)
    if (tied := data.tied_rows(h)) is not None:
        return tied
    return best_window(data, h) if data.p == 1 else None


def best_window(data: Standardized, h: int) -> Booleans:
    """The exact MCD of one variable: the h consecutive values of least variance; among equals, the middle window."""
    order = data.columns[0].argsort()
    ordered, windows = data.columns[0][order], data.n - h + 1
    # Every window holds this value. Summing outwards from it, no outlier is ever added and taken away again.
    centred = ordered - ordered[windows - 1]
    powers = np.stack([centred, centred * centred])
    sums = powers[:, windows - 1 :: -1].cumsum(axis=1)[:, ::-1] + powers[:, windows - 1 :].cumsum(axis=1)[:, -windows:]
    spreads = sums[1] - sums[0] / h * sums[0]
    tied = np.flatnonzero(spreads <= spreads.min() * (1 + 1e-13))
    start = tied[(len(tied) - 1) // 2]
    chosen = np.zeros(data.n, bool)
    chosen[order[start : start + h]] = True
    return chosen


def best_from(data: Standardized, starts: list[Booleans], h: int) -> Booleans:
    """The best of the subsets that these sets of rows converge to."""
    return first_of_least(data.concentrate(starts, h, _MAX_STEPS))


def first_of_least(outcomes: list[tuple[float, Booleans]]) -> Booleans:
    """The subset of least log-determinant; among those that are equal but for rounding, the first."""
    least = min(objective for objective, _ in outcomes)
    return next(chosen for objective, chosen in outcomes if objective <= least + 1e-10)


def converged(data: Standardized, start: Booleans, h: int) -> Booleans:
    """The subset at which C-steps from these rows end, however many they take."""
    least, steps = np.inf, min(max(_STEPS_AT_ONCE // data.n, 5), _MAX_STEPS)
    while True:
        ((log_determinant, rows),) = data.concentrate([start], h, steps)
        if np.array_equal(rows, start) or not -np.inf < log_determinant < least:
            return rows
        least, start = log_determinant, rows


def robust_starts(data: Standardized, h: int, scale: str) -> list[Booleans]:
    """The six starts of the deterministic MCD."""
    scales = positive_scales(scale, data.by_column, data.n)
    all_axes = np.array(threads.run(lambda shape: eigh(shape)[1], _six_shapes(data, scales, scale), data.p**3))
    cost = data.n * (data.p * SCALE_COSTS[scale] + 4 * step_cost(data.p))
    together = len(all_axes) if cost < threads.PIECE else 1  # on small data, calls cost more than their work
    scratch = threads.once_a_thread(lambda: aligned(together * data.p, data.by_column.shape[1]))
    batches = [all_axes[i : i + together] for i in range(0, len(all_axes), together)]
    # Each thread needs a copy of the data. Where that is large, the starts take turns, and each uses every thread.
    if data.by_column.size >= _LARGE:
        cost = 0
    starts = threads.run(lambda batch: _central_rows(data, scales, batch, h, scale, scratch()), batches, cost)
    return list(chain.from_iterable(starts))


def _six_shapes(data: Standardized, scales: Doubles, scale: str) -> list[Doubles]:
    """Six matrices whose eigenvectors are robust guesses at the principal axes of the data over their scales."""
    n, p, columns = data.n, data.p, data.by_column
    inverse = 1 / scales[:, None]
    ranks = centred_ranks(columns, n)
    norms = data.distances(make_fit(np.zeros(p), scales**-2.0))
    inner_half = data.nearest(np.sqrt(norms, out=norms), (n + 1) // 2)
    norms[norms == 0] = 1.0
    # The normal score of each doubled rank. They are symmetric, and negative ranks index from the end.
    upper = threads.gather(
        lambda span: special.ndtri(((np.arange(*span) + n + 1) / 2 - 1 / 3) / (n + 1 / 3)), threads.spans(n, 10)
    )
    normal_scores = np.concatenate([upper, -upper[:0:-1]])

    def correlation(block_of: Callable[[slice], Doubles]) -> Doubles:
        squares = cross_products(block_of, n, p, recentre=True)
        spreads = np.sqrt(squares.diagonal())
        return squares / spreads / spreads[:, None]

    return [
        correlation(lambda rows: np.tanh(columns[:, rows] * inverse)),
        correlation(lambda rows: ranks[:, rows].astype(np.float64)),
        correlation(lambda rows: normal_scores.take(ranks[:, rows])),
        cross_products(lambda rows: columns[:, rows] * inverse / norms[rows], n, p),  # spatial signs
        Scatter.of_rows(data, inner_half).covariance * inverse * inverse.T,
        pairwise_correlation(scale, columns, n, scales),
    ]


def _central_rows(
    data: Standardized, scales: Doubles, all_axes: Doubles, h: int, scale: str, scratch: Doubles
) -> list[Booleans]:
    """For each set of axes, the h rows nearest to a robust centre, measured along them in robust scales."""
    n, p = data.n, data.p
    blocks = scratch.reshape(len(all_axes), p, -1)
    for axes, block in zip(all_axes, blocks, strict=True):
        data.project(data.by_column, axes / scales[:, None], block)
    spreads = positive_scales(scale, scratch, n).reshape(-1, p, 1)
    for axes, block, spread in zip(all_axes, blocks, spreads, strict=True):
        data.project(block, axes.T / spread, block)
    centers, ones = column_medians(scratch, n).reshape(-1, p), np.ones(p)
    return [
        data.nearest(data.distances(make_fit(center, ones), block), h)
        for center, block in zip(centers, blocks, strict=True)
    ]
