"""Parts of the estimators that R cannot confirm, against their definitions in plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import py_estimators as pe
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.fit import masked_group
from py_estimators.covariance.mcd import deterministic, incomplete
from py_estimators.covariance.mrcd import frame, starts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def squared_distances(rows, center, covariance):
    return np.sum((rows - center) @ np.linalg.inv(covariance) * (rows - center), axis=1)


def five_shapes(Z):
    """Those of Hubert, Rousseeuw and Verdonck (2012), but for the pairwise one."""
    n, ranks, lengths = len(Z), stats.rankdata(Z, axis=0), np.linalg.norm(Z, axis=1)
    signs = Z / lengths[:, None]
    return [
        np.corrcoef(np.tanh(Z).T),
        np.corrcoef(ranks.T),
        np.corrcoef(stats.norm.ppf((ranks - 1 / 3) / (n + 1 / 3)).T),
        signs.T @ signs,
        np.cov(Z[lengths.argsort()[: (n + 1) // 2]].T),
    ]


def test_the_shapes_of_the_deterministic_mcd_are_those_of_its_paper():
    X = np.exp(normal(31, 3) @ normal(3, 3, 1))
    data = Standardized.robustly(X, 17)
    scales = pe.qn(data.columns.T)
    assert_allclose(deterministic._six_shapes(data, scales, "qn")[:5], five_shapes(data.columns.T / scales))


@pytest.mark.parametrize(("n", "p"), [(21, 12), (15, 40), (12, 700)])
def test_the_wide_starts_give_a_null_space_one_scale(n, p):
    X = normal(n, p) + normal(n, 1, 1)
    X -= np.median(X, axis=0)
    Z, expected = X / pe.qn(X), []
    for shape in five_shapes(Z) if p < 100 else five_shapes(Z)[:1]:
        variances, axes = np.linalg.eigh(shape)
        axes = axes[:, variances > 1e-10 * variances[-1]]
        rest = Z - Z @ axes @ axes.T
        whitened = Z @ axes / pe.qn(Z @ axes) @ axes.T
        if nullity := p - axes.shape[1]:
            spread = np.sqrt(np.median(np.sum((rest - np.median(rest, axis=0)) ** 2, axis=1)) / nullity)
            whitened += rest / max(spread, 1e-6)
        expected.append(np.sum((whitened - np.median(whitened, axis=0)) ** 2, axis=1))
    assert_allclose(starts._distances(Z, starts._correlation_root(np.tanh(Z))), expected[0], rtol=1e-6)
    found = starts.starting_subsets(starts.as_standardized(X), n // 2 + 2, "identity")
    for rows, distances in zip(found, expected, strict=False):
        assert distances[rows].max() <= distances[~rows].min() * (1 + 1e-6)


def test_a_constant_column_has_no_part_in_the_mrcds_starts():
    X = normal(20, 3)
    plain, padded = (starts.as_standardized(rows) for rows in (X, np.column_stack([X, np.zeros(20)])))
    assert_array_equal(starts.starting_subsets(padded, 10, "identity"), starts.starting_subsets(plain, 10, "identity"))
    assert [starts.has_null_spaces(20, p) for p in (10, 11, 12)] == [False, True, True]


def test_the_helmert_basis_is_orthonormal():
    basis = frame.in_helmert_basis(np.eye(5))
    assert_allclose(basis.T @ basis, np.eye(5), atol=1e-15)


@pytest.mark.parametrize(("n", "is_raised"), [(49, True), (50, False)])
def test_the_mrcds_cutoff_can_rise_below_ten_rows_a_column(n, is_raised):
    X = normal(n, 5) / np.sqrt(np.random.default_rng(1).chisquare(3, (n, 1)))
    fit = pe.mrcd(np.vstack([X, np.full(5, np.nan)]))
    assert (fit.cutoff > stats.chi2.isf(0.025, 5) * 1.001, fit.outliers[-1]) == (is_raised, False)


def plain_em(rows, mean, covariance, factor):
    for _ in range(5):
        filled, spread = rows.copy(), np.zeros_like(covariance)
        for row in filled:
            holes, seen = np.isnan(row), ~np.isnan(row)
            slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, holes)]).T
            row[holes] = mean[holes] + slopes @ (row - mean)[seen]
            spread[np.ix_(holes, holes)] += covariance[np.ix_(holes, holes)] - slopes @ covariance[np.ix_(seen, holes)]
        mean, covariance = filled.mean(axis=0), factor * np.cov(filled.T) + spread / (len(rows) - 1)
    return mean, covariance


def test_an_incomplete_table_is_reweighted_three_times_with_five_steps_of_em():
    X = (normal(60, 3) + normal(60, 1, 1)) * [0.01, 1, 100]
    X[:6] *= np.linspace(2, 6, 6)[:, None]
    X[10:20, 0], X[15:28, 2] = np.nan, np.nan
    start = pe.mcd(np.where(np.isnan(X), np.nanmedian(X, axis=0), X))
    mean, covariance, kept = start.center, start.covariance, ~start.outliers
    consistency = 0.99 / stats.chi2.cdf(stats.chi2.ppf(0.99, 3), 5)
    for factor in (1, consistency, consistency, consistency):
        (mean, covariance), weights = plain_em(X[kept], mean, covariance, factor), kept
        distances = pe.Estimate.from_scatter(X, mean, covariance).mahalanobis(X)
        kept = distances <= np.median(distances) * stats.chi2.ppf(0.99, 3) / stats.chi2.median(3)

    fit = pe.mcd(np.vstack([X, np.full(3, np.nan)]), missing="use")
    assert_allclose([fit.center, *fit.covariance], [mean, *covariance], rtol=1e-8)
    assert fit.weights.tolist() == [*weights, 0]
    assert fit.outliers.tolist() == [*(distances > stats.chi2.ppf(0.975, 3)), False]
    assert_allclose(fit.missing_shares, [10 / 60, 0, 13 / 60])
    assert (fit.factors.consistency, fit.factors.small_sample) == pytest.approx((consistency, 1))


@pytest.mark.parametrize(("holes", "spread"), [(600, 0), (602, 7)])
def test_a_column_is_filled_with_noise_if_its_median_would_be_over_three_tenths_of_it(holes, spread):
    column = 50 + 7 * normal(2000, 1)
    column[:holes] = np.nan
    filled = incomplete._roughly_filled(column)[:holes]
    assert (filled.mean(), filled.std()) == pytest.approx((50, spread), abs=0.7)


def test_pearsons_covariance_keeps_its_digits_far_from_zero():
    X = np.random.default_rng(0).integers(9, size=(1000, 2))
    assert_allclose(pe.pearson(X + 2.0**50).covariance, np.cov(X.T), rtol=1e-10)


def test_a_constant_column_is_told_from_one_whose_first_value_is_least():
    with pytest.raises(pe.InputError, match="column 1 is constant"):
        pe.pearson(np.column_stack([np.arange(9), np.full(9, 0.1)]))


def test_only_pearsons_pairwise_form_has_moments():
    X = normal(9, 2)
    assert_allclose(pe.pearson(X, missing="pairwise").covariance, np.cov(X.T))
    assert pe.spearman(X, missing="pairwise").covariance is None


def test_a_departure_names_its_columns_and_counts_the_violations():
    X = normal(60, 2)
    total = X.sum(axis=1) + (np.arange(60) < 3)
    fit = pe.mcd(np.column_stack([X, total, np.arange(60) % 3 == 0]))
    assert [departure.text for departure in fit.departures] == [
        "so many values are equal in column 3 that only the others were fitted",
        "column 2 follows from columns 0, 1 and was left out; the 3 rows that violate this count as outliers",
    ]


@pytest.mark.parametrize(("zeros", "tied"), [(29, [2]), (30, [2, 3])])
def test_a_column_is_tied_from_half_of_the_rows(zeros, tied):
    X = normal(60, 4)
    X[::-1][:40, 2], X[:zeros, 3] = 0, 0
    assert pe.ogk(X).tied_columns.tolist() == tied


def test_rows_that_are_set_aside_are_measured_against_each_stage():
    X = normal(100, 2)
    X[:45] = X[:45] / 100 + 40
    fit = pe.mcd(np.column_stack([X, np.arange(100) % 9 == 0]))
    assert [departure.rule for departure in fit.departures] == ["tied_columns", "group"]
    assert_allclose(fit.distances, squared_distances(X, fit.center[:2], fit.covariance[:2, :2]))
    assert_allclose(fit.raw_distances, squared_distances(X, fit.raw_center[:2], fit.raw_covariance[:2, :2]))


@pytest.mark.parametrize(("gap", "accepted", "is_masked"), [(8, 4, False), (8, 5, True), (40, 1, True), (40, 0, False)])
def test_a_fit_is_masked_by_five_rows_of_a_group_or_by_one_remote_row(gap, accepted, is_masked):
    x = np.r_[np.linspace(-1.7, 1.7, 80), np.linspace(0, 1, 20) + 1.7 + gap]
    aside, _ = masked_group(Standardized.robustly(x[:, None], 51), 51, np.arange(100) < 80 + accepted)
    assert (aside is not None) == is_masked


def test_given_rows_keep_their_positions_beside_an_incomplete_row():
    X = np.vstack([np.full(2, np.nan), normal(20, 2)])
    rows = list(range(1, 12))
    by_subset, by_start = pe.mcd(X, subset=rows), pe.mcd(X, start=[1, 2, 3])
    assert (by_subset.options["subset"], by_start.options["start"]) == (rows, [[1, 2, 3]])
    assert_allclose(by_subset.raw_center, X[rows].mean(axis=0))
    assert "start" not in pe.mcd(X).options
    with pytest.raises(pe.InputError, match="at least 3 rows for p = 2"):
        pe.mcd(X, start=[1, 2])


def test_only_a_near_singular_mcd_says_so():
    X = np.cumsum(normal(40, 2) * [1, 1e-7], axis=1)
    assert [departure.rule for departure in pe.mcd(X).departures] == ["near_singular"]
    assert pe.mcd(X, as_r=True).exact_fit and not pe.mcd(normal(40, 2)).departures
