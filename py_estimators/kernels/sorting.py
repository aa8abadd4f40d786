"""Sorting many short samples side by side, one in each lane of a vector.

A sorting network makes the same comparisons whatever the data, so it needs no branches and serves all lanes at once.
A *block* is a flat array that holds value i of every lane from block[i * LANES] on.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import types

from .buffers import Doubles
from .jit import inlined, inner
from .simd import LANES, Emitter, Vector, full, instruction, load, lowered, magnitude, store, transpose, where

SHORT = 512  # values: in longer samples, selection is quicker
RUN = 8  # vectors that are sorted in registers; a block has room for whole runs

Network = Iterator[tuple[int, int]]


def _sorting_network(places: range) -> Network:
    """Batcher's (1968) odd-even merge sort of a power of two of places."""
    if half := len(places) // 2:
        yield from _sorting_network(places[:half])
        yield from _sorting_network(places[half:])
        yield from _merging_network(places)


def _merging_network(places: range) -> Network:
    """Merges two sorted halves."""
    if len(places) == 2:
        yield places[0], places[1]
    else:
        yield from _merging_network(places[::2])
        yield from _merging_network(places[1::2])
        yield from zip(places[1:-1:2], places[2::2], strict=True)


def _exchanges(network: Iterable[tuple[int, int]], *arguments: Any) -> Any:
    """An instruction that applies a network to runs, each of which is given as a block and an index."""

    extremes = f"minnum.v{LANES}f64", f"maxnum.v{LANES}f64"

    def emit(e: Emitter, *_: Any) -> Any:
        b, vector = e.builder, Vector(types.float64, LANES).llvm
        starts = [e.address(vector, position) for position in range(0, len(arguments), 2)]
        places = [b.gep(start, [e.context.get_constant(types.intp, i)]) for start in starts for i in range(RUN)]
        values = [b.load(place, align=4) for place in places]
        for i, j in network:
            pair = values[i], values[j]
            values[i], values[j] = (e.call(name, vector, *pair, flags=("nnan", "nsz")) for name in extremes)
        for value, place in zip(values, places, strict=True):
            b.store(value, place, align=4)

    return types.void(*arguments), lowered(emit)


@instruction
def _sort_run(_: Any, block: Any, index: Any) -> Any:
    return _exchanges(list(_sorting_network(range(RUN))), block, index)


@instruction
def _merge_runs(_: Any, lower: Any, lower_index: Any, upper: Any, upper_index: Any) -> Any:
    return _exchanges(list(_merging_network(range(2 * RUN))), lower, lower_index, upper, upper_index)


@inner
def sort_block(block: Doubles, n: int) -> None:
    """Sort the first n values of each lane.

    A network for single values also sorts runs, if each comparison merges two runs and splits them again. This one is
    Batcher's merge exchange (Knuth, The Art of Computer Programming, algorithm 5.2.2M).
    """
    runs, top = -(-n // RUN), 1
    for i in range(n, runs * RUN):
        store(block, i * LANES, full(np.inf, LANES))
    for run in range(runs):
        _sort_run(block, run * RUN * LANES)
    while 2 * top < runs:
        top *= 2
    bit = top
    while bit:
        span, wanted, distance = 2 * top, 0, bit
        while span >= 2 * bit:
            for i in range(runs - distance):
                if i & bit == wanted:
                    _merge_runs(block, i * RUN * LANES, block, (i + distance) * RUN * LANES)
            span, wanted, distance = span // 2, bit, span // 2 - bit
        bit //= 2


@inlined
def sort_samples(samples: Doubles, n: int, block: Doubles) -> None:
    """Sort up to LANES padded samples into a block."""
    for i in range(0, n, LANES):
        transpose(samples, (0, i), block, i * LANES, LANES)
    sort_block(block, n)


@inlined
def of_rank(block: Doubles, rank: int) -> Any:
    """Each lane's value at a place, from 0."""
    return load(block, rank * LANES, LANES)


@inner
def deviation_of_rank(block: Doubles, n: int, center: Any, rank: int) -> Any:
    """Each sorted lane's absolute deviation of that rank: the least that reaches rank + 1 consecutive values."""
    least = full(np.inf, LANES)
    for i in range(n - rank):
        below, above = center - of_rank(block, i), of_rank(block, i + rank) - center
        reach = where(below > above, below, above)
        least = where(reach < least, reach, least)
    return magnitude(least)
