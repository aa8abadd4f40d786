"""The minimum regularized covariance determinant."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from harness.evidence.base import once_allowed_for
from harness.evidence.equivalents import Departure, Equivalent, of_twin
from harness.evidence.implied import LARGEST_MAGNIFICATION, SINGULAR_RCOND, chi2, reciprocal_condition, triangular_root
from harness.evidence.known import KnownDifference
from harness.evidence.reduced import reductions
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import CHECKED_ALONE, FACTORS, Field, Fields, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance
from harness.model.trial import Trial
from py_estimators import InputError, MrcdEstimate, outlier_test, qn

AS_R = {"as_r": True}
EQUICORRELATION = {"target": "equicorrelation"}
LARGEST_LOSS = 0.1  # of the log-determinant, for each row of the subset
LARGEST_RHO_RATIO = 2.0  # of our rho and R's; on real tables cut to few rows, the starts move it by up to 1.7
R_LEAST_SCALE = 0.001  # in the data's units
MATRICES = ("covariance", "correlation", "precision", "target")
FLAT = 1e-8  # of R's least scale: the square of a smaller spread is lost when it is added to the target
WIDEST_IN_R = 1_000  # the adapter's limit
GRID = 2.0**-16  # differences of its multiples are exact in single precision, up to 256


def _complete(case: Case) -> np.ndarray:
    X = case.data.values
    return X[np.isfinite(X).all(axis=1)]


def _is_wide(case: Case) -> bool:
    n, p = _complete(case).shape
    return p > n // 2


def _has_null_spaces(case: Case) -> bool:
    with np.errstate(all="ignore"):
        return _is_wide(case) or reciprocal_condition(triangular_root(_complete(case))) < SINGULAR_RCOND


def _started(case: Case, fit: Fields, **more: float) -> Case:
    """The case whose only start is the subset of this fit."""
    return replace(
        case, options=case.options | {"start": [fit["subset"].astype(int).tolist()], **more}, witness_of=None, twin=None
    )


def _search_of_r(trial: Trial, case: Case) -> Fields:
    """R's own answer. R cannot make starts with a constant column, so there its start comes from the other columns."""
    X, varies = case.data.values, np.ptp(_complete(case), axis=0) > 0
    if varies.all():
        return trial.reference_fields if case is trial.case else trial.reference.run(case).fields or {}
    others = X[:, varies] if varies.any() else np.arange(len(X), dtype=float)[:, None]  # then any start will do
    others = np.repeat(others, 2, axis=1) if others.shape[1] == 1 else others  # R needs two columns
    found = trial.reference.run(replace(case, data=Dataset(case.data.name, others))).fields
    return (found and trial.reference.run(_started(case, found)).fields) or {}


def _from_our_subset(trial: Trial, case: Case) -> Iterator[tuple[Case, str]]:
    """The case in which R starts from our subset, at our rho, and the evidence that those two are as good as R's own.

    Without that evidence it yields nothing, since R would repeat any local optimum that it is handed.
    """
    ours, theirs = trial.candidate_fields, _search_of_r(trial, case)
    if "start" in case.options or not theirs or not ours.keys() >= {"subset", "rho"}:
        return
    handed = _started(case, ours, rho=ours["rho"])
    rival = _started(case, theirs, rho=ours["rho"])
    from_ours, from_theirs = trial.reference.run(handed).fields, trial.reference.run(rival).fields
    chooses_rho_as_r = trial.of(_started(case, theirs)).agrees
    if not (from_ours and from_theirs and chooses_rho_as_r):
        return
    loss, ratio = from_ours["objective"] - from_theirs["objective"], ours["rho"] / theirs["rho"]
    if loss < LARGEST_LOSS * theirs["h"] and 1 / LARGEST_RHO_RATIO < ratio < LARGEST_RHO_RATIO:
        yield handed, f"our rho is {ratio:.3g} times R's, and at it our log-determinant is R's {loss:+.2g}"


def _arbitrary_starts(trial: Trial) -> str | None:
    for handed, quality in _from_our_subset(trial, trial.case) if _has_null_spaces(trial.case) else ():
        again = replace(trial.of(handed), candidate_outcome=trial.candidate_outcome)
        return once_allowed_for(f"{trial.failing[0]}, but {quality}. When R starts from our subset", again)
    return None


def _is_tested(case: Case, fields: Fields) -> bool:
    """Whether the flags are those of `outlier_test`."""
    return case.data.values.shape[1] >= fields["h"] and not case.options.get("as_r")


def _flags(case: Case, fields: Fields) -> Fields:
    """The deleted distances of a fit and, unless a simulation sets them, its cut-off and flags."""
    n, p = _complete(case).shape
    h, subset, deleted = fields["h"], np.asarray(fields["subset"], int), np.array(fields["distances"])
    leverage = (1 - fields["rho"]) * fields["consistency"] * h / (h - 1) ** 2 * deleted[subset]
    deleted[subset] *= (h / (h - 1)) ** 2 / (1 - leverage)
    if _is_tested(case, fields):
        return {"deleted_distances": deleted}
    cutoff = chi2(p)
    if n < 10 * p and not case.options.get("as_r"):
        bulk, size = np.cbrt(deleted[~np.isnan(deleted)].clip(max=1e300)), n + 1
        while n / 2 < len(bulk) < size:
            limit, size = (np.median(bulk) + ndtri(0.995) * qn(bulk)) * (1 + 1e-9), len(bulk)
            bulk = bulk[bulk <= limit]
        cutoff = max(cutoff, limit**3)
    return {"deleted_distances": deleted, "cutoff": cutoff, "outliers": fields["distances"] >= cutoff}


def _units_above_floor(X: np.ndarray) -> np.ndarray:
    """Units in which R's least scale does no harm. In a tied column, it then equals the scale that our rule gives.

    That is the root mean square of the deviations from the median, were all the nonzero ones as large as their median.
    """
    scales = np.asarray(qn(X))
    units = np.where(scales < R_LEAST_SCALE, np.ldexp(1.0, np.frexp(scales)[1]), 1.0)
    for column in np.flatnonzero(scales == 0):
        deviations = np.abs(X[:, column] - np.median(X[:, column]))
        if len(nonzero := deviations[deviations > 0]):
            units[column] = np.quantile(nonzero, 0.5, method="lower") * np.sqrt(len(nonzero) / len(X)) / R_LEAST_SCALE
    return units


def _flat_determinant(trial: Trial) -> str | None:
    is_flat = trial.case.options.get("as_r") and np.ptp(_complete(trial.case), axis=0).max() < FLAT * R_LEAST_SCALE
    if not is_flat or [difference.name for difference in trial.failing] != ["subset"]:
        return None
    return f"{trial.failing[0]}. Beside R's least scale the data vanish, and every other field matches."


def _rounding_decides(trial: Trial) -> str | None:
    return None if _is_wide(trial.case) else ROUNDING_DECIDES.demonstrate(trial)  # R is too slow for nudged copies


def _in_other_units(trial: Trial) -> Iterator[Equivalent]:
    if not trial.case.options.get("as_r") and ((units := _units_above_floor(_complete(trial.case))) != 1).any():
        yield from _from_r(trial, "R's answer in units where its least scale does no harm", units)


def _with_our_cutoff(trial: Trial) -> Iterator[Equivalent]:
    p = trial.case.data.values.shape[1]
    is_raised = trial.candidate_fields["cutoff"] > chi2(p) * (1 + DEFAULT.value) and not trial.case.options.get("as_r")
    if is_raised or _is_tested(trial.case, trial.candidate_fields):
        yield from _from_r(trial, "R's estimate, with a cut-off from its deleted distances", np.ones(p))


def _from_r(trial: Trial, claim: str, units: np.ndarray) -> Iterator[Equivalent]:
    """R's estimate of the data in these units, with our rule for the flags."""
    case = trial.case
    data = Dataset(f"{case.data.name}/twin", case.data.values / units)
    twin = of_twin(case, Twin(claim, data, units.tolist(), options=case.options | AS_R), trial.candidate_fields)

    def lift(fields: Fields) -> Fields:
        moved = {name: value for name, value in twin.lift(fields).items() if name not in ("cutoff", "outliers")}
        return moved | _flags(case, moved)

    yield Equivalent(claim, twin.case, lift)
    if twin.case and (np.frexp(units)[0] != 0.5).any():  # the units round, which can reorder ties in the starts
        for handed, quality in _from_our_subset(trial, twin.case):
            yield Equivalent(f"{claim}, from our subset ({quality})", handed, lift)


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
        Field("cutoff_of_test", "", Unit.RATIO, CHECKED_ALONE),
    )
    guarantees = Guarantees(
        efficiency=0.15, takes_columns=("dummy", "zero-inflated"), bias=0.04, follows="each column's unit"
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
            "the data are of that kind, and from either side's subset the two agree in every field. Our rho is within "
            f"a factor of {LARGEST_RHO_RATIO:g} of R's, and at it our log-determinant exceeds R's by less than "
            f"{LARGEST_LOSS:g} for each row of the subset.",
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
        *reductions(for_one_column=Reference("mrcd_of_one_column", None)),
        Departure("unit_free_scale", f"keep a column's scale where R raises it to {R_LEAST_SCALE:g}", _in_other_units),
        Departure(
            "calibrated_flags", "flag by the deleted distances where there are too few rows for χ²", _with_our_cutoff
        ),
    )

    def read(self, result: Any, X: np.ndarray) -> Fields:
        if not isinstance(result, MrcdEstimate):
            return super().read(result, X)
        tested = {}
        if len(result.center) >= result.h and not result.options["as_r"]:
            with suppress(InputError):
                tested["cutoff_of_test"] = outlier_test(result).cutoff
        if len(result.center) > WIDEST_IN_R:  # nothing to compare them with
            unformed: dict[str, Any] = dict.fromkeys(MATRICES)
            result = replace(result, **unformed)
        return super().read(result, X) | tested

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        X = X[np.isfinite(X).all(axis=1)]
        is_exact = (np.abs(X) < 128).all() and not (X % GRID).any()
        return DEFAULT if is_exact else Tolerance(1e-6, "scaled_by_qn")

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        implied |= {name: 1.0 for name in FACTORS if name != "consistency"}
        if fields.keys() >= {"h", "subset", "rho", "consistency", "distances"}:
            implied |= _flags(case, fields)
            if _is_tested(case, fields) and "cutoff" in fields:
                implied["cutoff"] = fields.get("cutoff_of_test", fields["cutoff"])
                implied["outliers"] = implied["deleted_distances"] >= implied["cutoff"]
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
        if trial.reference_outcome.failure == "refused":  # as on a constant column
            for handed, quality in _from_our_subset(trial, trial.case):
                yield Equivalent(f"R's answer from our subset ({quality})", handed)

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
