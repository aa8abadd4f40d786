"""Incomplete rows in a PCA.

The components, with noise of one size in every other direction, make a normal model (probabilistic PCA; Tipping and
Bishop, 1999). A missing cell gets its conditional mean under that model.
"""

import numpy as np

from py_estimators.core.euclidean import lengths
from py_estimators.core.missing import as_if_complete, means_by_factors
from py_estimators.decomposition.subspace import Subspace
from py_estimators.kernels.buffers import Doubles

_FARTHEST = 1e100  # in standard deviations along the first component, so that squares stay finite


def filled(subspace: Subspace, values: Doubles, typical: float) -> Doubles:
    """The rows with their missing cells filled. `typical` is the median orthogonal distance of a complete row."""
    offsets, unit = _filled_offsets(subspace, values, typical)
    return np.where(np.isnan(values), subspace.center + offsets * unit * subspace.scale, values)


def stand_ins(subspace: Subspace, values: Doubles, typical: float) -> Doubles:
    """For each incomplete row a complete one, with its scores and an orthogonal distance that is as unusual.

    A filled cell has next to no residual, so the other cells' residuals are stretched to make up for it.
    """
    is_incomplete = np.isnan(values).any(axis=1)
    if not is_incomplete.any():
        return values
    rows, (p, k) = values[is_incomplete], subspace.components.shape
    offsets, unit = _filled_offsets(subspace, rows, typical)
    if noise := _noise(subspace, typical / unit):
        residuals = subspace.residuals(offsets)
        squares = (lengths(residuals) ** 2 / noise).clip(1e-100, 1e250)
        freedom = (np.count_nonzero(~np.isnan(rows), axis=1) - k).clip(0)
        offsets += residuals * (np.sqrt(as_if_complete(squares, freedom, p - k) / squares) - 1)[:, None]
    completed = values.copy()
    with np.errstate(over="ignore"):
        completed[is_incomplete] = subspace.center + offsets * unit * subspace.scale
    return completed


def typical_distance(subspace: Subspace, values: Doubles) -> float:
    """The median orthogonal distance that these rows would have if they were complete."""
    typical = 0.0
    for _ in range(3):  # each estimate of the noise gives better stand-ins
        typical = float(np.median(subspace.measure(stand_ins(subspace, values, typical)).orthogonal))
    return typical


def _filled_offsets(subspace: Subspace, values: Doubles, typical: float) -> tuple[Doubles, float]:
    """The centred rows, and their unit: the standard deviation along the first component."""
    unit = float(np.sqrt(subspace.eigenvalues[0]))
    with np.errstate(over="ignore"):
        offsets = (subspace.offsets(values) / unit).clip(-_FARTHEST, _FARTHEST)
    variances, noise = subspace.eigenvalues / subspace.eigenvalues[0], _noise(subspace, typical / unit)
    signals = np.maximum(variances - noise, 0.0)  # an eigenvalue includes the noise along its component
    return means_by_factors(offsets, subspace.components, signals, noise), unit


def _noise(subspace: Subspace, typical: float) -> float:
    """The variance in each direction off the subspace, by Wilson and Hilferty's median of χ²."""
    p, k = subspace.components.shape
    return typical**2 / ((p - k) * (1 - 2 / (9 * (p - k))) ** 3) if p > k else 0.0
