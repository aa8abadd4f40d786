"""The scales that projection pursuit maximises, without their consistency constants."""

import math
from typing import NamedTuple

from .buffers import Doubles, Integers
from .jit import inlined, inner, kernel
from .qn import quartile_gaps
from .selection import ranked
from .simd import LANES, count, first, full, load, magnitude, peek, store, total, where
from .univariate import RESULTS, find_middles

TIED = 1 + 1e-13  # scales that differ by rounding alone


class Index(NamedTuple):
    """Which scale of samples of n values, and the scratch space for it."""

    n: int
    robust: bool  # the MAD, or else the standard deviation; unless `ranks` asks for Qn
    ranks: Integers | None  # (4, n): the order of the last sample, then three rows for `quartile_gaps`
    hints: Integers  # (4,): where the last sample had its two middle values, and its two middle deviations
    scratch: Doubles  # as in `univariate`; for Qn, five rows of 4n values
    group: int  # how many samples to take at once: LANES, for the MAD of a few values, or else 1


@inner
def shell_sort(keys: Doubles, order: Integers, size: int, tolerance: float) -> None:
    """Arrange positions so that their keys rise. A key must exceed `tolerance` times another to pass it."""
    gap = 1
    while gap <= size // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, size):
            moved, place = peek(order, i), i
            while place >= gap and peek(keys, peek(order, place - gap)) > peek(keys, moved) * tolerance:
                order[place] = order[place - gap]
                place -= gap
            order[place] = moved
        gap //= 3


@inlined
def _counts(values: Doubles, n: int, low: float, high: float) -> tuple[int, int]:
    """How many values are at most `low`, and how many are below `high`."""
    at_most = below = 0
    for i in range(0, n, LANES):
        vector, real = load(values, i, LANES), first(n - i, LANES)
        at_most += count(real & (vector <= low))
        below += count(real & (vector < high))
    return at_most, below


@inlined
def _position(values: Doubles, n: int, value: float) -> int:
    for block in range(0, n, LANES):
        if count(magnitude(load(values, block, LANES) - value) <= 0.0):
            for i in range(block, min(block + LANES, n)):
                if peek(values, i) == value:
                    return i
    return 0


@inner
def _median(values: Doubles, n: int, to_beat: float, hints: Integers, scratch: Doubles) -> float:
    """The median, or -inf if it is clearly below `to_beat`.

    Neighbouring directions mostly have their middle values in the same rows, which one count confirms.
    """
    low, high = peek(values, hints[0]), peek(values, hints[1])
    at_most, below = _counts(values, n, low, high)
    if at_most != (n + 1) // 2 or below != n // 2:
        if to_beat > 0.0 and _counts(values, n, to_beat, to_beat)[1] > n // 2:
            return -math.inf
        low, high = ranked(values, n, None, (n - 1) // 2, scratch)
        if n % 2:
            high = low
        hints[0], hints[1] = _position(values, n, low), _position(values, n, high)
    return low if n % 2 else 0.5 * low + 0.5 * high


@inner
def _mad(values: Doubles, n: int, to_beat: float, hints: Integers, scratch: Doubles) -> float:
    center, deviations = _median(values, n, 0.0, hints, scratch), scratch[3]
    for i in range(0, n, LANES):
        store(deviations, i, magnitude(load(values, i, LANES) - center))
    return _median(deviations, n, to_beat, hints[2:], scratch)


@inner
def _standard_deviation(values: Doubles, n: int) -> float:
    sums = squares = full(0.0, LANES)
    for i in range(0, n, LANES):
        sums += where(first(n - i, LANES), load(values, i, LANES), 0.0)
    mean = total(sums) / n
    for i in range(0, n, LANES):
        deviation = where(first(n - i, LANES), load(values, i, LANES) - mean, 0.0)
        squares += deviation * deviation
    return math.sqrt(total(squares) / (n - 1))


@inner
def _scale(
    values: Doubles, to_beat: float, n: int, robust: bool, ranks: Integers | None, hints: Integers, scratch: Doubles
) -> float:
    if ranks is not None:  # decided as it compiles, so that only those who use Qn wait for it
        shell_sort(values, ranks[0], n, 1.0)
        for i in range(n):
            scratch[4, i] = peek(values, peek(ranks, (0, i)))
        quartile_gaps(scratch[4:5], n, ranks[1:], scratch, scratch[:2])
        return scratch[1, 0]
    if robust:
        return _mad(values, n, to_beat, hints, scratch)
    return _standard_deviation(values, n)


@inlined
def scale_of(values: Doubles, to_beat: float, index: Index) -> float:
    """The scale of a padded sample. One that is below `to_beat` may be given as -inf."""
    return _scale(values, to_beat, index.n, index.robust, index.ranks, index.hints, index.scratch)


@inner
def scale_group(group: Doubles, to_beat: float, index: Index) -> None:
    """Find `scale_of` up to `index.group` samples, for `found_scale`."""
    if len(group) == 1:
        index.scratch[RESULTS, LANES] = scale_of(group[0], to_beat, index)
    else:
        find_middles(group, index.n, (index.n - 1) // 2, index.n // 2, index.scratch)


@inlined
def found_scale(s: int, index: Index) -> float:
    return peek(index.scratch, (RESULTS, LANES + s))


@kernel
def scales_of(samples: Doubles, index: Index, out: Doubles) -> None:
    """Write the scale of each of the `samples`, of shape (count, padded n), to `out`, of shape (count,)."""
    for head in range(0, len(samples), index.group):
        group = samples[head : head + index.group]
        scale_group(group, 0.0, index)
        for s in range(len(group)):
            out[head + s] = found_scale(s, index)


@kernel
def widest_sample(samples: Doubles, index: Index) -> tuple[float, int]:
    """The largest scale among the `samples`, of shape (count, padded n), and the position of the last that has it."""
    largest, widest = 0.0, 0
    for head in range(0, len(samples), index.group):
        group = samples[head : head + index.group]
        scale_group(group, largest / TIED, index)
        for s in range(len(group)):
            if found_scale(s, index) >= largest / TIED:
                largest, widest = found_scale(s, index), head + s
    return largest, widest
