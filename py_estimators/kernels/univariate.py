"""Location and scale of many samples at once. Each row of `samples` is one sample of n values.

A kernel writes locations to out[0] and scales, without their consistency constants, to out[1].
`scratch` has four rows.
"""

import math
from typing import Any

import numpy as np

from .buffers import Doubles, Integers
from .concentration import FAR
from .jit import inlined, inner, kernel
from .selection import median, ranked
from .simd import LANES, count, first, full, load, magnitude, peek, store, total, where

ZERO_VARIANCE = 1e-12  # of a column's squared robust scale; R's threshold for a singular subset
TAU_LOCATION_CUTOFF = 4.5
TAU_SCALE_CUTOFF = 3.0
_BLOCK = 128


@kernel
def medians(samples: Doubles, n: int, scratch: Doubles, out: Doubles) -> None:
    for s in range(len(samples)):
        out[s] = median(samples[s], n, None, scratch)


@inlined
def _count_within(sample: Doubles, n: int, center: float, reach: float) -> int:
    within = 0
    for i in range(0, n, LANES):
        within += count(first(n - i, LANES) & (magnitude(load(sample, i, LANES) - center) <= reach))
    return within


@kernel
def locate_columns(samples: Doubles, n: int, rank: int, scratch: Doubles, out: Doubles) -> None:
    """The median; the power of two just above the absolute deviation of the given rank, as a unit; the variance that
    counts as zero in that unit; and that deviation.

    If that deviation is zero or a far outlier's, the median of those that are not zero sets the unit.
    """
    for s in range(len(samples)):
        sample = samples[s]
        center = median(sample, n, None, scratch)
        scale = deviation = ranked(sample, n, center, rank, scratch)[0]
        if 2 * _count_within(sample, n, center, deviation / FAR) > n:
            zeros = _count_within(sample, n, center, 0.0)
            typical = 1.0 if zeros == n else ranked(sample, n, center, (zeros + n - 1) // 2, scratch)[0]
            scale = typical if deviation == 0.0 or deviation > FAR * typical else deviation
        fraction, exponent = math.frexp(min(max(scale, 1e-300), 1e300))
        out[0, s], out[1, s] = center, math.ldexp(1.0, exponent)
        out[2, s], out[3, s] = ZERO_VARIANCE * fraction * fraction, deviation


@inlined
def _add(running: Any, term: Any) -> Any:
    """Kahan's summation: `running` is a sum and what rounding has added to it."""
    owed = term - running[1]
    new = running[0] + owed
    return new, (new - running[0]) - owed


@inlined
def _tau(sample: Doubles, n: int, center: float, deviation: float) -> tuple[float, float]:
    """Maronna and Zamar's weighted mean and τ scale, from the median and the median absolute deviation.

    OGK's eigenvectors magnify their rounding, so the sums of short blocks are added with compensation.
    """
    inverse, zero = 1.0 / deviation, full(0.0, LANES)
    all_weights = all_weighted = all_squares = (zero, zero)
    for block in range(0, n, _BLOCK):
        weights = weighted = zero
        for i in range(block, min(block + _BLOCK, n), LANES):
            scaled = (load(sample, i, LANES) - center) * inverse
            root = 1.0 - scaled * scaled * TAU_LOCATION_CUTOFF**-2
            counts = first(n - i, LANES) & (root > 0.0)
            weights = where(counts, weights + root * root, weights)
            weighted = where(counts, weighted + root * root * scaled, weighted)
        all_weights, all_weighted = _add(all_weights, weights), _add(all_weighted, weighted)
    shift = total(all_weighted[0]) / total(all_weights[0])
    for block in range(0, n, _BLOCK):
        squares = zero
        for i in range(block, min(block + _BLOCK, n), LANES):
            scaled = (load(sample, i, LANES) - center) * inverse - shift
            square = scaled * scaled
            capped = where(square < TAU_SCALE_CUTOFF**2, square, TAU_SCALE_CUTOFF**2)
            squares = where(first(n - i, LANES), squares + capped, squares)
        all_squares = _add(all_squares, squares)
    return center + shift * deviation, deviation * math.sqrt(total(all_squares[0]) / n)


@inner
def _mad_or_tau(sample: Doubles, n: int, to_tau: bool, scratch: Doubles) -> tuple[float, float]:
    center = median(sample, n, None, scratch)
    deviation = median(sample, n, center, scratch)
    return _tau(sample, n, center, deviation) if to_tau and 1e-308 < deviation < np.inf else (center, deviation)


@kernel
def median_deviations(samples: Doubles, n: int, to_tau: bool, scratch: Doubles, out: Doubles) -> None:
    """The median and the median absolute deviation, or the τ estimates that start from them."""
    for s in range(len(samples)):
        out[0, s], out[1, s] = _mad_or_tau(samples[s], n, to_tau, scratch)


@inlined
def _combine(columns: Doubles, n: int, scales: Doubles, pairs: np.ndarray, s: int, out: Doubles) -> None:
    """Sample s of the pairs: the sum, or for odd s the difference, of pair s // 2, each column over its scale."""
    j, k = pairs[s // 2, 0], pairs[s // 2, 1]
    weight_j, weight_k = 1.0 / scales[j], (1.0 - 2.0 * (s % 2)) / scales[k]
    for row in range(0, n, LANES):
        store(out, row, load(columns, (j, row), LANES) * weight_j + load(columns, (k, row), LANES) * weight_k)


@kernel
def sums_and_differences(columns: Doubles, n: int, scales: Doubles, pairs: np.ndarray, out: Doubles) -> None:
    """All the samples of the pairs."""
    for s in range(2 * len(pairs)):
        _combine(columns, n, scales, pairs, s, out[s])


@kernel
def pair_deviations(
    columns: Doubles, n: int, scales: Doubles, pairs: np.ndarray, to_tau: bool, scratch: Doubles, out: Doubles
) -> None:
    """`median_deviations` of `sums_and_differences`, one sample at a time so that it stays in the cache."""
    for s in range(2 * len(pairs)):
        _combine(columns, n, scales, pairs, s, scratch[3])
        out[0, s], out[1, s] = _mad_or_tau(scratch[3], n, to_tau, scratch)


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
    left, right, trial, gaps = bounds[0], bounds[1], bounds[2], scratch[3]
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
            value = ranked(gaps, size, None, min(max(expected + side * margin, 0), size - 1), scratch)[0]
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
    return ranked(gaps, size, None, rank - below, scratch)[0]


@kernel
def quartile_gaps(ordered: Doubles, n: int, bounds: Integers, scratch: Doubles, out: Doubles) -> None:
    """The median and the Qn order statistic of sorted samples. The rows of `scratch` hold at least 4n values."""
    half = n // 2 + 1
    for s in range(len(ordered)):
        out[0, s] = 0.5 * ordered[s, (n - 1) // 2] + 0.5 * ordered[s, n // 2]
        out[1, s] = _ranked_gap(ordered[s], n, half * (half - 1) // 2 - 1, bounds, scratch)
