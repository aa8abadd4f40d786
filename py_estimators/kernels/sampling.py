"""Positions drawn as R's `sample` draws them, with and without replacement or weights.

`rounding` chooses R's sampler of before version 3.6.
"""

import numpy as np
from numpy.typing import NDArray

from .buffers import Doubles
from .jit import inner, kernel
from .stream import Stream, draw_as_sample, uniform

Positions = NDArray[np.int64]


@kernel
def draw_with_replacement(stream: Stream, n: int, rounding: bool, out: Positions) -> None:
    """Fill `out`, of shape (size,), with independent and equally likely positions from 0 to n - 1."""
    for i in range(len(out)):
        out[i] = draw_as_sample(stream, n, rounding)


@kernel
def draw_from_pool(stream: Stream, pool: Positions, rounding: bool, out: Positions) -> None:
    """Fill `out`, of shape (size,), with entries of `pool`, of shape (n,), drawn without replacement.

    The pool is overwritten: its last remaining entry moves into each gap.
    """
    for i in range(len(out)):  # all places first, so that the reads from a large pool can overlap
        out[i] = draw_as_sample(stream, len(pool) - i, rounding)
    for i in range(len(out)):
        place = out[i]
        out[i] = pool[place]
        pool[place] = pool[len(pool) - 1 - i]


@inner
def _sift_down(weights: Doubles, order: Positions, parent: int, size: int) -> None:
    """Restore a heap that has the least weight on top."""
    weight, position = weights[parent], order[parent]
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and weights[child + 1] < weights[child]:
            child += 1
        if weight <= weights[child]:
            break
        weights[parent], order[parent] = weights[child], order[child]
        parent = child
    weights[parent], order[parent] = weight, position


@kernel
def sort_falling(weights: Doubles, order: Positions) -> None:
    """Sort `weights` into falling order in place, and move the entries of `order` with them. Both have the shape (n,).

    This is Williams' (1964) heapsort. No other sort leaves equal weights in R's order.
    """
    for parent in range(len(weights) // 2 - 1, -1, -1):
        _sift_down(weights, order, parent, len(weights))
    for last in range(len(weights) - 1, 0, -1):
        weights[0], weights[last] = weights[last], weights[0]
        order[0], order[last] = order[last], order[0]
        _sift_down(weights, order, 0, last)


@kernel
def draw_by_inversion(stream: Stream, weights: Doubles, order: Positions, replace: bool, out: Positions) -> None:
    """Draw, for each uniform u, the first position whose cumulative weight reaches u times the total.

    Parameters
    ----------
    weights : (m,)
        Positive, falling weights that sum to 1.
    order : (at least m,)
        The position that each weight belongs to. Without replacement, each one drawn is taken out of both arrays.
    out : (size,)
        Gets the positions.
    """
    left, total = len(weights), 1.0
    for i in range(len(out)):
        wanted, place, reached = total * uniform(stream), 0, weights[0]
        while reached < wanted and place < left - 1:
            place += 1
            reached += weights[place]
        out[i] = order[place]
        if not replace:
            total -= weights[place]
            left -= 1
            for later in range(place, left):
                weights[later], order[later] = weights[later + 1], order[later + 1]


@kernel
def draw_by_alias(
    stream: Stream, shares: Doubles, queue: Positions, aliases: Positions, rounding: bool, out: Positions
) -> None:
    """Draw with replacement by Walker's (1977) alias method, with Ripley's (1987) table.

    A draw picks one of n equally likely cells, and gives either that cell or its alias.

    Parameters
    ----------
    shares : (n,)
        The probabilities times n. Each is replaced by the chance that its cell gives itself.
    queue : (n,)
        The cells whose shares are below 1, then the others. Each in turn is topped up from the first that still has
        1 or more.
    aliases : (n,)
        Holds 0 to n - 1, and gets the aliases.
    out : (size,)
        Gets the positions.
    """
    n, donor = len(shares), 0
    for share in shares:
        donor += share < 1.0
    for turn in range(n - 1):
        if not turn < donor < n:
            break
        aliases[queue[turn]] = queue[donor]
        shares[queue[donor]] += shares[queue[turn]] - 1.0
        donor += shares[queue[donor]] < 1.0
    for i in range(len(out)):
        if rounding:  # one uniform gives both the cell and the place in it
            place = n * uniform(stream)
            cell = int(place)
            is_own = place < shares[cell] + cell
        else:
            cell = draw_as_sample(stream, n, False)
            is_own = uniform(stream) < shares[cell]
        out[i] = cell if is_own else aliases[cell]
