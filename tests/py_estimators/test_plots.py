import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.stats import chi2

from py_estimators import InputError, classical_pca, mcd, ogk, outlier_test, pca, pearson, plots, robpca, spearman

X = np.random.default_rng(0).normal(size=(80, 3))
X[:4] += 8
FRAME = pd.DataFrame(X, columns=["a", r"$\broken{$", "c"], index=[rf"$\row{{{row}$" for row in range(80)])


@pytest.fixture
def ax():
    """Axes that must still render after the test, whatever the labels hold."""
    figure = Figure(figsize=(3, 3))
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=30)


def points(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()


def test_distance_plot(ax):
    fit = mcd(FRAME)
    assert plots.distance_plot(fit, FRAME, ax=ax) is ax
    expected = np.sqrt(np.column_stack([pearson(X).distances, fit.distances]))
    np.testing.assert_allclose(points(ax, "Flagged"), expected[fit.outliers])
    assert ax.texts[0].get_text() == fit.distances.idxmax()


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
def test_the_ellipse_finds_columns_by_name_and_draws_only_the_fitted_rows(ax):
    frame = FRAME.copy()
    frame.iloc[9, 1] = np.nan
    fit = mcd(frame)
    plots.tolerance_ellipse(fit, frame.iloc[:, ::-1], columns=("a", "c"), ax=ax)
    np.testing.assert_array_equal(points(ax, "Regular"), frame.loc[fit.used & ~fit.outliers, ["a", "c"]])


def test_the_ellipse_lies_at_the_cutoff(ax):
    fit = mcd(FRAME.iloc[:, :2])
    plots.tolerance_ellipse(fit, FRAME.iloc[:, :2], columns=("a", 1), level=0.9, ax=ax)
    np.testing.assert_allclose(fit.mahalanobis(points(ax, "Robust")), chi2.ppf(0.9, 2))


@pytest.mark.parametrize(("k", "label"), [(2, "Orthogonal distance"), (3, "Score distance (k = 3)")])
def test_outlier_map(ax, k, label):
    result = pca(FRAME, k=k)
    plots.outlier_map(result, ax=ax)
    assert (ax.get_ylabel(), len(points(ax, "Flagged"))) == (label, result.outliers.sum())


def test_scree_plot(ax):
    result = pca(X, k=1)
    np.testing.assert_array_equal(plots.scree_plot(result, ax=ax).lines[0].get_ydata(), result.all_eigenvalues)


def test_the_classical_scree_stands_beside_the_robust_one(ax):
    classical = classical_pca(X)
    plots.scree_plot(robpca(X, k=2), classical, ax=ax)
    np.testing.assert_array_equal(points(ax, classical.method)[:, 1], classical.all_eigenvalues)


def test_the_outlier_map_of_new_rows(ax):
    result, new = robpca(FRAME, k=2), FRAME.iloc[2:10] * 1.1
    rows = result.project(new)
    plots.outlier_map(result, new, ax=ax)
    expected = np.column_stack([rows.tested_score_distances, rows.tested_orthogonal_distances])
    np.testing.assert_array_equal(points(ax, "Flagged"), expected[rows.outliers])


def test_a_biplot_follows_the_rotation(ax):
    result = pca(FRAME, k=2, rotation="promax")
    plots.biplot(result, ax=ax)
    np.testing.assert_array_equal(points(ax, "Flagged"), result.rotated_scores[result.outliers])
    tips = np.array([text.xy for text in ax.texts if not text.get_text()])
    angles = [np.sort(np.arctan2(*np.asarray(each).T)) for each in (tips, result.loadings)]
    np.testing.assert_allclose(*angles)
    assert ax.get_xlabel() == f"RC1 ({result.rotated_variance_ratio[0]:.1%})"


def test_score_plot(ax):
    result = pca(FRAME)
    plots.score_plot(result, components=(2, 0), ax=ax)
    np.testing.assert_array_equal(points(ax, "Flagged"), result.scores.loc[result.outliers, ["PC3", "PC1"]])
    ellipse = ax.lines[-1].get_xydata()
    np.testing.assert_allclose(ellipse**2 @ (1 / result.eigenvalues[[2, 0]]), chi2.ppf(0.975, 2))


def test_the_biplots_arrows_are_the_loadings(ax):
    result = pca(FRAME, k=2)
    plots.biplot(result, n_labels=0, ax=ax)
    tips = {text.get_text(): text.xy for text in ax.texts}
    stretch = np.array([tips[name] for name in FRAME]) / result.loadings.to_numpy()
    np.testing.assert_allclose(stretch, abs(stretch[0, 0]))


def test_qq_plot(ax):
    fit = mcd(X)
    plots.qq_plot(fit, ax=ax)
    drawn = np.sort(np.vstack([points(ax, "Regular"), points(ax, "Flagged")]) ** 2, axis=0)
    np.testing.assert_allclose(drawn.T, [chi2.ppf((np.arange(80) + 0.5) / 80, 3), np.sort(fit.distances)])


def test_the_index_plot_of_a_test_has_its_flags_and_cutoff(ax):
    test = outlier_test(pearson(X), control="family")
    plots.index_plot(test, ax=ax)
    np.testing.assert_array_equal(points(ax, "Flagged")[:, 0], np.flatnonzero(test.outliers))
    assert ax.lines[-1].get_ydata()[0] ** 2 == pytest.approx(test.cutoff)


@pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")
def test_rows_off_a_hyperplane_are_drawn(ax):
    plots.index_plot(mcd(np.column_stack([X, X.sum(axis=1) + (np.arange(80) == 50)])), ax=ax)
    assert points(ax, "Infinite")[:, 0].tolist() == [50]
    assert ax.texts[0].get_text() == "50"


@pytest.mark.parametrize("n_labels", [0, 3, 8])
def test_the_labels_of_a_tight_cluster_do_not_overlap(ax, n_labels):
    x = np.append(np.linspace(5, 5.01, 10), [0, 10])
    plots.flagged_scatter(x, x, np.arange(12) < 10, labels=[f"Row {i}" for i in range(12)], n_labels=n_labels, ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts if text.get_visible()]
    assert len(boxes) == n_labels
    assert not any(one.overlaps(other) for one, other in combinations([*boxes, ax.legend_.get_window_extent()], 2))


def test_loadings_plot(ax):
    result = pca(FRAME, k=2)
    np.testing.assert_array_equal(plots.loadings_plot(result, ax=ax).images[0].get_array(), result.loadings)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(FRAME.columns)


def test_many_rows_are_thinned_without_losing_the_extremes(ax):
    data = np.random.default_rng(1).normal(size=(50_000, 2))
    fit = ogk(data)
    plots.distance_plot(fit, data, ax=ax)
    assert len(points(ax, "Regular")) < 25_000
    assert points(ax, "Flagged")[:, 1].max() == pytest.approx(np.sqrt(fit.distances.max()), rel=0.01)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.biplot(pca(X, k=1)), "needs two components"),
        (lambda: plots.score_plot(pca(X), components=(0, 3)), "from 0 to 2"),
        (lambda: plots.outlier_map(mcd(X)), "result of a PCA"),
        (lambda: plots.qq_plot(pca(X)), "covariance estimate"),
        (lambda: plots.index_plot(mcd(X), n_labels=-1), "n_labels"),
        (lambda: plots.distance_plot(spearman(X), X), "no distances"),
        (lambda: plots.distance_plot(mcd(X), X[1:]), "data that were fitted"),
        (lambda: plots.distance_plot(mcd(FRAME), FRAME.sort_values("a")), "in their order"),
        (lambda: plots.tolerance_ellipse(mcd(X), X, columns=(0, "z")), "two of the data's columns"),
    ],
)
def test_misuse_is_named(draw, message):
    with pytest.raises(InputError, match=message):
        draw()
