"""The outliers and both sides' numbers as tables, and those tables as CSV files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.model.fields import Fields, Schema
from harness.readers.table import Table
from harness.userdata.decisions import Decisions, changed_rows
from harness.userdata.search import Search
from py_estimators.decomposition.eigen import component_names

Answers = Mapping[str, Mapping[str, Fields]]  # by estimator, then by side: "python" or "r"
AllDecisions = Mapping[str, dict[str, Decisions]]
PerRow = Mapping[str, np.ndarray]  # by estimator

_SIDES = ("python", "r")
_LARGEST_SQUARE = 50  # columns of a wide table, whose square matrices would dwarf its data


def outliers(search: Search) -> pd.DataFrame:
    """A row for each row of the data, complete or not; none if no row was tested."""
    table = search.table
    columns: dict[str, Any] = {table.unit: table.places, "label": table.labels.to_flat_index().array}
    if table.by is not None:
        columns["within"] = table.as_text(table.by).array
    for name, flags in {"outlier": search.outliers, "separate_group": search.group}.items():
        columns[name] = pd.arrays.BooleanArray(flags, mask=~search.scored)
    frame = pd.DataFrame(columns | {"p_value": search.p_values}, copy=False)
    return frame if search.scored.any() else frame.iloc[:0]


def estimates(table: Table, answers: Answers, schemas: Mapping[str, Schema]) -> pd.DataFrame:
    is_too_wide = table.is_wide and len(table.columns) > _LARGEST_SQUARE
    return _long(table, answers, schemas, ("", "p", "k") if is_too_wide else ("", "p", "pp", "k"))


def loadings(table: Table, answers: Answers, schemas: Mapping[str, Schema]) -> pd.DataFrame:
    frame = _long(table, answers, schemas, ("pk",)).drop(columns="estimator")
    return frame.rename(columns={"row": "variable", "column": "component"})


def _long(table: Table, answers: Answers, schemas: Mapping[str, Schema], shapes: tuple[str, ...]) -> pd.DataFrame:
    """A row for each entry of each numeric field that has one of these shapes, with both sides' values."""
    parts = []
    for estimator, sides in answers.items():
        for field in schemas[estimator].values():
            found = {side: np.asarray(answer.get(field.name)) for side, answer in sides.items()}
            usable = {
                side: values
                for side, values in found.items()
                if field.axes in shapes and values.dtype.kind in "iuf" and field.fits(values, *table.values.shape)
            }
            if usable:
                entries = _entries(usable, field.axes or "", table.columns)
                parts.append(pd.DataFrame({"estimator": estimator, "field": field.name} | entries, copy=False))
    frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return frame.reindex(columns=["estimator", "field", "row", "column", *_SIDES])


def _entries(sides: Mapping[str, np.ndarray], axes: str, variables: tuple[str, ...]) -> dict[str, np.ndarray]:
    """One field's columns. A side that has fewer components gets NaN for the rest."""
    shape = tuple(map(max, zip(*(values.shape for values in sides.values()), strict=True)))
    names = [variables if axis == "p" else component_names(size) for axis, size in zip(axes, shape, strict=True)]
    rows, columns = (np.array(each, dtype=object) for each in [*names, [""], [""]][:2])
    entries = {"row": np.repeat(rows, len(columns)), "column": np.tile(columns, len(rows))}
    for side, values in sides.items():
        padded = np.full(shape, np.nan)
        padded[tuple(map(slice, values.shape))] = values
        entries[side] = padded.ravel()
    return entries


def rows(table: Table, answers: Answers, decisions: AllDecisions, shares: PerRow) -> pd.DataFrame:
    columns: dict[str, Any] = {table.unit: table.places, "label": table.labels.to_flat_index().array}
    for estimator, sides in decisions.items():
        for name, side in sides.items():
            columns[f"{estimator}_flagged_{name}"] = side.flags
            columns |= {f"{estimator}_{kind}_{name}": values for kind, values in side.distances.items()}
        if estimator in shares:
            columns[f"{estimator}_share_of_seeds_flagged"] = shares[estimator]
    for estimator, answer in answers.items():
        scores = np.asarray(answer.get("python", {}).get("scores", []))
        if scores.ndim == 2 and len(scores) == len(table.places):
            columns |= {f"{estimator}_PC{number}_python": values for number, values in enumerate(scores.T, start=1)}
    return pd.DataFrame(columns, copy=False)


def changed(table: Table, decisions: AllDecisions) -> pd.DataFrame:
    """A row for each changed decision; for PCA, one for each of its two distances."""
    per_side = [f"{what}_{side}" for what in ("flagged", "distance", "cutoff") for side in _SIDES]
    parts = []
    for estimator, sides in decisions.items():
        at = changed_rows(sides)
        kinds = dict.fromkeys(kind for side in sides.values() for kind in side.distances) or [""]
        for kind in kinds if len(at) else ():
            part = {"estimator": estimator, table.unit: table.places[at], "label": table.labels[at], "measure": kind}
            for name, side in sides.items():
                part[f"flagged_{name}"] = side.flags[at]
                if kind in side.distances:
                    part |= {f"distance_{name}": side.distances[kind][at], f"cutoff_{name}": side.cutoffs[kind]}
            parts.append(pd.DataFrame(part))
    frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return frame.reindex(columns=["estimator", table.unit, "label", "measure", *per_side])


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cells(column: pd.Series) -> pa.Array:
        if pd.api.types.is_numeric_dtype(column):
            return pa.array(column)
        return pc.replace_substring_regex(pa.array(column.astype("string[pyarrow]")), r"^(\s*[-+=@]|[\t\r])", r"'\1")

    pyarrow.csv.write_csv(pa.table({name: cells(column) for name, column in frame.items()}), path)
