"""Which distribution the distances of regular rows have, for an estimator, its options and a sample size."""

import functools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import Matrix
from py_estimators.covariance.cov_rob import cov_rob
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.covariance.mcd.factors import consistency_factor
from py_estimators.covariance.mm import mm_estimate
from py_estimators.covariance.mrcd.estimator import mrcd
from py_estimators.covariance.mve import mve
from py_estimators.covariance.ogk import ogk
from py_estimators.covariance.olive_hawkins import olive_hawkins
from py_estimators.covariance.s import s_estimate
from py_estimators.inference.distributions import Distribution, ScaledBeta, ScaledChi2, ScaledF, of_simulation
from py_estimators.inference.populations import Population, like_scatter, like_spectrum, subset_spectrum
from py_estimators.inference.simulation import is_wide, simulate, tested_distances
from py_estimators.inference.wide import Studentized

_FUNCTIONS: tuple[Callable[..., Estimate], ...] = (mcd, ogk, olive_hawkins, mrcd, s_estimate, mm_estimate, mve, cov_rob)
_SIMULATED = {function.__name__: function for function in _FUNCTIONS}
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
    if fit.estimator != "pearson" and fit.estimator not in _SIMULATED:
        names = ", ".join(["pearson", *_SIMULATED])
        raise InputError(f"outlier_test needs the result of one of {names}; {fit.method} is not one")
    n, p = dimensions(fit)
    if p == 0:  # the rows of the fit are one point, so that any distance is 0 or infinite
        return Calibration(ScaledChi2(1), ScaledChi2(1), "exact")
    if fit.estimator == "pearson":
        return _classical(n, p)
    if n >= _large(p) and (scale := _limiting_scale(fit, p)):
        return Calibration(ScaledChi2(p, scale), ScaledChi2(p, scale), "asymptotic")
    n = min(n, _large(p))
    options = _options(fit, n)
    population = _population(fit, options, n, p)
    if is_wide(fit):
        studentized = _studentized(options, n, population)
        return Calibration(*studentized.around(np.asarray(tested_distances(fit))), "simulated")
    return _simulated(fit.estimator, options, n, population)


def dimensions(fit: Estimate) -> tuple[int, int]:
    """The rows and the dimensions that were fitted: in an exact fit, those of its hyperplane."""
    if fit.exact_fit is None:
        return int(np.count_nonzero(fit.used)), len(fit.center)
    return len(fit.exact_fit.rows), len(fit.center) - len(fit.exact_fit.redundant)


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


def _limiting_scale(fit: Estimate, p: int) -> float | None:
    """The multiple of χ² that large samples' distances follow; None if the estimate nears its limit too slowly."""
    options: dict[str, Any] = fit.options
    match fit.estimator:
        case "mcd" if options["reweight"]:
            return 1.0
        case "ogk" if options["reweight"]:  # as in R, the trimmed covariance has no consistency factor
            return consistency_factor(p, options["beta"])
        case "olive_hawkins" if options["variant"].startswith("r"):
            return 1.0
        case "s_estimate" | "mm_estimate":
            return 1.0
    return None


def _options(fit: Any, n: int) -> str:
    """The options with which to fit simulated samples of n rows, as a key."""
    options: dict[str, Any] = {name: value for name, value in fit.options.items() if name not in _PARTICULAR}
    if options.get("h") and n == _large(len(fit.center)):
        options["h"] = options["h"] * n // int(np.count_nonzero(fit.used))
    if "target" in options:  # the MRCD's population is made in the coordinates in which its target is the identity
        options["target"] = "identity"
    if _is_regularized(fit):  # distances depend greatly on rho, so the test is conditional on it
        options["rho"] = fit.rho
    starts = options.get("nsamp")
    if starts == "exact" or (isinstance(starts, int) and starts > _MOST_STARTS):
        options["nsamp"] = _MOST_STARTS
    return json.dumps(options, sort_keys=True)


def _is_regularized(fit: Any) -> bool:
    return fit.estimator == "mrcd" and (fit.rho > _NEGLIGIBLE_RHO or is_wide(fit))


def _population(fit: Any, options: str, n: int, p: int) -> Population:
    if _is_regularized(fit):
        return _mrcd_population(tuple(subset_spectrum(fit)), options, n, min(p, n + _SPARE_COLUMNS))
    if fit.estimator == "olive_hawkins":  # its median ball is round in the data's own units
        return like_scatter(_fitted_part(fit, fit.covariance), n, correlated=False)
    if fit.estimator == "ogk" or fit.options.get("nsamp") == "deterministic":  # these standardise the columns
        return like_scatter(_fitted_part(fit, fit.correlation), n, correlated=True)
    return Population.standard(p)


def _fitted_part(fit: Estimate, matrix: Matrix) -> Matrix:
    """A p by p matrix without the redundant columns of an exact fit."""
    kept = np.arange(len(matrix))
    if fit.exact_fit is not None:
        kept = np.delete(kept, fit.exact_fit.redundant)
    return np.asarray(matrix)[np.ix_(kept, kept)]


def _estimator(name: str, options: str) -> Callable[..., Estimate]:
    return functools.partial(_SIMULATED[name], **json.loads(options))


@functools.lru_cache(maxsize=64)
def _mrcd_population(spectrum: tuple[float, ...], options: str, n: int, p: int) -> Population:
    return like_spectrum(np.array(spectrum), _estimator("mrcd", options), n, p)


@functools.lru_cache(maxsize=512)
def _simulated(name: str, options: str, n: int, population: Population) -> Calibration:
    return Calibration(*of_simulation(simulate(_estimator(name, options), n, population), population.p), "simulated")


@functools.lru_cache(maxsize=64)
def _studentized(options: str, n: int, population: Population) -> Studentized:
    return Studentized(simulate(_estimator("mrcd", options), n, population))
