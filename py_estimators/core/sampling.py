"""Which of its methods R's `sample` uses for a request. The thresholds are there only to reproduce R."""

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.kernels import sampling
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.sampling import Positions
from py_estimators.kernels.stream import Stream

_LARGEST_POOL = 10_000_000
_MOST_FOR_INVERSION = 200  # weights that are more than a tenth of the average


def draw_equally(stream: Stream, n: int, size: int, replace: bool, rounding: bool = False) -> Positions:
    """`size` positions below n, all equally likely. `rounding` chooses R's sampler of before version 3.6."""
    drawn = np.empty(size, np.int64)
    if replace:
        sampling.draw_with_replacement(stream, n, rounding, drawn)
    elif n > _LARGEST_POOL and size <= n / 2:
        return _redrawing_repeats(stream, n, size, rounding)
    else:
        sampling.draw_from_pool(stream, np.arange(n, dtype=np.int64), rounding, drawn)
    return drawn


def _redrawing_repeats(stream: Stream, n: int, size: int, rounding: bool) -> Positions:
    import pandas as pd

    drawn = np.empty(0, np.int64)
    while missing := size - len(drawn):
        drawn = pd.unique(np.append(drawn, draw_equally(stream, n, missing, replace=True, rounding=rounding)))
    return drawn


def draw_weighted(stream: Stream, weights: Doubles, size: int, replace: bool, rounding: bool = False) -> Positions:
    """`size` positions, with chances in proportion to weights that are finite and not negative."""
    n, positive = len(weights), np.count_nonzero(weights)
    if positive < 1 or (positive < size and not replace):
        raise InputError(f"prob has only {positive} positive values, too few to draw {size}")
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])  # exact, and the sum cannot overflow
    weights /= weights.cumsum()[-1]  # summed in order, as R does
    drawn, order = np.empty(size, np.int64), np.arange(n, dtype=np.int64)
    shares = n * weights
    if replace and np.count_nonzero(shares > 0.1) > _MOST_FOR_INVERSION:
        queue = np.concatenate([order[shares < 1], order[shares >= 1][::-1]])
        sampling.draw_by_alias(stream, shares, queue, order, rounding, drawn)
    else:
        sampling.sort_falling(weights, order)
        sampling.draw_by_inversion(stream, weights[:positive], order, replace, drawn)
    return drawn
