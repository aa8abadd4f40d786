"""Open a data file with the reader for its format. Whatever has no known ending is text."""

import csv
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook

from harness.readers import readstat
from harness.readers.cells import Cells, from_frame
from harness.readers.layout import SAMPLE_COLUMNS, SAMPLE_ROWS, find_layout, has_number
from harness.readers.options import ReadOptions, advice, listed
from harness.readers.packing import DECOMPRESSORS, MAX_BYTES
from harness.readers.text import read_text
from py_estimators import InputError

__all__ = ["ReadOptions", "open_file"]

T = TypeVar("T")


def open_file(path: Path, options: ReadOptions) -> Cells:
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if path.is_dir():
        reader, parts = _parquet, [part for part in path.rglob("*") if part.is_file()]
    else:
        reader, parts = _READERS.get(path.suffix.lower(), _text), [path]
    if sum(part.stat().st_size for part in parts) > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES >> 30} GB. Save only the columns that you need.")
    try:
        return reader(path, options)
    except InputError:
        raise
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table of text ({error}). Check its quotes and encoding.") from error
    except Exception as error:  # each library has errors of its own for a damaged file
        if isinstance(error, UnicodeDecodeError) or "invalid byte sequence" in str(error):  # the latter is ReadStat's
            raise InputError(
                f"{path.name} has names or labels in another encoding than was expected. Give theirs, such as "
                f"{advice('--encoding', 'cp1252')} for Western European text from Windows."
            ) from error
        kind = "a folder of Parquet files" if path.is_dir() else f"a {path.suffix or 'text'} file"
        raise InputError(f"{path.name} cannot be read as {kind} ({error}). It may be damaged or cut short.") from error


def _text(path: Path, options: ReadOptions) -> Cells:
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    with decompress(path) if decompress else path.open("rb") as stream:
        return read_text(stream, path.name, options)


def _zipped_text(path: Path, options: ReadOptions) -> Cells:
    with zipfile.ZipFile(path) as archive:
        members = {
            member.filename: member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        }
        member = _choose(members, path, options.sheet)
        with archive.open(member) as stream:
            return read_text(stream, member.filename, options)


def _parquet(path: Path, options: ReadOptions) -> Cells:
    return from_frame(pd.read_parquet(path))


def _workbook(path: Path, options: ReadOptions) -> Cells:
    def as_text(row: list) -> list[str]:
        return [_number_as_text(cell, options.decimal) if isinstance(cell, float) else str(cell) for cell in row]

    with CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    tables = {}
    for name, sheet in sheets.items():
        if sum(has_number(as_text(row[:SAMPLE_COLUMNS])) for row in sheet.to_python(nrows=SAMPLE_ROWS)) > 1:
            tables[name] = sheet
    sheet = _choose(tables, path, options.sheet)
    rows = [as_text(row) for row in sheet.to_python(skip_empty_area=False)[: options.last_row]]
    layout = find_layout(rows[:SAMPLE_ROWS], options, path.name, "row")
    columns = [
        pa.chunked_array([[cell or None for cell in column]], pa.string())
        for column in zip(*rows[layout.start :], strict=True)
    ]
    places = np.arange(layout.start, len(rows)) + 1
    return Cells(names=layout.names, columns=columns, places=places, limits=layout.limit_by_name, notes=layout.notes)


def _number_as_text(number: float, decimal: str | None) -> str:
    """A sheet may mix numbers with numbers typed as text, so all are read alike."""
    return repr(number).removesuffix(".0").replace(".", decimal or ".")


def _r_file(path: Path, options: ReadOptions) -> Cells:
    from harness.readers.r_files import tables_in  # slow to import

    return _choose(tables_in(path, options.encoding, options.sheet), path, options.sheet)()


def _spss_stata_or_sas(path: Path, options: ReadOptions) -> Cells:
    return _choose(readstat.tables_in(path, options.encoding), path, options.sheet)()


def _choose(tables: Mapping[str, T], path: Path, wanted: str | None) -> T:
    if not tables:
        raise InputError(f"{path.name} holds no table of numbers.")
    if wanted is None and len(tables) == 1:
        return next(iter(tables.values()))
    if wanted is None or wanted not in tables:
        names = list(tables)
        raise InputError(
            f"The tables in {path.name} are {listed(names)}. Choose one, as in {advice('--sheet', names[0])}."
        )
    return tables[wanted]


_READERS = {
    ".zip": _zipped_text,
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".rds", ".rdata", ".rda"), _r_file),
    **dict.fromkeys(readstat.FORMATS, _spss_stata_or_sas),
}
