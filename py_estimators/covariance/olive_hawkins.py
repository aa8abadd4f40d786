"""The Olive-Hawkins estimators: two concentrated starts, a choice between them, and reweighting."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from py_estimators.core.departures import as_option, rules_for
from py_estimators.core.errors import check_choice, check_integer
from py_estimators.core.estimate import Equivariance, Factors, ReweightedEstimate, refittable
from py_estimators.core.extended import extended_sums
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.near_singular import search_resolved
from py_estimators.core.per_table import PerTable, choose, greatest, holds_for_any, is_irregular, mapped, total
from py_estimators.core.quantiles import OUTLIER_LEVEL, chi2_quantile
from py_estimators.core.scatter import Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized, make_fit
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.selection import ALL_TIED, TIED

VARIANTS = ("fch", "rfch", "rmvn", "mba", "rmba")
MAX_STEPS = 10_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OliveHawkinsEstimate(ReweightedEstimate):
    """What `olive_hawkins` returns. It has the fields of `ReweightedEstimate`.

    Attributes
    ----------
    attractor : {"dgk", "median_ball"}
        The start that the raw estimate came from.
    """

    attractor: str

    def _equivariance(self) -> Equivariance:
        return Equivariance.COMMON_UNIT  # the median ball is round in the data's own units

    def _limiting_scale(self) -> float | None:
        return 1.0 if self.options["variant"].startswith("r") else None


@refittable
def olive_hawkins(X: Any, *, variant: str = "rfch", n_steps: int = 5, as_r: bool = False) -> OliveHawkinsEstimate:
    """Estimate location and scatter by a method of the Olive-Hawkins family.

    The R call for ``variant="rmba"`` is ``WRS2:::rmba(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least 2p + 1 complete rows.
    variant : {"rfch", "fch", "rmvn", "mba", "rmba"}, default "rfch"
        FCH or MBA, their reweighted forms RFCH and RMBA, or RMVN.
    n_steps : int, default 5
        The number of C-steps from each of the two starts.
    as_r : bool, default False
        Whether to give R's answer even with tied or related columns, or a group of outliers that it accepts.

    Returns
    -------
    OliveHawkinsEstimate
        The estimate, with the `attractor` that it came from.

    References
    ----------
    Olive and Hawkins (2010), Robust multivariate location and dispersion.
    Zhang, Olive and Ye (2012), International Journal of Statistics and Probability 1(2).

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> bool(olive_hawkins(X).outliers[:10].all())
    True
    """
    check_choice("variant", variant, VARIANTS)
    n_steps = check_integer("n_steps", n_steps, 0, MAX_STEPS)
    rules = rules_for(as_r)
    options = {"variant": variant, "n_steps": n_steps, "as_r": as_option(rules)}
    estimator = Estimator(_regular_rows, lambda part, data, h: _fit(part, data, options), takes_stacks=True)
    return fit_in_order(as_sample(X), estimator, rules)


def _regular_rows(sample: Sample) -> int:
    n, p = sample.shape
    sample.require_rows(2 * p + 1, "An Olive-Hawkins estimator")
    return n // 2 + 1


def _fit(sample: Sample, data: Standardized, options: dict[str, Any]) -> OliveHawkinsEstimate:
    n, p, variant = data.n, data.p, options["variant"]
    attractor, raw, kept = _choose_attractor(data, options["n_steps"], by_location=not variant.endswith("mba"))
    raw_factor, raw_distances = _scale_to_median(raw, 0.5)
    final, factor, distances = raw, raw_factor, raw_distances
    for _ in range(2 if variant.startswith("r") else 0):
        kept = distances <= chi2_quantile(p)
        final = Scatter.of_rows(data, kept)
        level = np.minimum(0.5 * OUTLIER_LEVEL * n / final.size, 0.995) if variant == "rmvn" else 0.5
        factor, distances = _scale_to_median(final, level)
    return as_estimate(
        OliveHawkinsEstimate,
        sample,
        final,
        factor,
        distances,
        raw=Raw(raw.mean, raw.covariance, raw_factor, raw_distances),
        weights=kept,
        method=f"Olive-Hawkins ({variant.upper()})",
        estimator="olive_hawkins",
        options=options,
        attractor=attractor,
        factors=Factors(raw_consistency=raw_factor, consistency=factor),
    )


def _choose_attractor(data: Standardized, steps: int, by_location: bool) -> tuple[PerTable, Scatter, Booleans]:
    """The name of the chosen attractor, with its scatter and rows."""
    weights = np.square(data.unit / greatest(data.unit))  # the ball is round in the data's own units
    ball, radius = _median_ball(data, weights)
    starts = [np.ones(ball.shape, bool), ball]
    outcomes = data.concentrate(starts, (data.n + 1) // 2, steps, ALL_TIED)
    is_singular = (outcomes[0][0] == -np.inf) | (outcomes[1][0] == -np.inf)  # a hyperplane, or near-singular rows
    if is_irregular(is_singular):
        outcomes = [_concentrate_resolved(data, start, steps) for start in starts]
    (dgk_determinant, dgk), (ball_determinant, ball) = outcomes
    is_dgk = dgk_determinant <= ball_determinant
    rows = choose(is_dgk, dgk, ball)
    scatter = Scatter.of_rows(data, rows)
    if by_location and holds_for_any(is_dgk):
        is_outside = is_dgk & (np.sqrt(total(weights * scatter.mean**2)) > radius)
        if holds_for_any(is_outside):
            is_dgk, rows = is_dgk ^ is_outside, choose(is_outside, ball, rows)
            scatter = Scatter.of_rows(data, rows)
    return choose(is_dgk, "dgk", "median_ball"), scatter, rows


def _concentrate_resolved(data: Standardized, start: Booleans, steps: int) -> tuple[float, Booleans]:
    size = (data.n + 1) // 2

    def concentrate(frame: Standardized) -> tuple[Booleans, None]:
        return frame.concentrate([start], size, steps, ALL_TIED)[0][1], None

    rows, _, scatter = search_resolved(data, size, concentrate)
    return scatter.log_determinant, rows


def _median_ball(data: Standardized, weights: Doubles) -> tuple[Booleans, PerTable]:
    """The rows within the median Euclidean distance of the origin, and that distance."""
    squares, rank = data.distances(make_fit(np.zeros(data.p), weights)), (data.n - 1) // 2
    inner, outer = data.ranked(squares, rank)
    # Rounded data often tie here. That is settled as in R, by summing in extended precision.
    if is_irregular(outer <= inner * TIED):
        close = (squares <= inner * TIED) & (inner <= squares * TIED)
        squares[close] = extended_sums(data.columns[:, close] ** 2 * weights[:, None])
        inner, outer = data.ranked(squares, rank)
    return squares <= inner, (np.sqrt(inner) + np.sqrt(inner if data.n % 2 else outer)) / 2


def _scale_to_median(scatter: Scatter, level: PerTable) -> tuple[PerTable, Doubles]:
    """The factor that makes the median squared distance the χ² quantile at `level`, and the distances under it."""
    distances = scatter.distances()
    factor = scatter.data.median(distances) / mapped(partial(chi2_quantile, scatter.data.p), level)
    # An exact fit can have half the rows at its centre, or off its hyperplane.
    if is_irregular((factor <= 1e-8) | (factor == np.inf)):
        return 1.0, distances
    distances /= factor
    return factor, distances
