"""The minimum covariance determinant."""

from collections.abc import Iterator

import numpy as np

from harness.methods.mcd import known
from harness.methods.mcd.stages import McdStages
from harness.model.case import Case, Dataset, Options, Twin
from harness.model.method import Method, Reference
from harness.model.samples import Samples, changed
from harness.model.trial import Trial

DETERMINISTIC = {"nsamp": "deterministic"}
PAPER_FITS = {100: 125, 1000: 25}  # replicates a scenario, by n: 1,000 fits in all


class Mcd(Method):
    name = "mcd"
    title = "MCD"
    other_names = ("MinCovDet", "min_cov_det", "det_mcd", "MCD")
    is_default = True
    usual_on = ("tall",)
    known_differences = known.ALL
    references = (
        Reference(
            "covMcd",
            "robustbase",
            on_all_tables=({}, {"alpha": 0.75}, DETERMINISTIC),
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

    def in_convention_of_reference(self, trial: Trial) -> Trial:
        return known.in_older_convention(trial)

    def twins(self, case: Case) -> Iterator[Twin]:
        if case.data.values.shape[1] == 1:
            exact = {option: value for option, value in case.options.items() if option not in ("nsamp", "scale")}
            if exact != case.options:
                yield Twin("in one column every search gives the exact MCD", case.data, options=exact)
            mirrored = Dataset(f"{case.data.name}/twin", -case.data.values)
            yield Twin("mirroring the data mirrors the estimate", mirrored, -1.0, options=exact)

    def stages(self, X: np.ndarray, options: Options, seed: int) -> McdStages:
        return McdStages(X, options, seed)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from self._searches(samples)
        yield from self._options(samples)
        yield from self._one_column(samples)
        yield from self._awkward_shapes(samples)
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
        for n, p in ((25000, 4), (25001, 4), (150000, 8)):  # the cap on the last steps
            yield self.case(samples.contaminated(n, p))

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
