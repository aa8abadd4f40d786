"""The parts of a calibration, against SciPy and against populations whose distances have a known law."""

import numpy as np
import pytest
from scipy import stats

import py_estimators as pe
from py_estimators.decomposition.flags import Tail
from py_estimators.inference import distributions, populations, simulation, wide

LEVELS = np.array([0.9, 0.5, 0.025, 1e-3, 1e-9])


@pytest.mark.parametrize(
    ("ours", "law"),
    [
        (distributions.ScaledChi2(3), stats.chi2(3)),
        (distributions.ScaledChi2(3, 1.7), stats.chi2(3, scale=1.7)),
        (distributions.ScaledBeta(1.5, 9, 20), stats.beta(1.5, 9, scale=20)),
        (distributions.ScaledF(3, 11, 2.5), stats.f(3, 11, scale=2.5)),
    ],
)
def test_a_distribution_is_scipys(ours, law):
    assert [ours.critical(level) for level in LEVELS] == pytest.approx(law.isf(LEVELS), rel=1e-6)
    np.testing.assert_allclose(ours.survival(np.r_[0, law.isf(LEVELS), np.inf]), [1, *LEVELS, 0], rtol=1e-5)


def test_simulated_classical_distances_have_the_laws_of_wilks_and_hotelling():
    n, p, levels = 30, 3, np.array([0.9, 0.5, 0.1, 0.025, 0.005])
    simulated = simulation.simulate(pe.pearson, n, populations.Population((9.0, 2.0, 1.0), correlated=True))
    fitted, new = distributions.of_simulation(simulated, p)
    wilks = stats.beta(p / 2, (n - p - 1) / 2, scale=(n - 1) ** 2 / n)
    hotelling = stats.f(p, n - p, scale=p * (n * n - 1) / (n * (n - p)))
    for ours, law in ((fitted, wilks), (new, hotelling)):
        np.testing.assert_allclose(ours.survival(law.isf(levels)), levels, rtol=0.1)
        np.testing.assert_allclose([ours.critical(level) for level in levels], law.isf(levels), rtol=0.03)
        assert ours.survival(np.array([0, np.inf])).tolist() == [1, 0]


def test_the_far_tail_has_three_quarters_of_the_degrees_of_freedom_that_the_simulation_shows():
    radii, weights = simulation._radii(20_000, 4)
    distances = stats.f.isf(stats.chi2.sf(radii**2, 4), 4, 20)
    fitted_rows = 0.8 * stats.f.ppf((np.arange(20_000) + 0.5) / 20_000, 4, 20).reshape(200, 100)
    fitted, new = distributions.of_simulation(simulation.Simulated(fitted_rows, distances[None], weights), 4)
    cautious = stats.f(4, 15, scale=stats.f.isf(1e-3, 4, 20) / stats.f.isf(1e-3, 4, 15))
    far = np.array([1e-4, 1e-7, 1e-12])
    np.testing.assert_allclose(new.survival(cautious.isf(far)), far, rtol=0.02)
    ratios = fitted.survival(cautious.isf(far)) / far  # fitted rows come to lie as far out as new ones
    assert 0.5 < ratios[0] < 0.9
    np.testing.assert_allclose(ratios[1:], 1, rtol=0.02)


@pytest.mark.parametrize(("n", "p", "rows"), [(100, 2, 66_700), (100, 5, 40_000), (100, 52, 36_000), (100, 500, 4000)])
def test_a_simulation_has_the_stated_number_of_rows(n, p, rows):
    assert simulation.sample_count(n, p) * n == rows


@pytest.mark.parametrize("correlated", [False, True])
def test_a_population_has_its_variances_and_its_missing_shares(correlated):
    variances = (9.0, 4.0, 2.0, 1.0, 0.5)
    root = populations.Population(variances, correlated).colour(np.eye(5))
    assert np.linalg.eigvalsh(root.T @ root)[::-1] == pytest.approx(variances)
    assert (root.T @ root)[0, 1] > 1 if correlated else np.array_equal(root, np.diag(np.sqrt(variances)))
    rows = populations.Population(variances, correlated, (0, 0.25, 0.5, 0, 0)).sample(40, np.random.default_rng(0))
    assert np.isnan(rows).sum(axis=0).tolist() == [0, 10, 20, 0, 0]


@pytest.mark.parametrize(("rank", "n", "dimension"), [(32, 1e9, 32), (16, 1e9, 16), (4, 1e9, 4), (8, 32, 16)])
def test_a_population_has_the_effective_dimension_of_the_scatter_less_chance(rank, n, dimension):
    population = populations.like_scatter(np.diag(7.0 * (np.arange(32) < rank)), n, correlated=True)
    variances = np.array(population.variances)
    assert variances.sum() ** 2 / (variances @ variances) == pytest.approx(dimension, rel=0.06)
    assert population.correlated == (dimension < 32)


def test_studentizing_leaves_a_chi2_over_its_median_and_can_be_undone():
    distances = 5 * stats.chi2.ppf((np.arange(2000) + 0.5) / 2000, 36)
    bulk = wide._Bulk.of(distances)
    np.testing.assert_allclose(bulk.studentized(distances), distances / np.median(distances), rtol=0.03)
    assert bulk.restored(bulk.studentized(distances)[1900]) == pytest.approx(distances[1900])
    assert wide._Bulk.of(distances, 2.0).studentized(8 * distances) == pytest.approx(bulk.studentized(distances))


@pytest.mark.parametrize("power", [0.0, 2 / 3])
def test_the_tail_of_a_pcas_distance_is_students_prediction_from_the_bulk(power):
    normal = 5 + 0.5 * stats.norm.ppf((np.arange(40) + 0.5) / 40)
    undo = (lambda values: values ** (1 / power)) if power else np.exp
    tail = Tail.of(undo(np.r_[normal, 7, 9, 50]), power)
    trimmed = stats.truncnorm.std(*stats.norm.ppf([0.0025, 0.9975]))
    law = stats.t(1 + 40 / 4, 5, normal.std(ddof=1) / trimmed * np.sqrt(1 + 1 / 40))
    assert [tail.critical(level) for level in LEVELS[:4]] == pytest.approx(undo(law.isf(LEVELS[:4])), rel=5e-3)
    np.testing.assert_allclose(tail.survival(undo(law.isf(LEVELS[:4]))), LEVELS[:4], rtol=0.02)
