"""How closely a row must keep to a relation, and which of its columns is the redundant one."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import py_estimators as pe
from py_estimators.core import hyperplanes, left_out, missing, relations
from py_estimators.core.hyperplanes import Hyperplane
from py_estimators.core.metric import Metric
from py_estimators.core.standardized import Standardized

pytestmark = pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def standardized(X):
    return Standardized.robustly(X, len(X) // 2 + 1)


def through(X):
    return hyperplanes.hyperplanes_through(standardized(X), np.ones(len(X), bool))


PARTS = normal(60, 2) * [3, 40] + [10, 100]
WITH_TOTAL = np.column_stack([PARTS, PARTS.sum(axis=1)])
TOTAL = Hyperplane(np.array([2, 0, 1]), np.zeros(3), np.ones(3), np.array([1.0, -1, -1]))


@pytest.mark.parametrize(
    ("stored", "unnoticed", "noticed"),
    [
        (lambda X: X, 1e-12, 1e-10),
        (lambda X: X.astype(np.float32).astype(float), 1e-4, 1e-3),
        (lambda X: X.round(6), 3e-6, 3e-5),
        (lambda X: np.column_stack([X[:, :2].round(), X[:, :2].round().sum(axis=1)]), 1e-12, 1e-10),
    ],
    ids=["double", "single", "six decimals", "counts"],
)
def test_a_row_may_miss_a_relation_by_the_rounding_of_its_storage(stored, unnoticed, noticed):
    (plane,) = through(stored(WITH_TOTAL))
    rows = [[10, 100, 110 + miss] for miss in (unnoticed, noticed)]
    assert plane.holds(np.array(rows)).tolist() == [True, False]
    assert plane.holds(
        np.array([[10, 1e6, 10 + 1e6 + 1e3 * unnoticed], [10, 1e6, 10 + 1e6 + 1e5 * noticed]])
    ).tolist() == [True, False]


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_column_is_constant_but_for_its_last_two_bits(unit):
    data = standardized(PARTS * unit)
    plane = hyperplanes.level_hyperplane(data, 0, 16 * unit)
    assert plane.holds(np.outer(1 + np.array([0.7, 1.4]) * 2.0**-50, [16 * unit, 0])).tolist() == [True, False]


def test_values_that_differ_in_their_last_bit_are_one_constant():
    (plane,) = through(np.column_stack([PARTS, np.where(np.arange(60) % 2, 0.1 + 0.2, 0.3)]))
    assert plane.columns.tolist() == [2]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_redundant_column_is_the_total_wherever_it_stands(order):
    (plane,) = through(WITH_TOTAL[:, order])
    assert order[plane.columns[0]] == 2


@pytest.mark.parametrize(
    ("factors", "redundant"), [([1, 2.54], 1), ([2.54, 1], 0), ([1, 1.2], 1), ([1.2, 1], 0), ([1, 1], 1)]
)
def test_of_one_length_in_two_units_the_larger_or_later_is_redundant(factors, redundant):
    (plane,) = through(PARTS[:, :1] * factors)
    assert plane.columns[0] == redundant


def test_each_of_several_relations_has_its_own_redundant_column_and_no_other_predictor():
    X = normal(60, 5)
    planes = through(np.column_stack([X, X[:, 0] + X[:, 1], X[:, 1] + X[:, 2] + X[:, 3]]))
    assert [plane.columns.tolist() for plane in planes] == [[5, 0, 1], [6, 1, 2, 3]]


def test_a_clipped_spread_is_a_mean_deviation_up_to_four_times_the_usual_one():
    assert hyperplanes._clipped_spread(np.array([5.0, 5, 5, 5, 4, 7, 105])) == pytest.approx((1 + 2 + 8) / 7)


def test_far_rows_are_pulled_in_along_their_direction():
    X = np.array([[0.0, 0], [1, 0], [-1, 1], [0, -1], [400, 200]])
    data = standardized(X)
    anchor, offsets = hyperplanes.offsets_within(data, np.ones(5, bool))
    assert_allclose(offsets[:4] * data.unit, X[:4] - anchor)
    assert (np.abs(offsets[4]).max(), (offsets[4] * data.unit) @ [1, -2]) == pytest.approx((8, 0))


@pytest.mark.parametrize(("deviation", "is_exact"), [(1e-7, True), (1e-5, False)])
def test_r_takes_a_millionth_of_the_scales_for_an_exact_fit(deviation, is_exact):
    X = normal(60, 3) @ [[1, 0, 1], [0, 1, 2], [0, 0, deviation]]
    plane = hyperplanes.hyperplane_as_in_r(standardized(X), np.ones(60, bool))
    assert (plane is not None) == is_exact
    if is_exact:
        assert plane.holds(np.array([[0, 0, 10 * deviation], [0, 0, 100 * deviation]])).tolist() == [True, False]
        assert np.abs(plane.normal).argmax() == 0


def test_an_exact_fit_has_unit_normals_whose_largest_entry_or_redundant_column_is_positive():
    X = normal(60, 2)
    one = pe.pearson(np.column_stack([X, 5 - 3 * X[:, 0] + X[:, 1]])).exact_fit
    assert_allclose([*one.normal, one.offset], np.array([3, -1, 1, 5]) / np.sqrt(11))
    two = pe.pearson(np.column_stack([X, X])).exact_fit
    assert_allclose(two.normals, np.array([[-1, 0, 1, 0], [0, -1, 0, 1]]) / np.sqrt(2), atol=1e-12)
    assert (str(one), str(two)) == (
        "60 rows lie on one hyperplane in columns 0, 1, 2",
        "60 rows lie on 2 hyperplanes in columns 0, 1, 2, 3",
    )


@pytest.mark.parametrize(("steps", "allowed"), [((1, 1, 1), 0.15), ((2, 1, 2), 0.06), ((0, 1, 1), 0.1)])
def test_a_relation_is_widened_by_half_a_digit_of_each_term(steps, allowed):
    first, second = PARTS[:, 0].round(steps[0]), PARTS[:, 1].round(steps[1])
    values = np.column_stack([first, second, (first + second).round(steps[2])])
    plane = relations.within_rounding(TOTAL, values)
    assert plane.holds(np.array([[0, 0, allowed], [0, 0, allowed + 1e-3]])).tolist() == [True, False]


def test_a_relation_of_two_columns_is_widened_but_a_tie_is_not():
    values = PARTS.round(1)[:, [0, 0]]
    equal = Hyperplane(np.array([1, 0]), np.zeros(2), np.ones(2), np.array([1.0, -1]))
    tie = Hyperplane(np.array([0]), np.zeros(1), np.ones(1), np.ones(1))
    assert [relations.within_rounding(plane, values).tolerance for plane in (equal, tie)] == pytest.approx([0.1, 0])


@pytest.mark.parametrize(
    ("violations", "miss", "is_widened"),
    [(5, 0.04, False), (6, 0.04, True), (6, 0.06, False), (29, 1, False), (30, 1, True)],
)
def test_a_relation_is_no_rule_if_half_of_the_rows_violate_it_or_a_tenth_by_a_little(violations, miss, is_widened):
    values = np.zeros((60, 3))
    values[:violations, 2] = miss
    widened = left_out.admitting_minorities(TOTAL, values, np.ones(60, bool))
    assert widened.tolerance == pytest.approx(10 * miss * is_widened)


@pytest.mark.parametrize(("accepted", "usual"), [([0, 0, 0, 1, 1], 2), ([0, 0, 0, 0, 1], 9)])
def test_the_usual_minority_value_is_that_of_the_accepted_rows(accepted, usual):
    tie, values = Hyperplane(np.array([0]), np.zeros(1), np.ones(1), np.ones(1)), np.array([[9.0, 9, 9, 2, 0]]).T
    assert left_out.admitting_minorities(tie, values, np.array(accepted, bool)).tolerance == 10 * usual


@pytest.mark.parametrize(("share", "expected"), [(0.009, True), (0.011, False)])
def test_a_column_is_nearly_explained_up_to_a_hundredth_of_its_variance(share, expected):
    correlation = np.array([[1, np.sqrt(1 - share)], [np.sqrt(1 - share), 1]])
    assert relations.is_nearly_explained(correlation) == expected
    assert relations.is_nearly_explained(np.array([correlation, np.eye(2), np.eye(2)])).ravel().tolist() == [
        expected,
        False,
        False,
    ]
    assert relations._is_explained_but_for_rounding(PARTS.round(1), np.arange(2), correlation) == expected
    assert not relations._is_explained_but_for_rounding(PARTS.round(6), np.arange(2), correlation)


def with_a_sparse_part(n, violations):
    """Column 3 is the total of three parts, of which column 2 is mostly zero."""
    X = np.abs(normal(n, 3))
    X[np.arange(n) % 5 < 3, 2] = 0
    total = X.sum(axis=1)
    total[:violations] += normal(violations, 1, 1)[:, 0] / 5
    return np.column_stack([X, total])


@pytest.mark.parametrize(
    ("n", "violations", "is_found"), [(100, 0, True), (100, 40, True), (100, 50, False), (3000, 600, True)]
)
def test_a_total_with_a_tied_part_is_found_if_it_holds_in_most_rows(n, violations, is_found):
    X, fitted = with_a_sparse_part(n, violations), np.array([0, 1, 3])
    tie = Hyperplane(np.array([2]), np.zeros(1), np.ones(1), np.ones(1))
    plane = relations.hidden_relation(X, np.ones(n, bool), fitted, np.eye(3), (tie,))
    assert (plane is not None) == is_found
    if is_found:
        assert sorted(plane.columns) == [0, 1, 2, 3]
        assert np.flatnonzero(~plane.holds(X)).tolist() == list(range(violations))


@pytest.mark.parametrize(("n", "p", "rows"), [(1000, 3, 1000), (1001, 3, 1000), (1300, 60, 1200)])
def test_a_relation_is_sought_in_a_thousand_rows_or_twenty_a_column(n, p, rows):
    assert relations._sample(normal(n, p)).n == rows


@pytest.mark.parametrize(("n", "is_found"), [(7, False), (8, True)])
def test_a_regression_needs_twice_as_many_rows_as_terms(n, is_found):
    plane = relations._by_trimmed_regression(standardized(WITH_TOTAL[:n]), 2, np.arange(2))
    assert (plane is not None) == is_found


def test_a_regression_names_only_the_columns_that_matter_and_no_constant():
    X = np.column_stack([WITH_TOTAL, normal(60, 1, 1), np.ones(60)])
    assert relations._by_trimmed_regression(standardized(X), 2, np.array([0, 1, 3])).columns.tolist() == [2, 0, 1]
    assert relations._by_trimmed_regression(standardized(X), 4, np.array([0, 1, 3])) is None


def test_the_contributions_of_a_singular_fit_are_those_of_the_pseudo_inverse_correlation():
    X = np.column_stack([PARTS, PARTS @ [7, -0.3], 2.54 * PARTS[:, 0]])
    z = stats.zscore(X, ddof=1)
    assert_allclose(pe.pearson(X).contributions(X), z * (z @ np.linalg.pinv(np.corrcoef(X.T), 1e-10)), atol=1e-9)


def test_a_relation_fills_a_single_hole_and_says_nothing_of_two():
    X = np.column_stack([WITH_TOTAL, 2.54 * PARTS[:, 0], np.arange(60) % 7 == 0])
    fit, row = pe.mcd(X), X[1]
    holes = np.array([[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [1, 0, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 1]], bool)
    assert_allclose(fit.impute(np.where(holes, np.nan, row)), [row] * 5)
    filled = fit.impute([[row[0], np.nan, np.nan, row[3], 0]])[0]
    by_regression = fit.center[1] + fit.covariance[0, 1] / fit.covariance[0, 0] * (row[0] - fit.center[0])
    assert_allclose(filled[1:3], [by_regression, row[0] + by_regression])


@pytest.mark.parametrize("observed", [1, 2, 5])
def test_a_distance_in_some_cells_gets_that_of_wilson_and_hilferty_in_all(observed):
    def quantile(freedom, z):
        return freedom * (1 - 2 / (9 * freedom) + z * np.sqrt(2 / (9 * freedom))) ** 3

    z = np.array([-1, 0, 2, 6])
    assert_allclose(missing.as_if_complete(quantile(observed, z), np.full(4, observed), 6), quantile(6, z))
    assert missing.as_if_complete(np.zeros(2), np.array([0, 6]), 6).tolist() == [0, 0]


def test_a_covariance_without_a_variance_still_measures():
    metric = Metric.of_covariance(np.zeros(2), np.diag([0.25, 0]))
    assert_allclose(metric.distances_of(np.array([[1, 0], [0, 1e-8]])), [4, 1])


@pytest.mark.parametrize("estimator", [pe.mcd, pe.olive_hawkins, pe.s_estimate])
def test_nearly_collinear_columns_give_the_fit_of_their_difference(estimator):
    X = normal(60, 2) * [1, 1e-7]
    X[:8, 1] += 1e-6
    fit = estimator(np.cumsum(X, axis=1))
    assert fit.exact_fit is None and fit.outliers[:8].all()
    if estimator is not pe.olive_hawkins:  # which is not equivariant
        assert_allclose(fit.distances, estimator(X * [1, 1e7]).distances, rtol=1e-3, atol=1e-3)
