import numpy as np
import pytest
from scipy import stats

from harness.study.scenarios import paper_scenarios, scenarios_of
from harness.study.spec import load_study

N = 20_000


@pytest.fixture
def draw(small):
    """A large sample of one kind, the normal rows behind it, and the true matrix."""

    def draw(**keys):
        def sample(keys):
            study = load_study(small | {"sample_sizes": [N], "scenarios": [{"name": "a", **keys}]})
            return scenarios_of(study)[0].draw(1).data

        return sample(keys), sample({"kind": "normal"}), load_study(small).correlation.full()

    return draw


def test_the_paper_has_twelve_scenarios():
    assert [scenario.n for scenario in paper_scenarios()] == [100] * 7 + [1000] * 5


def test_a_replicate_depends_only_on_the_seed_the_scenario_and_its_number(small):
    def replicate(number, **changes):
        data, seed = scenarios_of(load_study(small | changes))[-1].draw(number)
        return data.tobytes(), seed

    assert replicate(3) == replicate(3, scenarios=small["scenarios"][1:], replicates=50, k=1)
    assert len({replicate(3), replicate(4), replicate(3, seed=8)}) == 3


def test_normal_rows_have_the_true_matrix(draw):
    data, _, truth = draw(kind="normal")
    np.testing.assert_allclose(np.cov(data.T), truth, atol=0.04)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"kind": "scale", "scale": 3}, lambda rows: 3 * rows),
        ({"kind": "decimal", "factor": 10}, lambda rows: 10 * rows),
        ({"kind": "shift", "location": [10, 0, 0, 0]}, lambda rows: rows + np.array([10, 0, 0, 0])),
        ({"kind": "point_mass", "location": [1, 2, 3, 4]}, lambda rows: 0 * rows + [1, 2, 3, 4]),
        ({"kind": "point_mass", "location": [1, 2, 3, 4], "spread": 0.1}, lambda rows: 0.1 * rows + [1, 2, 3, 4]),
    ],
)
def test_contamination_changes_its_share_of_whole_rows(draw, keys, expected):
    data, normal, _ = draw(share=0.1, **keys)
    hit = (data != normal).any(axis=1)
    assert hit.mean() == pytest.approx(0.1, abs=0 if keys["kind"] == "decimal" else 0.01)
    np.testing.assert_array_equal(data[hit], expected(normal[hit]))


def test_cellwise_contamination_hits_cells_independently(draw):
    hit = draw(kind="cellwise", share=0.1, value=9)[0] == 9
    assert hit.mean() == pytest.approx(0.1, abs=0.005)
    assert hit.any(axis=1).mean() == pytest.approx(1 - 0.9**4, abs=0.015)


def test_t_rows_are_multivariate_t(draw):
    data, _, truth = draw(kind="t", df=3)
    distances = np.einsum("ij,jk,ik->i", data, np.linalg.inv(truth), data)
    assert stats.kstest(distances / 4, stats.f(4, 3).cdf).pvalue > 0.01
