import subprocess
import sys

import pytest

from r_bridge import session


@pytest.fixture(scope="session")
def r():
    """The managed R. A test that needs it fails, and is not skipped, when it cannot be had."""
    return session()


@pytest.fixture(scope="session")
def robconform():
    def run(*arguments, cwd=None):
        command = [sys.executable, "-m", "harness", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)

    return run
