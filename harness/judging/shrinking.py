"""Shrinking a mismatch to a few rows, columns and digits that still show it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.judging.causes import write_scripts
from harness.judging.judge import Judgement, judge
from harness.methods.user.slips import CONSTANT_FACTOR, MISSING_FIELD
from harness.model.calls import Call
from harness.model.case import Case, Dataset
from harness.model.outcome import Outcome, Side
from harness.model.records import CaseRecord
from harness.model.verdicts import Verdict

MOST_TRIES = 300
PATIENCE = 30.0  # seconds for one mismatch
CELLS_QUOTED = 30  # of the input
VALUES_QUOTED = 6  # of each answer
FOLDER = "shrunk"


class Symptom(NamedTuple):
    """What a smaller case must still show: a field that differs, the code of a cause, or both."""

    field: str = ""
    code: str = ""

    @property
    def kind(self) -> str:
        """What the mismatches of one cause have in common."""
        return self.code or self.field


def symptoms(record: CaseRecord) -> list[Symptom]:
    """Each cause that depends on the data, and the first field that differs without one."""
    causes = [each for each in (record.cause.causes if record.cause else ()) if each.code != MISSING_FIELD]
    found = [Symptom(cause.stage * (cause.stage in record.failing), cause.code) for cause in causes]
    unexplained = [Symptom(name) for name in record.failing if name not in {cause.stage for cause in causes}]
    return [*found, *unexplained[:1]] if record.verdict is Verdict.MISMATCH else []


@dataclass(frozen=True)
class Shrunk:
    """The smallest case that was found with a symptom."""

    case: Case
    judgement: Judgement
    symptom: Symptom

    @property
    def sentence(self) -> str:
        data = self.case.data
        counts = zip(data.shape, ("row", "column") if len(data.shape) > 1 else ("value",), strict=False)
        size = " and ".join(f"{n} {noun}{'s' * (n != 1)}" for n, noun in counts) or "one call"
        is_small = sum(map(np.size, data.call.arrays())) <= CELLS_QUOTED
        shown = f"X = {data.values.tolist()}" if data.call.is_one_matrix else data.call.text(_quoted)
        return f"Shrunk to {size}, it still shows{f': {shown}' * is_small}. {self._answers}"

    @property
    def _answers(self) -> str:
        outcomes = self.judgement.candidate, self.judgement.reference
        for digits in (10, 17):  # all of them only if fewer do not tell the two apart
            python, r = (_answer(outcome, self.symptom.field, digits) for outcome in outcomes)
            if python != r:
                break
        return f"Python {python}, and R {r}."

    def note_in(self, whole: Judgement | CaseRecord) -> None:
        """Add this to the judgement or the record of the whole case."""
        whole.shrunk = {**whole.shrunk, self.symptom.kind: self.sentence}
        if whole.cause:
            whole.cause = whole.cause.restated(notes=(*whole.cause.notes, self.sentence))

    def write(self, scripts: Path, candidate: Side) -> None:
        """Write its data and scripts inside the folder of the whole case's."""
        write_scripts(scripts / FOLDER, self.case, self.judgement.record(self.case), candidate)


def _answer(outcome: Outcome, field: str, digits: int) -> str:
    if outcome.fields is None:
        return f"stops with “{outcome.message.strip(' .')}”"
    name = field or next(iter(outcome.fields), "nothing")
    values = np.ravel(outcome.fields.get(name, ()))
    shown = [
        f"{each:.{digits}g}" if isinstance(each, float) else repr(each) for each in values[:VALUES_QUOTED].tolist()
    ]
    text = ", ".join(shown + ["…"] * (len(values) > VALUES_QUOTED))
    return f"gives {name} = {text if len(values) == 1 else f'[{text}]'}"


def _quoted(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return str(value.to_dict("list"))
    return repr(value.tolist() if hasattr(value, "tolist") else value)


def shrink(case: Case, record: CaseRecord, symptom: Symptom, candidate: Side, reference: Side) -> Shrunk:
    """Leave out ever smaller runs of rows and of columns, then digits, for as long as the symptom remains."""
    search = _Search(Shrunk(case, judge(case, candidate, reference), symptom), record, candidate, reference)
    while any([search.cut(places, axis) for places, axis in _cuts(search.call)]):  # noqa: C419 (each must be tried)
        pass
    for digits in (1, 2, 3, 6):
        if search.accepts(search.call.map_numbers(lambda values, digits=digits: _rounded(values, digits))):  # type: ignore[misc]
            break
    return search.best


def _cuts(call: Call) -> Iterator[tuple[list[int], int]]:
    """Which arrays to cut together, and along which axis. Those of one length may belong together row by row."""
    shapes = [np.shape(array) for array in call.arrays()]
    for length in dict.fromkeys(shape[0] for shape in shapes):
        if len(alike := [place for place, shape in enumerate(shapes) if shape[0] == length]) > 1:
            yield alike, 0
    for place, shape in enumerate(shapes):
        yield from (([place], axis) for axis in range(len(shape)))


class _Search:
    def __init__(self, first: Shrunk, whole: CaseRecord, candidate: Side, reference: Side) -> None:
        self.best, self.whole = first, whole
        self.candidate, self.reference = candidate, reference
        self.tries, self.deadline = 0, time.monotonic() + PATIENCE

    @property
    def call(self) -> Call:
        return self.best.case.data.call

    @property
    def is_spent(self) -> bool:
        return self.tries >= MOST_TRIES or time.monotonic() > self.deadline

    def cut(self, places: list[int], axis: int) -> bool:
        """Leave out what can go from these arrays along one axis, and say whether anything could."""

        def size() -> int:
            return min(np.shape(self.call.arrays()[place])[axis] for place in places)

        before = size()
        for length in _halvings(before):
            start = 0
            while start < size() and length < size() and not self.is_spent:
                kept, arrays = (
                    np.delete(np.arange(size()), np.s_[start : start + length]),
                    enumerate(self.call.arrays()),
                )
                if not self.accepts(
                    self.call.with_arrays(_take(a, kept, axis) if at in places else a for at, a in arrays)
                ):
                    start += length
        return size() < before

    def accepts(self, call: Call) -> bool:
        """Go on from this call if it shows the symptom."""
        if self.is_spent:
            return False
        self.tries += 1
        data = Dataset.of(f"{self.whole.data.name}/{FOLDER}", call)
        case = replace(self.best.case, data=data, time_limit=min(self.best.case.time_limit, PATIENCE))
        judgement = judge(case, self.candidate, self.reference)
        if is_same := _shows(self.best.symptom, judgement.record(case), self.whole):
            self.best = replace(self.best, case=case, judgement=judgement)
        return is_same


def _shows(symptom: Symptom, part: CaseRecord, whole: CaseRecord) -> bool:
    """Too few rows break most functions in ways of their own, which must not take the place of the first mismatch."""
    name = symptom.field
    if not name:
        messages = [
            (each.reference_side.message, each.candidate_side.message.partition(":")[0]) for each in (part, whole)
        ]
        return symptom in symptoms(part) and messages[0] == messages[1]
    if part.verdict is not Verdict.MISMATCH or name not in part.failing:
        return False
    if (part.errors[name] is None) != (whole.errors[name] is None):
        return False
    if symptom.code not in ("", CONSTANT_FACTOR):  # which one small case may be unable to show
        return symptom in symptoms(part)
    return (part.errors[name] or 0) >= min((whole.errors[name] or 0) / 10, 1e-4)  # less would be rounding


def _take(array: Any, kept: np.ndarray, axis: int) -> Any:
    """Part of an array, as its owner would have written it: numbered afresh, and without unused categories."""
    if isinstance(array, list | tuple):
        return type(array)(array[at] for at in kept)
    if isinstance(array, np.ndarray):
        return array.take(kept, axis)
    part = array.take(kept, axis=axis) if array.ndim > 1 else array.take(kept)
    if isinstance(part, pd.Series | pd.DataFrame) and array.index.equals(pd.RangeIndex(len(array))):
        part = part.reset_index(drop=True)
    if isinstance(part, pd.DataFrame):
        return part.assign(
            **{
                name: column.cat.remove_unused_categories()
                for name, column in part.select_dtypes("category").items()
                if isinstance(name, str)
            }
        )
    if isinstance(part, pd.Series) and part.dtype == "category":
        return part.cat.remove_unused_categories()
    return part.remove_unused_categories() if isinstance(part, pd.Categorical) else part


def _halvings(size: int) -> Iterator[int]:
    while size > 1:
        size = (size + 1) // 2
        yield size


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{value:.{digits}g}") for value in values.flat]).reshape(values.shape)
