"""rrcov's choice of an estimator by the size of the data."""

from typing import Any

from numpy.typing import ArrayLike

from py_estimators.core.departures import rules_for
from py_estimators.core.estimate import Estimate
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.ogk import ogk_estimator
from py_estimators.covariance.s import estimator_from_mve
from py_estimators.covariance.stahel_donoho import stahel_donoho_estimator


def robust_covariance(X: ArrayLike, *, seed: int | RRandom = 1, as_r: bool = False) -> Estimate:
    """Estimate location and scatter by the method that rrcov chooses for data of this size.

    The R call is ``set.seed(seed); rrcov::CovRobust(X)``. The first of these that applies is used:

    1. `stahel_donoho`, below 1,000 rows and 10 columns, or below 5,000 rows and 5 columns;
    2. ``s_estimate(method="bisquare")``, below 50,000 rows and 10 columns;
    3. ``s_estimate(method="rocke")``, below 50,000 rows and 20 columns;
    4. ``ogk(scale="mad", pairwise="quadrant")``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data. Rows and columns that the fit leaves out do not count towards their size.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to keep R's answer even where outliers mislead it.

    Returns
    -------
    Estimate
        The chosen function's result, whose `estimator` and `options` name that function.

    References
    ----------
    Todorov and Filzmoser (2009), Journal of Statistical Software 32(3), 1-47.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 12))
    >>> robust_covariance(X[:, :3]).method, robust_covariance(X).method
    ('Stahel-Donoho', 'Rocke S')
    """
    rules = rules_for(as_r)
    # Made before any draw, so that each has the stream as it now stands.
    projections = stahel_donoho_estimator(None, 0.95, seed, rules)
    bisquare, rocke = (estimator_from_mve(method, 500, 0.1, seed, rules) for method in ("bisquare", "rocke"))

    def chosen(sample: Sample) -> Estimator[Any]:
        n, p = sample.values.shape
        if (n < 1000 and p < 10) or (n < 5000 and p < 5):
            return projections
        if n < 50_000 and p < 20:
            return bisquare if p < 10 else rocke
        return ogk_estimator("mad", "quadrant", 2, 0.9, True, rules)

    estimator = Estimator(
        lambda sample: chosen(sample).regular_rows(sample),
        lambda sample, data, h: chosen(sample).fit(sample, data, h),
        projections.moves_stream,
    )
    return fit_in_order(as_sample(X), estimator, rules)
