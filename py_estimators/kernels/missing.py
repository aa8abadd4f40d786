"""The conditional distribution of a normal row's missing cells, given its observed ones."""

import math

from .buffers import Doubles, Integers
from .jit import inner, kernel


@inner
def _invert(matrix: Doubles, size: int) -> None:
    """Invert the positive definite matrix[:size, :size] in place, by Gauss-Jordan elimination."""
    for k in range(size):
        pivot = 1.0 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[k, j]


@kernel
def fill_conditionally(rows: Doubles, precision: Doubles, holes: Integers, block: Doubles, spread: Doubles) -> None:
    """Replace each NaN by its conditional mean, and add each row's conditional covariance to `spread`.

    With P the precision, m the missing columns and o the observed ones, that covariance is C = P[m, m]⁻¹, and the mean
    is -C · P[m, o] · x[o].

    Parameters
    ----------
    rows : (n, p)
        Centred rows.
    precision, spread : (p, p)
        The inverse covariance P, and the running sum of the conditional covariances.
    holes, block : (p,) and (p + 1, p)
        Scratch space.
    """
    n, p = rows.shape
    pulls = block[p]
    for i in range(n):
        count = 0
        for j in range(p):
            if math.isnan(rows[i, j]):
                holes[count], rows[i, j] = j, 0.0
                count += 1
        for a in range(count):
            pulls[a] = 0.0
            for j in range(p):
                pulls[a] -= precision[holes[a], j] * rows[i, j]
            for b in range(count):
                block[a, b] = precision[holes[a], holes[b]]
        _invert(block, count)
        for a in range(count):
            for b in range(count):
                rows[i, holes[a]] += block[a, b] * pulls[b]
                spread[holes[a], holes[b]] += block[a, b]
