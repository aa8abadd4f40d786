"""The Stahel-Donoho estimate, those that iterate from the MVE, and rrcov's choice among them.

A further option, `uncorrelated`, has plain R fit Rocke's estimate to the data as the MVE whitens them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.implied import chi2
from harness.evidence.known import KnownDifference
from harness.evidence.reduced import REDUCTIONS, reductions
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.methods import method_named
from harness.methods.guarded import is_sound
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.differences import failing
from harness.model.fields import STANDARD, Field, Fields, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import Tolerance
from harness.model.trial import NUDGES, Trial
from py_estimators import s_estimate

AS_R = {"as_r": True}
_AS_DISTANCES = STANDARD["distances"].magnified_by  # smooth weights pass the distances' rounding on to the estimate
SMOOTH = (
    Field("weights", "n", Unit.ABSOLUTE, "weights", magnified_by=_AS_DISTANCES),
    *(replace(STANDARD[name], magnified_by=_AS_DISTANCES) for name in ("center", "covariance", "correlation")),
)
S_FIELDS = (
    *SMOOTH,
    Field("tuning", "", Unit.RATIO, "final estimate", magnified_by=_AS_DISTANCES),
    Field("scale", "", Unit.MEAN_SPREAD, "final estimate", magnified_by=_AS_DISTANCES),
)
DIRECTIONS = Field("n_directions", "", Unit.DISCRETE, "subset")
_SWAMPS_THE_MEAN = 1e8  # a deviation, in the column's median ones, from which R ignores the other rows' outlyingness


def _in_plain_r(trial: Trial, **options: object) -> Case:
    method = trial.case.method
    assert isinstance(method, Weighted)
    return replace(trial.case_with(**options), reference=method.plain_for(trial.case), twin=None)


def _rounding_picks_a_start(trial: Trial) -> str | None:
    X = trial.case.data.values
    has_ties = any(len(np.unique(column)) < len(X) for column in X.T)
    if not has_ties or not trial.case.reference.independent or not trial.of(_in_plain_r(trial)).agrees:
        return None
    if not any(failing(trial.compare(answer, trial.reference_fields)) for answer in trial.nudged_answers()):
        return None
    return (
        f"{trial.failing[0]}. R's own answer changes with the last bit of the data, and the same method in plain R, "
        "which does not, gives ours."
    )


ROUNDED_STARTS = KnownDifference(
    "rounded_starts",
    "On discrete data, rounding decides which of several equally distant rows the MVE start of an estimate takes in R, "
    "and whether the rows of a Stahel-Donoho direction span a hyperplane. We take ties as ties.",
    f"R's own answer changes beyond the tolerance on one of {NUDGES} copies of the data changed by one unit in the "
    "last place, and the same method from the same starts, written in plain R, matches ours in every field.",
    _rounding_picks_a_start,
)


class Weighted(Spec):
    """An estimate with smooth weights.

    Attributes
    ----------
    plain
        The method in plain R.
    quick
        The options of its cases with many columns.
    """

    plain: Reference
    quick: Options = {}
    widest_table = 9
    fields: tuple[Field, ...] = SMOOTH
    known_differences = (ROUNDING_DECIDES, ROUNDED_STARTS)

    def plain_for(self, case: Case) -> Reference:
        return self.plain

    def is_random(self, options: Options) -> bool:
        return options.get("n_directions") != "exact"

    def is_affine_equivariant(self, options: Options) -> bool:
        return True

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        if trial.case.reference.independent and not is_sound(trial):
            yield Equivalent("the same method in plain R", _in_plain_r(trial))

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for n, p in ((10, 1), (101, 1), (23, 2), (50, 10), (1500, 3)):
            yield self.case(samples.contaminated(n, p), seed=-7)
        yield self.case(samples.mostly_one_value)
        yield self.case(Dataset("hard/square-5x5", samples.gaussian(5, 5)))
        accepted = samples.gaussian(200, 10)
        accepted[:80] = accepted[:80] / 10 + 10
        group = Dataset("hard/tight-group-200x10", accepted)
        yield self.case(group, self.quick, witness_of="masking")
        yield self.case(group, self.quick | AS_R)
        yield from (method_named("pca").case(data, {"k": 2, "estimator": self.name}) for data in samples.few[::2])


def _with_our_count(trial: Trial) -> Iterator[Equivalent]:
    if "n_directions" not in trial.case.options and trial.case.data.values.shape[1] > 16:
        yield Equivalent("R's answer with a million directions", trial.case_with(n_directions=1_000_000))


class StahelDonoho(Weighted):
    name = "stahel_donoho"
    title = "Stahel-Donoho"
    other_names = ("cov_sde",)
    guarantees = Guarantees(efficiency=0.55, options={"n_directions": 1000})  # the default up to six columns
    references = (
        Reference("CovSde", "rrcov", on_a_few=({"n_directions": 1500}, {"beta": 0.99}, AS_R), on_hard_data=({},)),
    )
    plain = Reference("plain_sde", None)
    quick = {"n_directions": 1000}
    fields = (DIRECTIONS, *SMOOTH)
    departures = (*REDUCTIONS, Departure("direction_limit", "stop at a million directions", _with_our_count))

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        X = trial.case.data.values
        deviations = np.abs(X - np.nanmedian(X, axis=0))[np.isfinite(X).all(axis=1)]
        if (deviations <= _SWAMPS_THE_MEAN * np.median(deviations, axis=0)).all():
            yield from super().equivalents(trial)
        elif trial.case.reference.independent:  # a nearer outlier is no twin, since some directions pass through it
            defect = "overlooks the other outliers beside a very far one"
            yield Equivalent("the same method in plain R", _in_plain_r(trial), defect=defect)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from super().own_cases(samples)
        yield from (self.case(samples.contaminated(n, p), {"n_directions": "exact"}) for n, p in ((23, 2), (20, 4)))


class M(Weighted):
    name = "m_estimate"
    title = "Constrained M"
    other_names = ("cov_mest",)
    guarantees = Guarantees(efficiency=0.7)
    references = (
        Reference("CovMest", "rrcov", on_a_few=({"breakdown": 0.25}, {"rejection": 0.01}, {"rejection": 0.2}, AS_R)),
    )
    plain = Reference("plain_m", None)
    fields = (*SMOOTH, Field("iterations", "", Unit.DISCRETE, "final estimate"))
    departures = reductions(for_one_column=plain)
    reasons = {"tuned": "R solves for the distance up to which a row has full weight only to about eight digits."}

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        return Tolerance(1e-7, "tuned")

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from super().own_cases(samples)
        yield self.case(samples.contaminated(101, 2), {"rejection": 0.01})  # the tuning constant is negative


class Bisquare(Weighted):
    """One `method` of `s_estimate`, which it is named after."""

    name = "bisquare"
    title = "Bisquare S"
    guarantees = Guarantees(efficiency=0.7)
    references: tuple[Reference, ...] = (
        Reference("CovSest_bisquare", "rrcov", "CovSest", on_a_few=({"nsamp": 50}, AS_R)),
    )
    plain = Reference("plain_bisquare", None)
    fields = S_FIELDS
    departures: tuple[Departure, ...] = reductions(for_one_column=plain)

    @property
    def function(self) -> Callable[..., Any]:
        return s_estimate

    def python_options(self, options: Options) -> Options:
        return {"method": self.name} | super().python_options(options)

    def call(self, seed: int, options: Options) -> str:
        return s_estimate.__name__ + super().call(seed, options).removeprefix(self.name)

    def weights_and_miss(self, shares: np.ndarray, p: int, options: Options) -> tuple[np.ndarray, float]:
        """From each squared distance as a share of `tuning` squared: the weights, and how far the mean loss is from
        its target, in multiples of what the solver's tolerance allows.
        """
        return (1 - shares) ** 2, abs(np.nanmean(1 - (1 - shares) ** 3) - 0.5) / 1e-4

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        if fields.keys() >= {"tuning", "objective", "distances"}:
            p, shares = len(fields["center"]), np.minimum(fields["distances"] / fields["tuning"] ** 2, 1)
            weights, miss = self.weights_and_miss(shares, p, case.options)
            implied |= {"weights": np.nan_to_num(weights), "tuning": fields["tuning"] * max(miss, 1)}
            implied["scale"] = np.exp(fields["objective"] / (2 * p))
            if "distances" in implied:  # the covariance can be inverted
                implied["objective"] = np.linalg.slogdet(fields["covariance"])[1]
        return implied


def _uncorrelated(trial: Trial) -> Iterator[Equivalent]:
    if "uncorrelated" not in trial.case.options:
        claim = "the same method in plain R, on the data as the MVE whitens them"
        yield Equivalent(claim, _in_plain_r(trial, uncorrelated=True))


UNCORRELATED = Departure("near_singular", "make nearly collinear columns uncorrelated", _uncorrelated)


class Rocke(Bisquare):
    name = "rocke"
    title = "Rocke S"
    guarantees = Guarantees(efficiency=0.4, follows="each column's unit")
    references = (Reference("CovSest_rocke", "rrcov", "CovSest", on_a_few=({"nsamp": 50}, {"rejection": 0.02}, AS_R)),)
    plain = Reference("plain_rocke", None)
    widest_table = 20
    adapter_options = ("uncorrelated",)
    departures = (*reductions(for_one_column=plain), UNCORRELATED)

    def is_affine_equivariant(self, options: Options) -> bool:
        return False  # only to the four digits to which it solves for its scale

    def weights_and_miss(self, shares: np.ndarray, p: int, options: Options) -> tuple[np.ndarray, float]:
        width = min(chi2(p, 1 - options.get("rejection", 0.1)) / p - 1, 1)
        places = np.maximum((shares * (1 + width) - 1) / width, -1)
        miss = np.nanmean(places * (3 - places**2) / 4) + p / np.count_nonzero(~np.isnan(shares)) / 2
        return 1 - places**2, 0.0 if options.get("as_r") else abs(miss) / 0.01  # R's own scale can have no digits


class Automatic(Weighted):
    name = "robust_covariance"
    title = "CovRobust"
    other_names = ("cov_robust",)
    references = (Reference("CovRobust", "rrcov", on_all_tables=(), on_hard_data=()),)
    fields = (DIRECTIONS, *S_FIELDS)
    departures = REDUCTIONS

    def _chosen(self, case: Case) -> Weighted:
        """Unless the data are so large that the choice is OGK."""
        n, p = case.data.values.shape
        if (n < 1000 and p < 10) or (n < 5000 and p < 5):
            return StahelDonoho()
        return Bisquare() if p < 10 else Rocke()

    def plain_for(self, case: Case) -> Reference:
        return self._chosen(case).plain

    def implied(self, case: Case, fields: Fields) -> Fields:
        return self._chosen(case).implied(case, fields)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        """Both sides of each size at which the choice changes."""
        shapes = (
            (75, 3),
            (999, 5),
            (1000, 5),
            (4999, 2),
            (5000, 2),
            (60, 9),
            (60, 10),
            (90, 19),
            (90, 20),
            (50_000, 2),
        )
        yield from (self.case(samples.contaminated(n, p)) for n, p in shapes)
        yield method_named("pca").case(samples.few[0], {"k": 2, "estimator": self.name})


SPECS = (StahelDonoho(), M(), Bisquare(), Rocke(), Automatic())
