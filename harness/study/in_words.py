"""A study's conclusions as sentences, with the replicates that an open one would take."""

import math
from typing import Any

from scipy.special import ndtri, stdtrit

from harness.reporting.document import Text, badge, counted, listed
from harness.reporting.parts import grouped
from harness.reporting.results import StudyRun
from harness.study.conclusions import CONFIDENCE, FAILS, HOLDS, UNDECIDED
from harness.study.tables import TONES, Cell

POWER = 0.8
SCENARIOS_TOLD = 12
_FEW = 30  # replicates
_HOPELESS = 1_000_000  # replicates


def conclusions(run: StudyRun, cells: list[Cell]) -> list[Text]:
    """The paper's conclusions for its design; for any other, which estimator does best in each scenario."""
    if run.conclusions:
        return [_conclusion(each, run.study["replicates"]) for each in run.conclusions]
    scenarios = list(grouped(cells, lambda cell: (cell["scenario"], cell["n"])).values())
    told: list[Text] = [_best_of(own) for own in scenarios[:SCENARIOS_TOLD]]
    if len(scenarios) > SCENARIOS_TOLD:
        told.append(f"The tables below have {counted(len(scenarios) - SCENARIOS_TOLD, 'more scenario')}.")
    return told


def replicates_needed(gap: float, standard_error: float, replicates: int, confidence: float) -> float:
    """How many replicates in all give an interval that excludes a value `gap` from the mean, with chance `POWER`."""
    z = ndtri((1 + confidence) / 2) + ndtri(POWER)
    needed = replicates * (z * standard_error / gap) ** 2 if gap else math.inf
    return needed + ndtri((1 + confidence) / 2) ** 2 / 2  # Guenther's (1981) allowance for Student's t


def _jointly(claims: int) -> float:
    return 1 - (1 - CONFIDENCE) / claims


def _quantile(replicates: int, confidence: float) -> float:
    return float(stdtrit(replicates - 1, (1 + confidence) / 2))


def _more(needed: float, replicates: int) -> str:
    if needed > _HOPELESS:
        return f"The difference is so small that {_HOPELESS:,} replicates would hardly settle it."
    more = max(needed - replicates, 1)
    step = 10 ** max(0, math.floor(math.log10(more)) - 1)  # two digits
    return f"Settling it would take about {counted(step * math.ceil(more / step), 'more replicate')}."


def _conclusion(conclusion: dict[str, Any], replicates: int) -> Text:
    outcome, claims = conclusion["outcome"], conclusion["claims"]
    by_outcome = grouped(claims, lambda claim: claim["outcome"])
    if outcome == HOLDS:
        detail = f"All {len(claims)} comparisons bear it out."
    elif outcome == FAILS:
        worst = max(by_outcome[FAILS], key=lambda claim: abs(claim["difference"]))
        detail = f"{len(by_outcome[FAILS])} of {len(claims)} comparisons contradict it, most of all "
        detail += f"“{worst['claim']}”, where the difference in mean ψ is {worst['difference']:+.3f}."
    else:
        detail = f"{len(by_outcome[UNDECIDED])} of {len(claims)} comparisons are open. "
        detail += _to_settle(by_outcome[UNDECIDED], replicates, _jointly(len(claims)))
    return badge(TONES[outcome], outcome), f" {conclusion['number']}. {conclusion['statement']} {detail}"


def _to_settle(claims: list[dict[str, Any]], replicates: int, confidence: float) -> str:
    """One refuted claim settles a conclusion; otherwise every open claim must come to hold."""
    if any(claim["low"] is None for claim in claims):
        return "It takes at least two replicates to estimate an error."
    to_hold: list[float] = []
    to_fail: list[float] = []
    for claim in claims:
        error = (claim["high"] - claim["low"]) / 2 / _quantile(replicates, confidence)
        slack = _slack(claim)
        (to_hold if slack > 0 else to_fail).append(replicates_needed(abs(slack), error, replicates, confidence))
    caution = " From so few replicates, that is a rough guess." if replicates < _FEW else ""
    return _more(min(to_fail) if to_fail else max(to_hold), replicates) + caution


def _slack(claim: dict[str, Any]) -> float:
    """How far the mean difference is on the side on which the claim holds."""
    if claim["margin"] is not None:
        return claim["margin"] - abs(claim["difference"])
    return -claim["difference"]


def _best_of(cells: list[Cell]) -> str:
    """The lowest mean ψ in one scenario, and whether Monte Carlo error could explain its lead.

    The means are taken as independent. Estimators share their samples, so that this errs towards an open result.
    """
    where = f"{cells[0]['label']}, n = {cells[0]['n']}"
    ranked = sorted((cell for cell in cells if cell["psi_python"] is not None), key=lambda cell: cell["psi_python"])
    if not ranked:
        return f"{where}: no fit gave a ψ."
    best, *rivals = ranked
    failing = [cell["title"] for cell in cells if cell["failed_python"]]
    caveat = f" Fits of {listed(failing)} that failed are left out." if failing else ""
    lowest = f"{where}: {best['title']} has {'the lowest' if rivals else 'a'} mean ψ, {best['psi_python']:.3f}"
    if not rivals or any(cell["mcse"] is None for cell in ranked):
        return f"{lowest}.{caveat}"
    replicates, confidence = best["replicates"], _jointly(len(ranked) * len(rivals) // 2)
    close = {}
    for rival in rivals:
        gap, error = rival["psi_python"] - best["psi_python"], math.hypot(best["mcse"], rival["mcse"])
        if gap <= _quantile(replicates, confidence) * error:
            close[rival["title"]] = replicates_needed(gap, error, replicates, confidence)
    if not close:
        return f"{lowest}, clearly below the next, {rivals[0]['title']} at {rivals[0]['psi_python']:.3f}.{caveat}"
    more = _more(max(close.values()), replicates)
    return f"{lowest}, but its lead over {listed(list(close))} is within Monte Carlo error. {more}{caveat}"
