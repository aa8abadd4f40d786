"""Known differences. None is a list of cases: each has a test that must show its cause afresh, within a bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness.case import Dataset
from harness.comparison import field_error
from harness.fields import Fields
from harness.sides import Ours
from harness.trial import Trial

SEEDS = 20
NUDGES = 8
LARGEST_SANE_FACTOR = 10.0


@dataclass(frozen=True)
class KnownDifference:
    code: str
    cause: str
    bound: str
    demonstrate: Callable[[Trial], str | None]  # the evidence, or None
    robustbase_below: str = "1.0"

    def applies(self, trial: Trial) -> bool:
        """These are differences between our estimators and R. They excuse no other candidate."""
        return isinstance(trial.candidate, Ours) and is_below(trial.reference.versions(), self.robustbase_below)


def is_below(versions: dict[str, str], limit: str) -> bool:
    """Whether this R's robustbase is older than `limit`."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    return numbers(versions.get("robustbase", limit)) < numbers(limit)


def _older_consistency_factor(trial: Trial) -> str | None:
    if trial.fitted_by != "mcd" or trial.option("convention"):
        return None
    older = trial.with_our_options(convention="robustbase-0.95")
    if older.agrees:
        return 'With convention="robustbase-0.95", every field matches.'
    others = (known.demonstrate(older) for known in KNOWN_DIFFERENCES.values() if older.failing)
    return next((f'With convention="robustbase-0.95": {evidence}' for evidence in others if evidence), None)


def _wild_small_sample_factor(trial: Trial) -> str | None:
    if trial.fitted_by != "mcd" or not trial.option("correction", True):
        return None
    factors = {name: trial.their_fields.get(name, 1.0) for name in ("raw_small_sample", "small_sample")}
    wild = {name: factor for name, factor in factors.items() if not 0 < factor <= LARGEST_SANE_FACTOR}
    if not wild or trial.failing[0].field not in wild or any(trial.our_fields[name] != 1 for name in wild):
        return None
    if not Trial.run(trial.case_with(correction=False), trial.candidate, trial.reference).agrees:
        return None
    values = " and ".join(f"{factor:.4g}" for factor in wild.values())
    return f"R multiplies by {values}. With correction=False, every field matches."


def _has_ties(X: np.ndarray) -> bool:
    return bool((np.diff(np.sort(X, axis=0), axis=0) == 0).any())


def _other_optimum_on_ties(trial: Trial) -> str | None:
    case = trial.case
    if case.estimator != "mcd" or trial.failing[0].field != "subset" or not _has_ties(case.data.values):
        return None
    if not trial.with_our_options(subset=trial.their_fields["subset"].tolist()).agrees:
        return None
    if not any(difference.field == "objective" for difference in trial.failing):
        return "Another subset with the same determinant. From R's subset, every field matches."
    gaps = []
    for seed in range(1, 1 + (1 if isinstance(trial.option("nsamp"), str) else SEEDS)):
        again = Trial.run(replace(case, seed=seed), trial.candidate, trial.reference)
        gaps.append(again.our_fields.get("objective", np.nan) - again.their_fields.get("objective", np.nan))
    mean, standard_error = np.mean(gaps), np.std(gaps) / np.sqrt(max(len(gaps) - 1, 1))
    if not mean <= 3 * standard_error + 1e-9:
        return None
    better, worse = (sum(sign * gap > 1e-9 for gap in gaps) for sign in (-1, 1))
    return (
        f"From R's subset, every field matches. Of {len(gaps)} seed(s), our determinant is smaller in {better} and "
        f"larger in {worse} (mean gap in its logarithm {mean:.1e} ± {standard_error:.1e})."
    )


def _nudged(data: Dataset, number: int) -> Dataset:
    """Each value moved by at most one unit in its last place: no more than reading it from text does."""
    steps = np.random.RandomState(number).randint(-1, 2, data.values.shape)  # NumPy keeps this stream fixed
    return Dataset(data.name, data.values + steps * np.spacing(data.values))


def _rounding_decides(trial: Trial) -> str | None:
    answers: list[Fields] = []
    for number in range(NUDGES):
        again = replace(trial, theirs=trial.reference.run(replace(trial.case, data=_nudged(trial.case.data, number))))
        if again.agrees:
            return f"{trial.failing[0]}, but R gives our answer once the data change in their last bit."
        answers.append(again.their_fields)
    spreads = [
        max((field_error(d.field, answer, trial.their_fields) for answer in answers if d.field in answer), default=0)
        for d in trial.failing
    ]
    if all(d.error <= 4 * spread < np.inf for d, spread in zip(trial.failing, spreads, strict=True)):
        return f"{trial.failing[0]}, and R's own moves by {spreads[0]:.2g} when the data change in their last bit."
    return None


KNOWN_DIFFERENCES = {
    known.code: known
    for known in (
        KnownDifference(
            "older_consistency_factor",
            "Before 0.99-0, robustbase took the reweighted MCD's consistency factor at the share of rows kept, not at "
            "0.975. Our default follows the current rule.",
            'with convention="robustbase-0.95", every field matches, or what is left is another known difference.',
            _older_consistency_factor,
            robustbase_below="0.99",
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
            f"our later stages reproduce every field of R's from R's subset, and either the determinants are equal or, "
            f"over {SEEDS} seeds, ours is not larger than R's by more than three standard errors.",
            _other_optimum_on_ties,
        ),
        KnownDifference(
            "rounding_decides",
            "The answer hangs on the last bit of the data, in R too: for instance, a zero that rounds either way picks "
            "OGK's eigenvectors. No one answer is the right one.",
            f"R is run on {NUDGES} copies of the data changed by one unit in the last place. It gives our answer on "
            "one of them, or each of our differences is at most four times R's own movement in that field.",
            _rounding_decides,
        ),
    )
}
