"""Labels beside points, which cover neither each other nor the legend."""

from collections.abc import Iterable
from typing import Any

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
        placer.labels.append(text)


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
            if box := self._place(label, taken, points, renderer):
                taken.append(box)

    def _place(self, label: Annotation, taken: list[Bbox], points: np.ndarray, renderer: RendererBase) -> Bbox | None:
        """Move a label to a free place that is near and covers few points. Returns the room that it takes."""
        label.set_visible(True)
        pixel = self.ax.figure.dpi / 72
        half = np.array(Text.get_window_extent(label, renderer).size) / 2 + pixel
        anchor, frame = self.ax.transData.transform(label.xy), self.ax.bbox
        places = []
        for distance, gap in enumerate(_GAPS):
            for direction in map(np.array, _DIRECTIONS):
                offset = direction * (half + gap * pixel / np.linalg.norm(direction))
                box = Bbox([anchor + offset - half, anchor + offset + half])
                if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                    covered = min(box.padded(2 * pixel).count_contains(points), 4)
                    places.append((distance + 1.5 * covered, gap, offset, box))
            if places and min(place[0] for place in places) <= distance + 1:
                break
        if not places:
            label.set_visible(False)
            return None
        _, gap, offset, box = min(places, key=lambda place: place[0])
        label.xyann = tuple(offset / pixel)
        if label.arrow_patch is not None:
            label.arrow_patch.set_visible(gap > _GAPS[0])
        return box
