"""The searches for the S-estimate: FAST-S on R's random stream, and the deterministic one.

What they find has the objective 2p·log(scale), the log-determinant of the estimate.
"""

import math
from collections.abc import Iterable

import numpy as np

from py_estimators.core import threads
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.covariance.guarded import Found, log_units
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.mcd.deterministic import best_window, robust_starts
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.starts import columns_of, drawn_starts, score_starts
from py_estimators.kernels.biweight import refine_s, try_s_starts
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.weighting import Columns, Space, weighting_space

# These reproduce rrcov's searches.
_KEPT = 5
_FAST_ROUNDS, _DETERMINISTIC_ROUNDS = 50, 200
_MOST_SINGULAR_IN_A_ROW = 1000
_QN_UP_TO = 1000  # rows

_SMALL_SCALE = 0.5  # in the data's units: below it, R's search more and more often misses the least scale
_OTHER_MINIMUM = 1e-4  # a fall in the logarithm of the scale that further rounds of R's would not explain
SMALL_UNITS_NOTE = "R's search is misled by these data's small units, and ends at a larger scale (as_r=True)"


def weighted_scatter(data: Standardized, found: Found) -> tuple[Scatter, float]:
    """The weighted mean and covariance, and the factor that gives it the estimate's determinant."""
    counts = found.roots > 0
    roots, rows = found.roots[counts], data.columns[:, counts]
    roots /= math.sqrt(roots @ roots)
    mean = rows @ roots**2
    scatter = Scatter.of_root(data, mean, ((rows - mean[:, None]) * roots).T, thin=True)
    return scatter, math.exp((found.objective - scatter.log_determinant) / data.p)


def space_at(scatter: Scatter) -> Space:
    """Room for reweighting, which holds the squared distances under the scatter's shape."""
    data = scatter.data
    space = weighting_space(data.n, data.p)
    space.distances[: data.n] = scatter.distances(math.exp(-scatter.log_determinant / data.p))
    return space


class DeterministicSearch:
    """Reweight from each of the deterministic MCD's starts."""

    wants_safeguard = False

    def __init__(self, data: Standardized, breakdown: float) -> None:
        self.data, self.breakdown, self.loss = data, breakdown, Biweight.with_breakdown(data.p, breakdown)
        self.met_singular_rows = False
        self._refining_cost = _FAST_ROUNDS * data.n * step_cost(data.p)

    def run(self) -> Found | None:
        data, half = self.data, subset_size(self.data.n, self.data.p, 0.5)
        if data.tied_column is not None:
            return None
        if data.p == 1:
            return self.from_rows(best_window(data, half))
        starts = robust_starts(data, half, "qn" if data.n <= _QN_UP_TO else "tau")
        subsets = [subset for _, subset in data.concentrate(starts, half, 1)]
        return _least(threads.run(self.from_rows, subsets, self._refining_cost))

    def from_rows(self, rows: Booleans) -> Found | None:
        scatter = Scatter.of_rows(self.data, rows)
        if scatter.hyperplanes:
            self.met_singular_rows = True
            return None
        return self._refined(space_at(scatter), _DETERMINISTIC_ROUNDS)

    def central_rows(self, found: Found, size: int) -> Booleans:
        return self.data.nearest(weighted_scatter(self.data, found)[0].distances(), size)

    def _refined(self, space: Space, rounds: int) -> Found | None:
        variance = refine_s(columns_of(self.data), self.breakdown, rounds, space) / self.loss.tuning**2
        if not 0 < variance < math.inf:
            self.met_singular_rows = True
            return None
        return Found(space.roots[: self.data.n].copy(), self.data.p * math.log(variance))


class FastSearch(DeterministicSearch):
    """Reweight twice from each random start, and go on from the best few."""

    wants_safeguard = True

    def __init__(self, data: Standardized, breakdown: float, count: int, stream: Stream, as_r: bool) -> None:
        super().__init__(data, breakdown)
        self.count, self.stream, self.as_r = count, stream, as_r

    def run(self) -> Found | None:
        p, units, same_draws = self.data.p, log_units(self.data), self.stream.copy()
        found = self._search(self.stream, units)
        if found is None or self.as_r or found.objective + units >= 2 * p * math.log(_SMALL_SCALE):
            return found
        equivariant = self._search(same_draws, math.nan)
        if equivariant is not None and equivariant.objective < found.objective - 2 * p * _OTHER_MINIMUM:
            return equivariant._replace(notes=(SMALL_UNITS_NOTE,))
        return found

    def _search(self, stream: Stream, units: float) -> Found | None:
        """`units` is the `log_units` of `try_s_starts`."""
        data = self.data

        def score(columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
            best = np.full(_KEPT, np.inf)
            try_s_starts(columns, starts, self.loss.tuning, self.breakdown, units, space, best, scores)

        def refine(start: Integers) -> Found | None:
            space = weighting_space(data.n, data.p)
            score(columns_of(data), start[None], space, np.empty(1))
            return self._refined(space, _FAST_ROUNDS)

        kept: list[tuple[float, Integers]] = []
        wanted, singular_in_a_row = self.count, 0
        while wanted and singular_in_a_row < _MOST_SINGULAR_IN_A_ROW:  # a singular start is replaced by a later one
            for starts in drawn_starts(stream, data.n, data.p, wanted):
                scores = score_starts(data, starts, score, steps=3)
                regular = len(starts) - int(np.isnan(scores).sum())
                kept += [(scores[s], starts[s].copy()) for s in scores.argsort(kind="stable")[: min(_KEPT, regular)]]
                wanted -= regular
                self.met_singular_rows |= regular < len(starts)
                singular_in_a_row = 0 if regular else singular_in_a_row + len(starts)
        kept.sort(key=lambda scored: scored[0])
        if not kept:
            return None
        return _least(threads.run(refine, [start for _, start in kept[:_KEPT]], self._refining_cost))


def _least(outcomes: Iterable[Found | None]) -> Found | None:
    return min(filter(None, outcomes), key=lambda found: found.objective, default=None)
