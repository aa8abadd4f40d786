"""The searches of projection pursuit for one direction. The counts and small constants are those of R's pcaPP."""

import math

import numpy as np

from .buffers import Doubles, Integers
from .jit import inlined, inner, kernel
from .projections import add_rows, blend, dot, project
from .pursuit_index import TIED, Index, found_scale, scale_group, scale_of, shell_sort
from .simd import peek

_ROUNDS, _ANGLES = 11, 25
_REFINEMENTS = _HALVINGS = 5
_NEARLY_ZERO = 1e-6

_TURNS = np.outer(np.pi / 2.0 ** np.arange(_ROUNDS), np.linspace(-0.5, 0.5, _ANGLES))
_COSINES, _SINES = np.cos(_TURNS), np.sin(_TURNS)


@inner
def _normalize(vector: Doubles, size: int) -> None:
    blend(1.0 / math.sqrt(dot(vector, vector, size)), vector, 0.0, vector, size, vector)


@kernel
def order_axes(scales: Doubles, order: Integers) -> None:
    """Write the columns' positions to `order` by rising `scales`. Both have the shape (p,).

    Shell's sort is used because it breaks ties as R does.
    """
    for j in range(len(scales)):
        order[j] = j
    shell_sort(scales, order, len(scales), TIED)


def empty_grids(p: int) -> Doubles:
    """A place for the scale at each angle of each grid; NaN until it is known."""
    return np.full((_ROUNDS, p, _ANGLES), np.nan)


@inlined
def _turned(cosine: float, sine: float, round_: int, angle: int) -> tuple[float, float]:
    turn_cosine, turn_sine = _COSINES[round_, angle], _SINES[round_, angle]
    return cosine * turn_cosine - sine * turn_sine, sine * turn_cosine + cosine * turn_sine


@inlined
def _fill_grid(
    plane: tuple[Doubles, Doubles, float, float], round_: int, way: int, index: Index, trials: Doubles, grid: Doubles
) -> None:
    """Find the scales that are not yet known, from the middle one way round. One far below the largest may be -inf."""
    base, axis, cosine, sine = plane
    largest, middle = 0.0, _ANGLES // 2 + (way > 0)
    for head in range(0, len(grid), index.group):
        size = min(index.group, len(grid) - head)
        if math.isnan(grid[_wrapped(middle + way * head, len(grid))]) or size > 1:
            for s in range(size):
                turned = _turned(cosine, sine, round_, _wrapped(middle + way * (head + s), len(grid)))
                blend(turned[0], base, turned[1], axis, index.n, trials[s])
            scale_group(trials[:size], largest / TIED**_ANGLES, index)
            for s in range(size):
                grid[_wrapped(middle + way * (head + s), len(grid))] = found_scale(s, index)
        largest = max(largest, peek(grid, _wrapped(middle + way * head, len(grid))))


@inlined
def _wrapped(angle: int, count: int) -> int:
    return angle + count * ((angle < 0) - (angle >= count))


@inlined
def _best_angle(
    plane: tuple[Doubles, Doubles, float, float], round_: int, way: int, index: Index, trials: Doubles, grid: Doubles
) -> tuple[float, float, float]:
    """The largest scale on a grid of angles around the present one, with its angle's cosine and sine."""
    base, _, cosine, sine = plane
    largest, best = -1.0, (1.0, 0.0)
    if 0.0 < abs(sine) < _NEARLY_ZERO:
        largest = scale_of(base, 0.0, index)
    _fill_grid(plane, round_, way, index, trials, grid)
    for angle in range(len(grid)):
        scale = grid[angle]
        if scale > largest * TIED:
            largest, best = scale, _turned(cosine, sine, round_, angle)
    return largest, best[0], best[1]


@kernel
def search_grid(
    columns: Doubles, grids: Doubles, way: int, index: Index, per_row: Doubles, per_column: Doubles
) -> None:
    """Seek the unit vector a whose projections Xa have the largest scale, in one plane at a time.

    Starting as the first axis, a is turned toward each axis in turn, by the best angle of a grid. The grid's range is
    halved after each round of the axes.

    Each turn needs the one before, so a second thread helps by making the same search on the same `grids`, the other
    `way` (1 or -1) round them. Neither waits: each finds the scales that it does not see there yet.

    Parameters
    ----------
    columns : (p, padded n)
        The data X, with the columns in order of falling scale.
    grids : (_ROUNDS, p, _ANGLES)
        From `empty_grids`. Gets the scale at each angle.
    per_row : (1 + index.group, padded n)
        Scratch space.
    per_column : (2, padded p)
        The first row gets the best a. The second is scratch space.
    """
    p, n, best_scale, scale = len(columns), index.n, -1.0, 0.0
    projected, trials, best, direction = per_row[0], per_row[1:], per_column[0], per_column[1]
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
            grid = grids[round_, j][: _ANGLES if round_ else _ANGLES - 1]  # the first grid's two ends are one line
            plane = projected, columns[j], cosine, sine
            scale, new_cosine, new_sine = _best_angle(plane, round_, way, index, trials, grid)
            blend(new_cosine, projected, new_sine, columns[j], n, projected)
            blend(new_cosine / cosine, direction, 0.0, direction, p, direction)
            direction[j] = new_sine
        _normalize(direction, p)
        if scale * TIED >= best_scale:
            best_scale = scale
            blend(1.0, direction, 0.0, direction, p, best)


@kernel
def refine(columns: Doubles, inverse_lengths: Doubles, index: Index, per_row: Doubles, per_column: Doubles) -> None:
    """Move a unit vector a toward Σ sign(a'x)·x / ‖x‖, a sum over the rows x, while the scale of Xa does not fall.

    A step that lowers the scale is halved a few times before the search gives up.

    Parameters
    ----------
    columns : (p, padded n)
        The centred data X.
    inverse_lengths : (n,)
        1 / ‖x‖, or 0 for a row at the centre.
    per_row : (2, padded n)
        Scratch space.
    per_column : (2, padded p)
        The first row holds a, and is updated. The second is scratch space.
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
