"""Recordings: the cases of a run with R's answers, for validating where there is no R.

A recording is a ZIP file of JSON and of .npy arrays read without pickle, so opening one runs no code.
"""

import functools
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from harness.methods import all_methods
from harness.model.case import Case, Dataset, Twin
from harness.model.errors import UsageError, check_version
from harness.model.outcome import Outcome, Side
from harness.sides.live_r import describe_r

FORMAT_VERSION = 1
KIND = "robconform recording"
MAX_UNPACKED = 4 * 2**30  # bytes; many times the whole suite


def question(case: Case) -> str:
    """A hash of all that R's answer depends on."""
    return hashlib.sha256(_json([case.reference.name, case.data.sha256, case.seed, case.options]).encode()).hexdigest()


@dataclass
class Recorder(Side):
    """Wraps an R, and keeps every answer that it gives."""

    r: Side
    answers: dict[str, Outcome] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.r.name

    def versions(self) -> dict[str, str]:
        return self.r.versions()

    def run(self, case: Case) -> Outcome:
        key = question(case)
        if key not in self.answers:
            self.answers[key] = self.r.run(case)
        return self.answers[key]


class RecordingWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.cases: list[dict[str, Any]] = []

    def add(self, case: Case, answers: dict[str, Outcome]) -> None:
        twin = case.twin and vars(case.twin) | {"data": self._dataset(case.twin.data)}
        entry = {name: value for name, value in vars(case).items() if name != "method"}
        entry |= {"estimator": case.method.name, "reference": case.reference.name}
        self.cases.append(entry | {"data": self._dataset(case.data), "twin": twin})
        for key, outcome in answers.items():
            if f"answers/{key}.json" not in self.archive.NameToInfo:
                self.archive.writestr(f"answers/{key}.json", _json(asdict(outcome)))

    def _dataset(self, data: Dataset) -> dict[str, str]:
        if f"data/{data.sha256}.npy" not in self.archive.NameToInfo:
            with self.archive.open(f"data/{data.sha256}.npy", "w") as member:
                np.save(member, data.values, allow_pickle=False)
        return {"name": data.name, "sha256": data.sha256}


@contextmanager
def record_to(path: Path, versions: dict[str, str]) -> Iterator[RecordingWriter]:
    """The file appears only once it is whole, and replaces nothing but an earlier recording."""
    if path.exists():
        try:
            _open(path)
        except UsageError:
            raise UsageError(f"{path} exists and is not a recording. Give --record another name.") from None
        _open.cache_clear()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            writer = RecordingWriter(archive)
            yield writer
            created = datetime.now(UTC).isoformat(timespec="seconds")
            manifest = {"kind": KIND, "format_version": FORMAT_VERSION, "created": created, "versions": versions}
            archive.writestr("manifest.json", _json(manifest | {"cases": writer.cases}))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@dataclass(frozen=True)
class RecordedR(Side):
    """A recording, in the place of R."""

    path: Path

    @property
    def name(self) -> str:
        return f"a recording of {describe_r(self.versions())}"

    @property
    def created(self) -> str:
        return _open(self.path)[1]["created"]

    def versions(self) -> dict[str, str]:
        return _open(self.path)[1]["versions"]

    def cases(self) -> list[Case]:
        """The recorded cases, after checking the whole file."""
        archive, manifest = _open(self.path)

        @functools.cache
        def dataset(name: str, sha256: str) -> Dataset:
            data = Dataset(name, np.load(io.BytesIO(archive.read(f"data/{sha256}.npy")), allow_pickle=False))
            if data.sha256 != sha256:
                raise ValueError(f"the data {name} do not have their recorded hash")
            return data

        def case(estimator: str, reference: str, data: dict[str, str], twin: Any, **more: Any) -> Case:
            method = all_methods()[estimator]
            twin = twin and Twin(**twin | {"data": dataset(**twin["data"])})
            return Case(method=method, reference=method.reference(reference), data=dataset(**data), twin=twin, **more)

        with _refusing(self.path):
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
            return [case(**entry) for entry in manifest["cases"]]

    def run(self, case: Case) -> Outcome:
        archive, _ = _open(self.path)
        member = f"answers/{question(case)}.json"
        if member not in archive.NameToInfo:
            return Outcome(None, "unsupported", "The recording has no answer to this case.")
        with _refusing(self.path):
            answer = json.loads(archive.read(member))
            fields = answer["fields"] and {
                k: np.array(v) if isinstance(v, list) else v for k, v in answer["fields"].items()
            }
            return Outcome(**answer | {"fields": fields, "warnings": tuple(answer["warnings"])})


@functools.cache
def _open(path: Path) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    with _refusing(path):
        archive = zipfile.ZipFile(path)
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED >> 30} GB")
        manifest = json.loads(archive.read("manifest.json"))
        if manifest["kind"] != KIND:
            raise ValueError("it is another kind of file")
        check_version(manifest["format_version"], FORMAT_VERSION, path)
        describe_r(manifest["versions"])
        return archive, manifest


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UsageError(
            f"{path} is not a usable recording ({error}). Make one with `robconform validate --record FILE`."
        ) from None


def _json(value: Any) -> str:
    """Doubles survive exactly, NaN and infinity included."""
    return json.dumps(value, sort_keys=True, default=lambda array: array.tolist())
