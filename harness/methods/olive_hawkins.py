"""The Olive-Hawkins estimators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.evidence.equivalents import Equivalent
from harness.evidence.reduced import reductions
from harness.evidence.replay import Convention, Recipe, Stages, State, Step
from harness.methods import conventions as shared
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.fields import FACTORS, STANDARD, Field, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.trial import Trial
from py_estimators import olive_hawkins

SCALED = ("raw_consistency", "raw_covariance", "consistency", "covariance")
VARIANT = Convention("variant", "The variant", {v: v.upper() for v in ("rfch", "fch", "rmvn", "mba", "rmba")})
N_STEPS = Convention("n_steps", "The number of concentration steps", {n: str(n) for n in (5, 10, 4, 6)})


def _fit(state: State, recipe: Recipe) -> State:
    fit = olive_hawkins(state["X"], variant=recipe["variant"], n_steps=recipe["n_steps"], as_r=True)
    names = ("attractor", "raw_center", "raw_covariance", "raw_distances", "weights", "center", "covariance")
    fields = {name: getattr(fit, name) for name in (*names, "correlation")}
    return fields | {name: getattr(fit.factors, name) for name in FACTORS} | {"unscaled": fit.distances, "factor": 1.0}


PLAIN_R = Reference(
    "olive_hawkins",
    None,
    on_all_tables=({}, *({"variant": variant} for variant in ("fch", "rmvn", "mba"))),
    on_a_few=({"variant": "rmba"}, {"n_steps": 1}, {"n_steps": 10}, {"variant": "rmvn", "n_steps": 10}),
)


class OliveHawkins(Spec):
    name = "olive_hawkins"
    title = "Olive-Hawkins"
    other_names = ("OliveHawkins",)
    usual_on = ("tall",)
    is_scale_equivariant = False  # the median ball is round in the data's own units
    fields = (
        Field("attractor", "", Unit.DISCRETE, "subset"),
        # Each covariance is scaled by its median distance, and so has the error of the distances.
        *(replace(STANDARD[name], magnified_by=STANDARD["distances"].magnified_by) for name in SCALED),
    )
    guarantees = Guarantees(efficiency=0.7, follows="a common unit")
    references = (
        PLAIN_R,
        Reference(
            "rmba", "WRS2", options={"variant": "rmba"}, on_a_few=({"variant": "rfch"}, {"n_steps": 1}, {"n_steps": 10})
        ),
    )
    departures = reductions(for_one_column=PLAIN_R)

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        if trial.case.reference.independent:
            plain = replace(trial.case, reference=PLAIN_R)
            yield Equivalent("the answer of our plain R, which is free of units", plain, is_rounding=True)

    def stages(self, X: np.ndarray, options: Options, seed: int) -> Stages:
        steps = (Step("raw estimate", (VARIANT, N_STEPS), _fit), shared.DISTANCES, shared.FLAGS)
        return Stages(X, steps, {**shared.WITHOUT_FACTORS, **options})

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield from (self.case(data, reference="rmba") for data in (*samples.sizes, samples.large))
        for data in (Dataset("hard/square-5x5", samples.gaussian(5, 5)), *(data for data, _ in samples.paper())):
            yield from (self.case(data, reference=reference.name) for reference in self.references)
        yield from (self.case(data, {"variant": "rfch"}, reference="rmba") for data, _ in samples.paper())


SPECS = (OliveHawkins(),)
