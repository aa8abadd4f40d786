"""Labels beside points, which cover neither each other nor the legend."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

_GAPS = (4, 14, 26, 40, 58, 80)  # between a point and its label, in points; a line spans all but the first
_DIRECTIONS = ((1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1), (0, -1))
_LONGEST = 24


def short(label: object) -> str:
    """A label on one line, cut if it is long."""
    text = " ".join(str(label).split())
    if len(text) <= _LONGEST:
        return text
    return text[: _LONGEST // 2] + "…" + text[1 - _LONGEST // 2 :]  # labels often differ only at the end


def label_points(ax: Axes, points: np.ndarray, labels: Iterable[object], **style: Any) -> None:
    """Label some points. Earlier labels have first choice of a place, and one that finds none is hidden."""
    placer = next((artist for artist in ax.artists if isinstance(artist, _Placer)), None)
    if placer is None:
        ax.add_artist(placer := _Placer(ax))
    line = {"arrowstyle": "-", "linewidth": 0.5, "color": "#666666", "shrinkA": 0, "shrinkB": 2}
    for point, label in zip(points, labels, strict=True):
        text = ax.annotate(short(label), point, (0, 0), textcoords="offset points", arrowprops=dict(line))
        text.set(ha="center", va="center", size="small", parse_math=False, in_layout=False, **style)
        text.set_bbox({"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5})
        placer.labels.append(text)


class _Place(NamedTuple):
    """Where a label could go. `gap` and `offset` are in points, and `box` and the `line` to it in pixels."""

    cost: float
    gap: int
    offset: tuple[float, float]
    box: Bbox
    line: np.ndarray


class _Placer(Artist):
    """Moves the labels just before each drawing, when the size and the scales of the axes are known."""

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.ax = ax
        self.labels: list[Annotation] = []
        self.set(zorder=0, in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        markers = [line for line in self.ax.lines if line.get_linestyle() == "None"]
        points = np.vstack([line.get_transform().transform(line.get_xydata()) for line in markers])
        legend = self.ax.get_legend()
        taken = [] if legend is None else [legend.get_window_extent(renderer)]
        for label in self.labels:
            label.set_visible(True)
            place = min(self._places(label, taken, points, renderer), key=lambda place: place.cost, default=None)
            if place is None:
                label.set_visible(False)
                continue
            label.xyann = place.offset
            if label.arrow_patch is not None:
                label.arrow_patch.set_visible(place.gap > _GAPS[0])
            taken.append(place.box)
            points = np.vstack([points, place.line])

    def _places(
        self, label: Annotation, taken: list[Bbox], points: np.ndarray, renderer: RendererBase
    ) -> Iterator[_Place]:
        """The free places for a label, from the nearest on, until no further one could cost less."""
        pixels = self.ax.figure.dpi / 72  # in a point
        half = np.array(Text.get_window_extent(label, renderer).size) / 2 + pixels
        anchor, least = self.ax.transData.transform(label.xy), np.inf
        for (distance, gap), direction in itertools.product(enumerate(_GAPS), np.array(_DIRECTIONS)):
            if distance >= least:
                return
            reach = direction * gap * pixels / np.linalg.norm(direction)
            center = anchor + reach + direction * half
            box = Bbox([center - half, center + half])
            if self.ax.bbox.count_contains(box.corners()) < 4 or box.count_overlaps(taken):
                continue
            line = np.linspace(anchor, anchor + reach, gap // 2)
            covered = min(box.padded(2 * pixels).count_contains(points), 4)
            crossed = sum(other.count_contains(line) > 0 for other in taken)
            cost = distance + 1.5 * covered + 3 * crossed
            least = min(least, cost)
            yield _Place(cost, gap, tuple((center - anchor) / pixels), box, line)
