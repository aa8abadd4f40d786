"""The minimum regularized covariance determinant estimator: its options, its search and its result."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure, Rule, Rules, as_option, rules_for
from py_estimators.core.errors import InputError, check_choice, check_number
from py_estimators.core.estimate import Estimate, Factors, refittable
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, Sample, as_sample
from py_estimators.core.labels import Matrix, Positions, Vector, field, stored
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scatter import out_of_range
from py_estimators.core.standardized import Booleans
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.mcd.deterministic import first_of_least
from py_estimators.covariance.mcd.factors import consistency_factor
from py_estimators.covariance.mrcd.cutoff import deleted_distances, outlier_cutoff
from py_estimators.covariance.mrcd.frame import R_LEAST_SCALE, Frame, robust_frame
from py_estimators.covariance.mrcd.metric import LazyMatrix, RegularizedMetric
from py_estimators.covariance.mrcd.regularization import choose_rho
from py_estimators.covariance.mrcd.starts import FARTHEST, as_standardized, starting_subsets
from py_estimators.kernels.buffers import Doubles

TARGETS = ("identity", "equicorrelation")
_MAX_EQUICORRELATED_COLUMNS = 100_000  # that target visits every pair
_MAX_DIMENSIONS = 5_000  # of the rows' span
_MAX_STEPS = 200
_ROWS_A_COLUMN = 3  # with fewer, no column is left out and no group is sought
_LARGEST_CONDITION = 1e20  # beyond it, the smallest variances keep fewer than six digits
MATRICES = ("covariance", "correlation", "precision", "target")

_CALIBRATED = Departure(
    Rule.CALIBRATED_FLAGS,
    "with so few rows a column R's cut-off flags many regular ones, so this one comes from the distances",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MrcdEstimate(Estimate):
    """What `mrcd` returns: an `Estimate` whose p by p matrices are formed only when they are read.

    Attributes
    ----------
    rho : float
        The target's weight in the covariance.
    target : ndarray of shape (p, p)
        The target matrix, in the data's units.
    precision : ndarray of shape (p, p)
        The inverse of the covariance: R's ``icov``.
    deleted_distances : ndarray of shape (n,)
        Like `distances`, but each row of the subset is measured against the fit without it. With few rows for the
        columns, only these can be compared between rows inside and outside the subset. With p ≥ h, `outliers` and
        `cutoff` are those of `outlier_test`, which applies to these and is run when either is first read.
    h, subset
        The size of the subset, and the sorted positions of its rows.
    objective : float
        The log-determinant of the covariance: R's ``crit``.
    factors : Factors
        What the subset's covariance was multiplied by.
    """

    h: int
    subset: Positions = field()
    objective: float
    factors: Factors
    rho: float
    target: Matrix = field("columns", "columns")
    precision: Matrix = field("columns", "columns")
    deleted_distances: Vector = field("index")

    def __getstate__(self) -> dict[str, Any]:
        return dict(self.__dict__)  # the matrices stay unformed

    def _completed(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A tied column has its variance in the target, and no correlation."""
        covariance, fitted = fields["covariance"], np.ix_(fields["metric"].fitted, fields["metric"].fitted)
        target, spreads = np.diag(covariance.diagonal()), np.sqrt(covariance.diagonal())
        target[fitted], spreads[spreads == 0] = stored(self, "target"), 1.0
        units = np.outer(spreads, spreads)
        return fields | {"target": target, "precision": np.linalg.pinv(covariance / units, hermitian=True) / units}

    def _facts(self) -> list[str]:
        return [*super()._facts(), f"h = {self.h}", f"rho = {self.rho:.4g}"]


@refittable
def mrcd(
    X: ArrayLike,
    *,
    alpha: float = 0.5,
    rho: float | None = None,
    target: str = "identity",
    start: Any = None,
    max_condition: float = 50.0,
    as_r: bool = False,
) -> MrcdEstimate:
    """Estimate location and scatter robustly for any number of columns, as ``rrcov::CovMrcd(X)``.

    The covariance is a weighted mean of a target matrix and the covariance of h rows, which are chosen to make its
    determinant small. No random numbers are drawn. With more than half as many columns as rows, R's starting subsets
    depend on its BLAS; ours do not, and the two agree when given the same `start`.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data. Rows with a missing or infinite value are left out.
    alpha : float, from 0.5 to 1
        The share of the rows in the subset: h = ⌈alpha·n⌉.
    rho : float, optional
        The target's weight, from 0 to below 1. By default, the least that gives the starts `max_condition`.
    target : {"identity", "equicorrelation"}
        The target's correlations: none, or one robust average for every pair of columns.
    start : array_like of shape (h,) or (starts, h), optional
        Positions, from 0, of the rows to concentrate from: R's ``t(initHsets) - 1``.
    max_condition : float
        The condition number that the default `rho` aims at: R's ``maxcond``.
    as_r : bool
        Raise each column's scale to at least 0.001, whatever its unit, and flag rows by the χ² distribution, however
        few they are, as R does.

    Returns
    -------
    MrcdEstimate

    References
    ----------
    Boudt, Rousseeuw, Vanduffel and Verdonck (2020), The minimum regularized covariance determinant estimator.
    Statistics and Computing 30, 113-128.

    Examples
    --------
    >>> from py_estimators import RRandom
    >>> X = RRandom(1).rnorm((30, 200))
    >>> X[:3] += 2
    >>> mrcd(X).outliers.nonzero()
    (array([0, 1, 2]),)
    """
    alpha = check_number("alpha", alpha, 0.5, 1)
    if rho is not None and (rho := check_number("rho", rho, 0, 1)) == 1:
        raise InputError("rho must be below 1, or the covariance would be the target alone")
    check_choice("target", target, TARGETS)
    max_condition = check_number("max_condition", max_condition, 1, 1e12, ends=False)
    rules = rules_for(as_r)
    options: dict[str, object] = {"alpha": alpha, "rho": rho, "target": target}
    options |= {"max_condition": max_condition, "as_r": as_option(rules)}
    sample = _checked_sample(X, target)
    n, p = sample.values.shape
    fit = partial(_fit, start=start, options=options, rules=rules)
    if start is not None or n < _ROWS_A_COLUMN * p:
        estimate = fit(sample, math.ceil(alpha * n))
        return _with_tested_flags(estimate) if p >= estimate.h and Rule.CALIBRATED_FLAGS in rules else estimate
    estimator = Estimator(lambda part: math.ceil(alpha * len(part.values)), lambda part, data, h: fit(part, h))
    return fit_in_order(sample, estimator, rules - {Rule.RELATIONS})  # the target keeps a relation regular


def _with_tested_flags(estimate: MrcdEstimate) -> MrcdEstimate:
    """A fit that passes through its subset gets the flags of `outlier_test`, which is run when they are first read."""
    others = tuple(departure for departure in estimate.departures if departure != _CALIBRATED)
    flags = {name: partial(_tested, estimate, name) for name in ("outliers", "cutoff")}
    return estimate._with(**flags, departures=(*others, _CALIBRATED))


def _tested(estimate: MrcdEstimate, name: str) -> Any:
    from py_estimators.inference.outliers import outlier_test  # it fits the MRCD itself, so it is of a later layer

    try:
        return stored(outlier_test(estimate), name)
    except InputError:  # samples like this one cannot be simulated, so the cut-off for screening stands
        return stored(estimate, name)


def _fit(sample: Sample, h: int, start: Any, options: dict[str, Any], rules: Rules) -> MrcdEstimate:
    (n, p), target, rho = sample.values.shape, options["target"], options["rho"]
    given = _given_starts(sample, start, h)
    consistency = consistency_factor(p, h / n)

    frame, tied = robust_frame(sample.values, target, Rule.UNIT_FREE_SCALE not in rules)
    _check_variances(sample, frame.scales)
    data = as_standardized(frame.whitened(sample.values))
    starts = given or starting_subsets(data, h, target)
    if p > n:  # coordinates in the rows' span, where all distances between rows are the same
        data = as_standardized(np.transpose(np.linalg.qr(data.columns, mode="r")))
    if rho is None:
        rho, starts = choose_rho(data, p, starts, consistency, options["max_condition"])
    chosen = first_of_least(data.concentrate(starts, h, _MAX_STEPS, ridge=rho * h / ((1 - rho) * consistency)))

    weight = (1 - rho) * consistency / (h - 1)
    metric = _checked_metric(sample, frame, frame.whitened(sample.values[chosen]), rho, weight)
    distances = metric.distances_of(sample.values)
    deleted = deleted_distances(distances, chosen, weight)
    cutoff = outlier_cutoff(deleted, p) if Rule.CALIBRATED_FLAGS in rules else chi2_quantile(p)
    matrices: dict[str, Any] = {name: LazyMatrix(metric, name) for name in MATRICES}
    return MrcdEstimate(
        method="MRCD",
        estimator="mrcd",
        options=options,
        center=metric.center,
        distances=sample.spread(distances, np.nan),
        deleted_distances=sample.spread(deleted, np.nan),
        outliers=sample.spread(distances >= cutoff, False),
        cutoff=cutoff,
        used=sample.used,
        h=h,
        subset=sample.positions(chosen),
        objective=metric.log_determinant(),
        rho=rho,
        factors=Factors(consistency=consistency),
        departures=_departures(sample, frame, tied, cutoff),
        columns=sample.columns,
        index=sample.index,
        metric=metric,  # type: ignore[arg-type]
        **matrices,
    )


def _checked_sample(X: ArrayLike, target: str) -> Sample:
    sample = as_sample(X, max_columns=MAX_WIDE_COLUMNS)
    n, p = sample.values.shape
    if n < 3:
        raise InputError(f"The MRCD needs at least 3 complete rows, but has n = {n}")
    if min(n, p) > _MAX_DIMENSIONS:
        raise InputError(f"The MRCD takes at most {_MAX_DIMENSIONS:,} of either rows or columns, not {n:,} by {p:,}")
    if target == "equicorrelation" and p > _MAX_EQUICORRELATED_COLUMNS:
        raise InputError(f"the equicorrelation target takes at most {_MAX_EQUICORRELATED_COLUMNS:,} columns, not {p:,}")
    return sample


def _given_starts(sample: Sample, start: Any, h: int) -> list[Booleans]:
    if start is None:
        return []
    several = np.iterable(start) and any(map(np.iterable, start))
    starts = [sample.chosen("start", rows) for rows in (start if several else [start])]
    if sizes := {np.count_nonzero(rows) for rows in starts} - {h}:
        raise InputError(f"each start must list h = {h} rows, not {min(sizes)}")
    return starts


def _check_variances(sample: Sample, spreads: Doubles) -> None:
    if len(beyond := np.flatnonzero(~((spreads > 1e-153) & (spreads < 1e153)))):
        raise out_of_range(sample, int(beyond[0]))


def _checked_metric(sample: Sample, frame: Frame, rows: Doubles, rho: float, weight: float) -> RegularizedMetric:
    metric = RegularizedMetric.of_rows(frame, rows.clip(-FARTHEST, FARTHEST), rho, weight)
    smallest = rho + metric.variances[-1] * (len(rows) > rows.shape[1])
    if smallest < 1e-12:
        raise InputError(f"the covariance of the subset is singular at rho = {rho:g}: raise rho, or leave it out")
    reach = np.abs(rows).max(axis=0)
    if metric.variances[0] > _LARGEST_CONDITION * smallest or reach.max() >= FARTHEST:
        raise InputError(
            f"the subset of {len(rows)} rows has values in {sample.name(int(reach.argmax()))} so extreme that double "
            "precision cannot hold the other rows' spread beside them: remove those values, or lower alpha"
        )
    return metric


def _departures(sample: Sample, frame: Frame, tied: Positions, cutoff: float) -> tuple[Departure, ...]:
    departures = []
    rescaled = np.union1d(tied[frame.scales[tied] != R_LEAST_SCALE], np.flatnonzero(frame.scales < R_LEAST_SCALE))
    if len(rescaled):
        text = (
            f"R gives a scale of {R_LEAST_SCALE} to {sample.names(rescaled)}, and this fit one in the data's own units"
        )
        departures.append(Departure(Rule.UNIT_FREE_SCALE, text))
    if cutoff != chi2_quantile(len(frame.scales)):
        departures.append(_CALIBRATED)
    return tuple(departures)
