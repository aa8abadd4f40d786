"""What `find_outliers` returns."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import check_integer
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import Sample, as_new_rows
from py_estimators.core.labels import Flags, Labels, Matrix, Positions, field, stored
from py_estimators.core.notebook import Table
from py_estimators.core.standardized import Booleans
from py_estimators.core.storage import Storable
from py_estimators.findings.cloud import Cloud
from py_estimators.findings.skew import Transform
from py_estimators.inference.outliers import CONTROLS, OutlierTest, threshold_for

_LISTED, _FEWEST_LISTED, _LISTED_OF_GROUP = 10, 5, 3
_MOST_IN_ONE_CLOUD = 0.2  # the share of outliers beyond which they are no exceptions
_NAMED_COLUMNS, _LEAST_PART = 3, 0.25  # of the largest contribution


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings(OutlierTest, Storable):
    """The result of `find_outliers`, with every attribute of an `OutlierTest`.

    Its `distances` are those of the transformed values, and `index_plot` draws them. Its `notes` say what was done.

    Attributes
    ----------
    group : ndarray of bool, shape (n,)
        The rows of a separate group. They are not in the fit, and are among the `outliers` if the test rejects them.
    contributions : ndarray of shape (n, p)
        Each column's part in how far out each row is. It is infinite for a wild value or a violated total.
    is_one_cloud : bool
        False if over a fifth of the rows are outliers, a group apart. They then only lie outside the densest part.
    cloud : object
        Internal: the transforms and the fit.
    columns : pandas.Index or None
        The columns' labels.
    """

    group: Flags = field("index")
    contributions: Matrix = field("index", "columns")
    is_one_cloud: bool
    cloud: Cloud
    columns: Labels = None

    @property
    def transforms(self) -> dict[Any, Transform]:
        """The transform of each skewed column, by its label or position."""
        pairs = self.cloud.preparation.transforms
        return {self._label(j): transform for transform, columns in pairs for j in columns.tolist()}

    def furthest(self, count: int = _LISTED) -> Positions:
        """Return the positions of so many rows, from the furthest in, whether or not they are outliers."""
        order = np.lexsort((-stored(self, "distances"), stored(self, "p_values")))
        return order[~np.isnan(stored(self, "p_values")[order])][: check_integer("count", count, 0, sys.maxsize)]

    def test(self, new: ArrayLike) -> "Findings":
        """Test later rows, through the same transforms and at the same error rate.

        Parameters
        ----------
        new : array_like of shape (m, p)
            Rows that were not among the fitted ones. Labelled columns are matched by name.

        Returns
        -------
        Findings
            Those of the new rows. No group is sought among them.
        """
        with holding_warnings():
            given = as_new_rows(new, stored(self, "contributions").shape[1], self.columns, keep_incomplete=True)
            sample = Sample(given.spread(given.values, np.nan), given.used, self.columns, given.index)
            return findings_of(self.cloud, sample, self.level, self.control)

    def _label(self, column: int) -> Any:
        return column if self.columns is None else self.columns[column]

    def _heading(self) -> str:
        outliers, group = stored(self, "outliers"), stored(self, "group")
        tested = np.count_nonzero(~np.isnan(stored(self, "p_values")))
        if not self.is_one_cloud:
            return f"No single cloud: {np.count_nonzero(outliers)} of {tested} rows lie outside the densest part"
        if not group.any():
            return f"{np.count_nonzero(outliers)} of {tested} rows are outliers"
        others = np.count_nonzero(outliers & ~group)
        return f"{np.count_nonzero(group)} of {tested} rows form a separate group, and {others} others are outliers"

    def _lines(self) -> list[str]:
        return [f"Level {self.level:g} {CONTROLS[self.control]}.", *self.notes]

    def _tables(self) -> dict[str, Table]:
        outliers, group, p_values = (stored(self, name) for name in ("outliers", "group", "p_values"))
        order = self.furthest(len(group))
        count = max(min(np.count_nonzero(outliers & ~group), _LISTED), _FEWEST_LISTED)
        # A few rows stand for a group, which would otherwise fill the list.
        rows = np.concatenate([order[group[order]][:_LISTED_OF_GROUP], order[~group[order]][:count]])
        kinds = np.where(group, "group", np.where(outliers, "outlier", "no"))
        cells = [[f"{p_values[i]:.2g}", kinds[i], self._main_columns(i)] for i in rows]
        labels = rows if self.index is None else self.index[rows]
        return {"The furthest rows": (np.array(cells).reshape(-1, 3), labels, ["p-value", "Flagged", "Stands out in"])}

    def _main_columns(self, row: int) -> str:
        parts = stored(self, "contributions")[row]
        largest = np.argsort(-parts, kind="stable")[:_NAMED_COLUMNS].tolist()
        return ", ".join(str(self._label(j)) for j in largest if parts[j] >= _LEAST_PART * parts.max() > 0)


def findings_of(
    cloud: Cloud,
    sample: Sample,
    level: float,
    control: str,
    account: tuple[str, ...] = (),
    in_fit: Booleans | None = None,
    group: Booleans | None = None,
) -> Findings:
    """Test rows against a cloud. Without `in_fit`, they are all new."""
    scores = cloud.scores(sample.values, in_fit)
    threshold = threshold_for(scores.p_values, level, control)
    outliers = scores.p_values <= threshold
    group = np.zeros(len(outliers), bool) if group is None else group
    tested, notes = np.count_nonzero(~np.isnan(scores.p_values)), []
    if group.any():
        finding = f"{np.count_nonzero(group)} of {tested} rows form a separate group"
        notes.append(f"{finding}, which was not fitted. They may be another population, or share one error.")
    is_one_cloud = in_fit is None or np.count_nonzero(outliers & ~group) <= _MOST_IN_ONE_CLOUD * tested
    if not is_one_cloud:
        notes.append("These rows do not form one cloud. Look first for groups, trends or curves.")
    notes += account
    if cloud.tail:
        count = np.count_nonzero(scores.normal_p_values <= threshold_for(scores.normal_p_values, level, control))
        notes.append(f"With normal tails, {count} rows would be outliers.")
    return Findings(
        p_values=scores.p_values,
        outliers=outliers,
        distances=scores.distances,
        cutoff=cloud.cutoff(threshold, is_new=in_fit is None),
        level=level,
        control=control,
        calibration="empirical" if cloud.tail else cloud.calibration().source,
        method=cloud.fit.method,
        index=sample.index,
        group=group,
        contributions=cloud.contributions(sample.values),
        notes=tuple(notes),
        is_one_cloud=bool(is_one_cloud),
        cloud=cloud,
        columns=sample.columns,
    )
