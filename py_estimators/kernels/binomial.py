"""Binomial variates, as R 4.5 draws them.

The algorithms are BTPE and BINV of Kachitvichyanukul and Schmeiser (1988, Communications of the ACM 31, 216-222). This
follows NumPy's `random_binomial` (random/src/distributions/distributions.c; BSD, see NOTICE). Where NumPy has changed
the authors' method, R's draws need the original, as RANLIB's IGNBIN states it, and a comment says so.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .buffers import Doubles
from .jit import inlined, inner, kernel
from .stream import Stream, uniform
from .variates import recycled

_LEAST_MEAN = 30  # for BTPE. NumPy still inverts at exactly 30
_LARGEST_COUNT = 111  # inversion starts again beyond it. NumPy's bound depends on n and p


class _Tail(NamedTuple):
    """An exponential tail of the hat, which starts at `edge`."""

    edge: float
    rate: float


class _Hat(NamedTuple):
    """A triangle at the mode, two parallelograms of height `c` beside it, and two tails.

    `ends` holds the running totals of those four areas: the paper's p1 to p4.
    """

    mode: int
    c: float
    left: _Tail
    right: _Tail
    ends: tuple[float, float, float, float]


@inlined
def _tail(edge: float, slope: float) -> _Tail:
    return _Tail(edge, slope * (1.0 + slope / 2.0))


@inner
def _hat_for(n: int, p: float) -> _Hat:
    q, peak = 1.0 - p, n * p + p
    mode = math.floor(peak)
    half_width = math.floor(2.195 * math.sqrt(n * p * q) - 4.6 * q) + 0.5  # which is also the triangle's area
    low, high = mode + 0.5 - half_width, mode + 0.5 + half_width
    left, right = _tail(low, (peak - low) / (peak - low * p)), _tail(high, (high - peak) / (high * q))
    c = 0.134 + 20.5 / (15.3 + mode)
    body = half_width * (1.0 + c + c)
    with_left = body + c / left.rate
    return _Hat(mode, c, left, right, (half_width, body, with_left, with_left + c / right.rate))


@inlined
def _ratio_to_mode(n: int, p: float, mode: int, count: int) -> float:
    """P(count) / P(mode), from the ratios of neighbouring probabilities."""
    odds, ratio = p / (1.0 - p), 1.0
    for k in range(min(mode, count) + 1, max(mode, count) + 1):
        factor = odds * (n + 1) / k - odds
        ratio = ratio * factor if count > mode else ratio / factor
    return ratio


@inlined
def _log_ratio_to_mode(n: int, p: float, mode: int, count: int) -> float:
    """The logarithm of the same, by Stirling's series for its four factorials."""
    mode_up, count_up = mode + 1.0, count + 1.0
    rest_at_mode, rest_at_count = n + 1.0 - mode, n + 1.0 - count
    total = (mode + 0.5) * math.log(mode_up / count_up) + (n - mode + 0.5) * math.log(rest_at_mode / rest_at_count)
    total += (count - mode) * math.log(rest_at_count * p / (count_up * (1.0 - p)))
    # The paper adds all four corrections. NumPy subtracts the last two, which is more exact but is not R's draw.
    for x in (mode_up, rest_at_mode, count_up, rest_at_count):
        square = x * x
        total += (13860.0 - (462.0 - (132.0 - (99.0 - 140.0 / square) / square) / square) / square) / x / 166320.0
    return total


@inner
def _is_under_density(n: int, p: float, mode: int, count: int, height: float) -> bool:
    """Step 5: whether a point's height, on a scale where the mode has 1, is at most the probability of its count."""
    k, variance = float(abs(count - mode)), n * p * (1.0 - p)
    if not 20 < k < variance / 2.0 - 1:
        return height <= _ratio_to_mode(n, p, mode, count)
    # The squeeze: the log-ratio is within `error` of a normal one.
    normal = -k * k / (2.0 * variance)
    error = (k / variance) * ((k * (k / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    log_height = math.log(height)
    if log_height < normal - error:
        return True
    return log_height <= normal + error and log_height <= _log_ratio_to_mode(n, p, mode, count)


@inlined
def _by_btpe(stream: Stream, n: int, p: float, hat: _Hat) -> int:
    """Draw points under the hat until one is under the density. The first uniform chooses the hat's part."""
    triangle, parallelograms, left_tail, whole = hat.ends
    while True:
        u = uniform(stream) * whole
        v = uniform(stream)
        if u <= triangle:  # which lies wholly under the density
            return int(hat.mode + 0.5 - triangle * v + u)
        if u <= parallelograms:
            x = hat.left.edge + (u - triangle) / hat.c
            height = v * hat.c + 1.0 - abs(hat.mode + 0.5 - x) / triangle
        elif u <= left_tail:
            x = hat.left.edge + math.log(v) / hat.left.rate
            height = v * (u - parallelograms) * hat.left.rate
        else:
            x = hat.right.edge - math.log(v) / hat.right.rate
            height = v * (u - left_tail) * hat.right.rate
        count = int(x)  # towards zero, where NumPy rounds down
        if 0.0 < height <= 1.0 and 0 <= count <= n and _is_under_density(n, p, hat.mode, count, height):
            return count


@inner
def _chance_of_none(n: int, p: float) -> float:
    """(1 - p)ⁿ. Only repeated squaring rounds as R does, which shows when n is in the billions."""
    result, square = 1.0, 1.0 - p
    while n:
        if n % 2:
            result *= square
        square *= square
        n //= 2
    return result


@inlined
def _by_inversion(stream: Stream, n: int, p: float, chance_of_none: float) -> int:
    """Take the probabilities of 0, 1, 2, ... off a uniform until it is used up."""
    odds = p / (1.0 - p)
    count, chance, left = 0, chance_of_none, uniform(stream)
    while left >= chance:
        count += 1
        if count > _LARGEST_COUNT:
            count, chance, left = 0, chance_of_none, uniform(stream)
        else:
            left -= chance
            chance *= odds * (n + 1) / count - odds
    return count


@kernel
def fill_binomial(stream: Stream, sizes: Doubles, probabilities: Doubles, out: NDArray[np.int64]) -> None:
    """Fill `out`, of shape (count,), with binomial variates: by BTPE if n·min(p, 1 - p) ≥ 30, and else by inversion.

    `sizes` (n) and `probabilities` (p) are vectors of any length, and are recycled. A certain outcome draws nothing.
    """
    last, hat, chance_of_none = (0, 0.0), _hat_for(100, 0.5), 1.0  # placeholders, which give the types
    for i in range(len(out)):
        n, probability = int(recycled(sizes, i)), recycled(probabilities, i)
        p = min(probability, 1.0 - probability)  # the rarer outcome is the one counted
        is_new, last = (n, p) != last, (n, p)
        if n * p >= _LEAST_MEAN:
            if is_new:
                hat = _hat_for(n, p)
            count = _by_btpe(stream, n, p, hat)
        elif n * p > 0.0:
            if is_new:
                chance_of_none = _chance_of_none(n, p)
            count = _by_inversion(stream, n, p, chance_of_none)
        else:
            count = 0
        out[i] = count if probability <= 0.5 else n - count
