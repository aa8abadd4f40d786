"""The tolerance, the known difference and the confirmations of the S, MM and MVE specs excuse no planted fault."""

import dataclasses

import numpy as np
import pytest

import py_estimators
from harness.judging.judge import judge
from harness.methods import method_named
from harness.model.case import Dataset
from harness.model.outcome import Outcome
from harness.model.samples import Samples
from harness.model.trial import Trial
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours
from py_estimators.covariance import set_aside

NAMES = ("s_estimate", "mm_estimate", "mve", "cov_rob")


@pytest.fixture(scope="module")
def samples(r):
    return Samples(r)


@pytest.fixture
def plant(monkeypatch):
    """Makes our function ignore some of the options that it is given, and take these."""

    def planted(name, **options):
        function = getattr(py_estimators, name)
        monkeypatch.setattr(
            type(method_named(name)),
            "fit",
            lambda _, X, seed, given: function(X, **method_named(name).keywords(seed, given) | options),
        )

    return planted


def verdict(name, data, options=None):
    return judge(method_named(name).case(data, options), Ours(), LiveR())


def worst(trial):
    return max(difference.error for difference in trial.differences)


def test_the_s_tolerance_is_owed_to_r_stopping_short(samples):
    case = method_named("s_estimate").case(samples.contaminated(101, 3))
    trial = Trial.run(case, Ours(), LiveR())
    start = {name: trial.candidate_fields[name] for name in ("center", "covariance")}
    exact = trial.of(dataclasses.replace(trial.case_with(**{"from": start}), reference=case.method.plain))
    assert worst(exact) < 1e-10 < worst(trial) < trial.tolerance.value


@pytest.mark.parametrize(
    "name, fault", [("s_estimate", {"breakdown": 0.49999}), ("mm_estimate", {"efficiency": 0.95001})]
)
def test_a_slightly_wrong_constant_is_a_mismatch(samples, plant, name, fault):
    plant(name, **fault)
    assert verdict(name, samples.contaminated(101, 3)).verdict is Verdict.MISMATCH


@pytest.mark.parametrize("name", ["mve", "cov_rob"])
def test_ties_do_not_excuse_another_search(samples, plant, name):
    options = {"as_r": True}
    tied = (
        data
        for data in (*samples.classic, *samples.tied)
        if verdict(name, data, options).known_difference == "tied_rows"
    )
    data = next(tied)
    plant(name, nsamp=2)
    assert verdict(name, data, options).verdict is Verdict.MISMATCH


@pytest.mark.parametrize("name", NAMES)
def test_a_better_optimum_from_another_search_is_not_a_defect_of_r(samples, plant, name):
    data, options = samples.tables["heart"], {"nsamp": 5}
    assert verdict(name, data, options).passes
    plant(name, nsamp=500)
    judgement = verdict(name, data, options)
    assert judgement.candidate.fields["objective"] < judgement.reference.fields["objective"] - 0.01
    assert judgement.verdict is Verdict.MISMATCH


@pytest.mark.parametrize("name", NAMES)
def test_the_safeguard_is_confirmed_and_missed_when_it_is_gone(samples, plant, name):
    X = samples.gaussian(300, 20)
    X[:75] += 150
    case = method_named(name).case(Dataset("masked", X), {"nsamp": 20}, witness_of="masking")
    judgement = judge(case, Ours(), LiveR())
    assert judgement.verdict is Verdict.DEPARTURE and judgement.passes
    plant(name, as_r=True)
    assert judge(case, Ours(), LiveR()).verdict is Verdict.MISMATCH


@pytest.mark.parametrize("name", ["s_estimate", "mm_estimate", "mve"])
def test_a_fit_without_a_masking_group_is_confirmed_by_r_on_the_other_rows(samples, monkeypatch, name):
    X = samples.gaussian(200, 10)
    X[:80] = X[:80] / 10 + 10
    judgement = verdict(name, Dataset("a tight group", X))
    assert judgement.verdict is Verdict.DEPARTURE and judgement.passes
    assert judgement.candidate.fields["set_aside"].tolist() == list(range(80))
    monkeypatch.setattr(set_aside, "_raw_distances", lambda estimate, rows: np.full(len(rows), 1e3))
    assert verdict(name, Dataset("a tight group", X)).passes == (name == "s_estimate")  # which has no raw stage


def test_setting_aside_outliers_that_r_flags_is_a_mismatch(samples, monkeypatch):
    X = samples.gaussian(200, 3)
    X[:20] += 10
    monkeypatch.setattr(
        set_aside,
        "_unmasked_fit",
        lambda sample, fit, size_of: set_aside._with_rows_set_aside(
            fit(sample.part(sample.values[:, 0] < 5, np.arange(3))), sample
        ),
    )
    judgement = verdict("s_estimate", Dataset("a plain group", X))
    assert judgement.verdict is Verdict.MISMATCH and "no group of outliers that R accepts" in judgement.reason


@pytest.mark.parametrize("regular", [1, 15])
def test_setting_aside_regular_rows_with_a_true_group_is_a_mismatch(samples, monkeypatch, regular):
    X = samples.gaussian(200, 10)
    X[:60] = X[:60] / 10 + 10
    is_aside = np.arange(200) < 60
    is_aside[np.abs(X.sum(axis=1)).argsort()[:regular]] = True
    monkeypatch.setattr(
        set_aside,
        "_unmasked_fit",
        lambda sample, fit, size_of: (
            set_aside._with_rows_set_aside(fit(sample.part(~is_aside, np.arange(10))), sample)
            if len(sample.values) == 200
            else fit(sample)
        ),
    )
    judgement = verdict("s_estimate", Dataset("a tight group", X))
    assert judgement.verdict is Verdict.MISMATCH and "regular rows" in judgement.reason


def test_a_wrong_consistency_factor_is_a_mismatch(samples, monkeypatch):
    assert verdict("cov_rob", samples.contaminated(101, 3)).passes
    monkeypatch.setattr("py_estimators.covariance.cov_rob.OUTLIER_LEVEL", 0.97)
    assert verdict("cov_rob", samples.contaminated(101, 3)).verdict is Verdict.MISMATCH


@pytest.mark.parametrize("name, options", [("mve", {}), ("cov_rob", {}), ("cov_rob", {"method": "mcd"})])
def test_the_searches_in_plain_r_give_the_packages_answers(samples, name, options):
    case = method_named(name).case(samples.contaminated(101, 3), options | {"nsamp": 100, "as_r": True})
    package, plain = (
        LiveR().run(each).fields for each in (case, dataclasses.replace(case, reference=case.method.plain))
    )
    for field in ("subset", "objective", "covariance", "next_uniform"):
        np.testing.assert_allclose(plain[field], package[field], rtol=1e-10)


def test_where_r_fails_a_poor_solution_of_the_s_equations_is_not_confirmed(samples):
    data = samples.tables["heart"]
    fits = {seed: py_estimators.s_estimate(data.values, nsamp=1, seed=seed).scale for seed in range(1, 20)}
    case = method_named("s_estimate").case(data, {"nsamp": 1}, max(fits, key=fits.get))

    class FailingWithOneStart(LiveR):
        def run(self, case):
            is_failing = case.options["nsamp"] == 1 and case.reference.independent
            return Outcome(None, "refused", "singular") if is_failing else super().run(case)

    assert not judge(case, Ours(), FailingWithOneStart()).passes
    assert judge(dataclasses.replace(case, seed=min(fits, key=fits.get)), Ours(), FailingWithOneStart()).passes
