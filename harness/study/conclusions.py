"""The paper's six conclusions, each as a family of differences in ψ with simultaneous confidence intervals."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from harness.study.means import Mean
from harness.study.spec import Study

CONFIDENCE = 0.95
NEGLIGIBLE = 0.05  # "hardly reacts": by less than this share of the mean ψ on normal data
HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "cannot be told"

Psi = Mapping[tuple[str, int, str], np.ndarray]  # by scenario, n and estimator: one value a replicate

_CONTAMINATED = ("scn-0.1-3", "scn-0.05-10", "acn-0.05", "t3")
_DECIMAL_ERRORS = ("x10", "x100")
_CLASSICAL = ("pearson", "spearman")
_ROBUST = ("mcd", "ogk", "olive_hawkins")
_SIZES = (100, 1000)


class _Claim(NamedTuple):
    """That the mean difference is negative or, given a margin, within it of zero."""

    text: str
    differences: np.ndarray
    margin: float | None = None


def _claims(psi: Psi, label: Mapping[str, str]) -> Iterator[tuple[str, list[_Claim]]]:
    def beats(winner: str, loser: str, scenario: str, n: int) -> _Claim:
        text = f"{label[winner]} below {label[loser]}: {label[scenario]}, n = {n}"
        return _Claim(text, psi[scenario, n, winner] - psi[scenario, n, loser])

    def worsens(method: str, scenario: str, n: int) -> _Claim:
        text = f"{label['normal']} below {label[scenario]}: {label[method]}, n = {n}"
        return _Claim(text, psi["normal", n, method] - psi[scenario, n, method])

    def stays(method: str, scenario: str) -> _Claim:
        normal = psi["normal", 100, method]
        margin = NEGLIGIBLE * Mean.of(normal).value
        text = f"{label[scenario]} within {margin:.3f} of {label['normal']}: {label[method]}, n = 100"
        return _Claim(text, psi[scenario, 100, method] - normal, margin)

    def leads(winner: str, loser: str, n: int) -> _Claim:
        each = [
            beats(winner, loser, name, n).differences for name, size, method in psi if (size, method) == (n, winner)
        ]
        return _Claim(f"{label[winner]} below {label[loser]}: mean of the scenarios, n = {n}", np.mean(each, axis=0))

    def improves(method: str, scenario: str) -> _Claim:
        text = f"n = 1000 below n = 100: {label[method]}, {label[scenario]}"
        return _Claim(text, psi[scenario, 1000, method] - psi[scenario, 100, method])

    yield (
        "On normal data Pearson is best.",
        [beats("pearson", other, "normal", n) for other, n in product(("spearman", *_ROBUST), _SIZES)],
    )
    yield (
        "Under contamination and t(3), Pearson and Spearman get worse.",
        [worsens(*cell) for cell in product(_CLASSICAL, _CONTAMINATED, _SIZES)],
    )
    yield (
        "Under contamination and t(3), OGK and Olive-Hawkins are best.",
        [beats(*cell) for cell in product(("ogk", "olive_hawkins"), (*_CLASSICAL, "mcd"), _CONTAMINATED, _SIZES)],
    )
    yield (
        "The three high-breakdown estimators hardly react to misplaced decimal points.",
        [stays(*cell) for cell in product(_ROBUST, _DECIMAL_ERRORS)],
    )
    yield (
        "OGK is slightly ahead at n = 100, and Olive-Hawkins at n = 1000.",
        [leads("ogk", "olive_hawkins", 100), leads("olive_hawkins", "ogk", 1000)],
    )
    yield (
        "Every method improves with n.",
        [improves(*cell) for cell in product((*_CLASSICAL, *_ROBUST), ("normal", *_CONTAMINATED))],
    )


def _test(claim: _Claim, confidence: float) -> dict[str, Any]:
    mean = Mean.of(claim.differences)
    low, high = mean.value - mean.half_width(confidence), mean.value + mean.half_width(confidence)
    floor, ceiling = (-np.inf, 0.0) if claim.margin is None else (-claim.margin, claim.margin)
    outcome = HOLDS if floor < low and high < ceiling else FAILS if low > ceiling or high < floor else UNDECIDED
    return {
        "claim": claim.text,
        "difference": mean.value,
        "low": low,
        "high": high,
        "outcome": outcome,
        "margin": claim.margin,
    }


def judge_conclusions(study: Study, psi: Psi) -> list[dict[str, Any]]:
    """A conclusion holds if all its claims do, and does not if any is contradicted. Bonferroni's bound covers each."""
    labels = {each.name: each.label or each.name for each in study.scenarios}
    labels |= {each.name: each.title for each in study.estimators}
    conclusions = []
    for number, (statement, claims) in enumerate(_claims(psi, labels), 1):
        tests = [_test(claim, 1 - (1 - CONFIDENCE) / len(claims)) for claim in claims]
        outcomes = {test["outcome"] for test in tests}
        outcome = next(each for each in (FAILS, UNDECIDED, HOLDS) if each in outcomes)
        conclusions.append({"number": number, "statement": statement, "outcome": outcome, "claims": tests})
    return conclusions
