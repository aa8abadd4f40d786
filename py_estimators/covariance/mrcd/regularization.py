"""Choosing the target's weight rho: just enough to bring the condition number down to a limit."""

import math
import statistics
import sys
from collections.abc import Callable

import numpy as np

from py_estimators.core.standardized import Booleans, Standardized

# These figures are there only to reproduce R, which never takes rho = 0.
_LEAST = 1e-6
_BRACKET = (1e-5, 0.99)
_GRID = np.concatenate([[_LEAST], np.arange(1, 991) / 1000, [1 - _LEAST]])
_ROOT_TOLERANCE = 2.0**-13

_ALWAYS_ACCEPTED = 0.1


def choose_rho(
    data: Standardized, p: int, starts: list[Booleans], consistency: float, max_condition: float
) -> tuple[float, list[Booleans]]:
    """The weight, and the starts that do not need far more than the others. `data` may be a span within p columns."""
    h = np.count_nonzero(starts[0])
    eigenvalues = np.linalg.eigvalsh([_smaller_product(data, start) for start in starts]) * (consistency / (h - 1))
    smallest = eigenvalues[:, 0].clip(0.0) * (h > p)
    extremes = zip(smallest.tolist(), eigenvalues[:, -1].tolist(), strict=True)
    needed = [_needed_rho(low, high, max_condition) for low, high in extremes]
    limit = max(_ALWAYS_ACCEPTED, statistics.median(needed))
    kept = [i for i, rho in enumerate(needed) if rho <= limit]
    return max(needed[i] for i in kept), [starts[i] for i in kept]


def _smaller_product(data: Standardized, chosen: Booleans) -> np.ndarray:
    """C'C or CC' for the centred rows C. They have the same nonzero eigenvalues."""
    centred = data.columns.compress(chosen, axis=1)
    centred -= centred.sum(axis=1, keepdims=True) / centred.shape[1]
    if len(centred) > centred.shape[1]:
        centred = centred.T
    return centred @ centred.T


def _needed_rho(smallest: float, largest: float, max_condition: float) -> float:
    def excess(rho: float) -> float:
        return (rho + (1 - rho) * largest) / (rho + (1 - rho) * smallest) - max_condition

    if excess(_LEAST) <= 0:
        return _LEAST
    if excess(_BRACKET[0]) * excess(_BRACKET[1]) <= 0:
        return _root(excess, *_BRACKET)
    return float(_GRID[np.abs(excess(_GRID)).argmin()])  # type: ignore[arg-type]


def _root(function: Callable[[float], float], a: float, b: float) -> float:
    """Brent's (1973) root finder, with R's rules for a step. R stops near the fourth digit, so only these give its rho.

    `b` is the best estimate, `a` the one before it, and the root lies between `b` and `c`.
    """
    at_a, at_b = function(a), function(b)
    c, at_c = a, at_a
    while True:
        last_step = abs(b - a)
        if abs(at_c) < abs(at_b):
            (a, at_a), (b, at_b), (c, at_c) = (b, at_b), (c, at_c), (b, at_b)
        least_step = 2 * sys.float_info.epsilon * abs(b) + _ROOT_TOLERANCE / 2
        step = (c - b) / 2
        if abs(step) <= least_step or at_b == 0:
            return b
        if last_step >= least_step and abs(at_a) > abs(at_b):
            trial = _interpolated_step((a, at_a), (b, at_b), (c, at_c))
            if trial * step >= 0 and abs(trial) < min(0.75 * abs(c - b) - least_step / 2, last_step / 2):
                step = trial
        a, at_a = b, at_b
        b += math.copysign(max(abs(step), least_step), step)
        at_b = function(b)
        if at_b * at_c > 0:
            c, at_c = a, at_a


def _interpolated_step(earlier: tuple[float, float], best: tuple[float, float], other: tuple[float, float]) -> float:
    """From the best point to the root of the inverse quadratic through all three, or of the secant through two."""
    (a, at_a), (b, at_b), (c, at_c) = earlier, best, other
    if a == c:
        return (a - b) * at_b / (at_b - at_a)
    toward_a = (a - b) * at_b * at_c / ((at_a - at_b) * (at_a - at_c))
    return toward_a + (c - b) * at_a * at_b / ((at_c - at_a) * (at_c - at_b))
