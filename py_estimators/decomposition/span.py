"""The rows in coordinates of their own span, where the cost of a method no longer depends on the number of columns."""

import math
from typing import NamedTuple

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.euclidean import centred, lengths
from py_estimators.core.inputs import Sample
from py_estimators.core.linalg import cholesky, eigh
from py_estimators.core.standardized import as_columns
from py_estimators.decomposition.eigen import oriented
from py_estimators.decomposition.options import Standardize, column_scales
from py_estimators.decomposition.subspace import Subspace, require_rank
from py_estimators.kernels.buffers import Doubles

_WELL_CONDITIONED = 1e-6  # a ratio of variances above which cross-products keep ten digits
_LEAST_SPREAD = 1e-12  # a direction with less than this share of the rows' spread is empty
_STORED = 1e-14  # the rounding of a value that was written with 15 digits
_COARSEST = 1e-6  # of the rows' spread: anything more is taken as the data, however far they are from zero


class Basis(NamedTuple):
    """Orthonormal axes, as `vectors @ inv(triangle).T` so that they need not be formed. None is the identity."""

    vectors: Doubles | None = None
    triangle: Doubles | None = None

    def lift(self, coordinates: Doubles) -> Doubles:
        """The vectors, as columns, that have these coordinates."""
        if self.triangle is not None:
            coordinates = np.asarray(np.linalg.solve(self.triangle.T, coordinates), np.float64)
        return coordinates if self.vectors is None else self.vectors @ coordinates

    def coordinates(self, vectors: Doubles) -> Doubles:
        """The inverse of `lift`."""
        if self.vectors is not None:
            vectors = self.vectors.T @ vectors
        return vectors if self.triangle is None else np.asarray(np.linalg.solve(self.triangle, vectors), np.float64)

    def split(self, vector: Doubles) -> tuple[Doubles, Doubles]:
        """A vector's coordinates, and its part outside the span."""
        coordinates = self.coordinates(vector)
        outside = vector - self.lift(coordinates)
        missed = self.coordinates(outside)  # a second pass removes the first one's rounding
        return coordinates + missed, outside - self.lift(missed)


def basis_of(points: Doubles, resolution: float) -> tuple[Basis, Doubles]:
    """A basis for the span of m points (p by m), and their coordinates in it. Far points do not blur the others."""
    p, m = points.shape
    wide = p > m
    products = points.T @ points if wide else points @ points.T
    triangle = cholesky(products)
    if triangle is not None and (triangle.diagonal() ** 2 > _WELL_CONDITIONED * products.diagonal()).all():
        return (Basis(points, triangle), triangle.T) if wide else (Basis(), points)
    vectors, spreads, _ = np.linalg.svd(points / np.maximum(lengths(points.T), 1.0), full_matrices=False)
    rank = np.count_nonzero(spreads > resolution * np.sqrt(m))
    basis = Basis() if rank == p else Basis(vectors[:, :rank])
    return basis, basis.coordinates(points)


class Span:
    """The scaled rows in an orthonormal basis of their span, about a central row and in a unit near their spread.

    `columns` has the coordinates as padded rows, and `rows` is an n by `rank` view of them.
    """

    def __init__(self, sample: Sample, standardize: Standardize) -> None:
        self.n = n = len(sample.values)
        self.scale = column_scales(sample, standardize)
        self.centred = data = centred(sample.values, self.scale)
        with np.errstate(over="ignore"):
            self.offset = (data.origin / self.scale / data.unit).clip(-1e100, 1e100)
        self.resolution = _LEAST_SPREAD + min(_STORED * math.sqrt(self.offset.dot(self.offset)), _COARSEST)
        points, is_wide = data.columns[:, :n], len(data.columns) >= n
        if is_wide:  # the origin would make them dependent
            points = points.compress(np.arange(n) != data.origin_row, axis=1)
        self.basis, coordinates = basis_of(points, self.resolution)
        self.rank = len(coordinates)
        require_rank(self.rank, None)
        self.columns = data.columns
        if self.basis.vectors is not None:
            rows = np.insert(coordinates.T, data.origin_row, 0.0, axis=0) if is_wide else coordinates.T
            self.columns = as_columns(rows)
        self.rows = self.columns[:, :n].T

    def place(self, point: Doubles) -> Doubles:
        """The coordinates of a point that is given in the data's units."""
        return self.basis.coordinates((point - self.centred.origin) / self.scale / self.centred.unit)

    def variances(self, values: Doubles) -> Doubles:
        """Variances in the data's units."""
        with np.errstate(over="ignore", under="ignore"):
            restored = values * self.centred.unit * self.centred.unit
            if not (values[0] < 1e280 and restored[0] < 1e305 and restored[values > 0].min() > 1e-307):
                raise InputError(
                    "the variances are too large or too small for double precision: "
                    "rescale the data, or remove their extreme values"
                )
        return restored

    def subspace(self, center: Doubles, axes: Doubles, values: Doubles) -> Subspace:
        """In the data's units, the subspace of the given centre, axes and variances."""
        lifted = self.basis.lift(np.column_stack([center, axes]))
        return self.lifted_subspace(lifted[:, 0], lifted[:, 1:], values)

    def lifted_subspace(self, center: Doubles, axes: Doubles, values: Doubles) -> Subspace:
        """`subspace`, for a centre and axes that already have an entry for each column of the data."""
        (p, k), unit = axes.shape, self.centred.unit
        # Components that fill the span leave nothing but the error of the basis.
        error = self.resolution + (1e-8 if k == self.rank else _LEAST_SPREAD) * float(np.sqrt(values[0]))
        return Subspace(
            center=self.centred.origin + center * unit * self.scale,
            scale=self.scale,
            components=oriented(axes),
            eigenvalues=self.variances(values),
            complement=np.empty((p, 0)) if k == p else None,
            resolution=0.0 if k == p else error * unit,
        )


class Axes(NamedTuple):
    """The classical PCA of some rows. Directions without variance are left out."""

    mean: Doubles
    values: Doubles
    vectors: Doubles


def classical_axes(rows: Doubles, resolution: float, needed: int | None = None) -> Axes:
    """The PCA of the rows, with the first `needed` components, or all, to full accuracy."""
    count, mean = len(rows), rows.sum(axis=0) / len(rows)
    offsets = rows - mean
    most = min(count - 1, rows.shape[1])
    needed = min(needed or most, most)
    wide = count < rows.shape[1]
    values, vectors = eigh(offsets @ offsets.T if wide else offsets.T @ offsets)
    values, vectors = values[::-1][:most], vectors[:, ::-1][:, :needed]
    if values[needed - 1] > _WELL_CONDITIONED * values[0] + count * resolution**2:
        if wide:
            vectors = offsets.T @ (vectors / np.sqrt(values[:needed]))
        return Axes(mean, values[values > 1e-14 * values[0]] / (count - 1), vectors)
    _, spreads, transposed = np.linalg.svd(offsets, full_matrices=False)
    rank = np.count_nonzero(spreads[:most] > 1e-14 * spreads[0] + resolution * np.sqrt(count))
    return Axes(mean, spreads[:rank] ** 2 / (count - 1), transposed[: min(rank, needed)].T)
