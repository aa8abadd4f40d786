"""The factors that are tabulated for each small number of rows."""

import itertools

import numpy as np
import pytest

from py_estimators import pursuit_pca, qn
from py_estimators.covariance.mcd.factors import small_sample_factors

X = np.random.default_rng(4).normal(size=(15, 2)) * [5, 1]
SIZES = range(3, 16)


def test_qn_has_the_factor_of_r_at_each_size(in_r):
    expected = in_r("sapply(3:15, function(n) robustbase::Qn(X[1:n, 1]))", X=X)
    assert [qn(X[:n, 0]) for n in SIZES] == pytest.approx(expected, rel=1e-7)


def test_projection_pursuit_has_the_factor_of_pcapp_at_each_size(in_r):
    fits = [pursuit_pca(X[:n], k=1, scale="qn", as_r=True) for n in SIZES]
    scores = np.column_stack([np.resize(fit.scores, len(X)) for fit in fits])
    expected = in_r("sapply(3:15, function(n) pcaPP::qn(scores[1:n, n - 2]))", scores=scores)
    assert [fit.eigenvalues[0] ** 0.5 for fit in fits] == pytest.approx(expected, rel=1e-7)


def test_the_mcd_has_the_factors_of_r_at_each_size(in_r):
    grid = [each for each in itertools.product(range(2, 60), range(1, 24), (0.5, 0.7, 0.9)) if each[0] > each[1] + 1]
    script = "apply(grid, 1, function(g) sapply(c(.MCDcnp2, .MCDcnp2.rew), function(f) f(g[2], g[1], g[3])))"
    expected = in_r(f"library(robustbase); {script}", grid=grid)
    np.testing.assert_allclose(np.ravel([small_sample_factors(*each) for each in grid]), expected, rtol=1e-7)
