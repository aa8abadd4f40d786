"""The MCD's subset size, and the factors that make its covariance unbiased at the normal distribution.

The small-sample figures are the curves of Pison, Van Aelst and Willems (2002) and simulated values for very small
samples, both read off robustbase 0.99-7 (`.MCDcnp2` and `.MCDcnp2.rew`). Each entry is a pair: raw, reweighted.
"""

import math
from functools import lru_cache

import numpy as np

from py_estimators.core.quantiles import chi2_level, chi2_quantile

# The bias is 1 - exp(a) / n^b. For p = 1 and 2: (a, b) at alpha = 0.5 and at 0.875.
_CURVES = {
    1: (
        ((0.262024211897096, 0.604756680630497), (-0.351584646688712, 1.01646567502486)),
        ((1.11098143415027, 1.5182890270453), (-0.66046776772861, 0.88939595831888)),
    ),
    2: (
        ((0.673292623522027, 0.691365864961895), (0.446537815635445, 1.06690782995919)),
        ((3.11101712909049, 1.91401056721863), (0.79473550581058, 1.10081930350091)),
    ),
}
# For larger p the curve passes through 1 - c / p^d at n = 2p² and at n = 3p²: those two (c, d), at the same alphas.
_ANCHORS = (
    (
        ((1.42764571687802, 1.26263336932151), (1.06141115981725, 1.28907991440387)),
        ((0.455179464070565, 1.11192541278794), (0.294241208320834, 1.09649329149811)),
    ),
    (
        ((1.02842572724793, 1.67659883081926), (0.26800273450853, 1.35968562893582)),
        ((0.544482443573914, 1.25994483222292), (0.343791072183285, 1.25159004257133)),
    ),
)
# The factors themselves at alpha = 0.5, for n = 2p, 2p + 1, ...
_SIMULATED = {
    2: ((3.15342, 1.799889, 2.258497), (2.216302, 1.418526, 1.635601)),
    3: ((2.12777, 2.718898, 1.993509, 2.220433, 1.820585), (1.73511, 2.06681, 1.545905, 1.659655, 1.456835)),
    4: (
        (2.950549, 2.145387, 2.382224, 1.927077, 2.032489, 1.8371),
        (2.388892, 1.847626, 1.96998, 1.630723, 1.701272, 1.521008),
    ),
    5: (
        (2.229573, 2.494447, 2.016117, 2.190061, 1.877996, 1.978964, 1.767284),
        (1.968153, 2.168931, 1.784373, 1.894409, 1.667912, 1.693007, 1.545176),
    ),
    6: (
        (2.580264, 2.109121, 2.240741, 1.944719, 2.043397, 1.821808, 1.89725),
        (2.275891, 1.866587, 2.014249, 1.750567, 1.829363, 1.650019, 1.689043),
    ),
    7: (
        (2.165233, 2.320281, 2.007836, 2.086471, 1.884052, 1.950563, 1.76926),
        (1.95771, 2.074066, 1.847385, 1.905408, 1.71393, 1.768425, 1.63908),
    ),
    8: ((2.340443, 2.048262, 2.161097, 1.926082, 1.995422), (2.164121, 1.871024, 1.979485, 1.782417, 1.84489)),
    9: ((2.093386, 2.185793, 1.948989), (1.938822, 2.050409, 1.834863)),
}


def subset_size(n: int, p: int, alpha: float) -> int:
    """h: about half the rows at alpha = 0.5, all of them at 1."""
    half = (n + p + 1) // 2
    return math.floor(2 * half - n + 2 * (n - half) * alpha)


def alpha_for_size(h: int, n: int, p: int) -> float:
    """An alpha whose subset size is h, or the nearest size there is."""
    half = (n + p + 1) // 2
    if not half < h < n:
        return 0.5 if h <= half else 1.0
    return (h + 1e-6 - (2 * half - n)) / (2 * (n - half))


@lru_cache(maxsize=1024)
def consistency_factor(p: int, share: float) -> float:
    """Undoes the shrinkage of a normal covariance that comes from keeping only the central `share` of the rows."""
    return share / chi2_level(p + 2, chi2_quantile(p, share))


@lru_cache(maxsize=1024)
def small_sample_factors(n: int, p: int, alpha: float) -> tuple[float, float]:
    """The raw and the reweighted factor. With n below about 2p, the curves can give absurd values."""
    if alpha == 0.5 and p in _SIMULATED and 0 <= n - 2 * p < len(_SIMULATED[p][0]):
        raw, reweighted = _SIMULATED[p]
        return raw[n - 2 * p], reweighted[n - 2 * p]
    return _curve_factor(n, p, alpha, 0), _curve_factor(n, p, alpha, 1)


def _curve_factor(n: int, p: int, alpha: float, stage: int) -> float:
    curves = _CURVES[p][stage] if p in _CURVES else [_curve_through(p, *anchors) for anchors in _ANCHORS[stage]]
    biases = [1 - math.exp(a) / n**b for a, b in curves]
    return 1 / float(np.interp(alpha, (0.5, 0.875, 1.0), (*biases, 1.0)))


def _curve_through(p: int, first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    at_two, at_three = (math.log(c / p**d) for c, d in (first, second))
    b = (at_two - at_three) / math.log(3 / 2)
    return at_two + b * math.log(2 * p * p), b
