"""Numbers of which each table has one, so that the text of a fit serves one table and a stack of them alike.

For one table such a number is a scalar. For a stack it is an array of shape (count, 1), which broadcasts against each
table's vectors. A stack follows only the usual path of a fit: `is_irregular` guards every other branch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

PerTable = Any


class IrregularTablesError(Exception):
    """The tables of a stack that `which` flags, or all of them, must be fitted one at a time."""

    def __init__(self, which: np.ndarray | bool = True) -> None:
        self.which = which


def is_irregular(condition: PerTable) -> bool:
    """The condition, for one table. For a stack it is false, since the tables that meet it are turned away."""
    if not isinstance(condition, np.ndarray):
        return condition
    if condition.any():
        raise IrregularTablesError(condition[:, 0])
    return False


def holds_for_any(condition: PerTable) -> bool:
    return bool(condition.any()) if isinstance(condition, np.ndarray) else condition


def choose(condition: PerTable, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def least(vector: np.ndarray) -> PerTable:
    return vector[vector.argmin()] if vector.ndim == 1 else _transposed(vector).min(axis=0)[:, None]


def greatest(vector: np.ndarray) -> PerTable:
    return vector[vector.argmax()] if vector.ndim == 1 else _transposed(vector).max(axis=0)[:, None]


def _transposed(vectors: np.ndarray) -> np.ndarray:
    """NumPy reduces a few long rows many times faster than many short ones."""
    return np.ascontiguousarray(vectors.T)


def total(vector: np.ndarray) -> PerTable:
    return float(vector.sum()) if vector.ndim == 1 else vector.sum(axis=1, keepdims=True)


def count_of(flags: np.ndarray) -> PerTable:
    return np.count_nonzero(flags) if flags.ndim == 1 else flags.sum(axis=1, keepdims=True)


def mapped(function: Callable[[float], float], number: PerTable) -> PerTable:
    """A function of one float, of each table's number."""
    if not isinstance(number, np.ndarray):
        return function(number)
    distinct, places = np.unique(number.ravel(), return_inverse=True)
    return np.array([function(each) for each in distinct.tolist()])[places, None]
