"""Robust centres and scatters of several groups.

R fits each group, and for a common scatter fits the rows once more, each about its group's centre (He and Fung, 2000).
Real tables break that in two ways, and each has a rule:

- A column can be tied or redundant within the groups, as a dummy is. It is left out of all the fits.
- A group can be too small for the estimator, or have tied or related columns by itself. It then *borrows* the pooled
  scatter, and its centre is the mean of its rows that the pooled fit accepts.
"""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.departures import Rule, Rules, as_option, rules_for
from py_estimators.core.errors import ExactFitWarning, InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.labels import Positions, stored
from py_estimators.core.metric import Metric
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.standardized import Booleans
from py_estimators.covariance.mrcd.estimator import MrcdEstimate
from py_estimators.kernels.buffers import Doubles

Fitter = Callable[[Doubles], Estimate]

_ROWS_A_COLUMN = 3  # from which a group can speak for itself


class Pooling(Enum):
    """How the groups' scatters become one."""

    NONE = auto()
    REFIT = auto()  # rrcov's "mcdB"
    AVERAGE = auto()  # rrcov's "mcdA"


class RobustFit(NamedTuple):
    """The estimate in the `fitted` columns.

    Attributes
    ----------
    centers
        Of shape (g, fitted columns).
    roots
        The triangular R for which R'R is the scatter: one for each group, or a single one.
    regular
        The rows that the fits accept.
    estimates, pooled
        Each group's own estimate, or None if it borrows; and the fit of all rows about their centres, if there is one.
    """

    fitted: Positions
    centers: Doubles
    roots: list[Doubles]
    regular: Booleans
    estimates: tuple[Estimate | None, ...]
    pooled: Estimate | None


class _UnusableColumnsError(Exception):
    """These of the columns must be left out of every fit."""

    def __init__(self, columns: Positions) -> None:
        self.columns = columns


def fit_robustly(
    values: Doubles,
    codes: Positions,
    estimator: Callable[..., Any],
    pooling: Pooling,
    seed: int | RRandom,
    rules: Rules,
) -> RobustFit:
    """Fit the groups in turn, from one random stream. `codes` numbers them from 0."""
    members = [np.flatnonzero(codes == group) for group in range(codes.max() + 1)]
    fitted = np.arange(values.shape[1])
    if Rule.POOLED_GROUPS not in rules or Rule.GROUPED_COLUMNS not in rules:  # each of the two rests on the other
        stream = seed if isinstance(seed, RRandom) else RRandom(seed)
        return _fit_columns(values, fitted, members, _fitter(estimator, stream, rules), pooling, may_borrow=False)
    with holding_warnings(ExactFitWarning):
        while True:
            stream = copy.copy(seed) if isinstance(seed, RRandom) else RRandom(seed)
            try:
                fit = _fit_columns(values, fitted, members, _fitter(estimator, stream, rules), pooling, may_borrow=True)
                break
            except _UnusableColumnsError as error:
                fitted = np.delete(fitted, error.columns)
        if isinstance(seed, RRandom):  # the caller's stream must end where R's call leaves it
            if len(fitted) == values.shape[1] and None not in fit.estimates:
                stream_of(seed)[:] = stream_of(stream)
            else:
                with contextlib.suppress(InputError):
                    fit_robustly(values, codes, estimator, pooling, seed, rules_for(True))
    return fit


def no_fit(groups: int, rows: int) -> RobustFit:
    """The fit of no column."""
    centers, roots = np.empty((groups, 0)), [np.empty((0, 0))]
    return RobustFit(np.empty(0, np.intp), centers, roots, np.ones(rows, bool), (None,) * groups, None)


@functools.lru_cache(maxsize=32)
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _fitter(estimator: Callable[..., Any], stream: RRandom, rules: Rules) -> Fitter:
    """The estimator with the stream and the rules, unless it does not take them or has its own."""
    function, given = getattr(estimator, "func", estimator), getattr(estimator, "keywords", {})
    offered = {"seed": stream, "as_r": as_option(rules)}
    keywords = {name: value for name, value in offered.items() if name in _parameters(function) and name not in given}

    def fit(rows: Doubles) -> Estimate:
        if not isinstance(estimate := estimator(rows, **keywords), Estimate):
            raise TypeError(f"method must return an Estimate with a centre and a covariance, not {type(estimate)}")
        return estimate

    return fit


def _fit_columns(
    table: Doubles, fitted: Positions, members: list[Positions], fit: Fitter, pooling: Pooling, may_borrow: bool
) -> RobustFit:
    if not len(fitted):
        return no_fit(len(members), len(table))
    values = table if len(fitted) == table.shape[1] else table[:, fitted]
    estimates: list[Any]
    estimates = _own_estimates(values, members, fit) if may_borrow else [fit(values[rows]) for rows in members]
    if may_borrow and pooling is Pooling.NONE and len(members) > 1:
        estimates = [each if each and _has_rows_enough(each) else None for each in estimates]
    borrowers = [group for group, estimate in enumerate(estimates) if estimate is None]
    centers, regular = np.empty((len(members), len(fitted))), np.ones(len(values), bool)
    for center, rows, estimate in zip(centers, members, estimates, strict=True):
        if estimate is not None:
            center[:], regular[rows] = stored(estimate, "center"), ~stored(estimate, "outliers")
    if borrowers:
        centers[borrowers] = _rough_centers(values, members)[borrowers]

    pooled = None
    if pooling is Pooling.REFIT or borrowers:
        pooled, accepted = _pooled_estimate(values, members, centers, fit)
        if may_borrow and len(unusable := _left_out(pooled)):
            raise _UnusableColumnsError(unusable)
        if borrowers:  # the offsets of their rough centres can pass for spread in a column that is tied in these rows
            _require_untied(values, [rows[accepted[rows]] for rows in members])
        if pooling is Pooling.REFIT:
            centers, regular = centers + stored(pooled, "center"), accepted
        for group in borrowers:
            rows = members[group]
            regular[rows] = accepted[rows]
            if regular[rows].any():
                centers[group] = values[rows[regular[rows]]].mean(axis=0)

    roots = [_root(each or pooled) for each in ([pooled] if pooling is Pooling.REFIT else estimates)]
    if pooling is Pooling.AVERAGE:  # as in R, each weighs as much as its regular rows, and not one less
        counts = np.array([np.count_nonzero(regular[rows]) for rows in members])
        weighted = np.sqrt(counts / (counts.sum() - len(counts)))[:, None, None] * roots
        roots = [np.asarray(np.linalg.qr(np.vstack(weighted), mode="r"))]
    return RobustFit(fitted, centers, roots, regular, tuple(estimates), pooled)


def _own_estimates(values: Doubles, members: list[Positions], fit: Fitter) -> list[Estimate | None]:
    """Each group's estimate, or None if it must borrow. What troubles half of all rows is put down to the columns."""
    estimates: list[Estimate | None] = []
    related: list[tuple[int, Positions]] = []
    for rows in members:
        try:
            estimate = fit(values[rows])
        except InputError:  # if an option is at fault, the pooled fit says so
            estimates.append(None)
            continue
        estimates.append(None if len(_left_out(estimate)) else estimate)
        if estimate.exact_fit is not None:
            related.append((len(rows), estimate.exact_fit.redundant))
    if None in estimates:
        _require_untied(values, members)
    # In a small group, a relation among a few rounded rows can be chance.
    if 2 * sum(size for size, _ in related if size >= _ROWS_A_COLUMN * values.shape[1]) >= len(values):
        raise _UnusableColumnsError(max(related, key=lambda each: each[0])[1])
    return estimates


def _has_rows_enough(estimate: Estimate) -> bool:
    """With fewer, half of the rows are nearly flat, and a quadratic rule makes twice the errors that it need make."""
    return isinstance(estimate, MrcdEstimate) or len(estimate.used) >= _ROWS_A_COLUMN * len(estimate.center)


def _left_out(estimate: Estimate) -> Positions:
    """The columns that an estimate has found tied or redundant."""
    if estimate.tied_columns is None and estimate.exact_fit is None:
        return np.empty(0, np.intp)
    return np.delete(np.arange(len(estimate.center)), estimate.fitted_columns)


def _require_untied(values: Doubles, members: list[Positions]) -> None:
    """A column is unusable if half of these rows have their own group's most frequent value in it."""
    ties, count = np.zeros(values.shape[1]), sum(map(len, members))
    for rows in filter(len, members):
        most = np.array([np.unique(column, return_counts=True)[1].max() for column in values[rows].T])
        ties += np.where(most > 1, most, 0)
    if count > values.shape[1] and len(tied := np.flatnonzero(2 * ties >= count)):  # wide data allow no regression
        raise _UnusableColumnsError(tied)


def deviations_from_medians(values: Doubles, members: list[Positions]) -> Doubles:
    """Each value's absolute deviation from its group's median."""
    deviations = np.empty(values.shape)
    for rows in members:
        deviations[rows] = np.abs(values[rows] - np.median(values[rows], axis=0))
    return deviations


def typical_deviations(deviations: Doubles) -> Doubles:
    """Each column's median of the deviations that are not zero; infinite if there are none."""
    return np.array([np.median(column[column > 0]) if column.any() else np.inf for column in deviations.T])


def _rough_centers(values: Doubles, members: list[Positions]) -> Doubles:
    """The mean of the half of each group that is nearest to its medians. Unlike those, it keeps to any relation."""
    deviations = deviations_from_medians(values, members)
    distances = (deviations / typical_deviations(deviations)).sum(axis=1)
    centers = []
    for rows in members:
        reach = np.sort(distances[rows])[len(rows) // 2] * (1 + 1e-9)  # rounding must not part tied rows
        centers.append(values[rows[distances[rows] <= reach]].mean(axis=0))
    return np.array(centers)


def _pooled_estimate(
    values: Doubles, members: list[Positions], centers: Doubles, fit: Fitter
) -> tuple[Estimate, Booleans]:
    """The fit of the rows about their centres, and the rows that it accepts. A group of one row says nothing of it."""
    residuals, counts, accepted = values.copy(), np.ones(len(values), bool), np.ones(len(values), bool)
    for rows, center in zip(members, centers, strict=True):
        residuals[rows] -= center
        counts[rows] = len(rows) > 1
    estimate = fit(residuals[counts])
    accepted[counts] = ~stored(estimate, "outliers")
    return estimate, accepted


def _root(estimate: Any) -> Doubles:
    if isinstance(estimate.metric, Metric) and estimate.exact_fit is None:
        return estimate.metric.root()  # which has twice the digits of the covariance
    return Metric.of_covariance(stored(estimate, "center"), stored(estimate, "covariance")).root()
