"""Principal components of a covariance estimate.

The options `estimator` and `estimator_options` say which.

A further option, `estimate`, gives R a centre and a covariance to decompose in place of its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.evidence.equivalents import Equivalent
from harness.evidence.implied import ON_SUBSPACE, kept_rows, robust_orthogonal_cutoff, rounding_of_relations
from harness.evidence.known import KnownDifference
from harness.evidence.rounding import ROUNDING_DECIDES
from harness.methods import method_named
from harness.methods.components.flags import FOR_WIDE_DATA, OWN_FIELDS, R_FLAGS, Flagging
from harness.methods.loadings import FINISH, FINISHED_ROTATION, two_clusters
from harness.methods.precise_pca import MOST_COLUMNS, precise_pca
from harness.model.case import Case, Dataset
from harness.model.differences import failing, with_signs_of
from harness.model.fields import CHECKED_ALONE, SIGNED, Field, Fields, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Gives, Method, Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance
from harness.model.trial import Trial


def _inner_case(case: Case) -> Case | None:
    """The case of the estimator inside, unless R is given an estimate."""
    inner = case.method.inner(case.options)
    if not inner or "estimate" in case.options:
        return None
    method, options = inner
    return replace(case, method=method, reference=method.references[0], options=options)


def _given(case: Case, inner: Case, estimate: Fields) -> Case:
    """The case in which R starts from this answer of the estimator inside."""
    given = {name: estimate[name] for name in ("center", "covariance")}
    if not estimate.get("exact_fit") and (rows := kept_rows(inner, estimate)) is not None:
        given["rows"] = rows  # they keep the small eigenvalues that a near-singular covariance loses to rounding
    return replace(case, options=case.options | {"estimate": given}, witness_of=None)


def _from_our_estimate(trial: Trial) -> Iterator[Equivalent]:
    inner = _inner_case(trial.case)
    estimate = trial.candidate.run(inner).fields if inner and trial.candidate.is_ours else None
    if inner and estimate and "covariance" in estimate:
        yield Equivalent("R's PCA of our estimate", _given(trial.case, inner, estimate), premise=inner)


def _magnified_by_pca(trial: Trial) -> str | None:
    steps = [case for each in _from_our_estimate(trial) for case in (each.premise, each.case) if case]
    if not steps or not all(trial.of(case).agrees for case in steps):
        return None
    return f"{trial.failing[0]}. The estimates agree within tolerance, and from ours R gives our PCA."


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
MAGNIFIED_BY_PCA = KnownDifference(
    "magnified_by_pca",
    "Close or small eigenvalues magnify a difference that is within the covariance estimate's tolerance.",
    "the two covariance estimates match, and R's PCA of ours matches our PCA in every field.",
    _magnified_by_pca,
)


class Pca(Flagging):
    name = "pca"
    title = "PCA"
    gives = Gives.COMPONENTS
    main_fields = ("eigenvalues", "components")
    fields = (Field("h_of_estimate", "", Unit.DISCRETE, CHECKED_ALONE), *OWN_FIELDS)
    is_scale_equivariant = False
    usual_on = ("tall",)
    usual_options = {"k": "auto"}  # PcaCov's own rule, since with every component kept there is no outlier map
    adapter_options = ("estimate", FINISH, R_FLAGS)
    departures = (*FOR_WIDE_DATA, FINISHED_ROTATION)
    known_differences = (ARBITRARY_SIGN, MAGNIFIED_BY_PCA, ROUNDING_DECIDES)
    guarantees = Guarantees(
        efficiency=0.6,
        finds_groups=0.8,
        takes_columns=(),
        follows="a common unit",
        is_calibrated=False,
        covers_with=(0, 0.1),
    )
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

    def as_r(self, options: Options) -> Options:
        method = self.inner(options)[0]
        return (super().as_r(options) if "as_r" in method.parameters else options) | {"as_r": True}

    def is_random(self, options: Options) -> bool:
        method, given = self.inner(options)
        return method.is_random(given)

    def keywords(self, seed: Any, options: Options) -> dict[str, Any]:
        method, given = self.inner(options)
        own = {name: value for name, value in self.python_options(options).items() if name != "estimator_options"}
        return own | {"estimator": partial(method.function, **method.keywords(seed, given))}

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        method, given = self.inner(options)
        return DEFAULT if "estimate" in options else method.tolerance(X, given, {})

    def read(self, result: Any, X: np.ndarray) -> Fields:
        fields = super().read(result, X)
        fields.pop("set_aside", None)  # it is the estimate's, and is checked there
        if (estimate := getattr(result, "estimate", None)) and hasattr(estimate, "h"):
            fields["h_of_estimate"] = estimate.h
        return fields

    def implied_by_rs_rules(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied_by_rs_rules(case, fields)
        if fields.keys() >= {"h", "h_of_estimate"}:
            implied |= {"h": fields["h_of_estimate"], "h_of_estimate": fields["h"]}
        if fields.keys() >= {"orthogonal_distances", "orthogonal_cutoff", "all_eigenvalues"}:
            cutoff = robust_orthogonal_cutoff(fields["orthogonal_distances"], case.options.get("quantile", 0.975))
            floor = min(
                fields["orthogonal_cutoff"],
                ON_SUBSPACE * np.sqrt(fields["all_eigenvalues"]).sum() * len(fields["center"]),
            )
            floor = max(floor, rounding_of_relations(case, fields))
            is_whole = not fields["all_eigenvalues"][len(fields["eigenvalues"]) :].any()
            implied["orthogonal_cutoff"] = (
                floor if is_whole or fields["orthogonal_cutoff"] == floor > cutoff else cutoff
            )
        return implied

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from _from_our_estimate(trial)
        yield from super().equivalents(trial)
        if "estimate" in trial.case.options and trial.case.data.values.shape[1] <= MOST_COLUMNS:
            yield Equivalent(
                "the eigenvectors of that covariance, worked out to 60 digits or more",
                None,
                lambda _: precise_pca(trial),
                is_binding=True,
                is_rounding=True,
            )

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield self.case(samples.tables["alcohol"], {"estimator": "olive_hawkins"})  # nearly collinear
        units = Dataset("hard/units-1e-6-to-1e6", samples.contaminated(101, 3).values * [1e-6, 1, 1e6])
        yield from (self.case(units, {"estimator": name}) for name in ("ogk", "pearson"))
        yield self.case(two_clusters(samples), {"k": 2, "rotation": "varimax"})
        X = samples.contaminated(101, 3).values
        collinear = Dataset("hard/thin-direction", np.column_stack([1e7 * X[:, 0], 1e7 * X[:, 0] + X[:, 1], X[:, 2]]))
        yield from (self.case(collinear, {"estimator": name}) for name in ("mcd", "pearson"))
        for n in range(40, 60):  # two standardised columns leave the components' signs to rounding
            yield self.case(samples.contaminated(n, 2), {"standardize": True, "estimator": "ogk"})
        for data, seed in samples.paper():
            yield self.case(data, {"k": 3, "standardize": True, "rotation": "varimax"}, seed)


SPECS = (Pca(),)
