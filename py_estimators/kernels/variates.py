"""Continuous random variates, by the published algorithms that R uses. Short names are the papers' own.

Each `fill_` kernel recycles its parameters over `out`. As in R, a distribution that is a single point draws nothing.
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

# Ahrens and Dieter's (1982) polynomials, from the highest power down.
_GAMMA_Q = (2.424e-4, 2.4511e-4, -7.388e-5, 0.00144121, 0.00801191, 0.02083148, 0.04166669)
_GAMMA_A = (0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.250003, 0.3333333)


@inlined
def recycled(values: Doubles, i: int) -> float:
    return values[0] if len(values) == 1 else values[i % len(values)]


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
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
def _normal(stream: Stream) -> float:
    return _normal_quantile(_fine_uniform(stream))


@inlined
def _normal_quantile(probability: float) -> float:
    q = probability - 0.5
    if abs(q) <= 0.425:
        r = 0.180625 - q * q
        return q * _polynomial(_CENTRAL[0], r) / _polynomial(_CENTRAL[1], r)
    r = math.sqrt(-math.log(min(probability, 1.0 - probability)))
    if r <= 5.0:
        size = _polynomial(_NEAR_TAIL[0], r - 1.6) / _polynomial(_NEAR_TAIL[1], r - 1.6)
    else:
        size = _polynomial(_FAR_TAIL[0], r - 5.0) / _polynomial(_FAR_TAIL[1], r - 5.0)
    return math.copysign(size, q)


@inner
def _exponential(stream: Stream) -> float:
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


@inner
def _gamma_below_one(stream: Stream, shape: float) -> float:
    """Ahrens and Dieter's (1974) algorithm GS."""
    b = 1.0 + math.exp(-1.0) * shape
    while True:
        p = b * uniform(stream)
        if p < 1.0:
            x = math.exp(math.log(p) / shape)
            bound = x
        else:
            x = -math.log((b - p) / shape)
            bound = (1.0 - shape) * math.log(x)
        if _exponential(stream) >= bound:
            return x


@inner
def _log_quotient(t: float, s: float, shape: float) -> float:
    """GD's q(t): the logarithm of the wanted density over the normal one."""
    q0 = _polynomial(_GAMMA_Q, 1.0 / shape) * (1.0 / shape)
    v = t / (s + s)
    if abs(v) <= 0.25:
        return q0 + 0.5 * t * t * _polynomial(_GAMMA_A, v) * v
    return q0 - s * t + 0.25 * t * t + 2 * (shape - 0.5) * math.log(1.0 + v)


@inlined
def _laplace_hat(s: float, shape: float) -> tuple[float, float, float]:
    """GD's b, σ and c: the centre, width and height of the double exponential that covers what is left."""
    if shape <= 3.686:
        return 0.463 + s + 0.178 * (shape - 0.5), 1.235, 0.195 / s - 0.079 + 0.16 * s
    if shape <= 13.022:
        return 1.654 + 0.0076 * (shape - 0.5), 1.68 / s + 0.275, 0.062 / s + 0.024
    return 1.77, 0.75, 0.1515 / s


@inner
def _gamma_from_one(stream: Stream, shape: float, scale: float) -> float:
    """Ahrens and Dieter's (1982) algorithm GD: the square of s + t/2, for a t that is nearly normal."""
    s = math.sqrt(shape - 0.5)
    t = _normal(stream)
    x = s + 0.5 * t
    if t >= 0.0:
        return scale * (x * x)
    u = uniform(stream)
    if (5.656854 - 12.0 * s) * u <= t * t * t:
        return scale * (x * x)
    if x > 0.0 and math.log(1.0 - u) <= _log_quotient(t, s, shape):
        return scale * (x * x)
    b, sigma, c = _laplace_hat(s, shape)
    while True:
        e = _exponential(stream)
        u = 2 * uniform(stream) - 1.0
        t = b + math.copysign(sigma * e, u)
        if t >= -0.71874483771719:
            q = _log_quotient(t, s, shape)
            if q > 0.0 and c * abs(u) <= math.expm1(q) * math.exp(e - 0.5 * t * t):
                x = s + 0.5 * t
                return scale * x * x  # in this order, R's last bit


@inlined
def _gamma(stream: Stream, shape: float, scale: float) -> float:
    if shape >= 1.0:
        return _gamma_from_one(stream, shape, scale)
    if shape > 0.0:
        return scale * _gamma_below_one(stream, shape)
    return 0.0


@kernel
def fill_uniform(stream: Stream, lows: Doubles, highs: Doubles, out: Doubles) -> None:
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
    for i in range(len(out)):  # all probabilities first, so that the quantiles' long calculations can overlap
        out[i] = _fine_uniform(stream) if recycled(deviations, i) else 0.5
    for i in range(len(out)):
        value, deviation = recycled(means, i), recycled(deviations, i)
        if deviation:
            value += deviation * _normal_quantile(out[i])
        out[i] = value


@kernel
def fill_exponential(stream: Stream, scales: Doubles, out: Doubles) -> None:
    for i in range(len(out)):
        out[i] = recycled(scales, i) * _exponential(stream)


@kernel
def fill_gamma(stream: Stream, shapes: Doubles, scales: Doubles, out: Doubles) -> None:
    for i in range(len(out)):
        out[i] = _gamma(stream, recycled(shapes, i), recycled(scales, i))


@kernel
def fill_t(stream: Stream, degrees: Doubles, out: Doubles) -> None:
    for i in range(len(out)):
        value, df = _normal(stream), recycled(degrees, i)
        if df < math.inf:
            value /= math.sqrt(_gamma(stream, df / 2, 2.0) / df)
        out[i] = value
