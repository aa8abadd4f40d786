"""What the replays of all kinds of saved fit share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from harness.model.fields import Fields
from harness.userdata.saved.file import SavedFit


@dataclass(frozen=True)
class Replay:
    """A fit's numbers, worked out again.

    Attributes
    ----------
    confirms
        What is shown if they are the saved ones, as a clause.
    leaves_open
        What is not, as a clause. It is empty for a fit that is made again from the data alone.
    tolerances
        For the fields that need their own: the value and the key of its reason.
    """

    fields: Fields
    confirms: str
    leaves_open: str = ""
    notes: tuple[str, ...] = ()
    tolerances: Mapping[str, tuple[float, str]] = field(default_factory=dict)


Replayer = Callable[[SavedFit, Fields, np.ndarray], Replay]  # of the file's fit, its fields, and the data


class CannotReplayError(Exception):
    """The fit is of a method that we have, but no replay applies to it."""


def is_near(found: np.ndarray | float, expected: np.ndarray | float) -> bool:
    """Close enough to tell one setting from another. The judge then applies the real tolerance."""
    return np.shape(found) == np.shape(expected) and bool(np.allclose(found, expected, rtol=1e-7, atol=0))
