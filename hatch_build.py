"""Hatchling, with a hook that puts the compiled kernels into the wheel, so that a first fit does not wait for them.

This is also the build backend, since only a backend can ask for the estimators' libraries for a wheel and not for an
editable install.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.build import *  # noqa: F403 (the rest of the backend)
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDED = ("numba", "numpy", "pandas", "scipy", "threadpoolctl")  # to run the estimators


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    if os.environ.get("HATCH_BUILD_NO_HOOKS") in ("1", "true"):
        return []
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [each for each in project["dependencies"] if each.startswith(NEEDED)]


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":  # the first edit would make it all stale
            return
        # A copy is compiled, so that nothing comes from an earlier cache, and nothing is left in the source.
        package = Path(self.scratch.name, "py_estimators")
        shutil.copytree(Path(self.root, package.name), package, ignore=shutil.ignore_patterns("__pycache__"))
        metadata = package.with_name("robconform.dist-info") / "METADATA"  # from which the package reads its version
        metadata.parent.mkdir()
        metadata.write_text(f"Name: robconform\nVersion: {self.metadata.version}\n", encoding="utf-8")

        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        command = [sys.executable, "-m", "py_estimators.precompile"]
        if subprocess.run(command, cwd=package.parent, env=environment).returncode:
            self.app.display_warning("The kernels could not all be compiled now. They will be when first used.")
        for file in package.glob("kernels/__pycache__/*.nbc"):
            build_data["force_include"][str(file)] = f"py_estimators/kernels/compiled/{file.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
