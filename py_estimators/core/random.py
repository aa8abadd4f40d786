"""R's default random number generator, as an object."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from py_estimators.core.errors import InputError, check_integer
from py_estimators.kernels.stream import WORDS, Stream, fill_uniform, seed_stream

_LARGEST_SEED = 2**31 - 1
_DEFAULT_KINDS = 10403  # how .Random.seed names Mersenne-Twister, Inversion and Rejection


class RRandom:
    """R's random stream after `set.seed(seed)`."""

    def __init__(self, seed: int) -> None:
        self._stream = _seeded(seed)

    @classmethod
    def from_state(cls, state: ArrayLike) -> "RRandom":
        """Go on from R's `.Random.seed`."""
        values = np.asarray(state, np.int64)
        if values.shape != (WORDS + 2,) or values[0] != _DEFAULT_KINDS or not 0 < values[1] <= WORDS:
            raise InputError("state must be the .Random.seed of R's default generator")
        rng = cls(0)
        rng._stream[:] = np.append(values[2:], values[1]).astype(np.uint32)
        return rng

    @property
    def state(self) -> NDArray[np.int32]:
        """A copy of the state, as R's `.Random.seed`."""
        return np.concatenate(([_DEFAULT_KINDS, self._stream[WORDS]], self._stream[:WORDS])).astype(np.int32)

    def runif(self, n: int, min: float = 0.0, max: float = 1.0) -> NDArray[np.float64]:
        """`runif(n, min, max)`."""
        values = np.empty(n)
        fill_uniform(self._stream, float(min), float(max - min), values)
        return values


def stream_of(seed: int | RRandom) -> Stream:
    """A new stream for an integer, or an `RRandom`'s own, which the caller then advances in place."""
    if isinstance(seed, RRandom):
        return seed._stream
    return _seeded(seed)


def _seeded(seed: int) -> Stream:
    stream = np.empty(WORDS + 1, np.uint32)
    seed_stream(check_integer("seed", seed, -_LARGEST_SEED, _LARGEST_SEED), stream)
    return stream
