"""Robust scales of one variable, consistent for the standard deviation at the normal distribution."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from . import threads
from .kernels.buffers import Doubles, aligned, scratch_rows
from .kernels.univariate import TAU_SCALE_CUTOFF, median_deviations, quartile_gaps
from .labelled import with_labels
from .sample import as_sample
from .standardized import as_columns

_MAD_CONSTANT = 1.4826  # rounded as in stats::mad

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


class Scale:
    """Locations and scales of many samples of n values, with one thread's scratch space."""

    def __init__(self, name: str, n: int) -> None:
        self.name, self.n = name, n
        self.scratch = scratch_rows(max(4 * n, _QN_LISTED) if name == "qn" else n, 3)

    def __call__(self, samples: Doubles) -> Doubles:
        """Locations in row 0 and scales in row 1, for samples that are padded rows."""
        n, out = self.n, np.empty((2, len(samples)))
        if self.name == "qn":
            ordered = aligned(*samples.shape)
            ordered[:] = samples
            ordered[:, :n].sort(axis=1)
            quartile_gaps(ordered, n, np.empty((3, n), np.int32), self.scratch, out)
            out[1] *= _QN_CONSTANT * _qn_correction(n)
        else:
            median_deviations(samples, n, self.name == "tau", self.scratch, out)
            out[1] *= _TAU_CONSTANT if self.name == "tau" else _MAD_CONSTANT
        return out


def _qn_correction(n: int) -> float:
    return _QN_SMALL[n - 2] if n <= 12 else 1 / sum(c / n**power for power, c in enumerate(_QN_POLYNOMIALS[n % 2]))


SCALE_COSTS = {"tau": 2.0, "mad": 1.5, "qn": 40.0}  # rough nanoseconds a value


def locate_and_scale(name: str, columns: Doubles, n: int) -> Doubles:
    """`Scale`, on all threads."""
    spans = threads.spans(len(columns), SCALE_COSTS[name] * n)
    return threads.gather(lambda span: Scale(name, n)(columns[span[0] : span[1]]), spans, axis=1)


def _scale_of(name: str, x: Any) -> Any:
    sample = as_sample(x)
    n, p = sample.values.shape
    sample.require_rows(1, "a scale")
    with np.errstate(over="ignore"):
        scales = locate_and_scale(name, as_columns(sample.values), n)[1] if n > 1 else np.zeros(p)
    return float(scales[0]) if np.ndim(x) == 1 else with_labels(scales, sample.columns)


def mad(x: Any) -> Any:
    """1.4826 times the median absolute deviation, as `stats::mad`. A table gives one scale a column."""
    return _scale_of("mad", x)


def qn(x: Any) -> Any:
    """Rousseeuw and Croux's Qn with its finite-sample correction, as `robustbase::Qn`, in O(n log n)."""
    return _scale_of("qn", x)


def tau_scale(x: Any) -> Any:
    """The τ scale of Maronna and Zamar, as `robustbase::scaleTau2`. A table gives one scale a column."""
    return _scale_of("tau", x)
