"""Turn a file or a DataFrame into the matrix that both languages get, with an account of what was left out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from harness.readers.files import ReadOptions, from_frame, open_file
from harness.readers.layout import SAMPLE_ROWS, Cells
from harness.readers.numbers import NumberReader, decimal_mark
from py_estimators import InputError

_LABEL_NAME = re.compile(r"(?i)|unnamed: 0|\.\.\.1|row[._ ]?names?|row|index|(.*[._ ])?id")
_DATE_NAME = re.compile(r"(?i)(.*[._ ])?(date|datetime|timestamp)")
_SUMMARY_LABEL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|mean|average")
_SUMMARY_ROWS = 6  # a mean is often followed by a standard deviation, a range and a count


@dataclass(frozen=True, kw_only=True)
class Table:
    """The complete rows of the chosen columns. `places` and `dropped` hold row numbers as the source counts them."""

    name: str
    values: np.ndarray
    columns: tuple[str, ...]
    labels: pd.Index
    label_column: str | None
    places: np.ndarray
    unit: str
    dropped: np.ndarray
    dropped_columns: dict[str, str]
    notes: tuple[str, ...]


def read_table(
    source: str | Path | pd.DataFrame | np.ndarray,
    *,
    columns: Sequence[str] | None = None,
    index: str | None = None,
    options: ReadOptions | None = None,
) -> Table:
    """Read every numeric column, or those in `columns`, with `index` as the rows' labels."""
    options = options or ReadOptions()
    columns = [columns] if isinstance(columns, str) else columns
    if isinstance(source, str | Path):
        name, cells = Path(source).name, open_file(Path(source), options)
    else:
        name, cells = "DataFrame", from_frame(pd.DataFrame(source), options.last_row)
    frame, places = _without_empty(cells, keep_rows=not isinstance(source, str | Path))
    index = _find(frame, index, "--index") if index is not None else _label_column(frame, columns or ())
    wanted = [_find(frame, column, "--columns") for column in columns or ()]
    if len(set(wanted)) < len(wanted):
        raise InputError("--columns names a column twice. Name each once.")

    reader = NumberReader(_mark(frame, cells, options), options.decimal is not None, places, cells.unit)
    read = {c: _numbers(c, frame[c], reader, bool(wanted)) for c in wanted or frame.columns if wanted or c != index}
    numbers = {column: values for column, values in read.items() if isinstance(values, np.ndarray)}
    left_out = {c: str(read.get(c, "not chosen")) for c in frame.columns if c not in numbers and c != index}
    if not numbers:
        raise InputError(f"{name} has no numeric column. Its columns are {_listed(frame.columns)}.")
    _refuse_summary_row(frame[[c for c in frame.columns if c not in numbers]], places, cells.unit)

    has_own_labels = not isinstance(frame.index, pd.RangeIndex) or not isinstance(source, str | Path)
    if index is None and not has_own_labels:
        index = next((c for c in left_out if read.get(c) == "text" and frame[c].is_unique), None)
        left_out.pop(index or "", None)
    labels = frame.index if has_own_labels else pd.RangeIndex(1, len(frame) + 1)
    if index is not None:
        labels = pd.Index(frame[index].astype("string").str.strip().fillna(""))

    values = np.column_stack(list(numbers.values()))
    complete = np.isfinite(values).all(axis=1)
    if not complete.any():
        emptiest = max(numbers, key=lambda column: np.isnan(numbers[column]).sum())
        raise InputError(f"No row is complete; {emptiest!r} lacks the most values. Leave it out with --columns.")
    counters = [column for column, x in numbers.items() if not wanted and _counts_rows(x)]
    return Table(
        name=name,
        values=values if complete.all() else values[complete],
        columns=tuple(numbers),
        labels=labels[complete],
        label_column=index,
        places=places[complete],
        unit=cells.unit,
        dropped=places[~complete],
        dropped_columns=left_out,
        notes=cells.notes + tuple(f"{c!r} counts the rows. If it is a label, give it as --index." for c in counters),
    )


def _counts_rows(column: np.ndarray) -> bool:
    return len(column) > 9 and bool(np.isfinite(column).all() and (np.diff(column) == 1).all())


def _without_empty(cells: Cells, *, keep_rows: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Drop blank rows and blank unnamed columns, and give every column a name of its own."""
    filled = cells.frame.notna().to_numpy()
    names = [str(name).strip() for name in cells.frame.columns]
    kept = [column for column, name in enumerate(names) if name or filled[:, column].any()]
    names = [names[column] or ("" if column == kept[0] else f"V{column + 1}") for column in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {repeated[0]!r}. Give each column a name of its own.")
    frame = cells.frame.iloc[:, kept].set_axis(names, axis=1)
    rows = filled.any(axis=1) | keep_rows
    if not rows.any():
        raise InputError("The table has no rows.")
    if rows.all():
        return frame, cells.places
    is_numbered = isinstance(frame.index, pd.RangeIndex)
    return frame[rows].reset_index(drop=True) if is_numbered else frame[rows], cells.places[rows]


def _find(frame: pd.DataFrame, name: str, option: str) -> str:
    name = str(name).strip()
    found = [c for c in frame.columns if c == name] or [c for c in frame.columns if c.casefold() == name.casefold()]
    if len(found) != 1:
        raise InputError(f"{option}: there is no column {name!r}. The columns are {_listed(frame.columns)}.")
    return found[0]


def _listed(names: pd.Index) -> str:
    return ", ".join(map(repr, names[:30])) + (", …" if len(names) > 30 else "")


def _label_column(frame: pd.DataFrame, wanted: Sequence[str]) -> str | None:
    """The first column, if it has no name or one such as "id"."""
    first = frame.columns[0]
    return first if _LABEL_NAME.fullmatch(first) and first not in wanted and frame.shape[1] > 1 else None


def _is_text(column: pd.Series) -> bool:
    if column.dtype == object:  # which can also hold lists or bytes
        return all(types.is_scalar(cell) and not isinstance(cell, bytes) for cell in column.dropna().iloc[:SAMPLE_ROWS])
    return types.is_string_dtype(column.dtype) and not isinstance(column.dtype, pd.CategoricalDtype)


def _mark(frame: pd.DataFrame, cells: Cells, options: ReadOptions) -> str:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {options.decimal!r}.")
    sample = (str(cell) for _, column in frame[:SAMPLE_ROWS].items() if _is_text(column) for cell in column)
    return options.decimal or decimal_mark(sample, point_is_usual=cells.separator != ";")


def _numbers(name: str, column: pd.Series, reader: NumberReader, required: bool) -> np.ndarray | str:
    """The column's numbers, or what it holds in their place."""
    if _DATE_NAME.fullmatch(name) and not required:  # dates are often saved as day counts or as 20240131
        return "dates, by its name"
    if _is_text(column):
        cells = pa.chunked_array(pa.array(column.astype("string[pyarrow]"))).cast(pa.string())
        values = reader.read(name, cells, required=required)
    elif types.is_any_real_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    elif required:
        raise InputError(f"Column {name!r} holds {column.dtype.name} values, not numbers. Take it out of --columns.")
    else:
        return f"{column.dtype.name} values"
    if values is None:
        return "text"
    return "empty" if np.isnan(values).all() and not required else values


def _refuse_summary_row(text: pd.DataFrame, places: np.ndarray, unit: str) -> None:
    first = max(1, len(places) - _SUMMARY_ROWS)
    for row, (_, column) in product(range(first, len(places)), text.items()):
        label = str(column.iloc[row]).strip()
        if _SUMMARY_LABEL.fullmatch(label) and (column == column.iloc[row]).sum() == 1:
            raise InputError(
                f"{unit.capitalize()} {places[row]} is labelled {label!r}, so it looks like a summary of the others. "
                f"Give --last-row {places[row - 1]} to end the table above it, or relabel it if it is an observation."
            )
