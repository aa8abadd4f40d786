"""Turn a file or a DataFrame into the matrix that both languages get, with an account of what was left out."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harness.readers import doubts, roles
from harness.readers.cells import Cells, Column, as_labels, empty_cells, from_frame
from harness.readers.columns import TEXT, Sorting, sort_columns
from harness.readers.files import open_file
from harness.readers.options import ReadOptions, listed
from py_estimators import InputError

_LABEL_NAME = re.compile(r"(?i)|unnamed: 0|\.\.\.1|row[._ ]?names?|row|index|(.*[._ ])?id")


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
    """Read every column of measurements, or those in `columns`, with `index` as the rows' labels."""
    options = options or ReadOptions()
    name, cells = _open(source, options)
    named = _by_name(cells)
    chosen = _find_all(named, [columns] if isinstance(columns, str) else columns or (), "--columns")
    dropped = _find_all(named, options.drop, "--drop")
    required = dict.fromkeys([*chosen, *_find_all(named, options.keep, "--keep")])
    label_column = _first_if_labels(named, required) if index is None else _find(named, index, "--index")

    offered = required if chosen else [column for column in named if column != label_column]
    wanted = {column: named[column] for column in offered if column not in dropped}
    if isinstance(source, np.ndarray):  # its columns have no names to go by
        required = dict.fromkeys(wanted)
    sorting = sort_columns(wanted, required, cells, options)
    if not sorting.numbers:
        raise doubts.nothing_to_fit(name, list(named), sorting.by_role, options)
    others = {column: content for column, content in named.items() if column not in sorting.numbers}
    doubts.refuse_summary_row(others.values(), cells)
    if index is None:
        label_column = _best_labels(label_column, others, sorting, cells)

    fitted = tuple(sorting.numbers)
    values = np.stack(list(sorting.numbers.values()), axis=1, dtype=float)
    complete = np.isfinite(values).all(axis=1)
    if not complete.any():
        raise doubts.no_complete_row(values, fitted, options)
    if not complete.all():
        values = values[complete]
    notes = [*cells.notes, *doubts.notes_on_missing_codes(values, fitted, options)]
    if sorting.by_role:
        notes.append(doubts.how_to_keep(sorting.by_role, options))
    notes += doubts.notes_on_columns(sorting.numbers, cells, options)
    return Table(
        name=name,
        values=values,
        columns=fitted,
        labels=_row_labels(cells, named, label_column, as_written=index is not None)[complete],
        label_column=label_column,
        places=cells.places[complete],
        unit=cells.unit,
        dropped=cells.places[~complete],
        dropped_columns={
            column: sorting.left_out.get(column, "not chosen") for column in others if column != label_column
        },
        notes=tuple(notes),
    )


def _open(source: str | Path | pd.DataFrame | np.ndarray, options: ReadOptions) -> tuple[str, Cells]:
    """The source's name, and the rows to read. A file's blank rows are not rows at all."""
    if isinstance(source, str | Path):
        name = Path(source).name
        cells = open_file(Path(source), options)
        cells = cells.with_rows(options.includes(cells.places) & ~cells.blank_rows())
    else:
        name, cells = "DataFrame", from_frame(pd.DataFrame(source), numbered_rows_are_labels=True)
        cells = cells.with_rows(options.includes(cells.places))
    if not len(cells.places) or not cells.names:
        raise InputError(f"{name} has no rows of data.")
    return name, cells


def _by_name(cells: Cells) -> dict[str, Column]:
    """The columns, without the blank unnamed ones. Only the first may stay unnamed."""
    names: list[str] = []
    columns = []
    for place, (name, column) in enumerate(zip(map(str.strip, cells.names), cells.columns, strict=True)):
        if not name and empty_cells(column).all():
            continue
        if not name and names:
            name = f"V{place + 1}"
        names.append(name)
        columns.append(column)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {repeated[0]!r}. Give each column a name of its own.")
    return dict(zip(names, columns, strict=True))


def _find(named: Mapping[str, Column], name: str, option: str) -> str:
    name = str(name).strip()
    if name in named:
        return name
    found = [column for column in named if column.casefold() == name.casefold()]
    if len(found) != 1:
        raise InputError(f"{option}: there is no column {name!r}. The columns are {listed(list(named))}.")
    return found[0]


def _find_all(named: Mapping[str, Column], names: Sequence[str], option: str) -> Collection[str]:
    found = dict.fromkeys(_find(named, name, option) for name in names)
    if len(found) < len(names):
        raise InputError(f"{option} names a column twice. Name each once.")
    return found


def _first_if_labels(named: Mapping[str, Column], required: Collection[str]) -> str | None:
    """The first column, if it has no name or one such as "id"."""
    first = next(iter(named), "")
    if len(named) > 1 and _LABEL_NAME.fullmatch(first) and first not in required:
        return first
    return None


def _best_labels(first: str | None, unfitted: Mapping[str, Column], sorting: Sorting, cells: Cells) -> str | None:
    """The column that best tells the rows apart, or None for the source's own labels or the rows' numbers.

    `first` is the first column, if its name is that of labels.
    """
    if first is not None:
        if as_labels(unfitted[first]).is_unique:
            return first
        sorting.left_out[first] = roles.IDENTIFIER
    if cells.labels is not None:
        return None
    for kinds in ((TEXT, roles.IDENTIFIER), (roles.COUNTER,)):
        for name, column in unfitted.items():
            if sorting.left_out.get(name) in kinds and as_labels(column).is_unique:
                return name
    return first if first is not None and as_labels(unfitted[first]).nunique() > 1 else None


def _row_labels(cells: Cells, named: Mapping[str, Column], label_column: str | None, *, as_written: bool) -> pd.Index:
    if label_column is not None:
        labels = as_labels(named[label_column])
        return labels if as_written else _told_apart(labels, cells.places, cells.unit)
    if cells.labels is not None:
        return cells.labels
    return pd.RangeIndex(1, len(cells.places) + 1)


def _told_apart(labels: pd.Index, places: np.ndarray, unit: str) -> pd.Index:
    """A label that several rows share gets each row's number, as in "S3 (line 12)"."""
    if labels.is_unique:
        return labels
    numbered = labels + f" ({unit} " + pd.Index(places).astype("string") + ")"
    return labels.where(~labels.duplicated(keep=False), numbered.str.strip())
