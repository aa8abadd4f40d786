"""Which distribution the distances of regular rows have, for an estimator, its options and a sample size."""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import FUNCTIONS, Equivariance, Estimate
from py_estimators.covariance.classical import ClassicalEstimate
from py_estimators.covariance.mcd.estimator import IncompleteMcdEstimate
from py_estimators.covariance.mrcd.estimator import MrcdEstimate
from py_estimators.inference.distributions import Distribution, ScaledBeta, ScaledChi2, ScaledF, of_simulation
from py_estimators.inference.populations import Population, like_scatter, like_spectrum, subset_spectrum
from py_estimators.inference.simulation import is_wide, simulate, tested_distances
from py_estimators.inference.wide import Studentized

_PARTICULAR = ("seed", "start", "subset")  # options of one sample's search, for which the usual search stands in
_MOST_STARTS = 3000  # a longer search, such as an exhaustive one, is simulated by one of this length
_NEGLIGIBLE_RHO = 1e-3  # the MRCD is then affine equivariant in effect
_SPARE_COLUMNS = 2000  # studentized distances change little once the columns outnumber the rows by this


class Calibration(NamedTuple):
    """The distributions of a regular row's squared distance, and how they were found."""

    fitted: Distribution
    new: Distribution
    source: str


def calibrate(fit: Estimate) -> Calibration:
    """The calibration for an estimate."""
    n, p = dimensions(fit)
    if isinstance(fit, ClassicalEstimate):
        return _classical(n, p)
    if fit.estimator not in FUNCTIONS:
        raise InputError(f"outlier_test needs the result of one of our estimators, and {fit.method} is not one")
    if p == 0:  # the rows of R's exact fit are one point, so that any distance is 0 or infinite
        return Calibration(ScaledChi2(1), ScaledChi2(1), "exact")
    if n >= _large(p) and (scale := fit._limiting_scale()):
        return Calibration(ScaledChi2(p, scale), ScaledChi2(p, scale), "asymptotic")
    simulated = min(n, _large(p))
    options = _options(fit, simulated / n)
    population = _population(fit, options, simulated, p)
    if is_wide(fit):
        studentized = _studentized(options, simulated, population)
        return Calibration(*studentized.around(np.asarray(tested_distances(fit))), "simulated")
    return _simulated(fit.estimator, options, simulated, population)


def dimensions(fit: Estimate) -> tuple[int, int]:
    """How many rows and columns the estimate rests on."""
    n = int(np.count_nonzero(fit.used)) - (0 if fit.set_aside is None else len(fit.set_aside))
    if fit.exact_fit is not None and not fit.exact_fit.refitted:  # R's exact fit comes from the rows on it
        n = len(fit.exact_fit.rows)
    return n, len(fit.fitted_columns)


def _classical(n: int, p: int) -> Calibration:
    """Wilks's (1963) beta distribution for fitted rows, and Hotelling's F for new ones."""
    if n < p + 2:
        raise InputError(f"outlier_test needs at least {p + 2} rows for {p} dimensions, but the fit has {n}")
    fitted = ScaledBeta(p / 2, (n - p - 1) / 2, (n - 1) ** 2 / n)
    return Calibration(fitted, ScaledF(p, n - p, p * (n - 1) * (n + 1) / (n * (n - p))), "exact")


def _large(p: int) -> int:
    """The sample size from which more rows change a level of 2.5% by less than a simulation's error.

    Estimation inflates distances by a share of about p / n, against their own relative spread of √(2 / p).
    """
    return 10_000 + round(100 * p**1.5)


def _options(fit: Any, share: float) -> str:
    """The options with which to fit simulated samples of that share of the rows, as a key."""
    options: dict[str, Any] = {name: value for name, value in fit.options.items() if name not in _PARTICULAR}
    if options.get("h"):
        options["h"] = int(options["h"] * share)
    if "target" in options:  # the MRCD's population is made in the coordinates in which its target is the identity
        options["target"] = "identity"
    if _is_regularized(fit):  # distances depend greatly on rho, so the test is conditional on it
        options["rho"] = fit.rho
    starts = options.get("nsamp")
    if starts == "exact" or (isinstance(starts, int) and starts > _MOST_STARTS):
        options["nsamp"] = _MOST_STARTS
    return json.dumps(options, sort_keys=True)


def _is_regularized(fit: Any) -> bool:
    return isinstance(fit, MrcdEstimate) and (fit.rho > _NEGLIGIBLE_RHO or is_wide(fit))


def _population(fit: Any, options: str, n: int, p: int) -> Population:
    if _is_regularized(fit):
        return _mrcd_population(tuple(subset_spectrum(fit)), options, n, min(p, n + _SPARE_COLUMNS))
    fitted = np.ix_(fit.fitted_columns, fit.fitted_columns)
    if isinstance(fit, IncompleteMcdEstimate):  # shares in whole percent, so that similar data share a simulation
        shares = np.sort(np.asarray(fit.missing_shares)[fit.fitted_columns]).round(2)
        population = like_scatter(np.asarray(fit.correlation)[fitted], n, correlated=True)
        return dataclasses.replace(population, missing=tuple(shares))
    match fit._equivariance():
        case Equivariance.COMMON_UNIT:
            return like_scatter(np.asarray(fit.covariance)[fitted], n, correlated=False)
        case Equivariance.UNITS:
            return like_scatter(np.asarray(fit.correlation)[fitted], n, correlated=True)
    return Population.standard(p)


def _estimator(name: str, options: str) -> Callable[..., Estimate]:
    return functools.partial(FUNCTIONS[name], **json.loads(options))


@functools.lru_cache(maxsize=64)
def _mrcd_population(spectrum: tuple[float, ...], options: str, n: int, p: int) -> Population:
    return like_spectrum(np.array(spectrum), _estimator("mrcd", options), n, p)


@functools.lru_cache(maxsize=512)
def _simulated(name: str, options: str, n: int, population: Population) -> Calibration:
    return Calibration(*of_simulation(simulate(_estimator(name, options), n, population), population.p), "simulated")


@functools.lru_cache(maxsize=64)
def _studentized(options: str, n: int, population: Population) -> Studentized:
    return Studentized(simulate(_estimator("mrcd", options), n, population))
