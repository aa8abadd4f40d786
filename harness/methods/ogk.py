"""The orthogonalised Gnanadesikan-Kettenring estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import chdtr

from harness.evidence.base import once_allowed_for
from harness.evidence.implied import chi2, of_scatter
from harness.evidence.known import KnownDifference
from harness.evidence.reduced import reductions
from harness.evidence.replay import Convention, Recipe, Stages, State, Step
from harness.evidence.rounding import rounding_decides
from harness.methods import conventions as shared
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.fields import Fields
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance
from harness.model.trial import Trial
from py_estimators import mad, ogk, qn, tau_scale

MAD, QN = {"scale": "mad"}, {"scale": "qn"}
QUADRANT = {"pairwise": "quadrant"}
DOUBLE_QN = {"scale": "double_qn"}  # has the adapter give R an exact Qn


def _single_precision_qn(trial: Trial) -> str | None:
    if trial.case.options.get("scale") != "qn":
        return None
    again = trial.of(trial.case_with(**DOUBLE_QN))
    return once_allowed_for(f"{trial.failing[0]}. With a double-precision Qn in R", again)


def _why_arbitrary(case: Case) -> str | None:
    X, options = case.data.values, case.method.python_options(case.options)
    Z, scale = X[np.isfinite(X).all(axis=1)], {"tau": tau_scale, "mad": mad, "qn": qn}[options.get("scale", "tau")]
    for _ in range(options.get("n_iter", 2)):
        Z = Z / scale(Z)
        pairwise = [(scale(Z + z[:, None]) ** 2 - scale(Z - z[:, None]) ** 2) / 4 for z in Z.T]
        eigenvalues, axes = np.linalg.eigh(pairwise)
        if np.diff(eigenvalues).min(initial=1) < 1e-12:
            return "The pairwise matrix has a repeated eigenvalue, so R cannot confirm our answer more closely."
        Z = Z @ axes
    return None


def _raw_fit(state: State, recipe: Recipe) -> State:
    fit: Any = ogk(state["X"], scale=recipe["scale"], n_iter=recipe["n_iter"], reweight=False)
    unscaled = shared.unscaled_fit(state, fit.raw_center, fit.raw_covariance / fit.factors.raw_consistency)
    return {"h": len(state["X"]), "raw_center": fit.raw_center, "fits": {}, **unscaled}


def _raw_factor(state: State, recipe: Recipe) -> State:
    return shared.raw_factors(state, recipe) | {"raw_distances": state["unscaled"]}  # R's are before the factor


SCALE = Convention("scale", "The robust scale", {"tau": "the τ scale", "mad": "the MAD", "qn": "Qn"})
ITERATIONS = Convention("n_iter", "The number of iterations", {count: str(count) for count in (2, 1, 3)})
STEPS = (
    Step("raw estimate", (SCALE, ITERATIONS), _raw_fit),
    Step("raw estimate", (shared.RAW_CONSISTENCY,), _raw_factor, may_be_hidden=True),
    shared.WEIGHTS,
    Step("final estimate", (shared.DIVISOR, shared.CONSISTENCY), shared.final_factors),
    shared.DISTANCES,
    shared.FLAGS_OR_WEIGHTS,
)


def _trimmed_variance(p: int) -> float:
    """OGK keeps the nearest 90% of the rows and, by its definition, has no consistency factor."""
    return chdtr(p + 2, chi2(p, 0.9)) / 0.9


class Ogk(Spec):
    name = "ogk"
    title = "OGK"
    other_names = ("cov_ogk", "cov_ogk_as_r", "OGK")
    usual_on = ("tall",)
    guarantees = Guarantees(_trimmed_variance, efficiency=0.5, follows="each column's unit")
    references = (
        Reference(
            "CovOgk",
            "rrcov",
            on_all_tables=({}, MAD, QN, {"as_r": True}),
            on_a_few=(
                *({"n_iter": 1}, {"n_iter": 3}, {"beta": 0.975}, {"reweight": False}, DOUBLE_QN),
                *(QUADRANT, QUADRANT | MAD),
            ),
        ),
        Reference(
            "covOGK",
            "robustbase",
            on_all_tables=({}, MAD, QN, DOUBLE_QN),
            on_a_few=(
                *({"scale": scale, "n_iter": n_iter} for scale in ("tau", "mad", "double_qn") for n_iter in (1, 3)),
                *({"beta": beta} for beta in (0.75, 0.975)),
                MAD | {"reweight": False},
            ),
            on_hard_data=(MAD,),
        ),
    )
    reasons = {
        "built_on_qn": "OGK takes differences of squared Qn scales and then eigenvectors, which magnifies R's single "
        "precision. On the same data, other cases give R an exact Qn and hold our code to the default tolerance."
    }
    known_differences = (
        KnownDifference(
            "single_precision_qn",
            "R's Qn rounds differences to single precision, and OGK's eigenvectors can magnify that ten thousand "
            "times. Ours is exact.",
            "when the same R function is given an exact Qn, every field matches at the default tolerance, or what is "
            "left is another known difference.",
            _single_precision_qn,
        ),
        rounding_decides(_why_arbitrary),
    )
    departures = reductions(for_one_column=Reference("ogk_of_one_column", None))

    def python_options(self, options: Options) -> Options:
        return options | QN if options.get("scale") == "double_qn" else options

    def reference_for(self, options: Options) -> Reference:
        if options.get("scale", "tau") != "tau" and options.get("n_iter", 2) != 2:
            return self.reference("covOGK")  # with another scale, CovOgk stops at two iterations
        return self.references[0]

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        return Tolerance(1e-5, "built_on_qn") if options.get("scale") == "qn" else DEFAULT

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields) | {"raw_small_sample": 1.0, "consistency": 1.0, "small_sample": 1.0}
        if "raw_distances" in fields:
            p, distances = case.data.values.shape[1], fields["raw_distances"]
            factor = np.median(distances[np.isfinite(distances)]) / chi2(p, 0.5)
            implied |= {
                "raw_consistency": factor,
                "weights": distances < factor * chi2(p, case.options.get("beta", 0.9)),
            }
            if fields.keys() >= {"raw_center", "raw_covariance"} and not fields.get("exact_fit"):
                raw = {"center": fields["raw_center"], "covariance": fields["raw_covariance"] / factor}
                implied["raw_distances"] = of_scatter(case, raw).get("distances", distances)
        return implied

    def final_factor(self, case: Case, fields: Fields) -> float | None:
        kept = np.count_nonzero(fields.get("weights", 0))
        return 1 - 1 / kept if kept else None

    def stages(self, X: np.ndarray, options: Options, seed: int) -> Stages:
        usual = {"raw_consistency": "median", "cutoff_scaling": True, "divisor": 0} | _only(options, "scale", "n_iter")
        usual |= {"reweighting": options.get("reweight", True), "reweighting_cutoff": options.get("beta", 0.9)}
        return Stages(X, STEPS, {**shared.WITHOUT_FACTORS, **usual})

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield self.case(samples.tables["milk"], QN, witness_of="single_precision_qn")
        yield from map(self.case, (*samples.sizes, samples.large))
        for data, _ in samples.paper():
            yield self.case(data)
            yield self.case(data, MAD, reference="covOGK")
        for seed in range(1, 11):  # a robust correlation of exactly zero leaves the eigenvectors to rounding
            data = Dataset(f"tied/integers/20x2/{seed}", np.round(2 * samples.gaussian(20, 2, seed)))
            yield self.case(data, MAD, reference="covOGK")


def _only(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


SPECS = (Ogk(),)
