import tomllib
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def small_file():
    """A study file of format version 1. It is frozen, with checkpoint-v1.sqlite, which holds its results."""
    return Path(__file__).with_name("small.toml")


@pytest.fixture
def small(small_file):
    return tomllib.loads(small_file.read_text())
