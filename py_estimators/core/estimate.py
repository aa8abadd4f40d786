"""What an estimator returns."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure, Rule
from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import ExactFit
from py_estimators.core.inputs import Sample, as_array, as_doubles, as_new_rows, as_sample
from py_estimators.core.labels import Flags, Labels, Matrix, Positions, Result, Vector, field, table, with_labels
from py_estimators.core.metric import Metric
from py_estimators.core.missing import Incomplete
from py_estimators.core.notebook import Table, as_html
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.storage import Storable

Function = TypeVar("Function", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}  # by the name that their results give as `estimator`

_MOST_SHOWN_COLUMNS = 500  # printing a wide fit must not form its p by p matrix


def refittable(function: Function) -> Function:
    """Register a public function, so that its results can be fitted again to simulated or resampled rows."""
    FUNCTIONS[function.__name__] = function
    return function


class Equivariance(Enum):
    """The changes of the data that an estimator follows, beyond shifts."""

    AFFINE = auto()
    UNITS = auto()  # a unit for each column
    COMMON_UNIT = auto()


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
class CorrelationEstimate(Result, Storable):
    """An estimate of the correlations, which is all that `spearman` gives.

    Fitted to a DataFrame, vectors and matrices are Series and DataFrames. Per-row fields line up with the input.

    Attributes
    ----------
    method : str
        The method's name, for people to read.
    estimator : str
        The name of the public function that made the estimate, such as ``"mcd"``.
    options : dict
        The keywords with which that function would fit it again, as plain values.
    correlation : ndarray of shape (p, p)
        The correlations.
    used : ndarray of bool, shape (n,)
        The rows that were not left out for a missing or infinite value.
    departures : tuple of Departure
        Each way in which the estimate is not R's.
    notes : tuple of str
        Anything else that is unusual about this fit.
    columns, index : pandas.Index or None
        The labels of the input.

    Examples
    --------
    >>> from py_estimators import spearman
    >>> spearman([[1, 2], [2, 1], [3, 6]]).estimator
    'spearman'
    """

    method: str
    estimator: str
    options: dict[str, Any]
    correlation: Matrix = field("columns", "columns")
    used: Flags = field("index")
    departures: tuple[Departure, ...] = ()
    notes: tuple[str, ...] = field(default=())
    columns: Labels = None
    index: Labels = None

    def summary(self) -> str:
        """Describe the estimate in a few lines and its tables."""
        lines = [self._heading(), *self._findings()]
        for caption, content in self._tables().items():
            lines += ["", caption, table(*content)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self._findings(), self._tables())

    def _heading(self) -> str:
        return f"{self.method}: n = {np.count_nonzero(self.used)}, {', '.join(self._facts())}"

    def _facts(self) -> list[str]:
        return [f"p = {len(self.correlation)}"]

    def _findings(self) -> list[str]:
        dropped = len(self.used) - np.count_nonzero(self.used)
        lines = [f"Rows left out for NaN or Inf: {dropped}"] if dropped else []
        return [*lines, *map(str, self.departures), *(f"Note: {note}" for note in self.notes)]

    def _tables(self) -> dict[str, Table]:
        return {"Correlation": (self.correlation, self.columns, self.columns)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(CorrelationEstimate):
    """An estimate of location and scatter. It has the fields of `CorrelationEstimate`, and each method adds its own.

    A row that was left out has distance NaN and weight 0, and is not an outlier.

    Attributes
    ----------
    center : ndarray of shape (p,)
        The location.
    covariance : ndarray of shape (p, p)
        The scatter matrix.
    distances : ndarray of shape (n,)
        Squared Mahalanobis distances in the `fitted_columns`. A row that violates a relation, or has a wild value in a
        tied column, has an infinite one.
    outliers : ndarray of bool, shape (n,)
        R's flag: the rows whose distance is at or beyond `cutoff`. In small samples it marks many regular rows;
        `outlier_test` keeps its level.
    cutoff : float
        The 0.975 quantile of the χ² distribution, unless the method says otherwise.
    tied_columns : ndarray of int or None
        The positions of the columns that were left out because one value fills half of their rows.
    exact_fit : ExactFit or None
        The relations among the columns that hold in most rows, if there are any.
    set_aside : ndarray of int or None
        The sorted positions of a group of outliers that R's fit accepts, and that this one was made without.
    metric : Metric
        Internal: measures new rows as `distances` were measured.

    Examples
    --------
    >>> from py_estimators import pearson
    >>> fit = pearson([[1, 2], [2, 1], [3, 6]])
    >>> fit.estimator, fit.center
    ('pearson', array([2., 3.]))
    """

    center: Vector = field("columns")
    covariance: Matrix = field("columns", "columns")
    distances: Vector = field("index")
    outliers: Flags = field("index")
    cutoff: float = field()
    tied_columns: Positions | None = field(default=None)
    exact_fit: ExactFit | None = field(default=None)
    set_aside: Positions | None = field(default=None)
    metric: Metric = field()

    @classmethod
    def from_scatter(cls, X: ArrayLike, center: ArrayLike, covariance: ArrayLike, method: str = "Estimate") -> Self:
        """Make an estimate of a centre and a covariance from elsewhere, for `pca` and the plots.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The rows to measure.
        center, covariance : array_like of shape (p,) and (p, p)
            The location and the scatter.
        method : str
            A name for them.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> Estimate.from_scatter([[0, 0], [3, 4]], [0, 0], np.eye(2)).distances
        array([ 0., 25.])
        """
        sample = as_sample(X)
        p = sample.values.shape[1]
        mean, matrix = (
            as_doubles(as_array(part, "the scatter"), "the scatter").copy() for part in (center, covariance)
        )
        is_valid = mean.shape == (p,) and matrix.shape == (p, p) and np.isfinite([mean, *matrix]).all()
        if not is_valid or not (matrix.diagonal() > 0).all():
            raise InputError(f"give a finite centre and a covariance with positive variances for the {p} columns of X")
        metric, cutoff = Metric.of_covariance(mean, matrix), chi2_quantile(p)
        distances = sample.spread(metric.distances_of(sample.values), np.nan)
        return cls(
            method=method,
            estimator="",
            options={},
            center=mean,
            covariance=matrix,
            correlation=matrix / metric.unit / metric.unit[:, None],
            distances=distances,
            outliers=distances >= cutoff,
            cutoff=cutoff,
            used=sample.used,
            columns=sample.columns,
            index=sample.index,
            metric=metric,
        )

    @property
    def fitted_columns(self) -> Positions:
        """The positions of the columns that are neither tied nor redundant. Their count is the degrees of freedom."""
        is_fitted = np.ones(len(self.center), bool)
        if self.tied_columns is not None:
            is_fitted[self.tied_columns] = False
        if self.exact_fit is not None:
            is_fitted[self.exact_fit.redundant] = False
        return np.flatnonzero(is_fitted)

    @property
    def unmasked(self) -> bool:
        """Whether a group of outliers masks R's fit, and not this one."""
        return any(departure.rule == Rule.GROUP for departure in self.departures)

    def _completed(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields of the estimate once columns that were left out are put back, with any that its method adds."""
        return fields

    # What the calibration of `outlier_test` needs to know of the estimator

    def _equivariance(self) -> Equivariance:
        return Equivariance.UNITS if self.options.get("nsamp") == "deterministic" else Equivariance.AFFINE

    def _limiting_scale(self) -> float | None:
        """The multiple of χ² that large samples' distances follow; None if the estimate nears its limit too slowly."""
        return None

    def mahalanobis(self, X: ArrayLike) -> Vector:
        """Measure new rows against this estimate.

        Parameters
        ----------
        X : array_like of shape (m, p)
            The rows. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m,)
            Squared Mahalanobis distances. An incomplete row is measured in its observed cells, and gets the distance at
            which a complete row is as unusual. It is infinite for a row with Inf, and NaN for one without any value.
        """
        sample = self._new_rows(X)
        values, metric = sample.values, self.metric
        distances = metric.distances_of(values) if sample.is_complete else Incomplete(metric, values).distances()
        return with_labels(sample.spread(distances, np.nan), sample.index)

    def impute(self, X: ArrayLike) -> Matrix:
        """Fill each missing cell with its mean given the row's observed cells, under this estimate.

        Filled values vary less than real ones, so do not take them for observations in a test. Those of an outlier
        follow its outlying cells.

        Parameters
        ----------
        X : array_like of shape (m, p)
            Fitted or new rows. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m, p)
            A copy. A relation gives the one cell that it lacks, and a tied column its most frequent value. A row
            without any value stays empty.

        Examples
        --------
        >>> from py_estimators import pearson
        >>> pearson([[0, 0], [1, 3], [2, 3], [3, 6]]).impute([[2.5, np.nan]]).round(6)
        array([[2.5, 4.8]])
        """
        sample = self._new_rows(X)
        filled = np.where(np.isnan(sample.values), Incomplete(self.metric, sample.values).filled, sample.values)
        return with_labels(sample.spread(filled, np.nan), sample.index, self.columns)

    def _new_rows(self, X: ArrayLike) -> Sample:
        return as_new_rows(X, len(self.center), self.columns, keep_incomplete=True)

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
            Each row sums to its squared distance in its observed cells. The columns of a relation share their part,
            and a tied column has none. A violated relation or a wild value gives its columns an infinite one.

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
        sample = self._new_rows(X)
        values, metric = sample.values, self.metric
        parts = metric.contributions_of(values) if sample.is_complete else Incomplete(metric, values).contributions()
        return with_labels(sample.spread(parts, np.nan), sample.index, self.columns)

    def _facts(self) -> list[str]:
        return [f"p = {len(self.center)}"]

    def _findings(self) -> list[str]:
        flagged = np.count_nonzero(self.outliers)
        lines = [f"Outliers: {flagged} beyond the method's cut-off (outlier_test gives calibrated flags)"]
        if self.exact_fit is not None:
            lines.append(f"Exact fit: {self.exact_fit}")
        return lines + super()._findings()

    def _tables(self) -> dict[str, Table]:
        tables: dict[str, Table] = {"Location": ([self.center], ["Center"], self.columns)}
        if len(self.center) <= _MOST_SHOWN_COLUMNS:
            tables["Covariance"] = (self.covariance, self.columns, self.columns)
        return tables


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReweightedEstimate(Estimate):
    """An estimate from the rows that a raw one does not flag. It has the fields of `Estimate`.

    Attributes
    ----------
    raw_center, raw_covariance, raw_distances : ndarray
        The estimate before reweighting, and the squared distances from it.
    weights : ndarray of shape (n,)
        1 for each row that the raw estimate keeps, and 0 for the others.
    factors : Factors
        What the covariances were multiplied by.
    """

    raw_center: Vector = field("columns")
    raw_covariance: Matrix = field("columns", "columns")
    raw_distances: Vector = field("index")
    weights: Vector = field("index")
    factors: Factors


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SubsetEstimate(ReweightedEstimate):
    """A `ReweightedEstimate` whose raw stage is a subset of the rows, as those of the MCD and the MVE are.

    Attributes
    ----------
    h : int
        The size of the subset.
    subset : ndarray of int, shape (h,)
        The sorted positions, from 0, of the rows that the search chose.
    objective : float
        What the search minimised. For the MCD, the log-determinant of the subset's covariance.
    """

    h: int
    subset: Positions = field()
    objective: float

    def _facts(self) -> list[str]:
        return [*super()._facts(), f"h = {self.h}", f"objective {self.objective:.6g}"]
