"""The spatial median."""

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.euclidean import centred
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, as_sample
from py_estimators.core.labels import Vector, with_labels
from py_estimators.core.scales import column_medians
from py_estimators.kernels.buffers import Doubles, aligned, padded, scratch_rows
from py_estimators.kernels.spatial_median import find_spatial_median


def spatial_median(X: ArrayLike) -> Vector:
    """Find the point whose summed Euclidean distance to the rows is least, as `pcaPP::l1median`.

    It follows shifts, rotations and a common change of unit, and has a breakdown point of one half. The search runs
    to full precision, where R's stops after about six digits.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data, which may have more columns than rows. Rows with NaN or Inf are left out.

    Returns
    -------
    ndarray or Series of shape (p,)

    References
    ----------
    Vardi and Zhang (2000), Proceedings of the National Academy of Sciences 97, 1423-1426.

    Examples
    --------
    >>> spatial_median([[0, 0], [2, 0], [0, 2], [2, 2], [900, 900]]).round(3).tolist()
    [1.577, 1.577]
    """
    sample = as_sample(X, max_columns=MAX_WIDE_COLUMNS)
    sample.require_rows(1, "The spatial median")
    n, p = sample.values.shape
    data = centred(sample.values, np.ones(p))
    center, row = locate(data.columns, n)
    median = data.origin + center * data.unit if row < 0 else sample.values[row].copy()
    return with_labels(median, sample.columns)


def locate(columns: Doubles, n: int) -> tuple[Doubles, int]:
    """The spatial median of rows whose typical length is about 1, and the row that it is, or -1."""
    p = len(columns)
    per_column = aligned(6, padded(p))
    per_column[0, :p] = column_medians(columns, n)
    row = find_spatial_median(columns, n, aligned(*columns.shape), scratch_rows(n, 3), per_column)
    return per_column[0, :p], row
