"""Sort a table's columns into those to fit and those to leave out."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeGuard

import numpy as np
import pandas as pd

from harness.readers import doubts, roles
from harness.readers.cells import Cells, Column, is_text
from harness.readers.limits import Censoring, replace_censored
from harness.readers.notation import plain
from harness.readers.numbers import Doubt, Words, ask_for_mark, find_mark, read_numbers
from harness.readers.options import ReadOptions
from py_estimators import InputError

TEXT = "text"


@dataclass
class Sorting:
    """The columns to fit, and why each other one is not. `by_role` names those left out that do hold numbers."""

    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    by_role: list[str] = field(default_factory=list)
    censored: dict[str, Censoring] = field(default_factory=dict)

    def add_numbers(self, name: str, values: np.ndarray, role: str | None, *, is_required: bool) -> None:
        if is_required:
            self.numbers[name] = values
        elif np.isnan(values).all():
            self.left_out[name] = "empty"
        elif role:
            self.left_out[name] = role
            self.by_role.append(name)
        else:
            self.numbers[name] = values

    def add_other(self, name: str, content: str, *, is_required: bool) -> None:
        if is_required:
            raise InputError(f"Column {name!r} holds {content}, not numbers, so it cannot be fitted.")
        self.left_out[name] = content


def sort_columns(
    wanted: Mapping[str, Column], required: Collection[str], cells: Cells, options: ReadOptions
) -> Sorting:
    """Read the wanted columns. Those that are `required` must hold numbers, and are fitted whatever their names."""
    texts = {name: column for name, column in wanted.items() if is_text(column)}
    mark = find_mark(list(texts.values()), options, point_is_usual=cells.separator != ";")
    readings = dict(zip(texts, read_numbers(list(texts.values()), mark, options), strict=True))
    codes = _numeric_codes(options)
    sorting, faulty = Sorting(), {}
    for name, column in wanted.items():
        reading, is_required = readings.get(name, column), name in required
        censoring = None
        if options.below_limit is not None and _is_faulty(reading, name, is_required=is_required):
            reading, censoring = replace_censored(reading, cells.limits.get(name), mark, options)
        if censoring and not censoring.measured:
            sorting.add_other(name, "no value within the limits", is_required=is_required)
        elif isinstance(reading, np.ndarray):
            values = _without_codes(reading, codes)
            sorting.add_numbers(name, values, _role(name, values, cells, options), is_required=is_required)
        elif isinstance(reading, pd.Series):
            content = roles.DATES if name in cells.dates else f"{reading.dtype.name} values"
            sorting.add_other(name, content, is_required=is_required)
        elif isinstance(reading, Doubt):
            where = f"Column {name!r}, {cells.unit} {cells.places[reading.row]}: {reading.cell!r}"
            raise InputError(ask_for_mark(where, mark))
        elif _is_faulty(reading, name, is_required=is_required):
            faulty[name] = reading
        else:
            sorting.add_other(name, TEXT, is_required=is_required)
        if censoring and name in sorting.numbers:
            sorting.censored[name] = censoring
    if faulty:
        raise doubts.stray_words(faulty, cells, mark, options, can_drop=bool(sorting.numbers))
    return sorting


def _role(name: str, values: np.ndarray, cells: Cells, options: ReadOptions) -> str | None:
    if name in cells.dates:
        return roles.DATES
    if options.transpose and re.search(r"\d", name):  # "ID 7" is then a sample's name
        return None
    return roles.role_of(name, values)


def _is_faulty(reading: object, name: str, *, is_required: bool) -> TypeGuard[Words]:
    """Whether the column has words among what should be numbers."""
    if not isinstance(reading, Words):
        return False
    return is_required or (not roles.is_named_as_label(name) and reading.is_meant_as_numbers())


def _numeric_codes(options: ReadOptions) -> list[float]:
    """The missing codes that are numbers, so that -999 also stands for -999.0."""
    codes = (str(code).strip().replace(",", ".") for code in options.missing)
    return [float(code) for code in codes if re.match(plain("."), code)]


def _without_codes(values: np.ndarray, codes: list[float]) -> np.ndarray:
    for code in codes:  # one at a time, so that -99.9 is compared in the column's own precision
        values = np.where(values == code, np.nan, values)
    return values
