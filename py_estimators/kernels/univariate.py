"""Location and scale of many samples at once. Each row of `samples` is one sample of n values.

A kernel writes locations to out[0] and scales, without their consistency constants, to out[1].
`scratch` has three rows.
"""

import math

import numpy as np

from .buffers import Doubles, Integers
from .jit import inlined, inner, kernel
from .selection import median, ranked
from .simd import LANES, count, first, full, load, magnitude, peek, store, total, where

TAU_LOCATION_CUTOFF = 4.5
TAU_SCALE_CUTOFF = 3.0


@inlined
def _deviations(sample: Doubles, n: int, scratch: Doubles) -> float:
    """Write the absolute deviations from the median to scratch[0], and return the median."""
    center = median(sample, n, scratch[1:])
    for i in range(0, n, LANES):
        store(scratch, (0, i), magnitude(load(sample, i, LANES) - center))
    return center


@kernel
def ranked_deviations(samples: Doubles, n: int, rank: int, scratch: Doubles, out: Doubles) -> None:
    """The median and the absolute deviation of the given rank; out[2] is the scale to work in, never zero."""
    for s in range(len(samples)):
        out[0, s] = _deviations(samples[s], n, scratch)
        out[1, s] = out[2, s] = ranked(scratch[0], n, rank, scratch[1:])[0]
        if out[1, s] == 0.0:
            zeros = 0
            for i in range(0, n, LANES):
                zeros += count(first(n - i, LANES) & (load(scratch, (0, i), LANES) <= 0.0))
            out[2, s] = 1.0 if zeros == n else ranked(scratch[0], n, (zeros + n - 1) // 2, scratch[1:])[0]


@inlined
def _tau(sample: Doubles, n: int, center: float, deviation: float) -> tuple[float, float]:
    """Maronna and Zamar's weighted mean and τ scale, from the median and the median absolute deviation."""
    inverse = 1.0 / deviation
    weights = weighted = squares = full(0.0, LANES)
    for i in range(0, n, LANES):
        scaled = (load(sample, i, LANES) - center) * inverse
        root = 1.0 - scaled * scaled * TAU_LOCATION_CUTOFF**-2
        counts = first(n - i, LANES) & (root > 0.0)
        weights = where(counts, weights + root * root, weights)
        weighted = where(counts, weighted + root * root * scaled, weighted)
    shift = total(weighted) / total(weights)
    for i in range(0, n, LANES):
        scaled = (load(sample, i, LANES) - center) * inverse - shift
        square = scaled * scaled
        capped = where(square < TAU_SCALE_CUTOFF**2, square, TAU_SCALE_CUTOFF**2)
        squares = where(first(n - i, LANES), squares + capped, squares)
    return center + shift * deviation, deviation * math.sqrt(total(squares) / n)


@kernel
def median_deviations(samples: Doubles, n: int, to_tau: bool, scratch: Doubles, out: Doubles) -> None:
    """The median and the median absolute deviation, or the τ estimates that start from them."""
    for s in range(len(samples)):
        center = _deviations(samples[s], n, scratch)
        deviation = median(scratch[0], n, scratch[1:])
        if to_tau and 1e-308 < deviation < np.inf:
            center, deviation = _tau(samples[s], n, center, deviation)
        out[0, s], out[1, s] = center, deviation


@inner
def _reach(ordered: Doubles, n: int, limit: float, ends: Integers) -> int:
    """For each i, the first j whose ordered[j] - ordered[i] exceeds the limit. Returns the count of pairs within it."""
    end, pairs = 1, 0
    for i in range(n):
        end = max(end, i + 1)
        within = LANES
        while within == LANES:
            within = count(first(n - end, LANES) & (load(ordered, end, LANES) - peek(ordered, i) <= limit))
            end += within
        ends[i] = end
        pairs += end - i - 1
    return pairs


@inner
def _ranked_gap(ordered: Doubles, n: int, rank: int, bounds: Integers, scratch: Doubles) -> float:
    """The difference of the given rank among all pairs of sorted values, in O(n log n).

    The candidates for row i are its partners from left[i] up to right[i]. A sample of them gives two trial values that
    very likely bracket the answer, until few enough are left to list.
    """
    left, right, trial, gaps = bounds[0], bounds[1], bounds[2], scratch[0]
    below, upto = 0, n * (n - 1) // 2
    for i in range(n):
        left[i], right[i] = i + 1, n
    while upto - below > len(gaps) - 2 * LANES:
        stride, size, position = (upto - below) / n, 0, 0.0
        for i in range(n):
            while position < right[i] - left[i] and size < n:
                gaps[size] = peek(ordered, left[i] + int(position)) - ordered[i]
                size, position = size + 1, position + stride
            position -= right[i] - left[i]
        expected, margin, candidates = int((rank - below) / stride), int(math.sqrt(size)), upto - below
        for side in (-1, 1):
            value = ranked(gaps, size, min(max(expected + side * margin, 0), size - 1), scratch[1:])[0]
            for limit in (value, np.nextafter(value, -np.inf)):  # the second only to pass a run of ties
                pairs = _reach(ordered, n, limit, trial)
                if pairs <= rank and limit < value:
                    return value
                if below <= pairs <= rank:
                    left, trial, below = trial, left, pairs
                elif rank < pairs <= upto:
                    right, trial, upto = trial, right, pairs
                if pairs <= rank or upto - below < candidates:
                    break
    size = 0
    for i in range(n):
        for j in range(left[i], right[i], LANES):
            store(gaps, size + j - left[i], load(ordered, j, LANES) - peek(ordered, i))
        size += right[i] - left[i]
    return ranked(gaps, size, rank - below, scratch[1:])[0]


@kernel
def quartile_gaps(ordered: Doubles, n: int, bounds: Integers, scratch: Doubles, out: Doubles) -> None:
    """The median and the Qn order statistic of sorted samples. The rows of `scratch` hold at least 4n values."""
    half = n // 2 + 1
    for s in range(len(ordered)):
        out[0, s] = 0.5 * ordered[s, (n - 1) // 2] + 0.5 * ordered[s, n // 2]
        out[1, s] = _ranked_gap(ordered[s], n, half * (half - 1) // 2 - 1, bounds, scratch)


@kernel
def average_ranks(samples: Doubles, order: np.ndarray, out: Doubles) -> None:
    """Ranks about their mean, given each sample's sorting order. Ties share their average rank."""
    n = order.shape[1]
    for s in range(len(samples)):
        start = 0
        while start < n:
            value, stop = peek(samples, (s, order[s, start])), start + 1
            while stop < n and peek(samples, (s, order[s, stop])) == value:
                stop += 1
            for position in range(start, stop):
                out[s, order[s, position]] = 0.5 * (start + stop - n)
            start = stop
