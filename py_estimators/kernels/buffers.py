"""Memory for the kernels: aligned, and with room for vectors that run past the data."""

import math

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]

_LINE = 8  # doubles in a cache line
_SLACK = 16  # the widest vector


def padded(n: int) -> int:
    """The length of a row that holds n values: an odd count of lines, so that rows do not collide in the cache."""
    return (-(-(n + _SLACK) // _LINE) | 1) * _LINE


def aligned(*shape: int) -> Doubles:
    """An uninitialised array that starts on a cache line and has slack after its end."""
    size = math.prod(shape)
    memory = np.empty(size + _SLACK + _LINE)
    start = -memory.ctypes.data // 8 % _LINE
    memory[start + size :] = 0.0
    return memory[start : start + size].reshape(shape)
