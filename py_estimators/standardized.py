"""Data centred and scaled column by column, in the layouts that the kernels read."""

import numpy as np
from numpy.typing import NDArray

from . import threads
from .kernels.buffers import Doubles, aligned, padded, scratch_rows
from .kernels.concentration import Rows, as_booleans, as_members, take_steps, workspace
from .kernels.fitting import measure_rows, moment_shape
from .kernels.selection import find_ranked
from .kernels.simd import TILE
from .kernels.transforms import rotate, standardize
from .kernels.univariate import locate_columns

Booleans = NDArray[np.bool_]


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

    def __init__(self, columns: Doubles, n: int, origin: Doubles, unit: Doubles, floors: Doubles) -> None:
        """Takes over `columns`. `floors` has the variance that counts as zero in each, after scaling."""
        self.n, self.p, self.origin, self.unit = n, len(columns), origin, unit
        self.deviation = unit
        self.spans = threads.spans(n, step_cost(self.p), TILE * self.p)  # the pieces of a pass over the rows
        self.rows = rows = Rows(aligned(n, self.p + 1), columns, floors[::-1].copy())
        threads.run(lambda span: standardize(columns, *span, origin, unit, rows.by_row), self.spans)

    @classmethod
    def robustly(cls, values: Doubles, h: int) -> "Standardized":
        """Centre on the medians and scale by about the h-th smallest absolute deviation.

        `deviation` has that for each column. It is zero where h values are equal.
        """
        n, p = values.shape
        columns, scratch = as_columns(values), threads.once_a_thread(lambda: scratch_rows(n, 3))

        def locate(span: tuple[int, int]) -> Doubles:
            out = np.empty((4, span[1] - span[0]))
            locate_columns(columns[span[0] : span[1]], n, h - 1, scratch(), out)
            return out

        origin, unit, floors, deviation = threads.gather(locate, threads.spans(p, 2 * n), axis=1)
        data = cls(columns, n, origin, unit, floors)
        data.deviation = deviation
        return data

    @property
    def columns(self) -> Doubles:
        """The standardised values, p by n."""
        return self.rows.by_column[:, : self.n]

    def take(self, positions: np.ndarray) -> Rows:
        """Some of the rows, in the order given."""
        by_row = aligned(len(positions), self.p + 1)
        self.rows.by_row.take(positions, axis=0, out=by_row, mode="clip")
        return Rows(by_row, as_columns(by_row[:, -2::-1]), self.rows.floors)

    def distances(self, fit: Doubles, columns: Doubles | None = None) -> Doubles:
        """Squared distances from a fit, of the data or of other columns of the same shape."""
        source, out = self.rows.by_column if columns is None else columns, aligned(padded(self.n))
        threads.run(lambda span: measure_rows(source, *span, fit, scratch_rows(TILE, self.p), out), self.spans)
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
        limit, following = self.ranked(distances, size - 1)
        chosen = distances <= limit
        if following == limit and (surplus := np.count_nonzero(chosen) - size):
            chosen[np.flatnonzero(distances == limit)[-surplus:]] = False
        return chosen

    def concentrate(self, start: Booleans, size: int, steps: int, keep_ties: bool = False) -> tuple[float, Booleans]:
        """Concentration steps from the fit of the rows `start`. Returns the log-determinant and the last subset."""
        work = workspace(self.n, self.p)
        as_members(start, work.members)
        return take_steps(self.rows, size, keep_ties, steps, work), as_booleans(work.members, self.n)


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
