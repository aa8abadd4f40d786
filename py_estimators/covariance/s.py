"""The S-estimator of location and scatter with Tukey's biweight."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from py_estimators.core.errors import check_flag, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.exact_fit import replays
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import as_estimate
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.guarded import Found, Search, as_exact_fit, guarded_search, log_units
from py_estimators.covariance.loss import Biweight
from py_estimators.covariance.s_search import DeterministicSearch, FastSearch, weighted_scatter
from py_estimators.covariance.set_aside import guarded_fit
from py_estimators.covariance.starts import check_nsamp, seed_option
from py_estimators.kernels.stream import Stream

LEAST_BREAKDOWN = 0.001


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


def s_estimate(
    X: ArrayLike, *, breakdown: float = 0.5, nsamp: int | str = 500, seed: int | RRandom = 1, as_r: bool = False
) -> SEstimate:
    """Estimate location and scatter by the S-estimator with Tukey's biweight.

    The R call is ``set.seed(seed); rrcov::CovSest(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p / (1 - `breakdown`) complete rows.
    breakdown : float, default 0.5
        The breakdown point, from 0.001 to 0.5. A lower one is more efficient.
    nsamp : int or "deterministic", default 500
        The number of random starts, or the six deterministic starts of R's ``method = "sdet"``.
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
    streams = replays(stream_of(seed))
    options = {"breakdown": breakdown, "nsamp": nsamp, **seed_option(seed), "as_r": bool(as_r)}
    method = "Deterministic S" if nsamp == "deterministic" else "S"

    def fit(sample: Sample) -> SEstimate:
        data, found = least_scale(sample, breakdown, nsamp, streams, as_r)
        loss = Biweight.with_breakdown(data.p, breakdown)
        return as_s_estimate(
            SEstimate, sample, data, found, loss, method=method, estimator="s_estimate", options=options
        )

    return guarded_fit(as_sample(X), fit, lambda n, p: regular_rows(n, breakdown), as_r)


def regular_rows(n: int, breakdown: float) -> int:
    """How many of n rows decide the scale."""
    return math.floor(n * (1 - breakdown)) + 1


def least_scale(
    sample: Sample, breakdown: float, nsamp: int | str, streams: Iterator[Stream], as_r: bool
) -> tuple[Standardized, Found]:
    """Find the location and shape of least scale."""
    n, p = sample.values.shape
    # More than a share of 1 - breakdown on a hyperplane bring the scale down to zero, and any p rows lie on one.
    needed = max(math.ceil(p / (1 - breakdown)), p + 2)
    sample.require_rows(needed, f"An S-estimate with breakdown={breakdown:g}")
    h = regular_rows(n, breakdown)
    data = Standardized.robustly(sample.values, h)

    def search_of(frame: Standardized, units: float) -> Search:
        if isinstance(nsamp, str):
            return DeterministicSearch(frame, units, breakdown, as_r)
        return FastSearch(frame, units, breakdown, as_r, nsamp, next(streams))

    return data, guarded_search(data, h, search_of, as_r)


def as_s_estimate(
    result_type: type[SEstimateType], sample: Sample, data: Standardized, found: Found, loss: Biweight, **fields: Any
) -> SEstimateType:
    """The result for weights that this loss has given."""
    if found.is_exact:
        return as_exact_fit(sample, data, found, result_type, scale=0.0, tuning=loss.tuning, **fields)
    scatter, factor = weighted_scatter(data, found)
    distances, objective = scatter.distances(factor), found.objective + log_units(data)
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
