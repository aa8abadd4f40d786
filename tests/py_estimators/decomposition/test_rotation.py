from functools import partial

import numpy as np
import pandas as pd
import pytest

from py_estimators import InputError, classical_pca, oblimin, principal_loadings, promax, varimax
from py_estimators.decomposition import gradient_projection

PATTERN = np.repeat(np.diag([0.9, 0.8, 0.7]), 3, axis=0)
CORRELATIONS = np.array([[1, 0.5, 0.2], [0.5, 1, 0.3], [0.2, 0.3, 1]])
LOADINGS = principal_loadings(PATTERN @ CORRELATIONS @ PATTERN.T, k=3)
STACK = LOADINGS + np.random.default_rng(0).normal(0, 0.05, (5, 9, 3))
ROTATIONS = [varimax, partial(varimax, normalize=False), promax, oblimin, partial(oblimin, normalize=True)]


@pytest.mark.parametrize("unit", [1, 1e-3, 1e-150, 1e6])
def test_oblimin_recovers_a_simple_structure_and_its_correlations_in_any_unit(unit):
    found = oblimin(LOADINGS * unit, full=True)
    matched = np.linalg.lstsq(found.loadings / unit, PATTERN)[0].round()  # a signed permutation
    np.testing.assert_allclose(found.loadings / unit @ matched, PATTERN, atol=1e-3)
    np.testing.assert_allclose(matched.T @ found.correlations @ matched, CORRELATIONS, atol=1e-3)


def test_as_in_r_small_loadings_stay_unrotated():
    assert np.array_equal(oblimin(LOADINGS / 1000, as_r=True), LOADINGS / 1000)


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_loadings_and_correlations_give_back_the_covariance(rotate):
    loadings, matrix, correlations = rotate(STACK, full=True)
    np.testing.assert_allclose(loadings, STACK @ matrix)
    np.testing.assert_allclose(loadings @ correlations @ loadings.mT, STACK @ STACK.mT, atol=1e-12)
    np.testing.assert_allclose(correlations.diagonal(axis1=1, axis2=2), 1)
    np.testing.assert_allclose(loadings, [rotate(each) for each in STACK], atol=1e-12)


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_labels_are_kept_and_one_component_is_left_alone(rotate):
    frame = pd.DataFrame(LOADINGS, list("abcdefghi"), ["x", "y", "z"])
    found = rotate(frame, full=True)
    assert (list(found.loadings.index), list(found.correlations.index)) == (list(frame.index), ["x", "y", "z"])
    np.testing.assert_allclose(rotate(LOADINGS[:, :1]), LOADINGS[:, :1])


def test_varimax_without_normalising_follows_the_unit():
    np.testing.assert_allclose(
        varimax(STACK * 1e-90, normalize=False) * 1e90, varimax(STACK, normalize=False), atol=1e-12
    )


def test_a_pca_takes_oblimin():
    X = np.random.default_rng(0).multivariate_normal(np.zeros(9), LOADINGS @ LOADINGS.T + np.eye(9) / 4, 200)
    np.testing.assert_allclose(
        classical_pca(X, k=3, rotation="oblimin").loadings, oblimin(classical_pca(X, k=3).loadings)
    )


def test_a_search_that_fails_says_so_and_bad_options_are_refused():
    with pytest.warns(RuntimeWarning, match="did not converge"):
        oblimin(LOADINGS / 10, as_r=True)
    with pytest.warns(RuntimeWarning, match=r"distinct components.*lower gamma"):
        oblimin(LOADINGS, gamma=1)
    for options in ({"gamma": 2}, {"normalize": "Kaiser"}, {"full": 1}):
        with pytest.raises(InputError, match=next(iter(options))):
            oblimin(LOADINGS, **options)


@pytest.mark.filterwarnings("error")
def test_oblimin_warns_only_of_the_matrices_that_fail():
    assert oblimin(LOADINGS, gamma=-100).shape == LOADINGS.shape
    with pytest.warns(RuntimeWarning, match=r"distinct components\. Try normalize=True"):
        oblimin(LOADINGS / 10, as_r=True)
    with pytest.warns(RuntimeWarning, match="for 1 of the 3 matrices"):
        oblimin([LOADINGS, LOADINGS / 10, LOADINGS], as_r=True)


@pytest.mark.parametrize(("move", "curvature", "step"), [(1, 4, 0.25), (1, -4, 0.25), (1, 0, 3), (0, 4, 3)])
def test_a_step_is_the_inverse_of_the_curvature_or_else_stays(move, curvature, step):
    before, after = (
        gradient_projection._State(axes, curvature * axes, np.zeros(1))
        for axes in (np.zeros((1, 2, 2)), np.full((1, 2, 2), move))
    )
    assert gradient_projection._barzilai_borwein(before, after, np.array([3.0])) == [step]
