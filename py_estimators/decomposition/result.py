"""What a principal component analysis returns."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure, Rule, rules_for
from py_estimators.core.estimate import CorrelationEstimate
from py_estimators.core.inputs import Sample, as_new_rows, warn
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
from py_estimators.core.notebook import Table, as_html
from py_estimators.core.storage import Storable
from py_estimators.decomposition.eigen import component_names
from py_estimators.decomposition.flags import Cutoffs, Gauge, HeldOutTest, Refusal
from py_estimators.decomposition.incomplete import stand_ins
from py_estimators.decomposition.rotation import component_correlations
from py_estimators.decomposition.subspace import Distances, Subspace
from py_estimators.kernels.buffers import Doubles

_MOST_SHOWN, MOST_SHOWN_ROTATED = 200, 10_000  # loadings in a summary that is not cut
_TESTED = ("tested_score_distances", "tested_orthogonal_distances")
_OF_FLAGS = ("outliers", "score_cutoff", "orthogonal_cutoff", *_TESTED)


class _Shared:
    """Several fields from one computation, which is made for the first that is read and then lets go of its inputs."""

    def __init__(self, compute: Callable[[], dict[str, Any]]) -> None:
        self.fields = compute

    def get(self, name: str) -> Any:
        return stored(self, "fields")[name]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Projection(Result):
    """Rows in the space of the components.

    For a DataFrame, arrays are Series and DataFrames. A row that was left out keeps its place, with NaN for its scores
    and distances.

    Attributes
    ----------
    scores : ndarray of shape (n, k)
        The coordinates of the centred, scaled rows along the components.
    rotated_scores : ndarray of shape (n, k) or None
        The scores that go with rotated loadings, with unit variance: ``rotated_scores @ loadings.T`` equals
        ``scores @ components.T``. None without a rotation.
    score_distances : ndarray of shape (n,)
        Mahalanobis distances within the subspace, not squared.
    orthogonal_distances : ndarray of shape (n,)
        Euclidean distances from the subspace.
    tested_score_distances, tested_orthogonal_distances : ndarray of shape (n,) or None
        The distances that calibrated cut-offs apply to. They leave out tied columns and allow for the fit's error, and
        a fitted row's come from a fit without it. None where the cut-offs are R's, which apply to the two above.
    score_cutoff, orthogonal_cutoff : float
        The largest distances of a regular row. Calibrated ones take ten more fits, made when first needed.
    outliers : ndarray of bool, shape (n,)
        Whether a row is beyond either cut-off.
    used : ndarray of bool, shape (n,)
        Whether a row was measured: a fitted one if it is complete or `missing="use"`, a new one if it has any value.
    k : int
        The number of components.
    index : pandas.Index or None
        The rows' labels.
    """

    scores: Matrix = field("index", "component_names")
    rotated_scores: Matrix | None = field("index", "loading_names", default=None)
    score_distances: Vector = field("index")
    orthogonal_distances: Vector = field("index")
    tested_score_distances: Vector | None = field("index", default=None)
    tested_orthogonal_distances: Vector | None = field("index", default=None)
    score_cutoff: float = field()
    orthogonal_cutoff: float = field()
    outliers: Flags = field("index")
    used: Flags = field("index")
    k: int
    index: Labels = None

    @property
    def component_names(self) -> list[str]:
        """The labels PC1, PC2 and so on."""
        return component_names(self.k)

    @property
    def loading_names(self) -> list[str]:
        """The labels of the loadings: RC1, RC2 and so on if they are rotated, and otherwise `component_names`."""
        return component_names(self.k, rotated=stored(self, "rotated_scores") is not None)

    def summary(self) -> str:
        """Count the rows, the components and the outliers."""
        return "\n".join(self._lines())

    def _lines(self) -> list[str]:
        rows, outliers = np.count_nonzero(self.used), np.count_nonzero(self.outliers)
        lines = [f"{rows} rows on {self.k} components, {outliers} of them outliers"]
        if dropped := len(self.used) - rows:
            lines.append(f"Rows left out for NaN or Inf: {dropped}")
        return lines

    def _tables(self) -> dict[str, Table]:
        rows = np.column_stack([self.scores, self.score_distances, self.orthogonal_distances, self.outliers])
        return {"Rows": (rows, self.index, [*self.component_names, "Score distance", "Orthogonal distance", "Outlier"])}

    def _repr_html_(self) -> str:
        heading, *lines = self._lines()
        return as_html(heading, lines, self._tables(), whole=self._is_shown_whole())

    def _is_shown_whole(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PCAResult(Projection, Storable):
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
        Each component's share of the sum of `all_eigenvalues`, by its entry there. NaN if that sum is unknown.
    loadings : ndarray of shape (p, k)
        The components times the roots of their eigenvalues, rotated if that was asked for.
    rotation_matrix : ndarray of shape (k, k) or None
        What the unrotated loadings were multiplied by.
    complement : ndarray of shape (p, p - k) or None
        The axes that complete the components to a basis, if the method finds them.
    resolution : float
        An orthogonal distance up to this is rounding error, and is given as zero.
    h : int or None
        The size of the subset that the fit rests on, if it has one.
    set_aside : ndarray of int or None
        The positions of a group of outliers that R's fit accepts, and that this one was made without.
    departures : tuple of Departure
        Each way in which the result is not R's.
    notes : tuple of str
        What a reader should know about this fit, such as an exact fit.
    estimate : Estimate or None
        The covariance estimate that was decomposed, if there was one.
    held_out : object
        Internal: the calibrated test.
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
    loadings: Matrix = field("columns", "loading_names")
    rotation_matrix: Matrix | None = field()
    complement: Matrix | None = field()
    resolution: float = 0.0
    h: int | None = None
    set_aside: Positions | None = field(default=None)
    departures: tuple[Departure, ...] = ()
    notes: tuple[str, ...] = ()
    estimate: CorrelationEstimate | None = None
    held_out: HeldOutTest | Refusal | None = field(default=None)
    method: str
    estimator: str
    options: dict[str, Any]
    columns: Labels = None

    @property
    def component_correlations(self) -> Matrix | None:
        """The correlations of the rotated components, of shape (k, k): GPArotation's `Phi`. None without a rotation."""
        if self.rotation_matrix is None:
            return None
        names = None if self.columns is None else self.loading_names
        return with_labels(component_correlations(self.rotation_matrix), names, names)

    @property
    def rotated_variance_ratio(self) -> Vector | None:
        """Each rotated component's share of the variance, of shape (k,). None without a rotation.

        They divide the total of `explained_variance_ratio` in proportion to the sums of squared loadings or, for
        correlated components, to the sums of pattern times structure loadings.
        """
        if self.rotation_matrix is None:
            return None
        return self._rotated_variances() / self.eigenvalues.sum() * self.explained_variance_ratio.sum()

    def _rotated_variances(self) -> Vector:
        loadings = stored(self, "loadings")
        return (loadings * (loadings @ np.asarray(self.component_correlations))).sum(axis=0)

    def project(self, X: ArrayLike) -> Projection:
        """Score new rows by the fitted components, and flag them as `outlier_test` does at a level of 1 - `quantile`.

        After a fit with `as_r`, R's cut-offs flag them. An incomplete row is measured in its observed cells.

        Parameters
        ----------
        X : array-like of shape (m, p)
            The rows. Labelled columns are matched by name.

        Returns
        -------
        Projection
        """
        sample = self._new_rows(X)
        subspace = self._subspace()
        rows = sample.values if sample.is_complete else stand_ins(subspace, sample.values, self._typical_distance())
        fields = per_row(sample, subspace, subspace.measure(rows), self.rotation_matrix)
        kept = Sample(sample.values.copy(), sample.used)  # the flags may be read after the caller has changed X
        return Projection(**fields, **self._calibrated_flags(kept))

    def contributions(self, X: ArrayLike) -> Matrix:
        """Split among the columns how far out each row is.

        That is the sum of its two squared distances, each divided by its squared cut-off as in `project`. A column's
        part is its squared residual from the subspace, plus its Shapley value in the squared score distance.

        Parameters
        ----------
        X : array-like of shape (m, p)
            Fitted or new rows. Labelled columns are matched by name.

        Returns
        -------
        ndarray of shape (m, p)
            A missing cell has no part. Nor has a tied column, but for an infinite one if its value is wild.

        References
        ----------
        Yue and Qin (2001), Industrial & Engineering Chemistry Research 40, 4403-4414.

        Examples
        --------
        >>> from py_estimators import robpca
        >>> X = np.random.default_rng(0).normal(size=(40, 100))
        >>> X[0, 7] = 30
        >>> int(robpca(X, k=2).contributions(X)[0].argmax())
        7
        """
        sample = self._new_rows(X)
        gauge, cutoffs, _ = self._flagging()
        parts = sample.spread(gauge.contributions(sample.values, cutoffs), np.nan)
        return with_labels(parts, sample.index, self.columns)

    def _new_rows(self, X: ArrayLike) -> Sample:
        return as_new_rows(X, len(self.center), self.columns, keep_incomplete=True)

    def _typical_distance(self) -> float:
        return float(np.nanmedian(stored(self, "orthogonal_distances")))

    def _subspace(self) -> Subspace:
        return Subspace(**{each.name: stored(self, each.name) for each in dataclasses.fields(Subspace)})

    def _flagging(self) -> tuple[Gauge, Cutoffs, HeldOutTest | None]:
        """How rows are measured, their cut-offs, and the test from which those come unless they are R's."""
        test = self.held_out if Rule.CALIBRATED_FLAGS in rules_for(self.options.get("as_r", False)) else None
        if isinstance(test, HeldOutTest):
            return test.gauge, test.cutoffs(1 - self.options["quantile"]), test
        if test:
            warn(
                f"The cut-offs are R's, which flag too many rows. They cannot be calibrated: {test.reason}.",
                UserWarning,
            )
        gauge = Gauge(self._subspace(), typical=self._typical_distance())
        return gauge, (self.score_cutoff, self.orthogonal_cutoff), None

    def _calibrated_flags(self, new: Sample | None) -> dict[str, Any]:
        """The flags of new rows or of the fitted ones, with their cut-offs, as fields that are worked out when read."""
        shared = _Shared(functools.partial(self._flags, new))
        return {name: functools.partial(shared.get, name) for name in _OF_FLAGS}

    def _flags(self, new: Sample | None) -> dict[str, Any]:
        gauge, cutoffs, test = self._flagging()
        if new:
            sample, distances, set_aside = new, gauge.distances(new.values), None
        elif test:
            sample, distances, set_aside = Sample(np.empty(0), stored(self, "used")), test.distances, self.set_aside
        else:
            return {name: stored(self, name) for name in _OF_FLAGS}
        tested = [sample.spread(each, np.nan) if test else None for each in distances]
        return flags_by(sample, distances, cutoffs, set_aside) | dict(zip(_TESTED, tested, strict=True))

    def summary(self) -> str:
        """Describe the fit, with tables of the eigenvalues and the loadings."""
        tables = [
            f"{caption}\n{table(*parts, whole=self._is_shown_whole())}" for caption, parts in self._tables().items()
        ]
        return "\n\n".join(["\n".join(self._lines()), *tables])

    def _is_shown_whole(self) -> bool:
        """Rotated loadings are there to be read, so only those of very wide data are cut."""
        return stored(self, "loadings").size <= (_MOST_SHOWN if self.rotation_matrix is None else MOST_SHOWN_ROTATED)

    def _lines(self) -> list[str]:
        heading, *lines = super()._lines()
        return [
            f"{self.method}: {heading}",
            *lines,
            *map(str, self.departures),
            *(f"Note: {note}" for note in self.notes),
        ]

    def _tables(self) -> dict[str, Table]:
        unrotated = _importance("Eigenvalue", self.eigenvalues, self.explained_variance_ratio, self.component_names)
        names, shares = self.loading_names, self.rotated_variance_ratio
        if shares is None:
            return {"Components": unrotated, "Loadings": (self.loadings, self.columns, names)}
        rotation = self.options["rotation"]
        tables = {
            "Components before rotation": unrotated,
            f"Components after {rotation}": _importance("Variance", self._rotated_variances(), shares, names),
            f"Loadings after {rotation}": (self.loadings, self.columns, names),
        }
        if rotation != "varimax":
            tables["Correlations of the components"] = (np.asarray(self.component_correlations), names, names)
        return tables


def _importance(kind: str, variances: Vector, shares: Vector, names: list[str]) -> Table:
    rows = {kind: variances}
    if not np.isnan(shares[0]):
        rows |= {"Share": shares, "Cumulative": shares.cumsum()}
    return list(rows.values()), list(rows), names


def flags_by(sample: Sample, distances: Any, cutoffs: Cutoffs, set_aside: Positions | None) -> dict[str, Any]:
    """The flags and cut-offs of a `Projection`, from the score distances and the orthogonal ones."""
    outliers = sample.spread((distances[0] > cutoffs[0]) | (distances[1] > cutoffs[1]), False)
    if set_aside is not None:
        outliers[set_aside] = True
    return {"outliers": outliers, "score_cutoff": cutoffs[0], "orthogonal_cutoff": cutoffs[1]}


def per_row(sample: Sample, subspace: Subspace, distances: Distances, rotation: Doubles | None) -> dict[str, Any]:
    """The fields of a `Projection` but for its flags, lined up with the input."""
    scores, within, orthogonal = distances
    orthogonal = np.where(orthogonal > subspace.resolution, orthogonal, 0.0)
    fields = {
        "scores": sample.spread(scores, np.nan),
        "score_distances": sample.spread(within, np.nan),
        "orthogonal_distances": sample.spread(orthogonal, np.nan),
        "used": sample.used,
        "k": scores.shape[1],
        "index": sample.index,
    }
    if rotation is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            rotated = scores / np.sqrt(subspace.eigenvalues) @ np.linalg.inv(rotation).T
        fields["rotated_scores"] = sample.spread(rotated, np.nan)
    return fields
