"""Many fits in one call."""

import inspect
import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.grouping import keyed_tables
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import warn
from py_estimators.core.labels import Flags, Labels, Positions
from py_estimators.core.random import RRandom
from py_estimators.covariance.stacked import StackedFits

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

    The methods of a fit, such as `save`, are not those of the batch. `outlier_test` takes a whole batch.

    Attributes
    ----------
    groups : pandas.Index or None
        The keys of a groupby or a mapping, or the dates of rolling windows, with those of the failed fits.
    errors : dict
        The exception of each failed fit, by its position.
    warnings : dict
        The list of warnings of each fit that gave any, by its position.
    """

    def __init__(
        self,
        fits: list[Fit | None],
        stacked: StackedFits | None,
        errors: dict[int, Exception],
        groups: Labels,
        warnings: dict[int, list[Warning]],
    ) -> None:
        """`fits` has None for those that failed, and for the `stacked` ones until they are asked for."""
        self._fits, self._stacked, self.errors, self.groups, self.warnings = fits, stacked, errors, groups, warnings

    @property
    def failed(self) -> Flags:
        """Whether each fit failed."""
        return np.isin(np.arange(len(self)), list(self.errors))

    def get_group(self, key: Hashable) -> Fit:
        """The fit of the group with this key."""
        if self.groups is None:
            raise InputError("the tables had no keys: use results[i]")
        positions = np.arange(len(self))[self.groups.get_loc(key)]
        if positions.size != 1:
            raise InputError(f"{positions.size} tables have the key {key!r}: use results[i]")
        return self[positions.item()]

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
        return self._fit(position)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._stacked and (arrays := self._stacked.arrays(name)):
            others = self._values(name, self._stacked.left)
            if all(map(_is_numeric, others.values())):
                return self._as_array(name, arrays, others)
        values = self._values(name, range(len(self)))
        if any(map(inspect.ismethod, values.values())):
            raise AttributeError(f"a batch has no {name}: call it on one fit, as in results[i].{name}(...)")
        if all(hasattr(value, "iloc") for value in values.values()):
            return self._joined(values)
        if all(map(_is_numeric, values.values())):
            return self._as_array(name, [], values)
        return [values.get(i) for i in range(len(self))]

    def __repr__(self) -> str:
        return f"A batch of {len(self)} fits, of which {len(self.errors)} failed"

    def _fit(self, position: int) -> Any:
        if self._fits[position] is None and self._stacked and position in self._stacked:
            self._fits[position] = self._stacked[position]
        return self._fits[position]

    def _values(self, name: str, positions: Iterable[int]) -> dict[int, Any]:
        return {i: getattr(self._fit(i), name) for i in positions if i not in self.errors}

    def _name(self, position: int) -> str:
        if self.groups is None:
            return f"table {position}"
        key = self.groups.tolist()[position]
        return f"group {key!r}" if isinstance(key, str) else f"group {key}"

    def _failure(self, position: int) -> str:
        return f"the fit of {self._name(position)} failed: {self.errors[position]}"

    def _warn_once_of_each_kind(self) -> None:
        kinds: dict[type[Warning], dict[int, Warning]] = {}
        for position, given in self.warnings.items():
            for warning in given:
                kinds.setdefault(type(warning), {}).setdefault(position, warning)
        for kind, given_by in kinds.items():
            first = min(given_by)
            warn(f"{len(given_by)} of {len(self)} fits warned. First, {self._name(first)}: {given_by[first]}", kind)

    def _as_array(self, name: str, arrays: list[tuple[Positions, np.ndarray]], values: dict[int, Any]) -> np.ndarray:
        """One array, from the arrays of the fits at some positions and the values of single fits."""
        if len({array.shape[1:] for _, array in arrays} | set(map(np.shape, values.values()))) > 1:
            raise InputError(f"{name} differs in shape between the fits: read results[i].{name}")
        if values:
            arrays = [*arrays, (np.array(list(values)), np.array(list(values.values())))]
        kind = np.result_type(*{array.dtype for _, array in arrays})
        stack: Any = (np.ma.masked_all if self.errors else np.empty)((len(self), *arrays[0][1].shape[1:]), kind)
        for positions, array in arrays:
            stack[positions] = array
        return stack.filled(np.nan) if self.errors and kind.kind == "f" else stack

    def _joined(self, values: dict[int, Any]) -> Any:
        import pandas as pd

        keys = pd.Index(list(values)) if self.groups is None else self.groups[list(values)]
        first = next(iter(values))
        if values[first].ndim == 1 and values[first].index.is_(getattr(self._fit(first), "columns", None)):
            return pd.DataFrame(list(values.values()), index=keys)  # a value for each column, as in groupby.mean
        return pd.concat(values.values(), keys=keys)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | numbers.Number | np.bool_)


def fit_each(estimator: Callable[..., Fit], tables: Any, /, **options: Any) -> Batch[Fit]:
    """Fit many tables, on all the threads that `set_threads` allows unless a trial shows that one is quicker.

    Each result is that of ``estimator(table, **options)``. An integer `seed` therefore starts every fit alike. An
    `RRandom` runs on from one fit to the next, as in a loop in R, so those fits take turns on one thread.

    `mcd`, `ogk` and `olive_hawkins` fit small tables of one shape together, which is several times faster than a loop.

    Parameters
    ----------
    estimator : callable
        Any of the estimators or PCA functions, or your own function of a table.
    tables : ndarray of shape (count, n, p), iterable, mapping, groupby or rolling windows
        The tables, which may differ in size. The key columns of a pandas or polars groupby are left out of them. Of
        pandas' ``frame.rolling(...)``, the full windows are fitted, or those of `min_periods` rows if that is given.
        Each is keyed by its date, as a rolling mean is.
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
    Warning
        Once for each kind that the fits give, such as `DroppedRowsWarning`; `Batch.warnings` has them all.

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
    groups, tables = keyed_tables(tables)
    if not len(tables):
        raise InputError("there are no tables to fit")
    keywords = getattr(estimator, "keywords", {}) | options  # functools.partial may hold the seed
    in_turn = isinstance(keywords.get("seed"), RRandom)
    stacked = None if in_turn else StackedFits(partial(estimator, **options), tables)
    return _batch_of(lambda i: estimator(tables[i], **options), len(tables), groups, {}, in_turn, stacked)


def apply_to_each(function: Callable[[Any], Fit], batch: Batch[Any]) -> Batch[Fit]:
    """A function of each fit, under the same keys. Those that failed stay failed."""
    return _batch_of(lambda position: function(batch[position]), len(batch), batch.groups, batch.errors, in_turn=True)


def _batch_of(
    make: Callable[[int], Fit],
    count: int,
    groups: Labels,
    known_errors: dict[int, Exception],
    in_turn: bool,
    stacked: StackedFits | None = None,
) -> Batch[Fit]:
    """Make each result that is neither stacked nor known to fail, and then give one warning of each kind."""
    errors: dict[int, Exception] = {}
    warned: dict[int, list[Warning]] = {}

    def attempt(position: int) -> Fit | None:
        if position in known_errors:
            return None
        try:
            with holding_warnings() as held:
                result = make(position)
        except Exception as error:
            errors[position] = error
            return None
        if held:
            warned[position] = held
        return result

    left = stacked.left if stacked else range(count)
    fits: list[Fit | None] = [None] * count
    for position, fit in zip(left, map(attempt, left) if in_turn else threads.run_fits(attempt, left), strict=True):
        fits[position] = fit
    if len(errors) + len(known_errors) == count:
        raise errors[min(errors)]
    results = Batch(fits, stacked, dict(sorted((errors | known_errors).items())), groups, dict(sorted(warned.items())))
    if errors:
        warn(f"{len(errors)} of {count} fits failed. First, {results._failure(min(errors))}", FailedFitsWarning)
    results._warn_once_of_each_kind()
    return results
