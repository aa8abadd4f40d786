"""Any result as flat fields, named alike in both languages.

A part of a part is `outer/inner`, a part without a name has its position from 1, and a bare result is `value`.
"""

import dataclasses
import datetime
import numbers
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from harness.model.fields import Fields, to_fields
from harness.model.r_values import seconds_of
from py_estimators import Estimate, PCAResult

BARE = "value"
# Each of these ends the name of a field that says more of another.
LABELS = " labels"  # a vector's names, or a matrix's column names
ROWS = " rows"  # a matrix's row names
CODES = " codes"  # a factor's codes, from 1
SECONDS = " seconds"  # in the unit of a date, a time or a duration
CODE = " code"  # the field that lists the calls, formulas and functions in a result
UNREADABLE = " unreadable"  # the field that lists the parts whose content cannot be read
MISSING_TEXT = "NA_character_"
DEEPEST = 12

Part = tuple[str, str, Any, dict[str, Any]]  # its path, its kind, its value, and its labels or codes by their mark


def plain_name(name: str) -> str:
    """R's `n.obs`, Python's `n_obs` and scikit-learn's `n_obs_` are one name. R's `a$b` may stand for `a/b`."""
    parts = re.split(r"[/$@]", name)
    return "/".join(re.sub(r"[.\s]|[\x00-\x1f\x7f-\x9f]", "_", part).rstrip("_") or "_" for part in parts)


def fields_from_r(values: Mapping[str, Any]) -> Fields:
    """Undo `user_fields` of r_bridge/R/user.R."""
    parts = []
    for number, (path, kind) in enumerate(zip(values["paths"], values["kinds"], strict=True), start=1):
        value = values.get(f"part{number}")
        if kind == "text":
            value = np.reshape(np.array(value, dtype=str), values[f"shape{number}"], order="F")
        parts.append(
            (path, kind, value, {mark: values.get(f"{mark[1:]}{number}") for mark in (LABELS, ROWS, CODES, SECONDS)})
        )
    return _gathered(parts)


def fields_from_python(result: Any, wanted: Collection[str] = ()) -> Fields:
    """The fields of a number, an array, a DataFrame, or any nesting of mappings, sequences and objects.

    An object's properties are read only if they are `wanted`, since each may be costly or may fail.
    """
    if isinstance(result, Estimate | PCAResult):
        result = to_fields(result)
    if not isinstance(result, Mapping | pd.Series | pd.DataFrame | np.ndarray | np.generic | list):
        names = (name + ending for name in wanted for ending in ("", "_"))
        if properties := {name: getattr(result, name) for name in names if hasattr(result, name)}:
            result = dict(_members(result) or ()) | properties
    return _gathered(_parts(result, ()))


def _gathered(parts: Iterable[Part]) -> Fields:
    fields: Fields = {}
    listed: dict[str, list[str]] = {CODE: [], UNREADABLE: []}
    for path, kind, value, marks in parts:
        name = plain_name(path or BARE)
        while name in fields:  # R allows a name twice
            name += "+"
        if f" {kind}" in listed:
            listed[f" {kind}"].append(name)
            continue
        fields[name] = np.asarray(value)
        for mark, more in marks.items():
            if more is not None and np.size(more):
                is_labels = mark in (LABELS, ROWS)
                fields[name + mark] = np.array([plain_name(str(label)) for label in more]) if is_labels else more
    return fields | {name: np.array(names) for name, names in listed.items() if names}


def _parts(value: Any, path: tuple[str, ...]) -> Iterator[Part]:
    name = "/".join(path)
    if value is None:
        return
    if len(path) > DEEPEST:
        yield name, "unreadable", None, {}
    elif (seconds := _as_seconds(value)) is not None:
        yield name, "array", seconds, _marks(value) | {SECONDS: 1.0}
    elif (array := _as_array(value)) is not None:
        if array.dtype.kind == "c":
            yield from _parts({"re": array.real, "im": array.imag}, path)
        else:
            yield name, "array", array, _marks(value)
    elif (members := _members(value)) is not None:
        for key, member in members:
            yield from _parts(member, (*path, str(key)))
    else:
        yield name, "code" if callable(value) or isinstance(value, ModuleType) else "unreadable", None, {}


def _as_seconds(value: Any) -> np.ndarray | None:
    """A date, a time or a duration, or a vector of them, in seconds."""
    if isinstance(value, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        return seconds_of(pd.Series([value]))
    is_vector = getattr(value, "ndim", 0) == 1 and value.dtype.kind in "OMm"
    return seconds_of(pd.Series(value)) if is_vector and infer_dtype(value).startswith(("date", "timedelta")) else None


def _marks(value: Any) -> dict[str, Any]:
    """The labels of a Series or a DataFrame, unless they only count from 0; and the codes of a Categorical."""
    axes = zip((LABELS, ROWS), value.axes[::-1], strict=False) if isinstance(value, pd.Series | pd.DataFrame) else ()
    marks: dict[str, Any] = {mark: axis for mark, axis in axes if not _is_default(axis)}
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype) and value.dtype.categories.dtype == "interval":
        codes = pd.Categorical(value).codes
        marks[CODES] = np.where(codes < 0, np.nan, codes + 1)
    return marks


def _is_default(axis: pd.Index) -> bool:
    return axis.equals(pd.RangeIndex(len(axis)))


def _as_array(value: Any) -> np.ndarray | None:
    """The value as an array of numbers or of text, if it is one."""
    if isinstance(value, pd.DataFrame):
        is_numeric = value.size and all(dtype.kind in "biuf" for dtype in value.dtypes)
        return value.to_numpy(float, na_value=np.nan) if is_numeric else None
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        return None
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(float), np.nan)
    if isinstance(value, list | tuple) and len({isinstance(each, str) for each in value}) > 1:
        return None  # NumPy would turn the numbers into text
    try:
        array = np.asarray(value)
    except ValueError:  # parts of unlike shapes
        return None
    if array.dtype.kind == "O" and array.ndim and not isinstance(value, list | tuple):
        is_missing = pd.isna(array)
        if all(isinstance(each, str | pd.Interval) for each in array[~is_missing]):
            return np.where(is_missing, MISSING_TEXT, array).astype(str)
        if all(isinstance(each, numbers.Real | np.bool_) for each in array[~is_missing]):
            return np.where(is_missing, np.nan, array).astype(float)
    return array if array.dtype.kind in "biufcU" else None


def _members(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, pd.DataFrame | Mapping):
        return value.items()
    if callable(value) or isinstance(value, ModuleType):
        return None
    if hasattr(value, "_asdict"):
        return [(name, member) for name, member in value._asdict().items() if not name.startswith("_")]
    if isinstance(value, list | tuple):
        return enumerate(value, start=1)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = list(getattr(value, "__dict__", ()))
    if hasattr(value, "get_params"):  # in scikit-learn's style, the other attributes are its options
        names = [name for name in names if name.endswith("_")]
    return [(name, getattr(value, name)) for name in names if not name.startswith("_")] or None
