"""The searches for the S-estimate: FAST-S on R's random stream, and the deterministic one.

What they find has the objective 2p·log(scale), the log-determinant of the estimate.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from py_estimators.core import threads
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.covariance.guarded import Found
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.mcd.deterministic import best_window, robust_starts
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.starts import columns_of, drawn_starts, score_starts
from py_estimators.kernels.biweight import Rules, refine_s, try_s_starts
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
_SMALL_UNITS_NOTE = "the data's small units mislead R's search, so the estimate comes from one that ignores units"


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


class _Refined(NamedTuple):
    found: Found
    score: float  # the objective, but for a drift that is left


class DeterministicSearch:
    """Reweight from each of the deterministic MCD's starts."""

    wants_safeguard = False

    def __init__(self, data: Standardized, log_units: float, breakdown: float, as_r: bool) -> None:
        self.data, self.as_r, self.met_singular_rows = data, as_r, False
        units = data.unit / data.unit.max() if as_r else np.empty(0)
        self.rules = Rules(Biweight.with_breakdown(data.p, breakdown).tuning, breakdown, log_units, units)
        self._refining_cost = _FAST_ROUNDS * data.n * step_cost(data.p)

    def run(self) -> Found | None:
        data, half = self.data, subset_size(self.data.n, self.data.p, 0.5)
        if data.tied_column is not None:
            return None
        if data.p == 1:
            return self.from_rows(best_window(data, half))
        starts = robust_starts(data, half, "qn" if data.n <= _QN_UP_TO else "tau")
        subsets = [subset for _, subset in data.concentrate(starts, half, 1)]
        return _least(threads.run(self._from_subset, subsets, self._refining_cost))

    def from_rows(self, rows: Booleans) -> Found | None:
        return _least([self._from_subset(rows)])

    def central_rows(self, found: Found, size: int) -> Booleans:
        return self.data.nearest(weighted_scatter(self.data, found)[0].distances(), size)

    def _from_subset(self, rows: Booleans) -> _Refined | None:
        scatter = Scatter.of_rows(self.data, rows)
        if scatter.hyperplanes:
            self.met_singular_rows = True
            return None
        space = space_at(scatter)
        space.roots[: self.data.n] = rows
        return self._refined(space, 1.0, _DETERMINISTIC_ROUNDS)

    def _refined(self, space: Space, drift: float, rounds: int) -> _Refined | None:
        squared_reach, drift = refine_s(columns_of(self.data), self.rules, drift, rounds, space)
        if not 0 < squared_reach < math.inf:
            self.met_singular_rows = True
            return None
        objective = self.data.p * math.log(squared_reach / self.rules.tuning**2)
        return _Refined(Found(space.roots[: self.data.n].copy(), objective), objective - self.data.p * math.log(drift))


class FastSearch(DeterministicSearch):
    """Reweight twice from each random start, and go on from the best few."""

    wants_safeguard = True

    def __init__(
        self, data: Standardized, log_units: float, breakdown: float, as_r: bool, count: int, stream: Stream
    ) -> None:
        super().__init__(data, log_units, breakdown, as_r)
        self.count, self.stream = count, stream

    def run(self) -> Found | None:
        p, same_draws = self.data.p, self.stream.copy()
        found = self._search(self.stream, self.rules, _FAST_ROUNDS)
        if found is None or self.as_r or found.objective + self.rules.log_units >= 2 * p * math.log(_SMALL_SCALE):
            return found
        equivariant = self._search(same_draws, self.rules._replace(log_units=math.nan), _DETERMINISTIC_ROUNDS)
        if equivariant is not None and equivariant.objective < found.objective - 2 * p * _OTHER_MINIMUM:
            return equivariant._replace(notes=(_SMALL_UNITS_NOTE,))
        return found

    def _search(self, stream: Stream, rules: Rules, rounds: int) -> Found | None:
        data = self.data

        def score(columns: Columns, starts: Integers, space: Space, scores: Doubles) -> float:
            return try_s_starts(columns, starts, rules, space, np.full(_KEPT, np.inf), scores)

        def refine(start: Integers) -> _Refined | None:
            space = weighting_space(data.n, data.p)
            drift = score(columns_of(data), start[None], space, np.empty(1))
            return self._refined(space, drift, rounds)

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


def _least(outcomes: Iterable[_Refined | None]) -> Found | None:
    least = min(filter(None, outcomes), key=lambda refined: refined.score, default=None)
    return None if least is None else least.found
