"""One run at a time for each output, by a lock that the system releases when a run is killed."""

import hashlib
import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock


def lock_of(output: Path) -> BaseFileLock:
    """The lock's file is in the temporary folder, so that it is not left among the user's files."""
    key = hashlib.sha256(f"{Path.home()}\0{output.resolve()}".encode(errors="replace")).hexdigest()[:32]
    return FileLock(Path(tempfile.gettempdir(), f"robconform-{key}.lock"))
