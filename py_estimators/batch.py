"""Many fits in one call."""

import numbers
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.labels import Flags, Labels
from py_estimators.core.random import RRandom

Fit = TypeVar("Fit")


class FailedFitsWarning(UserWarning):
    """Some tables of a batch could not be fitted."""


class Batch(Sequence[Fit]):
    """The results of `fit_each`.

    ``results[i]`` is the fit of the i-th table, and raises that table's error if it failed. Any field of the fits,
    such as ``results.covariance``, reads as all of theirs together:

    - Arrays and numbers are stacked along a new first axis. A failed fit's entries are NaN, or masked if the field is
      of integers or flags.
    - The fields of fits to DataFrames are joined as pandas joins the results of groups, without the failed ones.
    - Anything else gives a list, with None for a failed fit.

    Attributes
    ----------
    groups : pandas.Index or None
        The keys of a groupby or a mapping.
    errors : dict
        The exception of each failed fit, by its position.
    """

    def __init__(self, fits: list[Fit | None], errors: dict[int, Exception], groups: Labels) -> None:
        self._fits, self.errors, self.groups = fits, errors, groups

    @property
    def failed(self) -> Flags:
        """Whether each fit failed."""
        return np.isin(np.arange(len(self)), list(self.errors))

    def get_group(self, key: Hashable) -> Fit:
        """The fit of the group with this key."""
        if self.groups is None:
            raise InputError("the tables had no keys: use results[i]")
        return self[self.groups.get_loc(key)]

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[i] for i in range(len(self))[position]]
        if not isinstance(position, numbers.Integral):
            raise TypeError(f"a batch takes positions, not {position!r}: for a key, use get_group")
        position = range(len(self))[int(position)]
        if position in self.errors:
            raise InputError(self._failure(position)) from self.errors[position]
        return self._fits[position]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        values = {i: getattr(fit, name) for i, fit in enumerate(self._fits) if i not in self.errors}
        if all(hasattr(value, "iloc") for value in values.values()):
            return self._joined(values)
        if all(isinstance(value, np.ndarray | numbers.Number | np.bool_) for value in values.values()):
            return self._stacked(name, values)
        return [values.get(i) for i in range(len(self))]

    def __repr__(self) -> str:
        return f"A batch of {len(self)} fits, of which {len(self.errors)} failed"

    def _failure(self, position: int) -> str:
        table = f"table {position}" if self.groups is None else f"group {self.groups.tolist()[position]!r}"
        return f"the fit of {table} failed: {self.errors[position]}"

    def _stacked(self, name: str, values: dict[int, Any]) -> np.ndarray:
        if len({np.shape(value) for value in values.values()}) > 1:
            raise InputError(f"{name} differs in shape between the fits: read results[i].{name}")
        present = np.array(list(values.values()))
        if not self.errors:
            return present
        stack = np.ma.masked_all((len(self), *present.shape[1:]), present.dtype)
        stack[list(values)] = present
        if present.dtype.kind == "f":
            return stack.filled(np.nan)
        return stack

    def _joined(self, values: dict[int, Any]) -> Any:
        import pandas as pd

        keys = pd.Index(list(values)) if self.groups is None else self.groups[list(values)]
        first = next(iter(values))
        if values[first].ndim == 1 and values[first].index.is_(getattr(self._fits[first], "columns", None)):
            return pd.DataFrame(list(values.values()), index=keys)  # a value for each column, as in groupby.mean
        return pd.concat(values.values(), keys=keys)


def fit_each(estimator: Callable[..., Fit], tables: Any, /, **options: Any) -> Batch[Fit]:
    """Fit many tables, on all the threads that `set_threads` allows unless a trial shows that one is quicker.

    Each result is that of ``estimator(table, **options)``. An integer `seed` therefore starts every fit alike. An
    `RRandom` runs on from one fit to the next, as in a loop in R, so those fits take turns on one thread.

    Parameters
    ----------
    estimator : callable
        Any of the estimators or PCA functions, or your own function of a table.
    tables : ndarray of shape (count, n, p), iterable, mapping or pandas groupby
        The tables, which may differ in size. A groupby's key columns are left out of them.
    **options
        The estimator's keywords.

    Returns
    -------
    Batch
        ``results[i]`` is one fit, and ``results.covariance`` all of their covariances.

    Warns
    -----
    FailedFitsWarning
        If some fits fail; `Batch.errors` has the causes. If all fail, the first error is raised.

    Examples
    --------
    >>> import numpy as np
    >>> from py_estimators import mcd
    >>> results = fit_each(mcd, np.random.default_rng(0).normal(size=(20, 30, 3)), alpha=0.75)
    >>> results.covariance.shape, results[0].h
    ((20, 3, 3), 23)
    """
    if not callable(estimator):
        raise InputError(f"estimator must be a function such as mcd or ogk, not {type(estimator).__name__}")
    groups, tables = _listed(tables)
    if not tables:
        raise InputError("there are no tables to fit")
    errors: dict[int, Exception] = {}

    def fit(position: int) -> Fit | None:
        try:
            return estimator(tables[position], **options)
        except Exception as error:
            errors[position] = error
            return None

    keywords = getattr(estimator, "keywords", {}) | options  # functools.partial may hold the seed
    if isinstance(keywords.get("seed"), RRandom):
        fits = [fit(position) for position in range(len(tables))]
    else:
        fits = threads.run_fits(fit, range(len(tables)))
    if len(errors) == len(tables):
        raise errors[0]
    results = Batch(fits, dict(sorted(errors.items())), groups)
    if errors:
        message = f"{len(errors)} of {len(tables)} fits failed. First, {results._failure(min(errors))}"
        warnings.warn(message, FailedFitsWarning, stacklevel=2)
    return results


def _listed(tables: Any) -> tuple[Labels, list[Any]]:
    """The keys, if there are any, and the tables."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(tables, pandas.api.typing.DataFrameGroupBy | pandas.api.typing.SeriesGroupBy):
        return _groups(tables)
    if isinstance(tables, Mapping):
        import pandas as pd

        return pd.Index(list(tables)), list(tables.values())
    shape = getattr(tables, "shape", None)
    if not isinstance(tables, Iterable) or isinstance(tables, str) or (shape is not None and len(shape) != 3):
        given = type(tables).__name__ if shape is None else f"one of shape {shape}"
        raise InputError(f"tables must be a list of tables, a groupby or an array (count, n, p), not {given}")
    return None, list(tables)


def _groups(grouped: Any) -> tuple[Labels, list[Any]]:
    import pandas as pd

    pairs = list(grouped)
    keys = [key[0] if isinstance(key, tuple) and len(key) == 1 else key for key, _ in pairs]
    tables = [table for _, table in pairs]
    if (without_keys := grouped.shift(0)).ndim == 2:  # a transformation drops the key columns, which iteration keeps
        tables = [table.loc[:, table.columns.isin(without_keys.columns)] for table in tables]
    groups, names = pd.Index(keys), grouped.size().index.names
    if len(names) == groups.nlevels:
        groups = groups.set_names(names)
    return groups, tables
