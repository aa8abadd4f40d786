"""The conformance report."""

import shlex
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from harness.model.differences import ALL_DIGITS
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
from harness.reporting.parts import digits_by_stage, grouped, in_digits, worst_digits
from harness.reporting.results import SuiteRun, count_verdicts
from harness.suite.causes import cases_link, root_causes
from harness.truth.report import truth_blocks

if TYPE_CHECKING:
    import matplotlib.figure

HEAT_COLUMNS = 300  # beyond this, a column of the heat map shows the worst of several cases
LEADING_FAILURES = 20
DIGITS_NOTE = (
    "Digits of agreement are −log₁₀ of a case's largest difference from R, over matches and mismatches. Subsets and "
    "flags have none. A match has fewer than 10 only where a tolerance below gives the reason."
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

    case_list = CaseList(list(map(entry, cases)), min(len(examples), LEADING_FAILURES))
    estimators = [
        Section(title, [block for own in groups for block in _against_reference(run, own)], groups[0][0].estimator)
        for title, groups in grouped(by_reference, lambda own: own[0].title).items()
    ]
    sections = [
        Section("Root causes", list(root_causes(failures)), "failures"),
        Section("Summary by method", list(_grid(run, by_reference)), "summary"),
        Section("Against known truth", list(truth_blocks(run.truth)), "truth"),
        Section("What was not checked", [Bullets(list(_not_checked(run)))], "unchecked"),
        Section("Where our default departs from R", list(_departures(run)), "departures"),
        Section("Where R is wrong", list(_defects(run)), "defects"),
        Section("Known differences", list(_known_differences(run)), "differences"),
        Section("Cases, failures first", [case_list] if cases else [], "cases"),
        Section("Each method", estimators, "estimators"),
        parts.tolerance_section(run, run.cases),
    ]
    return parts.document(run, "Conformance report", [parts.check_headline(run), parts.verdict_table(run)], sections)


def _measured(cases: list[CaseRecord]) -> list[tuple[float, CaseRecord]]:
    """The cases whose digits say something of the candidate, each with its fewest digits. The worst is first."""
    judged_by_digits = (case for case in cases if case.verdict in (Verdict.MATCH, Verdict.MISMATCH))
    pairs = [(digits, case) for case in judged_by_digits if (digits := worst_digits(case)) is not None]
    return sorted(pairs, key=lambda pair: pair[0])


def _grid(run: SuiteRun, by_reference: list[list[CaseRecord]]) -> Iterator[Block]:
    """A row for each method and reference, and a column for each verdict that occurs."""
    verdicts = list(count_verdicts(run.cases))

    def row(cases: list[CaseRecord]) -> list[Text]:
        first, counts = cases[0], count_verdicts(cases)
        digits = [digits for digits, _ in _measured(cases)]
        return [
            Link(first.title, first.estimator),
            parts.reference_name(first),
            *(bad_if(each in FAILING, f"{counts[each]:,}") if counts[each] else "" for each in verdicts),
            *(in_digits(summary(digits) if digits else None) for summary in (median, min)),
        ]

    if run.cases:
        headers = [verdict.words.capitalize() for verdict in verdicts]
        headers = ["Method", "R reference", *headers, "Median digits", "Worst digits"]
        yield Table(headers, list(map(row, by_reference)), slice(2, None))
        yield Paragraph(DIGITS_NOTE, is_note=True)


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
            example = min(with_answer or cases, key=lambda case: (case.departures[0] != rule, len(case.departures)))
            answers = f"{len(with_answer):,}, and as_r=True gives each of those" if with_answer else "none"
            extent = f" of {titles}. R has a valid answer in {answers}."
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
    badges = tuple((" ", badge(each, f"{count:,} {each.words}")) for each, count in count_verdicts(cases).items())
    yield Paragraph(("Against ", Span(parts.reference_name(cases[0])), ":", badges))
    if called := [case for case in cases if case.candidate_side.call and case.reference_side.call]:
        plainest = min(called, key=lambda case: (len(case.options), case.seed != 1, len(case.reference_side.call)))
        yield parts.calls(run, plainest)
    if measured := _measured(cases):
        fewest, worst = measured[0]
        compared = [case for _, case in measured]
        fullest_first = sorted(compared, key=lambda case: -len(case.errors))
        stages = list(dict.fromkeys(stage for case in fullest_first for stage in case.errors))
        note = f"Stages compared: {', '.join(stages)}. The fewest digits are {in_digits(fewest)}, in "
        yield Paragraph((note, code(worst.id), "."), is_note=True)
        caption = "Digits of agreement by stage and case. Where cases share a column, it shows the worst."
        yield Figure(partial(_heat_map, compared, stages), caption)


def _not_checked(run: SuiteRun) -> Iterator[Text]:
    if left_out := run.suite_size - len(run.cases):
        yield f"{left_out:,} of the {run.suite_size:,} cases on offer were left out by the command."
    if run.estimators_left_out:
        yield f"The command left out every case of {listed(run.estimators_left_out, 10)}."
    not_run = [case for case in run.cases if case.verdict is Verdict.NOT_RUN and not case.unconfirmed]
    for reason, cases in grouped(not_run, lambda case: case.reason).items():
        yield cases_link(cases, reason or "not run"), " not run, such as ", code(cases[0].id), f". {reason}"
    if refused := [case for case in run.cases if case.verdict is Verdict.BOTH_REFUSE]:
        yield cases_link(refused, "both refuse"), " refused by both sides. Each shows the two messages."
    if own := list(dict.fromkeys(case.reference_title for case in run.cases if not case.independent)):
        yield f"We wrote these references from the definitions, so they are no independent evidence: {listed(own)}."
    if unconfirmed := [case for case in run.cases if case.unconfirmed]:
        link = cases_link(unconfirmed, parts.tag("Confirmed", "no"))
        yield link, " in which neither R nor anything else confirms the candidate's answer."
    yield "A stage is compared only where both sides offer it; each method's section lists the stages compared."


def _heat_map(cases: list[CaseRecord], stages: list[str]) -> "matplotlib.figure.Figure":
    from matplotlib import colormaps, figure

    by_case = [digits_by_stage(case) for case in cases]
    stages = [stage for stage in stages if any(stage in found for found in by_case)]
    digits = np.array([[found.get(stage, np.nan) for found in by_case] for stage in stages])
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
