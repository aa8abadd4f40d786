"""Holding back our own warnings.

`warnings.catch_warnings` changes the filters of the whole process, so two threads that use it can silence every later
warning. What is held here is held for one thread alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_holders: ContextVar[tuple[tuple[type[Warning], list[Warning]], ...]] = ContextVar("holders", default=())


@contextmanager
def holding_warnings(category: type[Warning] = Warning) -> Iterator[list[Warning]]:
    """Collect the warnings of this category that the thread would give."""
    held: list[Warning] = []
    token = _holders.set(((category, held), *_holders.get()))
    try:
        yield held
    finally:
        _holders.reset(token)


def was_held(warning: Warning) -> bool:
    """Hand a warning to the innermost holder of its category, if there is one."""
    for category, held in _holders.get():
        if isinstance(warning, category):
            held.append(warning)
            return True
    return False
