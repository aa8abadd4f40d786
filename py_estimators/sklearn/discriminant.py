"""The discriminant rules as classifiers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from py_estimators.core.errors import InputError
from py_estimators.core.labels import Matrix, Vector
from py_estimators.groups.discriminant import Method, lda, qda
from py_estimators.sklearn.base import RandomState, Wrapper


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, Wrapper):
    method: Method = "mcd"
    priors: Any = None
    alpha: float | None = None
    random_state: RandomState = None
    as_r: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the rule to the rows of X and their classes."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        rows, labels = self._training_rows(X), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        options = self._options(rows)
        options["prior"] = options.pop("priors")
        self.rule_ = type(self)._function(rows, labels, **options)
        self.classes_ = np.unique(labels)
        self.priors_, self.means_ = np.array(self.rule_.prior), np.array(self.rule_.center)
        self.covariance_ = np.array(self.rule_.covariance)
        return self

    def predict_log_proba(self, X: ArrayLike) -> Matrix:
        """Return the logarithm of each row's probability of each class. An incomplete row has the priors'."""
        rows = self._rows(X, fitting=False)
        logarithms = self.rule_._log_posterior(rows)[0]
        with np.errstate(divide="ignore"):
            return np.where(np.isnan(logarithms), np.log(self.priors_), logarithms)

    def predict_proba(self, X: ArrayLike) -> Matrix:
        """Return each row's probability of each class. An incomplete row has the priors."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: ArrayLike) -> Matrix | Vector:
        """Return the logarithms of the probabilities; with two classes, the log-odds of the second."""
        logarithms = self.predict_log_proba(X)
        return logarithms[:, 1] - logarithms[:, 0] if len(self.classes_) == 2 else logarithms

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's most probable class."""
        positions = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[positions]


@dataclass(kw_only=True, eq=False, repr=False)
class RobustLDA(_Classifier):
    """Linear discriminant analysis, as R's ``Linda``, with the interface of `LinearDiscriminantAnalysis`.

    Parameters
    ----------
    method, alpha, as_r
        As in `py_estimators.lda`.
    priors : array_like of shape (n_classes,), optional
        By default, the classes' shares of the rows.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.

    Attributes
    ----------
    classes_, priors_, means_, covariance_ : ndarray
        As in scikit-learn.
    rule_ : LinearDiscriminant
        The function's whole result, with its coefficients and outliers.
    """

    _function = staticmethod(lda)


@dataclass(kw_only=True, eq=False, repr=False)
class RobustQDA(_Classifier):
    """Quadratic discriminant analysis, as R's ``QdaCov``, with the interface of `QuadraticDiscriminantAnalysis`.

    Its parameters and attributes are those of `RobustLDA`, for `py_estimators.qda`.
    """

    _function = staticmethod(qda)
