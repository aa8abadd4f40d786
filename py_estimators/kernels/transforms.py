"""Linear maps of data stored one column a row."""

import math

import numpy as np

from .buffers import Doubles, fetch_ahead
from .jit import inlined, inner, kernel
from .simd import LANES, TILE, full, load, peek, poke, square_root, store, where

FARTHEST = 1e150  # in robust scales: values are cut here, so that sums of their squares stay finite
_COPIED = 32  # rows that are transposed within the cache


@kernel
def copy_to_columns(start: int, stop: int, values: Doubles, columns: Doubles) -> None:
    """Transpose the rows from `start` to `stop` of a table.

    Parameters
    ----------
    values : (n, p)
        The table, in any memory layout.
    columns : (p, padded n)
        Gets the values. If `stop` is n, the padding gets zeros.
    """
    for head in range(start, stop, _COPIED):
        for j in range(len(columns)):
            for row in range(head, min(head + _COPIED, stop)):
                poke(columns, (j, row), peek(values, (row, j)))
    if stop == len(values):
        for j in range(len(columns)):
            for row in range(stop, columns.shape[1] - LANES, LANES):
                store(columns, (j, row), full(0.0, LANES))
            store(columns, (j, columns.shape[1] - LANES), full(0.0, LANES))


@inlined
def standardize_column(column: Doubles, n: int, origin: float, unit: float) -> None:
    inverse = 1.0 / unit
    for row in range(0, n, LANES):
        value = (load(column, row, LANES) - origin) * inverse
        value = where(value < FARTHEST, value, FARTHEST)
        store(column, row, where(value > -FARTHEST, value, -FARTHEST))


@kernel
def standardize(columns: Doubles, n: int, center: Doubles, unit: Doubles) -> None:
    """Replace each value x by (x - center) / unit, clipped to ±FARTHEST.

    `columns` has the shape (p, padded n), and `center` and `unit` have (p,).
    """
    for j in range(len(columns)):
        standardize_column(columns[j], n, center[j], unit[j])


@inlined
def _is_extreme(length: float) -> bool:
    """Whether its square may have left the range of doubles."""
    return length < 1e-140 or length > 1e140


@kernel
def finish_lengths(rows: Doubles, squares: Doubles) -> None:
    """Replace `squares`, of shape (n,), the squared lengths of the (n, p) `rows`, by the lengths themselves.

    A length whose square may have overflowed or underflowed is computed again from its row.
    """
    for i in range(len(squares)):
        squares[i] = math.sqrt(squares[i])
    for i in range(len(squares)):
        if _is_extreme(squares[i]):
            squares[i] = 0.0
            for j in range(rows.shape[1]):
                squares[i] = math.hypot(squares[i], rows[i, j])


@kernel
def measure_lengths(columns: Doubles, n: int, center: Doubles, scale: Doubles, out: Doubles) -> None:
    """Find each row's Euclidean distance ‖(x - center) / scale‖, even where its square overflows or underflows.

    Parameters
    ----------
    columns : (p, padded n)
        The data.
    center, scale : (p,)
        Each column's origin and unit.
    out : (padded n,)
        Gets the distances.
    """
    for row in range(0, n, TILE):
        squares = full(0.0, TILE)
        for j in range(len(columns)):
            offsets = (load(columns, (j, row), TILE) - peek(center, j)) / peek(scale, j)
            squares += offsets * offsets
        store(out, row, square_root(squares))
    for i in range(n):
        if _is_extreme(out[i]):
            out[i] = 0.0
            for j in range(len(columns)):
                out[i] = math.hypot(out[i], (columns[j, i] - center[j]) / scale[j])


@inner
def combine(tiles: Doubles, matrix: Doubles, count: int, out: Doubles, column: int) -> None:
    """For each j below `count`, write the sum of tiles[k] times matrix[k, j] to out[j], from `column` on.

    `tiles` has the shape (m, at least TILE), `matrix` (m, at least count), and `out` at least `count` rows.
    """
    last = count - 1
    for j0 in range(0, count, 5):  # five sums at once; past the end, the last one is made again
        j1, j2, j3, j4 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last), min(j0 + 4, last)
        s0 = s1 = s2 = s3 = s4 = full(0.0, TILE)
        for k in range(len(tiles)):
            vector = load(tiles, (k, 0), TILE)
            s0 += vector * peek(matrix, (k, j0))
            s1 += vector * peek(matrix, (k, j1))
            s2 += vector * peek(matrix, (k, j2))
            s3 += vector * peek(matrix, (k, j3))
            s4 += vector * peek(matrix, (k, j4))
        store(out, (j0, column), s0)
        store(out, (j1, column), s1)
        store(out, (j2, column), s2)
        store(out, (j3, column), s3)
        store(out, (j4, column), s4)


@kernel
def rotate(start: int, stop: int, held: Doubles, columns: Doubles, matrix: Doubles, out: Doubles) -> None:
    """Compute the rows from `start` to `stop` of the product XA, in whole tiles.

    Parameters
    ----------
    held : (p, at least TILE)
        Scratch space.
    columns : (p, padded n)
        The data X.
    matrix : (p, p)
        The matrix A, which need not be orthogonal.
    out : (p, padded n)
        Gets the product, laid out as X is. It may be `columns` itself.
    """
    p = len(columns)
    for row in range(start, stop, TILE):
        fetch_ahead(columns, row)
        fetch_ahead(out, row)
        for k in range(p):
            store(held, (k, 0), load(columns, (k, row), TILE))
        combine(held, matrix, p, out, row)


@kernel
def restore_units(
    mean: Doubles, covariance: Doubles, factor: float, origin: Doubles, unit: Doubles, largest: float, out: Doubles
) -> int:
    """Turn an estimate for the standardised data (x - origin) / unit into one for x.

    Parameters
    ----------
    mean, covariance : (p,) and (p, p)
        The estimate μ and Σ for the standardised data.
    origin, unit : (p,)
        Each column's origin and unit. D is the diagonal matrix of the units.
    out : (2p + 1, p)
        Gets the covariance factor·DΣD in out[:p], the correlation in out[p:2p], and the centre origin + Dμ in out[2p].

    Returns
    -------
    -1, or a column whose variance exceeds `largest` in Σ or leaves the range of doubles. `out` is then unfinished.
    """
    p, widest = len(mean), 0
    spreads = out[2 * p]
    for i in range(p):
        spreads[i] = math.sqrt(covariance[i, i])
        if spreads[i] > spreads[widest]:
            widest = i
    if covariance[widest, widest] > largest:
        return widest
    for i in range(p):
        for j in range(i + 1):
            out[i, j] = out[j, i] = covariance[i, j] * factor * unit[i] * unit[j]
            spread = spreads[i] * spreads[j]
            out[p + i, j] = out[p + j, i] = max(-1.0, min(covariance[i, j] / spread, 1.0)) if spread else 0.0
        out[p + i, i] = 1.0
        if covariance[i, i] != 0.0 and not 1e-307 < out[i, i] < np.inf:
            return i
    for i in range(p):
        out[2 * p, i] = origin[i] + mean[i] * unit[i]
    return -1
