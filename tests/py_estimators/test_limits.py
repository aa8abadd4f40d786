"""Stated rules and limits, each on both of its sides."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import py_estimators as pe
from py_estimators import plots
from py_estimators.core.errors import check_integer, check_number
from py_estimators.core.hyperplanes import recorded_steps
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.mcd import deterministic
from py_estimators.decomposition.eigen import count_components

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def is_accepted(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except pe.InputError:
        return False
    return True


@pytest.mark.parametrize("kind", [int, float, np.int32])
def test_a_range_has_its_ends(kind):
    values = [kind(value) for value in range(1, 6)]
    assert [is_accepted(check_integer, "x", x, 2, 4) for x in values] == [False, True, True, True, False]
    assert [is_accepted(check_number, "x", x, 2, 4) for x in values] == [False, True, True, True, False]
    assert [is_accepted(check_number, "x", x, 2, 4, ends=False) for x in values] == [False, False, True, False, False]


@pytest.mark.parametrize("p", [2, 3, 5])
@pytest.mark.parametrize(
    ("function", "fewest"),
    [
        (pe.mcd, lambda p: p + 2),
        (pe.mve, lambda p: p + 2),
        (pe.pearson, lambda p: 2),
        (pe.spearman, lambda p: 2),
        (pe.spatial_median, lambda p: 1),
        (pe.pursuit_pca, lambda p: 3),
        (pe.find_outliers, lambda p: 6),
        (pe.t2_test, lambda p: p + 1),
        (lambda X: pe.wilks_test(X, np.arange(len(X)) % 2), lambda p: p + 2),
        (lambda X: plots.distance_plot(pe.pearson(X), X, ax=Figure().subplots()), lambda p: p + 2),
    ],
)
def test_the_fewest_rows_are_accepted_and_one_less_is_not(function, fewest, p):
    assert [is_accepted(function, normal(n, p)) for n in (fewest(p) - 1, fewest(p))] == [False, True]


@pytest.mark.parametrize(
    "options", [{"nsamp": 1}, {"alpha": 1}, {"start": [0, 1, 19]}, {"seed": 2**31 - 1}, {"seed": 1 - 2**31}]
)
def test_the_mcd_takes_an_option_at_its_limit(options):
    assert is_accepted(pe.mcd, normal(20, 2), **options)


@pytest.mark.parametrize(
    "options", [{"nsamp": 0}, {"start": [0, 1]}, {"start": [0, 1, 20]}, {"start": [-1, 1, 2]}, {"seed": 2**31}]
)
def test_the_mcd_refuses_an_option_just_beyond(options):
    assert not is_accepted(pe.mcd, normal(20, 2), **options)


def test_incomplete_columns_need_two_more_values_than_there_are_columns():
    tables = [
        np.column_stack([normal(40, 2), np.where(np.arange(40) < m, normal(40, 1, 1).T[0], np.nan)]) for m in (4, 5)
    ]
    assert [is_accepted(pe.mcd, X, missing="use") for X in tables] == [False, True]


@pytest.mark.parametrize(
    ("eigenvalues", "k", "expected"),
    [
        ([5, 2.9, 2, 0.1], "auto", 3),
        ([5, 3.1, 1.8, 0.1], "auto", 2),
        ([1, *[9e-4] * 900], "auto", 2),
        ([1, 11e-4, *[9e-4] * 900], "auto", 3),
        ([3, 2, 1], "kaiser", 1),
        ([3, 2.1, 1], "kaiser", 2),
        ([1, 1, 1], "kaiser", 1),
        ([2, 1, 1], 0.5, 1),
        ([2, 1, 1], 0.51, 2),
    ],
)
def test_a_rule_for_k_counts_as_it_says(eigenvalues, k, expected):
    assert count_components(np.array(eigenvalues, float), k) == expected


def test_the_recorded_step_is_the_last_decimal_place():
    x = normal(3000, 1)[:, 0]
    columns = [x.round(), x.round(1), x.round(7), (x / 10).round(15), x / 7e3, 2.0**60 * (9 + x)]
    assert recorded_steps(np.column_stack(columns)) == pytest.approx([1, 0.1, 1e-7, 1e-15, 0, 0], abs=0)


@pytest.mark.parametrize("estimator", [pe.mcd, pe.ogk])
def test_a_tied_columns_value_is_wild_beyond_ten_times_the_usual_distance(estimator):
    X = np.column_stack([normal(200, 2), np.where(np.arange(200) % 5 == 0, 2.0, 0.0)])
    X[1:3] = [[0, 0, 19.9], [0, 0, -20.1]]
    assert estimator(X).outliers[1:3].tolist() == [False, True]


def test_a_left_out_column_is_completed_by_regression_over_the_regular_rows():
    X = normal(200, 3)
    X[:, 2] = X[:, 0] + X[:, 2] > 1
    fit, others = pe.mcd(X), pe.mcd(X[:, :2])
    design, y = np.column_stack([np.ones(200), X[:, :2]])[~fit.outliers], X[~fit.outliers, 2]
    (intercept, *slopes), squares = np.linalg.lstsq(design, y)[:2]
    cross = others.covariance @ slopes
    assert fit.center == pytest.approx([*others.center, intercept + others.center @ slopes])
    assert fit.covariance[2] == pytest.approx([*cross, cross @ slopes + squares[0] / (len(y) - 1)])


@pytest.mark.parametrize("size", [1e100, 1e300])
@pytest.mark.parametrize("estimator", [pe.mcd, pe.ogk, pe.olive_hawkins, pe.mrcd, pe.s_estimate, pe.robpca])
def test_huge_values_of_either_sign_act_as_large_ones(estimator, size):
    X, is_far = normal(60, 3), normal(60, 3, 1) > 1.5
    large, huge = (estimator(np.where(is_far, np.sign(X) * value, X)) for value in (1e30, size))
    np.testing.assert_allclose(huge.center, large.center, atol=1e-6)
    assert np.array_equal(huge.outliers, large.outliers)


@pytest.mark.parametrize("column", range(3))
def test_a_column_whose_variance_is_out_of_range_is_named(column):
    X = normal(40, 3)
    X[:15, column] *= 1e200
    with pytest.raises(pe.InputError, match=f"column {column}"):
        pe.mcd(X, alpha=0.9)


def test_c_steps_go_on_over_several_calls_until_the_subset_repeats(monkeypatch):
    monkeypatch.setattr(deterministic, "_STEPS_AT_ONCE", 1)
    X, h = normal(3000, 3), 1502
    rows = deterministic.converged(Standardized.robustly(X, h), np.arange(3000) < 4, h)
    offsets = X - X[rows].mean(axis=0)
    distances = np.sum(offsets @ np.linalg.inv(np.cov(X[rows].T)) * offsets, axis=1)
    assert distances[rows].max() < distances[~rows].min()
