"""The point of least summed distance to the rows, by Newton's method with conjugate gradients.

The sum has a kink at each row. The search steps on to a row when that lowers the sum, and there either stops or
leaves by the step of Vardi and Zhang (2000).
"""

import math

from .buffers import Doubles
from .jit import inner, kernel
from .projections import add_rows, blend, dot, project
from .simd import TILE, full, load, peek, store

_MAX_STEPS, _MAX_HALVINGS, _MAX_CONJUGATE_STEPS = 200, 60, 50
_BALANCED = 1e-14  # a mean of unit vectors that is zero but for rounding


@inner
def _measure(columns: Doubles, n: int, center: Doubles, offsets: Doubles, distances: Doubles, weights: Doubles) -> int:
    """The rows' offsets and distances from a centre, and the inverse distances. Returns how many rows lie on it."""
    for row in range(0, n, TILE):
        squares = full(0.0, TILE)
        for j in range(len(columns)):
            offset = load(columns, (j, row), TILE) - peek(center, j)
            store(offsets, (j, row), offset)
            squares += offset * offset
        store(distances, row, squares)
    coinciding = 0
    for i in range(n):
        distance = distances[i] = math.sqrt(peek(distances, i))
        weights[i] = 1.0 / distance if distance > 0.0 else 0.0
        coinciding += distance == 0.0
    return coinciding


@inner
def _newton_step(
    offsets: Doubles, n: int, weights: Doubles, weight: float, pull: Doubles, along: Doubles, work: Doubles
) -> None:
    """Solve Hessian · step = pull into work[0], the more exactly the smaller the pull is.

    The Hessian is Σ(I - uu') / d, over the rows' distances d and unit offsets u, and the pull is Σu. `weights` holds
    each 1 / d, and `weight` is their sum. `work` has the shape (4, padded p).
    `along`, of shape (padded n,), is scratch space.
    """
    p, step, residual, direction, image = len(offsets), work[0], work[1], work[2], work[3]
    for j in range(p):
        step[j], residual[j], direction[j] = 0.0, pull[j], pull[j]
    size = dot(pull, pull, p)
    goal = size * min(0.01, size / (n * n))
    for _ in range(min(p, _MAX_CONJUGATE_STEPS)):
        project(offsets, n, direction, along)
        for i in range(n):
            along[i] = peek(along, i) * peek(weights, i) * peek(weights, i) * peek(weights, i)
        add_rows(offsets, n, along, image)
        blend(weight * (1 + 1e-14), direction, -1.0, image, p, image)  # the excess keeps the curvature positive
        length = size / dot(direction, image, p)
        blend(1.0, step, length, direction, p, step)
        blend(1.0, residual, -length, image, p, residual)
        previous, size = size, dot(residual, residual, p)
        if size <= goal:
            break
        blend(1.0, residual, size / previous, direction, p, direction)


@inner
def _gain(offsets: Doubles, n: int, distances: Doubles, step: Doubles, along: Doubles) -> float:
    """How much a step lowers the sum. Taken row by row, it keeps its digits beside a far row."""
    project(offsets, n, step, along)
    square, gain = dot(step, step, len(offsets)), 0.0
    for i in range(n):
        distance, drop = peek(distances, i), 2.0 * peek(along, i) - square
        gain += drop / (distance + math.sqrt(max(distance * distance - drop, 0.0)))
    return gain


@kernel
def find_spatial_median(columns: Doubles, n: int, offsets: Doubles, per_row: Doubles, per_column: Doubles) -> int:
    """Find the point m that minimises Σ‖x - m‖ over the rows x. Returns the position of a row that equals m, or -1.

    Parameters
    ----------
    columns : (p, padded n)
        The data. The rows' typical length must be about 1.
    offsets, per_row : (p, padded n) and (3, padded n)
        Scratch space.
    per_column : (6, padded p)
        The first row holds the start, and gets m. The others are scratch space.
    """
    p, distances, weights, along = len(columns), per_row[0], per_row[1], per_row[2]
    center, pull, step, leap = per_column[0], per_column[1], per_column[2], per_column[3]
    for _ in range(_MAX_STEPS):
        coinciding = _measure(columns, n, center, offsets, distances, weights)
        add_rows(offsets, n, weights, pull)
        strength, weight, nearest = math.sqrt(dot(pull, pull, p)), 0.0, 0
        for i in range(n):
            weight += peek(weights, i)
            if peek(distances, i) < peek(distances, nearest):
                nearest = i
        if strength <= coinciding + _BALANCED * n:
            return nearest if coinciding else -1
        if coinciding:
            blend(1.0, center, (1.0 - coinciding / strength) / weight, pull, p, center)
            continue
        _newton_step(offsets, n, weights, weight, pull, along, per_column[2:])
        length = math.sqrt(dot(step, step, p))
        if distances[nearest] < length:
            for j in range(p):
                leap[j] = offsets[j, nearest]
            if _gain(offsets, n, distances, leap, along) > 0.0:
                for j in range(p):
                    center[j] = columns[j, nearest]
                continue
        for _ in range(_MAX_HALVINGS):
            if _gain(offsets, n, distances, step, along) > 0.1 * dot(step, pull, p):
                break
            blend(0.5, step, 0.0, step, p, step)
            length /= 2
        blend(1.0, center, 1.0, step, p, center)
        if length < 1e-15:
            break
    return -1
