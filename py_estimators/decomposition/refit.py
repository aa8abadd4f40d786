"""Fitting a PCA again to other rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core import threads
from py_estimators.core.errors import InputError, check_integer
from py_estimators.core.estimate import FUNCTIONS, CorrelationEstimate, Estimate
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import as_new_rows, warn
from py_estimators.core.labels import stored
from py_estimators.covariance.mcd.estimator import IncompleteMcdEstimate
from py_estimators.covariance.stacked import fits_on_demand
from py_estimators.decomposition.result import PCAResult
from py_estimators.kernels.buffers import Doubles

MOST_SAMPLES = 1_000_000

_FEW_FAILURES = 0.05  # a share of the samples
_CELLS_AT_ONCE = 4_000_000  # of the samples that are held in memory
_OF_ONE_SAMPLE = ("start", "subset")  # options that name rows, for which the usual search stands in


def method_of(result: PCAResult, rows: Doubles, share: float = 1.0, **shared: Any) -> "partial[PCAResult]":
    """The function that made a result of these rows, with its options, for samples of that `share` of their number.

    The `shared` options replace those of the PCA and of a covariance estimator inside it, where they have them.
    """
    options = _replaced(result.options, shared) | {"k": result.k}
    if result.estimate is not None:
        options["estimator"] = _estimator_of(result.estimate, rows, share, shared)
    return partial(FUNCTIONS[result.estimator], **options)


def fitted_rows(result: PCAResult, X: ArrayLike) -> Doubles:
    """The complete rows of the data from which a result was made."""
    if not isinstance(result, PCAResult):
        raise InputError(f"result must be that of a PCA such as robpca, not {type(result).__name__}")
    if isinstance(result.estimate, IncompleteMcdEstimate):
        raise InputError('a PCA with missing="use" cannot be fitted to random samples: use that of the complete rows')
    with holding_warnings():  # the fit has told of incomplete rows
        rows = as_new_rows(X, len(result.center), result.columns).values
    own, found = stored(result, "score_distances")[stored(result, "used")], result._subspace().measure(rows).within
    if own.shape != found.shape or not np.isclose(own, found, rtol=1e-3, atol=1e-3).mean() > 0.5:
        raise InputError("X must be the data that were fitted, with the rows in the same order")
    return rows


def fit_samples(
    method: "partial[PCAResult]",
    draw: Callable[[np.random.Generator], Doubles],
    read: Callable[[PCAResult], Doubles],
    count: int,
    seed: int,
) -> Doubles:
    """What `read` takes from the fit of each of many random samples, stacked. Samples that fail are left out."""
    seed = check_integer("seed", seed, 0, 2**63 - 1)

    def sample(number: int) -> Doubles:
        return draw(np.random.default_rng([seed, number]))

    def outcome(fit: Callable[[], PCAResult]) -> Doubles | str:
        try:
            with holding_warnings():  # they would be of the sample, and not of the user's data
                return read(fit())
        except InputError as error:
            return str(error)

    outcomes: list[Doubles | str] = []
    at_once = max(_CELLS_AT_ONCE // sample(0).size, threads.get_threads())
    for first in range(0, count, at_once):
        samples = [sample(number) for number in range(first, min(first + at_once, count))]
        outcomes += threads.run_fits(outcome, _pcas_on_demand(method, samples))
    failures = [outcome for outcome in outcomes if isinstance(outcome, str)]
    if len(failures) > _FEW_FAILURES * count:
        account = f"{len(failures)} of the {count} random samples cannot be fitted"
        if 2 * len(failures) >= count:
            raise InputError(f"{account}, so there are too few rows for this method and k. First: {failures[0]}")
        warn(f"{account}, and are left out. First: {failures[0]}", UserWarning)
    return np.array([outcome for outcome in outcomes if not isinstance(outcome, str)])


def _pcas_on_demand(method: "partial[PCAResult]", samples: list[Doubles]) -> list[Callable[[], PCAResult]]:
    """A function for each sample that gives its PCA. The covariance estimates inside are made together if they can."""
    if "estimator" not in method.keywords:
        return [partial(method, rows) for rows in samples]

    def pca_of(rows: Doubles, estimate: Callable[[], CorrelationEstimate]) -> PCAResult:
        return method(rows, estimator=estimate())

    estimates = fits_on_demand(method.keywords["estimator"], samples)
    return [partial(pca_of, *pair) for pair in zip(samples, estimates, strict=True)]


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
    if not isinstance(estimate, Estimate) or isinstance(estimate, IncompleteMcdEstimate):  # its rows are stand-ins
        return True
    own, found = stored(estimate, "distances")[used], estimate.metric.distances_of(rows)
    return bool(np.isclose(found, own, rtol=1e-3, atol=1e-3).mean() > 0.5)
