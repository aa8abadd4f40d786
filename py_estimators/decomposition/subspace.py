"""A fitted subspace, and the distances of rows within it and from it."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import as_columns
from py_estimators.kernels.buffers import Doubles


class Distances(NamedTuple):
    """Rows measured against a subspace."""

    scores: Doubles
    within: Doubles  # the score distances
    orthogonal: Doubles


class Subspace(NamedTuple):
    """Orthonormal components (p by k) through a centre, with the variance along each.

    `complement` completes them to a basis, if the method has one. Coordinates along it give orthogonal distances
    that stay accurate whatever the columns' units.
    """

    center: Doubles
    scale: Doubles
    components: Doubles
    eigenvalues: Doubles
    complement: Doubles | None = None

    def measure(self, values: Doubles) -> Distances:
        with np.errstate(over="ignore", under="ignore"):
            rows = values - self.center
            rows /= self.scale
            rows.clip(-1e304, 1e304, out=rows)
            scores = rows @ self.components
            residuals = rows - scores @ self.components.T if self.complement is None else rows @ self.complement
            return Distances(scores, lengths(scores / np.sqrt(self.eigenvalues)), lengths(residuals))


def lengths(rows: Doubles) -> Doubles:
    """The Euclidean length of each row, even where its square is out of range."""
    result = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if rows.shape[1] and (extreme := (result < 1e-140) | (result > 1e140)).any():
        result[extreme] = np.hypot.reduce(np.abs(rows[extreme]), axis=1)
    return result


def orthogonal_cutoff(distances: Doubles, quantile: float) -> float:
    """Orthogonal distances to the power 2/3 are about normal (Wilson and Hilferty); fit that by the median and MAD."""
    (center,), (spread,) = locate_and_scale("mad", as_columns(distances[:, None] ** (2 / 3)), len(distances))
    return float(center + spread * NormalDist().inv_cdf(quantile)) ** 1.5
