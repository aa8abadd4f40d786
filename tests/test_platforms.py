"""All that needs no R works without POSIX. On Linux and macOS, the commands run with its modules and calls blocked."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from r_bridge.process import IS_POSIX

WITHOUT_POSIX = """
import os, signal, sys
for module in ("fcntl", "resource", "termios", "pwd", "grp"):
    sys.modules[module] = None
for call in ("fork", "killpg", "setsid", "sched_getaffinity", "O_ASYNC"):
    os.__dict__.pop(call, None)
for name in ("SIGIO", "SIGALRM"):
    signal.__dict__.pop(name, None)
"""
PORT = """
import os
from py_estimators import mcd

def fit(X, seed):
    return mcd(X, seed=seed)

def crash(X, seed):
    os._exit(7)
"""
TESTS = Path(__file__).parent
RECORDING = TESTS / "harness/cli/version1/recording.zip"


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder with data.csv and port.py. Its output has the encoding of a pipe on Windows."""
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX if IS_POSIX else "")
    (tmp_path / "port.py").write_text(PORT)
    rows = np.random.default_rng(0).normal(size=(40, 3))
    np.savetxt(tmp_path / "data.csv", rows, delimiter=",", header="δ13C,b,c", comments="", encoding="utf-8")
    settings = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(TESTS.parent)]), "PYTHONIOENCODING": "cp1252"}

    def run(*arguments, status=0):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, timeout=600)
        said = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode == status, said
        return said

    return run


def test_compare_without_r(python, tmp_path):
    said = python("-m", "harness", "compare", "data.csv", "--python-only", "--estimator", "mcd", "--out", "out")
    assert "40 rows and 3 columns used" in said
    assert "δ13C" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_study_runs_in_workers_and_goes_on_from_its_checkpoint(python, tmp_path):
    for replicates in (2, 3):
        options = ("--python-only", "--replicates", replicates, "--workers", 2, "--out", "out")
        python("-m", "harness", "simulate", TESTS / "harness/study/small.toml", *options)
    assert json.loads((tmp_path / "out/results.json").read_bytes())["study"]["replicates"] == 3


def test_a_recording_stands_in_for_r(python):
    assert "Conforms" in python("-m", "harness", "validate", "--recording", RECORDING, "--estimator", "ogk")


def test_a_candidate_is_tested_in_a_process_of_its_own(python):
    test = "from harness.testing import *; assert_conforms({!r}, data_sets=['heart'], recording={!r})"
    python("-c", test.format("port:fit", str(RECORDING)))
    assert "exit status 7" in python("-c", test.format("port:crash", str(RECORDING)), status=1)


@pytest.mark.parametrize("command", ["compare data.csv", "validate --estimator ogk", "doctor", "doctor --r-home ."])
def test_a_live_r_says_what_it_needs(python, command):
    assert "A live R needs Linux or macOS" in python("-m", "harness", *command.split(), status=3)
