import numpy as np
import pytest

from py_estimators import InputError, classical_pca, mad, pursuit_pca, qn


@pytest.mark.parametrize(("search", "flagged", "first"), [("rows", 4, 133), ("grid", 3, 151)])
def test_standardising_scales_the_columns_that_are_scored(r, octane, search, flagged, first):
    arrests = r.call("package_datasets", package="datasets").values["USArrests"]
    assert pursuit_pca(arrests, search=search, standardize=True, as_r=True).outliers.sum() == flagged
    assert round(pursuit_pca(octane, k=2, search=search, standardize=True, as_r=True).eigenvalues[0]) == first


@pytest.mark.parametrize("search", ["grid", "rows"])
@pytest.mark.parametrize("n", [15, 16, 41, 300])
@pytest.mark.parametrize(("scale", "function", "tolerance"), [("mad", mad, 1e-5), ("qn", qn, 0.03)])
def test_each_eigenvalue_is_the_squared_scale_of_its_scores(search, n, scale, function, tolerance):
    X = np.random.default_rng(n).integers(0, 9, size=(n, 3))
    result = pursuit_pca(X, search=search, scale=scale)
    np.testing.assert_allclose(result.eigenvalues, function(result.scores) ** 2, rtol=tolerance)


def test_with_the_standard_deviation_the_grid_finds_the_classical_components(hbk):
    np.testing.assert_allclose(pursuit_pca(hbk, scale="sd").components, classical_pca(hbk).components, atol=1e-3)


def test_shares_are_given_only_when_the_total_is_known(hbk):
    assert pursuit_pca(hbk).explained_variance_ratio.sum() == pytest.approx(1)
    partial = pursuit_pca(hbk, k=2)
    assert np.isnan(partial.explained_variance_ratio).all() and "Share" not in partial.summary()


@pytest.mark.parametrize("options", [{"k": "auto"}, {"search": "random"}, {"scale": "tau"}])
def test_bad_options_are_refused(hbk, options):
    with pytest.raises(InputError, match=next(iter(options))):
        pursuit_pca(hbk, **options)
