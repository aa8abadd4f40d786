"""The minimum regularized covariance determinant."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from harness.evidence.base import once_allowed_for
from harness.evidence.equivalents import Departure, Equivalent, of_twin
from harness.evidence.implied import LARGEST_MAGNIFICATION, THINNEST, chi2, thinness, triangular_root
from harness.evidence.known import KnownDifference
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import CHECKED_ALONE, FACTORS, Field, Fields, Unit
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance
from harness.model.trial import Trial
from py_estimators import MrcdEstimate, qn
from py_estimators.covariance.mrcd.estimator import MATRICES, starting_rows
from py_estimators.covariance.mrcd.frame import R_LEAST_SCALE, robust_frame
from py_estimators.covariance.mrcd.starts import has_null_spaces

AS_R = {"as_r": True}
EQUICORRELATION = {"target": "equicorrelation"}
LARGEST_LOSS = 0.1  # of the log-determinant, for each row of the subset
FLAT = 1e-8  # of R's least scale: the square of a smaller spread is lost when it is added to the target
WIDEST_IN_R = 1_000  # the adapter's limit
GRID = 2.0**-16  # differences of its multiples are exact in single precision, up to 256


def _complete(case: Case) -> np.ndarray:
    X = case.data.values
    return X[np.isfinite(X).all(axis=1)]


def _has_null_spaces(case: Case) -> bool:
    X = _complete(case)
    with np.errstate(all="ignore"):
        return has_null_spaces(*X.shape) or thinness(triangular_root(X)) < THINNEST


def _with_our_starts(trial: Trial) -> Case:
    options, h = trial.case.options, trial.candidate_fields["h"]
    target, as_r = options.get("target", "identity"), options.get("as_r", False)
    complete = np.flatnonzero(np.isfinite(trial.case.data.values).all(axis=1))
    return trial.case_with(start=complete[starting_rows(_complete(trial.case), h, target, as_r)].tolist())


def _arbitrary_starts(trial: Trial) -> str | None:
    case, theirs = trial.case, trial.reference_fields
    if "start" in case.options or not _has_null_spaces(case):
        return None
    loss = trial.with_candidate_options(rho=theirs["rho"]).candidate_fields["objective"] - theirs["objective"]
    if not loss < LARGEST_LOSS * theirs["h"]:
        return None
    again = replace(trial.of(_with_our_starts(trial)), candidate_outcome=trial.candidate_outcome)
    change = f"{trial.failing[0]}. At R's rho, our log-determinant is R's {loss:+.2g}. When R takes our starts"
    return once_allowed_for(change, again)


def _flags(case: Case, fields: Fields) -> Fields:
    """The deleted distances, the cut-off and the flags, from the distances of a fit."""
    n, p = _complete(case).shape
    h, subset, deleted = fields["h"], np.asarray(fields["subset"], int), np.array(fields["distances"])
    leverage = (1 - fields["rho"]) * fields["consistency"] * h / (h - 1) ** 2 * deleted[subset]
    deleted[subset] *= (h / (h - 1)) ** 2 / (1 - leverage)
    cutoff = chi2(p)
    if n < 10 * p and not case.options.get("as_r"):
        bulk, size = np.cbrt(deleted[~np.isnan(deleted)].clip(max=1e300)), n + 1
        while n / 2 < len(bulk) < size:
            limit, size = (np.median(bulk) + ndtri(0.995) * qn(bulk)) * (1 + 1e-9), len(bulk)
            bulk = bulk[bulk <= limit]
        cutoff = max(cutoff, limit**3)
    return {"deleted_distances": deleted, "cutoff": cutoff, "outliers": fields["distances"] >= cutoff}


def _units_above_floor(X: np.ndarray) -> np.ndarray:
    """Units in which R's least scale does no harm. In a tied column, it then equals the scale that we put for Qn."""
    frame, tied = robust_frame(X, "identity", as_r=False)
    units = np.where(frame.scales < R_LEAST_SCALE, np.ldexp(1.0, np.frexp(frame.scales)[1]), 1.0)
    units[tied] = frame.scales[tied] / R_LEAST_SCALE
    return units


def _flat_determinant(trial: Trial) -> str | None:
    is_flat = trial.case.options.get("as_r") and np.ptp(_complete(trial.case), axis=0).max() < FLAT * R_LEAST_SCALE
    if not is_flat or [difference.name for difference in trial.failing] != ["subset"]:
        return None
    return f"{trial.failing[0]}. Beside R's least scale the data vanish, and every other field matches."


def _rounding_decides(trial: Trial) -> str | None:
    is_too_slow = has_null_spaces(*_complete(trial.case).shape)  # for R to be run on nudged copies
    return None if is_too_slow else ROUNDING_DECIDES.demonstrate(trial)


def _in_other_units(trial: Trial) -> Iterator[Equivalent]:
    if not trial.case.options.get("as_r") and ((units := _units_above_floor(_complete(trial.case))) != 1).any():
        yield _from_r(trial, "R's answer in units where its least scale does no harm", units)


def _with_our_cutoff(trial: Trial) -> Iterator[Equivalent]:
    p = trial.case.data.values.shape[1]
    if not trial.case.options.get("as_r") and trial.candidate_fields["cutoff"] > chi2(p) * (1 + DEFAULT.value):
        yield _from_r(trial, "R's estimate, with a cut-off from its deleted distances", np.ones(p))


def _from_r(trial: Trial, claim: str, units: np.ndarray) -> Equivalent:
    """R's estimate of the data in these units, with our rule for the flags."""
    case = trial.case
    options = case.options | AS_R
    if (np.frexp(units)[0] != 0.5).any() and "start" not in options:  # the units round, which can reorder ties
        options, claim = _with_our_starts(trial).options | AS_R, f"{claim}, from our starts"
    data = Dataset(f"{case.data.name}/twin", case.data.values / units)
    twin = of_twin(case, Twin(claim, data, units.tolist(), options=options), trial.candidate_fields)

    def lift(fields: Fields) -> Fields:
        moved = twin.lift(fields)
        return moved | _flags(case, moved)

    return Equivalent(claim, twin.case, lift)


class Mrcd(Spec):
    name = "mrcd"
    title = "MRCD"
    other_names = ("MRCD",)
    takes_wide_data = True
    usual_on = ("wide",)
    fields = (
        Field("rho", "", Unit.RATIO, "subset"),
        Field("target", "pp", Unit.SCATTER, "final estimate", "center"),
        Field("precision", "pp", Unit.SCATTER, CHECKED_ALONE, magnified_by=("offset", "conditioning")),
        Field("deleted_distances", "n", Unit.DISTANCE, CHECKED_ALONE, magnified_by=("offset", "conditioning")),
    )
    references = (
        Reference(
            "CovMrcd",
            "rrcov",
            on_all_tables=(),
            on_a_few=(AS_R, EQUICORRELATION, {"alpha": 0.75}, {"alpha": 1.0}, {"rho": 0.25}, {"max_condition": 10}),
        ),
    )
    reasons = {
        "scaled_by_qn": "The MRCD's target holds each column's squared Qn, which R rounds to single precision, and rho "
        "follows from it. Cases whose differences single precision holds exactly have the default tolerance."
    }
    known_differences = (
        KnownDifference(
            "arbitrary_starts",
            "With more than half as many columns as rows, or with collinear columns, the matrices behind the MRCD's "
            "starts have null spaces. R measures scales along whatever basis LAPACK returns for them, and we do not.",
            "the data are of that kind, R gives our answer in every field when it takes our starts, and at R's rho our "
            f"log-determinant exceeds R's by less than {LARGEST_LOSS:g} for each row of the subset.",
            _arbitrary_starts,
        ),
        KnownDifference(
            "flat_determinant",
            "In tiny units, R's least scale makes the MRCD's covariance its target, and all subsets equally good.",
            f"no column's range reaches {FLAT:g} of that scale, and every field but the subset matches.",
            _flat_determinant,
        ),
        replace(ROUNDING_DECIDES, demonstrate=_rounding_decides),
    )
    departures = (
        Departure(
            "least_scale_of_column", f"keep a column's scale where R raises it to {R_LEAST_SCALE:g}", _in_other_units
        ),
        Departure("wide_cutoff", "flag by the deleted distances where there are too few rows for χ²", _with_our_cutoff),
    )

    def read(self, result: Any, X: np.ndarray) -> Fields:
        if isinstance(result, MrcdEstimate) and len(result.center) > WIDEST_IN_R:  # nothing to compare them with
            unformed: dict[str, Any] = dict.fromkeys(MATRICES)
            result = replace(result, **unformed)
        return super().read(result, X)

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        X = X[np.isfinite(X).all(axis=1)]
        is_exact = (np.abs(X) < 128).all() and not (X % GRID).any()
        return DEFAULT if is_exact else Tolerance(1e-6, "scaled_by_qn")

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        implied |= {name: 1.0 for name in FACTORS if name != "consistency"}
        if fields.keys() >= {"h", "subset", "rho", "consistency", "distances"}:
            implied |= _flags(case, fields)
        if fields.keys() >= {"subset", "rho", "consistency", "target"}:
            rows = case.data.values[np.asarray(fields["subset"], int)]
            offsets, rho = rows - rows[0], fields["rho"]
            implied["center"] = rows[0] + offsets.mean(axis=0)
            implied["covariance"] = rho * fields["target"] + (1 - rho) * fields["consistency"] * np.cov(offsets.T)
        if "correlation" in implied and np.linalg.cond(implied["correlation"]) < LARGEST_MAGNIFICATION:
            deviations = np.sqrt(fields["covariance"].diagonal())
            implied["precision"] = np.linalg.inv(implied["correlation"]) / deviations / deviations[:, None]
        return implied

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        stops = trial.reference_outcome.failure == "refused"
        if stops and trial.candidate.is_ours and "start" not in trial.case.options:  # as on a constant column
            yield Equivalent("R's answer when it takes our starts", _with_our_starts(trial))

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data in samples.tables.values():
            if len(data.values) <= 400 and data.values.shape[1] <= 20:  # R's time grows fast with either
                yield self.case(data)
        yield self.case(Dataset("hard/bushfire-times-1e-5", samples.tables["bushfire"].values * 1e-5))
        yield self.case(Dataset("hard/bushfire-times-1e-5", samples.tables["bushfire"].values * 1e-5), AS_R)
        yield self.case(Dataset("hard/times-1e-150", samples.gaussian(100, 3) * 1e-150), AS_R)
        yield self.case(Dataset("data/octane/every-fourth-wavelength", samples.tables["octane"].values[:, 1::4]))
        yield self.case(Dataset("hard/clean-50x100", samples.gaussian(50, 100)))
        yield self.case(samples.contaminated(24, 48), AS_R)
        yield self.case(samples.contaminated(1001, 2))
        for n, p in ((100, 9), (60, 30), (31, 16), (30, 24), (20, 60)):
            values = np.round(samples.contaminated(n, p).values / GRID) * GRID
            data = Dataset(f"grid/{n}x{p}/on-a-binary-grid", values)
            halves = [list(range(n // 2, n)), list(range(n - n // 2))]
            choices: tuple[Options, ...] = ({}, EQUICORRELATION, AS_R | {"start": halves})
            yield from (self.case(data, options) for options in choices)


SPECS = (Mrcd(),)
