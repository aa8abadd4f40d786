"""After `doctor --compile`, a fit has nothing left to compile."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import importlib, json, pkgutil, warnings
import numpy as np, pandas as pd
import py_estimators as pe
from py_estimators import kernels, precompile

for module in pkgutil.walk_packages(kernels.__path__, "py_estimators.kernels."):
    importlib.import_module(module.name)
prepared = set().union(*map(precompile.exercise, pe.__all__))
unreached = [kernel.__name__ for kernel in precompile.loaded_kernels() if not kernel.signatures]

warnings.simplefilter("ignore")
X = np.random.default_rng(1).normal(size=(700, 6))
with_gaps = np.where(X > 3, np.nan, X)
for data in (X[:, ::2], np.asfortranarray(X), pd.DataFrame(X), with_gaps, (X * 9).astype(int), X.astype("f4")):
    for fit in (pe.mcd, pe.ogk, pe.mrcd, pe.olive_hawkins, pe.mve, pe.s_estimate, pe.pearson):
        fit(data).mahalanobis(data)
    for fit in (pe.pca, pe.robpca, pe.classical_pca, pe.spherical_pca, pe.pursuit_pca):
        fit(data, k=2).project(data)
unprepared = sorted(precompile.exercise("mad") - prepared)
print(json.dumps({"unreached": unreached, "unprepared": unprepared}))
"""


@pytest.fixture(scope="module")
def outcome():
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT]))


def test_every_kernel_is_reached(outcome):
    assert outcome["unreached"] == [], "Give a public function an example, or a documented choice, that reaches them."


def test_other_kinds_of_input_need_no_other_code(outcome):
    assert outcome["unprepared"] == []


def test_doctor_compiles_without_r(robconform, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBCONFORM_CACHE", str(tmp_path))
    run = robconform("doctor", "--compile")
    assert run.returncode == 0, run.stderr
    assert "kernels are compiled" in run.stdout
    assert not list(tmp_path.iterdir())
