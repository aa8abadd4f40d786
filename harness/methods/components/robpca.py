"""ROBPCA."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from harness.evidence.equivalents import NEAR_SINGULAR, Equivalent, of_twin
from harness.evidence.formulas import subset_size
from harness.evidence.reduced import GROUP, RELATIONS, TIED_COLUMNS
from harness.methods import method_named
from harness.methods.components.common import (
    ROBUST_SCALE,
    Components,
    hbk,
    octane,
    other_case,
    wide_tables,
    with_resolved_spectrum,
)
from harness.methods.components.flags import FOR_WIDE_DATA
from harness.methods.loadings import FINISHED_ROTATION
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import DEPARTURES, STREAM, Field, Fields, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples, changed
from harness.model.trial import Trial


def _without_the_group(trial: Trial) -> Iterator[Equivalent]:
    case, answer = trial.case, trial.candidate_fields
    if "set_aside" in answer:
        others = np.delete(case.data.values, answer["set_aside"], axis=0)
        options = {"as_r": True} if set(answer[DEPARTURES]) == {"group"} else {}
        smaller = other_case(case, others, "part", **options)
        yield Equivalent(f"R's answer for the other {len(others)} rows", smaller, _without_rows)


def _without_rows(fields: Fields) -> Fields:
    """What does not depend on the rows that are measured. The rest follows from it, and is checked as such."""
    return {name: value for name, value in fields.items() if name in _OF_THE_FIT}


_OF_THE_FIT = ("h", "k", "center", "scale", "components", "eigenvalues", "all_eigenvalues", "orthogonal_cutoff")


def _without_stream(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name != STREAM}


def _as_pca_of_mcd(trial: Trial) -> Iterator[Equivalent]:
    """With few columns ROBPCA is the PCA of an MCD, and what is known of that estimator applies."""
    case = trial.case
    X, options = case.data.values, case.options
    n, p = int(np.isfinite(X).all(axis=1).sum()), X.shape[1]
    if not options.get("use_mcd", True) or options.get("standardize") or p > min(n // 5, options.get("kmax", 10)):
        return
    alpha = options.get("alpha") or subset_size(n, p, 0.75) / n
    shared = {name: options[name] for name in ("k", "rotation", "quantile") if name in options}
    other = method_named("pca").case(
        case.data,
        {"k": "auto", "estimator_options": {"alpha": alpha, "as_r": bool(options.get("as_r"))}} | shared,
        case.seed,
    )
    yield Equivalent(
        "the PCA of the MCD, which ROBPCA is on so few columns",
        replace(other, time_limit=case.time_limit),
        lambda fields: with_resolved_spectrum(_without_stream(fields)),
        defect="has an unsound MCD on these data",
    )


class Robpca(Components):
    name = "robpca"
    title = "ROBPCA"
    other_names = ("ROBPCA",)
    usual_on = ("wide",)
    usual_options = {}
    fields = (*Components.fields, Field("signs", "k", Unit.DISCRETE, "components"))
    departures = (
        *FOR_WIDE_DATA,
        ROBUST_SCALE,
        replace(GROUP, equivalents=_without_the_group),
        *(replace(departure, equivalents=_as_pca_of_mcd) for departure in (TIED_COLUMNS, RELATIONS, NEAR_SINGULAR)),
        FINISHED_ROTATION,
    )
    guarantees = Guarantees(
        efficiency=0.6,
        breakdown=0.2,
        takes_columns=(),
        follows="a common unit",
        is_calibrated=False,
        covers_with=(0, 0.1),
    )
    references = (
        Reference(
            "PcaHubert",
            "rrcov",
            on_all_tables=({}, {"k": 2, "use_mcd": False}, {"as_r": True}),
            on_a_few=(
                *({"k": 2, "alpha": alpha, "use_mcd": use} for alpha in (0.5, 0.75, 1.0) for use in (True, False)),
                *({"k": 2, "standardize": scale} for scale in (True, "mad")),
                {"k": 1, "quantile": 0.99},
                {"kmax": 2},
                {"use_mcd": False, "n_directions": 40},
                {"k": 2, "rotation": "promax"},
            ),
            on_hard_data=({"k": 2},),
        ),
    )

    def read(self, result: Any, X: np.ndarray) -> Fields:
        """With `as_r` the components have R's signs, which are then compared too."""
        fields = super().read(result, X)
        if getattr(result, "options", {}).get("as_r") is True:
            components = fields["components"]
            fields["signs"] = np.sign(np.take_along_axis(components, np.abs(components).argmax(axis=0)[None], 0)[0])
        return fields

    def aligned(self, trial: Trial) -> Trial:
        """R's MCD stops drawing at an exact fit. In the rotated columns that it gets, rounding decides when that is."""
        fields, (n, p) = trial.reference_fields, trial.case.data.values.shape
        if n >= 5 * p and len(fields.get("all_eigenvalues", range(p))) < p:
            trial = replace(trial, reference_outcome=replace(trial.reference_outcome, fields=_without_stream(fields)))
        return super().aligned(trial)

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        if fields.keys() >= {"eigenvalues", "all_eigenvalues"}:  # the shares are those of the h least outlying rows
            spectrum = fields["all_eigenvalues"]
            implied["explained_variance_ratio"] = spectrum[: len(fields["eigenvalues"])] / spectrum.sum()
        return implied

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        yield from _as_pca_of_mcd(trial)
        yield from _in_a_larger_unit(trial)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data in wide_tables(samples):
            choices: tuple[Options, ...] = (
                {},
                {"k": 2},
                {"k": 3, "as_r": True},
                {"k": 4, "alpha": 0.75},
                {"k": 3, "standardize": True},
                {"k": "auto"},
            )
            yield from (self.case(data, options, seed) for seed, options in enumerate(choices, 1))
        yield from (self.case(samples.contaminated(n, 12), {"k": 3}) for n in (22, 23, 700))  # every pair, or 250
        X = hbk(samples)
        yield self.case(Dataset("hard/hbk-times-1e-8", X * 1e-8))
        for value in (1e9, 1e10):
            yield self.case(Dataset(f"hard/hbk-cell-{value:g}", changed(X, (0, 0), value)), {"k": 2, "use_mcd": False})
        spectra = octane(samples).values
        near = Dataset("hard/octane-cell-1e7/near", changed(spectra, (24, 0), 100.0))
        twin = Twin("moving an outlier further out changes nothing", near)
        yield self.case(Dataset("hard/octane-cell-1e7", changed(spectra, (24, 0), 1e7)), {"k": 2}, twin=twin)
        for seed in range(1, 7):  # as many outliers as h leaves out
            X = samples.gaussian(30, 5, seed) @ samples.gaussian(5, 40) + samples.gaussian(30, 40, seed) / 10
            X[:5] += 30 * X[7]
            for unit in (0.1, 1):
                yield self.case(Dataset(f"hard/five-of-30/{seed}/times-{unit}", X * unit), {"k": 5})


def _in_a_larger_unit(trial: Trial) -> Iterator[Equivalent]:
    """R uses its last MCD if a log-determinant is below a determinant, as it is once all variances are small."""
    case, answer = trial.case, trial.candidate_fields
    largest = max(np.max(fields.get("eigenvalues", 0.0)) for fields in (answer, trial.reference_fields))
    if largest > 0.1 and not case.options.get("standardize") and not case.data.name.endswith("/unit"):
        unit = float(np.ldexp(1.0, np.frexp(np.sqrt(largest))[1] + 6))
        data = Dataset(f"{case.data.name}/unit", case.data.values / unit)
        yield of_twin(case, Twin("rescaling the data rescales the estimate", data, unit, is_exact=False), answer)
