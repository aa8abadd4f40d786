"""Data in which most rows are equal, and the like, where a method's usual steps have nothing to work on."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import py_estimators as pe
from py_estimators.core.migration import from_format_1
from py_estimators.findings.skew import transform_for
from py_estimators.sklearn import MCD, OGK, RobustPCA

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def mostly_one_row(n, p, others):
    return 3 + normal(n, p) * (np.arange(n) < others)[:, None]


@pytest.mark.parametrize("method", [pe.robpca, pe.spherical_pca, pe.pursuit_pca])
@pytest.mark.parametrize(("n", "p"), [(40, 3), (5, 3)])
def test_a_robust_pca_of_mostly_one_row_has_no_component(method, n, p):
    with pytest.raises(pe.InputError, match=r"rank 0|every column is tied"):
        method(mostly_one_row(n, p, n // 5), k=1, as_r=method is pe.spherical_pca)


def test_the_test_of_a_classical_pca_of_mostly_the_mean_is_chi2():
    X = np.vstack([np.zeros((3000, 2)), normal(100, 2), -normal(100, 2)]).round(2) * 100
    test = pe.outlier_test(pe.classical_pca(X, k=2))
    distances = np.sum(X @ np.linalg.inv(np.cov(X.T)) * X, axis=1)
    np.testing.assert_allclose(test.p_values, stats.chi2.sf(distances, 2), atol=1e-9)


def test_the_test_of_a_pca_keeps_as_many_components_as_untied_columns_allow():
    X = normal(60, 4)
    X[:, 0], X[:, 3] = np.arange(60) % 10 == 0, X[:, 1] + X[:, 2]
    X[1, 1:] = [9, 9, 18]
    assert np.flatnonzero(pe.outlier_test(pe.classical_pca(X, k=3), control="family").outliers).tolist() == [1]


def test_an_exact_fit_of_one_point_makes_every_other_row_an_outlier():
    test = pe.outlier_test(pe.mcd(mostly_one_row(20, 1, 5), as_r=True))
    assert test.p_values.tolist() == [0] * 5 + [1] * 15


def test_a_column_of_mostly_one_value_gets_no_transform():
    assert transform_for(np.r_[np.zeros(60), normal(40, 1)[:, 0]]) is None


def test_a_spectrum_is_not_transformed_column_by_column():
    X = normal(90, 120)
    X[:, 0] = np.exp(2 * X[:, 0])
    assert not pe.find_outliers(X).transforms


def test_the_median_of_two_tied_middle_values_is_that_value():
    for seed in range(40):
        x = np.random.default_rng(seed).permutation(np.arange(600 + 2 * seed) // 2).astype(float)
        assert pe.mad(x) == pytest.approx(1.4826 * np.median(np.abs(x - np.median(x))))


def test_the_missing_value_of_pandas_is_missing_in_an_array_of_objects():
    X = normal(10, 2).astype(object)
    X[0, 0] = pd.NA
    assert pe.pearson(X).center == pytest.approx(X[1:].astype(float).mean(axis=0))


def test_a_polars_table_may_name_its_column_of_groups():
    X, groups = normal(20, 2), np.arange(20) % 2
    rule = pe.lda(pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "g": groups}), "g", method="classical")
    np.testing.assert_allclose(rule.center, [X[::2].mean(axis=0), X[1::2].mean(axis=0)])


def test_a_fit_that_format_1_marks_as_unmasked_gets_its_departure_and_all_its_rows_set_aside():
    exact = pe.ExactFit(np.arange(3), np.ones((1, 1)), np.zeros(1), np.array([0]), True, "column 0")
    old = {"estimator": "mcd", "unmasked": True, "exact_fit": exact, "used": np.ones(5, bool), "set_aside": [1]}
    name, fields = from_format_1("Estimate", old)
    assert (name, fields["set_aside"].tolist(), len(fields["departures"])) == ("McdEstimate", [1, 3, 4], 1)


@pytest.mark.parametrize(("inner", "control"), [(MCD(), "CovControlMcd()"), (OGK(), "CovControlOgk()")])
def test_a_scikit_learn_pca_as_r_has_the_flags_of_r(in_r, inner, control):
    X = normal(60, 4) * [4, 3, 1, 1]
    flags = in_r(f"library(rrcov); set.seed(1); PcaCov(X, k = 2, cov.control = {control})@flag", X=X)
    assert np.array_equal(RobustPCA(2, estimator=inner, as_r=True).fit(X).predict(X), 2 * flags - 1)
