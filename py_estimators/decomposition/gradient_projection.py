"""Direct oblimin by gradient projection (Jennrich, 2002; Bernaards and Jennrich, 2005).

The loadings A are rotated to A·(T')⁻¹, where T has columns of unit length. Each round steps down the criterion's
gradient and scales T's columns back to unit length. The constants are there only to reproduce GPArotation 2026.8,
and come from its manual and from its tables of iterations.
"""

from typing import NamedTuple

import numpy as np

from py_estimators.kernels.buffers import Doubles

_TOLERANCE = 1e-5  # for the norm of the projected gradient
_MOST_ROUNDS = 2000
_MOST_TRIALS = 11  # steps in one round, each half the last; the last is taken in any case
_STEP_RANGE = (1e-10, 20.0)
_WINDOW = 10  # a step must improve on the worst of so many rounds


class _State(NamedTuple):
    """For each of m problems: T and the projected gradient, both (m, k, k), and the criterion."""

    axes: Doubles
    gradient: Doubles
    criterion: Doubles

    def of(self, chosen: np.ndarray) -> "_State":
        return _State(*(part[chosen] for part in self))


def oblimin_axes(stack: Doubles, gamma: float, start: Doubles | None = None) -> tuple[Doubles, np.ndarray]:
    """T for each matrix of loadings in a stack, from `start` or the identity, and whether each one converged."""
    count, _, k = stack.shape
    axes = np.tile(np.eye(k), (count, 1, 1)) if start is None else start.copy()
    converged = np.zeros(count, bool)
    active, state = np.arange(count), _evaluated(stack, axes.copy(), gamma)
    steps, recent = np.full(count, 2.0), state.criterion[:, None]
    for _ in range(_MOST_ROUNDS + 1):
        goes_on = ~(_inner(state.gradient, state.gradient) < _TOLERANCE**2)
        converged[active[~goes_on]] = True
        if not goes_on.any():
            break
        active, state, steps, recent = active[goes_on], state.of(goes_on), steps[goes_on], recent[goes_on]
        following, steps = _line_search(stack[active], state, steps, recent.max(axis=1), gamma)
        steps = _barzilai_borwein(state, following, steps)
        state, axes[active] = following, following.axes
        recent = np.column_stack([recent, state.criterion])[:, -_WINDOW:]
    return axes, converged


def inverted(axes: Doubles) -> np.ndarray:
    """The inverses of a stack. A step that is far too long can make two columns coincide."""
    try:
        return np.linalg.inv(axes)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(axes)


def _evaluated(stack: Doubles, axes: Doubles, gamma: float) -> _State:
    """The criterion adds up, over pairs of components, the products of their squared loadings."""
    inverse = inverted(axes)
    loadings = stack @ inverse.mT
    squares = loadings**2
    others = squares.sum(axis=2, keepdims=True) - squares
    others -= gamma * others.mean(axis=1, keepdims=True)
    gradient = -(loadings.mT @ (loadings * others) @ inverse).mT
    gradient -= axes * (axes * gradient).sum(axis=1, keepdims=True)  # the part that keeps the columns' lengths
    return _State(axes, gradient, _inner(squares, others) / 4)


def _line_search(stack: Doubles, start: _State, steps: Doubles, worst: Doubles, gamma: float) -> tuple[_State, Doubles]:
    """Halve each step until it lowers the criterion by Armijo's margin. Returns the new states, and the steps."""
    found, steps = _State(*map(np.copy, start)), steps.copy()
    slopes, waiting = _inner(start.gradient, start.gradient), np.arange(len(steps))
    for _ in range(_MOST_TRIALS):
        moved = start.axes[waiting] - steps[waiting, None, None] * start.gradient[waiting]
        trial = _evaluated(stack[waiting], moved / np.linalg.norm(moved, axis=1, keepdims=True), gamma)
        found.axes[waiting], found.gradient[waiting], found.criterion[waiting] = trial
        is_enough = worst[waiting] - trial.criterion > 0.5 * slopes[waiting] * steps[waiting]
        waiting = waiting[~is_enough]
        if not len(waiting):
            break
        steps[waiting] /= 2
    return found, steps


def _barzilai_borwein(before: _State, after: _State, steps: Doubles) -> Doubles:
    """The next steps: the inverse of the curvature along the last move."""
    move = after.axes - before.axes
    change = np.abs(_inner(move, after.gradient - before.gradient))
    return np.divide(_inner(move, move), change, out=steps, where=change > 0).clip(*_STEP_RANGE)


def _inner(first: Doubles, second: Doubles) -> Doubles:
    return (first * second).sum(axis=(1, 2))
