"""The list of rules, and what it takes to earn the verdict `departure`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.evidence.equivalents import Departure, Equivalent
from harness.judging.judge import judge
from harness.judging.rules import RULES
from harness.methods import make_case
from harness.methods.spec import Spec
from harness.model.case import Dataset
from harness.model.fields import Field, Unit
from harness.model.method import Gives, Reference
from harness.model.outcome import Outcome, Side
from harness.sides import LiveR, Ours
from harness.sides.recording import RecordedR, Recorder, record_to
from harness.userdata import compare


def test_the_manual_lists_the_same_rules():
    manual = (Path(__file__).parents[3] / "docs/verdicts.md").read_text(encoding="utf-8")
    listed = re.findall(r"(?m)^\| `(\w+)` \| `(\w+)` \|", manual)
    assert listed == [(rule.name, rule.verdict) for rule in RULES]


def without(is_dropped):
    def equivalents(trial):
        X = trial.case.data.values
        if is_dropped(X).any():
            yield Equivalent("R's mean of the rest", replace(trial.case, data=Dataset("rest", X[~is_dropped(X)])))

    return equivalents


class Mean(Spec):
    """A mean that by default leaves out negative values, and then those above 100."""

    name = title = "mean"
    gives = Gives.OTHER
    main_fields = ("value",)
    fields = (Field("value", "", Unit.RATIO, "value"),)
    references = (Reference("mean", "base"),)
    known_differences = ()
    departures = (
        Departure("negative", "leave out negative values", without(lambda X: X[:, 0] < 0)),
        Departure("large", "leave out large values", without(lambda X: X[:, 0] > 100)),
    )

    def __init__(self, spoil=lambda fields, as_r: fields):
        self.spoil = spoil

    @property
    def function(self):
        def mean(X, as_r=False):
            is_out = {} if as_r else {"negative": X < 0, "large": X > 100}
            kept = X[~np.any([X != X, *is_out.values()], axis=0)]
            fields = {"value": kept.mean(), "departures": [rule for rule, rows in is_out.items() if rows.any()]}
            return self.spoil(fields, as_r)

        return mean


class PlainMean(Side):
    def run(self, case):
        X = case.data.values
        return Outcome(None, "refused", "too large") if X.max() > 1000 else Outcome({"value": X.mean()})


def judged(values, method=None):
    return judge((method or Mean()).case(Dataset("x", np.array(values, float)[:, None])), Ours(), PlainMean())


def test_departures_add_up_and_name_the_call_for_rs_numbers():
    judgement = judged([1, 2, -5, 500])
    assert (judgement.verdict, judgement.departures) == ("departure", ("negative", "large"))
    assert judgement.as_r == "mean(X, as_r=True)"


def test_where_r_has_no_answer_none_is_promised():
    judgement = judged([1, 2, 5000])
    assert (judgement.verdict, judgement.passes, judgement.as_r) == ("departure", True, None)


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (lambda fields, as_r: fields | {"value": 1.5} if as_r else fields, "as_r_differs"),
        (lambda fields, as_r: fields | {"value": 1.6} if len(fields["departures"]) else fields, "breaks_its_rule"),
        (lambda fields, as_r: fields | {"departures": []}, "differs"),
    ],
    ids=["as_r is not R's", "the default does not follow", "the result does not say that it departs"],
)
def test_a_departure_needs_both_halves_and_must_be_on_the_result(spoil, rule):
    judgement = judged([1, 2, -5], Mean(spoil))
    assert (judgement.verdict, judgement.rule) == ("mismatch", rule)


@pytest.mark.parametrize("seed", range(3))
def test_a_variance_that_rounds_below_zero_is_no_defect_and_the_headline_says_how_to_get_rs_numbers(seed):
    X = np.random.default_rng(seed).normal(size=(600, 3))
    X[:, 2] = np.maximum(np.round(4 * X[:, 2] - 1, 1), 0.1)
    comparison = compare(X, "mcd", seeds=0)
    assert comparison.verdicts == {"mcd": "departure"}
    assert "as_r=True gives R's numbers" in repr(comparison)
    assert comparison.results["cases"][0]["as_r"] == "mcd(X, as_r=True, seed=1)"


def test_an_impossible_answer_of_rs_confirms_nothing(samples):
    class Overflowing(LiveR):
        def run(self, case):
            outcome = super().run(case)
            return replace(outcome, fields=outcome.fields | {"center": outcome.fields["center"] * np.nan})

    judgement = judge(make_case("covMcd", samples.contaminated(101, 3)), Ours(), Overflowing())
    assert (judgement.verdict, judgement.unconfirmed, judgement.passes) == ("reference_defect", True, False)


class ByGroup(Spec):
    """A method of a table and its rows' groups, with a centre and a covariance for each."""

    name = title = "by_group"
    gives = Gives.OTHER
    fields = (
        Field("center", "gp", Unit.LOCATION, "final estimate", "covariance"),
        Field("covariance", "gpp", Unit.SCATTER, "final estimate", "center"),
    )
    references = (Reference("by", "base"),)

    def __init__(self, ddof=1):
        self.ddof = ddof

    def function(self, X, groups):
        parts = [X[groups == group] for group in np.unique(groups)]
        covariances = [np.cov(part.T, ddof=self.ddof) for part in parts]
        return {"center": np.array([part.mean(axis=0) for part in parts]), "covariance": np.array(covariances)}


class ByGroupInR(Side):
    def run(self, case):
        return Outcome(ByGroup().function(case.data.values, case.keywords["groups"]))

    def versions(self):
        return {"R": "4.5.0", "robustbase": "0.99.7"}


def test_a_spec_may_take_further_arrays_and_give_a_scatter_for_each_group(tmp_path):
    data = Dataset("groups", np.random.default_rng(0).normal(size=(30, 2)), groups=np.arange(30) % 3)
    case, recorder = ByGroup().case(data), Recorder(ByGroupInR())
    judgement = judge(case, Ours(is_thorough=True), recorder)
    assert (judgement.verdict, judgement.candidate.call) == ("match", "by_group(X, groups=groups)")
    assert judge(ByGroup(ddof=0).case(data), Ours(), ByGroupInR()).verdict == "mismatch"
    with record_to(tmp_path / "r.zip", recorder.versions()) as writer:
        writer.add(case, recorder.answers)
    recording = RecordedR(tmp_path / "r.zip")
    assert [judge(each, Ours(), recording).verdict for each in recording.cases(ByGroup())] == ["match"]
