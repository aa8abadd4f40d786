"""A table with each row's group."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.errors import DroppedRowsWarning, InputError
from py_estimators.core.inputs import Sample, as_sample, warn
from py_estimators.core.labels import Positions


class Grouped(NamedTuple):
    """The complete rows that have a group.

    Attributes
    ----------
    codes
        For each of those rows, its group's position among the `classes`.
    classes
        The groups' labels, as a pandas.Index.
    totals
        How many rows each group has in the input, incomplete ones included.
    """

    sample: Sample
    codes: Positions
    classes: Any
    totals: Positions

    def name(self, group: int) -> str:
        return f"group {self.classes.tolist()[group]!r}"


def labels_for(X: Any, groups: Any) -> tuple[Any, Any]:
    """The table and its rows' labels as a pandas.Index. `groups` may name a column of a DataFrame."""
    import pandas as pd

    if isinstance(groups, str):
        if groups not in getattr(X, "columns", ()):
            raise InputError(f"groups must give each row's label or name a column, but the data have none {groups!r}")
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        X, groups = X.drop(columns=groups), X[groups]
    if np.ndim(groups) != 1:
        raise InputError(f"groups must be a vector with each row's label, not of shape {np.shape(groups)}")
    are_labelled = isinstance(X, pd.DataFrame | pd.Series) and isinstance(groups, pd.Series) and len(X) == len(groups)
    if are_labelled and not X.index.equals(groups.index) and X.index.isin(groups.index).all():
        raise InputError("the data and groups have the same row labels in another order: sort them alike")
    return X, pd.Index(groups, tupleize_cols=False)


def as_grouped(X: Any, groups: Any) -> Grouped:
    """Check the data. The groups come in a Categorical's own order, and otherwise sorted."""
    import pandas as pd

    X, labels = labels_for(X, groups)
    sample = as_sample(X)
    if len(labels) != len(sample.used):
        raise InputError(f"the data have {len(sample.used)} rows, but groups has {len(labels)} labels")
    codes, classes = labels.factorize(sort=True)
    if isinstance(classes, pd.CategoricalIndex):
        classes = classes.astype(classes.categories.dtype)
    if len(classes) < 2:
        raise InputError("groups must have at least two different labels, but has one class or none")
    is_labelled = codes >= 0
    if not is_labelled.all():
        warn(f"left out {np.count_nonzero(~is_labelled)} of {len(codes)} rows that have no group", DroppedRowsWarning)
        values, used = sample.values[is_labelled[sample.used]], sample.used & is_labelled
        sample = dataclasses.replace(sample, values=values, used=used)
    grouped = Grouped(sample, codes[sample.used], classes, np.bincount(codes[is_labelled]))
    if not (counts := np.bincount(grouped.codes, minlength=len(classes))).all():
        raise InputError(f"{grouped.name(int(counts.argmin()))} has no complete row: leave it out")
    return grouped
