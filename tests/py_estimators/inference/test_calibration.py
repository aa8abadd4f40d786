"""The level of `outlier_test` beyond the usual options and sizes."""

import numpy as np
import pytest
from scipy import stats

import py_estimators as pe

LARGE = np.random.default_rng(0).normal(size=(10_400, 2))
X = LARGE[:60]


@pytest.mark.parametrize("estimator", [pe.s_estimate, pe.m_estimate, pe.stahel_donoho, pe.mm_estimate])
def test_a_consistent_estimate_of_many_rows_is_tested_by_chi2(estimator):
    fit = estimator(LARGE)
    test = pe.outlier_test(fit)
    assert test.calibration == "asymptotic"
    np.testing.assert_allclose(test.p_values, stats.chi2.sf(fit.distances, 2), rtol=1e-9)
    assert test.outliers.mean() == pytest.approx(0.025, abs=0.006)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (pe.mcd, {"reweight": False, "nsamp": 20}),
        (pe.ogk, {"reweight": False}),
        (pe.olive_hawkins, {"variant": "fch"}),
        (pe.cov_rob, {"h": 15_000, "nsamp": 20}),
    ],
)
def test_a_raw_estimate_of_many_rows_is_simulated_on_fewer(estimator, options):
    test = pe.outlier_test(estimator(np.random.default_rng(1).normal(size=(20_000, 2)), **options))
    assert test.calibration == "simulated"
    assert test.outliers.mean() == pytest.approx(0.025, abs=0.006)


@pytest.mark.parametrize("nsamp", ["deterministic", "exact"])
def test_the_level_holds_for_the_searches_without_a_seed(nsamp):
    samples = np.random.default_rng(2).normal(size=(100, 20, 2))
    flags = [pe.outlier_test(pe.mcd(rows, nsamp=nsamp), level=0.1).outliers for rows in samples]
    assert np.mean(flags) == pytest.approx(0.1, abs=0.025)


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
def test_incomplete_rows_do_not_count_in_the_size_of_the_sample():
    n, p = 12, 2
    test = pe.outlier_test(pe.pearson(np.vstack([np.full((30, p), np.nan), X[:n]])))
    centred = X[:n] - X[:n].mean(axis=0)
    distances = np.sum(centred @ np.linalg.inv(np.cov(centred.T)) * centred, axis=1)
    expected = stats.beta.sf(distances * n / (n - 1) ** 2, p / 2, (n - p - 1) / 2)  # Wilks (1963)
    np.testing.assert_allclose(test.p_values, np.r_[np.full(30, np.nan), expected])


def test_the_exact_test_needs_two_more_rows_than_columns():
    assert pe.outlier_test(pe.pearson(X[:4])).calibration == "exact"
    with pytest.raises(pe.InputError, match="at least 4 rows for 2 dimensions, but the fit has 3"):
        pe.outlier_test(pe.pearson(X[:3]))
