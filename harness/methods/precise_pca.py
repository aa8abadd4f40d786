"""The PCA of a given covariance in high precision, for where R's loses its small eigenvalues."""

from typing import Any

import numpy as np

from harness.evidence.implied import ON_SUBSPACE, chi2, robust_orthogonal_cutoff, rounding_of_relations, triangular_root
from harness.methods import method_named
from harness.methods.loadings import FINISH
from harness.model.case import Dataset
from harness.model.fields import Fields
from harness.model.trial import Trial

MOST_COLUMNS = 60  # the decomposition then takes about ten seconds
ZERO_EIGENVALUE = 1e-13  # of the correlation matrix, as a share of its largest


def precise_pca(trial: Trial) -> Fields:
    """The fields of the PCA of the case's `estimate`. Those that an exact fit leaves to rounding are left out."""
    X, options = trial.case.data.values, trial.case.options
    center, covariance = (np.asarray(options["estimate"][name]) for name in ("center", "covariance"))
    deviations = np.sqrt(covariance.diagonal())
    scale = deviations if options.get("standardize") else np.ones(len(center))
    divisors = np.where(deviations > 0, deviations, 1.0)
    spectrum = np.linalg.eigvalsh(covariance / divisors / divisors[:, None])
    rank = int(np.count_nonzero(spectrum > ZERO_EIGENVALUE * spectrum[-1]))
    matrix = covariance / scale / scale[:, None]
    if rank < len(center) and "rows" in options["estimate"]:
        values, vectors = _eigen(matrix, (options["estimate"]["rows"] - center) / scale)
        rank = len(center)
    else:
        values, vectors = _eigen(matrix)
    values[rank:] = 0.0
    k = min(_count(values, options.get("k")), rank)

    coordinates = (X - center) / scale @ vectors
    along = np.hypot.reduce(np.abs(coordinates[:, :k]) / np.sqrt(values[:k]), axis=1)
    across = np.hypot.reduce(np.abs(coordinates[:, k:]), axis=1, initial=0.0)
    level = options.get("quantile", 0.975)
    fields = {"center": center, "scale": scale, "all_eigenvalues": values, "k": k, "eigenvalues": values[:k]}
    fields |= {"used": np.isfinite(X).all(axis=1), "explained_variance_ratio": values[:k] / values.sum()}
    fields |= {"components": vectors[:, :k], "loadings": _rotated_in_r(trial, vectors[:, :k] * np.sqrt(values[:k]))}
    fields |= {"scores": coordinates[:, :k], "score_distances": along, "score_cutoff": np.sqrt(chi2(k, level))}
    if k < rank:
        rounding = rounding_of_relations(trial.case, trial.candidate_fields)
        cutoff = max(robust_orthogonal_cutoff(across, level), rounding)
        fields |= {"orthogonal_distances": np.where(across > rounding, across, 0.0), "orthogonal_cutoff": cutoff}
    else:
        cutoff = ON_SUBSPACE * (deviations / scale @ np.abs(vectors[:, k:])).max(initial=0.0)
    return fields | {"outliers": (along > fields["score_cutoff"]) | (across > cutoff)}


def _count(values: np.ndarray, rule: Any) -> int:
    """The number of components to keep, by the manual's rules for `k`."""
    if rule == "kaiser":
        return max(int(np.count_nonzero(values > values.mean() * (1 + 1e-12))), 1)
    if rule == "auto":
        return min(_count(values, 0.8), int(np.count_nonzero(values > 1e-3 * values[0])) + 1)
    if isinstance(rule, float):
        return int(np.count_nonzero(values.cumsum() < rule * values.sum())) + 1
    return rule or len(values)


def _rotated_in_r(trial: Trial, loadings: np.ndarray) -> np.ndarray:
    """The loadings after the case's rotation, if it has one. NaN, which equals nothing, if R cannot make it."""
    rotation = trial.case.options.get("rotation")
    if not rotation or loadings.shape[1] < 2:
        return loadings
    case = method_named(rotation).case(Dataset("loadings", loadings), {FINISH: True})
    return (trial.reference.run(case).fields or {"value": loadings * np.nan})["value"]


def _eigen(matrix: np.ndarray, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Falling eigenvalues, and eigenvectors whose first largest entry is positive.

    If the matrix is a multiple of the cross-products of some `rows`, they give it to more digits.
    """
    import mpmath

    variances = matrix.diagonal()[matrix.diagonal() > 0]
    with mpmath.workdps(60 + int(np.ptp(np.log10(variances)))):
        precise = mpmath.matrix(matrix.tolist())
        if rows is not None:
            root = mpmath.matrix(triangular_root(rows).tolist())
            products = root.T * root
            precise = products * (precise[0, 0] / products[0, 0])
        values, vectors = (np.array(part.tolist(), dtype=float) for part in mpmath.eigsy(precise))
    values, vectors = values.ravel()[::-1], vectors[:, ::-1]
    vectors = np.where(np.abs(vectors) < 1e-50, 0.0, vectors)  # so that a constant column stays apart
    leaders = (np.abs(vectors) >= np.abs(vectors).max(axis=0) * (1 - 1e-12)).argmax(axis=0)
    return values, vectors * np.sign(vectors[leaders, np.arange(len(vectors))])
