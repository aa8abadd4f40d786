"""Other libraries against R on the classic data sets: `python -m harness.scoreboard > reports/peers.md`."""

import sys
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from harness import peers
from harness.judging.judge import judge
from harness.methods import make_case
from harness.model.records import CaseRecord
from harness.model.samples import CLASSIC, Samples
from harness.reporting.document import sci
from harness.reporting.markup import md
from harness.sides import Candidate, LiveR, Ours
from r_bridge import session

# Each entry: its title, the candidate (None for our own), the R reference and the options.
ENTRIES: tuple[tuple[str, Any, str, dict[str, Any]], ...] = (
    ("scikit-learn `MinCovDet`", peers.min_cov_det, "covMcd", {}),
    ("statsmodels `CovDetMCD`", peers.det_mcd, "covMcd", {"nsamp": "deterministic"}),
    ("statsmodels `cov_ogk`", peers.cov_ogk, "CovOgk", {}),
    ("statsmodels `cov_ogk` with R's choices", peers.cov_ogk_as_r, "CovOgk", {}),
    ("robconform `mcd`", None, "covMcd", {}),
    ("robconform `mcd`, deterministic", None, "covMcd", {"nsamp": "deterministic"}),
    ("robconform `ogk`", None, "CovOgk", {}),
)


def judge_entries() -> dict[str, list[CaseRecord]]:
    """Each entry's judged cases on the classic data sets, by its title."""
    classic = Samples(session()).classic
    return {
        title: [
            judge(case, Candidate(candidate, options) if candidate else Ours(), LiveR()).record(case)
            for case in (make_case(reference, data, options) for data in classic)
        ]
        for title, candidate, reference, options in ENTRIES
    }


def scoreboard(judged: dict[str, list[CaseRecord]]) -> Iterator[str]:
    """The lines of the scoreboard, in Markdown."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "statsmodels", "robconform"))
    yield "# Python's robust covariance estimators against R\n"
    yield f"{libraries}, against {LiveR().name}. Made by `python -m harness.scoreboard`.\n"
    yield (
        f"The data are the numeric columns of {len(CLASSIC)} classic data sets in robustbase, with seed 1. "
        "The error is the largest in the final covariance, with entry (i, j) measured against R's √(S_ii·S_jj). "
        "A difference need not be a fault. It is explained when replaying the estimator with the named causes "
        "gives every field of the candidate's answer; what is left is the largest error after that.\n"
    )
    yield "| Implementation | R | Match | Failed to run | Median error | Explained | Left |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for title, cases in judged.items():
        verdicts = Counter(case.verdict.value for case in cases)
        left = [case.cause.error_after or 0.0 for case in cases if case.cause and case.cause.explained]
        median = np.median([error for error in map(_error, cases) if error is not None])
        explained = f"{len(left)} of {verdicts['mismatch']}" if verdicts["mismatch"] else "–"
        yield (
            f"| {title} | `{cases[0].reference}` | {verdicts['match']} of {len(cases)} "
            f"| {verdicts['error']} | {median:.2g} | {explained} | {sci(max(left, default=None))} |"
        )
    for title, cases in judged.items():
        if differing := [case for case in cases if case.verdict != "match"]:
            yield f"\n## {title}\n\n| Data | n × p | Verdict | Error | Why |\n|---|---|---|--:|---|"
            for case in differing:
                name, (n, p) = case.data.name.removeprefix("data/"), case.data.shape
                why = md(case.cause.summary if case.cause else case.reason)
                yield f"| {name} | {n} × {p} | {case.verdict} | {sci(_error(case))} | {why} |"


def _error(case: CaseRecord) -> float | None:
    return case.errors.get("covariance")


if __name__ == "__main__":
    sys.stdout.buffer.write("".join(f"{line}\n" for line in scoreboard(judge_entries())).encode())
