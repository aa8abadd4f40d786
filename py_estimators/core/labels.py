"""Array fields of frozen results: read-only, labelled like the input, and computed when first read."""

import dataclasses
import functools
import inspect
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

# The types of fields. Those with axes are Series and DataFrames if the input had labels.
Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.intp]
Labels: TypeAlias = "pd.Index | None"


class Field:
    """A dataclass field that holds an array or a function that makes one.

    Each axis names the attribute with its labels. If the result has them, the field reads as a Series or DataFrame:
    a new one each time, because pandas' in-place operators change even one whose values are read-only.
    """

    def __init__(self, axes: tuple[str, ...], default: Any) -> None:
        self.axes, self.default = axes, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, result: Any, value: Any) -> None:
        result.__dict__[self.name] = value

    def __get__(self, result: Any, owner: type | None = None) -> Any:
        if result is None:
            return self.default  # for a required field, that is what tells `dataclass` of no default
        value = stored(result, self.name)
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
            value = with_labels(value, *(getattr(result, axis) for axis in self.axes))
        return value


def stored(result: Any, name: str) -> Any:
    """A field's value without labels, computed now if it was not yet."""
    if callable(value := result.__dict__[name]):
        value = result.__dict__[name] = value()
    return value


def field(*axes: str, default: Any = dataclasses.MISSING) -> Any:
    return Field(axes, default)


def axes_of(result: Any) -> dict[str, tuple[str, ...]]:
    """The axes of each array field."""
    members = {name: inspect.getattr_static(type(result), name, None) for name in vars(result)}
    return {name: member.axes for name, member in members.items() if isinstance(member, Field)}


def with_labels(values: np.ndarray, *labels: Any) -> Any:
    """A Series or DataFrame if the first axis has labels, else the array."""
    if not labels or labels[0] is None:
        return values
    import pandas as pd

    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, *labels, copy=False)


def labels_of(matrix: Any) -> tuple[Any, Any]:
    """The row and column labels of a DataFrame, and None for both of anything else."""
    return (matrix.index, matrix.columns) if hasattr(matrix, "iloc") and matrix.ndim == 2 else (None, None)


@functools.cache
def _fields_of(kind: Any) -> tuple[frozenset[str], dict[str, Any]]:
    """The names of a dataclass's fields, and the defaults of those that have one."""
    fields = dataclasses.fields(kind)
    defaults = {each.name: each.default for each in fields if each.default is not dataclasses.MISSING}
    return frozenset(each.name for each in fields), defaults


class Result:
    """Base of the frozen results: pickles as its values, and prints as its summary."""

    @classmethod
    def _of(cls, fields: dict[str, Any], **more: Any) -> Self:
        """As the constructor, whose setting of each frozen field in turn takes longer than a small fit's arithmetic."""
        names, defaults = _fields_of(cls)  # type: ignore[arg-type]
        values = {**defaults, **fields, **more}
        if values.keys() != names:
            raise TypeError(f"{cls.__name__} lacks or does not take {', '.join(sorted(values.keys() ^ names))}")
        result = object.__new__(cls)
        object.__setattr__(result, "__dict__", values)
        return result

    def _with(self, **changes: Any) -> Self:
        """A copy with some fields changed. `dataclasses.replace` would compute the lazy ones and store their labels."""
        return self._of(self.__dict__, **changes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: stored(self, name) for name in self.__dict__}

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """A readable account of the result."""
        raise NotImplementedError


def shown_part(whole: bool) -> dict[str, Any]:
    """How much of a table to show, as pandas' keywords."""
    return {} if whole else {"max_rows": 20, "max_cols": 10}


def table(values: Any, rows: Any = None, columns: Any = None, *, whole: bool = False) -> str:
    """A matrix as aligned text, cut if it is large and not wanted `whole`."""
    import pandas as pd

    frame = pd.DataFrame(np.asarray(values), rows, columns)
    return frame.to_string(float_format="{:.4g}".format, **shown_part(whole))
