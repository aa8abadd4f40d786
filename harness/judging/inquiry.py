"""The facts of one trial, each worked out when a rule first asks for it. Nothing here gives a verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from harness.evidence.base import Evidence, evidence_of
from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.invariants import broken_property
from harness.judging.judgement import Judgement
from harness.judging.proof import Proof
from harness.model.fields import DEPARTURES
from harness.model.trial import Trial

DEEPEST = 4  # problems within problems, beyond which no further equivalent is tried


class Fault(NamedTuple):
    """What is wrong with R's outcome: its kind in a few words, and the evidence."""

    kind: str
    text: str


@dataclass(frozen=True)
class Inquiry:
    """A trial under judgement.

    Attributes
    ----------
    decide
        The judge, for the further problems on which this one's verdict rests.
    depth
        How many more problems may lie below this one.
    """

    trial: Trial
    decide: Callable[["Inquiry"], Judgement]
    depth: int = DEEPEST

    @property
    def evidence(self) -> Evidence:
        return evidence_of(self.trial.case)

    def judge_too(self, other: Trial) -> Judgement:
        """The verdict on a further problem. This is the only way back into the list of rules."""
        return self.decide(replace(self, trial=evidence_of(other.case).aligned(other), depth=self.depth - 1))

    @cached_property
    def no_answer(self) -> Fault | None:
        """Why R has no valid answer, if it has none."""
        outcome = self.trial.reference_outcome
        if outcome.failure == "refused":
            return Fault("stops with an error", f"R stops: “{outcome.message.strip(' .')}”.")
        if outcome.fields is None:
            return Fault("hangs or crashes", f"{outcome.message}.")
        if not self.evidence.reference_is_definition and (broken := broken_property(outcome.fields, self.trial.case)):
            return Fault("gives an impossible answer", f"R's {broken}.")
        return None

    @cached_property
    def departure(self) -> Departure | None:
        """The first of our stated rules that applies here. Any later one shows in the problem that it leads to."""
        trial, options = self.trial, self.trial.case.options
        asks_for_r = self.evidence.as_r(options) == options
        if not trial.candidate.is_ours or not trial.candidate_fields or (asks_for_r and not self.no_answer):
            return None
        recorded = trial.candidate_fields.get(DEPARTURES)  # a result that lists its departures must list this one
        listed = (each for each in self.evidence.departures if recorded is None or each.rule in recorded)
        return next((each for each in listed if any(each.equivalents(trial))), None)

    @cached_property
    def proofs(self) -> list[Proof]:
        """What the equivalent problems show, up to the first that accounts for the candidate's answer."""
        proofs = []
        for equivalent in self._equivalents():
            proofs.append(Proof.of(self.trial, equivalent, self.judge_too))
            if self._is_decisive(proofs[-1]):
                break
        return proofs

    @property
    def confirmations(self) -> list[Proof]:
        """The proof that accounts for the candidate's answer, or none."""
        return [proof for proof in self.proofs if self._is_decisive(proof)]

    @property
    def departures(self) -> tuple[str, ...]:
        """The rules by which a confirmed answer leaves R's: the method's own, or those of the estimator inside."""
        for proof in self.confirmations:
            if self.departure:
                recorded = map(str, self.trial.candidate_fields.get(DEPARTURES, ()))
                return tuple(dict.fromkeys([self.departure.rule, *recorded, *proof.there.departures]))
            return proof.inherited.departures
        return ()

    @cached_property
    def as_r(self) -> Judgement:
        """The verdict on the same case with `as_r=True`."""
        trial = self.trial
        options = self.evidence.as_r(trial.case.options)
        if trial.case.reference.independent:  # a package's answer does not depend on that option of ours
            return self.judge_too(trial.with_candidate_options(**options))
        return self.judge_too(trial.of(trial.case_with(**options)))

    def _equivalents(self) -> Iterator[Equivalent]:
        if self.departure:
            yield from (replace(each, is_binding=True) for each in self.departure.equivalents(self.trial))
        elif self.depth > 0 and not self.trial.agrees:
            yield from self.evidence.equivalents(self.trial)

    def _is_decisive(self, proof: Proof) -> bool:
        """It is not enough that the candidate's answer follows. Something must also account for R's being another."""
        return proof.holds and bool(self.departure or proof.accounts_for_r or (self.no_answer and not proof.premise))
