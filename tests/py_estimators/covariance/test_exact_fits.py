"""Redundant columns, which are fitted within their hyperplanes, and thin directions, which are not hyperplanes."""

import pickle
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from py_estimators import mcd, ogk, olive_hawkins, pearson
from py_estimators.core.errors import ExactFitWarning

pytestmark = pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")

CONCENTRATING = {"mcd": mcd, "deterministic": partial(mcd, nsamp="deterministic"), "rfch": olive_hawkins}
ROBUST = CONCENTRATING | {"ogk": ogk}
ALL = ROBUST | {"pearson": pearson}
YEAR = 3.15e7  # seconds


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators.values(), ids=estimators)


def contaminated(n=200, p=3, seed=0):
    """A tenth of the rows, the first ones, are far out."""
    X = np.random.default_rng(seed).normal(size=(n, p))
    X[: n // 10] += 50
    return X


def with_total(X):
    return np.column_stack([X, X.sum(axis=1)])


def start_and_duration(n=200, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([1.7e9 + rng.integers(0, YEAR, n), rng.poisson(30, n), rng.normal(100, 9, n)])
    X[: n // 10, 2] += 500
    return X


def as_start_and_end(X):
    return np.column_stack([X[:, 0], X[:, 0] + X[:, 1], X[:, 2:]])


def assert_is_fit_of_part(fit, estimator, X):
    exact = fit.exact_fit
    rows, others = exact.rows, np.setdiff1d(np.arange(X.shape[1]), exact.redundant)
    part = estimator(X[np.ix_(rows, others)])
    assert exact.refitted and part.exact_fit is None
    assert (fit.h, fit.objective, fit.cutoff, fit.factors) == (part.h, part.objective, part.cutoff, part.factors)
    np.testing.assert_allclose(fit.center[others], part.center, rtol=1e-12)
    np.testing.assert_allclose(fit.covariance[np.ix_(others, others)], part.covariance, rtol=1e-12)
    np.testing.assert_array_equal(fit.distances[rows], part.distances)
    np.testing.assert_array_equal(fit.outliers[rows], part.outliers)
    assert np.delete(fit.outliers, rows).all() and np.isinf(np.delete(fit.distances, rows)).all()
    assert part.subset is None or fit.subset.tolist() == rows[part.subset].tolist()
    np.testing.assert_allclose(exact.normals @ fit.center, exact.offsets, atol=1e-4)
    np.testing.assert_allclose(exact.normals @ fit.covariance, 0, atol=1e-7 * fit.covariance.max())
    np.testing.assert_allclose(fit.mahalanobis(X), fit.distances, rtol=1e-12)


@each(ALL)
@pytest.mark.parametrize("n", [200, 2000])
def test_a_total_changes_nothing_but_a_warning(estimator, n):
    X = with_total(contaminated(n))
    with pytest.warns(ExactFitWarning, match="fitted without column 3") as caught:
        fit = estimator(X)
        assert len(fit.exact_fit.rows) == n
    assert len(caught) == 1 and caught[0].filename == __file__
    assert_is_fit_of_part(fit, estimator, X)
    assert estimator is pearson or fit.outliers[: n // 10].all()


@each(CONCENTRATING)
def test_a_constant_column_is_named_and_the_others_are_fitted(estimator):
    X = pd.DataFrame(contaminated(60), columns=list("abc"), index=range(100, 160)).assign(intercept=1)
    with pytest.warns(ExactFitWarning, match="one hyperplane in column 'intercept'"):
        fit = estimator(X)
    expected = estimator(X[list("abc")])
    pd.testing.assert_series_equal(fit.outliers, expected.outliers)
    pd.testing.assert_frame_equal(fit.covariance.iloc[:3, :3], expected.covariance)
    assert fit.outliers[:6].all() and fit.center["intercept"] == 1 and not fit.covariance["intercept"].any()
    assert "Exact fit: 60 rows" in repr(pickle.loads(pickle.dumps(fit)))


def test_a_column_that_is_constant_but_for_its_last_bit():
    X = contaminated()
    X = np.column_stack([X, np.where(np.arange(200) % 3, 0.3, 0.1 + 0.2)])
    assert len(mcd(X).exact_fit.rows) == 200


@each(CONCENTRATING)
def test_the_order_of_the_columns_does_not_matter(estimator):
    rng = np.random.default_rng(3)
    item, group = rng.integers(1, 8, 45), np.arange(45) % 3 == 0
    X = np.column_stack([rng.normal(size=(45, 2)).round(2), group, item, 8 - item])
    expected = estimator(X)
    assert estimator is olive_hawkins or expected.exact_fit.rows.tolist() == np.flatnonzero(~group).tolist()
    assert_is_fit_of_part(expected, estimator, X)
    for order in map(list, list(permutations(range(5)))[::7]):
        fit = estimator(X[:, order])
        np.testing.assert_allclose(fit.distances, expected.distances, rtol=1e-9)
        np.testing.assert_allclose(fit.covariance, expected.covariance[np.ix_(order, order)], atol=1e-12)


@each(ROBUST)
def test_shares_that_sum_to_one_in_any_order(estimator):
    X = np.random.default_rng(0).dirichlet([20, 30, 25, 10], 200)
    expected = estimator(X)
    assert_is_fit_of_part(expected, estimator, X)
    np.testing.assert_allclose(estimator(X[:, ::-1]).distances, expected.distances, rtol=1e-8)


def test_of_two_dummies_the_one_with_more_ties_comes_first():
    rows = np.arange(200)
    X = np.column_stack([contaminated(), rows >= 120, rows < 70])
    for data in (X, X[:, ::-1]):
        assert mcd(data).exact_fit.rows.tolist() == list(range(120, 200))  # the other first would leave 0 to 69


@each(CONCENTRATING)
def test_hyperplanes_within_hyperplanes_with_incomplete_rows(estimator):
    X = np.column_stack([with_total(contaminated(400)), np.arange(400) % 5 == 0, np.full(400, 7)])
    X[300:, 3] += np.linspace(1, 9, 100)
    X[41, 0] = np.nan
    with pytest.warns(UserWarning, match="left out 1 of"):
        fit = estimator(X)
    assert fit.exact_fit.rows.tolist() == [row for row in range(300) if row % 5 and row != 41]
    assert sorted(fit.exact_fit.redundant) == [3, 4, 5] and fit.outliers[:40].all()
    assert np.isnan(fit.distances[41]) and not fit.outliers[41] and fit.used.sum() == 399


@each(ALL)
@pytest.mark.parametrize(
    "stored",
    [
        lambda X: X.astype(np.float32).astype(float),
        lambda X: np.char.mod("%.15g", X).astype(float),
        lambda X: X.round(7),
    ],
    ids=["single", "15 digits", "7 decimals"],
)
def test_a_total_holds_to_the_digits_that_were_stored(estimator, stored):
    X = stored(with_total(contaminated(p=4) * 10 + 50))
    fit = estimator(X)
    assert len(fit.exact_fit.rows) == 200 and fit.exact_fit.redundant.tolist() == [4]
    assert_is_fit_of_part(fit, estimator, X)


def test_only_the_columns_of_the_relation_are_named():
    X = np.column_stack([as_start_and_end(start_and_duration()), with_total(contaminated(p=2))])
    assert mcd(X).exact_fit.columns.tolist() == [3, 4, 5]


def test_as_r_is_the_classical_estimate_on_the_hyperplane_and_says_so():
    X = with_total(contaminated())
    with pytest.warns(ExactFitWarning, match="as in R, there is no fit within the hyperplane"):
        fit = mcd(X, as_r=True)
    assert not fit.outliers.any() and not fit.exact_fit.refitted
    np.testing.assert_allclose(fit.center, X.mean(axis=0))


@pytest.mark.parametrize("n", [30, 900])
def test_as_r_takes_the_hyperplane_of_all_rows_before_a_tied_column(r, n):
    rng = np.random.default_rng(0)
    item = rng.integers(1, 8, n)
    X = np.column_stack([rng.normal(size=n), np.arange(n) % 3 == 0, item, 8 - item])
    fit = mcd(X, as_r=True)
    assert len(fit.exact_fit.rows) == n and not fit.outliers.any()
    np.testing.assert_allclose(fit.center, r.call("fit_covMcd", X=X, seed=1, options={}).values["center"])


def test_ogk_as_r_is_rs_on_a_hyperplane(r):
    X = with_total(contaminated())
    fit, expected = ogk(X, as_r=True), r.call("fit_CovOgk", X=X, seed=1, options={}).values
    assert not fit.exact_fit.refitted and not olive_hawkins(X, as_r=True).exact_fit.refitted
    np.testing.assert_allclose(fit.covariance, expected["covariance"], rtol=1e-9)


def test_r_confirms_the_fit_within_the_hyperplane(r):
    X = contaminated()
    expected = r.call("fit_covMcd", X=X, seed=5, options={}).values
    fit = mcd(with_total(X), seed=5)
    assert fit.subset.tolist() == expected["subset"].tolist()
    np.testing.assert_allclose(fit.covariance[:3, :3], expected["covariance"], rtol=1e-10)


def test_too_few_rows_within_the_hyperplane_come_with_a_note():
    X = np.random.default_rng(0).normal(size=(13, 5))
    X[:8, 4], X[8:] = 0, 100 * X[8:]
    with pytest.warns(ExactFitWarning, match="no fit within the hyperplane"):
        fit = olive_hawkins(X)
    assert not fit.exact_fit.refitted and "needs at least 9 rows" in fit.notes[-1]


def test_a_given_subset_or_start_carries_into_the_hyperplane():
    X = contaminated()
    expected = mcd(X)
    for given in ({"subset": expected.subset}, {"start": expected.subset}):
        assert mcd(with_total(X), **given).subset.tolist() == expected.subset.tolist()


@each(ALL)
def test_contributions_sum_to_the_distances(estimator):
    X = with_total(contaminated())
    fit = estimator(X)
    X[-1, 3] += 1
    np.testing.assert_allclose(fit.metric.contributions_of(X).sum(axis=1), fit.mahalanobis(X), rtol=1e-9)
    plain, X = estimator(X[:, :3]), X[:, :3]
    centred = X - plain.center
    expected = centred * np.linalg.solve(plain.covariance, centred.T).T
    np.testing.assert_allclose(plain.metric.contributions_of(X), expected, rtol=1e-7, atol=1e-9)


@each(ALL)
@pytest.mark.parametrize("n", [50, 200, 2000])
def test_start_and_end_times_are_no_exact_fit(estimator, n):
    X = start_and_duration(n)
    fit = estimator(as_start_and_end(X))
    assert fit.exact_fit is None and fit.notes == ()
    if estimator in (mcd, pearson):
        np.testing.assert_allclose(fit.distances, estimator(X).distances, rtol=1e-6)
    assert estimator is pearson or fit.outliers[: n // 10].all()


def test_olive_hawkins_gives_rs_answer_on_timestamps(r):
    for seed in range(5):
        X = as_start_and_end(start_and_duration(50, seed))
        expected = r.call("fit_rmba", X=X, seed=1, options={}).values
        np.testing.assert_allclose(olive_hawkins(X, variant="rmba").center, expected["center"], rtol=1e-9)


@each(ALL)
@pytest.mark.parametrize("width", [1e-7, 1e-9, 1e-11, 1e-12])
def test_outliers_in_a_thin_direction_are_found(estimator, width):
    X = np.random.default_rng(0).normal(size=(200, 3))
    X[:2, 1] += 30
    thin = np.column_stack([X[:, 0], X[:, 0] + width * X[:, 1], X[:, 2]])
    fit = estimator(thin)
    assert fit.exact_fit is None and fit.outliers[:2].all() and fit.outliers.sum() < 40
    if estimator in (mcd, pearson):
        np.testing.assert_allclose(fit.distances, estimator(X).distances, rtol=0.01, atol=0.01)
