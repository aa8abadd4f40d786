"""The checks of what rests on the MCD and has no counterpart in R: `find_outliers`, and the fit of incomplete rows."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import chdtri

from harness.truth.checks import Check, Measure, Subject, around
from py_estimators import find_outliers, outlier_test

_N, _P = 100, 5
_SAMPLES = 30
_LEVEL = 0.025
_MOST_FLAGGED = 0.07  # of regular rows that are not normal
_MOST_ERROR = 2.1
_COVARIANCE = 0.5 ** np.abs(np.subtract.outer(range(_P), range(_P)))
_ROOT = np.linalg.cholesky(_COVARIANCE)
_FAR = math.sqrt(chdtri(_P, 1e-6))  # one regular row in a million lies further out

_Shape = Callable[[np.ndarray, np.random.Generator], np.ndarray]
_SHAPES: dict[str, _Shape] = {
    "normal": lambda X, rng: X,
    "lognormal": lambda X, rng: np.exp(X),
    "t3": lambda X, rng: X / np.sqrt(rng.chisquare(3, (len(X), 1)) / 3),
    "ratings": lambda X, rng: np.digitize(X, [-1.5, -0.6, 0.3, 1.2]).astype(float),
    "counts": lambda X, rng: rng.poisson(3 * np.exp(X / 4)).astype(float),
}


def checks_of_findings() -> Iterator[Check]:
    for name in _SHAPES:
        claim = f"The share of regular rows of {name} data that find_outliers flags at a level of 0.025, at 100 by 5"
        yield Check(f"findings/{name}", claim, partial(_level, name))
    for name, (count, least) in {"scattered": (5, 0.94), "cluster": (20, 0.88)}.items():
        claim = f"The share of {count} {name} outliers among 100 normal rows that find_outliers flags"
        yield Check(f"findings/{name}", claim, partial(_power, count, name == "cluster", least))
    claim = "The share of regular rows that outlier_test flags, with a quarter of the cells missing, at 100 by 5"
    yield Check("missing/regular", claim, _level_of_incomplete)
    claim = "Stein's loss with a quarter of the cells missing, as a multiple of that without any missing"
    yield Check("missing/error", claim, _error_of_incomplete)


def _rows(rng: np.random.Generator, outliers: int = 0, together: bool = False) -> np.ndarray:
    white = rng.standard_normal((_N, _P))
    shifts = rng.standard_normal((1 if together else outliers, _P))
    white[:outliers] = together * white[:outliers] + _FAR * shifts / np.linalg.norm(shifts, axis=1)[:, None]
    return white @ _ROOT.T


def _with_holes(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column lacks exactly a quarter, and each row keeps a value, so that all samples share one calibration."""
    while True:
        holes = rng.random(X.shape).argsort(axis=0) < _N // 4
        if not holes.all(axis=1).any():
            return np.where(holes, np.nan, X)


def _flags(X: np.ndarray) -> np.ndarray:
    return find_outliers(X, level=_LEVEL, control="row").outliers


def _level(shape: str, subject: Subject, rng: np.random.Generator) -> Measure:
    shares = [_flags(_SHAPES[shape](_rows(rng), rng)).mean() for _ in range(_SAMPLES)]
    return around(shares, _LEVEL) if shape == "normal" else Measure(float(np.mean(shares)), high=_MOST_FLAGGED)


def _power(count: int, together: bool, least: float, subject: Subject, rng: np.random.Generator) -> Measure:
    shares = [_flags(_rows(rng, count, together))[:count].mean() for _ in range(3 * _SAMPLES)]
    return Measure(float(np.mean(shares)), low=least)


def _level_of_incomplete(subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    fits = [subject.result(_with_holes(_rows(rng), rng), missing="use") for _ in range(2 * _SAMPLES)]
    return around([outlier_test(fit, level=_LEVEL).outliers.mean() for fit in fits], _LEVEL)


def _error_of_incomplete(subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    samples = [_rows(rng) for _ in range(2 * _SAMPLES)]
    complete = [_stein_loss(subject.result(X).covariance) for X in samples]
    incomplete = [_stein_loss(subject.result(_with_holes(X, rng), missing="use").covariance) for X in samples]
    return Measure(float(np.mean(incomplete) / np.mean(complete)), high=_MOST_ERROR)


def _stein_loss(covariance: np.ndarray) -> float:
    ratio = np.linalg.solve(_COVARIANCE, covariance)
    return float(np.trace(ratio) - np.linalg.slogdet(ratio)[1] - _P)
