"""Notice that a column which is not fitted, such as a species or a site, divides the rows into groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from harness.readers.options import advice
from harness.readers.table import Table
from harness.reporting.document import counted, listed

_LEAST_OVERLAP = 0.8  # of the rows that are in the group or have the values, the share that are and do both
_MOST_VALUES = 3  # that one separate group may be made of
_FEWEST_WITH_A_VALUE = 3  # rows; otherwise any group would coincide with its own rows' names
_FEWEST_IN_A_GROUP = 20  # rows, for a search within it to be worth advising
_LEAST_EXPLAINED = 0.5  # of the variance of a column's ranks
_MOST_CHANCE = 0.001
_ROWS_SAMPLED, _COLUMNS_SAMPLED = 5000, 200
_MOST_LOOKED_AT = 50  # columns that are not fitted


def notes_on_groups(table: Table, group: np.ndarray) -> Iterator[str]:
    """Say which column's value a separate `group` coincides with, and advise --by where it would help."""
    names = [name for name in table.unfitted if name != table.by][:_MOST_LOOKED_AT]
    columns = {name: table.as_text(name) for name in names}
    coinciding = {name: note for name, cells in columns.items() if (note := _coincidence(name, cells, group))}
    yield from coinciding.values()
    if table.by is not None:
        return
    for name in coinciding or columns:
        if _has_large_groups(columns[name]) and (name in coinciding or _divides(table.values, columns[name])):
            yield f"The rows differ by {name}. {advice('--by', name)} looks for outliers within each of its groups."
            return


def _coincidence(name: str, cells: pd.Index, group: np.ndarray) -> str | None:
    if not group.any():
        return None
    codes, values = pd.factorize(cells)
    sizes, inside = np.bincount(codes), np.bincount(codes, group)
    is_typical = (inside > sizes / 2) & (sizes >= _FEWEST_WITH_A_VALUE) & np.asarray(values != "", dtype=bool)
    has_value = is_typical[codes]
    both = np.count_nonzero(has_value & group)
    if is_typical.sum() > _MOST_VALUES or both < _LEAST_OVERLAP * np.count_nonzero(has_value | group):
        return None
    which = f"{name} {listed([repr(value) for value in values[is_typical]])}"
    if np.array_equal(has_value, group):
        return f"The separate group is exactly the rows of {which}."
    overlap = f"{both:,} of those {has_value.sum():,} rows, and {counted(int(group.sum() - both), 'other')}"
    return f"The separate group is nearly the rows of {which}: it has {overlap}."


def _has_large_groups(cells: pd.Index) -> bool:
    """Whether there are two or more, and they hold nearly all the rows."""
    sizes = cells[cells != ""].value_counts().to_numpy(dtype=int)
    large = sizes[sizes >= _FEWEST_IN_A_GROUP]
    return bool(len(large) > 1 and large.sum() >= _LEAST_OVERLAP * len(cells))


def _divides(values: np.ndarray, cells: pd.Index) -> bool:
    """Whether the groups explain most of some column's ranks, which the Kruskal-Wallis test puts beyond chance."""
    n, p = values.shape
    rows = np.random.default_rng(0).permutation(n)[:_ROWS_SAMPLED]
    ranks = pd.DataFrame(values[rows, :: p // _COLUMNS_SAMPLED + 1]).rank()
    by_group = ranks.groupby(cells.to_numpy()[rows])
    explained = 1 - (ranks - by_group.transform("mean")).var() / ranks.var()
    chance = chdtrc(by_group.ngroups - 1, (ranks.count() - 1) * explained) * ranks.shape[1]
    return bool(((explained >= _LEAST_EXPLAINED) & (chance < _MOST_CHANCE)).any())
