"""Data centred and scaled column by column, in the layouts that the kernels read."""

import functools

import numpy as np
from numpy.typing import NDArray

from py_estimators.core import threads
from py_estimators.core.per_table import PerTable, total
from py_estimators.kernels.buffers import Doubles, aligned, padded, scratch_rows
from py_estimators.kernels.concentration import Rows, take_steps, workspace
from py_estimators.kernels.fitting import lay_out_rows, measure_rows, moment_shape, summarize
from py_estimators.kernels.selection import EARLIER_TIED, find_ranked, mark_nearest
from py_estimators.kernels.simd import TILE
from py_estimators.kernels.transforms import copy_to_columns, rotate, standardize
from py_estimators.kernels.univariate import scratch_shape, standardize_robustly
from py_estimators.kernels.weighting import sum_moments, summing_space

Booleans = NDArray[np.bool_]
Summary = tuple[Doubles, Doubles, Doubles, PerTable, PerTable, PerTable]


def as_columns(values: Doubles) -> Doubles:
    """A copy with one padded row for each column."""
    n, p = values.shape
    columns = aligned(p, padded(n))
    threads.in_pieces(copy_to_columns, threads.spans(n, p), None, values, columns)
    return columns


class Standardized:
    """The data as (x - origin) / unit. Units are powers of two, so that scaling rounds nothing."""

    def __init__(
        self,
        columns: Doubles,
        n: int,
        origin: Doubles,
        unit: Doubles,
        floors: Doubles,
        ties: Doubles | None = None,
        values: Doubles | None = None,
    ) -> None:
        """`columns` are the `values`, already standardised. `floors` has the variance that counts as zero in each,
        the last column first, and `ties` the count of any value that fills half of it.
        """
        self.n, self.p, self.origin, self.unit = n, columns.shape[-2], origin, unit
        self.values = columns[:, :n].T if values is None else values
        self.by_column, self.floors = columns, floors
        self.ties = np.zeros(self.p) if ties is None else ties
        self.spans = _passes(n, self.p)

    @classmethod
    def by(cls, values: Doubles, origin: Doubles, unit: Doubles) -> "Standardized":
        """New rows in the frame of an earlier fit, for measuring their distances."""
        columns = as_columns(values)
        standardize(columns, len(values), origin, unit)
        return cls(columns, len(values), origin, unit, np.zeros(len(unit)), values=values)

    @classmethod
    def robustly(cls, values: Doubles, h: int) -> "Standardized":
        """Centre on the medians and scale by about the h-th smallest absolute deviation."""
        n, p = values.shape
        columns, out = as_columns(values), np.empty((4, p))
        threads.in_pieces(standardize_robustly, threads.spans(p, 2 * n), scratch_shape(n), columns, n, h - 1, out)
        return cls(columns, n, out[0], out[1], out[2], out[3], values)

    @functools.cached_property
    def log_units(self) -> PerTable:
        """What turns a log-determinant in the standardised units into one in the data's."""
        return 2 * total(np.log(self.unit))

    def tied_rows(self, h: int) -> Booleans | None:
        """The rows that share a value, in the first column in which h rows do."""
        is_tied = self.ties >= h
        return self.columns[is_tied.argmax()] == 0.0 if is_tied.any() and 2 * h > self.n else None

    @property
    def columns(self) -> Doubles:
        """The standardised values, p by n."""
        return self.by_column[:, : self.n]

    def rows(self, positions: np.ndarray | None = None, ridge: float = 0.0) -> Rows:
        """All rows, or some in the order given, as concentration steps need them. This copies them."""
        n, columns, spans = self.n, self.by_column, self.spans
        if positions is not None:
            n, columns, spans = len(positions), as_columns(columns.take(positions, axis=1).T), ((0, len(positions)),)
        by_row = aligned(n, self.p + 1)
        threads.in_pieces(lay_out_rows, spans, None, columns, by_row)
        return Rows(by_row, columns, self.floors, ridge)

    def moments(self, chosen: Booleans) -> Doubles:
        """The moments of the chosen rows."""
        return threads.add_up(_moments_of, self.spans, self.by_column, chosen)

    def summary(self, chosen: Booleans) -> Summary:
        """The mean, the covariance and the fit of the chosen rows, with the three results of `summarize`."""
        p, shape = self.p, moment_shape(self.p)
        mean, covariance, fit = np.empty(p), np.empty((p, p)), np.zeros((p + 2, shape[1]))
        moments, remainder = self.moments(chosen), np.empty(shape)
        size, log_determinant, unexplained = summarize(moments, self.floors, remainder, fit, mean, covariance)
        return mean, covariance, fit, size, log_determinant, unexplained

    def distances(self, fit: Doubles, columns: Doubles | None = None, divisor: PerTable = 1.0) -> Doubles:
        """Squared distances from a fit, of the data or of other columns of the same shape."""
        source, out = self.by_column if columns is None else columns, np.empty(padded(self.n))
        threads.in_pieces(measure_rows, self.spans, (TILE, self.p), source, fit, divisor, out)
        return out[: self.n]

    def project(self, columns: Doubles, matrix: Doubles, out: Doubles) -> Doubles:
        """Multiply the data in `columns` by a square matrix, into `out`."""
        threads.in_pieces(rotate, self.spans, (TILE, self.p), columns, np.ascontiguousarray(matrix), out)
        return out

    def ranked(self, distances: Doubles, rank: int) -> tuple[PerTable, PerTable]:
        """The value of a rank (from 0) in what `distances` returned, and the next one up."""
        return find_ranked(distances, self.n, rank, scratch_rows(self.n, 3))

    def median(self, distances: Doubles) -> PerTable:
        low, high = self.ranked(distances, (self.n - 1) // 2)
        return low if self.n % 2 else (low + high) / 2

    def nearest(self, distances: Doubles, size: int) -> Booleans:
        """The `size` rows of least distance, as `distances` returned them; among equals, the earlier ones."""
        chosen = np.empty(self.n, bool)
        mark_nearest(distances, size, scratch_rows(self.n, 3), chosen)
        return chosen

    def concentrate(
        self, starts: list[Booleans], size: int, steps: int, ties: int = EARLIER_TIED, ridge: float = 0.0
    ) -> list[tuple[PerTable, Booleans]]:
        """Concentration steps from the fit of each set of rows. Returns each log-determinant and last subset."""
        rows, subsets, out = self.rows(ridge=ridge), np.array(starts), np.empty(len(starts))
        space = threads.once_a_thread(lambda: workspace(self.n, self.p))
        pieces = [slice(None)]
        if self.n * step_cost(self.p) * min(steps, 10) >= threads.PIECE:
            pieces = [slice(s, s + 1) for s in range(len(starts))]
        threads.run(lambda some: take_steps(rows, subsets[some], size, ties, steps, space(), out[some]), pieces)
        return [(log_determinant, subsets[s]) for s, log_determinant in enumerate(out.tolist())]


@functools.lru_cache(maxsize=64)
def _passes(n: int, p: int) -> tuple[threads.Span, ...]:
    """The pieces of a pass over the rows."""
    return threads.spans(n, step_cost(p), TILE * p)


def _moments_of(span: threads.Span, columns: Doubles, chosen: Booleans) -> Doubles:
    moments = np.empty(moment_shape(len(columns)))
    sum_moments(span[0], span[1], summing_space(len(columns)), columns, chosen, moments)
    return moments


def step_cost(p: int) -> float:
    """Rough nanoseconds for one row of a concentration step."""
    return 1 + p / 2 + p * p / 50


def make_fit(mean: Doubles, precisions: Doubles, coefficients: Doubles | None = None) -> Doubles:
    """A fit in the kernels' layout, from the inverse residual variances and the unit upper triangular coefficients."""
    p = precisions.shape[-1]
    fit = np.zeros((*precisions.shape[:-1], p + 2, moment_shape(p)[1]))
    fit[..., p, :p], fit[..., p + 1, :p] = mean[..., ::-1], precisions[..., ::-1]
    if coefficients is not None:
        fit[:p, :p] = coefficients[::-1, ::-1]
    return fit


def read_fit(fit: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The inverse of `make_fit`."""
    p = len(fit) - 2
    return fit[p, :p][::-1], fit[p + 1, :p][::-1], np.triu(fit[:p, :p][::-1, ::-1], 1) + np.eye(p)
