"""A report as typed blocks, which one template lays out as HTML and another as Markdown. All text in it is plain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Span:
    """Text that stands out. `style` is "code", "strong", "bad", or "badge" followed by a verdict for its colour."""

    text: str
    style: str = "strong"


@dataclass(frozen=True)
class Link:
    """A link to the section with the id `target`. It types `query`, if any, into that section's filter."""

    text: str
    target: str
    query: str = ""


Text = str | Span | Link | tuple["Text", ...]


def code(text: str) -> Span:
    return Span(text, "code")


def badge(verdict: str, text: str | None = None) -> Span:
    return Span(text or verdict.replace("_", " "), f"badge {verdict}")


def bad_if(is_bad: object, text: str) -> Text:
    return Span(text, "bad") if is_bad else text


@dataclass(frozen=True)
class Paragraph:
    text: Text
    is_note: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Headline:
    """An answer that the run was made for: what it is `about`, and the `lines` that go with it.

    It has the colour of the verdict `tone`, or else a neutral one.
    """

    about: str
    text: Text
    lines: Sequence[Text] = ()
    tone: str = "finding"


@dataclass(frozen=True)
class Listing:
    """Source code or other text that keeps its line breaks."""

    text: str
    label: str = ""


@dataclass(frozen=True)
class Table:
    """The columns in `numbers` are aligned to the right, and never broken. HTML gives a `filter_label` a filter."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Text]]
    numbers: slice
    filter_label: str = ""


@dataclass(frozen=True)
class Figure:
    """A plot, drawn only for HTML."""

    draw: Callable[[], "matplotlib.figure.Figure"]
    caption: str


@dataclass(frozen=True)
class SideBySide:
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Folded:
    """Blocks that a click on their summary shows."""

    summary: Text
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Entry:
    id: str
    verdict: str
    reason: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class CaseList:
    """Cases that can be filtered and unfolded.

    Markdown shows only the `leading` ones. In HTML the details of the others are packed, and a script unpacks them.
    """

    entries: Sequence[Entry]
    leading: int


@dataclass(frozen=True)
class Section:
    """One without blocks is left out."""

    title: Text
    blocks: Sequence["Block"]
    id: str = ""


Block = Headline | Paragraph | Bullets | Listing | Table | Figure | SideBySide | Folded | CaseList | Section


@dataclass(frozen=True)
class Document:
    title: str
    stamp: str
    opening: Sequence[Block]
    sections: Sequence[Section]


def sci(number: float | None) -> str:
    if number is None:
        return "–"
    return f"{number:.1e}" if number else "0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int | None = None) -> str:
    """Items as a sentence lists them: "a, b and c", or "a, b and 7 more"."""
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
