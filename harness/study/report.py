"""The report of a study."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any

from harness.model.tolerances import CEILING
from harness.reporting import parts
from harness.reporting.commands import is_command_line
from harness.reporting.document import (
    Block,
    Bullets,
    CaseList,
    Document,
    Entry,
    Figure,
    Folded,
    Headline,
    Listing,
    Paragraph,
    Section,
    SideBySide,
    Span,
    badge,
    code,
    counted,
    sci,
)
from harness.reporting.results import StudyRun
from harness.study import figures, grid_figures, in_words, tables
from harness.study.cells import GAP_CONFIDENCE
from harness.study.conclusions import CONFIDENCE, NEGLIGIBLE
from harness.study.records import SCORE_TOLERANCE
from harness.study.tables import WORDS, Cell

MAX_PRINTED = 12  # variables of a correlation matrix; a larger one is left to results.json
PSI_IN_BRIEF = "ψ is the error in the loadings of a PCA that is built on an estimator: 0 is perfect."
SCORES = {
    "prediction_error": (
        "Relative prediction error",
        "Maronna's: the variance that the estimated components leave unexplained, over the least that as many "
        "components can leave, minus 1.",
    ),
    "eigenvalue_error": ("Eigenvalue error", "The mean squared error of all eigenvalues of the correlation matrix."),
    "fisher_error": ("Fisher z error", "The mean squared error of the Fisher-transformed correlations."),
    "k": ("Components kept", "The mean k that the rule chose."),
}


def build_report(run: StudyRun) -> Document:
    cells = tables.labelled_cells(run)
    estimators = [
        dict(run.estimators[name]) | {"title": own[0]["title"], "cells": own}
        for name, own in parts.grouped(cells, lambda cell: cell["estimator"]).items()
    ]
    scores = [
        Section(title, [Paragraph(meaning), tables.score_grid(cells, name)])
        for name, (title, meaning) in SCORES.items()
        if name != "k" or not isinstance(run.study["k"], int)
    ]
    for own in run.study.get("scores", ()):
        meaning = Paragraph(("The mean of your score ", code(own["function"]), "."))
        scores.append(
            Section(own.get("label", own["name"]), [meaning, tables.score_grid(cells, f"score_{own['name']}")])
        )
    sections = [
        Section("What failed or differs, and why", list(_exceptions(run, cells)), "exceptions"),
        Section("ψ by scenario and estimator", list(_psi(run, cells)), "psi"),
        Section("Python against R", list(_agreement(run, cells)) if run.reference else [], "agreement"),
        Section("Against the paper's tables", list(_paper(cells)) if _published(cells) else [], "paper"),
        Section("The paper's conclusions", list(_conclusions(run)) if run.conclusions else [], "conclusions"),
        Section("How much the reading matters", list(_readings(run, cells, estimators)), "readings"),
        Section("Estimators", [_estimator(run, each) for each in estimators], "estimators"),
        Section("Other scores", scores, "scores"),
        Section("Design", list(_design(run)), "design"),
        Section("What was not checked", [Bullets(list(_not_checked(run, cells)))], "unchecked"),
    ]
    headlines = [_findings(run, cells), parts.check_headline(run, *_of_psi(cells))]
    opening: list[Block] = [*headlines, parts.verdict_table(run), *_overview(run, estimators)]
    return parts.document(run, run.study["title"], opening, sections)


def _published(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell["published"] is not None]


def _findings(run: StudyRun, cells: list[Cell]) -> Headline:
    """What the study found. Whether Python and R agree says nothing of that, and has a headline of its own."""
    lines = [*in_words.conclusions(run, cells), PSI_IN_BRIEF]
    replicates = counted(run.study["replicates"], "replicate")
    if not (published := _published(cells)):
        return Headline("What the study finds", f"{replicates} in each of {counted(len(cells), 'cell')}.", lines)
    within = sum(bool(cell["reproduces"]) for cell in published)
    text = f"With {replicates}, {within} of {len(published)} published cells are within Monte Carlo error of ours."
    if run.study["replicates"] < 2:
        text = "One replicate cannot be compared with the published means."
    return Headline("Our results against the paper's", Span(text), lines)


def _of_psi(cells: list[Cell]) -> Iterator[str]:
    if (gap := tables.largest(cells, "largest_psi_difference")) is not None:
        yield f"Between Python and R, ψ differs by at most {sci(gap)}."
    if failed := sum(cell["failed_python"] for cell in cells):
        yield f"{counted(failed, 'fit')} gave no ψ in Python, and the means leave those out."


def _overview(run: StudyRun, estimators: list[dict[str, Any]]) -> Iterator[Block]:
    yield tables.overview(estimators, bool(run.reference))
    if run.reference:
        note = "On the R side, ψ and the other scores are plain R of ours, written from the definitions. eigen() and "
        yield Paragraph(note + "varimax() are R's, and plain R can finish a rotation that stalls.", is_note=True)


def _exceptions(run: StudyRun, cells: list[Cell]) -> Iterator[Block]:
    entries = []
    for cell in sorted(cells, key=lambda cell: parts.severity(cell["case"].verdict)):
        case, blocks = cell["case"], list[Block]()
        for fit in run.exceptions if case.unusual else ():
            if fit.id in case.unusual_ids:
                blocks += [Paragraph((badge(fit.verdict), " ", code(fit.id), f" {fit.reason}"))]
                blocks += parts.case_details(run, fit, _replay(run, fit.id))
        if case.unusual:
            blocks.append(Paragraph(f"{case.unusual:,} in all, from: {', '.join(case.unusual_ids)}", is_note=True))
            stages = f" · First stage to differ: {cell['stages']}" if cell["stages"] else ""
            entries.append(Entry(case.id, case.verdict, case.reason + stages, blocks))
    if entries:
        yield Paragraph("These fits failed or differed. None was redrawn.")
        yield CaseList(entries, leading=20)


def _replay(run: StudyRun, fit_id: str) -> str:
    if is_command_line(run.command):
        return f"{run.command} --replay {shlex.quote(fit_id)}"
    source = run.command.removeprefix("harness.study.simulate(").rpartition(", replicates=")[0]
    return f"harness.study.replay({source}, {fit_id!r}, python_only={not run.reference})"


def _psi(run: StudyRun, cells: list[Cell]) -> Iterator[Block]:
    study = run.study
    truth = "the block structure" if "blocks" in study["correlation"] else "those of the true matrix"
    yield Paragraph(
        "A replicate is one simulated sample. Each estimator gives its correlation matrix, and a PCA of that gives "
        f"loadings ({WORDS[study['rotation']]}): the correlations of the variables with the components. ψ measures how "
        f"far those are from {truth}. Each column of loadings is matched with its target, and ψ is the "
        f"{WORDS[study['aggregate']]} of the distances between them. An estimator that outliers mislead has a ψ far "
        "above its ψ on clean data."
    )
    if study.get("varimax_as_r"):
        yield Paragraph("Varimax stops where R's does in this study, even short of its optimum, which can inflate ψ.")
    yield Paragraph(
        f"A cell is one estimator in one scenario, and its ψ is a mean over {study['replicates']:,} replicates. "
        "± gives the mean's Monte Carlo standard error, which four times as many replicates would halve."
    )
    caption = "Mean ψ with 95% intervals, which a marker hides when they are narrow."
    if len(cells) > figures.MAX_ROWS * len(run.estimators):
        caption += f" The first {figures.MAX_ROWS} scenarios only."
    yield Figure(partial(figures.psi_figure, cells), caption)
    if panels := grid_figures.panels(study, cells):
        yield SideBySide([Figure(panel.draw, f"Along {panel.parameter}: {panel.title}.") for panel in panels])


def _agreement(run: StudyRun, cells: list[Cell]) -> Iterator[Block]:
    yield Paragraph(
        "Each replicate's data and seed went to both languages, and each did its own estimate, PCA, rotation and "
        f"scores. Python took {run.seconds['python']:.1f} s, drawing the data included, and R {run.seconds['r']:.1f} "
        "s, measured inside R; both are summed over the workers."
    )
    means = "One point a cell: its mean in both languages, and its largest difference in a single replicate."
    stages = (
        "Digits of agreement in the worst replicate, by stage and cell. A subset, weight or flag counts as 16 when "
        "identical and 0 when not. White: no such stage."
    )
    agreement = Figure(partial(figures.agreement_figure, cells, SCORE_TOLERANCE), means)
    yield SideBySide([agreement, Figure(partial(figures.stages_figure, cells), stages)])
    yield Paragraph(
        f"Each stage of an estimate must agree to {sci(run.tolerance.default)}, free of the data's units, unless a "
        f"reason below widens that. ψ and the other scores must agree to {sci(SCORE_TOLERANCE)}: close eigenvalues "
        f"magnify rounding in their vectors. A larger gap, up to {sci(CEILING)}, is a known difference only if it "
        "vanishes when Python scores R's estimate. Any other must be at most four times as large as R's own score "
        "moves when its estimate changes in the last bits."
    )
    examples = [*run.exceptions, *(each.example for each in run.estimators.values())]
    used = {"exact", "default"} | {reason for case in examples for _, reason in case.tolerances.values()}
    yield Bullets([text for reason, text in run.tolerance.reasons.items() if reason in used])


def _paper(cells: list[Cell]) -> Iterator[Block]:
    yield Paragraph(
        "Our mean ψ, with the published one in brackets. A marked cell is further from it than rounding and a "
        f"{GAP_CONFIDENCE:.0%} interval for the Monte Carlo error of both studies allow. Such a gap is a finding, not "
        "a failed run: nothing was tuned to close it."
    )
    yield tables.against_paper(cells)
    yield Paragraph(
        "Two printed matrices needed repair, since neither is positive definite as it stands; the flaws may be those "
        "of our scan. In the first block, r₁₃ reads 0.1 above the diagonal and 0.8 below, and we take 0.8. In the "
        "third, r₁₃ reads −0.8, and we take +0.8; every repair of one sign gives the same eigenvalues. "
        "Source: Goryainov and Goryainova (2021), DOI 10.18698/1812-3368-2021-3-23-45."
    )


def _conclusions(run: StudyRun) -> Iterator[Block]:
    yield Paragraph(
        "Each conclusion is a family of claims about differences in mean ψ, paired by replicate. Its intervals have a "
        f"joint confidence of {CONFIDENCE:.0%} (Bonferroni). It holds if every claim does, and does not hold if any is "
        f"contradicted. “Hardly” means by less than {NEGLIGIBLE:.0%} of the mean on normal data. Estimators share "
        "their data; scenarios do not, so pairing narrows only the intervals within a scenario. The replicates "
        f"given for an open conclusion would settle it with a chance of {in_words.POWER:.0%}, if the differences are "
        "as estimated."
    )
    yield tables.conclusions(run.conclusions)
    for each in run.conclusions:
        yield Folded(f"The claims of conclusion {each['number']}", [tables.claims(each)])


def _readings(run: StudyRun, cells: list[Cell], estimators: list[dict[str, Any]]) -> Iterator[Block]:
    yield Paragraph(
        "Mean ψ over all scenarios under each reading, from the same fits. The one used above is in bold. A method "
        "without a raw form has its one estimate under both. cells.csv has every cell."
    )
    if _published(cells):
        yield Paragraph(
            "The paper names no rotation, gives a sum in its formula and a root-mean-square in its prose, and "
            "describes raw estimates."
        )
    yield tables.readings(run.study, estimators)


def _estimator(run: StudyRun, estimator: dict[str, Any]) -> Section:
    example = Paragraph(("In ", code(estimator["example"].id), ":"), is_note=True)
    table = tables.estimator_cells(estimator["cells"], bool(run.reference))
    return Section(estimator["title"], [example, parts.calls(run, estimator["example"]), table])


def _design(run: StudyRun) -> Iterator[Block]:
    yield tables.design(run.study)
    yield Figure(partial(figures.samples_figure, run.samples), "The second variable against the first, in replicate 1.")
    yield Paragraph(f"Seed {run.study['seed']}; k = {run.study['k']}.")
    correlation = run.study["correlation"]
    label = "An uncorrelated block of the true correlation matrix" if "blocks" in correlation else "True correlations"
    matrices = correlation.get("blocks") or [correlation["matrix"]]
    yield SideBySide([Listing(_matrix_text(matrix), label) for matrix in matrices])


def _matrix_text(matrix: list[list[float]]) -> str:
    if len(matrix) > MAX_PRINTED:
        return f"({len(matrix)} × {len(matrix)}: see results.json)"
    return "\n".join(" ".join(f"{value:6g}" for value in row) for row in matrix)


def _not_checked(run: StudyRun, cells: list[Cell]) -> Iterator[str]:
    if run.reference:
        yield "Other scenarios and options. robconform validate covers real data sets, hard input and other options."
        yield "Loadings are compared through ψ under each reading, not entry by entry."
    else:
        yield "No result was compared with R. Leave out --python-only to do that."
    if _published(cells) and not run.conclusions:
        yield "The paper's conclusions are tested only on its whole design, which this study does not have."
    if run.changed_versions:
        yield f"Some replicates were saved under other versions (now {run.changed_versions})."
