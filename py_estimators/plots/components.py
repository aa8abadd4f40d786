"""Plots of a principal component analysis."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError, check_integer
from py_estimators.core.labels import Vector
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.decomposition.result import PCAResult, Projection
from py_estimators.plots.canvas import (
    FLAGGED,
    GUIDE,
    MOST_LABELS,
    REGULAR,
    add_legend,
    axes_or_new,
    column_names,
    draw_ellipse,
    flagged_scatter,
)
from py_estimators.plots.labelling import label_points


def outlier_map(result: Projection, new: ArrayLike | None = None, *, n_labels: int = 6, ax: Axes | None = None) -> Axes:
    """Plot orthogonal against score distances, with both cut-offs.

    If the components span all the rows, so that there are no orthogonal distances, this plots score distances by row.
    Calibrated cut-offs are shown with the distances that they apply to, such as `tested_score_distances`.

    Parameters
    ----------
    result : PCAResult or Projection
        A fit, or what its `project` returned.
    new : array_like of shape (m, p), optional
        Rows to show in place of the fitted ones.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    if new is not None:
        result = _checked(result).project(new)
    if not isinstance(result, Projection):
        raise InputError(f"this plot needs the result of a PCA, not {type(result).__name__}")
    score, orthogonal = np.asarray(result.score_distances), np.asarray(result.orthogonal_distances)
    if result.tested_score_distances is not None:
        score, orthogonal = np.asarray(result.tested_score_distances), np.asarray(result.tested_orthogonal_distances)
    score_name = f"Score distance (k = {result.k})"
    cutoffs: tuple[float | None, float]
    if (orthogonal > 0).any():
        x, y, cutoffs = score, orthogonal, (result.score_cutoff, result.orthogonal_cutoff)
        names = score_name, "Orthogonal distance"
    else:
        x, y, cutoffs = np.arange(len(score), dtype=float), score, (None, result.score_cutoff)
        names = "Row", score_name
    ax = flagged_scatter(x, y, result.outliers, labels=result.index, cutoffs=cutoffs, n_labels=n_labels, ax=ax)
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def score_plot(
    result: PCAResult,
    new: ArrayLike | None = None,
    *,
    components: Sequence[int] = (0, 1),
    n_labels: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Plot the scores on two components, with their 97.5% tolerance ellipse.

    The components are the unrotated ones. A row inside the ellipse may be flagged for another component, or for its
    orthogonal distance.

    Parameters
    ----------
    result : PCAResult
        The fit.
    new : array_like of shape (m, p), optional
        Rows to show in place of the fitted ones.
    components : pair of int, default (0, 1)
        The components' positions, from 0.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    pair = _pair(result, components)
    ax = _draw_scores(result, result if new is None else result.project(new), pair, n_labels, ax)
    radius = math.sqrt(chi2_quantile(2))
    draw_ellipse(ax, [0, 0], np.diag(result.eigenvalues[pair]), radius, color="black")
    return ax


def biplot(
    result: PCAResult,
    *,
    components: Sequence[int] = (0, 1),
    n_labels: int = 6,
    n_arrows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot the scores on two components, with an arrow for each column.

    An arrow has the column's loadings, read on the top and right axes. After a rotation, these are the rotated scores
    and loadings.

    Parameters
    ----------
    result : PCAResult
        The fit.
    components : pair of int, default (0, 1)
        The components' positions, from 0.
    n_labels : int, default 6
        How many of the flagged rows to label, from the furthest in.
    n_arrows : int, default 10
        How many columns to draw, from the longest arrow down.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    pair = _pair(result, components)
    n_arrows = check_integer("n_arrows", n_arrows, 1, MOST_LABELS)
    rotated = result.rotated_scores is not None
    ax = _draw_scores(result, result, pair, n_labels, ax, rotated=rotated)
    loadings = np.asarray(result.loadings)[:, pair]
    lengths = np.hypot(*loadings.T)
    longest = np.argsort(-lengths, kind="stable")[:n_arrows]
    scores, deviations = _scores(result, result, pair, rotated)
    reach = max(np.nanmax(np.abs(scores)), deviations.max())
    stretch = 0.7 * reach / lengths.max()
    tips = stretch * loadings[longest]
    arrow = {"arrowstyle": "->", "color": "black", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    for tip in tips:
        ax.annotate("", tip, (0, 0), arrowprops=dict(arrow))
    ax.update_datalim(1.15 * tips)
    ax.autoscale_view()
    label_points(ax, tips, column_names(result.columns, longest), weight="bold")
    scales = (lambda score: score / stretch, lambda loading: loading * stretch)
    ax.secondary_xaxis("top", functions=scales).set_xlabel("Loading")
    ax.secondary_yaxis("right", functions=scales)
    return ax


def scree_plot(
    result: PCAResult, classical: PCAResult | None = None, *, n_components: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the eigenvalues, with those of the kept components filled in.

    Parameters
    ----------
    result : PCAResult
        The fit.
    classical : PCAResult, optional
        A second fit to show beside it, such as ``classical_pca(X)`` with the same `standardize`.
    n_components : int, default 20
        How many eigenvalues to show, if fewer components are kept.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    count = max(check_integer("n_components", n_components, 1, 1_000_000), _checked(result).k)
    ax = axes_or_new(ax)
    _draw_eigenvalues(ax, result.all_eigenvalues[:count], "o-", GUIDE, "white", result.method)
    share = result.explained_variance_ratio.sum()
    kept = "Kept" if np.isnan(share) else f"Kept: {share:.1%} of the variance"
    _draw_eigenvalues(ax, result.all_eigenvalues[: result.k], "o", REGULAR, REGULAR, kept)
    if classical is not None:
        _draw_eigenvalues(ax, _checked(classical).all_eigenvalues[:count], "^--", FLAGGED, "white", classical.method)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Component", ylabel="Eigenvalue")
    ax.update_datalim([(1, 0)])
    ax.autoscale_view()
    add_legend(ax)
    return ax


def loadings_plot(result: PCAResult, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the loadings, with a row for each variable.

    Parameters
    ----------
    result : PCAResult
        The fit.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    loadings = np.asarray(_checked(result).loadings)
    ax = axes_or_new(ax)
    p, k = loadings.shape
    limit = np.abs(loadings).max()
    image = ax.imshow(loadings, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Loading")
    rows, components = range(0, p, 1 + p // 30), range(0, k, 1 + k // 11)
    ax.set_yticks(rows, column_names(result.columns, rows), parse_math=False)
    ax.set_xticks(components, result.loading_names[:: components.step])
    if p <= 20 and k <= 8:
        for (row, component), value in np.ndenumerate(loadings):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            ax.text(component, row, f"{value:.2g}", ha="center", va="center", color=colour, fontsize="small")
    return ax


def _checked(result: object) -> PCAResult:
    if not isinstance(result, PCAResult):
        raise InputError(f"this plot needs the result of a PCA, not {type(result).__name__}")
    return result


def _pair(result: PCAResult, components: Sequence[int]) -> list[int]:
    if _checked(result).k < 2:
        raise InputError("this plot needs two components, but the fit keeps one: fit again with k=2")
    if np.shape(components) != (2,) or components[0] == components[1]:
        raise InputError(f"components must be two different positions, not {components!r}")
    return [check_integer("a component's position", position, 0, result.k - 1) for position in components]


def _scores(result: PCAResult, rows: Projection, pair: list[int], rotated: bool) -> tuple[np.ndarray, Vector]:
    """The rows' scores on two components, and the components' standard deviations."""
    if rotated:
        return np.asarray(rows.rotated_scores)[:, pair], np.ones(2)
    return np.asarray(rows.scores)[:, pair], np.sqrt(result.eigenvalues[pair])


def _draw_scores(
    result: PCAResult, rows: Projection, pair: list[int], n_labels: int, ax: Axes | None, *, rotated: bool = False
) -> Axes:
    scores, deviations = _scores(result, rows, pair, rotated)
    rank = np.hypot(*(scores / deviations).T)
    x, y = scores.T
    ax = flagged_scatter(x, y, rows.outliers, labels=rows.index, rank=rank, n_labels=n_labels, ax=ax)
    ax.set(xlabel=_axis_name(result, pair[0], rotated), ylabel=_axis_name(result, pair[1], rotated))
    return ax


def _axis_name(result: PCAResult, component: int, rotated: bool) -> str:
    name = (result.loading_names if rotated else result.component_names)[component]
    share = np.asarray(result.rotated_variance_ratio if rotated else result.explained_variance_ratio)[component]
    return name if np.isnan(share) else f"{name} ({share:.1%})"


def _draw_eigenvalues(ax: Axes, values: Vector, style: str, colour: str, fill: str, label: str) -> None:
    numbers = np.arange(1, len(values) + 1)
    ax.plot(numbers, values, style, color=colour, markerfacecolor=fill, linewidth=1, label=label)
