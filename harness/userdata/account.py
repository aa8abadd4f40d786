"""What was read and what was found, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.model.verdicts import FAILING
from harness.readers.table import Table
from harness.reporting.document import counted, listed
from harness.reporting.results import OutliersRecord, Results
from harness.userdata.outliers_report import summary

SIDE_NAMES = {"python": "Python", "r": "R"}
_NAMED = 40
_COSTLIEST_NAMED = 5


def describe_table(table: Table) -> dict[str, Any]:
    """The table's entry in the results file."""
    n, p = table.values.shape
    lines = [
        f"{table.name}: {counted(n, 'complete row' if len(table.dropped) else 'row')} and {counted(p, 'column')} used.",
        f"Columns used: {_some(table.columns)}.",
    ]
    if table.label_column is not None:
        lines.append(f"Row labels: {table.label_column or 'the unnamed first column'}.")
    if table.dropped_columns:
        reasons = [f"{name} ({reason})" for name, reason in table.dropped_columns.items()]
        lines.append(f"Columns left out: {_some(reasons)}.")
    if len(table.dropped):
        where = f"{table.unit}{'s' * (len(table.dropped) > 1)} {_some(table.dropped)}"
        costliest = sorted(table.gaps.items(), key=lambda gap: -gap[1])
        gaps = listed([f"{name} ({count:,})" for name, count in costliest], _COSTLIEST_NAMED)
        lines.append(
            f"Rows that the estimators leave out for a missing or infinite value: {len(table.dropped):,} ({where})."
        )
        lines.append(f"Columns with such values: {gaps}.")
    return {
        "name": table.name,
        "rows": n,
        "columns": list(table.columns),
        "unit": table.unit,
        "dropped_columns": table.dropped_columns,
        "dropped_rows": len(table.dropped),
        "account": [*lines, *table.notes],
    }


def _some(items: Sequence[str] | np.ndarray) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(map(str, items[:_NAMED])) + more


def describe_fits(results: Results) -> Iterator[str]:
    """Each estimator's verdict, flags and notes, and then the outliers. The reasons for failures are told elsewhere."""
    for case in results["cases"]:
        has_reason = results["reference"] and case["reason"] and case["verdict"] not in FAILING
        parts = [case["verdict"]] if results["reference"] else []
        if decisions := case.get("decisions"):
            parts += [f"{counted(n, 'row')} flagged in {SIDE_NAMES[side]}" for side, n in decisions["flagged"].items()]
            if decisions["changed_count"] is not None:
                parts.append(counted(decisions["changed_count"], "changed decision"))
        if (message := case["candidate_side"].get("message")) and not (has_reason and message in case["reason"]):
            parts.append(f"no estimate: {message}")
        yield f"{case['id']}: {', '.join(parts) or 'fitted'}"
        if has_reason:
            yield f"  {case['reason']}"
        yield from (f"  {note}" for note in case["notes"])
    if outliers := results.get("outliers"):
        answer, *lines = summary(OutliersRecord(**outliers), results["table"]["rows"])
        yield f"Outliers: {answer}"
        yield from (f"  {line}" for line in lines)
