"""Pearson's and Spearman's estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, overload

import numpy as np

from py_estimators.core import threads
from py_estimators.core.errors import ExactFitWarning, InputError
from py_estimators.core.estimate import CorrelationEstimate, Estimate, refittable
from py_estimators.core.hyperplanes import describe
from py_estimators.core.inputs import Sample, as_sample, warn
from py_estimators.core.left_out import fitted_columns
from py_estimators.core.metric import Metric
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scatter import Scatter, in_data_units, out_of_range
from py_estimators.core.standardized import Standardized, as_columns, step_cost
from py_estimators.covariance.pairwise import PairwiseEstimate, is_pairwise, pairwise
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.ranking import doubled_ranks, make_keys

_PER_ROW_FIELDS = ("distances", "outliers", "cutoff", "exact_fit", "notes", "metric")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClassicalEstimate(Estimate):
    """What `pearson` returns. It has the fields of `Estimate`."""


@overload
def pearson(X: Any, *, missing: Literal["drop"] = ...) -> ClassicalEstimate: ...
@overload
def pearson(X: Any, *, missing: Literal["pairwise"]) -> PairwiseEstimate: ...
@refittable
def pearson(X: Any, *, missing: str = "drop") -> ClassicalEstimate | PairwiseEstimate:
    """Compute the sample mean, covariance and correlation.

    The R calls are ``colMeans(X)``, ``cov(X)`` and ``cor(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least two complete rows.
    missing : {"drop", "pairwise"}
        Whether to leave out incomplete rows, or to give a `PairwiseEstimate`: R's ``use = "complete.obs"`` or
        ``use = "pairwise.complete.obs"``.

    Returns
    -------
    ClassicalEstimate
        The covariance has the divisor n - 1. The distances are computed when they are first read, and only then does
        an exact fit raise its warning.

    Examples
    --------
    >>> pearson([[1, 2], [2, 1], [3, 6]]).covariance
    array([[1., 2.],
           [2., 7.]])
    """
    if is_pairwise(missing):
        return pairwise(X, "pearson")
    sample = as_sample(X)
    sample.require_rows(2, "Pearson's estimator")
    n, p = sample.values.shape
    given, values = sample.values, np.empty_like(sample.values)
    sample = Sample(values, sample.used, sample.columns, sample.index)  # our own copy, for the distances

    def copy_and_average(span: tuple[int, int]) -> Doubles:
        values[span[0] : span[1]] = given[span[0] : span[1]]
        return np.full(span[1] - span[0], 1 / n).dot(values[span[0] : span[1]])

    def centred(rows: slice) -> Doubles:
        return (values[rows] - mean).T

    mean = threads.add_up(copy_and_average, threads.spans(n, p))
    squares = cross_products(centred, n, p)
    # Where the mean dwarfs the spread, its rounding matters, and the column may be constant.
    if not (np.sqrt(squares.diagonal()) > np.abs(mean) * (1e-6 * n**0.5)).all():
        _require_variation(sample, (values == values[0]).all(axis=0))
        squares = cross_products(centred, n, p, recentre=True)
        if not squares.diagonal().all():
            raise out_of_range(sample, int(squares.diagonal().argmin()))
    center, covariance, correlation = in_data_units(sample, np.zeros(p), squares, 1 / (n - 1), mean, np.ones(p))
    later = _PerRow(sample)
    deferred: dict[str, Any] = {name: partial(later.field, name) for name in _PER_ROW_FIELDS}
    return ClassicalEstimate._of(
        deferred,
        method="Pearson",
        options={},
        estimator="pearson",
        center=center,
        covariance=covariance,
        correlation=correlation,
        used=sample.used,
        columns=sample.columns,
        index=sample.index,
    )


def cross_products(block_of: Callable[[slice], Doubles], n: int, p: int, *, recentre: bool = False) -> Doubles:
    """The sums of squares and products of n rows, made a piece at a time: `block_of` gives one, p by rows.

    They are about zero, or if `recentre` about the mean, which must be small beside the spread.
    """

    def of_span(span: tuple[int, int]) -> Doubles:
        with np.errstate(over="ignore", invalid="ignore"):
            block = block_of(slice(*span))
            squares = block.dot(block.T)  # `@` keeps the GIL when its result is small
            return np.vstack([squares, block.sum(axis=1)]) if recentre else squares

    sums = threads.add_up(of_span, threads.spans(n, 4 * step_cost(p), 8 * p))
    if not recentre:
        return sums
    with np.errstate(over="ignore", invalid="ignore"):
        return sums[:p] - np.outer(sums[p], sums[p]) / n


class _PerRow:
    """The part of Pearson's estimate that many callers never read."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.fields: dict[str, Any] = {}

    def field(self, name: str) -> Any:
        self.fields = self.fields or self._measure()
        return self.fields[name]

    def _measure(self) -> dict[str, Any]:
        """The distances, which are measured without any redundant column."""
        sample, p = self.sample, self.sample.values.shape[1]
        scatter, fitted = _of_all_rows(sample.values), None
        if hyperplanes := scatter.hyperplanes:
            if not len(fitted := fitted_columns(p, hyperplanes)):
                _require_variation(sample, np.ones(p, bool))
            scatter = _of_all_rows(sample.values[:, fitted])
        if exact_fit := describe(hyperplanes, sample, refitted=True):
            warn(f"Exact fit: {exact_fit}, so the covariance is singular.", ExactFitWarning)
        data = scatter.data
        distances, cutoff = sample.spread(scatter.distances(), np.nan), chi2_quantile(data.p)
        metric = Metric.of_fit(data.origin, data.unit, scatter.fit, hyperplanes=hyperplanes, fitted=fitted)
        values = distances, distances >= cutoff, cutoff, exact_fit, scatter.notes, metric
        return dict(zip(_PER_ROW_FIELDS, values, strict=True))


def _of_all_rows(values: Doubles) -> Scatter:
    return Scatter.of_rows(Standardized.robustly(values, len(values) // 2 + 1), np.ones(len(values), bool))


@refittable
def spearman(X: Any, *, missing: str = "drop") -> CorrelationEstimate:
    """Compute the correlation of the ranks. Ties share their average rank.

    The R call is ``cor(X, method = "spearman")``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least two complete rows.
    missing : {"drop", "pairwise"}
        Whether to leave out incomplete rows, or to give a `PairwiseEstimate`: R's ``use = "complete.obs"`` or
        ``use = "pairwise.complete.obs"``.

    Returns
    -------
    CorrelationEstimate
        There is no centre or scatter in the data's units.

    Examples
    --------
    >>> spearman([[1, 2], [2, 1], [3, 6]]).correlation.round(2)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    if is_pairwise(missing):
        return pairwise(X, "spearman")
    sample = as_sample(X)
    sample.require_rows(2, "Spearman's estimator")
    n, p = sample.values.shape
    ranks = centred_ranks(as_columns(sample.values), n)
    squares = cross_products(lambda rows: ranks[:, rows].astype(np.float64), n, p)
    _require_variation(sample, squares.diagonal() == 0)
    zeros = np.zeros(p)
    correlation = in_data_units(sample, zeros, squares, 1.0, zeros, np.ones(p))[2]
    return CorrelationEstimate(
        method="Spearman",
        options={},
        estimator="spearman",
        correlation=correlation,
        used=sample.used,
        columns=sample.columns,
        index=sample.index,
    )


def centred_ranks(columns: Doubles, n: int) -> Integers:
    """Twice the ranks of each row's first n values, minus n + 1."""
    ranks, mask = np.empty((len(columns), n), np.int32), 2 ** n.bit_length() - 1
    spans = threads.spans(len(columns), 6 * n)
    scratch = threads.once_a_thread(lambda: np.empty((spans[0][1] + 1, n)))

    def rank(span: tuple[int, int]) -> None:
        samples, out = columns[span[0] : span[1]], ranks[span[0] : span[1]]
        keys, ordered = scratch()[: len(samples)], scratch()[-1]
        make_keys(samples.view(np.int64), mask, bits := keys.view(np.int64))
        keys.sort()
        if not doubled_ranks(samples, bits, mask, ordered, out):
            doubled_ranks(samples, samples[:, :n].argsort(), mask, ordered, out)

    threads.run(rank, spans)
    return ranks


def _require_variation(sample: Sample, constant: np.ndarray) -> None:
    if constant.any():
        raise InputError(f"{sample.name(int(constant.argmax()))} is constant, so it has no correlation: leave it out")
