"""What these specs share: wide data sets, and the equivalent problems of any method that follows rotations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.methods.components.flags import FOR_WIDE_DATA, OWN_FIELDS, R_FLAGS, Flagging
from harness.methods.loadings import FINISH, FINISHED_ROTATION
from harness.model.case import Case, Dataset
from harness.model.fields import UP_TO_SIGN, Fields
from harness.model.method import Gives, Options
from harness.model.samples import Samples, changed
from harness.model.tolerances import DEFAULT, Tolerance, magnified
from harness.model.trial import Trial

_EMPTY = 1e-12  # a singular value or eigenvalue with this share of the largest is rounding error


class Components(Flagging):
    """A PCA of the rows themselves. Its components are compared up to sign."""

    gives = Gives.COMPONENTS
    main_fields = ("eigenvalues", "components")
    fields = (*UP_TO_SIGN, *OWN_FIELDS)
    is_scale_equivariant = False
    takes_wide_data = True
    usual_options = {"k": 2}
    adapter_options: tuple[str, ...] = (FINISH, R_FLAGS)
    departures: tuple[Departure, ...] = (*FOR_WIDE_DATA, FINISHED_ROTATION)
    reasons = {
        "small_residual": "An orthogonal distance is what remains of a row, and so has the rounding of the largest "
        "score: 32 ε times the largest standard deviation over the orthogonal cut-off."
    }

    def read(self, result: Any, X: np.ndarray) -> Fields:
        return with_resolved_spectrum(super().read(result, X))

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        if not reference.get("orthogonal_cutoff"):
            return DEFAULT
        ratio = np.sqrt(reference["eigenvalues"][0]) / reference["orthogonal_cutoff"]
        return max(DEFAULT, magnified(ratio, "small_residual"))

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        if not trial.case.options.get("standardize"):
            yield from within_the_span(trial)


def _divided_by_mads(trial: Trial) -> Iterator[Equivalent]:
    yield Equivalent("the same call with the MADs for its scales", trial.case_with(standardize="mad"))


ROBUST_SCALE = Departure("robust_scale", "standardise the columns by their MADs", _divided_by_mads)


def with_resolved_spectrum(fields: Fields) -> Fields:
    """The answer without the last of `all_eigenvalues`, whose number rounding decides. So is R's."""
    if not fields.keys() >= {"all_eigenvalues", "eigenvalues"}:
        return fields
    spectrum = fields["all_eigenvalues"]
    resolved = max(np.count_nonzero(spectrum > _EMPTY * spectrum[0]), len(fields["eigenvalues"]))
    return fields | {"all_eigenvalues": spectrum[:resolved]}


def octane(samples: Samples) -> Dataset:
    """The 39 spectra, without the octane numbers."""
    return Dataset("data/octane-spectra", samples.tables["octane"].values[:, 1:])


def hbk(samples: Samples) -> np.ndarray:
    """The three predictors of Hawkins, Bradu and Kass, with 14 outliers."""
    return samples.tables["hbk"].values[:, :3]


def wide_tables(samples: Samples) -> list[Dataset]:
    """Octane, and three strong components in noise with the first eighth of the rows off their subspace."""
    tables = [octane(samples)]
    for n, p in ((20, 21), (30, 30), (25, 60), (60, 400)):
        X = (samples.gaussian(n, 3, seed=n) * [5, 3, 2]) @ samples.gaussian(3, p, seed=p) + samples.gaussian(n, p)
        tables.append(Dataset(f"wide/{n}x{p}", changed(X, np.s_[: n // 8], X[: n // 8] + 4)))
    return tables


def other_case(case: Case, values: np.ndarray, suffix: str, **options: object) -> Case:
    """The case on other data."""
    data = Dataset(f"{case.data.name}/{suffix}", values)
    return replace(case, data=data, options=case.options | options, twin=None, witness_of=None)


def within_the_span(trial: Trial) -> Iterator[Equivalent]:
    """Rows that span fewer dimensions than there are columns, in an orthonormal basis of their span."""
    case, X = trial.case, trial.case.data.values
    rows = X[np.isfinite(X).all(axis=1)]
    if len(rows) < 2:
        return
    offsets = rows - rows[0]
    basis = np.eye(X.shape[1], dtype=bool)[:, offsets.any(axis=0)] if X.shape[1] < len(rows) else None
    _, spreads, axes = np.linalg.svd(offsets, full_matrices=False)
    rank = int(np.count_nonzero(spreads > _EMPTY * spreads[0]))
    if basis is None or basis.shape[1] > rank:  # leaving out constant columns is not enough
        basis = axes[:rank].T
    if 0 < rank < X.shape[1]:
        with np.errstate(invalid="ignore"):
            coordinates = (X - rows[0]) @ basis
        yield Equivalent(
            f"R's answer in the {rank} dimensions that the rows span",
            other_case(case, coordinates, "span"),
            partial(_from_the_span, rows[0], basis),
            is_rounding=bool(trial.reference_fields),
        )


def _from_the_span(origin: np.ndarray, basis: np.ndarray, fields: Fields) -> Fields:
    lifted = fields | {name: basis @ fields[name] for name in ("components", "loadings") if name in fields}
    lifted |= {"center": origin + basis @ fields["center"], "scale": np.ones(len(origin))}
    if fields["k"] == basis.shape[1]:  # our cut-off is then the size of rounding error, which R does not give
        lifted.pop("orthogonal_cutoff", None)
    return lifted
