"""The S-estimators of location and scatter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from py_estimators.core.departures import Rule, Rules, as_option, rules_for
from py_estimators.core.errors import InputError, check_choice, check_integer, check_number
from py_estimators.core.estimate import Estimate, refittable
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.labels import Vector, field
from py_estimators.core.near_singular import NEAR_SINGULAR
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter, as_estimate
from py_estimators.core.standardized import Standardized, read_fit
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.from_mve import mve_start
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.random_search import Found, Search, run_search
from py_estimators.covariance.s_from_mve import solve_bisquare, solve_rocke
from py_estimators.covariance.s_search import DeterministicSearch, FastSearch, weighted_scatter
from py_estimators.covariance.starts import check_nsamp, replays, seed_option
from py_estimators.kernels.stream import Stream

LEAST_BREAKDOWN = 0.001
METHODS = ("sfast", "bisquare", "rocke")
_LARGEST_PRECISION = (
    1e8  # an inverse residual variance, in the columns' scales, at which moments keep half their digits
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SEstimate(Estimate):
    """What `s_estimate` returns. It has the fields of `Estimate`.

    Attributes
    ----------
    weights : ndarray of shape (n,)
        Each row's weight, from 1 at the centre to 0 at the distance `tuning`. Rocke's is 1 at the typical distance, and
        falls towards the centre too.
    objective : float
        The log-determinant of the covariance.
    scale : float
        The 2p-th root of the covariance's determinant. For the default method, R calls it ``crit``.
    tuning : float
        The distance, not squared, from which a row has weight zero.
    """

    weights: Vector = field("index")
    objective: float
    scale: float
    tuning: float

    def _limiting_scale(self) -> float | None:
        return 1.0

    def _facts(self) -> list[str]:
        return [*super()._facts(), f"scale {self.scale:.6g}"]


SEstimateType = TypeVar("SEstimateType", bound=SEstimate)


@refittable
def s_estimate(
    X: ArrayLike,
    *,
    method: str = "sfast",
    breakdown: float = 0.5,
    rejection: float = 0.1,
    nsamp: int | str = 500,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> SEstimate:
    """Estimate location and scatter by an S-estimator, which minimises a robust scale of the distances.

    The R call is ``set.seed(seed); rrcov::CovSest(X, method = method)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p / (1 - `breakdown`) complete rows.
    method : {"sfast", "bisquare", "rocke"}
        "sfast" searches for the least scale under Tukey's biweight. The others iterate from the MVE, and leave the
        random stream where it was: "bisquare" with that loss, and "rocke" with one that is made for many columns.
    breakdown : float, default 0.5
        For "sfast", the breakdown point, from 0.001 to 0.5. A lower one is more efficient.
    rejection : float, default 0.1
        For "rocke", the share of normal rows that lie too far out to have weight; R's ``arp``.
    nsamp : int or "deterministic", default 500
        The number of random starts; or for "sfast", the six deterministic starts of R's ``method = "sdet"``.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to keep the answer of R's search even where outliers or the data's units mislead it.

    Returns
    -------
    SEstimate
        The estimate, with its scale and each row's weight.

    References
    ----------
    Davies (1987), Annals of Statistics 15, 1269-1292.
    Salibian-Barrera and Yohai (2006), Journal of Computational and Graphical Statistics 15, 414-427.
    Hubert, Rousseeuw, Vanpaemel and Verdonck (2015), Computational Statistics & Data Analysis 81, 64-75.
    Maronna, Martin and Yohai (2006), Robust Statistics: Theory and Methods.
    Rocke (1996), Annals of Statistics 24, 1327-1345.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = s_estimate(X)
    >>> round(fit.tuning, 4), float(fit.weights[:10].max())
    (3.4529, 0.0)
    """
    breakdown = check_number("breakdown", breakdown, LEAST_BREAKDOWN, 0.5)
    check_choice("method", method, METHODS)
    rejection = check_number("rejection", rejection, 1e-6, 0.25)
    if method != "sfast" and breakdown != 0.5:
        raise InputError('breakdown applies only to method="sfast"')
    if method != "rocke" and rejection != 0.1:
        raise InputError('rejection applies only to method="rocke"')
    rules = rules_for(as_r)
    if method != "sfast":
        nsamp = check_integer("nsamp", nsamp, 1, MAX_STARTS)
        return fit_in_order(as_sample(X), estimator_from_mve(method, nsamp, rejection, seed, rules), rules)
    nsamp = check_nsamp(nsamp, "deterministic")
    streams = replays(stream_of(seed))
    options = {"breakdown": breakdown, "nsamp": nsamp, **seed_option(seed), "as_r": as_option(rules)}
    names = {"method": "Deterministic S" if nsamp == "deterministic" else "S", "estimator": "s_estimate"}

    def fit(sample: Sample, data: Standardized, h: int) -> SEstimate:
        found, loss = least_scale(data, h, breakdown, nsamp, streams, rules), Biweight.with_breakdown(data.p, breakdown)
        return as_s_estimate(SEstimate, sample, data, found, loss, options=options, **names)

    estimator = Estimator(partial(regular_rows, breakdown), fit, isinstance(seed, RRandom))
    return fit_in_order(as_sample(X), estimator, rules)


def estimator_from_mve(
    method: str, nsamp: int, rejection: float, seed: int | RRandom, rules: Rules
) -> Estimator[SEstimate]:
    """R's part of the bisquare or Rocke estimate, once the options are checked."""
    streams = replays(stream_of(seed).copy())
    options = {"method": method, "rejection": rejection, "nsamp": nsamp, **seed_option(seed), "as_r": as_option(rules)}
    names: dict[str, Any] = {"method": f"{method.title()} S", "estimator": "s_estimate", "options": options}

    def fit(sample: Sample, data: Standardized, h: int) -> SEstimate:
        start = mve_start(data, subset_size(data.n, data.p, 0.5), nsamp, streams, rules)
        solution = solve_bisquare(start) if method == "bisquare" else solve_rocke(start, rejection, rules)
        scatter, distances = solution.scatter, solution.scatter.distances()
        factor = data.median(distances) / chi2_quantile(data.p, 0.5)
        objective = scatter.log_determinant + data.p * math.log(factor) + data.log_units
        return as_estimate(
            SEstimate,
            sample,
            scatter,
            factor,
            distances / factor,
            weights=solution.weights,
            objective=objective,
            scale=math.exp(objective / (2 * data.p)),
            tuning=math.sqrt(solution.reach / factor),
            departures=solution.departures,
            **names,
        )

    return Estimator(partial(regular_rows, 0.5), fit)


def regular_rows(breakdown: float, sample: Sample) -> int:
    """How many of the rows decide the scale."""
    n, p = sample.values.shape
    # More than a share of 1 - breakdown on a hyperplane bring the scale down to zero, and any p rows lie on one.
    sample.require_rows(max(math.ceil(p / (1 - breakdown)), p + 2), f"An S-estimate with breakdown={breakdown:g}")
    return math.floor(n * (1 - breakdown)) + 1


def least_scale(
    data: Standardized, h: int, breakdown: float, nsamp: int | str, streams: Iterator[Stream], rules: Rules
) -> Found:
    """Find the location and shape of least scale."""

    def search_in(frame: Standardized) -> Search:
        if isinstance(nsamp, str):
            return DeterministicSearch(frame, breakdown, rules)
        return FastSearch(frame, breakdown, rules, nsamp, next(streams))

    if Rule.NEAR_SINGULAR not in rules:
        return run_search(data, h, search_in, rules)
    found = run_search(data, h, search_in, rules, _loses_digits)
    return found if found.frame is data else found._replace(departures=(*found.departures, NEAR_SINGULAR))


def _loses_digits(scatter: Scatter) -> bool:
    return bool(read_fit(scatter.fit)[1].max() > _LARGEST_PRECISION)


def as_s_estimate(
    result_type: type[SEstimateType], sample: Sample, data: Standardized, found: Found, loss: Biweight, **fields: Any
) -> SEstimateType:
    """The result for weights that this loss has given."""
    scatter, factor = weighted_scatter(data, found)
    distances = scatter.distances(factor)
    return as_estimate(
        result_type,
        sample,
        scatter,
        factor,
        distances,
        weights=loss.weights(distances),
        objective=found.objective,
        scale=math.exp(found.objective / (2 * data.p)),
        tuning=loss.tuning,
        departures=found.departures,
        **fields,
    )
