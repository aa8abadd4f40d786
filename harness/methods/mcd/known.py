"""The MCD's known differences from R. Each test returns what it showed, or None if the cause is not this one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from harness.evidence.base import once_allowed_for
from harness.evidence.known import KnownDifference
from harness.model.differences import Difference, failing
from harness.model.fields import STREAM
from harness.model.trial import Trial

SEEDS = 20
LARGEST_SANE_FACTOR = 10.0
SOUND_FACTORS = {"sound_factors": True}  # has the adapter leave out a wild factor, as we do
SAME_OBJECTIVE = 1e-9


def _older_consistency_factor(trial: Trial) -> str | None:
    if "convention" in trial.case.options:
        return None
    again = trial.with_candidate_options(convention="robustbase-0.95")
    return once_allowed_for('With convention="robustbase-0.95"', again)


def _wild_small_sample_factor(trial: Trial) -> str | None:
    factors = [trial.reference_fields.get(name, 1.0) for name in ("raw_small_sample", "small_sample")]
    wild = [f"{factor:.4g}" for factor in factors if not 0 < factor <= LARGEST_SANE_FACTOR]
    if not wild or SOUND_FACTORS.items() <= trial.case.options.items():
        return None
    again = trial.of(trial.case_with(**SOUND_FACTORS))
    return once_allowed_for(f"R multiplies by {' and '.join(wild)}. Without that", again)


def _subset_of_reference(trial: Trial) -> list[int]:
    """R's subset. With raw.only it reports none, and the rows nearest to its raw estimate stand in."""
    reference = trial.reference_fields
    if "subset" in reference:
        return reference["subset"].tolist()
    offsets = trial.case.data.values - reference["raw_center"]
    distances = (offsets @ np.linalg.pinv(reference["raw_covariance"]) * offsets).sum(axis=1)
    return np.argsort(distances, kind="stable")[: reference["h"]].tolist()


def _follows_from_its_subset(trial: Trial) -> bool:
    """Whether our answer is what the later stages, which R's subset vouches for, make of our own subset."""
    candidate = trial.candidate_fields
    replay = trial.with_candidate_options(subset=candidate["subset"].tolist()).candidate_fields
    return bool(replay) and not _apart_from_stream(failing(trial.compare(candidate, replay)))


def _other_optimum_on_ties(trial: Trial) -> str | None:
    if not {"subset", "objective", STREAM}.intersection(difference.name for difference in trial.failing):
        return None
    from_its_subset = trial.with_candidate_options(subset=_subset_of_reference(trial))
    if not from_its_subset.differences or _apart_from_stream(from_its_subset.failing):
        return None
    if not _follows_from_its_subset(trial):
        return None
    found, expected = trial.candidate_fields["objective"], trial.reference_fields["objective"]
    parted = any(difference.name == STREAM for difference in trial.failing)
    if abs(found - expected) <= SAME_OBJECTIVE and not parted:
        return "From R's subset, every field matches. Ours is another subset with the same determinant."

    # The cause: R's own search must end elsewhere when only the last bit of the data changes.
    nudged = [answer for answer in trial.nudged_answers() if "objective" in answer]
    moved = [answer for answer in nudged if abs(answer["objective"] - expected) > SAME_OBJECTIVE]
    if not _apart_from_stream(trial.failing) or abs(found - expected) <= SAME_OBJECTIVE:
        moved += [answer for answer in nudged if answer.get(STREAM) != trial.reference_fields.get(STREAM)]
    if not moved:
        return None
    # The bound: ours must be no worse than what R itself finds on these data.
    objectives = chain([expected], (answer["objective"] for answer in nudged), _objectives_by_seed(trial))
    reached = next((objective for objective in objectives if objective >= found - SAME_OBJECTIVE), None)
    if reached is None:
        return None
    return (
        f"From R's subset, every field matches. R's own search ends elsewhere on {len(moved)} of {len(nudged)} copies "
        f"changed in the last bit. Our log-determinant is {found:.4f} against {expected:.4f}, "
        f"and R reaches {reached:.4f}."
    )


def _apart_from_stream(differences: list[Difference]) -> list[Difference]:
    return [difference for difference in differences if difference.name != STREAM]


def _objectives_by_seed(trial: Trial) -> Iterator[float]:
    case = trial.case
    for seed in range(1, SEEDS + 1) if case.method.is_random(case.options) else ():
        yield (trial.reference.run(replace(case, seed=seed)).fields or {}).get("objective", -np.inf)


OLDER_CONSISTENCY_FACTOR = KnownDifference(
    "older_consistency_factor",
    "Before 0.99-0, robustbase took the reweighted MCD's consistency factor at the share of rows kept, not at "
    "0.975. Our default follows the current rule.",
    'with convention="robustbase-0.95", every field matches, or what is left is another known difference.',
    _older_consistency_factor,
    robustbase_below="0.99",
)
ALL = (
    OLDER_CONSISTENCY_FACTOR,
    KnownDifference(
        "wild_small_sample_factor",
        "With very few rows a column, robustbase's fitted small-sample curves pass through a pole. R applies "
        "whatever they give; we leave out a factor outside (0, 10].",
        "R's factor is outside that range, and once it is left out of R's fit, every field matches.",
        _wild_small_sample_factor,
    ),
    KnownDifference(
        "other_optimum_on_ties",
        "On tied data, rounding decides between equally near rows and whether a start is singular, so the two "
        "searches can part and end at different subsets.",
        "our later stages reproduce every field of R's from R's subset, and of ours from ours. The determinants "
        "are equal; or R's own search ends elsewhere when the data change in their last bit, and our determinant is no "
        f"larger than one that R finds for these data, on such a copy or under one of {SEEDS} seeds.",
        _other_optimum_on_ties,
    ),
)
