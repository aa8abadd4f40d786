"""Array fields of frozen results: read-only, labelled like the input, and computed when first read."""

import dataclasses
from typing import Any

import numpy as np


class Field:
    """A dataclass field that holds an array or a function that makes one.

    Each axis names the attribute with its labels. If the result has them, the field reads as a Series or DataFrame.
    """

    def __init__(self, *axes: str) -> None:
        self.axes = axes

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, result: Any, value: Any) -> None:
        result.__dict__[self.name] = value

    def __get__(self, result: Any, owner: type | None = None) -> Any:
        if result is None:
            return None  # the field's default
        value = result.__dict__[self.name]
        if callable(value):
            value = value()
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
            value = with_labels(value, *(getattr(result, axis) for axis in self.axes))
        result.__dict__[self.name] = value
        return value


def field(*axes: str) -> Any:
    return Field(*axes)


def with_labels(values: np.ndarray, *labels: Any) -> Any:
    """A Series or DataFrame if the first axis has labels, else the array."""
    if not labels or labels[0] is None:
        return values
    import pandas as pd

    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, *labels, copy=False)


class Result:
    """Base of the frozen results: pickles as its values, and prints as its summary."""

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in dataclasses.fields(self)}  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """A readable account of the result."""
        raise NotImplementedError


def table(values: Any, rows: Any = None, columns: Any = None) -> str:
    """A matrix as aligned text, cut if it is large."""
    import pandas as pd

    frame = pd.DataFrame(np.asarray(values), rows, columns)
    return frame.to_string(float_format="{:.4g}".format, max_rows=20, max_cols=10)
