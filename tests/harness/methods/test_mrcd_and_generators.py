"""The specs of the MRCD and of the generators pass what is right, and excuse no planted fault."""

import numpy as np
import pytest

from harness.judging.judge import judge
from harness.methods import all_methods
from harness.model.case import Dataset
from harness.model.samples import Samples
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours
from py_estimators import RRandom
from py_estimators.core import random
from py_estimators.covariance.mrcd import estimator, frame

MRCD, GENERATORS = all_methods()["mrcd"], all_methods()["rrandom"]


def wide_case(**options):
    X = RRandom(3).rnorm((24, 40))
    X[:3] += 8 * RRandom(4).rnorm((3, 40))
    return MRCD.case(Dataset("wide", X), options)


def verdict(case):
    return judge(case, Ours(is_thorough=True), LiveR()).verdict


def test_every_generator_matches(r):
    assert {verdict(case) for case in GENERATORS.own_cases(Samples(r))} == {Verdict.MATCH}


def test_right_draws_that_leave_the_stream_elsewhere_are_a_mismatch(r, monkeypatch):
    rnorm = RRandom.rnorm
    monkeypatch.setattr(random.RRandom, "rnorm", lambda rng, n, *more: rnorm(rng, n + 1, *more)[:n])
    case = next(case for case in GENERATORS.own_cases(Samples(r)) if case.reference.name == "rnorm")
    assert verdict(case) is Verdict.MISMATCH


def test_wide_data_differ_by_their_starts_and_their_flags():
    assert verdict(wide_case(as_r=True)) is Verdict.KNOWN_DIFFERENCE
    assert verdict(wide_case()) is Verdict.DEPARTURE


@pytest.mark.parametrize("as_r", [False, True])
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("starting_subsets", lambda right: lambda data, h, target: [np.arange(data.n) < h]),
        ("consistency_factor", lambda right: lambda p, share: right(p, share) * 1.0001),
        ("choose_rho", lambda right: lambda *given: (right(*given)[0] * 1.0001, right(*given)[1])),
        ("deleted_distances", lambda right: lambda *given: right(*given) * 1.0001),
    ],
)
def test_a_fault_on_wide_data_is_not_excused(monkeypatch, name, fault, as_r):
    monkeypatch.setattr(estimator, name, fault(getattr(estimator, name)))
    assert verdict(wide_case(as_r=as_r)) is Verdict.MISMATCH


@pytest.mark.parametrize("cutoff", [lambda deleted, p: 1e3, lambda deleted, p: estimator.chi2_quantile(p)])
def test_another_cutoff_is_not_excused(monkeypatch, cutoff):
    monkeypatch.setattr(estimator, "outlier_cutoff", cutoff)
    monkeypatch.setattr(estimator, "_tested", getattr)  # which passes that cut-off on
    assert verdict(wide_case()) is Verdict.MISMATCH


def test_another_cutoff_for_screening_is_not_excused(monkeypatch):
    case = MRCD.case(Dataset("few-rows", RRandom(3).rnorm((40, 8))))
    assert verdict(case) is Verdict.DEPARTURE
    monkeypatch.setattr(estimator, "outlier_cutoff", lambda deleted, p: 1e3)
    assert verdict(case) is Verdict.MISMATCH


@pytest.mark.parametrize("factor", [100, 1.001])
def test_a_wrong_scale_for_a_tied_column_is_a_mismatch(monkeypatch, factor):
    X = RRandom(5).rnorm((60, 3))
    X[:, 0] = np.arange(60) % 3  # its Qn is zero, though no value fills half of the rows
    case = MRCD.case(Dataset("tied", X))
    assert verdict(case) is Verdict.DEPARTURE
    right = frame._scales_despite_ties
    monkeypatch.setattr(frame, "_scales_despite_ties", lambda deviations: right(deviations) * factor)
    assert verdict(case) is Verdict.MISMATCH


@pytest.mark.parametrize("varying", [1, 3])
def test_where_r_has_no_starts_a_poor_subset_of_ours_is_not_confirmed(monkeypatch, varying):
    X = np.column_stack([RRandom(5).rnorm((60, varying)), np.ones(60)])
    X[:15, :varying] += 50
    case = MRCD.case(Dataset("with a constant", X))
    assert judge(case, Ours(), LiveR()).passes
    monkeypatch.setattr(estimator, "first_of_least", lambda outcomes: np.arange(60) < 30)
    assert not judge(case, Ours(), LiveR()).passes
