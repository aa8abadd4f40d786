"""Fitting a PCA again to other rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import FUNCTIONS, CorrelationEstimate, Estimate
from py_estimators.core.labels import stored
from py_estimators.decomposition.result import PCAResult
from py_estimators.kernels.buffers import Doubles

_OF_ONE_SAMPLE = ("start", "subset")  # options that name rows, for which the usual search stands in


def method_of(result: PCAResult, rows: Doubles, share: float = 1.0, **shared: Any) -> "partial[PCAResult]":
    """The function that made a result of these rows, with its options, for samples of that `share` of their number.

    The `shared` options replace those of the PCA and of a covariance estimator inside it, where they have them.
    """
    options = _replaced(result.options, shared) | {"k": result.k}
    if result.estimate is not None:
        options["estimator"] = _estimator_of(result.estimate, rows, share, shared)
    return partial(FUNCTIONS[result.estimator], **options)


def _replaced(options: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    return {name: shared.get(name, value) for name, value in options.items() if name not in _OF_ONE_SAMPLE}


def _estimator_of(
    estimate: CorrelationEstimate, rows: Doubles, share: float, shared: dict[str, Any]
) -> Callable[..., CorrelationEstimate]:
    if estimate.estimator not in FUNCTIONS or not _is_of(estimate, rows):
        raise InputError(f"the estimate inside ({estimate.method}) is not one of our estimators' fits of these rows")
    options = _replaced(estimate.options, shared)
    if options.get("h"):
        options["h"] = int(options["h"] * share)
    return partial(FUNCTIONS[estimate.estimator], **options)


def _is_of(estimate: CorrelationEstimate, rows: Doubles) -> bool:
    used = stored(estimate, "used")
    if np.count_nonzero(used) != len(rows):
        return False
    if not isinstance(estimate, Estimate):
        return True
    own, found = stored(estimate, "distances")[used], estimate.metric.distances_of(rows)
    return bool(np.isclose(found, own, rtol=1e-3, atol=1e-3).mean() > 0.5)
