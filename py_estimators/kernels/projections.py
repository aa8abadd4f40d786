"""Products of a vector with data that are stored one column a padded row.

`columns` has the shape (p, padded n). A vector with a value for each row has the shape (padded n,).
"""

from .buffers import Doubles
from .jit import inner
from .simd import LANES, TILE, first, full, load, peek, store, total, where


@inner
def project(columns: Doubles, n: int, direction: Doubles, out: Doubles) -> None:
    """Each row's product with a direction."""
    for row in range(0, n, TILE):
        product = full(0.0, TILE)
        for j in range(len(columns)):
            product += load(columns, (j, row), TILE) * peek(direction, j)
        store(out, row, product)


@inner
def add_rows(columns: Doubles, n: int, weights: Doubles, out: Doubles) -> None:
    """The weighted sum of the rows."""
    for j in range(len(columns)):
        sums = full(0.0, LANES)
        for row in range(0, n, LANES):
            sums = where(first(n - row, LANES), sums + load(columns, (j, row), LANES) * load(weights, row, LANES), sums)
        out[j] = total(sums)


@inner
def dot(left: Doubles, right: Doubles, size: int) -> float:
    """The product of the first `size` values of two padded vectors."""
    sums = full(0.0, LANES)
    for i in range(0, size, LANES):
        sums = where(first(size - i, LANES), sums + load(left, i, LANES) * load(right, i, LANES), sums)
    return total(sums)


@inner
def blend(left_weight: float, left: Doubles, right_weight: float, right: Doubles, size: int, out: Doubles) -> None:
    """A weighted sum of two padded vectors. `out` may be either."""
    for i in range(0, size, LANES):
        store(out, i, load(left, i, LANES) * left_weight + load(right, i, LANES) * right_weight)
