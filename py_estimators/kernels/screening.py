"""A quick look at where the C-steps from TILE starts lead, one in each lane of a vector.

With few columns, one start leaves most of a vector idle. Side by side, both halves of a C-step are matrix products.
Each stored row z has its *products*, the lower triangle of zz'. A subset's moments M are their sum, and z'M⁻¹z, which
rises with the Mahalanobis distance, is a weighted sum of them.

This only predicts. It has no rules for ties, singular subsets or far rows, and is *sure* of a lane only if rounding
cannot have changed its rows. A search tries every other start in the ordinary way, and fits each subset that may be
among the best.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .buffers import Doubles, Integers, aligned, reused
from .jit import inlined, inner, kernel
from .selection import TIED
from .simd import (
    LANES,
    TILE,
    count,
    from_bits,
    full,
    load,
    magnitude,
    peek,
    square_root,
    store,
    to_bits,
    transpose,
    where,
)
from .transforms import combine

_MOST_COLUMNS = 6 + LANES  # beyond this, one start fills the vectors well enough
_MOST_PRODUCTS = 20_000  # that stay in the cache
_RESOLUTION = 1024  # bisection gives up once it has cut its range into this many parts for each row
_RETRY = 16 * TILE  # starts
_ROUNDING = 1e-14  # of a sum, with a margin
_LARGEST_CONDITION = 1e11  # below where any rule calls moments singular
_DETERMINANT_ERROR = _ROUNDING * _LARGEST_CONDITION


class Screen(NamedTuple):
    """The rows' m = (p + 1)(p + 2) / 2 products, then arrays with a column for each lane, then scratch space."""

    products: Doubles  # (n, m rounded up to whole vectors)
    moments: Doubles  # (m, TILE): as a lower triangle; once inverted, the weights of the products
    distances: Doubles  # (n, TILE): once a subset is chosen, 1 for its rows and 0 for the others
    words: Doubles  # (tiles, TILE): the subset, as `Members` has it
    summary: Doubles  # (3, TILE): the determinant of the moments, the trace of their inverse, and their condition
    pivot_row: Doubles  # (p + 1, TILE)
    start_sums: Doubles  # (TILE, LANES)


def can_screen(n: int, p: int) -> bool:
    return p <= _MOST_COLUMNS and n * (p + 1) * (p + 2) // 2 <= _MOST_PRODUCTS


@reused
def screen_for(n: int, p: int) -> Screen:
    """Room for n rows. What it holds lasts until this thread next asks for one."""
    entries = (p + 1) * (p + 2) // 2
    whole = -(-entries // LANES) * LANES
    screen = Screen(
        products=aligned(n, whole),
        moments=aligned(whole, TILE)[:entries],
        distances=aligned(n, TILE),
        words=aligned(-(-n // TILE), TILE),
        summary=aligned(3, TILE),
        pivot_row=aligned(p + 1, TILE),
        start_sums=aligned(TILE, LANES),
    )
    screen.products.fill(0.0)
    screen.start_sums.fill(0.0)
    return screen


@inlined
def _place(i: int, j: int) -> int:
    """Of a symmetric matrix's entry in its lower triangle."""
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@inner
def make_products(by_row: Doubles, products: Doubles) -> float:
    """Write each stored row's products to `products`. Returns the largest squared length of a row."""
    longest = 0.0
    for row in range(len(by_row)):
        place, square = 0, 0.0
        for i in range(by_row.shape[1]):
            value = peek(by_row, (row, i))
            for j in range(0, i + 1, LANES):  # what runs past the diagonal is overwritten
                store(products, (row, place + j), load(by_row, (row, j), LANES) * value)
            place, square = place + i + 1, square + value * value
        longest = max(longest, square)
    return longest


@inlined
def _trace(moments: Doubles, size: int) -> Any:
    trace = full(0.0, TILE)
    for i in range(size):
        trace += load(moments, (_place(i, i), 0), TILE)
    return trace


@inner
def _invert(moments: Doubles, pivot_row: Doubles, rows: int, summary: Doubles) -> int:
    """Invert the moments of that many rows by the sweep operator. Returns the lanes that are surely regular."""
    size, determinant = len(pivot_row), full(1.0, TILE)
    trace, is_regular = _trace(moments, size), determinant > 0.0
    for k in range(size - 1, -1, -1):
        pivot = load(moments, (_place(k, k), 0), TILE)
        inverse, determinant, is_regular = 1.0 / pivot, determinant * pivot, is_regular & (pivot > 0.0)
        for i in range(size):
            store(pivot_row, (i, 0), load(moments, (_place(i, k), 0), TILE))
        for i in range(size):
            multiple, head = load(pivot_row, (i, 0), TILE) * inverse, _place(i, 0)
            for j in range(i + 1):
                entry = load(moments, (head + j, 0), TILE) - multiple * load(pivot_row, (j, 0), TILE)
                store(moments, (head + j, 0), entry)
        for i in range(size):
            store(moments, (_place(i, k), 0), load(pivot_row, (i, 0), TILE) * inverse)
        store(moments, (_place(k, k), 0), 0.0 - inverse)
    for i in range(size):  # sweeping leaves minus the inverse, and an entry off the diagonal counts twice
        for j in range(i + 1):
            store(moments, (_place(i, j), 0), load(moments, (_place(i, j), 0), TILE) * (-2.0 if j < i else -1.0))
    inverse_trace = _trace(moments, size)
    condition = inverse_trace * (trace + rows)
    store(summary, (0, 0), determinant)
    store(summary, (1, 0), inverse_trace)
    store(summary, (2, 0), condition)
    return to_bits(is_regular & (condition < _LARGEST_CONDITION))


@inlined
def _threshold(distances: Doubles, size: int, low: Any, high: Any) -> Any:
    """A distance that `size` rows do not exceed, in the lanes where a few geometric bisections find one."""
    n, zero = len(distances), full(0.0, TILE)
    middle, resolution = square_root(low * high), 1
    while resolution < _RESOLUTION * n:
        even = odd = zero
        for row in range(0, n - 1, 2):
            even = where(load(distances, (row, 0), TILE) <= middle, even + 1.0, even)
            odd = where(load(distances, (row + 1, 0), TILE) <= middle, odd + 1.0, odd)
        surplus = even + odd + where(load(distances, (n - 1, 0), TILE) <= middle, n % 2, 0) - size
        if not to_bits(magnitude(surplus) > 0.0):
            break
        low, high = where(surplus < 0.0, middle, low), where(surplus > 0.0, middle, high)
        middle, resolution = square_root(low * high), 2 * resolution
    return middle


@inlined
def _choose_nearest(size: int, longest: float, screen: Screen) -> int:
    """Choose the `size` rows of least distance. Returns the lanes in which they clearly are."""
    distances, n = screen.distances, len(screen.distances)
    inverse_trace, condition = load(screen.summary, (1, 0), TILE), load(screen.summary, (2, 0), TILE)
    # No distance is below 1 / size, and few reach the trace times a typical squared length.
    threshold = _threshold(distances, size, full(1.0 / size, TILE), inverse_trace * len(screen.pivot_row))
    chosen, last, following = full(0.0, TILE), full(0.0, TILE), full(np.inf, TILE)
    for tile in range(len(screen.words)):
        word, bit = full(0.0, TILE), 1.0
        for row in range(tile * TILE, min(tile * TILE + TILE, n)):
            distance = load(distances, (row, 0), TILE)
            within, beyond = where(distance <= threshold, distance, 0.0), where(distance <= threshold, np.inf, distance)
            last, following = where(within > last, within, last), where(beyond < following, beyond, following)
            weight = where(distance <= threshold, 1.0, 0.0)
            store(distances, (row, 0), weight)
            chosen, word, bit = chosen + weight, word + weight * bit, 2.0 * bit
        store(screen.words, (tile, 0), word)
    error = (condition * following + inverse_trace * longest) * _ROUNDING
    return to_bits((magnitude(chosen - size) <= 0.0) & (last * TIED + error < following))


@inlined
def fit_starts(starts: Integers, screen: Screen) -> int:
    """Put a start in each lane. Returns the lanes whose starts are surely regular."""
    for place in range(0, len(screen.moments), LANES):
        for lane in range(len(starts)):
            sums = full(0.0, LANES)
            for i in range(starts.shape[1]):
                sums += load(screen.products, (peek(starts, (lane, i)), place), LANES)
            store(screen.start_sums, (lane, 0), sums)
        for head in range(0, TILE, LANES):
            transpose(screen.start_sums, (head, 0), screen.moments, (place, head), TILE)
    return _invert(screen.moments, screen.pivot_row, starts.shape[1], screen.summary)


@inner
def predict_steps(size: int, steps: int, longest: float, screen: Screen) -> int:
    """C-steps to subsets of `size` rows, which must be fewer than all. Returns the lanes that it is sure of."""
    sure = -1
    for _ in range(steps):
        combine(screen.moments, screen.products.T, len(screen.products), screen.distances, 0)
        sure &= _choose_nearest(size, longest, screen)
        combine(screen.distances, screen.products, len(screen.moments), screen.moments, 0)
        sure &= _invert(screen.moments, screen.pivot_row, size, screen.summary)
    return sure


@inlined
def least_log_determinant(lane: int, size: int, screen: Screen) -> float:
    """Of the covariance of a lane's subset, less what rounding may have added."""
    return math.log(screen.summary[0, lane] / (size * (size - 1.0) ** (len(screen.pivot_row) - 1))) - _DETERMINANT_ERROR


@inlined
def is_worthwhile(setbacks: int, done: int) -> bool:
    """Whether to screen the next starts. On data with many ties, the screen is tried only now and then."""
    return setbacks < 2 or done % _RETRY == 0


@inlined
def setbacks_after(setbacks: int, sure: int) -> int:
    """How many times in a row the screen has been sure of too few lanes to save work."""
    return setbacks + 1 if 4 * count(from_bits(sure, TILE)) <= 3 * TILE else 0


@kernel
def bound_steps(by_row: Doubles, starts: Integers, size: int, steps: int, screen: Screen, bounds: Doubles) -> None:
    """Bound from below the log-determinants that up to `steps` C-steps, to `size` rows, reach from each start.

    Parameters
    ----------
    by_row : (n, p + 1)
        The stored rows.
    starts : (count, p + 1)
        The rows of each start.
    bounds : (count,)
        Gets the bounds, or -inf where the screen is not sure.
    """
    longest, setbacks = make_products(by_row, screen.products), 0
    for done in range(0, len(starts), TILE):
        some, sure = starts[done : done + TILE], 0
        if is_worthwhile(setbacks, done):
            sure = fit_starts(some, screen)
            sure &= predict_steps(size, steps, longest, screen)
        setbacks = setbacks_after(setbacks, sure)
        for lane in range(len(some)):
            bounds[done + lane] = least_log_determinant(lane, size, screen) if sure >> lane & 1 else -np.inf
