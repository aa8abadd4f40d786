"""The orthogonalised Gnanadesikan-Kettenring estimator (Maronna and Zamar, 2002)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.departures import Rules, as_option, rules_for
from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Equivariance, Factors, ReweightedEstimate, refittable
from py_estimators.core.hyperplanes import ExactFitError, hyperplanes_through
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.left_out import ties_in
from py_estimators.core.linalg import eigh
from py_estimators.core.per_table import count_of, greatest, is_irregular, least
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import SCALE_COSTS, column_medians, locate_and_scale, pairwise_correlation
from py_estimators.core.scatter import Raw, Scatter, as_estimate, out_of_range
from py_estimators.core.standardized import Standardized, make_fit
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.mcd.factors import consistency_factor
from py_estimators.kernels.buffers import Doubles, aligned
from py_estimators.kernels.transforms import FARTHEST

MAX_ITERATIONS = 1000
_SMALL_SCALE, _ZERO_SCALE = 1e-10, 1e-14  # of a projection of columns with scale 1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OgkEstimate(ReweightedEstimate):
    """What `ogk` returns. It has the fields of `ReweightedEstimate`."""

    def _equivariance(self) -> Equivariance:
        return Equivariance.UNITS

    def _limiting_scale(self) -> float | None:
        """As in R, the reweighted covariance has no consistency factor."""
        return consistency_factor(len(self.fitted_columns), self.options["beta"]) if self.options["reweight"] else None


class _Axes(NamedTuple):
    """The standardised data are `basis @ columns`, and those columns have these locations and scales."""

    basis: Doubles
    columns: Doubles
    locations: Doubles
    scales: Doubles


@refittable
def ogk(
    X: Any,
    *,
    scale: str = "tau",
    pairwise: str = "gk",
    n_iter: int = 2,
    beta: float = 0.9,
    reweight: bool = True,
    as_r: bool = False,
) -> OgkEstimate:
    """Estimate location and scatter by the orthogonalised Gnanadesikan-Kettenring (OGK) method.

    The R call is ``rrcov::CovOgk(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p + 2 complete rows.
    scale : {"tau", "mad", "qn"}, default "tau"
        The robust scale.
    pairwise : {"gk", "quadrant"}, default "gk"
        The correlation of two columns: from the scales of their sum and difference, or from their signs about their
        medians; R's ``svrob``.
    n_iter : int, default 2
        How many times the data are orthogonalised.
    beta : float, default 0.9
        The χ² level beyond which rows get weight 0.
    reweight : bool, default True
        False makes the raw estimate the final one, which needs only three rows.
    as_r : bool, default False
        Whether to give R's answer even with relations among the columns, or a group of outliers that it accepts.

    Returns
    -------
    OgkEstimate
        The reweighted estimate, with the raw one.

    References
    ----------
    Maronna and Zamar (2002), Technometrics 44, 307-317.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> bool(ogk(X, scale="mad").outliers[:10].all())
    True
    """
    check_choice("scale", scale, SCALE_COSTS)
    check_choice("pairwise", pairwise, ("gk", "quadrant"))
    n_iter = check_integer("n_iter", n_iter, 1, MAX_ITERATIONS)
    beta = check_number("beta", beta, 0, 1, ends=False)
    check_flag("reweight", reweight)
    rules = rules_for(as_r)
    return fit_in_order(as_sample(X), ogk_estimator(scale, pairwise, n_iter, beta, bool(reweight), rules), rules)


def ogk_estimator(
    scale: str, pairwise: str, n_iter: int, beta: float, reweight: bool, rules: Rules
) -> Estimator[OgkEstimate]:
    """R's part of `ogk`, once its options are checked."""
    options = {"scale": scale, "pairwise": pairwise, "n_iter": n_iter, "beta": beta, "reweight": reweight}
    options["as_r"] = as_option(rules)

    def regular_rows(sample: Sample) -> int:
        n, p = sample.shape
        sample.require_rows(p + 2 if reweight else 3, "OGK")
        return n // 2 + 1

    takes_stacks = scale != "qn" and pairwise == "gk" and reweight
    return Estimator(regular_rows, lambda part, data, h: _fit(part, data, options), takes_stacks=takes_stacks)


def _fit(sample: Sample, data: Standardized, options: dict[str, Any]) -> OgkEstimate:
    n, p, scale = data.n, data.p, options["scale"]
    basis, columns, locations, scales = _orthogonalize(sample, data, scale, options["pairwise"], options["n_iter"])
    raw_distances = data.distances(make_fit(locations, np.square(1 / scales)), columns)
    raw_factor = data.median(raw_distances) / chi2_quantile(p, 0.5)
    mean, root = (basis @ locations[..., None])[..., 0], basis * scales[..., None, :]
    reach = greatest(np.abs(root).reshape(*mean.shape[:-1], -1))
    if is_irregular((raw_factor > FARTHEST) | (reach > FARTHEST)):  # most rows have a value too far out to measure
        raise out_of_range(sample, int(np.abs(data.columns).max(axis=1).argmax()))
    raw = Raw(mean, root @ root.mT, raw_factor, raw_distances)
    kept = raw_distances < chi2_quantile(p, options["beta"]) * raw_factor
    fields: dict[str, Any] = {
        "method": f"OGK ({scale})" if options["pairwise"] == "gk" else f"OGK ({scale}, quadrant)",
        "estimator": "ogk",
        "options": options,
        "factors": Factors(raw_factor),
    }
    finish: Callable[..., OgkEstimate] = partial(as_estimate, OgkEstimate, sample, raw=raw, weights=kept, **fields)
    if not options["reweight"]:
        final = Scatter.of_root(data, mean, root.T, is_near_singular=True)
        return finish(final, raw_factor, raw_distances / raw_factor)

    if is_irregular((size := count_of(kept)) <= p):
        raise InputError(
            f"OGK keeps {size} of n = {n} rows, but needs {p + 1} for p = {p} columns: "
            "add rows, raise beta, or pass reweight=False"
        )
    final, factor = Scatter.of_rows(data, kept), (size - 1) / size
    return finish(final, factor, final.distances(factor))


def _orthogonalize(sample: Sample, data: Standardized, scale: str, pairwise: str, n_iter: int) -> _Axes:
    n, columns, basis = data.n, data.by_column, np.eye(data.p)
    scales = locate_and_scale(scale, columns, n)[1]
    if is_irregular(least(scales) == 0):
        raise ExactFitError(ties_in(data, np.flatnonzero(scales == 0)))  # a quarter of tied pairs make Qn zero
    projected = aligned(*columns.shape)
    for _ in range(n_iter):
        matrix = pairwise_correlation(scale, columns, n, scales) if pairwise == "gk" else _quadrant(columns, n)
        vectors = eigh(matrix)[1]
        basis = (basis * scales[..., None, :]) @ vectors
        columns = data.project(columns, vectors / scales[..., None], projected)
        estimates = locate_and_scale(scale, columns, n)
        locations, scales = estimates[0], estimates[1]
        if is_irregular(least(scales) < _SMALL_SCALE):
            _require_spread(sample, data, _Axes(basis, columns, locations, scales))
    return _Axes(basis, columns, locations, scales)


def _quadrant(columns: Doubles, n: int) -> Doubles:
    """The quadrant correlations, made consistent at the normal distribution. A value at its median does not count."""
    deviations = columns[:, :n] - column_medians(columns, n)[:, None]
    signs = np.sign(deviations) * (np.abs(deviations) > _ZERO_SCALE)  # so that a rounded axis breaks no tie
    counts = np.abs(signs)
    return np.sin(np.pi / 2 * (signs @ signs.T) / np.maximum(counts @ counts.T, 1))


def _require_spread(sample: Sample, data: Standardized, axes: _Axes) -> None:
    """OGK divides by the least of the scales, so that must be more than rounding."""
    basis, columns, locations, scales = axes
    axis = scales.argmin()
    central = np.abs(columns[axis, : data.n] - locations[axis]) <= max(2 * scales[axis], _ZERO_SCALE)
    if central.any() and (hyperplanes := hyperplanes_through(data, central)):
        raise ExactFitError(hyperplanes)
    if scales[axis] < _ZERO_SCALE or not central.any():
        direction = np.abs(np.linalg.pinv(basis)[axis])
        names = sample.names(np.flatnonzero(direction > 1e-6 * direction.max()))
        raise InputError(
            f"a combination of {names} has a scale of zero, and OGK divides by it: leave one out, or use mcd"
        )
