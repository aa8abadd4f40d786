"""The minimum volume ellipsoid, as rrcov computes it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Rules, as_option, rules_for
from py_estimators.core.errors import check_integer, check_number
from py_estimators.core.estimate import SubsetEstimate, refittable
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.mcd.factors import consistency_factor, subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.random_search import Found, run_search
from py_estimators.covariance.starts import drawn_starts, replays, seed_option
from py_estimators.covariance.subsets import SubsetSearch, reweighted
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.ellipsoids import try_improved_ellipsoids
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.weighting import Columns, Space


class _Search(SubsetSearch):
    steps = 2

    def run(self) -> Found | None:
        return self.from_rows(np.ones(self.h, bool)) if self.h == self.data.n else super().run()

    def score(self, columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
        try_improved_ellipsoids(columns, starts, self.h, space, scores)

    def score_of(self, scatter: Scatter) -> float:
        return scatter.log_determinant + self.data.p * math.log(self.data.median(scatter.distances()) or math.ulp(0))


def least_volume(data: Standardized, h: int, nsamp: int, streams: Iterator[Stream], rules: Rules) -> Found:
    """Find the h rows of the raw MVE."""

    def search_in(frame: Standardized) -> _Search:
        return _Search(frame, h, drawn_starts(next(streams), data.n, data.p, nsamp))

    return run_search(data, h, search_in, rules)


@refittable
def mve(
    X: ArrayLike, *, alpha: float = 0.5, nsamp: int = 500, seed: int | RRandom = 1, as_r: bool = False
) -> SubsetEstimate:
    """Estimate location and scatter by the minimum volume ellipsoid (MVE), reweighted.

    The R call is ``set.seed(seed); rrcov::CovMve(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p + 2 complete rows.
    alpha : float, default 0.5
        From 0.5 to 1: about the share of rows in the subset. At 1 the result is the classical estimate.
    nsamp : int, default 500
        The number of random starts.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from. As in R, the stream is left where it was.
    as_r : bool, default False
        Whether to keep R's answer even where outliers mislead it.

    Returns
    -------
    SubsetEstimate
        The reweighted estimate, with the raw one and the subset. `objective` is p times the logarithm of R's ``crit``:
        the log-determinant of the subset's covariance once that is inflated to cover half of the rows.

    References
    ----------
    Rousseeuw (1985), in Mathematical Statistics and Applications, volume B, 283-297.
    Maronna, Martin and Yohai (2006), Robust Statistics: Theory and Methods.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = mve(X)
    >>> fit.h, bool(fit.outliers[:10].all())
    (52, True)
    """
    alpha = check_number("alpha", alpha, 0.5, 1)
    nsamp = check_integer("nsamp", nsamp, 1, MAX_STARTS)
    rules = rules_for(as_r)
    streams = replays(stream_of(seed).copy())
    options = {"alpha": alpha, "nsamp": nsamp, **seed_option(seed), "as_r": as_option(rules)}

    def regular_rows(sample: Sample) -> int:
        n, p = sample.values.shape
        sample.require_rows(p + 2, "The MVE")
        return subset_size(n, p, alpha)

    def fit(sample: Sample, data: Standardized, h: int) -> SubsetEstimate:
        found, consistency = least_volume(data, h, nsamp, streams, rules), partial(consistency_factor, data.p)
        return reweighted(sample, data, h, found, consistency, rules, method="MVE", estimator="mve", options=options)

    return fit_in_order(as_sample(X), Estimator(regular_rows, fit), rules)
