"""The inner loops of the S- and MM-estimators with Tukey's biweight.

Fits are kept as shapes, of determinant 1. A row at squared distance d² has u = min(d²·tightness, 1), the loss
1 - (1 - u)³ and the weight (1 - u)², where the *tightness* is 1 / (c·s)² for the tuning constant c and the scale s.
So the S-estimate is the fit of greatest tightness among those whose mean loss is the breakdown point.
"""

import math

import numpy as np

from .buffers import Doubles, Integers
from .fitting import log_determinant_of
from .jit import inlined, inner, kernel
from .selection import ranked
from .simd import LANES, first, full, load, magnitude, store, total, where
from .weighting import Columns, Space, fit_start, fit_weighted, measure_all

_START_ROUNDS = 2
_NORMAL_MAD = 0.6745  # rounded as in rrcov
_SETTLED = 1e-13  # a mean change in the roots of the weights that is only rounding
_MOST_SOLVING_STEPS = 300


@inner
def _mean_loss(distances: Doubles, n: int, tightness: float) -> tuple[float, float]:
    """The mean loss, and its derivative by the logarithm of the tightness."""
    losses = slopes = full(0.0, LANES)
    for row in range(0, n, LANES):
        u = where(first(n - row, LANES), load(distances, row, LANES), 0.0) * tightness
        u = where(u < 1.0, u, 1.0)
        losses += u * (3.0 + u * (u - 3.0))
        slopes += u * (1.0 - u) * (1.0 - u)
    return total(losses) / n, 3.0 * total(slopes) / n


@inner
def _solve(distances: Doubles, n: int, breakdown: float, tightness: float) -> float:
    """The tightness at which the mean loss is the breakdown point, by Newton's method: the loss is concave in it."""
    for _ in range(_MOST_SOLVING_STEPS):
        loss, slope = _mean_loss(distances, n, tightness)
        step = (breakdown - loss) / slope
        if not step > -0.9:
            step = -0.9
        tightness *= 1.0 + step
        if abs(step) < 1e-9 or tightness == np.inf:
            break
    return tightness


@inner
def _weigh(distances: Doubles, n: int, tightness: float, roots: Doubles) -> float:
    """Replace the roots of the weights, and return their mean change."""
    changes = full(0.0, LANES)
    for row in range(0, n, LANES):
        root = 1.0 - load(distances, row, LANES) * tightness
        root = where(first(n - row, LANES) & (root > 0.0), root, 0.0)
        changes += magnitude(root - load(roots, row, LANES))
        store(roots, row, root)
    return total(changes) / n


@inlined
def _measure_by_shape(data: Columns, space: Space) -> float:
    """Measure the rows by the fit's shape. Returns the log-determinant that the fit had."""
    p, log_determinant = len(data.values), log_determinant_of(space.fit)
    size = math.exp(log_determinant / p)
    for j in range(0, p, LANES):
        store(space.fit, (p + 1, j), where(first(p - j, LANES), load(space.fit, (p + 1, j), LANES), 0.0) * size)
    measure_all(data, space)
    return log_determinant


@inner
def _refit(data: Columns, space: Space) -> bool:
    """Fit by the weights and measure again. A singular fit leaves the distances as they were, and returns False."""
    if fit_weighted(data, space):
        return False
    _measure_by_shape(data, space)
    return True


@inlined
def _median_distance(n: int, space: Space) -> float:
    low, high = ranked(space.distances, n, None, (n - 1) // 2, space.spare)
    return math.sqrt(low) if n % 2 else (math.sqrt(low) + math.sqrt(high)) / 2


@kernel
def try_s_starts(
    data: Columns,
    starts: Integers,
    tuning: float,
    breakdown: float,
    log_units: float,
    space: Space,
    best: Doubles,
    scores: Doubles,
) -> None:
    """Score each start by 1 / tightness after two rounds: NaN if it is singular, inf if it is not among the `best`.

    `best` holds the least scores so far, in order. The last start's distances stay in `space`.
    rrcov takes its first scale from a matrix that is not a shape, so its search depends on the data's units. To follow
    it, give what those units add to a log-determinant as `log_units`; NaN gives the equivariant search.
    """
    n, p, distances = data.n, len(data.values), space.distances
    for s in range(len(starts)):
        scores[s] = np.nan
        if fit_start(data, starts[s], space):
            continue
        log_determinant = _measure_by_shape(data, space) + log_units
        drift = 1.0 if math.isnan(log_units) else math.exp((log_determinant / 2 - 1.0) / p) / math.sqrt(p)
        tightness = (_NORMAL_MAD / tuning / _median_distance(n, space)) ** 2
        for _ in range(_START_ROUNDS):
            tightness *= breakdown / _mean_loss(distances, n, tightness)[0]
            _weigh(distances, n, tightness, space.roots)
            if not _refit(data, space):
                break
            tightness, drift = tightness * drift, 1.0
        scores[s], place = np.inf, len(best) - 1
        if best[place] < np.inf and not _mean_loss(distances, n, 1.0 / best[place])[0] < breakdown:
            continue
        scores[s] = 1.0 / _solve(distances, n, breakdown, 1.0 / (tuning * tuning))
        while place and scores[s] < best[place - 1]:
            best[place] = best[place - 1]
            place -= 1
        best[place] = scores[s]


@kernel
def refine_s(data: Columns, breakdown: float, rounds: int, space: Space) -> float:
    """Solve the scale for the distances in `space`, then step it and reweight in turn.

    Returns 1 / tightness, or 0 if the weighted rows became singular. The last weights stay in `space`.
    """
    tightness = _solve(space.distances, data.n, breakdown, 1.0)
    for done in range(rounds):
        tightness *= breakdown / _mean_loss(space.distances, data.n, tightness)[0]
        if _weigh(space.distances, data.n, tightness, space.roots) < _SETTLED and done:
            break
        if not _refit(data, space):
            return 0.0
    return 1.0 / tightness


@kernel
def refine_m(data: Columns, tightness: float, least_fall: float, rounds: int, space: Space) -> int:
    """Reweight from the distances in `space` at a fixed scale, until the mean loss falls by no more than `least_fall`.

    Returns the rounds taken, or 0 if they did not lower the loss. The last weights stay in `space`.
    """
    initial = loss = _mean_loss(space.distances, data.n, tightness)[0]
    done, fall = 0, np.inf
    while done < rounds and fall > least_fall:
        _weigh(space.distances, data.n, tightness, space.roots)
        if not _refit(data, space):
            return 0
        previous, loss = loss, _mean_loss(space.distances, data.n, tightness)[0]
        done, fall = done + 1, previous - loss
    return done if loss <= initial else 0
