"""Principal component analysis on any of the estimators."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from py_estimators.core.errors import DroppedRowsWarning, InputError, check_choice, check_flag, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.inputs import Sample, as_new_rows, as_sample
from py_estimators.core.labels import Result, field, table
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import as_columns
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.decomposition.eigen import ROTATIONS, as_loadings, component_names, count_components, principal_axes
from py_estimators.kernels.buffers import Doubles


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Projection(Result):
    """Rows in the space of the components. Distances are not squared; rows with NaN or Inf get NaN."""

    scores: Any = field("index", "component_names")
    score_distances: Any = field("index")
    orthogonal_distances: Any = field("index")
    outliers: Any = field("index")  # beyond either cut-off
    k: int
    index: Any = None

    @property
    def component_names(self) -> list[str]:
        return component_names(self.k)

    def summary(self) -> str:
        return f"{len(self.outliers)} rows on {self.k} components, {np.count_nonzero(self.outliers)} of them outliers"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PCAResult(Projection):
    """Principal components, and the fitted rows' projection on them. Rotation changes only `loadings`."""

    estimate: Estimate
    center: Any = field("columns")
    scale: Any = field("columns")  # what the centred columns are divided by
    all_eigenvalues: Any = field()
    all_components: Any = field()
    eigenvalues: Any = field()
    explained_variance_ratio: Any = field()
    components: Any = field("columns", "component_names")  # unit length
    loadings: Any = field("columns", "component_names")  # components times the roots of their eigenvalues
    score_cutoff: float
    orthogonal_cutoff: float
    columns: Any = None

    def project(self, X: Any) -> Projection:
        """Scores, distances and flags of new rows, by the fitted components and cut-offs."""
        sample = as_new_rows(X, len(self.center), self.columns)
        center, scale = np.asarray(self.center), np.asarray(self.scale)
        measured = _measure(sample.values, center, scale, self.all_components, self.eigenvalues)
        return Projection(**_per_row(sample, *measured, self.score_cutoff, self.orthogonal_cutoff))

    def summary(self) -> str:
        shares = self.explained_variance_ratio
        importance = table(
            [self.eigenvalues, shares, shares.cumsum()], ["Eigenvalue", "Share", "Cumulative"], self.component_names
        )
        loadings = table(self.loadings, self.columns, self.component_names)
        return f"PCA on {self.estimate.method}: {super().summary()}\n\n{importance}\n\nLoadings\n{loadings}"


def pca(
    X: Any,
    *,
    estimator: Callable[[Any], Estimate] = mcd,
    k: Any = None,
    standardize: bool = False,
    rotation: str | None = None,
    quantile: float = 0.975,
) -> PCAResult:
    """Principal components of a robust covariance matrix, as `rrcov::PcaCov`.

    estimator: any of the five, or a function of X that returns an Estimate; `functools.partial` sets options.
        With `spearman` the columns are always standardised, by their median and MAD.
    k: a count; a share of the variance to reach; "kaiser" for the eigenvalues above their mean (1 if standardised);
        "auto" for PcaCov's k = 0; or None for all that have any variance.
    standardize: divide the columns by the estimate's standard deviations, and so analyse its correlation.
    rotation: None or "varimax".
    quantile: the level of both cut-offs.
    """
    if not callable(estimator):
        raise InputError(f"estimator must be a function such as mcd or ogk, not {type(estimator).__name__}")
    check_flag("standardize", standardize)
    check_choice("rotation", rotation, ROTATIONS)
    quantile = check_number("quantile", quantile, 0.5, 1, ends=False)
    sample = as_sample(X)
    p = sample.values.shape[1]
    count_components(np.ones(p), k)  # refuse a bad k before the fit
    estimate = estimator(X) if sample.used.all() else _without_second_warning(estimator, X)

    center, scale, matrix = _frame(sample, estimate, standardize)
    (values,), (vectors,) = principal_axes(matrix[None])
    rank = int(np.count_nonzero(values))
    if rank == 0 or (isinstance(k, int | np.integer) and k > rank):
        raise InputError(
            f"the estimate has rank {rank}, too low for {k if rank else 'any'} components: "
            "it is an exact fit, or far rows in it drown the others"
        )
    k = min(count_components(values, k), rank)

    scores, score_distances, orthogonal_distances = _measure(sample.values, center, scale, vectors, values[:k])
    score_cutoff = float(np.sqrt(chi2_quantile(k, quantile)))
    orthogonal_cutoff = 0.0 if k == p else _orthogonal_cutoff(orthogonal_distances, quantile)
    if k == rank < p:  # the rows of an exact fit are off it by rounding alone
        rounding = 1e-5 * float((np.sqrt(matrix.diagonal()) @ np.abs(vectors[:, k:])).max())
        orthogonal_cutoff = max(orthogonal_cutoff, rounding)
    return PCAResult(
        **_per_row(sample, scores, score_distances, orthogonal_distances, score_cutoff, orthogonal_cutoff),
        estimate=estimate,
        center=center,
        scale=scale,
        all_eigenvalues=values,
        all_components=vectors,
        eigenvalues=values[:k],
        explained_variance_ratio=values[:k] / values.sum(),
        components=vectors[:, :k],
        loadings=as_loadings(values, vectors, k, rotation),
        score_cutoff=score_cutoff,
        orthogonal_cutoff=orthogonal_cutoff,
        columns=sample.columns,
    )


def _without_second_warning(estimator: Callable[[Any], Estimate], X: Any) -> Estimate:
    with warnings.catch_warnings(action="ignore", category=DroppedRowsWarning):
        return estimator(X)


def _frame(sample: Sample, estimate: Estimate, standardize: bool) -> tuple[Doubles, Doubles, Doubles]:
    """The centre and scale of the columns, and the matrix to decompose."""
    if not isinstance(estimate, Estimate):
        raise InputError(f"estimator must return an Estimate, not {type(estimate).__name__}")
    (n, p), covariance = sample.values.shape, estimate.covariance
    center, matrix = np.asarray(estimate.center), np.asarray(estimate.correlation if covariance is None else covariance)
    relabelled = not (sample.columns is None or estimate.columns is None or sample.columns.equals(estimate.columns))
    if relabelled or matrix.shape != (p, p) or (covariance is not None and center.shape != (p,)):
        raise InputError(f"estimator must return a centre and a covariance for the {p} columns of X, in their order")
    if covariance is None:
        center, scale = locate_and_scale("mad", as_columns(sample.values), n)
    else:
        if not standardize:
            return center, np.ones(len(center)), matrix
        scale = np.sqrt(matrix.diagonal())
    if not scale.all():
        raise InputError(f"{sample.name(int(scale.argmin()))} has a robust scale of zero, so it cannot be standardised")
    return center, scale, matrix if covariance is None else matrix / scale / scale[:, None]


def _measure(
    values: Doubles, center: Doubles, scale: Doubles, axes: Doubles, eigenvalues: Doubles
) -> tuple[Doubles, Doubles, Doubles]:
    """Scores, score distances and orthogonal distances."""
    k = len(eigenvalues)
    with np.errstate(over="ignore", under="ignore"):
        centred = values - center
        centred /= scale
        coordinates = axes.T @ centred.clip(-1e304, 1e304, out=centred).T
        return coordinates[:k].T, _lengths(coordinates[:k] / np.sqrt(eigenvalues)[:, None]), _lengths(coordinates[k:])


def _lengths(columns: Doubles) -> Doubles:
    """The Euclidean length of each column, even where its square is out of range."""
    lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    if len(columns) and (extreme := (lengths < 1e-140) | (lengths > 1e140)).any():
        lengths[extreme] = np.hypot.reduce(np.abs(columns[:, extreme]))
    return lengths


def _orthogonal_cutoff(distances: Doubles, quantile: float) -> float:
    """Orthogonal distances to the power 2/3 are about normal (Wilson and Hilferty); fit that by the median and MAD."""
    (center,), (spread,) = locate_and_scale("mad", as_columns(distances[:, None] ** (2 / 3)), len(distances))
    return float(center + spread * NormalDist().inv_cdf(quantile)) ** 1.5


def _per_row(
    sample: Sample, scores: Doubles, along: Doubles, across: Doubles, score_cutoff: float, orthogonal_cutoff: float
) -> dict[str, Any]:
    return {
        "scores": sample.spread(scores, np.nan),
        "score_distances": sample.spread(along, np.nan),
        "orthogonal_distances": sample.spread(across, np.nan),
        "outliers": sample.spread((along > score_cutoff) | (across > orthogonal_cutoff), False),
        "k": scores.shape[1],
        "index": sample.index,
    }
