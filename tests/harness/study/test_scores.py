import numpy as np
import pytest

from harness.study.records import SCORES
from harness.study.scores import Target, score, score_in_r
from harness.study.spec import load_study


def scores_of(matrix, target):
    return dict(zip(SCORES, score(matrix[None], target)[0], strict=True))


def noisy(target, count):
    rows = np.random.default_rng(1).multivariate_normal(np.zeros(len(target.truth)), target.truth, (count, 12))
    return rows.mT @ rows


def test_the_true_matrix_has_only_the_psi_of_its_blocks():
    target = Target.of(load_study("paper"))
    scores = scores_of(4 * target.truth, target)
    assert (scores["psi_varimax_rss"], scores["psi_varimax_sum"]) == pytest.approx((0.20297, 0.35156), abs=1e-5)
    assert [scores[name] for name in SCORES[4:]] == pytest.approx([0, 0, 0, 3], abs=1e-12)


def test_scores_of_a_reversed_correlation(small):
    target = Target.of(load_study(small | {"k": 1, "correlation": {"matrix": [[1, 0.6], [0.6, 1]]}}))
    assert scores_of(target.truth, target)["psi_varimax_rss"] == pytest.approx(0, abs=1e-12)
    scores = scores_of(np.array([[1, -0.2], [-0.2, 1]]), target)
    assert scores["prediction_error"] == pytest.approx(1.6 / 0.4 - 1)
    assert scores["eigenvalue_error"] == pytest.approx(0.4**2)
    assert scores["fisher_error"] == pytest.approx((np.arctanh(0.6) + np.arctanh(0.2)) ** 2)


def test_a_missed_block_costs_its_length(small):
    target = Target.of(load_study(small | {"k": 1}))
    found = np.sqrt(2) * (1 - np.sqrt(0.9))
    assert scores_of(target.truth, target)["psi_none_sum"] == pytest.approx(found + np.sqrt(2))


@pytest.mark.parametrize("k", [1, 3, 9, "kaiser", 0.85])
def test_r_agrees_and_no_score_depends_on_its_batch(r, k):
    target = Target.of(load_study(load_study("paper").model_dump() | {"k": k}))
    matrices = noisy(target, 20)
    matrices[3, 0] = matrices[3, :, 0] = 0
    scores = score(matrices, target)
    assert np.isnan(scores).any(axis=1).tolist() == [row == 3 for row in range(20)]
    np.testing.assert_array_equal(scores, [score(matrix[None], target)[0] for matrix in matrices])
    np.testing.assert_allclose(score_in_r(matrices, target, r.choice)[0], scores, rtol=0, atol=1e-10)
