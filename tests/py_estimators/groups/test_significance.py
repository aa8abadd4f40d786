import numpy as np
import pandas as pd
import pytest
from scipy import stats

from py_estimators import InputError, load, t2_test, wilks_test

GROUPS = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 2)) + 0.2 * GROUPS[:, None]
WITH_TOTAL = np.column_stack([X, X.sum(axis=1)])
FRAME = pd.DataFrame(X, columns=["a", "b"])


def test_in_one_column_they_are_the_textbook_tests():
    x = X[:, 0]
    assert t2_test(x, mu=0.1).p_value == pytest.approx(stats.ttest_1samp(x, 0.1).pvalue)
    assert t2_test(x[:40], x[40:], mu=0.3).p_value == pytest.approx(stats.ttest_ind(x[:40] - 0.3, x[40:]).pvalue)
    anova = stats.f_oneway(*(x[group::3] for group in range(3)))
    assert wilks_test(x, GROUPS, approximation="rao").p_value == pytest.approx(anova.pvalue)


def test_for_two_groups_the_two_tests_agree():
    by_wilks = wilks_test(X, GROUPS == 0, approximation="rao")
    assert by_wilks.p_value == pytest.approx(t2_test(X[GROUPS == 0], X[GROUPS != 0]).p_value)


def test_the_test_of_ranks_ignores_increasing_maps_and_leaves_the_data_alone():
    data = np.exp(X)
    assert wilks_test(data, GROUPS, method="rank").statistic == wilks_test(X, GROUPS, method="rank").statistic
    np.testing.assert_array_equal(data, np.exp(X))


def test_columns_and_the_hypothesis_are_matched_by_name():
    named = t2_test(FRAME[:40], FRAME[40:][["b", "a"]], mu={"b": 0.5, "a": 0})
    assert named.statistic == pytest.approx(t2_test(X[:40], X[40:], mu=[0, 0.5]).statistic)


def test_a_redundant_column_costs_no_degree_of_freedom():
    with_total, plain = wilks_test(WITH_TOTAL, GROUPS), wilks_test(X, GROUPS)
    assert (with_total.df, with_total.p_value) == (plain.df, pytest.approx(plain.p_value))
    assert "redundant" in with_total.summary()
    assert t2_test(WITH_TOTAL, mu=[0.1, 0.2, 0.3]).p_value == pytest.approx(t2_test(X, mu=[0.1, 0.2]).p_value)


def test_a_saved_null_distribution_spares_the_simulation(tmp_path):
    first = wilks_test(FRAME, GROUPS, method="mcd", n_simulations=20)
    first.save(tmp_path / "test.zip")
    loaded = load(tmp_path / "test.zip")
    assert loaded.summary() == first.summary()
    assert wilks_test(FRAME, GROUPS, method="mcd", null=loaded.null).p_value == first.p_value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": X, "method": "mcd"}, "one sample"),
        ({"Y": X[:, :1]}, "columns"),
        ({"mu": [0, 0, 0]}, "each of the 2 columns"),
        ({"mu": np.nan}, "finite"),
        ({"X": FRAME, "mu": {"a": 0}}, "exactly the columns"),
        ({"X": X[:2]}, "rows"),
        ({"X": FRAME.assign(c=1.0), "mu": [0, 0, 5]}, "mu contradicts"),
        ({"X": WITH_TOTAL, "mu": [0, 0, 5], "method": "mcd"}, "mu contradicts"),
        ({"X": WITH_TOTAL[:40], "Y": WITH_TOTAL[40:], "mu": [0, 0, 5]}, "mu contradicts"),
        ({"method": "rank"}, "method"),
    ],
)
def test_bad_input_to_the_t2_test_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        t2_test(**{"X": X} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "mcd", "approximation": "rao"}, "approximation"),
        ({"approximation": "empirical"}, "approximation"),
        ({"method": "mcd", "n_simulations": 1}, "n_simulations"),
        ({"null": (-0.02, 5)}, "applies only"),
        ({"method": "mcd", "null": (0.02, 5)}, "null"),
        ({"groups": np.ones(90)}, "two different labels"),
        ({"groups": np.arange(90)}, "rows"),
    ],
)
def test_bad_input_to_the_wilks_test_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        wilks_test(**{"X": X, "groups": GROUPS} | arguments)
