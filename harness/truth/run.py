"""Listing and running the cases whose answer is known."""

import contextlib
import functools
import math
import warnings
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from harness.evidence.implied import chi2, squared_distances
from harness.execution.progress import track
from harness.execution.runner import TaskFailure, run_tasks
from harness.methods.spec import Spec
from harness.model.case import Dataset
from harness.model.fields import Fields, to_fields
from harness.model.guarantees import Guarantees
from harness.model.method import Gives, Options
from harness.model.outcome import Side
from harness.model.records import TruthRecord
from harness.truth.checks import Check, Subject, checks_for
from harness.truth.components import checks_of_components
from harness.truth.findings import checks_of_findings
from harness.truth.groups import checks_of_groups

_TIME_LIMIT = 1800.0  # seconds for one check, which can make a hundred fits


@dataclass(frozen=True)
class TruthCase:
    """One check of one method."""

    method: Spec
    check: Check

    @property
    def id(self) -> str:
        return f"truth/{self.method.name}/{self.check.name}"

    @property
    def options(self) -> Options:
        """Those of the method's function. A PCA keeps two components, so that it has both of its distances."""
        own = self.method.guarantees.options if isinstance(self.method.guarantees, Guarantees) else {}
        return ({"k": 2} if self.method.gives is Gives.COMPONENTS else {}) | dict(own)


class _NoAnswerError(Exception):
    """The candidate gave none, or one without what a check needs."""


def truth_cases(methods: Iterable[Spec], is_ours: bool) -> list[TruthCase]:
    """The cases of those methods that state guarantees."""
    return [TruthCase(method, check) for method in methods for check in _checks_of(method, is_ours)]


def _checks_of(method: Spec, is_ours: bool) -> Iterator[Check]:
    if isinstance(method.guarantees, Guarantees):
        yield from checks_for(method.guarantees, is_ours)
        if is_ours and method.gives is Gives.COMPONENTS:
            yield from checks_of_components(method, method.guarantees)
        if is_ours and method.guarantees.bears_findings:
            yield from checks_of_findings()
    elif method.guarantees and is_ours:
        yield from checks_of_groups(method.guarantees)


def run_truth(cases: list[TruthCase], candidate: Side, workers: int | None = None) -> list[TruthRecord]:
    """Each case's entry of results.json, by id."""
    if not cases:
        return []
    records = []
    task = functools.partial(_run_case, candidate)
    with contextlib.closing(run_tasks(task, cases, workers=workers, time_limit=_TIME_LIMIT)) as finished:
        for case, result in track(finished, len(cases), "Checking against known truth"):
            records.append(_record(case, failure=result.message) if isinstance(result, TaskFailure) else result)
    return sorted(records, key=lambda record: record.id)


def _run_case(candidate: Side, case: TruthCase) -> TruthRecord:
    def result(X: np.ndarray, **options: object) -> object:
        return case.method.fit(X, 1, case.options | options)

    subject = Subject(functools.partial(_answer, candidate, case))
    if candidate.is_ours:  # the quick way, as these cases make thousands of fits
        subject = Subject(lambda X: to_fields(result(X), case.method.schema), result)
    rng = np.random.default_rng(zlib.crc32(case.check.name.encode()))  # every method gets the same samples
    try:
        with warnings.catch_warnings(action="ignore"):
            value, low, high = case.check.measure(subject, rng)
    except (_NoAnswerError, ValueError) as error:
        return _record(case, failure=str(error))
    finite = {
        name: bound for name, bound in {"measured": value, "low": low, "high": high}.items() if math.isfinite(bound)
    }
    return _record(case, holds=low <= value <= high, **finite)


def _answer(candidate: Side, case: TruthCase, X: np.ndarray) -> Fields:
    """A user's answer. One without flags gets those of the usual χ² cut-off."""
    outcome = candidate.run(case.method.case(Dataset(case.id, X), case.options))
    if (fields := outcome.fields) is None:
        raise _NoAnswerError(outcome.message)
    if "outliers" not in fields and fields.keys() >= {"center", "covariance"}:
        fields["outliers"] = squared_distances(X - fields["center"], fields["covariance"]) >= chi2(X.shape[1])
    needed = ("center", "outliers", *case.method.main_fields, *["score_distances"] * ("covariance" not in fields))
    if lacking := [name for name in needed if name not in fields]:
        raise _NoAnswerError(f"The candidate does not give {lacking[0]}.")
    return fields | {"outliers": np.asarray(fields["outliers"], bool)}


def _record(case: TruthCase, **outcome: object) -> TruthRecord:
    names = {"id": case.id, "estimator": case.method.name, "title": case.method.title, "claim": case.check.claim}
    return TruthRecord.model_validate(names | outcome)
