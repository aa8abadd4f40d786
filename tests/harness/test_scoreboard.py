import pytest

from harness.scoreboard import judge_entries, scoreboard


@pytest.fixture(scope="module")
def judged():
    return judge_entries()


def codes(cases):
    return {cause.code for case in cases for cause in case.cause.causes}


def test_every_min_cov_det_difference_is_explained(judged):
    cases = judged["scikit-learn `MinCovDet`"]
    assert [case.cause.explained for case in cases] == [True] * 12
    assert max(case.cause.error_after for case in cases) < 1e-8
    assert codes(cases) >= {"subset_size", "raw_divisor", "divisor", "raw_small_sample", "small_sample"}


def test_cov_ogk_differs_by_its_defaults_alone(judged):
    assert codes(judged["statsmodels `cov_ogk`"]) == {"scale", "divisor", "consistency"}
    assert {case.verdict for case in judged["statsmodels `cov_ogk` with R's choices"]} == {"match"}


def test_the_scoreboard_counts_the_verdicts(judged):
    text = "\n".join(scoreboard(judged))
    assert "| scikit-learn `MinCovDet` | `covMcd` | 0 of 12 |" in text
    assert "| robconform `mcd` | `covMcd` | 12 of 12 |" in text
