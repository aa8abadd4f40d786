"""Open a data file with the reader for its format."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from harness.readers.layout import SAMPLE_ROWS, Cells, from_rows, from_text
from harness.readers.numbers import looks_numeric
from py_estimators import InputError

MAX_FILE_BYTES = 4 * 2**30

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a file may leave open. Rows count from 1, as an editor or a spreadsheet shows them."""

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header_row: int | None = None
    last_row: int | None = None


def open_file(path: Path, options: ReadOptions) -> Cells:
    reader = _READERS.get(path.suffix.lower())
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if reader is None:
        raise InputError(f"Cannot tell the format of {path.name}. Its name must end in one of {', '.join(_READERS)}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is over {MAX_FILE_BYTES >> 30} GB. Save only the columns that you need.")
    try:
        return reader(path, options)
    except InputError:
        raise
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table of text ({error}). Check its quotes and --encoding.") from error
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"{path.name} cannot be read as a {path.suffix} file ({error}). Save it again.") from error


def from_frame(frame: pd.DataFrame, last_row: int | None) -> Cells:
    frame = frame.iloc[:last_row]
    return Cells(frame, np.arange(1, len(frame) + 1))


def _text(path: Path, options: ReadOptions) -> Cells:
    return from_text(path, options.encoding, options.separator, options.header_row, options.last_row)


def _parquet(path: Path, options: ReadOptions) -> Cells:
    return from_frame(pd.read_parquet(path), options.last_row)


def _workbook(path: Path, options: ReadOptions) -> Cells:
    def as_text(cell: object) -> str:
        return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

    with CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    with_numbers = {
        name: sheet
        for name, sheet in sheets.items()
        if sum(any(looks_numeric(as_text(cell)) for cell in row) for row in sheet.to_python(nrows=SAMPLE_ROWS)) > 1
    }
    rows = _choose(with_numbers, path, options.sheet).to_python(skip_empty_area=False)
    return from_rows([[as_text(cell) for cell in row] for row in rows], options.header_row, options.last_row)


def _r_file(path: Path, options: ReadOptions) -> Cells:
    from harness.readers.r_files import tables_in  # slow to import

    read = _choose(tables_in(path, options.encoding), path, options.sheet)
    return from_frame(read(), options.last_row)


def _choose(tables: Mapping[str, T], path: Path, wanted: str | None) -> T:
    if not tables:
        raise InputError(f"{path.name} holds no table of numbers.")
    if wanted is None and len(tables) == 1:
        return next(iter(tables.values()))
    if wanted is None or wanted not in tables:
        raise InputError(f"The tables in {path.name} are {', '.join(map(repr, tables))}. Choose one with --sheet.")
    return tables[wanted]


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), _text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".rds", ".rdata", ".rda"), _r_file),
}
