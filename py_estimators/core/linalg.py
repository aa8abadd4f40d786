"""Direct calls of LAPACK, for matrices so small that NumPy's checks outlast the work."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from py_estimators.core.per_table import is_irregular
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.stacks import Dsyev, decompose_each

SMALL = 25  # larger matrices stay with NumPy, since SciPy's BLAS has its own threads, which would compete


def eigh(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """As `numpy.linalg.eigh`. The matrices of a stack must be `SMALL`."""
    if matrix.ndim == 3:
        return _eigh_of_each(matrix)
    if len(matrix) <= SMALL:
        import scipy.linalg

        values, vectors, failure = scipy.linalg.lapack.dsyev(matrix, lower=True)
        if not failure:
            return values, vectors
    return np.linalg.eigh(matrix)


def _eigh_of_each(matrices: Doubles) -> tuple[Doubles, Doubles]:
    """By the same routine as for one matrix, and so with the same bits."""
    count, p = matrices.shape[:2]
    values, by_column, failed = np.empty((count, p)), matrices.mT.copy(), np.empty((count, 1), bool)
    decompose_each(dsyev_for(p), by_column, values, failed)
    is_irregular(failed)
    return values, by_column.mT


def dsyev_for(p: int) -> Dsyev:
    """What a kernel needs to decompose p by p matrices as `eigh` does."""
    room = 3 * p - 1
    return Dsyev(_dsyev(), np.array([ord("V"), ord("L")], np.uint8), np.array([p, room, 0], np.intc), np.empty(room))


@functools.cache
def _dsyev() -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", "dsyev")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 9)(address)


def cholesky(matrix: Doubles) -> Doubles | None:
    """The lower triangular factor, or None if the matrix is not positive definite."""
    if len(matrix) <= SMALL:
        import scipy.linalg

        triangle, failure = scipy.linalg.lapack.dpotrf(matrix.T, lower=False)
        return None if failure else triangle.T
    try:
        return np.asarray(np.linalg.cholesky(matrix), np.float64)
    except np.linalg.LinAlgError:
        return None
