"""The constrained M-estimator with Rocke's translated biweight."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from py_estimators.core.departures import as_option, rules_for
from py_estimators.core.errors import check_integer, check_number
from py_estimators.core.estimate import Estimate, refittable
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.labels import Vector, field
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import as_estimate
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.from_mve import iterate_from, mve_start
from py_estimators.covariance.loss import translated_biweight_radius
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.starts import replays, seed_option
from py_estimators.kernels.reweighting import iterate_translated_biweight


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MEstimate(Estimate):
    """What `m_estimate` returns. It has the fields of `Estimate`.

    Attributes
    ----------
    weights : ndarray of shape (n,)
        Each row's weight in the last round, from 0 to 1.
    iterations : int
        The rounds of reweighting. R's ``iter`` is one more.
    """

    weights: Vector = field("index")
    iterations: int

    def _limiting_scale(self) -> float | None:
        return 1.0


@refittable
def m_estimate(
    X: ArrayLike,
    *,
    breakdown: float = 0.45,
    rejection: float = 0.05,
    nsamp: int = 500,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> MEstimate:
    """Estimate location and scatter by the constrained M-estimator with a translated biweight.

    The R call is ``set.seed(seed); rrcov::CovMest(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least 2p and p + 2 complete rows.
    breakdown : float, default 0.45
        The breakdown point for which the weights are tuned, up to 0.5; R's ``r``. It is lowered to (n - p) / 2n.
    rejection : float, default 0.05
        The share of normal rows that get no weight; R's ``arp``.
    nsamp : int, default 500
        The number of random starts of the MVE, from which it iterates.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from. As in R, the stream is left where it was.
    as_r : bool, default False
        Whether to keep R's answer even where outliers mislead it.

    Returns
    -------
    MEstimate
        The estimate, with each row's weight.

    References
    ----------
    Woodruff and Rocke (1994), Journal of the American Statistical Association 89, 888-896.
    Rocke (1996), Annals of Statistics 24, 1327-1345.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> float(m_estimate(X).weights[:10].max())
    0.0
    """
    breakdown = check_number("breakdown", breakdown, 0.001, 0.5)
    rejection = check_number("rejection", rejection, 1e-6, 0.4)
    nsamp = check_integer("nsamp", nsamp, 1, MAX_STARTS)
    rules = rules_for(as_r)
    streams = replays(stream_of(seed).copy())
    options: dict[str, Any] = {"breakdown": breakdown, "rejection": rejection, "nsamp": nsamp}
    options |= {**seed_option(seed), "as_r": as_option(rules)}

    def regular_rows(sample: Sample) -> int:
        n, p = sample.values.shape
        sample.require_rows(max(2 * p, p + 2), "The M-estimate")
        return subset_size(n, p, 0.5)

    def fit(sample: Sample, data: Standardized, h: int) -> MEstimate:
        n, p = data.n, data.p
        outer = math.sqrt(chi2_quantile(p, 1 - rejection))
        inner = translated_biweight_radius(p, min(breakdown, (n - p) / (2 * n)), outer)
        quantile = chi2_quantile(p, h / (n + 1))
        scatter, weights, rounds, factor = iterate_from(
            mve_start(data, h, nsamp, streams, rules),
            lambda columns, space: iterate_translated_biweight(columns, inner, outer, h, quantile, space),
        )
        names: dict[str, Any] = {"method": "Constrained M", "estimator": "m_estimate", "options": options}
        distances = scatter.distances(factor)
        return as_estimate(MEstimate, sample, scatter, factor, distances, weights=weights, iterations=rounds, **names)

    return fit_in_order(as_sample(X), Estimator(regular_rows, fit), rules)
