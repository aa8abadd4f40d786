"""The MM-estimator: an efficient M-estimate of location and shape at the scale of an S-estimate."""

import math
from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure, Rule, as_option, rules_for
from py_estimators.core.errors import check_choice, check_number
from py_estimators.core.estimate import refittable
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.labels import Matrix, Vector, field
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Raw
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.loss import EFFICIENCIES, Biweight
from py_estimators.covariance.random_search import Found
from py_estimators.covariance.s import LEAST_BREAKDOWN, SEstimate, as_s_estimate, least_scale, regular_rows
from py_estimators.covariance.s_search import iteration_for, space_at, weighted_scatter
from py_estimators.covariance.starts import check_nsamp, columns_of, replays, seed_option
from py_estimators.kernels.biweight import refine_m
from py_estimators.kernels.buffers import Doubles

# rrcov's stopping rule, for the loss times c² / 6. Going on until convergence would move the fourth digit.
_LEAST_FALL = 1e-7
_MOST_ROUNDS = 50

_S_SUFFICES = Departure(
    Rule.MM_BREAKDOWN, "this is the S-estimate, which is already so efficient: R's next step voids its breakdown point"
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MMEstimate(SEstimate):
    """What `mm_estimate` returns. It has the fields of `SEstimate`.

    Attributes
    ----------
    raw_center, raw_covariance, raw_distances : ndarray
        The S-estimate that gave its scale, and the squared distances from that.
    iterations : int
        The rounds of reweighting. With 0, the estimate is the S-estimate.
    """

    raw_center: Vector = field("columns")
    raw_covariance: Matrix = field("columns", "columns")
    raw_distances: Vector = field("index")
    iterations: int


@refittable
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
    rules = rules_for(as_r)
    streams = replays(stream_of(seed))
    options = {"breakdown": breakdown, "efficiency": efficiency, "efficiency_of": efficiency_of, "nsamp": nsamp}
    options |= {**seed_option(seed), "as_r": as_option(rules)}

    def fit(sample: Sample, data: Standardized, h: int) -> MMEstimate:
        found, loss = least_scale(data, h, breakdown, nsamp, streams, rules), Biweight.with_breakdown(data.p, breakdown)
        start, factor = weighted_scatter(data, found)
        raw = Raw(start.mean, start.covariance, factor, start.distances(factor))
        efficient = Biweight.with_efficiency(data.p, efficiency, efficiency_of)
        if Rule.MM_BREAKDOWN in rules and efficient.tuning <= loss.tuning:
            iterations, found = 0, found._replace(departures=(*found.departures, _S_SUFFICES))
        else:
            iterations, roots = _reweight(found, breakdown, efficient)
            if iterations:
                found, loss = found._replace(roots=roots), efficient
        names = {"method": "MM", "estimator": "mm_estimate", "options": options}
        return as_s_estimate(MMEstimate, sample, data, found, loss, raw=raw, iterations=iterations, **names)

    estimator = Estimator(partial(regular_rows, breakdown), fit, isinstance(seed, RRandom))
    return fit_in_order(as_sample(X), estimator, rules)


def _reweight(found: Found, breakdown: float, loss: Biweight) -> tuple[int, Doubles]:
    """Reweight from the S-estimate at its scale. Returns the rounds taken, 0 if they failed, and the weights' roots."""
    data, space = found.frame, space_at(weighted_scatter(found.frame, found)[0])
    precision = 1 / (loss.tuning**2 * math.exp((found.objective - data.log_units) / data.p))
    iteration, least_fall = iteration_for(data, breakdown, tests_rank=False), _LEAST_FALL * 6 / loss.tuning**2
    rounds = refine_m(columns_of(data), iteration, precision, least_fall, _MOST_ROUNDS, space)
    return rounds, space.roots[: data.n].copy()
