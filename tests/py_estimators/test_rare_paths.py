"""Paths that no case of `validate` takes, each held to R, to a formula or to what was planted in the data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import py_estimators as pe
from py_estimators.sklearn import MCD

pytestmark = pytest.mark.filterwarnings(
    "ignore::py_estimators.ExactFitWarning", "ignore::py_estimators.DroppedRowsWarning"
)


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def squared_distances(rows, center, covariance):
    return np.sum((rows - center) @ np.linalg.inv(covariance) * (rows - center), axis=-1)


def test_a_labelled_row_is_matched_by_name():
    frame = pd.DataFrame(normal(30, 3), columns=list("abc"))
    expected = squared_distances(frame.to_numpy()[4], frame.mean().to_numpy(), frame.cov().to_numpy())
    assert np.asarray(pe.pearson(frame).mahalanobis(frame.loc[4, ["c", "a", "b"]])) == pytest.approx([expected])


@pytest.mark.parametrize(("fraction", "h"), [(0.5, 22), (0.55, 22), (0.575, 23), (0.975, 39), (1.0, 40)])
def test_a_support_fraction_gives_its_rows_but_no_fewer_than_the_mcd_needs(fraction, h):
    assert MCD(support_fraction=fraction).fit(normal(40, 3)).raw_support_.sum() == h


def test_a_support_fraction_is_of_the_rows_that_are_used():
    X = normal(60, 3)
    X[:20, 0] = np.nan
    sizes = [MCD(support_fraction=0.75, missing=missing).fit(X).raw_support_.sum() for missing in ("drop", "use")]
    assert sizes == [30, 45]


def test_several_starts_end_at_the_least_determinant():
    X = np.vstack([normal(22, 2), 50 + 0.5 * normal(22, 2, 1)])
    starts = [np.arange(10), np.arange(30, 40)]
    fits = [pe.mcd(X, start=start, as_r=True) for start in (*starts, starts, starts[::-1])]
    first, second, *both = (np.linalg.det(np.cov(X[fit.subset].T)) for fit in fits)
    assert first != second
    assert both == [min(first, second)] * 2


@pytest.mark.parametrize("rule", [pe.lda, pe.qda])
def test_a_row_that_a_discriminant_leaves_out_is_no_outlier(rule):
    X = normal(80, 2)
    X[3, 0], X[5] = np.nan, 30
    assert rule(X, np.arange(80) % 2).outliers[[3, 5]].tolist() == [False, True]


@pytest.mark.parametrize("estimator", [pe.mcd, pe.ogk, pe.mve, pe.olive_hawkins])
def test_a_total_of_totals_is_left_out_with_them(estimator):
    parts = normal(120, 4)
    X = np.column_stack([parts, parts[:, :2].sum(axis=1), parts[:, 2:].sum(axis=1), parts.sum(axis=1)])
    X[0, 6] += 40
    X[1, 4] += 40
    fit = estimator(X)
    assert len(fit.fitted_columns) == np.linalg.matrix_rank(fit.covariance, 1e-9) == 4
    relations = np.array([[1, 1, 0, 0, -1, 0, 0], [0, 0, 1, 1, 0, -1, 0], [0, 0, 0, 0, 1, 1, -1]])
    np.testing.assert_allclose(relations @ np.column_stack([fit.center, fit.covariance]), 0, atol=1e-9)
    assert fit.outliers[:2].all()


def test_of_many_columns_of_low_rank_as_many_are_fitted_as_the_rank():
    factors = normal(300, 3)
    fit = pe.pearson(factors @ normal(3, 120, 1))
    assert len(fit.fitted_columns) == 3
    np.testing.assert_allclose(fit.distances, squared_distances(factors, factors.mean(axis=0), np.cov(factors.T)))


@pytest.mark.parametrize("n", [200, 4500])
@pytest.mark.parametrize("estimator", [pe.mcd, pe.ogk, pe.olive_hawkins])
def test_a_masking_group_keeps_its_positions_beside_incomplete_rows(estimator, n):
    X, group = normal(n, 8), np.arange(n - 4 * n // 10, n)
    X[group] = 0.1 * X[group] + 12 * np.eye(8)[0]
    X[:7, 2] = np.nan
    fit = estimator(X)
    assert fit.outliers[group].all()
    assert fit.set_aside is None or np.isin(group, fit.set_aside).all()
    assert np.abs(fit.center).max() < 0.4


def test_an_incomplete_table_with_a_total_is_fitted_without_it():
    parts = normal(200, 3)
    X = np.column_stack([parts, parts.sum(axis=1)])
    X[:10, 0] = np.nan
    fit = pe.mcd(X, missing="use")
    assert len(fit.fitted_columns) == 3
    assert fit.departures
    np.testing.assert_allclose(fit.impute(X)[:10, 0], parts[:10, 0], atol=1e-6)


def test_pairwise_correlations_that_contradict_each_other_get_a_note():
    x, none = np.arange(5.0), np.full(5, np.nan)
    X = np.vstack([np.column_stack(block) for block in ((x, x, none), (x, none, x), (none, x, -x))])
    assert "not positive semi-definite" in pe.pearson(X, missing="pairwise").notes[0]
    assert not pe.pearson(X[:5, :2], missing="pairwise").notes


def test_a_stack_gets_the_promax_of_r(in_r):
    stack = normal(18, 3).reshape(3, 6, 3)
    expected = in_r("lapply(0:2, function(i) t(promax(L[6 * i + 1:6, ], m = 3)$loadings))", L=stack.reshape(18, 3))
    np.testing.assert_allclose(pe.promax(stack, power=3, as_r=True).ravel(), expected, atol=1e-9)


def test_the_cutoff_of_a_wide_mrcd_is_the_end_of_the_bulk_of_its_deleted_distances(in_r):
    X = normal(40, 12)
    X[:4] += 6
    fit = pe.mrcd(X)
    script = """
    bulk <- d^(1 / 3)
    repeat {
      limit <- median(bulk) + qnorm(0.995) * robustbase::Qn(bulk)
      if (all(bulk <= limit)) break
      bulk <- bulk[bulk <= limit]
    }
    limit^3
    """
    assert fit.cutoff == pytest.approx(in_r(script, d=fit.deleted_distances)[0], rel=1e-6)
    assert fit.cutoff > stats.chi2.ppf(0.975, 12)


def test_a_numpy_share_chooses_the_components_that_explain_it():
    X = normal(200, 4) * [4, 3, 1, 0.1]
    eigenvalues = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    assert pe.classical_pca(X, k=np.float32(0.9)).k == 1 + np.argmax(eigenvalues.cumsum() >= 0.9 * eigenvalues.sum())


def test_a_tied_column_is_not_tested_with_the_scale_that_it_was_given():
    X = normal(150, 4) * [3, 2, 1, 1]
    X[:, 0] = np.arange(150) % 10 == 0
    X[1, 3] = 12
    test = pe.outlier_test(pe.classical_pca(X, k=1, standardize=[1e-3, 1.0, 1.0, 1.0]), control="family")
    assert np.flatnonzero(test.outliers).tolist() == [1]


def test_a_test_of_a_pca_gives_each_fold_its_share_of_h():
    X = normal(100, 3) * [3, 2, 1]
    X[1, 2] = 12
    test = pe.outlier_test(pe.pca(X, estimator=lambda rows: pe.cov_rob(rows, h=95), k=2), control="family")
    assert np.flatnonzero(test.outliers).tolist() == [1]


def test_ratings_in_a_short_table_are_no_outliers_but_a_miscode_is():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(1, 6, (24, 9)), rng.integers(0, 2, (24, 3))]).astype(float)
    X[5, 2] = 99
    assert np.flatnonzero(pe.find_outliers(X).outliers).tolist() == [5]


def test_a_short_table_with_negative_values_gets_no_logarithm():
    X = normal(20, 30)
    X[3] += 9
    found = pe.find_outliers(X)
    assert np.flatnonzero(found.outliers).tolist() == [3]
    assert len(found.transforms) < 30


def test_a_gap_that_the_mcd_sets_aside_is_no_part_of_the_cloud():
    X = normal(300, 8)
    X[:110] = 0.1 * X[:110] + 12 * np.eye(8)[0]
    found = pe.find_outliers(X)
    assert np.flatnonzero(found.group).tolist() == list(range(110))
    assert found.outliers[110:].mean() < 0.05


@pytest.mark.parametrize("rule", [pe.lda, pe.qda])
def test_a_column_that_is_constant_within_each_group_decides(rule):
    groups = np.arange(100) % 2
    X = np.column_stack([normal(100, 2), groups])
    assert np.array_equal(rule(X, groups).predict(X), groups)


def test_the_scikit_learn_mcd_returns_its_stages_and_takes_any_random_state():
    X = normal(60, 3)
    model = MCD(random_state=pe.RRandom(4), store_precision=False).fit(X)
    fit = pe.mcd(X, seed=4)
    assert model.precision_ is None
    assert np.array_equal(model.correct_covariance(X), fit.raw_covariance)
    assert all(map(np.array_equal, model.reweight_covariance(X), (fit.center, fit.covariance, fit.weights > 0)))
    assert np.array_equal(*(MCD(nsamp=2, random_state=np.random.RandomState(0)).fit(X).location_ for _ in range(2)))


def test_a_rolling_window_is_keyed_by_the_column_that_it_rolls_on():
    frame = pd.DataFrame(normal(8, 2), columns=["a", "b"]).assign(day=np.arange(10.0, 18))
    for on in ("day", pd.Index(frame["day"])):
        assert pe.fit_each(pe.pearson, frame.rolling(6, on=on)).groups.tolist() == [15, 16, 17]


def test_a_slice_of_a_batch_has_its_fits():
    tables = normal(40, 2).reshape(4, 10, 2)
    np.testing.assert_allclose([fit.center for fit in pe.fit_each(pe.pearson, tables)[1::2]], tables[1::2].mean(axis=1))
