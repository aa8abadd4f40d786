"""What an estimator returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.inputs import as_new_rows
from py_estimators.core.labels import Result, field, table, with_labels


@dataclass(frozen=True, slots=True)
class Factors:
    """What the raw and the final covariance were multiplied by."""

    raw_consistency: float = 1.0
    raw_small_sample: float = 1.0
    consistency: float = 1.0
    small_sample: float = 1.0


@dataclass(frozen=True, eq=False)
class ExactFit:
    """The hyperplane `normal @ x == offset` (`normal` has unit length), and the positions of the rows on it."""

    normal: np.ndarray
    offset: float
    rows: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(Result):
    """An estimate of location and scatter, with its stages. A field that the method lacks is None.

    Fitted to a DataFrame, vectors and matrices are Series and DataFrames. Per-row fields line up with the input:
    a row left out has `used` False, distance NaN and weight 0, and is not an outlier.
    """

    method: str = "Estimate"
    center: Any = field("columns")
    covariance: Any = field("columns", "columns")
    correlation: Any = field("columns", "columns")
    distances: Any = field("index")  # squared Mahalanobis distances
    outliers: Any = field("index")  # at or beyond `cutoff`; in an exact fit, off the hyperplane
    cutoff: float | None = None
    used: Any = field("index")

    h: int | None = None
    subset: Any = field()  # sorted positions, from 0
    objective: float | None = None  # the log-determinant of the subset's covariance
    raw_center: Any = field("columns")
    raw_covariance: Any = field("columns", "columns")
    raw_distances: Any = field("index")
    weights: Any = field("index")  # 1 for the rows that the final estimate comes from
    factors: Factors | None = None
    attractor: str | None = None
    exact_fit: Any = field()  # an ExactFit
    notes: Any = field(default=())  # strings

    columns: Any = None
    index: Any = None
    metric: Any = field()  # measures new rows as `distances` were measured

    def mahalanobis(self, X: Any) -> Any:
        """Squared distances of new rows from this estimate."""
        if self.metric is None:
            raise InputError(f"{self.method} has no centre and scatter to measure distances from")
        sample = as_new_rows(X, len(self.center), self.columns)
        return with_labels(sample.spread(self.metric.distances_of(sample.values), np.nan), sample.index)

    def summary(self) -> str:
        matrix = self.correlation if self.covariance is None else self.covariance
        facts = [] if self.used is None else [f"n = {np.count_nonzero(self.used)}"]
        facts += [] if matrix is None else [f"p = {len(matrix)}"]
        facts += [] if self.h is None else [f"h = {self.h}"]
        facts += [] if self.objective is None else [f"log-determinant {self.objective:.6g}"]
        lines = [f"{self.method}: {', '.join(facts)}"]
        if self.used is not None and (dropped := len(self.used) - np.count_nonzero(self.used)):
            lines.append(f"Rows left out for NaN or Inf: {dropped}")
        if self.exact_fit is not None:
            lines.append(f"Exact fit: {len(self.exact_fit.rows)} rows lie on one hyperplane")
        if self.outliers is not None:
            lines.append(f"Outliers: {np.count_nonzero(self.outliers)}")
        lines += [f"Note: {note}" for note in self.notes]
        if self.center is not None:
            lines += ["", table([self.center], ["Center"], self.columns)]
        if matrix is not None:
            lines += ["", "Correlation" if self.covariance is None else "Covariance"]
            lines.append(table(matrix, self.columns, self.columns))
        return "\n".join(lines)
