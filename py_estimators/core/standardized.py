"""Data centred and scaled column by column, in the layouts that the kernels read."""

import numpy as np
from numpy.typing import NDArray

from py_estimators.core import threads
from py_estimators.kernels.buffers import Doubles, Integers, aligned, padded, reused, scratch_rows
from py_estimators.kernels.concentration import Rows, take_steps, workspace
from py_estimators.kernels.fitting import lay_out_rows, measure_rows, moment_shape, sum_moments
from py_estimators.kernels.selection import find_boundary, find_ranked
from py_estimators.kernels.simd import TILE
from py_estimators.kernels.transforms import rotate, standardize
from py_estimators.kernels.univariate import locate_columns

Booleans = NDArray[np.bool_]

_BATCH = 256  # rows that are laid out at a time for their moments


def as_columns(values: Doubles) -> Doubles:
    """A copy with one padded row for each column."""
    n, p = values.shape
    columns = aligned(p, padded(n))
    columns[:, n:] = 0.0
    block = max(65_536 // p, 256)  # rows that are transposed within the cache

    def copy(span: tuple[int, int]) -> None:
        for start in range(*span, block):
            stop = min(start + block, span[1])
            columns[:, start:stop] = values[start:stop].T

    threads.run(copy, threads.spans(n, p))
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
        tied: int | None = None,
        values: Doubles | None = None,
    ) -> None:
        """`columns` are the `values`, already standardised. `floors` has the variance that counts as zero in each."""
        self.n, self.p, self.origin, self.unit, self.tied_column = n, len(columns), origin, unit, tied
        self.values = columns[:, :n].T if values is None else values
        self.by_column, self.floors = columns, floors[::-1].copy()
        self.spans = threads.spans(self.n, step_cost(self.p), TILE * self.p)  # the pieces of a pass over the rows

    @classmethod
    def by(cls, values: Doubles, origin: Doubles, unit: Doubles) -> "Standardized":
        """New rows in the frame of an earlier fit, for measuring their distances."""
        columns = as_columns(values)
        standardize(columns, len(values), origin, unit)
        return cls(columns, len(values), origin, unit, np.zeros(len(unit)), values=values)

    @classmethod
    def robustly(cls, values: Doubles, h: int) -> "Standardized":
        """Centre on the medians and scale by about the h-th smallest absolute deviation.

        `tied_column` is the first in which h values are equal, if there is one.
        """
        n, p = values.shape
        columns, scratch = as_columns(values), threads.once_a_thread(lambda: scratch_rows(n, 3))

        def locate(span: tuple[int, int]) -> Doubles:
            some, out = columns[span[0] : span[1]], np.empty((4, span[1] - span[0]))
            locate_columns(some, n, h - 1, scratch(), out)
            standardize(some, n, out[0], out[1])  # while they are in the cache
            return out

        origin, unit, floors, deviations = threads.gather(locate, threads.spans(p, 2 * n), axis=1)
        least = int(deviations.argmin())
        return cls(columns, n, origin, unit, floors, None if deviations[least] else least, values)

    @property
    def columns(self) -> Doubles:
        """The standardised values, p by n."""
        return self.by_column[:, : self.n]

    def rows(self, positions: np.ndarray | None = None) -> Rows:
        """All rows, or some in the order given, as concentration steps need them. This copies them."""
        n, columns, spans = self.n, self.by_column, self.spans
        if positions is not None:
            n, columns, spans = len(positions), as_columns(columns.take(positions, axis=1).T), [(0, len(positions))]
        by_row = aligned(n, self.p + 1)
        threads.run(lambda span: lay_out_rows(columns, *span, by_row[span[0] :]), spans)
        return Rows(by_row, columns, self.floors)

    def moments(self, chosen: Booleans) -> Doubles:
        """The moments of the chosen rows."""

        def of_span(span: tuple[int, int]) -> Doubles:
            moments = np.empty(moment_shape(self.p))
            sum_moments(self.by_column, chosen, *span, *_batch(min(span[1] - span[0], _BATCH), self.p), moments)
            return moments

        return threads.add_up(of_span, self.spans)

    def distances(self, fit: Doubles, columns: Doubles | None = None, divisor: float = 1.0) -> Doubles:
        """Squared distances from a fit, of the data or of other columns of the same shape."""
        source, out = self.by_column if columns is None else columns, np.empty(padded(self.n))
        threads.run(lambda span: measure_rows(source, *span, fit, divisor, scratch_rows(TILE, self.p), out), self.spans)
        return out[: self.n]

    def project(self, columns: Doubles, matrix: Doubles, out: Doubles) -> Doubles:
        """Multiply the data in `columns` by a square matrix, into `out`."""
        matrix = np.ascontiguousarray(matrix)
        threads.run(lambda span: rotate(columns, *span, matrix, scratch_rows(TILE, self.p), out), self.spans)
        return out

    def ranked(self, distances: Doubles, rank: int) -> tuple[float, float]:
        """The value of a rank (from 0) in what `distances` returned, and the next one up."""
        return find_ranked(distances, self.n, rank, scratch_rows(self.n, 3))

    def median(self, distances: Doubles) -> float:
        low, high = self.ranked(distances, (self.n - 1) // 2)
        return low if self.n % 2 else (low + high) / 2

    def nearest(self, distances: Doubles, size: int) -> Booleans:
        """The `size` rows of least distance, as `distances` returned them; among equals, the earlier ones."""
        limit, end = find_boundary(distances, self.n, size, scratch_rows(self.n, 3))
        chosen = distances <= limit
        if end < self.n:
            chosen[end:] = distances[end:] < limit
        return chosen

    def concentrate(
        self, starts: list[Booleans], size: int, steps: int, keep_ties: bool = False
    ) -> list[tuple[float, Booleans]]:
        """Concentration steps from the fit of each set of rows. Returns each log-determinant and last subset."""
        rows, space = self.rows(), threads.once_a_thread(lambda: workspace(self.n, self.p))

        def step_from(start: Booleans) -> tuple[float, Booleans]:
            chosen = start.copy()
            return take_steps(rows, chosen, size, keep_ties, steps, space()), chosen

        return threads.run(step_from, starts, cost=self.n * step_cost(self.p) * min(steps, 10))


@reused
def _batch(n: int, p: int) -> tuple[Doubles, Integers]:
    return aligned(n, p + 1), np.empty(n, np.int32)


def step_cost(p: int) -> float:
    """Rough nanoseconds for one row of a concentration step."""
    return 1 + p / 2 + p * p / 50


def make_fit(mean: Doubles, precisions: Doubles, coefficients: Doubles | None = None) -> Doubles:
    """A fit in the kernels' layout, from the inverse residual variances and the unit upper triangular coefficients."""
    p = len(mean)
    fit = np.zeros((p + 2, moment_shape(p)[1]))
    fit[p, :p], fit[p + 1, :p] = mean[::-1], precisions[::-1]
    if coefficients is not None:
        fit[:p, :p] = coefficients[::-1, ::-1]
    return fit


def read_fit(fit: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The inverse of `make_fit`."""
    p = len(fit) - 2
    return fit[p, :p][::-1], fit[p + 1, :p][::-1], np.triu(fit[:p, :p][::-1, ::-1], 1) + np.eye(p)
