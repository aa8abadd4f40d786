"""Location and scale of many samples at once. Each row of `samples` is one sample of n values.

`samples` has the shape (count, padded n), and a kernel takes those from `start` to `stop`. Unless it says otherwise,
it writes locations to out[0] and scales to out[1], where `out` has the shape (2, count). `scratch` has the padded rows
that `scratch_shape` gives: three for selection, one for results, one for each sample of a group, and a block in which
to sort short samples.
"""

import math
from typing import Any

import numpy as np

from .buffers import Doubles
from .concentration import FAR
from .jit import inlined, inner, kernel
from .selection import median, ranked
from .simd import LANES, count, first, full, load, magnitude, store, total, where
from .sorting import SHORT, deviation_of_rank, of_rank, sort_samples
from .transforms import standardize_column

ZERO_VARIANCE = 1e-12  # of a column's squared robust scale; R's threshold for a singular subset
TAU_LOCATION_CUTOFF = 4.5
TAU_SCALE_CUTOFF = 3.0
RESULTS, GROUP = 3, 4  # rows of the scratch space
_SORTED = GROUP + LANES
_BLOCK = 128
_ROUNDED_ZERO = 1e-14  # tied data give correlations of exactly zero, whose rounding must not pick the eigenvectors


def scratch_shape(n: int) -> tuple[int, int]:
    """The length and the number of rows."""
    return n, _SORTED + LANES if n <= SHORT else GROUP + 1


@inlined
def group_size(n: int) -> int:
    """How many samples to take at once. A long one should stay in the cache until all is done with it."""
    return LANES if n <= SHORT else 1


@inner
def find_middles(group: Doubles, n: int, low: int, high: int, scratch: Doubles) -> None:
    """Each sample's median, and the mean of its absolute deviations of two ranks, which are equal or adjacent.

    They go to scratch[RESULTS], from 0 and from LANES on. With negative ranks there are no deviations.
    """
    results = scratch[RESULTS]
    if n * LANES <= SHORT * len(group) and len(group) > 1:  # sorting costs the same however few lanes are in use
        block = scratch[_SORTED]
        sort_samples(group, n, block)
        centers = of_rank(block, n // 2)
        if n % 2 == 0:
            centers = 0.5 * of_rank(block, n // 2 - 1) + 0.5 * centers
        store(results, 0, centers)
        if low >= 0:
            deviations = deviation_of_rank(block, n, centers, low)
            if high > low:
                deviations = 0.5 * deviations + 0.5 * deviation_of_rank(block, n, centers, high)
            store(results, LANES, deviations)
        return
    for s in range(len(group)):
        center = results[s] = median(group[s], n, None, scratch)
        if low >= 0:
            deviation, following = ranked(group[s], n, center, low, scratch)
            results[LANES + s] = 0.5 * deviation + 0.5 * following if high > low else deviation


@kernel
def medians(start: int, stop: int, scratch: Doubles, samples: Doubles, n: int, out: Doubles) -> None:
    """Write the samples' medians to `out`, of shape (count,)."""
    for head in range(start, stop, group_size(n)):
        group = samples[head : min(head + group_size(n), stop)]
        find_middles(group, n, -1, -1, scratch)
        for s in range(len(group)):
            out[head + s] = scratch[RESULTS, s]


@inlined
def _count_within(sample: Doubles, n: int, center: float, reach: float) -> int:
    within = 0
    for i in range(0, n, LANES):
        within += count(first(n - i, LANES) & (magnitude(load(sample, i, LANES) - center) <= reach))
    return within


@inlined
def _largest_tie(sample: Doubles, n: int, median: float) -> int:
    """A value that fills half of a sample is its median, or else is every value on one side of it."""
    low = high = at_low = at_median = at_high = 0
    while low < n - 1 and sample[low] >= median:
        low += 1
    while high < n - 1 and sample[high] <= median:
        high += 1
    for i in range(0, n, LANES):
        values, is_real = load(sample, i, LANES), first(n - i, LANES)
        at_low += count(is_real & (magnitude(values - sample[low]) <= 0.0))
        at_median += count(is_real & (magnitude(values - median) <= 0.0))
        at_high += count(is_real & (magnitude(values - sample[high]) <= 0.0))
    return max(at_low, at_median, at_high)


@kernel
def standardize_robustly(
    start: int, stop: int, scratch: Doubles, samples: Doubles, n: int, rank: int, out: Doubles
) -> None:
    """Centre each sample on its median, in place, and divide it by a unit: the power of two just above its absolute
    deviation of the given rank. If that is zero or a far outlier's, the median of those that are not zero sets it.

    The rows of `out`, of shape (4, count), get the median, the unit, the variance that counts as zero (last sample
    first), and how often a value occurs that fills half of the sample.
    """
    for head in range(start, stop, group_size(n)):
        group = samples[head : min(head + group_size(n), stop)]
        find_middles(group, n, rank, rank, scratch)
        for s in range(len(group)):
            sample, center = group[s], scratch[RESULTS, s]
            scale = deviation = scratch[RESULTS, LANES + s]
            if 2 * _count_within(sample, n, center, deviation / FAR) > n:
                zeros = _count_within(sample, n, center, 0.0)
                typical = 1.0 if zeros == n else ranked(sample, n, center, (zeros + n - 1) // 2, scratch)[0]
                scale = typical if deviation == 0.0 or deviation > FAR * typical else deviation
            fraction, exponent = math.frexp(min(max(scale, 1e-300), 1e300))
            unit, j = math.ldexp(1.0, exponent), head + s
            out[0, j], out[1, j], out[3, j] = center, unit, _largest_tie(sample, n, center)
            out[2, -1 - j] = ZERO_VARIANCE * fraction * fraction
            standardize_column(sample, n, center, unit)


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

    With u = (x - median) / MAD, the mean μ has the weights max(1 - (u / 4.5)², 0)². The scale is MAD times the root of
    the mean of min(((x - μ) / MAD)², 9).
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
def _mad_or_tau(
    group: Doubles, n: int, to_tau: bool, constant: float, scratch: Doubles, out: Doubles, head: int
) -> None:
    find_middles(group, n, (n - 1) // 2, n // 2, scratch)
    for s in range(len(group)):
        center, scale = scratch[RESULTS, s], scratch[RESULTS, LANES + s]
        if to_tau and 1e-308 < scale < np.inf:
            center, scale = _tau(group[s], n, center, scale)
        out[0, head + s], out[1, head + s] = center, scale * constant


@kernel
def median_deviations(
    start: int, stop: int, scratch: Doubles, samples: Doubles, n: int, to_tau: bool, constant: float, out: Doubles
) -> None:
    """Find each sample's median and median absolute deviation, or with `to_tau` the estimates of `_tau`.

    The scale is multiplied by `constant`.
    """
    for head in range(start, stop, group_size(n)):
        _mad_or_tau(samples[head : min(head + group_size(n), stop)], n, to_tau, constant, scratch, out, head)


@inlined
def _combine(columns: Doubles, n: int, scales: Doubles, pairs: np.ndarray, s: int, out: Doubles) -> None:
    """Sample s of the pairs: the sum, or for odd s the difference, of pair s // 2, each column over its scale."""
    j, k = pairs[s // 2, 0], pairs[s // 2, 1]
    weight_j, weight_k = 1.0 / scales[j], (1.0 - 2.0 * (s % 2)) / scales[k]
    for row in range(0, n, LANES):
        store(out, row, load(columns, (j, row), LANES) * weight_j + load(columns, (k, row), LANES) * weight_k)


@kernel
def sums_and_differences(columns: Doubles, n: int, scales: Doubles, pairs: np.ndarray, out: Doubles) -> None:
    """Make the samples xⱼ / sⱼ + xₖ / sₖ and xⱼ / sⱼ - xₖ / sₖ for each pair of columns (j, k).

    Parameters
    ----------
    columns, scales : (p, padded n) and (p,)
        The columns x, and their scales s.
    pairs : (count, 2)
        Positions of columns.
    out : (2·count, padded n)
        Gets each pair's sum, then its difference.
    """
    for s in range(2 * len(pairs)):
        _combine(columns, n, scales, pairs, s, out[s])


@kernel
def pair_deviations(
    start: int,
    stop: int,
    scratch: Doubles,
    columns: Doubles,
    n: int,
    scales: Doubles,
    pairs: np.ndarray,
    to_tau: bool,
    out: Doubles,
) -> None:
    """Find the `median_deviations` of the `sums_and_differences` of the pairs from `start` to `stop`.

    The samples are made a group at a time, in `scratch`. `columns`, `scales` and `pairs` are as in
    `sums_and_differences`, and `out` has the shape (2, 2·len(pairs)).
    """
    for head in range(2 * start, 2 * stop, group_size(n)):
        group = scratch[GROUP : GROUP + min(group_size(n), 2 * stop - head)]
        for s in range(len(group)):
            _combine(columns, n, scales, pairs, head + s, group[s])
        _mad_or_tau(group, n, to_tau, 1.0, scratch, out, head)


@kernel
def correlate(estimates: Doubles, pairs: np.ndarray, constant: float, matrix: Doubles) -> None:
    """Find the robust correlation (s(x + y)² - s(x - y)²) / 4 of each pair of scaled columns x and y.

    Parameters
    ----------
    estimates : (2, 2·count)
        Its second row holds the scale of each pair's sum, then of its difference. Times `constant`, that is s.
    pairs : (count, 2)
        Positions of columns, the greater first.
    matrix : (p, p)
        Gets the correlations in its lower triangle, and ones on its diagonal. For a stack, the tables' matrices follow
        each other downwards, and their columns are numbered through.
    """
    p = matrix.shape[1]
    for i in range(len(matrix)):
        matrix[i, i % p] = 1.0
    for i in range(len(pairs)):
        of_sum, of_difference = estimates[1, 2 * i], estimates[1, 2 * i + 1]
        correlation = (of_sum * of_sum - of_difference * of_difference) * (constant * constant / 4)
        matrix[pairs[i, 0], pairs[i, 1] % p] = 0.0 if abs(correlation) < _ROUNDED_ZERO else correlation
