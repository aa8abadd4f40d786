"""The MCD's known differences from R. Each test returns what it showed, or None if the cause is not this one."""

from dataclasses import replace

import numpy as np

from harness.model.differences import failing
from harness.model.fields import FACTORS
from harness.model.known import KnownDifference, once_allowed_for
from harness.model.trial import Trial

SEEDS = 20
LARGEST_SANE_FACTOR = 10.0
EXACT_FIT_GAP = 50.0  # how much better an exact fit counts in a mean of log-determinants
SAME_OBJECTIVE = 1e-9


def in_older_convention(trial: Trial) -> Trial:
    """The trial itself, or with an older robustbase, the same with our MCD following it."""
    if OLDER_CONSISTENCY_FACTOR.applies(trial) and not trial.option("convention"):
        return trial.with_candidate_options(convention="robustbase-0.95")
    return trial


def _older_consistency_factor(trial: Trial) -> str | None:
    again = in_older_convention(trial)
    has_other_subset = any(difference.name == "subset" for difference in trial.failing)
    if again is trial or (again.differences == trial.differences and not has_other_subset):
        return None
    return once_allowed_for('With convention="robustbase-0.95"', again)


def _wild_small_sample_factor(trial: Trial) -> str | None:
    factors = {name: trial.reference_fields.get(name, 1.0) for name in ("raw_small_sample", "small_sample")}
    wild = {name: factor for name, factor in factors.items() if not 0 < factor <= LARGEST_SANE_FACTOR}
    if trial.failing[0].name not in wild or any(trial.candidate_fields[name] != 1 for name in wild):
        return None
    if not trial.of(trial.case_with(correction=False)).agrees:
        return None
    values = " and ".join(f"{factor:.4g}" for factor in wild.values())
    return f"R multiplies by {values}. With correction=False, every field matches."


def other_exact_fit(trial: Trial) -> str | None:
    candidate, reference = trial.candidate_fields, trial.reference_fields
    if not candidate.get("objective") == reference.get("objective") == -np.inf:
        return None
    rows, h = trial.case.data.values[candidate["weights"] == 1], reference["h"]
    if len(rows) < h or trial.failing[0].name not in ("subset", "raw_center"):
        return None
    center = rows.mean(axis=0)
    covariance = np.cov(rows.T) * reference["raw_consistency"] * reference["raw_small_sample"]
    expected = {name: reference[name] for name in ("used", "h", "exact_fit", *FACTORS) if name in reference}
    expected |= {"raw_center": center, "raw_covariance": covariance, "center": center, "covariance": covariance}
    expected["outliers"] = candidate["weights"] != 1
    has_subset_on_it = np.count_nonzero(candidate["weights"][np.unique(candidate["subset"])]) == h
    if failing(trial.compare(candidate, expected)) or not has_subset_on_it:
        return None
    return f"Both sides find an exact fit, on other rows. Ours holds {len(rows)} rows, where h is {h}."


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
    return bool(replay) and not failing(trial.compare(candidate, replay))


def _other_optimum_on_ties(trial: Trial) -> str | None:
    case, differing = trial.case, [difference.name for difference in trial.failing]
    has_ties = (np.diff(np.sort(case.data.values, axis=0), axis=0) == 0).any()
    if not {"subset", "objective"}.intersection(differing) or not has_ties:
        return None
    if not trial.with_candidate_options(subset=_subset_of_reference(trial)).agrees:
        return None
    if not _follows_from_its_subset(trial):
        return None
    replayed = "From R's subset, every field matches."
    if "objective" not in differing:
        return f"{replayed} Ours is another subset with the same determinant."
    found, expected = trial.candidate_fields["objective"], trial.reference_fields["objective"]
    if found == -np.inf:
        return f"{replayed} We find an exact fit, which R's search misses."
    if not case.method.is_random(case.options):
        if found < expected:
            return f"{replayed} Our log-determinant is the smaller: {found:.4f} against {expected:.4f}."
        if any(found <= answer.get("objective", -np.inf) + SAME_OBJECTIVE for answer in trial.nudged_answers()):
            return (
                f"{replayed} Our log-determinant is {found:.4f} against {expected:.4f}; R's is as large as ours once "
                "the data change in their last bit."
            )
        return None
    others = [trial.of(replace(case, seed=seed)) for seed in range(1, SEEDS + 1)]
    objectives = [[f.get("objective", np.nan) for f in (t.reference_fields, t.candidate_fields)] for t in others]
    gaps = np.diff(np.maximum(objectives, min(found, expected) - EXACT_FIT_GAP)).ravel()
    mean, standard_error = gaps.mean(), gaps.std(ddof=1) / np.sqrt(SEEDS)
    if not mean <= 3 * standard_error + SAME_OBJECTIVE:
        return None
    return (
        f"{replayed} Of {SEEDS} seeds, our determinant is smaller in {np.sum(gaps < -SAME_OBJECTIVE)} and larger in "
        f"{np.sum(gaps > SAME_OBJECTIVE)} (mean gap in its logarithm {mean:.1e} ± {standard_error:.1e})."
    )


OLDER_CONSISTENCY_FACTOR = KnownDifference(
    "older_consistency_factor",
    "Before 0.99-0, robustbase took the reweighted MCD's consistency factor at the share of rows kept, not at "
    "0.975. Our default follows the current rule.",
    'with convention="robustbase-0.95", every field matches, or what is left is another known difference.',
    _older_consistency_factor,
    robustbase_below="0.99",
    holds_inside=True,
)
ALL = (
    OLDER_CONSISTENCY_FACTOR,
    KnownDifference(
        "other_exact_fit",
        "Several hyperplanes can each hold h rows. Every one has determinant zero, and each side reports the "
        "first that it meets. The sides can also differ on which rows lie on a hyperplane that holds only to the "
        "digits of the data.",
        "both determinants are zero, at least h rows of the data lie on our hyperplane, and our estimate is "
        "their mean and covariance times the factors that R uses.",
        other_exact_fit,
    ),
    KnownDifference(
        "wild_small_sample_factor",
        "With very few rows a column, robustbase's fitted small-sample curves pass through a pole. R applies "
        "whatever they give; we leave out a factor outside (0, 10].",
        "R's factor is outside that range and ours is 1, every earlier stage matches, and with correction=False "
        "on both sides every field matches.",
        _wild_small_sample_factor,
    ),
    KnownDifference(
        "other_optimum_on_ties",
        "On tied data, rounding decides between equally near rows and whether a start is singular, so the two "
        "searches can part and end at different subsets.",
        "our later stages reproduce every field of R's from R's subset, and of ours from ours. The determinants "
        f"are equal, or over {SEEDS} seeds ours is not larger than R's by more than three standard errors. Without "
        "a seed, ours is no larger than R's on the data or on a copy changed in the last bit. An exact fit needs "
        "no such test.",
        _other_optimum_on_ties,
    ),
)
