"""The plain R behind the estimates with smooth weights is rrcov's, and excuses no planted fault."""

import dataclasses

import numpy as np
import pytest

from harness.judging.judge import judge
from harness.methods import method_named
from harness.methods.weighted import ROUNDED_STARTS
from harness.model.samples import Samples
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours


@pytest.fixture(scope="module")
def samples(r):
    return Samples(r)


@pytest.mark.parametrize("name", ["stahel_donoho", "m_estimate", "bisquare", "rocke"])
@pytest.mark.parametrize("table", ["hbk", "coleman"])
def test_plain_r_gives_the_packages_answers(samples, name, table):
    case = method_named(name).case(samples.tables[table])
    package, plain = (
        LiveR().run(each).fields for each in (case, dataclasses.replace(case, reference=case.method.plain))
    )
    for field in ("center", "distances", "next_uniform"):
        np.testing.assert_allclose(plain[field], package[field], rtol=1e-7)


def test_ties_do_not_excuse_another_start(samples, monkeypatch):
    method = method_named("bisquare")
    (case,) = (method.case(data) for data in samples.tied if data.name == "tied/five-levels/700x3")
    monkeypatch.setattr(type(method), "known_differences", (ROUNDED_STARTS,))
    assert judge(case, Ours(), LiveR()).known_difference == "rounded_starts"
    monkeypatch.setattr(type(method), "python_options", lambda *_: {"method": "bisquare", "nsamp": 2})
    assert judge(case, Ours(), LiveR()).verdict is Verdict.MISMATCH


def test_a_slightly_wrong_constant_of_the_m_estimate_is_a_mismatch(samples, monkeypatch):
    method = method_named("m_estimate")
    monkeypatch.setattr(type(method), "python_options", lambda *_: {"breakdown": 0.44999})
    assert judge(method.case(samples.contaminated(101, 3)), Ours(), LiveR()).verdict is Verdict.MISMATCH
