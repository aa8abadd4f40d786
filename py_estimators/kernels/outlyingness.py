"""The univariate MCD of many sorted samples, and the Stahel-Donoho outlyingness that follows from it."""

import math

import numpy as np

from .buffers import Doubles
from .jit import inner, kernel
from .simd import LANES, count, first, full, load, magnitude, peek, store, total, where

_TIED = 1 + 1e-13  # windows whose variances differ by rounding alone


@inner
def _window_mean(ordered: Doubles, n: int, h: int, scratch: Doubles) -> float:
    """The mean of the h consecutive values of least variance; among equals, of the middle window."""
    # Every window holds the values from n - h to h. Summing outwards, no outlier is ever added and taken away again.
    last, sums, spreads = n - h, scratch[0], scratch[1]
    pivot = ordered[last]
    running, squares = _sums(ordered, last, h, pivot)
    for start in range(last + 1):
        sums[start], spreads[start] = running, squares
        value = peek(ordered, start + h) - pivot
        running, squares = running + value, squares + value * value
    running, squares, least, share = 0.0, 0.0, np.inf, 1.0 / h
    for start in range(last, -1, -1):
        value = peek(ordered, start) - pivot
        running, squares = running + value, squares + value * value
        window = sums[start] = peek(sums, start) + running
        spread = spreads[start] = peek(spreads, start) + squares - window * share * window
        least = min(least, spread)
    tied = 0
    for start in range(last + 1):
        if peek(spreads, start) <= max(least * _TIED, least):
            sums[tied] = sums[start]
            tied += 1
    return pivot + sums[(tied - 1) // 2] * share


@inner
def _sums(values: Doubles, start: int, stop: int, center: float) -> tuple[float, float]:
    """The sum of the deviations from a centre, and of their squares."""
    sums = squares = full(0.0, LANES)
    for i in range(start, stop, LANES):
        deviation = where(first(stop - i, LANES), load(values, i, LANES) - center, 0.0)
        sums, squares = sums + deviation, squares + deviation * deviation
    return total(sums), total(squares)


@kernel
def univariate_mcds(ordered: Doubles, n: int, h: int, reach: float, scratch: Doubles, out: Doubles) -> None:
    """Find the reweighted univariate MCD of each sorted sample.

    The raw centre is the mean of the h consecutive values of least variance, where h must exceed n / 2. Reweighting
    keeps the values within max(`reach`, 1) times the h-th smallest absolute deviation from that centre.

    Parameters
    ----------
    ordered : (count, padded n)
        The sorted samples.
    scratch : (2, padded n)
        Scratch space.
    out : (2, count)
        Gets the means of the kept values, then their standard deviations, with no consistency factor.
    """
    for s in range(len(ordered)):
        sample = ordered[s]
        center, radius = _window_mean(sample, n, h, scratch), np.inf
        for start in range(n - h + 1):
            radius = min(radius, max(center - peek(sample, start), peek(sample, start + h - 1) - center))
        limit, start, stop = max(reach, 1.0) * radius, 0, 0
        for i in range(0, n, LANES):
            deviation, real = load(sample, i, LANES) - center, first(n - i, LANES)
            start += count(real & (deviation < -limit))
            stop += count(real & (deviation <= limit))
        shift, squares = _sums(sample, start, stop, center)
        size = stop - start
        out[0, s] = center + shift / size
        out[1, s] = math.sqrt(max(squares - shift / size * shift, 0.0) / (size - 1))


@kernel
def largest_deviations(samples: Doubles, n: int, fits: Doubles, least_scale: float, out: Doubles) -> None:
    """Update each row's outlyingness: the greatest |y - location| / max(scale, `least_scale`) of its projections y.

    Parameters
    ----------
    samples : (count, padded n)
        The projections of the rows on each direction.
    fits : (2, count)
        Their locations, then their scales.
    out : (padded n,)
        The outlyingness in the earlier directions, or zeros. It is raised in place.
    """
    for s in range(len(samples)):
        center, inverse = fits[0, s], 1.0 / max(fits[1, s], least_scale)
        for i in range(0, n, LANES):
            deviation, largest = magnitude(load(samples, (s, i), LANES) - center) * inverse, load(out, i, LANES)
            store(out, i, where(deviation > largest, deviation, largest))
