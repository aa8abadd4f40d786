"""results.json: all that a report is made from."""

import json
import platform
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.model.errors import UsageError
from harness.model.verdicts import PASSING, Verdict

FORMAT_VERSION = 1
FILE_NAME = "results.json"
REQUIRED = ("kind", "created", "command", "candidate", "reference", "summary", "environment", "cases")

Results = dict[str, Any]


def new_results(
    kind: str,
    *,
    command: str,
    cases: list[dict[str, Any]],
    candidate: str,
    reference: str | None,
    r_versions: Mapping[str, str] | None = None,
    **extra: Any,
) -> Results:
    """Each case needs an id, an estimator, a verdict and a reason. `extra` adds keys, or replaces `summary`."""
    return {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "candidate": candidate,
        "reference": reference,
        "summary": count_verdicts(cases),
        "environment": {"python": python_environment(), "r": dict(r_versions or {})},
        **extra,
        "cases": cases,
    }


def count_verdicts(cases: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    counts = Counter(case["verdict"] for case in cases)
    return {verdict.value: counts[verdict] for verdict in Verdict}


def python_environment() -> dict[str, str]:
    import numpy as np

    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return {
        "Python": platform.python_version(),
        **{name: version(name) for name in ("robconform", "numpy", "scipy", "numba")},
        "BLAS": f"{blas['name']} {blas.get('version', '')}".strip(),
        "Platform": f"{platform.system()} {platform.machine()}",
    }


def exit_status(results: Results) -> int:
    """1 for a mismatch; else 3 for an error, or when there was a reference and nothing was checked; else 0."""
    summary = results["summary"]
    if summary[Verdict.MISMATCH]:
        return 1
    nothing_checked = results["environment"]["r"] and not any(summary[verdict] for verdict in PASSING)
    return 3 if summary[Verdict.ERROR] or nothing_checked else 0


def standing(results: Results) -> tuple[str, Verdict]:
    """The run in a word or two, and the verdict whose colour goes with that."""
    summary, status = results["summary"], exit_status(results)
    if status:
        return ("Does not conform", Verdict.MISMATCH) if status == 1 else ("Incomplete", Verdict.ERROR)
    if not results["environment"]["r"]:
        return "Python only", Verdict.NOT_RUN
    if summary[Verdict.MATCH] or summary[Verdict.KNOWN_DIFFERENCE]:
        return "Conforms", Verdict.MATCH
    return "No valid answer from R", Verdict.REFERENCE_DEFECT


def to_json(results: Results) -> str:
    """Strict JSON: a NaN or an infinity becomes null."""
    from pydantic_core import to_json as encode

    return encode(results, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()


def load_results(folder: Path) -> Results:
    """Read the results in a folder, or a results file itself."""
    path = folder / FILE_NAME if folder.is_dir() else folder
    try:
        results = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UsageError(f"There is no {path}. Give the folder that a run wrote.") from None
    except ValueError as error:
        raise UsageError(f"{path} is damaged or is not JSON ({error}). Run its command again.") from None
    check_version(results.get("format_version") if isinstance(results, dict) else None, FORMAT_VERSION, path)
    if missing := [key for key in REQUIRED if key not in results]:
        raise UsageError(f"{path} is not a complete results file: it lacks {', '.join(missing)}.")
    return results


def check_version(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int):
        raise UsageError(f"{path} was not written by robconform: it has no format_version.")
    if found > newest:
        raise UsageError(
            f"{path} has format version {found}, and this release reads up to {newest}. Upgrade robconform."
        )
