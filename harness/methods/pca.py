"""Principal components of a covariance estimate. The options `estimator` and `estimator_options` say which."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.methods import method_named
from harness.methods.mcd.known import other_exact_fit
from harness.model.case import Case, Options
from harness.model.differences import failing, with_signs_of
from harness.model.fields import SIGNED, Fields
from harness.model.invariants import REAL_EIGENVALUE, broken_property
from harness.model.known import KnownDifference
from harness.model.method import Gives, Method, Reference
from harness.model.samples import Samples
from harness.model.tolerances import Tolerance
from harness.model.trial import Trial


def _pca_of_an_exact_fit(trial: Trial) -> str | None:
    inner = trial.inner()
    if not inner or not inner.candidate_fields.get("exact_fit"):
        return None
    if inner.agrees:
        matching = _matching_components(trial)
        return matching and f"The exact fit matches. {matching}"
    is_valid = not broken_property(inner.candidate_fields, inner.case)
    other = other_exact_fit(inner) if is_valid and inner.failing else None
    if not other or not trial.candidate_fields:
        return other
    matching = _matching_components(trial.case.method.given_inner(trial, inner))
    return matching and f"{other} R is given our estimate. {matching}"


def _matching_components(trial: Trial) -> str | None:
    """Compare the components that we keep. Any more that R keeps must have no variance."""
    if not trial.differences:
        return None
    reference, k = trial.reference_fields, trial.candidate_fields["k"]
    if (reference["eigenvalues"][k:] > REAL_EIGENVALUE * reference["eigenvalues"][0]).any():
        return None
    regular = {name: reference[name][..., :k] for name in ("eigenvalues", "components", "scores")}
    regular |= {name: reference[name] for name in ("used", "center")} | {"k": len(regular["eigenvalues"])}
    regular["score_distances"] = np.sqrt((regular["scores"] ** 2 / regular["eigenvalues"]).sum(axis=1))
    if k == reference["k"] or not trial.case.options.get("rotation"):
        regular["loadings"] = reference["loadings"][:, :k]
    if failing(trial.compare(trial.candidate_fields, regular)):
        return None
    return f"Our {k} component(s) match; the cut-offs, orthogonal distances and flags are not confirmed."


def _arbitrary_sign(trial: Trial) -> str | None:
    candidate, reference = trial.candidate_fields, trial.reference_fields
    if "components" not in reference or np.shape(candidate.get("components", ())) != reference["components"].shape:
        return None
    components = reference["components"]
    is_opposite = (candidate["components"] * components).sum(axis=0) < 0
    is_balanced = np.abs(components.max(axis=0) + components.min(axis=0)) <= trial.tolerance.value
    aligned = with_signs_of(reference, candidate, list(SIGNED))
    if not is_balanced[is_opposite].all() or failing(trial.compare(aligned, reference)):
        return None
    names = " and ".join(f"PC{number + 1}" for number in np.flatnonzero(is_opposite))
    return f"The largest entries of {names} are equal and opposite. With the other sign, every field matches."


ARBITRARY_SIGN = KnownDifference(
    "arbitrary_sign",
    "A component's largest entry is made positive. Where two are equal and opposite, as with any two "
    "standardised columns, R's choice hangs on rounding; we make the first positive.",
    "only such components differ, and with their signs changed every field matches.",
    _arbitrary_sign,
)
PCA_OF_AN_EXACT_FIT = KnownDifference(
    "pca_of_an_exact_fit",
    "On a singular scatter, PcaCov keeps components of zero variance, or flags rows by orthogonal distances "
    "that are only rounding error. We keep the components that have variance, and flag the rows off the fit.",
    "the scatter is an exact fit, either R's or another as above. R's PCA of it has our centre, eigenvalues, "
    "directions, loadings and scores, and no other component with variance. The cut-offs, orthogonal "
    "distances and flags are not compared.",
    _pca_of_an_exact_fit,
    explains_refusal=True,  # which exact fit it is decides whether a PCA exists
)


class Pca(Method):
    name = "pca"
    title = "PCA"
    gives = Gives.COMPONENTS
    main_fields = ("eigenvalues", "components")
    is_scale_equivariant = False
    usual_on = ("tall",)
    usual_options = {"k": "auto"}  # PcaCov's own rule, since with every component kept there is no outlier map
    known_differences = (PCA_OF_AN_EXACT_FIT, ARBITRARY_SIGN)
    references = (
        Reference(
            "PcaCov",
            "rrcov",
            on_all_tables=({}, {"k": 2, "standardize": True}, {"estimator": "ogk", "k": "auto"}),
            on_a_few=(
                *({"k": k} for k in (1, 2, "auto", "kaiser", 0.9)),
                {"standardize": True},
                {"k": 2, "quantile": 0.99},
                {"k": 2, "rotation": "varimax", "standardize": True},
                {"k": 2, "estimator_options": {"alpha": 0.75}},
                {"k": 2, "estimator_options": {"nsamp": "deterministic"}},
                {"k": 2, "estimator": "ogk", "estimator_options": {"scale": "mad"}},
                *({"k": 2, "estimator": name} for name in ("pearson", "olive_hawkins")),
                {"estimator": "pearson", "standardize": True},
            ),
            on_hard_data=(),
        ),
    )

    def inner(self, options: Options) -> tuple[Method, Options]:
        return method_named(str(options.get("estimator", "mcd"))), options.get("estimator_options", {})

    def with_options(self, options: Options, more: Options) -> Options:
        method, given = self.inner(options)
        return options | {"estimator": method.name, "estimator_options": given | more}

    def is_random(self, options: Options) -> bool:
        method, given = self.inner(options)
        return method.is_random(given)

    def keywords(self, seed: Any, options: Options) -> dict[str, Any]:
        method, given = self.inner(options)
        own = {name: value for name, value in options.items() if name != "estimator_options"}
        return own | {"estimator": partial(method.function, **method.keywords(seed, given))}

    def given_inner(self, trial: Trial, inner: Trial) -> Trial:
        estimate = {name: inner.candidate_fields[name] for name in ("center", "covariance")}
        return trial.with_reference_options(estimate=estimate)

    def tolerance(self, case: Case, reference: Fields) -> Tolerance:
        inner = self._inner_case(case)
        return inner.method.tolerance(inner, {})

    def known_differences_for(self, case: Case) -> tuple[KnownDifference, ...]:
        inherited = (known for known in self.inner(case.options)[0].known_differences if known.holds_inside)
        return (*inherited, *super().known_differences_for(case))

    def in_convention_of_reference(self, trial: Trial) -> Trial:
        return self.inner(trial.case.options)[0].in_convention_of_reference(trial)

    def why_arbitrary(self, case: Case) -> str | None:
        inner = self._inner_case(case)
        return inner.method.why_arbitrary(inner)

    def _inner_case(self, case: Case) -> Case:
        return self.inner_case(case) or case

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield self.case(samples.tables["SiegelsEx"], witness_of="pca_of_an_exact_fit")
        for n in range(40, 60):  # two standardised columns leave the components' signs to rounding
            yield self.case(samples.contaminated(n, 2), {"standardize": True, "estimator": "ogk"})
        for data, seed in samples.paper():
            yield self.case(data, {"k": 3, "standardize": True, "rotation": "varimax"}, seed)


SPECS = (Pca(),)
