"""Plots of a covariance estimate's distances."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.special import chdtri

from py_estimators.core.errors import InputError, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.inputs import Sample, as_new_rows
from py_estimators.core.labels import Vector
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.covariance.classical import pearson
from py_estimators.covariance.mcd.estimator import IncompleteMcdEstimate
from py_estimators.inference.outliers import OutlierTest
from py_estimators.plots.canvas import GUIDE, add_legend, column_names, draw_ellipse, flagged_scatter


def index_plot(result: Estimate | OutlierTest, *, n_labels: int = 6, ax: Axes | None = None) -> Axes:
    """Plot each row's distance against its position, with the cut-off.

    Parameters
    ----------
    result : Estimate or OutlierTest
        A fit, with its own flags; or the result of `outlier_test` or `find_outliers`, with the calibrated ones.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    distances = _distances(result)
    cutoffs = None, math.sqrt(result.cutoff)
    rows = np.arange(len(distances))
    ax = flagged_scatter(
        rows, distances, result.outliers, labels=result.index, cutoffs=cutoffs, n_labels=n_labels, ax=ax
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Row", ylabel="Distance")
    return ax


def qq_plot(estimate: Estimate, *, n_labels: int = 6, ax: Axes | None = None) -> Axes:
    """Plot the sorted distances against the square roots of χ² quantiles.

    Normal data follow the diagonal if the sample is large. In a small one, robust distances bend above it.

    Parameters
    ----------
    estimate : Estimate
        The fit.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    distances, freedom = _distances(estimate), max(len(estimate.fitted_columns), 1)
    n = np.count_nonzero(estimate.used)
    quantiles = np.full(len(distances), np.nan)
    quantiles[np.argsort(distances)[:n]] = np.sqrt(chdtri(freedom, (n - 0.5 - np.arange(n)) / n))
    cutoffs = None, math.sqrt(estimate.cutoff)
    ax = flagged_scatter(
        quantiles, distances, estimate.outliers, labels=estimate.index, cutoffs=cutoffs, n_labels=n_labels, ax=ax
    )
    _diagonal(ax, quantiles)
    ax.set(xlabel=f"Square root of the χ²({freedom}) quantile", ylabel="Distance")
    return ax


def distance_plot(estimate: Estimate, X: ArrayLike, *, n_labels: int = 6, ax: Axes | None = None) -> Axes:
    """Plot robust against classical distances. Rows in the top left are outliers that the classical estimate masks.

    Parameters
    ----------
    estimate : Estimate
        The robust fit.
    X : array_like of shape (n, p)
        The data that were fitted.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    robust, sample = _distances(estimate), _fitted_sample(estimate, X)
    n, p = sample.values.shape
    if n <= p + 1:
        raise InputError(f"classical distances say nothing for {n} rows of {p} columns: use index_plot")
    reference = pearson(sample.values)
    classical = sample.spread(np.sqrt(reference.distances), np.nan)
    cutoffs = math.sqrt(reference.cutoff), math.sqrt(estimate.cutoff)
    ax = flagged_scatter(
        classical, robust, estimate.outliers, labels=estimate.index, cutoffs=cutoffs, n_labels=n_labels, ax=ax
    )
    _diagonal(ax, classical)
    ax.set(xlabel="Classical distance", ylabel="Robust distance")
    return ax


def tolerance_ellipse(
    estimate: Estimate,
    X: ArrayLike,
    *,
    columns: Sequence[Any] = (0, 1),
    level: float = 0.975,
    n_labels: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Plot two columns, with the robust and the classical tolerance ellipse.

    Parameters
    ----------
    estimate : Estimate
        The robust fit.
    X : array_like of shape (n, p)
        The data that were fitted.
    columns : pair, default (0, 1)
        The columns, by name or position.
    level : float, default 0.975
        The share of a normal population that each ellipse should hold.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    distances, sample = _distances(estimate), _fitted_sample(estimate, X)
    positions = range(len(estimate.center))
    known = list(positions if estimate.columns is None else estimate.columns)
    pair = [known.index(column) if column in known else column for column in columns]
    if len(set(pair)) != 2 or len(pair) != 2 or not all(column in positions for column in pair):
        raise InputError(f"columns must be two of the data's columns, by name or position; got {columns!r}.")
    radius = math.sqrt(chi2_quantile(2, check_number("level", level, 0, 1, ends=False)))
    values = sample.values[:, pair]
    x, y = sample.spread(values, np.nan).T
    ax = flagged_scatter(x, y, estimate.outliers, labels=estimate.index, rank=distances, n_labels=n_labels, ax=ax)
    center, covariance = np.asarray(estimate.center)[pair], np.asarray(estimate.covariance)[np.ix_(pair, pair)]
    draw_ellipse(ax, center, covariance, radius, color="black", label="Robust")
    draw_ellipse(ax, values.mean(axis=0), np.cov(values.T), radius, color=GUIDE, linestyle="--", label="Classical")
    names = column_names(estimate.columns, pair)
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    add_legend(ax)
    return ax


def _diagonal(ax: Axes, x: Vector) -> None:
    start = float(np.nanmin(x))
    ax.axline((start, start), slope=1, color=GUIDE, linestyle=":", linewidth=1)


def _distances(result: Estimate | OutlierTest) -> Vector:
    """The distances, not squared."""
    if not isinstance(result, Estimate | OutlierTest):
        kind = type(result).__name__
        raise InputError(f"a {kind} has no distances to plot: use a covariance estimate, or outlier_map for a PCA")
    return np.sqrt(np.asarray(result.distances))


def _fitted_sample(estimate: Estimate, X: ArrayLike) -> Sample:
    """The complete rows of the fitted data."""
    sample = as_new_rows(X, len(estimate.center), estimate.columns)
    used = np.asarray(estimate.used)
    if isinstance(estimate, IncompleteMcdEstimate) and len(used) == len(sample.used):
        used = used & sample.used
    reordered = sample.index is not None and estimate.index is not None and not sample.index.equals(estimate.index)
    if reordered or not np.array_equal(sample.used, used):
        raise InputError(f"X must be the data that were fitted: the same {len(estimate.used):,} rows, in their order.")
    return sample
