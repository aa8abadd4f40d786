"""`validate` catches each planted fault. Slow, so only `tox -e faults` runs it.

Cases are judged one by one, so a fault that the named cases show also fails the whole suite.
"""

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
    shutil.rmtree(folder / "out", ignore_errors=True)
    command = [sys.executable, "-m", "harness", "validate", "--workers=1", "--out=out", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)]), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    shutil.copytree(ROOT / "py_estimators", folder / "py_estimators", ignore=shutil.ignore_patterns("*.pyc"))
    return folder


def test_the_copy_without_a_fault_conforms(folder):
    estimators = {f"--estimator={fault.estimator}" for fault in FAULTS.values()}
    done = validate(folder, *estimators, *{f"--case={fault.cases}" for fault in FAULTS.values()})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", FAULTS)
def test_validate_catches_the_fault(folder, name):
    fault = FAULTS[name]
    path = folder / "py_estimators" / fault.file
    right = path.read_text(encoding="utf-8")
    try:
        path.write_text(right.replace(fault.right, fault.wrong), encoding="utf-8")
        done = validate(folder, f"--estimator={fault.estimator}", f"--case={fault.cases}")
    finally:
        path.write_text(right, encoding="utf-8")
    assert done.returncode == 1, done.stdout + done.stderr
