"""Classical principal components, to set beside the robust ones."""

from numpy.typing import ArrayLike

from py_estimators.core.estimate import refittable
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, as_sample
from py_estimators.decomposition.eigen import Rule
from py_estimators.decomposition.finish import as_result
from py_estimators.decomposition.held_out import with_test
from py_estimators.decomposition.options import Standardize, checked_options
from py_estimators.decomposition.parallel import takes_parallel_k
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.span import Span, classical_axes
from py_estimators.decomposition.subspace import components_to_keep
from py_estimators.decomposition.wide import with_count


@refittable
@takes_parallel_k
def classical_pca(
    X: ArrayLike,
    *,
    k: Rule = "default",
    standardize: Standardize = False,
    rotation: str | None = None,
    quantile: float = 0.975,
    as_r: bool = False,
) -> PCAResult:
    """Find the principal components of the sample covariance, as `rrcov::PcaClassic`. They are not robust.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data, which may have more columns than rows. Rows with NaN or Inf are left out.
    k, rotation, quantile, as_r
        As in `pca`.
    standardize : bool, {"sd", "mad", "qn"} or array-like of shape (p,), default False
        What to divide the columns by. True means their standard deviations.

    Returns
    -------
    PCAResult

    Examples
    --------
    >>> classical_pca([[0, 0, 1], [3, 4, 1], [6, 8, 1]]).eigenvalues.round(6).tolist()
    [25.0]
    """
    sample = as_sample(X, max_columns=MAX_WIDE_COLUMNS)
    options = checked_options(sample, k, standardize, rotation, quantile, as_r)
    sample.require_rows(2, "Classical PCA")
    span = Span(sample, options.standardize)
    options, departures = with_count(options, span)
    mean, values, vectors = classical_axes(span.rows, span.resolution, options.k if type(options.k) is int else None)
    k = components_to_keep(values, options.k)
    result = as_result(
        sample,
        span.subspace(mean, vectors[:, :k], values[:k]),
        span.variances(values),
        options,
        robust=False,
        departures=departures,
        method="Classical PCA",
        estimator="classical_pca",
    )
    return with_test(result, sample, options.rules)
