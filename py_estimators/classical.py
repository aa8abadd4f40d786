"""Pearson's and Spearman's estimators."""

from functools import cached_property
from typing import Any

import numpy as np

from . import threads
from .errors import InputError
from .estimate import Estimate
from .kernels.buffers import Doubles
from .kernels.univariate import average_ranks
from .quantiles import chi2_quantile
from .sample import Sample, as_sample
from .scatter import Scatter, in_data_units, out_of_range
from .standardized import Standardized, as_columns


def pearson(X: Any) -> Estimate:
    """The sample mean, covariance (divisor n - 1) and correlation. Distances are computed when first read."""
    sample = as_sample(X)
    sample.require_rows(2, "Pearson's estimator")
    sample.values = values = sample.values.copy(order="K")
    n, p = values.shape
    with np.errstate(all="ignore"):
        mean = np.full(n, 1 / n) @ values
        centred = values - mean
        squares = centred.T @ centred
        # Where the mean dwarfs the spread, its rounding matters, and the column may be constant.
        if (doubtful := ~(squares.diagonal() > 1e-12 * n * mean * mean)).any():
            _require_variation(sample, doubtful & (values == values[0]).all(axis=0))
            centred -= centred.mean(axis=0)
            squares = centred.T @ centred
            if not squares.diagonal().all():
                raise out_of_range(sample, int(squares.diagonal().argmin()))
    center, covariance, correlation = in_data_units(sample, np.zeros(p), squares, 1 / (n - 1), mean, np.ones(p))
    later = _PerRow(sample)
    return Estimate(
        method="Pearson",
        center=center,
        covariance=covariance,
        correlation=correlation,
        distances=lambda: later.distances,
        outliers=lambda: later.distances >= chi2_quantile(p),
        cutoff=chi2_quantile(p),
        used=sample.used,
        exact_fit=lambda: later.scatter.exact_fit(sample),
        columns=sample.columns,
        index=sample.index,
        metric=lambda: later.scatter.metric(),
    )


class _PerRow:
    """The part of Pearson's estimate that many callers never read."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @cached_property
    def scatter(self) -> Scatter:
        n = len(self.sample.values)
        return Scatter.of_rows(Standardized.robustly(self.sample.values, n // 2 + 1), np.ones(n, bool))

    @cached_property
    def distances(self) -> Doubles:
        return self.sample.spread(self.scatter.distances(), np.nan)


def spearman(X: Any) -> Estimate:
    """The correlation of the ranks, ties sharing their average rank. There is no scatter in the data's units."""
    sample = as_sample(X)
    sample.require_rows(2, "Spearman's estimator")
    n, p = sample.values.shape
    ranks = centred_ranks(as_columns(sample.values), n)
    squares = ranks @ ranks.T
    _require_variation(sample, squares.diagonal() == 0)
    zeros = np.zeros(p)
    correlation = in_data_units(sample, zeros, squares, 1.0, zeros, np.ones(p))[2]
    return Estimate(
        method="Spearman", correlation=correlation, used=sample.used, columns=sample.columns, index=sample.index
    )


def centred_ranks(columns: Doubles, n: int) -> Doubles:
    """The ranks of each row's first n values, minus (n + 1) / 2."""
    ranks = np.empty((len(columns), n))

    def rank(span: tuple[int, int]) -> None:
        part = slice(*span)
        average_ranks(columns[part], columns[part, :n].argsort(axis=1), ranks[part])

    threads.run(rank, threads.spans(len(columns), 15 * n))
    return ranks


def _require_variation(sample: Sample, constant: np.ndarray) -> None:
    if constant.any():
        raise InputError(f"{sample.name(int(constant.argmax()))} is constant, so it has no correlation: leave it out")
