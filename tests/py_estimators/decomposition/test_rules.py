"""The stated rules of the PCA methods, each on both of its sides."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import py_estimators as pe
from py_estimators.core.inputs import as_sample
from py_estimators.decomposition import held_out, outlyingness, pursuit, wide
from py_estimators.decomposition.flags import Tail
from py_estimators.decomposition.span import Span

pytestmark = pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


def rules_of(result):
    return [departure.rule for departure in result.departures]


X = normal(40, 4) * [4, 3, 2, 1]


def test_loadings_keep_their_labels_and_count_their_components_from_one():
    matrix = pd.DataFrame(np.cov(X.T), index=list("wxyz"), columns=list("abcd"))
    plain, rotated = pe.principal_loadings(matrix, k=3), pe.principal_loadings(matrix, k=2, rotation="varimax")
    assert (list(plain.index), list(plain.columns)) == (list("abcd"), ["PC1", "PC2", "PC3"])
    assert list(rotated.columns) == ["RC1", "RC2"]
    assert pe.classical_pca(X, k=2, rotation="varimax").component_names == ["PC1", "PC2"]


@pytest.mark.parametrize(
    ("matrix", "k", "message"),
    [
        (np.ones((2, 3)), 1, "square"),
        (1e-3 * np.array([[1, 1e-6], [0, 1]]), 1, "symmetric"),
        (np.eye(2), 0, "k"),
        (np.empty((0, 0)), 1, "shape"),
        ([np.diag([9, 1]), np.diag([6, 4])], 0.8, "different numbers of components"),
    ],
)
def test_a_matrix_without_loadings_is_refused(matrix, k, message):
    with pytest.raises(pe.InputError, match=message):
        pe.principal_loadings(matrix, k=k)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_rules_for_k_and_for_symmetry_do_not_depend_on_the_unit(unit):
    assert pe.principal_loadings(unit * np.diag([1, 11e-4, *[9e-4] * 400]), k="auto").shape[1] == 3
    assert pe.principal_loadings(unit * np.array([[1, 1e-10], [0, 2]]), k=1)[1, 0] == pytest.approx((2 * unit) ** 0.5)


def test_of_entries_that_are_equal_but_for_rounding_the_first_is_positive():
    assert pe.principal_loadings([[1, -0.5], [-0.5, 1 + 1e-14]], k=1)[0, 0] > 0


def on_a_line(count, n):
    """Rows whose first component is the first axis, on which `count` of them lie."""
    along, off = np.linspace(-9, 9, count), (n - count) // 2
    return np.column_stack([np.r_[along, np.zeros(2 * off)], np.r_[np.zeros(count), [0.1, -0.1] * off]])


@pytest.mark.parametrize(
    ("count", "n", "is_noted", "warns"),
    [(10, 20, False, False), (11, 21, True, True), (20, 20, True, False), (2, 2, False, False), (3, 3, True, False)],
)
def test_an_exact_fit_needs_most_rows_and_more_than_any_line_holds(count, n, is_noted, warns):
    with warnings.catch_warnings(record=True, action="always") as given:
        notes = pe.classical_pca(on_a_line(count, n), k=1).notes
    assert notes == (f"exact fit: {count} of the {n} rows lie in the subspace of the 1 components",) * is_noted
    assert len(given) == warns


def test_an_exact_fit_warns_once():
    rows = np.column_stack([X[:, :2], X[:, 0] + X[:, 1] + (np.arange(40) < 3)])
    with pytest.warns(pe.ExactFitWarning) as given:
        pe.pca(rows)
    assert len(given) == 1


def test_only_the_default_finishes_a_stalled_rotation():
    correlation = np.kron([[1, 0.3], [0.3, 1]], 0.7 + 0.3 * np.eye(3))
    fit = pe.Estimate.from_scatter(normal(40, 6), np.zeros(6), correlation)
    finished, stalled = (
        pe.pca(normal(40, 6), estimator=fit, k=2, rotation="varimax", as_r=each) for each in (False, True)
    )
    assert (rules_of(finished), rules_of(stalled)) == (["finished_rotation"], [])
    assert np.var(finished.loadings**2, axis=0).sum() > 1.1 * np.var(stalled.loadings**2, axis=0).sum()


@pytest.mark.parametrize(("n", "p", "is_tested"), [(5, 9, False), (6, 9, True), (11, 6, True), (12, 6, False)])
def test_fitted_rows_get_the_tests_flags_from_six_rows_and_under_two_rows_a_column(n, p, is_tested):
    assert ("calibrated_flags" in rules_of(pe.classical_pca(normal(n, p), k=1))) == is_tested


@pytest.mark.parametrize(("p", "power"), [(12, 2 / 3), (13, 0)])
def test_the_orthogonal_distance_gets_a_logarithm_beyond_ten_dimensions(p, power):
    test = pe.classical_pca(normal(40, p), k=2).held_out
    assert (test.score.power, test.orthogonal.power) == (2 / 3, power)


def test_a_tail_trims_twice():
    values = np.r_[stats.norm.ppf((np.arange(30) + 0.5) / 30), 3.05, 3.3, 3.6, 4.2, 5]
    center, spread = np.median(values), stats.median_abs_deviation(values, scale="normal")
    for _ in range(2):
        bulk = values[np.abs(values - center) < stats.norm.isf(0.0025) * spread]
        center, spread = bulk.mean(), bulk.std(ddof=1) / stats.truncnorm.std(*stats.norm.ppf([0.0025, 0.9975]))
    tail = Tail.of(np.exp(values), 0.0)
    assert (tail.freedom, tail.center + np.median(values)) == pytest.approx((1 + len(bulk) / 4, center))


def test_no_score_is_an_outlier_that_would_be_none_in_a_normal_population():
    angles = np.linspace(0, 6.2, 60)
    test = pe.classical_pca(np.column_stack([np.cos(angles), np.sin(angles)])).held_out
    assert test.cutoffs(0.05)[0] == pytest.approx(stats.chi.isf(0.05, 2))
    assert test.p_values(np.array([[2.0, 2.0], [0.0, 0.5]])) == pytest.approx([stats.chi.sf(2, 2), 0])


@pytest.mark.parametrize(("zeros", "columns", "tied"), [(14, 2, 0), (15, 2, 2), (20, 10, 10), (20, 11, 0)])
def test_columns_tied_in_half_of_the_rows_are_left_out_unless_the_table_is_sparse(zeros, columns, tied):
    rows = normal(30, columns + 2)
    rows[:zeros, :columns] = 0
    assert len(held_out._ties(rows)) == tied


def test_a_wild_value_in_a_tied_column_is_infinitely_far_off_the_subspace():
    rows = np.column_stack([X, np.arange(40) % 8 == 0]) * 1.0
    rows[1, 4] = 50
    distances = pe.classical_pca(rows, k=2).held_out.distances
    assert np.argwhere(np.isinf(distances)).tolist() == [[1, 1]]


def test_rows_that_were_set_aside_are_in_no_fold():
    rows = normal(100, 3)
    rows[:40] = rows[:40] / 100 + 30
    result = pe.robpca(rows, k=2)
    assert (result.set_aside.tolist(), result.held_out.gauge.rows) == (list(range(40)), 60)
    assert "group" in rules_of(result) and not pe.robpca(X, k=2).departures


def test_the_test_is_the_same_for_rs_form_and_for_any_seed():
    expected = pe.outlier_test(pe.robpca(X, k=2, standardize=True)).p_values
    for options in ({"as_r": True}, {"seed": pe.RRandom(1)}):
        assert_allclose(pe.outlier_test(pe.robpca(X, k=2, standardize=True, **options)).p_values, expected)


@pytest.mark.parametrize(("n", "is_spherical"), [(15, True), (16, False)])
def test_projection_pursuit_of_few_rows_is_tested_by_spherical_components(n, is_spherical):
    tests = [method(normal(n, 8), k=2).held_out for method in (pe.pursuit_pca, pe.spherical_pca, pe.classical_pca)]
    assert np.allclose(tests[0].distances, tests[1].distances) == is_spherical
    assert not np.allclose(tests[2].distances, tests[1].distances)


@pytest.mark.parametrize(("k", "is_kept"), [(6, True), (7, False)])
def test_a_test_keeps_at_most_half_as_many_components_as_rows(k, is_kept):
    assert (len(pe.classical_pca(normal(12, 30), k=k).held_out.gauge.subspace.eigenvalues) == k) == is_kept


@pytest.mark.parametrize("most", [1, 2, 4])
def test_a_test_keeps_as_many_components_as_can_be_fitted(most):
    def method(rows, k):
        if k > most:
            raise pe.InputError("too many")
        return k

    assert held_out._with_most_components(method, X, 4) == most


@pytest.mark.parametrize("failures", [4, 5])
def test_most_folds_must_be_fitted(failures):
    folds, distances = iter(range(10)), np.ones((2, 40))

    def method(rows):
        if next(folds) < failures:
            raise pe.InputError("no fit")
        return pe.classical_pca(rows, k=2)

    if failures == 4:
        assert held_out._hold_out(method, X, np.ones(40, bool), distances).sum() == 24
    else:
        with pytest.raises(pe.InputError, match="without a tenth of the rows: no fit"):
            held_out._hold_out(method, X, np.ones(40, bool), distances)


def test_an_incomplete_row_is_scored_alike_in_any_unit_and_its_hole_has_no_part():
    units, new = np.array([1, 10, 100, 1000]), np.array([[1, np.nan, 5, 2], [np.nan, np.nan, np.nan, 1]])
    plain, scaled = (pe.classical_pca(X * each, k=2, standardize=True) for each in (1, units))
    assert_allclose(scaled.project(new * units).orthogonal_distances, plain.project(new).orthogonal_distances)
    assert_allclose(scaled.project(new * units).scores, plain.project(new).scores)
    assert not plain.contributions(new)[np.isnan(new)].any()


def test_the_rows_of_a_pca_with_missing_cells_have_stand_ins_and_not_filled_cells():
    rows = normal(400, 4) * [6, 1, 1, 1]
    rows[:200, 3] = np.nan
    distances = pe.pca(rows, k=1, missing="use").orthogonal_distances
    assert np.median(distances[:200]) == pytest.approx(np.median(distances[200:]), rel=0.12)


@pytest.mark.parametrize(
    "options", [{"quantile": 0.5}, {"standardize": [1, 1, 1, -1]}, {"kmax": 0}, {"k": 3, "kmax": 2}]
)
def test_an_option_just_beyond_its_range_is_refused(options):
    with pytest.raises(pe.InputError, match=next(iter(options))):
        pe.robpca(X, **options)


def test_robpca_takes_its_limits():
    assert pe.robpca(X, k=2, kmax=2, n_directions=32_768).k == 2
    assert pe.robpca(X[:5], k=3).k == 3
    with pytest.raises(pe.InputError, match="n_directions"):
        pe.robpca(X, n_directions=32_769)
    for n, options in [(4, {"k": 3}), (2, {"k": "auto"})]:
        with pytest.raises(pe.InputError, match=f"at least {n + 1}"):
            pe.robpca(X[:n], **options)


@pytest.mark.parametrize("scale", ["sd", "mad", "qn"])
def test_a_constant_column_keeps_a_scale_of_one(scale):
    function = {"sd": lambda x: x.std(axis=0, ddof=1), "mad": pe.mad, "qn": pe.qn}[scale]
    assert_allclose(pe.classical_pca(np.column_stack([X, np.full(40, 7)]), standardize=scale).scale, [*function(X), 1])


@pytest.mark.parametrize(("count", "is_every_pair"), [(44, False), (45, True)])
def test_every_pair_gives_a_direction_if_so_many_are_asked_for(count, is_every_pair):
    pairs = outlyingness._pairs(10, count)
    assert pairs.shape == (2, count)
    assert np.array_equal(pairs, np.triu_indices(10, 1)) == is_every_pair


def test_with_every_row_the_outlyingness_is_the_largest_z_score():
    first, second = np.triu_indices(8, 1)
    projections = X[:8] @ (X[first] - X[second]).T
    found = outlyingness.outlyingness(Span(as_sample(X[:8]), False), 8, 250)
    assert_allclose(found, np.abs(stats.zscore(projections, ddof=1)).max(axis=1))


def test_the_qn_of_projection_pursuit_is_that_of_pcapp(in_r):
    x = normal(12, 1)
    expected = in_r("sapply(3:12, function(n) pcaPP::qn(x[1:n]))", x=x)
    assert_allclose([pe.pursuit_pca(x[:n], scale="qn").eigenvalues[0] for n in range(3, 13)], expected**2, rtol=1e-6)


@pytest.mark.parametrize("direction", [[0.6, 0.8, 0], [-0.6, 0.8, 0], [0, -0.6, 0.8], [-1, 1e-9, 0], [1, -1e-9, 0]])
def test_a_mirror_takes_the_first_axis_to_the_direction(direction):
    normal_vector = pursuit._mirror(np.array(direction, float))
    assert_allclose(np.eye(3)[0] - normal_vector * normal_vector[0], direction, rtol=1e-12, atol=1e-15)


def test_the_components_that_fill_a_span_leave_no_row_off_it():
    rows = X[:, :2] @ normal(2, 5)
    assert not pe.pursuit_pca(rows, k=2).orthogonal_distances.any()


@pytest.mark.parametrize(("n", "p"), [(30, 30), (30, 60), (30, 600)])
@pytest.mark.parametrize(("height", "k"), [(0.97, 1), (1.03, 2)])
def test_a_component_stands_out_beyond_gavish_and_donohos_threshold(monkeypatch, n, p, height, k):
    threshold = np.polyval([0.56, -0.95, 1.82, 1.43], n / p)
    variances = np.r_[np.ones(n - 2), (height * threshold) ** 2, 16]
    monkeypatch.setattr(np.linalg, "eigvalsh", lambda matrix: variances)
    assert wide.count_for_wide_data(Span(as_sample(normal(n, p)), False)) == k


def test_psi_matches_rows_by_name_only_if_both_have_the_same_ones():
    pattern = pd.DataFrame([[1.0, 0], [0, 1], [0, 1]], index=list("abc"))
    assert pe.psi(pattern, pattern.to_numpy()) == pe.psi(pattern.to_numpy(), pattern) == 0
    assert pe.psi(pattern.iloc[:, :1], pattern) == pe.psi(pattern, pattern.iloc[:, :1]) == pytest.approx(2**0.5)
    with pytest.raises(pe.InputError, match="same rows"):
        pe.psi(pattern[:2], pattern)


@pytest.mark.parametrize(("p", "rotation", "is_cut"), [(100, None, False), (101, None, True), (101, "varimax", False)])
def test_a_summary_cuts_more_than_200_loadings_unless_they_are_rotated(p, rotation, is_cut):
    summary = pe.classical_pca(normal(12, p), k=2, rotation=rotation, as_r=True).summary()
    assert ("\n50 " not in summary) == is_cut


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
def test_a_summary_counts_the_rows_that_were_left_out():
    assert "Rows left out for NaN or Inf: 2" in pe.classical_pca(np.vstack([X, np.full((2, 4), np.nan)])).summary()
    assert "left out" not in pe.classical_pca(X).summary()


def test_an_estimator_without_as_r_or_labels_serves_a_pca():
    frame = pd.DataFrame(X, columns=list("abcd"))
    found = pe.pca(frame, estimator=lambda rows: pe.pearson(np.asarray(rows)), as_r=True)
    assert_array_equal(found.eigenvalues, pe.pca(X, estimator=pe.pearson(frame)).eigenvalues)
    with pytest.raises(pe.InputError, match="for the 4 columns"):
        pe.pca(X, estimator=pe.pearson(X[:, :3]))
