"""What a principal component analysis returns."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure, Rule, rules_for
from py_estimators.core.errors import ExactFitWarning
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
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.storage import Storable
from py_estimators.decomposition.eigen import component_names
from py_estimators.decomposition.flags import Cutoffs, Gauge, HeldOutTest, Refusal
from py_estimators.decomposition.options import Options
from py_estimators.decomposition.rotation import rotations_of
from py_estimators.decomposition.subspace import Distances, Subspace, orthogonal_cutoff
from py_estimators.kernels.buffers import Doubles

_EXACT_FIT = "exact fit"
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

    For a DataFrame, arrays are Series and DataFrames. A row with NaN or Inf keeps its place, with NaN for its scores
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
        Whether a row is complete.
    k : int
        The number of components.
    index : pandas.Index or None
        The rows' labels.
    """

    scores: Matrix = field("index", "component_names")
    rotated_scores: Matrix | None = field("index", "component_names", default=None)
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
        return as_html(heading, lines, self._tables())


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
    loadings: Matrix = field("columns", "component_names")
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

    def project(self, X: ArrayLike) -> Projection:
        """Score new rows by the fitted components, and flag them as `outlier_test` does at a level of 1 - `quantile`.

        After a fit with `as_r`, R's cut-offs flag them.

        Parameters
        ----------
        X : array-like of shape (m, p)
            The rows. Labelled columns are matched by name.

        Returns
        -------
        Projection
        """
        sample = as_new_rows(X, len(self.center), self.columns)
        subspace = self._subspace()
        fields = _per_row(sample, subspace, subspace.measure(sample.values), self.rotation_matrix)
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
            An incomplete row is NaN. A tied column has no part, but for an infinite one if its value is wild.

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
        sample = as_new_rows(X, len(self.center), self.columns)
        gauge, cutoffs, _ = self._flagging()
        parts = sample.spread(gauge.contributions(sample.values, cutoffs), np.nan)
        return with_labels(parts, sample.index, self.columns)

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
        return Gauge(self._subspace()), (self.score_cutoff, self.orthogonal_cutoff), None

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
        return _flags_by(sample, distances, cutoffs, set_aside) | dict(zip(_TESTED, tested, strict=True))

    def summary(self) -> str:
        """Describe the fit, with tables of the eigenvalues and the loadings."""
        tables = [f"{caption}\n{table(*parts)}" for caption, parts in self._tables().items()]
        return "\n\n".join(["\n".join(self._lines()), *tables])

    def _lines(self) -> list[str]:
        heading, *lines = super()._lines()
        return [
            f"{self.method}: {heading}",
            *lines,
            *map(str, self.departures),
            *(f"Note: {note}" for note in self.notes),
        ]

    def _tables(self) -> dict[str, Table]:
        shares, names = self.explained_variance_ratio, self.component_names
        importance = {"Eigenvalue": self.eigenvalues}
        if not np.isnan(shares[0]):
            importance |= {"Share": shares, "Cumulative": shares.cumsum()}
        return {
            "Components": (list(importance.values()), list(importance), names),
            "Loadings": (self.loadings, self.columns, names),
        }


def as_result(
    sample: Sample,
    subspace: Subspace,
    spectrum: Doubles,
    options: Options,
    own_options: Mapping[str, object] | None = None,
    *,
    robust: bool = True,
    whole_spectrum: bool = True,
    notes: tuple[str, ...] = (),
    departures: tuple[Departure, ...] = (),
    aside: Flags | None = None,
    **fields: Any,
) -> PCAResult:
    """Measure the rows against a fitted subspace, set the cut-offs, and rotate the loadings.

    The rows that were set `aside` have no part in the cut-offs, and are outliers even if no component shows it.
    """
    (n, p), k = sample.values.shape, len(subspace.eigenvalues)
    distances = subspace.measure(sample.values)
    cutoff = subspace.resolution
    if k >= len(spectrum) or spectrum[k] > 0:  # with no variance left out, any row off the subspace is an outlier
        fitted = distances.orthogonal if aside is None else distances.orthogonal[~aside]
        cutoff = max(orthogonal_cutoff(fitted, options.quantile, robust), cutoff)
    cutoffs = chi2_quantile(k, options.quantile) ** 0.5, cutoff
    inside = np.count_nonzero(distances.orthogonal <= subspace.resolution)
    if k < p and inside > max(n / 2, k + 1):
        fact = f"{inside} of the {n} rows lie in the subspace of the {k} components"
        has_warned = any(departure.rule in (Rule.TIED_COLUMNS, Rule.RELATIONS) for departure in departures)
        if inside < n and not has_warned and not any(_EXACT_FIT in note for note in notes):
            warn(f"Exact fit: {fact}. The others count as outliers.", ExactFitWarning)
        notes += (f"{_EXACT_FIT}: {fact}",)
    loadings, rotation = subspace.components * np.sqrt(subspace.eigenvalues), None
    if options.rotation:
        rotation, of_rotation = _rotation(loadings, options)
        departures += of_rotation
        loadings = loadings @ rotation
    if aside is not None:
        fields["set_aside"] = sample.positions(aside)
    flags = _flags_by(sample, distances[1:], cutoffs, None if aside is None else fields["set_aside"])
    return PCAResult._of(
        _per_row(sample, subspace, distances, rotation) | flags | vars(subspace),
        all_eigenvalues=spectrum,
        explained_variance_ratio=spectrum[:k] / (spectrum.sum() if whole_spectrum else np.nan),
        loadings=loadings,
        rotation_matrix=rotation,
        notes=notes,
        departures=departures,
        options={**options.keywords(), **(own_options or {})},
        columns=sample.columns,
        **fields,
    )


def _rotation(loadings: Doubles, options: Options) -> tuple[Doubles, tuple[Departure, ...]]:
    """The rotation matrix, and the record of it if R's iteration would have stopped elsewhere."""
    assert options.rotation
    if Rule.FINISHED_ROTATION not in options.rules:
        return rotations_of(loadings, options.rotation, finishes=False), ()
    rotation = rotations_of(loadings, options.rotation)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        is_rs = np.array_equal(rotation, rotations_of(loadings, options.rotation, finishes=False))
    text = f"R's {options.rotation} stops short of its optimum here, and this one goes on"
    return rotation, () if is_rs else (Departure(Rule.FINISHED_ROTATION, text),)


def notes_of(estimate: CorrelationEstimate) -> tuple[str, ...]:
    """What a PCA passes on from the covariance estimate that it rests on."""
    if (exact_fit := getattr(estimate, "exact_fit", None)) is None:
        return tuple(estimate.notes)
    return (f"the {estimate.method} estimate is an {_EXACT_FIT}: {exact_fit}", *estimate.notes)


def _flags_by(sample: Sample, distances: Any, cutoffs: Cutoffs, set_aside: Positions | None) -> dict[str, Any]:
    """The flags and cut-offs of a `Projection`, from the score distances and the orthogonal ones."""
    outliers = sample.spread((distances[0] > cutoffs[0]) | (distances[1] > cutoffs[1]), False)
    if set_aside is not None:
        outliers[set_aside] = True
    return {"outliers": outliers, "score_cutoff": cutoffs[0], "orthogonal_cutoff": cutoffs[1]}


def _per_row(sample: Sample, subspace: Subspace, distances: Distances, rotation: Doubles | None) -> dict[str, Any]:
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
