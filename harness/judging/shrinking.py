"""Shrinking a mismatch to a few rows, columns and digits that still show it."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from harness.judging.causes import write_scripts
from harness.judging.judge import Judgement, judge
from harness.model.case import Case, Dataset
from harness.model.outcome import Side
from harness.model.records import CaseRecord, Explanation
from harness.model.verdicts import Verdict

MOST_TRIES = 300
PATIENCE = 30.0  # seconds for one mismatch
CELLS_QUOTED = 30
FOLDER = "shrunk"

Judged = TypeVar("Judged", Judgement, CaseRecord)


@dataclass(frozen=True)
class Shrunk:
    """A smaller case with the same mismatch, and its record."""

    case: Case
    record: CaseRecord

    @property
    def sentence(self) -> str:
        X = self.case.data.values
        size = " and ".join(f"{n} {noun}{'s' * (n != 1)}" for n, noun in zip(X.shape, ("row", "column"), strict=True))
        values = f": X = {X.tolist()}" if X.size <= CELLS_QUOTED else ""
        return f"Shrunk to {size}, it still shows{values}."

    def noted_in(self, whole: Judged) -> Judged:
        """The judgement or record of the whole case, with a note of this one."""
        noted = copy.copy(whole)
        if whole.cause:
            noted.cause = self._noted(whole.cause)
        else:
            noted.reason = f"{whole.reason} {self.sentence}"
        return noted

    def _noted(self, cause: Explanation) -> Explanation:
        return cause.restated(notes=(*cause.notes, self.sentence))

    def write(self, scripts: Path, candidate: Side) -> None:
        """Write its data and scripts inside the folder of the whole case's."""
        write_scripts(scripts / FOLDER, self.case, self.record, candidate)


def kind_of(record: CaseRecord) -> tuple[str, ...]:
    """What mismatches of one cause have in common: the first field that differs, and its slip."""
    if not record.failing:
        return str(record.candidate_side.failure), str(record.reference_side.failure)
    causes = record.cause.causes if record.cause else ()
    return record.failing[0], *(cause.code for cause in causes if cause.stage == record.failing[0])


def shrink(case: Case, record: CaseRecord, candidate: Side, reference: Side) -> Shrunk | None:
    """Leave out ever smaller runs of rows and of columns, then digits, for as long as the same mismatch remains."""
    search = _Search(Shrunk(case, record), candidate, reference)
    while search.cut(axis=0) | search.cut(axis=1):
        pass
    for digits in (1, 2, 3, 6):
        if search.accepts(_rounded(search.values, digits)):
            break
    return None if search.best.case is case else search.best


class _Search:
    def __init__(self, whole: Shrunk, candidate: Side, reference: Side) -> None:
        self.whole, self.best = whole.record, whole
        self.candidate, self.reference = candidate, reference
        self.tries, self.deadline = 0, time.monotonic() + PATIENCE

    @property
    def values(self) -> np.ndarray:
        return self.best.case.data.values

    @property
    def is_spent(self) -> bool:
        return self.tries >= MOST_TRIES or time.monotonic() > self.deadline

    def cut(self, axis: int) -> bool:
        """Leave out what can go along one axis, and say whether anything could."""
        before = self.values.shape[axis]
        for length in _halvings(before):
            start = 0
            while start < (size := self.values.shape[axis]) and length < size and not self.is_spent:
                if not self.accepts(np.delete(self.values, np.s_[start : start + length], axis)):
                    start += length
        return self.values.shape[axis] < before

    def accepts(self, values: np.ndarray) -> bool:
        """Go on from these data if they show the mismatch."""
        if self.is_spent:
            return False
        self.tries += 1
        data = Dataset(f"{self.whole.data.name}/{FOLDER}", np.ascontiguousarray(values))
        case = replace(self.best.case, data=data, time_limit=min(self.best.case.time_limit, PATIENCE))
        record = judge(case, self.candidate, self.reference).record(case)
        if is_same := record.verdict is Verdict.MISMATCH and _is_same(self.whole, record):
            self.best = Shrunk(case, record)
        return is_same


def _is_same(whole: CaseRecord, part: CaseRecord) -> bool:
    """Too few rows break most functions in ways of their own, which must not take the place of the first mismatch."""
    if not whole.failing:
        return kind_of(part) == kind_of(whole) and part.reference_side.message == whole.reference_side.message
    name = whole.failing[0]
    if name not in part.failing or (part.errors[name] is None) != (whole.errors[name] is None):
        return False
    has_slip = len(kind_of(whole)) > 1
    return kind_of(part) == kind_of(whole) if has_slip else (part.errors[name] or 0) >= _least(whole.errors[name])


def _least(error: float | None) -> float:
    """The smallest error that is still the same mismatch, and not rounding."""
    return min((error or 0) / 10, 1e-4)


def _halvings(size: int) -> Iterator[int]:
    while size > 1:
        size = (size + 1) // 2
        yield size


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{value:.{digits}g}") for value in values.flat]).reshape(values.shape)
