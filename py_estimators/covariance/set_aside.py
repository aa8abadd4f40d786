"""Fitting without a group of outliers that an estimator accepts.

The S- and MM-estimators and the MVE can do best, by their own criterion, by stretching over a group of outliers. No
search mends that. So where the safeguard against masking finds such a group among the rows that an estimate accepts,
the estimator is run again without it.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.exact_fit import within_hyperplanes
from py_estimators.core.inputs import Sample
from py_estimators.core.labels import stored
from py_estimators.core.scatter import EstimateType, Scatter
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.core.thin import swept
from py_estimators.covariance import masking
from py_estimators.covariance.guarded import is_thin
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.kernels.buffers import Doubles

Size = Callable[[int, int], int]  # from n and p, how many rows an estimator takes to be regular

_CLEARLY_OUT = 1.5  # times the cut-off


def guarded_fit(sample: Sample, fit: Callable[[Sample], EstimateType], size_of: Size, as_r: bool) -> EstimateType:
    """`fit` of the sample, within any hyperplane and, unless `as_r`, without any group that masks it."""
    return within_hyperplanes(sample, fit if as_r else partial(_unmasked_fit, fit=fit, size_of=size_of))


def _unmasked_fit(sample: Sample, fit: Callable[[Sample], EstimateType], size_of: Size) -> EstimateType:
    part, estimate = sample, fit(sample)
    while (group := _accepted_group(part, estimate, size_of)) is not None:
        others = part.part(~group, np.arange(part.values.shape[1]))
        if len(others.values) <= len(sample.values) / 2:  # the estimate must rest on most of the rows
            break
        try:
            refit = fit(others)
        except InputError as error:
            size = np.count_nonzero(group)
            raise InputError(f"a group of {size} outliers masks the estimate, and without it: {error}") from None
        missed = part.values[group & ~stored(estimate, "outliers")[part.used]]
        assert refit.cutoff is not None
        if np.count_nonzero(refit.mahalanobis(missed) > _CLEARLY_OUT * refit.cutoff) < masking.FEWEST:
            break
        part, estimate = others, refit
    return estimate if part is sample else _with_rows_set_aside(estimate, sample)


def _accepted_group(sample: Sample, estimate: Estimate, size_of: Size) -> Booleans | None:
    n, p = sample.values.shape
    h = max(size_of(n, p), subset_size(n, p, 0.5))
    if estimate.exact_fit is not None or not masking.can_tell(n, p, h):
        return None
    data, accepted = Standardized.robustly(sample.values, h), ~stored(estimate, "outliers")[sample.used]
    if is_thin(Scatter.of_rows(data, accepted)):
        data = swept(data, accepted, h)
    evidence = masking.find_masking(data, accepted, h)
    return evidence.group if evidence and evidence.has_gap and (evidence.group & accepted).any() else None


def _with_rows_set_aside(estimate: EstimateType, sample: Sample) -> EstimateType:
    """The estimate of a part of the sample, with the other rows measured against it."""
    assert estimate.metric is not None
    is_aside = sample.used & ~stored(estimate, "used")
    rows = sample.values[is_aside[sample.used]]
    distances, outliers, raw_distances = (stored(estimate, name) for name in ("distances", "outliers", "raw_distances"))
    distances[is_aside] = estimate.metric.distances_of(rows)
    outliers[is_aside] = distances[is_aside] >= estimate.cutoff
    if raw_distances is not None:
        raw_distances[is_aside] = _raw_distances(estimate, rows)
    note = f"a group of {len(rows)} outliers masked the estimate, so it comes from the other rows"
    return dataclasses.replace(
        estimate,
        used=sample.used,
        unmasked=True,
        set_aside=np.flatnonzero(is_aside),
        notes=(note, *estimate.notes),
        columns=sample.columns,
        index=sample.index,
    )


def _raw_distances(estimate: Estimate, rows: Doubles) -> Doubles:
    covariance = stored(estimate, "raw_covariance")
    spreads = np.sqrt(covariance.diagonal())
    spreads[spreads == 0] = 1.0
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = (rows - stored(estimate, "raw_center")) / spreads
        precision = np.linalg.pinv(covariance / spreads / spreads[:, None], hermitian=True)
        return np.nan_to_num((offsets @ precision * offsets).sum(axis=1), nan=np.inf, posinf=np.inf)
