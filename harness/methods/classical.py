"""Pearson's and Spearman's estimators."""

import math
from collections.abc import Iterator

import numpy as np

from harness.evidence.replay import Convention, Recipe, Stages, State, Step
from harness.methods import conventions as shared
from harness.methods.spec import Spec
from harness.model.case import Case
from harness.model.fields import Fields
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples

RANKS = Convention(
    "ranks", "Ranking", {"average": "by average ranks", "ordinal": "with ties in row order", "min": "by lowest ranks"}
)


def _all_rows(state: State, recipe: Recipe) -> State:
    return {"weights": np.ones(len(state["X"]), dtype=bool), "center": state["X"].mean(axis=0), "fits": {}}


def _rank_correlation(state: State, recipe: Recipe) -> State:
    from scipy.stats import rankdata  # slow to import, and every worker imports this module

    _, covariance = shared.moments(rankdata(state["X"], recipe["ranks"], axis=0))
    return {"correlation": shared.correlation_of(covariance)}


class Pearson(Spec):
    name = "pearson"
    title = "Pearson"
    other_names = ("EmpiricalCovariance",)
    is_robust = False
    guarantees = Guarantees(efficiency=0.999, breakdown=0.0, takes_columns=())
    references = (Reference("pearson", "stats", "cor"),)

    def is_affine_equivariant(self, options: Options) -> bool:
        return True

    def final_factor(self, case: Case, fields: Fields) -> float:
        return 1.0

    def stages(self, X: np.ndarray, options: Options, seed: int) -> Stages:
        scatter = Step("final estimate", (shared.DIVISOR,), shared.final_factors)
        steps = (Step("final estimate", (), _all_rows), scatter, shared.DISTANCES, shared.FLAGS)
        return Stages(X, steps, {**shared.WITHOUT_FACTORS, "reweighting_cutoff": 1})

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        return map(self.case, (samples.large, *(data for data, _ in samples.paper())))


class Spearman(Spec):
    name = "spearman"
    title = "Spearman"
    main_fields = ("correlation",)
    is_robust = False
    widest_table = math.inf
    references = (Reference("spearman", "stats", "cor"),)

    def stages(self, X: np.ndarray, options: Options, seed: int) -> Stages:
        return Stages(X, [Step("final estimate", (RANKS,), _rank_correlation)], {})

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        return map(self.case, (*samples.sizes, samples.large, *(data for data, _ in samples.paper())))


SPECS = (Pearson(), Spearman())
