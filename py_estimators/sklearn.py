"""The estimators as scikit-learn classes. The numbers are the functions' own; `estimate_` holds the whole result."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("These classes need scikit-learn: in the project, pip install '.[sklearn]'") from error
from sklearn.covariance import EmpiricalCovariance, empirical_covariance, log_likelihood
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from py_estimators import Estimate, InputError, mcd, ogk, olive_hawkins, pca
from py_estimators.core.inputs import as_sample
from py_estimators.core.labels import with_labels
from py_estimators.covariance.mcd.factors import alpha_for_size

__all__ = ["MCD", "OGK", "OliveHawkins", "RobustPCA"]


class _Base(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # such rows are left out, with a warning
        return tags

    def _rows(self, X: Any, *, fitting: bool) -> np.ndarray:
        if not fitting:
            check_is_fitted(self)
        if isinstance(X, np.ma.MaskedArray):  # scikit-learn would drop the mask
            X = np.ma.filled(X.astype(float), np.nan)
        # Checking an array costs about as much as a small fit.
        ready = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and min(X.shape) > 1
        checks = {"dtype": np.float64, "ensure_all_finite": False, "ensure_min_samples": 2 if fitting else 1}
        return validate_data(self, X, reset=fitting, skip_check_array=ready, **checks)

    def _training_rows(self, X: Any) -> Any:
        """A DataFrame stays one, so that the whole result and its plots have the labels."""
        rows = self._rows(X, fitting=True)
        return with_labels(rows, X.index, X.columns) if hasattr(X, "iloc") else rows


class _Covariance(_Base, EmpiricalCovariance):
    """MinCovDet's attributes and EllipticEnvelope's methods over an `Estimate`."""

    store_precision = True

    def _estimate(self, X: np.ndarray) -> Estimate:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self.estimate_ = fit = self._estimate(self._training_rows(X))
        self.location_ = np.array(fit.center)
        self.covariance_ = np.array(fit.covariance)
        self.raw_location_ = np.array(fit.raw_center)
        self.raw_covariance_ = np.array(fit.raw_covariance)
        self.dist_ = np.array(fit.distances)
        self.support_ = np.array(fit.used if fit.weights is None else fit.weights, dtype=bool)
        self.offset_ = -np.asarray(fit.cutoff).item()
        return self

    @property
    def precision_(self) -> np.ndarray | None:
        return self.get_precision() if self.store_precision else None

    def get_precision(self) -> np.ndarray:
        """The (pseudo-)inverse of the covariance, taken on the correlation scale so that units do not matter."""
        check_is_fitted(self)
        scale = np.sqrt(np.diag(self.covariance_))
        scale[scale == 0] = 1
        units = np.outer(scale, scale)
        return np.linalg.pinv(self.covariance_ / units, hermitian=True) / units

    def mahalanobis(self, X: ArrayLike) -> np.ndarray:
        """Squared robust distances."""
        X = self._rows(X, fitting=False)
        return np.array(self.estimate_.mahalanobis(X))

    def score(self, X_test: ArrayLike, y: None = None) -> float:
        """The mean Gaussian log-likelihood of the complete rows."""
        offsets = as_sample(self._rows(X_test, fitting=False)).values - self.location_
        return float(log_likelihood(empirical_covariance(offsets, assume_centered=True), self.get_precision()))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        return -self.mahalanobis(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Positive inside the 97.5% tolerance ellipsoid."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for a regular row; -1 for an outlier, or a row with a missing value."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    def fit_predict(self, X: ArrayLike, y: None = None) -> np.ndarray:
        return self.fit(X).predict(X)


class MCD(_Covariance):
    """The minimum covariance determinant, as `py_estimators.mcd` and R's covMcd, with MinCovDet's interface.

    An integer `random_state` is R's seed, and None is seed 1. `support_fraction` sets h as MinCovDet does, in place
    of `alpha`. The other parameters are those of `mcd`.
    """

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        support_fraction: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        alpha: float = 0.5,
        nsamp: Any = 500,
        correction: bool = True,
        convention: Any = "robustbase-0.99",
        reweight: bool = True,
    ) -> None:
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.support_fraction = support_fraction
        self.random_state = random_state
        self.alpha = alpha
        self.nsamp = nsamp
        self.correction = correction
        self.convention = convention
        self.reweight = reweight

    def _estimate(self, X: np.ndarray) -> Estimate:
        if self.assume_centered:
            raise InputError("assume_centered=True has no counterpart in covMcd. Leave it False.")
        seed = 1 if self.random_state is None else self.random_state
        return mcd(
            X,
            alpha=self._alpha(X),
            nsamp=self.nsamp,
            seed=int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)),
            correction=self.correction,
            convention=self.convention,
            reweight=self.reweight,
        )

    def _alpha(self, X: np.ndarray) -> float:
        if self.support_fraction is None:
            return self.alpha
        if self.alpha != 0.5:
            raise InputError("support_fraction and alpha both set the subset's size. Give only one.")
        if not 0.5 <= self.support_fraction <= 1:
            raise InputError(f"support_fraction must be from 0.5 to 1; got {self.support_fraction!r}.")
        n = int(np.isfinite(X).all(axis=1).sum())
        return alpha_for_size(int(self.support_fraction * n), n, X.shape[1])

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        super().fit(X)
        self.raw_support_ = np.zeros(len(self.dist_), dtype=bool)
        self.raw_support_[self.estimate_.subset] = True
        return self

    def correct_covariance(self, data: ArrayLike) -> np.ndarray:
        """The raw covariance with its factors, which `fit` has already applied."""
        return self.raw_covariance_

    def reweight_covariance(self, data: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The reweighted location, covariance and support, which `fit` has already computed."""
        return self.location_, self.covariance_, self.support_


class OGK(_Covariance):
    """The orthogonalised Gnanadesikan-Kettenring estimate, with the parameters of `py_estimators.ogk`."""

    def __init__(self, *, scale: Any = "tau", n_iter: int = 2, beta: float = 0.9, reweight: bool = True) -> None:
        self.scale = scale
        self.n_iter = n_iter
        self.beta = beta
        self.reweight = reweight

    def _estimate(self, X: np.ndarray) -> Estimate:
        return ogk(X, scale=self.scale, n_iter=self.n_iter, beta=self.beta, reweight=self.reweight)


class OliveHawkins(_Covariance):
    """Olive and Hawkins' concentration estimators, with the parameters of `py_estimators.olive_hawkins`."""

    def __init__(self, *, variant: Any = "rfch", n_steps: int = 5) -> None:
        self.variant = variant
        self.n_steps = n_steps

    def _estimate(self, X: np.ndarray) -> Estimate:
        return olive_hawkins(X, variant=self.variant, n_steps=self.n_steps)


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Base):
    """PCA of a robust covariance, as `py_estimators.pca` and R's PcaCov. `result_` holds the whole result.

    `n_components` is `pca`'s k. `estimator` is an MCD (the default), OGK or OliveHawkins object, or a function such as
    `py_estimators.spearman`.
    """

    def __init__(
        self, n_components: Any = None, *, estimator: Any = None, standardize: bool = False, quantile: float = 0.975
    ) -> None:
        self.n_components = n_components
        self.estimator = estimator
        self.standardize = standardize
        self.quantile = quantile

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        estimator = self.estimator._estimate if isinstance(self.estimator, _Covariance) else self.estimator or mcd
        if not callable(estimator) or isinstance(estimator, type):
            raise InputError(f"estimator must be MCD(), OGK(), OliveHawkins() or a function; got {estimator!r}.")
        rows = self._training_rows(X)
        self.result_ = result = pca(
            rows, estimator=estimator, k=self.n_components, standardize=self.standardize, quantile=self.quantile
        )
        self.n_components_ = self._n_features_out = result.k
        self.mean_ = np.array(result.center)
        self.scale_ = np.array(result.scale)
        self.components_ = np.array(result.components).T
        self.explained_variance_ = np.array(result.eigenvalues)
        self.explained_variance_ratio_ = np.array(result.explained_variance_ratio)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        X = self._rows(X, fitting=False)
        return np.array(self.result_.project(X).scores)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(X, dtype=float) @ self.components_ * self.scale_ + self.mean_
