"""What a principal component analysis returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.estimate import Estimate
from py_estimators.core.inputs import Sample, as_new_rows
from py_estimators.core.labels import Flags, Labels, Matrix, Result, Vector, field, table
from py_estimators.decomposition.eigen import component_names
from py_estimators.decomposition.subspace import Distances, Subspace


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Projection(Result):
    """Rows in the space of the components.

    For a DataFrame, arrays are Series and DataFrames. A row with NaN or Inf keeps its place, with NaN for its scores
    and distances.

    Attributes
    ----------
    scores : ndarray of shape (n, k)
        The coordinates of the centred, scaled rows along the components.
    score_distances : ndarray of shape (n,)
        Mahalanobis distances within the subspace, not squared.
    orthogonal_distances : ndarray of shape (n,)
        Euclidean distances from the subspace.
    score_cutoff, orthogonal_cutoff : float
        The largest distances of a regular row.
    outliers : ndarray of bool, shape (n,)
        Whether a row is beyond either cut-off.
    used : ndarray of bool, shape (n,)
        Whether a row is complete.
    k : int
        The number of components.
    index : pandas.Index or None
        The rows' labels.
    """

    scores: Matrix = field("index", "component_names")
    score_distances: Vector = field("index")
    orthogonal_distances: Vector = field("index")
    score_cutoff: float
    orthogonal_cutoff: float
    outliers: Flags = field("index")
    used: Flags = field("index")
    k: int
    index: Labels = None

    @property
    def component_names(self) -> list[str]:
        """The labels PC1, PC2 and so on."""
        return component_names(self.k)

    def summary(self) -> str:
        """Count the rows, the components and the outliers."""
        rows, outliers = np.count_nonzero(self.used), np.count_nonzero(self.outliers)
        return f"{rows} rows on {self.k} components, {outliers} of them outliers"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PCAResult(Projection):
    """Principal components, with every attribute of the fitted rows' `Projection` on them.

    Attributes
    ----------
    center, scale : ndarray of shape (p,)
        What is subtracted from the columns, and what they are then divided by.
    components : ndarray of shape (p, k)
        Orthonormal columns, each with its largest entry positive. R calls these the loadings.
    eigenvalues : ndarray of shape (k,)
        The variance along each component, from the largest down.
    all_eigenvalues : ndarray
        The spectrum before it was cut to k components.
    explained_variance_ratio : ndarray of shape (k,)
        Each component's share of the total variance.
    loadings : ndarray of shape (p, k)
        The components times the roots of their eigenvalues, rotated if that was asked for.
    complement : ndarray of shape (p, p - k) or None
        The axes that complete the components to a basis, if the method finds them.
    estimate : Estimate or None
        The covariance estimate that was decomposed, if there was one.
    method : str
        The method's name, for display.
    estimator : str
        The name of the function that made this result.
    options : dict
        The keywords that it was given. Those of a covariance estimator are in `estimate`.
    columns : pandas.Index or None
        The columns' labels.
    """

    center: Vector = field("columns")
    scale: Vector = field("columns")
    components: Matrix = field("columns", "component_names")
    eigenvalues: Vector = field()
    all_eigenvalues: Vector = field()
    explained_variance_ratio: Vector = field()
    loadings: Matrix = field("columns", "component_names")
    complement: Matrix | None = field()
    estimate: Estimate | None = None
    method: str
    estimator: str
    options: dict[str, object]
    columns: Labels = None

    def project(self, X: ArrayLike) -> Projection:
        """Score new rows by the fitted components and cut-offs.

        Parameters
        ----------
        X : array-like of shape (m, p)
            The rows. Labelled columns are matched by name.

        Returns
        -------
        Projection
        """
        sample = as_new_rows(X, len(self.center), self.columns)
        center, scale, components = map(np.asarray, (self.center, self.scale, self.components))
        distances = Subspace(center, scale, components, self.eigenvalues, self.complement).measure(sample.values)
        return Projection(**per_row(sample, distances, self.score_cutoff, self.orthogonal_cutoff))

    def summary(self) -> str:
        """Describe the fit, with tables of the eigenvalues and the loadings."""
        shares, names = self.explained_variance_ratio, self.component_names
        importance = table([self.eigenvalues, shares, shares.cumsum()], ["Eigenvalue", "Share", "Cumulative"], names)
        loadings = table(self.loadings, self.columns, names)
        return f"{self.method}: {super().summary()}\n\n{importance}\n\nLoadings\n{loadings}"


def per_row(sample: Sample, distances: Distances, score_cutoff: float, orthogonal_cutoff: float) -> dict[str, Any]:
    """The fields of a `Projection`, lined up with the input."""
    outliers = (distances.within > score_cutoff) | (distances.orthogonal > orthogonal_cutoff)
    return {
        "scores": sample.spread(distances.scores, np.nan),
        "score_distances": sample.spread(distances.within, np.nan),
        "orthogonal_distances": sample.spread(distances.orthogonal, np.nan),
        "score_cutoff": score_cutoff,
        "orthogonal_cutoff": orthogonal_cutoff,
        "outliers": sample.spread(outliers, False),
        "used": sample.used,
        "k": distances.scores.shape[1],
        "index": sample.index,
    }
