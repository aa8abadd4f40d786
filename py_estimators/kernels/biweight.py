"""The inner loops of the S- and MM-estimators with Tukey's biweight.

Fits are kept as shapes, of determinant 1. A row at squared distance d² has u = min(d²·λ, 1), the loss 1 - (1 - u)³ and
the weight (1 - u)². Here λ = 1 / (c·s)² is the *precision* that goes with the tuning constant c and the scale s, so the
S-estimate is the fit of greatest precision among those whose mean loss is the breakdown point.
"""

import math
from typing import NamedTuple

import numpy as np

from .buffers import Doubles, Integers
from .fitting import log_determinant_of
from .jit import inlined, inner, kernel
from .selection import ranked
from .simd import LANES, first, full, load, magnitude, store, total, where
from .weighting import RANK_TOLERANCE, Columns, Space, fit_start, fit_weighted, measure_all

_START_ROUNDS = 2
NORMAL_MAD = 0.6745  # rounded as in rrcov
_SETTLED = 1e-13  # a mean change in the roots of the weights that is only rounding
_MOST_SOLVING_STEPS = 300


class Iteration(NamedTuple):
    """The loss of an S search, and the two ways in which rrcov's iteration depends on the data's units."""

    tuning: float
    breakdown: float
    # rrcov takes a start's scale from a matrix that is not a shape, so the next precision has a *scale error*.
    has_scale_error: bool
    log_units: float  # what the data's units add to a log-determinant
    # rrcov stops at a scatter matrix that fails its test of rank, which the units alone can bring about.
    tests_rank: bool
    units: Doubles  # (p,): of the columns in the user's order


@inner
def mean_loss(distances: Doubles, n: int, precision: float) -> tuple[float, float]:
    """The mean loss, and its derivative by the logarithm of the precision."""
    losses = slopes = full(0.0, LANES)
    for row in range(0, n, LANES):
        u = where(first(n - row, LANES), load(distances, row, LANES), 0.0) * precision
        u = where(u < 1.0, u, 1.0)
        losses += u * (3.0 + u * (u - 3.0))
        slopes += u * (1.0 - u) * (1.0 - u)
    return total(losses) / n, 3.0 * total(slopes) / n


@inner
def _solve(distances: Doubles, n: int, breakdown: float, precision: float) -> float:
    """The precision at which the mean loss is the breakdown point, by Newton's method: the loss is concave in it."""
    for _ in range(_MOST_SOLVING_STEPS):
        loss, slope = mean_loss(distances, n, precision)
        step = (breakdown - loss) / slope
        if not step > -0.9:
            step = -0.9
        precision *= 1.0 + step
        if abs(step) < 1e-9 or precision == np.inf:
            break
    return precision


@inner
def weigh(distances: Doubles, n: int, precision: float, roots: Doubles) -> float:
    """Replace the roots of the weights, and return their mean change."""
    changes = full(0.0, LANES)
    for row in range(0, n, LANES):
        root = 1.0 - load(distances, row, LANES) * precision
        root = where(first(n - row, LANES) & (root > 0.0), root, 0.0)
        changes += magnitude(root - load(roots, row, LANES))
        store(roots, row, root)
    return total(changes) / n


@inlined
def measure_by_shape(data: Columns, space: Space) -> float:
    """Measure the rows by the fit's shape. Returns the log-determinant that the fit had."""
    p, log_determinant = len(data.values), log_determinant_of(space.fit)
    size = math.exp(log_determinant / p)
    for j in range(0, p, LANES):
        store(space.fit, (p + 1, j), where(first(p - j, LANES), load(space.fit, (p + 1, j), LANES), 0.0) * size)
    measure_all(data, space)
    return log_determinant


@inner
def _is_deficient(moments: Doubles, units: Doubles, columns: Doubles) -> bool:
    """R's test of rank, by Gram-Schmidt, of the weighted scatter matrix in the data's units."""
    p = len(units)
    for j in range(p):
        length = left = 0.0
        for i in range(p):
            row, column = p - 1 - min(i, j), p - 1 - max(i, j)
            entry = moments[row, column] - moments[p, row] / moments[p, p] * moments[p, column]
            columns[j, i] = entry * units[i]
            length += columns[j, i] ** 2
        for earlier in range(j):
            product = 0.0
            for i in range(p):
                product += columns[earlier, i] * columns[j, i]
            for i in range(p):
                columns[j, i] -= product * columns[earlier, i]
        for i in range(p):
            left += columns[j, i] ** 2
        if not left > RANK_TOLERANCE**2 * length:
            return True
        for i in range(p):
            columns[j, i] /= math.sqrt(left)
    return False


@inlined
def _copy(source: Doubles, n: int, target: Doubles) -> None:
    for row in range(0, n, LANES):
        store(target, row, load(source, row, LANES))


@inner
def _reweight(data: Columns, precision: float, iteration: Iteration, space: Space) -> float:
    """Weigh, fit and measure the rows again. Returns the mean change in the roots of the weights.

    A singular fit gives NaN and leaves the distances as they were. If the rank is tested, so does a fit that fails the
    test, and the weights stay too.
    """
    if iteration.tests_rank:
        _copy(space.roots, data.n, space.spare[0])
    change = weigh(space.distances, data.n, precision, space.roots)
    is_singular = fit_weighted(data, space)
    if iteration.tests_rank and (is_singular or _is_deficient(space.moments, iteration.units, space.remainder)):
        _copy(space.spare[0], data.n, space.roots)
        return np.nan
    if is_singular:
        return np.nan
    measure_by_shape(data, space)
    return change


@inlined
def median_distance(n: int, space: Space) -> float:
    low, high = ranked(space.distances, n, None, (n - 1) // 2, space.spare)
    return math.sqrt(low) if n % 2 else (math.sqrt(low) + math.sqrt(high)) / 2


@inlined
def _weigh_start(start: Integers, n: int, roots: Doubles) -> None:
    for row in range(0, n, LANES):
        store(roots, row, full(0.0, LANES))
    for row in start:
        roots[row] = 1.0


@kernel
def try_s_starts(
    data: Columns, starts: Integers, iteration: Iteration, space: Space, best: Doubles, scores: Doubles
) -> float:
    """Score each start by 1 / λ after two rounds of reweighting, and return the last start's scale error.

    That start's distances stay in `space`.

    Parameters
    ----------
    starts : (count, p + 1)
        The rows of each start.
    best : (kept,)
        The least scores so far, in rising order, with inf in unused places. It is updated.
    scores : (count,)
        Gets the scores: NaN for a singular start, and inf for one that does not enter `best`.
    """
    n, p, distances, scale_error = data.n, len(data.values), space.distances, 1.0
    for s in range(len(starts)):
        scores[s] = np.nan
        if fit_start(data, starts[s], space.remainder, space.fit):
            continue
        if iteration.tests_rank:
            _weigh_start(starts[s], n, space.roots)
        log_determinant = measure_by_shape(data, space) + iteration.log_units
        scale_error = math.exp((log_determinant / 2 - 1.0) / p) / math.sqrt(p) if iteration.has_scale_error else 1.0
        precision = (NORMAL_MAD / iteration.tuning / median_distance(n, space)) ** 2
        for _ in range(_START_ROUNDS):
            precision *= iteration.breakdown / mean_loss(distances, n, precision)[0]
            if math.isnan(_reweight(data, precision, iteration, space)):
                break
            precision, scale_error = precision * scale_error, 1.0
        if not iteration.tests_rank:
            scale_error = 1.0
        scores[s], place = np.inf, len(best) - 1
        if (
            best[place] < np.inf
            and not mean_loss(distances, n, 1.0 / (best[place] * scale_error))[0] < iteration.breakdown
        ):
            continue
        scores[s] = 1.0 / (_solve(distances, n, iteration.breakdown, iteration.tuning**-2) * scale_error)
        while place and scores[s] < best[place - 1]:
            best[place] = best[place - 1]
            place -= 1
        best[place] = scores[s]
    return scale_error


@kernel
def refine_s(data: Columns, iteration: Iteration, scale_error: float, rounds: int, space: Space) -> tuple[float, float]:
    """Iterate towards the S-estimate from the distances in `space`, where the last weights stay.

    First λ is solved for. Each round then takes the step λ ← λ · breakdown / mean loss, and refits the weighted rows.
    Returns 1 / λ and the scale error that is left. If the weighted rows become singular, 0 replaces 1 / λ. With
    `iteration.tests_rank`, such rows only end the iteration.
    """
    precision = _solve(space.distances, data.n, iteration.breakdown, 1.0)
    for done in range(rounds):
        precision *= iteration.breakdown / mean_loss(space.distances, data.n, precision)[0]
        change = _reweight(data, precision, iteration, space)
        if math.isnan(change):
            return (1.0 / precision if iteration.tests_rank else 0.0), scale_error
        precision, scale_error = precision * scale_error, 1.0
        if done and change < _SETTLED:
            break
    return 1.0 / precision, scale_error


@kernel
def refine_m(
    data: Columns, iteration: Iteration, precision: float, least_fall: float, rounds: int, space: Space
) -> int:
    """Reweight from the distances in `space` at a fixed scale, until the mean loss falls by no more than `least_fall`.

    Returns the rounds taken, or 0 if the loss rose by more than that. The last weights stay in `space`.
    """
    initial = loss = mean_loss(space.distances, data.n, precision)[0]
    done, fall = 0, np.inf
    while done < rounds and fall > least_fall:
        if math.isnan(_reweight(data, precision, iteration, space)):
            return 0
        previous, loss = loss, mean_loss(space.distances, data.n, precision)[0]
        done, fall = done + 1, previous - loss
    # An S-estimate that weights p + 1 rows is already a solution, and rounding alone moves its loss.
    return done if loss <= initial + least_fall else 0
