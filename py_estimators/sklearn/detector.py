"""MinCovDet's attributes and EllipticEnvelope's methods, over an `Estimate`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin
from sklearn.covariance import EmpiricalCovariance, empirical_covariance, log_likelihood
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from py_estimators.core.errors import check_number
from py_estimators.core.inputs import as_sample
from py_estimators.core.labels import Flags, Matrix, Positions, Vector
from py_estimators.inference.outliers import outlier_test
from py_estimators.sklearn.base import Wrapper

_SAME_DISTANCE = 1e-11  # relative; covers the rounding of a second measurement


@dataclass(kw_only=True, eq=False, repr=False)
class Detector(OutlierMixin, Wrapper, EmpiricalCovariance):
    """The base of the covariance classes, which are also outlier detectors.

    Parameters
    ----------
    level : float, default 0.025
        The share of regular rows that `predict` flags, as in `outlier_test`.

    Attributes
    ----------
    estimate_ : Estimate
        The function's whole result, with a DataFrame's labels.
    location_, covariance_, precision_ : ndarray
        The estimate, and the inverse of its covariance.
    raw_location_, raw_covariance_ : ndarray or None
        The estimate before reweighting, if the method has one.
    support_ : ndarray of bool, shape (n,)
        The rows that have a weight in the estimate.
    dist_ : ndarray of shape (n,)
        The squared distances of the fitted rows.
    offset_ : float
        Minus the squared distance beyond which a new row is an outlier.
    """

    level: float = 0.025

    store_precision = True

    def _options(self, X: Matrix) -> dict[str, Any]:
        options = super()._options(X)
        check_number("level", options.pop("level"), 0, 1, ends=False)
        return options

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the rows of X, of shape (n, p). Incomplete rows are left out by default, and y is ignored."""
        fit = self._call(self._training_rows(X))
        self.estimate_ = fit
        self.location_ = np.array(fit.center)
        self.raw_location_ = _copy(getattr(fit, "raw_center", None))
        self.raw_covariance_ = _copy(getattr(fit, "raw_covariance", None))
        self.dist_ = np.array(fit.distances)
        self.support_ = np.array(fit.weights, dtype=bool) if hasattr(fit, "weights") else self._in_subset()
        return self

    def _in_subset(self) -> Flags:
        chosen = np.zeros(len(self.dist_), dtype=bool)
        chosen[self.estimate_.subset] = True
        return chosen

    @property
    def covariance_(self) -> Matrix:
        """The covariance. For wide data it is formed only when it is read."""
        check_is_fitted(self)
        return np.array(self.estimate_.covariance)

    @property
    def precision_(self) -> Matrix | None:
        """What `get_precision` returns, or None if `store_precision` is off."""
        return self.get_precision() if self.store_precision else None

    @property
    def offset_(self) -> float:
        """Minus the calibrated cut-off for new rows. It is simulated when first needed, and not by `fit`."""
        check_is_fitted(self)
        return -outlier_test(self.estimate_, self.location_[None], level=self.level).cutoff

    def get_precision(self) -> Matrix:
        """Return the (pseudo-)inverse of the covariance, taken on the correlation scale so that units do not matter."""
        covariance = self.covariance_
        scale = np.sqrt(np.diag(covariance))
        scale[scale == 0] = 1
        units = np.outer(scale, scale)
        return np.linalg.pinv(covariance / units, hermitian=True) / units

    def mahalanobis(self, X: ArrayLike) -> Vector:
        """Return the squared robust distance of each row of X."""
        rows = self._rows(X, fitting=False)
        return np.array(self.estimate_.mahalanobis(rows))

    def score_samples(self, X: ArrayLike) -> Vector:
        """Return minus the squared robust distance of each row of X, so that outliers score low.

        A fit lies closer to its own rows than to new ones. So that one `offset_` serves both, the distance of a row
        that was fitted is multiplied by the ratio of the two cut-offs.
        """
        distances = self.mahalanobis(X)
        known, positions = recognise(self.dist_, distances)
        if known.any():
            test = outlier_test(self.estimate_, level=self.level)
            distances[known] = np.asarray(test.distances)[positions] * (-self.offset_ / test.cutoff)
        return -distances

    def decision_function(self, X: ArrayLike) -> Vector:
        """Return `score_samples` minus `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """Return -1 for a row that `outlier_test` flags at `level` or that has no value, and 1 for the others."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    # The name X_test is EmpiricalCovariance's: without it, scikit-learn 1.6 cannot build a scorer.
    def score(self, X_test: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> float:
        """Score the flags as `EllipticEnvelope` does or, without y, the estimate as `MinCovDet` does.

        Parameters
        ----------
        X_test : array_like of shape (m, p)
            The rows.
        y : array_like of shape (m,), optional
            The true labels: 1 for a regular row and -1 for an outlier.
        sample_weight : array_like of shape (m,), optional
            The rows' weights in the accuracy.

        Returns
        -------
        float
            The accuracy of `predict`; without y, the mean Gaussian log-likelihood of the complete rows.
        """
        if y is not None:
            return float(accuracy_score(y, self.predict(X_test), sample_weight=sample_weight))
        offsets = as_sample(self._rows(X_test, fitting=False)).values - self.location_
        return float(log_likelihood(empirical_covariance(offsets, assume_centered=True), self.get_precision()))


def recognise(fitted: Vector, distances: Vector) -> tuple[Flags, Positions]:
    """Which rows were fitted, as told by their distances, and the positions that they had."""
    order = np.argsort(fitted)
    nearest = order[np.searchsorted(fitted[order][:-1], distances * (1 - _SAME_DISTANCE))]
    known = np.isclose(fitted[nearest], distances, rtol=_SAME_DISTANCE, atol=0)
    return known, nearest[known]


def _copy(values: ArrayLike | None) -> np.ndarray | None:
    return None if values is None else np.array(values)
