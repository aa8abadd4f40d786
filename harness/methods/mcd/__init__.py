"""The minimum covariance determinant."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.evidence.equivalents import NEAR_SINGULAR, Equivalent, of_twin, without_collinearity
from harness.evidence.implied import chi2
from harness.evidence.invariants import broken_property, is_singular
from harness.evidence.reduced import REDUCTIONS
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.methods.mcd import known
from harness.methods.mcd.stages import McdStages
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import FACTORS, Fields
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples, changed
from harness.model.trial import Trial

DETERMINISTIC = {"nsamp": "deterministic"}
AS_R = {"as_r": True}
SAME_OBJECTIVE_IF_NEAR_SINGULAR = 1e-4  # a direction 1e-12 wide keeps four digits
PAPER_FITS = {100: 125, 1000: 25}  # replicates a scenario, by n: 1,000 fits in all


def _is_searched(case: Case, fields: Fields) -> bool:
    """Whether the subset comes from FAST-MCD."""
    is_given = case.options.keys() & {"start", "subset"} or case.options.get("nsamp") == "deterministic"
    n, p = case.data.values.shape
    return not is_given and p > 1 and fields.get("h", 0) < n and fields.get("objective") != -np.inf


def _needless_relation(trial: Trial) -> str | None:
    """A relation that fewer than half of the rows satisfy is no reason to leave an answer of R's that is regular."""
    reference, rows = trial.reference_fields, trial.candidate_fields.get("hyperplane_rows")
    if rows is None or "h" not in reference or reference.get("exact_fit") or len(trial.candidate_fields["normals"]) > 1:
        return None
    if (
        2 * len(rows) >= np.count_nonzero(reference["used"])
        or broken_property(reference, trial.case)
        or is_singular(reference)
    ):
        return None
    return f"The candidate's exact fit holds only {len(rows)} rows, and R finds none."


def _in_uncorrelated_columns(trial: Trial) -> Iterator[Equivalent]:
    if trial.case.options.get("nsamp") == "deterministic":
        return _near_singular_without_a_seed(trial)
    return without_collinearity(trial.case, trial.candidate_fields)


def _near_singular_without_a_seed(trial: Trial) -> Iterator[Equivalent]:
    """The deterministic starts depend on the coordinates, so on uncorrelated columns R may end at another subset.

    Ours must then be no worse than that, and R started from it must give our answer.
    """
    answer = trial.candidate_fields
    for searched in without_collinearity(trial.case, answer) if answer.keys() >= {"subset", "objective"} else ():
        assert searched.case
        found = searched.lift(trial.reference.run(searched.case).fields or {})
        if answer["objective"] <= found.get("objective", -np.inf) + SAME_OBJECTIVE_IF_NEAR_SINGULAR:
            options = trial.case.options | {"start": answer["subset"].tolist()}
            claim = f"{searched.claim}, from our subset, which is as good as R's own there"
            yield replace(searched, claim=claim, case=replace(searched.case, options=options))


class Mcd(Spec):
    name = "mcd"
    title = "MCD"
    other_names = ("MinCovDet", "min_cov_det", "det_mcd", "MCD")
    is_default = True
    usual_on = ("tall",)
    departures = (*REDUCTIONS, replace(NEAR_SINGULAR, equivalents=_in_uncorrelated_columns))
    known_differences = (*known.ALL, ROUNDING_DECIDES)
    adapter_options = tuple(known.SOUND_FACTORS)
    guarantees = Guarantees(efficiency=0.7, bears_findings=True)
    references = (
        Reference(
            "covMcd",
            "robustbase",
            on_all_tables=({}, {"alpha": 0.75}, DETERMINISTIC, AS_R),
            on_a_few=(
                *({"alpha": alpha} for alpha in (0.51, 0.6, 0.875, 0.9, 0.99, 1.0)),
                *({"nsamp": nsamp} for nsamp in (1, 10, 50, 1000)),
                {"correction": False},
                {"reweight": False},
                {"alpha": 0.75, "correction": False, "reweight": False},
                *(DETERMINISTIC | more for more in ({"alpha": 0.75}, {"scale": "tau"}, {"reweight": False})),
            ),
            on_hard_data=({}, DETERMINISTIC),
        ),
        Reference(
            "CovMcd",
            "rrcov",
            on_a_few=({"alpha": 0.75}, {"nsamp": 50}, DETERMINISTIC, {"correction": False}),
            on_hard_data=(),
        ),
    )

    def is_affine_equivariant(self, options: Options) -> bool:
        return options.get("nsamp") != "deterministic"

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        if case.options.get("reweight") is False and "distances" in fields and _is_searched(case, fields):
            distances = np.sort(fields["distances"][implied["used"]])  # R scales this cut-off by the median distance
            implied["cutoff"] *= distances[len(distances) // 2 - 1] / chi2(case.data.values.shape[1], 0.5)
        return implied

    def final_factor(self, case: Case, fields: Fields) -> float | None:
        if not fields.keys() >= {"objective", *FACTORS}:
            return None
        stage = "raw_" if fields["objective"] == -np.inf else ""  # R does not reweight an exact fit
        return fields[f"{stage}consistency"] * fields[f"{stage}small_sample"]

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        case, answer = trial.case, trial.candidate_fields
        n, p = case.data.values.shape
        if n <= 3 * p and not known.SOUND_FACTORS.items() <= case.options.items():
            claim = "R's answer without the small-sample factors that lie outside (0, 10]"
            yield Equivalent(claim, trial.case_with(**known.SOUND_FACTORS), is_binding=True)
        if p == 1:
            exact = {option: value for option, value in case.options.items() if option not in ("nsamp", "scale")}
            mirrored = Dataset(f"{case.data.name}/twin", -case.data.values)
            twin = Twin("mirroring the data mirrors the estimate", mirrored, -1.0, options=exact, is_exact=False)
            if exact != case.options:
                twin = Twin("in one column every search gives the exact MCD", case.data, options=exact)
            yield of_twin(case, twin, answer)

    def objections(self, trial: Trial) -> Iterator[str]:
        yield from super().objections(trial)
        if why := _needless_relation(trial):
            yield why

    def stages(self, X: np.ndarray, options: Options, seed: int) -> McdStages:
        return McdStages(X, options, seed)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from self._searches(samples)
        yield from self._options(samples)
        yield from self._one_column(samples)
        yield from self._awkward_shapes(samples)
        yield from self._masked(samples)
        for data in samples.classic:
            yield from (self.case(data, seed=seed) for seed in (2, 3))
            yield self.case(data, {"convention": "robustbase-0.95"}, robustbase_below="0.99")
        yield self.case(samples.tables["hbk"], witness_of="older_consistency_factor")
        yield from (self.case(data, seed=seed) for data in samples.tied for seed in range(2, 6))
        yield from (self.case(data, seed=seed) for data, seed in samples.paper(PAPER_FITS))
        yield from (self.case(data, DETERMINISTIC) for data, _ in samples.paper())

    def _searches(self, samples: Samples) -> Iterator[Case]:
        for data in (*(samples.contaminated(n, 1) for n in (5, 10, 101, 700)), *samples.sizes):
            yield from (self.case(data, seed=seed) for seed in (1, 0, -7, 2**31 - 1))
            yield self.case(data, {"alpha": 0.75}, seed=2)
        for data in (samples.contaminated(25000, 4), samples.contaminated(25001, 4), samples.large):
            yield self.case(data)  # R caps the last steps from n·p = 100,000 on
        yield self.case(samples.contaminated(70000, 10))  # where that cap still cuts the search short
        # A search that is cut into pieces for threads, and in which some starts are singular and draw more rows.
        yield self.case(Dataset("hard/many-zeros-599x4", changed(samples.gaussian(599, 4), np.s_[:270, 0], 0.0)))
        yield self.case(samples.large, {"converge": True})

    def _options(self, samples: Samples) -> Iterator[Case]:
        for data in samples.few:
            n, p = data.values.shape
            yield self.case(data, DETERMINISTIC | {"start": list(range(n - (n + p + 1) // 2, n))})
        for n, p in ((25, 2), (20, 3), (16, 4)):
            yield self.case(samples.contaminated(n, p), {"nsamp": "exact"})
        for options in ({"group_size": 100}, {"group_size": 150, "max_groups": 3}, {"max_groups": 2}, {"nsamp": 100}):
            yield from (self.case(samples.contaminated(n, 3), options) for n in (450, 1000))
        for n in (999, 1000):  # the deterministic search changes its scale here
            yield from (self.case(samples.contaminated(n, 3), DETERMINISTIC | more) for more in ({}, {"scale": "qn"}))

    def _masked(self, samples: Samples) -> Iterator[Case]:
        """Shifted groups that no random start avoids, and heavy tails on which R's answer must stay."""
        for n, p, share, shift in ((1000, 30, 0.3, 5), (400, 40, 0.25, 10), (6000, 20, 0.4, 4)):
            X = samples.gaussian(n, p)
            X[: int(share * n)] += shift
            data = Dataset(f"hard/masked-{n}x{p}", X)
            yield self.case(data, witness_of="masking")
            yield self.case(data, AS_R)
        for seed in range(1, 6):
            divisors = np.sqrt(np.mean(samples.gaussian(150, 3, seed + 10) ** 2, axis=1, keepdims=True))
            yield self.case(Dataset(f"hard/heavy-tails-150x30/{seed}", samples.gaussian(150, 30, seed) / divisors))

    def _one_column(self, samples: Samples) -> Iterator[Case]:
        def column(name: str, values: np.ndarray) -> Dataset:
            return Dataset(f"hard/one-column/{name}", values)

        x = samples.gaussian(100, 1)
        twin = Twin("the sign of a far outlier changes nothing", column("plus-1e8", changed(x, 0, 1e8)))
        yield self.case(column("minus-1e8", changed(x, 0, -1e8)), twin=twin)
        twin = Twin("in one column every search gives the exact MCD", column("plain", x), options={})
        yield self.case(column("plain", x), DETERMINISTIC, twin=twin)
        yield self.case(samples.mostly_one_value)

    def _awkward_shapes(self, samples: Samples) -> Iterator[Case]:
        def gaussian(name: str, n: int, p: int) -> Dataset:
            return Dataset(f"hard/{name}-{n}x{p}", samples.gaussian(n, p))

        yield from (self.case(gaussian("square", 5, 5), options) for options in ({}, DETERMINISTIC))
        for n, p, options in ((7, 5, {}), (9, 5, {}), (8, 4, {"alpha": 0.75})):
            yield self.case(gaussian("few-rows", n, p), options)
        yield self.case(gaussian("few-rows", 16, 10), witness_of="wild_small_sample_factor")
        yield self.case(gaussian("gaussian", 60, 30), DETERMINISTIC)
        yield self.case(gaussian("wide", 2000, 300), {"nsamp": 2, "group_size": 2000})
        for seed in range(1, 31):
            yield self.case(Dataset(f"hard/clean-250x2/{seed}", samples.gaussian(250, 2, seed)))


SPECS = (Mcd(),)
