"""Turn a file or a DataFrame into the matrix that both languages get, with an account of what was left out."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from harness.readers import compositions, doubts, orientation, roles
from harness.readers.cells import Cells, Column, as_labels, cells_at, empty_cells, from_frame
from harness.readers.columns import TEXT, Sorting, sort_columns
from harness.readers.files import open_file
from harness.readers.limits import notes_on_limits
from harness.readers.options import ReadOptions, listed
from py_estimators import InputError

_LABEL_NAME = re.compile(r"(?i)|unnamed: 0|\.\.\.1|row[._ ]?names?|row|index|(.*[._ ])?id")


@dataclass(frozen=True, kw_only=True)
class Table:
    """The chosen columns of a source. `places` and `dropped` hold row numbers as the source counts them.

    `dropped` are the rows left out as incomplete, and `gaps` says how many of those lack each column. `unfitted` has
    the source's other columns, for the rows kept; `as_text` reads one. `dropped_columns` says why each is not fitted.
    `by` is the one of them that was named as the rows' groups. `suggestions` are those `notes` that advise reading
    the source as another kind of table.
    """

    name: str
    values: np.ndarray
    columns: tuple[str, ...]
    labels: pd.Index
    label_column: str | None
    places: np.ndarray
    unit: str
    dropped_columns: dict[str, str]
    notes: tuple[str, ...]
    dropped: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    gaps: Mapping[str, int] = field(default_factory=dict)
    unfitted: Mapping[str, Column] = field(default_factory=dict)
    by: str | None = None
    suggestions: tuple[str, ...] = ()

    @property
    def is_wide(self) -> bool:
        return len(self.columns) >= len(self.values)

    def as_text(self, column: str, option: str = "--by") -> pd.Index:
        """An unfitted column's cells, with "" for an empty one. A refusal names the `option` that asked for it."""
        return as_labels(self.unfitted[_find(self.unfitted, column, option)])

    def with_rows(self, chosen: np.ndarray) -> Self:
        """The rows that a mask chooses."""
        unfitted = {name: cells_at(column, chosen) for name, column in self.unfitted.items()}
        return replace(
            self, values=self.values[chosen], labels=self.labels[chosen], places=self.places[chosen], unfitted=unfitted
        )

    def complete(self) -> Self:
        """The table less its incomplete rows."""
        is_gap = ~np.isfinite(self.values)
        if not is_gap.any():
            return self
        is_incomplete = is_gap.any(axis=1)
        gaps = {name: int(count) for name, count in zip(self.columns, is_gap.sum(axis=0), strict=True) if count}
        return replace(self.with_rows(~is_incomplete), dropped=self.places[is_incomplete], gaps=gaps)


def read_table(
    source: str | Path | pd.DataFrame | np.ndarray,
    *,
    columns: Sequence[str] | None = None,
    index: str | None = None,
    options: ReadOptions | None = None,
) -> Table:
    """Read every column of measurements, or those in `columns`, with `index` as the rows' labels.

    Rows and columns are chosen as they stand in the source. Then the table is transposed, and then turned into
    log-ratios, if the options say so.
    """
    options = options or ReadOptions()
    name, cells = _open(source, options)
    table = _as_in_source(name, cells, columns, index, options, is_array=isinstance(source, np.ndarray))
    if options.transpose or options.compositional or not options.keep_incomplete:
        table = complete_rows(table, options)
    if options.transpose:
        table = _transposed(table, cells)
    if options.compositional:
        return _as_log_ratios(table, options)
    suggestions = tuple(_suggestions(table.complete(), options))
    return replace(table, notes=(*table.notes, *suggestions), suggestions=suggestions)


def complete_rows(table: Table, options: ReadOptions) -> Table:
    """The table less its incomplete rows, or a refusal if that leaves none."""
    complete = table.complete()
    if not len(complete.values):
        raise doubts.no_complete_row(table.values, table.columns, options)
    return complete


def _suggestions(table: Table, options: ReadOptions) -> Iterator[str]:
    if not options.transpose:
        yield from orientation.suggestion(table.values, table.columns, table.label_column, table.labels)
    yield from compositions.suggestion(table.values, table.columns, can_choose=not options.transpose)


def _as_in_source(
    name: str, cells: Cells, columns: Sequence[str] | None, index: str | None, options: ReadOptions, *, is_array: bool
) -> Table:
    named = _by_name(cells)
    chosen = _find_all(named, [columns] if isinstance(columns, str) else columns or (), "--columns")
    dropped = _find_all(named, options.drop, "--drop")
    by = None if options.by is None else _find(named, options.by, "--by")
    required = dict.fromkeys([*chosen, *_find_all(named, options.keep, "--keep")])
    label_column = _first_if_labels(named, required, options) if index is None else _find(named, index, "--index")

    offered = required if chosen else [column for column in named if column != label_column]
    wanted = {column: named[column] for column in offered if column not in dropped and column != by}
    if is_array:  # its columns have no names to go by
        required = dict.fromkeys(wanted)
    sorting = sort_columns(wanted, required, cells, options)
    if by is not None:
        sorting.left_out[by] = "the groups"
    if not sorting.numbers:
        raise doubts.nothing_to_fit(name, list(named), sorting.by_role, options)
    others = {column: content for column, content in named.items() if column not in sorting.numbers}
    doubts.refuse_summary_row(others.values(), cells)
    if index is None:
        if options.transpose and label_column is None:  # the variables need names, even if some repeat
            label_column = next((column for column, kind in sorting.left_out.items() if kind == TEXT), None)
        label_column = _best_labels(label_column, others, sorting, cells)

    values = np.stack(list(sorting.numbers.values()), axis=1, dtype=float)
    return Table(
        name=name,
        values=values,
        columns=tuple(sorting.numbers),
        labels=_row_labels(cells, named, label_column, as_written=index is not None),
        label_column=label_column,
        places=cells.places,
        unit=cells.unit,
        dropped_columns={
            column: sorting.left_out.get(column, "not chosen") for column in others if column != label_column
        },
        notes=tuple(_notes(values, sorting, cells, options)),
        unfitted=others,
        by=by,
    )


def _notes(values: np.ndarray, sorting: Sorting, cells: Cells, options: ReadOptions) -> Iterator[str]:
    yield from cells.notes
    yield from notes_on_limits(sorting.censored, options)
    yield from doubts.notes_on_missing_codes(values, list(sorting.numbers), options)
    if sorting.by_role:
        yield doubts.how_to_keep(sorting.by_role, options)
    if not options.transpose:
        yield from doubts.notes_on_columns(sorting.numbers, cells, options)


def _transposed(table: Table, cells: Cells) -> Table:
    """The source's columns as rows. Its incomplete rows stay left out, so a gap costs a variable and no sample."""
    variables = _told_apart(pd.Index(table.labels.map(str), dtype="string"), table.places, table.unit)
    place_of = {name.strip() or f"V{place}": place for place, name in enumerate(cells.names, start=1)}
    note = (
        f"Transposed: {len(table.columns):,} of the source's columns are the rows, and its {table.unit}s the variables"
    )
    note += f", named by {table.label_column!r}." if table.label_column else "."
    if table.dropped_columns:
        note += f" Its other columns were not used: {listed(list(table.dropped_columns))}."
    return Table(
        name=table.name,
        values=np.ascontiguousarray(table.values.T),
        columns=tuple(variables),
        labels=pd.Index(table.columns),
        label_column=None,
        places=np.array([place_of.get(name, 1) for name in table.columns]),  # only the first can still be unnamed
        unit="column",
        dropped_columns={f"{table.unit} {place}": "a missing value" for place in table.dropped},
        notes=(note, *table.notes),
    )


def _as_log_ratios(table: Table, options: ReadOptions) -> Table:
    is_present = np.count_nonzero(table.values, axis=0) > 0
    absent = {name: "always zero" for name, present in zip(table.columns, is_present, strict=True) if not present}
    if (is_empty := ~table.values.any(axis=1)).any():
        raise InputError(
            f"Every part is zero in {table.unit} {table.places[is_empty.argmax()]}, so it has no composition. "
            "Leave it out."
        )
    parts = [name for name in table.columns if name not in absent]
    ratios, names, notes = compositions.centred_log_ratios(table.values[:, is_present], parts, options)
    left_out = table.dropped_columns | absent
    return replace(table, values=ratios, columns=names, dropped_columns=left_out, notes=(*table.notes, *notes))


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


def _first_if_labels(named: Mapping[str, Column], required: Collection[str], options: ReadOptions) -> str | None:
    """The first column, if it has no name or one such as "id"; before transposing, also one such as "wavelength"."""
    first = next(iter(named), "")
    is_named_so = _LABEL_NAME.fullmatch(first) or (options.transpose and orientation.names_variables(first))
    if len(named) > 1 and is_named_so and first not in required:
        return first
    return None


def _best_labels(first: str | None, unfitted: Mapping[str, Column], sorting: Sorting, cells: Cells) -> str | None:
    """The column that best tells the rows apart, or None for the source's own labels or the rows' numbers.

    `first` is the first column, if its name is that of labels.
    """
    if first is not None:
        if as_labels(unfitted[first]).is_unique:
            return first
        sorting.left_out.setdefault(first, roles.IDENTIFIER)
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
