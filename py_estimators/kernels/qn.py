"""The order statistic behind the Qn scale."""

import math

import numpy as np

from .buffers import Doubles, Integers
from .jit import inlined, inner, kernel
from .selection import ranked
from .simd import LANES, count, first, load, peek, poke, store


@inlined
def _advance(ordered: Doubles, n: int, limit: float, i: int, end: int, ends: Integers) -> int:
    """Find ends[i], which is not before `end`."""
    end, within = max(end, i + 1), LANES
    while within == LANES:
        within = count(first(n - end, LANES) & (load(ordered, end, LANES) - peek(ordered, i) <= limit))
        end += within
    poke(ends, i, end)
    return end


@inner
def _reach(ordered: Doubles, n: int, limit: float, ends: Integers) -> int:
    """For each i, the first j whose ordered[j] - ordered[i] exceeds the limit. Returns the count of pairs within it."""
    # Each end waits for the one before it, so four stretches of the rows take turns to keep the processor busy.
    stretch = (n + 3) // 4
    end0 = end1 = end2 = end3 = 0
    for i in range(stretch):
        end0 = _advance(ordered, n, limit, i, end0, ends)
        end1 = _advance(ordered, n, limit, min(i + stretch, n - 1), end1, ends)
        end2 = _advance(ordered, n, limit, min(i + 2 * stretch, n - 1), end2, ends)
        end3 = _advance(ordered, n, limit, min(i + 3 * stretch, n - 1), end3, ends)
    pairs = -n * (n + 1) // 2
    for i in range(n):
        pairs += peek(ends, i)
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
    """Find each sorted sample's median, and its Qn scale without the consistency factor.

    That is the k-th smallest of the distances |xᵢ - xⱼ| with i < j, where k = h(h - 1) / 2 and h = ⌊n / 2⌋ + 1.

    Parameters
    ----------
    ordered : (count, padded n)
        The sorted samples.
    bounds, scratch : (3, n) and (4, at least padded 4n)
        Scratch space.
    out : (2, count)
        Gets the medians, then the scales.
    """
    half = n // 2 + 1
    for s in range(len(ordered)):
        out[0, s] = 0.5 * ordered[s, (n - 1) // 2] + 0.5 * ordered[s, n // 2]
        out[1, s] = _ranked_gap(ordered[s], n, half * (half - 1) // 2 - 1, bounds, scratch)
