"""Bootstrap intervals for the loadings and eigenvalues of a PCA."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError, check_integer, check_number
from py_estimators.core.labels import Labels, Matrix, Positions, Result, Vector, field, stored, table
from py_estimators.core.notebook import Table, as_html
from py_estimators.decomposition.eigen import component_names
from py_estimators.decomposition.refit import MOST_SAMPLES, fit_samples, fitted_rows, method_of
from py_estimators.decomposition.result import MOST_SHOWN_ROTATED, PCAResult

_MOST_LOADINGS = 100_000_000  # of all resamples together, which are held at once


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadingIntervals(Result):
    """The result of `bootstrap_loadings`. For a DataFrame, the matrices are DataFrames.

    Attributes
    ----------
    loadings, lower, upper, standard_errors : ndarray of shape (p, k)
        The fit's loadings, rotated if they were, with the ends of their intervals and their standard errors.
    eigenvalues, eigenvalue_lower, eigenvalue_upper : ndarray of shape (k,)
        Those of the unrotated components, with the ends of their intervals.
    level : float
        The chance with which each interval is meant to cover its own value.
    n_resamples : int
        How many resamples could be fitted.
    columns, loading_names
        The labels of the rows and of the columns of the loadings.
    """

    loadings: Matrix = field("columns", "loading_names")
    lower: Matrix = field("columns", "loading_names")
    upper: Matrix = field("columns", "loading_names")
    standard_errors: Matrix = field("columns", "loading_names")
    eigenvalues: Vector = field()
    eigenvalue_lower: Vector = field()
    eigenvalue_upper: Vector = field()
    level: float
    n_resamples: int
    loading_names: list[str]
    columns: Labels = None

    def summary(self) -> str:
        """Tabulate the eigenvalues, and each component's loadings, with their intervals."""
        tables = [f"{caption}\n{table(*parts, whole=self._is_whole())}" for caption, parts in self._tables().items()]
        return "\n\n".join([self._heading(), *tables])

    def _repr_html_(self) -> str:
        return as_html(self._heading(), [], self._tables(), whole=self._is_whole())

    def _heading(self) -> str:
        return f"Bootstrap intervals at a level of {self.level:g}, from {self.n_resamples} resamples"

    def _is_whole(self) -> bool:
        return stored(self, "loadings").size <= MOST_SHOWN_ROTATED

    def _tables(self) -> dict[str, Table]:
        names, values = ["Estimate", "Lower", "Upper"], [self.eigenvalues, self.eigenvalue_lower, self.eigenvalue_upper]
        tables: dict[str, Table] = {"Eigenvalues": (np.transpose(values), component_names(len(values[0])), names)}
        parts = np.stack([self.loadings, self.lower, self.upper, self.standard_errors], axis=2)
        for position, name in enumerate(self.loading_names):
            tables[f"Loadings on {name}"] = (parts[:, position], self.columns, [*names, "Standard error"])
        return tables


def bootstrap_loadings(
    result: PCAResult, X: ArrayLike, *, n_resamples: int = 1000, level: float = 0.95, seed: int = 1
) -> LoadingIntervals:
    """Give confidence intervals for a PCA's loadings and eigenvalues, by fitting it again to resampled rows.

    A resample's components come in any order and with either sign, so each is first matched to one of the fit's. The
    loadings get percentile intervals. An eigenvalue gets a normal interval on the scale of its logarithm, because the
    percentiles would double its bias.

    Parameters
    ----------
    result : PCAResult
        The fit, whose method, options, k and rotation are used.
    X : array-like of shape (n, p)
        The data of that fit.
    n_resamples : int, default 1000
        How many resamples to fit.
    level : float, default 0.95
        The confidence level of each interval.
    seed : int, default 1
        The seed of the resamples.

    Returns
    -------
    LoadingIntervals

    References
    ----------
    Timmerman, Kiers and Smilde (2007), British Journal of Mathematical and Statistical Psychology 60, 295-314.

    Examples
    --------
    >>> from py_estimators import robpca
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2)).repeat(2, axis=1) + rng.normal(0, 0.5, size=(200, 4))
    >>> intervals = bootstrap_loadings(robpca(X, k=2, rotation="varimax"), X, n_resamples=200)
    >>> (intervals.lower * intervals.upper > 0.5).sum(axis=0).tolist()
    [2, 2]
    """
    n_resamples = check_integer("n_resamples", n_resamples, 2, MOST_SAMPLES)
    level = check_number("level", level, 0, 1, ends=False)
    rows = fitted_rows(result, X)
    loadings, unrotated = stored(result, "loadings"), _unrotated(result)
    if n_resamples * loadings.size > _MOST_LOADINGS:
        raise InputError(
            f"{n_resamples:,} resamples of {loadings.size:,} loadings exceed the limit of {_MOST_LOADINGS:,} values: "
            "lower n_resamples or k"
        )

    def matched(fit: PCAResult) -> Matrix:
        """The logarithms of its eigenvalues, above its loadings."""
        own = stored(fit, "loadings")
        own = own[:, _partners(own, loadings)]
        eigenvalues = fit.eigenvalues[_partners(_unrotated(fit), unrotated)]
        return np.vstack([np.log(eigenvalues), own * _signs(own, loadings)])

    method, n = method_of(result, rows), len(rows)
    found = fit_samples(method, lambda rng: rows[rng.integers(n, size=n)], matched, n_resamples, seed)
    lower, upper = np.quantile(found[:, 1:], [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    errors = found.std(axis=0, ddof=1)
    factors = np.exp(NormalDist().inv_cdf((1 + level) / 2) * errors[0])
    return LoadingIntervals(
        loadings=loadings,
        lower=lower,
        upper=upper,
        standard_errors=errors[1:],
        eigenvalues=result.eigenvalues,
        eigenvalue_lower=result.eigenvalues / factors,
        eigenvalue_upper=result.eigenvalues * factors,
        level=level,
        n_resamples=len(found),
        loading_names=result.loading_names,
        columns=result.columns,
    )


def _unrotated(fit: PCAResult) -> Matrix:
    return stored(fit, "components") * np.sqrt(fit.eigenvalues)


def _signs(loadings: Matrix, reference: Matrix) -> Vector:
    return np.where((loadings * reference).sum(axis=0) < 0, -1.0, 1.0)


def _partners(loadings: Matrix, reference: Matrix) -> Positions:
    """A column for each of the reference's, so that with the best signs their squared distance is least, as in ψ."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    return linear_sum_assignment(np.abs(reference.T @ loadings), maximize=True)[1]
