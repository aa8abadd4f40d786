"""Principal component analysis of a covariance estimate."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import DroppedRowsWarning, InputError, check_choice, check_flag
from py_estimators.core.estimate import CorrelationEstimate, Estimate, refittable
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import as_columns
from py_estimators.covariance.mcd.estimator import IncompleteMcdEstimate, mcd
from py_estimators.covariance.pairwise import PairwiseEstimate
from py_estimators.decomposition.eigen import Rule
from py_estimators.decomposition.finish import as_result, notes_of
from py_estimators.decomposition.held_out import with_test
from py_estimators.decomposition.incomplete import stand_ins, typical_distance
from py_estimators.decomposition.options import DEFAULT_K, Options, checked_options
from py_estimators.decomposition.parallel import takes_parallel_k
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.span import Span
from py_estimators.decomposition.subspace import principal_subspace
from py_estimators.decomposition.wide import with_count
from py_estimators.kernels.buffers import Doubles


@refittable
@takes_parallel_k
def pca(
    X: ArrayLike,
    *,
    estimator: Callable[..., CorrelationEstimate] | CorrelationEstimate = mcd,
    k: Rule = "default",
    standardize: bool = False,
    rotation: str | None = None,
    quantile: float = 0.975,
    missing: str = "drop",
    as_r: bool = False,
) -> PCAResult:
    """Find the principal components of a robust covariance matrix, as `rrcov::PcaCov`.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data.
    estimator : callable or Estimate, default mcd
        A function of X that returns an `Estimate` (`functools.partial` sets its options), or a fit already made.
        With `spearman` the columns are always standardised, by their median and MAD.
    k : int, float, {"default", "kaiser", "auto", "parallel"} or None
        A count of components; a share of the variance to reach; "kaiser" for the eigenvalues above their mean;
        "auto" for rrcov's ``k = 0``; "parallel" for those that `parallel_analysis` finds, and at least one; or None for
        all that have any variance. The default is all too, but with as many columns as rows or more it is the few that
        stand out from the noise.
    standardize : bool, default False
        Divide the columns by the estimate's standard deviations, and so analyse its correlation.
    rotation : {None, "varimax", "promax", "oblimin"}
        How to rotate the loadings.
    quantile : float, default 0.975
        The level of each of R's cut-offs, or of calibrated ones together.
    missing : {"drop", "use"}
        Whether to leave out incomplete rows, or to fit and score them by their observed cells, which `mcd` can.
    as_r : bool, default False
        Whether to give R's numbers where the default corrects them. An `estimator` that takes `as_r` is given it too.

    Returns
    -------
    PCAResult

    References
    ----------
    Croux and Haesbroeck (2000), Biometrika 87, 603-618.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3)) * [5, 2, 1]
    >>> X[0] = 40
    >>> result = pca(X, k=2)
    >>> result.scores.shape, bool(result.outliers[0])
    ((100, 2), True)
    """
    check_flag("standardize", standardize)
    check_choice("missing", missing, ("drop", "use"))
    sample = as_sample(X, keep_incomplete=missing == "use")
    options = checked_options(sample, k, standardize, rotation, quantile, as_r)
    estimate = _fitted(estimator, X, sample, options)
    given = sample.values
    if not sample.is_complete:
        sample = _filled(sample, estimate)
    center, scale, matrix = _frame(sample, estimate, standardize)
    departures = estimate.departures
    if options.k == DEFAULT_K:
        options, of_count = with_count(options, Span(sample, scale.tolist()))
        departures += of_count
    subspace, spectrum = principal_subspace(center, scale, matrix, options.k, estimate)
    if sample.values is not given:
        sample = dataclasses.replace(sample, values=stand_ins(subspace, given, typical_distance(subspace, given)))
    result = as_result(
        sample,
        subspace,
        spectrum,
        options,
        estimate=estimate,
        h=getattr(estimate, "h", None),
        set_aside=getattr(estimate, "set_aside", None),
        departures=departures,
        method=f"PCA on {estimate.method}",
        estimator="pca",
        notes=notes_of(estimate),
    )
    return with_test(result, sample, options.rules)


def _fitted(estimator: Any, X: ArrayLike, sample: Sample, options: Options) -> CorrelationEstimate:
    if isinstance(estimator, CorrelationEstimate):
        return estimator
    if not callable(estimator):
        raise InputError(f"estimator must be a function such as mcd or ogk, or its fit, not {type(estimator).__name__}")
    if (as_r := options.keywords()["as_r"]) and "as_r" in inspect.signature(estimator).parameters:
        estimator = functools.partial(estimator, as_r=as_r)
    if not sample.is_complete and "missing" in inspect.signature(estimator).parameters:
        estimator = functools.partial(estimator, missing="use")
    if sample.used.all():
        return estimator(X)
    with holding_warnings(DroppedRowsWarning):  # it has been given once
        return estimator(X)


def _filled(sample: Sample, estimate: CorrelationEstimate) -> Sample:
    if not isinstance(estimate, IncompleteMcdEstimate):
        raise InputError('missing="use" needs an estimator that fits incomplete rows, and only mcd does')
    if np.isinf(sample.values).any():
        raise InputError('missing="use" cannot give scores to a row with Inf: make that cell NaN, or leave the row out')
    return dataclasses.replace(sample, values=np.asarray(estimate.impute(sample.values)), is_complete=True)


def _frame(sample: Sample, estimate: CorrelationEstimate, standardize: bool) -> tuple[Doubles, Doubles, Doubles]:
    """The centre and scale of the columns, and the matrix to decompose."""
    if not isinstance(estimate, CorrelationEstimate):
        raise InputError(f"estimator must return an Estimate, not {type(estimate).__name__}")
    if isinstance(estimate, PairwiseEstimate):
        raise InputError('pairwise correlations can contradict each other, so a PCA takes none: give it missing="use"')
    n, p = sample.values.shape
    if not isinstance(estimate, Estimate):
        center, scale = locate_and_scale("mad", as_columns(sample.values), n)
        matrix = np.asarray(estimate.correlation)
    else:
        center, scale, matrix = np.asarray(estimate.center), np.ones(p), np.asarray(estimate.covariance)
    relabelled = not (sample.columns is None or estimate.columns is None or sample.columns.equals(estimate.columns))
    if relabelled or matrix.shape != (p, p) or center.shape != (p,):
        raise InputError(f"estimator must return a centre and a covariance for the {p} columns of X, in their order")
    rescaled = standardize and isinstance(estimate, Estimate)
    if rescaled:
        scale = np.sqrt(matrix.diagonal())
    if not scale.all():
        raise InputError(f"{sample.name(int(scale.argmin()))} has a robust scale of zero, so it cannot be standardised")
    return center, scale, matrix / scale / scale[:, None] if rescaled else matrix
