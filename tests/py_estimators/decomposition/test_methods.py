"""What holds for every PCA method that takes wide data."""

import json
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from py_estimators import (
    DroppedRowsWarning,
    InputError,
    classical_pca,
    load,
    pursuit_pca,
    robpca,
    set_threads,
    spherical_pca,
)

ROBUST = {
    "robpca": robpca,
    "spherical": spherical_pca,
    "grid": pursuit_pca,
    "rows": partial(pursuit_pca, search="rows"),
}
ALL = ROBUST | {"classical": classical_pca}
every_method = pytest.mark.parametrize("method", ALL.values(), ids=ALL)
robust_methods = pytest.mark.parametrize("method", ROBUST.values(), ids=ROBUST)

TALL = np.random.default_rng(0).standard_t(5, size=(80, 4)) * [5, 3, 2, 1]


def assert_same_fit(found, expected, unit=1.0, tolerance=1e-8):
    assert_allclose(found.eigenvalues / unit**2, expected.eigenvalues, rtol=tolerance)
    assert_allclose(found.score_distances, expected.score_distances, rtol=tolerance, atol=tolerance)
    assert_array_equal(found.outliers, expected.outliers)


@every_method
def test_the_fields_fit_together(method, spectra):
    result = method(spectra, k=2)
    centred = spectra - result.center
    assert_allclose(result.components.T @ result.components, np.eye(2), atol=1e-12)
    assert_allclose(result.scores, centred @ result.components, atol=1e-10)
    assert_allclose(result.orthogonal_distances**2, (centred**2).sum(axis=1) - (result.scores**2).sum(axis=1))
    assert (result.components.max(axis=0) > -result.components.min(axis=0)).all() and result.estimate is None
    assert_array_equal(pickle.loads(pickle.dumps(result)).outliers, result.outliers)


@every_method
def test_the_options_are_plain_and_repeat_the_fit(method):
    result = method(TALL, k=np.int64(2), standardize=np.arange(1.0, 5), rotation="promax")
    assert_array_equal(method(TALL, **json.loads(json.dumps(result.options))).loadings, result.loadings)


@every_method
@pytest.mark.parametrize("unit", [1e-140, 1e-8, 3.0, 1e140])
def test_the_fit_follows_the_unit(method, unit, spectra):
    for X in (TALL, spectra):
        assert_same_fit(method(X * unit, k=2), method(X, k=2), unit)


@every_method
def test_the_fit_follows_a_large_shift(method):
    shifted = TALL + 1e9
    assert_same_fit(method(shifted, k=2), method(shifted - 1e9, k=2), tolerance=1e-6)


@pytest.mark.parametrize("name", ["robpca", "spherical", "rows", "classical"])
def test_the_fit_follows_a_rotation_into_more_columns(name):
    axes = np.linalg.qr(np.random.default_rng(2).normal(size=(200, 4)))[0]
    method = partial(ALL[name], k=2, as_r=["calibrated_flags"])
    assert_same_fit(method(TALL @ axes.T), method(TALL))


@pytest.mark.parametrize("name", ["spherical", "grid", "rows", "classical"])
def test_the_order_of_the_rows_does_not_matter(name, spectra):
    assert_allclose(ALL[name](spectra[::-1], k=2).components, ALL[name](spectra, k=2).components, atol=1e-9)


@every_method
@pytest.mark.parametrize("scale", [True, "sd", "mad", "qn"])
def test_standardising_removes_the_columns_units(method, scale):
    assert_same_fit(method(TALL * [1e-30, 7, 1, 1e30], k=2, standardize=scale), method(TALL, k=2, standardize=scale))


@robust_methods
@pytest.mark.parametrize("size", [1e12, 1e300])
def test_far_rows_change_nothing_as_they_move_further(method, size, spectra):
    for X in (TALL, spectra):
        far = np.random.default_rng(3).uniform(-1, 1, size=(3, X.shape[1]))
        result, nearer = (method(np.vstack([far * each, X]), k=2) for each in (size, 1e8))
        assert result.outliers[:3].all()
        if method is not pursuit_pca:  # the grid starts from singular vectors, which the far rows turn
            assert_allclose(result.eigenvalues, nearer.eigenvalues, rtol=1e-3)
        assert_allclose(result.eigenvalues, method(X, k=2).eigenvalues, rtol=0.9)


@every_method
def test_labels_and_incomplete_rows_keep_their_place(method):
    frame = pd.DataFrame(np.vstack([[np.nan] * 4, TALL]), index=range(100, 181), columns=list("abcd"))
    with pytest.warns(DroppedRowsWarning) as caught:
        result = method(frame, k=2)
    assert len(caught) == 1 and not result.used[100] and not result.outliers[100]
    assert_array_equal(result.scores.loc[101:], method(TALL, k=2).scores)
    assert list(result.components.index) == list("abcd") and "80 rows" in result.summary()


@every_method
@pytest.mark.parametrize(
    "extra", [lambda X: np.full((75, 2), 0.1), lambda X: X[:, 0] + X[:, 1]], ids=["constant", "sum"]
)
def test_redundant_columns_add_no_component_and_no_distance(method, extra, hbk):
    result = method(np.column_stack([hbk, extra(hbk)]), k=None)
    assert result.k == 3 and not result.orthogonal_distances.any()
    assert "75 of the 75 rows lie in the subspace" in result.summary()
    assert_array_equal(result.outliers[14:], method(hbk, k=None).outliers[14:])
    assert result.project(result.center + np.eye(len(result.center))[-1] * 1e-4).outliers.all()


@every_method
def test_wide_data_have_one_component_fewer_than_rows(method, octane):
    result = method(octane, k=None) if method is not robpca else robpca(octane, k=None, kmax=37, alpha=1)
    assert result.k == (37 if method is robpca else 38)
    assert method is robpca or not result.orthogonal_distances.any()
    assert_allclose(result.components.T @ result.components, np.eye(result.k), atol=1e-9)


@every_method
def test_one_column_is_an_ordinary_fit(method, hbk):
    result = method(hbk[:, 0])
    assert result.components.tolist() == [[1.0]]
    assert result.outliers.sum() == (2 if method is classical_pca else 14)


@robust_methods
def test_threads_change_nothing(method):
    X = np.random.default_rng(4).normal(size=(1500, 12))
    try:
        fits = [(set_threads(count), method(X, k=1))[1] for count in (1, 3)]
    finally:
        set_threads(None)
    assert_array_equal(fits[0].scores, fits[1].scores)


@every_method
def test_memory_grows_only_with_the_data(method):
    X = np.random.default_rng(5).normal(size=(40, 20_000))
    method(X[:, :50], k=2)
    tracemalloc.start()
    method(X, k=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * X.nbytes


@every_method
@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (TALL, {"k": 5}, "k must be a whole number from 1 to 4"),
        (TALL[:, [0, 1, 1]], {"k": 3}, "rank 2"),
        (np.ones((9, 3)), {}, "rank 0"),
        (TALL[:1], {}, "needs at least"),
        (TALL * 1e160, {}, "too large or too small"),
        (TALL, {"standardize": "range"}, "standardize"),
        (TALL, {"standardize": [1, 2, 0, 1]}, "positive number for each of 4"),
        (TALL, {"standardize": 2}, "standardize"),
        (TALL, {"rotation": "quartimax"}, "rotation"),
        (TALL, {"quantile": 1}, "quantile"),
    ],
)
def test_bad_input_is_refused(method, X, options, message):
    with pytest.raises(InputError, match=message):
        method(X, **options)


@every_method
def test_a_saved_fit_scores_new_rows_as_before(method, spectra, tmp_path):
    result = method(spectra, k=2, rotation="varimax")
    result.save(tmp_path / "fit")
    assert_array_equal(load(tmp_path / "fit").project(spectra).rotated_scores, result.project(spectra).rotated_scores)


def test_a_notebook_shows_labels_as_text():
    frame = pd.DataFrame(TALL, columns=["<script>", "b", "c", "d"]).rename(index={0: "<img>"})
    result = classical_pca(frame, k=2)
    assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()
    assert "&lt;img&gt;" in result.project(frame)._repr_html_()


@every_method
def test_a_huge_constant_column_hides_no_variance(method, spectra):
    for X in (TALL, spectra):
        result, expected = method(np.column_stack([X, np.full(len(X), 1.7e18)]), k=2), method(X, k=2)
        assert_allclose(result.eigenvalues, expected.eigenvalues, rtol=0.3 if method is pursuit_pca else 1e-8)
        assert result.orthogonal_distances.all()
