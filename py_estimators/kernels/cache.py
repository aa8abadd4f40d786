"""Compiled kernels on disk. No fault here may cost more than a compile.

Numba's own cache would not do. It misses edits to the files that a kernel calls into. It numbers its files in a shared
index, so two processes can each take the other's code for their own. And it reads only a folder that it can write to.

Here there is one file for each kernel, signature and kind of processor. It is named for those, and opens with a seal:
the hash of them, of all the kernels' sources and of the code. A file that is stale, damaged or another's fails that
check. Since nothing depends on where a file lies, a wheel can carry some.
"""

import contextlib
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core import config, serialize
from numba.core.caching import Cache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

_HERE = Path(__file__).parent
SHIPPED = _HERE / "compiled"  # filled when a wheel is built

_SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_HERE.rglob("*.py")))).digest()
_SEAL_BYTES = hashlib.sha256().digest_size
_VERSIONS = (numba.__version__, sys.implementation.cache_tag, getattr(sys, "abiflags", ""))


class Level(NamedTuple):
    """A family of x86-64 processors that can share code, as LLVM names it, and the features that make it up."""

    name: str
    features: str


_V3_FEATURES = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3,+xsave"
AVX2 = Level("x86-64-v3", _V3_FEATURES)
AVX512 = Level("x86-64-v4", f"{_V3_FEATURES},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl")


def level_of(features: str) -> Level | None:
    """The family of a processor with these features, if any.

    One with AVX-512 never takes the code for AVX2, which expects buffers that are laid out for narrower vectors.
    """
    present = set(features.split(","))
    level = AVX512 if "+avx512f" in present else AVX2
    return level if present.issuperset(level.features.split(",")) else None


def writable_folders() -> Iterator[Path]:
    """Where new code may go, the best first. Code is read from all of these, whether or not they can be written to."""
    own_name = f"kernels_{hashlib.sha256(bytes(_HERE)).hexdigest()[:16]}"  # for folders that installations share
    if chosen := vars(config)["CACHE_DIR"]:
        yield Path(chosen, own_name)
    yield _HERE / "__pycache__"
    yield Path(AppDirs(appname="numba", appauthor=False).user_cache_dir, own_name)


class KernelCache(Cache):
    """What a dispatcher asks for its compiled code. It shares only its keys with Numba's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_func = function
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._cache_path = None

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        """The code for this very processor, or else for its family."""
        signature, (system, name, features), function = self._index_key(sig, target_context.codegen())
        for processor in filter(None, ((name, features), level_of(features))):
            identity = _identity((signature, (system, *processor), function))
            for folder in (SHIPPED, *writable_folders()):
                if code := _unsealed(folder / f"{self._name}.{identity}.nbc", identity):
                    # Numba would first load all that compiling needs, which takes longer than the rest of a first fit.
                    # Running needs it only for Numba's memory manager.
                    if b"NRT_" in code:
                        target_context.refresh()
                    return CompileResult._rebuild(target_context, *pickle.loads(code))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if data.library.has_dynamic_globals:  # addresses, which mean nothing to another process
            return
        identity, code = _identity(self._index_key(sig, data.codegen)), serialize.dumps(data._reduce())
        for folder in writable_folders():
            with contextlib.suppress(OSError):  # such as a read-only folder or a full disk
                _write_whole(folder / f"{self._name}.{identity}.nbc", _seal(identity, code) + code)
                return


def _identity(key: Any) -> str:
    return hashlib.sha256(repr((key, _VERSIONS)).encode()).hexdigest()[:16]


def _seal(identity: str, code: bytes) -> bytes:
    return hashlib.sha256(_SOURCE_DIGEST + identity.encode() + code).digest()


def _unsealed(path: Path, identity: str) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
    return code if seal == _seal(identity, code) else None


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
