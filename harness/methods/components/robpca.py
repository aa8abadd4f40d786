"""ROBPCA."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.evidence.equivalents import Equivalent, of_twin
from harness.evidence.formulas import alpha_for_size, subset_size
from harness.methods import method_named
from harness.methods.components.common import Components, hbk, octane, other_case, wide_tables, with_resolved_spectrum
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import STREAM, Fields
from harness.model.method import Options, Reference
from harness.model.samples import Samples, changed
from harness.model.trial import Trial

_MASKED = 4  # R's variance in some direction of the subspace, over that of the right answer


class Robpca(Components):
    name = "robpca"
    title = "ROBPCA"
    other_names = ("ROBPCA",)
    usual_on = ("wide",)
    usual_options = {}
    references = (
        Reference(
            "PcaHubert",
            "rrcov",
            on_all_tables=({}, {"k": 2, "use_mcd": False}),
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

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        if fields.keys() >= {"eigenvalues", "all_eigenvalues"}:  # the shares are those of the h least outlying rows
            spectrum = fields["all_eigenvalues"]
            implied["explained_variance_ratio"] = spectrum[: len(fields["eigenvalues"])] / spectrum.sum()
        return implied

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        yield from _as_pca_of_mcd(trial.case)
        yield from _with_h_rows(trial)
        yield from _in_a_larger_unit(trial)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data in wide_tables(samples):
            choices: tuple[Options, ...] = ({}, {"k": 2}, {"k": 4, "alpha": 0.75}, {"k": 3, "standardize": True})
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


def _without_stream(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name != STREAM}


def _as_pca_of_mcd(case: Case) -> Iterator[Equivalent]:
    """With few columns ROBPCA is the PCA of an MCD, and what is known of that estimator applies."""
    X, options = case.data.values, case.options
    n, p = int(np.isfinite(X).all(axis=1).sum()), X.shape[1]
    if not options.get("use_mcd", True) or options.get("standardize") or p > min(n // 5, options.get("kmax", 10)):
        return
    alpha = options.get("alpha") or subset_size(n, p, 0.75) / n
    shared = {name: options[name] for name in ("k", "rotation", "quantile") if name in options}
    other = method_named("pca").case(
        case.data, {"k": "auto", "estimator_options": {"alpha": alpha}} | shared, case.seed
    )
    yield Equivalent(
        "the PCA of the MCD, which ROBPCA is on so few columns",
        replace(other, time_limit=case.time_limit),
        lambda fields: with_resolved_spectrum(_without_stream(fields)),
        defect="has an unsound MCD on these data",
    )


def _with_h_rows(trial: Trial) -> Iterator[Equivalent]:
    """If R's last MCD is masked, the alpha that gives that MCD just h rows."""
    answer, reference = trial.candidate_fields, trial.reference_fields
    if not {"h", "used", "k"} <= answer.keys() or answer["k"] != reference.get("k"):
        return
    loadings = reference["components"] * np.sqrt(reference["eigenvalues"])
    whitened = (answer["components"] / np.sqrt(answer["eigenvalues"])).T @ loadings
    if np.linalg.norm(whitened, 2) ** 2 > _MASKED:
        alpha = alpha_for_size(answer["h"], int(answer["used"].sum()), answer["k"])
        yield Equivalent(
            "R's answer with the alpha that gives its last MCD h rows",
            other_case(trial.case, trial.case.data.values, "h-rows", k=answer["k"], alpha=alpha),
            _without_stream,
            defect="is masked, because its last MCD takes more than h rows",
        )


def _in_a_larger_unit(trial: Trial) -> Iterator[Equivalent]:
    """R uses its last MCD if a log-determinant is below a determinant, as it is once all variances are small."""
    case, answer = trial.case, trial.candidate_fields
    largest = max(np.max(fields.get("eigenvalues", 0.0)) for fields in (answer, trial.reference_fields))
    if largest > 0.1 and not case.options.get("standardize") and not case.data.name.endswith("/unit"):
        unit = float(np.ldexp(1.0, np.frexp(np.sqrt(largest))[1] + 6))
        data = Dataset(f"{case.data.name}/unit", case.data.values / unit)
        yield of_twin(case, Twin("rescaling the data rescales the estimate", data, unit, is_exact=False), answer)
