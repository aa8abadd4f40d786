"""Known differences. None is a list of cases: each has a test that must show its cause afresh, within a bound."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.judging import evidence
from harness.judging.evidence import LARGEST_MOVEMENT, NUDGES, SEEDS
from harness.judging.trial import Trial
from harness.sides import Ours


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


def find_known_difference(trial: Trial) -> tuple[str, str] | None:
    """The code of the first known difference that this trial shows, and the evidence."""
    for known in KNOWN_DIFFERENCES.values():
        if known.applies(trial) and (shown := known.demonstrate(trial)):
            return known.code, shown
    return None


def _once_allowed_for(change: str, again: Trial) -> str | None:
    """Evidence from a second trial that lacks the cause. What remains must be nothing, or itself be known."""
    if again.agrees:
        return f"{change}, every field matches."
    rest = find_known_difference(again) if again.failing else None
    return rest and f"{change}: {rest[1]}"


def in_the_convention_of_r(trial: Trial) -> Trial:
    """The trial itself, or with an older robustbase, the same with our MCD following it."""
    is_older = KNOWN_DIFFERENCES["older_consistency_factor"].applies(trial)
    if is_older and trial.fitted_by == "mcd" and not trial.option("convention"):
        return trial.with_our_options(convention="robustbase-0.95")
    return trial


def _older_consistency_factor(trial: Trial) -> str | None:
    again = in_the_convention_of_r(trial)
    has_other_subset = any(difference.field == "subset" for difference in trial.failing)
    if again is trial or (again.differences == trial.differences and not has_other_subset):
        return None
    return _once_allowed_for('With convention="robustbase-0.95"', again)


def _single_precision_qn(trial: Trial) -> str | None:
    if trial.fitted_by != "ogk" or trial.option("scale") != "qn":
        return None
    again = Trial.run(trial.case_with(scale="double_qn"), trial.candidate, trial.reference)
    return _once_allowed_for(f"{trial.failing[0]}. With a double-precision Qn in R", again)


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
            "single_precision_qn",
            "R's Qn rounds differences to single precision, and OGK's eigenvectors can magnify that ten thousand "
            "times. Ours is exact.",
            "when the same R function is given an exact Qn, every field matches at the default tolerance, or what is "
            "left is another known difference.",
            _single_precision_qn,
        ),
        KnownDifference(
            "other_exact_fit",
            "Several hyperplanes can each hold h rows. Every one has determinant zero, and each side reports the "
            "first that it meets. The sides can also differ on which rows lie on a hyperplane that holds only to the "
            "digits of the data.",
            "both determinants are zero, at least h rows of the data lie on our hyperplane, and our estimate is "
            "their mean and covariance times the factors that R uses.",
            evidence.other_exact_fit,
        ),
        KnownDifference(
            "pca_of_an_exact_fit",
            "On a singular scatter, PcaCov keeps components of zero variance, or flags rows by orthogonal distances "
            "that are only rounding error. We keep the components that have variance, and flag the rows off the fit.",
            "the scatter is an exact fit, either R's or another as above. R's PCA of it has our centre, eigenvalues, "
            "directions, loadings and scores, and no other component with variance. The cut-offs, orthogonal "
            "distances and flags are not compared.",
            evidence.pca_of_an_exact_fit,
        ),
        KnownDifference(
            "arbitrary_sign",
            "A component's largest entry is made positive. Where two are equal and opposite, as with any two "
            "standardised columns, R's choice hangs on rounding; we make the first positive.",
            "only such components differ, and with their signs changed every field matches.",
            evidence.arbitrary_sign,
        ),
        KnownDifference(
            "wild_small_sample_factor",
            "With very few rows a column, robustbase's fitted small-sample curves pass through a pole. R applies "
            "whatever they give; we leave out a factor outside (0, 10].",
            "R's factor is outside that range and ours is 1, every earlier stage matches, and with correction=False "
            "on both sides every field matches.",
            evidence.wild_small_sample_factor,
        ),
        KnownDifference(
            "other_optimum_on_ties",
            "On tied data, rounding decides between equally near rows and whether a start is singular, so the two "
            "searches can part and end at different subsets.",
            "our later stages reproduce every field of R's from R's subset, and of ours from ours. The determinants "
            f"are equal, or over {SEEDS} seeds ours is not larger than R's by more than three standard errors. Without "
            "a seed, ours is no larger than R's on the data or on a copy changed in the last bit. An exact fit needs "
            "no such test.",
            evidence.other_optimum_on_ties,
        ),
        KnownDifference(
            "rounding_decides",
            "The answer hangs on the last bit of the data, in R too: for instance, a zero that rounds either way picks "
            "OGK's eigenvectors. No one answer is the right one.",
            f"R is run on up to {NUDGES} copies of the data changed by one unit in the last place. It gives our answer "
            "on one of them, or each difference is at most four times R's own movement in that field, and that "
            f"movement is below {LARGEST_MOVEMENT:g} unless OGK's axes are shown to be arbitrary.",
            evidence.rounding_decides,
        ),
    )
}
