"""A study's results so far, in one SQLite file. Each batch is one transaction: it is saved whole or not at all."""

import hashlib
import io
import json
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from harness.model.errors import IncompleteError, UsageError, check_version
from harness.model.verdicts import Verdict
from harness.reporting.markup import REPORTS
from harness.reporting.migration import upgrade_case
from harness.study.records import SCORES, SIDES, Batch
from harness.study.spec import Study

FILE_NAME = "checkpoint.sqlite"
FORMAT_VERSION = 2

_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    """CREATE TABLE batches (
        scenario TEXT, first INTEGER, size INTEGER, python_seconds REAL, r_seconds REAL, cases TEXT, records BLOB,
        checksum TEXT, PRIMARY KEY (scenario, first))""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_WRITTEN = ("results.json", "cells.csv", "psi.md", "psi.tex", "psi.svg", "psi.pdf", *REPORTS)
_CONTENT = "scenario, first, size, python_seconds, r_seconds, CAST(cases AS BLOB), records"
_ELSEWHERE = "Nothing was changed. Choose another folder with --out."


def _checksum(content: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in content:
        digest.update(value if isinstance(value, bytes) else repr(value).encode())
    return digest.hexdigest()


def _is_plausible(cases: bytes, blob: bytes) -> bool:
    """Zeroed bytes show as a verdict without a name, or as a ψ or a k of exactly zero."""
    try:
        json.loads(cases)
        records = np.load(io.BytesIO(blob), allow_pickle=False)
    except (ValueError, TypeError, EOFError):
        return False
    never_zero = [place for place, name in enumerate(SCORES) if name != "prediction_error"]
    has_verdicts = np.isin(records["verdict"], [verdict.encode() for verdict in Verdict]).all()
    return bool(has_verdicts and all(records[side][..., never_zero].all() for side in SIDES))


def _has_locks(folder: Path) -> bool:
    """SQLite says "busy" both when another process holds a lock and when the file system has none."""
    with tempfile.TemporaryDirectory(dir=folder) as probe:
        try:
            with FileLock(Path(probe) / "lock", timeout=0):
                return True
        except (OSError, NotImplementedError):
            return False


class Checkpoint:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def setting(self, name: str, default: Any) -> Any:
        """The stored value, which is `default` from now on if there was none."""
        self._database.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", (name, json.dumps(default)))
        return json.loads(self._database.execute("SELECT json FROM settings WHERE name = ?", (name,)).fetchone()[0])

    def save(self, batch: Batch) -> None:
        records = io.BytesIO()
        np.save(records, batch.records, allow_pickle=False)
        seconds = [batch.seconds[side] for side in SIDES]
        numbers, cases = (
            (batch.scenario, batch.first, len(batch.records), *map(float, seconds)),
            json.dumps(batch.cases),
        )
        checksum = _checksum((*numbers, cases.encode(), records.getvalue()))
        row = (*numbers, cases, records.getvalue(), checksum)
        self._database.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    @contextmanager
    def without_damaged_batches(self) -> Iterator[int]:
        """Delete the batches that fail their checksum, and give their number. An error in the block undoes that."""
        self._database.execute("BEGIN")
        if self._database.execute("PRAGMA user_version").fetchone() == (1,):
            self._add_checksums()
        rows = self._database.execute(f"SELECT rowid, checksum, {_CONTENT} FROM batches")
        damaged = [(rowid,) for rowid, checksum, *content in rows if checksum != _checksum(content)]
        self._database.executemany("DELETE FROM batches WHERE rowid = ?", damaged)
        yield len(damaged)
        self._database.execute("COMMIT")

    def _add_checksums(self) -> None:
        """From format 1, whose batches get a checksum unless they are damaged on their face."""
        self._database.execute("ALTER TABLE batches ADD COLUMN checksum TEXT")
        rows = self._database.execute(f"SELECT rowid, {_CONTENT} FROM batches")
        sound = [(_checksum(content), rowid) for rowid, *content in rows if _is_plausible(*content[-2:])]
        self._database.executemany("UPDATE batches SET checksum = ? WHERE rowid = ?", sound)
        self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.setting("first_format", 1)

    @property
    def began_in_format_1(self) -> bool:
        is_migrated = self._database.execute("SELECT 1 FROM settings WHERE name = 'first_format'").fetchone()
        return bool(is_migrated) or self._database.execute("PRAGMA user_version").fetchone() == (1,)

    def missing(self, scenario: str, replicates: int) -> list[range]:
        """The runs of replicate numbers that are still to do."""
        gaps, start = [], 1
        for first, size in self._select("first, size", scenario, replicates):
            gaps.append(range(start, first))
            start = first + size
        return [gap for gap in (*gaps, range(start, replicates + 1)) if gap]

    def records(self, scenario: str, replicates: int) -> np.ndarray:
        """The records of the first replicates, in order."""
        blobs = self._select("records", scenario, replicates)
        try:
            parts = [np.load(io.BytesIO(blob), allow_pickle=False) for (blob,) in blobs]
            return np.concatenate(parts)[:replicates]
        except (ValueError, TypeError, EOFError) as error:
            raise sqlite3.DatabaseError(f"unreadable records of {scenario}") from error

    def cases(self, scenario: str, replicates: int) -> Iterator[dict[str, Any]]:
        for (text,) in self._select("cases", scenario, replicates):
            yield from (upgrade_case(case) for case in json.loads(text) if case["replicate"] <= replicates)

    def seconds(self, replicates: int) -> dict[str, float]:
        """The time that each side spent on the first replicates, summed over workers and runs."""
        share = "min(1.0, (:last - first + 1.0) / size)"
        query = f"SELECT total(python_seconds * {share}), total(r_seconds * {share}) FROM batches WHERE first <= :last"
        return dict(zip(SIDES, self._database.execute(query, {"last": replicates}).fetchone(), strict=True))

    def _select(self, columns: str, scenario: str, replicates: int) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM batches WHERE scenario = ? AND first <= ? ORDER BY first"
        return self._database.execute(query, (scenario, replicates))


def _claim(database: sqlite3.Connection, folder: Path, study: Study, with_r: bool) -> Checkpoint:
    """Lock the file until it is closed, and make sure that it is this study's."""
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("BEGIN EXCLUSIVE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    check_version(version, FORMAT_VERSION, folder / FILE_NAME)
    if version == 0:
        for statement in _SCHEMA:
            database.execute(statement)
    checkpoint = Checkpoint(database)
    identity = study.identity()
    stored = checkpoint.setting("study", identity)
    if changed := [key for key in identity if identity[key] != stored.get(key)]:
        raise UsageError(f"{folder} holds a different study: it differs in {', '.join(changed)}. {_ELSEWHERE}")
    if checkpoint.setting("with_r", with_r) != with_r:
        raise UsageError(f"{folder} holds this study run {'with' if with_r else 'without'} --python-only. {_ELSEWHERE}")
    database.execute("COMMIT")
    return checkpoint


@contextmanager
def open_checkpoint(folder: Path, study: Study, *, with_r: bool) -> Iterator[Checkpoint]:
    """The folder's checkpoint, new if it has none. A folder that holds anything else's results is refused."""
    path = folder / FILE_NAME
    if not path.exists() and any((folder / name).exists() for name in _WRITTEN):
        raise UsageError(f"{folder} holds the results of another run. {_ELSEWHERE}")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as database:
            yield _claim(database, folder, study, with_r)
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_IOERR_LOCK", "SQLITE_IOERR_RDLOCK")) and not _has_locks(folder):
            raise UsageError(
                f"The file system of {folder} has no locks, which a checkpoint needs. {_ELSEWHERE}"
            ) from None
        if name.startswith("SQLITE_BUSY"):
            raise UsageError(f"Another run is writing to {folder}. {_ELSEWHERE}") from None
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise IncompleteError(
                f"Cannot write {path}: {error}. What was saved is safe. Make sure that the folder is writable "
                "and has free space, then run the same command to go on."
            ) from None
        raise UsageError(f"{path} is damaged or not a checkpoint ({error}). {_ELSEWHERE}") from None
