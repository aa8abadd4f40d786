"""The part of a compare report for an analyst: which rows are outliers, and why."""

from collections.abc import Iterator

from harness.reporting.document import Block, Link, Paragraph, Span, Table, Text, counted, listed
from harness.reporting.results import CompareRun, Contribution, OutliersRecord, Suspect

NAMED_FIRST = 30
_LEAST_SHARE = 0.05  # of a row's distance, for a column to count as responsible
_FINDINGS: dict[str, Text] = {"outlier": Span("outlier"), "possible": "possible", "regular": "within chance"}


def summary(found: OutliersRecord, rows: int) -> str:
    """The answer in a sentence or two, with the outliers by name."""
    if found.test:
        count, names = found.test.outliers, [row.label for row in found.rows if row.finding == "outlier"]
        text = f"{count:,} of {counted(rows, 'row')}, by a calibrated test on {found.leading}"
        possible = found.test.by_row - count
        others = f" Possible outliers besides: {possible:,}." if possible else ""
    else:
        count = found.flagged_by_all
        names = [row.label for row in found.rows if row.flagged_by == found.estimators]
        text = f"{count:,} of {counted(rows, 'row')}, as flagged by {listed(found.estimators)}"
        others = f" Flagged by only some of those: {found.count - count:,}." if found.count > count else ""
    names = names[:NAMED_FIRST]
    if count > len(names):
        names.append(f"{count - len(names):,} more")
    return f"{text}: {listed(names)}.{others}" if names else f"{text}.{others}"


def opening(run: CompareRun) -> Iterator[Block]:
    if run.outliers:
        why = (" ", Link("The table below says why.", "outliers")) if run.outliers.rows else ""
        yield Paragraph((Span("Outliers: "), summary(run.outliers, run.table.rows), why))


def section(run: CompareRun) -> Iterator[Block]:
    found = run.outliers
    if not found or not found.rows:
        return
    yield _table(found, run.table.unit)
    if found.count > len(found.rows):
        yield Paragraph(f"These are the furthest {len(found.rows):,} of {found.count:,}. rows.csv has every row.")
    if found.test:
        level = found.test.level
        yield Paragraph(
            f"The p-value is the chance that a regular row of normal data lies as far out, for {found.leading} and a "
            f"table of this size. “Outlier” holds the false discovery rate to {level:.1%}. “Possible” is any other "
            f"p-value up to {level:g}, which chance alone gives to about {level * run.table.rows:,.1f} of these rows. "
            "Skewed or heavy-tailed columns give more of both.",
            is_note=True,
        )
    else:
        yield Paragraph("No calibrated p-values were computed for this estimator and table.", is_note=True)
    yield Paragraph(
        "An estimator's own flags use its usual cut-off, which flags too many regular rows unless the sample is large.",
        is_note=True,
    )
    if any(row.columns for row in found.rows):
        yield Paragraph(
            f"A column's percentage is its share of what adds to the row's squared distance under {found.leading} (its "
            "Shapley value). High and low are against the centre. A value can be ordinary in itself, and unusual given "
            "the other columns.",
            is_note=True,
        )


def _table(found: OutliersRecord, unit: str) -> Table:
    def flagged_by(row: Suspect) -> str:
        if len(found.estimators) > 1 and row.flagged_by == found.estimators:
            return f"all {len(found.estimators)}"
        return ", ".join(row.flagged_by) or "none"

    rows = found.rows
    words: dict[str, list[Text]] = {"Label": [row.label for row in rows]}
    numbers: dict[str, list[Text]] = {}
    if found.test:
        words["Finding"] = [_FINDINGS[row.finding or "regular"] for row in rows]
        numbers["p-value"] = [_p_value(row.p_value or 0) for row in rows]
    if any(row.columns for row in rows):
        words["Columns responsible"] = [_columns(row.columns) for row in rows]
    words["Flagged by"] = list(map(flagged_by, rows))
    if found.seeds:
        numbers[f"{found.leading} seeds"] = [f"{row.seeds} of {found.seeds}" for row in rows]
    numbers[unit.capitalize()] = [str(row.place) for row in rows]
    columns = words | numbers
    return Table(list(columns), list(zip(*columns.values(), strict=True)), slice(len(words), None), "Filter the rows")


def _p_value(value: float) -> str:
    """A simulation says little of a tail's far end."""
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def _columns(parts: list[Contribution]) -> str:
    if any(part.share is None for part in parts):
        return f"off the hyperplane in {listed([part.column for part in parts])}"
    shares = [(part, part.share or 0) for part in parts]
    if parts and shares[0][1] < _LEAST_SHARE:
        return f"spread over many columns, led by {listed([part.column for part in parts])}"
    named = ((part, share) for part, share in shares if share >= _LEAST_SHARE)
    return ", ".join(f"{part.column} {'high' if part.is_high else 'low'} ({share:.0%})" for part, share in named)
