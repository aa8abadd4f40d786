import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from harness.judging.causes import write_scripts
from harness.judging.judge import judge
from harness.methods import make_case
from harness.model.case import Dataset
from harness.peers import min_cov_det
from harness.sides import Candidate, LiveR, Ours
from r_bridge import RChoice

DATA = Dataset("sample", np.random.default_rng(0).standard_t(3, size=(40, 2)))


def prints(command, folder, value):
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return np.isclose([float(number) for number in re.findall(r"-?\d+\.\d+", output)], value, 1e-12, 0).any()


@pytest.mark.parametrize(
    ("reference", "options", "candidate"),
    [
        ("covMcd", {}, Candidate(min_cov_det)),
        ("PcaCov", {"k": 1, "estimator": "olive_hawkins", "estimator_options": {"n_steps": 2}}, Ours()),
    ],
)
def test_each_script_prints_its_sides_answer(tmp_path, reference, options, candidate):
    case = replace(make_case(reference, DATA, options, seed=5), id='odd\nstop("id")')
    judgement = judge(case, candidate, LiveR())
    write_scripts(tmp_path, case, judgement.record(case), candidate)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "data.csv", delimiter=","), DATA.values)
    assert prints([sys.executable, "show.py"], tmp_path, judgement.candidate.fields["center"][0])
    assert prints(
        [RChoice().prepare() / "bin" / "Rscript", "--vanilla", "show.R"],
        tmp_path,
        judgement.reference.fields["center"][0],
    )


def test_no_script_imports_a_lambda(tmp_path):
    (tmp_path / "show.py").write_text("# from an earlier run")
    case, candidate = make_case("covMcd", DATA), Candidate(lambda X, seed: min_cov_det(X, seed))
    write_scripts(tmp_path, case, judge(case, candidate, LiveR()).record(case), candidate)
    assert [path.name for path in tmp_path.glob("show.*")] == ["show.R"]
