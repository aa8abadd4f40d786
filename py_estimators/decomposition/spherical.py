"""Spherical principal components: those of the rows' directions from their spatial median."""

import math

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core import departures
from py_estimators.core.estimate import refittable
from py_estimators.core.euclidean import lengths
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, as_sample
from py_estimators.core.scales import locate_and_scale, row_medians
from py_estimators.core.spatial_median import locate
from py_estimators.decomposition.eigen import Rule
from py_estimators.decomposition.finish import as_result
from py_estimators.decomposition.held_out import with_test
from py_estimators.decomposition.options import Standardize, checked_options
from py_estimators.decomposition.parallel import takes_parallel_k
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.span import Span, classical_axes
from py_estimators.decomposition.subspace import components_to_keep, require_rank
from py_estimators.decomposition.wide import with_count
from py_estimators.kernels.buffers import Doubles, aligned, padded

_R_DELTA = 0.001  # PcaLocantore's tolerance, used only to reproduce it
_R_STEPS = 1000

_R_NOTE = "as in R, the eigenvalues are those of the rows' directions, so the score distances depend on the data's unit"
_OF_SCORES = departures.Departure(
    departures.Rule.SCORE_VARIANCES,
    "the eigenvalues are those of the scores, where R takes those of the rows' directions",
)
_CYCLE_NOTE = "R's search for the centre never ends on these data, so the centre is the spatial median"


@refittable
@takes_parallel_k
def spherical_pca(
    X: ArrayLike,
    *,
    k: Rule = "default",
    standardize: Standardize = False,
    as_r: bool = False,
    rotation: str | None = None,
    quantile: float = 0.975,
) -> PCAResult:
    """Find the principal components of the rows' directions from their spatial median, like `rrcov::PcaLocantore`.

    Each eigenvalue is the squared MAD of a component's scores, and the components are sorted by it.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data, which may have more columns than rows. Rows with NaN or Inf are left out.
    k, rotation, quantile
        As in `pca`.
    standardize : bool, {"sd", "mad", "qn"} or array-like of shape (p,), default False
        What to divide the columns by. True means their MADs.
    as_r : bool, default False
        Give R's numbers. R stops short of the spatial median, and takes the eigenvalues from the directions rather
        than the scores, so that the rows it flags depend on the data's unit.

    Returns
    -------
    PCAResult

    References
    ----------
    Locantore, Marron, Simpson, Tripoli, Zhang and Cohen (1999), Test 8, 1-73.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 200))
    >>> X[:3] += 2
    >>> spherical_pca(X, k=2).outliers[:3].tolist()
    [True, True, True]
    """
    sample = as_sample(X, max_columns=MAX_WIDE_COLUMNS)
    options = checked_options(sample, k, standardize, rotation, quantile, as_r)
    uses_scores = departures.Rule.SCORE_VARIANCES in options.rules
    sample.require_rows(3, "Spherical PCA")
    span = Span(sample, "mad" if options.standardize is True else options.standardize)
    options, of_count = with_count(options, span)

    notes = [] if uses_scores else [_R_NOTE]
    if not uses_scores and (rough := _rough_median(sample.values, span.scale)):
        center, radius = span.place(rough[0] * span.scale), rough[1] / span.centred.unit
    else:
        center, radius = locate(span.columns, span.n)[0], 0.0
        notes += [] if uses_scores else [_CYCLE_NOTE]
    directions = span.rows - center
    distances = lengths(directions)
    has_direction = distances > max(radius, span.resolution)
    directions /= np.where(has_direction, distances, np.inf)[:, None]
    axes = classical_axes(directions, 0.0)
    require_rank(len(axes.values), options.k)

    scores = aligned(axes.vectors.shape[1], padded(span.n))
    np.matmul(axes.vectors.T, directions.T, out=scores[:, : span.n])
    scores[:, : span.n] *= distances if uses_scores else 1 / span.centred.unit
    spreads = locate_and_scale("mad", scores, span.n)[1]
    spreads[spreads <= span.resolution / (1.0 if uses_scores else span.centred.unit)] = 0.0
    order = spreads.argsort(kind="stable")[::-1]
    values = spreads[order] ** 2
    rule = components_to_keep(axes.values, "auto") if not uses_scores and options.k == "auto" else options.k
    k = components_to_keep(values, rule)
    result = as_result(
        sample,
        span.subspace(center, axes.vectors[:, order[:k]], values[:k]),
        span.variances(values),
        options,
        departures=(*of_count, _OF_SCORES) if uses_scores else of_count,
        method="Spherical PCA",
        estimator="spherical_pca",
        notes=tuple(notes),
    )
    return with_test(result, sample, options.rules)


def _rough_median(values: Doubles, scale: Doubles) -> tuple[Doubles, float] | None:
    """R's centre, and the radius within which it gives a row no direction. None if its iteration cycles."""
    with np.errstate(over="ignore"):
        rows = values / scale
    rows.clip(-1e300, 1e300, out=rows)
    center, offsets = row_medians(rows), np.empty_like(rows)
    for _ in range(_R_STEPS):
        distances = lengths(np.subtract(rows, center, out=offsets))
        radius = _R_DELTA * _median(distances)
        if radius == 0:
            return center, radius
        weights = np.divide(1.0, distances, out=np.full(len(rows), radius), where=distances > radius)
        previous, center = center, (weights / weights.sum()).dot(rows)
        if math.dist(center.tolist(), previous.tolist()) <= _R_DELTA * math.sqrt(len(center)):
            return center, radius
    return None


def _median(values: Doubles) -> float:
    ordered = np.sort(values)
    return 0.5 * float(ordered[(len(values) - 1) // 2]) + 0.5 * float(ordered[len(values) // 2])
