"""Compressed files, and the limit on a file's size."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from py_estimators import InputError

MAX_BYTES = 4 * 2**30
CHUNK = 2**22
DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"\x28\xb5\x2f\xfd": ".zst"}


def check_unpacked_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_BYTES >> 30} GB. Save only the columns that you need.")


def unpacked(path: Path) -> bytes:
    """The content of a file whose name does not say how it is compressed, as with R's files."""
    with path.open("rb") as file:
        opening = file.read(8)
    suffix = next((suffix for signature, suffix in _SIGNATURES.items() if opening.startswith(signature)), None)
    if suffix is None:
        return path.read_bytes()
    content = io.BytesIO()
    with DECOMPRESSORS[suffix](path) as stream:
        while chunk := stream.read(CHUNK):
            content.write(chunk)
            check_unpacked_size(content.tell(), path.name)
    return content.getvalue()
