"""A fitted subspace, and the distances of rows within it and from it."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.estimate import CorrelationEstimate, Estimate
from py_estimators.core.euclidean import lengths
from py_estimators.core.hyperplanes import Hyperplanes
from py_estimators.core.metric import Metric
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.scatter import IMPRECISE_NOTE
from py_estimators.core.standardized import as_columns
from py_estimators.decomposition.eigen import Rule, axes_of_root, count_components, oriented, principal_axes
from py_estimators.kernels.buffers import Doubles


class Distances(NamedTuple):
    """Rows measured against a subspace."""

    scores: Doubles
    within: Doubles  # the score distances
    orthogonal: Doubles


@dataclass(frozen=True, eq=False)
class Subspace:
    """Orthonormal components (p by k) through a centre, with the variance along each.

    `complement` completes them to a basis, if the method has one. Coordinates along it give orthogonal distances
    that stay accurate whatever the columns' units. An orthogonal distance up to `resolution` is rounding error.
    """

    center: Doubles
    scale: Doubles
    components: Doubles
    eigenvalues: Doubles
    complement: Doubles | None = None
    resolution: float = 0.0

    def measure(self, values: Doubles) -> Distances:
        parts = threads.run(self._measure_some, threads.split(values, 4 * values.shape[1]))
        return parts[0] if len(parts) == 1 else Distances(*map(np.concatenate, zip(*parts, strict=True)))

    def offsets(self, values: Doubles) -> Doubles:
        """The rows, centred and scaled."""
        with np.errstate(over="ignore", under="ignore"):
            rows = values - self.center
            rows /= self.scale
        return rows.clip(-1e301, 1e301, out=rows)  # so that sums of a million stay finite

    def residuals(self, offsets: Doubles) -> Doubles:
        """The parts of such rows that are orthogonal to the components."""
        if self.complement is None:
            return offsets - offsets @ self.components @ self.components.T
        return offsets @ self.complement @ self.complement.T

    def _measure_some(self, values: Doubles) -> Distances:
        rows = self.offsets(values)
        with np.errstate(over="ignore", under="ignore"):
            scores = rows @ self.components
            if self.complement is None:
                rows -= scores @ self.components.T
            else:
                rows = rows @ self.complement
            return Distances(scores, lengths(scores / np.sqrt(self.eigenvalues)), lengths(rows))


def principal_subspace(
    center: Doubles, scale: Doubles, covariance: Doubles, k: Rule, estimate: CorrelationEstimate
) -> tuple[Subspace, Doubles]:
    """The subspace of the leading components of an estimate's scaled covariance, and all its eigenvalues."""
    (values,), (vectors,) = principal_axes(covariance[None])
    if values[-1] == 0 and IMPRECISE_NOTE not in estimate.notes and (root := _regular_root(estimate)) is not None:
        values, vectors = axes_of_root(root / scale)  # a near-singular covariance loses what its square root keeps
        vectors = oriented(vectors)
    k, resolution = components_to_keep(values, k), 0.0
    if k == np.count_nonzero(values) < len(values):  # the rows of an exact fit are off it by rounding alone
        resolution = 1e-5 * float((np.sqrt(covariance.diagonal()) @ np.abs(vectors[:, k:])).max())
    if isinstance(estimate, Estimate) and estimate.exact_fit and len(estimate.fitted_columns) <= k < len(values):
        resolution = max(resolution, _thickness(estimate.metric.hyperplanes, scale))
    return Subspace(center, scale, vectors[:, :k], values[:k], vectors[:, k:], resolution), values


def _thickness(hyperplanes: Hyperplanes, scale: Doubles) -> float:
    """How far from the relations, in the scaled columns, their recorded rounding can put a row."""
    relations = [plane for plane in hyperplanes if len(plane.columns) > 1]
    normals = [plane.normal * (scale[plane.columns] / plane.unit) for plane in relations]
    return math.hypot(
        *(plane.tolerance / math.hypot(*normal) for plane, normal in zip(relations, normals, strict=True))
    )


def _regular_root(estimate: CorrelationEstimate) -> Doubles | None:
    metric = getattr(estimate, "metric", None)
    return metric.root() if isinstance(metric, Metric) and not metric.hyperplanes and estimate.estimator else None


def components_to_keep(eigenvalues: Doubles, k: Rule, most: int | None = None) -> int:
    """Apply a rule for k, but keep no component without variance, and at most `most`."""
    rank = int(np.count_nonzero(eigenvalues))
    require_rank(rank, k)
    return min(count_components(eigenvalues, k), rank, most or rank)


def require_rank(rank: int, k: Rule) -> None:
    if rank == 0 or (isinstance(k, int) and k > rank):
        raise InputError(
            f"the fit has rank {rank}, too low for {k if rank else 'any'} components: there are too few rows, "
            "most of them lie in a subspace, or rounding has lost their variance beside that of far rows"
        )


def orthogonal_cutoff(distances: Doubles, quantile: float, robust: bool) -> float:
    """Orthogonal distances to the power 2/3 are about normal (Wilson and Hilferty), which gives their quantile."""
    roots = distances ** (2 / 3)
    if robust:
        (center,), (spread,) = locate_and_scale("mad", as_columns(roots[:, None]), len(roots))
    else:
        center, spread = roots.mean(), roots.std(ddof=1)
    return float(center + spread * NormalDist().inv_cdf(quantile)) ** 1.5
