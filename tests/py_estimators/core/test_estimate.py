import math
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from py_estimators import Estimate, InputError, mcd, ogk, olive_hawkins, pca, pearson, spearman

X = np.random.default_rng(0).normal(size=(60, 3)) @ [[1, 2, 0], [0, 1, 30], [0, 0, 10]]
FRAME = pd.DataFrame(X, columns=["a", "<script>", "$c$"], index=range(100, 160))


@pytest.mark.parametrize("estimator", [mcd, ogk, olive_hawkins, pearson])
def test_contributions_are_the_shapley_values_of_the_squared_distance(estimator):
    fit, expected = estimator(X), np.zeros(X.shape)
    for order in permutations(range(3)):  # move the columns from the centre to their values, one at a time
        rows = np.tile(fit.center, (len(X), 1))
        for column in order:
            before = fit.mahalanobis(rows)
            rows[:, column] = X[:, column]
            expected[:, column] += (fit.mahalanobis(rows) - before) / math.factorial(3)
    np.testing.assert_allclose(fit.contributions(X), expected, atol=1e-9)
    np.testing.assert_allclose(fit.contributions(X).sum(axis=1), fit.distances)


def test_contributions_match_columns_by_name_and_keep_incomplete_rows():
    fit, new = mcd(FRAME), FRAME.iloc[:2, ::-1].copy()
    new.iloc[0, 0] = np.nan
    parts = fit.contributions(new)
    assert (parts.loc[100] == 0).tolist() == new.loc[100, FRAME.columns].isna().tolist()
    pd.testing.assert_series_equal(parts.loc[101], fit.contributions(FRAME).loc[101])


def test_a_result_has_just_the_fields_of_its_method():
    assert not hasattr(spearman(X), "center") and not hasattr(pearson(X), "subset")
    with pytest.raises(TypeError, match="does not take centre"):
        mcd(X)._with(centre=0)
    with pytest.raises(TypeError, match="required keyword-only"):
        Estimate(method="mine", center=np.zeros(3))


def test_an_estimate_from_elsewhere_measures_rows_and_works_in_a_pca():
    classical = pearson(FRAME)
    fit = Estimate.from_scatter(FRAME, classical.center, classical.covariance, "mine")
    pd.testing.assert_series_equal(fit.distances, classical.distances)
    pd.testing.assert_frame_equal(fit.correlation, classical.correlation)
    np.testing.assert_allclose(pca(FRAME, estimator=fit).eigenvalues, pca(FRAME, estimator=pearson).eigenvalues)
    with pytest.raises(InputError, match="positive variances"):
        Estimate.from_scatter(FRAME, classical.center, np.eye(2))


@pytest.mark.parametrize("estimator", [mcd, spearman])
def test_a_notebook_shows_tables_in_which_labels_stay_text(estimator):
    html = estimator(FRAME)._repr_html_()
    assert "<table" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
