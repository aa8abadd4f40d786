"""Incomplete rows: fitted, filled and scored."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from harness.testing import Call, assert_conforms
from py_estimators import (
    DroppedRowsWarning,
    InputError,
    bootstrap_loadings,
    load,
    mcd,
    mrcd,
    ogk,
    outlier_test,
    pca,
    pearson,
    plots,
    robpca,
    spearman,
)
from py_estimators.sklearn import MCD, ROBPCA

TRUTH = 0.7 ** np.abs(np.subtract.outer(range(5), range(5)))


def sample(seed, n, missing=0.0):
    rng = np.random.default_rng(seed)
    X = rng.multivariate_normal(np.zeros(5), TRUTH, n)
    X[:, 1:][rng.random((n, 4)) < missing] = np.nan
    return X


def test_cells_that_are_missing_by_another_columns_value_bias_nothing():
    X = sample(0, 20_000)
    X[X[:, 0] > 0.3, 1] = np.nan
    X[:1000, 3] += 20
    fit = mcd(X, missing="use")
    assert fit.used.all() and fit.outliers[:1000].all()
    np.testing.assert_allclose(fit.center, 0, atol=0.04)
    np.testing.assert_allclose(fit.covariance, TRUTH, atol=0.05)


def test_complete_data_get_rs_fit():
    X = sample(1, 80)
    np.testing.assert_array_equal(mcd(X, missing="use").covariance, mcd(X).covariance)


@pytest.mark.parametrize("estimator", [pearson, mcd, ogk, mrcd])
def test_a_row_is_filled_by_regression_and_measured_in_its_observed_cells(estimator):
    fit, row = estimator(sample(2, 200)), np.array([2.0, np.nan, -1.0, 2.5, np.nan])
    seen, offsets = ~np.isnan(row), (row - fit.center)[~np.isnan(row)]
    weights = np.linalg.solve(fit.covariance[np.ix_(seen, seen)], offsets)
    np.testing.assert_allclose(fit.impute(row)[0], fit.center + fit.covariance[:, seen] @ weights, atol=1e-7)
    assert fit.contributions(row).sum() == pytest.approx(offsets @ weights)
    if estimator is not mrcd:
        assert np.log(stats.chi2.sf(fit.mahalanobis(row), 5)) == pytest.approx(
            np.log(stats.chi2.sf(offsets @ weights, 3)), rel=0.05
        )


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_a_total_gives_the_one_part_that_it_lacks():
    X = sample(3, 100)
    fit = mcd(np.column_stack([X, X[:, :3].sum(axis=1)]))
    rows = np.array([[0.5, np.nan, 0.5, 0, 0, 1.25], [0.5, 0.5, 0.5, np.nan, 0, 1.25], [np.nan, np.nan, 0, 0, 0, 1]])
    assert fit.impute(rows)[0, 1] == pytest.approx(0.25)
    assert np.isfinite(fit.mahalanobis(rows)).tolist() == [True, False, True]


def test_a_fit_of_incomplete_rows_saves_plots_and_serves_the_class(tmp_path):
    X = pd.DataFrame(sample(4, 100, 0.15), columns=list("abcde"))
    fit = mcd(X, missing="use")
    fit.save(tmp_path / "fit.zip")
    pd.testing.assert_frame_equal(load(tmp_path / "fit.zip").impute(X), fit.impute(X))
    np.testing.assert_array_equal(MCD(missing="use").fit_predict(X) == -1, outlier_test(fit).outliers)
    with pytest.warns(DroppedRowsWarning):
        assert plots.tolerance_ellipse(fit, X, ax=Figure().subplots()).get_xlabel() == "a"


def test_dropped_rows_name_the_columns_that_cost_most():
    X = pd.DataFrame(sample(5, 100), columns=list("abcde"))
    X.loc[:39, "d"], X.loc[38:40, "b"] = np.nan, np.nan
    with pytest.warns(DroppedRowsWarning, match="41 of 100 rows .*40 in column 'd', 3 in column 'b'"):
        mcd(X)


@pytest.mark.parametrize("method", [pca, robpca])
def test_a_pca_flags_new_incomplete_rows_at_about_its_level(method):
    result, new = method(sample(6, 1000), k=2), sample(7, 4000, 0.25)
    new[0] = [0, np.nan, 9, np.nan, 0]
    projection = result.project(new)
    assert np.isfinite(projection.scores).all()
    assert projection.outliers[0] and 0.005 < projection.outliers.mean() < 0.045
    np.testing.assert_array_equal(outlier_test(result, new).outliers, projection.outliers)
    assert result.contributions(new[0])[0, [1, 3]].tolist() == [0, 0]


def test_a_spectrum_with_gaps_is_no_outlier():
    rng = np.random.default_rng(8)
    X = rng.normal(size=(260, 2)) @ rng.normal(size=(2, 300)) + rng.normal(size=(260, 300)) / 4
    model, new = ROBPCA(2).fit(X[:60]), X[60:].copy()
    new[0] += rng.normal(size=300) / 4
    new[:, 100:220] = np.nan
    assert model.predict(new)[0] == -1 and (model.predict(new) == -1).mean() < 0.07
    np.testing.assert_allclose(model.transform(new), model.transform(X[60:]), atol=1.2)


def test_a_pca_can_use_incomplete_rows():
    X = sample(9, 3000, 0.2)
    X[0] = [0, np.nan, 12, 0, 0]
    result = pca(X, k=2, missing="use")
    assert result.used.all() and result.outliers[0]
    np.testing.assert_allclose(result.eigenvalues, np.linalg.eigvalsh(TRUTH)[:2:-1], rtol=0.1)
    np.testing.assert_allclose(result.project(X).scores, result.scores, atol=0.05)
    assert 0.01 < outlier_test(result).outliers.mean() < 0.045
    with pytest.raises(InputError, match="complete rows"):
        bootstrap_loadings(result, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: mcd(X, missing="pairwise"), "missing"),
        (lambda X: mcd(X, missing="use", reweight=False), "reweight"),
        (lambda X: mcd(np.column_stack([X, [1, 2, 3, *[np.nan] * 57]]), missing="use"), "leave out column 5"),
        (lambda X: pca(X, estimator=ogk, missing="use"), "only mcd"),
        (lambda X: pca(X, estimator=pearson(X, missing="pairwise")), "pairwise"),
    ],
)
@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
def test_what_cannot_use_incomplete_rows_says_so(call, message):
    with pytest.raises(InputError, match=message):
        call(sample(10, 60, 0.1))


def _pairwise_correlation(x, use, method):
    return {"pearson": pearson, "spearman": spearman}[method](x, missing="pairwise").correlation


def _pairwise_covariance(x, use):
    return pearson(x, missing="pairwise").covariance


def test_pairwise_estimates_are_rs():
    X = sample(11, 40, 0.3).round(1) + np.array([0, 1e4, 0, 0, 0])
    X[20:, 3], X[:20, 4] = np.nan, np.nan
    use = "pairwise.complete.obs"
    calls = [Call(X, use=use, method=method) for method in ("pearson", "spearman")]
    assert_conforms(_pairwise_correlation, reference="stats::cor", calls=calls)
    assert_conforms(_pairwise_covariance, reference="stats::cov", calls=[Call(X, use=use)])
    estimate = pearson(X, missing="pairwise")
    assert estimate.counts[3, 4] == 0 and "no correlation" in estimate.summary()
