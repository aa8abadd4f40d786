"""Where the MRCD's outliers begin.

With few rows for the columns, the fit clings to its subset. Every other row is then far beyond the χ² quantile, even
in clean data, so the cut-off has to come from the distances themselves.
"""

from statistics import NormalDist

import numpy as np

from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import Booleans, as_columns
from py_estimators.kernels.buffers import Doubles

ROWS_A_COLUMN = 10  # from here on, the cut-off is R's

_LARGEST = 1e300  # stands for an infinite distance
_REACH = NormalDist().inv_cdf(0.995)


def deleted_distances(distances: Doubles, chosen: Booleans, weight: float) -> Doubles:
    """Squared distances, with each chosen row measured against the fit of the other chosen rows.

    `weight` multiplies the subset's sums of squares. Taking out a row changes them by a matrix of rank one.
    """
    h = np.count_nonzero(chosen)
    growth = h / (h - 1)
    inside, deleted = distances[chosen], distances.copy()
    deleted[chosen] = growth**2 * inside / np.maximum(1 - weight * growth * inside, np.finfo(float).eps)
    return deleted


def outlier_cutoff(deleted: Doubles, p: int) -> float:
    """The χ² quantile, or for few rows the upper end of the bulk of the deleted distances, if that is larger.

    Their cube roots are nearly normal (Wilson and Hilferty, 1931). The bulk is what stays within reach of its own
    median, in units of its own Qn.
    """
    if len(deleted) >= ROWS_A_COLUMN * p:
        return chi2_quantile(p)
    bulk = np.cbrt(np.minimum(deleted, _LARGEST))
    while True:
        median, scale = locate_and_scale("qn", as_columns(bulk[:, None]), len(bulk))[:, 0]
        limit = float(median + _REACH * scale) * (1 + 1e-9)  # beyond distances that are equal but for rounding
        within = bulk[bulk <= limit]
        if len(within) == len(bulk) or 2 * len(within) <= len(deleted):
            return max(limit**3, chi2_quantile(p))
        bulk = within
