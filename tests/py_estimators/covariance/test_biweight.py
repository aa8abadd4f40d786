"""The S- and MM-estimators, and the cases in which rrcov's are wrong. The figures of R are rrcov 1.7-7's."""

import numpy as np
import pytest
from scipy import integrate, stats

from py_estimators import InputError, RRandom, mm_estimate, s_estimate
from py_estimators.covariance.loss import Biweight


@pytest.fixture(scope="module")
def tables(r):
    return r.call("package_datasets", package="robustbase").values


def contaminated(n, p, share=0.2, shift=8.0):
    X = np.random.default_rng(n + p).normal(size=(n, p))
    X[: int(share * n)] += shift
    return X


def mean_loss(fit):
    return np.mean(1 - np.maximum(1 - fit.distances / fit.tuning**2, 0) ** 3)


def normal_mean(function, p, upper):
    return integrate.quad(lambda d: function(d) * stats.chi.pdf(d, p), 0, upper)[0]


def test_the_tuning_constants_are_the_published_ones():
    assert Biweight.with_breakdown(1, 0.5).tuning == pytest.approx(1.547645, abs=1e-6)
    assert Biweight.with_efficiency(1, 0.95, "location").tuning == pytest.approx(4.685065, abs=1e-6)
    assert Biweight.with_breakdown(3, 0.5).tuning == pytest.approx(3.452882, abs=1e-6)
    assert Biweight.with_efficiency(3, 0.95, "shape").tuning == pytest.approx(6.096266, abs=1e-6)


@pytest.mark.parametrize("p", [1, 3, 40, 500])
@pytest.mark.parametrize("efficiency", [0.5, 0.95, 0.999])
def test_an_efficiency_that_is_asked_for_is_attained(p, efficiency):
    c = Biweight.with_efficiency(p, efficiency, "shape").tuning
    slope = normal_mean(lambda d: d * d * (1 - d * d / c**2) * (p + 2 - (p + 6) * d * d / c**2), p, c)
    square = normal_mean(lambda d: d**4 * (1 - d * d / c**2) ** 4, p, c)
    assert slope**2 / (p * (p + 2) * square) == pytest.approx(efficiency)


@pytest.mark.parametrize("nsamp", [500, "deterministic"])
@pytest.mark.parametrize("breakdown", [0.01, 0.25, 0.5])
@pytest.mark.parametrize("p", [1, 4, 8, 17])
def test_the_s_estimate_solves_its_equations(p, breakdown, nsamp):
    X = contaminated(203, p)
    fit = s_estimate(X, breakdown=breakdown, nsamp=nsamp)
    if fit.set_aside is not None:
        X = np.delete(X, fit.set_aside, axis=0)
        fit = s_estimate(X, breakdown=breakdown, nsamp=nsamp)
    shape = np.atleast_2d(np.cov(X.T, aweights=fit.weights))
    assert mean_loss(fit) == pytest.approx(breakdown)
    np.testing.assert_allclose(fit.center, np.average(X, axis=0, weights=fit.weights), atol=1e-5)
    np.testing.assert_allclose(fit.covariance, shape / np.linalg.det(shape) ** (1 / p) * fit.scale**2, atol=1e-4)


@pytest.mark.parametrize("estimator", [s_estimate, mm_estimate])
def test_the_breakdown_point_is_the_one_asked_for(estimator):
    for share, holds in ((0.24, True), (0.26, False)):
        X = np.random.default_rng(1).normal(size=(200, 2))
        X[: int(share * 200)] = 1e4 * np.random.default_rng(2).uniform(1, 2, (int(share * 200), 2))
        assert (estimator(X, breakdown=0.25).covariance.max() < 1e3) == holds


def test_mm_honours_the_breakdown_point_that_r_ignores(tables):
    assert mm_estimate(tables["hbk"][:, :3], breakdown=0.25).scale == pytest.approx(1.9969, abs=1e-4)


def test_small_units_do_not_mislead_the_search(tables):
    X = tables["bushfire"]
    fit, in_r = s_estimate(X / 1000), s_estimate(X / 1000, as_r=True)
    assert (round(fit.scale, 6), fit.outliers.sum()) == (0.011509, 13) and "small units" in fit.departures[0].text
    assert (round(in_r.scale, 6), in_r.outliers.sum()) == (0.012448, 8)
    np.testing.assert_allclose(mm_estimate(X / 1000).distances, mm_estimate(X).distances, rtol=1e-6)


def test_nearly_collinear_columns_do_not_stop_the_search(tables):
    fit, in_r = s_estimate(tables["alcohol"]), s_estimate(tables["alcohol"], as_r=True)
    assert (round(fit.objective, 3), round(in_r.objective, 3)) == (-11.088, -9.963)
    np.testing.assert_allclose(fit.center, np.average(tables["alcohol"], axis=0, weights=fit.weights), rtol=1e-6)


@pytest.mark.parametrize("nsamp", [1, 2, 3, 4])
def test_a_few_starts_give_a_positive_scale(tables, nsamp):
    assert s_estimate(tables["hbk"][:, :3], nsamp=nsamp).scale == pytest.approx(1.3273, abs=1e-4)


def test_mm_keeps_its_breakdown_point_with_many_columns():
    X = contaminated(150, 15, share=0.1)
    fit, in_r, s = mm_estimate(X), mm_estimate(X, as_r=True), s_estimate(X)
    assert in_r.tuning < s.tuning == fit.tuning and fit.iterations == 0
    np.testing.assert_array_equal(fit.covariance, s.covariance)


def test_mm_has_the_s_estimate_as_its_raw_stage_and_keeps_its_scale():
    X = contaminated(100, 3)
    fit, s = mm_estimate(X, seed=4), s_estimate(X, seed=4)
    np.testing.assert_array_equal(fit.raw_covariance, s.covariance)
    assert np.linalg.det(fit.covariance) == pytest.approx(s.scale**6) and fit.iterations > 0


def test_too_few_rows_for_a_positive_scale_are_refused():
    X = contaminated(15, 8, share=0)
    with pytest.raises(InputError, match="needs at least 16 rows"):
        s_estimate(X)
    assert s_estimate(X, breakdown=0.25).scale > 0.5


def test_the_deterministic_search_draws_nothing():
    rng = RRandom(1)
    s_estimate(contaminated(50, 2), nsamp="deterministic", seed=rng)
    np.testing.assert_array_equal(rng.state, RRandom(1).state)


def test_an_s_estimate_that_already_solves_the_mm_equations_takes_one_round_as_in_r():
    """With weight on p + 1 rows only, a round changes the loss by rounding error of either sign."""
    fits = [mm_estimate(RRandom(seed).rnorm((9, 4))) for seed in range(40)]
    solved = [fit for fit in fits if np.count_nonzero(fit.weights) == 5]
    assert len(solved) >= 10 and {fit.iterations for fit in solved} == {1}
