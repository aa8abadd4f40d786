"""Groups that are small, tied or related, each on both sides of its rule."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import py_estimators as pe
from py_estimators.groups import robust

pytestmark = pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")


def grouped(sizes, p=3, seed=0):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(codes), p)) + 3 * codes[:, None], codes


def members_of(codes):
    return [np.flatnonzero(codes == group) for group in np.unique(codes)]


@pytest.mark.parametrize(("size", "borrowers"), [(8, (1,)), (9, ())])
def test_a_quadratic_rule_needs_three_rows_a_column_in_a_group(size, borrowers):
    X, codes = grouped([40, size])
    assert pe.qda(X, codes, method="ogk").fits.borrowers == borrowers
    assert pe.lda(X, codes, method="ogk").fits.borrowers == ()
    assert pe.qda(X, codes, method="ogk", as_r=True).fits.borrowers == ()


@pytest.mark.parametrize("function", [pe.lda, pe.qda])
def test_a_borrower_is_the_mean_of_its_accepted_rows(function):
    X, codes = grouped([40, 40, 4])
    X[-1] += 50
    rule = function(X, codes)
    assert rule.outliers[-4:].tolist() == [False, False, False, True]
    assert_allclose(rule.center[2], X[-4:-1].mean(axis=0))


@pytest.mark.parametrize(("size", "pooled"), [(1, 80), (2, 82)])
def test_a_group_of_one_row_has_no_part_in_the_pooled_fit(size, pooled):
    assert len(pe.lda(*grouped([40, 40, size])).fits.pooled.used) == pooled


@pytest.mark.parametrize(("sizes", "fitted", "borrowers"), [([30, 30], 2, ()), ([30, 31], 3, (0,))])
def test_a_relation_in_groups_with_half_of_the_rows_costs_a_column(sizes, fitted, borrowers):
    X, codes = grouped(sizes)
    X[:30, 2] = X[:30, 0] + X[:30, 1]
    fits = pe.qda(X, codes).fits
    assert (len(fits.fitted_columns), fits.borrowers) == (fitted, borrowers)


@pytest.mark.parametrize(("size", "is_blamed"), [(8, False), (9, True)])
def test_a_relation_in_a_small_group_may_be_chance(size, is_blamed):
    X, codes = grouped([size, size])
    X[:size, 2] = X[:size, 0] + X[:size, 1]
    assert (len(pe.qda(X, codes).fits.fitted_columns) == 2) == is_blamed


@pytest.mark.parametrize(("tied", "is_unusable"), [(9, False), (10, True)])
def test_a_column_is_unusable_if_half_of_the_rows_have_their_groups_usual_value(tied, is_unusable):
    X, codes = grouped([12, 7, 1])
    X[:tied, 1] = 0
    try:
        robust._require_untied(X, members_of(codes))
        unusable = []
    except robust._UnusableColumnsError as error:
        unusable = error.columns.tolist()
    assert unusable == [1] * is_unusable


def test_a_rough_centre_is_the_mean_of_the_nearer_half():
    X, codes = grouped([9, 11])
    rows = [X[:9], X[9:]]
    deviations = np.vstack([np.abs(each - np.median(each, axis=0)) for each in rows])
    distances = deviations @ [1 / np.median(column[column > 0]) for column in deviations.T]
    expected = rows[0][distances[:9].argsort()[:5]], rows[1][distances[9:].argsort()[:6]]
    assert_allclose(robust._rough_centers(X, members_of(codes)), [each.mean(axis=0) for each in expected])


@pytest.mark.parametrize("has_dummy", [False, True])
def test_the_callers_stream_ends_where_rs_call_leaves_it(has_dummy):
    X, codes = grouped([30, 30, 30])
    X = np.column_stack([np.arange(90) % 2, X]) if has_dummy else X
    streams = pe.RRandom(3), pe.RRandom(3)
    pe.lda(X, codes, seed=streams[0])
    robust.fit_robustly(X, codes, pe.mcd, robust.Pooling.REFIT, streams[1], frozenset())
    assert streams[0].runif(1) == streams[1].runif(1) != pe.RRandom(3).runif(1)


def test_a_left_out_column_is_completed_by_regression_within_the_groups():
    X, codes = grouped([40, 40], p=2)
    dummy = X[:, 0] - 3 * codes + np.random.default_rng(1).normal(size=80) > 1
    rule, plain = pe.lda(np.column_stack([X, dummy]), codes), pe.lda(X, codes)
    design = np.column_stack([X, codes == 0, codes == 1])[~rule.outliers]
    coefficients, squares = np.linalg.lstsq(design, dummy[~rule.outliers])[:2]
    slopes, cross = coefficients[:2], plain.covariance @ coefficients[:2]
    assert_allclose(rule.center[:, 2], plain.center @ slopes + coefficients[2:])
    assert_allclose(rule.covariance[2], [*cross, cross @ slopes + squares[0] / (len(design) - 2)])


def test_a_redundant_column_has_no_coefficient():
    X, codes = grouped([30, 30], p=2)
    rule = pe.lda(np.column_stack([X, np.ones(60)]), codes, method="classical")
    assert_allclose(rule.coefficients[:, :2], rule.center[:, :2] @ np.linalg.inv(rule.covariance[:2, :2]))
    assert not rule.coefficients[:, 2].any()


def test_a_classical_group_with_a_relation_borrows_and_r_has_no_answer():
    X, codes = grouped([20, 20, 20, 3])
    X[20:40, 2] = X[20:40, 0]
    assert pe.qda(X, codes, method="classical").fits.borrowers == (1, 3)
    with pytest.raises(pe.InputError, match="group 1 has a singular covariance"):
        pe.qda(X, codes, method="classical", as_r=True)


def test_an_exact_fit_of_one_group_stops_r_unless_the_scatters_are_averaged():
    X, codes = grouped([30, 30])
    X[:30, 2] = X[:30, 0]
    assert np.linalg.det(pe.lda(X, codes, method="mcdA", as_r=True).covariance) > 0.01
    with pytest.raises(pe.InputError, match="exact fit"):
        pe.qda(X, codes, as_r=True)
    with pytest.raises(pe.InputError, match="method"):
        pe.qda(X, codes, method="mcdA")


def test_a_robust_rule_needs_two_rows_more_than_groups():
    with pytest.raises(pe.InputError, match="4 rows in 3 groups leave no spread"):
        pe.lda(*grouped([2, 1, 1], p=1))


def test_the_departures_inside_a_group_are_passed_on():
    X, codes = grouped([60, 60])
    X[:27] = X[:27] / 100 + 40
    assert any(each.text.startswith("in group 0, ") for each in pe.qda(X, codes).departures)


@pytest.mark.parametrize(("count", "ending"), [(10, "group 11: too"), (11, "group 11, ...: too")])
def test_ten_borrowers_are_named(count, ending):
    assert ending in pe.qda(*grouped([30, 30, *[2] * count]), method="classical").departures[0].text


def test_the_summary_counts_errors_outliers_and_rows_left_out():
    X, codes = grouped([20, 22])
    X[:2], labels = [[np.nan] * 3, [30, 30, 30]], pd.array([*codes[:-1], None])
    with pytest.warns(pe.DroppedRowsWarning) as given:
        rule = pe.qda(X, labels, method=pe.ogk, prior=[0.25, 0.75])
    assert "left out 1 of 42 rows that have no group" in [str(warning.message) for warning in given]
    assert not rule.outliers[[0, -1]].any()
    assert (rule.options["method"], rule.options["prior"]) == ("ogk", [0.25, 0.75])
    errors = np.sum(rule.predict()[1:-1] != codes[1:-1])
    assert rule.summary().splitlines()[:4] == [
        "Quadratic discriminant analysis (ogk): n = 40, p = 3, 2 groups",
        f"Misclassified: {errors} of the fitted rows ({100 * errors / 40:.1f}%); expect more among new ones",
        f"Outliers in their own groups: {rule.outliers.sum()}",
        "Rows left out for a missing value or group: 2",
    ]


def test_the_summary_of_a_plain_rule_has_no_such_lines():
    rule = pe.lda(*grouped([20, 20, 20]), method="classical")
    heading, _, blank, *_ = rule.summary().splitlines()
    assert (heading, blank) == ("Linear discriminant analysis (classical): n = 60, p = 3, 3 groups", "")
    assert rule.options["prior"] is None


def test_groups_are_matched_to_rows_by_position_unless_both_have_the_same_labels():
    X, codes = grouped([20, 20])
    expected = pe.lda(X, codes, method="classical").center
    assert_allclose(pe.lda(X, pd.Series(codes, range(40, 0, -1)), method="classical").center, expected)
    assert_allclose(pe.lda(pd.DataFrame(X), codes, method="classical").center, expected)
    for labels in (pd.Series([*codes, 0]), codes[1:]):
        with pytest.raises(pe.InputError, match=f"40 rows, but groups has {len(labels)} labels"):
            pe.lda(pd.DataFrame(X), labels)


def test_priors_sum_to_one_within_five_decimals_as_in_r():
    X, codes = grouped([10, 10, 10])
    assert pe.lda(X, codes, method="classical", prior=[0.333333] * 3).prior.tolist() == [0.333333] * 3
    for share in (0.3333, 0.3334):
        with pytest.raises(pe.InputError, match="sum to 1"):
            pe.lda(X, codes, method="classical", prior=[share] * 3)


def test_a_test_names_its_distribution_and_labels_its_centres_only_for_a_frame():
    X, codes = grouped([10, 10], p=2)
    assert "χ²(2) =" in pe.wilks_test(X, codes).summary() and "F(2, 18) =" in pe.t2_test(X).summary()
    assert isinstance(pe.wilks_test(X, codes).center, np.ndarray)
    assert pe.wilks_test(pd.DataFrame(X), codes + 5).center.index.tolist() == [5, 6]


def test_a_difference_of_means_must_keep_to_a_relation_without_its_constant():
    X, _ = grouped([40], p=2)
    shares = np.column_stack([X, 100 - X.sum(axis=1)])
    plain = pe.t2_test(X[:20], X[20:], mu=[1, -1])
    assert pe.t2_test(shares[:20], shares[20:], mu=[1, -1, 0]).p_value == pytest.approx(plain.p_value)
    assert pe.t2_test(shares, mu=[1, -1, 100]).p_value == pytest.approx(pe.t2_test(X, mu=[1, -1]).p_value)


@pytest.mark.parametrize(("p", "g"), [(3, 2), (1, 4)])
def test_raos_f_is_exact_for_two_groups_or_one_column(p, g):
    found = pe.wilks_test(*grouped([10] * g, p), approximation="rao")
    assert found.df == pytest.approx((3, 10 * g - 4))


def test_the_robust_wilks_test_takes_a_borrower_and_two_simulations():
    found = pe.wilks_test(*grouped([20, 20, 3]), method="mcd", n_simulations=2)
    assert found.fits.borrowers == (2,) and 0 <= found.p_value <= 1


@pytest.mark.parametrize("null", [(0, 5), (-0.1, 0), (-0.1, 2e9)])
def test_a_null_distribution_is_a_negative_multiple_of_chi2(null):
    with pytest.raises(pe.InputError, match="null"):
        pe.wilks_test(*grouped([20, 20]), method="mcd", null=null)
