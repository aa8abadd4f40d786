"""A user's R function as a reference: one in a script, or in a package."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness.methods.user.results import CALL, fields_from_r
from harness.model.case import Case
from harness.model.errors import UsageError
from harness.model.method import Reference
from r_bridge import RChoice, Reply, RError, RSession, session_apart

LOAD_LIMIT = 300.0  # seconds for a script's own top-level code

_IN_PACKAGE = re.compile(r"([A-Za-z][\w.]*)::([^:]+)")
_SOURCED = re.compile(r"""^[^#\n]*?\bsource\(\s*(?:file\s*=\s*)?["']([^"'\n]+)["']""", re.MULTILINE)
_PACKAGES = re.compile(r"""\b(?:library|require|requireNamespace)\(\s*["']?([A-Za-z][\w.]*)|([A-Za-z][\w.]*)::""")


@dataclass(frozen=True)
class RFunction(Reference):
    """A reference whose `name` is FILE.R:NAME or PACKAGE::NAME.

    Attributes
    ----------
    path, script
        The script's file and its text, which travels with the spec. Both are empty for a package's function.
    folder
        The working folder in which the script runs.
    sha256
        The hash of the script, and of the files that it names in calls to `source`.
    """

    path: str = ""
    script: str = ""
    folder: str = ""
    sha256: str = ""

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
        texts = list(_with_sourced(path, {}).values())
        packages = dict.fromkeys(first or second for text in texts for first, second in _PACKAGES.findall(text))
        return cls(
            f"{path.name}:{function}",
            None,
            function,
            also_needs=tuple(packages),
            path=str(path),
            script=texts[0],
            folder=str(Path.cwd()),
            sha256=hashlib.sha256("\0".join(texts).encode()).hexdigest(),
        )

    @property
    def independent(self) -> bool:
        return True

    @property
    def title(self) -> str:
        return self.name

    @property
    def packages(self) -> tuple[str, ...]:
        """The R packages that it is seen to use."""
        return (self.package,) if self.package else self.also_needs

    def check(self, choice: RChoice) -> None:
        """Raise UsageError unless the script runs and has the function."""
        try:
            self._session(choice)
        except RError as error:
            advice = ""
            if error.kind == "missing_package" and choice.home is None:
                advice = "\n`robconform doctor --add-package NAME` adds a package to the managed R."
            raise UsageError(f"The reference {self.name} could not be loaded: {error}{advice}") from None

    def ask(self, choice: RChoice, case: Case) -> Reply:
        """R's answer to a case, as its fields and the text of the call."""
        if not self.function:
            raise RError("unsupported", "There is no R function to compare with.")
        arguments: dict[str, Any] = {"X": case.data.values, "seed": case.seed, "options": case.options}
        reply = self._session(choice).call("user_call", time_limit=case.time_limit, **arguments)
        return Reply(fields_from_r(reply.values) | {CALL: reply.values["call"]}, reply.warnings, reply.seconds)

    def _session(self, choice: RChoice) -> RSession:
        r = session_apart(choice, (self.name, self.sha256, self.folder))
        r.call_once(
            "user_load",
            time_limit=LOAD_LIMIT,
            name=self.function,
            package=self.package,
            script=self.script,
            folder=self.folder,
            packages=self.packages,
        )
        return r


def _with_sourced(path: Path, texts: dict[Path, str]) -> dict[Path, str]:
    """The text of a script and of those that it sources, whatever their line endings."""
    texts[path.resolve()] = text = path.read_text(encoding="utf-8-sig", errors="replace")
    for other in (Path(name).expanduser() for name in _SOURCED.findall(text)):
        if other.is_file() and other.resolve() not in texts:
            _with_sourced(other, texts)
    return texts
