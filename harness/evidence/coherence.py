"""Whether an answer's fields follow from the data and from each other."""

from collections.abc import Collection

import numpy as np

from harness.evidence.base import evidence_of
from harness.evidence.implied import is_reduced, of_reduced_scatter
from harness.model.case import Case
from harness.model.differences import compare_fields, failing
from harness.model.fields import Fields
from harness.model.tolerances import DEFAULT

# The fields are rounded to the data's units, which costs digits that the fit itself kept.
TOLERANCE = DEFAULT._replace(value=1e-8)
_CONTEXT = ("used", "center", "covariance", "raw_center", "raw_covariance", "exact_fit")  # what errors are measured by


def incoherence(case: Case, fields: Fields, apart_from: Collection[str] = ()) -> str | None:
    """The first field that is not what its method's spec implies. The fields must have their shapes."""
    with np.errstate(all="ignore"):
        is_part = is_reduced(fields) and "covariance" in fields
        implied = of_reduced_scatter(case, fields) if is_part else evidence_of(case).implied(case, fields)
    expected = {name: fields[name] for name in _CONTEXT if name in fields}
    used = np.isfinite(case.data.values).all(axis=1)
    for name, value in implied.items():
        if name in fields and name not in apart_from and _could_be_worked_out(case, name, value, used):
            expected[name] = value
    wrong = failing(compare_fields(fields, expected | {"used": used}, case.method.schema, TOLERANCE))
    return f"{wrong[0].name} does not follow from the data and the other fields" if wrong else None


def _could_be_worked_out(case: Case, name: str, value: np.ndarray, used: np.ndarray) -> bool:
    """Plain formulas overflow on data that the estimators take. A distance may be infinite, but nothing else."""
    field = case.method.schema[name]
    values = np.asarray(value)[used] if field.is_per_row else np.asarray(value)
    return field.is_discrete or not (np.isnan(values) if name.endswith("distances") else ~np.isfinite(values)).any()
