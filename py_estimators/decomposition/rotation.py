"""Rotating loadings and scoring them. Both functions also take a stack of matrices, along a first axis."""

from typing import Any

import numpy as np

from py_estimators.core.errors import InputError, check_choice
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
    """The loadings after Kaiser-normalised varimax rotation, as `stats::varimax`."""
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


def psi(loadings: Any, reference: Any, *, aggregate: str = "rss") -> Any:
    """How far the absolute loadings are from a reference pattern; 0 is perfect.

    Columns are matched one to one so that ψ is least, and the narrower matrix is first filled with columns of zeros.
    If both are DataFrames with the same row labels, rows are matched by label.
    aggregate: "rss" for the root of the summed squared distances of matched columns, "sum" for their sum.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    check_choice("aggregate", aggregate, ("rss", "sum"))
    rows, reference_rows = labels_of(loadings)[0], labels_of(reference)[0]
    if rows is not None and reference_rows is not None and rows.is_unique and set(rows) == set(reference_rows):
        reference = reference.loc[rows]
    stack, pattern = np.abs(as_stack("loadings", loadings)), as_stack("reference", reference)
    if stack.shape[1] != pattern.shape[1] or len(pattern) not in (1, len(stack)):
        raise InputError(
            f"loadings and reference must have the same rows, but have shapes {np.shape(loadings)} "
            f"and {np.shape(reference)}"
        )
    k = max(stack.shape[2], pattern.shape[2])
    stack, pattern = (np.concatenate([m, np.zeros((*m.shape[:2], k - m.shape[2]))], axis=2) for m in (stack, pattern))
    costs = np.stack([np.square(stack - pattern[:, :, j, None]).sum(axis=1) for j in range(k)], axis=2)
    if aggregate == "sum":
        costs = np.sqrt(costs)
    partners = np.array([linear_sum_assignment(cost)[1] for cost in costs])
    totals = np.take_along_axis(costs, partners[:, :, None], axis=2).sum(axis=(1, 2))
    scores = totals if aggregate == "sum" else np.sqrt(totals)
    return float(scores[0]) if np.ndim(loadings) == 2 else scores
