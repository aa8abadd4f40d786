"""Find the header and the first row of data, among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.readers.notation import BELOW_UNSTATED_LIMIT, DECORATED, is_missing, looks_numeric
from harness.readers.options import ReadOptions, advice
from py_estimators import InputError

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 200
LIMIT_LABEL = re.compile(
    r"(?i)((lower|upper|method) )?"
    r"((detection|reporting|quantification)[ _]limits?|limits? of (detection|quanti\w+)|l?lo[dq]|mdl|lld)"
    r"( ?\(.*\))?:?"
)
_MOST_ANNOTATIONS = 6  # rows under the header

Row = Sequence[str]
Rows = Sequence[Row]


@dataclass(frozen=True)
class Layout:
    """`start` is how many rows lie above the data, and `header` the number of the row of names, or 0.

    `limits` is the row of detection limits under the header, if there is one.
    """

    names: list[str]
    header: int
    start: int
    notes: tuple[str, ...]
    limits: Row = ()

    @property
    def limit_by_name(self) -> dict[str, str]:
        return dict(zip(self.names, self.limits, strict=False))


def has_number(row: Row) -> bool:
    return any(map(looks_numeric, row[:SAMPLE_COLUMNS]))


def find_layout(rows: Rows, options: ReadOptions, file_name: str, unit: str) -> Layout:
    """`unit` is what the file's rows are called in messages."""
    rows = [() if number in options.skip_rows else row for number, row in enumerate(rows, start=1)]
    widths = Counter(len(row) for row in rows if has_number(row))
    if not widths:
        raise InputError(
            f"There are no numbers in the first {unit}s of {file_name}. If the table has some, "
            "check its separator and encoding, and remove units such as % from its cells."
        )
    sample = _Sample(rows, widths.most_common(1)[0][0], unit)
    if options.header_row == 0:
        return sample.without_header()
    if options.header_row is not None and not 0 < options.header_row < len(rows):
        raise InputError(f"--header-row must be from 1 to {len(rows) - 1}, or 0 if there is no header.")
    header = options.header_row or sample.find_header()
    if options.header_row is None:
        sample.refuse_one_column_of_decimal_commas(header)
    start, notes = sample.skip_annotations(header)
    if any(map(_filled, rows[: header - 1])):
        notes.insert(0, f"The header is {unit} {header}; the text above it was not read.")
    limits = next(filter(_holds_lower_limits, rows[header:start]), ())
    return Layout(sample.names(header), header, start, tuple(notes), limits)


class _Sample:
    """The first rows of a table whose rows of data have `width` cells. Rows are numbered from 1."""

    def __init__(self, rows: Rows, width: int, unit: str) -> None:
        self.rows, self.width, self.unit = rows, width, unit
        data = [row[:SAMPLE_COLUMNS] for row in rows if len(row) == width and has_number(row)]
        self.numeric = [place for place, cells in enumerate(zip(*data, strict=True)) if _mostly_numeric(cells)]
        self.fullest = max(map(_filled, rows))

    def without_header(self) -> Layout:
        start = next(above for above, row in enumerate(self.rows) if len(row) == self.width and _has_data(row))
        notes = []
        if any(map(_filled, self.rows[:start])):
            notes.append(f"The data start at {self.unit} {start + 1}; the text above it was not read.")
        return Layout([f"V{place + 1}" for place in range(self.width)], 0, start, tuple(notes))

    def find_header(self) -> int:
        """Of the rows above the data that name every numeric column, the first that fits them best."""
        found: list[int] = []
        for number, row in enumerate(self.rows[:-1], start=1):
            if found and self._is_data(row):
                break
            if not self._names_numeric_columns(row) or self._is_title(number):
                continue
            if self._is_data(row):
                raise self._lack_of_names(number)
            found.append(number)
        if not found:
            raise InputError(
                f"No {self.unit} names every column. Add the names, or give {advice('--header-row', 0)} to do without."
            )
        return min(found, key=self._misfit)

    def _lack_of_names(self, number: int) -> InputError:
        """The refusal when this row of data is the first full one. Rows with gaps may stand above it."""
        while number > 1 and len(self.rows[number - 2]) == self.width and self._has_only_data(self.rows[number - 2]):
            number -= 1
        above = self.rows[number - 2] if number > 1 else ()
        if len(above) == self.width and 2 * _filled(above) >= len(self.numeric) and _filled(above) > 1:
            return InputError(
                f"{self.unit.capitalize()} {number - 1} leaves a column of numbers without a name. Add the name, or "
                f"give {advice('--header-row', number - 1)} to have it numbered. If there is no header, give "
                f"{advice('--header-row', 0)}."
            )
        return InputError(
            f"{self.unit.capitalize()} {number} holds numbers where the columns' names should be. Give "
            f"{advice('--header-row', number)} if they are names, or {advice('--header-row', 0)} if there is no header."
        )

    def _has_only_data(self, row: Row) -> bool:
        """Whether the row has something in the numeric columns, and no word."""
        cells = [row[place] for place in self.numeric if row[place].strip()]
        return bool(cells) and all(map(_is_datum, cells))

    def refuse_one_column_of_decimal_commas(self, header: int) -> None:
        below = [row for row in self.rows[header:] if _filled(row)]
        if len(self.rows[header - 1]) == 1 and self.width == 2 and all(map(looks_numeric, below[0])):
            raise InputError(
                "The header has one field and the rows have two. For one column with decimal commas give "
                f"{advice('--separator', ';')}; for row names and one column give {advice('--header-row', header)}."
            )

    def names(self, header: int) -> list[str]:
        names = self._written_names(header)
        if len(names) != self.width - 1:
            return names
        if not any(row[-1].strip() for row in self.rows[header:] if len(row) == self.width):
            return [*names, ""]  # some programs end each row of data with a separator
        return ["", *names]  # R's write.table names no field for the row names

    def skip_annotations(self, header: int) -> tuple[int, list[str]]:
        """Pass the units, limits or questions under the header. Returns the last row passed, and a note on each."""
        last = header
        notes: list[str] = []
        for number, row in enumerate(self.rows[header:-1], start=header + 1):
            if not _filled(row):
                continue
            content = self._annotation(row, self.rows[number:])
            if content is None or len(notes) == _MOST_ANNOTATIONS:
                break
            last = number
            opening = ", ".join(cell.strip() for cell in row[:SAMPLE_COLUMNS] if cell.strip())[:40]
            notes.append(f"{self.unit.capitalize()} {number} ({opening!r}) holds {content}, and was not read.")
        return last, notes

    def _annotation(self, row: Row, below: Rows) -> str | None:
        """What the row holds, if it is no observation. A word that comes again below, such as "n.d.", is data."""

        def comes_again(place: int) -> bool:
            return any(other[place] == row[place] for other in below if len(other) > place and has_number(other))

        for place, cell in enumerate(row[:SAMPLE_COLUMNS]):
            if LIMIT_LABEL.fullmatch(cell.strip()) and not comes_again(place):
                return "detection limits"
        words = [place for place in self.numeric if place < len(row) and not is_missing(row[place])]
        if not words or any(_stands_for_number(row[place].strip()) for place in words):
            return None
        return None if any(map(comes_again, words)) else "text about the columns"

    def _written_names(self, header: int) -> list[str]:
        names = [name.strip().replace("\n", " ") for name in self.rows[header - 1]]
        if names[:1] == ["#"] and len(names) > self.width:  # NumPy's savetxt writes the header as a comment
            del names[0]
        elif names and not names[0].startswith("# of "):
            names[0] = names[0].removeprefix("# ")
        while len(names) > self.width and not names[-1]:
            names.pop()
        return names

    def _misfit(self, number: int) -> tuple[bool, ...]:
        """How unlike a header the row is, the gravest fault first. A first name of just "#" numbers the rows."""
        row, names = self.rows[number - 1], self._written_names(number)
        written = list(filter(None, names))
        has_repeats = len(set(written)) < len(written)  # as a row of headings over groups of columns has
        cannot_fit = len(names) not in (self.width, self.width - 1)
        is_comment = row[0].startswith("# ") or (row[0] == "#" and len(row) != self.width)
        return cannot_fit, has_repeats, is_comment, len(names) != self.width

    def _names_numeric_columns(self, row: Row) -> bool:
        """The first may lack a name, as a column of row numbers does."""
        lacks_first_field = len(row) == self.width - 1 and min(self.width, SAMPLE_COLUMNS) - 1 in self.numeric
        cells = ["", *row] if lacks_first_field else row
        return _filled(row) > 0 and all(place < len(cells) and cells[place].strip() for place in self.numeric[1:])

    def _is_title(self, number: int) -> bool:
        """Whether the row is a single cell that cannot be the header of a table of one numeric column."""
        row, following = self.rows[number - 1], self.rows[number]
        if _filled(row) != 1:
            return False
        if self.fullest == 1:
            next_filled = next(filter(_filled, self.rows[number:]), ())
            return not _filled(following) and not _has_data(next_filled)
        return self.fullest > 2 or not has_number(following)

    def _is_data(self, row: Row) -> bool:
        return 2 * sum(map(_is_datum, row[:SAMPLE_COLUMNS])) > len(self.numeric)


def _holds_lower_limits(row: Row) -> bool:
    labels = [cell.strip().lower() for cell in row[:SAMPLE_COLUMNS]]
    return any(LIMIT_LABEL.fullmatch(label) and not label.startswith("upper") for label in labels)


def _stands_for_number(cell: str) -> bool:
    return looks_numeric(cell) or bool(re.match(DECORATED, cell) or re.match(BELOW_UNSTATED_LIMIT, cell))


def _is_datum(cell: str) -> bool:
    """Whether a cell is a number or the word for a missing one. "Na" is sodium."""
    return looks_numeric(cell) or (is_missing(cell) and cell.strip() not in ("", "Na"))


def _has_data(row: Row) -> bool:
    return any(map(_is_datum, row[:SAMPLE_COLUMNS]))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row[:SAMPLE_COLUMNS])


def _mostly_numeric(cells: Sequence[str]) -> bool:
    numbers = sum(map(looks_numeric, cells))
    return numbers > 0 and 2 * numbers >= sum(not is_missing(cell) for cell in cells)
