"""From a fitted subspace to its result: the rows' distances, R's cut-offs and the rotation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from py_estimators.core.departures import Departure, Rule
from py_estimators.core.errors import ExactFitWarning
from py_estimators.core.estimate import CorrelationEstimate
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import Sample, warn
from py_estimators.core.labels import (
    Flags,
)
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.decomposition.options import Options
from py_estimators.decomposition.result import PCAResult, flags_by, per_row
from py_estimators.decomposition.rotation import rotations_of
from py_estimators.decomposition.subspace import Subspace, orthogonal_cutoff
from py_estimators.kernels.buffers import Doubles

_EXACT_FIT = "exact fit"


def as_result(
    sample: Sample,
    subspace: Subspace,
    spectrum: Doubles,
    options: Options,
    own_options: Mapping[str, object] | None = None,
    *,
    robust: bool = True,
    whole_spectrum: bool = True,
    notes: tuple[str, ...] = (),
    departures: tuple[Departure, ...] = (),
    aside: Flags | None = None,
    **fields: Any,
) -> PCAResult:
    """Measure the rows against a fitted subspace, set the cut-offs, and rotate the loadings.

    The rows that were set `aside` have no part in the cut-offs, and are outliers even if no component shows it.
    """
    (n, p), k = sample.values.shape, len(subspace.eigenvalues)
    distances = subspace.measure(sample.values)
    cutoff = subspace.resolution
    if k >= len(spectrum) or spectrum[k] > 0:  # with no variance left out, any row off the subspace is an outlier
        fitted = distances.orthogonal if aside is None else distances.orthogonal[~aside]
        cutoff = max(orthogonal_cutoff(fitted, options.quantile, robust), cutoff)
    cutoffs = chi2_quantile(k, options.quantile) ** 0.5, cutoff
    inside = np.count_nonzero(distances.orthogonal <= subspace.resolution)
    if k < p and inside > max(n / 2, k + 1):
        fact = f"{inside} of the {n} rows lie in the subspace of the {k} components"
        has_warned = any(departure.rule in (Rule.TIED_COLUMNS, Rule.RELATIONS) for departure in departures)
        if inside < n and not has_warned and not any(_EXACT_FIT in note for note in notes):
            warn(f"Exact fit: {fact}. The others count as outliers.", ExactFitWarning)
        notes += (f"{_EXACT_FIT}: {fact}",)
    loadings, rotation = subspace.components * np.sqrt(subspace.eigenvalues), None
    if options.rotation:
        rotation, of_rotation = _rotation(loadings, options)
        departures += of_rotation
        loadings = loadings @ rotation
    if aside is not None:
        fields["set_aside"] = sample.positions(aside)
    flags = flags_by(sample, distances[1:], cutoffs, None if aside is None else fields["set_aside"])
    return PCAResult._of(
        per_row(sample, subspace, distances, rotation) | flags | vars(subspace),
        all_eigenvalues=spectrum,
        explained_variance_ratio=spectrum[:k] / (spectrum.sum() if whole_spectrum else np.nan),
        loadings=loadings,
        rotation_matrix=rotation,
        notes=notes,
        departures=departures,
        options={**options.keywords(), **(own_options or {})},
        columns=sample.columns,
        **fields,
    )


def _rotation(loadings: Doubles, options: Options) -> tuple[Doubles, tuple[Departure, ...]]:
    """The rotation matrix, and the record of it if R's iteration would have stopped elsewhere."""
    assert options.rotation
    if Rule.FINISHED_ROTATION not in options.rules:
        return rotations_of(loadings, options.rotation, finishes=False), ()
    rotation = rotations_of(loadings, options.rotation)
    with holding_warnings(RuntimeWarning):
        is_rs = np.array_equal(rotation, rotations_of(loadings, options.rotation, finishes=False))
    text = f"R's {options.rotation} stops short of its optimum here, and this one goes on"
    return rotation, () if is_rs else (Departure(Rule.FINISHED_ROTATION, text),)


def notes_of(estimate: CorrelationEstimate) -> tuple[str, ...]:
    """What a PCA passes on from the covariance estimate that it rests on."""
    if (exact_fit := getattr(estimate, "exact_fit", None)) is None:
        return tuple(estimate.notes)
    return (f"the {estimate.method} estimate is an {_EXACT_FIT}: {exact_fit}", *estimate.notes)
