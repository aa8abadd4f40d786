import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from py_estimators import ExactFitWarning, InputError, RRandom, pca, pursuit_pca, robpca, spherical_pca
from py_estimators.core.standardized import as_columns
from py_estimators.decomposition.outlyingness import univariate_mcd


def flagged(result):
    return np.flatnonzero(result.outliers).tolist()


def test_the_six_spectra_with_alcohol_are_flagged(octane):
    assert flagged(robpca(octane)) == flagged(robpca(octane, k=2)) == [24, 25, 35, 36, 37, 38]


def test_leaving_alpha_out_differs_from_giving_its_default(octane):
    assert (robpca(octane, k=2).h, robpca(octane, k=2, alpha=0.75).h) == (32, 30)


def test_a_tiny_unit_keeps_every_component(hbk):
    result = robpca(hbk * 1e-8)
    assert result.k == 3 and flagged(result) == list(range(14))


@pytest.mark.parametrize("value", [1e9, 1e10, 1e200])
def test_a_huge_cell_does_not_blur_the_other_rows(hbk, octane, value):
    X, spectra = hbk.copy(), octane.copy()
    X[0, 0], spectra[24, 0] = value, value / 100
    assert robpca(X, k=2, use_mcd=False).eigenvalues[1] == pytest.approx(1.223, abs=5e-4)
    assert robpca(spectra, k=2).eigenvalues[0] == pytest.approx(0.0130, abs=5e-5)


def test_as_many_outliers_as_h_leaves_out_mask_nothing_in_any_unit():
    refits = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 5)) @ rng.normal(size=(5, 40))
        X[:5] += 30 * X[7]
        X += rng.normal(size=X.shape) / 10
        result = robpca(X, k=5)
        refits += result.set_aside is not None
        assert result.outliers[:5].all() and result.eigenvalues[0] < 300
        assert_allclose(robpca(X / 10, k=5).eigenvalues * 100, result.eigenvalues, rtol=1e-9)
    assert refits


def test_a_minority_in_a_column_of_mostly_zeros_is_not_flagged():
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 20, size=(60, 9)), columns=list("abcdefghi"))
    frame.loc[11:, "d"] = 0
    with pytest.warns(ExactFitWarning, match="'d'"):
        result = robpca(frame, k=None)
    assert result.k == 9 and result.outliers[:11].sum() < 6 and "'d'" in result.summary()


@pytest.mark.parametrize("method", [robpca, pursuit_pca, spherical_pca, pca])
def test_one_bad_cell_does_not_spoil_the_standardised_loadings(method):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 1)) + rng.normal(size=(200, 4)) / 2) * [1, 10, 100, 1000]
    X[0, 0] = 1e4
    assert_allclose(method(X, k=1, standardize=True).components[:, 0], 0.5, atol=0.15)
    if method is robpca:
        assert_allclose(method(X, k=1, standardize=True, as_r=True).scale, X.std(axis=0, ddof=1))


@pytest.mark.parametrize("p", [3, 50])
def test_the_rows_off_an_exact_fit_are_the_only_ones_with_a_distance(p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2)) @ rng.normal(size=(2, p)) + 100
    X[:5] += rng.normal(size=(5, p))
    with pytest.warns(ExactFitWarning) as caught:
        result = robpca(X, k=2)
    assert len(caught) == 1 and result.outliers[:5].all()
    assert np.flatnonzero(result.orthogonal_distances).tolist() == list(range(5))


def test_one_direction_is_enough(hbk):
    assert flagged(robpca(hbk, use_mcd=False, n_directions=1)) == list(range(14))


def test_a_stream_gives_its_seeds_fit_and_moves_on(spectra):
    rng = RRandom(7)
    assert_array_equal(robpca(spectra, k=2, seed=rng).scores, robpca(spectra, k=2, seed=7).scores)
    assert not np.array_equal(rng.state, RRandom(7).state)


@pytest.mark.parametrize("n", [5, 16, 17, 100])
def test_the_univariate_mcd_follows_its_definition(n):
    from scipy.stats import chi2

    sample, h = np.random.default_rng(n).standard_cauchy(n), 3 * n // 4 + 1
    sample[0] = -1e100
    windows = np.lib.stride_tricks.sliding_window_view(np.sort(sample), h)
    squares = (sample - windows[windows.var(axis=1).argmin()].mean()) ** 2
    kept = sample[squares / np.sort(squares)[h - 1] * chi2.ppf(h / n, 1) < chi2.ppf(0.975, 1)]
    assert_allclose(univariate_mcd(as_columns(sample[:, None]), n, h)[:, 0], [kept.mean(), kept.std(ddof=1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 11}, "raise kmax"),
        ({"alpha": 0.4}, "alpha"),
        ({"n_directions": 0}, "n_directions"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_bad_options_are_refused(spectra, options, message):
    with pytest.raises(InputError, match=message):
        robpca(spectra, **options)
