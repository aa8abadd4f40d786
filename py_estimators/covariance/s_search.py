"""The searches for the S-estimate: FAST-S on R's random stream, and the deterministic one.

What they find has the objective 2p·log(scale), the log-determinant of the estimate.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from py_estimators.core import threads
from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.mcd.deterministic import best_window, robust_starts
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.random_search import Found
from py_estimators.covariance.starts import columns_of, drawn_starts, replays, score_starts
from py_estimators.kernels.biweight import Iteration, refine_s, try_s_starts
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
_MAY_FAIL_RANK_TEST = 1e-5  # a hundred times R's tolerance
_SMALL_UNITS = Departure(Rule.UNIT_FREE_SEARCH, "the data's small units mislead R's search, and this one ignores units")
_NOT_STOPPED = Departure(
    Rule.UNIT_FREE_SEARCH,
    "R's iteration stops early on columns so collinear or so unequal in units, and this one goes on",
)


def weighted_scatter(data: Standardized, found: Found) -> tuple[Scatter, float]:
    """The weighted mean and covariance, and the factor that gives it the estimate's determinant."""
    counts = found.roots > 0
    roots, rows = found.roots[counts], data.columns[:, counts]
    roots /= math.sqrt(roots @ roots)
    mean = rows @ roots**2
    scatter = Scatter.of_root(data, mean, ((rows - mean[:, None]) * roots).T, is_near_singular=True)
    return scatter, math.exp((found.objective - data.log_units - scatter.log_determinant) / data.p)


def space_at(scatter: Scatter) -> Space:
    """Room for reweighting, which holds the squared distances under the scatter's shape."""
    data = scatter.data
    space = weighting_space(data.n, data.p)
    space.distances[: data.n] = scatter.distances(math.exp(-scatter.log_determinant / data.p))
    return space


def iteration_for(data: Standardized, breakdown: float, tests_rank: bool) -> Iteration:
    tuning = Biweight.with_breakdown(data.p, breakdown).tuning
    return Iteration(tuning, breakdown, True, data.log_units, tests_rank, data.unit / data.unit.max())


def _may_fail_rank_test(found: Found) -> bool:
    """R tests the rank of the scatter matrix in the data's units, by its QR decomposition."""
    covariance = Scatter.of_rows(found.frame, found.roots > 0).covariance
    matrix = covariance * (found.frame.unit / found.frame.unit.max())[:, None]
    remainders = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    return not (remainders > _MAY_FAIL_RANK_TEST * np.linalg.norm(matrix, axis=0)).all()


class _Refined(NamedTuple):
    found: Found
    score: float  # the objective, but for a scale error that is left


class DeterministicSearch:
    """Reweight from each of the deterministic MCD's starts."""

    def __init__(self, data: Standardized, breakdown: float, rules: Rules) -> None:
        self.data, self.rules, self.met_singular_rows = data, rules, False
        self.iteration = iteration_for(data, breakdown, tests_rank=Rule.UNIT_FREE_SEARCH not in rules)
        self._refining_cost = _FAST_ROUNDS * data.n * step_cost(data.p)

    def run(self) -> Found | None:
        """The search without R's test of rank, with a record if that test would have changed the outcome."""
        found = self._search(self.iteration)
        if found is None or self.iteration.tests_rank or not _may_fail_rank_test(found):
            return found
        met_singular_rows, stopped = self.met_singular_rows, self._search(self.iteration._replace(tests_rank=True))
        self.met_singular_rows = met_singular_rows
        is_same = stopped is not None and np.abs(stopped.roots - found.roots).max() < 1e-11
        return found if is_same else found._replace(departures=(_NOT_STOPPED,))

    def from_rows(self, rows: Booleans) -> Found | None:
        return _least([self._from_subset(self.iteration, rows)])

    def _search(self, iteration: Iteration) -> Found | None:
        data, half = self.data, subset_size(self.data.n, self.data.p, 0.5)
        if data.p == 1:
            return _least([self._from_subset(iteration, best_window(data, half))])
        starts = robust_starts(data, half, "qn" if data.n <= _QN_UP_TO else "tau")
        subsets = [subset for _, subset in data.concentrate(starts, half, 1)]
        return _least(threads.run(partial(self._from_subset, iteration), subsets, self._refining_cost))

    def _from_subset(self, iteration: Iteration, rows: Booleans) -> _Refined | None:
        scatter = Scatter.of_rows(self.data, rows)
        if scatter.hyperplanes:
            self.met_singular_rows = True
            return None
        space = space_at(scatter)
        space.roots[: self.data.n] = rows
        return self._refined(iteration, space, 1.0, _DETERMINISTIC_ROUNDS)

    def _refined(self, iteration: Iteration, space: Space, scale_error: float, rounds: int) -> _Refined | None:
        data = self.data
        squared_reach, scale_error = refine_s(columns_of(data), iteration, scale_error, rounds, space)
        if not 0 < squared_reach < math.inf:
            self.met_singular_rows = True
            return None
        objective = data.p * math.log(squared_reach / iteration.tuning**2) + data.log_units
        return _Refined(
            Found(data, space.roots[: data.n].copy(), objective), objective - data.p * math.log(scale_error)
        )


class FastSearch(DeterministicSearch):
    """Reweight twice from each random start, and go on from the best few."""

    def __init__(self, data: Standardized, breakdown: float, rules: Rules, count: int, stream: Stream) -> None:
        super().__init__(data, breakdown, rules)
        self.count, self.streams = count, replays(stream)

    def run(self) -> Found | None:
        p, found = self.data.p, super().run()
        if (
            found is None
            or Rule.UNIT_FREE_SEARCH not in self.rules
            or found.objective >= 2 * p * math.log(_SMALL_SCALE)
        ):
            return found
        equivariant = self._search(self.iteration._replace(has_scale_error=False))
        if equivariant is not None and equivariant.objective < found.objective - 2 * p * _OTHER_MINIMUM:
            return equivariant._replace(departures=(_SMALL_UNITS,))
        return found

    def _search(self, iteration: Iteration) -> Found | None:
        data, stream = self.data, next(self.streams)
        rounds = _FAST_ROUNDS if iteration.has_scale_error else _DETERMINISTIC_ROUNDS

        def score(columns: Columns, starts: Integers, space: Space, scores: Doubles) -> float:
            return try_s_starts(columns, starts, iteration, space, np.full(_KEPT, np.inf), scores)

        def refine(start: Integers) -> _Refined | None:
            space = weighting_space(data.n, data.p)
            scale_error = score(columns_of(data), start[None], space, np.empty(1))
            return self._refined(iteration, space, scale_error, rounds)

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
