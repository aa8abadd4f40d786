from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.covariance import EmpiricalCovariance, MinCovDet

from harness.judging.judge import judge
from harness.methods import make_case
from harness.model.case import Dataset, Twin
from harness.model.fields import to_fields
from harness.model.outcome import Outcome
from harness.sides import Candidate, LiveR, Ours
from py_estimators import mcd
from r_bridge import RChoice

R, OLD_R = LiveR(), LiveR(RChoice(robustbase="0.95"))


@pytest.fixture(scope="module")
def case(samples):
    return make_case("covMcd", samples.contaminated(101, 3), seed=5)


def classical(X, seed):
    return {"center": X.mean(axis=0), "covariance": np.cov(X.T)}


def refusing(X, seed):
    raise ValueError("no")


def changed_covariance(change):
    def candidate(X, seed):
        fields = to_fields(mcd(X, seed=seed))
        return fields | {"covariance": change(fields["covariance"].copy(), fields)}

    return candidate


def in_one_entry(value):
    def change(covariance, _):
        covariance[1, 1] *= value
        return covariance

    return changed_covariance(change)


FAULTS = {
    "wrong divisor": (changed_covariance(lambda S, f: S * (1 - 1 / f["weights"].sum())), "covariance"),
    "missing factor": (changed_covariance(lambda S, f: S / f["consistency"]), "covariance"),
    "h off by one": (lambda X, seed: mcd(X, seed=seed, alpha=0.511), "h"),
    "1e-8 in one entry": (in_one_entry(1 + 1e-8), "covariance"),
    "a NaN": (in_one_entry(np.nan), "covariance"),
    "a wrong shape": (changed_covariance(lambda S, f: S[0]), "covariance"),
}


def test_no_fault_is_a_match(case):
    assert judge(case, Candidate(in_one_entry(1)), R).verdict == "match"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_a_mismatch(case, fault):
    candidate, stage = FAULTS[fault]
    judgement = judge(case, Candidate(candidate), R)
    assert judgement.verdict == "mismatch"
    assert judgement.record(case).failing[0] == stage


class OursWithAFault(Ours):
    """Entitled to the known differences, which must still not excuse it."""

    def run(self, case):
        outcome = super().run(case)
        name = "eigenvalues" if case.method.name == "pca" else "covariance"
        return replace(outcome, fields=outcome.fields | {name: outcome.fields[name] * (1 + 1e-8)})


def test_known_differences_do_not_hide_a_fault_on_tied_data(samples):
    cases = [make_case("covMcd", data) for data in samples.tied if "/60x3" in data.name]
    assert {judge(case, OursWithAFault(), R).verdict for case in cases} == {"mismatch"}


def test_a_known_difference_that_no_longer_shows_fails(case):
    judgement = judge(replace(case, witness_of="wild_small_sample_factor"), Ours(), R)
    assert (judgement.verdict, "no longer shows" in judgement.reason) == ("mismatch", True)


def test_a_defect_of_r_excuses_only_a_right_answer(case):
    twin = Twin("rescaling rescales", case.data, 1e-8)
    tiny = replace(case, data=Dataset("tiny", case.data.values * 1e-8), twin=twin)
    assert judge(tiny, Ours(), R).verdict == "reference_defect"
    assert judge(tiny, Candidate(in_one_entry(1.001)), R).verdict == "mismatch"
    assert judge(tiny, Candidate(lambda X, seed: 1 / 0), R).verdict == "error"


@dataclass(frozen=True)
class Changed(Ours):
    """Our answer with one field changed, or left out if there is no `change`."""

    field: str = ""
    change: Callable | None = None
    applies: Callable = lambda case: True

    def run(self, case):
        outcome = super().run(case)
        if self.field not in outcome.fields or not self.applies(case):
            return outcome
        fields = dict(outcome.fields)
        value = fields.pop(self.field)
        return replace(outcome, fields=fields | ({self.field: self.change(value)} if self.change else {}))


def slightly(value):
    return value * 1.001


def in_the_last_row(flags):
    return np.append(flags[:-1], not flags[-1])


def test_our_answer_must_have_every_field_of_rs(case):
    judgement = judge(case, Changed(field="distances"), R)
    assert (judgement.verdict, "lacks distances" in judgement.reason) == ("mismatch", True)


def test_the_plain_r_olive_hawkins_checks_the_raw_distances(case):
    assert judge(make_case("olive_hawkins", case.data), Changed("raw_distances", slightly), R).verdict == "mismatch"


def test_an_answer_with_too_few_rows_for_rs_factors_is_confirmed(samples):
    few_rows = make_case("covMcd", Dataset("few", samples.gaussian(9, 5)))  # R's variances are negative
    judgement = judge(few_rows, Ours(), R)
    assert (judgement.verdict, judgement.passes) == ("reference_defect", True)
    faults = [Changed(name, slightly) for name in ("center", "covariance", "correlation", "distances", "objective")]
    faults += [Changed(name, in_the_last_row) for name in ("used", "weights")]
    faults += [Changed("distances", lambda distances: distances[1:])]
    assert [judge(few_rows, fault, R).verdict for fault in faults] == ["mismatch"] * len(faults)


def test_an_answer_that_nothing_confirms_is_no_pass(case):
    class Broken(LiveR):
        def run(self, case):
            return Outcome(None, "refused", "no")

    judgement = judge(case, Ours(), Broken())
    assert (judgement.verdict, judgement.unconfirmed, judgement.passes) == ("not_run", True, False)


def test_a_derived_twin_confirms_or_refutes_an_answer_where_r_is_broken(case):
    tiny = replace(case, data=Dataset("tiny", case.data.values * 1e-8))
    judgement = judge(tiny, Ours(), R)
    assert (judgement.verdict, judgement.unconfirmed) == ("reference_defect", False)
    assert judge(tiny, Candidate(classical), R).verdict == "mismatch"
    for name in ("objective", "raw_distances", "raw_consistency"):
        only_when_tiny = Changed(name, slightly, lambda case: case.data.name == "tiny")
        assert judge(tiny, only_when_tiny, R).verdict == "mismatch"


def test_rs_exact_fit_is_reproduced_and_excuses_no_fault(samples):
    possum = make_case("covMcd", samples.tables["possum.mat"], {"as_r": True})
    assert judge(possum, Ours(), R).verdict == "match"
    faults = {"raw_covariance": slightly, "outliers": in_the_last_row, "normals": lambda normals: normals[:, ::-1]}
    assert {judge(possum, Changed(*fault), R).verdict for fault in faults.items()} == {"mismatch"}


@pytest.mark.parametrize("estimator", ["mcd", "ogk", "olive_hawkins", "s_estimate", "mm_estimate", "mve", "cov_rob"])
def test_as_r_reaches_the_estimator_inside_a_pca(samples, estimator):
    options = {"k": 2, "estimator": estimator, "estimator_options": {"as_r": True}}
    assert judge(make_case("PcaCov", samples.contaminated(101, 3), options), Ours(), R).verdict == "match"


class WithoutASearch(Ours):
    """An MCD that takes C-steps from the first rows."""

    def run(self, case):
        if "subset" in case.options:
            return super().run(case)
        h = super().run(case).fields["h"]
        return super().run(replace(case, options=case.options | {"start": list(range(h))}))


def test_another_optimum_must_follow_from_its_own_subset_and_be_as_good_as_rs(samples):
    cases = (
        make_case("covMcd", data) for data in samples.tied if "five-levels/200" in data.name or "60x3" in data.name
    )
    tied = next(case for case in cases if judge(case, Ours(), R).known_difference == "other_optimum_on_ties")
    after_a_search = Changed("raw_covariance", slightly, lambda case: "subset" not in case.options)
    assert judge(tied, after_a_search, R).verdict == "mismatch"
    assert judge(tied, WithoutASearch(), R).verdict == "mismatch"


def test_one_tie_excuses_no_other_subset(samples):
    class OtherSeed(Ours):
        def run(self, case):
            return super().run(replace(case, seed=case.seed + 1))

    X = samples.gaussian(200, 6)
    X[1, 0] = X[0, 0]
    one_tie = make_case("covMcd", Dataset("one tie", X))
    verdicts = [judge(one_tie, side, R).verdict for side in (Ours(), WithoutASearch(), OtherSeed())]
    assert verdicts == ["match", "mismatch", "mismatch"]


def with_cell(X, value):
    X = X.copy()
    X[20, 0] = value
    return X


@pytest.mark.parametrize(
    ("reference", "change", "options", "verdict"),
    [
        ("covMcd", lambda X: X[:, :1], {"nsamp": "deterministic"}, "reference_defect"),
        ("covMcd", lambda X: with_cell(X[:, :1], -1e8), {}, "reference_defect"),
        ("covMcd", lambda X: with_cell(X, 1e300), {}, "reference_defect"),  # R hangs
        ("PcaCov", lambda X: X * 1e-8, {"k": 2}, "reference_defect"),
        ("PcaCov", lambda X: X[-5:], {"k": 2}, "known_difference"),  # R's small-sample factor is 350
        (
            "covMcd",
            lambda X: np.column_stack([np.arange(len(X)) < 54, X]),
            {"nsamp": "deterministic", "reweight": False},
            "departure",
        ),
    ],
)
def test_data_without_a_twin_get_their_cause_which_excuses_no_fault(case, reference, change, options, verdict):
    own = make_case(reference, Dataset("own", change(case.data.values)), options, time_limit=2)
    judgement = judge(own, Ours(), R)
    assert (judgement.verdict, judgement.passes) == (verdict, True)
    assert judge(own, OursWithAFault(), R).verdict in ("mismatch", "error")


def test_a_sign_is_excused_only_where_it_is_arbitrary(samples):
    class Flipped(Ours):
        def run(self, case):
            outcome = R.run(case)
            if case.method.name != "pca":
                return outcome
            flipped = {name: outcome.fields[name] * [1, -1] for name in ("components", "loadings", "scores")}
            return replace(outcome, fields=outcome.fields | flipped)

    data = samples.contaminated(101, 2)
    assert judge(make_case("PcaCov", data, {"standardize": True}), Flipped(), R).known_difference == "arbitrary_sign"
    assert judge(make_case("PcaCov", data), Flipped(), R).verdict == "mismatch"


def test_a_slow_r_is_not_called_defective(samples):
    slow = make_case("covMcd", samples.contaminated(500, 20), time_limit=0.01)
    assert judge(slow, Candidate(classical), R).verdict == "error"


def test_a_candidate_must_give_the_main_result(case):
    fit = mcd(case.data.values, seed=case.seed)
    for result in ({"h": fit.h}, {}, SimpleNamespace(center=fit.center, cov=np.eye(3))):
        judgement = judge(case, Candidate(lambda X, seed, result=result: result), R)
        assert (judgement.verdict, "covariance, the main result" in judgement.reason) == ("mismatch", True)


def test_a_refusal_is_right_only_where_r_has_no_answer_in_any_units(case):
    mixed_units = make_case("rmba", Dataset("mixed", case.data.values * [1e-6, 1, 1e9]))
    tiny = make_case("CovOgk", Dataset("tiny", case.data.values * 1e-150))
    square = make_case("covMcd", Dataset("square", case.data.values[:3]))
    assert [R.run(each).failure for each in (mixed_units, tiny, square)] == ["refused"] * 3
    judgements = [judge(each, Candidate(refusing, ["variant"]), R) for each in (case, mixed_units, tiny, square)]
    assert [each.verdict for each in judgements] == ["mismatch", "mismatch", "mismatch", "both_refuse"]
    assert not judgements[-1].passes and "R stops" in judgements[-1].reason and "no" in judgements[-1].reason


def test_a_field_of_rs_that_the_spec_lacks_is_an_error(case):
    class WithMore(LiveR):
        def run(self, case):
            outcome = super().run(case)
            return replace(outcome, fields=outcome.fields | {"rho": 0.1})

    judgement = judge(case, Ours(), WithMore())
    assert (judgement.verdict, "rho" in judgement.reason) == ("error", True)


def test_nothing_to_compare_is_never_a_pass(case):
    assert judge(case, Candidate(lambda X, seed: {"centre": X[0]}), R).verdict == "error"
    assert judge(replace(case, options={"alpha": 0.75}), Candidate(lambda X, seed: mcd(X)), R).verdict == "not_run"


@pytest.mark.parametrize(
    ("reference", "columns", "options"),
    [
        ("CovOgk", 1, {}),
        ("CovOgk", 3, {"scale": "qn", "n_iter": 3}),
        ("covMcd", 1, {"reweight": False}),
        ("PcaCov", 3, {"estimator": "spearman"}),
        ("PcaCov", 3, {"estimator_options": {"reweight": False}}),
    ],
)
def test_what_r_does_not_offer_is_not_called_a_defect(case, reference, columns, options):
    data = Dataset("some", case.data.values[:, :columns])
    assert judge(make_case(reference, data, options), Ours(), R).verdict == "not_run"


def test_scikit_learn_classes_are_candidates(case):
    assert judge(case, Candidate(MinCovDet), R).record(case).failing[0] == "h"
    classical = make_case("pearson", case.data)
    assert judge(classical, Candidate(EmpiricalCovariance), R).record(classical).failing == ["covariance"]


def test_the_older_convention_matches_a_live_older_robustbase(samples):
    for data in samples.classic:
        older = make_case("covMcd", data, {"convention": "robustbase-0.95"}, robustbase_below="0.99")
        assert judge(older, Ours(), OLD_R).verdict == "match"
        assert judge(older, Ours(), R).verdict == "not_run"
    assert (
        judge(make_case("covMcd", samples.tables["hbk"]), Ours(), OLD_R).known_difference == "older_consistency_factor"
    )


def test_the_older_factor_does_not_hide_a_defect_of_the_older_r(case):
    tiny = replace(
        case, data=Dataset("tiny", case.data.values * 1e-8), twin=Twin("rescaling rescales", case.data, 1e-8)
    )
    assert judge(tiny, Ours(), OLD_R).verdict == "reference_defect"


def test_one_r_against_another_finds_the_changed_factor(case):
    judgement = judge(case, OLD_R, R)
    assert judgement.verdict == "mismatch"
    assert [cause.code for cause in judgement.cause.causes] == ["older_consistency_factor"]
