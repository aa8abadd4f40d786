"""The part of the conformance report for a library's author: the root causes of its failures, ranked."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harness.model.records import CaseRecord, Cause
from harness.model.verdicts import Verdict
from harness.reporting.document import Block, Bullets, Link, Paragraph, Section, Span, Text, code, counted
from harness.reporting.parts import NO_KNOWN_CAUSE, grouped, tag

ERRORS_LISTED = 10


def cases_link(cases: Sequence[CaseRecord], phrase: str) -> Link:
    """The number of cases, as a link that types into the filter a phrase which only they show."""
    return Link(counted(len(cases), "case"), "cases", '"' + phrase.replace('"', " ") + '"')


def root_causes(failures: list[CaseRecord]) -> Iterator[Block]:
    having: dict[str, list[CaseRecord]] = defaultdict(list)
    for case in failures:
        for name in _codes(case):
            having[name].append(case)
    ranked = sorted(having, key=lambda name: (-len(having[name]), name))
    explained = [case for case in failures if case.cause and case.cause.explained]
    if ranked:
        yield Paragraph(
            f"These causes together account for every field in {len(explained):,} of the {len(failures):,} failures. "
            "They are ranked by the cases in which each is at work; a case often has several."
        )
    for rank, name in enumerate(ranked, start=1):
        settled = sum(_codes(case) <= set(ranked[:rank]) for case in explained)
        yield _root_cause(rank, name, having[name], settled)
    unexplained = [
        case for case in failures if case.verdict is Verdict.MISMATCH and not (case.cause and case.cause.explained)
    ]
    by_stage = _largest_first(grouped(unexplained, lambda case: next(iter(case.failing), "the start")))
    lines: list[Text] = [
        (cases_link(cases, tag(NO_KNOWN_CAUSE, stage)), f" first differing at {stage}, ", _example(cases))
        for stage, cases in by_stage
    ]
    lines += [
        f"At {stage}: {case.shrunk[stage]}" for case in unexplained for stage in case.failing if stage in case.shrunk
    ]
    yield from _listed("With a cause outside our catalogue", lines)
    errors = _largest_first(grouped((c for c in failures if c.verdict is Verdict.ERROR), lambda case: case.reason))
    lines = [(cases_link(cases, reason), ", ", _example(cases)) for reason, cases in errors[:ERRORS_LISTED]]
    if len(errors) > ERRORS_LISTED:
        lines.append(f"The list of cases has {counted(len(errors) - ERRORS_LISTED, 'other message')}.")
    yield from _listed("Could not be run", lines)


def _codes(case: CaseRecord) -> set[str]:
    return {cause.code for cause in case.cause.causes} if case.cause else set()


def _largest_first(groups: dict[str, list[CaseRecord]]) -> list[tuple[str, list[CaseRecord]]]:
    return sorted(groups.items(), key=lambda item: -len(item[1]))


def _example(cases: list[CaseRecord]) -> Text:
    return "such as ", code(cases[0].id), f": {cases[0].reason}"


def _listed(title: str, lines: list[Text]) -> Iterator[Block]:
    if lines:
        yield Section(title, [Bullets(lines)])


def _shrunk(name: str, cases: list[CaseRecord]) -> list[Paragraph]:
    return [Paragraph(case.shrunk[name]) for case in cases if name in case.shrunk]


def _root_cause(rank: int, name: str, cases: list[CaseRecord], settled: int) -> Section:
    """`settled` counts the failures that have no cause but this one and those ranked above it."""
    found: list[tuple[Cause, CaseRecord]] = [
        (cause, case) for case in cases if case.cause for cause in case.cause.causes if cause.code == name
    ]
    commonest = Counter(cause.text for cause, _ in found).most_common(1)[0][0]
    cause, example = next(pair for pair in found if pair[0].text == commonest)
    guesses = sum(each.is_guess for each, _ in found)
    extent: list[Text] = [cases_link(cases, tag("Root cause", name)), ". The sentence is from ", code(example.id), "."]
    if guesses:
        extent.append(f" In {guesses:,} of them it is a guess: another cause fits equally well.")
    if settled:
        extent.append(f" Changing this and all above it settles {counted(settled, 'failure')}.")
    remedy = cause.remedy or f"Follow the reference in this, at the stage “{cause.stage}”."
    blocks = [
        Paragraph(cause.text),
        *_shrunk(name, cases),
        Paragraph((Span("What to change: "), remedy)),
        Paragraph(tuple(extent), is_note=True),
    ]
    return Section(f"{rank}. {name.replace('_', ' ').capitalize()}", blocks)
