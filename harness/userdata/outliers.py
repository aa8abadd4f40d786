"""Which rows are outliers, how sure that is, and which columns make them so."""

from dataclasses import dataclass

import numpy as np

from harness.model.method import Gives
from harness.readers.table import Table
from harness.reporting.results import CalibratedTest, Contribution, Finding, OutliersRecord, Suspect
from harness.userdata.decisions import short_label
from harness.userdata.findings import Findings
from py_estimators import Estimate, InputError, outlier_test

LEVEL = 0.025
ROWS_LISTED = 2000
_COLUMNS_NAMED = 3
_SHARE_NAMED = 0.7  # columns are named until they make up this much of a row's distance
_MOST_DIMENSIONS_TESTED = 150  # of the rows' span; beyond it the test's simulation takes longer than the whole run


@dataclass(frozen=True)
class Tested:
    """Each row's p-value, and whether it is rejected at `LEVEL` as a false discovery rate."""

    p_values: np.ndarray
    rejected: np.ndarray

    def finding(self, row: int) -> Finding:
        if self.rejected[row]:
            return "outlier"
        return "possible" if self.p_values[row] <= LEVEL else "regular"


def find_outliers(table: Table, findings: list[Findings]) -> tuple[OutliersRecord | None, dict[str, np.ndarray]]:
    """The rows that any estimator flags in Python or the test rejects; and all rows' p-values, by their estimator."""
    flagging = [each for each in findings if "python" in each.decisions]
    if not flagging:
        return None, {}
    leading = max(flagging, key=lambda each: (each.case.method.is_robust, each.case.method.gives is Gives.SCATTER))
    fit = leading.named_fit if isinstance(leading.named_fit, Estimate) else None
    tested = _test(fit, table) if fit else None
    flags = np.array([each.decisions["python"].flags for each in flagging])
    suspects = np.flatnonzero(flags.any(axis=0) | (tested is not None and tested.p_values <= LEVEL))
    excess = leading.decisions["python"].excess
    rows = suspects[np.argsort(-excess[suspects], kind="stable")][:ROWS_LISTED]
    columns = _responsible(fit, table, rows) if fit and len(rows) else [[] for _ in rows]
    titles = [each.case.method.title for each in flagging]

    def suspect(row: int, columns: list[Contribution]) -> Suspect:
        return Suspect(
            place=table.places[row],
            label=short_label(table.labels[row]),
            flagged_by=[title for title, flag in zip(titles, flags[:, row], strict=True) if flag],
            p_value=float(f"{tested.p_values[row]:.3g}") if tested else None,
            finding=tested.finding(row) if tested else None,
            columns=columns,
            seeds=None if leading.seed_counts is None else leading.seed_counts[row],
        )

    record = OutliersRecord(
        estimators=titles,
        leading=leading.case.method.title,
        count=len(suspects),
        flagged_by_all=flags.all(axis=0).sum(),
        test=None,
        seeds=len(leading.seeds) or None,
        rows=list(map(suspect, rows, columns)),
    )
    if not tested:
        return record, {}
    record.test = CalibratedTest(level=LEVEL, outliers=tested.rejected.sum(), by_row=(tested.p_values <= LEVEL).sum())
    return record, {leading.case.id: tested.p_values}


def _test(fit: Estimate, table: Table) -> Tested | None:
    if min(table.values.shape) > _MOST_DIMENSIONS_TESTED:
        return None
    try:
        test = outlier_test(fit, level=LEVEL, control="fdr")
    except InputError:  # no calibration exists for this estimator or these few rows
        return None
    return Tested(np.asarray(test.p_values), np.asarray(test.outliers))


def _responsible(fit: Estimate, table: Table, rows: np.ndarray) -> list[list[Contribution]]:
    """For each row, the columns with the largest shares of what adds to its squared distance."""
    values, center = table.values[rows], np.asarray(fit.center)
    try:
        parts = np.asarray(fit.contributions(values))
    except InputError:  # this estimate has no distances
        return [[] for _ in rows]
    return [_largest(own, (row > center).tolist(), table.columns) for own, row in zip(parts, values, strict=True)]


def _largest(parts: np.ndarray, is_high: list[bool], names: tuple[str, ...]) -> list[Contribution]:
    if np.isinf(parts).any():
        shares: dict[int, float | None] = dict.fromkeys(np.flatnonzero(np.isinf(parts))[: 2 * _COLUMNS_NAMED].tolist())
    elif total := parts[parts > 0].sum():
        shares, so_far = {}, 0.0
        for column in np.argsort(-parts)[:_COLUMNS_NAMED].tolist():
            if so_far < _SHARE_NAMED:
                shares[column] = float(f"{parts[column] / total:.3g}")
            so_far += parts[column] / total
    else:
        return []
    return [Contribution(column=short_label(names[j]), share=share, is_high=is_high[j]) for j, share in shares.items()]
