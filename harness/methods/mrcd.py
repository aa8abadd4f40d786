"""The minimum regularized covariance determinant."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from harness.model.case import Case, Dataset, Options, Twin
from harness.model.equivalents import Equivalent, of_twin
from harness.model.fields import CHECKED_ALONE, FACTORS, Field, Fields, Unit
from harness.model.implied import LARGEST_MAGNIFICATION, THINNEST, chi2, thinness, triangular_root
from harness.model.known import KnownDifference, once_allowed_for
from harness.model.method import Method, Reference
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


class Mrcd(Method):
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
    )

    def read(self, result: Any, case: Case) -> Fields:
        if isinstance(result, MrcdEstimate) and len(result.center) > WIDEST_IN_R:  # nothing to compare them with
            unformed: dict[str, Any] = dict.fromkeys(MATRICES)
            result = replace(result, **unformed)
        return super().read(result, case)

    def known_differences_for(self, case: Case) -> tuple[KnownDifference, ...]:
        if has_null_spaces(*_complete(case).shape):  # R is too slow there to be run on nudged copies
            return self.known_differences
        return super().known_differences_for(case)

    def tolerance(self, case: Case, reference: Fields) -> Tolerance:
        X = _complete(case)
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
        stops = trial.reference_outcome.failure == "refused"
        if stops and trial.candidate.is_ours and "start" not in trial.case.options:  # as on a constant column
            yield Equivalent("R's answer when it takes our starts", _with_our_starts(trial))

    def required_equivalent(self, trial: Trial) -> Equivalent | None:
        """Where R's least scale or its χ² flags are at fault, our answer must follow from R's without that fault."""
        case, answer, X = trial.case, trial.candidate_fields, _complete(trial.case)
        if case.options.get("as_r"):
            return None
        units = _units_above_floor(X)
        if (units != 1).any():
            defect = f"raises a column's scale to {R_LEAST_SCALE:g}, whatever its unit"
            claim = "R's answer in units where that does no harm"
        elif answer["cutoff"] > chi2(X.shape[1]) * (1 + DEFAULT.value):
            defect = "flags rows by χ² where there are too few rows for it"
            claim = "R's estimate, with a cut-off from its deleted distances"
        else:
            return None
        options = case.options | AS_R
        if (np.frexp(units)[0] != 0.5).any() and "start" not in options:  # the units round, which can reorder ties
            options, claim = _with_our_starts(trial).options | AS_R, f"{claim}, from our starts"
        data = Dataset(f"{case.data.name}/twin", case.data.values / units)
        twin = of_twin(case, Twin(claim, data, units.tolist(), options=options), answer)

        def lift(fields: Fields) -> Fields:
            moved = twin.lift(fields)
            return moved | _flags(case, moved)

        return Equivalent(claim, twin.case, lift, defect, is_binding=True)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data in samples.tables.values():
            if len(data.values) <= 400 and data.values.shape[1] <= 20:  # R's time grows fast with either
                yield self.case(data)
        yield self.case(Dataset("hard/bushfire-times-1e-5", samples.tables["bushfire"].values * 1e-5))
        yield self.case(Dataset("hard/bushfire-times-1e-5", samples.tables["bushfire"].values * 1e-5), AS_R)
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
