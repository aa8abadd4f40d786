"""The count of rrcov's examples that we reproduce meets its target, and credits no call with another result."""

import pytest

from harness.methods import method_named
from harness.rrcov_examples import Standing, standing_of, traced_examples


@pytest.fixture(scope="module")
def examples(r):
    found, errors = traced_examples()
    assert errors == []
    return found


def test_most_calls_are_reproduced(examples):
    standings = [standing_of(example)[0] for example in examples]
    assert len(examples) > 150
    assert standings.count(Standing.DEFAULT) + standings.count(Standing.AS_R) >= 0.85 * len(examples)


def test_an_argument_that_we_lack_is_noticed(examples):
    (skewed,) = (example for example in examples if example.arguments.get("skew"))
    assert standing_of(skewed)[0] is Standing.NO_COUNTERPART


def test_a_wrong_answer_is_not_counted(examples, monkeypatch):
    example = next(example for example in examples if example.name == "CovMcd" and not example.arguments)
    assert standing_of(example)[0] is Standing.DEFAULT
    monkeypatch.setattr(type(method_named("mcd")), "python_options", lambda *_: {"alpha": 0.6})
    assert standing_of(example)[0] is Standing.DIFFERS
