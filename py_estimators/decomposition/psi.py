"""The ψ metric, which scores loadings against a known pattern."""

from typing import Any

import numpy as np

from py_estimators.core.errors import InputError, check_choice
from py_estimators.core.labels import labels_of
from py_estimators.decomposition.rotation import as_stack


def psi(loadings: Any, reference: Any, *, aggregate: str = "rss") -> Any:
    """Measure how far absolute loadings are from a reference pattern; 0 is perfect.

    Columns are matched one to one so that ψ is least, and the narrower matrix is first filled with columns of zeros.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix, or a stack of them.
    reference : array-like of shape (p, j) or (m, p, j)
        The pattern. If both are DataFrames with the same row labels, rows are matched by label.
    aggregate : {"rss", "sum"}
        The root of the summed squared distances of matched columns, or the sum of those distances.

    Returns
    -------
    float or ndarray of shape (m,)

    Examples
    --------
    >>> psi([[0, -1], [0.5, 0]], [[1, 0], [0, 1]])
    0.5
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
