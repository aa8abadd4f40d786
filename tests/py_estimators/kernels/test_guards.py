"""At each vector width, every kernel stays inside its buffers and gives the same answer.

The first run compiles every kernel for each width. Later runs find them in the cache.
"""

import functools
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding

from py_estimators.kernels.jit import Kernel
from py_estimators.kernels.transforms import standardize

SCRIPT = Path(__file__).with_name("guarded_fits.py")
PROCESSORS = {"this one": {}, "plain": {"NUMBA_CPU_NAME": "generic"}}
if binding.get_host_cpu_features().get("avx512f"):  # without it, this one has no other width than AVX2's
    PROCESSORS["AVX2"] = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


@functools.cache
def run_on(processor):
    return json.loads(subprocess.check_output([sys.executable, SCRIPT], env=os.environ | PROCESSORS[processor]))


@pytest.mark.parametrize(
    "processor", [pytest.param(name, marks=pytest.mark.widths if PROCESSORS[name] else ()) for name in PROCESSORS]
)
def test_what_lies_past_a_buffer_is_never_changed_or_used(processor):
    one_filling, another = run_on(processor)["results"]
    assert one_filling == another
    for result, expected in zip(one_filling, run_on("this one")["results"][0], strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-10)


def test_every_kernel_is_reached():
    assert run_on("this one")["unreached"] == [], f"Add a call that reaches them to {SCRIPT.name}."


def test_a_write_past_a_buffer_is_noticed(monkeypatch):
    monkeypatch.setattr(Kernel, "__call__", runpy.run_path(str(SCRIPT))["guarded_call"](0xFF, set()))
    with pytest.raises(AssertionError, match="standardize wrote outside"):
        standardize(np.zeros((1, 3)), 3, np.zeros(1), np.ones(1))  # a row without the padding that it needs
