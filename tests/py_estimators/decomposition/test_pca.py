import numpy as np
import pandas as pd
import pytest

from py_estimators import (
    DroppedRowsWarning,
    ExactFitWarning,
    InputError,
    mcd,
    ogk,
    olive_hawkins,
    pca,
    pearson,
    principal_loadings,
    promax,
    psi,
    robpca,
    spearman,
    varimax,
)

BLOCK = np.array([[1, 0.9, 0.8], [0.9, 1, 0.75], [0.8, 0.75, 1]])
TRUTH, PATTERN = np.kron(np.eye(3), BLOCK), np.kron(np.eye(3), np.ones((3, 1)))
X = np.random.default_rng(0).multivariate_normal(np.zeros(9), TRUTH, 300)


@pytest.mark.parametrize("estimator", [pearson, spearman, mcd, ogk, olive_hawkins])
def test_every_estimator_recovers_the_blocks(estimator):
    result = pca(X * np.arange(1, 10), estimator=estimator, k="kaiser", standardize=True, rotation="varimax")
    assert result.k == 3 and psi(result.loadings, PATTERN) < 0.4
    np.testing.assert_allclose(result.components.T @ result.components, np.eye(3), atol=1e-12)


@pytest.mark.parametrize(
    ("k", "expected"), [(None, 4), (2, 2), (0.5, 1), (0.51, 2), (0.99, 4), ("kaiser", 2), ("auto", 2)]
)
def test_the_rules_for_k(k, expected):
    assert principal_loadings(np.diag([8.0, 5, 2, 1]), k=k).shape == (4, expected)


def test_projecting_the_fitted_rows_repeats_the_fit():
    frame = pd.DataFrame(X, columns=list("abcdefghi"), index=range(1000, 1300))
    result = pca(frame, k=3, standardize=True)
    projection = result.project(frame.iloc[:5, ::-1])
    pd.testing.assert_frame_equal(projection.scores, result.scores.iloc[:5])
    pd.testing.assert_series_equal(projection.orthogonal_distances, result.orthogonal_distances.iloc[:5])
    assert list(result.loadings.columns) == ["PC1", "PC2", "PC3"] and result.loadings.index.equals(frame.columns)


@pytest.mark.parametrize("power", [9, 70])
def test_small_eigenvalues_survive_columns_of_very_different_units(power):
    result = pca(X[:, :3] * [10.0**-power, 10.0**power, 1])
    np.testing.assert_allclose(result.score_distances**2, result.estimate.distances, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_an_exact_fit_has_fewer_components_and_flags_rows_off_it():
    data = X[:, :3].copy()
    data[10:, 2] = data[10:, 0] + data[10:, 1]
    result = pca(data)
    assert result.k == 2
    assert np.flatnonzero(result.orthogonal_distances > result.orthogonal_cutoff).tolist() == list(range(10))
    with pytest.raises(InputError, match="rank 2"):
        pca(data, k=3)


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_tied_columns_keep_their_components():
    data = X[:, :3].copy()
    data[:200, 0] = 0
    result = pca(data)
    assert result.k == 3 and result.outliers.mean() < 0.15 and result.departures == result.estimate.departures != ()
    assert pca(data, as_r=True).k == 2


@pytest.mark.parametrize("units", [(1e7, 1e6, 1), (1, 1e-7, 1e-7), (1e-40, 1e40, 1)])
@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_the_rows_off_an_exact_fit_are_flagged_in_any_units(units):
    data = X[:, :3].copy()
    data[10:, 2] = data[10:, :2] @ (1, -2)
    result = pca(data * units)
    assert np.flatnonzero(result.orthogonal_distances > result.orthogonal_cutoff).tolist() == list(range(10))


@pytest.mark.parametrize("columns", [slice(2), slice(None, None, -1)], ids=["fewer", "reordered"])
def test_an_estimate_of_other_columns_is_refused(columns):
    with pytest.raises(InputError, match="for the 9 columns of X, in their order"):
        pca(pd.DataFrame(X), estimator=lambda frame: ogk(frame.iloc[:, columns]))


def test_psi_matches_labelled_rows_by_name():
    pattern = pd.DataFrame(PATTERN, list("abcdefghi"))
    assert psi(pattern, pattern.sort_index(key=lambda names: names == "a").convert_dtypes()) == 0


def test_incomplete_rows_warn_once_and_keep_their_place():
    with pytest.warns(DroppedRowsWarning) as caught:
        result = pca(np.vstack([np.full(9, np.nan), X]), k=2)
    assert len(caught) == 1 and np.isnan(result.scores[0]).all() and not result.outliers[0]
    np.testing.assert_array_equal(result.scores[1:], pca(X, k=2).scores)


def test_psi_at_the_true_correlation():
    loadings = np.kron(np.eye(3), principal_loadings(BLOCK, k=1))[:, [2, 0, 1]] * [1, -1, 1]
    assert psi(loadings, PATTERN) == pytest.approx(0.20297, abs=1e-5)
    assert psi(loadings, PATTERN, aggregate="sum") == pytest.approx(0.35156, abs=1e-5)


def test_psi_matches_one_to_one_and_charges_for_a_missing_column():
    assert psi(PATTERN[:, [0, 0, 2]], PATTERN) == pytest.approx(np.sqrt(6))
    assert psi(PATTERN[:, :2], PATTERN) == pytest.approx(np.sqrt(3))


def test_a_stack_gives_what_its_matrices_give_alone():
    stack = np.stack([np.corrcoef(part.T) for part in np.split(X, 10)])
    loadings = principal_loadings(stack, k=3, rotation="varimax")
    alone = [varimax(principal_loadings(matrix, k=3)) for matrix in stack]
    np.testing.assert_allclose(loadings, alone, atol=1e-13)
    np.testing.assert_allclose(psi(loadings, PATTERN), [psi(each, PATTERN) for each in alone], atol=1e-13)


@pytest.mark.parametrize("angle", [0.1, 0.3, 0.6])
@pytest.mark.parametrize("size", [2, 5])
def test_varimax_separates_two_clusters_of_one_size(angle, size):
    simple = np.repeat([[0.9, 0.0], [0.0, 0.8]], size, axis=0)
    mixed = simple @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    assert varimax(mixed) == pytest.approx(simple, abs=1e-12)
    assert np.abs(varimax(mixed, as_r=True) - simple).max() > 0.05


def test_varimax_keeps_communalities_even_beside_a_row_of_zeros():
    loadings = np.vstack([principal_loadings(np.corrcoef(X.T), k=3), np.zeros(3)])
    rotated = varimax(loadings)
    np.testing.assert_allclose(rotated @ rotated.T, loadings @ loadings.T, atol=1e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: varimax([[1, np.nan]]), "NaN"),
        (lambda: varimax(np.ma.masked_equal([[1, 99]], 99)), "NaN"),
        (lambda: varimax([1, 2]), "shape"),
        (lambda: psi(PATTERN, PATTERN[:5]), "same rows"),
        (lambda: principal_loadings([[1, 2], [2, 1]]), "positive semi-definite"),
        (lambda: principal_loadings([[1, 0.5], [0, 1]]), "symmetric"),
    ],
)
def test_bad_matrices_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_an_eigenvalue_that_only_rounding_puts_above_the_mean_is_not_kept():
    assert principal_loadings(np.diag([1.5, 1.0, 0.5 - 4e-16]), k="kaiser").shape == (3, 1)


def test_a_fit_already_made_gives_its_estimators_pca():
    fit = ogk(X)
    result = pca(X, estimator=fit, k=2)
    assert result.estimate is fit
    np.testing.assert_array_equal(result.scores, pca(X, estimator=ogk, k=2).scores)


def test_the_summary_shows_an_exact_fit_and_counts_only_the_rows_used():
    data = np.vstack([np.full(4, np.nan), np.column_stack([X[:, :3], X[:, 0] + X[:, 1]])])
    with pytest.warns(DroppedRowsWarning), pytest.warns(ExactFitWarning):
        summary = pca(data, k=2).summary()
    assert "300 rows on 2 components" in summary and "left out for NaN or Inf: 1" in summary and "exact fit" in summary


@pytest.mark.parametrize("method", [pca, robpca])
def test_a_thin_direction_is_a_component_with_its_own_outliers(method):
    durations = 5 + X[:, 3] / 10
    durations[:10] += 2
    result = method(np.column_stack([1e8 * X[:, 0], 1e8 * X[:, 0] + durations, X[:, 6]]), k=None)
    assert result.k == 3 and result.outliers[:10].all() and result.outliers.sum() < 30
    assert result.eigenvalues[2] == pytest.approx(0.005, rel=0.25)


@pytest.mark.parametrize("rotation", ["varimax", "promax"])
def test_rotated_scores_go_with_rotated_loadings(rotation):
    result = pca(X, estimator=pearson, k=3, rotation=rotation)
    unrotated = pca(X, estimator=pearson, k=3)
    assert unrotated.rotation_matrix is None and unrotated.rotated_scores is None
    np.testing.assert_allclose(unrotated.loadings @ result.rotation_matrix, result.loadings, atol=1e-13)
    np.testing.assert_allclose(
        result.rotated_scores @ result.loadings.T, result.scores @ result.components.T, atol=1e-12
    )
    np.testing.assert_allclose(result.rotated_scores.std(axis=0, ddof=1), 1)
    np.testing.assert_allclose(result.project(X[:3]).rotated_scores, result.rotated_scores[:3])


def test_promax_follows_the_unit_and_refuses_dependent_columns():
    loadings = principal_loadings(np.corrcoef(X.T), k=3)
    np.testing.assert_allclose(promax(loadings * 1e100) / 1e100, promax(loadings), atol=1e-12)
    with pytest.raises(InputError, match="linearly independent"):
        promax(loadings[:, [0, 0, 1]])


@pytest.mark.parametrize("columns", [[0, 0, 1], [0, 3, 1], [3, 3]], ids=["repeated", "one zero", "all zero"])
def test_varimax_of_dependent_columns_is_still_a_rotation(columns):
    loadings = np.column_stack([principal_loadings(np.corrcoef(X.T), k=3), np.zeros(9)])[:, columns]
    rotated = varimax(loadings)
    np.testing.assert_allclose(rotated @ rotated.T, loadings @ loadings.T, atol=1e-12)


@pytest.mark.parametrize("rotation", ["varimax", "promax", "oblimin"])
def test_rotated_components_have_their_own_names_shares_and_correlations(rotation):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(300, 3)) + rng.normal(size=(300, 1)) / 2
    items = pd.DataFrame(factors.repeat([12, 8, 5], axis=1) + rng.normal(size=(300, 25))).add_prefix("item")
    result = pca(items, estimator=pearson, k=3, standardize=True, rotation=rotation)
    assert list(result.loadings) == list(result.rotated_scores) == ["RC1", "RC2", "RC3"]
    assert list(result.components) == list(result.scores) == ["PC1", "PC2", "PC3"]
    pd.testing.assert_frame_equal(result.component_correlations, result.rotated_scores.corr())
    structure = np.corrcoef(items.T, result.rotated_scores.T)[:25, 25:]
    np.testing.assert_allclose(result.rotated_variance_ratio, (result.loadings * structure).mean())
    assert result.rotated_variance_ratio.sum() == pytest.approx(result.explained_variance_ratio.sum())
    for text in (result.summary(), result._repr_html_()):
        assert all(item in text for item in items) and f"{result.rotated_variance_ratio[0]:.4g}" in text
        assert ("Correlations" in text) == (rotation != "varimax")
