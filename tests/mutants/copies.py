"""Copies of the project to run checks in: a plain one, one with probes, and one for each mutant in hand."""

import ast
import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from .checks import JOB, LOG

ROOT = Path(__file__).parents[2]
PACKAGE = "py_estimators"
PARTS = (PACKAGE, "harness", "r_bridge", "tests", "docs", "README.md", "pyproject.toml")
# Their code runs while kernels compile, so every check depends on it, though only the first is seen to reach it.
COMPILERS = ("simd.py", "jit.py")

# Compiled code is sealed with the hash of all the kernels' sources. This renews the seals of a copy's code.
_RESEAL = """
import runpy
cache = runpy.run_path("py_estimators/kernels/cache.py")
for path in cache["_HERE"].glob("__pycache__/*.nbc"):
    code = path.read_bytes()[cache["_SEAL_BYTES"]:]
    path.write_bytes(cache["_seal"](path.name.split(".")[-2], code) + code)
"""


class Copy:
    def __init__(self, folder):
        self.folder, self.package = folder, folder / PACKAGE

    def renew(self):
        """Make it the project as it stands. Compiled kernels are kept, and used if their seals still hold."""
        for path in [*self.folder.rglob("*.py"), *self.folder.rglob("*.pyc")]:
            path.unlink()
        self.folder.mkdir(parents=True, exist_ok=True)
        for part in map(ROOT.joinpath, PARTS):
            if part.is_dir():
                ignore = shutil.ignore_patterns("__pycache__")
                shutil.copytree(part, self.folder / part.name, ignore=ignore, dirs_exist_ok=True)
            else:
                shutil.copy(part, self.folder)

    def copied(self, folder):
        """A copy of this copy, compiled kernels included. A copy can run only one job at a time."""
        shutil.rmtree(folder, ignore_errors=True)
        return Copy(shutil.copytree(self.folder, folder))

    def mutated(self, folder, file, line, source):
        """A copy of this copy with one line of a file edited. Only kernels that can depend on it will compile anew."""
        mutant = self.copied(folder)
        path = mutant.package / file
        path.write_text(source, encoding="utf-8")
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            bytecode.unlink()
        if path.parent.name == "kernels":
            stale = _dependents(self.package / file, line)
            for code in path.parent.glob("__pycache__/*.nbc"):
                if code.name.split(".")[1] in stale:
                    code.unlink()
            subprocess.run([sys.executable, "-c", _RESEAL], cwd=folder, capture_output=True)
        return mutant

    def run(self, patience=None, **job):
        """Whether the job of `checks.py` ended well, and each check's last entry in the log."""
        (self.folder / JOB).write_text(json.dumps(job))
        (self.folder / LOG).write_text("")
        command, ended_well = [sys.executable, "-m", f"{__package__}.checks"], False
        environment = os.environ | {"PYTHONPATH": str(self.folder)}
        with (self.folder / "output.txt").open("w") as output, contextlib.suppress(subprocess.TimeoutExpired):
            pipes = {"stdout": output, "stderr": output}
            ended_well = not subprocess.run(
                command, cwd=self.folder, env=environment, timeout=patience, **pipes
            ).returncode
        entries = map(json.loads, (self.folder / LOG).read_text().splitlines())
        return ended_well, {entry["name"]: entry for entry in entries}


def _dependents(path, line):
    """The names that this line of a module defines, and all in the modules beside it that are made from them."""
    found, uses = set(), defaultdict(set)
    for module in path.parent.glob("*.py"):
        for statement in ast.parse(module.read_bytes()).body:
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
            for name in {statement.name} if hasattr(statement, "name") else stored:
                uses[name] |= {node.id for node in names}
                first = min(node.lineno for node in (statement, *names))  # that of a decorator
                if module == path and first <= line <= statement.end_lineno:
                    found.add(name)
    while more := {name for name, used in uses.items() if used & found} - found:
        found |= more
    return found if found and path.name not in COMPILERS else set(uses)
