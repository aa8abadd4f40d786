"""Any result as flat fields, named alike in both languages.

A part of a part is `outer/inner`, a part without a name has its position from 1, and a bare result is `value`.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from harness.model.fields import Fields, to_fields
from py_estimators import Estimate, PCAResult

BARE = "value"
LABELS = " labels"  # ends the name of the field that holds a vector's names, or a matrix's column names
CODE = " code"  # the field that lists the calls, formulas and functions in a result
UNREADABLE = " unreadable"  # the field that lists the parts whose content cannot be read
CALL = " call"  # the text of the call that gave the result
DEEPEST = 12

Path = tuple[str, ...]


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
        parts.append((path, kind, value, values.get(f"labels{number}")))
    return _gathered(parts)


def fields_from_python(result: Any) -> Fields:
    """The fields of a number, an array, a DataFrame, or any nesting of mappings, sequences and objects."""
    if isinstance(result, Estimate | PCAResult):
        result = to_fields(result)
    return _gathered(("/".join(path), kind, value, None) for path, kind, value in _parts(result, ()))


def _gathered(parts: Iterable[tuple[str, str, Any, list[str] | None]]) -> Fields:
    fields: Fields = {}
    listed: dict[str, list[str]] = {CODE: [], UNREADABLE: []}
    for path, kind, value, labels in parts:
        name = plain_name(path or BARE)
        while name in fields:  # R allows a name twice
            name += "+"
        if f" {kind}" in listed:
            listed[f" {kind}"].append(name)
            continue
        fields[name] = np.asarray(value)
        if labels:
            fields[name + LABELS] = np.array([plain_name(label) for label in labels])
    return fields | {name: np.array(names) for name, names in listed.items() if names}


def _parts(value: Any, path: Path) -> Iterator[tuple[Path, str, Any]]:
    if value is None:
        return
    if len(path) > DEEPEST:
        yield path, "unreadable", None
    elif (array := _as_array(value)) is not None:
        if array.dtype.kind == "c":
            yield from _parts({"re": array.real, "im": array.imag}, path)
        else:
            yield path, "array", array
    elif (members := _members(value)) is not None:
        for name, member in members:
            yield from _parts(member, (*path, str(name)))
    else:
        yield path, "code" if callable(value) else "unreadable", None


def _as_array(value: Any) -> np.ndarray | None:
    """The value as an array of numbers or of text, if it is one."""
    if isinstance(value, pd.DataFrame | Mapping) or hasattr(value, "_asdict"):
        return None
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(float), np.nan)
    if isinstance(value, list | tuple) and len({isinstance(each, str) for each in value}) > 1:
        return None  # NumPy would turn the numbers into text
    try:
        array = np.asarray(value)
    except ValueError:  # parts of unlike shapes
        return None
    if array.dtype.kind == "O" and array.ndim and all(isinstance(each, str) for each in array.flat):
        return array.astype(str)
    return array if array.dtype.kind in "biufcU" else None


def _members(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, pd.DataFrame | Mapping):
        return value.items()
    if hasattr(value, "_asdict"):
        return value._asdict().items()
    if isinstance(value, list | tuple):
        return enumerate(value, start=1)
    if callable(value):
        return None
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = list(getattr(value, "__dict__", ()))
    if hasattr(value, "get_params"):  # in scikit-learn's style, the other attributes are its options
        names = [name for name in names if name.endswith("_")]
    return [(name, getattr(value, name)) for name in names if not name.startswith("_")] or None
