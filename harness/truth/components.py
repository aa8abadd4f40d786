"""The checks of what our PCAs find beyond R's numbers: calibrated flags, and intervals for loadings."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.model.guarantees import Guarantees
from harness.model.method import Method
from harness.truth.checks import Check, Measure, Subject, around
from py_estimators import bootstrap_loadings, outlier_test

_MOST_FLAGGED = 0.045  # of regular rows, at a level of 0.025
_LEAST_POWER = 0.97
_TALL, _WIDE = (100, 5), (40, 300)
_COVERAGE, _RESAMPLES = 0.9, 39  # the interval's ends are then the second resample from each side


class _Factors:
    """Two factors, each on half of the columns, in normal noise."""

    def __init__(self, p: int, decays: bool = False) -> None:
        self.pattern = np.array([np.arange(p) < p // 2, np.arange(p) >= p // 2]) * [[3.0], [1.5]]
        self.noise = np.arange(1, p + 1) ** -0.5 if decays else np.ones(p)

    def sample(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.standard_normal((n, 2)) @ self.pattern + rng.standard_normal((n, len(self.noise))) * self.noise


def checks_of_components(method: Method, promised: Guarantees) -> Iterator[Check]:
    """Those that apply to one of our PCAs."""
    for rows in ("fitted", "new"):
        claim = f"The share of regular {rows} rows that outlier_test flags at a level of 0.025, at 100 by 5"
        yield Check(f"level/{rows}", claim, partial(_level, rows == "new"))
    claim = "The share of rows with a rare dummy or a zero-inflated value that outlier_test flags"
    yield Check("columns/minority", claim, _minority)
    if method.takes_wide_data:
        claim = "The larger share of regular fitted or new rows that are flagged at the default k, at 40 by 300"
        yield Check("wide/level", claim, _wide_level)
        yield Check("wide/power", "The share of new rows with twice the noise that are flagged there", _wide_power)
    for name, share in {"clean": 0.0, "outliers": 0.1}.items():
        if share in promised.covers_with:
            claim = f"The share of 90% intervals that cover a loading or an eigenvalue, with {share:.0%} of outliers"
            yield Check(f"bootstrap/{name}", claim, partial(_coverage, share))


def _level(of_new_rows: bool, subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    (n, p), shares = _TALL, []
    for _ in range(24):
        fit = subject.result(_Factors(p).sample(rng, n))
        shares.append(outlier_test(fit, _Factors(p).sample(rng, 500) if of_new_rows else None).outliers.mean())
    return Measure(float(np.mean(shares)), 0.005, _MOST_FLAGGED)


def _minority(subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    n = 600
    tied = np.column_stack([rng.random(n) < 0.05, rng.gamma(4, size=n) * (rng.random(n) < 0.2)])
    flags = outlier_test(subject.result(np.column_stack([_Factors(5).sample(rng, n) / 10, tied]))).outliers
    flags = flags[tied.any(axis=1)]
    return Measure(float(flags.mean()), high=_MOST_FLAGGED + 3 * math.sqrt(_MOST_FLAGGED / len(flags)))


def _wide_level(subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    (n, p), shares = _WIDE, []
    for population in [_Factors(p), _Factors(p, decays=True)] * 8:
        fit = subject.result(population.sample(rng, n), k="default")
        shares.append([fit.outliers.mean(), fit.project(population.sample(rng, 100)).outliers.mean()])
    return Measure(float(np.mean(shares, axis=0).max()), high=_MOST_FLAGGED)


def _wide_power(subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    (n, p), shares = _WIDE, []
    for population in [_Factors(p), _Factors(p, decays=True)] * 2:
        fit = subject.result(population.sample(rng, n), k="default")
        population.noise *= 2
        shares.append(fit.project(population.sample(rng, 100)).outliers.mean())
        population.noise /= 2
    return Measure(float(np.mean(shares)), _LEAST_POWER)


def _coverage(share: float, subject: Subject, rng: np.random.Generator) -> Measure:
    """An interval counts only if it is narrow too, as those of components that were not matched are not."""
    assert subject.result
    population, n, shares = _Factors(4), 100, []
    eigenvalues, axes = np.linalg.eigh(population.pattern.T @ population.pattern + np.eye(4))
    eigenvalues, axes = eigenvalues[:1:-1], axes[:, :1:-1]
    for _ in range(25):
        X = population.sample(rng, n)
        X[: int(share * n)] += [20, -20, 20, -20]
        signs = np.array([1, -1, 1, 1])  # so that chance decides a component's largest entry, and with it its sign
        found = bootstrap_loadings(subject.result(X * signs), X * signs, n_resamples=_RESAMPLES, level=_COVERAGE)
        loadings = signs[:, None] * axes * np.sqrt(eigenvalues)
        loadings *= np.sign((loadings * found.loadings).sum(axis=0))
        covers = (found.lower <= loadings) & (loadings <= found.upper) & (found.upper - found.lower < 3)
        shares.append(
            np.mean([*covers, (found.eigenvalue_lower <= eigenvalues) & (eigenvalues <= found.eigenvalue_upper)])
        )
    return around(shares, _COVERAGE)._replace(high=math.inf)
