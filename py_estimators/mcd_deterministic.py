"""The searches that draw nothing: the six starts of Hubert, Rousseeuw and Verdonck (2012), and one variable."""

from collections.abc import Callable

import numpy as np
from scipy import special

from . import threads
from .classical import centred_ranks
from .kernels.buffers import Doubles, aligned
from .orthogonalized import pairwise_correlation, project
from .scales import SCALE_COSTS, locate_and_scale
from .standardized import Booleans, Standardized, make_fit, step_cost

MAX_STEPS = 200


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


def deterministic_mcd(data: Standardized, h: int, scale: str) -> Booleans:
    """The best of the subsets that six robust starts converge to."""
    n, p = data.n, data.p
    scales = _positive_scales(scale, data.rows.by_column, n)
    z = aligned(*data.rows.by_column.shape)
    np.divide(data.rows.by_column, scales[:, None], out=z)

    def converge(shape: Doubles) -> tuple[float, Booleans]:
        return data.concentrate(_central_rows(data, z, shape, h, scale), h, MAX_STEPS)

    cost = n * (p * SCALE_COSTS[scale] + 10 * step_cost(p))
    return min(threads.run(converge, _six_shapes(data, z, scale), cost), key=lambda outcome: outcome[0])[1]


def _six_shapes(data: Standardized, z: Doubles, scale: str) -> list[Doubles]:
    """Six matrices whose eigenvectors are robust guesses at the principal axes."""
    n, values = data.n, z[:, : data.n]
    ranks = centred_ranks(z, n)
    norms = np.sqrt(data.distances(make_fit(np.zeros(data.p), np.ones(data.p)), z))
    inner_half = data.nearest(norms, (n + 1) // 2)

    def normal_scores() -> Doubles:
        by_doubled_rank = special.ndtri((np.arange(2 * n + 1) / 2 - 1 / 3).clip(1 / 3) / (n + 1 / 3))
        return by_doubled_rank[(2 * ranks + (n + 1)).astype(np.int32)]

    def spatial_signs() -> Doubles:
        signs = values / np.where(norms > 0, norms, 1.0)
        return signs @ signs.T

    shapes: list[Callable[[], Doubles]] = [
        lambda: _correlation(np.tanh(values)),
        lambda: _correlation(normal_scores()),
        lambda: _correlation(ranks.copy()),
        spatial_signs,
        lambda: _squares(values[:, inner_half]),
    ]
    tanh, scores, spearman, signs, bacon = threads.run(lambda shape: shape(), shapes, 3 * n * data.p)
    return [tanh, spearman, scores, signs, bacon, pairwise_correlation(scale, z, n, np.ones(data.p))]


def _squares(columns: Doubles) -> Doubles:
    """Sums of squares and products about the mean. Overwrites `columns`."""
    columns -= columns.mean(axis=1, keepdims=True)
    return columns @ columns.T


def _correlation(columns: Doubles) -> Doubles:
    squares = _squares(columns)
    spreads = np.sqrt(squares.diagonal())
    return squares / spreads / spreads[:, None]


def _central_rows(data: Standardized, z: Doubles, shape: Doubles, h: int, scale: str) -> Booleans:
    """The h rows nearest to a robust centre, measured along the eigenvectors of `shape` in robust scales."""
    n = data.n
    axes = np.linalg.eigh(shape)[1]
    projected = project(data, z, axes, aligned(*z.shape))
    scales = _positive_scales(scale, projected, n)
    sphered_center = locate_and_scale("mad", project(data, projected, axes.T / scales[:, None], projected), n)[0]
    distances = data.distances(make_fit(sphered_center, np.ones(data.p)), projected)
    return data.nearest(distances, h)


def _positive_scales(scale: str, columns: Doubles, n: int) -> Doubles:
    """Robust scales. Where ties make one zero, the first higher quantile of the absolute deviations that is not."""
    scales = locate_and_scale(scale, columns, n)[1]
    for j in np.flatnonzero(scales < 1e-14):
        levels = np.append(np.arange(10, 20), 19.75) / 20
        deviations = np.quantile(np.abs(columns[j, :n] - np.median(columns[j, :n])), levels)
        candidates = deviations / special.ndtri((levels + 1) / 2)
        scales[j] = next((candidate for candidate in candidates if candidate >= 1e-14), 1.0)
    return scales
