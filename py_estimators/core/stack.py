"""Small tables of one shape, which an estimator takes in place of one table. See `per_table` for how."""

from typing import Any

import numpy as np

from py_estimators.core.inputs import Sample
from py_estimators.core.per_table import IrregularTablesError, PerTable
from py_estimators.core.standardized import Booleans, Standardized, Summary
from py_estimators.kernels import stacks
from py_estimators.kernels.buffers import Doubles, aligned, padded, scratch_rows
from py_estimators.kernels.concentration import Rows, workspace
from py_estimators.kernels.fitting import moment_shape
from py_estimators.kernels.selection import EARLIER_TIED
from py_estimators.kernels.simd import TILE
from py_estimators.kernels.univariate import scratch_shape, standardize_robustly
from py_estimators.kernels.weighting import summing_space


class StackedSample(Sample):
    """Complete tables without labels, of shape (count, n, p).

    Attributes
    ----------
    doubtful : ndarray of bool, shape (count,)
        Set by a fit: the tables whose estimates a rule may yet correct, and which must be fitted one at a time.
    """

    def __init__(self, values: Doubles) -> None:
        super().__init__(values, np.ones(values.shape[1], bool))
        self.doubtful = np.zeros(len(values), bool)

    def spread(self, per_row: np.ndarray, fill: float) -> np.ndarray:
        return per_row

    def positions(self, chosen: Booleans) -> Any:
        """Each table must have as many chosen rows."""
        return chosen.nonzero()[1].reshape(len(chosen), -1).copy()


class Stack(Standardized):
    """`Standardized` for a stack. Its arrays, and those that its methods take and give, have an axis for the tables."""

    @classmethod
    def robustly(cls, values: Doubles, h: int) -> "Stack":
        count, n, p = values.shape
        columns, out = aligned(count, p, padded(n)), np.empty((4, count * p))
        columns.fill(0.0)
        columns[..., :n] = values.mT
        samples = columns.reshape(count * p, -1)
        standardize_robustly(0, len(samples), scratch_rows(*scratch_shape(n)), samples, n, h - 1, out)
        origin, unit, floors, ties = out.reshape(4, count, p)
        return cls(columns, n, origin, unit, floors[::-1].copy(), ties, values)  # floors came last table first

    def rows(self, positions: np.ndarray | None = None, ridge: float = 0.0) -> Rows:
        """The kernels lay out each table's rows as they come to it."""
        if positions is not None:
            raise IrregularTablesError
        return Rows(aligned(self.n, self.p + 1), self.by_column, self.floors, ridge)

    def summary(self, chosen: Booleans) -> Summary:
        count, p = self.unit.shape
        fits = np.zeros((count, p + 2, moment_shape(p)[1]))
        means, covariances, out = np.empty((count, p)), np.empty((count, p, p)), np.empty((3, count, 1))
        scratch = summing_space(p), workspace(self.n, p)
        stacks.summarize_each(*scratch, self.by_column, chosen, self.floors, fits, means, covariances, out)
        return means, covariances, fits, out[0], out[1], out[2]

    def distances(self, fit: Doubles, columns: Doubles | None = None, divisor: PerTable = 1.0) -> Doubles:
        source, out = self.by_column if columns is None else columns, np.empty((len(fit), padded(self.n)))
        stacks.measure_each(self.n, scratch_rows(TILE, self.p), source, fit, np.full((len(fit), 1), divisor), out)
        return out[:, : self.n]

    def project(self, columns: Doubles, matrix: Doubles, out: Doubles) -> Doubles:
        stacks.rotate_each(self.n, scratch_rows(TILE, self.p), columns, np.ascontiguousarray(matrix), out)
        return out

    def ranked(self, distances: Doubles, rank: int) -> tuple[PerTable, PerTable]:
        out = np.empty((2, len(distances), 1))
        stacks.rank_each(distances.base, self.n, rank, scratch_rows(self.n, 3), out)  # the base has the padding
        return out[0], out[1]

    def nearest(self, distances: Doubles, size: int) -> Booleans:
        chosen = np.empty(distances.shape, bool)
        stacks.mark_nearest_of_each(distances.base, size, scratch_rows(self.n, 3), chosen)
        return chosen

    def concentrate(
        self, starts: list[Booleans], size: int, steps: int, ties: int = EARLIER_TIED, ridge: float = 0.0
    ) -> list[tuple[PerTable, Booleans]]:
        subsets, work = np.stack(starts, axis=1), workspace(self.n, self.p)
        out = np.empty(subsets.shape[:2])
        stacks.take_steps_in_each(self.rows(ridge=ridge), subsets, size, ties, steps, work, out)
        return [(out[:, s, None], subsets[:, s].copy()) for s in range(len(starts))]
