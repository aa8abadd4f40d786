"""What the MVE and MASS's estimators share: the search for a subset of the rows, and the stages after it."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.estimate import Factors, SubsetEstimate
from py_estimators.core.hyperplanes import ExactFitError
from py_estimators.core.inputs import Sample
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scatter import Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.random_search import Found
from py_estimators.covariance.starts import columns_of, score_starts
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.search import EQUAL
from py_estimators.kernels.weighting import Columns, Space, weighting_space

_WIDEST_GAP = 1e3  # the ratio of two successive squared distances beyond which the second is an outlier's
_UNINFLATED = Departure(
    Rule.COVERING_DISTANCE, "R inflates the raw covariance towards the nearest outlier, and this is not"
)


class SubsetSearch:
    """Score each start, and take the rows that the best one leads to. A subclass says how."""

    steps = 1  # about how many concentration steps a start costs

    def __init__(self, data: Standardized, h: int, batches: Iterable[Integers]) -> None:
        self.data, self.h, self.batches = data, h, batches
        self.met_singular_rows = False

    def score(self, columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
        """Run the kernel that scores these starts."""
        raise NotImplementedError

    def score_of(self, scatter: Scatter) -> float:
        """The score of a subset with this scatter."""
        raise NotImplementedError

    def run(self) -> Found | None:
        least, winner = math.inf, None
        for starts in self.batches:
            scores = score_starts(self.data, starts, self.score, self.steps)
            is_singular = ~(scores > -np.inf)
            self.met_singular_rows |= bool(is_singular.any())
            scores[is_singular] = np.inf
            if (lowest := scores.min()) < least - EQUAL:
                least, winner = lowest, starts[np.argmax(scores <= lowest + EQUAL)]
        return None if winner is None else self.from_start(winner)

    def from_start(self, start: Integers) -> Found | None:
        space, score = weighting_space(self.data.n, self.data.p), np.empty(1)
        self.score(columns_of(self.data), start[None], space, score)
        return Found(self.data, space.roots[: self.data.n].copy(), float(score[0]) + self.data.log_units)

    def from_rows(self, rows: Booleans) -> Found | None:
        if (scatter := Scatter.of_rows(self.data, rows)).hyperplanes:
            return None
        return Found(self.data, rows.astype(np.float64), self.score_of(scatter) + self.data.log_units)


def reweighted(
    sample: Sample,
    data: Standardized,
    h: int,
    found: Found,
    consistency: Callable[[float], float],
    rules: Rules,
    **names: Any,
) -> SubsetEstimate:
    """Inflate the subset's covariance to cover h rows, then fit the rows that it does not flag.

    `consistency` gives the final covariance's factor from the share of rows kept.
    """
    subset = found.roots > 0
    raw = Scatter.of_rows(data, subset)
    if raw.hyperplanes:
        raise ExactFitError(raw.hyperplanes)
    distances, raw_factor, kept, departures = raw.distances(), 1.0, subset, found.departures
    if h < data.n:
        # R takes the h/n quantile between the h-th distance and the next. With n - h outliers, that is one of theirs.
        covering, following = data.ranked(distances, h - 1)
        if Rule.COVERING_DISTANCE in rules and h > data.p + 1 and following > _WIDEST_GAP * covering:
            departures += (_UNINFLATED,)
        else:
            covering += (1 - h / data.n) * (following - covering)
        raw_factor = covering / chi2_quantile(data.p, h / data.n)
        distances /= raw_factor
        kept = distances < chi2_quantile(data.p)
    final = Scatter.of_rows(data, kept)
    factor = consistency(final.size / data.n) if final.size < data.n else 1.0
    return as_estimate(
        SubsetEstimate,
        sample,
        final,
        factor,
        final.distances(factor),
        raw=Raw(raw.mean, raw.covariance, raw_factor, distances),
        weights=kept,
        h=h,
        subset=sample.positions(subset),
        objective=found.objective,
        factors=Factors(raw_consistency=raw_factor, consistency=factor),
        departures=departures,
        **names,
    )
