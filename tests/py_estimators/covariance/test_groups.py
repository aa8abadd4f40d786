"""The safeguard: a group beyond a gap is set aside if R's fit accepts it, and nothing else is."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from py_estimators import (
    DroppedRowsWarning,
    ExactFitWarning,
    InputError,
    RRandom,
    TwoPopulationsWarning,
    cov_rob,
    mcd,
    mm_estimate,
    mve,
    ogk,
    olive_hawkins,
    outlier_test,
    robpca,
    s_estimate,
)
from py_estimators.core.group import find_group
from py_estimators.core.standardized import Standardized

SCATTERS = {
    "mcd": mcd,
    "deterministic": partial(mcd, nsamp="deterministic"),
    "ogk": ogk,
    "olive_hawkins": olive_hawkins,
    "s": partial(s_estimate, nsamp=50),
    "mm": partial(mm_estimate, nsamp=50),
    "mve": mve,
    "cov_rob": partial(cov_rob, nsamp=300),
}
every = pytest.mark.parametrize("estimator", [*SCATTERS.values(), robpca], ids=[*SCATTERS, "robpca"])


def with_group(n, p, size, distance, spread=1.0, seed=0):
    """Correlated columns in unequal units, whose first rows lie that many standard deviations out."""
    rng = np.random.default_rng(seed)
    X, direction = rng.normal(size=(n, p)), rng.normal(size=p)
    X[:size] = spread * X[:size] + distance * direction / np.linalg.norm(direction)
    return X @ np.linalg.cholesky(0.5 + 0.5 * np.eye(p)).T * rng.lognormal(size=p)


def group_of(X):
    n, p = X.shape
    group = find_group(Standardized.robustly(X, n // 2 + 1), (n + p + 1) // 2)
    return [] if group is None else np.flatnonzero(group.outliers).tolist()


@every
@pytest.mark.parametrize(
    ("n", "p", "size", "distance", "spread"),
    [
        (200, 20, 20, 30, 0.1),
        (100, 5, 20, 10, 0.1),
        (100, 2, 40, 14, 0.1),
        (400, 20, 120, 12, 1),
        (3000, 15, 1200, 10, 0),
        (300, 5, 135, 30, 1),  # remote, though nearly half of the rows
        (70, 20, 14, 40, 0.1),  # remote, with few rows a column
    ],
)
def test_a_group_is_flagged_and_does_not_move_the_centre(estimator, n, p, size, distance, spread):
    X = with_group(n, p, size, distance, spread)
    fit = estimator(X)
    assert fit.outliers[:size].all()
    assert (np.abs(fit.center - X[size:].mean(axis=0)) < 0.7 * X[size:].std(axis=0)).all()


@pytest.mark.parametrize("second", [-1, 0], ids=["opposite", "elsewhere"])
def test_two_groups_are_both_found(second):
    X = np.random.default_rng(0).normal(size=(300, 10))
    X[:45, 0] += 12
    X[45:90, :2] += [12 * second, 12 * (1 + second)]
    assert group_of(X) == list(range(90))


@pytest.mark.parametrize("name", ["mcd", "s", "mm"])
def test_the_estimate_is_that_of_the_other_rows_and_says_so(name):
    estimator, X = SCATTERS[name], with_group(600, 20, 240, 12, 0.1)
    X[300, 0] = np.nan
    with pytest.warns(DroppedRowsWarning):
        in_r, fit, others = (
            estimator(X, as_r=True),
            estimator(pd.DataFrame(X, np.arange(600) + 1000)),
            estimator(X[240:]),
        )
        distances, p_values = others.mahalanobis(X), outlier_test(others).p_values
    assert in_r.outliers[:240].mean() < 0.5 and in_r.set_aside is None and not in_r.departures and not in_r.unmasked
    assert fit.unmasked and fit.set_aside.tolist() == list(range(240)) and "group of 240" in fit.summary()
    np.testing.assert_array_equal(fit.covariance, others.covariance)
    # As a later row, the incomplete one is scored by its other cells. The fit dropped it.
    np.testing.assert_allclose(fit.distances, np.where(np.isnan(X[:, 0]), np.nan, distances))
    np.testing.assert_allclose(outlier_test(fit).p_values[240:], p_values)
    assert fit.outliers.loc[:1239].all() and not fit.weights.loc[:1239].any() and fit.used.sum() == 599


def test_r_confirms_it_on_the_other_rows_and_the_stream_ends_where_rs_call_leaves_it(r):
    X, stream = with_group(100, 5, 20, 10, 0.1), RRandom(3)
    fit = mcd(X, seed=stream)
    whole, others = (r.call("fit_covMcd", X=rows, seed=3, options={}).values for rows in (X, X[20:]))
    assert not whole["outliers"][:20].any() and stream.runif(1)[0] == whole["next_uniform"]
    assert fit.subset.tolist() == (others["subset"] + 20).tolist()
    np.testing.assert_allclose(fit.covariance, others["covariance"], rtol=1e-10)
    offsets = X[:20] - others["raw_center"]
    expected = (offsets @ np.linalg.inv(others["raw_covariance"]) * offsets).sum(axis=1)
    np.testing.assert_allclose(fit.raw_distances[:20], expected, rtol=1e-9)


@every
def test_a_group_that_r_flags_leaves_rs_answer_in_place(estimator):
    X = with_group(200, 3, 20, 30)
    fit = estimator(X)
    assert fit.set_aside is None and fit.outliers[:20].all()
    np.testing.assert_allclose(fit.center, estimator(X, as_r=True).center, rtol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(12, 2), (20, 4), (40, 8), (100, 3), (100, 20), (300, 2), (2000, 6)])
def test_one_population_has_no_group(n, p):
    rng = np.random.default_rng(n + p)
    for _ in range(20):
        heavy = rng.normal(size=(n, p)) / np.sqrt(rng.chisquare(3, (n, 1)))
        for X in (rng.normal(size=(n, p)), heavy, rng.gamma(2, size=(n, p)), rng.poisson(2, (n, p)).astype(float)):
            assert group_of(X) == []


def test_ratings_that_mostly_agree_have_no_group():
    rng = np.random.default_rng(0)
    first = rng.integers(1, 8, 300)
    assert group_of(np.column_stack([first, first + (rng.random(300) < 0.3), rng.normal(size=300)])) == []


def test_a_long_shoulder_without_a_gap_is_no_group():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    X[:1800, 0] = rng.uniform(0, 14, 1800)
    assert group_of(X) == []


@pytest.mark.parametrize(("n", "p"), [(200, 10), (5000, 6)])
def test_the_group_does_not_depend_on_order_or_units(n, p):
    X, rng = with_group(n, p, n // 5, 9), np.random.default_rng(1)
    rows, columns = rng.permutation(n), rng.permutation(p)
    assert sorted(rows[group_of(X[np.ix_(rows, columns)] * 1e40 - 1e41)]) == group_of(X) != []


def test_two_populations_of_about_one_size_are_warned_of():
    X = with_group(400, 2, 184, 11)
    with pytest.warns(TwoPopulationsWarning, match="184 of the 400 rows"):
        fit = mm_estimate(X)
    assert fit.set_aside is None and "two populations" in fit.summary()
    np.testing.assert_array_equal(fit.covariance, mm_estimate(X, as_r=True).covariance)


def test_no_more_rows_are_set_aside_than_alpha_allows():
    X = with_group(200, 3, 60, 30)
    with pytest.warns(TwoPopulationsWarning):
        assert mcd(X, alpha=0.9).set_aside is None
    assert mcd(X, alpha=1).notes == ()


def test_groups_within_groups_never_leave_a_minority_to_fit():
    X = np.random.default_rng(0).normal(size=(600, 10))
    X[:240, 0] = X[:240, 0] / 10 + 400
    X[240:380] = X[240:380] / 10 + 10
    assert len(group_of(X)) < 300


def test_robpca_flags_a_group_that_its_components_do_not_show():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [50, 30, 10, 0.01]
    X[:60, 3] += 0.3
    result = robpca(X, k=2)
    assert result.set_aside.tolist() == list(range(60)) and result.outliers[:60].all()
    assert result.orthogonal_cutoff == pytest.approx(robpca(X[60:], k=2).orthogonal_cutoff)


def test_as_r_can_name_the_one_rule_to_do_without():
    X = np.column_stack([with_group(100, 5, 20, 10, 0.1), np.arange(100) % 3 == 0])
    with pytest.warns(ExactFitWarning):
        fit = mcd(X, as_r=["group"])
    assert [departure.rule for departure in fit.departures] == ["tied_columns"] and fit.options["as_r"] == ["group"]
    with pytest.raises(InputError, match="each name in as_r"):
        mcd(X, as_r=["groups"])
