"""Samples whose truth is known."""

from typing import NamedTuple

import numpy as np

GROUPS = ("shifted", "tight", "point-mass", "radial")
_SPREADS = {"shifted": 1.0, "tight": 0.1, "point-mass": 0.0}


class Normal(NamedTuple):
    """Rows are standard normal ones times `root`, so that their covariance is root'·root."""

    root: np.ndarray

    @classmethod
    def correlated(cls, p: int) -> "Normal":
        """Columns with a correlation of 0.5 between neighbours, in units from 1 to 3."""
        lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
        return cls(np.linalg.cholesky(0.5**lags).T * np.linspace(1, 3, p))

    @property
    def covariance(self) -> np.ndarray:
        return self.root.T @ self.root

    def sample(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.standard_normal((n, len(self.root))) @ self.root

    def with_outliers(self, rng: np.random.Generator, n: int, count: int, kind: str, distance: float) -> np.ndarray:
        """The first rows lie that many standard deviations out: together or, if radial, in all directions."""
        white = rng.standard_normal((n, len(self.root)))
        if kind == "radial":
            reach = distance + np.sqrt(len(self.root))
            white[:count] *= reach / np.linalg.norm(white[:count], axis=1, keepdims=True)
        else:
            direction = rng.standard_normal(len(self.root))
            white[:count] = _SPREADS[kind] * white[:count] + distance * direction / np.linalg.norm(direction)
        return white @ self.root

    def distance(self, center: np.ndarray) -> float:
        """Of a centre from the true one, in standard deviations for each dimension."""
        return float(np.linalg.norm(np.linalg.solve(self.root.T, center)) / np.sqrt(len(center)))
