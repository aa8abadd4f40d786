"""A table whose columns are not yet interpreted.

It is a plain list of arrays, since a DataFrame spends more on each of 50,000 columns than on its values.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

# Text, with null for an empty cell; numbers; or anything else, such as dates and factors.
Column: TypeAlias = pa.ChunkedArray | np.ndarray | pd.Series

_SAMPLE = 200  # cells that show what a column of Python objects holds


@dataclass(frozen=True, kw_only=True)
class Cells:
    """`places` holds each row's number as its file counts it, and `labels` the source's own row labels.

    `coded` has the values that the file gives labels for, by column, and `dates` the columns that it declares as dates
    or times. `limits` has the cells of a row of detection limits.
    """

    names: list[str]
    columns: list[Column]
    places: np.ndarray
    labels: pd.Index | None = None
    unit: str = "row"
    separator: str | None = None
    coded: Mapping[str, Collection[float]] = field(default_factory=dict)
    dates: frozenset[str] = frozenset()
    limits: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def with_rows(self, chosen: np.ndarray) -> Self:
        if chosen.all():
            return self
        columns = [cells_at(column, chosen) for column in self.columns]
        labels = None if self.labels is None else self.labels[chosen]
        return replace(self, columns=columns, places=self.places[chosen], labels=labels)

    def blank_rows(self) -> np.ndarray:
        blank = np.ones(len(self.places), bool)
        for column in self.columns:
            blank &= empty_cells(column)
            if not blank.any():
                break
        return blank


def is_text(column: Column) -> bool:
    return isinstance(column, pa.ChunkedArray)


def cells_at(column: Column, chosen: np.ndarray) -> Column:
    """The cells of the rows that a mask chooses."""
    return column.filter(chosen) if isinstance(column, pa.ChunkedArray) else column[chosen]


def empty_cells(column: Column) -> np.ndarray:
    if isinstance(column, pa.ChunkedArray):
        return column.is_null().to_numpy()
    return np.asarray(pd.isna(column))


def text_from(column: Column, first: int) -> list[str]:
    """The cells from this row on, if they can hold words."""
    if isinstance(column, np.ndarray):
        return []
    cells = column[first:].to_pylist() if isinstance(column, pa.ChunkedArray) else column.iloc[first:]
    return [str(cell).strip() for cell in cells]


def as_labels(column: Column) -> pd.Index:
    series = column.to_pandas() if isinstance(column, pa.ChunkedArray) else pd.Series(column)
    if types.is_float_dtype(series.dtype):  # SPSS and R store whole numbers so too
        return pd.Index(series.astype("string").str.removesuffix(".0").fillna(""))
    return pd.Index(series.astype("string").str.strip().fillna(""))


def from_frame(frame: pd.DataFrame, *, numbered_rows_are_labels: bool = False) -> Cells:
    positions_by_type: dict[object, list[int]] = {}
    for position, dtype in enumerate(frame.dtypes):
        positions_by_type.setdefault(dtype, []).append(position)
    columns: dict[int, Column] = {}
    for dtype, positions in positions_by_type.items():
        part = frame.iloc[:, positions]
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
            columns.update(zip(positions, part.to_numpy().T, strict=True))
        else:
            columns.update(zip(positions, (_column(series) for _, series in part.items()), strict=True))
    has_labels = numbered_rows_are_labels or not isinstance(frame.index, pd.RangeIndex)
    return Cells(
        names=[str(name) for name in frame.columns],
        columns=[columns[position] for position in sorted(columns)],
        places=np.arange(1, len(frame) + 1),
        labels=frame.index if has_labels else None,
    )


def _column(series: pd.Series) -> Column:
    if _holds_text(series):
        return pa.chunked_array(pa.array(series.astype("string[pyarrow]"))).cast(pa.string())
    if types.is_integer_dtype(series.dtype) and not series.hasnans:  # long identifiers keep their digits
        return np.array(series.tolist())
    if types.is_any_real_numeric_dtype(series.dtype):
        return series.to_numpy(dtype=float, na_value=np.nan)
    return series


def _holds_text(series: pd.Series) -> bool:
    if series.dtype == object:  # which can also hold lists or bytes
        return all(types.is_scalar(cell) and not isinstance(cell, bytes) for cell in series.dropna().iloc[:_SAMPLE])
    return types.is_string_dtype(series.dtype) and not isinstance(series.dtype, pd.CategoricalDtype)
