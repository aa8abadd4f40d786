"""FAST-MCD (Rousseeuw and Van Driessen, 1999), drawing from R's random stream in R's order."""

import math
from itertools import accumulate, pairwise

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.covariance.mcd.starts import Piece, in_stream_order
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.concentration import Rows, Work, as_booleans, workspace
from py_estimators.kernels.search import START_STEPS, Best, Source, merge, refine, try_starts
from py_estimators.kernels.stream import WORDS, Stream, draw_without_replacement, seed_stream

MAX_STARTS = 100_000_000
_KEPT = 10
_NO_COMBINATION = np.empty(0, np.int32)

# These thresholds, and the limit on steps in `fast_mcd`, are there only to reproduce R.
_EXHAUSTIVE_UP_TO = {2: 22, 3: 17, 4: 15, 5: 14}  # p: the n up to which every start is tried
_ALL_REFINED_UP_TO = 5000  # with more rows, only the best fit is refined
_START_FLOORS = ((9, 1e-4), (5, 1e-2), (0, 1.0))  # from this p on, a start is singular below this share of the floors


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
    if n <= _ALL_REFINED_UP_TO:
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
    groups = [drawn[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]
    for group in groups:
        group.sort()
    source, each = Source(stream, _NO_COMBINATION), max(starts // len(sizes), 1)
    fits = _search([data.rows(group) for group in groups], int(sizes[0] * (h / n)), each, source)
    return _fits(_refine(data.rows(drawn), int(len(drawn) * (h / n)), START_STEPS, fits))


def _search(groups: list[Rows], size: int, starts: int, source: Source) -> Doubles:
    """The best fits of each group in turn, from that many starts of the source."""
    sizes, p = [len(group.by_row) for group in groups], len(groups[0].floors)
    start_floors = groups[0].floors * next(share for least, share in _START_FLOORS if p >= least)

    def try_piece(piece: Piece, source: Source) -> Best:
        work = workspace(sizes[piece.group], p)
        best, scratch = _empty_best(work), np.empty_like(work.members)
        try_starts(groups[piece.group], size, piece.starts, source, start_floors, scratch, work, best)
        return best

    cost = START_STEPS * sizes[0] * step_cost(p) / 2  # half, so that guessing is cheap beside a piece
    found: dict[int, Best] = {}
    for piece, best in in_stream_order(try_piece, sizes, p, starts, source, cost):
        if found.setdefault(piece.group, best) is not best:
            merge(best, found[piece.group])
    return np.concatenate([_fits(best) for best in found.values()])


def _refine(rows: Rows, size: int, steps: int, fits: Doubles) -> Best:
    """Step from each of the fits, and keep the best outcomes."""
    n, p = len(rows.by_row), len(rows.floors)

    def refine_piece(span: tuple[int, int]) -> Best:
        work = workspace(n, p)
        best = _empty_best(work)
        refine(rows, size, steps, fits[span[0] : span[1]], work, best)
        return best

    best, *others = threads.run(refine_piece, threads.spans(len(fits), min(steps, 10) * n * step_cost(p)))
    for other in others:
        merge(other, best)
    return best


def _empty_best(work: Work) -> Best:
    return Best(
        np.full(_KEPT, np.inf),
        np.arange(_KEPT, dtype=np.int32),
        np.empty((_KEPT, *work.fit.shape)),
        np.zeros((_KEPT, len(work.members)), work.members.dtype),
    )


def _fits(best: Best) -> Doubles:
    return best.fits[best.order[best.log_determinants < np.inf]]
