import itertools
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from py_estimators import DroppedRowsWarning, InputError, RRandom, load, mrcd, outlier_test, set_threads
from py_estimators.covariance.mrcd.estimator import TARGETS

SHAPES = [(60, 4), (30, 22), (24, 60)]


def table(n, p, seed=1, outliers=0):
    """Normal rows with two common factors, of which the first few are shifted."""
    rng = RRandom(seed)
    X = rng.rnorm((n, p)) + rng.rnorm((n, 2)) @ rng.rnorm((2, p), sd=0.7)
    X[:outliers] += 6 * (-1.0) ** np.arange(p)
    return X


def in_r(r, X, **options):
    return r.call("fit_CovMrcd", X=X, options=options).values


@pytest.fixture(scope="module")
def tables(r):
    return {
        **r.call("package_datasets", package="robustbase").values,
        **r.call("package_datasets", package="rrcov").values,
    }


def assert_as_r(fit, expected):
    """To the digits that R's single-precision Qn leaves."""
    assert fit.subset.tolist() == sorted(expected["subset"])
    for name in ("rho", "objective", "center", "covariance", "correlation", "target", "distances"):
        size = np.abs(expected[name]).max()
        np.testing.assert_allclose(getattr(fit, name), expected[name], atol=1e-6 * size, rtol=0, err_msg=name)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("options", [{}, {"alpha": 0.75}, {"rho": 0.3}, {"max_condition": 5}, {"alpha": 1}])
def test_tall_data_give_the_answer_of_r(r, target, options):
    X = table(60, 6, outliers=8)
    fit, expected = mrcd(X, target=target, **options), in_r(r, X, target=target, **options)
    assert_as_r(fit, expected)
    assert np.array_equal(fit.outliers, expected["outliers"])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", SHAPES[1:])
def test_wide_data_give_the_answer_of_r_from_our_subset(r, shape, target):
    X = table(*shape, outliers=4)
    fit = mrcd(X, target=target)
    assert_as_r(fit, in_r(r, X, target=target, start=[fit.subset.tolist()], rho=fit.rho))


def test_on_wide_data_the_objective_is_on_average_no_worse_than_that_of_r(r):
    own_rho, same_rho = [], []
    for seed in range(24):
        X = table(24, 40, seed, outliers=seed % 5)
        expected = in_r(r, X)
        own_rho.append(mrcd(X).objective - expected["objective"])
        same_rho.append(mrcd(X, rho=expected["rho"]).objective - expected["objective"])
    assert np.mean(own_rho) <= 0
    assert np.mean(same_rho) <= 0


@pytest.mark.parametrize("shape", [*SHAPES, (31, 16), (25, 25), (25, 300)])
def test_the_order_of_rows_and_columns_and_their_units_change_nothing(shape):
    n, p = shape
    for seed in range(5):
        X, rng = table(n, p, seed, outliers=seed), RRandom(seed)
        rows, columns, units = rng.sample(n), rng.sample(p), 10 ** rng.runif(p, -9, 9) * (-1) ** np.arange(p)
        fit, moved = mrcd(X), mrcd((X[rows][:, columns] + 100) * units)
        assert sorted(rows[moved.subset]) == fit.subset.tolist()
        np.testing.assert_allclose(moved.distances, fit.distances[rows], rtol=1e-9)
        np.testing.assert_allclose(moved.center / units - 100, fit.center[columns], atol=1e-9)
        assert moved.objective == pytest.approx(fit.objective + 2 * np.log(np.abs(units)).sum())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("far", [1e3, 1e12, 1e300])
def test_far_rows_are_flagged_and_leave_the_estimate_alone(shape, far):
    X, count = table(*shape), shape[0] // 3
    X[:count] = far * (1 + RRandom(2).runif((count, shape[1])))
    fit = mrcd(X)
    assert fit.outliers[:count].all()
    assert fit.subset.min() >= count
    assert np.abs(fit.center).max() < 3


def test_a_tight_cluster_of_outliers_in_wide_data_is_flagged():
    X = table(40, 120)
    X[:8] = 4 * (-1.0) ** np.arange(120) + 0.1 * X[:8]
    assert mrcd(X).outliers[:8].all()


def test_starts_are_compared_by_the_logarithms_of_determinants_that_underflow(r):
    X = RRandom(1).rnorm((20, 400))
    halves = [list(range(10)), list(range(10, 20))]
    worse, better = sorted(halves, key=lambda start: -mrcd(X, rho=0.1, start=start).objective)
    fit = mrcd(X, rho=0.1, start=[worse, better])
    assert fit.subset.tolist() == better
    assert fit.objective == pytest.approx(np.linalg.slogdet(fit.covariance)[1])
    assert fit.objective < in_r(r, X, rho=0.1, start=[worse, better])["objective"] - 0.01


def test_small_units_do_not_change_rho(r, tables):
    X = tables["bushfire"]
    assert mrcd(X * 1e-5).rho == pytest.approx(in_r(r, X)["rho"], rel=1e-6)
    assert mrcd(X * 1e-5).rho == pytest.approx(0.0390, abs=5e-5)
    assert_as_r(mrcd(X * 1e-5, as_r=True), in_r(r, X * 1e-5))


@pytest.mark.parametrize("shape", [(50, 100), (60, 40), (100, 20)])
def test_few_clean_rows_are_flagged_where_r_flags_a_third_or_more(shape):
    count = 20 if shape[0] > 2 * shape[1] else 3  # the flags of a wide fit take a simulation
    samples = [RRandom(seed).rnorm(shape) for seed in range(count)]
    assert np.mean([mrcd(X).outliers for X in samples]) < 0.05
    assert mrcd(samples[0], as_r=True).outliers.mean() > 1 / 3


def test_the_six_samples_with_alcohol_are_the_outliers_of_octane(tables):
    assert (np.flatnonzero(mrcd(tables["octane"][:, 1:]).outliers) + 1).tolist() == [25, 26, 36, 37, 38, 39]


def test_a_single_start_is_used():
    X, start = table(24, 60), list(range(0, 24, 2))
    assert mrcd(X, start=start).subset.tolist() == mrcd(X, start=[start, start]).subset.tolist() == start


@pytest.mark.parametrize("n", [3, 4, 10, 11])
@pytest.mark.parametrize("target", TARGETS)
def test_one_column_gives_the_subset_of_least_variance(n, target):
    for seed in range(5):
        x = RRandom(seed).rt(n, 2)
        fit = mrcd(x, target=target)
        best = min(itertools.combinations(range(n), fit.h), key=lambda rows: x[list(rows)].var())
        assert fit.subset.tolist() == list(best)
        expected = (1 - fit.rho) * fit.factors.consistency * x[fit.subset].var(ddof=1) + fit.rho * fit.target[0, 0]
        assert fit.covariance[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_factors_give_what_the_matrices_do(shape, target):
    X, new = table(*shape), table(5, shape[1], seed=2)
    fit = mrcd(X, target=target)
    scatter = fit.factors.consistency * np.cov(X[fit.subset].T)
    np.testing.assert_allclose(fit.covariance, fit.rho * fit.target + (1 - fit.rho) * scatter, atol=1e-12)
    np.testing.assert_allclose(fit.precision @ fit.covariance, np.eye(shape[1]), atol=1e-10)
    parts = (new - fit.center) @ fit.precision * (new - fit.center)
    np.testing.assert_allclose(fit.mahalanobis(new), parts.sum(axis=1))
    np.testing.assert_allclose(fit.contributions(new), parts, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_deleted_distance_is_that_from_the_rest_of_the_subset(shape):
    X = table(*shape)
    fit = mrcd(X)
    row, others = fit.subset[0], X[fit.subset[1:]]
    weight = (1 - fit.rho) * fit.factors.consistency * (fit.h - 2) / (fit.h - 1)
    offset, scatter = X[row] - others.mean(axis=0), fit.rho * fit.target + weight * np.cov(others.T)
    assert fit.deleted_distances[row] == pytest.approx(offset @ np.linalg.solve(scatter, offset))


def test_many_columns_never_make_a_square_matrix(tmp_path):
    X = table(20, 30_000, outliers=3)
    mrcd(X[:, :50])
    tracemalloc.start()
    fit = mrcd(X)
    fit.save(tmp_path / "fit.zip")
    copies = [load(tmp_path / "fit.zip"), pickle.loads(pickle.dumps(fit))]
    assert "p = 30000" in repr(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
    assert fit.outliers[:3].all()
    for copy in copies:
        np.testing.assert_allclose(copy.mahalanobis(X), fit.distances)
    with pytest.raises(InputError, match="would take 7 GB"):
        _ = fit.covariance


def test_another_blas_kernel_changes_nothing(tmp_path):
    stack = np.array([table(24, 60, seed, outliers=seed % 4) for seed in range(12)])
    np.save(tmp_path / "stack.npy", stack)
    code = "import numpy, py_estimators; print(*(py_estimators.mrcd(X).objective for X in numpy.load('stack.npy')))"
    environment = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    np.testing.assert_allclose(np.array(printed.split(), float), [mrcd(X).objective for X in stack], rtol=1e-9)


def test_the_thread_count_changes_nothing():
    X = table(60, 900, outliers=5)
    try:
        fits = [set_threads(count) or mrcd(X) for count in (1, 3)]
    finally:
        set_threads(None)
    assert np.array_equal(fits[0].distances, fits[1].distances)


def test_labels_and_missing_rows_line_up_with_the_input():
    frame = pd.DataFrame(table(21, 30, outliers=2), index=list("abcdefghijklmnopqrstu")).add_prefix("nm")
    frame.loc["e", "nm3"] = np.nan
    with pytest.warns(DroppedRowsWarning):
        fit = mrcd(frame)
    assert fit.outliers[["a", "b"]].all()
    assert np.isnan(fit.distances["e"])
    assert fit.distances.dropna().equals(mrcd(frame.dropna()).distances)
    assert fit.precision.columns.equals(frame.columns)
    assert fit.mahalanobis(frame.iloc[:2, ::-1]).tolist() == pytest.approx(fit.distances[:2].tolist())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.filterwarnings("ignore:Exact fit")
def test_tied_and_constant_columns_get_a_note_and_follow_their_units(shape, target):
    X = table(*shape, outliers=3)
    X[:, 0] = 5.0
    X[6:, 1] = 0.0
    fit, scaled = mrcd(X, target=target), mrcd(X * 2.0**-30, target=target)
    assert any(names in fit.departures[0].text for names in ("column 1", "columns 0, 1"))
    assert fit.outliers[:3].all()
    np.testing.assert_allclose(scaled.distances, fit.distances, rtol=1e-8)


@pytest.mark.parametrize("shape", [(3, 2), (8, 40)])
def test_equal_rows_are_no_outliers(shape):
    assert not mrcd(np.ones(shape)).outliers.any()


def test_of_two_groups_of_six_only_the_spoilt_sample_is_flagged_as_by_the_test():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 300)) * np.where(np.arange(12) == 9, 4, 1)[:, None]
    X[6:, :30] += 7
    fit = mrcd(X)
    test = outlier_test(fit)
    assert np.flatnonzero(fit.outliers).tolist() == np.flatnonzero(test.outliers).tolist() == [9]
    assert fit.cutoff == test.cutoff


def test_many_rows_keep_the_cutoff_of_r():
    assert mrcd(table(60, 6)).cutoff == pytest.approx(stats.chi2.ppf(0.975, 6))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (table(2, 5), {}, "at least 3"),
        (table(10, 20), {"rho": 0}, "singular at rho = 0"),
        (table(10, 20), {"rho": 1}, "below 1"),
        (table(10, 20), {"alpha": 0.4}, "alpha"),
        (table(10, 20), {"target": "diagonal"}, "target must be one of"),
        (table(10, 20), {"start": [0, 1, 2]}, "h = 5 rows, not 3"),
        (table(10, 20), {"start": [0, 1, 2, 3, 10]}, "row positions"),
        (table(10, 20) * 1e200, {}, "too large or too small"),
        (np.vstack([table(10, 3), [0, 1e300, 0]]), {"alpha": 1}, "column 1 so extreme"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, options, message):
    with pytest.raises(InputError, match=message):
        mrcd(X, **options)


@pytest.mark.parametrize(("rho", "far"), [(1e-8, 1e6), (0.5, 1e10)])
def test_a_subset_is_refused_by_its_condition_number_and_not_by_its_size(rho, far):
    """The smallest variance of a wide fit is rho, and one value of a row makes the largest about its square over n."""

    def fit(value):
        X = RRandom(1).rnorm((10, 20))
        X[0, 1] = value
        return mrcd(X, alpha=1, rho=rho)

    assert fit(far / 10).covariance[1, 1] == pytest.approx((1 - rho) * (far / 10) ** 2 / 10, rel=1e-3)
    with pytest.raises(InputError, match="column 1 so extreme"):
        fit(10 * far)
