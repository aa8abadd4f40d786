"""Decide which columns of text hold numbers, and read them without guessing.

Columns are joined into blocks, so that a wide table takes few calls to Arrow.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.readers import notation
from harness.readers.layout import SAMPLE_COLUMNS, SAMPLE_ROWS
from harness.readers.notation import DECORATED, EITHER_MARK, MISSING, NETWORK_ADDRESS, is_number
from harness.readers.options import ReadOptions, advice
from py_estimators import InputError

_BLOCK = 250_000  # cells


@dataclass(frozen=True)
class Mark:
    """The decimal mark: given by the user, shown by the cells, or neither and so taken to be the point."""

    character: str
    is_given: bool = False
    is_shown: bool = False


@dataclass(frozen=True)
class Words:
    """A column in which the `cells` in these `rows` are neither numbers nor missing."""

    cells: pa.ChunkedArray
    rows: np.ndarray

    def distinct(self) -> pa.Array:
        return pc.unique(self.cells.take(self.rows))

    def is_meant_as_numbers(self) -> bool:
        """Whether it is numbers with some words among them. A word that repeats, such as "n.d.", counts once."""
        words = self.cells.take(self.rows)
        words = words.filter(~matches(words, DECORATED))
        numbers = len(self.cells) - self.cells.null_count - len(words)
        return numbers > 0 and numbers >= pc.count_distinct(words).as_py()


@dataclass(frozen=True)
class Doubt:
    """A column whose cell in this `row` has a decimal mark or a thousands mark, and no cell shows which."""

    cell: str
    row: int


Reading: TypeAlias = np.ndarray | Words | Doubt | None  # None is for text that only looks like numbers


def find_mark(columns: Sequence[pa.ChunkedArray], options: ReadOptions, *, point_is_usual: bool) -> Mark:
    """The decimal mark that a sample of the cells shows. Where they could show either, ask."""
    if options.decimal:
        return Mark(options.decimal, is_given=True)
    numbers = list(_sampled_numbers(columns))
    points = sum(not is_number(cell, ",") for cell in numbers)
    commas = sum(not is_number(cell, ".") for cell in numbers)
    if points or commas:
        return Mark("," if commas > points else ".", is_shown=True)
    doubtful = [cell for cell in numbers if re.match(EITHER_MARK, cell)]
    if doubtful and not point_is_usual:
        raise InputError(ask_for_mark(repr(doubtful[0]), Mark(".")))
    return Mark(".")


def ask_for_mark(what: str, mark: Mark) -> str:
    possible = [mark.character] if mark.is_shown else list(notation.OTHER_MARK)
    options = " or ".join(advice("--decimal", character) for character in possible)
    return f"{what} may have a decimal mark or a thousands mark. State the decimal mark with {options}."


def read_numbers(columns: Sequence[pa.ChunkedArray], mark: Mark, options: ReadOptions) -> Iterator[Reading]:
    """What each column holds. Numbers come with NaN for a missing value."""
    missing = pa.array([*MISSING, *(str(code).strip().lower() for code in options.missing)])
    for block in _blocks(columns):
        cells = pa.chunked_array([chunk for column in block for chunk in column.chunks], pa.string())
        values = _cast(cells, mark)
        if values is None:
            cells = _tidied(cells, missing)
            values = _cast(cells, mark)
        if values is None:
            yield from _read_with_care(cells, len(block), mark)
        else:
            yield from values.reshape(len(block), -1)


def _sampled_numbers(columns: Sequence[pa.ChunkedArray]) -> Iterator[str]:
    """From all over the table, but not from columns of text, where "1,2" may be a list and "3.1" a version."""
    for column in columns[:: len(columns) // SAMPLE_COLUMNS + 1]:
        rows = np.linspace(0, len(column) - 1, min(len(column), SAMPLE_ROWS)).astype(int)
        cells = [cell.strip() for cell in column.take(rows).drop_null().to_pylist() if not notation.is_missing(cell)]
        numbers = [cell for cell in cells if notation.looks_numeric(cell) and not re.match(NETWORK_ADDRESS, cell)]
        if 2 * len(numbers) >= len(set(cells)):
            yield from numbers


def _blocks(columns: Sequence[pa.ChunkedArray]) -> Iterator[Sequence[pa.ChunkedArray]]:
    if columns:
        size = _BLOCK // len(columns[0]) + 1
        for start in range(0, len(columns), size):
            yield columns[start : start + size]


def _cast(cells: pa.ChunkedArray, mark: Mark) -> np.ndarray | None:
    """The numbers, if every cell is a plain one or null."""
    if mark.character == ",":
        cells = pc.replace_substring(cells, ".", "?")  # a point must not pass for the decimal mark
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return pc.cast(cells, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _tidied(cells: pa.ChunkedArray, missing: pa.Array) -> pa.ChunkedArray:
    """With plain spaces and minus signs, no padding, and null for a missing value."""
    cells = pc.utf8_trim_whitespace(_joined(cells))
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(cells, "[\u00a0\u202f]", " ")
        cells = pc.replace_substring(cells, "−", "-")
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), missing), None, cells)


def _joined(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """In as few chunks as Arrow allows, since it compiles a pattern again for each."""
    return pa.table([cells], ["cells"]).combine_chunks()["cells"]


def _read_with_care(cells: pa.ChunkedArray, count: int, mark: Mark) -> Iterator[Reading]:
    """A block of `count` columns that has words or thousands marks."""
    is_plain = matches(cells, notation.plain(mark.character))
    is_grouped = matches(cells, notation.grouped(mark.character))
    is_word = pc.is_valid(cells).to_numpy() & ~is_plain & ~is_grouped
    is_doubtful = is_address = np.zeros_like(is_word)
    digits = pc.if_else(is_word, None, cells)
    if is_grouped.any():
        is_doubtful = matches(cells, EITHER_MARK)
        is_address = matches(cells, NETWORK_ADDRESS)
        digits = pc.replace_substring_regex(digits, notation.thousands_mark(mark.character), "")
    values = _cast(digits, mark)
    assert values is not None, "the patterns let only numbers through"

    length = len(cells) // count
    for start in range(0, len(cells), length):
        span = slice(start, start + length)
        grouped = is_grouped[span]
        if grouped.any() and is_address[span][grouped | is_word[span] | is_plain[span]].all():
            yield None
        elif is_word[span].any():
            yield Words(cells[span], np.flatnonzero(is_word[span]))
        elif grouped.any() and is_doubtful[span][grouped].all() and not mark.is_given:
            row = int(grouped.argmax())
            yield Doubt(cells[start + row].as_py(), row)
        else:
            yield values[span]


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.fill_null(pc.match_substring_regex(cells, pattern), False).to_numpy()
