"""`find_outliers` on every row of a table, or within each group that `--by` names."""

import warnings
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from harness.execution.progress import track
from harness.readers.table import Table
from harness.reporting.document import counted, listed
from harness.reporting.parts import grouped
from harness.reporting.results import Finding
from py_estimators import InputError, find_outliers

LEVEL = 0.025
_GROUPS_NAMED = 10


@dataclass
class Search:
    """What was found of each row. One that was not scored has a p-value of NaN.

    A row of a separate `group` is not among the `outliers`. `departures` says how many standard deviations of the
    regular rows each cell lies from their mean.
    """

    table: Table
    p_values: np.ndarray
    distances: np.ndarray
    outliers: np.ndarray
    group: np.ndarray
    contributions: np.ndarray
    departures: np.ndarray
    is_one_cloud: bool = True
    notes: list[str] = field(default_factory=list)

    @classmethod
    def not_made(cls, table: Table) -> Self:
        n, p = table.values.shape
        no_flags = np.zeros(n, dtype=bool)
        unknown = np.full(n, np.nan)
        return cls(table, unknown, unknown.copy(), no_flags, no_flags.copy(), np.zeros((n, p)), np.zeros((n, p)))

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.p_values)

    @property
    def standing_out(self) -> np.ndarray:
        return self.outliers | self.group

    def finding(self, row: int) -> Finding | None:
        if self.standing_out[row]:
            return "group" if self.group[row] else "outlier"
        if np.isnan(self.p_values[row]):
            return None
        return "possible" if self.p_values[row] <= LEVEL else "regular"

    def score(self, rows: np.ndarray) -> list[str]:
        """Judge the rows that a mask chooses by themselves, and return the notes on how that was done."""
        values = self.table.values[rows]
        found = find_outliers(pd.DataFrame(values, columns=self.table.columns, copy=False), level=LEVEL, control="fdr")
        self.is_one_cloud &= found.is_one_cloud
        self.p_values[rows], self.distances[rows], self.group[rows] = found.p_values, found.distances, found.group
        self.outliers[rows] = np.asarray(found.outliers) & ~np.asarray(found.group)
        self.contributions[rows] = np.nan_to_num(np.asarray(found.contributions), posinf=np.inf)
        regular = self.table.values[rows & ~self.standing_out]
        with warnings.catch_warnings(action="ignore"):  # a column may be constant or empty among the regular rows
            self.departures[rows] = (values - np.nanmean(regular, axis=0)) / np.nanstd(regular, axis=0, ddof=1)
        return list(found.notes)


def search_table(table: Table) -> Search:
    """A table that `find_outliers` cannot take gets a note, since its check against R can still be made."""
    search = Search.not_made(table)
    if table.by is not None:
        search.notes = _within_groups(search, table.by)
        return search
    try:
        search.notes = search.score(np.ones(len(table.values), dtype=bool))
    except InputError as error:
        search.notes = [f"No row was tested: {_sentence(error)}"]
    return search


def _within_groups(search: Search, column: str) -> list[str]:
    codes, values = pd.factorize(search.table.as_text(column))
    counts, refusals, notes = [], [], []
    for code, value in track(enumerate(values), len(values), "Groups"):
        rows = codes == code
        if not value:
            refusals.append(("empty", f"{counted(int(rows.sum()), 'row')} without a group."))
            continue
        try:
            notes += [(repr(value), note) for note in search.score(rows)]
        except InputError as error:
            refusals.append((repr(value), _sentence(error)))
        else:
            counts.append(f"{search.outliers[rows].sum():,} of {search.scored[rows].sum():,} in {value!r}")
    not_tested = [f"Not tested where {column} is {line}" for line in _by_note(refusals)]
    if not counts:
        raise InputError(f"--by: none of the {counted(len(values), 'group')} can be tested. {not_tested[0]}")
    outliers = f"Outliers by {column}: {listed(counts, _GROUPS_NAMED)}."
    return [outliers, *not_tested, *(f"Where {column} is {line}" for line in _by_note(notes))]


def _sentence(error: InputError) -> str:
    return f"{str(error).rstrip('.')}."


def _by_note(notes: list[tuple[str, str]]) -> list[str]:
    """Each note once, after the groups to which it applies."""
    alike = grouped(notes, lambda pair: pair[1])
    return [f"{listed([name for name, _ in own], _GROUPS_NAMED)}: {note}" for note, own in alike.items()]
