"""Direct calls of LAPACK, for what NumPy lacks or wraps in checks that outlast the work on a small matrix."""

import numpy as np

from py_estimators.kernels.buffers import Doubles

_SMALL = 25  # up to this order, NumPy's driver too uses plain QR iteration


def eigh(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """As `numpy.linalg.eigh`."""
    if len(matrix) <= _SMALL:
        import scipy.linalg

        values, vectors, failure = scipy.linalg.lapack.dsyev(matrix, lower=True)
        if not failure:
            return values, vectors
    return np.linalg.eigh(matrix)


def solve_lower(triangle: Doubles, right: Doubles, transposed: bool = False) -> Doubles:
    """Solve a regular lower triangular system, or its transpose."""
    import scipy.linalg

    return scipy.linalg.lapack.dtrtrs(triangle.T, right, lower=False, trans=not transposed)[0]
