"""Binomial variates, by Kachitvichyanukul and Schmeiser (1988). Short names are the paper's own."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .buffers import Doubles
from .jit import inlined, inner, kernel
from .stream import Stream, uniform
from .variates import recycled

_LEAST_MEAN = 30  # for rejection; below it the distribution is inverted
_LONGEST_SEARCH = 110


class _Hat(NamedTuple):
    """A triangle, two parallelograms and two exponential tails, with cumulative areas p1 to p4."""

    mode: int
    c: float
    left_rate: float
    right_rate: float
    p1: float
    p2: float
    p3: float
    p4: float


@inner
def _hat(n: int, p: float) -> _Hat:
    q, peak = 1.0 - p, n * p + p
    mode = int(peak)
    p1 = int(2.195 * math.sqrt(n * p * q) - 4.6 * q) + 0.5
    left, right = mode + 0.5 - p1, mode + 0.5 + p1
    c = 0.134 + 20.5 / (15.3 + mode)
    a = (peak - left) / (peak - left * p)
    left_rate = a * (1.0 + 0.5 * a)
    a = (right - peak) / (right * q)
    right_rate = a * (1.0 + 0.5 * a)
    p2 = p1 * (1.0 + c + c)
    p3 = p2 + c / left_rate
    return _Hat(mode, c, left_rate, right_rate, p1, p2, p3, p3 + c / right_rate)


@inlined
def _stirling_remainder(x: float) -> float:
    square = x * x
    return (13860.0 - (462.0 - (132.0 - (99.0 - 140.0 / square) / square) / square) / square) / x / 166320.0


@inner
def _accepts(n: int, p: float, mode: int, y: int, v: float) -> bool:
    """Whether v is at most the probability of y over that of the mode."""
    q, k = 1.0 - p, float(abs(y - mode))
    variance = n * p * q
    if k <= 20 or k >= variance / 2 - 1:
        odds, ratio = p / q, 1.0
        for i in range(mode + 1, y + 1):
            ratio *= odds * (n + 1) / i - odds
        for i in range(y + 1, mode + 1):
            ratio /= odds * (n + 1) / i - odds
        return v <= ratio
    margin = (k / variance) * ((k * (k / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    normal, level = -k * k / (2.0 * variance), math.log(v)
    if abs(level - normal) > margin:
        return level < normal
    x1, f1, z, w = y + 1.0, mode + 1.0, n + 1.0 - mode, n + 1.0 - y
    bound = (mode + 0.5) * math.log(f1 / x1) + (n - mode + 0.5) * math.log(z / w)
    bound += (y - mode) * math.log(w * p / (x1 * q))
    for x in (f1, z, x1, w):
        bound += _stirling_remainder(x)
    return level <= bound


@inlined
def _by_rejection(stream: Stream, n: int, p: float, hat: _Hat) -> int:
    """Algorithm BTPE."""
    middle = hat.mode + 0.5
    while True:
        u = uniform(stream) * hat.p4
        v = uniform(stream)
        if u <= hat.p1:
            return int(middle - hat.p1 * v + u)
        if u <= hat.p2:
            x = middle - hat.p1 + (u - hat.p1) / hat.c
            v = v * hat.c + 1.0 - abs(middle - x) / hat.p1
        elif u <= hat.p3:
            x = middle - hat.p1 + math.log(v) / hat.left_rate
            v *= (u - hat.p2) * hat.left_rate
        else:
            x = middle + hat.p1 - math.log(v) / hat.right_rate
            v *= (u - hat.p3) * hat.right_rate
        y = int(x)
        if 0 <= y <= n and 0.0 < v <= 1.0 and _accepts(n, p, hat.mode, y, v):
            return y


@inner
def _power(base: float, exponent: int) -> float:
    """By repeated squaring, which rounds as R does."""
    power = 1.0
    while exponent:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power


@inlined
def _by_inversion(stream: Stream, n: int, p: float, chance_of_zero: float) -> int:
    """Algorithm BINV."""
    odds = p / (1.0 - p)
    while True:
        u, chance = uniform(stream), chance_of_zero
        for y in range(_LONGEST_SEARCH + 2):
            if u < chance:
                return y
            u -= chance
            chance *= odds * (n + 1) / (y + 1) - odds


@kernel
def fill_binomial(stream: Stream, sizes: Doubles, probabilities: Doubles, out: NDArray[np.int64]) -> None:
    """The parameters are recycled. As in R, a certain outcome draws nothing."""
    prepared, hat, chance_of_zero = (0, 0.0), _Hat(0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 1.0
    for i in range(len(out)):
        n, probability = int(recycled(sizes, i)), recycled(probabilities, i)
        p = min(probability, 1.0 - probability)
        if n * p == 0.0:
            count = 0
        elif n * p < _LEAST_MEAN:
            if prepared != (n, p):
                prepared, chance_of_zero = (n, p), _power(1.0 - p, n)
            count = _by_inversion(stream, n, p, chance_of_zero)
        else:
            if prepared != (n, p):
                prepared, hat = (n, p), _hat(n, p)
            count = _by_rejection(stream, n, p, hat)
        out[i] = n - count if probability > 0.5 else count
