"""A long-lived R in a worker process, called with arrays and a time limit."""

import atexit
import math
import os
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from r_bridge.choice import RChoice
from r_bridge.errors import RError, RSetupError
from r_bridge.process import Child, ChildDied

START_LIMIT = 120.0
MOST_APART = 4  # sessions for users' scripts that a thread keeps open


@dataclass(frozen=True)
class Reply:
    values: dict[str, Any]
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0  # spent inside R


class RSession:
    """Starts R on the first call, and again after a hang or a crash. For one thread at a time."""

    def __init__(self, choice: RChoice | None = None) -> None:
        self.choice = choice or RChoice()
        self._child: Child | None = None
        self._rpy2 = ""
        self._loaded: set[str] = set()
        self._prepared_by: set[str] = set()
        self._versions: dict[tuple[str, ...], dict[str, str]] = {}

    def call(self, function: str, /, *, time_limit: float | None = 60.0, **arguments: Any) -> Reply:
        """Call an R function that returns a flat named list. Arguments cross as values, never as source text."""
        request = (function, _encode(arguments))
        try:
            child = self._child or self._start()
            child.send(request)
            values = _decode(*child.receive(time_limit))
        except BaseException as error:  # after Ctrl-C too: a late reply must not answer the next call
            self.close()
            if isinstance(error, TimeoutError | ChildDied):
                raise RError("timeout" if isinstance(error, TimeoutError) else "crash", f"R: {error}") from None
            raise
        warnings = tuple(values.pop(".warnings"))
        if ".failure" in values:
            raise RError(values[".failure"], values[".message"], warnings, values.get(".call", ""))
        seconds = values.pop(".seconds")
        return Reply(values, warnings, seconds)

    def load(self, package: str) -> None:
        """Load a package ahead of a call, so that the seconds this takes do not count against the call's limit."""
        if package not in self._loaded:
            self.call("bridge_load", package=package)
            self._loaded.add(package)

    def call_once(self, function: str, /, **arguments: Any) -> None:
        """Call a function that prepares this R, unless it has been called since R last started."""
        if function not in self._prepared_by:
            self.call(function, **arguments)
            self._prepared_by.add(function)

    def versions(self, *packages: str) -> dict[str, str]:
        """R, its BLAS, rpy2, those of the packages that are installed, and those that the user added."""
        if packages not in self._versions:
            self._versions[packages] = self.call("bridge_versions", packages=packages).values | {"rpy2": self._rpy2}
        return self._versions[packages] | self.choice.added_packages()

    def close(self) -> None:
        child, self._child = self._child, None
        self._loaded.clear()
        self._prepared_by.clear()
        if child:
            child.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> Child:
        command, environment = self.choice.launch()
        try:
            self._child = Child(command, environment)
            self._rpy2 = self._child.receive(START_LIMIT)
        except (OSError, ChildDied) as error:
            remedy = (
                "rpy2 must suit this R. For an R older than 4.5:\n"
                "  pip uninstall -y rpy2 rpy2-rinterface rpy2-robjects && pip install 'rpy2<3.6'"
                if self.choice.home
                else "Install it afresh with `robconform doctor --reinstall`."
            )
            last_line = str(error).splitlines()[-1]
            raise RSetupError(f"The R in {environment['R_HOME']} did not start: {last_line}\n{remedy}") from None
        return self._child


_sessions: dict[tuple[int, int, RChoice, Hashable], RSession] = {}  # by process, thread, R and purpose


def session(choice: RChoice | None = None) -> RSession:
    """This thread's session of the chosen R. It lasts as long as the process."""
    choice = choice or RChoice()
    key = (os.getpid(), threading.get_ident(), choice, None)
    if key not in _sessions:
        _sessions[key] = RSession(choice)
    return _sessions[key]


def session_apart(choice: RChoice, purpose: Hashable) -> RSession:
    """This thread's session for code that is not ours. The one that was used longest ago makes room for a new one."""
    thread = (os.getpid(), threading.get_ident())
    key = (*thread, choice, purpose)
    _sessions[key] = _sessions.pop(key) if key in _sessions else RSession(choice)  # the latest comes last
    apart = [each for each in list(_sessions) if each[:2] == thread and each[3] is not None]
    for oldest in apart[:-MOST_APART]:
        _sessions.pop(oldest).close()
    return _sessions[key]


@atexit.register
def _close_sessions() -> None:
    for (process, *_), opened in _sessions.items():
        if process == os.getpid():
            opened.close()


def _encode(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _encode(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, np.ndarray):
        doubles = np.ma.filled(value.astype(np.float64, copy=False), np.nan)
        return bool(value.dtype == np.bool_), value.shape, doubles.tobytes(order="F")
    if isinstance(value, np.generic):
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(f"A {type(value).__name__} cannot be passed to R.")


def _decode(header: str, data: bytes, text: list[str]) -> dict[str, Any]:
    """Undo `bridge_pack` of R/bridge.R."""
    numbers = np.frombuffer(data).copy()
    values: dict[str, Any] = {}
    next_number = next_text = 0
    for line in header.split("\n"):
        name, kind, extents = line.split("\t")
        shape = tuple(map(int, extents.split()))
        size = math.prod(shape)
        if kind == "character":
            values[name] = text[next_text : next_text + size] if shape else text[next_text]
            next_text += size
            continue
        array = numbers[next_number : next_number + size].reshape(shape, order="F")
        next_number += size
        if kind != "double" and not np.isnan(array).any():  # with an NA it stays double, and the NA is NaN
            array = array.astype(bool if kind == "logical" else np.int64)
        values[name] = array if shape else array.item()
    return values
