"""What the MVE and MASS's estimators share: the best subset of their starts, and the stages after it."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.inputs import Sample
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scatter import Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.starts import Scorer, columns_of, score_starts
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.weighting import weighting_space

_EQUAL = 1e-11  # scores this close are equal but for rounding, and the first of them wins


class Subset(NamedTuple):
    rows: Booleans
    score: float
    reach: Any = None

def best_subset(data: Standardized, batches: Iterable[Integers], scorer: Scorer, steps: int):
    least, winner = math.inf, None
    for starts in batches:
        scores = score_starts(data, starts, scorer, steps)
        scores[~np.isfinite(scores)] = np.inf
        if (lowest := scores.min()) < least - _EQUAL:
            least, winner = lowest, starts[np.argmax(scores <= lowest + _EQUAL)]
    space, score = weighting_space(data.n, data.p), np.empty(1)
    reach = scorer(columns_of(data), winner[None], space, score)
    return Subset(space.roots[: data.n] > 0, float(score[0]), reach), None


def _covering_factor(data: Standardized, distances: Doubles, h: int) -> float:
    """What brings the h/n quantile of the squared distances to that of the χ² distribution."""
    position = (data.n - 1) * h / data.n
    low, high = data.ranked(distances, math.floor(position))
    return (low + (position % 1) * (high - low)) / chi2_quantile(data.p, h / data.n)


def reweighted(sample: Sample, data: Standardized, h: int, subset: Subset, consistency: Callable[[float], float], **fields: Any) -> Estimate:
    raw = Scatter.of_rows(data, subset.rows)
    distances = raw.distances()
    raw_factor = _covering_factor(data, distances, h)
    distances /= raw_factor
    kept = distances < chi2_quantile(data.p)
    final = Scatter.of_rows(data, kept)
    factor = consistency(final.size / data.n) if final.size < data.n else 1.0
    return as_estimate(sample, final, factor, final.distances(factor), raw=Raw(raw.mean, raw.covariance, raw_factor, distances),
        weights=kept, h=h, subset=sample.positions(subset.rows), objective=subset.score + 2 * float(np.log(data.unit).sum()),
        factors=Factors(raw_consistency=raw_factor, consistency=factor), **fields)
