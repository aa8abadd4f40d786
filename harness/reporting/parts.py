"""The parts that every kind of report has."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from harness.methods.user.slips import MISSING_FIELD
from harness.model.differences import digits_of
from harness.model.records import CaseRecord, SideRecord
from harness.model.verdicts import MEANINGS, Verdict
from harness.reporting.document import (
    Block,
    Bullets,
    Document,
    Listing,
    Paragraph,
    Section,
    SideBySide,
    Span,
    Table,
    Text,
    bad_if,
    badge,
    code,
    sci,
)
from harness.reporting.results import Run, count_verdicts
from harness.reporting.standing import remarks, standing

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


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
        if text := " ".join([*reason, *findings]):
            yield f"{first.verdict}: {first.id}{f' and {len(others):,} like it' * bool(others)}"
            yield f"  {text}"
        said |= missing


def severity(verdict: Verdict) -> int:
    """A key that sorts failures first."""
    return list(Verdict).index(verdict)


def worst_digits(case: CaseRecord) -> float:
    return min(map(digits_of, case.errors.values()), default=0.0)


def document(
    run: Run, title: str, finding: str, answer: Sequence[Block], overview: Sequence[Block], sections: Sequence[Section]
) -> Document:
    """A report in the order of a reader's questions.

    It opens with the run's standing, `finding` and all that was not confirmed. Then come the `answer` that the run was
    made for, the verdicts with their meanings, the `overview` and the `sections`.
    """
    found = standing(run)
    headline = (Span(f"{found.word}."), " ", " ".join(filter(None, [finding, *found.caveats])))
    opening: list[Block] = [Bullets(remarks(run)), *answer]
    if run.reference:
        rows = [(badge(each), f"{count:,}", MEANINGS[each]) for each, count in count_verdicts(run).items() if count]
        opening.append(Table(["Verdict", "Count", "Meaning"], rows, slice(1, 2)))
        opening.append(Paragraph((Span(run.candidate), " against ", Span(run.reference)), is_note=True))
    versions: list[Text] = [
        (Span(f"{side.replace('_', ' ').title()}: "), ", ".join(f"{name} {each}" for name, each in found.items()))
        for side, found in run.environment.items()
        if found
    ]
    closing = Section("Environment", [Bullets(versions), Listing(run.command, "To repeat this run")], "environment")
    stamp = f"robconform {run.environment['python']['robconform']} · {run.created[:16].replace('T', ' ')} UTC"
    return Document(title, stamp, headline, found.tone, [*opening, *overview], [*sections, closing])


def calls(run: Run, case: CaseRecord) -> SideBySide:
    """Each side's call, with its error and its warnings."""

    def listing(label: str, side: SideRecord) -> Listing:
        said = [f"{side.failure.capitalize()}: {side.message}"] if side.failure else []
        said += [f"Warning: {warning}" for warning in side.warnings]
        return Listing("\n# ".join([side.call or "# No call is recorded.", *said]), label)

    candidate = listing("Python" if run.candidate == "py_estimators" else "Candidate", case.candidate_side)
    return SideBySide([candidate, listing("R", case.reference_side)] if run.reference else [candidate])


def stage_table(run: Run, case: CaseRecord) -> Table:
    def row(field: str, error: float | None) -> list[Text]:
        tolerance = sci(case.tolerances.get(field, [run.tolerance.default])[0])
        if error is None:
            cells = ["NaN or shape", "–", "0.0"]
        elif field in case.discrete:
            cells = [f"{error:,.0f} differ" if error else "identical", "none", "–"]
        else:
            cells = [sci(error), tolerance, f"{digits_of(error):.1f}"]
        return [bad_if(field in case.failing, cell) for cell in (field, *cells)]

    return Table(["Stage", "Error", "Tolerance", "Digits"], [row(*each) for each in case.errors.items()], slice(1, 4))


def tag(kind: str, name: str) -> str:
    """A phrase that a case shows, by which a link to the filter finds the cases of one kind."""
    return f"{kind}: {name.replace('_', ' ')}."


def tags_of(case: CaseRecord) -> Iterator[str]:
    for cause in case.cause.causes if case.cause else ():
        yield tag("Root cause", cause.code)
    if case.verdict is Verdict.MISMATCH and not (case.cause and case.cause.explained):
        yield tag("Unexplained from", next(iter(case.failing), "the start"))
    if case.known_difference:
        yield tag("Known difference", case.known_difference)
    yield from (tag("Departure", rule) for rule in case.departures)
    if case.defect:
        yield tag("Defect", f"R {case.defect}")
    if case.unconfirmed:
        yield tag("Confirmed", "no")


def case_details(run: Run, case: CaseRecord, replay: str | None) -> list[Block]:
    """One judged case: its cause, both calls, the error at each stage, and the command that replays it."""
    shape = " × ".join(map(str, case.data.shape))
    sides = f"{case.title} against {case.reference_title}" if run.reference else case.title
    about: list[Text] = [f"{sides} on {case.data.name}, {shape}, with seed {case.seed}. "]
    about += ["SHA-256 of the data: ", code(case.data.sha256[:16]), ".", *(f" {each}" for each in tags_of(case))]
    if case.scripts:
        about += [" Data and scripts that show it: ", code(case.scripts)]
    findings = case.cause.findings if case.cause else []
    blocks: list[Block] = [Bullets(findings), calls(run, case), stage_table(run, case)]
    blocks.append(Paragraph(tuple(about), is_note=True))
    return [*blocks, Listing(replay, "To replay this case alone")] if replay else blocks


def tolerance_section(run: Run, cases: Iterable[CaseRecord]) -> Section:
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
        span = " to ".join(dict.fromkeys([sci(min(found)), sci(max(found))]))
        rows.append([span, f"{len(having[key]):,}", f"{len(needing[key]):,}", run.tolerance.reasons.get(key, key)])
    measure = Paragraph(
        "Entry (i, j) of a covariance is measured against √(Sᵢᵢ·Sⱼⱼ) and a centre against the standard deviation, so "
        "no error depends on units. NaN equals nothing. “Needed” counts the matches that would fail the default."
    )
    table = Table(["Tolerance", "Cases", "Needed", "Reason"], rows, slice(1, 3))
    return Section("Tolerances", [measure, table] if rows else [], "tolerances")
