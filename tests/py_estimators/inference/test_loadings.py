"""Intervals for loadings, and parallel analysis. The cases under truth/ hold the intervals' coverage."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from py_estimators import (
    DroppedRowsWarning,
    Estimate,
    InputError,
    RRandom,
    bootstrap_loadings,
    classical_pca,
    fit_each,
    load,
    ogk,
    parallel_analysis,
    pca,
    pursuit_pca,
    robpca,
    set_threads,
    spherical_pca,
)
from py_estimators.sklearn import ROBPCA

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2)).repeat(3, axis=1) + RNG.normal(0, 0.5, size=(150, 6))  # two factors of one strength
NOISE = RNG.normal(size=(150, 6))


@pytest.fixture
def threads():
    yield set_threads
    set_threads(None)


@pytest.mark.parametrize("method", [pca, robpca, spherical_pca, classical_pca])
def test_components_that_swap_are_matched(method):
    result = method(X, k=2, rotation="varimax")
    found = bootstrap_loadings(result, X, n_resamples=40)
    assert_array_equal(found.loadings, result.loadings)
    assert found.standard_errors.max() < 0.2  # without matching, they are about 0.5
    assert (found.lower < found.upper).all()


def test_a_classical_eigenvalue_has_the_standard_error_of_theory():
    data = np.random.default_rng(1).normal(size=(1000, 3)) * [4, 2, 1]
    found = bootstrap_loadings(classical_pca(data, k=2), data, n_resamples=400)
    assert_allclose(np.log(found.eigenvalue_upper / found.eigenvalues), 1.96 * np.sqrt(2 / 1000), rtol=0.15)


def test_the_seed_alone_decides_the_intervals(threads, tmp_path):
    result = robpca(X, k=2, seed=RRandom(1))
    result.save(tmp_path / "fit")
    threads(1)
    first = bootstrap_loadings(result, X, n_resamples=20)
    threads(3)
    assert_array_equal(bootstrap_loadings(result, X, n_resamples=20).lower, first.lower)
    assert_array_equal(bootstrap_loadings(load(tmp_path / "fit"), X, n_resamples=20).lower, first.lower)
    assert not np.array_equal(bootstrap_loadings(result, X, n_resamples=20, seed=2).lower, first.lower)


def test_labels_are_kept_and_incomplete_rows_told_of_once():
    frame = pd.DataFrame(X, columns=list("abcdef")).mask(X > 3)
    with pytest.warns(DroppedRowsWarning) as given:
        result = pca(frame, estimator=ogk, k="parallel", rotation="promax")
        found = bootstrap_loadings(result, frame, n_resamples=20)
    assert len(given) == 1
    assert (list(found.lower.index), list(found.lower.columns)) == (list("abcdef"), ["RC1", "RC2"])
    assert "Loadings on RC2" in str(found) and "Loadings on RC2" in found._repr_html_()


def test_resamples_that_fail_are_told_of():
    rare = np.column_stack([X[:30, :2], np.arange(30) == 0])  # a third of the resamples miss its one value
    with pytest.warns(UserWarning, match="of the 60 random samples cannot be fitted"):
        assert bootstrap_loadings(classical_pca(rare, k=3), rare, n_resamples=60).n_resamples < 57


@pytest.mark.parametrize("method", [pca, robpca, spherical_pca, pursuit_pca, classical_pca])
def test_parallel_analysis_finds_the_factors(method):
    assert parallel_analysis(method(X, k=1), X, n_permutations=30).k == 2


def test_outliers_add_a_component_only_to_the_classical_count():
    spoiled = X.copy()
    spoiled[:15] += [5, -5, 0, 5, -5, 0]
    assert robpca(spoiled, k="parallel", standardize=True).k == 2
    assert classical_pca(spoiled, k="parallel", standardize=True).k != 2


def test_noise_has_no_component_but_a_fit_keeps_one():
    found = parallel_analysis(classical_pca(NOISE, standardize=True), NOISE)
    assert found.k == 0 and "k = 0" in str(found)
    result = classical_pca(NOISE, k="parallel", standardize=True)
    assert result.k == 1 and "gives k = 0" in result.notes[-1]


def test_the_parallel_fit_is_that_with_its_k():
    stream, other = RRandom(5), RRandom(5)
    assert_array_equal(robpca(X, k="parallel", seed=stream).scores, robpca(X, k=2, seed=other).scores)
    assert stream.runif(1) == other.runif(1)
    assert ROBPCA("parallel").fit(X).n_components_ == 2


def test_fits_on_threads_leave_the_warning_filters_alone(threads):
    threads(3)
    filters = list(warnings.filters)
    assert fit_each(classical_pca, [X, X[:100], X[:60]], k="parallel").k.tolist() == [2, 2, 2]
    assert warnings.filters == filters


@pytest.mark.parametrize("function", [bootstrap_loadings, parallel_analysis])
def test_misuse_is_named(function):
    result, own = classical_pca(X, k=2), Estimate.from_scatter(X, X.mean(axis=0), np.cov(X.T))
    for other in (NOISE, X[:100]):
        with pytest.raises(InputError, match="the data that were fitted"):
            function(result, other)
    with pytest.raises(InputError, match="that of a PCA"):
        function(ogk(X), X)
    with pytest.raises(InputError, match="not one of our estimators"):
        function(pca(X, estimator=own, k=2), X)
