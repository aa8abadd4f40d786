"""The directions of the Stahel-Donoho estimate: normals of hyperplanes through p random rows, one in each lane."""

from .buffers import Doubles, Integers
from .jit import inlined, inner, kernel
from .simd import LANES, full, load, peek, poke, square_root, store, to_bits, where
from .stream import Stream, draw
from .univariate import RESULTS, find_middles, group_size

# The share of a difference of two rows that the earlier differences must leave unexplained. The first is rrcov's.
# For the last difference rrcov has 1e-15, at which rounding decides.
_DEGENERATE, _DEGENERATE_LAST = 1e-8, 1e-13


@inlined
def _draw_rows(stream: Stream, n: int, rows: Integers) -> None:
    """As rrcov draws them: a row that is already taken is drawn again."""
    taken = 0
    while taken < len(rows):
        row, is_new = draw(stream, n), True
        for earlier in range(taken):
            is_new &= peek(rows, earlier) != row
        poke(rows, taken, row)
        taken += is_new


@inlined
def _squared_length(work: Doubles, i: int, start: int) -> Doubles:
    squares = full(0.0, LANES)
    for j in range(start, len(work)):
        entry = load(work, (i, j * LANES), LANES)
        squares += entry * entry
    return squares


@inlined
def _reflect(work: Doubles, mirror: int, i: int) -> None:
    """Reflect vector i in the Householder vector `mirror`, which starts at that entry and has the squared length 2."""
    product = full(0.0, LANES)
    for j in range(mirror * LANES, len(work) * LANES, LANES):
        product += load(work, (mirror, j), LANES) * load(work, (i, j), LANES)
    for j in range(mirror * LANES, len(work) * LANES, LANES):
        store(work, (i, j), load(work, (i, j), LANES) - product * load(work, (mirror, j), LANES))


@inner
def _find_normals(work: Doubles) -> int:
    """Replace the last vector by the unit normal of the others, by Householder's QR decomposition.

    Returns a bit for each lane in which those are independent.
    """
    last, independent = len(work) - 1, (1 << LANES) - 1
    for k in range(last):
        left = _squared_length(work, k, k)
        tolerance = _DEGENERATE if k < last - 1 else _DEGENERATE_LAST
        independent &= to_bits(left > _squared_length(work, k, 0) * tolerance**2)
        leading, length = load(work, (k, k * LANES), LANES), square_root(left)
        length = where(leading < 0.0, 0.0 - length, length)
        store(work, (k, k * LANES), leading + length)
        factor = 1.0 / square_root(left + leading * length)
        for j in range(k * LANES, len(work) * LANES, LANES):
            store(work, (k, j), load(work, (k, j), LANES) * factor)
        for i in range(k + 1, last):
            _reflect(work, k, i)
    for j in range(len(work)):
        store(work, (last, j * LANES), full(1.0 if j == last else 0.0, LANES))
    for k in range(last - 1, -1, -1):
        _reflect(work, k, last)
    return independent


@kernel
def draw_subsets(stream: Stream, n: int, subsets: Integers) -> None:
    """Fill each row of `subsets`, of shape (count, p), with distinct random positions among n rows."""
    for s in range(len(subsets)):
        _draw_rows(stream, n, subsets[s])


@kernel
def find_normals(columns: Doubles, subsets: Integers, work: Doubles, normals: Doubles) -> int:
    """Find the unit vector a with a'(xᵢ - xⱼ) = 0 for all rows i and j of each subset. Returns how many it found.

    Parameters
    ----------
    columns : (p, padded n)
        The data.
    subsets : (count, p)
        Positions of rows. A subset that does not determine one hyperplane is passed over.
    work : (p, at least p·LANES)
        Scratch space.
    normals : (count, p)
        Gets the normals in its first rows.
    """
    p, found = len(columns), 0
    for head in range(0, len(subsets), LANES):
        for lane in range(LANES):
            s = min(head + lane, len(subsets) - 1)
            for j in range(p):
                origin = peek(columns, (j, peek(subsets, (s, p - 1))))
                for i in range(p - 1):
                    poke(work, (i, j * LANES + lane), peek(columns, (j, peek(subsets, (s, i)))) - origin)
        independent = _find_normals(work)
        for lane in range(min(LANES, len(subsets) - head)):
            if independent >> lane & 1:
                for j in range(p):
                    poke(normals, (found, j), peek(work, (p - 1, j * LANES + lane)))
                found += 1
    return found


@kernel
def locate_projections(samples: Doubles, n: int, low: int, high: int, scratch: Doubles, out: Doubles) -> None:
    """Find each sample's median, and the mean of its absolute deviations from that of the ranks `low` and `high`.

    Parameters
    ----------
    samples : (count, padded n)
        The projections of the rows on each direction.
    low, high
        Ranks from 0, which are equal or adjacent.
    scratch
        Scratch space, as in `univariate`.
    out : (2, count)
        Gets the medians, then the deviations.
    """
    for head in range(0, len(samples), group_size(n)):
        group = samples[head : head + group_size(n)]
        find_middles(group, n, low, high, scratch)
        for s in range(len(group)):
            out[0, head + s], out[1, head + s] = scratch[RESULTS, s], scratch[RESULTS, LANES + s]
