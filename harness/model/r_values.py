"""Python's values as R's. docs/your-code.md has the table.

A value crosses as a tree of plain data, which `r_value` in r_bridge/R/user.R builds. A node has a `type`, its `values`,
and a node for each of R's `attributes`. No text in it is ever parsed, except a formula's.
"""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from harness.model.calls import Call, Formula, is_plain_list
from harness.model.errors import UsageError

Node = dict[str, Any]

_LARGEST_INTEGER = 2**31 - 1
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal")  # as `infer_dtype` names them
_KINDS = (*_NUMBERS, "boolean", "string", "empty", "date", "datetime", "timedelta")


def r_arguments(call: Call) -> list[Node]:
    """Each argument's name, its symbol and its value."""
    pairs = zip(call.items(), call.symbols(), strict=True)
    return [{"name": name, "symbol": symbol, "value": r_value(value)} for (name, value), symbol in pairs]


def r_value(value: Any) -> Node:
    """The natural R value of a Python one."""
    if value is None:
        return _node("null", [])
    if isinstance(value, Formula):
        return _node("formula", str(value))
    if isinstance(value, pd.DataFrame):
        rows = _names(value.index) or _node("integer", np.arange(1.0, len(value) + 1))
        columns = [_vector(column) for _, column in value.items()]
        return _node(
            "list", columns, {"names": _text(value.columns), "class": _text(["data.frame"]), "row.names": rows}
        )
    if isinstance(value, Mapping):
        return _node("list", list(map(r_value, value.values())), {"names": _text(value)})
    if isinstance(value, pd.Series):
        return _with(_vector(value), "names", _names(value.index))
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return _with(_vector(value.ravel(order="F")), "dim", _node("integer", np.array(value.shape, float)))
    if isinstance(value, list | tuple) and not (is_plain_list(value) and infer_dtype(value) in _KINDS):
        return _node("list", list(map(r_value, value)))
    if isinstance(value, list | tuple | range):
        return _vector(pd.Series(value, dtype=object))
    if hasattr(value, "dtype"):
        return _vector(value if value.ndim else np.atleast_1d(value))
    return _vector(pd.Series([value], dtype=object))


def _vector(values: Any) -> Node:
    if values.dtype == np.float64 and type(values) is np.ndarray:  # the usual case, without a copy
        return _node("double", values)
    series = pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, kind = series.cat.codes.to_numpy(float), ["ordered"] * series.cat.ordered + ["factor"]
        attributes = {"levels": _text(series.cat.categories), "class": _text(kind)}
        return _node("integer", np.where(codes < 0, np.nan, codes + 1), attributes)
    kind = infer_dtype(series)
    if kind == "string":
        return _text(series)
    if kind == "date" or values.dtype == "datetime64[D]":
        return _node("double", seconds_of(series) / 86400, {"class": _text(["Date"])})
    if kind in ("datetime", "datetime64"):
        zone = getattr(getattr(series.dtype, "tz", None), "key", "UTC")
        return _node("double", seconds_of(series), {"class": _text(["POSIXct", "POSIXt"]), "tzone": _text([zone])})
    if kind in ("timedelta", "timedelta64"):
        return _node("double", seconds_of(series), {"class": _text(["difftime"]), "units": _text(["secs"])})
    if kind not in _KINDS:
        raise UsageError(f"R has no value for {series.head(3).tolist()!r:.80}, whose kind is {kind}.")
    numbers = series.to_numpy(float, na_value=np.nan)
    if kind == "boolean":
        return _node("logical", numbers)
    is_integer = series.dtype.kind in "iu" and not (np.abs(numbers) > _LARGEST_INTEGER).any()
    return _node("integer" if is_integer else "double", numbers)


def seconds_of(series: pd.Series) -> np.ndarray:
    """Durations in seconds, or times in seconds since 1970. A time without a zone is taken to be in UTC."""
    if not infer_dtype(series).startswith("timedelta"):
        series = pd.to_datetime(series, utc=True) - datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    return pd.to_timedelta(series).dt.total_seconds().to_numpy()


def _text(values: Any) -> Node:
    items = list(values)
    missing = np.array([pd.isna(each) is True for each in items], dtype=float)
    return _node("character", list(map(str, items))) | {"missing": missing}


def _names(index: pd.Index) -> Node | None:
    """An index of text names the entries. Any other only counts them."""
    return _text(index) if infer_dtype(index) == "string" and index.is_unique else None


def _node(kind: str, values: Any, attributes: Mapping[str, Node] | None = None) -> Node:
    return {"type": kind, "values": values} | ({"attributes": dict(attributes)} if attributes else {})


def _with(node: Node, name: str, attribute: Node | None) -> Node:
    return node | {"attributes": node.get("attributes", {}) | {name: attribute}} if attribute else node
