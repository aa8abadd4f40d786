"""The fit of a table that has too few rows, or too many columns, for the MCD: a few robust components."""

import numpy as np

from py_estimators.core.inputs import MAX_WIDE_COLUMNS, as_sample
from py_estimators.decomposition.incomplete import filled
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.robpca import robpca
from py_estimators.decomposition.span import Span
from py_estimators.decomposition.wide import count_for_wide_data
from py_estimators.kernels.buffers import Doubles

_MAD_FACTOR, _MEAN_DEVIATION_FACTOR = 1.4826, 1.2533  # to a normal standard deviation
_WINSORIZED_AT = 3.0  # standard deviations
_FARTHEST = 1e4  # standard deviations: a value beyond this would drown the others in rounding, and is no more telling
_FILLINGS = 2
_SEED = 1987


def robust_subspace(values: Doubles) -> PCAResult:
    """ROBPCA of the standardised columns. Missing cells are drawn from the fit, so that all rows stay comparable."""
    holes, center = np.isnan(values), np.nanmedian(values, axis=0)
    scale = _spreads(values - center)
    values = values.clip(center - _FARTHEST * scale, center + _FARTHEST * scale)
    rows = np.where(holes, center, values)
    k = count_for_wide_data(Span(as_sample(rows, MAX_WIDE_COLUMNS), scale.tolist()))
    fit = robpca(rows, k=k, standardize=scale.tolist())
    noise = np.random.default_rng(_SEED).standard_normal(np.count_nonzero(holes))
    for _ in range(_FILLINGS if holes.any() else 0):
        subspace = fit._subspace()
        rows = filled(subspace, values, fit._typical_distance())
        residuals = np.where(holes, np.nan, subspace.residuals(subspace.offsets(rows)))
        rows[holes] += noise * (_spreads(residuals) * scale)[holes.nonzero()[1]]
        fit = robpca(rows, k=k, standardize=scale.tolist())
    return fit


def _spreads(offsets: Doubles) -> Doubles:
    """Each column's winsorized standard deviation. In few rows a MAD can be far too small, and under ties zero."""
    sizes = np.abs(offsets)
    rough = _MAD_FACTOR * np.nanmedian(sizes, axis=0)
    rough = np.where(rough > 0, rough, _MEAN_DEVIATION_FACTOR * np.nanmean(sizes, axis=0))
    unit = np.where(rough > 0, rough, 1.0)
    spreads = unit * np.sqrt(np.nanmean((np.minimum(sizes, _WINSORIZED_AT * unit) / unit) ** 2, axis=0))
    return np.where(spreads > 0, spreads, 1.0)
