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
from py_estimators.covariance import fit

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


@pytest.mark.parametrize("name", ["mcd", "ogk", "s_estimate", "mm_estimate", "mve", "mrcd", "robpca"])
def test_a_fit_without_a_masking_group_is_confirmed_by_r_on_the_other_rows(samples, name):
    X = samples.gaussian(200, 10)
    X[:84] = X[:84] / 10 + 4
    judgement = verdict(name, Dataset("a tight group", X))
    assert judgement.verdict is Verdict.DEPARTURE and judgement.passes
    assert judgement.candidate.fields["set_aside"].tolist() == list(range(84))


def set_aside(monkeypatch, rows):
    """Makes the safeguard set these of 200 rows aside."""
    is_aside = np.isin(np.arange(200), rows)
    monkeypatch.setattr(fit, "masked_group", lambda data, *_: (is_aside if data.n == 200 else None, ()))


def test_setting_aside_outliers_that_r_flags_is_a_mismatch(samples, monkeypatch):
    X = samples.gaussian(200, 3)
    X[:20] += 10
    set_aside(monkeypatch, range(20))
    judgement = verdict("s_estimate", Dataset("a plain group", X))
    assert judgement.verdict is Verdict.MISMATCH and "R flags anyway" in judgement.reason


@pytest.mark.parametrize("regular", [1, 15])
def test_setting_aside_regular_rows_with_a_true_group_is_a_mismatch(samples, monkeypatch, regular):
    X = samples.gaussian(200, 10)
    X[:60] = X[:60] / 10 + 10
    set_aside(monkeypatch, [*range(60), *np.abs(X.sum(axis=1)).argsort()[:regular]])
    judgement = verdict("s_estimate", Dataset("a tight group", X))
    assert judgement.verdict is Verdict.MISMATCH and "among the other rows" in judgement.reason


@pytest.mark.parametrize("skew", [0.0, 0.8])
def test_setting_aside_the_tail_of_one_population_is_a_mismatch(samples, monkeypatch, skew):
    X = samples.gaussian(200, 3)
    X[:, 0] = np.exp(skew * X[:, 0]) if skew else X[:, 0]
    set_aside(monkeypatch, X[:, 0].argsort()[-50:])
    assert verdict("mm_estimate", Dataset("one population", X)).verdict is Verdict.MISMATCH


def test_leaving_out_a_column_that_is_not_tied_is_a_mismatch(samples, monkeypatch):
    X = samples.gaussian(200, 3)
    X[:120, 0], X[:60, 1] = 0, 0
    assert verdict("mcd", Dataset("one tied column", X)).verdict is Verdict.DEPARTURE
    ties_in = fit.ties_in
    monkeypatch.setattr(fit, "ties_in", lambda data, columns: ties_in(data, np.arange(2)))
    judgement = verdict("mcd", Dataset("one tied column", X))
    assert judgement.verdict is Verdict.MISMATCH and "column 1 as tied" in judgement.reason


@pytest.mark.parametrize("factor", [0.1, 20])
def test_another_limit_for_wild_values_is_a_mismatch(samples, monkeypatch, factor):
    X = np.column_stack([samples.gaussian(200, 2), np.arange(200) % 4 == 0])
    X[:2, 2] = 9, 11
    assert verdict("mcd", Dataset("a dummy", X)).verdict is Verdict.DEPARTURE
    monkeypatch.setattr("py_estimators.core.left_out.WILD", 10 * factor)
    assert verdict("mcd", Dataset("a dummy", X)).verdict is Verdict.MISMATCH


def test_rounded_shares_are_confirmed_unless_rounding_counts_as_a_violation(monkeypatch):
    shares = Dataset("shares", (100 * np.random.default_rng(0).dirichlet([9] * 4, 150)).round(1))
    assert verdict("mcd", shares).verdict is Verdict.DEPARTURE
    assert verdict("pca", shares, {"k": 3}).verdict is Verdict.DEPARTURE
    monkeypatch.setattr(fit, "within_rounding", lambda plane, values: plane)
    monkeypatch.setattr(fit, "admitting_minorities", lambda plane, *_: plane)
    assert verdict("mcd", shares).verdict is Verdict.MISMATCH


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
