"""The data frames and numeric matrices in an .rds or .RData file. Only the chosen one is converted."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from rdata.parser import RObject, RObjectType

from harness.readers import dates
from harness.readers.cells import Cells, Column
from harness.readers.r_objects import attributes, pairs, parse, strings
from py_estimators import InputError

Attributes = Mapping[str, RObject]

_NUMERIC = (RObjectType.INT, RObjectType.REAL)
_TIME_UNITS = {"Date": "D", "POSIXct": "s"}
_OTHER_TIME_CLASSES = {
    "yearmon",
    "yearqtr",
    "yearmonth",
    "dates",
    "times",
    "hms",
    "ITime",
}  # from zoo, chron and others
_FORMAT_ATTRIBUTES = {"format.stata": "stata", "format.sas": "sas", "format.spss": "spss"}  # as haven keeps them


def tables_in(path: Path, encoding: str, wanted: str | None) -> dict[str, Callable[[], Cells]]:
    """A function that reads each table, by its name. A workspace's models and functions are never looked into.

    Tables inside lists, named as in `trial$doses`, count if there are no others or if one is `wanted`.
    """
    parsed = parse(path)
    if encoding == "utf-8" and (parsed.extra.encoding or "").upper().startswith(("CP", "ISO", "LATIN")):
        encoding = str(parsed.extra.encoding)  # that of the R session which wrote the file
    is_workspace = parsed.object.info.type is RObjectType.LIST
    objects = {path.stem: parsed.object}
    if is_workspace:
        objects = {name.decode(encoding, errors="replace"): value for name, value in pairs(parsed.object)}
    tables = {name: value for name, value in objects.items() if _is_table(value)}
    if not tables or wanted is not None:
        for name, value in objects.items():
            tables.update(_tables_in_list(value, f"{name}$" if is_workspace else "", encoding))
    return {name: partial(_read, value, encoding) for name, value in tables.items()}


def _is_table(value: RObject) -> bool:
    found = attributes(value)
    if value.info.type in _NUMERIC:
        return "dim" in found and len(found["dim"].value) == 2
    return value.info.type is RObjectType.VEC and "row.names" in found


def _tables_in_list(value: RObject, prefix: str, encoding: str) -> Iterator[tuple[str, RObject]]:
    """A list with a class is a model or a data frame. An item with no name of its own goes by its number."""
    found = attributes(value)
    if value.info.type is not RObjectType.VEC or "class" in found:
        return
    names = strings(found.get("names"), encoding) or [None] * len(value.value)
    for number, (name, item) in enumerate(zip(names, value.value, strict=True), start=1):
        path = f"{prefix}{name if name and names.count(name) == 1 else number}"
        if _is_table(item):
            yield path, item
        else:
            yield from _tables_in_list(item, f"{path}$", encoding)


def _read(table: RObject, encoding: str) -> Cells:
    found = attributes(table)
    is_frame = table.info.type is RObjectType.VEC
    count = _row_count(found["row.names"]) if is_frame else int(found["dim"].value[0])
    parts = list(_frame_columns(table, count, encoding) if is_frame else _matrix_columns(table, "V", encoding))
    names = [name for name, _, _ in parts]
    if is_frame and len(set(names)) < len(names):
        raise InputError("More than one column has the same name. In R, names(x) <- make.unique(names(x)) mends it.")
    return Cells(
        names=names,
        columns=[column for _, column, _ in parts],
        places=np.arange(1, count + 1),
        labels=_row_labels(found, encoding),
        coded={name: declared["labels"].value for name, _, declared in parts if _has_value_labels(declared)},
        dates=frozenset(name for name, _, declared in parts if _declares_times(declared)),
    )


def _row_count(row_names: RObject) -> int:
    return abs(int(row_names.value[1])) if _is_automatic(row_names) else len(row_names.value)


def _is_automatic(row_names: RObject) -> bool:
    """R stores the row names 1 to n as NA and n."""
    return len(row_names.value) == 2 and np.ma.is_masked(row_names.value)


def _frame_columns(frame: RObject, count: int, encoding: str) -> Iterator[tuple[str, Column, Attributes]]:
    """Each column's name, content and attributes. One that is a table, as scale() leaves it, becomes its columns."""
    names = strings(attributes(frame).get("names"), encoding) or [""] * len(frame.value)
    for name, column in zip(names, frame.value, strict=True):
        if not _is_table(column):
            yield name or "", _vector(column, count, encoding), attributes(column)
            continue
        is_frame = column.info.type is RObjectType.VEC
        parts = list(_frame_columns(column, count, encoding) if is_frame else _matrix_columns(column, "", encoding))
        for part, content, declared in parts:
            yield (name or "") if len(parts) == 1 else f"{name}.{part}", content, declared


def _matrix_columns(matrix: RObject, prefix: str, encoding: str) -> Iterator[tuple[str, Column, Attributes]]:
    """Columns without names are numbered from 1, as in R."""
    found = attributes(matrix)
    rows, width = map(int, found["dim"].value)
    names = strings(found["dimnames"].value[1], encoding) if "dimnames" in found else []
    for place, column in enumerate(_numbers(matrix).reshape(width, rows)):
        yield (names and names[place]) or f"{prefix}{place + 1}", column, {}


def _vector(vector: RObject, count: int, encoding: str) -> Column:
    found = attributes(vector)
    classes = strings(found.get("class"))
    if vector.info.type not in (*_NUMERIC, RObjectType.LGL, RObjectType.STR) or len(vector.value) != count:
        return pd.Series(["…"] * count, dtype=object)  # a list, an array or raw bytes, which is only to be left out
    if vector.info.type is RObjectType.STR:
        return pa.chunked_array([strings(vector, encoding)], pa.string())
    numbers = _numbers(vector)
    if vector.info.type is RObjectType.LGL:
        return pd.Series(numbers, dtype="boolean")
    if "factor" in classes:
        levels = pd.Series(strings(found["levels"], encoding), dtype=object)  # addNA() makes NA one of them
        return levels.reindex(numbers - 1).reset_index(drop=True).astype("category")
    if unit := _time_unit(classes):
        return pd.Series(_times(numbers, unit))
    return numbers


def _numbers(vector: RObject) -> np.ndarray:
    """The values as floats, with NaN for NA and for the codes that haven records as missing in an SPSS file."""
    found = attributes(vector)
    if "integer64" in strings(found.get("class")):
        integers = np.asarray(vector.value).view(np.int64)  # bit64 keeps them in the bytes of doubles
        return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)
    numbers = np.ma.filled(vector.value.astype(float), np.nan)
    if "na_values" in found:
        numbers[np.isin(numbers, found["na_values"].value)] = np.nan
    if "na_range" in found:
        lowest, highest = found["na_range"].value
        numbers[(lowest <= numbers) & (numbers <= highest)] = np.nan
    return numbers


def _time_unit(classes: list[str | None]) -> str | None:
    return next((unit for name, unit in _TIME_UNITS.items() if name in classes), None)


def _times(numbers: np.ndarray, unit: str) -> pd.DatetimeIndex:
    return pd.to_datetime(np.where(np.isfinite(numbers), numbers, np.nan), unit=unit, errors="coerce")


def _has_value_labels(found: Attributes) -> bool:
    return "labels" in found and found["labels"].info.type in _NUMERIC


def _declares_times(found: Attributes) -> bool:
    formats = ((program, text) for name, program in _FORMAT_ATTRIBUTES.items() for text in strings(found.get(name)))
    has_format = any(dates.scale_of(program, text or "") for program, text in formats)
    return has_format or not {*_TIME_UNITS, *_OTHER_TIME_CLASSES}.isdisjoint(strings(found.get("class")))


def _row_labels(found: Attributes, encoding: str) -> pd.Index | None:
    if "index" in found and "zoo" in strings(found.get("class")):
        return _series_times(found, encoding)
    names = found.get("row.names") or (found["dimnames"].value[0] if "dimnames" in found else None)
    if names is None or names.value is None or _is_automatic(names):
        return None
    return pd.Index(strings(names, encoding) or names.value)


def _series_times(series: Attributes, encoding: str) -> pd.Index:
    """The times of a zoo or xts series. xts keeps them as seconds, and older versions keep their zone on the series."""
    index = series["index"]
    if "xts" not in strings(series["class"]):
        times = _vector(index, len(index.value), encoding)
        return pd.Index(times.to_pandas() if isinstance(times, pa.ChunkedArray) else times)
    zones = strings(attributes(index).get("tzone") or series.get("tzone") or series.get(".indexTZ"))
    zone = next(filter(None, zones), "UTC")
    return _times(_numbers(index), "s").tz_localize("UTC").tz_convert(zone).tz_localize(None)
