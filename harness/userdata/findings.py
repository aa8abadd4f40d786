"""What each estimator says of the user's rows, beyond its verdict."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.execution.progress import track
from harness.judging.judge import Judgement
from harness.model.case import Case
from harness.model.fields import Fields
from harness.model.method import Gives
from harness.model.outcome import Side
from harness.model.verdicts import Verdict
from harness.readers.table import Table
from harness.reporting.folder import SCRIPTS
from harness.reporting.results import FitRecord
from harness.userdata.decisions import Decisions, decisions_of, summarise, summarise_seeds
from py_estimators import InputError, pearson

_REFITTED = 1_000_000  # cells; a larger table is fitted again for its notes only if the answer is unusual
FLAGS_MEAN_NOTHING = (
    "With as many columns as rows or more, its χ² cut-off does not hold. Its flags and distances are compared with "
    "R's, but say nothing of outliers and are not shown."
)


@dataclass
class Findings:
    """One estimator's answers and decisions, each by side: "python" or "r".

    `seed_counts` holds, for each row, under how many of `seeds` the candidate flags it.
    """

    table: Table
    case: Case
    judgement: Judgement
    candidate: Side
    seeds: list[int] = field(default_factory=list)
    seed_counts: np.ndarray | None = None

    @property
    def title(self) -> str:
        """Whose flags these are."""
        return self.case.method.title if self.candidate.is_ours else f"the candidate's {self.case.method.title}"

    @cached_property
    def answers(self) -> dict[str, Fields]:
        both = {"python": self.judgement.candidate.fields, "r": self.judgement.reference.fields}
        return {side: fields for side, fields in both.items() if fields}

    @cached_property
    def decisions(self) -> dict[str, Decisions]:
        if not self.flags_have_meaning:
            return {}
        return {side: found for side, fields in self.answers.items() if (found := self._decisions_of(fields))}

    @property
    def flags_have_meaning(self) -> bool:
        """On wide data, only an estimator of scatter that is made for them has a cut-off that holds."""
        inner = self.case.method.inner(self.case.options)
        method = inner[0] if inner else self.case.method
        return not self.table.is_wide or method.gives is not Gives.SCATTER or method.takes_wide_data

    @property
    def is_exact_fit(self) -> bool:
        return bool(self.answers.get("python", {}).get("exact_fit"))

    @cached_property
    def named_fit(self) -> Any:
        """The result of our own function, fitted again with the columns' names; None for another candidate."""
        if not self.candidate.is_ours or "python" not in self.answers:
            return None
        with warnings.catch_warnings(action="ignore"):  # the first fit's are on record
            return fit_with_names(self.table, self.case)

    def count_over_seeds(self, seeds: int) -> None:
        """Fit the candidate with further seeds, if its flags can depend on them."""
        case = self.case
        is_random = case.method.is_random(case.options) and not case.method.inner(case.options)
        if not is_random or "python" not in self.decisions or seeds < 2:
            return
        self.seeds, self.seed_counts = [case.seed], self.decisions["python"].flags.astype(int)
        for seed in track(range(case.seed + 1, case.seed + seeds), seeds - 1, "Other seeds"):
            if found := self._decisions_of(self.candidate.run(replace(case, seed=seed)).fields):
                self.seed_counts += found.flags
                self.seeds.append(seed)

    def record(self, classical: np.ndarray | None, replay: str) -> FitRecord:
        record = FitRecord(**dict(self.judgement.record(self.case)), exact_fit=self.is_exact_fit, replay=replay)
        record.notes = tuple(self._notes())
        if record.verdict is Verdict.MISMATCH:
            record.scripts = f"{SCRIPTS}/{self.case.id}"
        if self.decisions:
            record.decisions = summarise(self.table, self.decisions, classical)
        if self.seed_counts is not None:
            record.across_seeds = summarise_seeds(self.table, self.seed_counts, self.seeds)
        return record

    def _decisions_of(self, fields: Fields | None) -> Decisions | None:
        return decisions_of(fields, self.case.method.schema, self.table.values)

    def _notes(self) -> list[str]:
        answer = self.answers.get("python", {})
        notes = [FLAGS_MEAN_NOTHING] if answer and not self.flags_have_meaning else []
        if self.table.values.size > _REFITTED and not (self.is_exact_fit or len(answer.get("departures", ()))):
            return notes
        if self.named_fit is None:
            return notes + ["Exact fit: most rows lie on a hyperplane."] * self.is_exact_fit
        for result in (getattr(self.named_fit, "estimate", None), self.named_fit):  # a PCA has an estimate inside
            if exact_fit := getattr(result, "exact_fit", None):
                notes.append(f"Exact fit: {exact_fit}.")
            notes += [f"{departure}." for departure in getattr(result, "departures", ())]
            notes += [f"{note[0].upper()}{note[1:].rstrip('.')}." for note in getattr(result, "notes", ())]
        return list(dict.fromkeys(notes))


def fit_with_names(table: Table, case: Case) -> Any:
    """Our function's result for a frame, so that its messages name the columns."""
    return case.method.fit(pd.DataFrame(table.values, columns=table.columns, copy=False), case.seed, case.options)


def classical_distances(X: np.ndarray) -> np.ndarray | None:
    n, p = X.shape
    if p >= n:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            distances = pearson(X).distances
    except InputError:
        return None
    return None if distances is None else np.sqrt(distances)
