"""The MVE and MASS's estimators, and the cases in which R's are wrong. The figures of R are MASS 7.3-66's."""

from itertools import combinations

import numpy as np
import pytest

from py_estimators import InputError, RRandom, cov_rob, mve, pearson


def gaussian(n, p):
    return np.random.default_rng(n + p).normal(size=(n, p))


@pytest.mark.parametrize("shape, unit", [((75, 3), 1e10), ((100, 40), 1e4)])
def test_the_mve_takes_large_units(shape, unit):
    X = gaussian(*shape)
    np.testing.assert_allclose(mve(X * unit).covariance / unit**2, mve(X).covariance, atol=1e-10)


def test_the_mve_of_many_columns_compares_its_starts():
    X = gaussian(300, 140)
    first, best = mve(X, nsamp=1), mve(X, nsamp=20)
    assert -np.inf < best.objective < first.objective and not best.notes


def test_the_mve_of_all_rows_is_the_classical_estimate():
    X = gaussian(200, 3)
    np.testing.assert_allclose(mve(X, alpha=1).covariance, pearson(X).covariance)


@pytest.mark.parametrize("estimator", [mve, cov_rob])
def test_n_minus_h_outliers_do_not_break_it_down(estimator):
    x = [1, 2, 3, 4, 5, 6, 1e6, 1.1e6, 1.2e6, 1.3e6]
    assert estimator(x).center[0] == 3.5 and estimator(x, as_r=True).center[0] > 1e5


def test_the_mve_leaves_the_stream_where_it_was():
    rng = RRandom(5)
    np.testing.assert_array_equal(mve(gaussian(50, 3), seed=rng).subset, mve(gaussian(50, 3), seed=5).subset)
    np.testing.assert_array_equal(rng.state, RRandom(5).state)


def test_the_mcd_has_h_rows_and_their_own_determinant(r):
    X = r.call("package_datasets", package="robustbase").values["bushfire"]
    fit, in_r = cov_rob(X, method="mcd"), cov_rob(X, method="mcd", as_r=True)
    assert (len(in_r.subset), round(in_r.objective, 2)) == (21, 18.14)
    assert len(fit.subset) == fit.h == 22
    assert fit.objective == pytest.approx(np.linalg.slogdet(np.cov(X[fit.subset].T))[1])


@pytest.mark.parametrize("method", ["mve", "mcd"])
def test_cov_rob_is_consistent_at_the_normal_distribution(method):
    X = gaussian(20_000, 2)
    assert cov_rob(X, method=method).covariance.trace() / 2 == pytest.approx(1, abs=0.02)
    assert cov_rob(X, method=method, as_r=True).covariance.trace() / 2 < 0.92


def test_every_start_gives_the_least_ellipsoid():
    X = gaussian(12, 2)

    def volume(start):
        rows = X[list(start)]
        squares, offsets = 2 * np.cov(rows.T), X - rows.mean(axis=0)
        distances = 2 * np.einsum("ij,jk,ik->i", offsets, np.linalg.inv(squares), offsets)
        return np.linalg.slogdet(squares)[1] + 2 * np.log(np.sort(distances)[6])

    assert cov_rob(X).objective == pytest.approx(min(map(volume, combinations(range(12), 3))))


@pytest.mark.parametrize(
    "options, message",
    [({"h": 3}, "from 4 to 499"), ({"h": 500}, "from 4 to 499"), ({"nsamp": "exact"}, "would try about 10\\^9")],
)
def test_cov_rob_refuses_what_the_data_do_not_allow(options, message):
    with pytest.raises(InputError, match=message):
        cov_rob(gaussian(500, 3), **options)
