"""The scores of one fit as a method of their own, so that the one judge compares them."""

from dataclasses import replace

import numpy as np

from harness.evidence.base import Evidence
from harness.evidence.known import KnownDifference
from harness.model.case import Case, Dataset
from harness.model.differences import failing
from harness.model.fields import Field, Fields, Unit
from harness.model.method import Gives, Options
from harness.model.outcome import Outcome
from harness.model.tolerances import CEILING, Tolerance
from harness.model.trial import NUDGES, Trial
from harness.sides import LiveR, Ours
from harness.study.records import SCORE_STAGES, SCORE_TOLERANCE, SCORES
from harness.study.scores import Target, score, score_in_r

PREFIXES = ("", "raw_")  # of the scores of each form of the estimate
SCHEMA = {
    prefix + name: Field(prefix + name, None, Unit.ABSOLUTE, "scores", magnified_by=())
    for prefix in PREFIXES
    for name in SCORE_STAGES
}


class Scores(Evidence):
    """Its cases' data are R's scatter matrices, one for each form of the estimate."""

    gives = Gives.OTHER
    schema = SCHEMA

    def __init__(self, target: Target, r: LiveR) -> None:
        self.target, self.r = target, r
        self.known_differences = self._known_differences()

    def trial(self, fit: Case, record: np.ndarray, r_matrices: np.ndarray) -> Trial:
        """The trial of the scores in a fit's record. Those of a form that neither side has are left out."""
        has_form = ~(np.isnan(record["python"]) & np.isnan(record["r"])).all(axis=1)
        forms = int(np.flatnonzero(has_form).max(initial=-1)) + 1
        case = replace(fit, method=self, data=Dataset(fit.data.name, r_matrices[:forms]))
        outcomes = (Outcome(_as_fields(record[side][:forms])) for side in ("python", "r"))
        return Trial(case, Ours(), self.r, *outcomes)

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        return Tolerance(SCORE_TOLERANCE, "score")

    def _known_differences(self) -> tuple[KnownDifference, ...]:
        magnified = KnownDifference(
            "magnified_by_pca",
            "Close eigenvalues magnify a difference that is within the estimate's tolerance.",
            f"the gap is at most {CEILING:g}, and from R's estimate Python's scores are R's.",
            self._magnified_by_pca,
        )
        rounding = KnownDifference(
            "rounding_decides_score",
            "A score hangs on the last bits of the estimate, in R too.",
            "each gap is at most four times as large as R's own score moves when those bits change.",
            self._rounding_decides,
        )
        return magnified, rounding

    def _magnified_by_pca(self, trial: Trial) -> str | None:
        worst = max(trial.failing, key=lambda difference: difference.error)
        left = trial.compare(_as_fields(score(trial.case.data.values, self.target)), trial.reference_fields)
        if worst.error > CEILING or failing(left):
            return None
        error = max(difference.error for difference in left)
        return f"{worst}. Their last digits cause that: from R's estimate, Python's scores are R's to {error:.1g}."

    def _rounding_decides(self, trial: Trial) -> str | None:
        matrices = trial.case.data.values
        steps = np.triu(np.random.default_rng(0).integers(-2, 3, (NUDGES, *matrices.shape)))
        deviations = np.sqrt(np.einsum("fii->fi", matrices))
        last_bit = np.finfo(float).eps * deviations[:, :, None] * deviations[:, None, :]
        nudged, _ = score_in_r(matrices + (steps + np.triu(steps, 1).mT) * last_bit, self.target, self.r.choice)
        movement = {
            name: np.abs(moved - trial.reference_fields[name]).max() for name, moved in _as_fields(nudged).items()
        }
        if not all(each.error <= 4 * movement[each.name] for each in trial.failing):
            return None
        worst = max(trial.failing, key=lambda difference: difference.error)
        return f"{worst}. R's own moves by {movement[worst.name]:.2g} when its estimate changes in the last bits."


def _as_fields(scores: np.ndarray) -> Fields:
    """From scores by form, along the last two axes."""
    return {
        prefix + name: scores[..., form, place]
        for form, prefix in enumerate(PREFIXES[: scores.shape[-2]])
        for place, name in enumerate(SCORES)
    }
