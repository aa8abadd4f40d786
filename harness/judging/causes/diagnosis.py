"""Explain a mismatch: replay each side from the data, and name the conventions in which the two replays differ."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from harness.evidence.base import evidence_of
from harness.evidence.replay import Stages, State
from harness.judging.causes.readings import Part, Readings
from harness.judging.causes.search import Replay, search, variations
from harness.model.case import Case
from harness.model.differences import Difference, compare_fields, failing, field_error
from harness.model.fields import STREAM, Fields, Schema, Unit
from harness.model.records import Explanation
from harness.model.tolerances import DEFAULT, Tolerance, tolerances_for

# A replay does its sums in another order than either side, so it is held to this and not to the case's own 1e-10.
REPLAY_TOLERANCE = DEFAULT._replace(value=1e-9)


def explain(case: Case, candidate: Fields, reference: Fields) -> Explanation:
    """Name the first stage that differs, and the known causes that remove the error once they are allowed for."""
    schema, tolerance = case.method.schema, case.method.tolerance(case.data.values, case.options, reference)
    failed = failing(compare_fields(candidate, reference, schema, tolerance))
    if not failed:
        return Explanation(first_stage=None)
    used = np.isfinite(case.data.values).all(axis=1)
    stages = evidence_of(case).stages(case.data.values[used], case.options, case.seed)
    found: dict[str, Any] = {"notes": tuple(_obstacles(case, stages, candidate, reference, failed))}
    if stages and not found["notes"]:
        with np.errstate(all="ignore"):
            diagnosis = _Diagnosis(stages, schema, max(tolerance, REPLAY_TOLERANCE))
            found = diagnosis.run(_on_rows(candidate, used, schema), _on_rows(reference, used, schema), failed)
            if not found.get("explained"):
                found["notes"] = (*found.get("notes", ()), *_hints(candidate, reference, failed))
    error = _largest(failed)
    return Explanation(first_stage=failed[0].field.stage, error_before=error, error_after=error).restated(**found)


class _Diagnosis:
    def __init__(self, stages: Stages, schema: Schema, tolerance: Tolerance) -> None:
        self.stages, self.steps, self.schema, self.tolerance = stages, stages.steps, schema, tolerance

    def run(self, candidate: Fields, reference: Fields, failed: list[Difference]) -> dict[str, Any]:
        """The fields of the explanation that the replays settle."""
        if reference.get("exact_fit"):
            return {"notes": ("The reference finds an exact fit (a singular covariance), so no cause was tested.",)}
        baseline = next(iter(self._replays(reference, None)), None)
        if baseline is None or baseline.depth < len(self.steps):
            return {"notes": ("The reference's own stages could not be replayed, so no cause was tested.",)}
        replays = self._replays(candidate, baseline)
        if not replays:
            return {}
        replay = min(replays, key=lambda replay: self._rank(replay, baseline))
        certain = tuple(self.stages.causes(replay.state, baseline.state))
        readings = Readings(certain, tuple(self._parts(replay, baseline, self._agreement_with(candidate))))
        state = self._finish(replay)
        left = compare_fields(state, candidate, self.schema, self.tolerance)
        left += [difference for difference in failed if difference.name not in (*state, STREAM)]
        explained = replay.depth == len(self.steps) and all(difference.ok for difference in left)
        if not readings.causes() or not (explained or self._helps(left, failed)):
            return {}
        return {
            "causes": readings.causes(),
            "readings": readings,
            "explained": explained,
            "error_after": _largest(left),
        }

    def _rank(self, replay: Replay, baseline: Replay) -> tuple[int, list[bool]]:
        """First the reading with the fewest choices to fit by chance, then the one that departs earliest."""
        conventions = [convention for step in self.steps for convention in step.conventions]
        departures = [c for c in conventions if replay.recipe[c.name] != baseline.recipe[c.name]]
        return math.prod(len(c.values) for c in departures), [c not in departures for c in conventions]

    @staticmethod
    def _helps(left: list[Difference], failed: list[Difference]) -> bool:
        """Whether some field that differed no longer does."""
        return bool({d.name for d in failed if d.name != STREAM} - {d.name for d in left if not d.ok})

    def _replays(self, side: Fields, baseline: Replay | None) -> list[Replay]:
        state, usual = (baseline.state, baseline.recipe) if baseline else (None, self.stages.usual)
        starts = self.stages.starts(side, state)
        begun = ((cost, start | {"side": side}) for cost, start in starts)
        return search(begun, self.steps, usual, self._agreement_with(side))

    def _agreement_with(self, side: Fields) -> Callable[[State], bool]:
        allowed = tolerances_for(side, self.schema, self.tolerance)

        def agrees(output: State) -> bool:
            shared = output.keys() & side.keys()
            return all(field_error(self.schema[name], output, side) <= allowed[name].value for name in shared)

        return agrees

    def _parts(self, replay: Replay, baseline: Replay, agrees: Callable[[State], bool]) -> Iterator[Part]:
        """The steps that the replay reproduces, cut after each one at which different choices can meet again."""
        steps = self.steps[: replay.depth]
        ends = [place + 1 for place, step in enumerate(steps) if not step.may_be_hidden or place + 1 == len(steps)]
        for start, stop in pairwise([0, *ends]):
            pairs = [(step.stage, convention) for step in steps[start:stop] for convention in step.conventions]
            if pairs:
                stages, conventions = zip(*pairs, strict=True)
                recipes = (baseline.recipe, replay.recipe, *variations(replay, steps, range(start, stop), agrees))
                of_reference, simplest, *others = (tuple(recipe[c.name] for c in conventions) for recipe in recipes)
                yield Part(conventions, stages, of_reference, simplest, frozenset([simplest, *others]))

    def _finish(self, replay: Replay) -> State:
        """The replay's state, with any steps that it could not reproduce taken as the reference takes them."""
        state = replay.state
        for step in self.steps[replay.depth :]:
            try:
                state = state | step.run(state, replay.recipe)
            except ValueError:
                break
        return state


def _obstacles(
    case: Case, stages: Stages | None, candidate: Fields, reference: Fields, failed: list[Difference]
) -> Iterator[str]:
    """Why no cause can be tested."""
    for name in (d.name for d in failed if d.field.unit is not Unit.ROWS):
        own, other = np.shape(candidate[name]), np.shape(reference[name])
        if own != other:
            yield f"The field {name} has the shape {own}; in the reference, {other}."
    if stages is None:
        advice = ": compare the estimator inside it" if case.method.inner(case.options) else ""
        yield f"No cause is tested for {case.method.name}{advice}."


def _on_rows(side: Fields, used: np.ndarray, schema: Schema) -> Fields:
    """The fields as they would be had the incomplete rows never been there."""
    if used.all():
        return side
    fields = {
        name: np.asarray(v)[used] if schema[name].is_per_row and np.shape(v) == used.shape else v
        for name, v in side.items()
    }
    if "subset" in side:
        fields["subset"] = np.searchsorted(np.flatnonzero(used), side["subset"])
    return fields


def _largest(differences: list[Difference]) -> float | None:
    error = float(np.max([difference.error for difference in differences], initial=0))
    return error if np.isfinite(error) else None


def _hints(candidate: Fields, reference: Fields, failed: list[Difference]) -> Iterator[str]:
    """Where no cause is known: a NaN, or a wrong factor, which leaves a matrix's shape alone."""
    if broken := [d.name for d in failed if np.isinf(d.error)]:
        yield f"There is a NaN or an infinity in: {', '.join(broken)}."
    for name in (d.name for d in failed if d.field.unit is Unit.SCATTER):
        ratio = np.trace(candidate[name]) / np.trace(reference[name])
        rescaled = compare_fields({name: candidate[name] / ratio}, {name: reference[name]}, tolerance=REPLAY_TOLERANCE)
        if all(difference.ok for difference in rescaled):
            yield f"The {name.replace('_', ' ')} is the reference's times {ratio:.10g}."
