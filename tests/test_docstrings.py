"""Every public name has a docstring, every public function an example, and the examples give what they show."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import py_estimators

ROOT = Path(__file__).parents[1]
SOURCES = [path for package in ("py_estimators", "r_bridge", "harness") for path in (ROOT / package).rglob("*.py")]
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts) for path in SOURCES if b">>> " in path.read_bytes()
)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_of_a_module_run(name):
    outcome = doctest.testmod(importlib.import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("name", py_estimators.__all__)
def test_a_public_name_is_documented(name):
    public = getattr(py_estimators, name)
    assert public.__doc__
    if inspect.isfunction(public) and inspect.signature(public).parameters:
        assert "Parameters\n" in public.__doc__
        assert ">>> " in public.__doc__
