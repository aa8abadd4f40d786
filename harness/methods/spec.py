"""The base of our own methods' specs. A spec says how to call a method, on which cases, and what confirms it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from harness.evidence import implied as rules
from harness.evidence.base import Evidence
from harness.evidence.equivalents import Equivalent, of_twin, without_collinearity
from harness.evidence.equivariance import derived_twins
from harness.evidence.exact_fits import hyperplane_fields
from harness.evidence.invariants import broken_property, without_rounded_variances
from harness.evidence.known import KnownDifference
from harness.evidence.reduced import AS_GIVEN, PART, all_tied, fits_the_rounding, unapplied_rule
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.model.case import Case, Dataset
from harness.model.fields import STREAM, Fields
from harness.model.guarantees import Guarantees, LevelGuarantees, RuleGuarantees
from harness.model.method import Gives, Method, Options
from harness.model.samples import Samples
from harness.model.trial import Trial
from py_estimators import Estimate


class Cases(Method):
    """Where the suite and `compare` use a method.

    Attributes
    ----------
    other_names
        Of other libraries' functions and classes for it.
    widest_table
        The most columns of an R data set on which the suite tries it, to spare R's time.
    is_default
        Whether a candidate is taken to be this method when nothing says which it is.
    usual_on
        The data on which `compare` runs it unasked: "tall", "wide" or both.
    usual_options
        The options that `compare` gives it unasked.
    """

    other_names: tuple[str, ...] = ()
    widest_table: float = 25
    is_default = False
    usual_on: tuple[str, ...] = ()
    usual_options: Mapping[str, Any] = {}

    def case(
        self, data: Dataset, options: Options | None = None, seed: int = 1, reference: str = "", **more: Any
    ) -> Case:
        """A case against the reference of this name, or against the default one."""
        chosen = self.reference(reference) if reference else self.references[0]
        return Case.named(self, chosen, data, chosen.options | (options or {}), seed, **more)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        """Its cases in the suite, beyond those that its references list."""
        yield from ()


class Spec(Cases, Evidence):
    """One of our methods, with the evidence that holds for any estimator. A spec overrides what differs.

    Attributes
    ----------
    is_scale_equivariant
        Whether each column may have its own unit. If not, the answer follows only a unit common to all.
    guarantees
        What it promises on data whose truth is known.
    """

    main_fields: tuple[str, ...] = ("center", "covariance")
    reference_is_definition = False
    known_differences: tuple[KnownDifference, ...] = (ROUNDING_DECIDES,)
    is_scale_equivariant = True
    guarantees: Guarantees | RuleGuarantees | LevelGuarantees | None = None

    def is_affine_equivariant(self, options: Options) -> bool:
        """Whether its answer follows any linear map of the columns, seed for seed."""
        return False

    def final_factor(self, case: Case, fields: Fields) -> float | None:
        """What the covariance of the rows of weight 1 is multiplied by, where the other fields tell."""
        return None

    def keywords(self, seed: Any, options: Options) -> dict[str, Any]:
        keywords = super().keywords(seed, options)
        if keywords.pop(AS_GIVEN, False) and not keywords.get("as_r"):
            keywords["as_r"] = ["tied_columns", "group"]
        return keywords

    def read(self, result: Any, X: np.ndarray) -> Fields:
        """The fields of a result, with what it makes of a few of the rows when they are given as new ones."""
        fields = super().read(result, X)
        new = X[rules.probed_rows(X)]
        if isinstance(result, Estimate):
            fields["new_distances"] = result.mahalanobis(new)
            fields["new_contributions"] = result.contributions(new)
            fields |= hyperplane_fields(result.exact_fit)
        return fields

    def aligned(self, trial: Trial) -> Trial:
        if not (fields := trial.reference_fields):
            return trial
        if fields.get("exact_fit"):
            fields = without_rounded_variances(fields, trial.case.data.values)
        if trial.case.data.name.endswith(PART):  # where a smaller problem leaves the stream is no part of the answer
            fields = {name: value for name, value in fields.items() if name != STREAM}
        return replace(trial, reference_outcome=replace(trial.reference_outcome, fields=fields))

    @property
    def _leaves_out_columns(self) -> bool:
        return any(departure.rule == "tied_columns" for departure in self.departures)

    def obstacles(self, trial: Trial) -> Iterator[str]:
        answer = trial.reference_fields
        has_answer = answer and not answer.get("exact_fit") and not broken_property(answer, trial.case)
        if has_answer and self._leaves_out_columns:
            yield from all_tied(trial)
        yield from fits_the_rounding(trial)

    def objections(self, trial: Trial) -> Iterator[str]:
        """Any candidate must give the main result, and ours all that R does."""
        offered = trial.candidate_fields
        if lacking := [name for name in self.main_fields if name not in offered]:
            yield f"The candidate does not give {' or '.join(lacking)}, the main result of this method."
        lacking = [name for name in trial.reference_fields if name not in offered and name != STREAM]
        if lacking and trial.candidate.is_ours:
            yield f"Our answer lacks {', '.join(lacking)}, which R gives."
        if self._leaves_out_columns:
            yield from unapplied_rule(trial)

    def implied(self, case: Case, fields: Fields) -> Fields:
        found = rules.of_any_answer(case, fields)
        if self.gives is Gives.SCATTER:
            return found | rules.of_scatter(case, fields, self.final_factor(case, fields))
        if self.gives is Gives.COMPONENTS:
            return found | rules.of_components(case, fields)
        return found

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        """The case's own twin; or else plain units, nearer outliers and uncorrelated columns, as the data call for."""
        case, answer = trial.case, trial.candidate_fields
        if case.twin:
            yield of_twin(case, case.twin, answer)
        elif self.gives is not Gives.OTHER and case.data.call.is_one_matrix:
            yield from (of_twin(case, twin, answer) for twin in derived_twins(case, self.is_scale_equivariant))
            if self.is_affine_equivariant(case.options):
                yield from without_collinearity(case, answer)
