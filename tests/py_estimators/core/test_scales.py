import numpy as np
import pandas as pd
import pytest

from py_estimators import mad, qn, tau_scale


def qn_ratio(x):
    """Qn over the order statistic that defines it, which depends on n alone."""
    half = len(x) // 2 + 1
    gaps = np.abs(x[:, None] - x)[np.triu_indices(len(x), 1)]
    return qn(x), np.partition(gaps, half * (half - 1) // 2 - 1)[half * (half - 1) // 2 - 1]


@pytest.mark.parametrize("n", [2, 3, 12, 13, 64, 65, 100, 101, 777, 2000])
def test_qn_is_the_order_statistic_of_all_pairs(n):
    rng = np.random.default_rng(n)
    value, gap = qn_ratio(rng.normal(size=n))
    for x in [
        *(rng.integers(0, levels, n) * 1.0 for levels in (2, 4, 5, 9, 30)),
        *(rng.standard_cauchy(n).round(digits) for digits in (0, 1, 9)),
        np.arange(n) * 0.1,
        np.exp(rng.normal(size=n) * 50),
    ]:
        other_value, other_gap = qn_ratio(x)
        assert other_value == pytest.approx(other_gap * value / gap, rel=1e-14, abs=0)


@pytest.mark.parametrize("scale", [mad, qn, tau_scale])
class TestEveryScale:
    def test_estimates_the_normal_standard_deviation(self, scale):
        assert scale(np.random.default_rng(0).normal(0, 3, 400_000)) == pytest.approx(3, rel=0.01)

    @pytest.mark.parametrize("unit", [1e-300, -1e-150, 1e150, 1e300])
    def test_follows_the_units(self, scale, unit):
        x = np.random.default_rng(1).normal(size=51)
        assert scale(x * unit) == pytest.approx(abs(unit) * scale(x), rel=1e-13, abs=0)

    def test_ignores_the_size_of_outliers(self, scale):
        x = np.random.default_rng(2).normal(size=50)
        assert scale(np.append(x, [-1.7e308, 1.7e308])) == scale(np.append(x, [-1e3, 1e3]))

    def test_is_zero_without_spread(self, scale):
        assert scale([5.0]) == scale([2, 2, 2, 2, 2, 2, 2, 1, 5, 9]) == 0

    def test_gives_a_table_one_labelled_scale_a_column(self, scale):
        frame = pd.DataFrame(np.random.default_rng(3).normal(size=(30, 2)), columns=["a", "b"])
        assert scale(frame).to_dict() == {"a": scale(frame["a"]), "b": scale(frame["b"])}
