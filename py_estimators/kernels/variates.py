"""Uniform, normal and exponential variates, as R 4.5 draws them. Short names are the papers' own.

Each `fill_` kernel fills `out`, of shape (count,). Its parameters are vectors of any length, and are recycled.
As in R, a distribution that is a single point draws nothing.
"""

import itertools
import math

from .buffers import Doubles
from .jit import inlined, inner, kernel
from .stream import Stream, fill_between, uniform

# Wichura's (1988) AS 241: numerator and denominator in each of three ranges, from the highest power down.
# fmt: off
_CENTRAL = (
    (2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
     13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608),
    (5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
     5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0),
)
_NEAR_TAIL = (
    (7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177, 1.27045825245236838258,
     3.64784832476320460504, 5.7694972214606914055, 4.6303378461565452959, 1.42343711074968357734),
    (1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966, 0.14810397642748007459,
     0.68976733498510000455, 1.6763848301838038494, 2.05319162663775882187, 1.0),
)
_FAR_TAIL = (
    (2.01033439929228813265e-7, 2.71155556874348757815e-5, 0.0012426609473880784386, 0.026532189526576123093,
     0.29656057182850489123, 1.7848265399172913358, 5.4637849111641143699, 6.6579046435011037772),
    (2.04426310338993978564e-15, 1.4215117583164458887e-7, 1.8463183175100546818e-5, 7.868691311456132591e-4,
     0.0148753612908506148525, 0.13692988092273580531, 0.59983220655588793769, 1.0),
)
# fmt: on

_LOG_2 = math.log(2)
_EXPONENTIAL_SUMS = tuple(itertools.accumulate(_LOG_2**k / math.factorial(k) for k in range(1, 17)))


@inlined
def recycled(values: Doubles, i: int) -> float:
    return values[0] if len(values) == 1 else values[i % len(values)]


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@inlined
def _fine_uniform(stream: Stream) -> float:
    """A probability made of two uniforms."""
    leading = int(2**27 * uniform(stream))
    return (leading + uniform(stream)) / 2**27


@inner
def standard_normal(stream: Stream) -> float:
    return _normal_quantile(_fine_uniform(stream))


@inlined
def _normal_quantile(probability: float) -> float:
    q = probability - 0.5
    if abs(q) <= 0.425:
        r = 0.180625 - q * q
        return q * polynomial(_CENTRAL[0], r) / polynomial(_CENTRAL[1], r)
    r = math.sqrt(-math.log(min(probability, 1.0 - probability)))
    if r <= 5.0:
        size = polynomial(_NEAR_TAIL[0], r - 1.6) / polynomial(_NEAR_TAIL[1], r - 1.6)
    else:
        size = polynomial(_FAR_TAIL[0], r - 5.0) / polynomial(_FAR_TAIL[1], r - 5.0)
    return math.copysign(size, q)


@inner
def standard_exponential(stream: Stream) -> float:
    """Ahrens and Dieter's (1972) algorithm SA."""
    whole, u = 0.0, 2 * uniform(stream)
    while u <= 1.0:
        whole += _LOG_2
        u *= 2
    u -= 1.0
    if u <= _LOG_2:
        return whole + u
    least, k = uniform(stream), 0
    while u > _EXPONENTIAL_SUMS[k]:
        least = min(least, uniform(stream))
        k += 1
    return whole + least * _LOG_2


@kernel
def fill_uniform(stream: Stream, lows: Doubles, highs: Doubles, out: Doubles) -> None:
    """Draw low + (high - low)·u, for uniforms u."""
    if len(lows) == len(highs) == 1 and lows[0] < highs[0]:
        fill_between(stream, lows[0], highs[0] - lows[0], out)
        return
    for i in range(len(out)):
        value = recycled(lows, i)
        width = recycled(highs, i) - value
        if width:
            value += width * uniform(stream)
        out[i] = value


@kernel
def fill_normal(stream: Stream, means: Doubles, deviations: Doubles, out: Doubles) -> None:
    """Draw mean + deviation·Φ⁻¹(u), where each probability u is made of two uniforms."""
    for i in range(len(out)):  # all probabilities first, so that the quantiles' long calculations can overlap
        out[i] = _fine_uniform(stream) if recycled(deviations, i) else 0.5
    for i in range(len(out)):
        value, deviation = recycled(means, i), recycled(deviations, i)
        if deviation:
            value += deviation * _normal_quantile(out[i])
        out[i] = value


@kernel
def fill_exponential(stream: Stream, scales: Doubles, out: Doubles) -> None:
    """Draw scale·e, for standard exponential variates e."""
    for i in range(len(out)):
        out[i] = recycled(scales, i) * standard_exponential(stream)
