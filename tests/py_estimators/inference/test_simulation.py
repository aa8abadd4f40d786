"""What a calibration simulates, and how it reads the simulation."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import py_estimators as pe
from py_estimators.inference import calibration, distributions, outliers, populations, simulation, wide
from py_estimators.inference.populations import Population

RNG = np.random.default_rng(0)
CORRELATED = RNG.normal(size=(60, 4)) + 3 * RNG.normal(size=(60, 1))


def quantiles(law, n):
    return law.ppf((np.arange(n) + 0.5) / n)


@pytest.fixture
def asked(monkeypatch):
    """Gives the options, the size and the population of the simulation that a fit asks for."""
    monkeypatch.setattr(calibration, "_simulated", lambda name, options, *rest: (json.loads(options), *rest))
    return calibration.calibrate


@pytest.mark.parametrize(("nsamp", "simulated"), [(20, 20), (3000, 3000), (3001, 3000), ("exact", 3000)])
def test_a_search_is_simulated_with_at_most_3000_starts(asked, nsamp, simulated):
    options, n, population = asked(pe.mcd(CORRELATED[:12, :2], nsamp=nsamp, seed=5))
    assert (options["nsamp"], "seed" in options, n, population) == (simulated, False, 12, Population.standard(2))


def test_an_estimator_that_is_not_equivariant_gets_a_population_like_its_data(asked):
    by_units, by_common_unit = (asked(method(CORRELATED))[2] for method in (pe.ogk, pe.olive_hawkins))
    assert (by_units.correlated, by_common_unit.correlated) == (True, False)
    assert by_units.variances[0] > 4 * by_units.variances[1]


def test_an_incomplete_fit_is_simulated_with_its_shares_in_whole_percent(asked):
    holed = CORRELATED.copy()
    holed[:7, 0], holed[7:11, 2] = np.nan, np.nan
    population = asked(pe.mcd(holed, missing="use"))[2]
    assert (population.missing, population.correlated) == ((0, 0, 0.07, 0.12), True)


@pytest.mark.parametrize(("rho", "is_regularized"), [(0.001, False), (0.002, True)])
def test_an_mrcd_is_simulated_at_its_own_rho_unless_that_is_negligible(asked, monkeypatch, rho, is_regularized):
    monkeypatch.setattr(calibration, "_mrcd_population", lambda *arguments: "like its subset")
    population = asked(pe.mrcd(CORRELATED, rho=rho))[2]
    assert population == ("like its subset" if is_regularized else Population.standard(4))


@pytest.mark.parametrize(("p", "is_wide"), [(4, False), (5, True), (6, True)])
def test_an_mrcd_is_wide_from_as_many_columns_as_its_subset_has_rows(p, is_wide):
    assert simulation.is_wide(pe.mrcd(RNG.normal(size=(10, p)))) == is_wide


def test_a_sample_is_large_from_10000_rows_and_100_p_to_the_three_halves():
    X = RNG.normal(size=(10_800, 4))
    assert calibration.calibrate(pe.mcd(X, nsamp=5)).source == "asymptotic"
    assert calibration._large(4) == len(X)


def test_the_weighted_radii_have_the_moments_of_chi2():
    radii, weights = simulation._radii(3000, 4)
    assert (len(radii), weights.sum()) == (3000, pytest.approx(1))
    assert [weights @ radii**2, weights @ radii**4] == pytest.approx([4, 24], rel=1e-4)
    assert np.mean(radii**2 > stats.chi2.isf(0.001, 4)) == pytest.approx(0.1, abs=1e-3)


def standard(rows):
    """A fit that knows the truth."""
    return SimpleNamespace(distances=np.nansum(rows**2, axis=1), mahalanobis=lambda new: np.sum(new**2, axis=1))


@pytest.mark.parametrize(
    ("n", "missing", "count"),
    [(500, (), 80), (900, (), 45)]
    + [(n, (0.1,) * 5, count) for n, count in ((20, 600), (233, 104), (500, 48), (25_000, 2))],
)
def test_a_simulation_has_its_samples_and_three_new_rows_for_each_fitted_one(n, missing, count):
    fitted, new, weights = simulation.simulate(standard, n, Population((1.0,) * 5, missing=missing))
    assert (fitted.shape, new.shape) == ((count, n), (count, 3 * n))
    assert len(np.unique(fitted[:, 0])) == count
    assert_allclose(new @ weights, 5, rtol=0.01)


@pytest.mark.parametrize("failures", [40, 41])
def test_failed_samples_are_left_out_unless_they_are_most(one_thread, failures):
    numbers = iter(range(80))

    def fragile(rows):
        if (number := next(numbers)) < failures:
            raise pe.InputError(f"sample {number}")
        return standard(rows)

    if failures == 40:
        assert len(simulation.simulate(fragile, 500, Population.standard(5)).fitted) == 40
    else:
        with pytest.raises(pe.InputError, match="most normal samples of this size fail: sample 0"):
            simulation.simulate(fragile, 500, Population.standard(5))


def test_every_simulated_row_keeps_a_value():
    rows = Population((1.0, 1.0), missing=(0.5, 0.5)).sample(40, np.random.default_rng(0))
    assert not np.isnan(rows).all(axis=1).any()


def test_the_effective_dimension_counts_correlations():
    correlation = 0.4 + 0.6 * np.eye(20)
    variances = np.array(populations.like_scatter(correlation, 10**9, correlated=True).variances)
    assert variances.sum() ** 2 / (variances @ variances) == pytest.approx(400 / np.sum(correlation**2), rel=0.1)


def spectrum_of(rows):
    """A fit whose subset is all of its rows."""
    variances = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False) ** 2
    return SimpleNamespace(metric=SimpleNamespace(variances=variances), h=len(rows))


def mean_spectrum(population, n):
    samples = population.colour(RNG.normal(size=(60, n, population.p)))
    return np.mean([populations.subset_spectrum(spectrum_of(rows)) for rows in samples], axis=0)


def test_a_spectrum_is_relative_to_its_mean_and_has_a_floor():
    fit = SimpleNamespace(metric=SimpleNamespace(variances=np.array([6.0, 3.0, 0.0, 0.0])), h=4)
    assert_allclose(np.exp(populations.subset_spectrum(fit)), [2, 1, 1e-8])
    fit.metric.variances[:] = 0
    assert_allclose(np.exp(populations.subset_spectrum(fit)), 1e-8)


@pytest.mark.parametrize(("n", "p"), [(40, 10), (20, 60)])
def test_the_population_behind_a_spectrum_is_found(n, p):
    truth = Population((200.0, 40.0, *[1.0] * (p - 2)))
    observed = mean_spectrum(truth, n)
    found = populations.like_spectrum(observed, spectrum_of, n, p)
    assert found.correlated and found.variances[0] == 1
    assert (np.diff(found.variances) <= 0).all()
    assert_allclose(np.log(np.multiply(found.variances, 200)), np.log(truth.variances), atol=0.8)
    assert_allclose(mean_spectrum(found, n), observed, atol=0.35)


@pytest.mark.parametrize(("deviations", "is_standard"), [(0, True), (1.5, True), (2.6, False)])
def test_equal_variances_stand_up_to_two_deviations_of_chance(deviations, is_standard):
    spectra = [populations.subset_spectrum(spectrum_of(rows)) for rows in RNG.normal(size=(400, 10, 30))]
    observed = np.mean(spectra, axis=0) + deviations * np.std(spectra, axis=0) * np.sign(np.arange(4.5, -4, -1))
    assert (populations.like_spectrum(observed, spectrum_of, 10, 30) == Population.standard(30)) == is_standard


def test_the_tail_of_fitted_rows_joins_that_of_new_rows_over_a_factor_of_a_thousand():
    law, rows = distributions.ScaledChi2(4), 0.8 * quantiles(stats.chi2(4), 50_000)
    fitted = distributions._of_fitted_rows(rows.reshape(500, 100), law)
    junction = np.quantile(rows, 1 - 50 / 50_000)
    start, end = stats.chi2.sf(junction, 4), 1e-3 / 1000
    far = np.geomspace(start, end, 3)
    assert_allclose(fitted.survival(stats.chi2.isf(far, 4)) / far, [1e-3 / start, (1e-3 / start) ** 0.5, 1], rtol=3e-3)


def test_a_heavier_tail_of_fitted_rows_is_kept():
    law, rows = distributions.ScaledChi2(4), 1.05 * quantiles(stats.chi2(4), 50_000)
    fitted = distributions._of_fitted_rows(rows.reshape(500, 100), law)
    ratios = fitted.survival(np.array([25.0, 60.0])) / law.survival(np.array([25.0, 60.0]))
    assert_allclose(ratios, 1e-3 / stats.chi2.sf(np.quantile(rows, 0.999), 4), rtol=3e-3)


@pytest.mark.parametrize(("n", "p", "freedom"), [(40, 4, 36), (40, 30, 20)])
def test_no_tail_is_lighter_than_the_classical_one(n, p, freedom):
    radii, weights = simulation._radii(6000, p)
    fitted_rows = np.tile(quantiles(stats.chi2(p), n), (100, 1))
    new = distributions.of_simulation(simulation.Simulated(fitted_rows, radii[None] ** 2, weights), p)[1]
    cautious = stats.f(p, 0.75 * freedom, scale=stats.chi2.isf(1e-3, p) / stats.f.isf(1e-3, p, 0.75 * freedom))
    assert new.survival(cautious.isf([1e-8])) == pytest.approx([1e-8], rel=0.01, abs=0)


def test_new_rows_of_a_wide_fit_lie_further_out_by_the_simulated_growth():
    fitted = np.tile(quantiles(stats.chi2(36), 200), (20, 1))
    new, weights = 1.3**3 * fitted, np.full(200, 1 / 200)
    studentized = wide.Studentized(simulation.Simulated(fitted, new, weights))
    of_fitted, of_new = studentized.around(7 * fitted[0])
    assert of_fitted.critical(0.1) == pytest.approx(7 * stats.chi2.isf(0.1, 36), rel=0.01)
    assert of_new.critical(0.1) == pytest.approx(1.3**3 * of_fitted.critical(0.1), rel=0.01)


@pytest.mark.parametrize("far", [0, 50])
def test_data_are_plainly_not_normal_if_the_border_holds_twice_its_share(far):
    least = int(stats.binom.isf(0.01, 200, 0.05)) + 1
    for count in (0, least - 1, least):
        p_values = np.r_[np.full(far, 1e-5), np.full(count, 0.025), np.full(200 - count, 0.03)]
        assert outliers._is_plainly_not_normal(p_values) == (count == least)


def test_only_fitted_rows_are_said_not_to_be_normal():
    skewed = np.exp(RNG.normal(size=(11_000, 2)))
    fit = pe.mcd(skewed, nsamp=5)
    assert pe.outlier_test(fit).notes and not pe.outlier_test(fit, skewed).notes
    assert not pe.outlier_test(pe.pearson(CORRELATED)).notes


def test_the_summary_lists_the_ten_furthest_outliers():
    test = pe.outlier_test(pe.pearson(CORRELATED), level=0.5)
    listed = [int(line.split()[0]) for line in test.summary().split("p-value\n")[1].splitlines()]
    assert listed == np.argsort(-test.distances)[:10].tolist()


@pytest.mark.parametrize("control", ["family", "fdr"])
def test_without_an_outlier_the_threshold_is_bonferronis(control):
    assert outliers.threshold_for(np.array([0.5, 0.6, np.nan, 0.7, 0.8]), 0.1, control) == 0.025
    assert outliers.threshold_for(np.array([np.nan]), 0.1, control) == 0.1
