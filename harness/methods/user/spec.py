"""The spec of a user's Python function, with the R function that defines its right answer."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from harness.evidence.base import Evidence
from harness.methods.user import python_function, unsteadiness
from harness.methods.user.choices import Choices
from harness.methods.user.pairing import Pairing, paired
from harness.methods.user.python_function import Invocation, Target, name_of
from harness.methods.user.r_function import RFunction
from harness.methods.user.results import fields_from_python
from harness.methods.user.slips import MISSING_FIELD, name_slips
from harness.model.calls import Call, python_name
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.fields import Field, Fields, Schema
from harness.model.method import Gives, Options
from harness.model.outcome import Outcome
from harness.model.records import Cause, Explanation
from harness.model.trial import Trial

REASONS = {
    "chosen": "You chose this tolerance.",
    "unsteady": f"R's own answer moves when the data change in their last bit: {unsteadiness.MARGIN} times that.",
}
NO_REFERENCE = RFunction("no R function", None)
_NAMED = 8


def user_method(
    candidate: Target,
    reference: str | None = None,
    choices: Choices | None = None,
    python_only: Mapping[str, Any] | None = None,
    r_only: Sequence[str] = (),
) -> "UserPair":
    """The spec of a user's function. Nothing is imported or run yet.

    Parameters
    ----------
    candidate : str or callable
        "MODULE:NAME", or the function itself. The spec can be pickled if this can.
    reference : str, optional
        "FILE.R:NAME" or "PACKAGE::NAME". Without one, no case is run against R.
    choices : Choices, optional
        How the two results are to be compared.
    python_only : mapping, optional
        Options that only Python gets.
    r_only : sequence of str
        The names of those of a case's options that only R gets.
    """
    if not isinstance(candidate, str) and not callable(candidate):
        raise UsageError(f"The candidate must be a function or a class, and {candidate!r} is neither.")
    r_function = RFunction.named(reference) if reference else NO_REFERENCE
    return UserPair(candidate, r_function, choices or Choices(), dict(python_only or {}), tuple(r_only))


@dataclass(eq=False)
class UserPair(Evidence):
    """Its schema is not known beforehand: `aligned` gives each trial a copy that describes the two answers in hand."""

    target: Target
    r_function: RFunction
    choices: Choices
    python_only: Options = field(default_factory=dict)
    adapter_options: tuple[str, ...] = ()  # those that only R gets
    fields: tuple[Field, ...] = ()
    pairing: Pairing = field(default_factory=Pairing)
    offered: Fields = field(default_factory=dict)  # the candidate's answer before it was paired

    gives = Gives.OTHER  # nothing is known of it, so no equivariance is presumed
    takes_wide_data = True
    reasons = REASONS

    def __post_init__(self) -> None:
        self.title = name_of(self.target)
        self.name = re.sub(r"[^\w.]", "", self.title.rpartition(":")[2])  # it names a folder
        self.references = (self.r_function,)
        self.remarks = tuple(self.choices.sentences())
        if self.python_only:
            self.remarks += (f"Only Python is given {Call(**self.python_only).text(repr)}.",)
        if self.adapter_options:
            self.remarks += (f"Only R is given {_some(self.adapter_options)}.",)
        if self.pairing.code:
            self.remarks += (f"Calls, formulas and functions are not compared: {_some(self.pairing.code)}.",)

    def case(self, data: Dataset, options: Options | None = None, seed: int = 1) -> Case:
        return Case.named(self, self.r_function, data, options or {}, seed)

    # Calling it

    @property
    def function(self) -> Callable[..., Any]:
        return python_function.load(self.target)

    @functools.cached_property
    def schema(self) -> Schema:
        return {each.name: each for each in self.fields}

    def is_random(self, options: Options) -> bool:
        return True  # R's function may draw, whatever the Python function asks for

    def python_options(self, options: Options) -> Options:
        options = super().python_options(options) | self.python_only
        return {python_name(name): value for name, value in options.items()}

    def fit(self, X: Any, seed: Any, options: Options) -> Any:
        return Invocation(self.target, Call(X), self.python_options(options), seed)()

    def read(self, result: Any, X: np.ndarray) -> Fields:
        return fields_from_python(result, self.choices.wanted())

    def read_alone(self, fields: Fields, X: np.ndarray) -> Fields:
        """A Python answer under the names that it would have in a comparison: `cov` is `covariance`."""
        return paired(fields, {}, self.choices, X.shape).candidate

    # Judging it

    def aligned(self, trial: Trial) -> Trial:
        trial = _without_empty_answers(self._paired(trial))
        method = trial.case.method
        assert isinstance(method, UserPair)
        if trial.agrees and getattr(trial.reference, "keeps_answers", False):
            unsteadiness.ask_in_advance(trial)
        if trial.failing and not any(method.objections(trial)):
            reread = partial(method._reread, trial)
            trial = unsteadiness.with_rounded_zeros_alike(trial, reread)
            trial = _with_tolerances(trial, unsteadiness.wider_tolerances(trial, reread))
        return trial

    def obstacles(self, trial: Trial) -> Iterator[str]:
        outcome = trial.reference_outcome
        if trial.candidate_fields and outcome.is_breakdown:
            yield f"R's arithmetic breaks down on these data: {outcome.message}"
        for option in outcome.unused_options:
            if option in self.adapter_options or python_name(option) in trial.candidate_outcome.unused_options:
                yield f"The option {option} does nothing: R never looks at it, and Python does not take it."
        if trial.agrees and (absent := self.choices.not_found(trial.reference_fields)):
            yield f"Neither side gives {_some(absent)}, which is to be compared."
        is_refused = trial.candidate_outcome.failure == "refused" and trial.reference_fields
        differs = is_refused or (trial.failing and not any(self.objections(trial)))
        if differs and unsteadiness.is_rounding_noise(trial, partial(self._reread, trial)):
            yield "R's own answer is rounding error: it changes when the data do in their last bit."

    def _reread(self, trial: Trial, outcome: Outcome) -> Fields:
        """Another answer of R's, under the names that the trial uses."""
        return paired(self.offered, outcome.fields or {}, self.choices, trial.case.data.values.shape).reference

    def _paired(self, trial: Trial) -> Trial:
        pairing = paired(trial.candidate_fields, trial.reference_fields, self.choices, trial.case.data.values.shape)
        method = replace(self, fields=pairing.fields, pairing=pairing, offered=trial.candidate_fields)
        candidate, reference = trial.candidate_outcome, trial.reference_outcome
        if candidate.fields is not None:
            candidate = replace(candidate, fields=pairing.candidate)
        if reference.fields is not None:
            reference = replace(reference, fields=pairing.reference)
        case = replace(trial.case, method=method)
        return replace(trial, case=case, candidate_outcome=candidate, reference_outcome=reference)

    def objections(self, trial: Trial) -> Iterator[str]:
        if causes := list(self._unlike_outcomes(trial)):
            yield " ".join([*(cause.text for cause in causes), *dict.fromkeys(cause.remedy for cause in causes)])

    def explain(self, trial: Trial) -> Explanation:
        causes = list(self._unlike_outcomes(trial))
        if trial.candidate_outcome.failure == "refused":
            text = f"R answers, but the candidate refuses: {trial.candidate_outcome.message}"
            causes.append(Cause(code="needless_refusal", stage="the start", text=text, remedy="Answer where R does."))
        found = name_slips(trial) if trial.failing else Explanation(first_stage=None, explained=True)
        ignored = [f"R never looks at {option}." for option in trial.reference_outcome.unused_options]
        return found.restated(causes=(*found.causes, *causes), notes=(*found.notes, *ignored))

    def _unlike_outcomes(self, trial: Trial) -> Iterator[Cause]:
        """How the two outcomes differ in other ways than their numbers."""
        found, expected = trial.candidate_outcome.fields, trial.reference_outcome.fields
        if found is not None and trial.reference_outcome.failure == "refused":
            text = f"R stops with “{trial.reference_outcome.message.strip(' .')}”, but the candidate answers."
            yield Cause(code="missing_refusal", stage="the start", text=text, remedy="Raise an error where R stops.")
        if found is None or expected is None:
            return
        lists = {
            "Only R gives {}.": [name for name in expected if name not in found],
            "Only Python gives {}.": [name for name in found if name not in expected],
            "The content of {} cannot be read.": self.pairing.unreadable,
        }
        if text := " ".join(words.format(_some(names)) for words, names in lists.items() if names):
            remedy = "Return each field on both sides, pair it, ignore it, or name the only ones to compare."
            yield Cause(code=MISSING_FIELD, stage="the start", text=text, remedy=remedy)
        if names := self.pairing.transposed:
            text = f"By its labels, {_some(names)} is transposed."
            yield Cause(code="transposed_labels", stage="the start", text=text, remedy="Label the axes as R does.")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _with_tolerances(trial: Trial, wider: dict[str, float]) -> Trial:
    method: Any = trial.case.method
    fields = (replace(f, tolerance=(wider[f.name], "unsteady")) if f.name in wider else f for f in method.fields)
    return replace(trial, case=replace(trial.case, method=replace(method, fields=tuple(fields))))


def _without_empty_answers(trial: Trial) -> Trial:
    """Where neither side has a usable number, both refuse, in whichever way each says so."""
    candidate, reference = trial.candidate_outcome, trial.reference_outcome
    has_stopped = reference.failure == "refused"
    if not has_stopped and not _has_no_number(trial.reference_fields):
        return trial
    is_broken = any(not np.isfinite(values).all() for values in _continuous(trial.candidate_fields))
    if has_stopped and is_broken:
        candidate = replace(candidate, fields=None, failure="refused", message="Its answer is not finite.")
    elif _has_no_number(trial.candidate_fields):
        candidate = replace(candidate, fields=None, failure="refused", message="Its answer has no finite number.")
    if candidate.failure == "refused" and not has_stopped:
        reference = replace(reference, fields=None, failure="refused", message="its answer has no finite number")
    return replace(trial, candidate_outcome=candidate, reference_outcome=reference)


def _continuous(fields: Fields) -> list[np.ndarray]:
    return [values for values in fields.values() if values.dtype.kind == "f" and values.size]


def _has_no_number(fields: Fields) -> bool:
    """Whether all of an answer is NaN."""
    return bool(fields) and all(v.dtype.kind == "f" and v.size and np.isnan(v).all() for v in fields.values())
