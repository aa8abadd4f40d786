"""The Stahel-Donoho estimate, those that iterate from the MVE, and the choice among them."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from py_estimators import InputError, RRandom, load, m_estimate, robust_covariance, s_estimate, stahel_donoho
from py_estimators.covariance.loss import translated_biweight_radius


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def test_a_very_far_row_hides_no_other_outlier():
    X = normal(100, 3)
    X[0], X[1:11] = 1e12, X[1:11] + 8
    assert not stahel_donoho(X).weights[:11].any()


def test_stahel_donoho_refuses_so_few_rows_that_an_outlier_sets_the_spread():
    X = normal(17, 8)
    X[0] = 1000
    assert stahel_donoho(X).weights[0] == 0
    with pytest.raises(InputError, match="at least 17 rows"):
        stahel_donoho(X[:16])


def test_the_default_number_of_directions_has_a_limit(monkeypatch):
    monkeypatch.setattr("py_estimators.covariance.stahel_donoho._MOST_BY_DEFAULT", 2000)
    X = normal(60, 8)
    limited = stahel_donoho(X)
    assert [departure.rule for departure in limited.departures] == ["direction_limit"]
    np.testing.assert_array_equal(limited.covariance, stahel_donoho(X, n_directions=2000).covariance)
    assert stahel_donoho(X, as_r=True).n_directions == 2356
    with pytest.raises(InputError, match="give n_directions a number"):
        stahel_donoho(normal(60, 25), as_r=True)


def test_every_subset_gives_a_direction_and_draws_nothing():
    rng = RRandom(1)
    assert stahel_donoho(normal(20, 3), n_directions="exact", seed=rng).n_directions == math.comb(20, 3)
    np.testing.assert_array_equal(rng.state, RRandom(1).state)


def test_a_tight_group_that_takes_all_weight_away_is_set_aside():
    X = normal(100, 5)
    X[:40] = X[:40] / 10 + 20
    assert "least outlying" in stahel_donoho(X, as_r=True).notes[0]
    fit = stahel_donoho(X)
    assert fit.outliers[:40].all() and fit.outliers[40:].mean() < 0.15 and np.abs(fit.center).max() < 0.5


@pytest.mark.parametrize("p, breakdown, rejection", [(3, 0.45, 0.05), (5, 0.45, 0.05), (30, 0.45, 1e-5)])
def test_the_translated_biweight_has_its_breakdown_point(p, breakdown, rejection):
    outer = stats.chi(p).isf(rejection)
    inner = translated_biweight_radius(p, breakdown, outer)

    def slope(d):
        return d * (1 - (max(d - inner, 0) / (outer - inner)) ** 2) ** 2

    expected = integrate.quad(lambda d: slope(d) * stats.chi(p).sf(d), 0, outer, points=[inner])[0]
    assert 0 < inner < outer
    assert expected / integrate.quad(slope, 0, outer, points=[inner])[0] == pytest.approx(breakdown, rel=1e-9)


@pytest.mark.parametrize("method", ["bisquare", "rocke"])
def test_an_s_estimate_gives_no_weight_from_its_tuning_on(method):
    fit = s_estimate(np.random.default_rng(0).standard_t(2, (200, 3)), method=method)
    np.testing.assert_array_equal(fit.weights == 0, fit.distances >= fit.tuning**2)
    assert fit.objective == pytest.approx(np.linalg.slogdet(fit.covariance)[1])
    assert np.median(fit.distances) == pytest.approx(stats.chi2(3).median())


@pytest.mark.filterwarnings("ignore:Exact fit")
def test_the_choice_goes_by_the_columns_that_are_fitted():
    X = normal(80, 9)
    fit = robust_covariance(np.column_stack([X, np.arange(80) % 5 == 0]))
    assert fit.estimator == "stahel_donoho"
    np.testing.assert_array_equal(fit.distances, stahel_donoho(X, **fit.options).distances)


@pytest.mark.parametrize("estimator", [m_estimate, stahel_donoho])
def test_a_saved_fit_measures_new_rows_alike(estimator, tmp_path):
    fit = estimator(normal(50, 3))
    fit.save(tmp_path / "fit.zip")
    np.testing.assert_array_equal(load(tmp_path / "fit.zip").mahalanobis(normal(5, 3)), fit.mahalanobis(normal(5, 3)))
