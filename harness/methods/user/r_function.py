"""A user's R function as a reference: one in a script, or in a package."""

import hashlib
import os
import re
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from harness.methods.user.results import fields_from_r
from harness.model.calls import Call
from harness.model.case import Case
from harness.model.errors import UsageError
from harness.model.method import Reference
from harness.model.outcome import Outcome
from harness.model.r_values import r_arguments
from r_bridge import RChoice, RError, RSession, session_apart

LOAD_LIMIT = 300.0  # seconds for a script's own top-level code

_IN_PACKAGE = re.compile(r"([A-Za-z][\w.]*)::([^:]+)")
_FINGERPRINTS: dict[Any, str] = {}  # of each script, when its session was last checked


@dataclass(frozen=True)
class RFunction(Reference):
    """A reference whose `name` is FILE.R:NAME or PACKAGE::NAME.

    Attributes
    ----------
    path, script
        The script's file and its text, which travels with the spec. Both are empty for a package's function.
    folder
        The working folder in which the script runs.
    """

    path: str = ""
    script: str = ""
    folder: str = ""

    @classmethod
    def named(cls, name: str) -> Self:
        """Read the script, if there is one. Nothing is run."""
        if found := _IN_PACKAGE.fullmatch(name):
            return cls(name, found[1], found[2], folder=str(Path.cwd()))
        file, _, function = name.rpartition(":")
        if not file or not function:
            raise UsageError(f"The reference must be FILE.R:NAME or PACKAGE::NAME, not {name!r}.")
        path = Path(file).expanduser().absolute()
        if not path.is_file():
            raise UsageError(f"There is no file {file}, which the reference {name} names.")
        script = path.read_text(encoding="utf-8-sig", errors="replace")
        return cls(f"{path.name}:{function}", None, function, path=str(path), script=script, folder=str(Path.cwd()))

    @property
    def independent(self) -> bool:
        return True

    @property
    def title(self) -> str:
        return self.name

    def check(self, choice: RChoice) -> list[str]:
        """Run the script, unless that is done and no file that it read has changed. Returns the packages it names."""
        try:
            needs = self._session(choice).call("user_needs").values
            fingerprint = self._fingerprint(needs["files"])
            if _FINGERPRINTS.setdefault((choice, self._key), fingerprint) != fingerprint:
                del _FINGERPRINTS[choice, self._key]
                self._session(choice).close()
                return self.check(choice)
        except RError as error:
            advice = ""
            if error.kind == "missing_package" and choice.home is None:
                advice = "\n`robconform doctor --add-package NAME` adds a package to the managed R."
            raise UsageError(f"The reference {self.name} could not be loaded: {error}{advice}") from None
        return needs.get("packages", [])

    def fingerprint(self, choice: RChoice) -> str:
        """A hash of the script, and of the files that it reads when it is run."""
        self.check(choice)
        return _FINGERPRINTS[choice, self._key]

    def ask(self, choice: RChoice, case: Case) -> Outcome:
        """What the function makes of a case."""
        if not self.function:
            raise RError("unsupported", "There is no R function to compare with.")
        call = Call(*case.data.call.args, **case.keywords)
        reply = self._session(choice).call(
            "user_call", time_limit=case.time_limit, arguments=r_arguments(call), seed=case.seed
        )
        values = reply.values
        read = tuple(Path(os.path.relpath(path, Path(self.folder).resolve())).as_posix() for path in values["read"])
        outcome = Outcome(warnings=reply.warnings, call=values["call"], seconds=reply.seconds, files_read=read)
        if "stopped" in values:
            return replace(outcome, failure="refused", message=values["stopped"], is_breakdown=values["is_breakdown"])
        return replace(outcome, fields=fields_from_r(values), unused_options=tuple(values.get("unused", ())))

    @property
    def _key(self) -> tuple[str, ...]:
        return self.name, self.script, self.folder

    def _fingerprint(self, files: list[str]) -> str:
        return hash_of_files([Path(each) for each in (self.path, *files) if each])

    def _session(self, choice: RChoice) -> RSession:
        r = session_apart(choice, self._key)
        arguments = {"name": self.function, "package": self.package, "script": self.script, "folder": self.folder}
        r.call_once("user_load", time_limit=LOAD_LIMIT, **arguments)
        return r


def hash_of_files(paths: list[Path]) -> str:
    """A hash of the files' content, whatever their line endings. A missing file counts as empty."""
    contents = (path.read_bytes().removeprefix(BOM_UTF8) if path.is_file() else b"" for path in paths)
    return hashlib.sha256(b"\0".join(contents).replace(b"\r\n", b"\n")).hexdigest()
