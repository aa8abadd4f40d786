"""FAST-MCD (Rousseeuw and Van Driessen, 1999), drawing from R's random stream in R's order."""

import math
from itertools import accumulate

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.concentration import Rows, Work, as_booleans, workspace
from py_estimators.kernels.search import START_STEPS, Best, Source, merge, refine, skip_starts, try_starts
from py_estimators.kernels.stream import WORDS, Stream, draw_without_replacement, seed_stream

MAX_STARTS = 100_000_000
_KEPT = 10
_PATIENCE = 16  # pieces that run alone after a wrong guess
_EXHAUSTIVE_UP_TO = {2: 22, 3: 17, 4: 15, 5: 14}  # p: n
_NO_COMBINATION = np.empty(0, np.int32)

_Piece = tuple[int, int]  # a group, and a number of starts


def _count_subsets(n: int, p: int) -> int:
    """How many subsets of p + 1 rows there are, if that is within the limit."""
    if (subsets := math.comb(n, p + 1)) > MAX_STARTS:
        raise InputError(
            f'nsamp="exact" would try about 10^{math.log10(subsets):.0f} starts for n = {n} and p = {p}, '
            f'and the limit is {MAX_STARTS:,}: give a number of starts, or "deterministic"'
        )
    return subsets


def fast_mcd(data: Standardized, h: int, nsamp: int | str, seed: int, group_size: int, max_groups: int) -> Booleans:
    """The h rows of least determinant that the search finds. `nsamp` is a number of starts, or "exact"."""
    n, p = data.n, data.p
    stream = np.empty(WORDS + 1, np.uint32)
    seed_stream(seed, stream)
    if int(group_size * (h / n)) <= p:  # every subset of such a group would be singular
        group_size = 5 * p
    if isinstance(nsamp, int) and n >= 2 * group_size:
        fits = _search_groups(data, h, nsamp, stream, group_size, max_groups)
    elif isinstance(nsamp, int) and n > _EXHAUSTIVE_UP_TO.get(p, 0):
        fits = _search([data.rows()], h, nsamp, Source(stream, _NO_COMBINATION))
    else:
        fits = _search([data.rows()], h, _count_subsets(n, p), Source(stream, np.arange(p + 1, dtype=np.int32)))
    steps = 100 if n * p <= 100_000 else max(12 - math.ceil(n * p / 100_000), 1)
    if n <= 5000:
        best = _refine(data.rows(), h, steps, fits)
        return as_booleans(best.members[best.order[0]], n)
    # Only one fit goes on, so its last step needs no determinant.
    fit = _fits(_refine(data.rows(), h, steps - 1, fits[:1]))[0] if steps > 1 else fits[0]
    return data.nearest(data.distances(fit), h)


def _search_groups(data: Standardized, h: int, starts: int, stream: Stream, size: int, max_groups: int) -> Doubles:
    """Search disjoint random groups of rows, then refine their best fits on their union."""
    n, count = data.n, data.n // size
    sizes = [size] * max_groups if count >= max_groups else [(n + i) // count for i in range(count)]
    drawn = np.empty(sum(sizes), np.int32)
    draw_without_replacement(stream, np.zeros(n + 1, np.int32), drawn)
    for group in (groups := [drawn[stop - size : stop] for size, stop in zip(sizes, accumulate(sizes), strict=True)]):
        group.sort()
    source, each = Source(stream, _NO_COMBINATION), max(starts // len(sizes), 1)
    fits = _search([data.rows(group) for group in groups], int(sizes[0] * (h / n)), each, source)
    return _fits(_refine(data.rows(drawn), int(len(drawn) * (h / n)), START_STEPS, fits))


def _search(groups: list[Rows], size: int, starts: int, source: Source) -> Doubles:
    """The best fits of each group in turn, from that many starts of the source.

    Each thread guesses where its piece begins in the stream. A singular start draws more than was guessed, and the
    pieces after it are then done again.
    """
    floors, p = groups[0].floors, len(groups[0].floors)

    # R calls a start singular below a residual variance of 1e-12, but of 1e-14 from p = 5 and 1e-16 from p = 9.
    start_floors = floors * (1.0 if p < 5 else 1e-2 if p < 9 else 1e-4)

    def try_piece(piece: tuple[_Piece, Source]) -> tuple[Source, Best]:
        (group, count), moved = piece[0], _copy(piece[1])
        best = _empty_best(work := workspace(len(groups[group].by_row), p))
        try_starts(groups[group], size, count, moved, start_floors, np.empty_like(work.members), work, best)
        return moved, best

    cost = START_STEPS * len(groups[0].by_row) * step_cost(p) / 2  # half, so that guessing is cheap beside a piece
    most, all_starts = threads.piece_size(starts, cost), len(groups) * starts
    per_group = -(-starts // most)
    pieces = range(len(groups) * per_group)  # too many to list, in a long search
    width = threads.get_threads() if threads.piece_size(all_starts, cost) < all_starts else 1
    found: dict[int, Best] = {}
    done, confidence = 0, 3 * width  # how many pieces to try at once: it grows while the guesses hold
    while done < len(pieces):
        numbers = pieces[done : done + max(min(confidence, 16 * (width - 1)), 1)]
        ahead = [(number // per_group, min(most, starts - number % per_group * most)) for number in numbers]
        guesses = [_copy(source)]
        for group, count in ahead[:-1]:
            guesses.append(_copy(guesses[-1]))
            skip_starts(n := len(groups[group].by_row), p, count, guesses[-1], workspace(n, p))
        for i, (moved, best) in enumerate(threads.run(try_piece, list(zip(ahead, guesses, strict=True)))):
            if i and not np.array_equal(guesses[i].stream, source.stream):
                confidence = -_PATIENCE
                break
            source.stream[:], source.combination[:] = moved
            group, done, confidence = ahead[i][0], done + 1, confidence + 1
            found[group] = _merged([found[group], best]) if group in found else best
    return np.concatenate([_fits(best) for best in found.values()])


def _refine(rows: Rows, size: int, steps: int, fits: Doubles) -> Best:
    """Step from each of the fits, and keep the best outcomes."""
    n, p = len(rows.by_row), len(rows.floors)

    def refine_piece(span: tuple[int, int]) -> Best:
        work = workspace(n, p)
        best = _empty_best(work)
        refine(rows, size, steps, fits[span[0] : span[1]], work, best)
        return best

    return _merged(threads.run(refine_piece, threads.spans(len(fits), min(steps, 10) * n * step_cost(p))))


def _copy(source: Source) -> Source:
    return Source(source.stream.copy(), source.combination.copy())


def _empty_best(work: Work) -> Best:
    return Best(
        np.full(_KEPT, np.inf),
        np.arange(_KEPT, dtype=np.int32),
        np.empty((_KEPT, *work.fit.shape)),
        np.zeros((_KEPT, len(work.members)), work.members.dtype),
    )


def _merged(found: list[Best]) -> Best:
    for other in found[1:]:
        merge(other, found[0])
    return found[0]


def _fits(best: Best) -> Doubles:
    return best.fits[best.order[best.log_determinants < np.inf]]
