"""The S- and MM-estimators.

A further option, `from`, gives plain R a centre and a covariance from which to solve their equations.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.evidence.equivalents import NEAR_SINGULAR, Departure, Equivalent
from harness.evidence.reduced import REDUCTIONS
from harness.methods.guarded import Guarded, improves_on_r, is_sound
from harness.model.case import Case, Dataset
from harness.model.fields import STREAM, Field, Fields, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import Tolerance
from harness.model.trial import Trial

DETERMINISTIC = {"nsamp": "deterministic"}
AS_R = {"as_r": True}
ITERATED = Tolerance(1e-6, "iterated")


def _solving_the_equations(trial: Trial) -> Iterator[Equivalent]:
    method = trial.case.method
    assert isinstance(method, S)
    start = {name: trial.candidate_fields.get(method.s_stage + name) for name in ("center", "covariance")}
    if "from" not in trial.case.options and start["covariance"] is not None:
        solved = replace(trial.case_with(**{"from": start}), reference=method.plain, twin=None)
        yield Equivalent("the estimator's equations in plain R, which the candidate's S-estimate solves", solved)


def _with_less_scale(trial: Trial) -> Iterator[Equivalent]:
    if trial.failing and is_sound(trial) and improves_on_r(trial):
        yield from _solving_the_equations(trial)


def _as_s_estimate(trial: Trial) -> Iterator[Equivalent]:
    """R's own two tuning constants show where its MM-step has the smaller one."""
    case = trial.case
    if trial.failing and is_sound(trial) and case.reference.independent:
        options = {name: value for name, value in case.options.items() if name in ("breakdown", "nsamp")}
        of_s = S().case(case.data, options, case.seed, time_limit=case.time_limit)
        if trial.reference_fields["tuning"] <= (trial.reference.run(of_s).fields or {}).get("tuning", 0):
            yield Equivalent("R's S-estimate, which already has the efficiency", of_s)


def _is_as_good_as_rs_search(trial: Trial) -> bool:
    """The equations have poor solutions too. So the scale must be no larger than a full search of R's finds."""
    for nsamp in (500, "deterministic"):
        searched = replace(trial, reference_outcome=trial.reference.run(trial.case_with(nsamp=nsamp)))
        if is_sound(searched):
            least = searched.reference_fields["scale"]
            return trial.candidate_fields.get("scale", np.inf) <= least * (1 + ITERATED.value)
    return False


LEAST_SCALE = Departure("unit_free_search", "go on to a smaller scale where R's search stops early", _with_less_scale)
KEEPS_BREAKDOWN = Departure(
    "mm_breakdown", "keep the S-estimate where the MM-step would lower its breakdown point", _as_s_estimate
)


class S(Guarded):
    name = "s_estimate"
    title = "S"
    other_names = ("CovS", "cov_sest")
    guarantees = Guarantees(efficiency=0.7)
    references = (
        Reference(
            "CovSest",
            "rrcov",
            on_a_few=(
                *({"breakdown": breakdown} for breakdown in (0.1, 0.25, 0.4)),
                *({"nsamp": nsamp} for nsamp in (5, 50)),
                DETERMINISTIC | {"breakdown": 0.25},
                AS_R,
            ),
            on_hard_data=({}, DETERMINISTIC),
        ),
    )
    plain = Reference("s_equations", None)
    departures: tuple[Departure, ...] = (*REDUCTIONS, NEAR_SINGULAR, LEAST_SCALE)
    s_stage = ""  # the prefix of the S-estimate's fields
    fields: tuple[Field, ...] = (
        Field("tuning", "", Unit.RATIO, "factors", magnified_by=()),
        Field("scale", "", Unit.MEAN_SPREAD, "raw estimate", magnified_by=("offset", "conditioning")),
        Field("weights", "n", Unit.ABSOLUTE, "weights", magnified_by=("offset", "conditioning")),
    )
    reasons = {
        "iterated": "R iterates for its tuning constants only until they move by 1e-8. It then picks among five nearly "
        "converged fits by their scale, which is flat at its minimum and so fixes only half the digits of the others."
    }

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        return ITERATED

    def implied_stages(self, case: Case, fields: Fields) -> Fields:
        if fields.keys() >= {"distances", "tuning"} and fields.get("objective") != -np.inf:
            return {"weights": np.fmax(1 - fields["distances"] / fields["tuning"] ** 2, 0) ** 2}
        return {}

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        case = trial.case
        if case.data.values.shape[1] == 1 and not self.is_random(case.options):
            yield Equivalent("R's answer by its random search", trial.case_with(nsamp=500), _without_stream)
        elif not is_sound(trial) or case.options.get("nsamp") in (1, 2, 3, 4):
            yield from _solving_the_equations(trial) if _is_as_good_as_rs_search(trial) else ()
        elif self._r_misses_its_tuning(trial):
            defect = "misses the breakdown point or efficiency that it is asked for"
            yield from (replace(each, defect=defect) for each in _solving_the_equations(trial))

    def _r_misses_its_tuning(self, trial: Trial) -> bool:
        """Whether R's constant is another than ours, though it reaches the same minimum."""
        wrong = {difference.name for difference in trial.failing}
        if "tuning" not in wrong or "scale" not in trial.candidate_fields:
            return False
        tunings = trial.candidate_fields["tuning"] / trial.reference_fields["tuning"]
        scales = trial.candidate_fields["scale"] / trial.reference_fields["scale"]
        return bool(abs(np.log(scales)) <= ITERATED.value + (0 if self.s_stage else abs(np.log(tunings))))

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from super().own_cases(samples)
        small = Dataset("hard/bushfire-in-thousands", samples.tables["bushfire"].values / 1000)
        yield self.case(small, witness_of="small_units")
        yield self.case(small, AS_R)
        for name in ("alcohol", "toxicity"):  # R stops early, at a scatter matrix that fails its test of rank
            yield self.case(samples.tables[name], witness_of="rank_test")
            yield from (self.case(samples.tables[name], AS_R | more) for more in ({}, DETERMINISTIC))
        yield from (self.case(samples.contaminated(75, 3), {"nsamp": nsamp}) for nsamp in (1, 4))
        yield from (self.case(samples.contaminated(n, p), DETERMINISTIC) for n, p in ((101, 1), (1000, 2), (1001, 2)))
        yield self.case(samples.contaminated(101, 3), {"breakdown": 0.01})
        yield from (self.case(data, DETERMINISTIC) for data in samples.classic)


class MM(S):
    name = "mm_estimate"
    title = "MM"
    other_names = ("CovMM", "cov_mmest")
    guarantees = Guarantees(efficiency=0.9)
    references = (
        Reference(
            "CovMMest",
            "rrcov",
            on_a_few=(
                *({"efficiency": efficiency} for efficiency in (0.9, 0.97)),
                {"efficiency_of": "location"},
                {"breakdown": 0.25, "efficiency": 0.97},
                {"nsamp": 50},
                DETERMINISTIC,
                AS_R,
            ),
        ),
    )
    plain = Reference("mm_equations", None)
    departures = (*REDUCTIONS, KEEPS_BREAKDOWN, NEAR_SINGULAR, LEAST_SCALE)
    s_stage = "raw_"
    fields = (*S.fields, Field("iterations", "", Unit.DISCRETE, "final estimate"))

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from super().own_cases(samples)
        yield self.case(samples.contaminated(120, 15), witness_of="voided_breakdown_point")
        yield self.case(samples.contaminated(120, 15), AS_R)
        yield from (self.case(samples.contaminated(101, 3), {"efficiency": value}) for value in (0.6, 0.999))


def _without_stream(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name != STREAM}


SPECS = (S(), MM())
