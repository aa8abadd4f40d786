from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from py_estimators import mcd, ogk, olive_hawkins, pearson, spearman
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.mcd.factors import subset_size

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
deterministic = partial(mcd, nsamp="deterministic")
OGKS = [partial(ogk, scale=scale) for scale in ("tau", "mad", "qn")]


@st.composite
def samples(draw, rows=(40, 150), columns=(2, 6)):
    """Correlated heavy-tailed data without ties, and a generator for the test's other choices."""
    n, p = draw(st.integers(*rows)), draw(st.integers(*columns))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return rng.standard_t(4, (n, p)) @ mixing(rng, p), rng


def mixing(rng, p):
    """A random, well-conditioned matrix."""
    return np.linalg.qr(rng.normal(size=(p, p)))[0] * rng.uniform(0.5, 2, p)


def assert_same_distances(estimate, expected):
    np.testing.assert_allclose(estimate.distances, expected.distances, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("estimator", [pearson, mcd])
@quick
@given(samples())
def test_affine_equivariance(estimator, sample):
    X, rng = sample
    A, shift = mixing(rng, X.shape[1]), rng.normal(0, 100, X.shape[1])
    moved, original = estimator(X @ A + shift), estimator(X)
    np.testing.assert_allclose(moved.center, original.center @ A + shift, atol=1e-9)
    np.testing.assert_allclose(moved.covariance, A.T @ original.covariance @ A, atol=1e-9)


@pytest.mark.parametrize("estimator", [pearson, mcd, deterministic, *OGKS])
@quick
@given(samples(), st.lists(st.integers(-150, 150), min_size=6, max_size=6))
def test_each_column_may_have_any_unit_sign_and_origin(estimator, sample, powers):
    X, rng = sample
    p = X.shape[1]
    units = 10.0 ** np.array(powers[:p]) * rng.choice([-1, 1], p)
    assert_same_distances(estimator((X + rng.normal(0, 10, p)) * units), estimator(X))


@quick
@given(samples(), st.integers(-150, 150))
def test_olive_hawkins_follows_a_common_unit_and_any_origin(sample, power):
    X, rng = sample
    assert_same_distances(olive_hawkins((X + rng.normal(0, 10, X.shape[1])) * 10.0**power), olive_hawkins(X))


@pytest.mark.parametrize("estimator", [pearson, spearman, deterministic, olive_hawkins, *OGKS])
@quick
@given(samples())
def test_row_order_does_not_matter_and_the_result_is_positive_definite(estimator, sample):
    X, rng = sample
    correlation = estimator(X).correlation
    np.testing.assert_allclose(estimator(rng.permutation(X)).correlation, correlation, atol=1e-10)
    assert np.linalg.eigvalsh(correlation)[0] > 0


@pytest.mark.parametrize("estimator", [mcd, deterministic, olive_hawkins, *OGKS])
@quick
@given(samples(columns=(1, 3)), st.integers(6, 300))
def test_breakdown_holds_up_to_the_limit(estimator, sample, power):
    X, rng = sample
    n, p = X.shape
    bad, bound = n - subset_size(n, p, 0.5), np.abs(X).max()
    X[:bad] = 10.0**power * rng.uniform(1, 2, (bad, p))
    estimate = estimator(X)
    assert estimate.outliers[:bad].all()
    assert np.abs(estimate.center).max() < bound and estimate.covariance.max() < 1e3 * bound**2


@quick
@given(samples(), st.booleans())
def test_the_determinant_never_rises(sample, rounded):
    X, rng = sample
    n, p = X.shape
    h = subset_size(n, p, 0.5)
    data, start = Standardized.robustly(X.round() if rounded else X, h), rng.permutation(n) < h
    path = [data.concentrate([start], h, steps)[0][0] for steps in range(8)]
    assert all(later <= earlier + 1e-12 for earlier, later in pairwise(path))


@quick
@given(samples(rows=(7, 12), columns=(1, 3)))
def test_the_exhaustive_search_finds_the_least_determinant(sample):
    X, _ = sample
    estimate = mcd(X, nsamp="exact")
    subsets = X[np.array(list(combinations(range(len(X)), estimate.h)))]
    centred = subsets - subsets.mean(axis=1, keepdims=True)
    assert estimate.objective == pytest.approx(np.linalg.slogdet(centred.mT @ centred / (estimate.h - 1))[1].min())
