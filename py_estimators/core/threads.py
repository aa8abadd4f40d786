"""Spreading one fit over threads.

Work is cut into pieces by its size alone, so results do not depend on the thread count.
"""

import contextlib
import functools
import operator
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from py_estimators.core.errors import check_integer
from py_estimators.kernels.buffers import scratch_rows
from py_estimators.kernels.jit import Compiled

Item = TypeVar("Item")
Result = TypeVar("Result")
Span = tuple[int, int]  # start and stop

PIECE = 250_000  # work worth handing to another thread; costs are rough nanoseconds
_MANY_FITS, _TRIAL_FITS = 16, 4
_LONG_FIT = 5e-3  # seconds
_FEW_A_THREAD = 3
_MOST_THREADS = 1024
_SHARED_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")  # joblib sets these in its workers

_chosen: int | None = None
_in_task = threading.local()


def set_threads(count: int | None) -> None:
    """Set how many threads a fit may use. The count never changes a result.

    Parameters
    ----------
    count : int or None
        None restores the default: the variable ``ROBCONFORM_THREADS``, or else every core, up to the limits in
        ``OMP_NUM_THREADS`` and ``NUMBA_NUM_THREADS``.

    Examples
    --------
    >>> set_threads(2)
    >>> get_threads()
    2
    >>> set_threads(None)
    """
    global _chosen
    _chosen = None if count is None else check_integer("the thread count", count, 1, _MOST_THREADS)


def get_threads() -> int:
    """Tell how many threads a fit may use.

    Returns
    -------
    int
        The count that `set_threads` chose, or its default.
    """
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("ROBCONFORM_THREADS"):
        return check_integer("ROBCONFORM_THREADS", int(text) if text.isdecimal() else text, 1, _MOST_THREADS)
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for name in _SHARED_LIMITS:
        limit = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP allows a list, the outermost level first
        if limit.isdecimal() and int(limit) > 0:
            threads = min(threads, int(limit))
    return threads


def free_threads() -> int:
    """How many threads `run` would use from here. A task that is itself one of several gets no helpers."""
    return 1 if getattr(_in_task, "now", False) else get_threads()


def piece_size(count: int, cost: float, multiple: int = 1) -> int:
    """How many of `count` items make a piece, given the cost of one."""
    pieces = int(count * cost // PIECE)
    return count if pieces < 2 else -(-count // (pieces + pieces % 2) // multiple) * multiple


@functools.lru_cache(maxsize=256)
def spans(count: int, cost: float, multiple: int = 1) -> tuple[Span, ...]:
    """Cut range(count) into (start, stop) pieces of even size."""
    if (size := piece_size(count, cost, multiple)) == count:
        return ((0, count),)
    return tuple((start, min(start + size, count)) for start in range(0, count, size))


def split(rows: np.ndarray, cost: float) -> list[np.ndarray]:
    """An array in pieces, given the cost of a row."""
    if len(rows) * cost < PIECE:
        return [rows]
    return [rows[start:stop] for start, stop in spans(len(rows), cost)]


def in_pieces(kernel: Compiled, pieces: Sequence[Span], scratch: tuple[int, int] | None, *arguments: object) -> None:
    """Call a kernel with each piece's start and stop, any `scratch_rows` of that shape, and the arguments."""
    if len(pieces) == 1:
        start, stop = pieces[0]
        if scratch is None:
            kernel(start, stop, *arguments)
        else:
            kernel(start, stop, scratch_rows(*scratch), *arguments)
    elif scratch is None:
        run(lambda piece: kernel(*piece, *arguments), pieces)
    else:
        rows = once_a_thread(lambda: scratch_rows(*scratch))
        run(lambda piece: kernel(*piece, rows(), *arguments), pieces)


def run(task: Callable[[Item], Result], items: Sequence[Item], cost: float = PIECE) -> list[Result]:
    """`task` of each item, on several threads if an item costs enough and this is not already such a task."""
    if len(items) == 1:
        return [task(items[0])]
    if not items or cost < PIECE or (threads := free_threads()) == 1:
        return [task(item) for item in items]
    count = min(threads, len(items))
    shares, results = _shares(len(items), count), {}

    def work(own: int) -> None:
        _in_task.now = True
        try:
            for position in _taken(shares, own):
                results[position] = task(items[position])
        finally:
            _in_task.now = False
            for share in shares:  # an error or Ctrl-C stops the other threads too
                share.clear()

    helpers = []
    with contextlib.suppress(RuntimeError):  # once the main thread has ended, a pool takes no more work
        for own in range(1, count):
            helpers.append(_pool(os.getpid(), threads - 1).submit(work, own))
    work(0)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(items))]


def run_fits(fit: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`run` for whole fits. Threads only wait for each other in fits that are mostly Python, so a trial decides."""
    if len(items) < _MANY_FITS:
        return run(fit, items)
    results = [fit(items[0])]  # this one may load compiled code

    def seconds_each(count: int, cost: float) -> float:
        some, started = items[len(results) : len(results) + count], time.perf_counter()
        results.extend(run(fit, some, cost))
        return (time.perf_counter() - started) / len(some)

    in_turn, together = seconds_each(_TRIAL_FITS, 0.0), max(_TRIAL_FITS * get_threads(), len(items) // 10)
    threads_pay = in_turn > _LONG_FIT or seconds_each(together, PIECE) < in_turn
    return results + run(fit, items[len(results) :], PIECE if threads_pay else 0.0)


def _shares(items: int, threads: int) -> list[deque[int]]:
    """Each thread's first items. A few are dealt in turn, since their costs may fall from first to last.

    Many are cut into stretches, so that no two threads wait for one page of fresh memory.
    """
    if items <= _FEW_A_THREAD * threads:
        return [deque(range(i, items, threads)) for i in range(threads)]
    return [deque(range(items * i // threads, items * (i + 1) // threads)) for i in range(threads)]


def _taken(shares: list[deque[int]], own: int) -> Iterator[int]:
    """Empty one share from its front, then the others from their backs."""
    for take in (shares[own].popleft, *(share.pop for share in shares[own + 1 :] + shares[:own])):
        with contextlib.suppress(IndexError):
            while True:
                yield take()


@functools.lru_cache(maxsize=1)
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """The helping threads. A forked process has none of its parent's, so it gets its own."""
    return ThreadPoolExecutor(size, "robconform")


def gather(task: Callable[[Item], np.ndarray], items: Sequence[Item], axis: int = 0) -> np.ndarray:
    """`run`, with the resulting arrays joined."""
    return task(items[0]) if len(items) == 1 else np.concatenate(run(task, items), axis)


def add_up(task: Callable[..., np.ndarray], items: Sequence[Item], *arguments: object) -> np.ndarray:
    """The sum, in order, of `task` of each item and the arguments."""
    if len(items) == 1:
        return task(items[0], *arguments)
    return functools.reduce(operator.iadd, run(lambda item: task(item, *arguments), items))


def once_a_thread(make: Callable[[], Result]) -> Callable[[], Result]:
    """For scratch space that the pieces of one job share: fresh memory is slow to touch."""
    made: dict[int, Result] = {}

    def get() -> Result:
        if (thread := threading.get_ident()) not in made:
            made[thread] = make()
        return made[thread]

    return get
