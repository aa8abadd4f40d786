"""Checking the tied columns and the relations that an answer names against the data."""

import numpy as np

from harness.model.fields import Fields
from py_estimators import ExactFit

THICKEST = 1e-3  # of a hyperplane, beside the spread of its terms: data written with few decimals hold no better
WILD = 10  # times the median miss


def hyperplane_fields(exact_fit: ExactFit | None) -> Fields:
    """The fields of an exact fit. The first hyperplane is taken from `normal` and `offset`, to check those too."""
    if exact_fit is None:
        return {}
    return {
        "refitted": exact_fit.refitted,
        "hyperplane_rows": np.asarray(exact_fit.rows),
        "redundant_columns": np.asarray(exact_fit.redundant),
        "normals": np.vstack([exact_fit.normal, exact_fit.normals[1:]]),
        "offsets": np.append(exact_fit.offset, exact_fit.offsets[1:]),
    }


def most_common(column: np.ndarray) -> tuple[float, float]:
    """A column's most frequent value, and the share of the rows that it fills."""
    values, counts = np.unique(column, return_counts=True)
    return values[counts.argmax()], counts.max() / len(column)


def last_decimals(X: np.ndarray) -> np.ndarray:
    """The step to which each column of a complete table is rounded, or 0."""
    steps = np.zeros(X.shape[1])
    with np.errstate(all="ignore"):
        for decimals in range(12, -1, -1):
            steps[(X.round(decimals) == X).all(axis=0)] = 10.0**-decimals
    return steps


def false_hyperplanes(fields: Fields, X: np.ndarray) -> str | None:
    """What is wrong with the hyperplanes: many rows must lie on them, and just those named within their rounding."""
    used = np.isfinite(X).all(axis=1)
    normals, is_on, X = fields["normals"], np.isin(np.arange(len(X)), fields["hyperplane_rows"])[used], X[used]
    if not np.allclose(np.hypot.reduce(np.abs(normals), axis=1), 1, rtol=1e-12, atol=0):
        return "exact fit has a normal that is not of unit length"
    with np.errstate(all="ignore"):
        misses = np.abs(X @ normals.T - fields["offsets"])
        deviations = np.abs(X - np.median(X[is_on], axis=0))
        spread = np.maximum(deviations, np.median(deviations[is_on], axis=0)) @ np.abs(normals.T)
        arithmetic = 1e-14 * (np.abs(X) @ np.abs(normals.T))
    allowed, surely_on = THICKEST * spread + arithmetic, arithmetic
    if (np.mean(misses <= allowed, axis=0) < 0.25).any():
        return "exact fit holds too few rows"
    if fields["refitted"]:
        steps = last_decimals(X) * np.abs(normals) / 2
        surely_on = arithmetic + (steps * (last_decimals(X) < 1)).sum(axis=1) * 0.999
        allowed += [_allowance(*each) for each in zip(misses.T, steps.sum(axis=1), arithmetic.T, spread.T, strict=True)]
    if (misses > allowed)[is_on].any():
        return "exact fit is false: its rows are not on its hyperplane"
    if (misses <= surely_on).all(axis=1)[~is_on].any():
        return "exact fit leaves out rows that are on its hyperplane"
    if "distances" in fields and not np.isinf(fields["distances"][used][~is_on]).all():
        return "exact fit has finite distances off its hyperplane"
    return None


def _allowance(misses: np.ndarray, rounding: float, arithmetic: np.ndarray, spread: np.ndarray) -> float:
    """The recorded rounding; or, if most rows miss the relation or many do by a little, all that is not wild."""
    beyond = misses[misses > rounding * 1.001 + arithmetic]
    share = len(beyond) / len(misses)
    if share >= 0.5 or (share >= 0.1 and np.median(beyond) < np.median(spread) / 4):
        return WILD * float(np.quantile(beyond, 0.75))
    return rounding * 1.001
