"""How kernels are compiled and cached."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

Compiled = Callable[..., Any]

# Without Numba's runtime an allocation does not compile, and arrays are passed without reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel(function: Compiled) -> Compiled:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    # Numba's cache misses edits to the files that a kernel calls into, so the name it is stored under covers them all.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # no writable folder anywhere: compile in each process
        compiled.enable_caching()
    return compiled


def inner(function: Compiled) -> Compiled:
    """Compile a function that only kernels call."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Compiled) -> Compiled:
    """Like `inner`, for a function too short to be worth a call."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
