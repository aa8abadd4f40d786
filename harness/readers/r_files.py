"""The data frames and numeric matrices in an .rds or .RData file. Only the chosen one is converted."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata import conversion, parser
from rdata.parser import RObject, RObjectType

from py_estimators import InputError

Attributes = Mapping[str, Any]
Convert = Callable[[Any], Any]


def tables_in(path: Path, encoding: str, wanted: str | None) -> dict[str, Callable[[], pd.DataFrame]]:
    """A function that reads each table, by its name. A workspace's models and functions are never looked into.

    Tables inside lists, named as in `trial$doses`, count if there are no others or if one is `wanted`.
    """
    with warnings.catch_warnings(action="ignore"):  # it warns when the suffix is not the one that it expects
        top = parser.parse_file(path).object
    convert = partial(conversion.convert, constructor_dict=_CLASSES, default_encoding=encoding)
    is_workspace = top.info.type is RObjectType.LIST
    objects = dict(_pairs(top, convert)) if is_workspace else {path.stem: top}
    tables = {name: value for name, value in objects.items() if _is_table(value, convert)}
    if not tables or wanted is not None:
        for name, value in objects.items():
            tables.update(_tables_in_list(value, f"{name}$" if is_workspace else "", convert))
    return {name: partial(_read, value, convert) for name, value in tables.items()}


def _is_table(value: RObject, convert: Convert) -> bool:
    attributes = dict(_pairs(value.attributes, convert))
    if value.info.type in (RObjectType.INT, RObjectType.REAL):
        return "dim" in attributes and len(attributes["dim"].value) == 2
    return value.info.type is RObjectType.VEC and "row.names" in attributes


def _tables_in_list(value: RObject, prefix: str, convert: Convert) -> Iterator[tuple[str, RObject]]:
    """A list with a class is a model or a data frame. An item with no name of its own goes by its number."""
    attributes = dict(_pairs(value.attributes, convert))
    if value.info.type is not RObjectType.VEC or "class" in attributes:
        return
    names = list(convert(attributes["names"])) if "names" in attributes else [""] * len(value.value)
    for number, (name, item) in enumerate(zip(names, value.value, strict=True), start=1):
        if not name or names.count(name) > 1:
            name = number
        if _is_table(item, convert):
            yield f"{prefix}{name}", item
        else:
            yield from _tables_in_list(item, f"{prefix}{name}$", convert)


def _read(value: RObject, convert: Convert) -> pd.DataFrame:
    attributes = dict(_pairs(value.attributes, convert))
    with warnings.catch_warnings(action="ignore"):  # it warns of each class read as its parent, such as tibble
        table = convert(value)
        if isinstance(table, pd.DataFrame):
            return table
        frame = _matrix(table, "V")
        if "index" in attributes:
            frame.index = _series_times(attributes["index"], convert)
    return frame


def _series_times(index: RObject, convert: Convert) -> pd.Index:
    """The times of a zoo or xts series. xts keeps them as bare seconds, with the time zone beside them."""
    attributes = dict(_pairs(index.attributes, convert))
    times = convert(index)
    if "tclass" in attributes and not isinstance(times, pd.DatetimeIndex):
        times = _dates("s", times, {})
    if "tzone" in attributes and (zone := str(convert(attributes["tzone"])[0])):
        times = times.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return pd.Index(times)


def _pairs(pairlist: RObject | None, convert: Convert) -> Iterator[tuple[str, RObject]]:
    while pairlist is not None and pairlist.info.type is RObjectType.LIST:
        value, rest = pairlist.value
        yield convert(pairlist.tag), value
        pairlist = rest


def _matrix(matrix: Any, prefix: str) -> pd.DataFrame:
    """Rows and columns without names are numbered from 1, as in R."""
    frame = pd.DataFrame(matrix.to_pandas() if hasattr(matrix, "to_pandas") else matrix)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"{prefix}{column + 1}" for column in frame.columns]
    if isinstance(frame.index, pd.RangeIndex):
        frame.index += 1
    return frame.rename_axis(index=None, columns=None)


def _data_frame(columns: Mapping[str, Any], attributes: Attributes) -> pd.DataFrame:
    """A column that is a matrix, as scale() leaves it, becomes its columns."""
    flat: dict[str, Any] = {}
    for name, column in columns.items():
        if getattr(column, "ndim", 1) == 2:
            inner = column if isinstance(column, pd.DataFrame) else _matrix(column, "")
            for part in inner:
                flat[name if inner.shape[1] == 1 else f"{name}.{part}"] = inner[part].array
        else:
            flat[name] = column
    if len(columns) < len(attributes["names"]) or len(flat) < len(columns):
        raise InputError("More than one column has the same name. In R, names(x) <- make.unique(names(x)) mends it.")
    return conversion.dataframe_constructor(flat, attributes)


def _dates(unit: str, values: Any, attributes: Attributes) -> pd.DatetimeIndex:
    return pd.to_datetime(np.ma.filled(values.astype(float), np.nan), unit=unit, errors="coerce")


def _integer64(values: Any, attributes: Attributes) -> np.ndarray:
    """bit64 keeps each integer in the bytes of a double, and the smallest stands for NA."""
    integers = np.asarray(values).view(np.int64)
    return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)


# A class that is not here, such as ts, is read as the plain vector or matrix under it.
_CLASSES: dict[str | bytes, Callable[[Any, Attributes], Any]] = {
    "data.frame": _data_frame,
    "factor": conversion.factor_constructor,
    "Date": partial(_dates, "D"),
    "POSIXct": partial(_dates, "s"),
    "integer64": _integer64,
}
