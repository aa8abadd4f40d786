"""From rows to a fitted mean and scatter, and from a fit to distances.

A row is stored as (x_p, ..., x_1, 1), so one matrix of summed outer products, its *moments*, holds the count, the sums
and the cross-products. Eliminating its variables from the last to the first (an LDL' decomposition) removes the
mean and then takes the columns in the user's order, and each round works on a shorter row than the one before.

The result is a *fit*, a matrix of p + 2 rows. Row k < p holds the coefficients of variable k's residual in the
variables before it, row p the mean, and row p + 1 the inverse variances of the residuals.
"""

import functools
import math

from .buffers import Doubles, Integers, fetch_ahead
from .jit import inlined, inner, kernel
from .simd import LANES, TILE, full, load, peek, poke, store, where

LARGEST = 1e300  # distances stop here
_ROUNDING = 1e-15  # of a sum of squares: a pivot below this is noise
_BATCH = 128  # rows that stay in the cache while every block of the moments visits them


@functools.lru_cache(maxsize=64)
def moment_shape(p: int) -> tuple[int, int]:
    """The shape of a moments matrix, in whole blocks. A fit has rows of the same length."""
    return -(-(p + 1) // 5) * 5, -(-(p + 1) // TILE) * TILE


@inlined
def clear(moments: Doubles) -> None:
    for i in range(moments.shape[0]):
        for j in range(0, moments.shape[1], TILE):
            store(moments, (i, j), full(0.0, TILE))


@inner
def accumulate(by_row: Doubles, index: Integers, size: int, sign: float, moments: Doubles) -> None:
    """Add the outer products of by_row[index[:size]] to the lower triangle of `moments`, or take them away."""
    q = by_row.shape[1]
    for start in range(0, size, _BATCH):
        stop = min(start + _BATCH, size)
        for i in range(0, q, 5):  # a block of 5 by TILE sums stays in registers
            for j in range(0, min(i + 5, q), TILE):
                s0 = s1 = s2 = s3 = s4 = full(0.0, TILE)
                for position in range(start, stop):
                    row = peek(index, position)
                    vector = load(by_row, (row, j), TILE)
                    s0 += vector * peek(by_row, (row, i))
                    s1 += vector * peek(by_row, (row, i + 1))
                    s2 += vector * peek(by_row, (row, i + 2))
                    s3 += vector * peek(by_row, (row, i + 3))
                    s4 += vector * peek(by_row, (row, i + 4))
                store(moments, (i, j), load(moments, (i, j), TILE) + sign * s0)
                store(moments, (i + 1, j), load(moments, (i + 1, j), TILE) + sign * s1)
                store(moments, (i + 2, j), load(moments, (i + 2, j), TILE) + sign * s2)
                store(moments, (i + 3, j), load(moments, (i + 3, j), TILE) + sign * s3)
                store(moments, (i + 4, j), load(moments, (i + 4, j), TILE) + sign * s4)


@inner
def factorize(moments: Doubles, floors: Doubles, remainder: Doubles, fit: Doubles) -> bool:
    """Turn moments into a fit. Returns whether the covariance is singular.

    A residual variance is raised to its column's floor, so a singular fit still measures distance from its hyperplane.
    `moments` and the scratch space `remainder` have the shape `moment_shape(p)`, and `floors` has (p,).
    """
    p = len(floors)
    pivot = peek(moments, (p, p))
    freedom, inverse = max(pivot - 1.0, 1.0), 1.0 / pivot
    source, singular = moments, False
    for k in range(p, 0, -1):
        # The next pivot is worked out ahead of its row, because everything after waits for its inverse.
        neighbour = peek(source, (k, k - 1))
        pivot = peek(source, (k - 1, k - 1)) - neighbour * inverse * neighbour
        floor = max(peek(floors, k - 1) * freedom, _ROUNDING * peek(moments, (k - 1, k - 1)))
        singular |= not pivot > floor
        next_inverse = 1.0 / (pivot if pivot > floor else floor)
        for j in range(0, k, LANES):
            coefficients = load(source, (k, j), LANES) * inverse
            store(fit, (k, j), coefficients)
            for i in range(k - 1, j - 1, -1):
                store(remainder, (i, j), load(source, (i, j), LANES) - coefficients * peek(source, (k, i)))
        fit[p + 1, k - 1] = freedom * next_inverse
        source, inverse = remainder, next_inverse
    return singular


@inner
def log_determinant_of(fit: Doubles) -> float:
    """Of the fit's covariance."""
    p = len(fit) - 2
    logarithm, product = 0.0, 1.0
    for k in range(p):
        if not 1e-280 < product * peek(fit, (p + 1, k)) < 1e280:
            logarithm, product = logarithm + math.log(product), 1.0
        product *= peek(fit, (p + 1, k))
    return -logarithm - math.log(product)


@inner
def measure(by_column: Doubles, start: int, stop: int, fit: Doubles, residuals: Doubles, distances: Doubles) -> None:
    """Squared Mahalanobis distances of the rows from `start` to `stop`, in whole tiles. Overflow gives LARGEST.

    `by_column` has the shape (p, padded n), `distances` (padded n,), and the scratch space `residuals` (p, TILE).
    """
    p = by_column.shape[0]
    whole = p - p % 4
    for row in range(start, stop, TILE):
        fetch_ahead(by_column, row)
        squares = full(0.0, TILE)
        for j in range(p - 1, whole - 1, -1):
            r0 = load(by_column, (p - 1 - j, row), TILE) - peek(fit, (p, j))
            for k in range(p - 1, j, -1):
                r0 -= load(residuals, (k, 0), TILE) * peek(fit, (k, j))
            store(residuals, (j, 0), r0)
            squares += r0 * peek(fit, (p + 1, j)) * r0
        for j in range(whole - 4, -1, -4):  # the same, four variables at once
            r3 = load(by_column, (p - 4 - j, row), TILE) - peek(fit, (p, j + 3))
            r2 = load(by_column, (p - 3 - j, row), TILE) - peek(fit, (p, j + 2))
            r1 = load(by_column, (p - 2 - j, row), TILE) - peek(fit, (p, j + 1))
            r0 = load(by_column, (p - 1 - j, row), TILE) - peek(fit, (p, j))
            for k in range(p - 1, j + 3, -1):
                earlier = load(residuals, (k, 0), TILE)
                r3 -= earlier * peek(fit, (k, j + 3))
                r2 -= earlier * peek(fit, (k, j + 2))
                r1 -= earlier * peek(fit, (k, j + 1))
                r0 -= earlier * peek(fit, (k, j))
            r2 = r2 - r3 * peek(fit, (j + 3, j + 2))
            r1 = r1 - r3 * peek(fit, (j + 3, j + 1)) - r2 * peek(fit, (j + 2, j + 1))
            r0 = r0 - r3 * peek(fit, (j + 3, j)) - r2 * peek(fit, (j + 2, j)) - r1 * peek(fit, (j + 1, j))
            store(residuals, (j + 3, 0), r3)
            store(residuals, (j + 2, 0), r2)
            store(residuals, (j + 1, 0), r1)
            store(residuals, (j, 0), r0)
            squares += r3 * peek(fit, (p + 1, j + 3)) * r3
            squares += r2 * peek(fit, (p + 1, j + 2)) * r2
            squares += r1 * peek(fit, (p + 1, j + 1)) * r1
            squares += r0 * peek(fit, (p + 1, j)) * r0
        store(distances, row, where(squares < LARGEST, squares, LARGEST))


@kernel
def lay_out_rows(start: int, stop: int, by_column: Doubles, by_row: Doubles) -> None:
    """Store the rows from `start` to `stop` as (x_p, ..., x_1, 1).

    Parameters
    ----------
    by_column : (p, padded n)
        The data.
    by_row : (n, p + 1)
        Gets the stored rows.
    """
    p = len(by_column)
    for head in range(start, stop, TILE):
        fetch_ahead(by_column, head)
        for row in range(head, min(head + TILE, stop)):
            for j in range(p):
                poke(by_row, (row, j), peek(by_column, (p - 1 - j, row)))
            poke(by_row, (row, p), 1.0)


@kernel
def summarize(
    moments: Doubles, floors: Doubles, remainder: Doubles, fit: Doubles, mean: Doubles, covariance: Doubles
) -> tuple[int, float, float]:
    """Turn the moments of m rows into their fit, their mean x̄, and their covariance (Σxx' - m·x̄x̄') / (m - 1).

    Parameters
    ----------
    moments, remainder : moment_shape(p)
        The moments, and scratch space.
    floors : (p,)
        For each stored variable, the variance that counts as zero.
    fit : (p + 2, as wide as the moments)
        Gets the fit.
    mean, covariance : (p,) and (p, p)
        Get the estimates, in the user's order of the columns.

    Returns
    -------
    The count m, the log-determinant, and the least share of a column's mean square that the columns before it leave
    unexplained (0 if singular).
    """
    p = len(floors)
    size = moments[p, p]
    freedom = max(size - 1.0, 1.0)
    unexplained = 0.0 if factorize(moments, floors, remainder, fit) else 1.0
    for i in range(p):
        mean[p - 1 - i] = moments[p, i] / size
        unexplained = min(unexplained, freedom / fit[p + 1, i] / moments[i, i])
        for j in range(i + 1):
            entry = (moments[i, j] - moments[p, i] / size * moments[p, j]) / freedom
            covariance[p - 1 - i, p - 1 - j] = covariance[p - 1 - j, p - 1 - i] = entry
    return int(size), log_determinant_of(fit), unexplained


@kernel
def measure_rows(
    start: int, stop: int, residuals: Doubles, by_column: Doubles, fit: Doubles, divisor: float, out: Doubles
) -> None:
    """Find the squared Mahalanobis distances (x - μ)'Σ⁻¹(x - μ) / `divisor` of the rows from `start` to `stop`.

    Parameters
    ----------
    residuals : (p, at least TILE)
        Scratch space.
    by_column : (p, padded n)
        The data.
    fit : (p + 2, as wide as the moments)
        The fit that holds μ and Σ.
    out : (padded n,)
        Gets the distances. It is written in whole tiles, which may run past `stop`.
    """
    measure(by_column, start, stop, fit, residuals, out)
    if divisor != 1.0:
        piece = out[start:stop]
        for row in range(len(piece)):
            piece[row] /= divisor
