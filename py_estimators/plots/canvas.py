"""What the plots share: colours, axes, and rows drawn as points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from py_estimators.core.errors import check_integer
from py_estimators.core.labels import Labels
from py_estimators.plots.labelling import label_points, short

REGULAR, FLAGGED, GUIDE = "#0072b2", "#d55e00", "#666666"  # distinct to colour-blind readers
MOST_LABELS = 1000
_CROWDED = 5000


def flagged_scatter(
    x: ArrayLike,
    y: ArrayLike,
    flags: ArrayLike,
    *,
    labels: Any = None,
    cutoffs: tuple[float | None, float | None] = (None, None),
    rank: ArrayLike | None = None,
    n_labels: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Draw a point for each row, mark the flagged rows, and label the furthest of those.

    Parameters
    ----------
    x, y : array_like of shape (n,)
        The coordinates. A row whose y is infinite is drawn above the others, with a mark of its own.
    flags : array_like of bool, shape (n,)
        The rows to mark.
    labels : sequence, optional
        The rows' labels; by default their positions.
    cutoffs : pair of float or None
        Where to draw a vertical and a horizontal line.
    rank : array_like of shape (n,), optional
        How far out each row is; by default, in multiples of the cut-offs.
    n_labels : int, default 6
        How many of the flagged rows to label.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    n_labels = check_integer("n_labels", n_labels, 0, MOST_LABELS)
    ax = axes_or_new(ax)
    x, y, flags = np.asarray(x), np.asarray(y), np.asarray(flags, dtype=bool)
    if rank is None:
        rank = np.maximum(x / (cutoffs[0] or np.inf), y / (cutoffs[1] or 1))
    finite, infinite = np.isfinite(x) & np.isfinite(y), np.isfinite(x) & np.isposinf(y)
    _draw_points(ax, x, y, finite & ~flags, marker="o", color=REGULAR, label="Regular")
    _draw_points(ax, x, y, finite & flags, marker="^", color=FLAGGED, label="Flagged")
    if infinite.any():
        y = np.where(infinite, 1.15 * y[finite].max(initial=cutoffs[1] or 1), y)
        _draw_points(ax, x, y, infinite, marker="x", color=FLAGGED, label="Infinite")
    for draw_line, cutoff in zip((ax.axvline, ax.axhline), cutoffs, strict=True):
        if cutoff is not None:
            draw_line(cutoff, color=GUIDE, linestyle="--", linewidth=1)
    ax.margins(0.08)
    flagged = np.flatnonzero(flags & (finite | infinite))
    furthest = flagged[np.argsort(-np.asarray(rank)[flagged], kind="stable")[:n_labels]]
    names = furthest if labels is None else [labels[row] for row in furthest]
    label_points(ax, np.column_stack([x[furthest], y[furthest]]), names)
    add_legend(ax)
    return ax


def _draw_points(ax: Axes, x: np.ndarray, y: np.ndarray, chosen: np.ndarray, **style: Any) -> None:
    rows, crowded = np.flatnonzero(chosen), len(x) > _CROWDED
    if len(rows) > _CROWDED:
        rows = rows[_distinct(x[rows], y[rows])]
    ax.plot(x[rows], y[rows], linestyle="none", markersize=2 if crowded else 4, alpha=0.7, rasterized=crowded, **style)


def _distinct(x: np.ndarray, y: np.ndarray, cells: int = 400) -> np.ndarray:
    """One point for each cell of a fine grid: the others would be drawn beneath it."""
    column, row = (((v - v.min()) / (np.ptp(v) or 1) * (cells - 1)).astype(int) for v in (x, y))
    grid = np.full((cells, cells), -1)
    grid[column, row] = np.arange(len(x))
    return grid[grid >= 0]


def add_legend(ax: Axes) -> None:
    ax.legend(fontsize="small")


def draw_ellipse(ax: Axes, center: ArrayLike, covariance: ArrayLike, radius: float, **style: Any) -> None:
    """The points at Mahalanobis distance `radius` from a centre in the plane."""
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = radius * np.array([np.cos(angles), np.sin(angles)])
    variances, axes = np.linalg.eigh(np.asarray(covariance))
    ax.plot(*((axes * np.sqrt(variances.clip(0))) @ circle + np.asarray(center)[:, None]), linewidth=1.2, **style)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # it picks a window system, which drawing on given axes does not need

    return plt.subplots(layout="constrained")[1]


def column_names(columns: Labels, positions: Any) -> list[str]:
    if columns is None:
        return [f"Column {position}" for position in positions]
    return [short(columns[position]) for position in positions]
