"""The searches for the S-estimate: FAST-S on R's random stream, and the deterministic one."""

import math
from typing import NamedTuple

import numpy as np

from py_estimators.core import threads
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.starts import columns_of, drawn_starts, score_starts
from py_estimators.kernels.biweight import refine_s, try_s_starts
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.weighting import Columns, Space, weighting_space

# The sizes of rrcov's searches.
_KEPT = 5
_FAST_ROUNDS, _DETERMINISTIC_ROUNDS = 50, 200
_MOST_SINGULAR_IN_A_ROW = 1000


class Solution(NamedTuple):
    """The estimate is the weighted mean, and the weighted shape times `variance`, in standardised units."""

    variance: float  # the squared scale; 0 if the weighted rows are singular
    roots: Doubles  # of the weights

    def scatter(self, data: Standardized) -> tuple[Scatter, float]:
        """The weighted mean and covariance, and the factor that gives it the squared scale."""
        weighted = self.roots > 0
        roots, rows = self.roots[weighted], data.columns[:, weighted]
        roots /= math.sqrt(roots @ roots)
        mean = rows @ roots**2
        scatter = Scatter.of_root(data, mean, ((rows - mean[:, None]) * roots).T)
        return scatter, self.variance / math.exp(scatter.log_determinant / data.p)


def space_at(scatter: Scatter) -> Space:
    """Room for reweighting, which holds the squared distances under the scatter's shape."""
    data = scatter.data
    space = weighting_space(data.n, data.p)
    space.distances[: data.n] = scatter.distances(math.exp(-scatter.log_determinant / data.p))
    return space


class Search:
    """The S-estimator's searches of one data set."""

    def __init__(self, data: Standardized, breakdown: float) -> None:
        self.data, self.breakdown, self.loss = data, breakdown, Biweight.with_breakdown(data.p, breakdown)
        self.met_singular_start = False

    def from_random_starts(self, count: int, stream: Stream, log_units: float) -> list[Solution]:
        """Refine the best few of that many regular starts. `log_units` is as in `try_s_starts`."""

        def score(columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
            best = np.full(_KEPT, np.inf)
            try_s_starts(columns, starts, self.loss.tuning, self.breakdown, log_units, space, best, scores)

        def refine(start: Integers) -> Solution:
            space = weighting_space(self.data.n, self.data.p)
            score(columns_of(self.data), start[None], space, np.empty(1))
            return self._refined(space, _FAST_ROUNDS)

        kept: list[tuple[float, Integers]] = []
        singular_in_a_row = 0
        while count and singular_in_a_row < _MOST_SINGULAR_IN_A_ROW:  # a singular start is replaced by a later one
            for starts in drawn_starts(stream, self.data.n, self.data.p, count):
                scores = score_starts(self.data, starts, score, steps=3)
                regular = np.flatnonzero(~np.isnan(scores))
                kept += [(scores[s], starts[s]) for s in scores.argsort(kind="stable")[: min(_KEPT, len(regular))]]
                count -= len(regular)
                self.met_singular_start |= len(regular) < len(starts)
                singular_in_a_row = 0 if len(regular) else singular_in_a_row + len(starts)
        kept.sort(key=lambda scored: scored[0])
        return threads.run(refine, [start for _, start in kept[:_KEPT]], self._refining_cost())

    def from_subsets(self, subsets: list[Booleans]) -> list[Solution]:
        """Refine the mean and shape of each subset."""

        def refine(subset: Booleans) -> Solution:
            scatter = Scatter.of_rows(self.data, subset)
            if scatter.hyperplane is not None:
                return Solution(0.0, subset.astype(np.float64))
            return self._refined(space_at(scatter), _DETERMINISTIC_ROUNDS)

        return threads.run(refine, subsets, self._refining_cost())

    def _refined(self, space: Space, rounds: int) -> Solution:
        variance = refine_s(columns_of(self.data), self.breakdown, rounds, space) / self.loss.tuning**2
        return Solution(variance, space.roots[: self.data.n].copy())

    def _refining_cost(self) -> float:
        return _FAST_ROUNDS * self.data.n * step_cost(self.data.p)
