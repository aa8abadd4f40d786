import numpy as np
import pytest

from py_estimators import mad, spatial_median, spherical_pca


@pytest.mark.parametrize(("unit", "flagged_by_r"), [(1, 43), (10, 75), (0.01, 0)])
def test_only_rs_flags_depend_on_the_unit(hbk, unit, flagged_by_r):
    assert np.flatnonzero(spherical_pca(hbk * unit).outliers).tolist() == list(range(14))
    assert spherical_pca(hbk * unit, as_r=True).outliers.sum() == flagged_by_r


def test_the_eigenvalues_are_the_squared_mads_of_the_scores(spectra):
    result = spherical_pca(spectra, k=3)
    np.testing.assert_allclose(result.eigenvalues, mad(result.scores) ** 2)
    np.testing.assert_allclose(result.center, spatial_median(spectra), atol=1e-10)


@pytest.mark.parametrize("as_r", [False, True])
def test_a_centre_on_a_row_is_found(as_r):
    result = spherical_pca([[0, 0], [2, 0], [-1, 2], [-1, -1]], as_r=as_r)
    assert result.center.tolist() == [0, 0] and ("never ends" in result.summary()) == as_r


@pytest.mark.parametrize("as_r", [False, True])
def test_only_rs_form_says_that_it_depends_on_the_unit(hbk, as_r):
    assert any("depend on the data's unit" in note for note in spherical_pca(hbk, as_r=as_r).notes) == as_r
