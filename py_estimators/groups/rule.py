"""What `lda` and `qda` return: a rule that assigns rows to groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure
from py_estimators.core.errors import InputError
from py_estimators.core.inputs import as_new_rows
from py_estimators.core.labels import (
    Flags,
    Labels,
    Matrix,
    Positions,
    Result,
    Vector,
    field,
    stored,
    table,
    with_labels,
)
from py_estimators.core.metric import Metric
from py_estimators.core.notebook import Table, as_html
from py_estimators.core.storage import Storable
from py_estimators.groups.grouping import labels_for
from py_estimators.groups.scatter import GroupFits


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Discriminant(Result, Storable):
    """A rule that assigns rows to groups, as `qda` returns it. Each group is taken to be normal.

    Fitted to a DataFrame, vectors and matrices are Series and DataFrames. Per-row fields line up with the input.

    Attributes
    ----------
    method : str
        The method's name, for people to read.
    options : dict
        The keywords that made it, as plain values. A `method` that was a function is given by its name.
    classes : pandas.Index
        The labels of the g groups, in the order of every field.
    prior, counts : ndarray of shape (g,)
        Each group's prior probability, and its number of complete rows.
    center : ndarray of shape (g, p)
        Each group's location.
    covariance : ndarray of shape (g, p, p)
        Each group's scatter matrix.
    used, outliers : ndarray of bool, shape (n,)
        The rows that are complete and have a group; and those that the robust fits flag in their own groups.
    fits : GroupFits
        The robust fits inside, and the columns and groups that they left out.
    departures : tuple of Departure
        Each way in which the rule is not R's.
    notes : tuple of str
        Anything else that is unusual about it.
    columns, index : pandas.Index or None
        The labels of the input.
    distances : ndarray of shape (n, g)
        Each row's squared Mahalanobis distance from each group.
    metrics
        Internal: measures new rows as `distances` were measured.
    """

    method: str
    options: dict[str, Any]
    classes: Any
    prior: Vector = field("_class_labels")
    counts: Positions = field("_class_labels")
    center: Matrix = field("_class_labels", "columns")
    covariance: Matrix = field()
    used: Flags = field("index")
    outliers: Flags = field("index")
    fits: GroupFits
    departures: tuple[Departure, ...]
    notes: tuple[str, ...]
    columns: Labels
    index: Labels
    distances: Matrix = field("index", "_class_labels")
    metrics: tuple[Metric, ...]

    @property
    def _class_labels(self) -> Labels:
        return None if self.columns is None else self.classes

    def posterior(self, X: ArrayLike | None = None) -> Matrix:
        """Give each row's probability of belonging to each group.

        Parameters
        ----------
        X : array_like of shape (m, p), optional
            New rows; by default the fitted ones. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m, g)
            Each row sums to 1. An incomplete row is NaN.
        """
        logarithms, index = self._log_posterior(X)
        return with_labels(np.exp(logarithms), index, self.classes)

    def predict(self, X: ArrayLike | None = None) -> np.ndarray:
        """Assign each row to its most probable group.

        Parameters
        ----------
        X : array_like of shape (m, p), optional
            New rows; by default the fitted ones. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m,)
            The groups' labels, and None for an incomplete row.
        """
        logarithms, index = self._log_posterior(X)
        labels = self.classes.to_numpy()[logarithms.argmax(axis=1)]
        if (is_missing := np.isnan(logarithms[:, 0])).any():
            labels = np.where(is_missing, np.array(None), labels.astype(object))
        return with_labels(labels, index)

    def confusion(self, X: ArrayLike | None = None, groups: Any = None) -> Any:
        """Count the rows by their actual and their predicted group.

        Parameters
        ----------
        X, groups : optional
            New rows and their groups. By default the fitted rows are counted, which understates the errors.

        Returns
        -------
        pandas.DataFrame of shape (g, g)
            A row for each actual group. Rows that are incomplete or have no group are left out.
        """
        import pandas as pd

        if (X is None) != (groups is None):
            raise InputError("give both the rows and their groups, or neither")
        if X is None:
            actual = np.full(len(self.used), -1)
            actual[stored(self, "used")] = self.fits.codes
        else:
            X, labels = labels_for(X, groups)
            actual = self.classes.get_indexer(labels)
            if len(unknown := labels[(actual < 0) & labels.notna()]):
                raise InputError(f"there is no group {unknown.tolist()[0]!r} among the fitted {self.classes.tolist()}")
        logarithms, size = self._log_posterior(X)[0], len(self.classes)
        if len(actual) != len(logarithms):
            raise InputError(f"the data have {len(logarithms)} rows, but groups has {len(actual)} labels")
        cells = (actual * size + logarithms.argmax(axis=1))[(actual >= 0) & ~np.isnan(logarithms[:, 0])]
        counts = np.bincount(cells, minlength=size**2).reshape(size, size)
        return pd.DataFrame(counts, self.classes.rename("actual"), self.classes.rename("predicted"))

    def _log_posterior(self, X: ArrayLike | None) -> tuple[Matrix, Labels]:
        if X is None:
            distances, index = stored(self, "distances"), self.index
        else:
            sample = as_new_rows(X, self.center.shape[1], self.columns)
            distances, index = sample.spread(distances_from(self.metrics, sample.values), np.nan), sample.index
        log_spreads = np.array([np.log(metric.unit).sum() for metric in self.metrics])
        with np.errstate(divide="ignore"):  # a prior may be zero
            scores = np.log(stored(self, "prior")) - log_spreads - distances / 2
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)), index

    def summary(self) -> str:
        """Describe the rule in a few lines and its tables."""
        heading, lines, tables = self._account()
        return "\n".join([heading, *lines, *(f"\n{caption}\n{table(*content)}" for caption, content in tables.items())])

    def _repr_html_(self) -> str:
        return as_html(*self._account())

    def _account(self) -> tuple[str, list[str], dict[str, Table]]:
        confusion, (size, p) = self.confusion(), self.center.shape
        n, dropped = np.count_nonzero(self.used), np.count_nonzero(~self.used)
        errors = n - np.trace(confusion)
        lines = [f"Misclassified: {errors} of the fitted rows ({errors / n:.1%}); expect more among new ones"]
        lines += [f"Outliers in their own groups: {np.count_nonzero(self.outliers)}"] if self.outliers.any() else []
        lines += [f"Rows left out for a missing value or group: {dropped}"] if dropped else []
        lines += [*map(str, self.departures), *(f"Note: {note}" for note in self.notes)]
        tables: dict[str, Table] = {
            "Prior": ([self.prior], ["Probability"], self.classes),
            "Centres": (self.center, self.classes, self.columns),
            "Confusion": (confusion, confusion.index, confusion.columns),
        }
        return f"{self.method}: n = {n}, p = {p}, {size} groups", lines, tables


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearDiscriminant(Discriminant):
    """What `lda` returns. It has the fields of `Discriminant`.

    Attributes
    ----------
    covariance : ndarray of shape (p, p)
        The scatter matrix that the groups share.
    coefficients, intercepts : ndarray of shape (g, p) and (g,)
        A row x goes to the group with the largest ``coefficients @ x + intercepts``. R calls them ``ldf`` and
        ``ldfconst``. A redundant column has zeros.
    """

    covariance: Matrix = field("columns", "columns")

    @property
    def coefficients(self) -> Matrix:
        metric, centers = self.metrics[0], stored(self, "center")
        columns = slice(None) if metric.fitted is None else metric.fitted
        inverse, coefficients = np.linalg.inv(metric.coefficients), np.zeros(centers.shape)
        coefficients[:, columns] = centers[:, columns] / metric.unit @ inverse @ inverse.T / metric.unit
        return with_labels(coefficients, self._class_labels, self.columns)

    @property
    def intercepts(self) -> Vector:
        with np.errstate(divide="ignore"):
            return np.log(self.prior) - (self.coefficients * self.center).sum(axis=1) / 2


def distances_from(metrics: tuple[Metric, ...], values: Matrix) -> Matrix:
    """Each row's squared distance from each group."""
    return np.array([metric.distances_of(values) for metric in metrics]).T
