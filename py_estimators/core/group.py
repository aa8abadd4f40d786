"""A group of rows that lies beyond a gap.

An estimator's own criterion can prefer a fit that stretches over a group of outliers, or that shrinks onto it, and no
search mends that. So groups are sought apart from any fit, and without random numbers: along some direction, a gap of
five standard deviations of the other rows must set them apart. However heavy its tails, one population has no such gap.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.hyperplanes import recorded_steps
from py_estimators.core.labels import Positions
from py_estimators.core.linalg import dsyev_for, eigh
from py_estimators.core.stack import Stack
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.kernels.buffers import Doubles, padded
from py_estimators.kernels.gaps import room_for_searches, search_gaps, trim, widest_gap
from py_estimators.kernels.ranking import make_keys
from py_estimators.kernels.stacks import search_gaps_of_each
from py_estimators.kernels.transforms import measure_lengths
from py_estimators.kernels.weighting import Columns, weighting_space

FEWEST_ROWS, _LEAST_SHARE = 5, 0.05  # of a group

# In standard deviations of the other rows. A group must be remote where a plain gap proves too little: with few rows,
# chance or a skewed population can show one, and near half of the rows either part may be the regular one.
_GAP, REMOTE_GAP = 5.0, 15.0
_LARGEST_PLAIN_SHARE = 0.42
_PLAIN_ROWS, _PLAIN_ROWS_A_COLUMN, _FEWEST_ROWS_A_COLUMN = 35, 5, 3

# Long data are searched in a sample, in which a smaller gap is enough to have a direction tested on all rows.
ALL_SEARCHED_UP_TO, _SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN = 600, 160, 15
_PROMISING_GAP = 3.5


class Group(NamedTuple):
    """The rows beyond a gap. Those of a `population` are too many to be taken for outliers."""

    outliers: Booleans
    is_remote: bool
    population: Booleans


def find_group(
    data: Standardized, regular: int, accepted: Booleans | None = None, is_reduced: bool = False
) -> Group | None:
    """The rows that lie beyond gaps, of which at most all but `regular` can be outliers.

    To save time, rows are not sorted out if the search shows that none of them is `accepted`. If the table
    `is_reduced` from one with too many columns for its rows, a group must be remote.
    """
    n, p = data.n, data.p
    h, fewest = _least_sizes(n, p)
    if n < _FEWEST_ROWS_A_COLUMN * p:
        return None
    size = max(_SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN * p)
    if n > max(ALL_SEARCHED_UP_TO, 2 * size):
        directions, beyond = _search(data, spread_evenly(data, size), size // 2, size // 40, _PROMISING_GAP)
    else:
        directions, beyond = _search(data, np.arange(n), h, fewest, _GAP)
    if not directions or (accepted is not None and not any(accepted[rows].any() for rows in beyond)):
        return None
    is_plain = n >= max(_PLAIN_ROWS, _PLAIN_ROWS_A_COLUMN * p) and not is_reduced
    group = _tested_on_all_rows(data, directions, h, fewest, regular, _GAP if is_plain else REMOTE_GAP)
    return group if group.outliers.any() or group.population.any() else None


def may_accept_group(stack: Stack, accepted: Booleans) -> Booleans:
    """For each table of a stack, whether the search of `find_group` puts an accepted row beyond a gap."""
    n, p = stack.n, stack.p
    h, fewest = _least_sizes(n, p)
    remaining, scratch = np.ones(accepted.shape, bool), _scratch_for_stack(n, p)
    tables = np.arange(len(accepted) if n >= max(_FEWEST_ROWS_A_COLUMN * p, h + fewest) else 0)
    while count := len(tables):  # a round for those in which the last one found a gap
        rows, gaps, beyond = remaining[tables], np.empty(count), np.zeros((count, n), bool)
        search_gaps_of_each(stack.by_column[tables], stack.floors[tables], rows, h, fewest, scratch, gaps, beyond)
        has_gap = gaps * _shrinkage(rows.sum(axis=1), p) >= _GAP
        tables = tables[has_gap]
        remaining[tables] &= ~beyond[has_gap]
        tables = tables[remaining[tables].sum(axis=1) >= h + fewest]
    return np.count_nonzero(accepted & ~remaining, axis=1) > 0


def _scratch_for_stack(n: int, p: int) -> tuple[Any, ...]:
    arrays = np.empty(n, np.intp), np.empty((p, p)), np.empty(p), np.empty(n, bool)
    return dsyev_for(p), weighting_space(n, p), room_for_searches(n, p), *arrays


def _least_sizes(n: int, p: int) -> tuple[int, int]:
    """The fewest rows of the body, and of a group."""
    return (n + p + 1) // 2, max(FEWEST_ROWS, math.ceil(_LEAST_SHARE * n))


def spread_evenly(data: Standardized, count: int) -> Positions:
    """That many rows, evenly spaced in rank of distance from the medians, so that their order does not matter."""
    n, mask = data.n, 2 ** data.n.bit_length() - 1
    lengths = np.empty((1, padded(n)))
    measure_lengths(data.by_column, n, np.zeros(data.p), np.sqrt(data.floors[::-1]), lengths[0])
    keys = np.empty((1, n), np.int64)
    make_keys(lengths.view(np.int64), mask, keys)
    keys.sort()
    return keys[0, np.arange(n, 2 * count * n, 2 * n) // (2 * count)] & mask


def _search(
    data: Standardized, positions: Positions, h: int, fewest: int, least_gap: float
) -> tuple[list[Doubles], list[Positions]]:
    """The direction of the widest gap and the rows beyond it, then the same for the other rows, until there is none."""
    p, directions, beyond = data.p, [], []
    space, room = weighting_space(len(positions), p), room_for_searches(len(positions), p)
    while (n := len(positions)) >= h + fewest:
        correlation, direction, is_beyond = np.empty((p, p)), np.empty(p), np.empty(n, bool)
        trim(data.by_column, positions, Columns(room.columns, n, data.floors), h, space, correlation)
        axes = np.ascontiguousarray(eigh(correlation)[1])
        if search_gaps(n, h, fewest, axes, space, room, direction, is_beyond) * _shrinkage(n, p) < least_gap:
            break
        directions.append(direction)
        beyond.append(positions[is_beyond])
        positions = positions[~is_beyond]
    return directions, beyond


def _shrinkage(n: Any, p: int) -> Any:
    """By how much a regression on p columns understates a standard deviation."""
    return np.sqrt((n - p - 1) / n)


def _tested_on_all_rows(
    data: Standardized, directions: list[Doubles], h: int, fewest: int, regular: int, least_gap: float
) -> Group:
    n, p = data.n, data.p
    outliers, narrowest = np.zeros(n, bool), math.inf
    steps = np.maximum(lattice_steps(data.columns), recorded_steps(data.values) / data.unit)
    for direction in directions:
        direction = direction / np.abs(direction).max()
        projections = direction @ data.columns
        # Rounded values lie on a lattice, whose own gaps mean nothing.
        rounding_variance = float(np.square(direction * steps).sum()) / 12
        while len(ordered := np.sort(projections[~outliers])) >= h + fewest:
            gap, middle, reach = widest_gap(ordered, h, fewest, rounding_variance + 1e-200, np.empty(len(ordered)))
            gap *= _shrinkage(len(ordered), p)
            if gap < least_gap:
                break
            beyond = outliers | (np.abs(projections - middle) > reach)
            count = np.count_nonzero(beyond)
            if count > n - regular or (count > _LARGEST_PLAIN_SHARE * n and gap < REMOTE_GAP):
                return Group(outliers, narrowest >= REMOTE_GAP, beyond & ~outliers)
            outliers, narrowest = beyond, min(narrowest, gap)
    return Group(outliers, narrowest >= REMOTE_GAP, np.zeros(n, bool))


def lattice_steps(columns: Doubles) -> Doubles:
    """For each column (a row of the array) that mostly repeats its values, the median step between them; else 0."""
    differences = np.diff(np.sort(columns))
    steps = np.zeros(len(columns))
    for j in np.flatnonzero(2 * np.count_nonzero(differences, axis=1) < columns.shape[1]):
        steps[j] = np.median(differences[j, differences[j] > 0]) if differences[j].any() else 0.0
    return steps
