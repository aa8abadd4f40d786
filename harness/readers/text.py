"""Read delimited text, plain or compressed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.readers.cells import Cells
from harness.readers.layout import SAMPLE_ROWS, Layout, Rows, find_layout, has_number
from harness.readers.options import MOST_ADVISED, ReadOptions, advice, advice_for_list
from harness.readers.packing import CHUNK, check_unpacked_size
from py_estimators import InputError

# Each with its weight as evidence: commas and spaces also occur inside numbers.
_SEPARATORS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 0.9, " ": 0.9}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_LONGEST_TITLE = 10  # lines
_SAMPLE_BYTES = 2**21
_FEWEST_SAMPLED = 20  # lines, however long
_BLOCK_BYTES_A_COLUMN = 4096


def read_text(stream: IO[bytes], name: str, options: ReadOptions) -> Cells:
    """The table in an open file of delimited text."""
    text = _as_utf8(stream, name, options.encoding)
    lines = _first_lines(text)[: options.last_row]
    separator = _chosen_separator(options.separator) if options.separator else _find_separator(lines)
    layout = find_layout(_split(lines, separator), options, name, "line")
    if separator == " ":
        text = _unaligned(text)
    cells, ragged = _read_body(text, separator, layout)
    has_quoted_line_breaks = text.count(b"\n") > layout.start + len(cells.places) + len(ragged)
    cells = cells.with_rows(options.includes(cells.places))
    _refuse_ragged_rows(ragged, cells, layout, options)
    if has_quoted_line_breaks:
        _refuse_open_quote(cells, separator)
    return cells


def _as_utf8(stream: IO[bytes], name: str, encoding: str) -> bytes:
    """The text with Unix line ends and no byte-order mark."""
    converted = io.BytesIO()
    try:
        decoded = io.TextIOWrapper(stream, encoding)
        converted.write(decoded.read(1).removeprefix("\ufeff").encode())
        while chunk := decoded.read(CHUNK):
            converted.write(chunk.encode())
            check_unpacked_size(converted.tell(), name)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{name} is not {encoding} text. If it is text, give its encoding with --encoding (Excel on Windows writes "
            "cp1252 or utf-16), or save it as UTF-8. Any other format needs its usual ending, such as .xlsx or .rds."
        ) from error
    return converted.getvalue()


def _first_lines(text: bytes) -> list[str]:
    stream = io.BytesIO(text)
    lines = []
    for line in stream:
        lines.append(line.decode().removesuffix("\n"))
        if len(lines) == SAMPLE_ROWS or (len(lines) >= _FEWEST_SAMPLED and stream.tell() > _SAMPLE_BYTES):
            break
    return lines


def _chosen_separator(option: str) -> str:
    separator = _SEPARATOR_NAMES.get(option, option)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
    return separator


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of fields, with a number among them."""
    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    evidence = {separator: _evidence_for(separator, lines) for separator in present}
    if not any(evidence.values()):
        return ","
    return max(evidence, key=evidence.__getitem__)


def _evidence_for(separator: str, lines: Sequence[str]) -> float:
    try:
        rows = [row for row in _split(lines, separator) if len(row) > 1]
    except csv.Error:  # a long line that this separator leaves whole
        return 0
    widths = Counter(len(row) for row in rows if has_number(row))
    if not widths:
        return 0
    width, regular_lines = widths.most_common(1)[0]
    filled_lines = sum(bool(line.strip(" \t;,|")) for line in lines)
    if 2 * regular_lines < filled_lines - _LONGEST_TITLE:
        return 0
    # Decimal commas also cut every line of numbers alike, but not the header.
    if any(len(row) in (width, width - 1) and not has_number(row) for row in rows):
        regular_lines *= 2
    return regular_lines * _SEPARATORS[separator]


def _split(lines: Sequence[str], separator: str) -> Rows:
    """A row a line. A row with line breaks in its quotes stands at its last line, below empty ones."""
    if separator == " ":
        lines = [_unaligned(line.encode()).decode() for line in lines]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator)
    rows: list[list[str]] = []
    for row in reader:
        while len(rows) < reader.line_num - 1:
            rows.append([])
        rows.append(row)
    return rows


def _unaligned(text: bytes) -> bytes:
    """As in R's read.table, a run of spaces and tabs outside quotes is one separator."""
    text = text.replace(b"\t", b" ")
    has_padding = any(padding in text for padding in (b"  ", b" \n", b"\n "))
    if not (has_padding or text.startswith(b" ") or text.endswith(b" ")):
        return text
    quoted, leading, surplus = rb'("[^"]*")', rb"^ +", rb" +(?= |$)"
    return re.sub(b"|".join((quoted, leading, surplus)), rb"\1", text, flags=re.MULTILINE)


def _read_body(text: bytes, separator: str, layout: Layout) -> tuple[Cells, list[pyarrow.csv.InvalidRow]]:
    """Every cell below the header as text, and the rows that have another number of fields."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    keys = [str(place) for place in range(len(layout.names))]
    block_size = min(max(2**24, _BLOCK_BYTES_A_COLUMN * len(keys)), 2**30)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        # One thread, because only then are ragged rows numbered.
        pyarrow.csv.ReadOptions(use_threads=False, skip_rows=layout.start, column_names=keys, block_size=block_size),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    places = np.arange(len(table) + len(ragged)) + layout.start + 1
    places = places[~np.isin(places, [row.number for row in ragged])]
    cells = Cells(
        names=layout.names,
        columns=table.columns,
        places=places,
        unit="line",
        separator=separator,
        limits=layout.limit_by_name,
        notes=layout.notes,
    )
    return cells, ragged


def _refuse_ragged_rows(
    ragged: Sequence[pyarrow.csv.InvalidRow], cells: Cells, layout: Layout, options: ReadOptions
) -> None:
    is_included = options.includes(np.array([row.number for row in ragged], int))
    blank = f" \t{cells.separator}"
    ragged = [row for row, included in zip(ragged, is_included, strict=True) if included and row.text.strip(blank)]
    if not ragged:
        return
    first, regular = ragged[0], cells.places[~cells.blank_rows()]
    if len(regular) < len(ragged) and layout.header:
        remedy = f"If line {layout.header} is not the header, or {cells.separator!r} not the separator, say which is."
    elif len(regular) and regular[-1] < first.number:
        remedy = f"If the table ends above it, give {advice('--last-row', regular[-1])}."
    elif len(ragged) <= MOST_ADVISED and not any("\n" in row.text for row in ragged):
        lines = [*options.skip_rows, *(row.number for row in ragged)]
        remedy = f"Correct it, or leave out such lines with {advice_for_list('--skip-rows', lines)}."
    else:
        remedy = "Check the quotes, and that any cell which holds the separator is in them."
    raise InputError(
        f"Line {first.number} has {first.actual_columns} fields and the header has {first.expected_columns}: "
        f"{first.text[:60]!r}. {remedy}"
    )


def _refuse_open_quote(cells: Cells, separator: str) -> None:
    """A stray quote at the start of a cell turns the rows below it into that cell's text."""
    width = len(cells.names)
    for column in cells.columns:
        has_line_break = pc.fill_null(pc.match_substring(column, "\n"), False).to_numpy()
        for row in np.flatnonzero(has_line_break):
            swallowed = (line.split(separator) for line in column[row].as_py().split("\n"))
            if width > 1 and any(len(fields) == width and has_number(fields) for fields in swallowed):
                raise InputError(
                    f"Line {cells.places[row]} opens a quote that takes in the rows below it. "
                    "Close the quote, or remove it."
                )
