"""Where our answer is not R's, it is confirmed by other means, and a fault in it is not."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from harness.judging.judge import judge
from harness.methods import make_case
from harness.model.case import Dataset
from harness.sides import LiveR, Ours

R = LiveR()
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3)) + 50 * (np.arange(200) < 20)[:, None]
START = RNG.uniform(0, 3e7, 200)
MASKED = RNG.normal(size=(400, 40)) + 10 * (np.arange(400) < 100)[:, None]
DATA = {
    "a total": np.column_stack([X, X[:, 0] + X[:, 1]]),
    "a floor": np.column_stack([X, np.maximum(RNG.normal(size=200), 0.5)]),
    "a total in single precision": np.column_stack([X, X.sum(axis=1)]).astype(np.float32).astype(float),
    "start and end": np.column_stack([START, START + 5 + RNG.normal(size=200), X[:, 0]]),
    "wide units": X * [1e-6, 1, 1e6],
    "masked": MASKED,
}
NOT_RS_ANSWER = [
    *(("covMcd", name, {}) for name in DATA),
    *((reference, "a total", {}) for reference in ("rmba", "olive_hawkins", "PcaCov")),
    ("rmba", "wide units", {}),
    ("PcaCov", "a floor", {}),
    ("PcaCov", "wide units", {"estimator": "pearson"}),
]


def case_of(reference, name, options):
    return make_case(reference, Dataset(name, DATA[name]), options)


@dataclass(frozen=True)
class Faulty(Ours):
    """Wrong in one field, and only on the data as they were given."""

    field: str = ""

    def run(self, case):
        outcome = super().run(case)
        if case.data.name not in DATA or "start" in case.options or self.field not in outcome.fields:
            return outcome
        value = np.array(outcome.fields[self.field])
        if value.dtype == bool:
            value.flat[-1] = not value.flat[-1]
        else:
            value = value * 1.001
        return replace(outcome, fields=outcome.fields | {self.field: value})


@pytest.mark.parametrize(("reference", "name", "options"), NOT_RS_ANSWER)
def test_our_answer_is_confirmed_and_no_fault_in_it_is(reference, name, options):
    case = case_of(reference, name, options)
    judgement = judge(case, Ours(), R)
    assert judgement.passes and judgement.verdict != "match"
    fields = ("covariance", "distances", "cutoff", "normals", "new_distances", "eigenvalues", "scale", "outliers")
    for field in set(fields) & judgement.candidate.fields.keys():
        assert judge(case, Faulty(field=field), R).verdict == "mismatch", field


@pytest.mark.parametrize("name", ["a total", "a floor", "masked"])
def test_as_r_gives_rs_answer_and_r_is_not_blamed_for_its_rounding(name):
    assert judge(case_of("covMcd", name, {"as_r": True}), Ours(), R).verdict == "match"


@pytest.mark.parametrize("reference", ["CovOgk", "olive_hawkins", "rmba", "pearson"])
@pytest.mark.parametrize("name", ["start and end", "a total in single precision"])
def test_nearly_collinear_data_get_a_confirmed_verdict(reference, name):
    judgement = judge(case_of(reference, name, {}), Ours(), R)
    assert judgement.passes, judgement.reason
    assert judge(case_of(reference, name, {}), Faulty(field="distances"), R).verdict == "mismatch"


class AlwaysAsR(Ours):
    def run(self, case):
        return super().run(replace(case, options=case.options | {"as_r": True}))


def test_sharing_rs_fault_is_no_match():
    assert judge(case_of("covMcd", "a total", {}), AlwaysAsR(), R).verdict == "mismatch"
    assert judge(replace(case_of("covMcd", "masked", {}), witness_of="masking"), AlwaysAsR(), R).verdict == "mismatch"
