"""Choose and install conda-forge packages, with py-rattler."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler import RepoDataRecord
from rattler.networking import AddHeadersMiddleware, Client

from r_bridge import mirror
from r_bridge.locks import Locked

T = TypeVar("T")


def channel() -> rattler.Channel:
    return rattler.Channel(mirror.address())


def _client() -> Client | None:
    """A client that logs in to the mirror and to no other host, or None for rattler's own."""
    header, mirror_host = mirror.authorization(), mirror.host()
    if not header:
        return None
    return Client([AddHeadersMiddleware(lambda host, path: header if host == mirror_host else None)])


def from_lock(locked: Locked) -> RepoDataRecord:
    """The record lists no dependencies, so that a later solve does not bring back what the lock leaves out."""
    subdir, file_name = locked.path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    # Through a file, because PackageRecord's constructor differs between py-rattler's releases.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as index:
        json.dump({"name": name, "version": version, "build": build, "build_number": 0, "subdir": subdir}, index)
        index.flush()
        package = rattler.PackageRecord.from_index_json(Path(index.name), locked.size, locked.sha256)
    base_url = channel().base_url
    return RepoDataRecord(package, file_name, base_url + locked.path, base_url)


def installed_in(target: Path) -> list[RepoDataRecord]:
    return [rattler.PrefixRecord.from_path(path) for path in target.glob("conda-meta/*.json")]


def solve(specs: Sequence[str], cache: Path, keep: Sequence[RepoDataRecord] = ()) -> list[RepoDataRecord]:
    """The packages that the specs need. Those in `keep` are all included, unchanged."""
    return _wait_for(
        rattler.solve(
            [channel()],
            [*specs, *(record.name.normalized for record in keep)],
            gateway=rattler.Gateway(cache_dir=cache / "index", client=_client()),
            pinned_packages=keep,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    )


def install(records: list[RepoDataRecord], target: Path, cache: Path) -> None:
    """Make the folder hold just these packages. Each download is checked against its hash."""
    downloads = cache / "packages"
    _wait_for(rattler.install(records, target, downloads, show_progress=sys.stderr.isatty(), client=_client()))


def megabytes(records: Sequence[RepoDataRecord]) -> int:
    return round(sum(record.size or 0 for record in records) / 1e6)


def _wait_for(job: Coroutine[Any, Any, T]) -> T:
    """Run the job on a thread of its own, since in a notebook this thread already runs an event loop."""
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(job)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)  # for Ctrl-C
