"""Each step of `find_outliers`, which R does not have, against SciPy or against its stated rule."""

import numpy as np
import pytest
from scipy import optimize, stats

from py_estimators.findings import group, skew, subspace, tails
from py_estimators.findings.cloud import has_few_rows, noise_for
from py_estimators.findings.columns import Kind, classify
from py_estimators.findings.preparation import Preparation
from py_estimators.inference.distributions import ScaledChi2


def quantiles(law, n):
    return law.ppf((np.arange(n) + 0.5) / n)


@pytest.mark.parametrize(
    ("values", "counts", "expected"),
    [
        ([7], [9], (Kind.CONSTANT, 0)),
        (range(10), [50] * 10, (Kind.CONTINUOUS, 0)),
        (range(8), [4] * 8, (Kind.CONTINUOUS, 0)),  # a pair of rows ties with a chance of 0.097
        (range(8), [5] * 8, (Kind.STEPPED, 1)),  # and here of 0.103
        ([2, 5], [90, 10], (Kind.TWO_VALUED, 3)),
        ([2, 5, 6], [50, 45, 5], (Kind.TWO_VALUED, 3)),
        ([2, 5, 6], [50, 44, 6], (Kind.STEPPED, 3)),
        ([0, 10, 20, 21, 22, 23], [30, 30, 30, 1, 1, 1], (Kind.STEPPED, 10)),
        (range(12), [100] + [2] * 11, (Kind.SPIKED, 0)),
        (range(11), [100] + [2] * 10, (Kind.STEPPED, 1)),
        (range(0, 24, 2), [81, 20] + [2] * 10, (Kind.SPIKED, 2)),
        (range(0, 24, 2), [80, 20] + [2] * 10, (Kind.STEPPED, 2)),
        (range(13), [2000, 200, 200] + [1] * 10, (Kind.STEPPED, 1)),
    ],
)
def test_a_column_has_the_kind_and_the_step_of_its_counts(values, counts, expected):
    assert classify(np.repeat(np.array(values, float), counts))[:2] == expected


def test_columns_of_two_values_get_three_steps_of_noise_where_they_are_fitted():
    X = np.column_stack([np.arange(40) % 2 * 2, np.arange(40) % 5, np.ones(40), np.arange(40)]).astype(float)
    short = Preparation.of_varying_columns(X)
    assert (short.fitted.tolist(), short.steps.tolist()) == ([0, 1, 3], [6, 1, 0, 0])
    assert Preparation.by_kinds(X).fitted.tolist() == [1, 3]
    assert Preparation.by_kinds(X[:, :1]).steps.tolist() == [6]
    assert stats.kstest(noise_for(np.empty(5000)), stats.uniform(-0.5, 1).cdf).pvalue > 0.001


@pytest.mark.parametrize(("count", "fitted"), [(6, [0]), (7, [0, 1])])
def test_a_column_needs_five_more_values_than_there_are_columns(count, fitted):
    X = np.random.default_rng(0).normal(size=(40, 2))
    X[count:, 1] = np.nan
    assert Preparation.by_kinds(X).fitted.tolist() == fitted


def test_a_table_is_short_below_three_rows_a_column():
    assert (has_few_rows(29, 10), has_few_rows(30, 10)) == (True, False)


def plain_power(scaled, transform, likelihood):
    """The reweighted likelihood of Raymaekers and Rousseeuw (2021). Gives the power, its statistic and the range."""
    powers, best = np.arange(-10, 31) / 10, 1.0
    for _ in range(4):
        z = transform(scaled, best)
        kept = scaled[np.abs(z - np.median(z)) <= stats.norm.ppf(0.995) * stats.median_abs_deviation(z, scale="normal")]
        likelihoods = {power: likelihood(power, kept) for power in powers}
        best = max(likelihoods, key=likelihoods.get)
    usual = min((-1, 0, 0.5, 2, 3), key=lambda power: round(abs(power - best), 9))
    statistic = 2 * (likelihoods[best] - likelihoods[1])
    return usual if 2 * (likelihoods[best] - likelihoods[usual]) < stats.chi2.ppf(0.95, 1) else best, statistic, kept


@pytest.mark.parametrize("n", [60, 150, 1500])
@pytest.mark.parametrize("law", [stats.lognorm(0.6), stats.gamma(3), stats.beta(9, 2), stats.skewnorm(4, -1)])
def test_a_power_is_that_of_scipys_likelihood(law, n):
    values = np.sort(law.rvs(n, random_state=n))
    median, mad = np.median(values), stats.median_abs_deviation(values, scale="normal")
    if is_box_cox := values.min() > 0:
        power, statistic, kept = plain_power(values / median, stats.boxcox, stats.boxcox_llf)
        ends, frame = kept[[0, -1]] ** 1.5, (0, median)
    if not is_box_cox or power in (-1, 3):
        power, statistic, kept = plain_power((values - median) / mad, stats.yeojohnson, stats.yeojohnson_llf)
        ends, frame = ((1 + np.abs(kept[[0, -1]])) ** 1.5 - 1) * [-1, 1], (median, mad)
    found = skew.transform_for(values)
    assert (found is not None) == (statistic > stats.chi2.ppf(0.999, 1))
    if found:
        assert (found.power, found.origin, found.unit) == pytest.approx((power, *frame), rel=1e-4)
        assert (found.low, found.high) == pytest.approx(ends, rel=1e-4)


def test_a_long_column_gets_the_transform_of_its_quantiles():
    found = skew.transform_for(quantiles(stats.lognorm(1), 50_000))
    assert (str(found), found.unit) == ("logarithm", pytest.approx(1, abs=1e-3))
    assert np.log([found.low, found.high]) == pytest.approx([-1.5 * 2.576, 1.5 * 2.576], rel=0.01)


@pytest.mark.parametrize("family", [skew.BOX_COX, skew.YEO_JOHNSON])
def test_a_transform_goes_on_along_its_tangent(family):
    curve = stats.boxcox if family == skew.BOX_COX else stats.yeojohnson
    low, edge, high = curve(np.array([4 - 1e-6, 4, 4 + 1e-6]), 0.3)
    transform = skew.Transform(family, 0.3, 1.0, 2.0, 0.5, 4.0)
    assert transform(np.array([1 + 2 * 10.0])) == pytest.approx([edge + 6 * (high - low) / 2e-6])


@pytest.mark.parametrize(("sigma", "expected"), [(0.25, False), (0.29, True)])
def test_a_common_logarithm_needs_the_skew_of_a_lognormal_with_sigma_027(sigma, expected):
    assert (skew.common_logarithm(np.tile(quantiles(stats.lognorm(sigma), 400), (3, 1)).T) is not None) == expected


def test_a_common_logarithm_of_counts_adds_the_least_one():
    counts = 2 * np.random.default_rng(0).lognormal(2, 1.5, (40, 30)).round()
    assert skew.common_logarithm(counts)(counts) == pytest.approx(np.log(counts + 2))


@pytest.mark.parametrize(("p", "freedom"), [(1, 3), (2, 3.5), (3, 4.5), (5, 5), (4, 7), (10, 10), (6, 20), (20, 60)])
def test_the_tail_of_a_multivariate_t_is_found_beside_outliers(p, freedom):
    distances = np.r_[1.7 * p * quantiles(stats.f(p, freedom), 20_000), np.full(2000, 1e9)]
    tail = tails.heavy_tail(distances, ScaledChi2(p, 2.0), p)
    assert (tail.numerator, tail.denominator, tail.scale) == (p, freedom, pytest.approx(1.7 * p, rel=0.01))
    assert tails.heavy_tail(quantiles(stats.chi2(p), 20_000), ScaledChi2(p), p) is None


def test_the_statistic_of_a_tail_is_the_ratio_of_the_truncated_likelihoods():
    distances = 3 * quantiles(stats.f(3, 6), 500)
    distances = distances[distances < 20]

    def greatest(law):
        def cost(scale):
            return -np.sum(law.logpdf(distances / scale) - np.log(scale * law.cdf(20 / scale)))

        return -optimize.minimize_scalar(cost, bounds=(0.1, 20)).fun

    expected = 2 * (greatest(stats.f(3, 6)) - greatest(stats.chi2(3)))
    assert tails._truncated_fit(distances, 20.0, 3).statistic == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("shift", "size", "on_the_way", "expected"),
    [(4.2, 4, 0, 4), (4.2, 3, 0, 0), (3.8, 9, 0, 0), (8, 12, 5, 12), (8, 12, 6, 0)],
)
def test_a_dip_needs_four_rows_four_deviations_out_and_a_sign_test(shift, size, on_the_way, expected):
    along = np.r_[np.full(size, shift), np.full(on_the_way, 0.55 * shift), np.zeros(50)]
    root = np.array([[2.0, 1.0], [0.0, 3.0]])
    offsets, flagged = np.outer(along, [0.6, 0.8]) @ root, along > 0
    assert group._beyond_dip(offsets, root.T @ root, flagged).sum() == expected


def test_the_spread_of_a_wide_tables_column_is_winsorized_at_three_deviations():
    offsets = np.array([[-1, 1, -1, 1, 100], [0, 0, 0, 0, 10], [0, 0, 0, 0, 0]], float).T
    limits = 3 / stats.norm.ppf(0.75), 3 * 2 * np.sqrt(np.pi / 2)
    expected = [np.sqrt((4 + limits[0] ** 2) / 5), limits[1] / np.sqrt(5), 1]
    assert subspace._spreads(offsets) == pytest.approx(expected, rel=1e-4)
