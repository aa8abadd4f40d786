"""The MM-estimator: an efficient M-estimate of location and shape at the scale of an S-estimate."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from py_estimators.core.errors import check_choice, check_flag, check_number
from py_estimators.core.exact_fit import replays
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Raw, Scatter
from py_estimators.core.thin import swept
from py_estimators.covariance.guarded import Found, is_thin, log_units
from py_estimators.covariance.loss import EFFICIENCIES, Biweight
from py_estimators.covariance.s import LEAST_BREAKDOWN, SEstimate, as_s_estimate, least_scale, regular_rows
from py_estimators.covariance.s_search import space_at, weighted_scatter
from py_estimators.covariance.set_aside import guarded_fit
from py_estimators.covariance.starts import check_nsamp, columns_of, seed_option
from py_estimators.kernels.biweight import refine_m
from py_estimators.kernels.buffers import Doubles

# rrcov's stopping rule, for the loss times c² / 6. Going on until convergence would move the fourth digit.
_LEAST_FALL = 1e-7
_MOST_ROUNDS = 50


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MMEstimate(SEstimate):
    """An MM-estimate. It has the fields of `SEstimate`, and its raw estimate is the S-estimate that gave its scale.

    Attributes
    ----------
    iterations : int
        The rounds of reweighting. With 0, the estimate is the S-estimate.
    """

    iterations: int


def mm_estimate(
    X: ArrayLike,
    *,
    breakdown: float = 0.5,
    efficiency: float = 0.95,
    efficiency_of: str = "shape",
    nsamp: int | str = 500,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> MMEstimate:
    """Estimate location and scatter by the MM-estimator, which has a high breakdown point and a high efficiency.

    The R call is ``set.seed(seed); rrcov::CovMMest(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p / (1 - `breakdown`) complete rows.
    breakdown : float, default 0.5
        The breakdown point, from 0.001 to 0.5.
    efficiency : float, default 0.95
        The efficiency at the normal distribution, from 0.5 to 0.999. If the S-estimate already has it, as by default
        it does from 15 columns on, that is the result.
    efficiency_of : {"shape", "location"}
        Which of the two has that efficiency.
    nsamp : int or "deterministic", default 500
        The starts of the S-estimate, as in `s_estimate`.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to keep the answer of R's random search, as in `s_estimate`, and to tune for `efficiency` even where
        that voids the breakdown point.

    Returns
    -------
    MMEstimate
        The estimate, with the S-estimate as its raw stage.

    References
    ----------
    Tatsuoka and Tyler (2000), Annals of Statistics 28, 1219-1243.
    Salibian-Barrera, Van Aelst and Willems (2006), Journal of the American Statistical Association 101, 1198-1211.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = mm_estimate(X)
    >>> round(fit.tuning, 4), bool(fit.outliers[:10].all())
    (6.0963, True)
    """
    breakdown = check_number("breakdown", breakdown, LEAST_BREAKDOWN, 0.5)
    efficiency = check_number("efficiency", efficiency, 0.5, 0.999)
    check_choice("efficiency_of", efficiency_of, EFFICIENCIES)
    nsamp = check_nsamp(nsamp, "deterministic")
    check_flag("as_r", as_r)
    streams = replays(stream_of(seed))
    options = {"breakdown": breakdown, "efficiency": efficiency, "efficiency_of": efficiency_of, "nsamp": nsamp}
    options |= {**seed_option(seed), "as_r": bool(as_r)}

    def fit(sample: Sample) -> MMEstimate:
        data, found = least_scale(sample, breakdown, nsamp, streams, as_r)
        loss, efficient = (
            Biweight.with_breakdown(data.p, breakdown),
            Biweight.with_efficiency(data.p, efficiency, efficiency_of),
        )
        raw, iterations = None, 0
        if not found.is_exact:
            start, factor = weighted_scatter(data, found)
            raw = Raw(start.mean, start.covariance, factor, start.distances(factor))
            if as_r or efficient.tuning > loss.tuning:  # a smaller constant would void the breakdown point
                iterations, roots = _reweight(start, found, efficient)
                if iterations:
                    found, loss = found._replace(roots=roots), efficient
        names = {"method": "MM", "estimator": "mm_estimate", "options": options}
        return as_s_estimate(MMEstimate, sample, data, found, loss, raw=raw, iterations=iterations, **names)

    return guarded_fit(as_sample(X), fit, lambda n, p: regular_rows(n, breakdown), as_r)


def _reweight(start: Scatter, found: Found, loss: Biweight) -> tuple[int, Doubles]:
    """Reweight from the S-estimate at its scale. Returns the rounds taken, 0 if they failed, and the weights' roots."""
    data, objective = start.data, found.objective
    if is_thin(start):
        data = swept(data, found.roots > 0, data.n // 2 + 1)
        start, objective = weighted_scatter(data, found)[0], objective - log_units(data)
    space, tightness = space_at(start), 1 / (loss.tuning**2 * math.exp(objective / data.p))
    rounds = refine_m(columns_of(data), tightness, _LEAST_FALL * 6 / loss.tuning**2, _MOST_ROUNDS, space)
    return rounds, space.roots[: data.n].copy()
