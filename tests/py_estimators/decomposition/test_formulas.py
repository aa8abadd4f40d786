"""What a PCA computes beyond R, against the formulas in plain NumPy."""

import numpy as np
import pytest
from scipy import stats

import py_estimators as pe
from py_estimators.decomposition import incomplete


def table(n, p, spreads, seed=0):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(p, len(spreads))))[0]
    return 3 + rng.normal(size=(n, p)) + rng.normal(size=(n, len(spreads))) * spreads @ axes.T


def test_a_missing_cell_gets_its_mean_under_probabilistic_pca():
    fit, noise = pe.classical_pca(table(200, 12, [9, 4]), k=2), 1.3
    row, seen = table(1, 12, [9, 4], 1), np.arange(12) % 3 > 0
    row[:, ~seen] = np.nan
    covariance = fit.components * (fit.eigenvalues - noise) @ fit.components.T + noise * np.eye(12)
    weights = np.linalg.solve(covariance[np.ix_(seen, seen)], (row[0] - fit.center)[seen])
    filled = incomplete.filled(fit._subspace(), row, np.sqrt(noise * stats.chi2.median(10)))
    np.testing.assert_allclose(filled[0] - fit.center, covariance[:, seen] @ weights, atol=0.002)


def test_incomplete_rows_have_the_orthogonal_distances_of_complete_ones():
    X = table(6000, 12, [9, 4]) * 5
    fit, holes = pe.classical_pca(X, k=2), np.random.default_rng(1).random(X.shape) < 0.3
    found = fit.project(np.where(holes, np.nan, X)).orthogonal_distances
    shares = [0.1, 0.5, 0.9, 0.99]
    np.testing.assert_allclose(np.quantile(found, shares), np.quantile(fit.orthogonal_distances, shares), rtol=0.03)
    typical = incomplete.typical_distance(fit._subspace(), np.where(holes, np.nan, X))
    assert typical == pytest.approx(np.median(fit.orthogonal_distances), rel=0.02)


@pytest.mark.parametrize(
    ("n", "spreads", "k"),
    [
        (60, [], 1),  # nothing stands out from the noise
        (60, [7, 7, 7], 3),
        (60, [300, 30, 30], 1),  # one component holds 80%
        (24, [30] * 9, 4),  # five rows a component
        (90, [30] * 25, 10),
    ],
)
def test_wide_data_keep_the_few_components_that_stand_out(n, spreads, k):
    assert pe.spherical_pca(table(n, 100, spreads)).k == k


def test_the_two_cutoffs_of_a_test_share_its_level():
    test = pe.robpca(table(60, 5, [6, 3]), k=2).held_out
    score, orthogonal = test.cutoffs(0.04)
    assert test.p_values(np.array([[score, 0, score], [0, orthogonal, orthogonal]])) == pytest.approx([0.04] * 3)


def test_each_row_is_measured_against_the_fit_without_its_fold():
    X = table(40, 5, [6, 3])
    fit = pe.classical_pca(X, k=2)

    def distances(rows, others):
        variances, axes = np.linalg.eigh(np.cov(others.T))
        scores = (rows - others.mean(axis=0)) @ axes
        within = np.sum(scores[:, 3:] ** 2 / variances[3:], axis=1)
        return np.sqrt([within, np.sum(scores[:, :3] ** 2, axis=1) / (1 + within / len(others))])

    ranked = distances(X, X)[1].argsort()
    for fold in (ranked[first::10] for first in range(10)):
        np.testing.assert_allclose(fit.held_out.distances[:, fold], distances(X[fold], np.delete(X, fold, axis=0)))


def test_the_thresholds_of_parallel_analysis_are_quantiles_of_unrelated_columns():
    X = table(100, 4, [2])
    found = pe.parallel_analysis(pe.classical_pca(X, standardize=True), X, n_permutations=400, quantile=0.9)
    chance = [np.linalg.eigvalsh(np.corrcoef(rows)) for rows in np.random.default_rng(0).normal(size=(2000, 4, 98))]
    np.testing.assert_allclose(found.thresholds, np.quantile(chance, 0.9, axis=0)[::-1], atol=0.03)
