import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from py_estimators import InputError, find_outliers, load, mcd, outlier_test, plots
from py_estimators.findings.skew import transform_for
from py_estimators.sklearn import OutlierFinder

pytestmark = pytest.mark.filterwarnings("error")

N = 300  # one size, so that the tests share their simulations


def normal(seed, n=N, p=4):
    correlation = 0.5 ** np.abs(np.subtract.outer(range(p), range(p)))
    return np.random.default_rng(seed).multivariate_normal(np.zeros(p), correlation, n)


def frame(values):
    return pd.DataFrame(values, columns=list("abcdefgh")[: values.shape[1]], index=np.arange(len(values)) + 100)


def flagged(found):
    return np.flatnonzero(found.outliers).tolist()


def test_normal_data_get_the_answer_of_outlier_test():
    X = normal(0)
    X[:3, 1] += 9
    found, test = find_outliers(X), outlier_test(mcd(X), control="fdr")
    np.testing.assert_allclose(found.p_values, test.p_values)
    assert (flagged(found), found.transforms, found.notes, test.notes) == ([0, 1, 2], {}, (), ())


def test_skewed_columns_are_named_and_an_outlier_is_found_at_either_end():
    X = normal(21)
    X[0, 0], X[1, 2] = 8, -8
    X[:, :3] = np.exp(X[:, :3])
    found = find_outliers(frame(X))
    assert flagged(found) == [0, 1]
    assert {name: str(transform) for name, transform in found.transforms.items()} == dict.fromkeys("abc", "logarithm")
    assert found.contributions.iloc[:2].idxmax(axis=1).tolist() == ["a", "c"]
    assert "find_outliers" in outlier_test(mcd(X)).summary()


@pytest.mark.parametrize("power", [0.0, 0.5, 2.0])
def test_a_transform_is_scipys_inside_the_regular_values(power):
    values = stats.norm(0, 1).ppf(np.linspace(0.001, 0.999, 1500))
    values = np.exp(values) if power == 0 else (values + 3.2) ** (1 / power)
    transform = transform_for(values)
    assert transform.power == power
    inside = values[100:-100]
    np.testing.assert_allclose(transform(inside), stats.boxcox(inside / transform.unit, power), atol=1e-12)
    assert (np.diff(transform(np.linspace(-50, 5000, 1001))) > 0).all()


def test_heavy_tails_are_estimated_and_the_normal_count_is_given():
    X = normal(2) / np.sqrt(np.random.default_rng(2).chisquare(4, (N, 1)) / 4)
    X[0] = 300
    found = find_outliers(X)
    assert flagged(found) == [0]
    assert 3 <= found.cloud.tail.denominator <= 7
    assert "With normal tails" in found.summary()
    np.testing.assert_array_equal(found.outliers, found.distances >= found.cutoff)


def test_ratings_are_no_outliers_but_a_miscode_is():
    X = np.digitize(normal(3), [-1.8, -1.2, -0.6, 0.8]) + 1.0
    X[5, 2] = 99
    assert flagged(find_outliers(X)) == [5]


def test_a_rare_yes_is_no_outlier_but_a_wild_code_is():
    X = np.column_stack([normal(4), np.arange(N) % 25 == 0, np.ones(N)])
    X[7, 4] = 99
    found = find_outliers(X)
    assert flagged(found) == [7]
    assert found.contributions[7].argmax() == 4
    assert "column 4" in found.notes[0] and "column 5" in found.notes[1]
    assert flagged(find_outliers(normal(4) > 1.5)) == []


def test_zeros_beside_amounts_are_no_group():
    X = np.exp(normal(5))
    X[::2, 0] = 0
    found = find_outliers(X)
    assert (flagged(found), found.group.any()) == ([], False)


def test_a_total_of_skewed_parts_is_checked_and_not_transformed():
    X = np.exp(normal(6))
    X = np.column_stack([X, X.sum(axis=1)])
    X[9, 4] += 1
    assert flagged(find_outliers(X)) == [9]
    X[:60, 4] += np.linspace(5, 50, 60)
    assert np.flatnonzero(find_outliers(X).group).tolist() == list(range(60))


@pytest.mark.parametrize("shift", [7, 40])
def test_a_group_is_told_from_a_scattered_outlier(shift):
    X = normal(7)
    X[:75, 0] += shift
    X[80, 3] -= 12
    found = find_outliers(X)
    assert found.group[:75].mean() > 0.95 and not found.group[75:].any()
    assert found.outliers[80] and found.is_one_cloud
    assert "separate group" in found.summary() and "\n80 " in found.summary()


def test_two_laws_are_said_to_be_no_single_cloud():
    X = normal(8)
    X[:, 1] = X[:, 0] + np.where(np.arange(N) < 100, X[:, 2], X[:, 1] / 1000)
    found = find_outliers(X)
    assert not found.is_one_cloud
    assert found.summary().startswith("No single cloud")


def test_every_row_with_a_value_gets_a_p_value():
    X = np.exp(normal(9))
    X[np.random.default_rng(9).random(X.shape) < 0.15] = np.nan
    X[:3] = [[np.nan] * 4, [1e5, np.nan, np.nan, np.nan], [1, np.inf, 1, np.nan]]
    found = find_outliers(X, level=1e-9)
    np.testing.assert_array_equal(np.isnan(found.p_values), np.isnan(X).all(axis=1))
    assert flagged(found) == [1, 2]
    assert found.furthest(2).tolist() == [2, 1]


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_spoilt_sample_of_wide_counts_is_found(missing):
    rng = np.random.default_rng(10)
    logarithms = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 200)) / 2 + rng.normal(size=(40, 200)) / 3 + 5
    logarithms[3] += rng.normal(size=200)
    X = np.where(rng.random(logarithms.shape) < missing, np.nan, np.exp(logarithms).round())
    found = find_outliers(X[:30])
    assert flagged(found) == [3]
    assert len(found.transforms) == 200
    assert flagged(found.test(X[[3, *range(30, 40)]])) == [0]


def test_a_wild_value_in_wide_data_is_an_outlier():
    X = normal(16, 9, 40)
    X[1, -1] = -1e300
    found = find_outliers(X)
    assert (flagged(found), found.contributions[1].argmax()) == ([1], 39)


def test_the_furthest_rows_are_listed_even_if_none_is_an_outlier():
    found = find_outliers(frame(normal(11)))
    assert not found.outliers.any()
    assert f"\n{found.p_values.idxmin()} " in found.summary()
    assert "The furthest rows" in found._repr_html_()
    assert plots.index_plot(found, ax=Figure().subplots()).get_ylabel() == "Distance"


def test_later_rows_are_tested_alike_after_saving(tmp_path):
    X, new = frame(np.exp(normal(1))), frame(np.exp(normal(12, 2000)))
    X["e"], new["e"] = np.arange(N) % 2, np.arange(2000) % 2
    new.iloc[0, 0], new.iloc[1, 4], new.iloc[2, 1] = 1e6, 99, np.nan
    found = find_outliers(X, control="row")
    found.save(tmp_path / "found.zip")
    later = found.test(new)
    assert later.outliers.iloc[:2].all() and 0.01 < later.outliers.mean() < 0.045
    for copy in (load(tmp_path / "found.zip"), pickle.loads(pickle.dumps(found))):
        assert copy.summary() == found.summary()
        pd.testing.assert_series_equal(copy.test(new[list("edcba")]).p_values, later.p_values)


def test_units_and_runs_do_not_matter_and_the_input_is_kept():
    X = np.column_stack([np.exp(normal(13, p=3)), normal(14, p=1).round()])
    before, found = X.copy(), find_outliers(X)
    np.testing.assert_array_equal(find_outliers(X).p_values, found.p_values)
    np.testing.assert_allclose(find_outliers(X * [1e-9, 1e9, 7, 100]).p_values, found.p_values, rtol=1e-6)
    np.testing.assert_array_equal(X, before)


def test_the_detector_flags_fitted_and_new_rows_as_the_function_does():
    X, new = np.exp(normal(1)), np.exp(normal(15))
    found, model = find_outliers(X, control="row", level=0.1), OutlierFinder(level=0.1).fit(X)
    expected = [*found.test(new).outliers, *found.outliers]
    np.testing.assert_array_equal(model.predict(np.vstack([new, X])) == -1, expected)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (normal(0, 5), {}, "at least 6 rows"),
        (np.ones((50, 3)), {}, "too few values differ"),
        (normal(0), {"control": "all"}, "control"),
        (normal(0), {"level": 5}, "level"),
    ],
)
def test_what_cannot_be_tested_is_refused(X, options, message):
    with pytest.raises(InputError, match=message):
        find_outliers(X, **options)
