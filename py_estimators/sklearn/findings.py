"""`find_outliers` as an outlier detector."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from py_estimators.core.labels import Matrix, Vector
from py_estimators.findings.find import find_outliers
from py_estimators.sklearn.base import Wrapper
from py_estimators.sklearn.detector import recognise


@dataclass(kw_only=True, eq=False, repr=False)
class OutlierFinder(OutlierMixin, Wrapper):
    """An outlier detector for skewed, heavy-tailed, rated and incomplete data, by `py_estimators.find_outliers`.

    Parameters
    ----------
    level : float, default 0.025
        The share of regular rows that `predict` flags. A row's flag does not depend on the rows given with it.

    Attributes
    ----------
    findings_ : Findings
        The function's whole result, with a DataFrame's labels.
    offset_ : float
        The logarithm of `level`.
    """

    level: float = 0.025

    _function = staticmethod(find_outliers)

    def _options(self, X: Matrix) -> dict[str, Any]:
        return super()._options(X) | {"control": "row"}

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the rows of X, of shape (n, p). y is ignored."""
        rows = self._training_rows(X)
        self.findings_ = self._call(rows)
        self.offset_ = math.log(self.level)
        self._distances_as_new = np.array(self.findings_.test(rows).distances)
        return self

    def score_samples(self, X: ArrayLike) -> Vector:
        """Return the logarithm of each row's p-value, so that outliers score low. A fitted row is tested as such."""
        rows = self._rows(X, fitting=False)
        found = self.findings_.test(rows)
        p_values = np.array(found.p_values)
        known, positions = recognise(self._distances_as_new, np.asarray(found.distances))
        p_values[known] = np.asarray(self.findings_.p_values)[positions]
        return np.log(np.maximum(p_values, np.finfo(float).tiny))

    def decision_function(self, X: ArrayLike) -> Vector:
        """Return `score_samples` minus `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """Return -1 for an outlier or a row without any value, and 1 for the others."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
