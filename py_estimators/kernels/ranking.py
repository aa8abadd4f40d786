"""Ranks from a plain sort, which is far faster than an argsort.

A *key* is a value whose last bits, those of `mask`, are replaced by its position. Sorted keys are in the values' order,
except within a run of keys that agree in all other bits.
"""

import numpy as np
from numpy.typing import NDArray

from .buffers import Doubles, Integers
from .jit import inlined, kernel
from .simd import peek

Bits = NDArray[np.int64]


@kernel
def make_keys(samples: Bits, mask: int, keys: Bits) -> None:
    """Make the key of each value.

    Parameters
    ----------
    samples : (count, at least n)
        Doubles, viewed as integers.
    mask
        One less than a power of two, and at least n - 1.
    keys : (count, n)
        Gets the keys, which follow the values' order when viewed as doubles.
    """
    for s in range(len(keys)):
        for i in range(keys.shape[1]):
            bits = peek(samples, (s, i))
            keys[s, i] = (bits & ~mask if bits << 1 else 0) | i  # -0.0 ties with 0.0


@inlined
def _sort_run(sample: Doubles, keys: Bits, start: int, stop: int, mask: int, ordered: Doubles, moves: int) -> int:
    """Sort a run by insertion, with its values in `ordered`. Returns the moves left, and gives up below zero."""
    for i in range(start, stop):
        key, place = peek(keys, i), i
        value = peek(sample, key & mask)
        while place > start and peek(ordered, place - 1) > value:
            ordered[place], keys[place] = ordered[place - 1], keys[place - 1]
            place -= 1
        ordered[place], keys[place] = value, key
        moves -= i - place
        if moves < 0:
            break
    return moves


@kernel
def doubled_ranks(samples: Doubles, sorted_keys: Bits, mask: int, ordered: Doubles, out: Integers) -> bool:
    """Find 2r - (n + 1) for each value's rank r, from 1 to n, within its sample. Tied values share their mean rank.

    Parameters
    ----------
    samples : (count, at least n)
        The values.
    sorted_keys : (count, n)
        Each sample's sorted keys. Their runs are put in the values' order, in place.
    ordered : (n,)
        Scratch space.
    out : (count, n)
        Gets the doubled, centred ranks.

    Returns
    -------
    False if the runs are too far out of order, which leaves `out` unfinished. An argsort then serves as keys.
    """
    n = sorted_keys.shape[1]
    for s in range(len(samples)):
        keys, moves, start = sorted_keys[s], n, 0
        while start < n:
            end = start + 1
            while end < n and (peek(keys, end) ^ peek(keys, start)) & ~mask == 0:
                end += 1
            if end > start + 1:
                moves = _sort_run(samples[s], keys, start, end, mask, ordered, moves)
                if moves < 0:
                    return False
            while start < end:
                stop = start + 1
                while stop < end and peek(ordered, stop) == peek(ordered, start):
                    stop += 1
                for place in range(start, stop):
                    out[s, peek(keys, place) & mask] = start + stop - n
                start = stop
    return True
