"""What the specs of the S, MM and MVE estimators and of MASS's have in common."""

from collections.abc import Iterator

from harness.evidence.equivalents import Departure
from harness.evidence.invariants import broken_property
from harness.evidence.reduced import REDUCTIONS
from harness.methods import method_named
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.fields import Fields
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.trial import Trial


class Guarded(Spec):
    """A search from random starts, on which the default can improve where R's is misled.

    Attributes
    ----------
    plain
        The method in plain R, which the option `from` starts from the candidate's answer.
    quick
        The options of the cases that all these methods share.
    """

    plain: Reference
    quick: Options = {}
    adapter_options = ("from",)
    widest_table = 12
    departures: tuple[Departure, ...] = REDUCTIONS

    def is_random(self, options: Options) -> bool:
        return options.get("nsamp") not in ("deterministic", "exact")

    def is_affine_equivariant(self, options: Options) -> bool:
        return True  # even the deterministic search, wherever it reaches the least scale

    def implied(self, case: Case, fields: Fields) -> Fields:
        return super().implied(case, fields) | self.implied_stages(case, fields)

    def implied_stages(self, case: Case, fields: Fields) -> Fields:
        """What the method's own stages imply."""
        raise NotImplementedError

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for n, p in ((10, 1), (101, 1), (23, 2), (50, 10), (1500, 3)):
            yield from (self.case(samples.contaminated(n, p), self.quick, seed) for seed in (1, -7))
        yield from (self.case(data, self.quick, seed) for data, seed in samples.paper() if len(data.values) <= 100)
        yield self.case(samples.mostly_one_value)
        yield self.case(Dataset("hard/square-5x5", samples.gaussian(5, 5)))
        nearly_half = samples.gaussian(20, 2)
        nearly_half[:9] *= 1e4
        yield self.case(Dataset("hard/9-of-20-far", nearly_half))
        masked = samples.gaussian(300, 20)
        masked[:75] += 150
        yield self.case(Dataset("hard/masked-300x20", masked), {"nsamp": 20}, witness_of="masking")
        yield self.case(Dataset("hard/masked-300x20", masked), {"nsamp": 20, "as_r": True})
        accepted = samples.gaussian(200, 10)
        accepted[:80] = accepted[:80] / 10 + 10
        group = Dataset("hard/tight-group-200x10", accepted)
        yield self.case(group, self.quick | {"as_r": False}, witness_of="masking")
        yield self.case(group, self.quick | {"as_r": True})
        inside = {"k": 2, "estimator": self.name, "estimator_options": self.quick}
        yield from (method_named("pca").case(data, inside) for data in samples.few)


def is_sound(trial: Trial) -> bool:
    """Whether R has an answer that is not wrong on its face."""
    return bool(trial.reference_fields) and not broken_property(trial.reference_fields, trial.case)


def improves_on_r(trial: Trial) -> bool:
    """Whether our default has a lower objective than R, whose search we follow when asked to."""
    if not trial.candidate.is_ours or trial.case.options.get("as_r"):
        return False
    if not trial.candidate_fields["objective"] < trial.reference_fields.get("objective", float("-inf")):
        return False
    as_r = trial.with_candidate_options(as_r=True)
    # Where CovSest stops at a start, its `crit` is not the scale of its own covariance.
    return bool(as_r.differences) and all(difference.name == "scale" for difference in as_r.failing)
