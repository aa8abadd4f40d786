import subprocess

import numpy as np
import pytest

from py_estimators import set_threads
from r_bridge import RChoice


@pytest.fixture
def in_r(tmp_path):
    """Gives the numbers of an R expression, for what no adapter returns. Arrays are there by name, as matrices."""

    def numbers(expression, **arrays):
        lines = []
        for name, array in arrays.items():
            np.asarray(array, float).T.tofile(tmp_path / name)
            lines.append(f"{name} <- matrix(readBin('{name}', 'double', {np.size(array)}), {len(array)})")
        lines.append(f"writeBin(as.double(unlist({{{expression}}})), 'answer')")
        (tmp_path / "script.R").write_text("\n".join(lines))
        subprocess.run([RChoice().prepare() / "bin" / "Rscript", "--vanilla", "script.R"], cwd=tmp_path, check=True)
        return np.fromfile(tmp_path / "answer")

    return numbers


@pytest.fixture
def one_thread():
    set_threads(1)
    yield
    set_threads(None)
