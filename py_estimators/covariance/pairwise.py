"""Correlations in which each pair of columns uses all the rows that have both."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from py_estimators.core.errors import check_choice
from py_estimators.core.estimate import CorrelationEstimate
from py_estimators.core.inputs import as_sample
from py_estimators.core.labels import Matrix, Vector, field

_ROUNDING = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PairwiseEstimate(CorrelationEstimate):
    """What `pearson` and `spearman` return with ``missing="pairwise"``, with the fields of `CorrelationEstimate`.

    Its entries come from different rows, so it need not be positive semi-definite, and gives no distances. An entry is
    NaN if its two columns do not both vary in the rows that they share.

    Attributes
    ----------
    counts : ndarray of int, shape (p, p)
        How many rows each entry rests on.
    center : ndarray of shape (p,) or None
        The mean of each column's values. None for Spearman's estimator.
    covariance : ndarray of shape (p, p) or None
        Each entry is about the means of its own rows. None for Spearman's estimator.
    """

    counts: Matrix = field("columns", "columns")
    center: Vector | None = field("columns", default=None)
    covariance: Matrix | None = field("columns", "columns", default=None)


def is_pairwise(missing: str) -> bool:
    check_choice("missing", missing, ("drop", "pairwise"))
    return missing == "pairwise"


def pairwise(X: Any, estimator: str) -> PairwiseEstimate:
    """That of "pearson" or "spearman". Inf counts as missing."""
    import pandas as pd

    sample = as_sample(X, keep_incomplete=True)
    sample.require_rows(2, f"{estimator.title()}'s estimator")
    is_known = np.isfinite(sample.values)
    frame = pd.DataFrame(np.where(is_known, sample.values, np.nan))
    correlation = frame.corr(estimator).to_numpy()
    moments = {}
    if estimator == "pearson":
        moments = {"center": frame.mean().to_numpy(), "covariance": frame.cov().to_numpy()}
    notes: tuple[str, ...] = ()
    if np.isnan(correlation).any():
        undefined = sample.names(np.flatnonzero(np.isnan(correlation).any(axis=0)))
        notes = (f"a pair that does not vary in its shared rows has no correlation: see {undefined}",)
    elif np.linalg.eigvalsh(correlation)[0] < -_ROUNDING:
        notes = ("the correlations contradict each other: their matrix is not positive semi-definite",)
    return PairwiseEstimate(
        method=f"Pairwise {estimator.title()}",
        options={"missing": "pairwise"},
        estimator=estimator,
        correlation=correlation,
        counts=(is_known.T @ is_known.astype(np.float64)).astype(np.int64),
        notes=notes,
        used=sample.used,
        columns=sample.columns,
        index=sample.index,
        **moments,
    )
