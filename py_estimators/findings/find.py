"""`find_outliers`, and the order of its steps.

treat tied columns → fit → hold out a separate group → transform skewed columns → fit again → estimate the tail
"""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import (
    InputError,
    check_choice,
    check_number,
)
from py_estimators.core.estimate import Estimate
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.hyperplanes import renumbered
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, Sample, as_table
from py_estimators.core.standardized import Booleans
from py_estimators.findings.account import account_of
from py_estimators.findings.cloud import MOST_COLUMNS, Cloud, can_be_fitted, fit_cloud, has_few_rows, noise_for
from py_estimators.findings.group import FEWEST_ROWS, ROW_LEVEL, separate_group
from py_estimators.findings.preparation import Preparation
from py_estimators.findings.result import Findings, findings_of
from py_estimators.findings.skew import common_logarithm, transform_for
from py_estimators.inference.outliers import CONTROLS
from py_estimators.kernels.buffers import Doubles

_FEWEST_ROWS = 6
_CONFIRMED_SHARE = 0.8
_TOO_LITTLE = "too few values differ, or too many are missing, to tell what a regular row is like"


def find_outliers(X: ArrayLike, *, level: float = 0.025, control: str = "fdr") -> Findings:
    """Find the outliers in a table of measurements, which need not be normal or complete.

    Skewed columns are transformed, ties are broken, and a separate group is held out. The rows are then measured
    against an MCD or, with under three rows a column or over 100 columns, against ROBPCA. The p-values allow for the
    size of the sample, and for heavy tails if the distances show them. The answer is the same on every run. R has no
    such function.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least six rows. NaN is a missing cell, and a row with Inf is an outlier.
    level : float, default 0.025
        The error rate to keep to.
    control : {"fdr", "row", "family"}, default "fdr"
        Which error rate, as in `outlier_test`. By default it is the expected share of regular rows among the flagged.

    Returns
    -------
    Findings
        With a flag and a p-value for every row that has a value. Print it to read what was done.

    References
    ----------
    Raymaekers and Rousseeuw (2024). Transforming variables to central normality. Machine Learning 113.

    Efron (2004). Large-scale simultaneous hypothesis testing. Journal of the American Statistical Association 99.

    Examples
    --------
    >>> X = np.random.default_rng(0).lognormal(size=(300, 3))
    >>> X[0, 1], X[1:40, 2] = 5000, np.nan
    >>> found = find_outliers(X)
    >>> np.flatnonzero(found.outliers), int(found.contributions[0].argmax())
    (array([0]), 1)
    """
    level = check_number("level", level, 0, 1, ends=False)
    check_choice("control", control, CONTROLS)
    values, columns, index = as_table(X, MAX_WIDE_COLUMNS, fitting=True)
    sample = Sample(values, np.ones(len(values), bool), columns, index)
    if (count := np.count_nonzero(can_be_fitted(values))) < _FEWEST_ROWS:
        raise InputError(
            f"find_outliers needs at least {_FEWEST_ROWS} rows with a value and without Inf, but has {count}"
        )
    with holding_warnings():  # they would be about prepared values, and what matters of them is in the notes
        try:
            cloud, in_fit, group = _cloud_and_group(values)
            cloud = cloud.with_tail(values, in_fit)
            return findings_of(cloud, sample, level, control, account_of(cloud, sample), in_fit, group)
        except InputError as error:  # its own words would be of a fit that the user did not ask for
            raise InputError(_TOO_LITTLE) from error


def _cloud_and_group(values: Doubles) -> tuple[Cloud, Booleans, Booleans]:
    """The cloud, the rows that its fit rests on, and those of a separate group."""
    is_short = has_few_rows(*values.shape)
    plain = Preparation.of_varying_columns(values) if is_short else Preparation.by_kinds(values)
    if not len(plain.fitted):
        raise InputError("no column can be fitted")
    nobody = np.zeros(len(values), bool)
    cloud, in_fit = fit_cloud(values, plain, ~nobody)
    relations = cloud.fit.metric.hyperplanes if isinstance(cloud.fit, Estimate) else ()
    plain = plain.with_relations(renumbered(relations, plain.fitted))
    if found := _without_group(values, plain, cloud, in_fit):
        return found
    preparation = _with_transforms(values, plain, ~nobody)
    if not preparation.transforms and not relations:
        return cloud, in_fit, nobody
    cloud, in_fit = fit_cloud(values, preparation, ~nobody)
    # Skew can hide a group, as a group can hide skew.
    return _without_group(values, plain, cloud, in_fit) or (cloud, in_fit, nobody)


def _without_group(
    values: Doubles, plain: Preparation, cloud: Cloud, in_fit: Booleans
) -> tuple[Cloud, Booleans, Booleans] | None:
    """The same, if this cloud shows a group that also stays apart from the transformed cloud of the other rows."""
    group = separate_group(cloud, values, in_fit)
    if np.count_nonzero(group) < FEWEST_ROWS:
        return None
    try:
        cloud, in_fit = fit_cloud(values, _with_transforms(values, plain, ~group), ~group)
    except InputError:  # the other rows are too few, or lack a column
        return None
    is_apart = cloud.scores(values, in_fit).normal_p_values[group] <= ROW_LEVEL
    return (cloud, in_fit, group) if is_apart.mean() >= _CONFIRMED_SHARE else None


def _with_transforms(values: Doubles, plain: Preparation, rows: Booleans) -> Preparation:
    """The preparation with the transforms that these rows call for."""
    columns = plain(values[rows])
    if has_few_rows(*values.shape):
        if logarithm := common_logarithm(columns):
            return dataclasses.replace(plain, transforms=((logarithm, plain.fitted),))
        if len(plain.fitted) > MOST_COLUMNS:  # as in spectra, whose components a transform of some would bend
            return plain
    noise = (noise_for(values) * plain.steps)[rows].take(plain.fitted, axis=1)
    transforms = []
    for j, column, jitter in zip(plain.fitted, columns.T, noise.T, strict=True):
        known = np.isfinite(column)
        if transform := transform_for(column[known], jitter[known]):
            transforms.append((transform, np.array([j])))
    return dataclasses.replace(plain, transforms=tuple(transforms))
