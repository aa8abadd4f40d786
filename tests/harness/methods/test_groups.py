"""The plain R behind the rules for groups is rrcov's where no rule acts, and excuses no planted fault."""

import dataclasses

import numpy as np
import pytest

from harness.judging.judge import judge
from harness.methods import method_named
from harness.methods.groups import CHOICES, hard_tables, three_groups
from harness.model.samples import Samples
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours
from py_estimators.groups import robust, scatter


@pytest.fixture(scope="module")
def samples(r):
    return Samples(r)


@pytest.mark.parametrize(
    ("name", "options", "field"),
    [
        ("lda", {}, "posterior"),
        ("lda", {"method": "mcdA"}, "posterior"),
        ("qda", {}, "posterior"),
        ("wilks_test", {"method": "mcd", "n_simulations": 3}, "statistic"),
    ],
)
def test_plain_r_gives_the_packages_answers(samples, name, options, field):
    case = method_named(name).case(three_groups(samples), options)
    nothing_left_out = dict(zip(CHOICES, ([True] * 3, [False] * 3, [False] * 120, [False] * 120), strict=True))
    plain = dataclasses.replace(case, reference=case.method.plain, options=options | {"choices": nothing_left_out})
    np.testing.assert_allclose(LiveR().run(plain).fields[field], LiveR().run(case).fields[field], atol=1e-10)


@pytest.mark.parametrize(
    ("table", "module", "name", "wrong"),
    [
        ("hard/with-a-dummy", scatter, "WILD", 1000),
        ("hard/small-groups", robust, "_rough_centers", lambda values, members: values[[rows[0] for rows in members]]),
        ("hard/small-groups", robust, "_ROWS_A_COLUMN", 30),
    ],
)
def test_a_rule_that_is_wrongly_applied_is_a_mismatch(samples, monkeypatch, table, module, name, wrong):
    (case,) = (method_named("qda").case(data) for data in hard_tables(samples) if data.name == table)
    assert judge(case, Ours(), LiveR()).passes
    monkeypatch.setattr(module, name, wrong)
    assert judge(case, Ours(), LiveR()).verdict is Verdict.MISMATCH
