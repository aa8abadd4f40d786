"""Fits of weighted rows and of p + 1 rows: what the S, MM and MVE searches and every final estimate are made of.

Weights are held as their square roots, so a subset is the case of roots 0 and 1. Fits are those of `fitting`.
"""

from typing import Any, NamedTuple

import numpy as np

from .buffers import Doubles, Integers, aligned, fetch_ahead, padded, reused
from .fitting import clear, factorize, measure, moment_shape
from .jit import inlined, inner, kernel
from .simd import LANES, TILE, count, full, load, pack, peek, poke, store, total
from .stream import Stream, draw

_BATCH = 192  # weighted rows that stay in the cache while every block of the moments visits them
_ROOT_ROWS = 8  # the batches for which flags are turned into roots at a time
RANK_TOLERANCE = 1e-7  # of a column's length, as in R's QR decomposition: it decides which starts are drawn again


class Columns(NamedTuple):
    """Standardised data, one padded row a column."""

    values: Doubles  # (p, padded n)
    n: int
    floors: Doubles  # (p,): for each stored variable, the variance that counts as zero


class Space(NamedTuple):
    """One thread's current weights, fit and squared distances, and its scratch space."""

    roots: Doubles  # (padded n,)
    fit: Doubles  # (p + 2, as wide as the moments)
    distances: Doubles  # (padded n,)
    moments: Doubles  # moment_shape(p)
    remainder: Doubles  # one row more than the moments
    residuals: Doubles  # (p, TILE)
    batch: Doubles  # (as many rows, padded _BATCH)
    spare: Doubles  # (3, padded n)


@reused
def weighting_space(n: int, p: int) -> Space:
    """Room for n rows. What it holds lasts until this thread next asks for one."""
    (rows, width), length = moment_shape(p), padded(n)
    space = Space(
        roots=aligned(length),
        fit=aligned(p + 2, width),
        distances=aligned(length),
        moments=aligned(rows, width),
        remainder=aligned(rows + 1, width),
        residuals=aligned(p, TILE),
        batch=aligned(rows + 1, padded(_BATCH)),
        spare=aligned(3, length),
    )
    for array in space[:-1]:
        array.fill(0.0)
    return space


@inlined
def _products(sums: Any, batch: Doubles, i: int, row: int, vector: Any) -> Any:
    return (
        sums[0] + vector * load(batch, (i, row), LANES),
        sums[1] + vector * load(batch, (i + 1, row), LANES),
        sums[2] + vector * load(batch, (i + 2, row), LANES),
        sums[3] + vector * load(batch, (i + 3, row), LANES),
        sums[4] + vector * load(batch, (i + 4, row), LANES),
    )


@inlined
def _add_totals(sums: Any, moments: Doubles, i: int, j: int) -> None:
    poke(moments, (i, j), peek(moments, (i, j)) + total(sums[0]))
    poke(moments, (i + 1, j), peek(moments, (i + 1, j)) + total(sums[1]))
    poke(moments, (i + 2, j), peek(moments, (i + 2, j)) + total(sums[2]))
    poke(moments, (i + 3, j), peek(moments, (i + 3, j)) + total(sums[3]))
    poke(moments, (i + 4, j), peek(moments, (i + 4, j)) + total(sums[4]))


@inlined
def _add_batch(batch: Doubles, variables: int, size: int, moments: Doubles) -> None:
    zero = full(0.0, LANES)
    for j in range(variables):
        store(batch, (j, size), zero)
    for i in range(0, variables, 5):  # a block of 5 by 2 sums stays in registers
        for j in range(0, min(i + 5, variables), 2):
            left = right = (zero, zero, zero, zero, zero)
            for row in range(0, size, LANES):
                left = _products(left, batch, i, row, load(batch, (j, row), LANES))
                right = _products(right, batch, i, row, load(batch, (j + 1, row), LANES))
            _add_totals(left, moments, i, j)
            _add_totals(right, moments, i, j + 1)


@inner
def _add_weighted(values: Doubles, start: int, stop: int, roots: Doubles, batch: Doubles, moments: Doubles) -> None:
    """Add the moments of some rows, whose `roots` come first in that array. Rows of weight zero are passed over."""
    p, size = len(values), 0
    for row in range(start, stop, LANES):
        if row % TILE == 0:
            fetch_ahead(values, row)
        root = load(roots, row - start, LANES)
        counts = root > 0.0
        for j in range(p):
            store(batch, (j, size), pack(load(values, (p - 1 - j, row), LANES) * root, counts))
        store(batch, (p, size), pack(root, counts))
        size += count(counts)
        if size > _BATCH - LANES or row + LANES >= stop:
            _add_batch(batch, p + 1, size, moments)
            size = 0


def summing_space(p: int) -> Doubles:
    """Scratch space for `sum_moments`: a batch, then rows for its roots."""
    return _zeroed_rows(_BATCH, moment_shape(p)[0] + 1 + _ROOT_ROWS)


@reused
def _zeroed_rows(n: int, count: int) -> Doubles:
    space = aligned(count, padded(n))
    space.fill(0.0)
    return space


@kernel
def sum_moments(start: int, stop: int, space: Doubles, values: Doubles, chosen: np.ndarray, moments: Doubles) -> None:
    """Sum zz' over the chosen rows from `start` to `stop`, where z is the stored row (x_p, ..., x_1, 1).

    Parameters
    ----------
    space
        Scratch space from `summing_space`.
    values : (p, padded n)
        The data.
    chosen : (n,)
        A flag for each row.
    moments : moment_shape(p)
        Gets the sums in its lower triangle.
    """
    roots = space[-_ROOT_ROWS]
    clear(moments)
    for head in range(start, stop, _ROOT_ROWS * _BATCH):
        end = min(head + _ROOT_ROWS * _BATCH, stop)
        for row in range(head, end):
            poke(roots, row - head, peek(chosen, row))
        store(roots, end - head, full(0.0, LANES))
        _add_weighted(values, head, end, roots, space, moments)


@inlined
def fit_weighted(data: Columns, space: Space) -> bool:
    """Fit the rows by `space.roots`, which must be zero from n to a whole vector. Returns whether that is singular."""
    clear(space.moments)
    _add_weighted(data.values, 0, data.n, space.roots, space.batch, space.moments)
    return factorize(space.moments, data.floors, space.remainder, space.fit)


@inlined
def measure_all(data: Columns, space: Space) -> None:
    measure(data.values, 0, data.n, space.fit, space.residuals, space.distances)


@inner
def _orthogonalize(rows: Doubles, p: int, fit: Doubles) -> bool:
    """Gram-Schmidt on p + 1 stored rows, which keeps twice the digits that their moments would."""
    lengths = rows[p + 1]
    for k in range(p, -1, -1):
        for j in range(0, k + 1, LANES):
            products = full(0.0, LANES)
            for i in range(p + 1):
                products += load(rows, (i, j), LANES) * peek(rows, (i, k))
            store(fit, (k, j), products)
        square = peek(fit, (k, k))
        if k < p:
            if not square > RANK_TOLERANCE**2 * peek(lengths, k):
                return True
            fit[p + 1, k] = p / square
        for j in range(0, k, LANES):
            coefficients, squares = load(fit, (k, j), LANES) * (1.0 / square), full(0.0, LANES)
            store(fit, (k, j), coefficients)
            for i in range(p + 1):
                residual = load(rows, (i, j), LANES) - coefficients * peek(rows, (i, k))
                store(rows, (i, j), residual)
                squares += residual * residual
            if k == p:
                store(lengths, j, squares)
    return False


@inlined
def fit_start(data: Columns, start: Integers, rows: Doubles, fit: Doubles) -> bool:
    """Fit p + 1 rows, with `Space.remainder` as `rows`. Returns whether they are singular, which spoils the fit."""
    values, p = data.values, len(data.values)
    for i in range(p + 1):
        store(rows, (i, p - p % LANES), full(0.0, LANES))
        for j in range(p):  # about the first row, so that ties give exact zeros
            poke(rows, (i, j), peek(values, (p - 1 - j, peek(start, i))) - peek(values, (p - 1 - j, peek(start, 0))))
        poke(rows, (i, p), 1.0)
    singular = _orthogonalize(rows, p, fit)
    for j in range(p):
        fit[p, j] += peek(values, (p - 1 - j, peek(start, 0)))
    return singular


@kernel
def draw_starts(stream: Stream, pool: Integers, starts: Integers) -> None:
    """Fill each start with distinct rows as MASS and rrcov draw them: the last row left replaces the one drawn.

    Parameters
    ----------
    pool : (n,)
        Holds 0 to n - 1, before and after.
    starts : (count, p + 1)
        Gets the rows' positions.
    """
    for start in starts:
        for taken in range(len(start)):
            left = len(pool) - taken
            place = draw(stream, left)
            start[taken], pool[place] = pool[place], pool[left - 1]
        for row in start:  # a place first changes when its own row is drawn
            pool[row] = row
