"""Reports: HTML, Markdown and JUnit, each a function of the results file alone."""

import base64
import io
import json
import re
import warnings
import zlib
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from harness.reporting.document import Document, Figure, Link, Span, Text
from harness.reporting.results import Run

Builder = Callable[[Any], Document]  # from the typed results of one kind

REPORTS = ("report.html", "report.md", "junit.xml")  # each has a template of its name
# What XML forbids, and what would steer the terminal of someone who prints report.md.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_BREAKABLE_NUMBER = re.compile(r"-?\b\d+(?:\.\d+)?e[-+]\d+|(?<!\S)-\d+(?:\.\d+)?")  # a line may end at a hyphen
_NEARLY_WHITE = 250  # a palette averages the background with its neighbours, which would tint it


def render(run: Run, build: Builder, folder: Path) -> None:
    document, environment = build(run), templates()
    for name in REPORTS:
        text = environment.get_template(f"{name}.j2").render(run=run, document=document)
        (folder / name).write_text(CONTROL.sub("\ufffd", text), encoding="utf-8")


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.reporting"),
        autoescape=jinja2.select_autoescape(("html.j2", "xml.j2")),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "html": lambda text: Markup(_as_html(text)),
        "markdown": lambda text: " ".join(_as_markdown(text).split()),
        "md": md,
        "image": _image,
        "packed": _packed,
        "thousands": "{:,}".format,
    }
    return environment


def _as_html(text: Text) -> str:
    match text:
        case str():
            escaped = escape(text, quote=False)
            return _BREAKABLE_NUMBER.sub(r"<span class=whole>\g<0></span>", escaped) if " " in text else escaped
        case Span(words, "code"):
            return f"<code>{escape(words, quote=False)}</code>"
        case Span(words, style):
            return f'<b class="{escape(style)}">{_as_html(words)}</b>'
        case Link(words, target, query):
            return f'<a href="#{escape(target)}" data-query="{escape(query)}">{_as_html(words)}</a>'
    return "".join(map(_as_html, text))


def _as_markdown(text: Text) -> str:
    match text:
        case str():
            return " " * text[:1].isspace() + md(text) + " " * text[-1:].isspace()
        case Span(words, "code"):
            return md_code(words)
        case Span(words):
            return f"**{md(words)}**" + " " * words.endswith(" ")
        case Link(words):
            return md(words)
    return "".join(map(_as_markdown, text))


def md(text: object) -> str:
    """Text that stays text in Markdown, in a table cell too."""
    return re.sub(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split()))


def md_code(text: object) -> str:
    """A Markdown code span, safe in a table cell."""
    line = " ".join(str(text).split()).replace("|", "\\|")
    if "`" not in line:
        return f"`{line}`" if line else ""
    fence = "`" * (max(map(len, re.findall("`+", line))) + 1)
    return f"{fence} {line} {fence}"


def _packed(texts: list[str]) -> str:
    """Texts as the report's script unpacks them. Those of thousands of cases shrink to a tenth."""
    content = json.dumps([CONTROL.sub("\ufffd", text) for text in texts])
    return base64.b64encode(zlib.compress(content.encode())).decode()


def _image(figure: Figure) -> str:
    """A figure as a data URI."""
    from PIL import Image

    drawn, packed = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the warning would print the user's character
        figure.draw().savefig(drawn, format="tiff", dpi=192, bbox_inches="tight")
    # With a palette of 256 colours, a plot takes a third of the room.
    image = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > _NEARLY_WHITE else level for level in image.getpalette() or ()])
    image.save(packed, format="png")
    return f"data:image/png;base64,{base64.b64encode(packed.getvalue()).decode()}"
