"""The parts that every kind of report has."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from harness.methods.user.slips import MISSING_FIELD
from harness.model.differences import as_shown, digits_of
from harness.model.records import CaseRecord, SideRecord
from harness.model.verdicts import FAILING, MEANINGS, Verdict
from harness.reporting.document import (
    Block,
    Bullets,
    Document,
    Headline,
    Listing,
    Paragraph,
    Section,
    SideBySide,
    Span,
    Table,
    Text,
    badge,
    code,
    counted,
)
from harness.reporting.results import Run, count_verdicts
from harness.reporting.standing import standing

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

NO_KNOWN_CAUSE = "No catalogued cause"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_cause(failures: Iterable[CaseRecord]) -> list[list[CaseRecord]]:
    """Failures in groups that have the same causes, or else the same first field or reason. A shrunk one leads."""

    def kind(case: CaseRecord) -> Hashable:
        codes = frozenset(cause.code for cause in case.cause.causes) if case.cause else frozenset()
        is_explained = case.cause and case.cause.explained
        return case.estimator, case.verdict, codes, None if is_explained else next(iter(case.failing), case.reason)

    return [sorted(group, key=lambda case: not case.shrunk) for group in grouped(failures, kind).values()]


def failure_lines(groups: Iterable[list[CaseRecord]]) -> Iterator[str]:
    """Each group's first case and its diagnosis. A field that is missing is named once, however often it is."""
    said: set[str] = set()
    for first, *others in groups:
        missing = {cause.text for cause in first.cause.causes if cause.code == MISSING_FIELD} if first.cause else set()
        findings = [each for each in first.cause.findings if each not in said] if first.cause else []
        is_repeated = bool(missing) or any(first.reason.startswith(each) for each in findings)
        reason = [first.reason.rstrip(".") + "."] * (not is_repeated)
        if lines := [*reason, *[" ".join(findings)] * bool(findings)]:
            yield f"{first.verdict}: {first.id}{f' and {len(others):,} like it' * bool(others)}"
            yield from (f"  {line}" for line in lines)
        said |= missing


def severity(verdict: Verdict) -> int:
    """A key that sorts failures first."""
    return list(Verdict).index(verdict)


def digits_by_stage(case: CaseRecord) -> dict[str, float]:
    """Digits of agreement. A subset or a flag has none: it is identical or it is not."""
    return {field: digits_of(error) for field, error in case.errors.items() if field not in case.discrete}


def worst_digits(case: CaseRecord) -> float | None:
    return min(digits_by_stage(case).values(), default=None)


def in_digits(digits: float | None) -> str:
    return "–" if digits is None else f"{digits:.1f}"


def sides(run: Run) -> str:
    return f"{run.candidate} against {run.reference}" if run.reference else run.candidate


def reference_name(case: CaseRecord) -> str:
    return case.reference_title + " (ours)" * (not case.independent)


def check_headline(run: Run, *more: str) -> Headline:
    """Whether the run conforms, in the terminal's words."""
    found = standing(run)
    return Headline(sides(run), Span(f"{found.word}."), [*found.lines, *more], found.tone)


def verdict_table(run: Run) -> Table:
    counts = count_verdicts(run.cases) if run.reference else {}
    rows = [(badge(verdict), f"{count:,}", MEANINGS[verdict]) for verdict, count in counts.items()]
    return Table(["Verdict", "Count", "Meaning"], rows, slice(1, 2))


def document(run: Run, title: str, opening: Sequence[Block], sections: Sequence[Section]) -> Document:
    """A report, which closes with the versions and the command of its run."""
    versions: list[Text] = [
        (Span(f"{side.replace('_', ' ').title()}: "), ", ".join(f"{name} {each}" for name, each in found.items()))
        for side, found in run.environment.items()
        if found
    ]
    closing = Section("Environment", [Bullets(versions), Listing(run.command, "To repeat this run")], "environment")
    stamp = f"robconform {run.environment['python']['robconform']} · {run.created[:16].replace('T', ' ')} UTC"
    return Document(title, stamp, opening, [*sections, closing])


def calls(run: Run, case: CaseRecord) -> SideBySide:
    """Each side's call, with its error and its warnings."""

    def listing(label: str, side: SideRecord) -> Listing:
        said = [f"{side.failure.capitalize()}: {side.message}"] if side.failure else []
        said += [f"Warning: {warning}" for warning in side.warnings]
        return Listing("\n# ".join([side.call or "# No call is recorded.", *said]), label)

    candidate = listing("Python" if run.candidate == "py_estimators" else "Candidate", case.candidate_side)
    return SideBySide([candidate, listing("R", case.reference_side)] if run.reference else [candidate])


def stage_table(run: Run, case: CaseRecord) -> Table:
    digits = digits_by_stage(case)
    style = "bad" if case.verdict in FAILING else "strong"  # a difference that is accounted for is no fault

    def row(field: str, error: float | None) -> list[Text]:
        is_discrete = field in case.discrete
        tolerance = "exact" if is_discrete else as_shown(case.tolerances.get(field, [run.tolerance.default])[0])
        cells = [field, _error_in_words(error, is_discrete), tolerance, in_digits(digits.get(field))]
        return [Span(cell, style) if field in case.failing else cell for cell in cells]

    headers = ["Stage", "Difference from R", "Tolerance", "Digits"]
    return Table(headers, [row(*each) for each in case.errors.items()], slice(1, 4))


def _error_in_words(error: float | None, is_discrete: bool) -> str:
    if error is None:
        return "NaN or shape"
    if is_discrete:
        return counted(int(error), "value") if error else "identical"
    return as_shown(error)


def tag(kind: str, name: str) -> str:
    """A phrase that a case shows, by which a link to the filter finds the cases of one kind."""
    return f"{kind}: {name.replace('_', ' ')}."


def tags_of(case: CaseRecord) -> Iterator[str]:
    for cause in case.cause.causes if case.cause else ():
        yield tag("Root cause", cause.code)
    if case.verdict is Verdict.MISMATCH and not (case.cause and case.cause.explained):
        yield tag(NO_KNOWN_CAUSE, next(iter(case.failing), "the start"))
    if case.known_difference:
        yield tag("Known difference", case.known_difference)
    yield from (tag("Departure", rule) for rule in case.departures)
    if case.defect:
        yield tag("Defect", f"R {case.defect}")
    if case.unconfirmed:
        yield tag("Confirmed", "no")


def case_details(run: Run, case: CaseRecord, replay: str | None) -> list[Block]:
    """One judged case: its cause, both calls, the error at each stage, and the command that replays it."""
    size = " × ".join(map(str, case.data.shape)) + " values" * (len(case.data.shape) == 1)
    titles = f"{case.title} against {case.reference_title}" if run.reference else case.title
    about: list[Text] = [f"{titles} on {case.data.name}{f' ({size})' * bool(size)}, with seed {case.seed}. "]
    about += ["SHA-256 of the data: ", code(case.data.sha256[:16]), ".", *(f" {each}" for each in tags_of(case))]
    if case.scripts:
        about += [" Data and scripts that show it: ", code(case.scripts)]
    findings = case.cause.findings if case.cause else []
    blocks: list[Block] = [Bullets(findings), calls(run, case)]
    if case.as_r:
        blocks.append(Listing(case.as_r, "For R's numbers"))
    blocks += [stage_table(run, case), Paragraph(tuple(about), is_note=True)]
    return [*blocks, Listing(replay, "To replay this case alone")] if replay else blocks


def tolerance_section(run: Run, cases: Sequence[CaseRecord]) -> Section:
    """Each tolerance in use: its range, the cases that have it, and those that would fail the default."""
    default = run.tolerance.default
    values, having, needing = defaultdict(list), defaultdict(set), defaultdict(set)
    for case in cases:
        for field, error in case.errors.items():
            usual = (0.0, "exact") if field in case.discrete else (default, "default")
            value, reason = case.tolerances.get(field, usual)
            values[reason].append(value or 0.0)
            having[reason].add(case.id)
            if case.verdict is Verdict.MATCH and (error or 0) > default:
                needing[reason].add(case.id)
    rows = []
    for key, found in sorted(values.items(), key=lambda item: max(item[1])):
        span = " to ".join(dict.fromkeys([as_shown(min(found)), as_shown(max(found))]))
        rows.append([span, f"{len(having[key]):,}", f"{len(needing[key]):,}", run.tolerance.reasons.get(key, key)])
    note = "A difference is relative, so it does not depend on the data's units. "
    if any("covariance" in case.errors for case in cases):
        note += "Entry (i, j) of a covariance is measured against √(Sᵢᵢ·Sⱼⱼ), and a centre against its scale. "
    note += "“Needed” counts the matches that would fail the default."
    table = Table(["Tolerance", "Cases", "Needed", "Reason"], rows, slice(1, 3))
    return Section("Tolerances", [Paragraph(note), table] if rows else [], "tolerances")
