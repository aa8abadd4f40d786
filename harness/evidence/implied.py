"""What an answer's fields must be, given the data and its other fields. These rules need no answer from R."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri, ndtri

from harness.model.case import Case
from harness.model.differences import NO_SPREAD
from harness.model.fields import Fields
from harness.model.tolerances import ROUNDING

PROBED_ROWS = 16
LARGEST_MAGNIFICATION = 1e7  # of rounding, for distances to be worked out from a centre and a covariance
ON_SUBSPACE = 1e-5  # of the standard deviations: the orthogonal distances that an exact fit counts as zero
THINNEST = 1e-13  # of a direction beside the widest, below which rows lie on a hyperplane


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
    """The columns that an exact fit does not call redundant."""
    return np.setdiff1d(np.arange(p), fields.get("redundant_columns", ()))


def kept_rows(case: Case, fields: Fields) -> np.ndarray | None:
    """The rows whose mean and covariance make the estimate, if it is made that way."""
    if not case.method.is_robust and "center" in fields:
        return case.data.values[np.isfinite(case.data.values).all(axis=1)]
    if "weights" not in fields or case.options.get("reweight") is False:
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
    """R with R'R the rows' covariance. From QR, which keeps twice the digits of a thin direction."""
    offsets = rows - rows[0]  # so that ties give exact zeros
    return np.asarray(np.linalg.qr((offsets - offsets.mean(axis=0)) / np.sqrt(len(rows) - 1), mode="r"))


def thinness(root: np.ndarray) -> float:
    """The spread of the thinnest direction beside the widest, whatever the columns' units."""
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
    elif rows is not None and thinness(root := triangular_root(rows / deviations)) > THINNEST * offset:
        root /= np.hypot.reduce(root, axis=0)
        implied["distances"] = np.square(solve_triangular(root, offsets.T, trans="T", check_finite=False)).sum(axis=0)
    if "distances" in implied:
        implied["distances"] = np.where(np.isnan(implied["distances"]), np.inf, implied["distances"])  # overflow
    return implied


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
        is_rounding |= (fields["orthogonal_distances"] == 0) & (residuals <= ON_SUBSPACE * roots.sum())
        implied["orthogonal_distances"] = np.where(is_rounding, fields["orthogonal_distances"], residuals)
    if len(roots) == len(components):
        implied["orthogonal_cutoff"] = 0.0
    if fields.keys() >= {"score_distances", "score_cutoff", "orthogonal_distances", "orthogonal_cutoff"}:
        is_far_along = fields["score_distances"] > fields["score_cutoff"]
        implied["outliers"] = is_far_along | (fields["orthogonal_distances"] > fields["orthogonal_cutoff"])
    return implied
