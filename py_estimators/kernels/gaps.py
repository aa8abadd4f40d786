"""The search for a direction in which a gap separates a group of rows from the others.

A projection is cut into two parts where the within-part sum of squares is least, and the regression of the cut's
indicator on the rows, which is Fisher's discriminant, gives the next direction. A *two-sided* search cuts the absolute
values and keeps their signs, and so finds groups that lie on opposite sides. Each lane of a vector holds one search.

A direction a is carried as its covariances with the variables, b = Σa. Variables are in the stored order of `fitting`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .buffers import Doubles, aligned, padded, reused
from .concentration import FAR
from .jit import inlined, inner, kernel
from .selection import ranked
from .simd import LANES, full, load, magnitude, peek, poke, store, where
from .sorting import RUN, sort_block
from .weighting import Columns, Space, fit_weighted, measure_all

_ROW_STARTS = 8
_KEPT = 8  # searches that go on after the first round, half of them two-sided
_LATER_ROUNDS = 3
_LEFT_IN_GAP = 10  # one in so many of a group's rows may lie within its gap


class Searches(NamedTuple):
    """One thread's room for the searches in n rows of p variables."""

    columns: Doubles  # (p, padded n): the rows that are searched
    centred: Doubles  # (n, p): the same, less their mean
    starts: Doubles  # (p + 2, searches): each search's b, then whether it is two-sided, then its R²
    kept: Doubles  # (p + 2, _KEPT): the same for the best searches
    directions: Doubles  # (p, LANES): a = Σ⁻¹b
    projections: Doubles  # (n, LANES)
    targets: Doubles  # (n, LANES): the centred indicators of the cuts
    ordered: Doubles  # (n, LANES), flat: a block to sort in
    spare: Doubles  # (n,)


@reused
def room_for_searches(n: int, p: int) -> Searches:
    count = -(-2 * (2 * p + _ROW_STARTS) // LANES) * LANES
    room = Searches(
        columns=aligned(p, padded(n)),
        centred=aligned(n, p),
        starts=aligned(p + 2, count),
        kept=aligned(p + 2, _KEPT),
        directions=aligned(p, LANES),
        projections=aligned(n, LANES),
        targets=aligned(n, LANES),
        ordered=aligned((n + RUN) * LANES),
        spare=aligned(n),
    )
    room.columns.fill(0.0)
    room.starts.fill(0.0)
    return room


@inlined
def _gather(source: Doubles, positions: np.ndarray, columns: Doubles) -> None:
    """Copy some rows. Far ones are pulled in along their direction, which saves the digits of the others."""
    for i in range(len(positions)):
        reach = FAR
        for j in range(len(source)):
            reach = max(reach, abs(peek(source, (j, peek(positions, i)))))
        shrinkage = FAR / reach
        for j in range(len(source)):
            poke(columns, (j, i), peek(source, (j, peek(positions, i))) * shrinkage)


@kernel
def trim(source: Doubles, positions: np.ndarray, data: Columns, h: int, space: Space, correlation: Doubles) -> None:
    """Fit the classical estimate again and again, each time without the rows whose squared distance exceeds 2p + 25.

    Parameters
    ----------
    source : (p, padded rows)
        The standardised data, whose rows at the n `positions` are copied to `data`.
    h
        The fewest rows to keep.
    space
        Gets the last fit, its distances, and roots of 1 for its rows.
    correlation : (p, p)
        Gets that fit's correlation matrix.
    """
    n, p, roots, moments = data.n, len(source), space.roots, space.moments
    _gather(source, positions, data.values)
    for i in range(n + LANES):
        poke(roots, i, i < n)
    size = n
    while True:
        fit_weighted(data, space)
        measure_all(data, space)
        within = 0
        for i in range(n):
            within += (peek(roots, i) > 0) & (peek(space.distances, i) <= 2 * p + 25)
        if not h <= within < size:
            break
        size = within
        for i in range(n):
            poke(roots, i, peek(roots, i) * (peek(space.distances, i) <= 2 * p + 25))
    for i in range(p):
        space.spare[0, i] = 1 / math.sqrt(max(_scatter(moments, p, i, i), data.floors[i]))
        for j in range(i + 1):
            correlation[i, j] = correlation[j, i] = _scatter(moments, p, i, j) * space.spare[0, i] * space.spare[0, j]


@inlined
def _scatter(moments: Doubles, p: int, i: int, j: int) -> float:
    """The centred sum of products of two variables."""
    return moments[max(i, j), min(i, j)] - moments[p, i] * moments[p, j] / moments[p, p]


@inlined
def _list_starts(n: int, axes: Doubles, space: Space, room: Searches) -> int:
    """Start from each principal axis, each variable, and rows evenly spaced in rank of distance. Returns the count."""
    p, starts = len(axes), room.starts
    count = 2 * p + _ROW_STARTS
    for i in range(p):
        spread = math.sqrt(max(_scatter(space.moments, p, i, i), 0.0))
        for j in range(p):
            starts[i, j], starts[i, p + j] = axes[i, j] * spread, _scatter(space.moments, p, i, j)
    for s in range(_ROW_STARTS):
        rank = int((s + 0.5) * space.moments[p, p] / _ROW_STARTS)
        distance, row = ranked(space.distances, n, None, rank, space.spare)[0], 0
        while row < n - 1 and peek(space.distances, row) != distance:
            row += 1
        for i in range(p):
            starts[i, 2 * p + s] = room.centred[row, i]
    for s in range(count):
        for i in range(p):
            starts[i, count + s] = starts[i, s]
        starts[p, s], starts[p, count + s] = 0.0, 1.0
    return count


@inner
def _solve(fit: Doubles, searches: Doubles, first: int, directions: Doubles) -> Any:
    """Write a = Σ⁻¹b for the searches from `first` on, by substitution in the fit's factors. Returns b'Σ⁻¹b."""
    p, squares = len(directions), full(0.0, LANES)
    for j in range(p - 1, -1, -1):
        residual = load(searches, (j, first), LANES)
        for k in range(p - 1, j, -1):
            residual -= load(directions, (k, 0), LANES) * peek(fit, (k, j))
        store(directions, (j, 0), residual)
        squares += residual * peek(fit, (p + 1, j)) * residual
    for k in range(p):
        entry = load(directions, (k, 0), LANES) * peek(fit, (p + 1, k))
        for j in range(k):
            entry -= load(directions, (j, 0), LANES) * peek(fit, (k, j))
        store(directions, (k, 0), entry)
    return squares


@inner
def _project(n: int, centred: Doubles, directions: Doubles, projections: Doubles) -> None:
    for i in range(n):
        projection = full(0.0, LANES)
        for j in range(len(directions)):
            projection += load(directions, (j, 0), LANES) * peek(centred, (i, j))
        store(projections, (i, 0), projection)


@inlined
def _best_cuts(ordered: Doubles, size: int, total: Any) -> Any:
    """In each sorted lane, the last value of the lower part whose between-part sum of squares is greatest."""
    mean, below = total * (1.0 / size), full(0.0, LANES)
    greatest, cuts = full(-1.0, LANES), full(0.0, LANES)
    for k in range(1, size):
        value = load(ordered, (k - 1) * LANES, LANES)
        below += value - mean
        between = below * below * (1.0 / (k * (size - k)))
        cuts, greatest = where(between > greatest, value, cuts), where(between > greatest, between, greatest)
    return cuts


@inner
def _take_round(n: int, searches: Doubles, first: int, space: Space, room: Searches) -> None:
    """Cut the projections of the searches from `first` on, and replace each b and R² by those of its regression."""
    p, roots = len(room.directions), space.roots
    is_two_sided = load(searches, (p, first), LANES) > 0.0
    size, total = 0, full(0.0, LANES)
    for i in range(n):
        if peek(roots, i):
            value = load(room.projections, (i, 0), LANES)
            value = where(is_two_sided, magnitude(value), value)
            store(room.ordered, size * LANES, value)
            size, total = size + 1, total + value
    sort_block(room.ordered, size)
    cuts = _best_cuts(room.ordered, size, total)
    lower_cuts = where(is_two_sided, 0.0 - cuts, -np.inf)

    total = squares = full(0.0, LANES)
    for i in range(n):
        value = load(room.projections, (i, 0), LANES)
        target = where(value > cuts, 1.0, where(value < lower_cuts, -1.0, 0.0)) * peek(roots, i)
        store(room.targets, (i, 0), target)
        total, squares = total + target, squares + target * target
    mean = total * (1.0 / size)
    for i in range(n):
        store(room.targets, (i, 0), (load(room.targets, (i, 0), LANES) - mean) * peek(roots, i))
    for j in range(p):
        even = odd = full(0.0, LANES)
        for i in range(0, n - 1, 2):
            even += load(room.targets, (i, 0), LANES) * peek(room.centred, (i, j))
            odd += load(room.targets, (i + 1, 0), LANES) * peek(room.centred, (i + 1, j))
        if n % 2:
            even += load(room.targets, (n - 1, 0), LANES) * peek(room.centred, (n - 1, j))
        store(searches, (j, first), even + odd)
    explained = _solve(space.fit, searches, first, room.directions)
    store(searches, (p + 1, first), explained / (squares - total * mean + 1e-9))


@inlined
def _keep_best(count: int, room: Searches) -> None:
    """Copy the one-sided and the two-sided searches of greatest R²."""
    starts, scores = room.starts, room.starts[-1]
    for place in range(_KEPT):
        best = head = place % 2 * count
        for s in range(head, head + count):
            if scores[s] > scores[best]:
                best = s
        for i in range(len(starts)):
            room.kept[i, place] = starts[i, best]
        scores[best] = -1.0


@inner
def _widest_gap(
    ordered: Doubles, step: int, n: int, h: int, fewest: int, least_variance: float, distances: Doubles
) -> tuple[float, float, float]:
    """`widest_gap`, for the sorted values ordered[0], ordered[step], ..."""
    start, shortest = 0, np.inf
    for i in range(n - h + 1):
        length = peek(ordered, (i + h - 1) * step) - peek(ordered, i * step)
        if length < shortest:
            start, shortest = i, length
    middle = peek(ordered, start * step) + shortest / 2
    low, high = 0, n - 1
    for k in range(n - 1, -1, -1):  # merge the two tails, from the outside in
        below, above = middle - peek(ordered, low * step), peek(ordered, high * step) - middle
        poke(distances, k, max(below, above))
        low, high = low + (below > above), high - (below <= above)
    squares, widest, reach = 0.0, 0.0, np.inf
    for k in range(1, n - fewest + 1):
        last = peek(distances, k - 1)
        squares += last * last
        if k >= h:
            gap = peek(distances, k + (n - k) // _LEFT_IN_GAP) - last
            variance = max(squares / k, least_variance)
            if gap * gap > widest * variance:
                widest, reach = gap * gap / variance, last + gap / 2
    return math.sqrt(widest), middle, reach


@kernel
def widest_gap(
    ordered: Doubles, h: int, fewest: int, least_variance: float, spare: Doubles
) -> tuple[float, float, float]:
    """The widest gap between the body of a projection and nine tenths of its other values.

    Values are ranked by their distance from the middle of the shortest h. The body is the nearest k ≥ h of them, and
    its standard deviation is their root mean square distance.

    Parameters
    ----------
    ordered, spare : (n,)
        The sorted values, and scratch space.
    fewest
        How many values must lie outside the body.
    least_variance
        A floor for the body's variance.

    Returns
    -------
    The gap in those standard deviations, the middle, and the distance from it of the gap's own middle.
    """
    return _widest_gap(ordered, 1, len(ordered), h, fewest, least_variance, spare)


@kernel
def search_gaps(
    n: int, h: int, fewest: int, axes: Doubles, space: Space, room: Searches, direction: Doubles, is_beyond: np.ndarray
) -> float:
    """Search the n rows that `trim` has fitted, and return the widest gap as `widest_gap` measures it.

    Parameters
    ----------
    axes : (p, p)
        The eigenvectors of the correlation matrix from `trim`, as columns.
    direction : (p,)
        Gets the direction of that gap, in the user's order of the columns.
    is_beyond : (n,)
        Gets whether each row lies beyond the gap.
    """
    p, fit, projections = len(axes), space.fit, room.projections
    for i in range(n):
        for j in range(p):
            poke(room.centred, (i, j), peek(room.columns, (p - 1 - j, i)) - peek(fit, (p, j)))
    count = _list_starts(n, axes, space, room)
    for first in range(0, 2 * count, LANES):
        _solve(fit, room.starts, first, room.directions)
        _project(n, room.centred, room.directions, projections)
        _take_round(n, room.starts, first, space, room)
    _keep_best(count, room)

    widest = 0.0
    for first in range(0, _KEPT, LANES):
        _solve(fit, room.kept, first, room.directions)
        _project(n, room.centred, room.directions, projections)
        for later in range(_LATER_ROUNDS):
            # A regression on many variables can fit any cut, so each row's own part in the last one is taken out.
            for i in range(n if later else 0):
                own = load(room.targets, (i, 0), LANES) * peek(space.distances, i)
                store(projections, (i, 0), load(projections, (i, 0), LANES) - own)
            _take_round(n, room.kept, first, space, room)
            _project(n, room.centred, room.directions, projections)
        for i in range(n):
            store(room.ordered, i * LANES, load(projections, (i, 0), LANES))
        sort_block(room.ordered, n)
        for lane in range(LANES):
            gap, middle, reach = _widest_gap(room.ordered[lane:], LANES, n, h, fewest, 1e-200, room.spare)
            if gap > widest:
                widest = gap
                for j in range(p):
                    direction[p - 1 - j] = room.directions[j, lane]
                for i in range(n):
                    is_beyond[i] = abs(projections[i, lane] - middle) > reach
    return widest
