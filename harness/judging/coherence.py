"""What an estimate's fields must be, given the data and its other fields. This needs no answer from R."""

import numpy as np

from harness.model.case import Case
from harness.model.differences import NO_SPREAD, compare_fields, failing
from harness.model.fields import FACTORS, Fields
from harness.model.tolerances import DEFAULT

TOLERANCE = 1e-6  # the fields are rounded to the data's units, which costs digits that the fit itself kept
LARGEST_MAGNIFICATION = 1e9  # of that rounding, for distances to be worked out from the centre and covariance


def incoherence(case: Case, fields: Fields) -> str | None:
    """The first field that does not follow from the data and the others. The fields must have their shapes."""
    with np.errstate(all="ignore"):
        implied = _from_the_rows_kept(case, fields) | _from_the_estimate(case.data.values, fields)
    implied = {name: value for name, value in implied.items() if np.isfinite(value).all() or name == "distances"}
    context = {name: fields[name] for name in ("center", "covariance", "exact_fit") if name in fields}
    wrong = failing(compare_fields(fields, context | implied, case.method.schema, DEFAULT._replace(value=TOLERANCE)))
    return f"{wrong[0].name} does not follow from the data and the other fields" if wrong else None


def _from_the_rows_kept(case: Case, fields: Fields) -> Fields:
    if (
        "weights" not in fields
        or not case.method.schema["weights"].is_discrete
        or case.options.get("reweight") is False
    ):
        return {}
    rows = case.data.values[fields["weights"] == 1]
    if len(rows) < 2:
        return {}
    offsets = rows - rows[0]  # so that ties give exact zeros
    implied = {"center": rows[0] + offsets.mean(axis=0)}
    if "covariance" in fields:
        plain = np.atleast_2d(np.cov(offsets.T))
        implied["covariance"] = plain * _factor(fields, plain)
    return implied


def _factor(fields: Fields, plain: np.ndarray) -> float:
    """The factors that the answer reports with its objective, or else whichever fits."""
    if fields.keys() >= {"objective", *FACTORS}:
        stage = "raw_" if fields["objective"] == -np.inf else ""  # an exact fit is not reweighted
        return fields[f"{stage}consistency"] * fields[f"{stage}small_sample"]
    widest = plain.diagonal().argmax()
    return fields["covariance"][widest, widest] / plain[widest, widest]


def _from_the_estimate(X: np.ndarray, fields: Fields) -> Fields:
    implied: Fields = {"used": np.isfinite(X).all(axis=1)}
    if fields.keys() >= {"distances", "outliers"} and fields["outliers"].any():
        implied["outliers"] = fields["distances"] >= fields["distances"][fields["outliers"] == 1].min()
    if not fields.keys() >= {"center", "covariance"}:
        return implied
    deviations = np.sqrt(fields["covariance"].diagonal())
    if (deviations > NO_SPREAD * np.abs(fields["center"])).all():
        implied["correlation"] = correlation = fields["covariance"] / deviations / deviations[:, None]
        magnification = np.linalg.cond(correlation) * np.max(1 + np.abs(fields["center"]) / deviations)
        if not fields.get("exact_fit") and magnification < LARGEST_MAGNIFICATION:
            offsets = (X - fields["center"]) / deviations
            distances = (offsets @ np.linalg.inv(correlation) * offsets).sum(axis=1)
            implied["distances"] = np.where(np.isnan(distances), np.inf, distances)  # a far row overflows
    return implied
