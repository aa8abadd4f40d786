"""Explain a mismatch: replay each side from the data, and name the conventions in which the two replays differ."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.judging.causes.search import Replay, search
from harness.model.case import Case
from harness.model.differences import Difference, compare_fields, failing, field_error
from harness.model.fields import Fields, Schema, Unit
from harness.model.records import Cause, Explanation
from harness.model.replay import Stages, State
from harness.model.tolerances import DEFAULT, Tolerance, tolerances_for

# A replay does its sums in another order than either side, so it is held to this and not to the case's own 1e-10.
REPLAY_TOLERANCE = DEFAULT._replace(value=1e-9)


def explain(case: Case, candidate: Fields, reference: Fields) -> Explanation:
    """Name the first stage that differs, and the known causes that remove the error once they are allowed for."""
    schema, tolerance = case.method.schema, case.method.tolerance(case, reference)
    failed = failing(compare_fields(candidate, reference, schema, tolerance))
    if not failed:
        return Explanation(first_stage=None)
    used = np.isfinite(case.data.values).all(axis=1)
    stages = case.method.stages(case.data.values[used], case.options, case.seed)
    found: dict[str, Any] = {"notes": tuple(_obstacles(case, stages, candidate, reference, failed))}
    if stages and not found["notes"]:
        with np.errstate(all="ignore"):
            diagnosis = _Diagnosis(stages, schema, max(tolerance, REPLAY_TOLERANCE))
            found = diagnosis.run(_on_rows(candidate, used, schema), _on_rows(reference, used, schema), failed)
            if not found.get("explained"):
                found["notes"] = (*found.get("notes", ()), *_hints(candidate, reference, failed))
    errors = dict.fromkeys(("error_before", "error_after"), _largest(failed))
    explanation = Explanation(first_stage=failed[0].field.stage, **errors | found)
    return explanation.model_copy(update={"summary": " ".join(explanation.findings)})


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
        replays = sorted(self._replays(candidate, baseline), key=lambda replay: self._rank(replay, baseline))
        readings = list(dict.fromkeys(tuple(self._causes(replay, baseline)) for replay in replays))
        if not readings or not readings[0]:
            return {}
        state = self._finish(replays[0])
        left = compare_fields(state, candidate, self.schema, self.tolerance)
        left += [difference for difference in failed if difference.name not in state]
        explained = replays[0].depth == len(self.steps) and all(difference.ok for difference in left)
        if not explained and not self._helps(left, failed):
            return {}
        others = [" ".join(cause.text for cause in causes if cause not in readings[0]) for causes in readings[1:]]
        notes = tuple(f"This would fit the fields offered equally well: {text}" for text in others[:2] if text)
        return {"causes": readings[0], "explained": explained, "error_after": _largest(left), "notes": notes}

    def _rank(self, replay: Replay, baseline: Replay) -> tuple[int, list[bool]]:
        """First the reading with the fewest choices to fit by chance, then the one that departs earliest."""
        conventions = [convention for step in self.steps for convention in step.conventions]
        departures = [c for c in conventions if replay.recipe[c.name] != baseline.recipe[c.name]]
        return math.prod(len(c.values) for c in departures), [c not in departures for c in conventions]

    @staticmethod
    def _helps(left: list[Difference], failed: list[Difference]) -> bool:
        """Whether some field that differed no longer does."""
        return bool({d.field for d in failed} - {d.field for d in left if not d.ok})

    def _replays(self, side: Fields, baseline: Replay | None) -> list[Replay]:
        state, usual = (baseline.state, baseline.recipe) if baseline else (None, self.stages.usual)
        starts = self.stages.starts(side, state)
        allowed = tolerances_for(side, self.schema, self.tolerance)

        def agrees(output: State) -> bool:
            return all(
                field_error(self.schema[name], output, side) <= allowed[name].value for name in output.keys() & side
            )

        return search(((cost, start | {"side": side}) for cost, start in starts), self.steps, usual, agrees)

    def _finish(self, replay: Replay) -> State:
        """The replay's state, with any steps that it could not reproduce taken as the reference takes them."""
        state = replay.state
        for step in self.steps[replay.depth :]:
            try:
                state = state | step.run(state, replay.recipe)
            except ValueError:
                break
        return state

    def _causes(self, replay: Replay, baseline: Replay) -> Iterator[Cause]:
        yield from self.stages.causes(replay.state, baseline.state)
        for step in self.steps:
            for convention in step.conventions:
                own, other = replay.recipe[convention.name], baseline.recipe[convention.name]
                if own != other:
                    code = convention.codes.get(own, convention.name)
                    own, other = (convention.values.get(value, str(value)) for value in (own, other))
                    text = f"{convention.subject} is {own}; in the reference, {other}."
                    yield Cause(code=code, stage=step.stage, text=text)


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
