"""Transforms that make the bulk of a skewed column normal, and leave its outliers outlying.

The power is a reweighted maximum likelihood estimate (Raymaekers and Rousseeuw, 2021): of the values that are regular
under the last power, beginning with none. Both families are written as (exp(a·w) - 1) / a of a logarithm w.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from py_estimators.kernels.buffers import Doubles

BOX_COX, YEO_JOHNSON = "Box-Cox", "Yeo-Johnson"

_POWERS = np.linspace(-1, 3, 41).round(1)
_USUAL = np.flatnonzero(np.isin(_POWERS, (-1, 0, 0.5, 2, 3)))  # which a reader knows, so they are preferred
_AS_GOOD = 3.84  # the 95% quantile of χ²(1)
_REWEIGHTINGS = 4
_CUTOFF = 2.576  # the normal 99.5% quantile
_LEAST_STATISTIC = 10.8  # the 99.9% quantile of χ²(1): a column is transformed only on clear evidence
_FEWEST_DISTINCT = 11
_MOST_VALUES = 2000  # a longer column is represented by so many of its quantiles
_STRAY_SHARE = 0.02  # so few negative values in a positive column are errors
_MOST_COLUMNS = 500  # that are looked at for a common transform
_LEAST_SKEWNESS = 0.15  # by octiles; a lognormal variable with σ = 0.27 has that
_MAD_FACTOR = 1.4826
_REACH = 1.5  # the curve holds this much further, in w, than the regular values go


@dataclass(frozen=True)
class Transform:
    """What was done to a skewed column.

    Attributes
    ----------
    family : {"Box-Cox", "Yeo-Johnson"}
        The first is for columns without negative values.
    power : float
        The family's λ. For Box-Cox, 0 is the logarithm and 0.5 the square root.
    origin, unit : float
        The family is applied to (x - origin) / unit.
    low, high : float
        Beyond these values of (x - origin) / unit the curve goes on at least as steeply as its tangent, so that it
        never draws a wild value in.

    Examples
    --------
    >>> from py_estimators import find_outliers
    >>> X = np.random.default_rng(0).lognormal(size=(500, 2))
    >>> print(find_outliers(X).transforms[0])
    logarithm
    """

    family: str
    power: float
    origin: float
    unit: float
    low: float
    high: float

    def __call__(self, values: Doubles) -> Doubles:
        """Transform values of the column."""
        with np.errstate(all="ignore"):
            scaled = (values - self.origin) / self.unit
            inside = scaled.clip(self.low, self.high)
            logarithms = _logarithms(self.family, inside)
            slopes = np.exp((self.power - 1) * logarithms)
            tangent = _curve(self.family, logarithms, self.power) + slopes * (scaled - inside)
            curve = _curve(self.family, _logarithms(self.family, scaled), self.power)
        return np.where(np.isfinite(curve) & (np.abs(curve) > np.abs(tangent)), curve, tangent)

    def __str__(self) -> str:
        if self.family == BOX_COX and self.power in (0, 0.5):
            return "square root" if self.power else "logarithm"
        return f"{self.family} with λ = {self.power:g}"


def _logarithms(family: str, scaled: Doubles) -> Doubles:
    return np.log(scaled) if family == BOX_COX else np.sign(scaled) * np.log1p(np.abs(scaled))


def _curve(family: str, logarithms: Doubles, power: float | Doubles) -> Doubles:
    rate = power if family == BOX_COX else power - 2.0 * (logarithms < 0)
    return np.where(rate == 0, logarithms, np.expm1(rate * logarithms) / np.where(rate == 0, 1.0, rate))


class _Fit(NamedTuple):
    transform: Transform
    statistic: float  # twice the log-likelihood ratio against no transform


def transform_for(values: Doubles, noise: Doubles | float = 0.0) -> Transform | None:
    """The transform that a column's finite values call for, if any. `noise` breaks their ties."""
    if len(np.unique(values)) < _FEWEST_DISTINCT:
        return None
    ordered = np.sort(values + noise)
    if len(ordered) > _MOST_VALUES:
        ordered = ordered[((np.arange(_MOST_VALUES) + 0.5) * (len(values) / _MOST_VALUES)).astype(int)]
    median, fit = float(np.median(ordered)), None
    if np.mean(values < 0) <= _STRAY_SHARE:
        origin = _origin_of_logarithm(values)
        fit = _fit(BOX_COX, ordered[ordered > origin], origin, median - origin)
    # A column that lies far from zero, as years do, can be too skewed for any power of Box and Cox.
    if fit is None or fit.transform.power in (_POWERS[0], _POWERS[-1]):
        fit = _fit(YEO_JOHNSON, ordered, median, _MAD_FACTOR * float(np.median(np.abs(ordered - median))))
    return fit.transform if fit and fit.statistic > _LEAST_STATISTIC else None


def common_logarithm(values: Doubles) -> Transform | None:
    """The logarithm, if it mends the skew of a table's columns on average. Few rows cannot tell that of each."""
    sample = values[:, :: max(values.shape[1] // _MOST_COLUMNS, 1)]
    finite = values[np.isfinite(values)]
    if finite.min() < 0:
        return None
    origin = _origin_of_logarithm(finite)
    before, after = _mean_skewness(sample), _mean_skewness(np.log(sample - origin))
    if not before > max(_LEAST_SKEWNESS, 2 * abs(after)):
        return None
    return Transform(BOX_COX, 0.0, origin, 1.0, float(finite.min() - origin), float(finite.max() - origin))


def _mean_skewness(values: Doubles) -> float:
    """Of the columns, by their octiles (Hinkley, 1975)."""
    with np.errstate(invalid="ignore"):
        low, middle, high = np.nanquantile(values, (0.125, 0.5, 0.875), axis=0)
        return float(np.nan_to_num((high + low - 2 * middle) / (high - low)).mean())


def _origin_of_logarithm(values: Doubles) -> float:
    """Zero, or below it if the values reach it, as in log(count + 1)."""
    return -float(values[values > 0].min()) if (values == 0).any() else 0.0


def _fit(family: str, values: Doubles, origin: float, unit: float) -> _Fit | None:
    if not unit > 0:
        return None
    with np.errstate(all="ignore"):
        logarithms = _logarithms(family, (values - origin) / unit)
        curves = _curve(family, logarithms, _POWERS[:, None])
        best = untransformed = int(np.flatnonzero(_POWERS == 1)[0])
        for _ in range(_REWEIGHTINGS):
            deviations = np.abs(curves[best] - np.median(curves[best]))
            kept = deviations <= _CUTOFF * _MAD_FACTOR * np.median(deviations)
            jacobians = (_POWERS - 1) * logarithms[kept].sum()
            likelihoods = jacobians - np.count_nonzero(kept) / 2 * np.log(curves[:, kept].var(axis=1))
            if not np.isfinite(likelihoods[untransformed]):
                return None
            best = int(np.nanargmax(likelihoods))
    statistics = 2 * (likelihoods[best] - likelihoods)
    if statistics[nearest := _USUAL[np.abs(_USUAL - best).argmin()]] < _AS_GOOD:
        best = int(nearest)
    ends = _REACH * logarithms[kept][[0, -1]]
    low, high = np.exp(ends) if family == BOX_COX else np.sign(ends) * np.expm1(np.abs(ends))
    transform = Transform(family, float(_POWERS[best]) + 0.0, origin, unit, float(low), float(high))
    return _Fit(transform, float(statistics[untransformed]))
