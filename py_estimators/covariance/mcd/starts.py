"""Trying FAST-MCD's starts on several threads, with the outcome of trying them in turn.

All starts draw from one stream, so each thread guesses where its piece begins in it. A singular start draws more than
was guessed, and the pieces after it are then done again.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from py_estimators.core import threads
from py_estimators.kernels.search import Source, room_for, skip_starts

Outcome = TypeVar("Outcome")

_PATIENCE = 16  # pieces that run alone after a wrong guess
_MOST_AHEAD = 16  # pieces for each helping thread


class Piece(NamedTuple):
    """Some starts in one group of rows."""

    group: int
    starts: int


def in_stream_order(
    task: Callable[[Piece, Source], Outcome], sizes: list[int], p: int, starts: int, source: Source, cost: float
) -> Iterator[tuple[Piece, Outcome]]:
    """Run `task`, which advances the source that it is given, on `starts` starts in each group of these sizes."""

    def run_on_copy(guess: tuple[Piece, Source]) -> tuple[Source, Outcome]:
        moved = _copy(guess[1])
        return moved, task(guess[0], moved)

    most, all_starts = threads.piece_size(starts, cost), len(sizes) * starts
    per_group = -(-starts // most)
    numbers = range(len(sizes) * per_group)  # too many to list, in a long search
    width = threads.free_threads() if threads.piece_size(all_starts, cost) < all_starts else 1
    done, confidence = 0, 3 * width  # how many pieces to try at once: it grows while the guesses hold
    while done < len(numbers):
        count = max(min(confidence, _MOST_AHEAD * (width - 1)), 1)
        ahead = [Piece(i // per_group, min(most, starts - i % per_group * most)) for i in numbers[done : done + count]]
        guesses = [_copy(source)]
        for piece in ahead[:-1]:
            guesses.append(_copy(guesses[-1]))
            skip_starts(sizes[piece.group], piece.starts, guesses[-1], room_for(sizes[piece.group], p))
        for i, (moved, outcome) in enumerate(threads.run(run_on_copy, list(zip(ahead, guesses, strict=True)))):
            if i and not np.array_equal(guesses[i].stream, source.stream):
                confidence = -_PATIENCE
                break
            source.stream[:], source.combination[:] = moved
            done, confidence = done + 1, confidence + 1
            yield ahead[i], outcome


def _copy(source: Source) -> Source:
    return Source(source.stream.copy(), source.combination.copy())
