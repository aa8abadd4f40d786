"""Distances of regular rows, from fits to simulated normal samples."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from threading import current_thread, main_thread
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import Matrix, Vector
from py_estimators.covariance.mrcd.estimator import MrcdEstimate
from py_estimators.covariance.stacked import fits_on_demand, is_small
from py_estimators.inference.populations import Population

_NEW_ROWS_PER_ROW = 3
_ROWS_PER_PIECE = 2_000
_TAIL_POWER = 3  # the upper-tail probabilities of new rows' radii are even steps to this power
_ROWS_IF_INCOMPLETE, _SAMPLES_IF_INCOMPLETE = 24_000, 600
_SEED = 2005


class Simulated(NamedTuple):
    """The squared distances of fitted and of new rows, a row for each sample, and the new ones' importance weights."""

    fitted: Matrix
    new: Matrix
    weights: Vector


def tested_distances(fit: Any) -> Vector:
    """The fitted rows' squared distances. A wide fit passes through its subset, so those rows are left out in turn."""
    return fit.deleted_distances if is_wide(fit) else fit.distances


def is_wide(fit: Estimate) -> bool:
    """Whether this is an MRCD whose subset spans only a part of the space."""
    return isinstance(fit, MrcdEstimate) and len(fit.fitted_columns) >= fit.h


def sample_count(n: int, p: int) -> int:
    """How many samples to simulate.

    The error of a simulated level depends mostly on the rows of all samples together: with 36,000, a level of 2.5% has
    a standard error of about 0.15%. Few columns are cheap and get more rows, and more than 52 get fewer.
    """
    wanted = max(36_000, 200_000 / max(p, 3))
    affordable = max(4_000, 1e8 / (p * min(n, p)))
    return min(max(math.ceil(min(wanted, affordable) / n), 2), 2_400)


def simulate(estimator: Callable[[Matrix], Estimate], n: int, population: Population) -> Simulated:
    """Fit samples of n rows, and measure their rows and new ones. The result depends on the arguments alone."""
    p = population.p
    samples = sample_count(n, p)
    if population.missing:  # such fits are slow, and few tables share a pattern of missing cells
        samples = min(samples, math.ceil(_ROWS_IF_INCOMPLETE / n), _SAMPLES_IF_INCOMPLETE)
        samples = max(samples, 2)
    radii, weights = _radii(_NEW_ROWS_PER_ROW * n, p)
    errors: list[InputError] = []

    def measure(count: int, generator: np.random.Generator) -> Iterator[tuple[Vector, Vector]]:
        drawn = [(population.sample(n, generator), generator.standard_normal((len(radii), p))) for _ in range(count)]
        for fitted, (_, new) in zip(fits_on_demand(estimator, [rows for rows, _ in drawn]), drawn, strict=True):
            try:
                fit = fitted()
            except InputError as error:  # a user with this sample would have no fit to test
                errors.append(error)
                continue
            new *= (radii / np.linalg.norm(new, axis=1))[:, None]
            yield tested_distances(fit), fit.mahalanobis(population.colour(new))

    def measure_piece(first: int) -> list[tuple[Vector, Vector]]:
        generator, count = np.random.default_rng([_SEED, first]), min(firsts.step, samples - first)
        at_once = [count] if is_small((n, p)) else [1] * count  # large samples would only fill the memory
        return [one for some in at_once for one in measure(some, generator)]

    firsts = range(0, samples, math.ceil(_ROWS_PER_PIECE / n))
    # The fits fill the cores. Threads of the BLAS would only wait for each other, for minutes on a busy machine.
    # Only the main thread sets that limit, which is the whole process's: two could each restore the other's.
    with threadpool_limits(1, "blas") if current_thread() is main_thread() else nullcontext():
        measured = [one for piece in threads.run(measure_piece, firsts) for one in piece]
    if len(errors) > samples / 2:
        raise InputError(f"the test cannot be calibrated, as most normal samples of this size fail: {errors[0]}")
    fitted, new = map(np.array, zip(*measured, strict=True))
    return Simulated(fitted, new, weights)


def _radii(count: int, p: int) -> tuple[Vector, Vector]:
    """Lengths of standard normal rows, with far more long ones than chance gives, and the weights that undo this."""
    edges = np.linspace(0, 1, count + 1)
    middles = (edges[:-1] + edges[1:]) / 2
    return np.sqrt(special.chdtri(p, middles**_TAIL_POWER)), np.diff(edges**_TAIL_POWER)
