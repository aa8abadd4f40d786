"""Each way to install gives a working product outside the checkout. Slow, so only `tox -e package` runs it."""

import json
import os
import platform
import subprocess
import sys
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


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", built, ROOT, cwd=built)
    return {"wheel": next(built.glob("*.whl")), "sdist": next(built.glob("*.tar.gz")), "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_validates_and_simulates(kind, sources, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--no-compile", sources[kind], cwd=tmp_path)
    (installed,) = tmp_path.glob("venv/lib/*/site-packages")
    shipped = {name for name in run("git", "ls-files", *PACKAGES, cwd=ROOT).split() if not name.endswith(".py")}
    assert {f"{package}/py.typed" for package in PACKAGES} < shipped
    assert [name for name in shipped if not (installed / name).is_file()] == []

    for processor in ("this one", "AVX2") if platform.machine() == "x86_64" else ("this one",):
        assert run("venv/bin/python", "-c", USE_EVERYTHING, processor, cwd=tmp_path).split() == ["0"]

    cases = () if kind == "wheel" else ("--estimator", "mcd")  # the others are built into the same wheel
    run("venv/bin/robconform", "validate", *cases, "--out", "suite", cwd=tmp_path)
    run("venv/bin/robconform", "simulate", "paper", "--replicates", 2, "--out", "study", cwd=tmp_path)
    for folder, least in (("suite", 1000), ("study", 60)):
        assert json.loads((tmp_path / folder / "results.json").read_bytes())["summary"]["match"] >= least


def test_an_editable_install_compiles_nothing(tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--no-deps", "--editable", ROOT, cwd=tmp_path)
    assert not list(tmp_path.rglob("*.nbc"))
