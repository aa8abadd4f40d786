"""Whether both languages got the same scores from estimates that agree, and if not, why."""

import numpy as np

from harness.judging.evidence import NUDGES
from harness.judging.judge import Judgement
from harness.model.differences import Difference, failing
from harness.model.tolerances import CEILING
from harness.model.verdicts import Verdict
from harness.study.records import SCORE_STAGES, SCORE_TOLERANCE, SCORES
from harness.study.scores import Target, score, score_in_r
from r_bridge import RChoice


def _differences(one: np.ndarray, other: np.ndarray) -> list[Difference]:
    """Each score's largest gap. It is infinite if only one side has the score, and left out if neither has."""
    gaps = np.where(np.isnan(one) != np.isnan(other), np.inf, np.abs(one - other))
    largest = dict(zip(SCORES, np.fmax.reduce(gaps.reshape(-1, len(SCORES))).tolist(), strict=True))
    return [Difference(name, largest[name], SCORE_TOLERANCE, "score") for name in SCORE_STAGES if largest[name] >= 0]


def _movement_in_r(matrices: np.ndarray, scores: np.ndarray, target: Target, choice: RChoice) -> dict[str, float]:
    """How far each of R's own scores moves when its estimated correlations change in their last bits."""
    steps = np.triu(np.random.default_rng(0).integers(-2, 3, (NUDGES, *matrices.shape)))
    deviations = np.sqrt(np.einsum("fii->fi", matrices))
    last_bit = np.finfo(float).eps * deviations[:, :, None] * deviations[:, None, :]
    nudged = matrices + (steps + np.triu(steps, 1).mT) * last_bit
    return {each.field: each.error for each in _differences(score_in_r(nudged, target, choice)[0], scores)}


def judge_scores(
    judgement: Judgement, record: np.ndarray, r_matrices: np.ndarray, target: Target, choice: RChoice
) -> None:
    """Extend a verdict on the estimate to what each language went on to compute from it."""
    if judgement.candidate.fields is None or judgement.reference.fields is None:
        return
    differences = _differences(record["python"], record["r"])
    judgement.differences += differences
    if judgement.verdict is not Verdict.MATCH or not failing(differences):
        return
    worst = max(differences, key=lambda each: each.error)
    judgement.verdict, judgement.reason = Verdict.MISMATCH, f"The estimates agree within tolerance, but {worst}."
    left = max((each.error for each in _differences(score(r_matrices, target), record["r"])), default=0)
    if worst.error <= CEILING and left <= SCORE_TOLERANCE:
        judgement.verdict, judgement.known_difference = Verdict.KNOWN_DIFFERENCE, "magnified_by_pca"
        judgement.reason += f" Their last digits cause that: from R's estimate, Python's scores are R's to {left:.1g}."
        return
    movement = _movement_in_r(r_matrices, record["r"], target, choice)
    if all(each.error <= 4 * movement.get(each.field, 0) < np.inf for each in failing(differences)):
        judgement.verdict, judgement.known_difference = Verdict.KNOWN_DIFFERENCE, "rounding_decides_score"
        judgement.reason += f" R's own moves by {movement[worst.field]:.2g} when its estimate changes in the last bits."
