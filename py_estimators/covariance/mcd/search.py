"""FAST-MCD (Rousseeuw and Van Driessen, 1999), drawing from R's random stream in R's order."""

import math
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import hyperplane_as_in_r
from py_estimators.core.scatter import Scatter
from py_estimators.core.stack import Stack
from py_estimators.core.standardized import Booleans, Standardized, step_cost
from py_estimators.covariance.mcd.starts import Piece, in_stream_order
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.concentration import Rows, Work, as_booleans, workspace
from py_estimators.kernels.search import START_STEPS, Best, Source, merge, refine, room_for, try_starts
from py_estimators.kernels.stacks import search_each
from py_estimators.kernels.stream import Stream, draw_without_replacement

MAX_STARTS = 100_000_000
_KEPT = 10
_NO_COMBINATION = np.empty(0, np.int32)

# These thresholds, and the limit on steps in `fast_mcd`, are there only to reproduce R.
_EXHAUSTIVE_UP_TO = {2: 22, 3: 17, 4: 15, 5: 14}  # p: the n up to which every start is tried
_ALL_REFINED_UP_TO = 5000  # with more rows, only the best fit is refined
_START_FLOORS = ((9, 1e-4), (5, 1e-2), (0, 1.0))  # from this p on, a start is singular below this share of the floors


class _Plan(NamedTuple):
    """`starts` starts from the source in each group of rows, for subsets of `size` rows."""

    groups: list[Rows]
    size: int
    starts: int
    source: Source
    union: Integers | None = None  # the groups' rows, on which their best fits are refined


class Draws:
    """The random searches of one call to `mcd`. Each starts from the same seed.

    A stream that the caller shares ends where R's does, and R makes only the first of them, on the data as given.
    """

    def __init__(self, stream: Stream, is_shared: bool, nsamp: int | str, group_size: int, max_groups: int) -> None:
        self._initial, self._nsamp, self._groups = stream.copy(), nsamp, (group_size, max_groups)
        self._shared = stream if is_shared and isinstance(nsamp, int) else None

    def search(self, data: Standardized, h: int) -> Booleans:
        stream = self._initial.copy()
        rows = fast_mcd(data, h, self._nsamp, stream, *self._groups)
        if self._shared is not None:
            if Scatter.of_rows_as_in_r(data, rows).hyperplanes:
                _draw_until_exact_fit(data, h, self._nsamp, self._shared, *self._groups)
            else:
                self._shared[:] = stream
        self._shared = None
        return rows

    def skip(self, data: Standardized, h: int, r_searches: bool) -> None:
        """The subset is known without a search. If that is for a tied column, R has drawn its groups by then."""
        if self._shared is not None and r_searches:
            _plan(data, h, self._nsamp, self._shared, *self._groups)
        self._shared = None


def _count_subsets(n: int, p: int) -> int:
    """How many subsets of p + 1 rows there are, if that is within the limit."""
    if (subsets := math.comb(n, p + 1)) > MAX_STARTS:
        raise InputError(
            f'nsamp="exact" would try about 10^{math.log10(subsets):.0f} starts for n = {n} and p = {p}, '
            f'and the limit is {MAX_STARTS:,}: give a number of starts, or "deterministic"'
        )
    return subsets


def fast_mcd(
    data: Standardized, h: int, nsamp: int | str, stream: Stream, group_size: int, max_groups: int
) -> Booleans:
    """The h rows of least determinant that the search finds. `nsamp` is a number of starts, or "exact"."""
    n, p = data.n, data.p
    plan = _plan(data, h, nsamp, stream, group_size, max_groups)
    steps = 100 if n * p <= 100_000 else max(12 - math.ceil(n * p / 100_000), 1)
    if isinstance(data, Stack):
        return _search_stack(plan, steps)
    fits = _search(plan)
    if plan.union is not None:
        fits = _fits(_refine(data.rows(plan.union), int(len(plan.union) * (h / n)), START_STEPS, fits))
    if n <= _ALL_REFINED_UP_TO:
        best = _refine(data.rows() if plan.union is not None else plan.groups[0], h, steps, fits)
        return as_booleans(best.members[best.order[0]], n)
    # Only one fit goes on, so its last step needs no determinant.
    fit = _fits(_refine(data.rows(), h, steps - 1, fits[:1]))[0] if steps > 1 else fits[0]
    return data.nearest(data.distances(fit), h)


def _draw_until_exact_fit(
    data: Standardized, h: int, nsamp: int | str, stream: Stream, group_size: int, max_groups: int
) -> None:
    """Advance the stream as R does on an exact fit: it stops at the first start that leads to one.

    If all the rows lie on the hyperplane, R draws its groups but no start.
    """
    plan = _plan(data, h, nsamp, stream, group_size, max_groups)
    if len(plan.source.combination) or hyperplane_as_in_r(data, np.ones(data.n, bool)):
        return
    for group in range(len(plan.groups)):
        for _ in range(plan.starts):
            best = _try_piece(plan, Piece(group, 1), plan.source)
            if best.log_determinants[0] == -np.inf:
                nearest = data.nearest(data.distances(_fits(best)[0]), h)
                if hyperplane_as_in_r(data, nearest):
                    return


def _plan(data: Standardized, h: int, nsamp: int | str, stream: Stream, group_size: int, max_groups: int) -> _Plan:
    """Decide where to try which starts. Many rows are drawn into disjoint random groups."""
    n, p, source = data.n, data.p, Source(stream, _NO_COMBINATION)
    if int(group_size * (h / n)) <= p:  # every subset of such a group would be singular
        group_size = 5 * p
    count = n // group_size
    if isinstance(nsamp, str) or (count < 2 and n <= _EXHAUSTIVE_UP_TO.get(p, 0)):
        return _Plan([data.rows()], h, _count_subsets(n, p), Source(stream, np.arange(p + 1, dtype=np.int32)))
    if count < 2:
        return _Plan([data.rows()], h, nsamp, source)
    sizes = [group_size] * max_groups if count >= max_groups else [(n + i) // count for i in range(count)]
    drawn = np.empty(sum(sizes), np.int32)
    draw_without_replacement(stream, np.zeros(n + 1, np.int32), drawn)
    groups = [drawn[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]
    for group in groups:
        group.sort()
    size, starts = int(sizes[0] * (h / n)), max(nsamp // len(sizes), 1)
    return _Plan([data.rows(group) for group in groups], size, starts, source, drawn)


def _search(plan: _Plan) -> Doubles:
    """The best fits of each group in turn."""
    sizes, p = [len(group.by_row) for group in plan.groups], len(plan.groups[0].floors)
    cost = START_STEPS * sizes[0] * step_cost(p) / 2  # half, so that guessing is cheap beside a piece
    if len(sizes) == 1 and threads.piece_size(plan.starts, cost) == plan.starts:
        return _fits(_try_piece(plan, Piece(0, plan.starts), plan.source))
    found: dict[int, Best] = {}
    for piece, best in in_stream_order(partial(_try_piece, plan), sizes, p, plan.starts, plan.source, cost):
        if found.setdefault(piece.group, best) is not best:
            merge(best, found[piece.group])
    return np.concatenate([_fits(best) for best in found.values()])


def _try_piece(plan: _Plan, piece: Piece, source: Source) -> Best:
    rows = plan.groups[piece.group]
    n, p = len(rows.by_row), len(rows.floors)
    work = workspace(n, p)
    best = _empty_best(work)
    try_starts(rows, plan.size, piece.starts, source, _floor_share(p), room_for(n, p), work, best)
    return best


def _floor_share(p: int) -> float:
    return next(share for least, share in _START_FLOORS if p >= least)


def _search_stack(plan: _Plan, steps: int) -> Booleans:
    """The best subset of each table. Their rows are too few to be drawn into groups."""
    (stack,) = plan.groups
    n, (count, p) = len(stack.by_row), stack.floors.shape
    work, chosen = workspace(n, p), np.empty((count, n), bool)
    best, source = _empty_best(work), plan.source
    scratch = Source(source.stream.copy(), source.combination.copy()), room_for(n, p), work, best, best.fits.copy()
    search_each(stack, plan.size, plan.starts, source, _floor_share(p), steps, scratch, chosen)
    return chosen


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
        np.empty(_KEPT),
        np.empty(_KEPT, np.int32),
        np.empty((_KEPT, *work.fit.shape)),
        np.empty((_KEPT, len(work.members)), work.members.dtype),
    )


def _fits(best: Best) -> Doubles:
    return best.fits.take(best.order[: best.log_determinants.searchsorted(np.inf)], axis=0)
