"""Exact fits: rows that lie on a hyperplane."""

from dataclasses import dataclass

import numpy as np

from py_estimators.core.labels import Positions
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.univariate import ZERO_VARIANCE


@dataclass(frozen=True, eq=False)
class ExactFit:
    """The hyperplane `normal @ x == offset` (`normal` has unit length), and the positions of the rows on it."""

    normal: Doubles
    offset: float
    rows: Positions

    def __str__(self) -> str:
        return f"{len(self.rows)} rows lie on one hyperplane"


@dataclass(frozen=True, slots=True)
class Hyperplane:
    """A hyperplane through `anchor`, in standardised units. Its tolerance grows away from there, as rounding does."""

    normal: Doubles
    anchor: Doubles
    tolerance: float = 0.0
    slope: float = 0.0

    def holds(self, data: Standardized) -> Booleans:
        offsets = data.columns - self.anchor[:, None]
        return np.abs(self.normal @ offsets) <= self.tolerance + self.slope * np.abs(offsets).max(axis=0)


def hyperplane_through(rows: Doubles) -> Hyperplane | None:
    """The hyperplane on which all these standardised rows lie, if there is one."""
    size, p = rows.shape
    anchor = rows[np.abs(rows).max(axis=1).argmin()]
    offsets = rows - anchor
    if len(constant := np.flatnonzero(~offsets.any(axis=0))):
        return Hyperplane(np.eye(p)[constant[0]], anchor)
    offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True) / 1e3, 1.0)  # far rows keep only their direction
    mean = offsets.mean(axis=0)
    normal = np.linalg.svd(np.linalg.qr(offsets - mean, mode="r"))[2][-1]
    gaps = (offsets - mean) @ normal
    if size > p and gaps @ gaps > ZERO_VARIANCE * (size - 1):
        return None
    thickness = np.abs(offsets @ normal).max()
    return Hyperplane(normal, anchor, max(10 * thickness, 1e-9), max(thickness / np.sqrt(size), 1e-13))
