"""Where the guides and labels of the plots lie."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import chi2

from py_estimators import classical_pca, mcd, plots, pursuit_pca, robpca

X = np.random.default_rng(0).normal(size=(80, 3)) * [3, 2, 1]
X[:8] += np.outer(np.arange(8, 16), [1, -2, 1])


@pytest.fixture
def ax():
    return Figure().subplots()


def guides(ax):
    """The positions of the vertical and of the horizontal dashed line."""
    vertical, horizontal = (line for line in ax.lines if line.get_linestyle() == "--")
    return vertical.get_xdata()[0], horizontal.get_ydata()[0]


def labelled(ax):
    return [int(text.get_text()) for text in ax.texts]


def test_the_outlier_map_has_both_cutoffs_and_labels_the_rows_furthest_beyond_them(ax):
    fit = robpca(X, k=2, as_r=True)
    plots.outlier_map(fit, ax=ax)
    assert guides(ax) == (fit.score_cutoff, fit.orthogonal_cutoff)
    beyond = np.maximum(fit.score_distances / fit.score_cutoff, fit.orthogonal_distances / fit.orthogonal_cutoff)
    assert labelled(ax) == np.argsort(-beyond)[:6].tolist()
    assert ax.get_xlabel() == "Score distance (k = 2)"


def test_the_distance_plot_has_the_chi2_cutoffs_and_the_diagonal(ax):
    plots.distance_plot(mcd(X), X, ax=ax)
    assert guides(ax) == pytest.approx([chi2.ppf(0.975, 3) ** 0.5] * 2)
    assert ax.lines[-1].get_slope() == 1


def test_the_score_plot_of_new_rows_labels_those_furthest_from_the_ellipse(ax):
    fit = robpca(X, k=3)
    plots.score_plot(fit, X[::-1], components=(2, 1), n_labels=3, ax=ax)
    scores = ((X[::-1] - fit.center) @ fit.components)[:, [2, 1]]
    np.testing.assert_allclose([text.xy for text in ax.texts], scores[labelled(ax)])
    assert labelled(ax) == np.argsort(-(scores**2) @ (1 / fit.eigenvalues[[2, 1]]))[:3].tolist()
    assert (ax.get_xlabel()[:3], ax.get_ylabel()[:3]) == ("PC3", "PC2")


def test_the_classical_ellipse_goes_all_the_way_round(ax):
    plots.tolerance_ellipse(mcd(X), X, columns=(2, 0), ax=ax)
    offsets = ax.lines[-1].get_xydata() - X[:, [2, 0]].mean(axis=0)
    distances = np.sum(offsets @ np.linalg.inv(np.cov(X[:, [2, 0]].T)) * offsets, axis=1)
    np.testing.assert_allclose(distances, chi2.ppf(0.975, 2))
    np.testing.assert_allclose(offsets[0], offsets[-1])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Column 2", "Column 0")


@pytest.mark.parametrize("method", [classical_pca, pursuit_pca])
def test_the_scree_plot_counts_from_one_and_fills_in_the_kept_components(ax, method):
    fit = method(X, k=2)
    kept = plots.scree_plot(fit, ax=ax).lines[1]
    np.testing.assert_allclose(kept.get_xydata().T, [[1, 2], fit.eigenvalues])
    assert ("%" in kept.get_label()) == (method is classical_pca)


def test_the_colours_of_loadings_are_centred_on_zero(ax):
    fit = classical_pca(X, k=2)
    limit = np.abs(fit.loadings).max()
    assert plots.loadings_plot(fit, ax=ax).images[0].get_clim() == (-limit, limit)
    written = {text.get_position()[::-1]: float(text.get_text()) for text in ax.texts}
    assert written == pytest.approx(dict(np.ndenumerate(fit.loadings)), rel=0.05)


def test_a_biplot_keeps_the_longest_arrows_and_reads_them_on_its_second_axes(ax):
    fit = classical_pca(X, k=2)
    plots.biplot(fit, n_labels=0, n_arrows=1, ax=ax).figure.draw_without_rendering()
    longest = np.hypot(*fit.loadings.T).argmax()
    assert [text.get_text() for text in ax.texts] == ["", f"Column {longest}"]
    stretch = ax.get_xlim()[1] / ax.child_axes[0].get_xlim()[1]
    assert np.divide(ax.texts[0].xy, stretch) == pytest.approx(fit.loadings[longest])
