"""Exact fits: checking the hyperplanes that an answer names, and the problem that is left within them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.implied import free_columns
from harness.model.case import Case, Dataset
from harness.model.fields import STREAM, Field, Fields, Unit
from harness.model.trial import Trial
from py_estimators import ExactFit

THICKEST = 1e-3  # of a hyperplane, beside the spread of its terms: data written with few decimals hold no better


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


def false_hyperplanes(fields: Fields, X: np.ndarray) -> str | None:
    """What is wrong with the hyperplanes: they must hold just their rows, and so many that no other fit could."""
    normals, used = fields["normals"], np.isfinite(X).all(axis=1)
    is_on = np.isin(np.arange(len(X)), fields["hyperplane_rows"])
    if not np.allclose(np.hypot.reduce(np.abs(normals), axis=1), 1, rtol=1e-12, atol=0):
        return "exact fit has a normal that is not of unit length"
    if np.count_nonzero(is_on) < np.count_nonzero(used) / 2 ** len(normals):
        return "exact fit holds too few rows"
    with np.errstate(all="ignore"):
        gaps = np.abs(X @ normals.T - fields["offsets"])
        deviations = np.abs(X - np.median(X[is_on], axis=0))
        spread = np.maximum(deviations, np.median(deviations[is_on], axis=0)) @ np.abs(normals.T)
        rounding = 1e-14 * (np.abs(X) @ np.abs(normals.T))
    if (gaps > THICKEST * spread + rounding)[is_on].any():
        return "exact fit is false: its rows are not on its hyperplane"
    if (gaps <= rounding).all(axis=1)[used & ~is_on].any():
        return "exact fit leaves out rows that are on its hyperplane"
    if "distances" in fields and not np.array_equal(np.isinf(fields["distances"]) & ~is_on, used & ~is_on):
        return "exact fit has finite distances off its hyperplane"
    return None


def within_hyperplanes(case: Case, fields: Fields) -> Equivalent | None:
    """The same method on the rows of an exact fit, without its redundant columns."""
    if not fields.get("exact_fit") or "normals" not in fields or case.options.get("as_r"):
        return None
    X, rows = case.data.values, fields["hyperplane_rows"]
    free = free_columns(fields, X.shape[1])
    defect = "misses an exact fit"
    if not len(free):
        claim = "the data themselves: most rows are one and the same point"
        return Equivalent(claim, None, lambda _: _one_point(case, rows), defect, is_binding=True)
    reduced = Dataset(f"{case.data.name}/within", np.ascontiguousarray(X[np.ix_(rows, free)]))
    return Equivalent(
        f"R's answer for the {len(rows)} rows on the hyperplane, without the redundant columns",
        replace(case, data=reduced, twin=None, witness_of=None),
        partial(_lifted, case, fields),
        defect,
        is_binding=True,
    )


def refitted(trial: Trial) -> Iterator[Equivalent]:
    """The problem within the hyperplanes that the candidate names."""
    if within := within_hyperplanes(trial.case, trial.candidate_fields):
        yield within


EXACT_FIT = Departure("exact_fit", "fit again within the hyperplanes of an exact fit", refitted)


def _one_point(case: Case, rows: np.ndarray) -> Fields:
    X = case.data.values
    is_on = np.isin(np.arange(len(X)), rows)
    outliers = np.isfinite(X).all(axis=1) & ~is_on
    return {"center": X[rows[0]], "covariance": np.zeros((X.shape[1],) * 2), "outliers": outliers}


def _lifted(case: Case, answer: Fields, reduced: Fields) -> Fields:
    """The answer to the reduced problem, with the redundant columns and the rows off the hyperplanes put back."""
    X, rows, normals = case.data.values, answer["hyperplane_rows"], answer["normals"]
    free, redundant = free_columns(answer, X.shape[1]), answer["redundant_columns"]
    # On the hyperplanes, a row is shift + its free columns @ embedding.
    embedding, shift = np.zeros((len(free), X.shape[1])), np.zeros(X.shape[1])
    embedding[:, free] = np.eye(len(free))
    embedding[:, redundant] = -np.linalg.solve(normals[:, redundant], normals[:, free]).T
    shift[redundant] = np.linalg.solve(normals[:, redundant], answer["offsets"])

    def lift(field: Field, value: np.ndarray) -> np.ndarray:
        if field.unit is Unit.LOCATION:
            return shift + value @ embedding
        if field.unit is Unit.SCATTER:
            return embedding.T @ value @ embedding
        if field.unit is Unit.ROWS:
            return rows[value]
        if field.is_per_row:
            off = np.inf if field.unit is Unit.DISTANCE else float(field.name == "outliers")
            lined_up = np.full(len(X), off)
            lined_up[rows] = value
            return lined_up
        return value

    schema = case.method.schema
    lifted = {
        name: lift(schema[name], value)
        for name, value in reduced.items()
        if name != STREAM and ("p" not in (schema[name].axes or "") or schema[name].partner)
    }
    return lifted | {"exact_fit": True, "used": np.isfinite(X).all(axis=1)}
