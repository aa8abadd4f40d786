"""`validate` catches each planted fault. Slow, so only `tox -e faults` runs it.

Cases are judged one by one, so a fault that the named cases show also fails the whole suite.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from faults import FAULTS

ROOT = Path(__file__).parents[1]


def validate(folder, *arguments):
    """Run `validate` with the copy of py_estimators that is in `folder`."""
    command = [sys.executable, "-m", "harness", "validate", "--workers=1", "--out=out", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    """Each fault has its own copy, since one in a kernel overwrites the compiled code."""
    shutil.copytree(ROOT / "py_estimators", tmp_path / "py_estimators", ignore=shutil.ignore_patterns("*.pyc"))
    yield tmp_path
    shutil.rmtree(tmp_path / "py_estimators")


@pytest.mark.parametrize("estimator", sorted({fault.estimator for fault in FAULTS.values()}))
def test_the_copy_without_a_fault_conforms(folder, estimator):
    cases = {f"--case={fault.cases}" for fault in FAULTS.values() if fault.estimator == estimator}
    done = validate(folder, f"--estimator={estimator}", *cases)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", FAULTS)
def test_validate_catches_the_fault(folder, name):
    fault = FAULTS[name]
    path = folder / "py_estimators" / fault.file
    path.write_text(path.read_text(encoding="utf-8").replace(fault.right, fault.wrong), encoding="utf-8")
    done = validate(folder, f"--estimator={fault.estimator}", f"--case={fault.cases}")
    assert done.returncode == 1, done.stdout + done.stderr
    # An edit that merely crashes would give errors, and show nothing about the comparison.
    assert json.loads((folder / "out/results.json").read_bytes())["summary"]["mismatch"], done.stdout
