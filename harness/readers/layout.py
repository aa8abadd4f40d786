"""Find the table in a text file or a sheet: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from harness.readers.numbers import MISSING, looks_numeric
from py_estimators import InputError

SAMPLE_ROWS = 200
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Cells:
    """A table whose columns are not yet interpreted. `places` holds each row's number, as its file counts it."""

    frame: pd.DataFrame
    places: np.ndarray
    unit: str = "row"
    separator: str | None = None
    notes: tuple[str, ...] = ()


def from_rows(rows: Rows, header_row: int | None, last_row: int | None) -> Cells:
    """The table in a sheet's rows of text."""
    rows = rows[:last_row]
    start, names, notes = _header(rows[:SAMPLE_ROWS], header_row, "row")
    frame = pd.DataFrame(rows[start:], columns=names, dtype="string[pyarrow]").replace("", None)
    return Cells(frame, np.arange(start, len(rows)) + 1, notes=notes)


def from_text(path: Path, encoding: str, separator: str | None, header_row: int | None, last_row: int | None) -> Cells:
    """The table in a delimited text file."""
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name} is not {encoding} text. Give its encoding with --encoding "
            "(Excel on Windows writes cp1252 or utf-16), or save it as UTF-8."
        ) from error
    lines = text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS][:last_row]
    separator = _SEPARATOR_NAMES.get(separator, separator) if separator else _separator(lines)
    if len(separator) != 1 or not separator.isascii():
        raise InputError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
    start, names, notes = _header(_split(lines, separator), header_row, "line")
    text = _unaligned(text) if separator == " " else text
    frame, places = _body(text.encode(), separator, start, names, last_row)
    if text.count("\n") > start + len(frame):
        _refuse_open_quote(frame, places, separator)
    return Cells(frame, places, "line", separator, notes)


def _refuse_open_quote(frame: pd.DataFrame, places: np.ndarray, separator: str) -> None:
    """A stray quote at the start of a cell turns the rows below it into that cell's text."""
    for _, column in frame.items():
        for row in np.flatnonzero(column.str.contains("\n", regex=False).fillna(False)):
            swallowed = (line.split(separator) for line in column.iloc[row].split("\n"))
            if any(len(cells) == frame.shape[1] > 1 and any(map(looks_numeric, cells)) for cells in swallowed):
                raise InputError(
                    f"Line {places[row]} opens a quote that takes in the rows below it. Close the quote, or remove it."
                )


def _split(lines: Sequence[str], separator: str) -> Rows:
    """A row a line. A row with line breaks in its quotes stands at its last line, below empty ones."""
    unaligned = map(_unaligned, lines) if separator == " " else lines
    reader = csv.reader((f"{line}\n" for line in unaligned), delimiter=separator)
    rows: list[list[str]] = []
    for row in reader:
        rows += [*[[]] * (reader.line_num - len(rows) - 1), row]
    return rows


def _unaligned(text: str) -> str:
    """Without the spaces that line columns up: as in R's read.table, a run of them outside quotes is one separator."""
    return re.sub(r'(?m)("[^"]*")|^ +| +(?= |$)', r"\1", text)


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of fields, with a number among them."""

    def regular_lines(separator: str) -> float:
        rows = [row for row in _split(lines, separator) if len(row) > 1]
        widths = Counter(len(row) for row in rows if any(map(looks_numeric, row)))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        if 2 * count < sum(bool(line.strip(" \t;,|")) for line in lines) - 10:
            return 0
        # Decimal commas also cut every line of numbers alike, but not the header.
        has_header = any(len(row) in (width, width - 1) and not any(map(looks_numeric, row)) for row in rows)
        return count and count * (1 + has_header) * (0.9 if separator in ", " else 1)

    best = max(_SEPARATORS, key=regular_lines)
    return best if regular_lines(best) else ","


def _header(rows: Rows, header_row: int | None, unit: str) -> tuple[int, list[str], tuple[str, ...]]:
    """How many rows lie above the data, the columns' names, and a note on any title."""
    widths = Counter(len(row) for row in rows if any(map(looks_numeric, row)))
    if not widths:
        raise InputError(
            f"There are no numbers in the first {SAMPLE_ROWS} {unit}s. If the table has some, "
            "check --separator and --encoding, and remove units such as % from its cells."
        )
    width = widths.most_common(1)[0][0]
    if header_row == 0:
        return 0, [f"V{column + 1}" for column in range(width)], ()
    if header_row is not None and not 0 < header_row < len(rows):
        raise InputError(f"--header-row must be from 1 to {len(rows) - 1}, or 0 if there is no header.")
    start = header_row or _find_header(rows, width, unit)
    names = [name.strip().replace("\n", " ") for name in rows[start - 1]]
    if len(names) == width - 1:  # R's write.table names no field for the row names; some programs end rows with one
        ends_empty = not any(row[-1].strip() for row in rows[start:] if row)
        if not ends_empty and width == 2 and header_row is None and all(map(looks_numeric, rows[start])):
            raise InputError(
                f"The header has one field and the rows have two. For one column with decimal commas give "
                f"--separator ';'; for row names and one column give --header-row {start}."
            )
        names = [*names, ""] if ends_empty else ["", *names]
    has_title = any(cell.strip() for row in rows[: start - 1] for cell in row)
    return start, names, (f"The header is {unit} {start}; the text above it was not read.",) if has_title else ()


def _find_header(rows: Rows, width: int, unit: str) -> int:
    """The number of the first row that names every numeric column."""
    numeric = [
        column
        for column, cells in enumerate(islice(zip_longest(*rows, fillvalue=""), width))
        if 2 * sum(map(looks_numeric, cells)) >= max(1, sum(cell.strip().lower() not in MISSING for cell in cells))
    ]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for number, row in enumerate(rows[:-1], start=1):
        cells = ["", *row] if len(row) == width - 1 and width - 1 in numeric else row
        named = all(column < len(cells) and cells[column].strip() for column in numeric[1:])
        is_title = filled[number - 1] == 1 and (max(filled) > 2 or not any(map(looks_numeric, rows[number])))
        if not filled[number - 1] or not named or (is_title and (max(filled) > 1 or not filled[number])):
            continue
        if 2 * sum(looks_numeric(cell) or cell.strip().upper() == "NA" for cell in row) > len(numeric):
            raise InputError(
                f"{unit.capitalize()} {number} holds numbers where the columns' names should be. Give "
                f"--header-row {number} if they are names, --header-row 0 if there is no header, or the header's row."
            )
        return number
    raise InputError(f"No {unit} names every column. Give the header's {unit} number with --header-row.")


def _body(
    text: bytes, separator: str, start: int, names: list[str], last_row: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Every cell below the header as text, and each row's line number."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    keys = [str(column) for column in range(len(names))]
    table = pyarrow.csv.read_csv(
        io.BytesIO(text),
        # One thread, because only then are ragged rows numbered.
        pyarrow.csv.ReadOptions(use_threads=False, skip_rows=start, column_names=keys, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()), null_values=["", "NA"], strings_can_be_null=True
        ),
    )
    for row in ragged:
        if row.text.replace(separator, "").strip() and row.number <= (last_row or row.number):
            raise InputError(
                f"Line {row.number} has {row.actual_columns} fields and the header has {row.expected_columns}: "
                f"{row.text[:60]!r}. Correct it; or give --last-row {row.number - 1} if the table ends above it, "
                f"--header-row if line {start} is not the header, or --separator if that is not {separator!r}."
            )
    places = np.delete(np.arange(len(table) + len(ragged)), [row.number - start - 1 for row in ragged]) + start + 1
    places = places[places <= last_row] if last_row else places
    return table[: len(places)].to_pandas(types_mapper=pd.ArrowDtype).set_axis(names, axis=1), places
