"""Child processes that answer messages and never outlive their parent.

Standard library only: the R worker imports this file under the managed R's own Python.
"""

import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any

IS_POSIX = importlib.util.find_spec("fcntl") is not None  # Windows has neither process groups nor SIGIO
LAST_WORDS = 1500  # bytes of a dead child's output that are kept


class ChildDied(Exception):
    """The child ended without answering."""


class Child:
    """The parent's end. The child calls `connect_to_parent`."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.connection, theirs = Pipe()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=environment,
                stdin=subprocess.PIPE,  # never written to: the child sees it close when this process ends
                stdout=self._output,
                stderr=self._output,
                **_apart_with(theirs.fileno()),
            )

    def send(self, message: object) -> None:
        try:
            self.connection.send(message)
        except ConnectionError:
            raise self._death() from None

    def receive(self, time_limit: float | None = None) -> Any:
        """The next message. Raises TimeoutError or ChildDied."""
        try:
            if not self.connection.poll(time_limit):
                raise TimeoutError(f"no answer within {time_limit:g} s")
            return self.connection.recv()
        except (EOFError, ConnectionError):
            raise self._death() from None

    def has_ended(self) -> bool:
        """For a child that owes no answer, so that anything to read is the end of its connection."""
        try:
            return self.connection.poll()
        except ConnectionError:  # as Windows reports it
            return True

    def stop(self) -> None:
        """End the child at once, and on POSIX whatever it started."""
        if not IS_POSIX:
            self._process.kill()
        elif self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a zombie
                os.killpg(self._process.pid, signal.SIGKILL)
        with self._process:  # closes the pipe and waits
            self.connection.close()
            self._output.close()

    def _death(self) -> ChildDied:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - LAST_WORDS))
        return ChildDied(f"the process ended ({how}). {self._output.read().decode(errors='replace')}".strip())


def _apart_with(handle: int) -> dict[str, Any]:
    """Popen's options for a child that inherits this handle. Ctrl-C reaches only the parent, which then stops it."""
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        return {"startupinfo": inherited, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"pass_fds": [handle], "start_new_session": True}


def connect_to_parent() -> Connection:
    """The child's end. From here on, this process ends when its parent does, however that happens."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def end_with_parent() -> None:
        os.read(lifeline, 1)
        if IS_POSIX:
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if IS_POSIX:
        import fcntl

        # The thread needs the interpreter lock. On Linux, SIGIO also ends compiled code that never lets go of it.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    return _inherited_connection(int(sys.argv.pop()))


def _inherited_connection(handle: int) -> Connection:
    if sys.platform == "win32":
        from multiprocessing.connection import PipeConnection

        os.set_handle_inheritable(handle, False)
        return PipeConnection(handle)
    os.set_inheritable(handle, False)
    return Connection(handle)
