"""Brent's root finder, stopped where R's `uniroot` stops.

At its default tolerance `uniroot` has only about four digits, so R's answers depend on the path that it takes.
This follows SciPy's `brentq` (optimize/Zeros/brentq.c; BSD, see NOTICE), whose own path ends elsewhere for a third of
the MRCD's problems. One rule is changed to give R's path, and is marked.

Brent (1973), Algorithms for Minimization without Derivatives, chapter 4.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .jit import inlined, inner

_TOLERANCE = sys.float_info.epsilon**0.25  # the default of uniroot
_RELATIVE_TOLERANCE = 4 * sys.float_info.epsilon


class _Point(NamedTuple):
    x: float
    value: float


@inner
def find_root(function: Callable[..., float], low: float, high: float, arguments: tuple[Any, ...] = ()) -> float:
    """A root of function(x, *arguments), whose values at the two ends do not have the same sign.

    Both kernels and plain Python can call this.
    """
    previous, current = _Point(low, function(low, *arguments)), _Point(high, function(high, *arguments))
    opposite = previous  # the root always lies between this point and the current one
    while True:
        last_step = current.x - previous.x
        if previous.value * current.value < 0:
            opposite = previous
        if abs(opposite.value) < abs(current.value):
            previous, current, opposite = current, opposite, current

        shortest = (_TOLERANCE + _RELATIVE_TOLERANCE * abs(current.x)) / 2
        bisection = (opposite.x - current.x) / 2
        if current.value == 0 or abs(bisection) < shortest:
            return current.x

        step = bisection
        if abs(last_step) >= shortest and abs(current.value) < abs(previous.value):
            guess = _interpolation(previous, current, opposite)
            # To reproduce R, the guess must be under half of the last step. SciPy takes the step before that.
            if 2 * abs(guess) < min(abs(last_step), 3 * abs(bisection) - shortest):
                step = guess
        if abs(step) <= shortest:
            step = math.copysign(shortest, bisection)
        previous, current = current, _Point(current.x + step, function(current.x + step, *arguments))


@inlined
def _interpolation(previous: _Point, current: _Point, opposite: _Point) -> float:
    """The step to the root of the inverse parabola through the points, or of the line if only two of them differ."""
    slope_to_previous = (previous.value - current.value) / (previous.x - current.x)
    if previous.x == opposite.x:
        return -current.value / slope_to_previous
    slope_to_opposite = (opposite.value - current.value) / (opposite.x - current.x)
    numerator = opposite.value * slope_to_opposite - previous.value * slope_to_previous
    return -current.value * numerator / (slope_to_opposite * slope_to_previous * (opposite.value - previous.value))
