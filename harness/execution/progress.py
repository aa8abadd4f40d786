"""The progress bar."""

from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

Item = TypeVar("Item")


def track(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """Pass the items through, showing the time left on standard error if that is a terminal."""
    console = Console(stderr=True)
    return progress.track(items, description, total, console=console, transient=True, disable=not console.is_terminal)
