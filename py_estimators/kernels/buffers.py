"""Memory for the kernels: aligned, with room for vectors that run past the data, and reused where that pays."""

import functools
import math
import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from .jit import inlined, kernel
from .simd import TILE, prefetch

Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]
Scratch = TypeVar("Scratch")

_DOUBLE = np.dtype(np.float64)
_LINE = 8  # doubles in a cache line
_SLACK = 16  # the widest vector
_LONG, _AHEAD = 20_000, 256  # rows
_LARGEST_REUSED = 20_000  # n + p²


def padded(n: int) -> int:
    """The length of a row that holds n values: an odd count of lines, so that rows do not collide in the cache."""
    return (-(-(n + _SLACK) // _LINE) | 1) * _LINE


@inlined
def fetch_ahead(by_column: Doubles, row: int) -> None:
    """Ask for a later tile of long columns. Processors do not follow so many streams well by themselves."""
    if by_column.shape[1] > _LONG:
        for j in range(len(by_column)):
            for line in range(0, TILE, _LINE):
                prefetch(by_column, (j, row + _AHEAD + line))


@kernel
def _prepare(memory: Doubles) -> int:
    """Zero the slack at the end of the flat array `memory`, and return how many bytes precede its first cache line."""
    for i in range(len(memory) - _SLACK - _LINE, len(memory)):
        memory[i] = 0.0
    return -np.int64(memory.ctypes.data).item() % (8 * _LINE)


def aligned(*shape: int) -> Doubles:
    """An uninitialised array that starts on a cache line and has slack after its end."""
    memory = np.empty(math.prod(shape) + _SLACK + _LINE)
    return np.ndarray(shape, _DOUBLE, memory, _prepare(memory))


def reused(make: Callable[[int, int], Scratch]) -> Callable[[int, int], Scratch]:
    """Let each thread keep its scratch space for small n and p, where allocating it would take longer than the work."""
    kept = functools.lru_cache(32)(lambda thread, n, p: make(n, p))

    @functools.wraps(make)
    def get(n: int, p: int) -> Scratch:
        return kept(threading.get_ident(), n, p) if n + p * p <= _LARGEST_REUSED else make(n, p)

    return get


@reused
def scratch_rows(n: int, count: int) -> Doubles:
    """Padded rows for a kernel's own use. What they hold lasts until this thread next asks for them."""
    return aligned(count, padded(n))
