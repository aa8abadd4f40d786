"""Rotation of loadings."""

from typing import Any

import numpy as np

from py_estimators.core.errors import InputError, check_flag, check_number
from py_estimators.core.inputs import as_array, as_doubles
from py_estimators.core.labels import labels_of, with_labels
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.varimax import varimax_rotations

ROTATIONS = (None, "varimax", "promax")
_PROMAX_POWER = 4


def as_stack(name: str, matrices: Any) -> Doubles:
    """A matrix or a stack of them, as a three-dimensional array of finite doubles."""
    array = as_doubles(as_array(matrices, name), name)
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"{name} must be a matrix or a stack of matrices, not of shape {array.shape}")
    if not np.isfinite(array).all() or np.ma.is_masked(matrices):
        raise InputError(f"{name} has a NaN or Inf")
    return array.reshape(-1, *array.shape[-2:])


def varimax(loadings: Any, *, as_r: bool = False) -> Any:
    """Rotate loadings by Kaiser-normalised varimax, as `stats::varimax`.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix, or a stack of them.
    as_r : bool, default False
        Whether to stop where R does, even if its iteration has stalled short of the optimum.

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
    check_flag("as_r", as_r)
    stack = as_stack("loadings", loadings)
    return _like(loadings, stack @ _varimax_rotations(stack, as_r))


def promax(loadings: Any, *, power: float = _PROMAX_POWER, as_r: bool = False) -> Any:
    """Rotate loadings obliquely by promax, as `stats::promax`.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix of rank k, or a stack of them.
    power : float, default 4
        The varimax loadings are raised to this power to make the target; R's `m`.
    as_r : bool, default False
        As in `varimax`.

    Returns
    -------
    ndarray or DataFrame
        The pattern matrix, in the same shape.

    References
    ----------
    Hendrickson and White (1964), British Journal of Statistical Psychology 17, 65-70.

    Examples
    --------
    >>> np.abs(promax([[0.8, 0.3], [0.8, 0.3], [0.3, 0.9], [0.3, 0.9]])).round(1).tolist()
    [[0.8, 0.0], [0.8, 0.0], [0.0, 0.9], [0.0, 0.9]]
    """
    check_flag("as_r", as_r)
    stack = as_stack("loadings", loadings)
    return _like(loadings, stack @ _promax_rotations(stack, check_number("power", power, 1, 20), as_r))


def rotations_of(loadings: Doubles, name: str) -> Doubles:
    """The k by k matrix that rotates loadings, or a stack of those for a stack."""
    stack = loadings.reshape(-1, *loadings.shape[-2:])
    rotations = _varimax_rotations(stack) if name == "varimax" else _promax_rotations(stack, _PROMAX_POWER)
    return rotations.reshape(*loadings.shape[:-2], *rotations.shape[1:])


def _like(loadings: Any, stack: Doubles) -> Any:
    return with_labels(stack.reshape(np.shape(loadings)), *labels_of(loadings))


def _varimax_rotations(stack: Doubles, as_r: bool = False) -> Doubles:
    count, p, k = stack.shape
    lengths = np.hypot.reduce(stack, axis=2, keepdims=True)
    lengths[lengths == 0] = 1.0
    rotations = np.empty((count, k, k))
    normalized = np.divide(stack, lengths, order="C")
    varimax_rotations(normalized, bool(as_r), np.empty((p, k)), np.empty((4, k, k)), rotations)
    return rotations


def _promax_rotations(stack: Doubles, power: float, as_r: bool = False) -> Doubles:
    """Varimax, then the least-squares map to its loadings' powers, scaled so that the factors have unit variance."""
    orthogonal = _varimax_rotations(stack, as_r)
    rotated = stack @ orthogonal
    if (np.linalg.matrix_rank(rotated) < stack.shape[2]).any():
        raise InputError("promax needs loadings whose columns are linearly independent")
    target = rotated / np.abs(rotated).max(axis=1, keepdims=True)  # the scale of a column cancels below
    oblique = np.linalg.pinv(rotated / np.abs(rotated).max()) @ (target * np.abs(target) ** (power - 1))
    return orthogonal @ oblique * np.linalg.norm(np.linalg.inv(oblique), axis=2)[:, None, :]
