"""Calibration of a PCA's flags by cross-validation.

A subspace lies closer to the rows that it was fitted to than to any other, by far if there are many columns. Cut-offs
from those rows therefore flag regular new ones. So each row is measured against a fit without it, and the bulk of those
distances stands for the regular rows. That takes ten more fits, which wait until a flag is read.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np

from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.errors import InputError
from py_estimators.core.estimate import FUNCTIONS
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.hyperplanes import Hyperplanes, on_all
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, Sample, as_sample
from py_estimators.core.labels import Flags, Positions, stored
from py_estimators.core.left_out import admitting_minorities, fitted_columns, ties_in
from py_estimators.core.standardized import Standardized
from py_estimators.decomposition.flags import USUAL_LEVEL, Gauge, HeldOutTest, Refusal, Tail
from py_estimators.decomposition.refit import method_of
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.span import Span
from py_estimators.decomposition.wide import count_for_wide_data, has_few_rows
from py_estimators.kernels.buffers import Doubles

_FOLDS = 10
_FEWEST_ROWS = 6
_FEW_DIMENSIONS = 10  # off the subspace: up to here a cube root makes the squared distance normal, and then a logarithm
_ROWS_A_TIED_COLUMN = 3  # with fewer, the table is one of sparse counts, and the ties are what it has to say
_MANY_ROWS, _MANY_ROWS_A_COLUMN = 2000, 100  # from which a row's own weight in the fit no longer matters

_CALIBRATED = Departure(
    Rule.CALIBRATED_FLAGS,
    "with so few rows a column R's cut-offs flag many regular ones, so each row is tested against a fit without it",
)


def with_test(result: PCAResult, sample: Sample, rules: Rules) -> PCAResult:
    """A result that has R's flags, with its test to come. If the rows are few, that test gives its flags too."""
    # The copy of the rows is dropped once the test is made.
    result = result._with(held_out=partial(_test_or_refusal, result, sample.values.copy()))
    n, p = sample.values.shape
    if Rule.CALIBRATED_FLAGS not in rules or n < _FEWEST_ROWS or not has_few_rows(n, p):
        return result
    return result._with(
        **result._calibrated_flags(None),
        held_out=partial(stored, result, "held_out"),
        departures=(*(each for each in result.departures if each.rule != _CALIBRATED.rule), _CALIBRATED),
    )


def _test_or_refusal(result: PCAResult, rows: Doubles) -> HeldOutTest | Refusal:
    try:
        with holding_warnings():  # the fit of all rows has given them
            return _test(result, rows)
    except InputError as error:
        return Refusal(str(error))


def _test(result: PCAResult, rows: Doubles) -> HeldOutTest:
    n, p = rows.shape
    if n < _FEWEST_ROWS:
        raise InputError(f"it takes at least {_FEWEST_ROWS} rows, and the fit has {n}")
    ties = _ties(rows)
    columns = fitted_columns(p, ties) if ties else None
    untied = rows if columns is None else rows.take(columns, axis=1)
    method, fit = _tested_fit(result, rows, untied, columns)

    in_fit = ~np.isin(np.flatnonzero(stored(fit, "used")), () if fit.set_aside is None else fit.set_aside)
    gauge = Gauge(fit._subspace(), int(in_fit.sum()))
    distances, is_held_out = gauge.distances(untied), in_fit
    if n < max(_MANY_ROWS, _MANY_ROWS_A_COLUMN * p):
        is_held_out = _hold_out(method, untied, in_fit, distances)

    within, orthogonal = distances[:, is_held_out]
    is_off_in_few = untied.shape[1] - fit.k <= _FEW_DIMENSIONS
    test = HeldOutTest(gauge, distances, _tail(within, 2 / 3), _tail(orthogonal, 2 / 3 if is_off_in_few else 0.0))
    accepted = test.p_values(distances) > USUAL_LEVEL
    ties = tuple(admitting_minorities(tie, rows, accepted) for tie in ties)
    distances[1, ~on_all(ties, rows)] = np.inf
    gauge = dataclasses.replace(gauge, columns=columns, ties=ties, typical=float(np.median(orthogonal)))
    return dataclasses.replace(test, gauge=gauge)


def _tail(distances: Doubles, power: float) -> Tail | None:
    return Tail.of(distances, power) if 2 * np.count_nonzero(distances) > len(distances) else None


def _ties(rows: Doubles) -> Hyperplanes:
    """The columns that the test leaves out, as the covariance estimators do, so that a minority value is no outlier."""
    n = len(rows)
    data = Standardized.robustly(rows, n // 2 + 1)
    is_tied = 2 * data.ties >= n
    varying = np.flatnonzero(is_tied & (data.ties < n))
    return () if is_tied.all() or _ROWS_A_TIED_COLUMN * len(varying) > n else ties_in(data, varying)


def _tested_fit(
    result: PCAResult, rows: Doubles, untied: Doubles, columns: Positions | None
) -> tuple[Callable[[Doubles], PCAResult], PCAResult]:
    """The method for the folds, and its fit of all rows. That is the result itself, unless it is unfit for a test."""
    (n, p), k, standardize = untied.shape, result.k, result.options["standardize"]
    if columns is not None and isinstance(standardize, list):
        standardize = np.take(standardize, columns).tolist()
    # With one seed, the test is the same whether the fit drew from a seed or from a stream.
    options = {"standardize": standardize, "rotation": None, "as_r": False, "seed": 1}
    of_all, of_fold = (method_of(result, rows, share, **options) for share in (1, 1 - 1 / _FOLDS))
    if is_replaced := result.estimator == "pursuit_pca" and has_few_rows(n, p):
        # Its directions are then so far off that their distances have neither the level nor any power.
        of_all = of_fold = partial(FUNCTIONS["spherical_pca"], k=k, standardize=standardize)
    if 2 * k > n:  # so many components describe the rows, and not their population
        scale = stored(result, "scale")[slice(None) if columns is None else columns]
        k = count_for_wide_data(Span(as_sample(untied, MAX_WIDE_COLUMNS), scale.tolist()))
    if columns is None and k == result.k and not is_replaced and not result.options["as_r"]:
        return of_fold, result
    fit = _with_most_components(of_all, untied, min(k, p))
    return partial(of_fold, k=fit.k), fit


def _with_most_components(method: Callable[..., PCAResult], rows: Doubles, k: int) -> PCAResult:
    """The fit with k components, or as many as are left without the tied columns."""
    for count in range(k, 1, -1):
        try:
            return method(rows, k=count)
        except InputError:
            continue
    return method(rows, k=1)


def _hold_out(method: Callable[[Doubles], PCAResult], rows: Doubles, in_fit: Flags, distances: Doubles) -> Flags:
    """Replace the distances of the rows in the fit by held-out ones. Returns the rows for which that could be done."""
    # Rows are dealt to the folds from the nearest to the furthest. So no fold's fit has more than its share of the
    # outliers, and neither a seed nor the order of the rows matters.
    ranked = np.flatnonzero(in_fit)[np.lexsort(distances[:, in_fit])]
    is_held_out, failure = np.zeros(len(rows), bool), None
    for fold in (ranked[first::_FOLDS] for first in range(min(_FOLDS, len(ranked)))):
        others = np.setdiff1d(ranked, fold)
        try:
            fit = method(rows[others])
        except InputError as error:
            failure = error
            continue
        distances[:, fold] = Gauge(fit._subspace(), len(others)).distances(rows[fold])
        is_held_out[fold] = True
    if 2 * np.count_nonzero(is_held_out) <= len(ranked):
        raise InputError(f"the fit fails without a tenth of the rows: {failure}")
    return is_held_out
