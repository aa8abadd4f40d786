"""Everyday functions of NumPy, SciPy, pandas and statsmodels against base R's. It needs the `peers` extra.

python -m harness.everyday > reports/everyday.md
"""

import sys
import tomllib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import Any, NamedTuple

from harness.judging.judge import judge
from harness.methods.user import user_method
from harness.model.records import CaseRecord
from harness.model.verdicts import FAILING, Verdict
from harness.reporting.markup import md, md_code
from harness.sides import Candidate, LiveR
from harness.suite.pairs import pair_cases

LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels")


class Entry(NamedTuple):
    """everyday.toml says what these are."""

    reference: str
    parameters: str
    usual: str
    cases: str
    agreeing: str = ""
    note: str = ""


_FILE = tomllib.loads(files("harness").joinpath("everyday.toml").read_text(encoding="utf-8"))
IMPORTS, ENTRIES = _FILE["imports"], [Entry(**each) for each in _FILE["entries"]]


def judged(entry: Entry, body: str) -> list[CaseRecord]:
    """The entry's cases, with this as the Python side."""
    scope: dict[str, Any] = {}
    exec(f"{IMPORTS}\nport = lambda {entry.parameters}: {body}\ngiven = dict({entry.cases})", scope)
    port, given = scope["port"], scope["given"]
    options = given.pop("r_options", {})
    pair = user_method(port, entry.reference, given.pop("choices", None), r_only=list(options))
    sides = Candidate(port), LiveR()
    return [judge(case, *sides).record(case) for case in pair_cases(pair, [options], *sides, **given)]


def _is_edge(record: CaseRecord) -> bool:
    return "/hard/" in record.data.name or record.data.name.endswith(("/n=2", "/n=3", "/n=4"))


def _tally(records: list[CaseRecord]) -> str:
    """Whether the ordinary cases that R answers agree."""
    compared = [each for each in records if not _is_edge(each) and each.verdict in (Verdict.MATCH, *FAILING)]
    matches = sum(each.verdict is Verdict.MATCH for each in compared)
    return f"{'Yes' if compared and matches == len(compared) else '**No**'}, {matches} of {len(compared)}"


def _edges(records: list[CaseRecord]) -> str:
    edges = [each for each in records if _is_edge(each)]
    names = [each.data.name.rpartition("/")[2] for each in edges if each.verdict in FAILING]
    return ", ".join(names) or ("none" if edges else "not tried")


def _row(entry: Entry) -> str:
    usual = judged(entry, entry.usual)
    best = judged(entry, entry.agreeing) if entry.agreeing else usual
    options = "".join(f", {name} = {value!r}" for name, value in usual[0].options.items())
    cells = [md_code(f"{entry.reference.partition('::')[2]}({entry.parameters}{options})"), md_code(entry.usual)]
    cells += [_tally(usual), f"{md_code(entry.agreeing)} {_tally(best)}" if entry.agreeing else "", _edges(best)]
    return f"| {' | '.join(cells)} | {md(entry.note)} |"


def scoreboard(entries: Sequence[Entry] = ENTRIES) -> Iterator[str]:
    """The lines of the scoreboard."""
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    yield "# Everyday Python functions against R\n"
    yield f"{libraries}, against R {LiveR().versions()['R']}. Made by `python -m harness.everyday`.\n"
    yield (
        "To agree is to match to 1e-10, unless a note says otherwise, on samples of 5 to 500 values with and without "
        "ties. The edge cases are smaller samples, constants, missing values and extreme units. They are listed where "
        "the best form still differs from R, if only by answering where R stops. A difference need not be a fault.\n"
    )
    yield "| R | Python | Do the defaults agree? | What makes them agree | Edge cases that differ | Note |"
    yield "|---|---|---|---|---|---|"
    yield from map(_row, entries)
    yield "\n## The checks\n"
    yield "Each line is an example of [checking a port](../docs/your-code.md), and raises on any difference.\n"
    yield f"```py\n{IMPORTS}"
    for entry in entries:
        port = f"lambda {entry.parameters}: {entry.agreeing or entry.usual}"
        yield f'assert_conforms({port}, reference="{entry.reference}", {entry.cases})'
    yield "```"


if __name__ == "__main__":
    sys.stdout.buffer.write("".join(f"{line}\n" for line in scoreboard()).encode())
