"""One answer often fits several sets of conventions. Across many cases, the set that fits the most is the true one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.evidence.replay import Convention
from harness.model.records import CaseRecord, Cause, Explanation

Choice = tuple[Any, ...]  # a value for each convention of a part


@dataclass(frozen=True)
class Part:
    """Consecutive steps of a replay, with every choice of their conventions that gives the candidate's answer."""

    conventions: tuple[Convention, ...]
    stages: tuple[str, ...]
    of_reference: Choice
    simplest: Choice
    fitting: frozenset[Choice]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(convention.name for convention in self.conventions)

    def with_effect(self, chosen: Choice) -> Choice:
        """The choice without those of its departures that change nothing in this case."""
        for place, usual in enumerate(self.of_reference):
            if (plainer := (*chosen[:place], usual, *chosen[place + 1 :])) in self.fitting:
                chosen = plainer
        return chosen

    def causes(self, chosen: Choice, rivals: frozenset[Choice]) -> Iterator[Cause]:
        """How a choice departs from the reference's. A departure that a rival choice does without is a guess."""
        for place, convention in enumerate(self.conventions):
            own, other = chosen[place], self.of_reference[place]
            if own != other:
                wordings = [convention.values.get(value, str(value)) for value in (own, other)]
                yield Cause(
                    code=convention.codes.get(own, convention.name),
                    stage=self.stages[place],
                    text=f"{convention.subject} is {wordings[0]}; in the reference, {wordings[1]}.",
                    remedy=f"{convention.subject} should be {wordings[1]}.",
                    is_guess=any(rival[place] != own for rival in rivals),
                )


@dataclass(frozen=True)
class Readings:
    """All that one case shows of a candidate: the causes that are no conventions, and the parts of its replay."""

    certain: tuple[Cause, ...]
    parts: tuple[Part, ...]

    def causes(self, shared: dict[tuple[str, ...], list[Choice]] | None = None) -> tuple[Cause, ...]:
        """The causes under the choices that most cases share, or else under the simplest that fit this one."""
        causes = list(self.certain)
        for part in self.parts:
            best = [choice for choice in (shared or {}).get(part.names, ()) if choice in part.fitting]
            if best:
                causes += part.causes(part.with_effect(best[0]), frozenset(best))
            else:
                causes += part.causes(part.simplest, part.fitting)
        return tuple(causes)


def reconcile(records: Sequence[CaseRecord]) -> None:
    """Restate each mismatch's causes by the conventions that explain the candidate in the most of its cases."""
    by_method: dict[str, list[CaseRecord]] = defaultdict(list)
    for record in records:
        if record.cause and record.cause.readings:
            by_method[record.estimator].append(record)
    for diagnosed in by_method.values():
        shared = _most_shared([record.cause for record in diagnosed if record.cause])
        for record in diagnosed:
            assert record.cause
            record.cause = record.cause.restated(causes=record.cause.readings.causes(shared))


def _most_shared(explanations: list[Explanation]) -> dict[tuple[str, ...], list[Choice]]:
    """For each part, the choices that fit the most cases: first the one that is most often also the simplest."""
    fits: dict[tuple[str, ...], Counter[Choice]] = defaultdict(Counter)
    votes: dict[tuple[str, ...], Counter[tuple[int, Any]]] = defaultdict(Counter)
    for explanation in explanations:
        for part in explanation.readings.parts:
            fits[part.names].update(part.fitting)
            votes[part.names].update(enumerate(part.simplest))
    shared = {}
    for names, counts in fits.items():
        most = max(counts.values())
        best = [choice for choice, count in counts.items() if count == most]
        shared[names] = sorted(
            best, key=lambda choice: (-sum(votes[names][v] for v in enumerate(choice)), repr(choice))
        )
    return shared
