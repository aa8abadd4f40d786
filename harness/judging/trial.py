"""A case with both sides' outcomes, and the means to ask either side more."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.methods.catalogue import ESTIMATORS, inner_estimator
from harness.model.case import Case
from harness.model.differences import Difference, compare_fields, failing
from harness.model.fields import Fields
from harness.model.outcome import Outcome, RSide, Side
from harness.model.tolerances import Tolerance, magnified


@dataclass(frozen=True)
class Trial:
    case: Case
    candidate: Side
    reference: RSide
    ours: Outcome
    theirs: Outcome

    @classmethod
    def run(cls, case: Case, candidate: Side, reference: RSide) -> "Trial":
        ours = candidate.run(case)
        return cls(
            case, candidate, reference, ours, Outcome() if ours.failure == "unsupported" else reference.run(case)
        )

    @property
    def tolerance(self) -> Tolerance:
        base = ESTIMATORS[self.case.estimator].tolerance(self.case.options)
        spreads = self.their_fields.get("value", 0.0)
        if np.ndim(spreads) != 1:
            return base
        with np.errstate(all="ignore"):  # a scale comes without the centre that the offset is read from
            return max(base, magnified(np.max(np.abs(np.median(self.case.data.values, axis=0)) / spreads), "offset"))

    @property
    def our_fields(self) -> Fields:
        return self.ours.fields or {}

    @property
    def their_fields(self) -> Fields:
        return self.theirs.fields or {}

    @cached_property
    def differences(self) -> list[Difference]:
        return compare_fields(self.our_fields, self.their_fields, self.tolerance)

    @property
    def failing(self) -> list[Difference]:
        return failing(self.differences)

    @property
    def agrees(self) -> bool:
        return bool(self.differences) and not self.failing

    @property
    def fitted_by(self) -> str:
        return inner_estimator(self.case.estimator, self.case.options)[0]

    def option(self, name: str, default: Any = None) -> Any:
        return inner_estimator(self.case.estimator, self.case.options)[1].get(name, default)

    def case_with(self, **options: Any) -> Case:
        """The case with more options for the estimator that does the fitting."""
        if self.case.estimator == "pca":
            options = {"estimator_options": self.case.options.get("estimator_options", {}) | options}
        return replace(self.case, options=self.case.options | options, witness_of=None)

    def inner(self) -> "Trial":
        """For a PCA, the trial of the estimator inside it."""
        name, options = inner_estimator(self.case.estimator, self.case.options)
        case = replace(self.case, estimator=name, reference=ESTIMATORS[name].references[0].name, options=dict(options))
        return Trial.run(case, self.candidate, self.reference)

    def with_our_options(self, **options: Any) -> "Trial":
        """Run the candidate again with more options, against the same answer of R."""
        case = self.case_with(**options)
        return replace(self, case=case, ours=self.candidate.run(case))

    def from_our_estimate(self, inner: "Trial") -> "Trial":
        """For a PCA, ask R for its PCA of the candidate's centre and covariance."""
        estimate = {name: inner.our_fields[name] for name in ("center", "covariance")}
        case = replace(self.case, options=self.case.options | {"estimate": estimate})
        return replace(self, theirs=self.reference.run(case))
