"""Rows that form a group apart from the cloud.

The safeguard's gap is the clearest sign of one. Here a dip in the rows' density is enough too, since transforms and a
heavy tail would otherwise be fitted to the group, and hide it.
"""

import numpy as np
from scipy import special

from py_estimators.core.estimate import Estimate
from py_estimators.core.group import find_group
from py_estimators.core.labels import stored
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.findings.cloud import Cloud, noise_for
from py_estimators.kernels.buffers import Doubles

ROW_LEVEL = 0.025
FEWEST_ROWS = 4
_MANY = 0.1  # a share of the rows
_LEAST_SHIFT = 4.0  # standard deviations
# As shares of the shift. The first dip suits a large shift, and the second a small one, which regular rows approach.
_DIPS, _EDGE, _PEAK = ((0.3, 0.7), (0.4, 0.8)), 0.6, (0.8, 1.2)
_DIP_LEVEL = 0.1


def separate_group(cloud: Cloud, values: Doubles, in_fit: Booleans) -> Booleans:
    """The rows that break a rule of the others, if they are many; or else those beyond a gap, or beyond a dip."""
    group, fit = np.zeros(len(values), bool), cloud.fit
    if not isinstance(fit, Estimate):
        return group
    prepared = cloud.preparation(values, noise_for(values))
    scores = cloud.scores(values, in_fit)
    if (is_impossible := np.isinf(scores.distances)).mean() >= _MANY:
        return is_impossible
    rows = np.flatnonzero(np.isfinite(scores.distances) & ~np.isnan(prepared).all(axis=1))
    complete = fit.impute(prepared[rows]).take(fit.fitted_columns, axis=1)
    found = _beyond_gap(complete)
    if not found.any():
        offsets = complete - stored(fit, "center")[fit.fitted_columns]
        covariance = stored(fit, "covariance")[np.ix_(fit.fitted_columns, fit.fitted_columns)]
        found = _beyond_dip(offsets, covariance, scores.normal_p_values[rows] <= ROW_LEVEL)
    group[rows[found]] = True
    return group


def _beyond_gap(values: Doubles) -> Booleans:
    n, p = values.shape
    regular = (n + p + 1) // 2
    group = find_group(Standardized.robustly(values, regular), regular)
    return np.zeros(n, bool) if group is None else group.outliers | group.population


def _beyond_dip(offsets: Doubles, covariance: Doubles, flagged: Booleans) -> Booleans:
    """The flagged rows that lie together, if fewer rows lie on the way to them than among them."""
    nobody = np.zeros(len(offsets), bool)
    if np.count_nonzero(flagged) < FEWEST_ROWS:
        return nobody
    spread = np.sqrt(covariance.diagonal())
    offsets = offsets / spread
    shift = np.median(offsets[flagged], axis=0)
    direction = np.linalg.lstsq(covariance / spread / spread[:, None], shift)[0]
    projections, length = offsets @ direction, np.sqrt(np.abs(shift @ direction))
    middle = np.median(projections[flagged])
    if not middle >= _LEAST_SHIFT * length > 0:
        return nobody
    shares = projections / middle
    in_peak, *in_dips = (np.count_nonzero((shares > low) & (shares <= high)) for low, high in (_PEAK, *_DIPS))
    in_dip = min(in_dips)
    if special.bdtr(in_dip, in_dip + in_peak, 0.5) > _DIP_LEVEL:  # a sign test
        return nobody
    return flagged & (shares > _EDGE)
