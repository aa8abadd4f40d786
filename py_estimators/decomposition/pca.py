"""Principal component analysis of a covariance estimate."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import DroppedRowsWarning, InputError, check_choice, check_flag, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import as_columns
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.decomposition.eigen import ROTATIONS, Rule, as_loadings, count_components, principal_axes
from py_estimators.decomposition.result import PCAResult, per_row
from py_estimators.decomposition.subspace import Subspace, orthogonal_cutoff
from py_estimators.kernels.buffers import Doubles


def pca(
    X: ArrayLike,
    *,
    estimator: Callable[[Any], Estimate] = mcd,
    k: Rule = None,
    standardize: bool = False,
    rotation: str | None = None,
    quantile: float = 0.975,
) -> PCAResult:
    """Find the principal components of a robust covariance matrix, as `rrcov::PcaCov`.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data. Rows with NaN or Inf are left out.
    estimator : callable, default mcd
        A function of X that returns an `Estimate`; `functools.partial` sets its options. With `spearman` the columns
        are always standardised, by their median and MAD.
    k : int, float, {"kaiser", "auto"} or None
        A count of components; a share of the variance to reach; "kaiser" for the eigenvalues above their mean;
        "auto" for rrcov's ``k = 0``; or None for all that have any variance.
    standardize : bool, default False
        Divide the columns by the estimate's standard deviations, and so analyse its correlation.
    rotation : {None, "varimax"}
        How to rotate the loadings.
    quantile : float, default 0.975
        The level of both cut-offs.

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
    if not callable(estimator):
        raise InputError(f"estimator must be a function such as mcd or ogk, not {type(estimator).__name__}")
    check_flag("standardize", standardize)
    check_choice("rotation", rotation, ROTATIONS)
    quantile = check_number("quantile", quantile, 0.5, 1, ends=False)
    sample = as_sample(X)
    p = sample.values.shape[1]
    count_components(np.ones(p), k)  # refuse a bad k before the fit
    estimate = estimator(X) if sample.used.all() else _without_second_warning(estimator, X)

    center, scale, matrix = _frame(sample, estimate, standardize)
    (values,), (vectors,) = principal_axes(matrix[None])
    rank = int(np.count_nonzero(values))
    if rank == 0 or (isinstance(k, int | np.integer) and k > rank):
        raise InputError(
            f"the estimate has rank {rank}, too low for {k if rank else 'any'} components: "
            "it is an exact fit, or includes rows so far out that the others' variance is lost to rounding"
        )
    options: dict[str, object] = {"k": k, "standardize": standardize, "rotation": rotation, "quantile": quantile}
    k = min(count_components(values, k), rank)

    subspace = Subspace(center, scale, vectors[:, :k], values[:k], vectors[:, k:])
    distances = subspace.measure(sample.values)
    cutoff = orthogonal_cutoff(distances.orthogonal, quantile)
    if k == rank < p:  # the rows of an exact fit are off it by rounding alone
        cutoff = max(cutoff, 1e-5 * float((np.sqrt(matrix.diagonal()) @ np.abs(vectors[:, k:])).max()))
    return PCAResult(
        **per_row(sample, distances, chi2_quantile(k, quantile) ** 0.5, cutoff),
        **subspace._asdict(),
        all_eigenvalues=values,
        explained_variance_ratio=values[:k] / values.sum(),
        loadings=as_loadings(values, vectors, k, rotation),
        estimate=estimate,
        method=f"PCA on {estimate.method}",
        estimator="pca",
        options=options,
        columns=sample.columns,
    )


def _without_second_warning(estimator: Callable[[Any], Estimate], X: Any) -> Estimate:
    with warnings.catch_warnings(action="ignore", category=DroppedRowsWarning):
        return estimator(X)


def _frame(sample: Sample, estimate: Estimate, standardize: bool) -> tuple[Doubles, Doubles, Doubles]:
    """The centre and scale of the columns, and the matrix to decompose."""
    if not isinstance(estimate, Estimate):
        raise InputError(f"estimator must return an Estimate, not {type(estimate).__name__}")
    n, p = sample.values.shape
    if estimate.covariance is None:
        center, scale = locate_and_scale("mad", as_columns(sample.values), n)
        matrix = np.asarray(estimate.correlation)
    else:
        center, scale, matrix = np.asarray(estimate.center), np.ones(p), np.asarray(estimate.covariance)
    relabelled = not (sample.columns is None or estimate.columns is None or sample.columns.equals(estimate.columns))
    if relabelled or matrix.shape != (p, p) or center.shape != (p,):
        raise InputError(f"estimator must return a centre and a covariance for the {p} columns of X, in their order")
    rescaled = standardize and estimate.covariance is not None
    if rescaled:
        scale = np.sqrt(matrix.diagonal())
    if not scale.all():
        raise InputError(f"{sample.name(int(scale.argmin()))} has a robust scale of zero, so it cannot be standardised")
    return center, scale, matrix / scale / scale[:, None] if rescaled else matrix
