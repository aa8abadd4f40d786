"""Relations among the columns that a fit does not come upon by itself, and the rounding with which they were recorded.

A total whose parts include a tied column is regular in the other columns. Shares that were rounded can miss their sum
in more than half of the rows. Neither is an exact fit to an estimator, yet both distort its distances.
"""

import dataclasses

import numpy as np

from py_estimators.core.group import spread_evenly
from py_estimators.core.hyperplanes import Hyperplane, Hyperplanes, fitted_relation, recorded_steps, renumbered
from py_estimators.core.labels import Positions
from py_estimators.core.per_table import PerTable, least
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.kernels.buffers import Doubles

_OFTEN = 0.05  # the share of rows that must miss a relation narrowly for whole numbers to count as rounded
_NEARLY_EXPLAINED = 0.01  # a column's share of variance that the others leave, below which rounding may be all of it
_CANDIDATES = 3
_SHARES_KEPT = 0.85 ** np.arange(8)  # down to a third of the rows
_SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN = 1000, 20


def within_rounding(plane: Hyperplane, values: Doubles) -> Hyperplane:
    """A relation, widened by half of the last recorded digit of each of its terms.

    Whole numbers may be counts, which are exact. They are taken as rounded if many rows miss the relation by no more.
    """
    if len(plane.columns) == 1:
        return plane
    steps = recorded_steps(values[:, plane.columns])
    terms = np.abs(plane.normal) * steps / 2 / plane.unit * (1 + 1e-9)
    narrow = dataclasses.replace(plane, tolerance=plane.tolerance + terms[steps < 1].sum())
    wide = dataclasses.replace(plane, tolerance=plane.tolerance + terms.sum())
    return wide if np.mean(wide.holds(values) & ~narrow.holds(values)) >= _OFTEN else narrow


def hidden_relation(
    values: Doubles, accepted: Booleans, fitted: Positions, correlation: Doubles, known: Hyperplanes
) -> Hyperplane | None:
    """A relation that holds for most rows, and for more than any known one of its redundant column.

    `correlation` is the estimate of the fitted columns.
    """
    tied = [plane.columns[0] for plane in known if len(plane.columns) == 1]
    if not tied and not _is_explained_but_for_rounding(values, fitted, correlation):
        return None
    held = {plane.columns[0]: np.count_nonzero(plane.holds(values)) for plane in known if len(plane.columns) > 1}
    partial = [column for column, count in held.items() if count < len(values)]
    columns = np.array([*fitted, *partial, *tied])
    data = _sample(values[np.ix_(accepted, columns)])
    predictors = np.delete(np.arange(len(columns)), np.arange(len(partial)) + len(fitted))
    offsets = data.columns[predictors] - data.columns[predictors].mean(axis=1, keepdims=True)
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-300)
    unexplained = _unexplained(offsets @ offsets.T)[: len(fitted)]
    best = [j for j in unexplained.argsort()[:_CANDIDATES] if unexplained[j] < 0.5 and len(fitted) > 1]
    for target in [*range(len(fitted), len(fitted) + len(partial)), *best]:
        if (plane := _by_trimmed_regression(data, target, predictors[predictors != target])) is None:
            continue
        (plane,) = renumbered((plane,), columns)
        rounded = within_rounding(plane, values)
        may_be_rounded = target < len(fitted) and unexplained[target] < _NEARLY_EXPLAINED
        is_common = 2 * np.count_nonzero((rounded if may_be_rounded else plane).holds(values)) > len(values)
        if is_common and np.count_nonzero(rounded.holds(values)) > held.get(plane.columns[0], 0):
            return rounded
    return None


def _unexplained(correlation: Doubles) -> Doubles:
    """The share of each column's variance that the others leave. A ridge keeps their order in an exact relation."""
    ridge = 1e-9 * np.eye(correlation.shape[-1])
    return 1 / np.linalg.inv(correlation + ridge).diagonal(axis1=-2, axis2=-1)


def is_nearly_explained(correlation: Doubles) -> PerTable:
    """Whether some column follows from the others so closely that the rest may be rounding."""
    return least(_unexplained(correlation)) <= _NEARLY_EXPLAINED


def _is_explained_but_for_rounding(values: Doubles, fitted: Positions, correlation: Doubles) -> bool:
    if not is_nearly_explained(correlation):
        return False
    return bool(recorded_steps(values[:, fitted]).max() > 1e-6 * np.ptp(values[:100, fitted] / 2, axis=0).min())


def _sample(values: Doubles) -> Standardized:
    data = Standardized.robustly(values, len(values) // 2 + 1)
    if data.n <= (size := max(_SAMPLED_ROWS, _SAMPLED_ROWS_A_COLUMN * data.p)):
        return data
    return Standardized.robustly(values[spread_evenly(data, size)], size // 2 + 1)


def _by_trimmed_regression(data: Standardized, target: int, predictors: Positions) -> Hyperplane | None:
    """Regress on ever fewer of the rows, those that fit best, until they fit exactly."""
    design = np.column_stack([np.ones(data.n), data.columns[predictors].T, data.columns[target]])
    design /= np.abs(design).max(axis=1, keepdims=True)  # so that far rows have no great leverage
    misses = np.zeros(data.n)
    for size in (_SHARES_KEPT * data.n).astype(int):
        if size < 2 * design.shape[1]:  # so few rows could fit by chance
            break
        rows = misses.argsort(kind="stable")[:size]
        coefficients = np.linalg.lstsq(design[rows, :-1], design[rows, -1], rcond=1e-10)[0]
        misses = np.abs(design[:, -1] - design[:, :-1] @ coefficients)
        if misses[rows].max() < 1e-4:
            plane = fitted_relation(data, target, predictors, coefficients)
            if len(plane.columns) > 1 and plane.holds(data.values[rows]).all():
                return plane
    return None
