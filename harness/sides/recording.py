"""Recordings: the cases of a run with R's answers, for checking where there is no R.

A recording is a ZIP file of JSON and of .npy arrays read without pickle, so opening one runs no code.
"""

import functools
import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import Timeout

from harness.methods import all_methods
from harness.methods.user import RFunction
from harness.methods.user.r_function import hash_of_files
from harness.model.case import Case, Dataset, Twin
from harness.model.errors import UsageError, check_version
from harness.model.locks import lock_of
from harness.model.method import Method
from harness.model.outcome import Outcome, Side
from harness.sides import recording_migration
from harness.sides.live_r import LiveR, describe_r
from r_bridge import RChoice

FORMAT_VERSION = 2
SCRIPT = ""  # among the files that an R function read, its own script
KIND = "robconform recording"
MAX_UNPACKED = 4 * 2**30  # bytes; many times the whole suite
MOST_PACKED = 1032  # the most that deflate, which recordings use, can pack into one byte


def reference_side(
    methods: Iterable[Method], choice: RChoice | None, recording: str | Path | None
) -> "LiveR | RecordedR":
    """The recording if there is one, and otherwise a live R, once it is known to have any R function of the user's."""
    functions = [each for method in methods for each in method.references if isinstance(each, RFunction)]
    if recording:
        recorded = RecordedR(Path(recording).absolute())
        for function in functions:
            recorded.check_function(function)
        return recorded
    choice = choice or RChoice()
    return LiveR(choice, tuple(package for function in functions for package in function.check(choice)))


def question(case: Case) -> str:
    """A hash of all that R's answer depends on."""
    return hashlib.sha256(_json([case.reference.name, case.data.sha256, case.seed, case.options]).encode()).hexdigest()


@dataclass
class Recorder(Side):
    """Wraps an R, and keeps every answer that it gives."""

    r: Side
    answers: dict[str, Outcome] = field(default_factory=dict)
    keeps_answers = True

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
    """Gathers what the manifest lists: cases, the files behind each R function of the user's, and tables."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.cases: list[dict[str, Any]] = []
        self.functions: dict[str, dict[str, str]] = {}
        self.tables: dict[str, str] = {}

    def add(self, case: Case, answers: dict[str, Outcome]) -> None:
        """Store a case with its data, and R's answers to it and to any further questions."""
        twin = case.twin and vars(case.twin) | {"data": self._dataset(case.twin.data)}
        entry = {name: value for name, value in vars(case).items() if name != "method"}
        entry |= {"estimator": case.method.name, "reference": case.reference.name}
        data = self._dataset(case.data, isinstance(case.reference, RFunction))
        self.cases.append(entry | {"data": data, "twin": twin})
        self._add_answers(case, answers)

    def add_without_data(self, case: Case, answers: dict[str, Outcome]) -> None:
        """Store the answers to a case on a user's table, of which only the hash is kept."""
        self.tables[case.data.name] = case.data.sha256
        self._add_answers(case, answers)

    def _add_answers(self, case: Case, answers: dict[str, Outcome]) -> None:
        if isinstance(function := case.reference, RFunction):
            hashes = self.functions.setdefault(function.name, {})
            read = {SCRIPT, *(name for outcome in answers.values() for name in outcome.files_read)}
            hashes |= {name: _hash_of(function, name) for name in read - hashes.keys()}
        for key, outcome in answers.items():
            if f"answers/{key}.json" not in self.archive.NameToInfo:
                self.archive.writestr(f"answers/{key}.json", _json(asdict(outcome), sort_keys=False))

    def _dataset(self, data: Dataset, of_pair: bool = False) -> dict[str, Any]:
        """A pair's calls are named by their hash alone, apart from a single matrix."""
        entry: dict[str, Any] = {"name": data.name, "sha256": data.sha256}
        if of_pair and not data.call.is_one_matrix:
            return entry
        for number, (_, values) in enumerate(data.call.items()):
            if (name := _member(data.sha256, number)) not in self.archive.NameToInfo:
                with self.archive.open(name, "w") as member:
                    np.save(member, values, allow_pickle=False)
        return entry | ({"keywords": list(data.call.kwargs)} if data.call.kwargs else {})


def _member(sha256: str, number: int = 0) -> str:
    return f"data/{sha256}-{number}.npy" if number else f"data/{sha256}.npy"


def _hash_of(function: RFunction, name: str) -> str:
    if name == recording_migration.SCRIPT_AND_SOURCED:
        return hash_of_files(recording_migration.script_and_sourced(function))
    return hash_of_files([Path(function.folder, name or function.path)])


def check_recordable(path: Path) -> None:
    """A recording replaces nothing but an earlier one."""
    if path.exists():
        try:
            _open(path)
        except UsageError:
            raise UsageError(f"{path} exists and is not a recording. Give --record another name.") from None


@contextmanager
def record_to(path: Path, versions: dict[str, str]) -> Iterator[RecordingWriter]:
    """The file appears only once it is whole."""
    check_recordable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, lock = path.with_name(f".{path.name}.partial"), lock_of(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UsageError(f"Another run is recording to {path}. Give --record another name.") from None
    try:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            writer = RecordingWriter(archive)
            yield writer
            created = datetime.now(UTC).isoformat(timespec="seconds")
            manifest = {"kind": KIND, "format_version": FORMAT_VERSION, "created": created, "versions": versions}
            manifest |= {"cases": writer.cases, "functions": writer.functions, "tables": writer.tables}
            manifest["release"] = version("robconform")
            archive.writestr("manifest.json", _json(manifest))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        lock.release()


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

    @property
    def is_outdated(self) -> bool:
        return _open(self.path)[1]["release"] != version("robconform")

    def check_function(self, function: RFunction) -> None:
        """Raise UsageError unless it holds the answers of this R function, as its script now stands."""
        recorded = _open(self.path)[1]["functions"]
        if function.name not in recorded:
            holds = " and ".join(recorded) or "our own references"
            raise UsageError(f"{self.path} holds the answers of {holds}, and none of {function.name}.")
        for name, sha256 in recorded[function.name].items():
            if _hash_of(function, name) != sha256:
                raise UsageError(
                    f"The recording {self.path} is stale: {name or function.path} has changed since. "
                    "Make it again with --record."
                )

    def check_data(self, data: Dataset) -> None:
        """Raise UsageError if it was made from a user's table, and these are other numbers."""
        tables = _open(self.path)[1]["tables"]
        if tables and data.sha256 not in tables.values():
            raise UsageError(
                f"The recording {self.path} is stale: it was made from {' and '.join(tables)}, and the numbers in "
                f"{data.name} are not those. Make it again with --record."
            )

    def data_sets(self) -> list[Dataset]:
        """The data of the recorded cases that have a name in R."""
        with _refusing(self.path):
            entries = {entry["data"]["name"]: entry["data"] for entry in _open(self.path)[1]["cases"]}
            return [self._dataset(**entry) for name, entry in entries.items() if name.startswith("data/")]

    def _dataset(self, name: str, sha256: str, keywords: Sequence[str] = ()) -> Dataset:
        members = (_open(self.path)[0].read(_member(sha256, number)) for number in range(1 + len(keywords)))
        X, *others = (np.load(io.BytesIO(member), allow_pickle=False) for member in members)
        data = Dataset(name, X, **dict(zip(keywords, others, strict=True)))
        if data.sha256 != sha256:
            raise ValueError(f"the data {name} do not have their recorded hash")
        return data

    def cases(self, pair: Method | None = None, inputs: Iterable[Dataset] = ()) -> list[Case]:
        """The recorded cases, after checking the whole file.

        Those of a user's R function need its `pair`, and the `inputs` of ours that the file names but does not hold.
        """
        archive, manifest = _open(self.path)
        if manifest["tables"]:
            raise UsageError(f"{self.path} was made by `compare`, and holds no data. Give it to `compare` with them.")
        if (functions := manifest["functions"]) and not pair:
            raise UsageError(f"{self.path} holds the answers of {' and '.join(functions)}. Name it with --reference.")
        known = {(data.name, data.sha256): data for data in inputs}

        def dataset(name: str, sha256: str, keywords: Sequence[str] = ()) -> Dataset:
            if (name, sha256) not in known:
                if pair and _member(sha256) not in archive.NameToInfo:
                    raise UsageError(f"{self.path} holds R's answers to calls of your own. Give them with --calls.")
                known[name, sha256] = self._dataset(name, sha256, keywords)
            return known[name, sha256]

        def case(estimator: str, reference: str, data: dict[str, Any], twin: Any, **more: Any) -> Case:
            method = pair or all_methods()[estimator]
            twin = twin and Twin(**twin | {"data": dataset(**twin["data"])})
            return Case(method=method, reference=method.reference(reference), data=dataset(**data), twin=twin, **more)

        with _refusing(self.path):
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
            return [case(**entry) for entry in manifest["cases"]]

    def run(self, case: Case) -> Outcome:
        archive, manifest = _open(self.path)
        member = f"answers/{question(case)}.json"
        if member not in archive.NameToInfo:
            return Outcome(None, "unsupported", "The recording has no answer to this case.")
        with _refusing(self.path):
            answer = recording_migration.upgrade_answer(json.loads(archive.read(member)), manifest)
            if fields := answer["fields"]:
                answer["fields"] = {k: np.array(v) if isinstance(v, list) else v for k, v in fields.items()}
            answer |= {name: tuple(value) for name, value in answer.items() if isinstance(value, list)}
            return Outcome(**answer)


def _open(path: Path) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    with _refusing(path):
        status = path.stat()
    return _open_once(path, status.st_ino, status.st_mtime_ns)


@functools.cache
def _open_once(path: Path, *identity: int) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    with _refusing(path):
        archive = zipfile.ZipFile(path)
        _check_packing(archive.infolist(), path.stat().st_size)
        manifest = json.loads(archive.read("manifest.json"))
        if manifest["kind"] != KIND:
            raise ValueError("it is another kind of file")
        check_version(manifest["format_version"], FORMAT_VERSION, path)
        describe_r(manifest["versions"])
        return archive, recording_migration.upgrade_manifest(manifest)


def _check_packing(members: list[zipfile.ZipInfo], size: int) -> None:
    """Other methods pack far more tightly than deflate, and Python unpacks them whole, whatever size they declare."""
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is packed by another method than deflate")
    if (unpacked := sum(member.file_size for member in members)) > min(MAX_UNPACKED, MOST_PACKED * size):
        raise ValueError(f"its {size:,} bytes would unpack to {unpacked:,}")


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # ZIP, JSON and NumPy each have errors of their own, down to an array too large to make
        raise UsageError(f"{path} is not a usable recording ({error}). The option --record makes one.") from None


def _json(value: Any, sort_keys: bool = True) -> str:
    """Doubles survive exactly, NaN and infinity included."""
    return json.dumps(value, sort_keys=sort_keys, default=lambda array: array.tolist())
