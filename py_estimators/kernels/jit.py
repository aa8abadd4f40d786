"""How kernels are compiled and cached. This uses private parts of Numba, so its version has an upper bound."""

import contextlib
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import config, serialize
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typing import templates
from numba.extending import register_jitable

Compiled = Callable[..., Any]

# Without Numba's runtime an allocation does not compile, and arrays are passed without reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Numba's own cache misses edits to the files that a kernel calls into, so ours depends on them all.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).digest()
_SEAL_BYTES = hashlib.sha256().digest_size


def kernel(function: Compiled) -> Compiled:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    compiled = Kernel(function, targetoptions={"nopython": True, "nogil": True, **_OPTIONS})
    with contextlib.suppress(RuntimeError):  # no writable folder anywhere: compile in each process
        compiled._cache = _Cache(function)
    return compiled


def inner(function: Compiled) -> Compiled:
    """Compile a function that only kernels call."""
    return _helper(function, forceinline=False)


def inlined(function: Compiled) -> Compiled:
    """Like `inner`, for a function too short to be worth a call."""
    return _helper(function, forceinline=True)


def _helper(function: Compiled, **options: bool) -> Compiled:
    register_jitable(**options, **_OPTIONS)(function)
    template: Any = templates.builtin_registry.functions[-1]
    template._impl_cache = _ByArguments()
    return function


class _ByArguments(dict[Any, Any]):
    """Numba compiles a helper for each set of its callers' options, which ends a key. Ours set their own."""

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key[:-1])

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key[:-1], value)


class Kernel(CPUDispatcher):
    """Compiled even under NUMBA_DISABLE_JIT, which is meant for the user's own code: vectors have no Python form."""

    _cache: FunctionCache

    def compile(self, sig: Any) -> Any:
        settings = vars(config)
        with global_compiler_lock:
            users_choice, settings["DISABLE_JIT"] = settings["DISABLE_JIT"], 0
            try:
                return super().compile(sig)
            finally:
                settings["DISABLE_JIT"] = users_choice


class _Cache(FunctionCache):
    """Numba's cache, with files that can cost no more than a compile."""

    def __init__(self, function: Compiled) -> None:
        super().__init__(function)
        self._cache_file = _SealedFiles(Path(self.cache_path), self._impl.filename_base)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # such as a full disk
            super().save_overload(sig, data)


class _SealedFiles:
    """One file for each key, which is a signature and a kind of processor.

    Numba numbers its files in a shared index, so two processes can each take the other's code for their own. Here a
    file is named for its key, and opens with a seal: the hash of the sources, the key and the code. A file that is
    stale, damaged or another's fails that check, and is compiled again.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._path(key).read_bytes()
            seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
            if seal == self._seal(key, code):
                return pickle.loads(code)
        return None

    def save(self, key: Any, data: Any) -> None:
        code = serialize.dumps(data)
        unfinished = self.folder / f"{uuid.uuid4().hex}.tmp"
        try:
            unfinished.write_bytes(self._seal(key, code) + code)
            unfinished.replace(self._path(key))
        finally:
            unfinished.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.name}.{self._identity(key)}.nbc"

    def _seal(self, key: Any, code: bytes) -> bytes:
        return hashlib.sha256(_SOURCE_DIGEST + self._identity(key).encode() + code).digest()

    @staticmethod
    def _identity(key: Any) -> str:
        return hashlib.sha256(repr((key, numba.__version__, sys.version_info[:2])).encode()).hexdigest()[:16]
