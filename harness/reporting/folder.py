"""A run's folder. Its files appear together or not at all, and earlier results are never lost."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from harness.model.errors import UsageError
from harness.model.locks import lock_of
from harness.reporting.markup import REPORTS, Builder, render
from harness.reporting.results import FILE_NAME, Results, Run, StudyRun, load_results, parse, to_json

SCRIPTS = "mismatches"
EARLIER = "earlier"
CHECKSUMS = ".checksums.json"  # of the files as they were written, by which a later run knows that one was edited
UNFINISHED = ".unfinished-"

AddFiles = Callable[[Path], object]  # writes a run's further files into the folder that it is given


def check_replaceable(folder: Path, kind: str) -> None:
    """Refuse a folder in which a run of this kind would replace anything but the files of an earlier one."""
    try:
        found = json.loads((folder / FILE_NAME).read_bytes())
    except FileNotFoundError:
        foreign = [name for name in (*REPORTS, SCRIPTS) if (folder / name).exists()]
    except ValueError:  # damaged, which running again mends
        return
    else:
        foreign = [] if isinstance(found, dict) and found.get("kind") == kind else [FILE_NAME]
    if foreign:
        raise UsageError(
            f"{folder / foreign[0]} is not from robconform {kind}, and would be overwritten. Choose another --out."
        )


def write_reports(results: Results, folder: Path, build: Builder, add_files: AddFiles | None = None) -> Path | None:
    """Write results.json, its reports and any further files, in place of those of an earlier run.

    Returns
    -------
    Path or None
        Where the earlier run's files now are, if this run does not reproduce them or one was edited.
    """
    run = parse(results)
    with _staging(folder) as new:
        if add_files:
            add_files(new)
        (new / FILE_NAME).write_text(to_json(results), encoding="utf-8")
        render(run, build, new)
        _write_checksums(new, {})
        if not (folder / FILE_NAME).exists():
            _move([(path, folder / path.name) for path in _results_last(new)])
            return None
        names = {path.name for path in new.iterdir()} | {SCRIPTS}
        old = [path for path in _results_last(folder) if path.name in names]
        is_reproduced, kept = _examine(folder, run)
        files = list(_files(folder, old))
        is_reproduced &= all((new / name).exists() for name in files) and not _edited(folder, files)
        kept.mkdir(parents=True)
        try:
            out_of_the_way = [(path, kept / path.name) for path in old]
            _move(out_of_the_way + [(path, folder / path.name) for path in _results_last(new)])
        except BaseException:
            _prune(kept)
            raise
        if not is_reproduced:
            return kept
        for path in kept.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        _prune(kept)
    return None


def render_reports(results: Results, folder: Path, build: Builder) -> Path | None:
    """Replace the reports alone. Returns where copies of the earlier ones are, if any was edited."""
    with _staging(folder) as new:
        render(parse(results), build, new)
        _write_checksums(new, _checksums(folder))
        edited = _edited(folder, [name for name in REPORTS if (folder / name).exists()])
        kept = _unused_place(folder, "edited")
        for name in edited:
            kept.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, kept)
        for path in list(new.iterdir()):
            path.replace(folder / path.name)
    return kept if edited else None


def _files(folder: Path, entries: Iterable[Path]) -> Iterator[str]:
    """The files that these entries of a folder are or hold, by their names in it."""
    for entry in entries:
        paths = entry.rglob("*") if entry.is_dir() else [entry]
        yield from (path.relative_to(folder).as_posix() for path in paths if path.is_file() and path.name != CHECKSUMS)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksums(folder: Path) -> dict[str, str]:
    """Without them, every file counts as edited."""
    try:
        return dict(json.loads((folder / CHECKSUMS).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _write_checksums(folder: Path, others: dict[str, str]) -> None:
    found = {name: _checksum(folder / name) for name in _files(folder, folder.iterdir())}
    (folder / CHECKSUMS).write_text(json.dumps(others | found), encoding="utf-8")


def _edited(folder: Path, files: list[str]) -> list[str]:
    written = _checksums(folder)
    return [name for name in files if written.get(name) != _checksum(folder / name)]


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that an interruption or a full disk leaves the old one."""
    with _staging(path.parent) as new:
        (new / path.name).write_text(text, encoding="utf-8")
        (new / path.name).replace(path)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """An empty folder on the same file system, so that its files can be moved without being copied."""
    folder.mkdir(parents=True, exist_ok=True)
    with lock_of(folder):
        for left in folder.glob(f"{UNFINISHED}*"):  # by a run that was killed
            shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=folder) as new:
            yield Path(new)


def _results_last(folder: Path) -> list[Path]:
    """A folder's entries, in the order of moving: a results.json shows that the files before it are all there."""
    return sorted(folder.iterdir(), key=lambda path: path.name == FILE_NAME)


def _move(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or none."""
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise


def _prune(kept: Path) -> None:
    kept.rmdir()
    if not any(kept.parent.iterdir()):
        kept.parent.rmdir()


def _examine(folder: Path, run: Run) -> tuple[bool, Path]:
    """Whether a run reproduces the results in a folder, and an unused place for those, named for their date."""
    try:
        earlier = parse(load_results(folder))
    except UsageError:
        is_reproduced, name = False, "unreadable"
    else:
        is_reproduced, name = _reproduces(run, earlier), re.sub(r"\W", "-", earlier.created[:19])
    return is_reproduced, _unused_place(folder, name)


def _unused_place(folder: Path, name: str) -> Path:
    places = (folder / EARLIER / (f"{name}-{number}" if number else name) for number in count())
    return next(place for place in places if not place.exists())


def _reproduces(run: Run, earlier: Run) -> bool:
    if isinstance(run, StudyRun) and isinstance(earlier, StudyRun):  # both come from the folder's one checkpoint
        replicates = {"replicates": max(run.study["replicates"], earlier.study["replicates"])}
        return run.study == earlier.study | replicates
    cases = {case.id: case for case in run.cases}
    settings = {"candidate", "reference", "environment", "table", "outliers"}
    is_alike = run.model_dump(include=settings) == earlier.model_dump(include=settings)
    return is_alike and all(cases.get(case.id) == case for case in earlier.cases)
