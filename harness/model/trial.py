"""A case with both sides' outcomes, and the means to ask either side more."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.model.case import Case, Dataset
from harness.model.differences import Difference, compare_fields, failing
from harness.model.fields import Fields
from harness.model.outcome import Outcome, Side
from harness.model.tolerances import Tolerance

NUDGES = 24


@dataclass(frozen=True)
class Trial:
    """A case, its two sides, and what each made of it."""

    case: Case
    candidate: Side
    reference: Side
    candidate_outcome: Outcome
    reference_outcome: Outcome

    @classmethod
    def run(cls, case: Case, candidate: Side, reference: Side) -> "Trial":
        """Put the case to both sides."""
        outcome = candidate.run(case)
        is_needed = outcome.failure != "unsupported"
        return cls(case, candidate, reference, outcome, reference.run(case) if is_needed else Outcome())

    @property
    def candidate_fields(self) -> Fields:
        return self.candidate_outcome.fields or {}

    @property
    def reference_fields(self) -> Fields:
        return self.reference_outcome.fields or {}

    @cached_property
    def tolerance(self) -> Tolerance:
        return self.tolerance_given(self.reference_fields)

    def tolerance_given(self, expected: Fields) -> Tolerance:
        """The least tolerance, if this is the answer to be met."""
        return self.case.method.tolerance(self.case.data.values, self.case.options, expected)

    @cached_property
    def differences(self) -> list[Difference]:
        return self.compare(self.candidate_fields, self.reference_fields)

    @property
    def failing(self) -> list[Difference]:
        return failing(self.differences)

    @property
    def agrees(self) -> bool:
        return bool(self.differences) and not self.failing

    def compare(self, found: Fields, expected: Fields, tolerance: Tolerance | None = None) -> list[Difference]:
        """Compare any two answers to this case."""
        return compare_fields(found, expected, self.case.method.schema, tolerance or self.tolerance)

    def of(self, case: Case) -> "Trial":
        """Put another case to both sides."""
        return Trial.run(case, self.candidate, self.reference)

    def case_with(self, **options: Any) -> Case:
        """The case with more options."""
        return replace(self.case, options=self.case.options | options, witness_of=None)

    def with_candidate_options(self, **options: Any) -> "Trial":
        """Run the candidate again with more options, against the same answer of the reference."""
        case = self.case_with(**options)
        return replace(self, case=case, candidate_outcome=self.candidate.run(case))

    def nudged_answers(self, copies: int = NUDGES) -> Iterator[Fields]:
        """The reference's answers when each nonzero value moves by at most one unit in its last place.

        In every second copy, equal values stay equal.
        """
        data, time_limit = self.case.data, 3 + 10 * self.reference_outcome.seconds
        ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in data.values.T])
        for number in range(copies):
            steps = np.random.RandomState(number).randint(-1, 2, data.values.shape)  # NumPy keeps this stream fixed
            if number % 2:
                steps = np.take_along_axis(steps, ranks, axis=0)
            moved = data.values + steps * np.spacing(data.values) * (data.values != 0)
            nudged = Dataset(data.name, moved, **data.call.kwargs)
            outcome = self.reference.run(replace(self.case, data=nudged, time_limit=time_limit))
            if outcome.failure == "timeout":  # covMcd can hang on near ties
                return
            yield outcome.fields or {}
