"""Gamma variates, and Student's t from them, as R 4.5 draws them.

The algorithms are GD of Ahrens and Dieter (1982, Communications of the ACM 25, 47-54) and GS of Ahrens and Dieter
(1974, Computing 12, 223-246). Their steps and constants are taken from the statement of them in RANLIB's SGAMMA, and
GD's steps keep their numbers and letters. Where R's draws showed that it computes otherwise, a comment says so.
"""

import math
from typing import NamedTuple

from .buffers import Doubles
from .jit import inlined, inner, kernel
from .stream import Stream, uniform
from .variates import polynomial, recycled, standard_exponential, standard_normal

# From the highest power down: q7 to q1, and a7 to a1.
_Q = (0.00024240, 0.00024511, -0.00007388, 0.00144121, 0.00801191, 0.02083148, 0.04166669)
_A = (0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.2500030, 0.3333333)
_ROOT_OF_32 = 5.656854
_LOWEST_T = -0.71874483771719  # the paper's τ(1)


class _Laplace(NamedTuple):
    """The double exponential hat over the part of the density that the normal one leaves uncovered."""

    center: float  # b
    width: float  # σ
    height: float  # c


@inlined
def _hat_for(shape: float, s: float) -> _Laplace:
    """Step 4."""
    if shape > 13.022:
        return _Laplace(1.77, 0.75, 0.1515 / s)
    if shape > 3.686:
        return _Laplace(1.654 + 0.0076 * (shape - 0.5), 1.68 / s + 0.275, 0.062 / s + 0.024)
    # SGAMMA has -0.178 and 0.016 here. R's draws need these values.
    return _Laplace(0.463 + s + 0.178 * (shape - 0.5), 1.235, 0.195 / s - 0.079 + 0.16 * s)


@inner
def _quotient(shape: float, s: float, t: float) -> float:
    """Steps 6 and 10: q, the logarithm of the density of t over the normal density."""
    at_zero = polynomial(_Q, 1.0 / shape) * (1.0 / shape)
    v = t / (2.0 * s)
    if abs(v) > 0.25:
        return at_zero - s * t + 0.25 * t * t + 2.0 * (shape - 0.5) * math.log(1.0 + v)
    return at_zero + 0.5 * t * t * polynomial(_A, v) * v


@inlined
def _keeps_normal(stream: Stream, shape: float, s: float, t: float) -> bool:
    """Steps 2 to 7: whether a normal t is accepted at once, by the squeeze, or by the quotient."""
    if t >= 0.0:
        return True
    u = uniform(stream)
    if (_ROOT_OF_32 - 12.0 * s) * u <= t * t * t:
        return True
    return s + 0.5 * t > 0.0 and math.log(1.0 - u) <= _quotient(shape, s, t)


@inner
def _from_hat(stream: Stream, shape: float, s: float) -> float:
    """Steps 8 to 11: a t in place of a rejected one."""
    hat = _hat_for(shape, s)
    while True:
        distance = standard_exponential(stream)
        side = 2.0 * uniform(stream) - 1.0
        t = hat.center + math.copysign(hat.width * distance, side)
        if t < _LOWEST_T:
            continue
        excess = math.expm1(_quotient(shape, s, t))  # in full precision, where SGAMMA has a polynomial
        if excess > 0.0 and hat.height * abs(side) <= excess * math.exp(distance - 0.5 * t * t):
            return t


@inlined
def _by_gd(stream: Stream, shape: float, scale: float) -> float:
    """For a shape of 1 or more: (s + t/2)², where t is close to normal."""
    s, t = math.sqrt(shape - 0.5), standard_normal(stream)
    if _keeps_normal(stream, shape, s, t):
        root = s + 0.5 * t
        return scale * (root * root)
    root = s + 0.5 * _from_hat(stream, shape, s)
    return scale * root * root  # multiplied in another order than above, for R's last bit


@inlined
def _by_gs(stream: Stream, shape: float) -> float:
    """For a shape below 1: rejection from a hat that is a power of x up to 1, and exponential beyond."""
    area = 1.0 + math.exp(-1.0) * shape  # SGAMMA rounds 1/e to seven digits, and R does not
    while True:
        part = area * uniform(stream)
        if part >= 1.0:
            x = -math.log((area - part) / shape)
            log_hat_over_density = (1.0 - shape) * math.log(x)
        else:
            x = log_hat_over_density = math.exp(math.log(part) / shape)
        if standard_exponential(stream) >= log_hat_over_density:
            return x


@inner
def _gamma(stream: Stream, shape: float, scale: float) -> float:
    if shape == 0.0:  # a single point, for which R draws nothing
        return 0.0
    if shape < 1.0:
        return scale * _by_gs(stream, shape)
    return _by_gd(stream, shape, scale)


@kernel
def fill_gamma(stream: Stream, shapes: Doubles, scales: Doubles, out: Doubles) -> None:
    """Fill `out`, of shape (count,), with gamma variates: by GD for a shape of 1 or more, and else by GS.

    `shapes` and `scales` are vectors of any length, and are recycled.
    """
    for i in range(len(out)):
        out[i] = _gamma(stream, recycled(shapes, i), recycled(scales, i))


@kernel
def fill_t(stream: Stream, degrees: Doubles, out: Doubles) -> None:
    """Fill `out`, of shape (count,), with t = z / √(χ² / ν), for a standard normal z and ν degrees of freedom.

    `degrees` is a vector of any length, and is recycled. An infinite ν gives z.
    """
    for i in range(len(out)):
        value, df = standard_normal(stream), recycled(degrees, i)
        if df < math.inf:
            value /= math.sqrt(_gamma(stream, df / 2, 2.0) / df)
        out[i] = value
