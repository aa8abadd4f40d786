"""The part of a compare report for an analyst: which rows are outliers, and why."""

from collections.abc import Iterator

from harness.reporting.document import (
    Block,
    Bullets,
    Headline,
    Link,
    Paragraph,
    Span,
    Table,
    Text,
    counted,
    listed,
)
from harness.reporting.results import Band, CalibratedTest, CompareRun, OutliersRecord, Suspect

NAMED_FIRST = 30
NOTES_FIRST = 10
_FURTHEST_NAMED = 3
_LEAST_SHARE = 0.05  # of a row's distance, for a column to count as responsible
_FINDINGS: dict[str | None, Text] = {
    "outlier": Span("outlier"),
    "group": Span("separate group"),
    "possible": "possible",
    "regular": "within chance",
    None: "not tested",
}


def summary(found: OutliersRecord, rows: int) -> list[str]:
    """The answer in a sentence, and then the lines that go with it. The estimators fitted so many `rows`."""
    lines = list(_tested(found, found.test, rows) if found.test else _flagged(found, rows))
    if found.profile and (band := found.profile.band):
        extent = f"mostly by over {found.profile.far:g} standard deviations"
        lines.append(f"The rows that stand out depart in {_band(band)}, {extent}.")
    more = [f"The report has {counted(len(found.notes) - NOTES_FIRST, 'more note')}."]
    return [*lines, *found.notes[:NOTES_FIRST], *more * (len(found.notes) > NOTES_FIRST)]


def _tested(found: OutliersRecord, test: CalibratedTest, rows: int) -> Iterator[str]:
    def labels(finding: str) -> list[str]:
        return [row.label for row in found.rows if row.finding == finding]

    of_rows = f"of {counted(test.rows or rows, 'row')}"
    if test.by:
        of_rows += f", each judged within its {test.by}"
    if test.method == "outlier_test":
        of_rows += f", by a test on {found.leading} that assumes normal data"
    if not test.is_one_cloud:
        where = f"some {test.by}" if test.by else "these rows"
        yield f"There is no single cloud in {where}, so the flagged rows only lie outside the densest part."
    if test.group:
        where = "separate groups" if test.by else "a separate group"
        names = _named(labels("group"), test.group) if test.group <= NAMED_FIRST else ""
        yield f"{test.group:,} {of_rows}{',' * bool(test.by)} are in {where}{names}."
        yield f"The other rows have {counted(test.outliers, 'outlier')}{_named(labels('outlier'), test.outliers)}."
    else:
        yield f"{test.outliers:,} {of_rows}{_named(labels('outlier'), test.outliers)}."
    if not test.group and not test.outliers and found.rows and test.method == "find_outliers":
        yield f"The furthest rows are {listed([row.label for row in found.rows[:_FURTHEST_NAMED]])}."
    if possible := test.by_row - test.outliers:
        expected = test.level * (test.rows or rows)
        yield f"Possible outliers: {possible:,}, where chance alone gives about {expected:,.0f}."


def _flagged(found: OutliersRecord, rows: int) -> Iterator[str]:
    if not found.estimators:
        yield "None could be looked for."
        return
    count = found.flagged_by_all
    names = _named([row.label for row in found.rows if row.flagged_by == found.estimators], count)
    yield f"{count:,} of {counted(rows, 'row')}, as flagged by {listed(found.estimators)}{names}."
    if found.count > count:
        yield f"Flagged by only some of those: {found.count - count:,}."


def _named(labels: list[str], count: int) -> str:
    names = labels[:NAMED_FIRST]
    if names and count > len(names):
        names.append(f"{count - len(names):,} more")
    return f": {listed(names)}" if names else ""


def _band(band: Band) -> str:
    return f"columns {band.first:,} to {band.last:,} ({' to '.join(band.names)})"


def opening(run: CompareRun) -> Iterator[Block]:
    if found := run.outliers:
        answer, *lines = summary(found, run.table.rows)
        link = [Link("The columns responsible, row by row", "outliers")] * any(row.columns for row in found.rows)
        yield Headline("Outliers", answer, [*lines, *link])


def section(run: CompareRun) -> Iterator[Block]:
    from harness.userdata.figures import profile_figure

    found = run.outliers
    if not found:
        return
    if found.profile:
        yield profile_figure(found.profile)
    if found.notes[NOTES_FIRST:]:
        yield Bullets(found.notes[NOTES_FIRST:])
    if found.rows:
        yield _table(found, run.table.unit)
        yield from (Paragraph(note, is_note=True) for note in _legend(found))


def _legend(found: OutliersRecord) -> Iterator[str]:
    test = found.test
    if found.count > len(found.rows):
        yield f"These are the first {len(found.rows):,} of {found.count:,}. The CSV files have every row."
    if test:
        source = f"is from find_outliers{f', within each {test.by}' if test.by else ''}"
        if test.method == "outlier_test":
            source = f"is for {found.leading} and normal data, so skew and heavy tails make it too small"
        yield (
            f"The p-value is the chance that a regular row lies as far out. It {source}. “Outlier” aims at a false "
            f"discovery rate of {test.level:.1%}. “Possible” is any other p-value up to {test.level:g}."
        )
    if found.estimators:
        yield (
            "An estimator's own flags are for all the complete rows together, by its usual cut-off. That flags too "
            "many regular rows unless the data are normal and the sample is large."
        )
    if any(row.columns and not row.band for row in found.rows):
        yield (
            "A column's percentage is its share of what adds to the row's squared distance. High and low are against "
            "the regular rows' mean. A value can be ordinary in itself, and unusual given the other columns."
        )


def _table(found: OutliersRecord, unit: str) -> Table:
    def flagged_by(row: Suspect) -> str:
        if len(found.estimators) > 2 and row.flagged_by == found.estimators:
            return f"all {len(found.estimators)}"
        return ", ".join(row.flagged_by) or ("none" if row.is_fitted else "incomplete, so not fitted")

    rows = found.rows
    words: dict[str, list[Text]] = {"Label": [row.label for row in rows]}
    numbers: dict[str, list[Text]] = {}
    if found.test and found.test.by:
        words[f"Its {found.test.by}"] = [row.within or "" for row in rows]
    if found.test:
        words["Finding"] = [_FINDINGS[row.finding] for row in rows]
        numbers["p-value"] = [_p_value(row.p_value) for row in rows]
    if any(row.columns for row in rows):
        words["Columns responsible"] = list(map(_columns, rows))
    if found.estimators:
        words["Flagged by"] = list(map(flagged_by, rows))
    if found.seeds:
        seeds = ["–" if row.seeds is None else f"{row.seeds} of {found.seeds}" for row in rows]
        numbers[f"Seeds of {found.leading}"] = [*seeds]
    numbers[unit.capitalize()] = [str(row.place) for row in rows]
    columns = words | numbers
    return Table(list(columns), list(zip(*columns.values(), strict=True)), slice(len(words), None), "Filter the rows")


def _p_value(value: float | None) -> str:
    """A simulation says little of a tail's far end."""
    if value is None:
        return "–"
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def _columns(row: Suspect) -> str:
    parts = row.columns
    if row.band:
        return _band(row.band)
    if any(part.share is None for part in parts):
        return f"a wild value or a broken relation in {listed([part.column for part in parts])}"
    shares = [(part, part.share or 0) for part in parts]
    if parts and shares[0][1] < _LEAST_SHARE:
        return f"spread over many columns, led by {listed([part.column for part in parts])}"
    named = ((part, share) for part, share in shares if share >= _LEAST_SHARE)
    return ", ".join(f"{part.column} {'high' if part.is_high else 'low'} ({share:.0%})" for part, share in named)
