"""The concentration step (C-step): refit on the h rows nearest to the fit, which never raises the determinant.

This is theorem 1 of Rousseeuw and Van Driessen (1999). The MCD, the MRCD, MASS's MCD and the Olive-Hawkins estimators
all take their steps here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .buffers import Doubles, Integers, aligned, padded, reused
from .fitting import accumulate, clear, factorize, log_determinant_of, measure, moment_shape
from .jit import inlined, inner, kernel
from .selection import boundary
from .simd import TILE, count, counting, first, from_bits, load, pack, peek, store, to_bits, where

Members = NDArray[np.unsignedinteger]  # a set of rows: one word a tile, one bit a row

_WORD = np.dtype(f"u{TILE // 8}")
FAR = 1e3  # in robust scales: rows beyond this leave the others too few digits
_LEAST_PROGRESS = 0.999  # MASS's
_MOST_CANCELLATION = 64.0  # moments that shrank by more than this are summed afresh


class Rows(NamedTuple):
    """Standardised data in both layouts."""

    by_row: Doubles  # (n, p + 1): stored rows
    by_column: Doubles  # (p, padded n)
    floors: Doubles  # (p,): for each stored variable, the variance that counts as zero
    ridge: float = 0.0  # is added to the diagonal of a subset's sums of squares


class Work(NamedTuple):
    """One thread's current subset, moments and fit, and its scratch space."""

    members: Members  # (tiles,)
    moments: Doubles  # moment_shape(p)
    fit: Doubles  # (p + 2, as wide as the moments)
    distances: Doubles  # (padded n,): squared, from the fit that chose the members
    entering: Integers  # (padded n,)
    leaving: Integers  # (padded n,)
    spare: Doubles  # (3, padded n)
    remainder: Doubles  # moment_shape(p)
    residuals: Doubles  # (p, TILE)
    clipped: Doubles  # (1, p + 1)


def no_members(n: int) -> Members:
    """An empty set of n rows."""
    return np.zeros(-(-n // TILE), _WORD)


@reused
def workspace(n: int, p: int) -> Work:
    """Room for steps on up to n rows. What it holds lasts until this thread next asks for one."""
    shape, length = moment_shape(p), padded(n)
    return Work(
        members=no_members(n),
        moments=aligned(*shape),
        fit=aligned(p + 2, shape[1]),
        distances=aligned(length),
        entering=np.empty(length, np.int32),
        leaving=np.empty(length, np.int32),
        spare=aligned(3, length),
        remainder=aligned(*shape),
        residuals=aligned(p, TILE),
        clipped=aligned(1, p + 1),
    )


def as_booleans(members: Members, n: int) -> NDArray[np.bool_]:
    """One boolean a row."""
    return np.unpackbits(members.view(np.uint8), count=n, bitorder="little").view(np.bool_)


@inlined
def holds(members: Members, row: int) -> int:
    return (peek(members, row // TILE) >> (row % TILE)) & 1


@inlined
def empty(members: Members) -> None:
    for tile in range(len(members)):
        members[tile] = 0


@inlined
def _clear_moments(rows: Rows, moments: Doubles) -> None:
    clear(moments)
    for j in range(len(rows.floors) if rows.ridge else 0):
        moments[j, j] = rows.ridge


@inlined
def _largest_square(moments: Doubles, p: int) -> float:
    largest = 0.0
    for j in range(p):
        largest = max(largest, peek(moments, (j, j)))
    return largest


@inlined
def _list_members(n: int, work: Work) -> int:
    """Write the subset's rows to `work.entering`, and return how many there are."""
    size = 0
    for row in range(0, n, TILE):
        chosen = from_bits(peek(work.members, row // TILE), TILE)
        store(work.entering, size, pack(counting(row, TILE), chosen))
        size += count(chosen)
    return size


@inner
def _is_singular_when_clipped(rows: Rows, work: Work) -> bool:
    """Fit the subset with its far rows pulled in towards its most central one.

    That keeps their directions and any hyperplane through them, so it tells a singular subset from one that only
    rounding makes so.
    """
    by_row, index, clipped, p = rows.by_row, work.entering, work.clipped, len(rows.floors)
    size = _list_members(len(by_row), work)
    anchor, least = 0, np.inf
    for position in range(size):
        reach = 0.0
        for j in range(p):
            reach = max(reach, abs(by_row[index[position], j]))
        if reach < least:
            anchor, least = index[position], reach
    _clear_moments(rows, work.moments)
    work.leaving[0] = 0
    for position in range(size):
        reach = FAR
        for j in range(p):
            clipped[0, j] = by_row[index[position], j] - by_row[anchor, j]
            reach = max(reach, abs(clipped[0, j]))
        for j in range(p):
            clipped[0, j] *= FAR / reach
        clipped[0, p] = 1.0
        accumulate(clipped, work.leaving, 1, 1.0, work.moments)
    singular = factorize(work.moments, rows.floors, work.remainder, work.fit)
    for j in range(p):
        work.fit[p, j] += by_row[anchor, j]
    return singular


@inlined
def _refit(rows: Rows, work: Work) -> tuple[bool, float]:
    """Fit the subset from its moments, and say whether it is singular.

    If it had to be clipped, which spoils the moments, the second value is its log-determinant before; else -inf.
    """
    singular = factorize(work.moments, rows.floors, work.remainder, work.fit)
    if singular and _largest_square(work.moments, len(rows.floors)) > FAR**2:
        unclipped = log_determinant_of(work.fit)
        return _is_singular_when_clipped(rows, work), unclipped
    return singular, -np.inf


@inlined
def _sum_members(rows: Rows, work: Work) -> None:
    _clear_moments(rows, work.moments)
    accumulate(rows.by_row, work.entering, _list_members(len(rows.by_row), work), 1.0, work.moments)


@inlined
def fit_members(rows: Rows, work: Work) -> bool:
    """Fit the subset from its rows. Returns whether it is singular."""
    _sum_members(rows, work)
    return _refit(rows, work)[0]


@inlined
def _choose_nearest(n: int, size: int, ties: int, work: Work) -> tuple[int, int]:
    """Make the subset the `size` rows of least distance. Lists and counts the rows that enter and leave."""
    distances = work.distances
    limit, later_limit, end = boundary(distances, n, size, ties, work.spare)
    entered = left = 0
    for row in range(0, n, TILE):
        before = peek(work.members, row // TILE)
        limits = where(first(end - row, TILE), limit, later_limit)
        after = to_bits(first(n - row, TILE) & (load(distances, row, TILE) <= limits))
        work.members[row // TILE] = after
        enters, leaves = from_bits(after & ~before, TILE), from_bits(before & ~after, TILE)
        store(work.entering, entered, pack(counting(row, TILE), enters))
        store(work.leaving, left, pack(counting(row, TILE), leaves))
        entered += count(enters)
        left += count(leaves)
    return entered, left


@inlined
def concentrate(rows: Rows, size: int, ties: int, steps: int, offset: float | None, work: Work) -> float:
    """Step from `work.fit` until the subset repeats or is singular, at most `steps` times.

    Leaves the last subset and its fit in `work`, and returns their log-determinant, -inf if singular.
    After the first step, the moments are updated by the rows that changed.

    With an `offset`, MASS's rule also applies: it stops once a step lowers the log-determinant plus that offset by less
    than a thousandth, and returns the log-determinant before that step.
    """
    n, p = len(rows.by_row), len(rows.floors)
    empty(work.members)
    _clear_moments(rows, work.moments)
    peak, unclipped, previous = 0.0, -np.inf, np.inf
    for _ in range(steps):
        measure(rows.by_column, 0, n, work.fit, work.residuals, work.distances)
        entered, left = _choose_nearest(n, size, ties, work)
        if entered + left == 0:
            break
        accumulate(rows.by_row, work.entering, entered, 1.0, work.moments)
        peak = max(peak, _largest_square(work.moments, p))
        accumulate(rows.by_row, work.leaving, left, -1.0, work.moments)
        if unclipped > -np.inf or (left and peak > _MOST_CANCELLATION * _largest_square(work.moments, p)):
            _sum_members(rows, work)
            peak = 0.0
        singular, unclipped = _refit(rows, work)
        if singular:
            return -np.inf
        if offset is not None:
            current = max(log_determinant_of(work.fit), unclipped)
            if current + offset >= _LEAST_PROGRESS * (previous + offset):
                return previous
            previous = current
    return max(log_determinant_of(work.fit), unclipped)


@kernel
def take_steps(
    rows: Rows, subsets: NDArray[np.bool_], size: int, ties: int, steps: int, work: Work, out: Doubles
) -> None:
    """Take up to `steps` C-steps from the fit of each subset, as `concentrate` does.

    Parameters
    ----------
    subsets : (starts, n)
        Flags for the rows to start from. The last subset replaces each.
    size, ties
        How many rows a step keeps, and which rule of `selection` decides among equally distant ones.
    out : (starts,)
        Gets the log-determinants of the last subsets' covariances, or -inf for a singular one.
    """
    for s in range(len(subsets)):
        chosen = subsets[s]
        for tile in range(len(work.members)):
            word = 0
            for row in range(tile * TILE, min(tile * TILE + TILE, len(chosen))):
                word |= peek(chosen, row) << (row % TILE)
            work.members[tile] = word
        singular = fit_members(rows, work)
        if not steps:
            out[s] = -np.inf if singular else log_determinant_of(work.fit)
            continue
        out[s] = concentrate(rows, size, ties, steps, None, work)
        for row in range(len(chosen)):
            chosen[row] = holds(work.members, row)
