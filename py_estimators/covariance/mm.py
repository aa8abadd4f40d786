"""The MM-estimator: an efficient M-estimate of location and shape at the scale of an S-estimate."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from py_estimators.core.errors import check_choice, check_flag, check_number
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Raw, Scatter
from py_estimators.covariance.loss import EFFICIENCIES, Biweight
from py_estimators.covariance.s import LEAST_BREAKDOWN, SEstimate, as_s_estimate, search
from py_estimators.covariance.s_search import Solution, space_at
from py_estimators.covariance.starts import check_nsamp, columns_of, seed_option
from py_estimators.kernels.biweight import refine_m
from py_estimators.kernels.stream import Stream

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
        The data, with more than p / (1 - `breakdown`) complete rows.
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
    options = {"breakdown": breakdown, "efficiency": efficiency, "efficiency_of": efficiency_of, "nsamp": nsamp}
    options |= {**seed_option(seed), "as_r": bool(as_r)}

    def fit(sample: Sample, stream: Stream) -> MMEstimate:
        found = search(sample, breakdown, nsamp, stream, as_r)
        start, factor = found.solution.scatter(found.data)
        robust_loss = Biweight.with_breakdown(found.data.p, breakdown)
        loss = Biweight.with_efficiency(found.data.p, efficiency, efficiency_of)
        iterations = 0
        if as_r or loss.tuning > robust_loss.tuning:
            iterations, solution = _reweight(start, found.solution.variance, loss)
        if iterations:
            found = found._replace(solution=solution)
        else:
            loss = robust_loss
        raw = Raw(start.mean, start.covariance, factor, start.distances(factor))
        names = {"method": "MM", "estimator": "mm_estimate", "options": options}
        return as_s_estimate(MMEstimate, sample, found, loss, raw=raw, iterations=iterations, **names)

    return fit(as_sample(X), stream_of(seed))


def _reweight(start: Scatter, variance: float, loss: Biweight) -> tuple[int, Solution]:
    """The rounds taken from the S-estimate at its squared scale, 0 if they failed, and where they led."""
    space, least_fall = space_at(start), _LEAST_FALL * 6 / loss.tuning**2
    rounds = refine_m(columns_of(start.data), loss.tightness(variance), least_fall, _MOST_ROUNDS, space)
    return rounds, Solution(variance, space.roots[: start.data.n].copy())
