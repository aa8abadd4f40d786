"""The normal populations to simulate from.

Any one will do for an affine equivariant estimator. For the others it has to resemble the data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import Matrix, Vector

_DECAYS = np.linspace(0, 4, 81)
_MATCHING_ROUNDS = 6
_PILOT_ROWS = 400  # in the samples of one round
_BEYOND_CHANCE = 2.0  # standard deviations
_LEAST_VARIANCE = 1e-8  # as a share of the mean one


@dataclass(frozen=True)
class Population:
    """A centred normal population with these principal variances, from the largest down.

    Its principal axes are the columns. If it is `correlated` they are waves, ever shorter, as in a time series. Its
    samples lack the `missing` share of each column's cells, completely at random.
    """

    variances: tuple[float, ...]
    correlated: bool = False
    missing: tuple[float, ...] = ()

    @classmethod
    def standard(cls, p: int) -> "Population":
        return cls((1.0,) * p)

    @property
    def p(self) -> int:
        return len(self.variances)

    @cached_property
    def _deviations(self) -> Vector:
        deviations = np.sqrt(self.variances)
        if self.correlated:
            deviations[np.abs(np.fft.fftfreq(self.p)).argsort(kind="stable")] = deviations.copy()
        return deviations

    def sample(self, n: int, generator: np.random.Generator) -> Matrix:
        rows = self.colour(generator.standard_normal((n, self.p)))
        if self.missing:  # each column lacks exactly its share, so that a sample has as many values as the data had
            ranks = generator.random(rows.shape).argsort(axis=0)
            holes = ranks < np.multiply(self.missing, n)
            holes[holes.all(axis=1), 0] = False
            rows[holes] = np.nan
        return rows

    def colour(self, white: Matrix) -> Matrix:
        """Turn standard normal rows into rows of this population."""
        rows = white * self._deviations
        if not self.correlated:
            return rows
        waves = np.fft.fft(rows, norm="ortho")
        return waves.real - waves.imag  # the Hartley transform, which is a rotation


def like_scatter(scatter: Matrix, n: int, *, correlated: bool) -> Population:
    """A population with about the effective dimension, tr(Σ)² / tr(Σ²), of an estimate from n rows.

    Its variances fall as a power of their rank. The dimension is rounded to a power of √2, so that similar data share
    a simulation. That is close enough for estimators which are nearly equivariant.
    """
    p, scatter = len(scatter), scatter / scatter.diagonal().max()
    concentration = (scatter**2).sum() / scatter.trace() ** 2 - 2 / n  # less what chance adds in half of the rows
    steps = round(2 * math.log2(max(concentration * p, 1)))
    variances = np.arange(1, p + 1) ** -_DECAYS[:, None]
    concentrations = (variances**2).sum(axis=1) / variances.sum(axis=1) ** 2
    nearest = np.abs(concentrations * p - 2 ** (steps / 2)).argmin()
    return Population(tuple(variances[nearest]), correlated and bool(nearest))


def subset_spectrum(fit: Any) -> Vector:
    """The logarithms of the principal variances of an MRCD's subset, relative to their mean."""
    variances = fit.metric.variances[: fit.h - 1]
    return np.log(np.maximum(variances / (variances.mean() or 1), _LEAST_VARIANCE))


def like_spectrum(observed: Vector, estimator: Callable[[Matrix], Estimate], n: int, p: int) -> Population:
    """A population in whose samples the MRCD finds, on average, the `subset_spectrum` that was observed.

    Regularization makes distances depend on every principal variance. The subset's own are far more unequal than the
    population's, so each round corrects the population by what pilot samples from it still get wrong, beyond
    their own standard deviation: following chance too would make the test flag more rows. Chance can only make equal
    variances less equal, so those stand unless the spectrum clearly contradicts them.
    """
    from scipy.optimize import isotonic_regression

    generator, seen = np.random.default_rng(0), len(observed)
    logarithms, population = np.zeros(p), Population.standard(p)
    for _ in range(_MATCHING_ROUNDS):
        samples = (generator.standard_normal((n, p)) for _ in range(max(_PILOT_ROWS // n, 2)))
        found = np.array([subset_spectrum(estimator(population.colour(sample))) for sample in samples])
        gaps, chance = observed - found.mean(axis=0), found.std(axis=0, ddof=1)
        if np.mean(gaps**2) < _BEYOND_CHANCE**2 * np.mean(chance**2) and not logarithms.any():
            break
        corrected = logarithms[:seen] + gaps - gaps.clip(-chance, chance)
        logarithms[:seen] = isotonic_regression(corrected, increasing=False).x
        if seen < p:  # the variances that a subset is too small to show are like the smaller ones that it does
            level = logarithms[seen // 2 : seen].mean()
            logarithms[seen:] = level
            logarithms = np.maximum(logarithms, level)
        logarithms = np.maximum(logarithms - logarithms[0], math.log(_LEAST_VARIANCE))
        population = Population(tuple(np.exp(logarithms)), correlated=True)
    return population
