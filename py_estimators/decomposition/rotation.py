"""Rotation of loadings."""

from typing import Any

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.inputs import as_array, as_doubles
from py_estimators.core.labels import labels_of, with_labels
from py_estimators.kernels.buffers import Doubles

_VARIMAX_TOLERANCE = 1e-5  # the least relative gain that is worth another round, as in stats::varimax
_VARIMAX_ROUNDS = 1000


def as_stack(name: str, matrices: Any) -> Doubles:
    """A matrix or a stack of them, as a three-dimensional array of finite doubles."""
    array = as_doubles(as_array(matrices, name), name)
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"{name} must be a matrix or a stack of matrices, not of shape {array.shape}")
    if not np.isfinite(array).all() or np.ma.is_masked(matrices):
        raise InputError(f"{name} has a NaN or Inf")
    return array.reshape(-1, *array.shape[-2:])


def varimax(loadings: Any) -> Any:
    """Rotate loadings by Kaiser-normalised varimax, as `stats::varimax`.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix, or a stack of them.

    Returns
    -------
    ndarray or DataFrame
        The rotated loadings, in the same shape.

    References
    ----------
    Kaiser (1958), Psychometrika 23, 187-200.

    Examples
    --------
    >>> np.abs(varimax([[0.7, 0.5], [0.8, 0.4], [0.5, -0.7]])).round(1).tolist()
    [[0.9, 0.0], [0.9, 0.1], [0.0, 0.9]]
    """
    stack = as_stack("loadings", loadings)
    count, p, k = stack.shape
    rotations = np.tile(np.eye(k), (count, 1, 1))
    lengths = np.hypot.reduce(np.abs(stack), axis=2, keepdims=True)
    normalized = stack / np.where(lengths > 0, lengths, 1.0)
    active, criteria, rotated = np.arange(count), np.zeros(count), normalized
    for _ in range(_VARIMAX_ROUNDS if k > 1 else 0):
        squares = rotated * rotated
        gradients = normalized.mT @ (rotated * (squares - squares.sum(axis=1, keepdims=True) / p))
        left, singular_values, right = np.linalg.svd(gradients)
        rotations[active] = latest = left @ right
        previous, criteria = criteria, singular_values.sum(axis=1)
        going = criteria >= previous * (1 + _VARIMAX_TOLERANCE)
        if not going.all():
            if not going.any():
                break
            active, criteria, normalized, latest = active[going], criteria[going], normalized[going], latest[going]
        rotated = normalized @ latest
    result = (stack @ rotations).reshape(np.shape(loadings))
    return with_labels(result, *labels_of(loadings))
