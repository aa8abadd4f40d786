"""One stored run against another."""

from dataclasses import dataclass, field
from typing import Any

from harness.model.errors import UsageError
from harness.model.records import CaseRecord
from harness.model.verdicts import FAILING, PASSING
from harness.reporting.parts import worst_digits
from harness.reporting.results import Results

Record = dict[str, Any]
DIGITS_WORTH_NOTING = 2.0


@dataclass
class RunDiff:
    shared: int
    changes: dict[str, list[str]] = field(default_factory=dict)  # a heading, and a line for each change under it
    is_worse: bool = False  # a case now fails, or is no longer checked

    def note(self, heading: str, line: str) -> None:
        self.changes.setdefault(heading, []).append(line)


def diff_runs(old: Results, new: Results) -> RunDiff:
    if old["kind"] != new["kind"]:
        raise UsageError(f"One run is of {old['kind']} and the other of {new['kind']}, so they have no case in common.")
    before, after = ({case["id"]: case for case in results["cases"]} for results in (old, new))
    diff = RunDiff(shared=len(before.keys() & after.keys()))
    if not diff.shared:
        raise UsageError("The two runs have no case in common.")
    settings = _settings(old), _settings(new)
    for name in settings[0] | settings[1]:
        if settings[0].get(name) != settings[1].get(name):
            diff.note("Versions", f"{name}: {settings[0].get(name, 'none')} → {settings[1].get(name, 'none')}")
    for id in before | after:
        if id in before and id in after:
            _diff_case(before[id], after[id], diff)
        else:
            diff.note("Only in the first run" if id in before else "Only in the second run", id)
    return diff


def _settings(results: Results) -> dict[str, str]:
    versions = {f"{name} ({side})": v for side, found in results["environment"].items() for name, v in found.items()}
    return {"candidate": results["candidate"]} | versions


def _diff_case(old: Record, new: Record, diff: RunDiff) -> None:
    id = new["id"]
    if old["verdict"] != new["verdict"]:
        now_fails = new["verdict"] in FAILING and old["verdict"] not in FAILING
        diff.is_worse |= now_fails or (old["verdict"] in PASSING and new["verdict"] not in PASSING)
        why = new.get("cause", {}).get("summary") or new["reason"]
        diff.note(f"{old['verdict']} → {new['verdict']}", f"{id}: {why}" if why else id)
    elif abs(_digits(old) - _digits(new)) >= DIGITS_WORTH_NOTING:
        diff.note("Digits of agreement", f"{id}: {_digits(old):.1f} → {_digits(new):.1f}")
    if old.get("data") != new.get("data"):
        diff.note("Other data", id)
        return
    for side, whose in (("candidate_side", "The candidate's"), ("reference_side", "R's")):
        if old.get(side, {}).get("answer_hash") != new.get(side, {}).get("answer_hash"):
            diff.note(f"{whose} answer is not the same to the last bit", id)


def _digits(case: Record) -> float:
    """A study's case is a cell, which has none."""
    return (worst_digits(CaseRecord(**case)) or 0.0) if "errors" in case else 0.0
