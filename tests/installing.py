"""What is installed is a working product outside the checkout. Slow, so only `tox -e package` runs it."""

import json
import os
import platform
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("py_estimators", "r_bridge", "harness")


# Uses every public name, and prints how many kernels it had to compile. With "AVX2", as if it had no AVX-512.
USE_EVERYTHING = """
import os, sys
from llvmlite.binding import get_host_cpu_features
if sys.argv[1] == "AVX2":
    features = get_host_cpu_features().flatten().replace("+avx512", "-avx512")
    os.environ.update(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=features)
import py_estimators
from py_estimators import precompile
for name in py_estimators.__all__:
    precompile.exercise(name)
print(sum(sum(kernel.stats.cache_misses.values()) for kernel in precompile.loaded_kernels()))
"""


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It is built from the sdist, so that is tested too."""
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", built, ROOT, cwd=built)
    return next(built.glob("*.whl"))


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    """A folder whose venv has only the wheel and what that asks for."""
    home = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", "venv", cwd=home)
    run("venv/bin/pip", "install", "--no-compile", wheel, cwd=home)
    return home


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return set(archive.namelist())


def test_the_wheel_has_every_file(wheel):
    shipped = set(run("git", "ls-files", *PACKAGES, cwd=ROOT).split())
    assert {f"{package}/py.typed" for package in PACKAGES} < shipped
    assert shipped - files_in(wheel) == set()


@pytest.mark.parametrize("processor", ["this one", "AVX2"] if platform.machine() == "x86_64" else ["this one"])
def test_an_installed_copy_compiles_nothing(home, processor):
    assert run("venv/bin/python", "-c", USE_EVERYTHING, processor, cwd=home).split() == ["0"]


@pytest.mark.parametrize(
    ("command", "least"), [("validate", 1000), ("simulate paper --replicates 2", 60)], ids=["suite", "study"]
)
def test_an_installed_copy_matches_r(home, tmp_path, command, least):
    run(home / "venv/bin/robconform", *command.split(), "--out", "out", cwd=tmp_path)
    assert json.loads((tmp_path / "out/results.json").read_bytes())["summary"]["match"] >= least


def test_a_git_url_gives_the_same_files(wheel, tmp_path):
    """Its kernels would come from the same hook, and take minutes more."""
    source = f"git+{ROOT.as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-cache-dir",
        source,
        cwd=tmp_path,
        HATCH_BUILD_NO_HOOKS="1",
    )
    (from_git,) = tmp_path.glob("*.whl")
    assert files_in(from_git) == {name for name in files_in(wheel) if not name.endswith(".nbc")}


def test_an_editable_install_compiles_nothing(tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--no-deps", "--editable", ROOT, cwd=tmp_path)
    assert not list(tmp_path.rglob("*.nbc"))
