from functools import partial

import pytest

import py_estimators
from harness.judging.judge import judge
from harness.methods import method_named
from harness.sides import LiveR, Ours
from py_estimators import varimax


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (varimax, "departure"),
        (partial(varimax, as_r=True), "mismatch"),
        (lambda loadings: varimax(loadings)[:, ::-1], "mismatch"),
        (lambda loadings: varimax(loadings) @ [[1, 1e-6], [-1e-6, 1]], "mismatch"),
    ],
    ids=["finished", "stalled as in R", "columns exchanged", "turned a little"],
)
def test_where_rs_varimax_stalls_only_the_optimum_passes(samples, monkeypatch, function, verdict):
    (case,) = (case for case in method_named("varimax").own_cases(samples) if case.witness_of)
    monkeypatch.setattr(py_estimators, "varimax", function)
    assert judge(case, Ours(), LiveR()).verdict == verdict
