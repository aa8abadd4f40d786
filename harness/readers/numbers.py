"""Decide whether a column of text holds numbers, and read them without guessing."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from py_estimators import InputError

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".")
_OTHER_MARK = {".": ",", ",": "."}
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 is one and a bit, or a thousand and more
_DECORATED = r"^[-+(<>≤≥~' ]*[$€£¥]? ?[-+]?\d[\d.,' ]*(%|[$€£¥]|\)|-)?$"  # 12%, $5, (3), <0.1
_DATE = r"^\d{1,4}\.\d{1,2}\.(\d{2}|\d{4})$"


def _plain(mark: str) -> str:
    return rf"(?i)^[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def _grouped(mark: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{_OTHER_MARK[mark]} '’]\d{{3}})+([{mark}]\d*)?$"


def _is_number(cell: str, mark: str) -> bool:
    return bool(re.match(_plain(mark), cell) or re.match(_grouped(mark), cell))


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    cell = cell.strip().replace("−", "-")
    return _is_number(cell, ".") or _is_number(cell, ",")


def decimal_mark(cells: Iterable[str], *, point_is_usual: bool) -> str:
    """The decimal mark that the cells show. Where they could show either, ask."""
    numbers = [cell.strip() for cell in cells if looks_numeric(cell)]
    points = sum(not _is_number(cell, ",") for cell in numbers)
    commas = sum(not _is_number(cell, ".") for cell in numbers)
    if not points and not commas and not point_is_usual:
        for cell in numbers:
            if re.match(_EITHER_MARK, cell):
                raise InputError(_ask_for_mark(repr(cell)))
    return "," if commas > points else "."


def _ask_for_mark(what: str) -> str:
    return f"{what} may have a decimal mark or a thousands mark. Give --decimal . or --decimal , to say which."


@dataclass(frozen=True)
class NumberReader:
    """Reads the columns of one table. `places` holds each row's number, as its file counts it."""

    mark: str
    mark_is_given: bool
    places: np.ndarray
    unit: str

    def read(self, name: str, cells: pa.ChunkedArray, *, required: bool) -> np.ndarray | None:
        """The column's numbers, NaN where missing; None for a column of text that is not required."""
        try:
            return self._cast(cells)
        except pa.ArrowInvalid:
            cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), "[\u00a0\u202f]", " ")
        cells = pc.replace_substring(cells, "−", "-")
        cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)), None, cells)
        grouped = _matches(cells, _grouped(self.mark)) & ~_matches(cells, _plain(self.mark))
        words = ~(grouped | _matches(cells, _plain(self.mark))) & pc.is_valid(cells).to_numpy()
        if words.any():
            if required or _mostly_numbers(cells, words):
                raise InputError(self._stray_word(name, cells, words))
            return None
        if grouped.any():
            if not self.mark_is_given and _matches(cells, _EITHER_MARK)[grouped].all():
                raise InputError(_ask_for_mark(self._first(name, cells, grouped)))
            cells = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[self.mark]} '’]", "")
        return self._cast(cells)

    def _cast(self, cells: pa.ChunkedArray) -> np.ndarray:
        if self.mark == ",":  # a point must not pass for the decimal mark
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        return pc.cast(cells, pa.float64()).to_numpy()

    def _first(self, name: str, cells: pa.ChunkedArray, where: np.ndarray) -> str:
        row = int(where.argmax())
        return f"Column {name!r}, {self.unit} {self.places[row]}: {cells[row].as_py()[:60]!r}"

    def _stray_word(self, name: str, cells: pa.ChunkedArray, words: np.ndarray) -> str:
        row, count = int(words.argmax()), int(words.sum())
        advice = "Correct the cell, write NA if it is missing, or choose other columns with --columns."
        if looks_numeric(cells[row].as_py()):
            advice = f"The decimal mark in use is {self.mark!r}: correct the cell, or set the mark with --decimal."
        elif row == 0:
            advice += " If this row belongs to the header, give the header's last row with --header-row."
        elif row >= len(words) - 3:
            advice += f" If the table ends above it, give --last-row {self.places[row - 1]}."
        others = f" (nor are {count - 1:,} more cells)" if count > 1 else ""
        return f"{self._first(name, cells, words)} is not a number{others}. {advice}"


def _matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.fill_null(pc.match_substring_regex(cells, pattern), False).to_numpy()


def _mostly_numbers(cells: pa.ChunkedArray, words: np.ndarray) -> bool:
    """Whether a column is numbers with some words among them. A word that repeats, such as "n.d.", counts once."""
    words = words & ~(_matches(cells, _DECORATED) & ~_matches(cells, _DATE))
    numbers = len(cells) - cells.null_count - int(words.sum())
    return numbers > 0 and numbers >= pc.count_distinct(cells.filter(words)).as_py()
