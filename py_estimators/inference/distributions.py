"""Distributions of a regular row's squared distance.

These use `scipy.special`, because importing `scipy.stats` takes longer than a whole simulation.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from py_estimators.core.labels import Matrix, Vector
from py_estimators.inference.simulation import Simulated

_TINY = np.finfo(float).tiny

# The two upper-tail probabilities at which an F distribution is matched to the simulated distances of new rows.
_TAIL_ANCHORS = np.array([0.02, 0.001])
# Rare bad fits make the far tail up to twice as heavy as that F's. This share of its degrees of freedom covers them.
_CAUTION = 0.75
_LEAST_EXCEEDANCES = 50  # the distances of fitted rows are used as they are while so many lie further out
_FADE = 1000.0  # the factor in probability over which the tail of fitted rows joins that of new rows
_KNOTS = 300


class Distribution(Protocol):
    """A continuous distribution on the positive numbers."""

    def survival(self, distances: Vector) -> Vector:
        """The probability of a greater value."""

    def critical(self, probability: float) -> float:
        """The value that is exceeded with this probability."""


@dataclass(frozen=True)
class ScaledChi2:
    """`scale` times a χ² variable."""

    freedom: float
    scale: float = 1.0

    def survival(self, distances: Vector) -> Vector:
        return special.chdtrc(self.freedom, distances / self.scale)

    def critical(self, probability: float) -> float:
        return self.scale * float(special.chdtri(self.freedom, probability))


@dataclass(frozen=True)
class ScaledBeta:
    """`scale` times a beta variable."""

    a: float
    b: float
    scale: float

    def survival(self, distances: Vector) -> Vector:
        return special.betainc(self.b, self.a, np.maximum(1 - distances / self.scale, 0))

    def critical(self, probability: float) -> float:
        return self.scale * float(special.betainccinv(self.a, self.b, probability))


@dataclass(frozen=True)
class ScaledF:
    """`scale` times an F variable."""

    numerator: float
    denominator: float
    scale: float

    def survival(self, distances: Vector) -> Vector:
        return special.fdtrc(self.numerator, self.denominator, distances / self.scale)

    def critical(self, probability: float) -> float:
        return self.scale * float(_f_critical(self.numerator, self.denominator, probability))


def _f_critical(numerator: float, denominator: float | Vector, probability: float | Vector) -> Vector:
    """The upper quantile of F, by way of the beta distribution so that a tiny probability keeps its digits."""
    share = special.betaincinv(denominator / 2, numerator / 2, probability)
    return denominator / numerator * (1 / np.maximum(share, 1e-290) - 1)


@dataclass(frozen=True, eq=False)
class Tabulated:
    """Rising values with their falling upper-tail probabilities, both as logarithms, joined by straight lines."""

    log_values: Vector
    log_survival: Vector

    @classmethod
    def joining(cls, *parts: tuple[Vector, Vector]) -> "Tabulated":
        """The table of some parts, each of values and their probabilities."""
        values, survival = np.log(np.maximum(np.hstack(parts), _TINY))
        return cls(values, survival)

    def survival(self, distances: Vector) -> Vector:
        log_distances = np.log(np.maximum(distances, _TINY))
        return np.exp(np.interp(log_distances, self.log_values, self.log_survival, left=0, right=-np.inf))

    def critical(self, probability: float) -> float:
        return float(np.exp(np.interp(-np.log(probability), -self.log_survival, self.log_values)))


def of_simulation(simulated: Simulated, p: int) -> tuple[Tabulated, Tabulated]:
    """The distributions for fitted and for new rows, whose distances have about p degrees of freedom."""
    new = _of_new_rows(simulated.new, simulated.weights, p, simulated.fitted.shape[1])
    return _of_fitted_rows(simulated.fitted, new), new


def _of_new_rows(distances: Matrix, weights: Vector, p: int, n: int) -> Tabulated:
    """The distribution of weighted, simulated distances of new rows, continued by an F distribution.

    A new row's distance from a robust estimate is close to a multiple of F, with fewer degrees of freedom than the
    classical estimate has (Hardin and Rocke, 2005). Here the simulated tail sets the multiple and the degrees.
    """
    order = np.argsort(-distances, axis=None)
    descending, weights = distances.ravel()[order], weights[order % len(weights)]
    shares = (weights.cumsum() - weights / 2) / weights.sum()
    near, far = np.interp(_TAIL_ANCHORS, shares, descending)

    freedoms = np.geomspace(max(n - p, n / 2), 1, 60)  # no tail is lighter than the classical one
    near_f, far_f = (_f_critical(p, freedoms, anchor) for anchor in _TAIL_ANCHORS)
    freedom = np.exp(np.interp(np.log(far / near), np.log(far_f / near_f), np.log(freedoms)))
    freedom *= _CAUTION
    tail = ScaledF(p, freedom, far / float(_f_critical(p, freedom, _TAIL_ANCHORS[1])))

    body, beyond = _body_probabilities(_TAIL_ANCHORS[1]), _values_beyond(far)
    return Tabulated.joining((np.interp(body, shares, descending), body), (beyond, tail.survival(beyond)))


def _of_fitted_rows(distances: Matrix, new_rows: Distribution) -> Tabulated:
    """The distribution of simulated distances of fitted rows, continued by that of new rows.

    A row that is far enough out gets no weight in a robust estimate, so its distance is that of a new row. The ratio
    of the two tails therefore rises to 1, from what it is where the simulated distances run out.
    """
    body = _body_probabilities(_LEAST_EXCEEDANCES / distances.size)
    values = np.quantile(distances, 1 - body)
    beyond = _values_beyond(values[-1])
    at_junction, survival = new_rows.survival(values[-1:]), new_rows.survival(beyond)
    ratio = body[-1] / at_junction.item()
    if ratio < 1:
        span = np.log(_FADE / ratio)
        progress = np.log(at_junction / np.maximum(survival, _TINY)) / span
        ratio **= np.maximum(1 - progress, 0)
    return Tabulated.joining((values, body), (beyond, ratio * survival))


def _body_probabilities(last: float) -> Vector:
    """Falling probabilities from nearly 1 to `last`, closer together at both ends."""
    return special.expit(np.linspace(special.logit(0.9999), special.logit(last), _KNOTS))


def _values_beyond(start: float) -> Vector:
    """Values from just above `start` to near the largest double, ever further apart."""
    reach = min(650, 709 - np.log(max(start, 1.0)))
    return start * np.exp(np.geomspace(1e-3, reach, 2 * _KNOTS))
