"""The inner loops of FAST-MCD: try starts, refine fits, keep the best."""

from typing import NamedTuple

import numpy as np

from .buffers import Doubles, Integers, reused
from .concentration import Members, Rows, Work, concentrate, empty, fit_members, holds, no_members
from .fitting import log_determinant_of
from .jit import inlined, inner, kernel
from .screening import (
    Screen,
    can_screen,
    fit_starts,
    is_worthwhile,
    least_log_determinant,
    make_products,
    predict_steps,
    screen_for,
    setbacks_after,
)
from .selection import EARLIER_TIED
from .simd import LANES, TILE, load, peek, poke, store
from .stream import WORDS, Stream, draw

START_STEPS = 2
EQUAL = 1e-11  # log-determinants this close are equal but for rounding, and the first of them wins


class Source(NamedTuple):
    """Where starts come from: the stream, or, if `combination` is not empty, the subsets that follow it."""

    stream: Stream
    combination: Integers  # (p + 1,) or (0,): the next subset in lexicographic order


class Best(NamedTuple):
    """The distinct subsets of least determinant so far. Place i is held in slot `order[i]`; unused places are inf."""

    log_determinants: Doubles  # (kept,): by place, rising
    order: Integers  # (kept,)
    fits: Doubles  # (kept, p + 2, as wide as the moments): by slot
    members: Members  # (kept, tiles): by slot


class Room(NamedTuple):
    """One thread's scratch space for TILE starts."""

    starts: Integers  # (TILE, p + 1)
    grown: Members  # (tiles,): a start, with the rows added while it was singular
    start_floors: Doubles  # (p,)
    earlier: Source  # a copy from which the source can be put back
    screen: Screen


@reused
def room_for(n: int, p: int) -> Room:
    return Room(
        starts=np.empty((TILE, p + 1), np.int32),
        grown=no_members(n),
        start_floors=np.empty(p),
        earlier=Source(np.empty(WORDS + 1, np.uint32), np.empty(p + 1, np.int32)),
        screen=screen_for(n, p) if can_screen(n, p) else screen_for(0, 0),
    )


@inlined
def copy_fit(source: Doubles, target: Doubles) -> None:
    for i in range(source.shape[0]):
        for j in range(0, source.shape[1], LANES):
            store(target, (i, j), load(source, (i, j), LANES))


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = peek(source, i)


@inlined
def _is_among(members: Members, best: Best) -> bool:
    for slot in range(len(best.members)):
        differences = 0
        for tile in range(len(members)):
            differences |= peek(members, tile) ^ peek(best.members, (slot, tile))
        if not differences:
            return True
    return False


@inlined
def _offer(log_determinant: float, fit: Doubles, members: Members, best: Best) -> None:
    place = len(best.order) - 1
    if not log_determinant + EQUAL < best.log_determinants[place] or _is_among(members, best):
        return
    slot = best.order[place]
    while place and log_determinant + EQUAL < best.log_determinants[place - 1]:
        best.log_determinants[place], best.order[place] = best.log_determinants[place - 1], best.order[place - 1]
        place -= 1
    best.log_determinants[place], best.order[place] = log_determinant, slot
    copy_fit(fit, best.fits[slot])
    _copy(members, best.members[slot])


@inlined
def _clear(best: Best) -> None:
    for place in range(len(best.order)):
        best.log_determinants[place], best.order[place] = np.inf, place
        empty(best.members[place])


@inlined
def _add(members: Members, row: int) -> None:
    members[row // TILE] |= 1 << (row % TILE)


@inlined
def _next_start(n: int, source: Source, start: Integers) -> None:
    """Fill `start` with rows from the source. A row that is drawn twice counts once."""
    combination, p = source.combination, len(start) - 1
    if len(combination) == 0:
        taken = 0
        while taken <= p:
            row, is_new = draw(source.stream, n), True
            for i in range(taken):
                is_new &= peek(start, i) != row
            if is_new:
                poke(start, taken, row)
                taken += 1
        return
    for i in range(p + 1):
        start[i] = combination[i]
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
def skip_starts(n: int, starts: int, source: Source, room: Room) -> None:
    """Move the source to where it would be after that many starts, none of them singular."""
    for _ in range(starts):
        _next_start(n, source, room.starts[0])


@inlined
def _try_start(rows: Rows, size: int, start: Integers, stream: Stream, room: Room, work: Work, best: Best) -> None:
    """Offer the start's outcome to `best`. A singular start grows, unless a whole subset lies on its hyperplane."""
    n = len(rows.by_row)
    empty(room.grown)
    for row in start:
        _add(room.grown, row)
    for taken in range(len(start), n + 1):
        _copy(room.grown, work.members)
        singular = fit_members(Rows(rows.by_row, rows.by_column, room.start_floors, 0.0), work)
        log_determinant = concentrate(rows, size, EARLIER_TIED, 1 if singular else START_STEPS, None, work)
        if not singular or log_determinant == -np.inf or taken == n:
            _offer(log_determinant, work.fit, work.members, best)
            return
        _extend(n - taken, stream, room.grown)


@inlined
def _offer_predicted(rows: Rows, words: Doubles, lane: int, work: Work, best: Best) -> None:
    for tile in range(len(work.members)):
        work.members[tile] = int(peek(words, (tile, lane)))
    if not _is_among(work.members, best):
        fit_members(rows, work)
        _offer(log_determinant_of(work.fit), work.fit, work.members, best)


@inlined
def copy_source(source: Source, target: Source) -> None:
    for i in range(0, WORDS, TILE):
        store(target.stream, i, load(source.stream, i, TILE))
    target.stream[WORDS] = source.stream[WORDS]
    for i in range(min(len(source.combination), len(target.combination))):
        target.combination[i] = source.combination[i]


@inner
def _draw_regular_starts(n: int, count: int, source: Source, room: Room) -> bool:
    """Fill `count` lanes. If a start may be singular, and so draw further rows, the source is put back instead."""
    copy_source(source, room.earlier)
    for lane in range(count):
        _next_start(n, source, room.starts[lane])
    is_regular = not ~fit_starts(room.starts[:count], room.screen) & ((1 << count) - 1)
    if not is_regular:
        copy_source(room.earlier, source)
    return is_regular


@kernel
def try_starts(
    rows: Rows, size: int, starts: int, source: Source, floor_share: float, room: Room, work: Work, best: Best
) -> None:
    """Take two C-steps, to `size` rows, from each of the next `starts` subsets of p + 1 rows that `source` gives.

    `best` is cleared, and gets the outcomes of least determinant. A start is singular if a residual variance is below
    `floor_share` times its floor. It then grows by random rows, unless `size` rows lie on its hyperplane.
    """
    n, p, screen = len(rows.by_row), len(rows.floors), room.screen
    _clear(best)
    for j in range(p):
        room.start_floors[j] = rows.floors[j] * floor_share
    can_predict = len(screen.products) == n > size
    longest = make_products(rows.by_row, screen.products) if can_predict else np.inf
    setbacks = 0
    for done in range(0, starts, TILE):
        count, sure = min(TILE, starts - done), 0
        is_drawn = can_predict and is_worthwhile(setbacks, done) and _draw_regular_starts(n, count, source, room)
        if is_drawn:
            sure = predict_steps(size, START_STEPS, longest, screen)
        setbacks = setbacks_after(setbacks, sure)
        for lane in range(count):
            if not is_drawn:
                _next_start(n, source, room.starts[lane])
            if not sure >> lane & 1:
                _try_start(rows, size, room.starts[lane], source.stream, room, work, best)
            elif least_log_determinant(lane, size, screen) < best.log_determinants[-1]:
                _offer_predicted(rows, screen.words, lane, work, best)


@kernel
def refine(rows: Rows, size: int, steps: int, fits: Doubles, work: Work, best: Best) -> None:
    """Take up to `steps` C-steps, to `size` rows, from each of the `fits`, of shape (count, *work.fit.shape).

    `best` is cleared, and gets the outcomes of least determinant.
    """
    _clear(best)
    for i in range(len(fits)):
        copy_fit(fits[i], work.fit)
        _offer(concentrate(rows, size, EARLIER_TIED, steps, None, work), work.fit, work.members, best)


@kernel
def merge(other: Best, best: Best) -> None:
    """Update `best` to hold the distinct subsets of least determinant among its own and those of `other`."""
    for place in range(len(other.order)):
        slot = other.order[place]
        _offer(other.log_determinants[place], other.fits[slot], other.members[slot], best)
