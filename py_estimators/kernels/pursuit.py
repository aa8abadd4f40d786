"""The searches of projection pursuit for one direction. The counts and small constants are those of R's pcaPP."""

import math

import numpy as np

from .buffers import Doubles, Integers
from .jit import inner, kernel
from .projections import add_rows, blend, dot, project
from .pursuit_index import TIED, Index, scale_of, shell_sort

_ROUNDS, _ANGLES = 11, 25
_REFINEMENTS = _HALVINGS = 5
_NEARLY_ZERO = 1e-6

_TURNS = np.outer(np.pi / 2.0 ** np.arange(_ROUNDS), np.linspace(-0.5, 0.5, _ANGLES))
_COSINES, _SINES = np.cos(_TURNS), np.sin(_TURNS)


@inner
def _normalize(vector: Doubles, size: int) -> None:
    blend(1.0 / math.sqrt(dot(vector, vector, size)), vector, 0.0, vector, size, vector)


@kernel
def order_axes(columns: Doubles, index: Index, scales: Doubles, order: Integers) -> None:
    """Order the columns by rising scale. The kind of sort is there to break ties as R does."""
    for j in range(len(columns)):
        scales[j], order[j] = scale_of(columns[j], 0.0, index), j
    shell_sort(scales, order, len(columns), TIED)


@inner
def _best_angle(
    base: Doubles, axis: Doubles, cosine: float, sine: float, round_: int, index: Index, trial: Doubles
) -> tuple[float, float, float]:
    """The largest scale on a grid of angles around the present one, with its angle's cosine and sine."""
    largest, best_cosine, best_sine = -1.0, 1.0, 0.0
    if 0.0 < abs(sine) < _NEARLY_ZERO:
        largest = scale_of(base, 0.0, index)
    for j in range(_ANGLES if round_ else _ANGLES - 1):  # the first grid's two ends are one line
        turned_cosine = cosine * _COSINES[round_, j] - sine * _SINES[round_, j]
        turned_sine = sine * _COSINES[round_, j] + cosine * _SINES[round_, j]
        blend(turned_cosine, base, turned_sine, axis, index.n, trial)
        scale = scale_of(trial, largest, index)
        if scale > largest * TIED:
            largest, best_cosine, best_sine = scale, turned_cosine, turned_sine
    return largest, best_cosine, best_sine


@kernel
def search_grid(columns: Doubles, index: Index, per_row: Doubles, per_column: Doubles) -> None:
    """Turn the first axis toward each axis in turn, on ever finer grids. The best direction goes to per_column[0].

    `per_row` has two padded rows of n values, and `per_column` two of p.
    """
    p, n, best_scale, scale = len(columns), index.n, -1.0, 0.0
    projected, trial, best, direction = per_row[0], per_row[1], per_column[0], per_column[1]
    for j in range(p):
        direction[j] = j == 0
    for round_ in range(_ROUNDS):
        project(columns, n, direction, projected)
        for j in range(p):
            sine = direction[j]
            if abs(sine) >= 1.0:
                continue
            direction[j] = 0.0
            cosine = math.sqrt(dot(direction, direction, p))
            if cosine < _NEARLY_ZERO:
                direction[j] = sine
                continue
            blend(1.0 / cosine, projected, -sine / cosine, columns[j], n, projected)
            scale, new_cosine, new_sine = _best_angle(projected, columns[j], cosine, sine, round_, index, trial)
            blend(new_cosine, projected, new_sine, columns[j], n, projected)
            blend(new_cosine / cosine, direction, 0.0, direction, p, direction)
            direction[j] = new_sine
        _normalize(direction, p)
        if scale * TIED >= best_scale:
            best_scale = scale
            blend(1.0, direction, 0.0, direction, p, best)


@kernel
def refine(columns: Doubles, inverse_lengths: Doubles, index: Index, per_row: Doubles, per_column: Doubles) -> None:
    """Move the direction in per_column[0] toward the sum of the unit rows on its side, while its scale does not fall.

    The scratch space is as for `search_grid`.
    """
    p, n = len(columns), index.n
    projected, weights, direction, trial = per_row[0], per_row[1], per_column[0], per_column[1]
    project(columns, n, direction, projected)
    scale = scale_of(projected, 0.0, index)
    for _ in range(_REFINEMENTS):
        for i in range(n):
            weights[i] = -inverse_lengths[i] if projected[i] < 0.0 else inverse_lengths[i]
        add_rows(columns, n, weights, trial)
        for _ in range(1 + _HALVINGS):
            _normalize(trial, p)
            project(columns, n, trial, projected)
            trial_scale = scale_of(projected, scale / TIED, index)
            if trial_scale >= scale / TIED:
                break
            blend(1.0, trial, 1.0, direction, p, trial)
        else:
            return
        scale = trial_scale
        blend(1.0, trial, 0.0, trial, p, direction)
