"""How a table becomes the values that are fitted: which columns, under which transforms."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np

from py_estimators.core.hyperplanes import Hyperplane, Hyperplanes
from py_estimators.core.labels import Positions
from py_estimators.core.left_out import admitting_minorities
from py_estimators.core.standardized import Booleans
from py_estimators.findings.columns import Column, Kind, classify
from py_estimators.findings.skew import Transform
from py_estimators.kernels.buffers import Doubles

_STEPS_FOR_TWO_VALUES = 3  # the width of their noise if they are fitted, so that a rare "yes" is no outlier
_SPARE_VALUES = 5  # a column needs so many more values than there are columns, or the others would explain it


@dataclass(frozen=True, eq=False)
class Preparation:
    """The treatment of each column.

    Attributes
    ----------
    fitted
        The columns that are fitted.
    steps
        For every column, the width of the noise that breaks its ties in the fit, or 0.
    spikes
        For every column, a value that counts as missing, or NaN.
    rules
        What left-out columns must still obey: no wild value in one of two values, and no violated total.
    transforms
        Each with the columns that it applies to.
    """

    fitted: Positions
    steps: Doubles
    spikes: Doubles
    rules: Hyperplanes = ()
    transforms: tuple[tuple[Transform, Positions], ...] = ()

    @classmethod
    def by_kinds(cls, values: Doubles) -> Self:
        """Treat each column as its kind of values calls for."""
        kinds = [classify(column[np.isfinite(column)]) for column in values.T]
        spikes, steps = np.array([each.spike for each in kinds]), np.array([each.step for each in kinds])
        counts = np.count_nonzero(np.isfinite(values) & (values != spikes), axis=0)
        is_dense = counts >= min(values.shape[1] + _SPARE_VALUES, len(values) / 2)
        is_constant, has_two_values = (_are(kinds, kind) for kind in (Kind.CONSTANT, Kind.TWO_VALUED))
        is_fitted = is_dense & ~is_constant & ~has_two_values
        if not is_fitted.any():
            is_fitted, steps = is_dense & has_two_values, _STEPS_FOR_TWO_VALUES * steps
        rules = tuple(_no_wild_value(values, j) for j in np.flatnonzero(has_two_values & ~is_fitted).tolist())
        return cls(np.flatnonzero(is_fitted), steps, spikes, rules)

    @classmethod
    def of_varying_columns(cls, values: Doubles) -> Self:
        """Leave out only constant columns, and break the ties of those that mostly repeat their values."""
        finite, (n, p) = np.isfinite(values), values.shape
        ordered = np.sort(np.where(finite, values, np.nan), axis=0)
        changes, steps = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0), np.zeros(p)
        for j in np.flatnonzero((changes > 0) & (2 * changes < n)):
            kind, step, _ = classify(values[finite[:, j], j])
            steps[j] = _STEPS_FOR_TWO_VALUES * step if kind is Kind.TWO_VALUED else step
        return cls(np.flatnonzero(changes), steps, np.full(p, np.nan))

    def with_relations(self, relations: Hyperplanes) -> Self:
        """Leave out the redundant column of each, which a transform would turn into a curve."""
        fitted = np.setdiff1d(self.fitted, [plane.columns[0] for plane in relations])
        return dataclasses.replace(self, fitted=fitted, rules=self.rules + relations)

    def __call__(self, values: Doubles, noise: Doubles | float = 0.0) -> Doubles:
        """The fitted columns of these rows. `noise` is in steps."""
        prepared = np.where(values == self.spikes, np.nan, values + noise * self.steps)
        for transform, columns in self.transforms:
            prepared[:, columns] = transform(prepared[:, columns])
        return prepared.take(self.fitted, axis=1)

    def impossible_cells(self, values: Doubles) -> Booleans:
        """The cells that are infinite, or that break a rule."""
        cells = np.isinf(values)
        for rule in self.rules:
            cells[np.ix_(rule.is_violated(values), rule.columns)] = True
        return cells


def _are(kinds: list[Column], kind: Kind) -> Booleans:
    return np.array([each.kind is kind for each in kinds])


def _no_wild_value(values: Doubles, column: int) -> Hyperplane:
    rows = values[np.isfinite(values[:, column])]
    distinct, counts = np.unique(rows[:, column], return_counts=True)
    tie = Hyperplane(np.array([column]), distinct[[counts.argmax()]], np.ones(1), np.ones(1))
    return admitting_minorities(tie, rows, np.ones(len(rows), bool))
