"""The order of every robust fit. An estimator supplies only R's part.

    choose the columns → R's estimator → look for a group beyond a gap → R's estimator again without it → one result

The result is therefore always R's own, on all the data or on fewer columns or rows, and records which.
"""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, Generic, NamedTuple

import numpy as np

from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.errors import ExactFitWarning, InputError, TwoPopulationsWarning
from py_estimators.core.estimate import Estimate
from py_estimators.core.group import FEWEST_ROWS, find_group, may_accept_group
from py_estimators.core.hyperplanes import (
    ExactFitError,
    Hyperplane,
    Hyperplanes,
    describe,
    hyperplanes_through,
    on_all,
    renumbered,
)
from py_estimators.core.inputs import Sample, warn
from py_estimators.core.labels import Positions, axes_of, stored
from py_estimators.core.left_out import admitting_minorities, completed_fields, fitted_columns, ties_in
from py_estimators.core.metric import Metric
from py_estimators.core.per_table import IrregularTablesError, PerTable, greatest, is_irregular
from py_estimators.core.relations import hidden_relation, is_nearly_explained, within_rounding
from py_estimators.core.scatter import EstimateType
from py_estimators.core.stack import Stack, StackedSample
from py_estimators.core.standardized import Booleans, Standardized


class Estimator(NamedTuple, Generic[EstimateType]):
    """R's part of a fit.

    Attributes
    ----------
    regular_rows
        How many of a sample's rows the estimator takes to be regular. It refuses a sample with too few.
    fit
        The estimate, from a sample, its standardised values and that count. Where the rows that it would rest on lie on
        hyperplanes, it returns R's exact fit or, if R has none, raises `ExactFitError`.
    moves_stream
        Whether it draws from the caller's random stream, which must end where R's call on all the data leaves it.
    takes_stacks
        Whether `fit`, with the options that it was given, also takes a stack of tables.
    """

    regular_rows: Callable[[Sample], int]
    fit: Callable[[Sample, Standardized, int], EstimateType]
    moves_stream: bool = False
    takes_stacks: bool = False


def fit_in_order(sample: Sample, estimator: Estimator[EstimateType], rules: Rules) -> EstimateType:
    """Fit the sample as R does, or by the rules that correct R."""
    if isinstance(sample, StackedSample):
        return _of_stack(sample, estimator, rules)
    if Rule.TIED_COLUMNS not in rules:  # the other rules of the order rest on this one
        return _as_in_r(sample, estimator)
    n, p = sample.values.shape
    part, fitted = sample, np.arange(p)
    left_out: Hyperplanes = ()
    aside: Booleans | None = None
    notes: tuple[str, ...] = ()
    while True:  # each round leaves out a column or the group, or is the last
        h = estimator.regular_rows(part)
        data = Standardized.robustly(part.values, h)
        if _has_tied_column(data):
            if part is sample and estimator.moves_stream:
                with contextlib.suppress(InputError, ExactFitError):
                    estimator.fit(part, data, h)
            left_out += renumbered(ties_in(data, np.flatnonzero(2 * data.ties >= data.n)), fitted)
        elif (attempt := _attempt(estimator, part, data, h)).relations:
            left_out += renumbered(attempt.relations, fitted)
        elif Rule.RELATIONS in rules and (relation := _hidden_relation(sample, attempt.estimate, fitted, left_out)):
            left_out = (*(plane for plane in left_out if plane.columns[0] != relation.columns[0]), relation)
        elif Rule.GROUP in rules and aside is None:
            aside, notes = masked_group(data, h, attempt.accepted)
            if aside is None:
                break
        else:
            break
        if not len(fitted := fitted_columns(p, left_out)):
            raise InputError(_ALL_TIED)
        part = sample.part(np.ones(n, bool) if aside is None else ~aside, fitted)

    if (estimate := attempt.estimate) is None:
        count = np.count_nonzero(attempt.accepted)
        raise InputError(
            f"the estimate collapses onto {count} rows that repeat a few points: leave those out, or {_ADVICE}"
        )
    if notes:
        estimate = estimate._with(notes=estimate.notes + notes)
    return estimate if part is sample else _of_whole_sample(estimate, sample, left_out, aside)


_ADVICE = "use find_outliers, which is made for ratings and counts"
_ALL_TIED = (
    f"every column is tied, as when one value fills half of its rows, so there is no spread to estimate: {_ADVICE}"
)


def _has_tied_column(data: Standardized) -> PerTable:
    return 2 * greatest(data.ties) >= data.n


def masked_group(
    data: Standardized, regular: int, accepted: Booleans, is_reduced: bool = False
) -> tuple[Booleans | None, tuple[str, ...]]:
    """The rows to set aside if a fit accepts some of a group, and a note if it accepts a second population."""
    if regular == data.n or (group := find_group(data, regular, accepted, is_reduced)) is None:
        return None, ()
    notes: tuple[str, ...] = ()
    if np.count_nonzero(group.population & accepted) >= FEWEST_ROWS:
        notes = (
            f"a gap sets {np.count_nonzero(group.population)} of the {data.n} rows apart. They are too many to be "
            "taken for outliers, so the fit describes two populations at once: fit each by itself",
        )
        warn(f"Two populations: {notes[0]}.", TwoPopulationsWarning)
    # A few accepted rows may be strays in the gap, but a single remote one has inflated the fit.
    is_masked = np.count_nonzero(group.outliers & accepted) >= (1 if group.is_remote else FEWEST_ROWS)
    return group.outliers if is_masked else None, notes


def group_departure(aside: Booleans) -> Departure:
    text = f"R's fit accepts a group of {np.count_nonzero(aside)} rows beyond a gap, so this is its fit of the others"
    return Departure(Rule.GROUP, text)


def _as_in_r(sample: Sample, estimator: Estimator[EstimateType]) -> EstimateType:
    h = estimator.regular_rows(sample)
    try:
        estimate = estimator.fit(sample, Standardized.robustly(sample.values, h), h)
    except ExactFitError as error:
        exact = describe(error.hyperplanes, sample)
        raise InputError(f"{exact}, and R has no estimate for such an exact fit: leave out as_r") from None
    if estimate.exact_fit is not None:
        warn(
            f"Exact fit: {estimate.exact_fit}. As in R, the other rows count as outliers, and none on it may.",
            ExactFitWarning,
        )
    return estimate


def _of_stack(sample: StackedSample, estimator: Estimator[EstimateType], rules: Rules) -> EstimateType:
    """R's estimates of a stack. The tables on which a rule might act are only marked, for a fit of their own."""
    if not estimator.takes_stacks:
        raise IrregularTablesError
    h = estimator.regular_rows(sample)
    data = Stack.robustly(sample.values, h)
    is_irregular(_has_tied_column(data))
    estimate = estimator.fit(sample, data, h)
    if estimate.notes:  # they need not hold for every table
        raise IrregularTablesError
    if Rule.RELATIONS in rules:
        sample.doubtful |= is_nearly_explained(stored(estimate, "correlation"))[:, 0]
    if Rule.GROUP in rules:
        sample.doubtful |= may_accept_group(data, ~stored(estimate, "outliers"))
    return estimate


class _Attempt(NamedTuple, Generic[EstimateType]):
    """R's estimate and the rows that it accepts. Without one, those rows lie on `relations`, or repeat a few points."""

    estimate: EstimateType | None
    accepted: Booleans
    relations: Hyperplanes = ()


def _attempt(estimator: Estimator[EstimateType], part: Sample, data: Standardized, h: int) -> _Attempt[EstimateType]:
    try:
        estimate = estimator.fit(part, data, h)
        if estimate.exact_fit is None:
            return _Attempt(estimate, ~stored(estimate, "outliers")[part.used])
        found = estimate.metric.hyperplanes
    except ExactFitError as error:
        found = error.hyperplanes
    # Which hyperplane a search meets first can depend on the order of the columns. Those of all rows do not.
    found = hyperplanes_through(data, np.ones(data.n, bool)) or found
    is_on = on_all(found, part.values)
    if _are_few_points(part.values[is_on], data.p - len(found) + 1):
        return _Attempt(None, is_on)
    return _Attempt(None, is_on, tuple(within_rounding(plane, part.values) for plane in found))


def _are_few_points(rows: np.ndarray, most: int) -> bool:
    """Any d + 1 points lie in a space of d dimensions, which then says nothing of the columns."""
    return all(len(np.unique(some, axis=0)) <= most for some in (rows[: 4 * most], rows))


def _hidden_relation(
    sample: Sample, estimate: Estimate | None, fitted: Positions, known: Hyperplanes
) -> Hyperplane | None:
    if estimate is None:
        return None
    accepted = (stored(estimate, "used") & ~stored(estimate, "outliers"))[sample.used]
    return hidden_relation(sample.values, accepted, fitted, stored(estimate, "correlation"), known)


def _of_whole_sample(
    estimate: EstimateType, sample: Sample, left_out: Hyperplanes, aside: Booleans | None
) -> EstimateType:
    """The estimate of a part of the sample, with the other rows measured against it and the other columns put back."""
    fitted = fitted_columns(sample.values.shape[1], left_out)
    per_row = {name: stored(estimate, name)[sample.used] for name in _DISTANCES if name in axes_of(estimate)}
    fields: dict[str, Any] = {"used": sample.used, "columns": sample.columns, "index": sample.index}
    departures = []
    if aside is not None:
        _measure_rows_set_aside(estimate, sample.values[np.ix_(aside, fitted)], aside, per_row)
        fields["set_aside"] = sample.positions(aside)
        departures.append(group_departure(aside))
    accepted = per_row["distances"] < estimate.cutoff
    if left_out:
        in_fit = stored(estimate, "used")[sample.used]
        left_out = tuple(admitting_minorities(plane, sample.values, accepted & in_fit) for plane in left_out)
        is_on = on_all(left_out, sample.values)
        for distances in per_row.values():
            distances[~is_on] = np.inf
        accepted &= is_on
        enough = (rows for rows in (accepted, is_on) if np.count_nonzero(rows) >= len(fitted) + 2)
        fields |= completed_fields(estimate, sample, fitted, next(enough, np.ones(len(is_on), bool)))
        fields["metric"] = dataclasses.replace(estimate.metric, hyperplanes=left_out, fitted=fitted)
        fields = estimate._completed(fields)
        departures[:0] = record_columns(sample, left_out, fields)
    fields |= {name: sample.spread(distances, np.nan) for name, distances in per_row.items()}
    fields["outliers"] = sample.spread(~accepted, False)
    return estimate._with(**fields, departures=(*departures, *estimate.departures))


_DISTANCES = ("distances", "raw_distances", "deleted_distances")


def _measure_rows_set_aside(estimate: Any, rows: np.ndarray, aside: Booleans, per_row: dict[str, np.ndarray]) -> None:
    for name, distances in per_row.items():
        metric = estimate.metric
        if name == "raw_distances":
            metric = Metric.of_covariance(stored(estimate, "raw_center"), stored(estimate, "raw_covariance"))
        distances[aside] = metric.distances_of(rows)


def record_columns(sample: Sample, left_out: Hyperplanes, fields: dict[str, Any]) -> list[Departure]:
    """Put the tied columns and the relations among the fields, and warn of them."""
    departures = []
    if tied := sorted(plane.columns[0] for plane in left_out if len(plane.columns) == 1):
        fields["tied_columns"] = np.array(tied)
        text = f"so many values are equal in {sample.names(fields['tied_columns'])} that only the others were fitted"
        departures.append(Departure(Rule.TIED_COLUMNS, text))
    relations = tuple(plane for plane in left_out if len(plane.columns) > 1)
    fields["exact_fit"] = describe(relations, sample, refitted=True)
    for relation in relations:
        text = f"{sample.name(relation.columns[0])} follows from {sample.names(relation.columns[1:])} and was left out"
        if violations := np.count_nonzero(~relation.holds(sample.values)):
            text += f"; the {violations} rows that violate this count as outliers"
        departures.append(Departure(Rule.RELATIONS, text))
    warn(f"Exact fit: {'. And '.join(departure.text for departure in departures[:10])}.", ExactFitWarning)
    return departures
