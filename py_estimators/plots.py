"""Diagnostic plots. Each draws on `ax`, or on a new figure, and returns the Matplotlib axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.special import chdtri

from py_estimators import Estimate, InputError, PCAResult, pearson
from py_estimators.core.inputs import Sample, as_new_rows

__all__ = ["distance_plot", "flagged_scatter", "loadings_plot", "outlier_map", "scree_plot", "tolerance_ellipse"]

REGULAR, FLAGGED, GUIDE = "#0072b2", "#d55e00", "#666666"  # distinct to colour-blind readers
_CROWDED = 5000
_LABELLED = 6


def distance_plot(estimate: Estimate, X: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Robust against classical distances. Rows in the top left are outliers that the classical estimate masks."""
    sample = _fitted_sample(estimate, X)
    classical = sample.spread(np.sqrt(pearson(sample.values).distances), np.nan)
    robust = np.sqrt(np.asarray(estimate.distances))
    cutoff = np.sqrt(np.asarray(estimate.cutoff)).item()
    ax = flagged_scatter(classical, robust, estimate.outliers, labels=estimate.index, cutoffs=(cutoff, cutoff), ax=ax)
    ax.axline((0, 0), slope=1, color=GUIDE, linestyle=":", linewidth=1)
    ax.set(xlabel="Classical distance", ylabel="Robust distance")
    return ax


def tolerance_ellipse(
    estimate: Estimate, X: ArrayLike, *, columns: Sequence[Any] = (0, 1), level: float = 0.975, ax: Axes | None = None
) -> Axes:
    """Two columns, by name or position, with the robust and the classical ellipse that should hold `level` of them."""
    sample = _fitted_sample(estimate, X)
    names = _names(estimate, len(estimate.center))
    known = list(range(len(names)) if estimate.columns is None else estimate.columns)
    pair = [known.index(column) if column in known else column for column in columns]
    if len(set(pair)) != 2 or len(pair) != 2 or not all(column in range(len(names)) for column in pair):
        raise InputError(f"columns must be two of the data's columns, by name or position; got {columns!r}.")
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1; got {level!r}.")
    x, y = sample.spread(sample.values[:, pair], np.nan).T
    ax = flagged_scatter(x, y, estimate.outliers, labels=estimate.index, rank=estimate.distances, ax=ax)
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.sqrt(chdtri(2, 1 - level)) * np.array([np.cos(angles), np.sin(angles)])
    classical = pearson(sample.values)
    for fit, label, style in ((estimate, "Robust", "-"), (classical, "Classical", "--")):
        variances, axes = np.linalg.eigh(np.asarray(fit.covariance)[np.ix_(pair, pair)])
        outline = (axes * np.sqrt(variances.clip(0))) @ circle + np.asarray(fit.center)[pair, None]
        ax.plot(*outline, style, color="black" if fit is estimate else GUIDE, linewidth=1.2, label=label)
    ax.set_xlabel(names[pair[0]], parse_math=False)
    ax.set_ylabel(names[pair[1]], parse_math=False)
    ax.legend(fontsize="small")
    return ax


def outlier_map(result: PCAResult, *, ax: Axes | None = None) -> Axes:
    """Orthogonal against score distances. With every component kept there are none, so score distances by row."""
    score = np.asarray(result.score_distances)
    points = {"flags": result.outliers, "labels": result.estimate.index, "ax": ax}
    if result.k < len(result.components):
        cutoffs = result.score_cutoff, result.orthogonal_cutoff
        ax = flagged_scatter(score, result.orthogonal_distances, cutoffs=cutoffs, **points)
        ax.set(xlabel=f"Score distance (k = {result.k})", ylabel="Orthogonal distance")
    else:
        ax = flagged_scatter(np.arange(len(score)), score, cutoffs=(None, result.score_cutoff), **points)
        ax.set(xlabel="Row", ylabel=f"Score distance (k = {result.k})")
    return ax


def scree_plot(result: PCAResult, *, ax: Axes | None = None) -> Axes:
    """Every eigenvalue, with those of the kept components filled in."""
    ax = _axes(ax)
    eigenvalues = np.asarray(result.all_eigenvalues)
    numbers = np.arange(1, len(eigenvalues) + 1)
    kept = f"Kept: {eigenvalues[: result.k].sum() / eigenvalues.sum():.1%} of the variance"
    ax.plot(numbers, eigenvalues, "o-", color=GUIDE, markerfacecolor="white", linewidth=1)
    ax.plot(numbers[: result.k], eigenvalues[: result.k], "o", color=REGULAR, label=kept)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Component", ylabel="Eigenvalue")
    ax.legend(fontsize="small")
    return ax


def loadings_plot(result: PCAResult, *, ax: Axes | None = None) -> Axes:
    """A heat map of the loadings, a row for each variable."""
    ax = _axes(ax)
    loadings = np.asarray(result.loadings)
    p, k = loadings.shape
    limit = np.abs(loadings).max()
    image = ax.imshow(loadings, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Loading")
    rows, components = range(0, p, 1 + p // 30), range(0, k, 1 + k // 11)
    ax.set_yticks(rows, _names(result.estimate, p)[:: rows.step], parse_math=False)
    ax.set_xticks(components, [f"PC{component + 1}" for component in components])
    if p <= 20 and k <= 8:
        for (row, component), value in np.ndenumerate(loadings):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            ax.text(component, row, f"{value:.2g}", ha="center", va="center", color=colour, fontsize="small")
    return ax


def flagged_scatter(
    x: Any,
    y: Any,
    flags: Any,
    *,
    labels: Any = None,
    cutoffs: tuple[float | None, float | None] = (None, None),
    rank: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A point for each row, and a line at each cut-off. Flagged rows are marked, and the furthest out are labelled."""
    ax = _axes(ax)
    x, y, flags = np.asarray(x), np.asarray(y), np.asarray(flags, dtype=bool)
    finite = np.isfinite(x) & np.isfinite(y)
    crowded = len(x) > _CROWDED
    for rows, marker, colour, name in ((~flags, "o", REGULAR, "Regular"), (flags, "^", FLAGGED, "Flagged")):
        rows = np.flatnonzero(rows & finite)
        shown = rows[_distinct(x[rows], y[rows])] if len(rows) > _CROWDED else rows
        size = 2 if crowded else 4
        ax.plot(x[shown], y[shown], marker, color=colour, markersize=size, alpha=0.7, rasterized=crowded, label=name)
    for draw_line, cutoff in zip((ax.axvline, ax.axhline), cutoffs, strict=True):
        if cutoff is not None:
            draw_line(cutoff, color=GUIDE, linestyle="--", linewidth=1)
    ax.margins(0.08)
    if rank is None:
        rank = np.maximum(x / (cutoffs[0] or np.inf), y / (cutoffs[1] or 1))
    flagged = np.flatnonzero(flags & finite)
    furthest = flagged[np.argsort(-np.asarray(rank)[flagged])[:_LABELLED]]
    _label(ax, x[furthest], y[furthest], [row if labels is None else labels[row] for row in furthest])
    ax.legend(fontsize="small")
    return ax


def _label(ax: Axes, x: np.ndarray, y: np.ndarray, labels: list[Any]) -> None:
    """Label the points in turn, passing over any whose label would cover an earlier one."""
    ax.autoscale_view()
    taken = np.empty((0, 2))
    for point, label in zip(zip(x, y, strict=True), labels, strict=True):
        place = (ax.transScale + ax.transLimits).transform(point)  # as shares of the axes
        if not (np.abs(taken - place) < (0.4, 0.06)).all(axis=1).any():
            taken = np.vstack([taken, place])
            side, align = (-4, "right") if place[0] > 0.5 else (4, "left")
            ax.annotate(
                _short(label), point, (side, 3), textcoords="offset points", ha=align, size="small", parse_math=False
            )


def _distinct(x: np.ndarray, y: np.ndarray, cells: int = 400) -> np.ndarray:
    """One point for each cell of a fine grid: the others would be drawn beneath it."""
    column, row = (((v - v.min()) / (np.ptp(v) or 1) * (cells - 1)).astype(int) for v in (x, y))
    grid = np.full((cells, cells), -1)
    grid[column, row] = np.arange(len(x))
    return grid[grid >= 0]


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # it picks a window system, which drawing on given axes does not need

    return plt.subplots(layout="constrained")[1]


def _short(label: object) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= 24 else text[:23] + "…"


def _names(estimate: Estimate, p: int) -> list[str]:
    return [f"Column {j}" for j in range(p)] if estimate.columns is None else list(map(_short, estimate.columns))


def _fitted_sample(estimate: Estimate, X: ArrayLike) -> Sample:
    if estimate.distances is None or estimate.center is None:
        raise InputError(f"A {estimate.method} estimate has no distances to plot. Use mcd, ogk or olive_hawkins.")
    sample = as_new_rows(X, len(estimate.center), estimate.columns)
    reordered = sample.index is not None and estimate.index is not None and not sample.index.equals(estimate.index)
    if reordered or not np.array_equal(sample.used, estimate.used):
        raise InputError(f"X must be the data that were fitted: the same {len(estimate.used):,} rows, in their order.")
    return sample
