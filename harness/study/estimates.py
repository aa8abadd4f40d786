"""From any method's answer to the scatter matrices that a study scores."""

import numpy as np

from harness.evidence.implied import chi2
from harness.methods.user import UserPair
from harness.model.case import Case
from harness.model.fields import Fields, to_fields
from harness.model.method import Gives
from harness.study.records import FORMS
from py_estimators import CorrelationEstimate


def fitted_fields(case: Case, *, in_full: bool) -> Fields:
    """Fit a case in Python. Unless `in_full`, an Estimate gives only its matrices, which is quicker."""
    method = case.method
    result = method.fit(case.data.values, case.seed, case.options)
    if isinstance(method, UserPair):
        return method.read_alone(method.read(result, case.data.values), case.data.values)
    if method.gives is Gives.SCATTER and isinstance(result, CorrelationEstimate) and not in_full:
        return {name: getattr(result, name, None) for name in ("correlation", "covariance", "raw_covariance")}
    return to_fields(result, method.schema)


def scatter_matrices(fields: Fields, p: int) -> np.ndarray:
    """An answer's scatter in each of FORMS. NaN where it has none."""
    final = next((fields[name] for name in ("covariance", "correlation") if fields.get(name) is not None), None)
    if final is None and fields.keys() >= {"components", "eigenvalues"}:
        final = _of_components(fields, p)
    matrices = np.full((len(FORMS), p, p), np.nan)
    for form, matrix in enumerate((final, fields.get("raw_covariance"))):
        if np.shape(matrix) == (p, p):  # type: ignore[arg-type]
            matrices[form] = matrix
    return matrices


def _of_components(fields: Fields, p: int) -> np.ndarray | None:
    """The components with their variances, and across them the one variance that the orthogonal distances show."""
    components, eigenvalues = np.asarray(fields["components"]), np.atleast_1d(fields["eigenvalues"])
    if components.shape != (p, len(eigenvalues)):
        return None
    across, residual = p - len(eigenvalues), 0.0
    if across and "orthogonal_distances" in fields:
        residual = np.nanmedian(fields["orthogonal_distances"]) ** 2 / chi2(across, 0.5)
    return components * (eigenvalues - residual) @ components.T + residual * np.eye(p)
