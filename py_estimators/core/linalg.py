"""Direct calls of LAPACK, for matrices so small that NumPy's checks outlast the work."""

import numpy as np

from py_estimators.kernels.buffers import Doubles

_SMALL = 25  # larger matrices stay with NumPy, since SciPy's BLAS has its own threads, which would compete


def eigh(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """As `numpy.linalg.eigh`."""
    if len(matrix) <= _SMALL:
        import scipy.linalg

        values, vectors, failure = scipy.linalg.lapack.dsyev(matrix, lower=True)
        if not failure:
            return values, vectors
    return np.linalg.eigh(matrix)


def cholesky(matrix: Doubles) -> Doubles | None:
    """The lower triangular factor, or None if the matrix is not positive definite."""
    if len(matrix) <= _SMALL:
        import scipy.linalg

        triangle, failure = scipy.linalg.lapack.dpotrf(matrix.T, lower=False)
        return None if failure else triangle.T
    try:
        return np.asarray(np.linalg.cholesky(matrix), np.float64)
    except np.linalg.LinAlgError:
        return None
