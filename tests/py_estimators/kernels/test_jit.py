"""The kernels compile without a place to cache them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import py_estimators

SCRIPT = """
import json, numpy as np
from py_estimators import mcd
print(json.dumps(mcd(np.random.default_rng(0).standard_t(3, (9000, 6))).covariance.tolist()))
"""


def assert_same_fit_elsewhere(cwd, **variables):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=cwd, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    expected = py_estimators.mcd(np.random.default_rng(0).standard_t(3, (9000, 6))).covariance
    np.testing.assert_allclose(json.loads(done.stdout), expected, rtol=0, atol=1e-12)


def test_an_install_with_nowhere_to_cache_still_fits(tmp_path):
    package = Path(py_estimators.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = tmp_path / package.name / "kernels" / "__pycache__"
    blocked.touch()  # a file where a folder is needed stops even root
    assert_same_fit_elsewhere(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert not list(tmp_path.rglob("*.nbc"))
