"""Rules that change an answer only on rare data, each on data that were made for it."""

import numpy as np
import pytest
from scipy import stats

import py_estimators as pe
from py_estimators.core.hyperplanes import Hyperplane
from py_estimators.core.relations import within_rounding
from py_estimators.core.standardized import Standardized
from py_estimators.covariance import cov_rob, fit
from py_estimators.findings.tails import heavy_tail
from py_estimators.inference.distributions import ScaledChi2
from py_estimators.kernels.roots import find_root
from py_estimators.kernels.screening import bound_steps, screen_for
from py_estimators.sklearn.detector import recognise


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def squared_distances(rows, others):
    offsets = rows - others.mean(axis=0)
    return np.sum(offsets @ np.linalg.inv(np.cov(others.T)) * offsets, axis=1)


def test_an_mrcd_with_a_common_correlation_fills_a_cell_by_regression():
    estimate = pe.mrcd(normal(20, 30) + normal(20, 1, 1), target="equicorrelation")
    row, seen = normal(1, 30, 2)[0], np.arange(30) % 4 > 0
    weights = np.linalg.solve(estimate.covariance[np.ix_(seen, seen)], (row - estimate.center)[seen])
    expected = estimate.center + estimate.covariance[:, seen] @ weights
    np.testing.assert_allclose(estimate.impute(np.where(seen, row, np.nan))[0], expected, atol=1e-6)


def test_the_mrcd_takes_any_condition_number_above_one():
    assert pe.mrcd(normal(20, 30), max_condition=1.5).rho > pe.mrcd(normal(20, 30)).rho


@pytest.mark.parametrize(("accepted", "warnings"), [(4, 0), (5, 1)])
def test_a_second_population_is_noted_only_if_the_fit_accepts_five_of_its_rows(accepted, warnings, recwarn):
    X = normal(400, 2)
    X[216:, 0] += 11
    _, notes = fit.masked_group(Standardized.robustly(X, 201), 201, np.arange(400) < 216 + accepted)
    assert len(notes) == len(recwarn) == warnings


def test_the_ellipsoid_of_a_subset_covers_h_rows():
    X, rows = normal(30, 2), np.arange(30) < 16
    found = cov_rob._Ellipsoids(Standardized.robustly(X, 16), 16, []).from_rows(rows)
    reach = np.sort(squared_distances(X, X[rows]))[15]
    assert found.objective == pytest.approx(np.linalg.slogdet(2 * reach * np.cov(X[rows].T))[1])


@pytest.mark.parametrize("n", range(9, 16))
def test_of_equally_narrow_windows_the_mcd_of_one_column_takes_that_of_r(r, n):
    X = np.arange(float(n))[:, None]
    expected = r.call("fit_covMcd", X=X, seed=1, options={}).values
    assert pe.mcd(X).raw_center == pytest.approx(expected["raw_center"])


@pytest.mark.parametrize(("n", "p"), [(40, 2), (101, 5)])
def test_the_screen_predicts_the_determinant_that_c_steps_reach(n, p):
    rng, h = np.random.default_rng(0), (n + p + 1) // 2
    data = Standardized.robustly(rng.normal(size=(n, p)), h)
    starts = np.array([rng.permutation(n)[: p + 1] for _ in range(64)], np.int32)
    X, bounds, expected = data.columns.T, np.empty(64), []
    bound_steps(data.rows().by_row, starts, h, 2, screen_for(n, p), bounds)
    for rows in starts:
        for _ in range(2):
            rows = squared_distances(X, X[rows]).argsort()[:h]
        expected.append(np.linalg.slogdet(np.cov(X[rows].T))[1])
    is_sure = bounds > -np.inf
    assert is_sure.mean() > 0.7
    np.testing.assert_allclose(bounds[is_sure], np.array(expected)[is_sure] - 1e-3, atol=1e-6)


@pytest.mark.parametrize(("misses", "is_rounded"), [(4, False), (5, True)])
def test_whole_numbers_count_as_rounded_if_a_twentieth_of_the_rows_miss_their_total_by_one(misses, is_rounded):
    parts = np.random.default_rng(0).integers(0, 99, (100, 2))
    X = np.column_stack([parts.sum(axis=1) + (np.arange(100) < misses), parts]).astype(float)
    total = Hyperplane(np.arange(3), np.zeros(3), np.ones(3), np.array([1.0, -1, -1]))
    assert within_rounding(total, X).holds(X).all() == is_rounded


@pytest.mark.parametrize("freedom", [4, 6, 8, 12, 15, 25, 30, 40])
def test_a_tail_has_the_degrees_of_freedom_of_its_rows(freedom):
    distances = 8 * stats.f.ppf((np.arange(20_000) + 0.5) / 20_000, 8, freedom)
    assert heavy_tail(distances, ScaledChi2(8), 8).denominator == freedom


def test_the_findings_name_each_transform():
    X = np.column_stack([np.exp(normal(300, 1)), normal(300, 1, 1)])
    assert "Transformed for skew: column 0 (logarithm)." in pe.find_outliers(X).notes


def test_a_t2_test_says_how_many_samples_it_compares():
    X = normal(20, 2)
    assert "one sample" in pe.t2_test(X).method and "two samples" in pe.t2_test(X[:9], X[9:]).method


@pytest.mark.parametrize(("n", "is_held_out"), [(2099, True), (2100, False)])
def test_rows_are_held_out_until_there_are_a_hundred_for_each_column(n, is_held_out):
    result = pe.classical_pca(normal(n, 21), k=2)
    assert np.allclose(result.held_out.distances[0], result.score_distances) != is_held_out


def test_every_fitted_row_is_recognised_by_its_distance():
    known, positions = recognise(np.array([3.0, 9, 1, 5]), np.array([9.0, 2, 1, 10, 5, 3]))
    assert (known.tolist(), positions.tolist()) == ([True, False, True, False, True, True], [1, 2, 3, 0])


def test_a_steep_root_is_found_where_uniroot_finds_it(in_r):
    problems = [(power, level) for power in range(2, 40) for level in (1e-6, 1e-3, 0.1, 0.9)]
    script = "apply(problems, 1, function(p) uniroot(function(x) x^p[1] - p[2], c(0, 1.1))$root)"
    found = [find_root(lambda x, power, level: x**power - level, 0, 1.1, each) for each in problems]
    np.testing.assert_allclose(found, in_r(script, problems=problems), rtol=1e-9)
