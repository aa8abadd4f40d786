"""Inputs on which R or other Python implementations fail, each with its right result."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from awkward_inputs import check_estimate, check_input
from scipy.special import ndtri
from scipy.stats import rankdata

from py_estimators import InputError, mcd, ogk, olive_hawkins, pca, pearson, spearman
from py_estimators.kernels.stream import WORDS, seed_stream

pytestmark = pytest.mark.filterwarnings("ignore:Exact fit")

deterministic = partial(mcd, nsamp="deterministic")
OGKS = {f"ogk-{scale}": partial(ogk, scale=scale) for scale in ("tau", "mad", "qn")}
CONCENTRATING = {
    "mcd": mcd,
    "deterministic": deterministic,
    **{variant: partial(olive_hawkins, variant=variant) for variant in ("fch", "rfch", "rmvn", "mba", "rmba")},
}
ROBUST = CONCENTRATING | OGKS


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators.values(), ids=estimators)


def gaussian(n, p):
    """R's `set.seed(1); matrix(rnorm(n * p), n)`: inversion of two uniforms a value."""
    stream, generator = np.empty(WORDS + 1, np.uint32), np.random.MT19937()
    seed_stream(1, stream)
    generator.state = {"bit_generator": "MT19937", "state": {"key": stream[:WORDS], "pos": WORDS}}
    coarse, fine = (generator.random_raw(2 * n * p) / 2**32).reshape(-1, 2).T
    return ndtri((np.floor(2**27 * coarse) + fine) / 2**27).reshape(p, n).T.copy()


X = gaussian(100, 3)


def changed(where, value, data=X):
    data = data.copy()
    data[where] = value
    return data


def assert_same(estimate, expected, unit=1.0, shift=0.0, tolerance=1e-10):
    spreads = np.sqrt(expected.covariance.diagonal())
    unit = np.broadcast_to(unit, len(spreads))
    assert np.abs((estimate.center - shift) / unit - expected.center).max() < tolerance * spreads.min()
    error = estimate.covariance / unit / unit[:, None] - expected.covariance
    assert np.abs(error / spreads / spreads[:, None]).max() < tolerance
    assert (estimate.outliers == expected.outliers).all() and estimate.exact_fit is None


@each(ROBUST | {"pearson": pearson})
@pytest.mark.parametrize("unit", [1e-150, 1e-8, 1e150])
def test_one_unit_for_all_columns_only_rescales(estimator, unit):
    assert_same(estimator(X * unit), estimator(X), unit)


@each({"mcd": mcd, "deterministic": deterministic, "pearson": pearson} | OGKS)
@pytest.mark.parametrize("units", [(1e-6, 1, 1e9), (1e150, 1e-150, 1)])
def test_a_unit_for_each_column_only_rescales(estimator, units):
    assert_same(estimator(X * units), estimator(X), units)


@pytest.mark.parametrize("variant", ["fch", "rmvn", "rmba"])
def test_the_median_ball_follows_the_widest_column_however_wide(variant):
    mild, wild = np.array([1e9, 1e-9, 1]), np.array([1e150, 1e-150, 1])
    estimate, expected = (olive_hawkins(X * units, variant=variant) for units in (wild, mild))
    np.testing.assert_allclose(estimate.distances, expected.distances, rtol=1e-10)


@each(ROBUST | {"pearson": pearson})
def test_a_large_offset_costs_only_the_digits_that_the_data_lose(estimator):
    assert_same(estimator(X + 1e9), estimator(X), shift=1e9, tolerance=1e-6)
    np.testing.assert_allclose(estimator(X + 1e9).covariance, estimator(X + 1e9 - 1e9).covariance, atol=1e-12)


@each(ROBUST)
@pytest.mark.parametrize("where", [0, (0, 1)], ids=["row", "cell"])
@pytest.mark.parametrize("value", [1e6, 1e12, -1e12, 1e300, -1.7e308])
def test_an_outlier_of_any_size_is_just_an_outlier(estimator, where, value):
    estimate = estimator(changed(where, value))
    assert estimate.outliers[0] and np.isfinite(estimate.distances).all()
    assert_same(estimate, estimator(changed(where, np.copysign(1e3, value))))


@pytest.mark.parametrize("value", [1e12, 1e300])
def test_pca_flags_an_outlier_of_any_size(value):
    result = pca(changed((0, 1), value), k=2)
    assert result.outliers[0] and np.isfinite(result.score_distances).all()
    np.testing.assert_allclose(result.loadings, pca(changed((0, 1), 1e3), k=2).loadings, rtol=1e-10)


def test_classical_distances_keep_their_digits_beside_a_huge_row():
    huge, large = pearson(changed(0, 1e11)), pearson(changed(0, 1e7))
    assert huge.exact_fit is None and huge.notes == ()
    np.testing.assert_allclose(huge.distances, large.distances, atol=1e-3)


@pytest.mark.parametrize("value", [1e8, -1e11])
def test_a_huge_row_makes_no_exact_fit_of_the_mcd_of_all_rows(value):
    assert_same(mcd(changed(0, value), alpha=1), mcd(changed(0, np.copysign(1e5, value)), alpha=1))


@pytest.mark.parametrize("value", [1e8, -1e12])
def test_more_far_rows_than_alpha_allows_make_no_exact_fit(value):
    fit = mcd(changed(np.s_[:12], value), alpha=0.9)
    assert fit.exact_fit is None
    assert fit.outliers[:12].all()


@each({"pearson": pearson, "mcd": partial(mcd, alpha=1, reweight=False)})
@pytest.mark.parametrize("value", [1e14, 1e20, 1e100])
def test_distances_that_a_huge_row_makes_imprecise_come_with_a_note(estimator, value):
    data = changed(0, value)
    assert "Note: the distances are unreliable" in repr(estimator(data))
    with pytest.raises(InputError, match="rank 1, too low for 2 components"):
        pca(data, estimator=estimator, k=2)


def test_weights_from_imprecise_distances_come_with_a_note():
    assert "before reweighting, the distances are unreliable" in mcd(changed(0, 1e20), alpha=1).notes[0]


def test_a_variance_that_doubles_cannot_hold_is_an_error():
    for data in (changed((0, 1), 1e300), X * (1, 1e-170, 1)):
        with pytest.raises(InputError, match="variance of column 1"):
            pearson(data)
    assert spearman(changed((0, 1), 1e300)).correlation == pytest.approx(spearman(changed((0, 1), 9)).correlation)


def test_one_column_with_a_huge_negative_value():
    negative, positive = (mcd(changed(0, value, gaussian(100, 1))) for value in (-1e8, 1e8))
    assert_same(negative, positive)
    assert negative.covariance[0, 0] == pytest.approx(0.757, abs=1e-3)


def test_the_deterministic_mcd_of_one_column_is_exact():
    assert deterministic(gaussian(100, 1)).raw_covariance[0, 0] == pytest.approx(0.791, abs=1e-3)


@pytest.mark.parametrize(("n", "p", "alpha"), [(7, 5, 0.5), (9, 5, 0.5), (8, 4, 0.75), (16, 10, 0.5)])
def test_an_absurd_small_sample_factor_is_not_applied(n, p, alpha):
    estimate = mcd(gaussian(n, p), alpha=alpha)
    assert np.linalg.eigvalsh(estimate.covariance)[0] > 0 and np.linalg.eigvalsh(estimate.raw_covariance)[0] > 0
    assert estimate.factors.small_sample == 1
    assert any("small-sample factor" in note for note in estimate.notes)


@each(CONCENTRATING)
def test_one_tie_short_of_an_exact_fit(estimator):
    estimate = estimator(changed((slice(51), 1), 0.25))
    check_estimate(estimate, 100)
    assert estimate.tied_columns.tolist() == [1] and np.isfinite(estimate.distances).all()


@each(OGKS)
@pytest.mark.parametrize("column", [np.full(100, 0.1), changed(slice(60), 0.5, X[:, 2]), X[:, 0], 3 * X[:, 1] - 7])
def test_a_zero_scale_costs_ogk_a_column_where_r_has_no_estimate(estimator, column):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": column})
    np.testing.assert_allclose(estimator(frame).distances, estimator(X[:, :2]).distances, rtol=1e-9)
    with pytest.raises(InputError, match=r"'c', and R has no estimate"):
        estimator(frame, as_r=True)


def test_ratings_whose_qn_is_zero_are_left_out():
    assert ogk(changed((slice(None), 2), np.arange(100) % 3), scale="qn").tied_columns.tolist() == [2]


@pytest.mark.parametrize("estimator", [pearson, spearman])
def test_a_constant_column_has_no_correlation(estimator):
    with pytest.raises(InputError, match="column 2 is constant"):
        estimator(changed((slice(None), 2), 0.1))


def test_the_mcd_variance_of_clean_samples_is_nearly_unbiased():
    samples = np.random.default_rng(0).normal(size=(400, 250, 2))
    assert np.mean([mcd(sample).covariance.diagonal() for sample in samples]) == pytest.approx(0.96, abs=0.02)


@each({"mcd": mcd, "deterministic": deterministic, "rfch": olive_hawkins})
@pytest.mark.parametrize(("n", "on_plane"), [(100, 80), (100, 100), (1000, 800), (7000, 5500)])
@pytest.mark.parametrize("unit", [1, 1e-100])
def test_rows_on_a_hyperplane_are_an_exact_fit(estimator, n, on_plane, unit):
    data = gaussian(n, 3)
    data[:, 2] += data[:, 0] - 2 * data[:, 1] + 5
    data[:on_plane, 2] = data[:on_plane, 0] - 2 * data[:on_plane, 1] + 5
    estimate = estimator(data * unit)
    plane = estimate.exact_fit
    assert plane.rows.tolist() == list(range(on_plane))
    np.testing.assert_allclose(plane.normal * np.sqrt(6), [-1, 2, 1], rtol=1e-9)
    assert plane.offset * np.sqrt(6) / unit == pytest.approx(5)
    assert np.abs(estimate.covariance @ plane.normal).max() < 1e-12 * unit**2
    assert estimate.outliers[on_plane:].all() and np.isfinite(estimate.distances[:on_plane]).all()


def test_exactly_h_rows_on_a_hyperplane_are_found():
    estimate = mcd(changed((slice(52), 2), X[:52, 0] + X[:52, 1]), as_r=True)
    assert estimate.exact_fit.rows.tolist() == estimate.subset.tolist() == list(range(52))
    assert estimate.objective == -np.inf


@each(CONCENTRATING)
def test_rounded_data_with_a_dominant_value(estimator):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        data = rng.normal(size=(35, 4)).round(1)
        data[rng.random(35) < 0.55, 3] = 0.2
        check_estimate(estimator(data), 35)


def test_as_r_on_one_column_with_seven_of_ten_values_equal():
    estimate = mcd([0.3, 0.3, 1, 0.3, 0.3, 5, 0.3, 0.3, 9, 0.3], as_r=True)
    assert (estimate.center[0], estimate.covariance[0, 0], estimate.exact_fit.offset) == (0.3, 0, 0.3)
    assert np.flatnonzero(estimate.outliers).tolist() == [2, 5, 8]


@each(ROBUST)
@pytest.mark.parametrize("data", [np.zeros((3, 2)), gaussian(6, 6)])
def test_too_few_rows_is_an_error_that_counts_them(estimator, data):
    n, p = data.shape
    with pytest.raises(InputError, match=rf"at least \d+ rows for p = {p} columns, but has n = {n}"):
        estimator(data)


def test_the_deterministic_mcd_of_a_wide_sample_is_rs(r):
    data = gaussian(60, 30)
    expected = r.call("fit_covMcd", X=data, seed=1, options={"nsamp": "deterministic"}).values
    estimate = deterministic(data)
    assert estimate.subset.tolist() == expected["subset"].tolist()
    np.testing.assert_allclose(estimate.covariance, expected["covariance"], rtol=0, atol=1e-10)


@each({"mcd": partial(mcd, nsamp=10), "rfch": olive_hawkins, "ogk": partial(ogk, n_iter=1)})
def test_three_hundred_columns_fit_in_bounded_memory(estimator):
    data = np.random.default_rng(0).normal(size=(2000, 300)) * 1e-3
    tracemalloc.start()
    estimate = estimator(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    check_estimate(estimate, 2000)
    assert peak < 200e6 and estimate.exact_fit is None
    assert -5000 < getattr(estimate, "objective", -4500) < -4000  # the determinant itself would underflow


@pytest.mark.parametrize("block", range(4))
def test_awkward_inputs_give_a_valid_estimate_or_our_own_error(block):
    assert sum(check_input(number)["estimate"] for number in range(100 * block, 100 * block + 100)) > 300


@pytest.mark.parametrize("offset", [0, 1e6, 1e11, 1e15])
def test_ranks_tell_values_apart_to_their_last_bit(offset):
    data = gaussian(3000, 3) + offset
    data[:50, 0], data[50:100, 0] = 0.0, -0.0
    expected = np.corrcoef(rankdata(data, axis=0), rowvar=False)
    np.testing.assert_allclose(spearman(data).correlation, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("scale", ["mad", "qn"])
def test_rounding_does_not_pick_the_axes_of_two_uncorrelated_ratings(scale):
    for seed in range(20):
        ratings = np.random.default_rng(seed).normal(4, 2, (150, 2)).round()
        plain, tenths = (ogk(data, scale=scale).raw_covariance for data in (ratings, ratings * 0.1))
        np.testing.assert_allclose(tenths * 100, plain, rtol=0, atol=1e-10)
