"""The losses of the S-, MM- and M-estimators, and their tuning at the normal distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import special

from py_estimators.kernels.buffers import Doubles

EFFICIENCIES = ("shape", "location")

# Polynomials in u = (d / c)² for a distance d up to the tuning constant c, lowest power first.
_LOSS = (0, 3, -3, 1)
_SCORE: tuple[int, ...] = (0, 1, -2, 1)  # ψ(d)·d / c²
_SQUARED_SCORE: tuple[int, ...] = (0, 1, -4, 6, -4, 1)  # ψ(d)² / c²


@dataclass(frozen=True, slots=True)
class Biweight:
    """The loss 1 - (1 - (d / c)²)³ of a distance d in p dimensions, which is 1 from the tuning constant c on."""

    p: int
    tuning: float

    @classmethod
    @lru_cache(maxsize=256)
    def with_breakdown(cls, p: int, breakdown: float) -> Self:
        """The loss whose S-estimator has this breakdown point and is consistent at the normal distribution."""
        return cls(p, _root_of_rising(lambda tuning: breakdown - cls(p, tuning).breakdown()))

    @classmethod
    @lru_cache(maxsize=256)
    def with_efficiency(cls, p: int, efficiency: float, of: str) -> Self:
        """The loss whose M-estimator of "shape" or "location" has this efficiency at the normal distribution."""
        exact = _root_of_rising(lambda tuning: cls(p, tuning).efficiency(of) - efficiency)
        # A slow MM iteration magnifies the constant's last digits, so take rrcov's wherever its iteration gets there.
        tuning = 2.2539 * math.sqrt(p) - 0.4024
        for _ in range(1000):
            previous, tuning = tuning, tuning * efficiency / max(cls(p, tuning).efficiency(of), 1e-6)
            if abs(tuning - previous) <= 1e-8 or not exact / 10 < tuning < exact * 10:
                break
        return cls(p, tuning if math.isclose(tuning, exact, rel_tol=1e-7) else exact)

    def breakdown(self) -> float:
        """The expected loss, which up to a half is the S-estimator's breakdown point."""
        return self._expected(_LOSS) + float(special.gammaincc(self.p / 2, self.tuning**2 / 2))

    def efficiency(self, of: str) -> float:
        """Lopuhaä's (1989) asymptotic efficiency. Integrating by parts has removed the derivatives of ψ."""
        if of == "location":
            score, square, size = _SCORE, _SQUARED_SCORE, self.p / self.tuning**2
        else:
            score, square, size = (0, *_SCORE), (0, *_SQUARED_SCORE), self.p * (self.p + 2) / self.tuning**4
        return self._expected(score) ** 2 / max(size * self._expected(square), 1e-300)

    def weights(self, distances: Doubles) -> Doubles:
        """The weights of squared distances."""
        return np.maximum(1 - distances / self.tuning**2, 0.0) ** 2

    def _expected(self, polynomial: tuple[int, ...]) -> float:
        """The normal expectation of a polynomial in u, over the distances up to the tuning constant."""
        powers, half, limit = np.arange(len(polynomial)), self.p / 2, self.tuning**2 / 2
        return float(polynomial @ (special.poch(half, powers) / limit**powers * special.gammainc(half + powers, limit)))


@lru_cache(maxsize=256)
def translated_biweight_radius(p: int, breakdown: float, outer: float) -> float:
    """The distance M up to which Rocke's translated biweight gives full weight, if it gives none from `outer` on.

    Between the two, the weight is (1 - ((d - M) / (outer - M))²)². The loss ρ has the derivative d times the weight,
    and M makes its normal expectation `breakdown` times its maximum. With few columns M can be negative. To reproduce
    rrcov, the expectation then takes ρ to be d² / 2 up to -M, which moves the breakdown point by a few thousandths.
    """
    nodes, spacings = np.polynomial.legendre.leggauss(64)

    def shortfall(inner: float) -> float:
        width, edge, half = outer - inner, abs(inner), inner**2 / 2

        def loss(place: Any) -> Any:
            terms = [0, inner, width / 2, -2 * inner / 3, -width / 2, inner / 5, width / 6]
            return half + width * np.polynomial.polynomial.polyval(place, terms)

        distances = edge + (outer - edge) * (nodes + 1) / 2
        log_densities = special.xlogy(p / 2, distances**2 / 2) - distances**2 / 2 - special.gammaln(p / 2)
        shares = np.exp(log_densities) / distances * spacings * (outer - edge)
        within = p / 2 * special.gammainc(p / 2 + 1, half) + loss((distances - inner) / width) @ shares
        return (breakdown - special.gammaincc(p / 2, outer**2 / 2)) * loss(1.0) - within

    if shortfall(outer * (1 - 1e-12)) <= 0:
        return outer
    return _root_of_rising(lambda span: shortfall(span - outer), 1e-3, 2 * outer * (1 - 1e-12)) - outer


def _root_of_rising(function: Callable[[float], float], low: float = 1e-3, high: float = 1e6) -> float:
    """By bisection, which spares the import of scipy.optimize."""
    while low < (middle := (low * high) ** 0.5) < high:
        if function(middle) < 0:
            low = middle
        else:
            high = middle
    return middle
