"""The starts of p + 1 rows that rrcov and MASS search from, and their scoring on several threads."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import check_choice, check_integer
from py_estimators.core.random import RRandom
from py_estimators.core.standardized import Standardized, step_cost
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.weighting import Columns, Space, draw_starts, weighting_space

Scorer = Callable[[Columns, Integers, Space, Doubles], object]  # writes a score for each of the starts

_BATCH = 20_000  # starts held at once


def check_nsamp(nsamp: int | str, *words: str) -> int | str:
    """A number of starts, or one of the words."""
    if isinstance(nsamp, str):
        check_choice("nsamp, if not a number,", nsamp, words)
        return nsamp
    return check_integer("nsamp", nsamp, 1, MAX_STARTS)


def seed_option(seed: int | RRandom) -> dict[str, int]:
    """The seed for a result's `options`, which cannot hold a stream."""
    if isinstance(seed, RRandom):
        return {}
    return {"seed": int(seed)}


def replays(stream: Stream) -> Iterator[Stream]:
    """The stream for a first search, then copies of it as it was, so that each later search has the same seed."""
    initial = stream.copy()
    yield stream
    while True:
        yield initial.copy()


def drawn_starts(stream: Stream, n: int, p: int, count: int) -> Iterator[Integers]:
    """That many random starts, in batches."""
    pool = np.arange(n, dtype=np.int32)
    for done in range(0, count, _BATCH):
        starts = np.empty((min(count - done, _BATCH), p + 1), np.int32)
        draw_starts(stream, pool, starts)
        yield starts


def all_subsets(n: int, size: int) -> Iterator[Integers]:
    """Every subset of that many rows in lexicographic order, in batches."""
    rows = itertools.chain.from_iterable(itertools.combinations(range(n), size))
    for _ in range(0, math.comb(n, size), _BATCH):
        yield np.fromiter(itertools.islice(rows, _BATCH * size), np.int32).reshape(-1, size)


def columns_of(data: Standardized) -> Columns:
    return Columns(data.by_column, data.n, data.floors)


def score_starts(data: Standardized, starts: Integers, scorer: Scorer, steps: int) -> Doubles:
    """Score the starts, each of which costs about that many concentration steps."""
    columns, scores = columns_of(data), np.empty(len(starts))
    space = threads.once_a_thread(lambda: weighting_space(data.n, data.p))
    cost = steps * data.n * step_cost(data.p) / 4  # long pieces, since each skips what cannot beat its own best
    pieces = [slice(*span) for span in threads.spans(len(starts), cost)]
    threads.run(lambda piece: scorer(columns, starts[piece], space(), scores[piece]), pieces)
    return scores
