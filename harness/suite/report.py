"""The conformance report."""

import shlex
from collections import Counter
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from harness.model.differences import ALL_DIGITS, digits_of
from harness.model.records import CaseRecord
from harness.model.verdicts import FAILING, Verdict
from harness.reporting import parts
from harness.reporting.commands import REPLAY_FOLDER, without
from harness.reporting.document import (
    Block,
    Bullets,
    CaseList,
    Document,
    Entry,
    Figure,
    Link,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    bad_if,
    badge,
    code,
    listed,
)
from harness.reporting.parts import grouped, worst_digits
from harness.reporting.results import SuiteRun, count_verdicts
from harness.suite.causes import cases_link, root_causes
from harness.truth.report import truth_blocks

if TYPE_CHECKING:
    import matplotlib.figure

HEAT_COLUMNS = 300  # beyond this, a column of the heat map shows the worst of several cases
FAILURES_IN_MARKDOWN = 20
DIGITS_NOTE = (
    "Digits of agreement are −log₁₀ of a case's largest unit-free error at any stage, over matches and mismatches. "
    "A match has fewer than 10 only where a tolerance below gives the reason. A dagger (†) marks a reference written "
    "for this project from the definition, which is not independent evidence."
)


def build_report(run: SuiteRun) -> Document:
    failures = [case for case in run.cases if case.verdict in FAILING]
    examples = {group[0].id for group in parts.by_cause(failures)}  # Markdown shows each kind of failure once
    cases = sorted(run.cases, key=lambda case: (case.id not in examples, parts.severity(case.verdict)))
    by_reference = list(grouped(run.cases, lambda case: (case.estimator, case.reference)).values())
    command = without(run.command, ("--case", "--out", "--record", "--workers"))

    def entry(case: CaseRecord) -> Entry:
        replay = shlex.join([*command, "--case", case.id, "--out", REPLAY_FOLDER])
        return Entry(case.id, case.verdict, case.reason, parts.case_details(run, case, replay))

    case_list = CaseList(list(map(entry, cases)), min(len(examples), FAILURES_IN_MARKDOWN))
    estimators = [
        Section(title, [block for own in groups for block in _against_reference(run, own)], groups[0][0].estimator)
        for title, groups in grouped(by_reference, lambda own: own[0].title).items()
    ]
    sections = [
        Section("Root causes", list(root_causes(failures)), "failures"),
        Section("Against known truth", list(truth_blocks(run.truth)), "truth"),
        Section("What was not checked", [Bullets(list(_not_checked(run)))], "unchecked"),
        Section("Where our default departs from R", list(_departures(run)), "departures"),
        Section("Where R is wrong", list(_defects(run)), "defects"),
        Section("Known differences", list(_known_differences(run)), "differences"),
        Section("Cases, failures first", [case_list] if cases else [], "cases"),
        Section("Estimators", estimators, "estimators"),
        parts.tolerance_section(run, run.cases),
    ]
    overview: list[Block] = [_grid(by_reference), Paragraph(DIGITS_NOTE, is_note=True)] if run.cases else []
    return parts.document(run, "Conformance report", _tally(run), [], overview, sections)


def _tally(run: SuiteRun) -> str:
    if run.truth and not run.cases:
        return f"{sum(record.holds for record in run.truth):,} of {len(run.truth):,} guarantees hold."
    text = f"{count_verdicts(run)[Verdict.MATCH]:,} of {len(run.cases):,} cases match R."
    return f"{text} R did not run: its answers were recorded on {run.recorded[:10]}." if run.recorded else text


def _measured(cases: list[CaseRecord]) -> list[CaseRecord]:
    """The cases whose digits say something of the candidate, the worst first."""
    judged_by_digits = (case for case in cases if case.verdict in (Verdict.MATCH, Verdict.MISMATCH) and case.errors)
    return sorted(judged_by_digits, key=worst_digits)


def _grid(by_reference: list[list[CaseRecord]]) -> Table:
    def row(cases: list[CaseRecord]) -> list[Text]:
        first, counts = cases[0], Counter(case.verdict for case in cases)
        digits = [worst_digits(case) for case in _measured(cases)]
        failed = counts[Verdict.MISMATCH] + counts[Verdict.ERROR]
        return [
            Link(first.title, first.estimator),
            first.reference_title + " †" * (not first.independent),
            f"{len(cases):,}",
            f"{counts[Verdict.MATCH]:,}",
            f"{counts[Verdict.DEPARTURE]:,}",
            f"{counts[Verdict.KNOWN_DIFFERENCE] + counts[Verdict.REFERENCE_DEFECT]:,}",
            bad_if(failed, f"{failed:,}"),
            f"{counts[Verdict.NOT_RUN] + counts[Verdict.BOTH_REFUSE]:,}",
            *(f"{summary(digits):.1f}" if digits else "–" for summary in (median, min)),
        ]

    headers = ["Estimator", "R reference", "Cases", "Match", "Departs", "Known or R’s fault", "Failed"]
    return Table(
        [*headers, "Not compared", "Median digits", "Worst digits"], list(map(row, by_reference)), slice(2, None)
    )


def _known_differences(run: SuiteRun) -> Iterator[Block]:
    known = [case for case in run.cases if case.verdict is Verdict.KNOWN_DIFFERENCE]
    for name, cases in grouped(known, lambda case: case.known_difference or "").items():
        link = cases_link(cases, parts.tag("Known difference", name))
        blocks = [Paragraph((link, ", such as ", code(cases[0].id), f": {cases[0].reason}"), is_note=True)]
        if defined := run.known_differences.get(name):
            blocks = [Paragraph(defined.cause), Paragraph((Span("Shown for each case: "), defined.bound)), *blocks]
        yield Section(code(name), blocks)


def _departures(run: SuiteRun) -> Iterator[Block]:
    for rule, text in run.departures.items():
        if cases := [case for case in run.cases if rule in case.departures]:
            titles = listed(list(dict.fromkeys(case.title for case in cases)))
            with_answer = [case for case in cases if case.as_r]
            example = (with_answer or cases)[0]
            extent = f" of {titles}. R has a valid answer in {len(with_answer):,}, and as_r=True gives each of those."
            blocks = [
                Paragraph((f"By default we {text}. ", cases_link(cases, parts.tag("Departure", rule)), extent)),
                Paragraph(("For example ", code(example.id), f": {example.reason}"), is_note=True),
            ]
            yield Section(code(rule), blocks)


def _defects(run: SuiteRun) -> Iterator[Block]:
    defects = [case for case in run.cases if case.verdict is Verdict.REFERENCE_DEFECT]
    kinds = grouped(defects, lambda case: case.defect)
    for kind, cases in sorted(kinds.items(), key=lambda item: -len(item[1])):
        link = cases_link(cases, parts.tag("Defect", f"R {kind}") if kind else "reference defect")
        functions = listed(list(dict.fromkeys(case.reference_title for case in cases)))
        unconfirmed = sum(case.unconfirmed for case in cases)
        outcome = f"is not confirmed in {unconfirmed:,}" if unconfirmed else "is confirmed by other means in each"
        blocks = [
            Paragraph((link, f" of {functions}. The candidate's answer ", bad_if(unconfirmed, outcome), ".")),
            Paragraph(("For example ", code(cases[0].id), f": {cases[0].reason}"), is_note=True),
        ]
        yield Section(f"R {kind}" if kind else "Of no recorded kind", blocks)


def _against_reference(run: SuiteRun, cases: list[CaseRecord]) -> Iterator[Block]:
    counts = Counter(case.verdict for case in cases)
    badges = tuple((" ", badge(each, f"{counts[each]:,} {each.replace('_', ' ')}")) for each in Verdict if counts[each])
    yield Paragraph(("Against ", Span(cases[0].reference_title), ":", badges))
    if called := [case for case in cases if case.candidate_side.call and case.reference_side.call]:
        plainest = min(called, key=lambda case: (len(case.options), case.seed != 1, len(case.reference_side.call)))
        yield parts.calls(run, plainest)
    if measured := _measured(cases):
        fullest_first = sorted(measured, key=lambda case: -len(case.errors))
        stages = list(dict.fromkeys(stage for case in fullest_first for stage in case.errors))
        worst = (f"The fewest digits are {worst_digits(measured[0]):.1f}, in ", code(measured[0].id), ".")
        yield Paragraph((f"Stages compared: {', '.join(stages)}. ", worst), is_note=True)
        caption = "Digits of agreement by stage and case. Where cases share a column, it shows the worst."
        yield Figure(partial(_heat_map, measured, stages), caption)


def _not_checked(run: SuiteRun) -> Iterator[Text]:
    if left_out := run.suite_size - len(run.cases):
        yield f"{left_out:,} of the {run.suite_size:,} cases on offer were left out by the command."
    if run.estimators_left_out:
        yield f"The command left out every case of {listed(run.estimators_left_out)}."
    not_run = [case for case in run.cases if case.verdict is Verdict.NOT_RUN and not case.unconfirmed]
    for reason, cases in grouped(not_run, lambda case: case.reason).items():
        yield cases_link(cases, reason or "not run"), " not run, such as ", code(cases[0].id), f". {reason}"
    if refused := [case for case in run.cases if case.verdict is Verdict.BOTH_REFUSE]:
        yield cases_link(refused, "both refuse"), " refused by both sides. Each shows the two messages."
    for title in dict.fromkeys(case.reference_title for case in run.cases if not case.independent):
        yield f"{title} has no independent reference behind it."
    if unconfirmed := [case for case in run.cases if case.unconfirmed]:
        link = cases_link(unconfirmed, parts.tag("Confirmed", "no"))
        yield link, " in which neither R nor anything else confirms the candidate's answer."
    yield "A stage is compared only where both sides offer it; each estimator's section lists the stages compared."


def _heat_map(cases: list[CaseRecord], stages: list[str]) -> "matplotlib.figure.Figure":
    from matplotlib import colormaps, figure

    digits = np.array([[digits_of(case.errors[s]) if s in case.errors else np.nan for case in cases] for s in stages])
    starts = np.unique(np.linspace(0, len(cases), HEAT_COLUMNS, endpoint=False).astype(int))
    drawing = figure.Figure(figsize=(3.2, 0.5 + 0.19 * len(digits)))
    axes = drawing.subplots()
    image = axes.imshow(
        np.fmin.reduceat(digits, starts, axis=1),
        cmap=colormaps["RdYlBu"].with_extremes(bad="#f4f6f8"),
        vmin=0,
        vmax=ALL_DIGITS,
        aspect="auto",
        interpolation="nearest",
        extent=(0, len(cases), len(digits) - 0.5, -0.5),
    )
    axes.set_yticks(range(len(digits)), stages)
    axes.locator_params(axis="x", integer=True, nbins=4)
    axes.set_xlabel("cases, the worst first")
    drawing.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.04, 1)), ticks=(0, 8, 16), label="digits")
    return drawing
