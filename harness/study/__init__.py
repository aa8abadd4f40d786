"""Monte Carlo studies that run identically in Python and R. Start with `simulate`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.study.api import StudyResult, replay, simulate

__all__ = ["StudyResult", "replay", "simulate"]


def __getattr__(name: str) -> Any:
    """Import on demand: workers and the data generators need none of pandas, Matplotlib or the reports."""
    if name not in __all__:
        raise AttributeError(name)
    from harness.study import api

    return getattr(api, name)
