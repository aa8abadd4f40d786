"""What an answer's fields must be, given the data and its other fields. These rules need no answer from R."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, ndtri

from harness.evidence.exact_fits import last_decimals
from harness.model.case import Case
from harness.model.differences import NO_SPREAD
from harness.model.fields import DEPARTURES, Fields
from harness.model.tolerances import ROUNDING

PROBED_ROWS = 16
LARGEST_MAGNIFICATION = 1e7  # of rounding, for distances to be worked out from a centre and a covariance
ON_SUBSPACE = 1e-5  # of the standard deviations: the orthogonal distances that an exact fit counts as zero
SINGULAR_RCOND = 1e-13  # rows whose reciprocal condition number is below this lie on a hyperplane


def probed_rows(X: np.ndarray) -> np.ndarray:
    """The positions of the rows that are scored again as new ones: a few, and out of order."""
    return np.flatnonzero(np.isfinite(X).all(axis=1))[::-1][:PROBED_ROWS]


def chi2(degrees: int, level: float = 0.975) -> float:
    """A quantile of the χ² distribution."""
    return float(chdtri(degrees, 1 - level)) if degrees else 0.0


def robust_orthogonal_cutoff(distances: np.ndarray, level: float) -> float:
    """The cut-off from the median and the MAD of the orthogonal distances to the power 2/3."""
    powers = distances[~np.isnan(distances)] ** (2 / 3)
    mad = 1.4826 * np.median(np.abs(powers - np.median(powers)))
    return float(np.median(powers) + mad * ndtri(level)) ** 1.5


def free_columns(fields: Fields, p: int) -> np.ndarray:
    """The columns that an answer calls neither tied nor redundant."""
    return np.setdiff1d(np.arange(p), [*fields.get("redundant_columns", ()), *fields.get("tied_columns", ())])


def is_reduced(fields: Fields) -> bool:
    """Whether an answer comes from fewer columns or rows than the data have."""
    return bool(fields.get("refitted")) or "tied_columns" in fields or "set_aside" in fields


def squared_distances(offsets: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Mahalanobis's, whatever the columns' units."""
    deviations = np.sqrt(covariance.diagonal())
    with np.errstate(over="ignore", invalid="ignore"):
        whitened = np.linalg.solve(covariance / deviations / deviations[:, None], (offsets / deviations).T).T
        return np.nan_to_num((whitened * offsets / deviations).sum(axis=1), nan=np.inf, posinf=np.inf)


def kept_rows(case: Case, fields: Fields) -> np.ndarray | None:
    """The rows whose mean and covariance make the estimate, if it is made that way."""
    if not case.method.is_robust and "center" in fields:
        return case.data.values[np.isfinite(case.data.values).all(axis=1)]
    if "weights" not in fields or is_reduced(fields) or case.options.get("reweight") is False:
        return None
    is_kept = fields["weights"] == 1
    has_only_flags = case.method.schema["weights"].is_discrete
    return case.data.values[is_kept] if has_only_flags and np.count_nonzero(is_kept) > 1 else None


def rows_of_estimate(case: Case, fields: Fields) -> np.ndarray:
    """The rows that the estimate keeps, or all complete ones if it does not tell."""
    X = case.data.values
    rows = kept_rows(case, fields) if np.shape(fields.get("weights", ())) == X.shape[:1] else None
    return X[np.isfinite(X).all(axis=1)] if rows is None else rows


def triangular_root(rows: np.ndarray) -> np.ndarray:
    """R with R'R the rows' covariance. From QR, which keeps twice the digits if that is near-singular."""
    offsets = rows - rows[0]  # so that ties give exact zeros
    return np.asarray(np.linalg.qr((offsets - offsets.mean(axis=0)) / np.sqrt(len(rows) - 1), mode="r"))


def reciprocal_condition(root: np.ndarray) -> float:
    """The least singular value over the greatest, with the columns scaled to unit length. It is 0 if singular."""
    lengths = np.hypot.reduce(root, axis=0)
    if root.shape[0] < root.shape[1] or not (lengths > 0).all() or not np.isfinite(lengths).all():
        return 0.0
    return float(1 / np.linalg.cond(root / lengths))


def of_any_answer(case: Case, fields: Fields) -> Fields:
    """The complete rows, and what scoring some of them as new rows must give."""
    X = case.data.values
    implied = {"used": np.isfinite(X).all(axis=1), "same_with_threads": True}
    for name in ("distances", "scores", "score_distances", "orthogonal_distances", "outliers"):
        if fields.keys() >= {name, f"new_{name}"}:
            implied[f"new_{name}"] = fields[name][probed_rows(X)]
    if fields.keys() >= {"new_contributions", "new_distances"}:  # where nothing tells more, they must at least add up
        parts, distances = fields["new_contributions"], fields["new_distances"]
        surplus = np.where(np.isfinite(distances), parts.sum(axis=1) - distances, 0.0)
        is_rounding = np.abs(surplus) <= 1e-6 * np.abs(parts).sum(axis=1)
        implied["new_contributions"] = parts - np.where(is_rounding, 0.0, surplus)[:, None]
    return implied


def of_scatter(case: Case, fields: Fields, factor: float | None = None) -> Fields:
    """The estimate from the rows that it keeps, the distances from the estimate, and the flags from those.

    `factor` is what the covariance of the kept rows is multiplied by, where that is known.
    """
    p = case.data.values.shape[1]
    implied: Fields = {"cutoff": chi2(len(free_columns(fields, p)) if fields.get("refitted") else p)}
    if fields.keys() >= {"distances", "outliers"}:
        least_flagged = fields["distances"][fields["outliers"] == 1].min(initial=np.inf)
        cutoff = fields.get("cutoff", least_flagged)
        implied["outliers"] = fields["distances"] >= cutoff if cutoff else fields["distances"] > 0
    if (rows := kept_rows(case, fields)) is not None:
        implied["center"] = rows[0] + (rows - rows[0]).mean(axis=0)
        if "covariance" in fields:
            plain = np.atleast_2d(np.cov((rows - rows[0]).T))
            implied["covariance"] = plain * (factor or _ratio(fields, plain))
    if fields.keys() >= {"center", "covariance"}:
        implied |= _from_the_estimate(case, fields, rows)
    return implied


def _ratio(fields: Fields, plain: np.ndarray) -> float:
    widest = plain.diagonal().argmax()
    return fields["covariance"][widest, widest] / plain[widest, widest]


def _from_the_estimate(case: Case, fields: Fields, rows: np.ndarray | None) -> Fields:
    X, center, covariance = case.data.values, fields["center"], fields["covariance"]
    deviations = np.sqrt(covariance.diagonal())
    varies = deviations > NO_SPREAD * np.abs(center)
    correlation = np.where(np.outer(varies, varies), covariance / deviations / deviations[:, None], 0.0)
    np.fill_diagonal(correlation, 1.0)
    implied: Fields = {"correlation": correlation}
    if fields.get("exact_fit") or not varies.all():
        return implied
    offsets, offset = (X - center) / deviations, np.max(1 + np.abs(center) / deviations)
    if (magnification := np.linalg.cond(correlation) * offset) < LARGEST_MAGNIFICATION:
        parts = offsets @ np.linalg.inv(correlation) * offsets
        implied["distances"] = parts.sum(axis=1)
        if "new_contributions" in fields:
            found, parts = fields["new_contributions"], parts[probed_rows(X)]
            rounding = ROUNDING * magnification * np.abs(parts).sum(axis=1, keepdims=True)  # the parts can cancel
            implied["new_contributions"] = np.where(np.abs(found - parts) <= rounding, found, parts)
    elif (
        rows is not None and reciprocal_condition(root := triangular_root(rows / deviations)) > SINGULAR_RCOND * offset
    ):
        root /= np.hypot.reduce(root, axis=0)
        implied["distances"] = np.square(solve_triangular(root, offsets.T, trans="T", check_finite=False)).sum(axis=0)
    if "distances" in implied:
        implied["distances"] = np.where(np.isnan(implied["distances"]), np.inf, implied["distances"])  # overflow
    return implied


def of_reduced_scatter(case: Case, fields: Fields) -> Fields:
    """For an estimate of fewer columns or rows. Its stages are checked in that smaller problem."""
    X, covariance = case.data.values, fields["covariance"]
    free, deviations = free_columns(fields, X.shape[1]), np.sqrt(covariance.diagonal())
    implied = of_any_answer(case, fields) | {"outliers": fields["distances"] >= fields["cutoff"]}
    implied["correlation"] = _from_the_estimate(case, fields | {"exact_fit": True}, None)["correlation"]
    correlation = implied["correlation"][np.ix_(free, free)]
    offset = np.max(1 + np.abs(fields["center"] / deviations)[free])
    if np.linalg.cond(correlation) * offset < LARGEST_MAGNIFICATION / 100:
        is_off = np.isinf(fields["distances"])
        distances = squared_distances((X - fields["center"])[:, free], covariance[np.ix_(free, free)])
        implied["distances"] = np.where(is_off, np.inf, distances)
        if "new_contributions" in fields:
            parts = _shared_contributions(X[probed_rows(X)], fields, free)
            is_open = ~np.isfinite(parts) | is_off[probed_rows(X), None]
            is_open |= np.abs(parts - fields["new_contributions"]) <= 1e-6 * np.abs(parts).sum(axis=1, keepdims=True)
            implied["new_contributions"] = np.where(is_open, fields["new_contributions"], parts)
    return implied


def _shared_contributions(rows: np.ndarray, fields: Fields, free: np.ndarray) -> np.ndarray:
    """By the pseudo-inverse of the correlations of the fitted columns and of those that follow from them alone."""
    normals, redundant = fields.get("normals", np.empty((0, rows.shape[1]))), fields.get("redundant_columns", [])
    if normals[:, fields.get("tied_columns", [])].any():
        return np.full(rows.shape, np.nan)
    embedding = np.eye(rows.shape[1])[free]
    embedding[:, redundant] = -np.linalg.solve(normals[:, redundant], normals[:, free]).T
    covariance = embedding.T @ fields["covariance"][np.ix_(free, free)] @ embedding
    deviations = np.where(covariance.diagonal() > 0, np.sqrt(covariance.diagonal()), 1.0)
    offsets = (rows - fields["center"])[:, free] @ embedding / deviations
    return offsets @ np.linalg.pinv(covariance / deviations / deviations[:, None], 1e-10, hermitian=True) * offsets


def rounding_of_relations(case: Case, fields: Fields) -> float:
    """The orthogonal distance that a PCA may take for a relation's recorded rounding: its own, if that is small."""
    X = case.data.values
    if "relations" not in fields.get(DEPARTURES, ()) or "resolution" not in fields:
        return 0.0
    steps = last_decimals(X[np.isfinite(X).all(axis=1)]) / fields["scale"]
    return min(fields["resolution"], max(steps.sum(), np.sqrt(fields["eigenvalues"][0]) / 2))


def of_components(case: Case, fields: Fields) -> Fields:
    """The scores, both distances and the flags, from the centre, the scale and the components."""
    implied: Fields = {}
    if fields.keys() >= {"eigenvalues", "all_eigenvalues"}:
        implied["explained_variance_ratio"] = fields["eigenvalues"] / fields["all_eigenvalues"].sum()
    if not fields.keys() >= {"center", "scale", "components", "eigenvalues"}:
        return implied
    components, roots = fields["components"], np.sqrt(fields["eigenvalues"])
    centred = (case.data.values - fields["center"]) / fields["scale"]
    scores = centred @ components
    implied |= {"k": len(roots), "scores": scores, "score_distances": np.hypot.reduce(np.abs(scores / roots), axis=1)}
    implied["score_cutoff"] = np.sqrt(chi2(len(roots), case.options.get("quantile", 0.975)))
    if not case.options.get("rotation"):
        implied["loadings"] = components * roots
    elif "loadings" in fields:
        implied["rotation_matrix"] = rotation = (components / roots).T @ fields["loadings"]
        implied["rotated_scores"] = scores / roots @ np.linalg.pinv(rotation).T
    if "orthogonal_distances" in fields:
        residuals = np.hypot.reduce(np.abs(centred - scores @ components.T), axis=1)
        rounding = 1e-12 * np.hypot.reduce(np.abs(centred) + np.abs(fields["center"] / fields["scale"]), axis=1)
        is_rounding = np.abs(residuals - fields["orthogonal_distances"]) <= rounding
        is_rounding |= (fields["orthogonal_distances"] == 0) & (
            residuals <= max(ON_SUBSPACE * roots.sum(), rounding_of_relations(case, fields))
        )
        implied["orthogonal_distances"] = np.where(is_rounding, fields["orthogonal_distances"], residuals)
    if len(roots) == len(components):
        implied["orthogonal_cutoff"] = 0.0
    if fields.keys() >= {"score_distances", "score_cutoff", "orthogonal_distances", "orthogonal_cutoff"}:
        is_far_along = fields["score_distances"] > fields["score_cutoff"]
        flags = is_far_along | (fields["orthogonal_distances"] > fields["orthogonal_cutoff"])
        implied["new_outliers"] = flags[probed_rows(case.data.values)]
        implied["outliers"] = flags | np.isin(np.arange(len(flags)), fields.get("set_aside", ()))
    return implied
