import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import chi2

from py_estimators import InputError, mcd, ogk, pca, pearson, plots, spearman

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
        (lambda: plots.distance_plot(spearman(X), X), "no distances"),
        (lambda: plots.distance_plot(mcd(X), X[1:]), "data that were fitted"),
        (lambda: plots.distance_plot(mcd(FRAME), FRAME.sort_values("a")), "in their order"),
        (lambda: plots.tolerance_ellipse(mcd(X), X, columns=(0, "z")), "two of the data's columns"),
    ],
)
def test_misuse_is_named(draw, message):
    with pytest.raises(InputError, match=message):
        draw()
