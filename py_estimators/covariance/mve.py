"""The minimum volume ellipsoid, as rrcov computes it."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.exact_fit import replays
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.guarded import Found, guarded_search
from py_estimators.covariance.mcd.factors import consistency_factor, subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.set_aside import guarded_fit
from py_estimators.covariance.starts import drawn_starts, seed_option
from py_estimators.covariance.subsets import SubsetSearch, reweighted
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.ellipsoids import try_improved_ellipsoids
from py_estimators.kernels.weighting import Columns, Space


class _Search(SubsetSearch):
    steps = 2

    def run(self) -> Found | None:
        return self.from_rows(np.ones(self.h, bool)) if self.h == self.data.n else super().run()

    def score(self, columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
        try_improved_ellipsoids(columns, starts, self.h, space, scores)

    def score_of(self, scatter: Scatter) -> float:
        return scatter.log_determinant + self.data.p * math.log(self.data.median(scatter.distances()) or math.ulp(0))


def mve(X: ArrayLike, *, alpha: float = 0.5, nsamp: int = 500, seed: int | RRandom = 1, as_r: bool = False) -> Estimate:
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
    Estimate
        The reweighted estimate, with the raw one and the subset. `objective` is p times the logarithm of R's ``crit``:
        the log-determinant of the subset's covariance once that is inflated to cover half of the rows.

    References
    ----------
    Rousseeuw (1985), in Mathematical Statistics and Applications, volume B, 283-297.
    Maronna, Martin and Yohai (2006), Robust Statistics: Theory and Methods, section 6.7.3.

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
    check_flag("as_r", as_r)
    streams = replays(stream_of(seed).copy())
    options = {"alpha": alpha, "nsamp": nsamp, **seed_option(seed), "as_r": bool(as_r)}

    def fit(sample: Sample) -> Estimate:
        n, p = sample.values.shape
        sample.require_rows(p + 2, "The MVE")
        h = subset_size(n, p, alpha)
        data = Standardized.robustly(sample.values, h)

        def search_of(frame: Standardized, units: float) -> _Search:
            return _Search(frame, h, drawn_starts(next(streams), n, p, nsamp))

        found = guarded_search(data, h, search_of, as_r)
        consistency = partial(consistency_factor, p)
        return reweighted(sample, data, h, found, consistency, as_r, method="MVE", estimator="mve", options=options)

    return guarded_fit(as_sample(X), fit, partial(subset_size, alpha=alpha), as_r)
