"""The inner loops of FAST-MCD: try starts, refine fits, keep the best."""

from typing import NamedTuple

import numpy as np

from .buffers import Doubles, Integers
from .concentration import Members, Rows, Work, concentrate, fit_members, forget, holds
from .jit import inlined, inner, kernel
from .simd import LANES, TILE, load, store
from .stream import Stream, draw

START_STEPS = 2


class Source(NamedTuple):
    """Where starts come from: the stream, or, if `combination` is not empty, the subsets that follow it."""

    stream: Stream
    combination: Integers


class Best(NamedTuple):
    """The distinct subsets of least determinant so far. Place i is held in slot `order[i]`; unused places are inf."""

    log_determinants: Doubles
    order: Integers
    fits: Doubles
    members: Members


@inlined
def _copy_fit(source: Doubles, target: Doubles) -> None:
    for i in range(source.shape[0]):
        for j in range(0, source.shape[1], LANES):
            store(target, (i, j), load(source, (i, j), LANES))


@inlined
def _offer(log_determinant: float, fit: Doubles, members: Members, best: Best) -> None:
    place = len(best.order) - 1
    if not log_determinant < best.log_determinants[place]:
        return
    for other in range(place + 1):
        tile = 0
        while tile < len(members) and members[tile] == best.members[best.order[other], tile]:
            tile += 1
        if tile == len(members):
            return
    slot = best.order[place]
    while place and log_determinant < best.log_determinants[place - 1]:
        best.log_determinants[place], best.order[place] = best.log_determinants[place - 1], best.order[place - 1]
        place -= 1
    best.log_determinants[place], best.order[place] = log_determinant, slot
    _copy_fit(fit, best.fits[slot])
    for tile in range(len(members)):
        best.members[slot, tile] = members[tile]


@inlined
def _add(members: Members, row: int) -> None:
    members[row // TILE] |= 1 << (row % TILE)


@inlined
def _next_start(n: int, p: int, source: Source, work: Work) -> None:
    """Make the subset the next p + 1 rows from the source."""
    forget(work)
    combination = source.combination
    if len(combination) == 0:
        for _ in range(p + 1):
            row = draw(source.stream, n)
            while holds(work.members, row):
                row = draw(source.stream, n)
            _add(work.members, row)
        return
    for i in range(p + 1):
        _add(work.members, combination[i])
    i = p
    while i and combination[i] == n - 1 - p + i:
        i -= 1
    combination[i] += 1
    for later in range(i + 1, p + 1):
        combination[later] = combination[later - 1] + 1


@inner
def _extend(untaken: int, stream: Stream, members: Members) -> None:
    """Add one of the rows not yet taken."""
    wanted, row = draw(stream, untaken), 0
    while wanted or holds(members, row):
        wanted -= 1 - holds(members, row)
        row += 1
    _add(members, row)


@kernel
def skip_starts(n: int, p: int, starts: int, source: Source, work: Work) -> None:
    """Move the source to where it would be after that many starts, none of them singular."""
    for _ in range(starts):
        _next_start(n, p, source, work)


@kernel
def try_starts(
    rows: Rows, size: int, starts: int, source: Source, start_floors: Doubles, start: Members, work: Work, best: Best
) -> None:
    """Offer the outcome of each start to `best`. Starts have their own floors; `start` is scratch space."""
    n, p = len(rows.by_row), len(rows.floors)
    for _ in range(starts):
        _next_start(n, p, source, work)
        for taken in range(p + 1, n + 1):
            singular = fit_members(Rows(rows.by_row, rows.by_column, start_floors), work)
            for tile in range(len(start)):
                start[tile] = work.members[tile]
            log_determinant = concentrate(rows, size, False, 1 if singular else START_STEPS, work)
            # A singular start grows, unless a whole subset lies on its hyperplane.
            if not singular or log_determinant == -np.inf or taken == n:
                _offer(log_determinant, work.fit, work.members, best)
                break
            _extend(n - taken, source.stream, start)
            for tile in range(len(start)):
                work.members[tile] = start[tile]


@kernel
def refine(rows: Rows, size: int, steps: int, fits: Doubles, work: Work, best: Best) -> None:
    """Step from each of the fits, and offer the outcomes to `best`."""
    for i in range(len(fits)):
        _copy_fit(fits[i], work.fit)
        _offer(concentrate(rows, size, False, steps, work), work.fit, work.members, best)


@kernel
def merge(other: Best, best: Best) -> None:
    """Offer all that `other` holds to `best`."""
    for place in range(len(other.order)):
        slot = other.order[place]
        _offer(other.log_determinants[place], other.fits[slot], other.members[slot], best)
