"""The plots of a compare report."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import FixedLocator, NullLocator

from harness.reporting.document import Figure, listed
from harness.reporting.results import DecisionsRecord, Profile
from harness.userdata.account import SIDE_NAMES
from py_estimators.plots import FLAGGED, GUIDE, flagged_scatter

_FURTHEST_DRAWN = 1000  # cut-offs; a row further out is drawn here

Axis = tuple[str, Any, float | None]  # its title, each row's value, and the cut-off


def figures(decisions: DecisionsRecord, unit: str) -> Iterator[Figure]:
    points, cutoffs = decisions.points, decisions.cutoffs
    side = next(iter(cutoffs))

    def axis(side: str, kind: str) -> Axis:
        title = f"{kind.replace('_', ' ').capitalize()} in {SIDE_NAMES[side]}"
        return title, points.of(side)[kind], cutoffs[side][kind]

    kinds = list(cutoffs[side])
    if not kinds:
        return
    own = axis(side, kinds[0])
    scatter = partial(_scatter, labels=_drawable(points.label, points.place), flags=points.of(side)["flagged"])
    if side == "python" and any(points.r.get(kinds[0], ())):
        changed = np.array(points.python["flagged"]) != np.array(points.r["flagged"])
        caption = "Python against R. Where they agree, every row lies on the dotted line."
        yield Figure(partial(scatter, axis("r", kinds[0]), own, changed=changed), caption)
    if len(kinds) > 1:
        caption = "Outlier map. Right: far out along the components. Top: far from them."
        yield Figure(partial(scatter, own, axis(side, kinds[1]), diagonal=False), caption)
    elif points.classical:
        caption = "Against the classical distance. Top left: outliers that the classical estimate hides."
        yield Figure(partial(scatter, ("Classical distance", points.classical, own[2]), own), caption)
    else:
        yield Figure(
            partial(scatter, (f"{unit.capitalize()} of the source", points.place, None), own, diagonal=False),
            "Each row's distance.",
        )


def figure_note(decisions: DecisionsRecord, rows: int) -> str:
    note = f"Dashed lines are the cut-offs. A row beyond {_FURTHEST_DRAWN:,} times a cut-off is drawn at that distance."
    if len(decisions.points.place) < rows:
        note += " The furthest rows are drawn, and a random sample of the rest."
    return note


def profile_figure(profile: Profile) -> Figure:
    caption = f"Where along the columns these outliers depart from the regular rows: {listed(profile.labels)}. "
    caption += f"Dashed lines are at ±{profile.far:g}." + " The band is shaded." * bool(profile.band)
    return Figure(partial(_profile, profile), caption)


def _profile(profile: Profile) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(4.4, 2.6))
    ax = figure.subplots()
    for departures in profile.departures:
        middles = profile.step * np.arange(len(departures)) + (profile.step + 1) / 2
        ax.plot(middles, departures, color=FLAGGED, linewidth=0.8)
    for limit in (-profile.far, profile.far):
        ax.axhline(limit, color=GUIDE, linestyle="--", linewidth=1)
    if profile.band:
        ax.axvspan(profile.band.first - 0.5, profile.band.last + 0.5, color=GUIDE, alpha=0.15, linewidth=0)
    ax.set(xlabel="Column, among those used", ylabel="Standard deviations")
    return figure


def _scatter(
    across: Axis, up: Axis, *, labels: list[str], flags: Any, diagonal: bool = True, changed: np.ndarray | None = None
) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(4.4, 3.7))
    ax = figure.subplots()
    x, y = _set_up(ax.xaxis, ax.set_xscale, *across), _set_up(ax.yaxis, ax.set_yscale, *up)
    cutoffs = across[2], up[2]
    flagged_scatter(x, y, np.array(flags, dtype=bool), labels=labels, cutoffs=cutoffs, ax=ax)
    if diagonal and (finite := np.isfinite(x) & np.isfinite(y)).any():
        line = np.expm1(np.linspace(0, np.log1p(min(x[finite].max(), y[finite].max())), 200))
        ax.plot(line, line, ":", color=GUIDE, linewidth=1, zorder=0)
    if changed is not None and changed.any():
        ax.plot(x[changed], y[changed], "ko", fillstyle="none", markersize=9, markeredgewidth=0.8, label="Changed")
        ax.legend(fontsize="small")
    return figure


def _set_up(axis: Any, set_scale: Callable[..., None], title: str, values: Any, cutoff: float | None) -> np.ndarray:
    """Give an axis its title and scale, and return the values as they are to be drawn."""
    axis.set_label_text(title)
    drawn = np.array(values, dtype=float)
    if not cutoff:
        return drawn
    drawn = np.minimum(drawn, _FURTHEST_DRAWN * cutoff)
    if (drawn > 6 * cutoff).any():  # or one far row would flatten the rest
        set_scale("asinh", linear_width=cutoff)
        axis.set_major_locator(_ticks(cutoff, np.nanmax(drawn)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())
    return drawn


def _drawable(labels: list[str], places: list[int]) -> list[str]:
    """A label that the plots' font cannot show, such as a Chinese one, gives way to its row's number."""
    glyphs = set(map(chr, get_font(findfont(FontProperties())).get_charmap()))
    return [label if glyphs.issuperset(label) else str(place) for label, place in zip(labels, places, strict=True)]


def _ticks(cutoff: float, largest: float) -> FixedLocator:
    """Round numbers for an axis that is linear up to the cut-off, and logarithmic beyond."""
    steps = (1, 2, 5) if largest < 50 * cutoff else (1,)
    ticks = np.outer(10.0 ** (np.floor(np.log10(cutoff)) + np.arange(-1, 8)), steps).ravel()
    return FixedLocator([0, *ticks[(ticks > cutoff / 3) & (ticks < 2 * largest)]], nbins=9)
