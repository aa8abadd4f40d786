"""The groups' centres and scatters in all the columns, as the classifiers and the tests need them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import Positions
from py_estimators.core.left_out import WILD, fitted_columns
from py_estimators.core.metric import Metric
from py_estimators.core.random import RRandom
from py_estimators.core.scatter import Scatter, out_of_range
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.groups.grouping import Grouped
from py_estimators.groups.robust import (
    Pooling,
    RobustFit,
    deviations_from_medians,
    fit_robustly,
    no_fit,
    typical_deviations,
)
from py_estimators.kernels.buffers import Doubles

# A column can be constant within each group and still part the groups. It then gets a spread that lets it decide.
_NO_SPREAD, _LEAST_SPREAD = 1e-11, 1e-6  # as shares of its spread over all the groups


@dataclass(frozen=True, eq=False)
class GroupFits:
    """The fits behind a discriminant rule or a test. Groups are numbered from 0, in the order of its `classes`.

    Attributes
    ----------
    codes : ndarray of int
        The group of each complete row.
    fitted_columns : ndarray of int
        The positions of the columns that the robust estimator was given. The classical estimate has none.
    estimates : tuple of Estimate or None
        Each group's robust fit in those columns, if it has one of its own.
    pooled : Estimate or None
        The robust fit of the rows about their groups' centres, if one was made. It lacks the groups of one row.
    borrowers : tuple of int
        The groups that were given the pooled scatter for want of their own.
    """

    codes: Positions
    fitted_columns: Positions
    estimates: tuple[Estimate | None, ...]
    pooled: Estimate | None
    borrowers: tuple[int, ...]

    def __repr__(self) -> str:
        return f"Robust fits of {len(self.fitted_columns)} columns; {len(self.borrowers)} groups borrow their scatter"


class GroupScatter(NamedTuple):
    """Centres and scatters.

    Attributes
    ----------
    centers
        Of shape (g, p).
    roots
        Matrices R of p columns for which R'R is the scatter: one for each group, or a single one.
    regular
        The rows that are no outliers in their groups.
    measured
        The columns in which distances are measured. Any other is constant, or follows from these, in all the groups.
    fits
        What these were completed from.
    """

    centers: Doubles
    roots: list[Doubles]
    regular: Booleans
    measured: Positions
    fits: GroupFits
    departures: tuple[Departure, ...] = ()
    notes: tuple[str, ...] = ()

    def triangle(self, position: int) -> Doubles:
        """The triangular root of a scatter in the measured columns."""
        root = self.roots[position]
        if len(self.fits.fitted_columns) == root.shape[1]:
            return root
        root = root[:, self.measured]
        triangle: Any = np.linalg.qr(root, mode="r")
        spreads = np.hypot(np.hypot.reduce(root, axis=0), np.ptp(self.centers[:, self.measured], axis=0))
        if (is_flat := np.abs(triangle.diagonal()) < _NO_SPREAD * spreads).any():
            triangle = np.linalg.qr(np.vstack([root, np.diag(_LEAST_SPREAD * spreads)[is_flat]]), mode="r")
        return triangle

    def metric(self, center: Doubles, triangle: Doubles) -> Metric:
        """Measures rows of p values from a centre, by one of the triangles."""
        pivots, columns = np.abs(triangle.diagonal()), self.measured
        coefficients = triangle / pivots * (pivots / triangle.diagonal())[:, None]
        some = None if len(columns) == len(center) else columns
        return Metric(center[columns], pivots, np.zeros(len(pivots)), np.ones(len(pivots)), coefficients, fitted=some)


def group_scatter(
    data: Grouped, estimator: Callable[..., Any] | None, pooling: Pooling, seed: int | RRandom, rules: Rules
) -> GroupScatter:
    """The estimate by a robust estimator, or without one the classical estimate."""
    sample, groups = data.sample, len(data.classes)
    if estimator is None:
        sample.require_rows(sample.values.shape[1] + groups, "The classical estimate")
        return _classical(data, pooling, rules)
    if len(data.codes) < groups + 2:
        raise InputError(f"{len(data.codes)} rows in {groups} groups leave no spread within the groups to estimate")
    robust = fit_robustly(sample.values, data.codes, estimator, pooling, seed, rules)
    named = {data.name(group): estimate for group, estimate in enumerate(robust.estimates) if estimate is not None}
    is_exact = [estimate.exact_fit is not None for estimate in named.values()]
    if robust.pooled is not None:
        named["the pooled fit"], is_exact = robust.pooled, [robust.pooled.exact_fit is not None]
    if is_exact and (all(is_exact) if pooling is Pooling.AVERAGE else any(is_exact)):
        raise InputError("the rows that R's estimator keeps make an exact fit, so it is singular: leave out as_r")
    if len(robust.fitted) == sample.values.shape[1]:
        scatter = GroupScatter(robust.centers, robust.roots, robust.regular, robust.fitted, _fits_of(data, robust))
    else:
        scatter = _completed(data, robust, _without_wild_values(data, robust))
    departures, notes = _record(data, scatter.fits, named)
    return scatter._replace(departures=departures, notes=notes + scatter.notes)


def _classical(data: Grouped, pooling: Pooling, rules: Rules) -> GroupScatter:
    values, everything = data.sample.values, np.ones(len(data.codes), bool)
    scatter = _completed(data, no_fit(len(data.classes), len(values)), everything)
    if pooling is not Pooling.NONE:
        return scatter
    roots, borrowers = [], []
    for group, center in enumerate(scatter.centers):
        rows = values[data.codes == group]
        if len(rows) <= len(scatter.measured) or len(spanning_columns(rows[:, scatter.measured])) < len(
            scatter.measured
        ):
            borrowers.append(group)
        roots.append(scatter.roots[0] if group in borrowers else (rows - center) / np.sqrt(len(rows) - 1))
    if borrowers and Rule.POOLED_GROUPS not in rules:
        raise InputError(f"{data.name(borrowers[0])} has a singular covariance, so R has no answer: leave out as_r")
    fits = replace(scatter.fits, borrowers=tuple(borrowers))
    return scatter._replace(roots=roots, fits=fits, departures=_borrowing(data, fits.borrowers))


def _fits_of(data: Grouped, robust: RobustFit) -> GroupFits:
    borrowers = tuple(group for group, own in enumerate(robust.estimates) if own is None and len(robust.fitted))
    return GroupFits(data.codes, robust.fitted, robust.estimates, robust.pooled, borrowers)


def spanning_columns(rows: Doubles) -> Positions:
    """The columns that are neither constant nor redundant."""
    scatter = Scatter.of_rows(Standardized.robustly(rows, len(rows) // 2 + 1), np.ones(len(rows), bool))
    return fitted_columns(rows.shape[1], scatter.hyperplanes)


def _without_wild_values(data: Grouped, robust: RobustFit) -> Booleans:
    """The fit has not seen the columns that were left out, so a gross error in one of them must be found here."""
    members = [np.flatnonzero(data.codes == group) for group in range(len(data.classes))]
    deviations = deviations_from_medians(np.delete(data.sample.values, robust.fitted, axis=1), members)
    limits = WILD * typical_deviations(deviations[robust.regular])
    return robust.regular & (deviations <= limits).all(axis=1)


def _completed(data: Grouped, robust: RobustFit, regular: Booleans) -> GroupScatter:
    """Regress the other columns on the fitted ones and the groups, over the regular rows.

    They keep the covariance of their residuals, which is common to all the groups.
    """
    sample, fitted, groups = data.sample, robust.fitted, len(data.classes)
    values, p = sample.values, sample.values.shape[1]
    counts = regular | ~np.isin(data.codes, data.codes[regular])  # a group without regular rows has only the others
    means = np.array([_mean(values[counts & (data.codes == group)]) for group in range(groups)])
    others, offsets = np.delete(np.arange(p), fitted), (values - means[data.codes])[regular]
    slopes = np.eye(p)[fitted]
    if len(fitted):
        lengths = np.hypot.reduce(offsets[:, fitted], axis=0)
        slopes[:, others] = np.linalg.lstsq(offsets[:, fitted] / lengths, offsets[:, others])[0] / lengths[:, None]
    residuals = (offsets - offsets[:, fitted] @ slopes) / np.sqrt(max(len(offsets) - groups, 1))
    if not (spreads := np.hypot.reduce(residuals, axis=0) < 1e153).all():
        raise out_of_range(sample, int(spreads.argmin()))
    shared = np.linalg.qr(residuals, mode="r")
    centers = means + (robust.centers - means[:, fitted]) @ slopes
    roots = [np.vstack([root @ slopes, shared]) for root in robust.roots]
    if not len(measured := spanning_columns(values[counts])):
        raise InputError("every column is constant, so there is nothing to tell the groups apart")
    unmeasured = np.delete(np.arange(p), measured)
    notes = (f"{sample.names(unmeasured)}: constant or redundant, and so not used",) if len(unmeasured) else ()
    return GroupScatter(centers, roots, regular, measured, _fits_of(data, robust), notes=notes)


def _mean(rows: Doubles) -> Doubles:
    """Taken about one of the rows, so that a constant column keeps its value exactly."""
    return rows[0] + (rows - rows[0]).mean(axis=0)


def _record(
    data: Grouped, fits: GroupFits, named: dict[str, Estimate]
) -> tuple[tuple[Departure, ...], tuple[str, ...]]:
    """The departures and notes of the whole, with those of each fit inside."""
    departures = _borrowing(data, fits.borrowers)
    if len(left_out := np.delete(np.arange(data.sample.values.shape[1]), fits.fitted_columns)):
        text = f"{data.sample.names(left_out)}: tied or redundant within the groups, and so fitted by regression"
        departures = (Departure(Rule.GROUPED_COLUMNS, text), *departures)
    for name, estimate in named.items():
        departures += tuple(Departure(each.rule, f"in {name}, {each.text}") for each in estimate.departures)
    return departures, tuple(f"in {name}, {note}" for name, estimate in named.items() for note in estimate.notes)


def _borrowing(data: Grouped, groups: tuple[int, ...]) -> tuple[Departure, ...]:
    if not groups:
        return ()
    names = ", ".join([*map(data.name, groups[:10]), *["..."] * (len(groups) > 10)])
    text = f"{names}: too few rows, or tied or related columns, and so given the pooled scatter"
    return (Departure(Rule.POOLED_GROUPS, text),)
