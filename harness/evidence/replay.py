"""How a method's stages are replayed, with a switch for each known way to differ. Diagnoses search among these."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.model.fields import Fields
from harness.model.records import Cause

State = dict[str, Any]  # the fields computed so far, and what later steps need
Recipe = Mapping[str, Any]  # a value for each convention


@dataclass(frozen=True)
class Convention:
    """A point on which implementations differ. `values` maps each known choice to its wording, the usual one first."""

    name: str
    subject: str
    values: Mapping[Any, str]
    codes: Mapping[Any, str] = field(default_factory=dict)  # choices that are a well-known cause in their own right


@dataclass(frozen=True)
class Step:
    """One stage of a fit, computed from the state so far under a recipe."""

    stage: str
    conventions: tuple[Convention, ...]
    run: Callable[[State, Recipe], State]
    may_be_hidden: bool = False  # an answer can lack its fields, and then shows its choices only through the next step

    def choices(self, usual: Recipe) -> Iterator[tuple[int, Recipe]]:
        """Every way to take this step, with its number of departures from the usual."""
        names = [convention.name for convention in self.conventions]
        for values in itertools.product(*(dict.fromkeys([usual[c.name], *c.values]) for c in self.conventions)):
            choice = dict(zip(names, values, strict=True))
            yield sum(choice[name] != usual[name] for name in names), choice


class Stages:
    """A method's steps on one data set. `usual` has R's conventions, where they are not each one's first value."""

    def __init__(self, X: np.ndarray, steps: Sequence[Step], usual: Recipe) -> None:
        self.X, self.steps = X, steps
        self.usual = {c.name: next(iter(c.values)) for step in steps for c in step.conventions} | dict(usual)

    def starts(self, answer: Fields, reference: State | None) -> Iterator[tuple[int, State]]:
        """Where to begin replaying an answer, each with its number of departures. `reference` is that side's replay."""
        yield 0, {"X": self.X}

    def causes(self, candidate: State, reference: State) -> Iterator[Cause]:
        """How the two replays differ, beyond their conventions."""
        yield from ()
