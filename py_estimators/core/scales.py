"""Robust scales of one variable, consistent for the standard deviation at the normal distribution."""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from py_estimators.core import threads
from py_estimators.core.inputs import as_sample
from py_estimators.core.labels import with_labels
from py_estimators.core.standardized import as_columns
from py_estimators.kernels.buffers import Doubles, aligned, scratch_rows
from py_estimators.kernels.univariate import (
    TAU_SCALE_CUTOFF,
    median_deviations,
    medians,
    pair_deviations,
    quartile_gaps,
    sums_and_differences,
)

SCALE_COSTS = {"tau": 1.5, "mad": 1.0, "qn": 40.0}  # rough nanoseconds a value

_ROUNDED_ZERO = 1e-14  # tied data give correlations of exactly zero, whose rounding must not pick the eigenvectors

_MAD_CONSTANT = 1.4826  # rounded, only to reproduce stats::mad

# Qn's constant and its finite-sample corrections (for n = 2 to 12, then polynomials in 1/n for even and odd n) are
# figures of robustbase 0.99-7.
_QN_CONSTANT = 2.21914
_QN_SMALL = (0.399356, 0.99365, 0.51321, 0.84401, 0.6122, 0.85877, 0.66993, 0.87344, 0.72014, 0.88906, 0.75743)
_QN_POLYNOMIALS = ((1.0, 3.67561, 1.9654, 6.987, -77.0), (1.0, 1.60188, -2.1284, -5.172))
_QN_LISTED = 2048  # pairwise differences that are cheaper to list than to narrow down


def _tau_constant() -> float:
    """1 / √E[min(Z², b²)], with b the cut-off in standard deviations."""
    normal = NormalDist()
    b = TAU_SCALE_CUTOFF * normal.inv_cdf(0.75)
    tail = 2 * normal.cdf(-b)
    return 1 / math.sqrt(1 - tail - 2 * b * normal.pdf(b) + b * b * tail)


_TAU_CONSTANT = _tau_constant()


def _qn_correction(n: int) -> float:
    return _QN_SMALL[n - 2] if n <= 12 else 1 / sum(c / n**power for power, c in enumerate(_QN_POLYNOMIALS[n % 2]))


def _qn_of(samples: Doubles, n: int, scratch: Doubles, out: Doubles) -> None:
    """Sorts the samples in place."""
    samples[:, :n].sort(axis=1)
    quartile_gaps(samples, n, np.empty((3, n), np.int32), scratch, out)


def _scratch(name: str, n: int) -> Callable[[], Doubles]:
    return threads.once_a_thread(lambda: scratch_rows(max(4 * n, _QN_LISTED) if name == "qn" else n, 4))


@lru_cache(maxsize=16)
def _constant(name: str, n: int) -> float:
    if name == "qn":
        return _QN_CONSTANT * _qn_correction(n)
    return {"tau": _TAU_CONSTANT, "mad": _MAD_CONSTANT}[name]


def locate_and_scale(name: str, columns: Doubles, n: int) -> Doubles:
    """Locations in row 0 and scales in row 1, for columns that are stored as padded rows."""
    scratch = _scratch(name, n)

    def measure(span: tuple[int, int]) -> Doubles:
        samples, out = columns[span[0] : span[1]], np.empty((2, span[1] - span[0]))
        if name == "qn":
            copies = aligned(*samples.shape)
            copies[:] = samples
            _qn_of(copies, n, scratch(), out)
        else:
            median_deviations(samples, n, name == "tau", scratch(), out)
        return out

    out = threads.gather(measure, threads.spans(len(columns), SCALE_COSTS[name] * n), axis=1)
    out[1] *= _constant(name, n)
    return out


def positive_scales(scale: str, columns: Doubles, n: int) -> Doubles:
    """Robust scales. Where ties make one zero, the first higher quantile of the absolute deviations that is not.

    The levels of those quantiles, and the last resort of 1, are there only to reproduce R.
    """
    scales = locate_and_scale(scale, columns, n)[1]
    for j in (scales < 1e-14).nonzero()[0]:
        levels = np.append(np.arange(10, 20), 19.75) / 20
        deviations = np.quantile(np.abs(columns[j, :n] - np.median(columns[j, :n])), levels)
        candidates = deviations / special.ndtri((levels + 1) / 2)
        scales[j] = next((candidate for candidate in candidates if candidate >= 1e-14), 1.0)
    return scales


def column_medians(columns: Doubles, n: int) -> Doubles:
    scratch, out = _scratch("mad", n), np.empty(len(columns))
    pieces = [slice(*span) for span in threads.spans(len(columns), SCALE_COSTS["mad"] / 2 * n)]
    threads.run(lambda piece: medians(columns[piece], n, scratch(), out[piece]), pieces)
    return out


def pairwise_correlation(name: str, columns: Doubles, n: int, scales: Doubles) -> Doubles:
    """The lower triangle of (s(x + y)² - s(x - y)²) / 4 over the scaled columns, with a unit diagonal."""
    (pairs, places), scratch = _pairs(len(columns)), _scratch(name, n)

    def measure(span: tuple[int, int]) -> Doubles:
        some, out = pairs[span[0] : span[1]], np.empty((2, 2 * (span[1] - span[0])))
        if name == "qn":
            samples = aligned(2 * len(some), columns.shape[1])
            sums_and_differences(columns, n, scales, some, samples)
            _qn_of(samples, n, scratch(), out)
        else:
            pair_deviations(columns, n, scales, some, name == "tau", scratch(), out)
        return out[1]

    squares = threads.gather(measure, threads.spans(len(pairs), 2 * SCALE_COSTS[name] * n)) ** 2
    correlations = (squares[::2] - squares[1::2]) * (_constant(name, n) ** 2 / 4)
    correlations[np.abs(correlations) < _ROUNDED_ZERO] = 0.0
    matrix = np.zeros((len(columns), len(columns)))
    matrix.flat[:: len(columns) + 1] = 1.0
    matrix.put(places, correlations)
    return matrix


@lru_cache(maxsize=4)
def _pairs(p: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of columns, and their flat places in a p by p matrix."""
    rows, columns = np.tril_indices(p, -1)
    return np.column_stack([rows, columns]), rows * p + columns


def _scale_of(name: str, x: Any) -> Any:
    sample = as_sample(x)
    n, p = sample.values.shape
    sample.require_rows(1, "a scale")
    with np.errstate(over="ignore"):
        scales = locate_and_scale(name, as_columns(sample.values), n)[1] if n > 1 else np.zeros(p)
    return float(scales[0]) if np.ndim(x) == 1 else with_labels(scales, sample.columns)


def mad(x: ArrayLike) -> Any:
    """Compute 1.4826 times the median absolute deviation.

    The R call is ``stats::mad(x)``.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, p)
        The values. A table gives one scale a column.

    Returns
    -------
    float or ndarray of shape (p,)
        The scale, which estimates the standard deviation of normal data.

    Examples
    --------
    >>> round(mad([1, 2, 3, 4, 100]), 4)
    1.4826
    """
    return _scale_of("mad", x)


def qn(x: ArrayLike) -> Any:
    """Compute the Qn scale with its finite-sample correction, in O(n log n) time.

    The R call is ``robustbase::Qn(x)``.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, p)
        The values. A table gives one scale a column.

    Returns
    -------
    float or ndarray of shape (p,)
        The scale, which estimates the standard deviation of normal data.

    References
    ----------
    Rousseeuw and Croux (1993), Journal of the American Statistical Association 88, 1273-1283.

    Examples
    --------
    >>> round(qn([1, 2, 3, 4, 100]), 4)
    1.873
    """
    return _scale_of("qn", x)


def tau_scale(x: ArrayLike) -> Any:
    """Compute the τ scale.

    The R call is ``robustbase::scaleTau2(x)``.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, p)
        The values. A table gives one scale a column.

    Returns
    -------
    float or ndarray of shape (p,)
        The scale, which estimates the standard deviation of normal data.

    References
    ----------
    Maronna and Zamar (2002), Technometrics 44, 307-317.

    Examples
    --------
    >>> round(tau_scale([1, 2, 3, 4, 100]), 4)
    1.7441
    """
    return _scale_of("tau", x)
