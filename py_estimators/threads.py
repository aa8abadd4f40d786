"""Spreading one fit over threads.

Work is cut into pieces by its size alone, so results do not depend on the thread count.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from .errors import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")

PIECE = 1_000_000  # work worth handing to another thread; costs are rough nanoseconds
_MOST_THREADS = 1024

_chosen: int | None = None
_in_pool = threading.local()


def set_threads(count: int | None) -> None:
    """Set how many threads a fit may use. None restores the default: ROBCONFORM_THREADS, or else every core."""
    global _chosen
    _chosen = None if count is None else check_integer("the thread count", count, 1, _MOST_THREADS)


def get_threads() -> int:
    """How many threads a fit may use."""
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("ROBCONFORM_THREADS"):
        return check_integer("ROBCONFORM_THREADS", int(text) if text.isdecimal() else text, 1, _MOST_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(count: int, cost: float, multiple: int = 1) -> list[tuple[int, int]]:
    """Cut range(count) into (start, stop) pieces of even size, given the cost of one item."""
    pieces = int(count * cost // PIECE)
    if pieces < 2:
        return [(0, count)]
    size = -(-count // (pieces + pieces % 2) // multiple) * multiple
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def run(task: Callable[[Item], Result], items: Sequence[Item], cost: float = PIECE) -> list[Result]:
    """`task` of each item, on several threads if an item costs enough and this is not already such a task."""
    if len(items) == 1 or cost < PIECE or hasattr(_in_pool, "yes") or (threads := get_threads()) == 1:
        return [task(item) for item in items]
    # The threads end with the call, which keeps forking safe.
    with ThreadPoolExecutor(min(threads, len(items)), initializer=setattr, initargs=(_in_pool, "yes", True)) as pool:
        return list(pool.map(task, items))


def gather(task: Callable[[Item], np.ndarray], items: Sequence[Item], axis: int = 0) -> np.ndarray:
    """`run`, with the resulting arrays joined."""
    return task(items[0]) if len(items) == 1 else np.concatenate(run(task, items), axis)
