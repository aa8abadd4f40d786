"""Linear maps of data stored one column a row."""

import math

import numpy as np

from .buffers import Doubles, fetch_ahead
from .jit import kernel
from .simd import LANES, TILE, full, load, peek, store, where

FARTHEST = 1e150  # in robust scales: values are cut here, so that sums of their squares stay finite


@kernel
def standardize(columns: Doubles, n: int, center: Doubles, unit: Doubles) -> None:
    """Centre and scale the columns in place."""
    for j in range(len(columns)):
        origin, inverse = center[j], 1.0 / unit[j]
        for row in range(0, n, LANES):
            value = (load(columns, (j, row), LANES) - origin) * inverse
            value = where(value < FARTHEST, value, FARTHEST)
            store(columns, (j, row), where(value > -FARTHEST, value, -FARTHEST))


@kernel
def rotate(columns: Doubles, start: int, stop: int, matrix: Doubles, held: Doubles, out: Doubles) -> None:
    """Multiply the rows from `start` to `stop` by a square matrix. `out` may be `columns`."""
    p = len(columns)
    for row in range(start, stop, TILE):
        fetch_ahead(columns, row)
        fetch_ahead(out, row)
        for k in range(p):
            store(held, (k, 0), load(columns, (k, row), TILE))
        for j0 in range(0, p, 3):  # three columns at once; past the end, the last one is made again
            j1, j2 = min(j0 + 1, p - 1), min(j0 + 2, p - 1)
            s0 = s1 = s2 = full(0.0, TILE)
            for k in range(p):
                vector = load(held, (k, 0), TILE)
                s0 += vector * peek(matrix, (k, j0))
                s1 += vector * peek(matrix, (k, j1))
                s2 += vector * peek(matrix, (k, j2))
            store(out, (j0, row), s0)
            store(out, (j1, row), s1)
            store(out, (j2, row), s2)


@kernel
def restore_units(
    mean: Doubles, covariance: Doubles, factor: float, origin: Doubles, unit: Doubles, out: Doubles
) -> int:
    """Write the covariance times `factor` in the data's units to out[:p], the correlation to out[p:2p] and the centre
    to out[2p]. Returns a column whose variance doubles cannot hold, or -1.
    """
    p = len(mean)
    for i in range(p):
        out[2 * p, i] = origin[i] + mean[i] * unit[i]
        for j in range(i + 1):
            out[i, j] = out[j, i] = covariance[i, j] * factor * unit[i] * unit[j]
            spread = math.sqrt(covariance[i, i]) * math.sqrt(covariance[j, j])
            out[p + i, j] = out[p + j, i] = max(-1.0, min(covariance[i, j] / spread, 1.0)) if spread else 0.0
        out[p + i, i] = 1.0
        if covariance[i, i] != 0.0 and not 1e-307 < out[i, i] < np.inf:
            return i
    return -1
