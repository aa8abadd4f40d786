"""The inner loops of rrcov's minimum volume ellipsoid and of MASS's two searches.

Each kernel gives every start a score, a log-determinant: NaN if the start is singular, -inf if the h rows that it leads
to are, and possibly inf if an earlier start did better. `starts` has the shape (count, p + 1), and `scores` (count,).
The two kernels for ellipsoids leave the last start's rows in `space.roots`.
"""

import math

import numpy as np

from .buffers import Doubles, Integers
from .concentration import Rows, Work, concentrate
from .fitting import log_determinant_of
from .jit import inlined, inner, kernel
from .selection import ALL_TIED, FIRST_WITHIN, boundary, count_up_to, median, ranked
from .simd import LANES, first, load, store, where
from .weighting import Columns, Space, fit_start, fit_weighted, measure_all

MASS_STEPS = 4


@inner
def _choose(n: int, h: int, ties: int, space: Space) -> None:
    """Give a root of 1 to the h rows nearest to the fit, and 0 to the others."""
    limit, later_limit, end = boundary(space.distances, n, h, ties, space.spare)
    for row in range(0, n, LANES):
        limits = where(first(end - row, LANES), limit, later_limit)
        store(space.roots, row, where(first(n - row, LANES) & (load(space.distances, row, LANES) <= limits), 1.0, 0.0))


@inlined
def _may_beat(best: float, rows: int, data: Columns, space: Space) -> bool:
    """Whether the fit's ellipsoid of log-determinant `best` holds that many rows. Counting is quicker than ranking."""
    limit = math.exp((best - log_determinant_of(space.fit)) / len(data.values))
    return count_up_to(space.distances, data.n, limit) >= rows


@kernel
def try_improved_ellipsoids(data: Columns, starts: Integers, h: int, space: Space, scores: Doubles) -> None:
    """rrcov's MVE: refit on the h rows nearest to the start, and inflate that fit to cover half of all rows.

    The score is log det Σ + p·log median(d²), for the refit's covariance Σ and squared distances d².
    """
    n, p, best = data.n, len(data.values), np.inf
    for s in range(len(starts)):
        scores[s] = np.nan
        if fit_start(data, starts[s], space.remainder, space.fit):
            continue
        measure_all(data, space)
        _choose(n, h, FIRST_WITHIN, space)
        scores[s] = -np.inf
        if fit_weighted(data, space):
            continue
        measure_all(data, space)
        scores[s] = np.inf
        if _may_beat(best, (n + 1) // 2, data, space):
            scores[s] = log_determinant_of(space.fit) + p * math.log(median(space.distances, n, None, space.spare))
            best = min(best, scores[s])


@kernel
def try_ellipsoids(data: Columns, starts: Integers, h: int, space: Space, scores: Doubles) -> None:
    """MASS's MVE: inflate the start's own fit to cover h rows.

    The score is log det Σ + p·log d², for the start's covariance Σ and the h-th smallest squared distance d².
    """
    n, p, best = data.n, len(data.values), np.inf
    for s in range(len(starts)):
        scores[s] = np.nan
        if fit_start(data, starts[s], space.remainder, space.fit):
            continue
        measure_all(data, space)
        scores[s] = np.inf
        if _may_beat(best, h, data, space):
            reach = ranked(space.distances, n, None, h - 1, space.spare)[0]
            _choose(n, h, ALL_TIED, space)
            scores[s] = log_determinant_of(space.fit) + p * math.log(reach)
            best = min(best, scores[s])


@kernel
def try_determinants(
    data: Columns, rows: Rows, starts: Integers, h: int, offset: float, space: Space, work: Work, scores: Doubles
) -> None:
    """MASS's MCD: a few concentration steps. The last start's state stays in `work`.

    MASS stops by a ratio of log-determinants, which depends on their units. `offset` turns ours into those.
    `scores` must hold a lower bound for each, or -inf.
    """
    best = np.inf
    for s in range(len(starts)):
        if scores[s] > best:
            scores[s] = np.inf
        elif fit_start(data, starts[s], space.remainder, work.fit):
            scores[s] = np.nan
        else:
            scores[s] = concentrate(rows, h, FIRST_WITHIN, MASS_STEPS, offset, work)
            if scores[s] > -np.inf:
                best = min(best, scores[s])
