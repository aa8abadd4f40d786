"""Reports: HTML, Markdown and JUnit, each a function of the results file alone."""

import base64
import importlib
import io
import json
import re
from pathlib import Path
from typing import Any

import jinja2

from harness.model.differences import digits_of
from harness.model.errors import UsageError
from harness.model.fields import DISCRETE
from harness.model.records import Explanation
from harness.model.tolerances import DEFAULT
from harness.model.verdicts import MEANINGS
from harness.reporting.results import FILE_NAME, Results, exit_status, standing, to_json

# For each kind of results, the module whose `context(results)` adds to what its templates see.
CONTEXTS = {
    "validate": "harness.suite.report",
    "simulate": "harness.study.report",
    "compare": "harness.userdata.report",
}
REPORTS = {"report.html": "{kind}.html.j2", "report.md": "{kind}.md.j2", "junit.xml": "junit.xml.j2"}  # with templates
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_replaceable(folder: Path, kind: str) -> None:
    """Refuse a folder in which a run of this kind would replace anything but the files of an earlier one."""
    try:
        found = json.loads((folder / FILE_NAME).read_bytes())
    except FileNotFoundError:
        foreign = [name for name in REPORTS if (folder / name).exists()]
    except ValueError:  # damaged, which running again mends
        return
    else:
        foreign = [] if isinstance(found, dict) and found.get("kind") == kind else [FILE_NAME]
    if foreign:
        raise UsageError(
            f"{folder / foreign[0]} is not from robconform {kind}, and would be overwritten. Choose another --out."
        )


def write_reports(results: Results, folder: Path) -> None:
    """Write results.json, then the reports of what it holds."""
    text = to_json(results)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / FILE_NAME, text)
    render_reports(json.loads(text), folder)


def render_reports(results: Results, folder: Path) -> None:
    kind = results["kind"]
    if kind not in CONTEXTS:
        raise UsageError(f"This release cannot render results of the kind {kind!r}.")
    word, tone = standing(results)
    context = {"results": results, "status": exit_status(results), "standing": word, "tone": tone}
    context |= importlib.import_module(CONTEXTS[kind]).context(results)
    environment = templates()
    for name, template in REPORTS.items():
        text = environment.get_template(template.format(kind=kind)).render(context)
        write_whole(folder / name, NOT_XML.sub("\ufffd", text))


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that an interruption or a full disk leaves the old one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.reporting"),
        autoescape=jinja2.select_autoescape(("html.j2", "xml.j2")),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "md": md,
        "code": code,
        "sci": sci,
        "figure": figure,
        "digits": digits,
        "findings": lambda cause: Explanation.model_validate(cause).findings,
        "thousands": thousands,
    }
    environment.globals |= {"MEANINGS": MEANINGS, "DISCRETE": DISCRETE, "DEFAULT_TOLERANCE": DEFAULT.value}
    return environment


def md(text: object) -> str:
    """Text that stays text in Markdown, in a table cell too."""
    return re.sub(r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split()))


def code(text: object) -> str:
    """A Markdown code span, safe in a table cell."""
    line = " ".join(str(text).split()).replace("|", "\\|")
    if "`" not in line:
        return f"`{line}`" if line else ""
    fence = "`" * (max(map(len, re.findall("`+", line))) + 1)
    return f"{fence} {line} {fence}"


def sci(number: float | None) -> str:
    return "–" if number is None else f"{number:.1e}" if number else "0"


def digits(error: float | None) -> str:
    return f"{digits_of(error):.1f}"


def thousands(number: int) -> str:
    return f"{number:,}"


def figure(drawing: Any) -> str:
    """A Matplotlib figure as a data URI."""
    image = io.BytesIO()
    drawing.savefig(image, format="png", dpi=144, bbox_inches="tight", metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
