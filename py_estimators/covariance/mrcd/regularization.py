"""Choosing the target's weight rho: just enough to bring the condition number down to a limit."""

import statistics

import numpy as np

from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.kernels.roots import find_root

# These figures are there only to reproduce R, which never takes rho = 0.
_LEAST = 1e-6
_BRACKET = (1e-5, 0.99)
_GRID = np.concatenate([[_LEAST], np.arange(1, 991) / 1000, [1 - _LEAST]])

_ALWAYS_ACCEPTED = 0.1


def choose_rho(
    data: Standardized, p: int, starts: list[Booleans], consistency: float, max_condition: float
) -> tuple[float, list[Booleans]]:
    """The weight, and the starts that do not need far more than the others. `data` may be a span within p columns."""
    h = np.count_nonzero(starts[0])
    eigenvalues = np.linalg.eigvalsh([_smaller_product(data, start) for start in starts]) * (consistency / (h - 1))
    smallest = eigenvalues[:, 0].clip(0.0) * (h > p)
    extremes = zip(smallest.tolist(), eigenvalues[:, -1].tolist(), strict=True)
    needed = [_needed_rho(low, high, max_condition) for low, high in extremes]
    limit = max(_ALWAYS_ACCEPTED, statistics.median(needed))
    kept = [i for i, rho in enumerate(needed) if rho <= limit]
    return max(needed[i] for i in kept), [starts[i] for i in kept]


def _smaller_product(data: Standardized, chosen: Booleans) -> np.ndarray:
    """C'C or CC' for the centred rows C. They have the same nonzero eigenvalues."""
    centred = data.columns.compress(chosen, axis=1)
    centred -= centred.sum(axis=1, keepdims=True) / centred.shape[1]
    if len(centred) > centred.shape[1]:
        centred = centred.T
    return centred @ centred.T


def _needed_rho(smallest: float, largest: float, max_condition: float) -> float:
    def excess(rho: float) -> float:
        return (rho + (1 - rho) * largest) / (rho + (1 - rho) * smallest) - max_condition

    if excess(_LEAST) <= 0:
        return _LEAST
    if excess(_BRACKET[0]) * excess(_BRACKET[1]) <= 0:
        return find_root(excess, *_BRACKET)
    return float(_GRID[np.abs(excess(_GRID)).argmin()])  # type: ignore[arg-type]
