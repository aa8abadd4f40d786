"""The known difference that any method can have: the last bit of the data decides the answer."""

from collections.abc import Callable
from functools import partial

import numpy as np

from harness.evidence.known import KnownDifference
from harness.model.case import Case
from harness.model.differences import failing, field_error
from harness.model.trial import NUDGES, Trial

LARGEST_MOVEMENT = 1e-3  # beyond this, R's unsteadiness would excuse anything
_COPIES_FOR_SIGNS = 300  # R may change a sign on only one copy in 60


def _rounding_decides_signs(trial: Trial) -> str | None:
    """Rounding changes the signs of components one by one, so R may never give all of ours on the same copy."""
    ours = trial.candidate_fields["signs"]
    unexplained = ours != trial.reference_fields["signs"]
    names = " and ".join(f"PC{number + 1}" for number in np.flatnonzero(unexplained))
    for answer in trial.nudged_answers(_COPIES_FOR_SIGNS):
        if len(answer.get("signs", ())) == len(ours):
            unexplained &= answer["signs"] != ours
        if not unexplained.any():
            return f"Only the sign of {names} differs, and R gives ours once the data change in their last bit."
    return None


def _rounding_decides(why_arbitrary: Callable[[Case], str | None], trial: Trial) -> str | None:
    if [difference.name for difference in trial.failing] == ["signs"]:
        return _rounding_decides_signs(trial)
    first, errors = trial.failing[0], np.array([difference.error for difference in trial.failing])
    movement = np.zeros_like(errors)

    def within_movement() -> str | None:
        if not (errors <= 4 * movement).all() or np.isinf(movement).any():
            return None
        return f"{first}, and R's own moves by {movement[0]:.2g} when the data change in their last bit."

    for number, answer in enumerate(trial.nudged_answers()):
        keeps_ties = number % 2  # an answer that R gives only once a tie is broken follows a wrong rule for ties
        differences = trial.compare(trial.candidate_fields, answer)
        if keeps_ties and len(differences) >= len(trial.differences) and not failing(differences):
            return f"{first}, but R gives our answer once the data change in their last bit."
        for place, difference in enumerate(trial.failing):
            if difference.name in answer:
                movement[place] = max(movement[place], field_error(difference.field, answer, trial.reference_fields))
        if movement.max() <= LARGEST_MOVEMENT and (evidence := within_movement()):
            return evidence
    if (evidence := within_movement()) and (why := why_arbitrary(trial.case)):
        return f"{evidence} {why}"
    return None


def rounding_decides(why_arbitrary: Callable[[Case], str | None] = lambda case: None) -> KnownDifference:
    """`why_arbitrary` says why the method's definition leaves a continuum of answers to a case, if it does."""
    return KnownDifference(
        "rounding_decides",
        "The answer hangs on the last bit of the data, in R too: for instance, a zero that rounds either way picks "
        "OGK's eigenvectors. No one answer is the right one.",
        f"R is run on up to {NUDGES} copies of the data changed by one unit in the last place. It gives our answer "
        "on one in which equal values stay equal, or each difference is at most four times R's own movement in that "
        f"field, and that movement is below {LARGEST_MOVEMENT:g} unless OGK's axes are shown to be arbitrary. "
        f"If only the signs of components differ, R gives each of ours on one of {_COPIES_FOR_SIGNS} copies.",
        partial(_rounding_decides, why_arbitrary),
    )


ROUNDING_DECIDES = rounding_decides()
