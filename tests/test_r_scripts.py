"""The manual's simulation prints the same in R and in Python."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from r_bridge import RChoice

PAGE = (Path(__file__).parents[1] / "docs" / "r-scripts.md").read_text(encoding="utf-8")


def printed_by(language, command, folder):
    source = re.search(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]
    (folder / "simulation").write_text(source, encoding="utf-8")
    done = subprocess.run([*command, "simulation"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return np.loadtxt(done.stdout.splitlines())


def test_every_round_agrees(tmp_path):
    in_r = printed_by("r", [RChoice().prepare() / "bin" / "Rscript", "--vanilla"], tmp_path)
    in_python = printed_by("python", [sys.executable], tmp_path)
    assert in_r.shape == (100, 8)
    assert {(round % 2, n) for round, n in in_r[:, :2]} == {(0, 80), (1, 80), (0, 700), (1, 700)}
    np.testing.assert_allclose(in_python, in_r, rtol=0, atol=1.5e-8)  # one unit in the last printed place
