"""The report of `compare`."""

from collections.abc import Iterator

from harness.model.verdicts import Verdict
from harness.reporting import parts
from harness.reporting.document import (
    Block,
    Bullets,
    Document,
    Link,
    Paragraph,
    Section,
    SideBySide,
    Span,
    Table,
    Text,
    bad_if,
    badge,
    code,
    listed,
)
from harness.reporting.results import CompareRun, DecisionsRecord, FitRecord, Rows, SeedsRecord
from harness.userdata import outliers_report
from harness.userdata.account import SIDE_NAMES
from harness.userdata.decisions import INFINITE


def build_report(run: CompareRun) -> Document:
    fits = sorted(run.cases, key=lambda fit: parts.severity(fit.verdict))
    sections = [
        Section("Outliers", list(outliers_report.section(run)), "outliers"),
        Section(
            "Estimators and data",
            [_overview(run, fits), parts.verdict_table(run), Bullets(run.table.account)],
            "overview",
        ),
        Section("Changed decisions", list(_changed(fits, run.table.unit)), "changed"),
        *(Section(fit.title, list(_fit(run, fit)), fit.id) for fit in fits),
        Section("What was not checked", [Bullets(list(_not_checked(run)))], "unchecked"),
        parts.tolerance_section(run, fits),
    ]
    title = f"Python against R on {run.table.name}" if run.reference else f"Robust estimates of {run.table.name}"
    opening = [*outliers_report.opening(run), parts.check_headline(run), *_notes(run)]
    return parts.document(run, title, opening, sections)


def _notes(run: CompareRun) -> Iterator[Block]:
    """What an analyst must know of the fits, such as an exact fit, said once for all to which it applies."""
    pairs = [(note, fit.title) for fit in run.cases for note in fit.notes]
    pairs += [(fit.reason, fit.title) for fit in run.cases if fit.verdict is Verdict.NOT_RUN and _was_declined(fit)]
    pairs += [(fit.candidate_side.message, fit.title) for fit in run.cases if fit.verdict is Verdict.BOTH_REFUSE]
    for note, own in parts.grouped(pairs, lambda pair: pair[0]).items():
        yield Paragraph((Span(f"{listed([title for _, title in own])}: "), note))


def _was_declined(fit: FitRecord) -> bool:
    return bool(fit.candidate_side.failure or fit.reference_side.failure)


def _overview(run: CompareRun, fits: list[FitRecord]) -> Table:
    def flagged(fit: FitRecord, side: str) -> str:
        return f"{fit.decisions.flagged[side]:,}" if fit.decisions and side in fit.decisions.flagged else "–"

    def row(fit: FitRecord) -> list[Text]:
        changed = fit.decisions.changed_count if fit.decisions else None
        return [
            Link(fit.title, fit.id),
            parts.reference_name(fit),
            badge(fit.verdict),
            parts.in_digits(parts.worst_digits(fit)),
            f"{flagged(fit, 'python')} / {flagged(fit, 'r')}",
            "–" if changed is None else bad_if(changed, f"{changed:,}"),
        ]

    if not run.reference:
        return Table(["Estimator", "Flagged"], [(fit.title, flagged(fit, "python")) for fit in fits], slice(1, 2))
    headers = ["Estimator", "R reference", "Verdict", "Worst digits", "Flagged, Python / R", "Changed"]
    return Table(headers, list(map(row, fits)), slice(3, None))


def _changed(fits: list[FitRecord], unit: str) -> Iterator[Block]:
    for fit in fits:
        if fit.decisions and (count := fit.decisions.changed_count):
            note = "Rows that only one side flags. Distances are not squared. changed.csv has every such row."
            table = _listing(fit.decisions, fit.decisions.changed, unit)
            yield Section(f"{fit.title}: {count:,}", [Paragraph(note, is_note=True), table])


def _fit(run: CompareRun, fit: FitRecord) -> Iterator[Block]:
    from harness.userdata.figures import figure_note, figures

    if run.reference:
        yield Paragraph((badge(fit.verdict), f" {fit.reason}"))
    yield from parts.case_details(run, fit, fit.replay)
    if fit.decisions:
        yield SideBySide(list(figures(fit.decisions, run.table.unit)))
        yield Paragraph(figure_note(fit.decisions, run.table.rows), is_note=True)
    if fit.across_seeds:
        yield _across_seeds(fit.across_seeds, run.table.unit)


def _across_seeds(found: SeedsRecord, unit: str) -> Section:
    text = f"Over seeds {found.seeds[0]} to {found.seeds[-1]}, rows flagged always: {found.always:,}; "
    text += f"sometimes: {found.sometimes:,}; never: {found.never:,}."
    if found.sometimes:
        text += " A row flagged only sometimes depends on the random search; rows.csv has every row's share."
    rows = [list(map(str, row)) for row in zip(found.rows.label, found.rows.place, found.rows.count, strict=True)]
    table = Table(["Label", unit.capitalize(), "Seeds that flag it"], rows, slice(1, None), "Filter by label or number")
    return Section(f"Flags across {len(found.seeds)} seeds", [Paragraph(text), table])


def _listing(decisions: DecisionsRecord, rows: Rows, unit: str) -> Table:
    """Rows with their flags, distances and cut-offs."""
    cutoffs, positions = decisions.cutoffs, range(len(rows.place))
    flagged_by = [[SIDE_NAMES[side] for side in cutoffs if rows.of(side)["flagged"][at]] for at in positions]
    columns = {"Label": rows.label, "Flagged by": [" and ".join(names) for names in flagged_by]}
    columns[unit.capitalize()] = [str(place) for place in rows.place]
    for kind in dict.fromkeys(kind for side in cutoffs.values() for kind in side):
        sides = [side for side in cutoffs if kind in cutoffs[side]]
        name = kind.replace("_", " ").capitalize()
        columns |= {f"{name}, {SIDE_NAMES[side]}": list(map(_distance, rows.of(side)[kind])) for side in sides}
        cutoff = " / ".join(dict.fromkeys(_distance(cutoffs[side][kind]) for side in sides))
        columns[f"{name} cut-off"] = [cutoff] * len(positions)
    return Table(list(columns), list(zip(*columns.values(), strict=True)), slice(2, None), "Filter by label or number")


def _distance(value: float | None) -> str:
    return {None: "–", INFINITE: "∞"}.get(value) or f"{value:.5g}"


def _not_checked(run: CompareRun) -> Iterator[Text]:
    for fit in run.cases if run.reference else ():
        if not fit.errors:
            yield f"{fit.title}: no number was compared. {fit.reason}"
            continue
        if not fit.independent:
            yield f"{fit.title} has no independent reference: its R side is our own code, from the definition."
        if fit.unconfirmed:
            yield f"{fit.title}: R has no valid answer, so nothing confirms the other side's."
        if run.candidate != "py_estimators":
            yield f"{fit.title}: any field but those that the candidate offers ({', '.join(fit.errors)})."
        if "outliers" not in fit.errors and fit.decisions and fit.decisions.changed_count is not None:
            yield f"{fit.title}: one side gives no flags, so its rows are flagged by its distances at R's cut-off."
        if fit.across_seeds:
            yield f"{fit.title}: R ran with seed {fit.seed} only. The other seeds ran in Python."
    yield "Other data, options and seeds. ", code("robconform validate"), " covers those."
