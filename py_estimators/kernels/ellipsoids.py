"""The inner loops of rrcov's minimum volume ellipsoid and of MASS's two searches.

Each kernel gives every start a score, a log-determinant: NaN if the start is singular, -inf if the h rows that it leads
to are, and possibly inf if an earlier start did better. The last start's rows stay in `space.roots`.
"""

import math

import numpy as np

from .buffers import Doubles, Integers
from .fitting import log_determinant_of
from .jit import inlined, inner, kernel
from .selection import TIED, count_up_to, median, ranked
from .simd import LANES, count, first, full, load, magnitude, store, total, where
from .weighting import Columns, Space, fit_start, fit_weighted, measure_all

MASS_STEPS = 4
_MASS_PROGRESS = 0.999


@inner
def _choose(distances: Doubles, n: int, limit: float, most: int, roots: Doubles) -> bool:
    """Choose the first `most` rows within the limit, which is R's rule for ties. Returns whether the choice changed."""
    changes, chosen = full(0.0, LANES), 0
    for row in range(0, n, LANES):
        within = first(n - row, LANES) & (load(distances, row, LANES) <= limit)
        root = where(within, 1.0, 0.0)
        changes += magnitude(root - load(roots, row, LANES))
        store(roots, row, root)
        chosen += count(within)
    row = n
    while chosen > most:
        row -= 1
        chosen -= int(roots[row])
        roots[row] = 0.0
    return total(changes) > 0.0


@inlined
def _reach(n: int, h: int, space: Space) -> float:
    """The squared distance within which h rows lie."""
    return ranked(space.distances, n, None, h - 1, space.spare)[0]


@inlined
def _may_beat(best: float, rows: int, data: Columns, space: Space) -> bool:
    """Whether the fit's ellipsoid of log-determinant `best` holds that many rows. Counting is quicker than ranking."""
    limit = math.exp((best - log_determinant_of(space.fit)) / len(data.values))
    return count_up_to(space.distances, data.n, limit) >= rows


@kernel
def try_improved_ellipsoids(data: Columns, starts: Integers, h: int, space: Space, scores: Doubles) -> None:
    """rrcov's MVE: refit on the h rows nearest to the start, and inflate that fit to cover half of all rows."""
    n, p, best = data.n, len(data.values), np.inf
    for s in range(len(starts)):
        scores[s] = np.nan
        if fit_start(data, starts[s], space):
            continue
        measure_all(data, space)
        _choose(space.distances, n, _reach(n, h, space) * TIED, h, space.roots)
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
    """MASS's MVE: inflate the start's own fit to cover h rows."""
    n, p, best = data.n, len(data.values), np.inf
    for s in range(len(starts)):
        scores[s] = np.nan
        if fit_start(data, starts[s], space):
            continue
        measure_all(data, space)
        scores[s] = np.inf
        if _may_beat(best, h, data, space):
            reach = _reach(n, h, space)
            _choose(space.distances, n, reach * TIED, n, space.roots)
            scores[s] = log_determinant_of(space.fit) + p * math.log(reach)
            best = min(best, scores[s])


@kernel
def try_determinants(data: Columns, starts: Integers, h: int, offset: float, space: Space, scores: Doubles) -> float:
    """MASS's MCD: a few concentration steps. Returns the squared distance that chose the last start's last rows.

    MASS stops by a ratio of log-determinants, which depends on their units. `offset` turns ours into those.
    `scores` must hold a lower bound for each, or -inf.
    """
    n, reach, best = data.n, np.nan, np.inf
    for s in range(len(starts)):
        if scores[s] > best:
            scores[s] = np.inf
            continue
        scores[s] = np.nan
        if fit_start(data, starts[s], space):
            continue
        for step in range(MASS_STEPS):
            measure_all(data, space)
            reach = _reach(n, h, space) * TIED
            if not _choose(space.distances, n, reach, h, space.roots) and step:
                break
            if fit_weighted(data, space):
                scores[s] = -np.inf
                break
            score = log_determinant_of(space.fit)
            if step and score + offset >= _MASS_PROGRESS * (scores[s] + offset):
                break
            scores[s] = score
        if scores[s] > -np.inf:
            best = min(best, scores[s])
    return reach
