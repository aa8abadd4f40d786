"""The bootstrap and parallel analysis, against the same draws worked through in plain NumPy."""

import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import py_estimators as pe
from py_estimators.decomposition import refit
from py_estimators.inference import bootstrap

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2)) * [1, 0.4] @ RNG.normal(size=(2, 5)) + RNG.normal(size=(60, 5)) / 10
FIT = pe.classical_pca(X, k=2)


def generators(count, seed=1):
    return (np.random.default_rng([seed, number]) for number in range(count))


def classical(rows):
    """The variances and axes, from the largest down."""
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    return variances[::-1], axes[:, ::-1]


def test_the_intervals_are_percentiles_of_loadings_and_normal_in_log_eigenvalues():
    loadings, logarithms = [], []
    for generator in generators(39):
        variances, axes = classical(X[generator.integers(60, size=60)])
        signs = np.sign(np.diag(axes[:, :2].T @ FIT.loadings))
        loadings.append(axes[:, :2] * np.sqrt(variances[:2]) * signs)
        logarithms.append(np.log(variances[:2]))

    found = pe.bootstrap_loadings(FIT, X, n_resamples=39, level=0.9)
    assert_allclose([found.lower, found.upper], np.sort(loadings, axis=0)[[1, -2]])  # the second of 39 is at 2 / 40
    assert_allclose(found.standard_errors, np.std(loadings, axis=0, ddof=1))
    ends = stats.norm.interval(0.9, np.log(FIT.eigenvalues), np.std(logarithms, axis=0, ddof=1))
    assert_allclose([found.eigenvalue_lower, found.eigenvalue_upper], np.exp(ends))


def test_a_resampled_component_takes_the_sign_of_its_partner():
    reference = np.array([[0.1, 0.1], [0.2, -0.2]])
    assert bootstrap._signs(reference * [1, -1], reference).tolist() == [1, -1]


def test_the_summary_has_a_table_for_each_component():
    found = pe.bootstrap_loadings(FIT, X, n_resamples=2)
    heading, eigenvalues, _, second = found.summary().split("\n\n")
    assert heading == "Bootstrap intervals at a level of 0.95, from 2 resamples"
    assert eigenvalues.splitlines()[-1].startswith("PC2")
    printed = np.array(second.splitlines()[-1].split()[1:], float)
    expected = [each[4, 1] for each in (found.loadings, found.lower, found.upper, found.standard_errors)]
    assert_allclose(printed, expected, rtol=1e-3, atol=1e-4)


def test_the_thresholds_are_quantiles_of_shares_in_the_shuffled_regular_rows():
    regular = X[~pe.outlier_test(FIT).outliers]
    spectra = np.array([classical(generator.permuted(regular, axis=0))[0] for generator in generators(19)])
    shares = spectra / spectra.sum(axis=1, keepdims=True)

    found = pe.parallel_analysis(FIT, X, n_permutations=19)
    assert_allclose(found.thresholds, shares.max(axis=0) * classical(X)[0].sum())  # the last of 19 is at 19 / 20
    assert re.findall(r"PC\d", found.summary()) == [f"PC{number + 1}" for number in range(found.k + 2)]


@pytest.mark.parametrize("function", [pe.bootstrap_loadings, pe.parallel_analysis])
def test_the_options_have_their_ranges(function):
    count, share = ("n_resamples", "level") if function is pe.bootstrap_loadings else ("n_permutations", "quantile")
    for seed in (0, 2**63 - 1):
        assert getattr(function(FIT, X, **{count: 2, "seed": seed}), count) == 2
    for name, value in [(count, 1), (count, 1_000_001), (share, 0), (share, 1), ("seed", -1), ("seed", 2**63)]:
        with pytest.raises(pe.InputError, match=name):
            function(FIT, X, **{count: 2} | {name: value})


def test_too_many_loadings_are_refused_before_any_fit():
    wide = RNG.normal(size=(8, 101))
    with pytest.raises(pe.InputError, match="1,000,000 resamples of 101 loadings exceed the limit of 100,000,000"):
        pe.bootstrap_loadings(pe.classical_pca(wide, k=1), wide, n_resamples=1_000_000)


def with_failures(count):
    """Fit 20 samples, of which the first `count` fail."""
    numbers = iter(range(20))

    def method(rows):
        if (number := next(numbers)) < count:
            raise pe.InputError(f"sample {number}")
        return number

    return refit.fit_samples(partial(method), lambda generator: X, float, 20, 1)


@pytest.mark.filterwarnings("error")
def test_failed_samples_are_told_of_beyond_a_twentieth_and_refused_from_a_half(one_thread):
    assert with_failures(1).tolist() == list(range(1, 20))
    for count in (2, 9):
        with pytest.warns(UserWarning, match=f"{count} of the 20 random samples .* First: sample 0"):
            assert len(with_failures(count)) == 20 - count
    with pytest.raises(pe.InputError, match=r"10 of the 20 random samples .* First: sample 0"):
        with_failures(10)


@pytest.mark.parametrize("other", [X[:59], np.vstack([X, X[:1]]), X * 1.05, np.r_[X[:30], 3 * X[30:]]])
def test_rows_that_are_not_the_fitted_ones_are_refused(other):
    with pytest.raises(pe.InputError, match="the data that were fitted"):
        refit.fitted_rows(FIT, other)
    with pytest.raises(pe.InputError, match="fits of these rows"):
        refit.method_of(pe.pca(X, estimator=pe.pearson(X), k=2), other)


def test_a_refit_keeps_the_size_of_the_subset_in_proportion():
    result = pe.pca(X, estimator=pe.cov_rob(X, h=40, nsamp=10), k=2)
    methods = refit.method_of(result, X), refit.method_of(result, X, 0.5)
    assert [method.keywords["estimator"].keywords["h"] for method in methods] == [40, 20]


def test_a_parallel_k_that_cannot_be_found_says_why():
    own = pe.Estimate.from_scatter(X, X.mean(axis=0), np.cov(X.T))
    with pytest.raises(pe.InputError, match="k cannot be chosen by parallel analysis"):
        pe.pca(X, estimator=own, k="parallel")
