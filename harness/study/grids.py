"""Grids: a list of values for a parameter makes one scenario or estimator for each."""

import re
from itertools import product
from math import prod
from typing import Any

from harness.model.errors import UsageError

MAX_POINTS = 1000
_NOT_PARAMETERS = ("name", "label", "kind", "method", "function", "reference", "ignore", "sample_sizes")
_VECTORS = ("location",)  # one value of these is a list already


def expanded(table: Any) -> list[Any]:
    """A table for each combination of the listed values. Each says in `grid` which point it is."""
    if not isinstance(table, dict) or "grid" in table:
        return [table]
    axes = {key: values for key, values in table.items() if _is_grid(key, values)}
    if not axes or not isinstance(name := table.get("name"), str):
        return [table]
    if not 0 < prod(map(len, axes.values())) <= MAX_POINTS:
        raise UsageError(f"The study cannot be used: the grid of {name!r} must have from 1 to {MAX_POINTS:,} points.")
    label = table.get("label", name)
    varied = [key for key, values in axes.items() if len(values) > 1]
    tables = []
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        shown = {key: point[key] for key in varied}
        words = [f"{key}{_in_a_name(point[key], axes[key])}" for key in varied]
        names = {
            "name": "-".join([name, *words]),
            "label": ", ".join([label, *(f"{k} = {v}" for k, v in shown.items())]),
        }
        tables.append(table | point | names | {"grid": {"family": name, "label": label, "point": shown}})
    return tables


def _is_grid(key: str, values: Any) -> bool:
    if key in _NOT_PARAMETERS or not isinstance(values, list):
        return False
    return key not in _VECTORS or any(isinstance(value, list) for value in values)


def _in_a_name(value: Any, values: list[Any]) -> str:
    """A value in the letters that an id may hold; for a vector, its number in the list."""
    if isinstance(value, list | dict):
        return str(values.index(value) + 1)
    return re.sub(r"[^A-Za-z0-9.-]", "", str(value).lower())
