"""R's default random stream: the Mersenne Twister, seeded as `set.seed` does."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from .buffers import Doubles, Integers
from .jit import inlined, inner, kernel
from .simd import peek, poke

Stream = NDArray[np.uint32]  # (WORDS + 1,): the generator's words, then the position among them

WORDS = 624
_LAG = 397
_MOST_FOR_ONE_UNIFORM = 2**31 - 1  # choices; for more, R's rounding sampler makes a finer uniform of two
_FOR_ZERO = 0.5 / (2**32 - 1)  # R's uniform for a word of 0


@kernel
def seed_stream(seed: int, stream: Stream) -> None:
    """Fill `stream`, of shape (WORDS + 1,), from the sequence x ← 69069x + 1 mod 2³² that follows the seed.

    The first 51 values are passed over. The position is set so that the first draw renews all the words.
    """
    for i in range(-51, WORDS):
        seed = (69069 * seed + 1) & 0xFFFFFFFF
        stream[max(i, 0)] = seed
    stream[WORDS] = WORDS


@inlined
def _twisted(word: int, following: int, lagged: int) -> int:
    mixed = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return lagged ^ (mixed >> 1) ^ (0x9908B0DF * (mixed & 1))


@inner
def _refill(stream: Stream) -> None:
    for i in range(WORDS - _LAG):
        stream[i] = _twisted(stream[i], stream[i + 1], stream[i + _LAG])
    for i in range(WORDS - _LAG, WORDS - 1):
        stream[i] = _twisted(stream[i], stream[i + 1], stream[i + _LAG - WORDS])
    stream[WORDS - 1] = _twisted(stream[WORDS - 1], stream[0], stream[_LAG - 1])


@inlined
def _tempered(word: np.int64) -> np.int64:
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)


@inlined
def _position(stream: Stream) -> int:
    """Of the next word, once there is one."""
    position = int(peek(stream, WORDS))
    if position >= WORDS:
        _refill(stream)
        position = 0
    return position


@inlined
def _next_word(stream: Stream) -> np.int64:
    position = _position(stream)
    word = np.int64(peek(stream, position))
    poke(stream, WORDS, position + 1)
    return _tempered(word)


@inlined
def _as_uniform(word: np.int64) -> float:
    return max(float(word) * 2.0**-32, _FOR_ZERO)


@inlined
def uniform(stream: Stream) -> float:
    """The next uniform, strictly between 0 and 1."""
    return _as_uniform(_next_word(stream))


@inlined
def fill_between(stream: Stream, low: float, width: float, out: Doubles) -> None:
    """low + width·u for the next uniforms u, taken a stretch of words at a time so that the loop can use vectors."""
    done = 0
    while done < len(out):
        position = _position(stream)
        count = min(WORDS - position, len(out) - done)
        for i in range(count):
            poke(out, done + i, low + width * _as_uniform(_tempered(np.int64(peek(stream, position + i)))))
        stream[WORDS], done = position + count, done + count


@inlined
def draw(stream: Stream, choices: int) -> int:
    """⌊u·choices⌋ for the next uniform u."""
    return int(_next_word(stream) * 2.0**-32 * choices)


@inlined
def _draw_by_rejection(stream: Stream, choices: int) -> int:
    """Just enough bits, 16 to a word, until they make a number below `choices`."""
    bits = 64 - leading_zeros(np.int64(choices - 1))  # type: ignore[call-arg]
    while True:
        value = 0
        for _ in range(bits // 16 + 1):
            value = (value << 16) | int(_next_word(stream) >> 16)
        value &= (1 << bits) - 1
        if value < choices:
            return value


@inlined
def draw_as_sample(stream: Stream, choices: int, rounding: bool) -> int:
    """A number below `choices`, as R's `sample` draws it: by `rounding` before R 3.6, and by rejection since."""
    if not rounding:
        return _draw_by_rejection(stream, choices)
    u = uniform(stream)
    if choices > _MOST_FOR_ONE_UNIFORM:
        u = (int(2**25 * u) + uniform(stream)) / 2**25
    return int(choices * u)


@kernel
def draw_without_replacement(stream: Stream, tree: Integers, drawn: Integers) -> None:
    """Draw distinct rows: for each uniform u, the one at place ⌊u·r⌋ among the r rows left.

    Parameters
    ----------
    tree : (n + 1,)
        Zeros. It becomes a Fenwick tree that counts the rows taken.
    drawn : (size,)
        Gets the rows' positions.
    """
    n = len(tree) - 1
    top = 1
    while 2 * top <= n:
        top *= 2
    for taken in range(len(drawn)):
        wanted, row, span = draw(stream, n - taken), 0, top
        while span:
            if row + span <= n:
                free = span - tree[row + span]
                passes = free <= wanted
                tree[row + span] += not passes
                wanted -= free * passes
                row += span * passes
            span //= 2
        drawn[taken] = row
