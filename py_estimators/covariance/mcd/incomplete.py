"""The MCD of a table with missing cells: EM inside the reweighting, after Little and Smith (1987).

The MCD of the roughly filled table only says which rows to begin with. From there on no filled value counts: the
normal likelihood of the kept rows' observed cells gives the estimate, and each row is kept or not by those cells.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from py_estimators.core.errors import ExactFitWarning, InputError
from py_estimators.core.estimate import SubsetEstimate
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import Sample
from py_estimators.core.labels import stored
from py_estimators.core.metric import Metric
from py_estimators.core.missing import Incomplete, conditional_means
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scatter import in_data_units
from py_estimators.covariance.fit import record_columns
from py_estimators.covariance.mcd.factors import consistency_factor
from py_estimators.kernels.buffers import Doubles

_REWEIGHTINGS, _EM_STEPS = 3, 5
_KEPT_LEVEL = 0.99
_MOST_AT_MEDIAN = 0.3  # the share of a filled column beyond which the MCD would shrink onto the filled cells
_MAD_FACTOR = 1.4826
_SEED = 1987


def refitted_fields(sample: Sample, fit_complete: Callable[[Sample], SubsetEstimate]) -> dict[str, Any]:
    """All the fields of the estimate. Those of the raw stage describe the filled table."""
    values = sample.values
    _require_cells(sample)
    with holding_warnings(ExactFitWarning):  # it would count the filled cells
        start = fit_complete(dataclasses.replace(sample, values=_roughly_filled(values)))
    if start.exact_fit is not None and not start.exact_fit.refitted:
        raise InputError(f'{start.exact_fit}, and R has no such fit with missing="use": leave out as_r')
    origin, unit = stored(start, "center"), np.sqrt(stored(start, "covariance").diagonal())
    fitted = start.fitted_columns
    p, unit = len(fitted), np.where(unit > 0, unit, 1.0)
    with np.errstate(over="ignore"):
        rows = (values - origin) / unit
    mean, covariance = np.zeros(len(unit)), stored(start, "covariance") / unit / unit[:, None]

    kept, factor = ~stored(start, "outliers")[sample.used] & ~np.isinf(values).any(axis=1), 1.0
    for reweighting in range(_REWEIGHTINGS + 1):
        mean, covariance = _by_em(rows[kept], mean, covariance, factor)
        center, scatter, correlation = in_data_units(sample, mean, covariance, 1.0, origin, unit)
        metric = Metric.of_covariance(center[fitted], scatter[np.ix_(fitted, fitted)])
        metric = dataclasses.replace(metric, hyperplanes=start.metric.hyperplanes, fitted=start.metric.fitted)
        measured = Incomplete(metric, values)
        distances = measured.distances()
        if reweighting < _REWEIGHTINGS:
            # The median distance puts right the scale, which the rows that were kept before have set.
            kept = distances <= np.median(distances) * chi2_quantile(p, _KEPT_LEVEL) / chi2_quantile(p, 0.5)
            kept, factor = kept & np.isfinite(distances), consistency_factor(p, _KEPT_LEVEL)

    fields = vars(start) | {
        "center": center,
        "covariance": scatter,
        "correlation": correlation,
        "metric": metric,
        "distances": sample.spread(distances, np.nan),
        "cutoff": chi2_quantile(p),
        "outliers": sample.spread(distances >= chi2_quantile(p), False),
        "weights": sample.spread(kept.astype(np.float64), 0.0),
        "factors": dataclasses.replace(start.factors, consistency=factor, small_sample=1.0),
        "missing_shares": np.isnan(values).mean(axis=0),
        "set_aside": None,
        "departures": (),
    }
    if metric.hyperplanes:
        completed = dataclasses.replace(sample, values=measured.filled)
        fields["departures"] = tuple(record_columns(completed, metric.hyperplanes, fields))
    return fields


def _require_cells(sample: Sample) -> None:
    """With fewer cells, the other columns would explain a column exactly."""
    counts, needed = np.isfinite(sample.values).sum(axis=0), sample.values.shape[1] + 2
    sample.require_rows(needed, "The MCD")
    if len(sparse := np.flatnonzero(counts < needed)):
        raise InputError(f"the MCD needs {needed} values in each column: leave out {sample.names(sparse)}")


def _roughly_filled(values: Doubles) -> Doubles:
    """Each column's median in its missing cells, with noise where that value would be too common."""
    filled, generator = values.copy(), np.random.default_rng(_SEED)
    for column in filled.T:
        holes = ~np.isfinite(column)
        observed = column[~holes]
        column[holes] = median = np.median(observed)
        if np.count_nonzero(column == median) > _MOST_AT_MEDIAN * len(column):
            spread = _MAD_FACTOR * np.median(np.abs(observed - median))
            column[holes] += spread * generator.standard_normal(len(column) - len(observed))
    return filled


def _by_em(rows: Doubles, mean: Doubles, covariance: Doubles, factor: float) -> tuple[Doubles, Doubles]:
    """Steps toward the normal maximum likelihood. `factor` undoes the rows' truncation."""
    for _ in range(_EM_STEPS):
        filled, spread = conditional_means(rows - mean, covariance)
        shift = filled.mean(axis=0)
        filled -= shift
        mean, covariance = mean + shift, (factor * filled.T @ filled + spread) / (len(rows) - 1)
    return mean, covariance
