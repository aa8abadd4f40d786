"""The cases of a comparison, and its two sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.methods.user import Choices, user_method
from harness.methods.user.python_function import Target
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.sides import Candidate, LiveR, Ours
from harness.sides.recording import RecordedR, check_recordable, reference_side
from harness.userdata.plan import plan_cases, usual_estimators
from harness.userdata.saved import saved_trial
from harness.userdata.sources import Source
from r_bridge import RChoice


class Setup(NamedTuple):
    """`reference` is None when Python fits alone."""

    cases: list[Case]
    candidate: Side
    reference: Side | None


@dataclass(frozen=True)
class Request:
    """What was asked of `compare`, under the names of its parameters."""

    estimators: Sequence[str]
    options: Mapping[str, Any]
    seed: int
    candidate: Target | None
    reference: str | None
    choices: Choices | None
    python_only: bool
    r: RChoice | None
    record: str | Path | None
    recording: str | Path | None
    time_limit: float
    python_options: Mapping[str, Any]
    r_options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.reference and (self.estimators or not self.candidate or self.python_only):
            raise UsageError("--reference needs --candidate, and takes neither --estimator nor --python-only.")
        if (self.choices or self.python_options or self.r_options) and not self.reference:
            raise UsageError("Choices and options for one side are for a reference of your own.")
        if sum(map(bool, (self.record, self.recording, self.python_only))) > 1:
            raise UsageError("Give only one of --record, --recording and --python-only.")
        if self.record:
            check_recordable(Path(self.record))

    def set_up(self, source: Source) -> Setup:
        """Check all that can be checked before any fit."""
        data = Dataset(source.table.name, source.table.values)
        if source.fit:
            if any((self.estimators, self.options, self.candidate, self.record, self.recording, self.python_only)):
                raise UsageError("A saved fit is checked as it is: leave out the options that choose what to run.")
            case, replay, saved = saved_trial(source.fit, data)
            return Setup([case], replay, saved)
        cases = self._cases(data)
        return Setup(cases, self._candidate_side(cases), self._reference_side(cases, data))

    def _cases(self, data: Dataset) -> list[Case]:
        if self.candidate and self.reference:
            pair = user_method(self.candidate, self.reference, self.choices, self.python_options, list(self.r_options))
            options = {**self.options, **self.r_options}
            return [Case(pair.name, pair, pair.r_function, data, options, self.seed, self.time_limit)]
        usual = [Candidate(self.candidate).method.name] if self.candidate else usual_estimators(data.values)
        return plan_cases(data, self.estimators or usual, self.options, self.seed, self.time_limit)

    def _candidate_side(self, cases: list[Case]) -> Side:
        if not self.candidate:
            return Ours()
        side = Candidate(self.candidate, {name for case in cases for name in case.options}, self.time_limit)
        side.check()
        return side

    def _reference_side(self, cases: list[Case], data: Dataset) -> LiveR | RecordedR | None:
        if self.python_only:
            return None
        side = reference_side([case.method for case in cases], self.r, self.recording)
        if isinstance(side, RecordedR):
            side.check_data(data)
        else:
            side.choice.prepare()
        return side
