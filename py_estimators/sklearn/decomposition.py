"""The principal component analyses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import Matrix
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.decomposition.classical import classical_pca
from py_estimators.decomposition.pca import pca
from py_estimators.decomposition.pursuit import pursuit_pca
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.robpca import robpca
from py_estimators.decomposition.spherical import spherical_pca
from py_estimators.inference.outliers import outlier_test
from py_estimators.sklearn.base import RandomState, Wrapper
from py_estimators.sklearn.detector import Detector, recognise


@dataclass(kw_only=True, eq=False, repr=False)
class Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Wrapper):
    """The base of the PCA classes, with the attributes of scikit-learn's `PCA`.

    Attributes
    ----------
    result_ : PCAResult
        The function's whole result, with the distances, cut-offs and flags.
    components_ : ndarray of shape (k, p)
        A row for each component.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (k,)
        The eigenvalues, and their shares.
    mean_, scale_ : ndarray of shape (p,)
        The method's centre, and what the centred columns are divided by.
    n_components_ : int
        How many components were kept.
    """

    n_components: int | float | str | None = field(default="default", kw_only=False)
    standardize: bool = False
    quantile: float = 0.975
    as_r: bool = False

    def _options(self, X: Matrix) -> dict[str, Any]:
        options = super()._options(X)
        options["k"] = options.pop("n_components")
        return options

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the rows of X, of shape (n, p). Incomplete rows are left out, and y is ignored."""
        result: PCAResult = self._call(self._training_rows(X))
        self.result_ = result
        self.n_components_ = self._n_features_out = result.k
        self.mean_ = np.array(result.center)
        self.scale_ = np.array(result.scale)
        self.components_ = np.array(result.components).T
        self.explained_variance_ = np.array(result.eigenvalues)
        self.explained_variance_ratio_ = np.array(result.explained_variance_ratio)
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        """Return the scores of the rows of X, of shape (m, k)."""
        rows = self._rows(X, fitting=False)
        return np.array(self.result_.project(rows).scores)

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """Return -1 for a row that `outlier_test` flags at 1 - `quantile` or that has no value, and 1 for the others.

        A row that was fitted is tested as such. With `as_r`, the flags are R's.
        """
        rows = self._rows(X, fitting=False)
        result = self.result_
        projection = result.project(rows)
        is_regular = np.array(projection.used & ~projection.outliers)
        if projection.tested_score_distances is not None:
            unit = np.sqrt(result.eigenvalues[0])
            fitted, given = (each.score_distances + each.orthogonal_distances / unit for each in (result, projection))
            known, positions = recognise(np.asarray(fitted), given)
            is_regular[known] = ~np.asarray(outlier_test(result, level=1 - self.quantile).outliers)[positions]
        return np.where(is_regular, 1, -1)

    def inverse_transform(self, X: ArrayLike) -> Matrix:
        """Return the points of the subspace that have the scores X, of shape (m, p)."""
        check_is_fitted(self)
        return np.asarray(X, dtype=float) @ self.components_ * self.scale_ + self.mean_


@dataclass(kw_only=True, eq=False, repr=False)
class RobustPCA(Components):
    """The PCA of a robust covariance, as R's ``PcaCov``.

    Parameters
    ----------
    n_components : int, float, str or None
        The `k` of `py_estimators.pca`.
    standardize, quantile, as_r
        As in `py_estimators.pca`.
    estimator : object or callable, optional
        One of the covariance classes' objects, by default ``MCD()``, or a function such as `py_estimators.spearman`.
    """

    estimator: Detector | Callable[[Any], Estimate] | None = None

    _function = staticmethod(pca)

    def _options(self, X: Matrix) -> dict[str, Any]:
        estimator = self.estimator or mcd
        if isinstance(estimator, Detector):
            estimator = (clone(estimator).set_params(as_r=True) if self.as_r else estimator)._call
        if not callable(estimator) or isinstance(estimator, type):
            raise InputError(f"estimator must be MCD(), OGK() or the like, or a function; got {estimator!r}.")
        return super()._options(X) | {"estimator": estimator}


@dataclass(kw_only=True, eq=False, repr=False)
class ROBPCA(Components):
    """Hubert, Rousseeuw and Vanden Branden's ROBPCA, as R's ``PcaHubert``.

    Parameters
    ----------
    n_components : int, float, str or None
        The `k` of `py_estimators.robpca`.
    kmax, alpha, n_directions, use_mcd, standardize, quantile, as_r
        As in `py_estimators.robpca`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    """

    kmax: int = 10
    alpha: float | None = None
    n_directions: int = 250
    use_mcd: bool = True
    random_state: RandomState = None

    _function = staticmethod(robpca)


@dataclass(kw_only=True, eq=False, repr=False)
class SphericalPCA(Components):
    """Spherical PCA, as R's ``PcaLocantore``.

    Parameters
    ----------
    n_components : int, float, str or None
        The `k` of `py_estimators.spherical_pca`.
    standardize, quantile, as_r
        As in `py_estimators.spherical_pca`.
    """

    _function = staticmethod(spherical_pca)


@dataclass(kw_only=True, eq=False, repr=False)
class PursuitPCA(Components):
    """PCA by projection pursuit, as R's ``PcaGrid`` and ``PcaProj``.

    Parameters
    ----------
    n_components : int, float, str or None
        The `k` of `py_estimators.pursuit_pca`.
    search, scale, standardize, quantile, as_r
        As in `py_estimators.pursuit_pca`.
    """

    search: str = "grid"
    scale: str = "mad"

    _function = staticmethod(pursuit_pca)


@dataclass(kw_only=True, eq=False, repr=False)
class ClassicalPCA(Components):
    """Classical PCA, as R's ``PcaClassic``.

    Parameters
    ----------
    n_components : int, float, str or None
        The `k` of `py_estimators.classical_pca`.
    standardize, quantile, as_r
        As in `py_estimators.classical_pca`.
    """

    _function = staticmethod(classical_pca)
