"""The rows that stand out, as the results file has them: what the search found, beside each estimator's flags."""

import numpy as np

from harness.reporting.results import CalibratedTest, OutliersRecord, Suspect
from harness.userdata import responsible
from harness.userdata.decisions import short_label
from harness.userdata.findings import Findings
from harness.userdata.groups import notes_on_groups
from harness.userdata.search import LEVEL, Search

ROWS_LISTED = 2000
_ALWAYS_LISTED = 5  # of the furthest rows


def describe_outliers(search: Search, findings: list[Findings]) -> OutliersRecord | None:
    """None if no row was tested and no estimator flags rows."""
    table = search.table
    flagging = [each for each in findings if "python" in each.decisions]
    if not flagging and not search.scored.any() and not search.notes:
        return None
    titles = [each.title for each in flagging]
    seeded = next((each for each in flagging if each.seed_counts is not None), None)

    is_fitted = ~np.isin(table.places, findings[0].table.dropped)
    flags = np.zeros((len(flagging), len(table.places)), dtype=bool)
    excess, seed_counts = np.zeros(len(table.places)), np.full(len(table.places), None)
    for own, each in zip(flags, flagging, strict=True):
        own[is_fitted] = each.decisions["python"].flags
    if flagging:
        excess[is_fitted] = flagging[0].decisions["python"].excess
    if seeded:
        seed_counts[is_fitted] = seeded.seed_counts

    def suspect(row: int) -> Suspect:
        departures = search.departures[row]
        return Suspect(
            place=table.places[row],
            label=short_label(table.labels[row]),
            flagged_by=[title for title, flag in zip(titles, flags[:, row], strict=True) if flag],
            is_fitted=is_fitted[row],
            p_value=None if np.isnan(search.p_values[row]) else float(f"{search.p_values[row]:.3g}"),
            finding=search.finding(row),
            columns=responsible.largest(search.contributions[row], departures, table.columns),
            band=responsible.band_of(np.abs(departures) > responsible.FAR, table.columns) if table.is_wide else None,
            within=None if within is None else short_label(within[row]),
            seeds=seed_counts[row],
        )

    within = None if table.by is None else table.as_text(table.by)
    suspects = _suspects(search, flags.sum(axis=0) > 0, excess)
    record = OutliersRecord(
        estimators=titles,
        leading=seeded.title if seeded else "",
        count=len(suspects),
        flagged_by_all=flags.all(axis=0).sum() if flagging else 0,
        seeds=len(seeded.seeds) if seeded else None,
        notes=[*table.suggestions, *notes_on_groups(table, search.group), *search.notes],
        rows=list(map(suspect, suspects[:ROWS_LISTED])),
    )
    if search.scored.any():
        record.test = _counts(search)
    if table.is_wide and search.standing_out.any():
        rows = suspects[search.standing_out[suspects]]
        record.profile = responsible.profile_of(search.departures[rows], list(table.labels[rows]), table.columns)
    return record


def _suspects(search: Search, is_flagged: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The outliers, then the separate group, then any other row that is far out or flagged; each the furthest first."""
    order = np.lexsort((-excess, -search.distances, search.p_values, ~search.group, ~search.outliers))
    is_suspect = search.standing_out | (search.p_values <= LEVEL) | is_flagged
    is_suspect[order[:_ALWAYS_LISTED]] |= search.scored[order[:_ALWAYS_LISTED]]
    return order[is_suspect[order]]


def _counts(search: Search) -> CalibratedTest:
    return CalibratedTest(
        method="find_outliers",
        level=LEVEL,
        rows=search.scored.sum(),
        by=search.table.by,
        is_one_cloud=search.is_one_cloud,
        outliers=search.outliers.sum(),
        group=search.group.sum(),
        by_row=(search.outliers | ((search.p_values <= LEVEL) & ~search.group)).sum(),
    )
