"""What the estimators of rrcov and MASS that search at random have in common."""

import contextlib
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from awkward_inputs import awkward_input, check_estimate
from hypothesis import given, settings
from hypothesis import strategies as st

import py_estimators
from py_estimators import (
    DroppedRowsWarning,
    ExactFitWarning,
    InputError,
    RRandom,
    cov_rob,
    m_estimate,
    mm_estimate,
    mve,
    pca,
    s_estimate,
    set_threads,
    stahel_donoho,
)

RANDOM = {
    "s": s_estimate,
    "mm": mm_estimate,
    "bisquare": partial(s_estimate, method="bisquare"),
    "m": m_estimate,
    "stahel-donoho": stahel_donoho,
    "mve": mve,
    "mass-mve": cov_rob,
    "mass-mcd": partial(cov_rob, method="mcd"),
}
ALL = RANDOM | {
    "deterministic-s": partial(s_estimate, nsamp="deterministic"),
    "rocke": partial(s_estimate, method="rocke"),
}
random = pytest.mark.parametrize("estimator", RANDOM.values(), ids=RANDOM)
every = pytest.mark.parametrize("estimator", ALL.values(), ids=ALL)
quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def contaminated(n=100, p=3, share=0.2, shift=8.0, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, p))
    X[: int(share * n)] += shift
    return X


def assert_same_distances(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@random
@quick
@given(st.integers(0, 1000), st.integers(1, 5))
def test_affine_equivariance(estimator, seed, p):
    X, rng = contaminated(p=p, seed=seed), np.random.default_rng(seed)
    A = np.linalg.qr(rng.normal(size=(p, p)))[0] * rng.uniform(0.5, 2, p)
    assert_same_distances(estimator(X @ A + 100).distances, estimator(X).distances, 1e-4)


@every
@quick
@given(st.lists(st.integers(-150, 150), min_size=3, max_size=3))
def test_each_column_may_have_any_unit(estimator, powers):
    X = contaminated()
    assert_same_distances(estimator(X * 10.0 ** np.array(powers)).distances, estimator(X).distances)


@every
@quick
@given(st.integers(1, 3), st.integers(6, 300))
def test_nearly_half_the_rows_may_be_anywhere(estimator, p, power):
    if estimator is stahel_donoho:  # R's fit accepts so many, and must not overflow before they are set aside
        power = min(power, 140)
    X = contaminated(p=p, share=0)
    bad = 100 - (100 + p + 1) // 2
    X[:bad] = 10.0**power * np.random.default_rng(power).uniform(1, 2, (bad, p))
    fit = estimator(X)
    assert fit.outliers[:bad].all() and np.abs(fit.center).max() < 2 and fit.covariance.max() < 100


def test_the_deterministic_search_ignores_the_order_of_the_rows():
    X, estimator = contaminated(), ALL["deterministic-s"]
    assert_same_distances(estimator(X[::-1]).distances[::-1], estimator(X).distances)


@every
def test_labels_and_missing_rows_keep_their_places(estimator):
    frame = pd.DataFrame(contaminated(), index=range(100, 200), columns=list("abc"))
    frame.loc[130, "b"] = np.nan
    with pytest.warns(DroppedRowsWarning):
        fit = estimator(frame)
    assert np.isnan(fit.distances[130]) and fit.weights[130] == 0 and not fit.outliers[130]
    pd.testing.assert_frame_equal(fit.covariance, estimator(frame.dropna()).covariance)
    pd.testing.assert_series_equal(fit.mahalanobis(frame.dropna()), fit.distances.dropna())


@every
def test_a_vector_is_one_column(estimator):
    fit = estimator(contaminated(400, 1, share=0.05)[:, 0])
    assert fit.outliers[:20].all() and abs(fit.center[0]) < 0.2 and 0.7 < fit.covariance[0, 0] < 1.4


@every
@pytest.mark.parametrize("on_plane", [35, 50])
def test_a_relation_costs_a_column_and_no_row(estimator, on_plane):
    X = contaminated(50, share=0.1)
    X[:on_plane, 2] = X[:on_plane, 0] + X[:on_plane, 1]
    with pytest.warns(ExactFitWarning):
        fit = estimator(X, seed=3)
    within = estimator(np.delete(X, fit.exact_fit.redundant, axis=1), seed=3)
    assert fit.exact_fit.rows.tolist() == list(range(on_plane))
    assert fit.outliers[:5].all() and fit.outliers[on_plane:].all()
    np.testing.assert_array_equal(fit.distances[:on_plane], within.distances[:on_plane])


@every
@pytest.mark.parametrize("thickness", [1e-5, 1e-7, 1e-10])
def test_a_thin_direction_is_data(estimator, thickness):
    X = contaminated(share=0)
    X[:15, 2] += 10
    fit = estimator(np.column_stack([X[:, :2], X[:, 0] + thickness * X[:, 2]]))
    expected = estimator(X)
    assert fit.exact_fit is None and fit.outliers[:15].all()
    assert_same_distances(fit.distances, expected.distances, 1e-3)
    if hasattr(fit, "objective"):
        assert fit.objective == pytest.approx(expected.objective + 2 * np.log(thickness), abs=1e-4)


@every
def test_threads_change_nothing(estimator):
    X, fits = contaminated(3000, 5), []
    try:
        for count in (1, 3):
            set_threads(count)
            fits.append((estimator(X, seed=(rng := RRandom(2))).distances, rng.state))
    finally:
        set_threads(None)
    np.testing.assert_equal(*fits)


@every
def test_the_options_refit_it_and_it_works_inside_a_pca(estimator):
    X = contaminated()
    fit = estimator(X, seed=7)
    again = partial(getattr(py_estimators, fit.estimator), **json.loads(json.dumps(fit.options)))
    np.testing.assert_array_equal(again(X).covariance, fit.covariance)
    np.testing.assert_allclose(pca(X, estimator=again).eigenvalues, np.linalg.eigvalsh(fit.covariance)[::-1])


@pytest.mark.parametrize(
    "estimator, name, value",
    [
        (s_estimate, "breakdown", 0.6),
        (s_estimate, "nsamp", "exact"),
        (s_estimate, "seed", 1.5),
        (mm_estimate, "efficiency", 1),
        (mm_estimate, "efficiency_of", "scale"),
        (s_estimate, "method", "surreal"),
        (s_estimate, "rejection", 0.05),
        (partial(s_estimate, method="rocke"), "breakdown", 0.25),
        (partial(s_estimate, method="bisquare"), "nsamp", "deterministic"),
        (m_estimate, "rejection", 0),
        (stahel_donoho, "n_directions", 999),
        (stahel_donoho, "n_directions", "best"),
        (mve, "alpha", 0.4),
        (mve, "nsamp", 0),
        (cov_rob, "method", "classical"),
        (cov_rob, "as_r", "yes"),
    ],
)
def test_a_bad_option_is_named(estimator, name, value):
    with pytest.raises(InputError, match=name):
        estimator(contaminated(), **{name: value})


@pytest.mark.filterwarnings("error", "ignore:Exact fit", "ignore:Two populations")
@every
def test_awkward_input_gives_a_sound_estimate_or_a_clear_error(estimator):
    fitted = 0
    for X in map(awkward_input, range(60)):
        with contextlib.suppress(InputError):
            fit = estimator(X)
            check_estimate(fit, len(X))
            fitted += 1
    assert fitted > 25
