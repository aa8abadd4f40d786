"""Principal axes of a covariance or correlation matrix, and the rules for how many to keep."""

from typing import Any

import numpy as np

from py_estimators.core.errors import InputError, check_choice, check_integer, check_number
from py_estimators.core.labels import labels_of, with_labels
from py_estimators.decomposition.rotation import ROTATIONS, as_stack, rotations_of
from py_estimators.kernels.buffers import Doubles

Rule = int | float | str | None  # for the number of components

_WIDE_RANGE = 1e-6  # an eigenvalue below this share of the largest needs the more careful decomposition
_ABOVE = 1 + 1e-12  # ranks and uncorrelated variables give eigenvalues equal to the mean, which round either way
_ZERO_EIGENVALUE = 1e-13  # of the correlation matrix, as a share of its largest


def principal_axes(stack: Doubles) -> tuple[Doubles, Doubles]:
    """Eigenvalues from the largest down, and unit eigenvectors whose largest entry is positive."""
    values, vectors = np.linalg.eigh(stack)
    values, vectors = values[:, ::-1].copy(), vectors[:, :, ::-1].copy()
    for i in np.flatnonzero(~(values[:, -1] > _WIDE_RANGE * values[:, 0])):
        values[i], vectors[i] = _graded_axes(stack[i])
    return values, oriented(vectors)


def oriented(vectors: Doubles) -> Doubles:
    """The columns of a matrix or a stack, signed so that the first of each one's largest entries is positive."""
    sizes = np.abs(vectors)
    leaders = (sizes >= sizes.max(axis=-2, keepdims=True) * (1 - 1e-12)).argmax(axis=-2, keepdims=True)
    return vectors * np.sign(np.take_along_axis(vectors, leaders, axis=-2))


def _graded_axes(matrix: Doubles) -> tuple[Doubles, Doubles]:
    """Small eigenvalues to full relative accuracy, whatever the columns' units."""
    spreads = np.sqrt(np.abs(matrix.diagonal()))
    divisors = np.where(spreads > 0, spreads, 1.0)
    values, vectors = np.linalg.eigh(matrix / divisors / divisors[:, None])
    if values[0] < -1e-6 * abs(values[-1]):
        raise InputError("the matrix is not positive semi-definite")
    regular = values > _ZERO_EIGENVALUE * values[-1]
    root = np.sqrt(np.where(regular, values, 0.0))[:, None] * vectors.T * spreads
    eigenvalues, axes = axes_of_root(root)
    eigenvalues[np.count_nonzero(regular) :] = 0.0
    return eigenvalues, axes


def axes_of_root(root: Doubles) -> tuple[Doubles, Doubles]:
    """The eigenvalues and eigenvectors of root.T @ root, by Jacobi's SVD."""
    from scipy.linalg.lapack import dgejsv

    singular_values, _, axes, scaling, *_ = dgejsv(root, joba=0, jobr=0, jobp=0)
    singular_values *= scaling[0] / scaling[1]
    if singular_values[0] > 1e152:
        raise InputError("the variances are too large for their sum to fit in double precision: rescale the columns")
    return singular_values**2, axes


def count_components(eigenvalues: Doubles, k: Rule) -> int:
    """Apply a rule for the number of components to eigenvalues in falling order."""
    p = len(eigenvalues)
    if k is None:
        return p
    if isinstance(k, str):
        check_choice("k, if not a number,", k, ("kaiser", "auto"))
        if k == "kaiser":
            return max(int(np.count_nonzero(eigenvalues > eigenvalues.mean() * _ABOVE)), 1)
        notable = int(np.count_nonzero(eigenvalues > 1e-3 * eigenvalues[0]))
        return min(count_components(eigenvalues, 0.8), notable + 1)
    if isinstance(k, float | np.floating):
        share = check_number("k, as a share of the variance,", k, 0, 1, ends=False)
        explained = eigenvalues.cumsum()
        return int(np.searchsorted(explained, share * explained[-1])) + 1
    return check_integer("k", k, 1, p)


def component_names(k: int, rotated: bool = False) -> list[str]:
    return [f"{'RC' if rotated else 'PC'}{i + 1}" for i in range(k)]


def as_loadings(values: Doubles, vectors: Doubles, k: int, rotation: str | None) -> Doubles:
    """A·Λ^½, cut to k columns and rotated."""
    loadings = vectors[..., :k] * np.sqrt(values[..., None, :k])
    return loadings @ rotations_of(loadings, rotation) if rotation else loadings


def principal_loadings(matrix: Any, *, k: Rule = None, rotation: str | None = None) -> Any:
    """Find the loadings of a correlation or covariance matrix.

    Parameters
    ----------
    matrix : array-like of shape (p, p) or (m, p, p)
        A matrix, or a stack of matrices that all have the same k.
    k, rotation
        As in `pca`.

    Returns
    -------
    ndarray or DataFrame of shape (p, k) or (m, p, k)
        The eigenvectors times the roots of their eigenvalues.

    Examples
    --------
    >>> principal_loadings([[1, 0.62], [0.62, 1]], k=1).round(2).tolist()
    [[0.9], [0.9]]
    """
    check_choice("rotation", rotation, ROTATIONS)
    stack = as_stack("the matrix", matrix)
    if stack.shape[1] != stack.shape[2] or (np.abs(stack - stack.mT) > 1e-8 * np.abs(stack).max()).any():
        raise InputError("the matrix must be square and symmetric")
    values, vectors = principal_axes(stack)
    counts = {count_components(row, k) for row in (values[:1] if isinstance(k, int | None) else values)}
    if len(counts) > 1:
        raise InputError(f"k = {k!r} gives the matrices of the stack different numbers of components")
    loadings = as_loadings(values, vectors, counts.pop(), rotation)
    if np.ndim(matrix) == 3:
        return loadings
    return with_labels(loadings[0], labels_of(matrix)[1], component_names(loadings.shape[2], bool(rotation)))
