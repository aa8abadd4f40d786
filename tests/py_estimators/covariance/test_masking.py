import numpy as np
import pytest

from py_estimators import mcd
from py_estimators.core.random import RRandom


def shifted(n, p, share, shift, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, p))
    bad = np.arange(n) % 20 < 20 * share
    X[bad] += shift
    return X, bad


@pytest.mark.parametrize(
    ("n", "p", "share", "shift"), [(1000, 30, 0.3, 5), (2000, 40, 0.25, 10), (200, 20, 0.4, 3), (20_000, 25, 0.35, 4)]
)
def test_a_masked_search_is_overruled_and_the_result_says_so(n, p, share, shift):
    X, bad = shifted(n, p, share, shift)
    fit, in_r = mcd(X), mcd(X, as_r=True)
    assert in_r.outliers[bad].mean() < 0.5 and not in_r.unmasked
    assert fit.outliers[bad].all() and fit.unmasked and "masked the random search" in fit.notes[0]
    np.testing.assert_array_equal(mcd(X, start=fit.subset).covariance, fit.covariance)


def test_r_started_from_our_subset_gives_our_answer(r):
    X, _ = shifted(400, 30, 0.3, 5)
    fit = mcd(X)
    expected = r.call("fit_covMcd", X=X, seed=1, options={"nsamp": "deterministic", "start": fit.subset}).values
    assert fit.unmasked and fit.subset.tolist() == expected["subset"].tolist()
    np.testing.assert_allclose(fit.covariance, expected["covariance"], atol=1e-10)


def test_masking_is_found_beside_a_total_and_a_thin_direction():
    X, bad = shifted(600, 30, 0.3, 5)
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    with pytest.warns(UserWarning, match="Exact fit"):
        fit = mcd(np.column_stack([X, X[:, 2] + X[:, 3]]))
    assert fit.unmasked and fit.outliers[bad].all()


def test_a_merely_better_optimum_leaves_rs_answer():
    rng, better = np.random.default_rng(0), 0
    for _ in range(10):
        X = rng.normal(size=(150, 30)) / np.sqrt(rng.chisquare(3, (150, 1)) / 3)
        fit = mcd(X)
        better += mcd(X, nsamp="deterministic").objective < fit.objective
        assert not fit.unmasked and fit.subset.tolist() == mcd(X, as_r=True).subset.tolist()
    assert better >= 5


@pytest.mark.filterwarnings("ignore:Exact fit")
@pytest.mark.parametrize("spread", [0, 0.1])
@pytest.mark.parametrize("share", [0.1, 0.2, 0.3, 0.4])
def test_a_point_mass_is_found_no_less_than_by_r(share, spread):
    X, bad = shifted(200, 20, share, 0)
    for place in (2, 4, 10):
        X[bad] = np.random.default_rng(place).normal(size=(bad.sum(), 20)) * spread + place * np.eye(20)[0]
        assert mcd(X).outliers[bad].sum() >= mcd(X, as_r=True).outliers[bad].sum()


@pytest.mark.parametrize(("n", "p"), [(300, 140), (110, 70), (63, 30)])
def test_few_rows_a_column_are_no_evidence_of_masking(n, p):
    for sample in range(3):
        assert not mcd(np.random.default_rng(sample).normal(size=(n, p)), nsamp=10).unmasked


def test_the_safeguard_draws_nothing():
    X, _ = shifted(400, 30, 0.3, 5)
    ours, in_r = RRandom(1), RRandom(1)
    assert mcd(X, seed=ours).unmasked
    mcd(X, seed=in_r, as_r=True)
    assert ours.runif(1) == in_r.runif(1)
