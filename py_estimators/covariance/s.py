"""The S-estimator of location and scatter with Tukey's biweight."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import check_flag, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.mcd.deterministic import best_window, robust_starts
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.s_search import Search, Solution
from py_estimators.covariance.starts import check_nsamp, seed_option
from py_estimators.kernels.stream import Stream

LEAST_BREAKDOWN = 0.001
_QN_UP_TO = 1000  # rows; only to reproduce R's choice of scale
_SMALL_SCALE = 0.5  # in the data's units: below it, R's search more and more often misses the least scale
_CLEARLY_LOWER = 1 - 1e-4  # the ratio of two squared scales that belong to different minima
_SMALL_UNITS_NOTE = "R's search, which fails on data in small units, stops at a larger scale: as_r=True gives its answer"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SEstimate(Estimate):
    """An S-estimate. It has the fields of `Estimate`, with `objective` the log-determinant of its covariance.

    Attributes
    ----------
    scale : float
        The 2p-th root of the covariance's determinant, which the estimate minimises. R calls it ``crit``.
    tuning : float
        The distance, not squared, from which a row has weight zero.
    """

    scale: float
    tuning: float


SEstimateType = TypeVar("SEstimateType", bound=SEstimate)


class Found(NamedTuple):
    """What a search ends with."""

    data: Standardized
    solution: Solution
    notes: tuple[str, ...] = ()
    unmasked: bool = False


def s_estimate(
    X: ArrayLike, *, breakdown: float = 0.5, nsamp: int | str = 500, seed: int | RRandom = 1, as_r: bool = False
) -> SEstimate:
    """Estimate location and scatter by the S-estimator with Tukey's biweight.

    The R call is ``set.seed(seed); rrcov::CovSest(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with more than p / (1 - `breakdown`) complete rows.
    breakdown : float, default 0.5
        The breakdown point, from 0.001 to 0.5. A lower one is more efficient.
    nsamp : int or "deterministic", default 500
        The number of random starts, or the six deterministic starts of R's ``method = "sdet"``.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to keep the answer of R's random search even where outliers or small units mislead it.

    Returns
    -------
    SEstimate
        The estimate, with its scale and each row's weight.

    References
    ----------
    Davies (1987), Annals of Statistics 15, 1269-1292.
    Salibian-Barrera and Yohai (2006), Journal of Computational and Graphical Statistics 15, 414-427.
    Hubert, Rousseeuw, Vanpaemel and Verdonck (2015), Computational Statistics & Data Analysis 81, 64-75.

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
    nsamp = check_nsamp(nsamp, "deterministic")
    check_flag("as_r", as_r)
    options = {"breakdown": breakdown, "nsamp": nsamp, **seed_option(seed), "as_r": bool(as_r)}
    method = "Deterministic S" if nsamp == "deterministic" else "S"

    def fit(sample: Sample, stream: Stream) -> SEstimate:
        found = search(sample, breakdown, nsamp, stream, as_r)
        loss = Biweight.with_breakdown(found.data.p, breakdown)
        return as_s_estimate(SEstimate, sample, found, loss, method=method, estimator="s_estimate", options=options)

    return fit(as_sample(X), stream_of(seed))


def search(sample: Sample, breakdown: float, nsamp: int | str, stream: Stream, as_r: bool) -> Found:
    """Find the location and shape of least scale."""
    n, p = sample.values.shape
    # Any p rows lie on a hyperplane, and with fewer rows than this they alone would bring the scale down to zero.
    sample.require_rows(max(math.floor(p / (1 - breakdown)) + 1, p + 2), f"An S-estimate of breakdown {breakdown:g}")
    half = subset_size(n, p, 0.5)
    data = Standardized.robustly(sample.values, half)
    searcher = Search(data, breakdown)
    if isinstance(nsamp, str):
        return Found(data, _least(searcher.from_subsets(_deterministic_starts(data, half))))
    log_units, same_draws = _log_units(data), stream.copy()
    found = Found(data, _least(searcher.from_random_starts(nsamp, stream, log_units)))
    if as_r:
        return found
    if math.log(found.solution.variance) + log_units / p < 2 * math.log(_SMALL_SCALE):
        other = _least(searcher.from_random_starts(nsamp, same_draws, math.nan))
        if other.variance < _CLEARLY_LOWER * found.solution.variance:
            found = Found(data, other, (_SMALL_UNITS_NOTE,))
    return found


def _log_units(data):
    return 2 * float(np.log(data.unit).sum())


def _deterministic_starts(data: Standardized, half: int) -> list[Booleans]:
    if data.p == 1:
        return [best_window(data, half)]
    starts = robust_starts(data, half, "qn" if data.n <= _QN_UP_TO else "tau")
    return [subset for _, subset in data.concentrate(starts, half, 1)]


def _least(solutions: list[Solution]) -> Solution:
    return min(solutions, key=lambda solution: solution.variance or math.inf)


def as_s_estimate(
    result_type: type[SEstimateType], sample: Sample, found: Found, loss: Biweight, **fields: Any
) -> SEstimateType:
    """The result for a solution of the weighted equations under this loss."""
    data = found.data
    scatter, factor = found.solution.scatter(data)
    distances = scatter.distances(factor)
    objective = data.p * math.log(found.solution.variance) + _log_units(data)
    return as_estimate(
        sample,
        scatter,
        factor,
        distances,
        result_type=result_type,
        weights=loss.weights(distances),
        objective=objective,
        scale=math.exp(objective / (2 * data.p)),
        tuning=loss.tuning,
        notes=found.notes,
        unmasked=found.unmasked,
        **fields,
    )
