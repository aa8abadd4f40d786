"""Which points and labels a plot draws, and where."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import py_estimators as pe
from py_estimators import plots
from py_estimators.plots import canvas, labelling

X = np.random.default_rng(0).normal(size=(40, 3)) * [3, 2, 1]
X[:8] += np.outer(np.arange(8, 16), [1, -2, 1])
FIT, PCA = pe.mcd(X), pe.robpca(X, k=3, as_r=True)


@pytest.fixture
def ax():
    return Figure(dpi=72).subplots()


def points(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()


def labelled(ax):
    return [text.get_text() for text in ax.texts]


def test_each_row_is_drawn_by_its_kind_and_infinite_ones_above_the_rest(ax):
    x, y = np.array([1, 2, 3, np.nan, 5, 6]), np.array([4, 20, np.inf, np.inf, np.nan, 1])
    plots.flagged_scatter(x, y, [0, 1, 1, 1, 1, 1], labels=list("abcdef"), cutoffs=(None, 7), ax=ax)
    assert points(ax, "Regular").tolist() == [[1, 4]]
    assert points(ax, "Flagged").tolist() == [[2, 20], [6, 1]]
    assert_allclose(points(ax, "Infinite"), [[3, 23]])
    assert (labelled(ax), ax.texts[0].xy[1]) == (["c", "b", "f"], pytest.approx(23))
    assert [line.get_ydata()[0] for line in ax.lines if line.get_linestyle() == "--"] == [7]


@pytest.mark.parametrize(("cutoff", "height"), [(None, 1.15), (10, 11.5)])
def test_an_infinite_row_lies_above_the_cutoff(ax, cutoff, height):
    plots.flagged_scatter([0, 1], [0.5, np.inf], [0, 1], cutoffs=(None, cutoff), ax=ax)
    assert points(ax, "Infinite")[0, 1] == pytest.approx(height)


@pytest.mark.parametrize(
    ("cutoffs", "order"), [((None, None), "210"), ((1, 100), "012"), ((100, 1), "210"), ((2, 1), "021")]
)
def test_rows_are_labelled_by_their_larger_multiple_of_a_cutoff(ax, cutoffs, order):
    plots.flagged_scatter([9, 5, 1], [1, 2, 3], [1, 1, 1], cutoffs=cutoffs, ax=ax)
    assert "".join(labelled(ax)) == order
    assert "Infinite" not in [line.get_label() for line in ax.lines]


@pytest.mark.parametrize(("n", "drawn"), [(5000, 5000), (5001, 400)])
def test_more_than_5000_points_are_thinned_on_a_grid(ax, n, drawn):
    plots.flagged_scatter(np.linspace(3, 7, n), np.full(n, 2.0), np.zeros(n), ax=ax)
    x = points(ax, "Regular")[:, 0]
    assert (len(x), ax.lines[0].get_rasterized()) == (drawn, drawn < n)
    assert np.diff(np.r_[3, np.sort(x), 7]).max() < 0.012


def test_an_ellipse_of_a_singular_covariance_is_a_line(ax):
    canvas.draw_ellipse(ax, [1, 2], [[4, 0], [0, -1e-18]], 3)
    x, y = ax.lines[0].get_xydata().T
    assert (x.min(), x.max(), *np.unique(y)) == pytest.approx((-5, 7, 2), rel=1e-3)


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
@pytest.mark.parametrize("p", [1, 3])
def test_the_qq_plot_has_the_quantiles_of_the_rows_that_were_used(ax, p):
    fit = pe.pearson(np.vstack([np.full(p, np.nan), X[:, :p]]))
    plots.qq_plot(fit, ax=ax)
    drawn = np.vstack([points(ax, "Regular"), points(ax, "Flagged")])
    assert_allclose(np.sort(drawn[:, 0]), stats.chi.ppf((np.arange(40) + 0.5) / 40, p))
    assert_allclose(drawn[drawn[:, 0].argsort(), 1], np.sqrt(np.sort(fit.distances[1:])))
    assert f"χ²({p})" in ax.get_xlabel()


def test_an_outlier_map_of_every_component_plots_the_rows_in_order(ax):
    plots.outlier_map(PCA, ax=ax)
    assert_allclose(points(ax, "Flagged").T, [np.flatnonzero(PCA.outliers), PCA.score_distances[PCA.outliers]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Row", "Score distance (k = 3)")


def test_an_outlier_map_of_new_rows_plots_the_distances_that_were_tested(ax):
    fit = pe.classical_pca(X, k=2)
    rows = fit.project(X)
    plots.outlier_map(fit, X, ax=ax)
    tested = np.column_stack([rows.tested_score_distances, rows.tested_orthogonal_distances])
    assert_allclose(points(ax, "Regular"), tested[~rows.outliers])
    assert ax.get_ylabel() == "Orthogonal distance"


def test_the_ellipse_of_scores_is_centred_and_has_the_chi2_radius(ax):
    plots.score_plot(PCA, ax=ax)
    assert_allclose(ax.lines[-1].get_xydata() ** 2 @ (1 / PCA.eigenvalues[:2]), stats.chi2.ppf(0.975, 2))
    assert ax.get_ylabel() == f"PC2 ({PCA.explained_variance_ratio[1]:.1%})"


@pytest.mark.parametrize("rotation", [None, "varimax"])
def test_the_longest_arrow_reaches_seven_tenths_as_far_as_the_scores(ax, rotation):
    fit = pe.classical_pca(X, k=2, rotation=rotation)
    plots.biplot(fit, n_labels=0, ax=ax)
    arrows = [text for text in ax.texts if not text.get_text()]
    scores = fit.rotated_scores if rotation else fit.scores
    assert np.hypot(*arrows[0].xy) == pytest.approx(0.7 * np.abs(scores).max())
    assert {arrow.xyann for arrow in arrows} == {(0, 0)}
    for to_loading, to_score in (axis._functions for axis in ax.child_axes):
        assert to_score(to_loading(2.0)) == pytest.approx(2)


@pytest.mark.parametrize(
    ("draw", "accepted", "refused"),
    [
        (lambda value, ax: plots.index_plot(FIT, n_labels=value, ax=ax), [0, 1000], [-1, 1001]),
        (lambda value, ax: plots.biplot(PCA, n_arrows=value, ax=ax), [1], [0]),
        (lambda value, ax: plots.scree_plot(PCA, n_components=value, ax=ax), [1], [0]),
        (
            lambda value, ax: plots.score_plot(PCA, components=value, ax=ax),
            [(2, 0)],
            [(0, 3), (-1, 0), (1, 1), (0,), (0, 1, 2)],
        ),
        (
            lambda value, ax: plots.tolerance_ellipse(FIT, X, columns=value, ax=ax),
            [(1, 2)],
            [(0, 3), (1, 1), (0, 1, 1), (0, 1, 2)],
        ),
        (lambda value, ax: plots.tolerance_ellipse(FIT, X, level=value, ax=ax), [0.01], [0, 1]),
    ],
)
def test_an_option_of_a_plot_has_its_range(ax, draw, accepted, refused):
    assert all(draw(value, ax) is ax for value in accepted)
    for value in refused:
        with pytest.raises(pe.InputError):
            draw(value, ax)


def test_a_scree_plot_shows_every_kept_component_and_starts_at_zero(ax):
    plots.scree_plot(pe.classical_pca(X, k=2), n_components=1, ax=ax)
    assert ax.lines[0].get_xdata().tolist() == [1, 2]
    assert (ax.dataLim.x0, ax.dataLim.y0) == (1, 0)


@pytest.mark.parametrize(
    ("p", "k", "rows", "components", "is_written"),
    [(20, 8, 20, 8, True), (21, 1, 21, 1, False), (9, 9, 9, 9, False), (29, 10, 29, 10, False), (30, 11, 15, 6, False)],
)
def test_a_heat_map_labels_what_there_is_room_for(ax, p, k, rows, components, is_written):
    plots.loadings_plot(pe.classical_pca(np.random.default_rng(0).normal(size=(70, p)), k=k), ax=ax)
    assert (len(ax.get_yticks()), len(ax.get_xticks()), len(ax.texts)) == (rows, components, p * k * is_written)
    assert [label.get_text() for label in ax.get_xticklabels()] == [f"PC{tick + 1}" for tick in ax.get_xticks()]
    assert ax.get_yticks()[0] == 0


def test_a_loading_on_a_dark_cell_is_written_in_white(ax):
    fit = pe.classical_pca(X)
    plots.loadings_plot(fit, ax=ax)
    is_dark = np.abs(fit.loadings) > 0.6 * np.abs(fit.loadings).max()
    assert [text.get_color() == "white" for text in ax.texts] == is_dark.ravel().tolist()


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
def test_an_incomplete_fit_is_plotted_by_its_complete_rows(ax):
    holed = pd.DataFrame(X).mask(np.eye(40, 3, dtype=bool))
    fit = pe.mcd(holed, missing="use")
    plots.distance_plot(fit, holed, ax=ax)
    assert len(points(ax, "Regular")) + len(points(ax, "Flagged")) == 37
    for other in (holed[::-1], holed[1:], np.vstack([holed, X[0]])):
        with pytest.raises(pe.InputError, match="the data that were fitted"):
            plots.distance_plot(fit, other, ax=ax)


def test_a_long_label_keeps_both_of_its_ends():
    assert labelling.short("a" * 12 + "\n" + "b" * 11) == "a" * 12 + " " + "b" * 11
    assert labelling.short("a" * 13 + "b" * 12) == "a" * 12 + "…" + "b" * 11


def placed(ax, anchors, others=()):
    """Label some points of a square of side 100, beside others. Gives the labels' boxes."""
    ax.set(xlim=(0, 100), ylim=(0, 100))
    ax.plot(*np.reshape([*anchors, *others], (-1, 2)).T, "o")
    labelling.label_points(ax, np.array(anchors), ["label"] * len(anchors))
    ax.set_axis_off()
    ax.figure.draw_without_rendering()
    return [Text.get_window_extent(text) for text in ax.texts if text.get_visible()]


@pytest.mark.parametrize(
    ("anchor", "others", "side"), [((50, 50), [], 1), ((99, 50), [], -1), ((50, 50), [(54, 50)], -1)]
)
def test_a_label_goes_just_right_of_its_point_if_that_is_free(ax, anchor, others, side):
    (box,) = placed(ax, [anchor], others)
    x, y = ax.transData.transform(anchor)
    assert (box.x0 - x if side > 0 else x - box.x1) == pytest.approx(5)
    assert (box.y0 + box.y1) / 2 == pytest.approx(y)
    assert not ax.texts[0].arrow_patch.get_visible()


def test_labels_of_one_point_spread_out_with_lines_until_there_is_no_room(ax):
    boxes = placed(ax, [(50, 50)] * 60)
    assert 20 < len(boxes) < 60
    assert all(box.count_overlaps(boxes) == 1 and ax.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not ax.texts[1].arrow_patch.get_visible() and ax.texts[12].arrow_patch.get_visible()
    centres = np.array([box.corners().mean(axis=0) for box in boxes[:4]]) - ax.transData.transform((50, 50))
    assert_allclose(centres[:2].sum(axis=0), 0, atol=1e-9)
