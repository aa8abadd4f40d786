"""What an estimator returns."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import ExactFit
from py_estimators.core.inputs import Sample, as_new_rows
from py_estimators.core.labels import Flags, Labels, Matrix, Positions, Result, Vector, field, table, with_labels
from py_estimators.core.metric import Metric
from py_estimators.core.notebook import Table, as_html
from py_estimators.core.storage import Storable

_MOST_SHOWN_COLUMNS = 500  # printing a wide fit must not form its p by p matrix


@dataclass(frozen=True, slots=True)
class Factors:
    """What the raw and the final covariance were multiplied by.

    Attributes
    ----------
    raw_consistency, consistency : float
        The factors that make each stage consistent at the normal distribution.
    raw_small_sample, small_sample : float
        The corrections for each stage's bias in small samples.
    """

    raw_consistency: float = 1.0
    raw_small_sample: float = 1.0
    consistency: float = 1.0
    small_sample: float = 1.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(Result, Storable):
    """An estimate of location and scatter, with its stages. A field that the method lacks is None.

    Fitted to a DataFrame, vectors and matrices are Series and DataFrames. Per-row fields line up with the input:
    a row left out has `used` False, distance NaN and weight 0, and is not an outlier.

    Attributes
    ----------
    method : str
        The method's name, for people to read.
    estimator : str
        The name of the public function that made the estimate, such as ``"mcd"``.
    options : dict
        The keywords with which that function would fit it again, as plain values.
    center : ndarray of shape (p,)
        The location.
    covariance, correlation : ndarray of shape (p, p)
        The scatter matrix, and its correlations.
    distances : ndarray of shape (n,)
        Squared Mahalanobis distances. A row off the hyperplane of an exact fit has an infinite one.
    outliers : ndarray of bool, shape (n,)
        R's flag: the rows whose distance is at or beyond `cutoff`. In small samples it marks many regular rows;
        `outlier_test` keeps its level.
    cutoff : float
        The 0.975 quantile of the χ² distribution, unless the method says otherwise.
    used : ndarray of bool, shape (n,)
        The rows that have no missing or infinite value.
    h : int
        The size of the subset.
    subset : ndarray of int, shape (h,)
        The sorted positions, from 0, of the rows that the search chose.
    objective : float
        What the search minimised. For the MCD, the log-determinant of the subset's covariance.
    raw_center, raw_covariance, raw_distances : ndarray
        The estimate before reweighting, and the squared distances from it.
    weights : ndarray of shape (n,)
        Each row's weight in the final estimate.
    factors : Factors
        What the covariances were multiplied by.
    attractor : str
        The start that an Olive-Hawkins estimator chose: ``"dgk"`` or ``"median_ball"``.
    unmasked : bool
        Whether outliers masked the method, so that the safeguard against masking took over.
    set_aside : ndarray of int or None
        The sorted positions of a group of outliers that the method would accept, and that it was fitted without.
    exact_fit : ExactFit or None
        The hyperplane that holds the rows of the estimate, if there is one.
    notes : tuple of str
        Anything unusual about this fit.
    columns, index : pandas.Index or None
        The labels of the input.
    metric : Metric
        Internal: measures new rows as `distances` were measured.

    Examples
    --------
    >>> from py_estimators import pearson
    >>> fit = pearson([[1, 2], [2, 1], [3, 6]])
    >>> fit.estimator, fit.center
    ('pearson', array([2., 3.]))
    """

    method: str = "Estimate"
    estimator: str = ""
    options: dict[str, object] = dataclasses.field(default_factory=dict)
    center: Vector = field("columns")
    covariance: Matrix = field("columns", "columns")
    correlation: Matrix = field("columns", "columns")
    distances: Vector = field("index")
    outliers: Flags = field("index")
    cutoff: float | None = field()
    used: Flags = field("index")

    h: int | None = None
    subset: Positions = field()
    objective: float | None = None
    raw_center: Vector = field("columns")
    raw_covariance: Matrix = field("columns", "columns")
    raw_distances: Vector = field("index")
    weights: Vector = field("index")
    factors: Factors | None = None
    attractor: str | None = None
    unmasked: bool = False
    set_aside: Positions | None = field()
    exact_fit: ExactFit | None = field()
    notes: tuple[str, ...] = field(default=())

    columns: Labels = None
    index: Labels = None
    metric: Metric | None = field()

    def mahalanobis(self, X: ArrayLike) -> Vector:
        """Measure new rows against this estimate.

        Parameters
        ----------
        X : array_like of shape (m, p)
            The rows. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m,)
            Squared Mahalanobis distances; NaN for an incomplete row.
        """
        metric, sample = self._measured(X)
        return with_labels(sample.spread(metric.distances_of(sample.values), np.nan), sample.index)

    def contributions(self, X: ArrayLike) -> Matrix:
        """Split each row's squared distance among the columns.

        The parts are the Shapley values (x - μ) · Σ⁻¹(x - μ), taken entry by entry. A large one marks a column that
        makes the row an outlier. A negative one marks a column that makes the other values more plausible.

        Parameters
        ----------
        X : array_like of shape (m, p)
            Fitted or new rows. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m, p)
            Each row sums to its squared distance. An incomplete row is NaN. In an exact fit the redundant columns
            have no part, and a row off a hyperplane has an infinite one in the columns that define it.

        References
        ----------
        Mayrhofer, M. and Filzmoser, P. (2023). Multivariate outlier explanations using Shapley values and Mahalanobis
        distances. Econometrics and Statistics.

        Examples
        --------
        >>> from py_estimators import pearson
        >>> pearson([[1, 1], [1, -1], [-1, 1], [-1, -1], [0, 0]]).contributions([[3, 1]]).round(6)
        array([[9., 1.]])
        """
        metric, sample = self._measured(X)
        parts = sample.spread(metric.contributions_of(sample.values), np.nan)
        return with_labels(parts, sample.index, self.columns)

    def _measured(self, X: ArrayLike) -> tuple[Metric, Sample]:
        if self.metric is None:
            raise InputError(f"{self.method} has no centre and scatter to measure distances from")
        return self.metric, as_new_rows(X, len(self.center), self.columns)

    def summary(self) -> str:
        """Describe the estimate in a few lines and two tables."""
        lines = [self._heading(), *self._findings()]
        for caption, content in self._tables().items():
            lines += ["", caption, table(*content)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self._findings(), self._tables())

    def _heading(self) -> str:
        return f"{self.method}: {', '.join(self._facts())}"

    def _facts(self) -> list[str]:
        facts = []
        if self.used is not None:
            facts.append(f"n = {np.count_nonzero(self.used)}")
        per_column = self.correlation if self.center is None else self.center
        if per_column is not None:
            facts.append(f"p = {len(per_column)}")
        if self.h is not None:
            facts.append(f"h = {self.h}")
        if self.objective is not None:
            facts.append(f"objective {self.objective:.6g}")
        return facts

    def _findings(self) -> list[str]:
        lines = []
        if self.used is not None and (dropped := len(self.used) - np.count_nonzero(self.used)):
            lines.append(f"Rows left out for NaN or Inf: {dropped}")
        if self.exact_fit is not None:
            lines.append(f"Exact fit: {self.exact_fit}")
        if self.outliers is not None:
            flagged = np.count_nonzero(self.outliers)
            lines.append(f"Outliers: {flagged} beyond the method's cut-off (outlier_test gives calibrated flags)")
        return lines + [f"Note: {note}" for note in self.notes]

    def _tables(self) -> dict[str, Table]:
        tables: dict[str, Table] = {}
        if self.center is not None:
            tables["Location"] = ([self.center], ["Center"], self.columns)
            if len(self.center) > _MOST_SHOWN_COLUMNS:
                return tables
        if self.covariance is not None:
            tables["Covariance"] = (self.covariance, self.columns, self.columns)
        elif self.correlation is not None:
            tables["Correlation"] = (self.correlation, self.columns, self.columns)
        return tables
