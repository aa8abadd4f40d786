"""Concentration steps with a constant added to the diagonal of the subset's sums of squares."""

import numpy as np
from numpy.typing import NDArray

from .concentration import Rows, Work, choose_nearest, forget, holds, sum_members
from .fitting import factorize, log_determinant_of, measure
from .jit import kernel


@kernel
def take_ridge_steps(rows: Rows, chosen: NDArray[np.bool_], size: int, ridge: float, steps: int, work: Work) -> float:
    """Step from the `size` chosen rows until the subset repeats, at most `steps` times. The last subset replaces them.

    Returns the log-determinant of its covariance, with the ridge.
    """
    n, p = len(chosen), len(rows.floors)
    forget(work)
    for row in range(n):  # so that the first pass takes the chosen rows
        work.distances[row] = not chosen[row]
    for _ in range(steps + 1):
        entered, _left = choose_nearest(n, size, False, work)
        if not entered:
            break
        sum_members(rows, work)
        for j in range(p):
            work.moments[j, j] += ridge
        factorize(work.moments, rows.floors, work.remainder, work.fit)
        measure(rows.by_column, 0, n, work.fit, work.residuals, work.distances)
    for row in range(n):
        chosen[row] = holds(work.members, row)
    return log_determinant_of(work.fit)
