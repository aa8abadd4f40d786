"""What the estimators that iterate from the raw MVE share: the start, and the way back from it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from py_estimators.core.departures import Rules
from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import ExactFitError
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Standardized, as_columns, read_fit
from py_estimators.covariance.mve import least_volume
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.univariate import ZERO_VARIANCE
from py_estimators.kernels.weighting import Columns, Space, weighting_space


class Iterated(NamedTuple):
    """The last fit, the weights of the last round, the count of rounds, and the kernel's further result."""

    scatter: Scatter
    weights: Doubles
    rounds: int
    scale: float


def mve_start(data: Standardized, h: int, nsamp: int, streams: Iterator[Stream], rules: Rules) -> Scatter:
    """The mean and covariance of the MVE's subset."""
    start = Scatter.of_rows(data, least_volume(data, h, nsamp, streams, rules).roots > 0)
    if start.hyperplanes:
        raise ExactFitError(start.hyperplanes)
    return start


def iterate_from(start: Scatter, kernel: Callable[[Columns, Space], tuple[int, float]]) -> Iterated:
    """Run a kernel of `kernels.reweighting` on the whitened data, where nearly collinear columns cost no digits."""
    data, (origin, root) = start.data, _mean_and_root(start.fit)
    whitened = as_columns((data.columns.T - origin) @ np.linalg.inv(root))
    space = weighting_space(data.n, data.p)
    rounds, scale = kernel(Columns(whitened, data.n, np.full(data.p, ZERO_VARIANCE)), space)
    weights = space.roots[: data.n] ** 2
    if not rounds:
        require_regular(data, weights)
        raise InputError("the estimate becomes singular, but is no exact fit: use mcd")
    mean, change = _mean_and_root(space.fit)
    scatter = Scatter.of_root(data, origin + mean @ root, change @ root, is_near_singular=True)
    return Iterated(scatter, weights, rounds, scale)


def require_regular(data: Standardized, weights: Doubles) -> None:
    """Raise an `ExactFitError` if the rows that have weight lie on hyperplanes."""
    if weights.any() and (hyperplanes := Scatter.of_rows(data, weights > 0).hyperplanes):
        raise ExactFitError(hyperplanes)


def _mean_and_root(fit: Doubles) -> tuple[Doubles, Doubles]:
    """The mean, and the triangular R for which R'R is the covariance."""
    mean, precisions, coefficients = read_fit(fit)
    return mean, coefficients / np.sqrt(precisions)[:, None]
