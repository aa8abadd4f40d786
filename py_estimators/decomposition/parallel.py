"""Parallel analysis: how many components have more variance than chance gives them."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError, check_integer, check_number
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.labels import Result, Vector, field, table
from py_estimators.decomposition.eigen import component_names
from py_estimators.decomposition.flags import USUAL_LEVEL, HeldOutTest
from py_estimators.decomposition.refit import MOST_SAMPLES, fit_samples, fitted_rows, method_of
from py_estimators.decomposition.result import PCAResult
from py_estimators.kernels.buffers import Doubles

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParallelAnalysis(Result):
    """The result of `parallel_analysis`.

    Attributes
    ----------
    k : int
        How many of the leading eigenvalues exceed their thresholds. It can be 0.
    eigenvalues, thresholds : ndarray
        All the data's eigenvalues, and for each the `quantile` of what chance gives.
    quantile : float
        As it was given.
    n_permutations : int
        How many permuted tables could be fitted.
    """

    k: int
    eigenvalues: Vector = field()
    thresholds: Vector = field()
    quantile: float
    n_permutations: int

    def summary(self) -> str:
        """Give k, and the eigenvalues up to the second that falls short."""
        shown = np.column_stack([self.eigenvalues, self.thresholds])[: self.k + 2]
        heading = (
            f"Parallel analysis: k = {self.k}, by the {self.quantile:g} quantile of {self.n_permutations} permutations"
        )
        return f"{heading}\n\n{table(shown, component_names(len(shown)), ['Eigenvalue', 'Threshold'], whole=True)}"


def parallel_analysis(
    result: PCAResult, X: ArrayLike, *, n_permutations: int = 100, quantile: float = 0.95, seed: int = 1
) -> ParallelAnalysis:
    """Count the components that explain more than those of unrelated columns would, under the same method.

    Each column is shuffled by itself, which keeps its values and ends its correlations. Rows that `outlier_test` flags
    are left out first, or their cells would spoil many more rows. The eigenvalues are compared as shares of their sum.

    Parameters
    ----------
    result : PCAResult
        A fit with any k, whose method and options are used. Unless the columns have like variances, standardise them.
    X : array-like of shape (n, p)
        The data of that fit.
    n_permutations : int, default 100
        How many shuffled tables to fit.
    quantile : float, default 0.95
        The quantile of their eigenvalues that a component must exceed.
    seed : int, default 1
        The seed of the shuffles.

    Returns
    -------
    ParallelAnalysis

    References
    ----------
    Horn (1965), Psychometrika 30, 179-185.
    Buja and Eyuboglu (1992), Multivariate Behavioral Research 27, 509-540.

    Examples
    --------
    >>> from py_estimators import pca
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2)).repeat(3, axis=1) + rng.normal(size=(200, 6))
    >>> parallel_analysis(pca(X, standardize=True), X).k
    2
    """
    n_permutations = check_integer("n_permutations", n_permutations, 2, MOST_SAMPLES)
    quantile = check_number("quantile", quantile, 0, 1, ends=False)
    rows = regular = fitted_rows(result, X)
    if isinstance(test := result.held_out, HeldOutTest):
        regular = rows[test.p_values(test.distances) > USUAL_LEVEL]
    # Projection pursuit finds only the eigenvalues that it is asked for. The others give them all, even for k = 1.
    k = None if result.estimator == "pursuit_pca" else 1
    of_data, of_shuffled = (partial(method_of(result, rows, len(part) / len(rows)), k=k) for part in (rows, regular))
    with holding_warnings():
        eigenvalues = of_data(rows).all_eigenvalues

    def shares(fit: PCAResult) -> Doubles:
        found = fit.all_eigenvalues[: len(eigenvalues)]
        return np.pad(found / fit.all_eigenvalues.sum(), (0, len(eigenvalues) - len(found)))

    by_chance = fit_samples(of_shuffled, lambda rng: rng.permuted(regular, axis=0), shares, n_permutations, seed)
    thresholds = np.quantile(by_chance, quantile, axis=0, method="weibull") * eigenvalues.sum()
    is_above = eigenvalues > thresholds * (1 + 1e-12)
    return ParallelAnalysis(
        k=int(is_above.cumprod().sum()),
        eigenvalues=eigenvalues,
        thresholds=thresholds,
        quantile=quantile,
        n_permutations=len(by_chance),
    )


def takes_parallel_k(function: Callable[Arguments, PCAResult]) -> Callable[Arguments, PCAResult]:
    """Let a PCA function take ``k="parallel"``."""

    @functools.wraps(function)
    def method(*arguments: Arguments.args, **options: Arguments.kwargs) -> PCAResult:
        if isinstance(k := options.get("k"), str) and k == "parallel":
            return _with_parallel_k(function, *arguments, **options)
        return function(*arguments, **options)

    return method


def _with_parallel_k(function: Callable[..., PCAResult], X: Any, **options: Any) -> PCAResult:
    with holding_warnings():  # the last fit gives those of the data
        pilot = function(X, **copy.deepcopy(options) | {"k": "default"})  # a stream moves only in the last fit
        try:
            found = parallel_analysis(pilot, X).k
        except InputError as error:
            raise InputError(f"k cannot be chosen by parallel analysis: {error}") from None
    result = function(X, **options | {"k": min(max(found, 1), pilot.options.get("kmax", found + 1))})
    return result._with(notes=(*result.notes, f"parallel analysis gives k = {found}"))
