"""Projection pursuit: each component is the direction of largest robust scale, orthogonal to those before it."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core import threads
from py_estimators.core.errors import InputError, check_choice
from py_estimators.core.estimate import refittable
from py_estimators.core.euclidean import lengths
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, as_sample
from py_estimators.core.spatial_median import locate
from py_estimators.core.standardized import as_columns
from py_estimators.decomposition.finish import as_result
from py_estimators.decomposition.held_out import with_test
from py_estimators.decomposition.options import DEFAULT_K, Standardize, checked_options
from py_estimators.decomposition.parallel import takes_parallel_k
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.span import Span
from py_estimators.decomposition.subspace import components_to_keep, require_rank
from py_estimators.decomposition.wide import with_count
from py_estimators.kernels.buffers import Doubles, aligned, padded
from py_estimators.kernels.pursuit import empty_grids, order_axes, refine, search_grid
from py_estimators.kernels.pursuit_index import TIED, Index, scales_of, widest_sample
from py_estimators.kernels.simd import LANES
from py_estimators.kernels.univariate import scratch_shape

# The consistency factors are pcaPP's, which differ a little from those of `mad` and `qn`.
_MAD_FACTOR, _QN_FACTOR = 1.482602218505602, 2.21914446598508
_QN_SMALL = (0.400, 0.993, 0.514, 0.845, 0.612, 0.859, 0.670, 0.874)  # for n = 2 to 9
_SORTED_UP_TO = 160  # rows: with more, counting from the last direction's middle values is quicker than sorting
_SHARED_FROM = 2000  # rows: with fewer, passing a scale to a second thread can take longer than finding it
_SPREAD_LOST = 1e8  # times their spread: data this far from zero have no usable uncentred singular vectors
_BLOCK = 16  # candidate directions that are projected on at once


@refittable
@takes_parallel_k
def pursuit_pca(
    X: ArrayLike,
    *,
    k: int | str | None = "default",
    search: str = "grid",
    scale: str = "mad",
    standardize: Standardize = False,
    rotation: str | None = None,
    quantile: float = 0.975,
    as_r: bool = False,
) -> PCAResult:
    """Find principal components by projection pursuit, as `rrcov::PcaGrid` or `rrcov::PcaProj`.

    The centre is the spatial median, and each eigenvalue is the squared scale of a component's scores. Unless every
    component is found, the total variance is unknown, and `explained_variance_ratio` is NaN.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data, which may have more columns than rows. Rows with NaN or Inf are left out.
    k : int, "default", "parallel" or None
        How many components to search for, as in `pca`.
    search : {"grid", "rows"}
        Search grids of angles in one plane after another (PcaGrid), or try the direction of each row (PcaProj). The
        grid finds larger scales. The rows are quicker when they are few, but their cost grows with n².
    scale : {"mad", "qn", "sd"}
        The scale to maximise; R's `method`.
    standardize : bool, {"sd", "mad", "qn"} or array-like of shape (p,), default False
        What to divide the columns by. True means their MADs or, with `as_r`, their standard deviations.
    rotation, quantile, as_r
        As in `pca`.

    Returns
    -------
    PCAResult

    References
    ----------
    Croux, Filzmoser and Oliveira (2007), Chemometrics and Intelligent Laboratory Systems 87, 218-225.
    Croux and Ruiz-Gazen (2005), Journal of Multivariate Analysis 95, 206-226.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 9, 1]
    >>> X[:10, 0] += 100
    >>> int(pursuit_pca(X, k=1).components.argmax())
    1
    """
    sample = as_sample(X, max_columns=MAX_WIDE_COLUMNS)
    options = checked_options(sample, k, standardize, rotation, quantile, as_r)
    if not isinstance(options.k, int | None) and options.k != DEFAULT_K:
        raise InputError(f"k must be a whole number or None, not {k!r}: projection pursuit has no spectrum to cut")
    check_choice("search", search, ("grid", "rows"))
    check_choice("scale", scale, ("mad", "qn", "sd"))
    sample.require_rows(3, "Projection pursuit")
    standardize, of_scale = options.robust_scale()
    span = Span(sample, standardize)
    options, of_count = with_count(options, span)
    require_rank(span.rank, options.k)

    center, count = locate(span.columns, span.n)[0], int(options.k or span.rank)
    pursuit = _Pursuit(scale, span.n, span.resolution)
    if search == "grid":
        axes = _grid_components(span, pursuit, count)
    else:
        axes = span.basis.lift(_components(as_columns(span.rows - center), count, pursuit.along_rows))
    spreads = pursuit.scales(as_columns(span.centred.columns[:, : span.n].T @ axes))
    order = np.argsort(-spreads, kind="stable")
    values = np.where(spreads > span.resolution, spreads**2, 0.0)[order]
    k = components_to_keep(values, options.k)
    result = as_result(
        sample,
        span.lifted_subspace(span.basis.lift(center), axes[:, order[:k]], values[:k]),
        span.variances(values),
        options,
        {"search": search, "scale": scale},
        whole_spectrum=count == span.rank,
        method="Projection pursuit PCA",
        estimator="pursuit_pca",
        departures=(*of_count, *of_scale),
    )
    return with_test(result, sample, options.rules)


class _Pursuit:
    """The searches for one direction, in columns that are stored as padded rows."""

    def __init__(self, scale: str, n: int, resolution: float) -> None:
        self.n, self.resolution, self.factor = n, resolution, _consistency_factor(scale, n)
        self.index = threads.once_a_thread(lambda: _index(scale, n))

    def scales(self, samples: Doubles) -> Doubles:
        scales = np.empty(len(samples))
        scales_of(samples, self.index(), scales)
        return scales * self.factor

    def on_grid(self, columns: Doubles) -> tuple[np.ndarray, Doubles]:
        """The axes by falling scale, and the best direction in that order of axes."""
        p = len(columns)
        scales, rising, grids = np.empty(p), np.empty(p, np.int32), empty_grids(p)
        scales_of(columns, self.index(), scales)
        order_axes(scales, rising)
        order = rising[::-1]
        ordered = columns.take(order, axis=0, out=aligned(*columns.shape), mode="clip")

        def search(way: int) -> Doubles:
            index, per_column = self.index(), aligned(2, padded(p))
            search_grid(ordered, grids, way, index, aligned(1 + index.group, padded(self.n)), per_column)
            return per_column[0, :p]

        ways = (-1, 1) if self.n >= _SHARED_FROM and threads.get_threads() > 1 else (-1,)
        return order, threads.run(search, ways)[0]

    def along_rows(self, columns: Doubles) -> tuple[np.ndarray, Doubles]:
        """The axes as they are, and the best of the rows' directions after refinement."""
        p, rows = len(columns), columns[:, : self.n].T
        distances = lengths(rows)
        usable = distances > self.resolution
        per_column = aligned(2, padded(p))
        if not usable.any():
            return np.arange(p), np.eye(p)[0]
        candidates = rows[usable] / distances[usable, None]
        per_column[0, :p] = candidates[self._widest(candidates, columns)]
        inverse_lengths = np.divide(1.0, distances, out=np.zeros(self.n), where=usable)
        refine(columns, inverse_lengths, self.index(), aligned(2, padded(self.n)), per_column)
        return np.arange(p), per_column[0, :p]

    def _widest(self, candidates: Doubles, columns: Doubles) -> int:
        """The last of the directions that have the largest scale."""
        size = max(_BLOCK, 50_000 // self.n)
        block = threads.once_a_thread(lambda: aligned(min(size, len(candidates)), columns.shape[1]))

        def widest_from(start: int) -> tuple[float, int]:
            some = candidates[start : start + size]
            scale, position = widest_sample(np.matmul(some, columns, out=block()[: len(some)]), self.index())
            return scale, start + position

        found = threads.run(widest_from, range(0, len(candidates), size))
        largest = max(found)[0]
        return max(position for scale, position in found if scale >= largest / TIED)


def _index(scale: str, n: int) -> Index:
    hints = np.zeros(4, np.int32)
    if scale == "qn":
        ranks = np.tile(np.arange(n, dtype=np.int32), (4, 1))
        return Index(n, True, ranks, hints, aligned(5, padded(max(4 * n, 2048))), 1)
    group = LANES if scale == "mad" and n <= _SORTED_UP_TO else 1
    return Index(n, scale == "mad", None, hints, aligned(scratch_shape(n)[1], padded(n)), group)


def _consistency_factor(scale: str, n: int) -> float:
    if scale != "qn":
        return _MAD_FACTOR if scale == "mad" else 1.0
    if n - 2 < len(_QN_SMALL):
        return _QN_FACTOR * _QN_SMALL[n - 2]
    return _QN_FACTOR * n / (n + (1.4 if n % 2 else 3.8))


def _components(columns: Doubles, k: int, search: Callable[[Doubles], tuple[np.ndarray, Doubles]]) -> Doubles:
    """Find k directions in turn. A reflection takes each to the first axis, which is then left out."""
    p = len(columns)
    steps = []
    for _ in range(min(k, p - 1)):
        order, direction = search(columns)
        normal, ordered = _mirror(direction), columns[order]
        columns = np.subtract(ordered[1:], normal[1:, None] * normal.dot(ordered), out=aligned(*ordered[1:].shape))
        steps.append((order, normal))
    axes = np.eye(p, k)
    for done, (order, normal) in reversed(list(enumerate(steps))):
        axes[done + order] = axes[done:] - normal[:, None] * normal.dot(axes[done:])
    return axes


def _mirror(direction: Doubles) -> Doubles:
    """The v for which I - vv' exchanges the first axis and a unit direction."""
    normal, rest = direction.copy(), float(direction[1:].dot(direction[1:]))
    if rest < 1e-28:  # it is the first axis
        return np.zeros(len(direction))
    normal[0] = -rest / (1 + direction[0]) if direction[0] > 0 else direction[0] - 1
    return normal * math.sqrt(2 / (normal[0] ** 2 + rest))


def _grid_components(span: Span, pursuit: _Pursuit, k: int) -> Doubles:
    """The grid depends on its axes. They are the columns or, as in R, the uncentred singular vectors of wide data."""
    columns = span.centred.columns
    axes = _components(columns, k, pursuit.on_grid) if len(columns) <= span.n else _wide_components(span, pursuit, k)
    if k == span.rank < len(columns):  # a finite grid strays a little from the span, which k components should fill
        axes = span.basis.lift(np.linalg.qr(span.basis.coordinates(axes))[0])
    return axes


def _wide_components(span: Span, pursuit: _Pursuit, k: int) -> Doubles:
    """The uncentred rows span one more direction than the centred ones, unless zero lies among those."""
    offset = span.offset if span.offset.dot(span.offset) < _SPREAD_LOST**2 else np.zeros(len(span.offset))
    within, beyond = span.basis.split(offset)
    height, points = math.sqrt(beyond.dot(beyond)), span.rows.T
    if height > span.resolution:
        points, within = np.vstack([points, np.zeros(span.n)]), np.append(within, height)
    turn = np.linalg.svd(points + within[:, None], full_matrices=False)[0]
    found = turn @ _components(as_columns(points.T @ turn), k, pursuit.on_grid)
    axes = span.basis.lift(found[: span.rank])
    if len(found) > span.rank:
        axes += np.outer(beyond / height, found[-1])
    return axes
