"""The S-estimates that iterate from the raw MVE: with the bisquare loss, and with Rocke's."""

import math
from typing import NamedTuple

import numpy as np

from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.scatter import Scatter
from py_estimators.covariance.from_mve import iterate_from
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.reweighting import iterate_bisquare, iterate_rocke

_LEAST_ROCKE_UNIT = 0.01  # below this, the absolute tolerance of R's root finder is a large part of the scale
_RESOLVED = Departure(
    Rule.NEAR_SINGULAR, "the columns are too nearly collinear for R to solve for the scale, and were made uncorrelated"
)


class Solution(NamedTuple):
    """A fit of any size, each row's weight under it, and the squared distance from which that is zero."""

    scatter: Scatter
    weights: Doubles
    reach: float
    departures: tuple[Departure, ...] = ()


def solve_bisquare(start: Scatter) -> Solution:
    scatter, _, _, reach = iterate_from(start, iterate_bisquare)
    return Solution(scatter, (1 - np.minimum(scatter.distances(), reach) / reach) ** 2, reach)


def solve_rocke(start: Scatter, rejection: float, rules: Rules) -> Solution:
    """Only the rows in a band about the typical distance have weight. Beyond it lie that share of normal rows."""
    data, p = start.data, start.data.p
    width = min(chi2_quantile(p, 1 - rejection) / p - 1, 1.0)
    # R solves for the scale in units of the columns' MADs, and stops so early that its answer depends on them.
    mads = locate_and_scale("mad", data.by_column, data.n)[1]
    with np.errstate(divide="ignore"):
        unit = math.exp((start.log_determinant - 2 * np.log(mads).sum()) / p)
    is_unresolved = Rule.NEAR_SINGULAR in rules and unit < _LEAST_ROCKE_UNIT
    unit = 1.0 if is_unresolved or unit == math.inf else unit
    shapes = np.eye(p + 1, p), np.zeros((p + 1, p))
    scatter, _, _, scale = iterate_from(start, lambda white, space: iterate_rocke(white, width, unit, *shapes, space))
    reach = scale * (1 + width)
    weights = (1 - ((np.minimum(scatter.distances(), reach) / scale - 1) / width) ** 2).clip(0.0)
    return Solution(scatter, weights, reach, (_RESOLVED,) if is_unresolved else ())
