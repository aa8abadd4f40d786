"""Robust scales of one variable, consistent for the standard deviation at the normal distribution."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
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
from py_estimators.kernels.qn import quartile_gaps
from py_estimators.kernels.univariate import (
    TAU_SCALE_CUTOFF,
    correlate,
    median_deviations,
    medians,
    pair_deviations,
    scratch_shape,
    sums_and_differences,
)

SCALE_COSTS = {"tau": 1.5, "mad": 1.0, "qn": 40.0}  # rough nanoseconds a value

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


def _qn_in_pieces(samples_of: Callable[[threads.Span], Doubles], pieces: Sequence[threads.Span], n: int) -> Doubles:
    """The medians and Qn's order statistics of the samples that each piece gives, which are sorted in place."""
    scratch = threads.once_a_thread(lambda: scratch_rows(max(4 * n, _QN_LISTED), 4))

    def measure(piece: threads.Span) -> Doubles:
        samples = samples_of(piece)
        samples[:, :n].sort(axis=1)
        quartile_gaps(samples, n, np.empty((3, n), np.int32), scratch(), out := np.empty((2, len(samples))))
        return out

    return threads.gather(measure, pieces, axis=1)


@lru_cache(maxsize=16)
def _constant(name: str, n: int) -> float:
    if name == "qn":
        return _QN_CONSTANT * _qn_correction(n)
    return {"tau": _TAU_CONSTANT, "mad": _MAD_CONSTANT}[name]


def locate_and_scale(name: str, columns: Doubles, n: int) -> Doubles:
    """Locations in row 0 and scales in row 1, for columns that are stored as padded rows."""
    if columns.ndim == 3:  # a stack
        return locate_and_scale(name, columns.reshape(-1, columns.shape[2]), n).reshape(2, *columns.shape[:2])
    pieces, constant = threads.spans(len(columns), SCALE_COSTS[name] * n), _constant(name, n)
    if name == "qn":
        out = _qn_in_pieces(lambda piece: _aligned_copy(columns[piece[0] : piece[1]]), pieces, n)
        out[1] *= constant
    else:
        out = np.empty((2, len(columns)))
        threads.in_pieces(median_deviations, pieces, scratch_shape(n), columns, n, name == "tau", constant, out)
    return out


def _aligned_copy(samples: Doubles) -> Doubles:
    copies = aligned(*samples.shape)
    copies[:] = samples
    return copies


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
    out, pieces = np.empty(len(columns)), threads.spans(len(columns), SCALE_COSTS["mad"] / 2 * n)
    threads.in_pieces(medians, pieces, scratch_shape(n), columns, n, out)
    return out


def row_medians(rows: Doubles) -> Doubles:
    """The coordinatewise median of the rows of a table."""
    return column_medians(as_columns(rows), len(rows))


def pairwise_correlation(name: str, columns: Doubles, n: int, scales: Doubles) -> Doubles:
    """The lower triangle of (s(x + y)² - s(x - y)²) / 4 over the scaled columns, with a unit diagonal."""
    p, matrix = scales.shape[-1], np.zeros(scales.shape + scales.shape[-1:])
    if columns.ndim == 3:  # the columns of a stack are taken for those of one table, with pairs only within each
        columns, scales = columns.reshape(scales.size, -1), scales.ravel()
    pairs = _pairs(p, len(columns))
    pieces = threads.spans(len(pairs), 2 * SCALE_COSTS[name] * n)
    if name == "qn":
        estimates = _qn_in_pieces(partial(_pair_samples, columns, n, scales, pairs), pieces, n)
    else:
        estimates = np.empty((2, 2 * len(pairs)))
        threads.in_pieces(
            pair_deviations, pieces, scratch_shape(n), columns, n, scales, pairs, name == "tau", estimates
        )
    correlate(estimates, pairs, _constant(name, n), matrix.reshape(-1, p))
    return matrix


def _pair_samples(columns: Doubles, n: int, scales: Doubles, pairs: np.ndarray, piece: threads.Span) -> Doubles:
    samples = aligned(2 * (piece[1] - piece[0]), columns.shape[1])
    sums_and_differences(columns, n, scales, pairs[piece[0] : piece[1]], samples)
    return samples


@lru_cache(maxsize=4)
def _pairs(p: int, columns: int) -> np.ndarray:
    """The pairs within each run of p columns."""
    pairs = np.column_stack(np.tril_indices(p, -1))
    return (np.arange(0, columns, p)[:, None, None] + pairs).reshape(-1, 2)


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
