"""Tied and redundant columns, which are left out, and near-singular data, which are fitted as they are."""

import pickle
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from py_estimators import InputError, mcd, mm_estimate, ogk, olive_hawkins, outlier_test, pca, pearson, robpca
from py_estimators.core.errors import ExactFitWarning

pytestmark = pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")

CONCENTRATING = {"mcd": mcd, "deterministic": partial(mcd, nsamp="deterministic"), "rfch": olive_hawkins}
ROBUST = CONCENTRATING | {"ogk": ogk, "mm": partial(mm_estimate, nsamp=50)}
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
    """It is the fit of all the rows in the fitted columns, and only violations are flagged besides."""
    columns, rows = fit.fitted_columns, np.isfinite(fit.distances)
    part = estimator(X[:, columns])
    assert part.exact_fit is None and part.tied_columns is None and fit.cutoff == part.cutoff
    np.testing.assert_allclose(fit.center[columns], part.center, rtol=1e-12)
    np.testing.assert_allclose(fit.covariance[np.ix_(columns, columns)], part.covariance, rtol=1e-12)
    np.testing.assert_array_equal(fit.distances[rows], part.distances[rows])
    np.testing.assert_array_equal(fit.outliers, part.outliers | ~rows)
    np.testing.assert_allclose(fit.mahalanobis(X), fit.distances, rtol=1e-12)


@each(ALL)
@pytest.mark.parametrize("n", [200, 2000])
def test_a_total_changes_nothing_but_a_warning(estimator, n):
    X = with_total(contaminated(n))
    with pytest.warns(ExactFitWarning, match="column 3|columns 0, 1, 2, 3") as caught:
        fit = estimator(X)
        assert len(fit.exact_fit.rows) == n
    assert len(caught) == 1 and caught[0].filename == __file__
    assert_is_fit_of_part(fit, estimator, X)
    np.testing.assert_allclose(fit.exact_fit.normals @ fit.center, fit.exact_fit.offsets, atol=1e-12)
    np.testing.assert_allclose(fit.exact_fit.normals @ fit.covariance, 0, atol=1e-12 * fit.covariance.max())
    assert estimator is pearson or fit.outliers[: n // 10].all()


@each(ROBUST)
def test_a_constant_column_is_named_and_the_others_are_fitted(estimator):
    X = pd.DataFrame(contaminated(60), columns=list("abc"), index=range(100, 160)).assign(intercept=1)
    with pytest.warns(ExactFitWarning, match="equal in column 'intercept'"):
        fit = estimator(X)
    expected = estimator(X[list("abc")])
    pd.testing.assert_series_equal(fit.outliers, expected.outliers)
    pd.testing.assert_frame_equal(fit.covariance.iloc[:3, :3], expected.covariance)
    assert fit.outliers[:6].all() and fit.center["intercept"] == 1 and not fit.covariance["intercept"].any()
    assert "Departs from R: so many values are equal" in repr(pickle.loads(pickle.dumps(fit)))


def test_a_column_that_is_constant_but_for_its_last_bit():
    X = contaminated()
    X = np.column_stack([X, np.where(np.arange(200) % 3, 0.3, 0.1 + 0.2)])
    assert mcd(X).tied_columns.tolist() == [3] and np.isfinite(mcd(X).distances).all()


@each(ROBUST)
@pytest.mark.parametrize("outliers", [0, 32, 160])
def test_dummies_neither_add_flags_nor_lower_the_breakdown_point(estimator, outliers):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(400, 3)), rng.random((400, 5)) < [0.5, 0.3, 0.3, 0.1, 0.02]])
    X[:outliers, :3] += 1000
    X[:outliers, 3:] = 0
    fit = estimator(X)
    assert fit.tied_columns.tolist() == [3, 4, 5, 6, 7] and np.isfinite(fit.distances).all()
    assert fit.outliers[:outliers].all() and np.abs(fit.center[:3]).max() < 0.3
    assert_is_fit_of_part(fit, estimator, X)
    np.testing.assert_allclose(fit.center[3:], X[~fit.outliers, 3:].mean(axis=0), atol=0.02)
    np.testing.assert_allclose(fit.covariance[3:, 3:], np.cov(X[~fit.outliers, 3:].T), atol=0.02)


@pytest.mark.parametrize("n", [100, 101])
def test_a_column_is_tied_from_exactly_half_of_the_rows(n):
    X = contaminated(n)
    for sign in (1, -1):  # the tied value lies on either side of the median
        X[:, 2] = sign * np.maximum(np.arange(n) - 49, 0)
        assert (mcd(X).tied_columns is not None) == (n == 100)


def test_only_a_wild_value_of_a_tied_column_is_flagged():
    X = np.column_stack([contaminated(), np.arange(200) % 4 == 0])
    X[[50, 51], 3] = 99, 9
    fit = mcd(X)
    assert np.flatnonzero(np.isinf(fit.distances)).tolist() == [50] and outlier_test(fit).p_values[50] == 0
    assert np.isinf(fit.contributions(X[50:52])).tolist() == [[False, False, False, True], [False] * 4]


@each(ROBUST)
@pytest.mark.parametrize("data", [[0.3] * 7 + [1, 5, 9], np.random.default_rng(0).random((50, 4)) < 0.3])
def test_the_error_for_tied_columns_alone_says_what_to_use(estimator, data):
    with pytest.raises(InputError, match=r"every column is tied.*use find_outliers"):
        estimator(data)


@each(ROBUST | {"robpca": robpca})
@pytest.mark.parametrize(("parts", "decimals"), [(4, 1), (4, 0), (10, 1)])
def test_rounded_shares_are_fitted_without_one_and_only_a_real_miss_is_a_violation(estimator, parts, decimals):
    X = (100 * np.random.default_rng(0).dirichlet([8] * parts, 300)).round(decimals)
    X[7, 0] += 5
    fit = robpca(X, k=parts - 1) if estimator is robpca else estimator(X)
    assert fit.outliers[7] and fit.outliers.mean() < 0.2
    if estimator is not robpca:
        assert np.flatnonzero(np.isinf(fit.distances)).tolist() == [7] and len(fit.fitted_columns) == parts - 1
        assert_is_fit_of_part(fit, estimator, X)
        assert pca(X, estimator=fit, k=parts - 1).outliers.mean() < 0.2


def test_a_total_of_counts_that_is_off_by_one_is_violated():
    X = with_total(np.random.default_rng(0).poisson(40, (200, 3)))
    X[:3, 3] += 1
    assert np.flatnonzero(np.isinf(mcd(X).distances)).tolist() == [0, 1, 2]


def test_a_total_that_many_rows_miss_by_a_little_flags_only_the_wild_miss():
    rng = np.random.default_rng(0)
    X = with_total(rng.normal(1e5, 1e4, (300, 3)).round(1))
    X[:90, 3] += rng.integers(1, 6, 90)
    X[100, 3] += 500
    assert np.flatnonzero(np.isinf(mcd(X).distances)).tolist() == [100]


@each(ROBUST)
@pytest.mark.parametrize("sparse", [1, 3])
def test_a_total_may_have_tied_parts(estimator, sparse):
    rng = np.random.default_rng(0)
    parts = rng.gamma(4, size=(400, sparse)) * (rng.random((400, sparse)) < 0.35)
    X = with_total(np.column_stack([rng.normal(size=(400, 3)), parts]))
    X[:40, -1] += rng.uniform(1, 3, 40)
    fit = estimator(X)
    assert np.flatnonzero(np.isinf(fit.distances)).tolist() == list(range(40)) and fit.outliers[40:].mean() < 0.15
    assert_is_fit_of_part(fit, estimator, X)


def test_any_part_of_a_composition_can_take_the_blame():
    logarithms = np.random.default_rng(0).normal(size=(300, 6)) * 0.3
    logarithms[:6] += np.log(100) * np.eye(6)
    X = logarithms - logarithms.mean(axis=1, keepdims=True)
    parts = mcd(X).contributions(X[:6])
    assert (parts.diagonal() > 0.7 * parts.sum(axis=1)).all()
    np.testing.assert_allclose(mcd(X[:, ::-1]).contributions(X[:6, ::-1])[:, ::-1], parts, atol=1e-6)


@each({"mcd": mcd})
def test_the_order_of_the_columns_does_not_matter(estimator):
    rng = np.random.default_rng(3)
    item, group = rng.integers(1, 8, 45), np.arange(45) % 3 == 0
    X = np.column_stack([rng.normal(size=(45, 2)).round(2), group, item, 8 - item])
    expected = estimator(X)
    assert expected.tied_columns.tolist() == [2] and len(expected.exact_fit.rows) == 45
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


@each(CONCENTRATING)
def test_ties_and_a_relation_with_incomplete_rows(estimator):
    X = np.column_stack([with_total(contaminated(400)), np.arange(400) % 5 == 0, np.full(400, 7)])
    X[300:, 3] += np.linspace(1, 9, 100)
    X[41, 0] = np.nan
    with pytest.warns(UserWarning, match="left out 1 of"):
        fit = estimator(X)
    assert fit.exact_fit.rows.tolist() == [row for row in range(300) if row != 41]
    assert fit.fitted_columns.tolist() == [0, 1, 2] and fit.outliers[:40].all()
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
    with pytest.warns(ExactFitWarning, match="As in R"):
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


def test_as_r_says_where_r_has_no_estimate():
    with pytest.raises(InputError, match=r"R has no estimate for such an exact fit: leave out as_r"):
        mm_estimate(with_total(contaminated()), as_r=True)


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
    assert fit.exact_fit is None and not fit.notes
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
