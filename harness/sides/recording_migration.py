"""Recordings of format 1, read as format 2. What format 1 left to the code is kept here, and never changes."""

import re
from pathlib import Path
from typing import Any

from harness.methods.user import RFunction

SCRIPT_AND_SOURCED = "the R script, or a file that it sources,"  # format 1 has one hash for them all

_SOURCED = re.compile(r"""^[^#\n]*?\bsource\(\s*(?:file\s*=\s*)?["']([^"'\n]+)["']""", re.MULTILINE)
# Format 1 does not say where R stopped, so only the words of R's own messages can tell.
_BREAKDOWN = re.compile(
    r"Lapack routine|system is computationally singular|the leading minor|infinite or missing values in 'x'"
    r"|NA/NaN/Inf in foreign|missing value where TRUE/FALSE"
)


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format_version"] > 1:
        return manifest
    functions = {name: {SCRIPT_AND_SOURCED: sha256} for name, sha256 in manifest.get("functions", {}).items()}
    return {"tables": {}, "release": None} | manifest | {"functions": functions}


def upgrade_answer(answer: dict[str, Any], manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format_version"] > 1:
        return answer
    return answer | {"is_breakdown": bool(_BREAKDOWN.match(answer["message"]))}


def script_and_sourced(function: RFunction) -> list[Path]:
    """The files that format 1 hashed, in its order."""
    found: list[Path] = []

    def follow(path: Path) -> None:
        if path.is_file() and path.resolve() not in found:
            found.append(path.resolve())
            for name in _SOURCED.findall(path.read_text(encoding="utf-8-sig", errors="replace")):
                follow(Path(name).expanduser())

    follow(Path(function.path))
    return found
