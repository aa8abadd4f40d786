"""What all the classes share: scikit-learn's input checks, and parameters as a function's keywords.

Each class is a dataclass whose fields are its parameters, so that the generated `__init__` only stores them.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from py_estimators.core.labels import Matrix, with_labels
from py_estimators.core.random import RRandom

RandomState: TypeAlias = int | RRandom | np.random.RandomState | None


class Wrapper(BaseEstimator):
    """A class whose `fit` calls `_function`."""

    _function: ClassVar[Callable[..., Any]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # such rows are left out, with a warning
        return tags

    def _options(self, X: Matrix) -> dict[str, Any]:
        """The function's keywords."""
        options = self.get_params(deep=False)
        if "random_state" in options:
            options["seed"] = _seed(options.pop("random_state"))
        return options

    def _call(self, X: Matrix) -> Any:
        return type(self)._function(X, **self._options(X))

    def _rows(self, X: ArrayLike, *, fitting: bool) -> Matrix:
        if not fitting:
            check_is_fitted(self)
        if isinstance(X, np.ma.MaskedArray):  # scikit-learn would drop the mask
            X = np.ma.filled(X.astype(float), np.nan)
        # Checking an array costs about as much as a small fit.
        ready = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and min(X.shape) > 1
        checks = {"dtype": np.float64, "ensure_all_finite": False, "ensure_min_samples": 2 if fitting else 1}
        return validate_data(self, X, reset=fitting, skip_check_array=ready, **checks)

    def _training_rows(self, X: Any) -> Matrix:
        """A DataFrame stays one, so that the whole result and its plots have the labels."""
        rows = self._rows(X, fitting=True)
        return with_labels(rows, X.index, X.columns) if hasattr(X, "iloc") else rows


def _seed(random_state: RandomState) -> int | RRandom:
    if random_state is None:
        return 1
    if isinstance(random_state, RRandom):
        return random_state
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
