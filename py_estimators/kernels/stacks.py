"""Loops of the other kernels over a stack of small tables. They hold no arithmetic of their own.

An argument has the shape that the kernel for one table gives it, after a first axis for the tables. A number that each
table has is of shape (count, 1). Scratch space is shared, and has no such axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import concentration, fitting, gaps, search, selection, transforms, weighting
from .buffers import Doubles
from .concentration import Rows, Work, holds
from .gaps import Searches
from .jit import inlined, inner, kernel
from .search import Best, Room, Source, copy_fit, copy_source
from .weighting import Columns, Space

_lay_out_rows = inner(fitting.lay_out_rows.py_func)
_mark_nearest = inner(selection.mark_nearest.py_func)
_measure_rows = inner(fitting.measure_rows.py_func)
_refine = inner(search.refine.py_func)
_restore_units = inner(transforms.restore_units.py_func)
_rotate = inner(transforms.rotate.py_func)
_search_gaps = inner(gaps.search_gaps.py_func)
_sum_moments = inner(weighting.sum_moments.py_func)
_summarize = inner(fitting.summarize.py_func)
_take_steps = inner(concentration.take_steps.py_func)
_trim = inner(gaps.trim.py_func)
_try_starts = inner(search.try_starts.py_func)


@kernel
def measure_each(n: int, residuals: Doubles, columns: Doubles, fits: Doubles, divisors: Doubles, out: Doubles) -> None:
    """`measure_rows` for all n rows of each table."""
    for t in range(len(columns)):
        _measure_rows(0, n, residuals, columns[t], fits[t], divisors[t, 0], out[t])


@kernel
def rotate_each(n: int, held: Doubles, columns: Doubles, matrices: Doubles, out: Doubles) -> None:
    """`rotate` for all n rows of each table."""
    for t in range(len(columns)):
        _rotate(0, n, held, columns[t], matrices[t], out[t])


@kernel
def rank_each(values: Doubles, n: int, rank: int, spare: Doubles, out: Doubles) -> None:
    """`find_ranked` for each table. Its two results go to `out`, of shape (2, count, 1)."""
    for t in range(len(values)):
        out[0, t, 0], out[1, t, 0] = selection.ranked(values[t], n, None, rank, spare)


@kernel
def mark_nearest_of_each(distances: Doubles, size: int, spare: Doubles, chosen: np.ndarray) -> None:
    """`mark_nearest` for each table."""
    for t in range(len(distances)):
        _mark_nearest(distances[t], size, spare, chosen[t])


@kernel
def summarize_each(
    space: Doubles,
    work: Work,
    columns: Doubles,
    chosen: np.ndarray,
    floors: Doubles,
    fits: Doubles,
    means: Doubles,
    covariances: Doubles,
    out: Doubles,
) -> None:
    """`sum_moments` and `summarize` for each table. The latter's three results go to `out`, of shape (3, count, 1)."""
    for t in range(len(columns)):
        _sum_moments(0, chosen.shape[1], space, columns[t], chosen[t], work.moments)
        out[0, t, 0], out[1, t, 0], out[2, t, 0] = _summarize(
            work.moments, floors[t], work.remainder, fits[t], means[t], covariances[t]
        )


@kernel
def restore_each(
    means: Doubles,
    covariances: Doubles,
    factors: Doubles,
    origins: Doubles,
    units: Doubles,
    largest: float,
    out: Doubles,
    faults: np.ndarray,
) -> None:
    """`restore_units` for each table. What that returns goes to `faults`."""
    for t in range(len(means)):
        faults[t, 0] = _restore_units(means[t], covariances[t], factors[t, 0], origins[t], units[t], largest, out[t])


class Dsyev(NamedTuple):
    """LAPACK's eigendecomposition of a symmetric matrix, with its arguments for the vectors of a lower triangle."""

    routine: Callable[..., None]
    letters: np.ndarray  # (2,): JOBZ and UPLO
    integers: np.ndarray  # (3,): N, LWORK and INFO
    work: Doubles


@inlined
def _decompose(dsyev: Dsyev, matrix: Doubles, values: Doubles) -> bool:
    """Replace a matrix by its eigenvectors, both stored by column. Returns whether that failed."""
    job, triangle, work = dsyev.letters.ctypes, dsyev.letters[1:].ctypes, dsyev.work.ctypes
    order, room, failure = dsyev.integers.ctypes, dsyev.integers[1:].ctypes, dsyev.integers[2:]
    dsyev.routine(job, triangle, order, matrix.ctypes, order, values.ctypes, work, room, failure.ctypes)
    return failure[0] != 0


@kernel
def decompose_each(dsyev: Dsyev, matrices: Doubles, values: Doubles, failed: np.ndarray) -> None:
    """Replace each matrix by its eigenvectors, both stored by column. `values` gets the eigenvalues."""
    for t in range(len(matrices)):
        failed[t, 0] = _decompose(dsyev, matrices[t], values[t])


@inlined
def _rows_of(stack: Rows, t: int) -> Rows:
    """One table's rows. Those of a stack have scratch space for `by_row`."""
    _lay_out_rows(0, len(stack.by_row), stack.by_column[t], stack.by_row)
    return Rows(stack.by_row, stack.by_column[t], stack.floors[t], stack.ridge)


@kernel
def take_steps_in_each(
    stack: Rows, subsets: np.ndarray, size: int, ties: int, steps: int, work: Work, out: Doubles
) -> None:
    """`take_steps` for each table."""
    for t in range(len(subsets)):
        _take_steps(_rows_of(stack, t), subsets[t], size, ties, steps, work, out[t])


@kernel
def search_each(
    stack: Rows,
    size: int,
    starts: int,
    source: Source,
    floor_share: float,
    steps: int,
    scratch: tuple[Source, Room, Work, Best, Doubles],
    chosen: np.ndarray,
) -> None:
    """For each table, `try_starts` from a copy of the source, and `refine` the best. `chosen` gets the best subset."""
    moving, room, work, best, fits = scratch
    for t in range(len(chosen)):
        rows, kept = _rows_of(stack, t), 0
        copy_source(source, moving)
        _try_starts(rows, size, starts, moving, floor_share, room, work, best)
        while kept < len(fits) and best.log_determinants[kept] < np.inf:
            copy_fit(best.fits[best.order[kept]], fits[kept])
            kept += 1
        _refine(rows, size, steps, fits[:kept], work, best)
        for row in range(chosen.shape[1]):
            chosen[t, row] = holds(best.members[best.order[0]], row)


@kernel
def search_gaps_of_each(
    columns: Doubles,
    floors: Doubles,
    remaining: np.ndarray,
    h: int,
    fewest: int,
    scratch: tuple[Dsyev, Space, Searches, np.ndarray, Doubles, Doubles, np.ndarray],
    widest: Doubles,
    beyond: np.ndarray,
) -> None:
    """`trim` the `remaining` rows of each table, and `search_gaps` in them.

    `widest`, of shape (count,), gets the gaps, and `beyond`, of shape (count, n), the flags of those rows. Where LAPACK
    fails, all of them count as beyond an infinite gap.
    """
    dsyev, space, room, positions, matrix, vector, is_beyond = scratch
    for t in range(len(columns)):
        n = 0
        for row in range(remaining.shape[1]):
            positions[n] = row
            n += remaining[t, row]
        _trim(columns[t], positions[:n], Columns(room.columns, n, floors[t]), h, space, matrix)
        failed = _decompose(dsyev, matrix, vector)
        widest[t] = np.inf if failed else _search_gaps(n, h, fewest, matrix.T, space, room, vector, is_beyond)
        for i in range(n):
            beyond[t, positions[i]] = failed or is_beyond[i]
