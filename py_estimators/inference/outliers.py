"""The calibrated test for outliers."""

from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from py_estimators.batch import Batch, apply_to_each
from py_estimators.core.errors import InputError, check_choice, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import Flags, Labels, Result, Vector, field, table
from py_estimators.core.notebook import Table, as_html
from py_estimators.decomposition.result import PCAResult
from py_estimators.inference.calibration import calibrate
from py_estimators.inference.components import HELD_OUT, combined_distances
from py_estimators.inference.simulation import tested_distances

CONTROLS = {"row": "for each row", "family": "for any false alarm", "fdr": "for the false discovery rate"}
_LISTED = 10
_BORDER = (1e-4, 0.025)  # in p-values
_CROWDED, _PLAIN = 2, 0.01  # it must hold twice its share, by a binomial test at this level
_NOT_NORMAL = (
    "These data are plainly not normal: too many rows lie just beyond the cut-off, so many of the flags are false. "
    "find_outliers allows for skew and heavy tails."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OutlierTest(Result):
    """The result of `outlier_test`. For a DataFrame, the per-row fields are Series.

    Attributes
    ----------
    p_values : ndarray of shape (m,)
        The chance that a regular row lies at least as far out, not adjusted for the number of rows.
        It is NaN for a row that was left out, and 0 for a row off the hyperplane of an exact fit.
    outliers : ndarray of bool, shape (m,)
        The rows that the test rejects.
    distances : ndarray of shape (m,)
        The squared distances that were tested: the fit's own, but `deleted_distances` for an MRCD with p ≥ h.
        For a PCA, its two distances are combined into one that is χ² with two degrees of freedom.
    cutoff : float
        The squared distance from which a row is rejected.
    level : float
        The error rate that was asked for.
    control : {"row", "family", "fdr"}
        Which error rate that is.
    calibration : {"exact", "asymptotic", "simulated", "held-out", "empirical"}
        Where the distribution of the distances came from.
    method : str
        The name of the estimate's method.
    notes : tuple of str
        What a reader should know, such as that the data are plainly not normal.
    index : pandas.Index or None
        The rows' labels.
    """

    p_values: Vector = field("index")
    outliers: Flags = field("index")
    distances: Vector = field("index")
    cutoff: float
    level: float
    control: str
    calibration: str
    method: str
    notes: tuple[str, ...] = ()
    index: Labels = None

    def summary(self) -> str:
        """Count the outliers, and list the furthest."""
        parts = [self._heading(), *self._lines()]
        for caption, furthest in self._tables().items():
            parts += ["", caption, table(*furthest)]
        return "\n".join(parts)

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self._lines(), self._tables())

    def _heading(self) -> str:
        tested = np.count_nonzero(~np.isnan(self.p_values))
        return f"Outlier test on {self.method}: {np.count_nonzero(self.outliers)} of {tested} rows are outliers"

    def _lines(self) -> list[str]:
        level = f"Level {self.level:g} {CONTROLS[self.control]}"
        return [f"{level}; the {self.calibration} cut-off is a squared distance of {self.cutoff:.4g}", *self.notes]

    def _tables(self) -> dict[str, Table]:
        flagged, distances = np.flatnonzero(self.outliers), np.asarray(self.distances)
        if not len(flagged):
            return {}
        rows = flagged[np.argsort(-distances[flagged], kind="stable")[:_LISTED]]
        values = np.column_stack([distances[rows], np.asarray(self.p_values)[rows]])
        labels = rows if self.index is None else self.index[rows]
        return {"The furthest outliers": (values, labels, ["Squared distance", "p-value"])}


@overload
def outlier_test(
    fit: Estimate | PCAResult, new: ArrayLike | None = ..., *, level: float = ..., control: str = ...
) -> OutlierTest: ...
@overload
def outlier_test(
    fit: Batch[Any], new: ArrayLike | None = ..., *, level: float = ..., control: str = ...
) -> Batch[OutlierTest]: ...
def outlier_test(
    fit: Estimate | PCAResult | Batch[Any], new: ArrayLike | None = None, *, level: float = 0.025, control: str = "row"
) -> OutlierTest | Batch[OutlierTest]:
    """Test which rows are outliers, at a level that holds for this estimator and this size of sample.

    The χ² cut-off behind `Estimate.outliers` flags far too many regular rows unless the sample is large. This test
    compares each squared distance with those that the same estimator, with the same options, gives in normal samples
    of the same size. They are simulated from a fixed seed when first needed, and kept until Python exits. Pearson's
    estimate has exact distributions, and large samples need no simulation. A PCA's rows are compared with each other,
    each measured against a fit without it.

    Parameters
    ----------
    fit : Estimate, PCAResult or Batch
        The result of a covariance estimator or of a PCA. A batch of them gives a batch of tests, each with its own
        error rate, and with the same `new` rows.
    new : array_like of shape (m, p), optional
        Rows that were not among the fitted ones. By default the fitted rows are tested.
    level : float, default 0.025
        The error rate to keep to.
    control : {"row", "family", "fdr"}, default "row"
        Which error rate: the chance that a given regular row is flagged, the chance that any regular row is (Holm's
        method), or the expected share of regular rows among the flagged ones (Benjamini and Hochberg's).

    Returns
    -------
    OutlierTest
        With `p_values` and `outliers`, one for each row.

    Notes
    -----
    A regular row is one from the same normal population as the majority. Heavy tails and skewness give more alarms:
    `find_outliers` allows for them.

    References
    ----------
    Hardin, J. and Rocke, D. M. (2005). The distribution of robust distances. Journal of Computational and Graphical
    Statistics 14, 928-946.

    Cerioli, A. (2010). Multivariate outlier detection with high-breakdown estimators. Journal of the American
    Statistical Association 105, 147-156.

    Examples
    --------
    >>> import numpy as np
    >>> from py_estimators import mcd
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:3] += 8
    >>> np.flatnonzero(outlier_test(mcd(X), control="family").outliers)
    array([0, 1, 2])
    """
    if isinstance(fit, Batch):
        return apply_to_each(lambda each: outlier_test(each, new, level=level, control=control), fit)
    if not isinstance(fit, Estimate | PCAResult):
        raise InputError(f"fit must be the result of an estimator such as mcd or robpca, not {type(fit).__name__}")
    level = check_number("level", level, 0, 1, ends=False)
    check_choice("control", control, CONTROLS)
    if isinstance(fit, PCAResult):
        labelled, calibration, distribution = combined_distances(fit, new), HELD_OUT, HELD_OUT.new
    elif new is None:
        labelled, calibration = tested_distances(fit), calibrate(fit)
        distribution = calibration.fitted
    else:
        labelled, calibration = fit.mahalanobis(new), calibrate(fit)
        distribution = calibration.new
    distances = np.asarray(labelled)
    p_values = distribution.survival(distances)
    threshold = threshold_for(p_values, level, control)
    return OutlierTest(
        p_values=p_values,
        outliers=p_values <= threshold,
        distances=distances,
        cutoff=distribution.critical(threshold),
        level=level,
        control=control,
        calibration=calibration.source,
        method=fit.method,
        notes=(_NOT_NORMAL,) if new is None and _is_plainly_not_normal(p_values) else (),
        index=getattr(labelled, "index", None),
    )


def _is_plainly_not_normal(p_values: Vector) -> bool:
    """Outliers lie far out. Skew and heavy tails also crowd the border, where a normal population has few rows."""
    far, near = _BORDER
    others = np.count_nonzero(p_values > far)
    on_border = np.count_nonzero((p_values > far) & (p_values <= near))
    return bool(on_border > 0 and special.bdtrc(on_border - 1, others, _CROWDED * near) < _PLAIN)


def threshold_for(p_values: Vector, level: float, control: str) -> float:
    """The p-value up to which rows are rejected."""
    p_values = p_values[~np.isnan(p_values)]
    count = len(p_values)
    if control == "row" or count == 0:
        return level
    ranks, ordered = np.arange(1, count + 1), np.sort(p_values)
    if control == "family":  # step down until a p-value exceeds its limit
        limits = level / ranks[::-1]
        return float(limits[ordered > limits].min(initial=level))
    limits = level * ranks / count  # step up to the last p-value within its limit
    return float(limits[ordered <= limits].max(initial=limits[0]))
