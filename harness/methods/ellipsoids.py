"""rrcov's minimum volume ellipsoid, and MASS's MVE and MCD."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtr

from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.implied import chi2, triangular_root
from harness.evidence.known import KnownDifference
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.methods.guarded import Guarded, is_sound
from harness.model.case import Case, Dataset
from harness.model.fields import STANDARD, Fields
from harness.model.guarantees import Guarantees
from harness.model.method import Reference
from harness.model.samples import Samples
from harness.model.trial import NUDGES, Trial

AS_R, MCD = {"as_r": True}, {"method": "mcd"}
WIDEST_GAP = 1e3  # from the h-th squared distance to the next, for R's interpolation between them to be sound


def _in_plain_r(trial: Trial, **options: object) -> Case:
    method = trial.case.method
    assert isinstance(method, Guarded)
    return replace(trial.case_with(**options), reference=method.plain, twin=None)


def _tied_rows(trial: Trial) -> str | None:
    if not trial.case.reference.independent or not trial.of(_in_plain_r(trial)).agrees:
        return None
    subset = trial.reference_fields.get("subset", ())
    if all(np.array_equal(answer["subset"], subset) for answer in trial.nudged_answers() if "subset" in answer):
        return None
    return (
        f"{trial.failing[0]}. R's own subset changes with the last bit of the data, and the same search in plain R, "
        "with ties taken as ties, gives our answer."
    )


TIED_ROWS = KnownDifference(
    "tied_rows",
    "The p + 1 rows of a start are all equally far from it, and discrete data have further ties. Where the edge of a "
    "subset falls among tied rows, rounding decides which of them R takes. We take them as tied.",
    f"R's own subset changes on one of {NUDGES} copies of the data changed by one unit in the last place, and the same "
    "search from the same starts, written in plain R with ties taken as ties, matches ours in every field.",
    _tied_rows,
)


def _covering_h_rows(trial: Trial) -> Iterator[Equivalent]:
    if trial.case.reference.independent and is_sound(trial) and _r_inflates_to_an_outlier(trial):
        yield Equivalent("the same search in plain R, with that rule", _in_plain_r(trial))


def _with_consistency_factor(trial: Trial) -> Iterator[Equivalent]:
    if trial.case.reference.independent and is_sound(trial):
        claim = "R's answer times the consistency factor that it lacks"
        yield Equivalent(claim, trial.case_with(**AS_R), partial(_made_consistent, trial))
        claim = "the same search in plain R, with a subset of h rows and the consistency factor"
        yield Equivalent(claim, _in_plain_r(trial))


COVERS_H_ROWS = Departure("covering_distance", "inflate the raw MVE to cover h rows, and no far one", _covering_h_rows)
CONSISTENCY_FACTOR = Departure("consistency", "make the covariance consistent on normal data", _with_consistency_factor)
WHOLE_SUBSET = Departure("whole_subset", "take h rows where MASS's steps have not converged", _with_consistency_factor)


class Mve(Guarded):
    name = "mve"
    title = "MVE"
    other_names: tuple[str, ...] = ("cov_mve", "MVE")
    guarantees = Guarantees(efficiency=0.6, bias=0.04)
    references = (
        Reference(
            "CovMve",
            "rrcov",
            on_a_few=(*({"alpha": alpha} for alpha in (0.6, 0.75, 0.99, 1.0)), {"nsamp": 10}, {"nsamp": 2000}, AS_R),
        ),
    )
    plain = Reference("plain_mve", None)
    departures: tuple[Departure, ...] = (*Guarded.departures, COVERS_H_ROWS)
    known_differences = (TIED_ROWS, ROUNDING_DECIDES)
    fields = tuple(  # the raw factor is a quantile of distances, and no more exact than they are
        replace(STANDARD[name], magnified_by=STANDARD["raw_distances"].magnified_by)
        for name in ("raw_consistency", "raw_covariance")
    )

    def final_factor(self, case: Case, fields: Fields) -> float | None:
        return fields.get("consistency")

    def implied_stages(self, case: Case, fields: Fields) -> Fields:
        if fields.keys() >= {"subset", "h"} and not fields.get("exact_fit"):
            return _raw_stage(case, fields["subset"], fields["h"])
        return {}

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        if trial.case.reference.independent and not is_sound(trial):
            yield Equivalent("the same search in plain R", _in_plain_r(trial))

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from super().own_cases(samples)
        yield self.case(Dataset("hard/gaussian-100x40-times-1e4", samples.gaussian(100, 40) * 1e4), {"nsamp": 50})
        yield self.case(Dataset("hard/gaussian-300x140", samples.gaussian(300, 140)), {"nsamp": 10})


def _r_inflates_to_an_outlier(trial: Trial) -> bool:
    fields = trial.reference_fields
    if "raw_distances" not in fields or fields["h"] == np.count_nonzero(fields["used"]):
        return False
    last, following = np.sort(fields["raw_distances"])[fields["h"] - 1 : fields["h"] + 1]
    return bool(following > WIDEST_GAP * last)


def _raw_stage(case: Case, subset: np.ndarray, h: int) -> Fields:
    """The subset's fit, inflated to cover h rows, and the rows that it keeps."""
    X = case.data.values
    used, rows = np.isfinite(X).all(axis=1), X[subset]
    center, root, share = rows.mean(axis=0), triangular_root(rows), h / np.count_nonzero(used)
    deviations = np.hypot.reduce(root, axis=0)
    if not np.isfinite(root / deviations).all() or np.linalg.cond(root / deviations) > 1e6:
        return {}
    distances = np.square(solve_triangular(root, (X - center).T, trans="T", check_finite=False)).sum(axis=0)
    distances[used & np.isnan(distances)] = np.inf  # overflow
    factor = 1.0
    if share < 1:
        last, following = np.sort(distances[used])[h - 1 : h + 1]
        is_gap = not case.options.get("as_r") and h > X.shape[1] + 1 and following > WIDEST_GAP * last
        factor = (last if is_gap else np.quantile(distances[used], share)) / chi2(X.shape[1], share)
    return {
        "raw_center": center,
        "raw_consistency": factor,
        "raw_covariance": root.T @ root * factor,
        "raw_distances": distances / factor,
        "weights": used & (distances / factor < chi2(X.shape[1])) if share < 1 else used,
    }


class CovRob(Mve):
    name = "cov_rob"
    title = "cov.rob"
    other_names = ()
    guarantees = Guarantees(efficiency=0.6, bias=0.04)
    references = (
        Reference(
            "cov.rob",
            "MASS",
            on_all_tables=(AS_R | {"nsamp": 1000}, AS_R | MCD | {"nsamp": 200}),
            on_a_few=({}, MCD, AS_R | MCD, AS_R | {"nsamp": "sample"}, AS_R | {"h": 19}, AS_R | MCD | {"h": 19}),
            on_hard_data=(AS_R | {"nsamp": 100}, AS_R | MCD | {"nsamp": 50}),
        ),
    )
    plain = Reference("plain_cov_rob", None)
    quick = AS_R | {"nsamp": 300}
    departures = (*Guarded.departures, CONSISTENCY_FACTOR, WHOLE_SUBSET, COVERS_H_ROWS)

    def implied_stages(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied_stages(case, fields) | {"raw_small_sample": 1.0, "small_sample": 1.0}
        if "weights" in fields and not fields.get("exact_fit"):
            n, p = np.count_nonzero(np.isfinite(case.data.values).all(axis=1)), case.data.values.shape[1]
            implied["h"] = case.options.get("h") or (n + p + 1) // 2
            is_corrected = not case.options.get("as_r") and np.count_nonzero(fields["weights"]) < n
            implied["consistency"] = _trimming_factor(p) if is_corrected else 1.0
        return implied

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from Guarded.own_cases(self, samples)
        yield self.case(samples.contaminated(101, 3), witness_of="no_consistency_factor")
        yield from (self.case(data, options) for data in samples.classic for options in ({}, AS_R))
        for n, p in ((32, 2), (33, 2), (15, 4)):  # every start, or random ones
            yield from (self.case(samples.contaminated(n, p), AS_R | more) for more in ({}, MCD))
        for nsamp in (454, 455, 456, "exact"):  # there are 455 starts
            yield self.case(samples.contaminated(15, 2), AS_R | {"nsamp": nsamp})


def _trimming_factor(p: int) -> float:
    return 0.975 / chdtr(p + 2, chi2(p))


def _made_consistent(trial: Trial, fields: Fields) -> Fields:
    """MASS's answer with the factor for trimming at the 0.975 quantile, and for the MCD its subset's determinant."""
    X, p = trial.case.data.values, trial.case.data.values.shape[1]
    if "distances" not in fields:
        return {}
    weights = fields.get("weights", trial.candidate_fields.get("weights", 0))  # MASS does not return its own
    is_trimmed = (fields["used"] & (weights == 0)).any()
    factor = _trimming_factor(p) if is_trimmed else 1.0
    distances = np.where(fields["used"], fields["distances"], np.nan) / factor
    fields = fields | {"consistency": factor, "covariance": fields["covariance"] * factor}
    if trial.case.options.get("method") == "mcd":
        fields["objective"] = 2 * np.log(np.abs(triangular_root(X[fields["subset"]]).diagonal())).sum()
    return fields | {"distances": distances, "outliers": distances >= chi2(p)}


SPECS = (Mve(), CovRob())
