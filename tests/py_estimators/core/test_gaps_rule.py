"""The rule for a group beyond a gap, on both sides of each of its thresholds."""

import numpy as np
import pytest

from py_estimators.core import group
from py_estimators.core.stack import Stack
from py_estimators.core.standardized import Standardized


def with_group(n, p, size, gap):
    """The first `size` rows lie so many standard deviations beyond the others in column 0, once those are shrunk."""
    X = np.random.default_rng(0).normal(size=(n, p))
    body = np.linspace(-1, 1, n - size) * (1 + np.linspace(-1, 1, n - size) ** 2 / 50)  # densest in the middle
    others = np.column_stack([np.ones(n - size), body])
    X[size:, 1:] -= others @ np.linalg.lstsq(others, X[size:, 1:])[0]
    X[:size, 1:] -= X[:size, 1:].mean(axis=0)
    X[:, 0] = np.r_[body.max() + gap * body.std() / np.sqrt((n - p - 1) / n) + np.arange(size) / 1e4, body]
    return X


def found(X, **options):
    n, p = X.shape
    regular = (n + p + 1) // 2
    return group.find_group(Standardized.robustly(X, regular), regular, **options)


def set_apart(X, **options):
    return 0 if (result := found(X, **options)) is None else result.outliers.sum()


@pytest.mark.parametrize(("n", "p"), [(35, 1), (35, 7), (50, 10), (100, 2), (600, 2)])
def test_a_gap_is_five_standard_deviations(n, p):
    assert [set_apart(with_group(n, p, n // 5, gap)) for gap in (4.7, 5.1)] == [0, n // 5]


@pytest.mark.parametrize(("n", "p"), [(601, 2), (3000, 12)])
def test_long_data_have_nearly_the_same_gap_along_the_direction_of_a_sample(n, p):
    assert [set_apart(with_group(n, p, n // 5, gap)) for gap in (4.7, 6.2)] == [0, n // 5]


@pytest.mark.parametrize(
    ("n", "p", "options"), [(34, 1, {}), (49, 10, {}), (30, 10, {}), (100, 2, {"is_reduced": True})]
)
def test_with_few_rows_a_gap_is_fifteen(n, p, options):
    assert [set_apart(with_group(n, p, 6, gap), **options) for gap in (14.3, 15.2)] == [0, 6]


def test_no_group_is_sought_below_three_rows_a_column():
    assert found(with_group(29, 10, 6, 1000)) is None


@pytest.mark.parametrize(("n", "fewest"), [(40, 5), (120, 6), (121, 7)])
def test_a_group_has_five_rows_and_a_twentieth_of_all(n, fewest):
    assert [set_apart(with_group(n, 2, size, 30)) for size in (fewest - 1, fewest)] == [0, fewest]


@pytest.mark.parametrize(
    ("size", "gap", "is_population"), [(42, 8, False), (43, 8, True), (43, 16, False), (49, 16, False)]
)
def test_over_42_percent_of_the_rows_are_outliers_only_if_they_are_remote(size, gap, is_population):
    result = found(with_group(100, 2, size, gap))
    assert (result.outliers.sum(), result.population.sum()) == ((0, size) if is_population else (size, 0))


def test_a_group_beyond_the_breakdown_point_is_a_population():
    data = Standardized.robustly(with_group(100, 2, 26, 30), 51)
    assert [group.find_group(data, regular).outliers.sum() for regular in (74, 75)] == [26, 0]


def test_the_body_keeps_the_rows_of_the_mcd():
    assert [group._least_sizes(n, 3)[0] for n in (20, 21, 22)] == [12, 12, 13]


def test_a_group_is_remote_from_fifteen_standard_deviations():
    assert [found(with_group(100, 2, 20, gap)).is_remote for gap in (14.3, 15.2)] == [False, True]


def test_groups_in_two_directions_are_both_found():
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[:10, 0] += 400
    X[10:20, 1] += 20
    assert set_apart(X) == 20
    assert set_apart(X, accepted=np.arange(100) >= 10) == 20
    assert found(X, accepted=np.arange(100) >= 20) is None


@pytest.mark.parametrize(("n", "p"), [(29, 10), (30, 10), (10, 1), (11, 1), (12, 2), (50, 10)])
def test_a_stack_is_searched_as_its_tables_are(n, p):
    tables = np.array([with_group(n, p, 5, gap) for gap in (3, 16, 16)])
    accepted = np.arange(n) >= np.array([[0], [0], [5]])
    expected = [found(X, accepted=rows) is not None for X, rows in zip(tables, accepted, strict=True)]
    assert group.may_accept_group(Stack.robustly(tables, (n + p + 1) // 2), accepted).tolist() == expected


def test_a_stack_has_the_same_least_gap():
    tables = np.array([with_group(100, 2, 20, gap) for gap in (4.7, 5.1)])
    assert group.may_accept_group(Stack.robustly(tables, 51), np.ones((2, 100), bool)).tolist() == [False, True]


def test_the_gap_of_a_lattice_is_measured_with_its_rounding():
    """Rounding to a step of 1 has a standard deviation of √(1/12)."""
    for gap, expected in ((4.9, 0), (5.1, 20)):
        x = np.r_[np.zeros(80), np.full(20, gap * np.sqrt(1 / 12) / np.sqrt(98 / 100))]
        data = Standardized.robustly(x[:, None], 100)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(group, "lattice_steps", lambda columns, unit=data.unit: 1 / unit)
            assert group._tested_on_all_rows(data, [np.ones(1)], 51, 5, 51, 5.0).outliers.sum() == expected


def test_a_sample_of_rows_is_even_in_rank_whatever_the_units():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    rows, scaled = (group.spread_evenly(Standardized.robustly(X * units, 501), 10) for units in (1, [1, 37]))
    ranks = np.hypot(*(X - np.median(X, axis=0)).T).argsort().argsort()
    assert rows.tolist() == scaled.tolist()
    np.testing.assert_allclose(ranks[rows], np.arange(50, 1000, 100), atol=50)
