"""Fitting many small tables at once, in stacks, with the very bits of fitting each by itself."""

import contextlib
import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.group import ALL_SEARCHED_UP_TO
from py_estimators.core.inputs import MAX_COLUMNS, as_table
from py_estimators.core.labels import Labels, Positions
from py_estimators.core.linalg import SMALL
from py_estimators.core.per_table import IrregularTablesError
from py_estimators.core.stack import StackedSample
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.covariance.ogk import ogk
from py_estimators.covariance.olive_hawkins import olive_hawkins
from py_estimators.kernels.buffers import Doubles

Fit = TypeVar("Fit")
Tables = Sequence[Any] | np.ndarray

FEWEST_TABLES = 8  # of a stack
_CELLS = 60_000  # of a stack, so that its stages find it in the cache


class _Fitted(NamedTuple):
    """One stack's estimates. The fields of `kind` have a first axis for the tables, as `per_table` describes."""

    kind: type[Estimate]
    fields: dict[str, Any]
    positions: Positions  # of its tables among all
    is_final: np.ndarray  # or else the table needs a fit of its own


class StackedFits:
    """The fits of those tables that could be fitted in stacks. A result is built when it is asked for.

    The others are left to the caller: those of another estimator, and those that are large, incomplete, alone in their
    shape, or irregular in any way, such as by a tied column or a group of outliers that the fit accepts.
    """

    def __init__(self, estimator: Callable[[Any], Any], tables: Tables) -> None:
        self._labels: dict[int, tuple[Labels, Labels]] = {}
        self._stacks: list[_Fitted] = []
        function = partial(estimator)  # which unwraps another partial, such as one with options
        if function.func in (mcd, ogk, olive_hawkins) and not function.args and len(tables) >= FEWEST_TABLES:
            pieces = [piece for same in self._by_shape(tables) for piece in _pieces(*same)]
            self._stacks = [stack for stack in threads.run(lambda piece: _fit(function, *piece), pieces) if stack]
        self._places = np.full((len(tables), 2), -1)  # which stack, and where in it
        for number, stack in enumerate(self._stacks):
            final = np.flatnonzero(stack.is_final)
            self._places[stack.positions[final], 0] = number
            self._places[stack.positions[final], 1] = final

    def __contains__(self, position: int) -> bool:
        return self._places[position, 0] >= 0

    def __getitem__(self, position: int) -> Any:
        number, place = self._places[position].tolist()
        stack, (columns, index) = self._stacks[number], self._labels.get(position, (None, None))
        fields = {name: _of_table(value, place) for name, value in stack.fields.items()}
        return stack.kind._of(fields, columns=columns, index=index)

    @property
    def left(self) -> list[int]:
        """The positions of the tables that were not fitted."""
        return np.flatnonzero(self._places[:, 0] < 0).tolist()

    def arrays(self, name: str) -> list[tuple[Positions, np.ndarray]] | None:
        """Each stack's positions and its values of a field, if those are plain arrays that need no results built."""
        if self._labels or not self._stacks:
            return None
        pieces = []
        for stack in self._stacks:
            values: Any = stack.fields.get(name)
            if not _is_per_table(values) or values.dtype.kind not in "fib":
                return None
            pieces.append((stack.positions[stack.is_final], _without_unit_axis(values)[stack.is_final]))
        return pieces

    def _by_shape(self, tables: Tables) -> list[tuple[Positions, Tables]]:
        """The positions and the values of the small tables of each shape."""
        if type(tables) is np.ndarray and tables.dtype == np.float64:
            return [(np.arange(len(tables)), tables)] if is_small(tables.shape[1:]) else []
        shapes: dict[tuple[int, ...], dict[int, Doubles]] = defaultdict(dict)
        for position, table in enumerate(tables):
            if is_small(getattr(table, "shape", ())):
                with contextlib.suppress(InputError):  # the table's own fit will raise it
                    values, columns, index = as_table(table, MAX_COLUMNS, fitting=True)
                    shapes[values.shape][position] = values
                    if columns is not None:
                        self._labels[position] = columns, index
        return [(np.array(list(same)), list(same.values())) for same in shapes.values()]


def fits_on_demand(estimator: Callable[[Doubles], Fit], tables: list[Doubles]) -> list[Callable[[], Fit]]:
    """For each table, a function that gives its fit or raises its error."""
    stacked = StackedFits(estimator, tables)
    return [
        partial(stacked.__getitem__, position) if position in stacked else partial(estimator, table)
        for position, table in enumerate(tables)
    ]


def is_small(shape: tuple[int, ...]) -> bool:
    """A larger table gains little, and its fit may be cut into pieces or use a sample of its rows."""
    return len(shape) == 2 and 1 < shape[0] <= ALL_SEARCHED_UP_TO and 1 < shape[1] <= SMALL


def _pieces(positions: Positions, tables: Tables) -> list[tuple[Positions, Tables]]:
    """Stacks of even size, and as many for each thread."""
    workers, cells = threads.get_threads(), len(tables) * tables[0].size
    count = min(math.ceil(cells / _CELLS / workers) * workers, len(tables) // FEWEST_TABLES)
    edges = np.linspace(0, len(tables), count + 1).astype(int)
    return [(positions[start:stop], tables[start:stop]) for start, stop in pairwise(edges)]


def _fit(function: Callable[[Any], Estimate], positions: Positions, tables: Tables) -> _Fitted | None:
    """Fit a stack, and start again without the tables that it turns away."""
    values = np.asarray(tables)  # only now, since a copy of all rolling windows at once could fill the memory
    is_regular = np.isfinite(values).all(axis=(1, 2))
    while is_regular.any():
        if not is_regular.all():
            positions, values = positions[is_regular], values[is_regular]
        try:
            estimate = function(sample := StackedSample(values))
        except IrregularTablesError as irregular:
            is_regular = ~np.broadcast_to(irregular.which, len(values))
        except (InputError, TypeError):  # of the options or the shape, which each table's own fit will raise
            break
        else:
            return _Fitted(type(estimate), vars(estimate), positions, ~sample.doubtful)
    return None


def _is_per_table(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 1


def _without_unit_axis(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values


def _of_table(value: Any, place: int) -> Any:
    """One table's part of a stack's field."""
    if _is_per_table(value):
        return value.item(place) if value.shape[1] == 1 else value[place]
    if isinstance(value, Factors):
        return Factors(*(_of_table(getattr(value, each.name), place) for each in dataclasses.fields(value)))
    if isinstance(value, partial):  # a field that is computed when it is first read
        arguments = (_of_table(argument, place) for argument in value.args)
        return partial(value.func, *arguments, **_of_table(value.keywords, place))
    if isinstance(value, dict):
        return {name: _of_table(each, place) for name, each in value.items()}
    return value
