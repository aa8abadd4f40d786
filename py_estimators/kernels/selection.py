"""Order statistics in linear time.

Each round brackets the wanted rank between two values of a small sample and keeps only what lies between them.
Rows must have the length that `buffers.padded` gives.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .buffers import Doubles
from .jit import inlined, inner, kernel
from .simd import LANES, count, first, full, load, magnitude, pack, peek, smallest, store, where

TIED = 1 + 1e-11  # distances within this ratio are equal but for rounding, as those of a start's own rows always are
# Which rows a subset takes when its edge falls among tied ones: the earlier of those, as robustbase does; all of them,
# as Olive and Hawkins do; or the first of all the rows up to the edge, as MASS and rrcov's MVE do.
EARLIER_TIED, ALL_TIED, FIRST_WITHIN = range(3)
SAMPLE = 16
_LONG = 8192
_LARGEST_SAMPLE = 8192
_MARGIN = 2  # sample ranks on each side of the expected one


@inlined
def _two_ranked(values: Doubles, low: int, high: int) -> tuple[float, float]:
    """Two order statistics of the first SAMPLE values, found by counting for each how many do not exceed it."""
    vector = load(values, 0, SAMPLE)
    even = odd = full(0.0, SAMPLE)
    for i in range(0, SAMPLE, 2):
        even = where(peek(values, i) <= vector, even + 1.0, even)
        odd = where(peek(values, i + 1) <= vector, odd + 1.0, odd)
    at_most = even + odd
    return smallest(where(low < at_most, vector, np.inf)), smallest(where(high < at_most, vector, np.inf))


@inlined
def _folded(values: Any, center: float | None) -> Any:
    return values if center is None else magnitude(values - center)


@inlined
def _keep_between(
    values: Doubles, n: int, center: float | None, low: float, high: float, kept: Doubles
) -> tuple[int, int]:
    """Copy the values in [low, high] to `kept`. Returns how many lie below, and how many were kept."""
    at_least = size = 0
    for i in range(0, n, LANES):
        vector = _folded(load(values, i, LANES), center)
        reaches = first(n - i, LANES) & (low <= vector)
        inside = reaches & (vector <= high)
        store(kept, size, pack(vector, inside))
        at_least += count(reaches)
        size += count(inside)
    return n - at_least, size


@inlined
def _following(values: Doubles, n: int, rank: int, value: float) -> float:
    """The order statistic after `value`, which has the given rank."""
    least, above = full(np.inf, LANES), 0
    for i in range(0, n, LANES):
        vector = load(values, i, LANES)
        larger = first(n - i, LANES) & (value < vector)
        least = where(larger & (vector < least), vector, least)
        above += count(larger)
    return smallest(least) if above == n - 1 - rank else value


@inner
def _ranked(values: Doubles, n: int, rank: int, spare: Doubles) -> tuple[float, float]:
    """`ranked`, for any input. Uses two rows of `spare`."""
    source, size, wanted, side, stuck = values, n, rank, 0, False
    while size > SAMPLE:
        kept = spare[side]
        stride = size // SAMPLE
        for i in range(SAMPLE):
            kept[i] = peek(source, i * stride + stride // 2)
        expected = int((wanted + 0.5) * (SAMPLE + 1) / size)
        low, high = _two_ranked(kept, expected - 1 - _MARGIN, expected + _MARGIN)
        if stuck:  # ties filled the whole bracket: split on one value
            low = high = kept[SAMPLE // 2]
        elif expected <= _MARGIN:
            low = -np.inf
        below, inside = _keep_between(source, size, None, low, high, kept)
        if not below <= wanted < below + inside:
            low, high = (
                (-np.inf, np.nextafter(low, -np.inf)) if wanted < below else (np.nextafter(high, np.inf), np.inf)
            )
            below, inside = _keep_between(source, size, None, low, high, kept)
        wanted -= below
        if low == high:
            return low, low if wanted + 1 < inside else _following(values, n, rank, low)
        source, size, side, stuck = kept, inside, 1 - side, inside == size
    last = spare[side]
    store(last, 0, where(first(size, SAMPLE), load(source, 0, SAMPLE), np.inf))
    value, following = _two_ranked(last, wanted, wanted + 1)
    return value, following if wanted + 1 < size else _following(values, n, rank, value)


@inner
def _narrow(values: Doubles, n: int, center: float | None, rank: int, spare: Doubles) -> tuple[int, int]:
    """For long input: a large sample gives so narrow a bracket that little is left, in spare[2], after one pass."""
    kept, size = spare[2], min(n // 32, _LARGEST_SAMPLE)
    stride, expected, margin = n / size, rank * size // n, int(1.5 * math.sqrt(size))
    for i in range(size):
        value = peek(values, int(i * stride))
        kept[i] = value if center is None else abs(value - center)
    low = _ranked(kept, size, max(expected - margin, 0), spare)[0]
    high = _ranked(kept, size, min(expected + margin, size - 1), spare)[0]
    return _keep_between(values, n, center, low, high, kept)


@inlined
def ranked(values: Doubles, n: int, center: float | None, rank: int, spare: Doubles) -> tuple[float, float]:
    """The value of the given rank (from 0) among the first n, and the next one up (inf after the last).

    With a `center`, the absolute deviations from it are ranked instead. `spare` is three rows as long as `values`.
    """
    kept = spare[2]
    if n >= _LONG:
        below, inside = _narrow(values, n, center, rank, spare)
        if below <= rank < below + inside - 1:
            return _ranked(kept, inside, rank - below, spare)
    if center is None:
        return _ranked(values, n, rank, spare)
    for i in range(0, n, LANES):
        store(kept, i, _folded(load(values, i, LANES), center))
    return _ranked(kept, n, rank, spare)


@inlined
def median(values: Doubles, n: int, center: float | None, spare: Doubles) -> float:
    """The median of the first n values, or of their absolute deviations from a `center`."""
    low, high = ranked(values, n, center, (n - 1) // 2, spare)
    return low if n % 2 else 0.5 * low + 0.5 * high


@inlined
def count_up_to(values: Doubles, n: int, limit: float) -> int:
    within = 0
    for i in range(0, n, LANES):
        within += count(first(n - i, LANES) & (load(values, i, LANES) <= limit))
    return within


@inlined
def boundary(distances: Doubles, n: int, size: int, ties: int, spare: Doubles) -> tuple[float, float, int]:
    """The `size` least distances are those up to a limit, and from some row on those up to a lower one.

    Returns both limits and that row. `ties` is the rule for equally distant rows, which rounding does not make unequal.
    """
    limit, following = ranked(distances, n, None, size - 1, spare)
    if following > limit * TIED:
        return limit, limit, n
    lower, upper = min(limit / TIED - 1e-300, 1e308), limit * TIED
    if ties == ALL_TIED:
        return upper, upper, n
    if ties == FIRST_WITHIN:
        lower = -1.0
    room, end = size - count_up_to(distances, n, lower), 0
    while end < n:
        vector = load(distances, end, LANES)
        tied = first(n - end, LANES) & (vector > lower) & (vector <= upper)
        if count(tied) >= room:
            break
        room, end = room - count(tied), end + LANES
    while room and end < n:
        room -= (peek(distances, end) > lower) & (peek(distances, end) <= upper)
        end += 1
    return upper, lower, min(end, n)


@kernel
def mark_nearest(distances: Doubles, size: int, spare: Doubles, chosen: NDArray[np.bool_]) -> None:
    """Flag the `size` rows of least distance. Among tied rows, the earlier ones are taken.

    Parameters
    ----------
    distances : (padded n,)
        Each row's distance.
    spare : (3, padded n)
        Scratch space.
    chosen : (n,)
        Gets the flags.
    """
    limit, later_limit, end = boundary(distances, len(chosen), size, EARLIER_TIED, spare)
    for row in range(len(chosen)):
        chosen[row] = distances[row] <= (limit if row < end else later_limit)


@kernel
def find_ranked(values: Doubles, n: int, rank: int, spare: Doubles) -> tuple[float, float]:
    """The order statistic of the given rank (from 0) among the first n values, and the next one (inf after the last).

    `values` has the shape (padded n,), and the scratch space `spare` (3, padded n).
    """
    return ranked(values, n, None, rank, spare)
