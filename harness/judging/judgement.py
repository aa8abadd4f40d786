"""A verdict with all that it rests on, and what is stored of it."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from harness.model.case import Case
from harness.model.differences import Difference, as_stored, failing
from harness.model.outcome import Outcome
from harness.model.records import CaseRecord, DataRecord, Explanation, SideRecord
from harness.model.tolerances import DEFAULT, EXACT
from harness.model.verdicts import PASSING, Verdict

NOT_ASKED = Outcome()


class Finding(NamedTuple):
    """What a rule found. These fields mean what they do in a `CaseRecord`."""

    reason: str = ""
    known_difference: str | None = None
    departures: tuple[str, ...] = ()
    as_r: str | None = None
    defect: str | None = None
    unconfirmed: bool = False


@dataclass
class Judgement:
    """A verdict with all that it rests on: the rule, its finding, and both outcomes."""

    verdict: Verdict
    reason: str = ""
    candidate: Outcome = NOT_ASKED
    reference: Outcome = NOT_ASKED
    differences: list[Difference] = field(default_factory=list)
    known_difference: str | None = None
    departures: tuple[str, ...] = ()
    as_r: str | None = None
    defect: str | None = None
    rule: str | None = None
    cause: Explanation | None = None
    remarks: tuple[str, ...] = ()
    unconfirmed: bool = False
    shrunk: dict[str, str] = field(default_factory=dict)

    @property
    def passes(self) -> bool:
        """Whether the candidate's answer is confirmed."""
        return self.verdict in PASSING and not self.unconfirmed

    def record(self, case: Case) -> CaseRecord:
        """The case's entry in results.json."""
        return CaseRecord(
            id=case.id,
            estimator=case.method.name,
            title=case.method.title,
            reference=case.reference.name,
            reference_title=case.reference.title,
            independent=case.reference.independent,
            verdict=self.verdict,
            rule=self.rule,
            reason=self.reason,
            data=DataRecord(name=case.data.name, shape=case.data.shape, sha256=case.data.sha256),
            seed=case.seed,
            options=case.options,
            candidate_side=_side_record(self.candidate),
            reference_side=_side_record(self.reference),
            errors={d.name: _stored_error(d) for d in self.differences},
            discrete=[d.name for d in self.differences if d.field.is_discrete],
            failing=[d.name for d in failing(self.differences)],
            tolerances={
                d.name: (as_stored(d.tolerance.value), d.tolerance.reason)
                for d in self.differences
                if d.tolerance not in (DEFAULT, EXACT)
            },
            known_difference=self.known_difference,
            departures=self.departures,
            as_r=self.as_r,
            remarks=self.remarks,
            defect=self.defect,
            cause=self.cause,
            shrunk=self.shrunk,
            unconfirmed=self.unconfirmed,
        )


def _side_record(outcome: Outcome) -> SideRecord:
    record = SideRecord(call=outcome.call, failure=outcome.failure, message=outcome.message, warnings=outcome.warnings)
    if outcome.fields:
        digest = hashlib.sha256()
        for name in sorted(outcome.fields):
            values = np.asarray(outcome.fields[name])
            if values.dtype.kind == "f":
                values = np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN with other bits
            digest.update(name.encode() + values.tobytes())
        record.answer_hash = digest.hexdigest()[:16]
    return record


def _stored_error(difference: Difference) -> float | None:
    is_count = difference.field.is_discrete and np.isfinite(difference.error)
    return difference.error if is_count else as_stored(difference.error)
