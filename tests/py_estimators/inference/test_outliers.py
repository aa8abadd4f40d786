from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from py_estimators import (
    DroppedRowsWarning,
    InputError,
    mcd,
    mrcd,
    ogk,
    olive_hawkins,
    outlier_test,
    pca,
    pearson,
    set_threads,
    spearman,
)
from py_estimators.inference import calibration, simulation
from py_estimators.inference.simulation import sample_count

X = np.random.default_rng(0).normal(size=(50, 4))
SPOILED = X + 9 * (np.arange(50) < 4)[:, None]
ROOT = np.linalg.cholesky(0.9 ** np.abs(np.subtract.outer(range(4), range(4)))).T * [1, 10, 1, 0.1]


@cache
def clean_p_values(estimator, samples=1200):
    """Of fitted and of new rows, in correlated normal samples of 50 by 4."""
    generator, fitted, new = np.random.default_rng(1), [], []
    for _ in range(samples):
        fit = estimator(generator.normal(size=(50, 4)) @ ROOT)
        fitted.append(outlier_test(fit).p_values)
        new.append(outlier_test(fit, generator.normal(size=(200, 4)) @ ROOT).p_values)
    return np.array(fitted), np.array(new)


@pytest.mark.parametrize("estimator", [mcd, ogk, olive_hawkins, pearson, partial(mcd, reweight=False, alpha=0.75)])
def test_the_level_holds_on_clean_data(estimator):
    for p_values in clean_p_values(estimator):
        assert 0.02 < np.mean(p_values <= 0.025) < 0.03
        assert np.mean(p_values <= 0.5) == pytest.approx(0.5, abs=0.015)
        assert np.mean(p_values.min(axis=1) <= 0.05 / p_values.shape[1]) < 0.07


@pytest.mark.parametrize(("n", "p", "shared"), [(60, 12, 3), (30, 60, 1), (12, 10_000, 0)])
def test_the_mrcds_level_follows_its_regularization(n, p, shared, monkeypatch):
    """The bounds are wide for so few samples, but a calibration that ignored the data's factor would flag none."""
    monkeypatch.setattr(simulation, "sample_count", lambda n, p: 20)
    generator, rates = np.random.default_rng(4), []
    for _ in range(8):
        rows = generator.normal(size=(n + 100, p)) + shared * generator.normal(size=(n + 100, 1))
        fit = mrcd(rows[:n])
        rates.append([outlier_test(fit, new, level=0.1).outliers.mean() for new in (None, rows[n:])])
    assert all(0.03 < rate < 0.18 for rate in np.mean(rates, axis=0))


def test_the_simulated_tail_is_near_the_exact_one_far_beyond_the_simulation():
    classical, simulated = pearson(X), mcd(X, alpha=1, reweight=False)  # the same estimate
    for level, least in ((1e-2, 0.9), (1e-4, 0.4), (1e-6, 0.1), (1e-9, 0.01)):
        cutoff = outlier_test(simulated, X[:1], level=level).cutoff
        assert least < calibration.calibrate(classical).new.survival(np.array(cutoff)) / level < 1.1


def test_p_values_fall_with_the_distance_all_the_way():
    distances = np.concatenate([[0], np.geomspace(1e-6, 1e300, 5000), [np.inf]])
    for distribution in calibration.calibrate(mcd(X))[:2]:
        p_values = distribution.survival(distances)
        assert (p_values[0], p_values[-1]) == (1, 0)
        assert (np.diff(p_values) <= 0).all()


def test_pearsons_p_values_are_those_of_hotellings_test_against_the_other_rows():
    others = pearson(X[1:])
    expected = stats.f.sf(others.mahalanobis(X[0]) * 49 * 45 / (4 * 48 * 50), 4, 45)
    assert outlier_test(others, X[:1]).p_values == pytest.approx(expected)
    assert outlier_test(pearson(X)).p_values[:1] == pytest.approx(expected)


@pytest.mark.parametrize("estimator", [mcd, ogk, olive_hawkins])
def test_a_large_sample_needs_no_simulation(estimator):
    test = outlier_test(estimator(np.random.default_rng(2).normal(size=(100_000, 4)) @ ROOT))
    assert test.calibration == "asymptotic"
    assert test.outliers.mean() == pytest.approx(0.025, abs=0.0015)


def test_the_work_of_a_simulation_is_bounded():
    assert [sample_count(*shape) for shape in ((100, 9), (10_000, 500), (5, 1))] == [360, 2, 2400]


@pytest.mark.parametrize("level", [0.01, 0.2, 0.6])
def test_the_controls_are_holms_and_benjamini_and_hochbergs(level):
    fit = mcd(X)
    new = np.random.default_rng(3).normal(size=(60, 4)) * np.linspace(1, 6, 60)[:, None]
    row, family, fdr = (outlier_test(fit, new, level=level, control=c) for c in ("row", "family", "fdr"))
    order = row.p_values.argsort()
    holm = np.maximum.accumulate(row.p_values[order] * np.arange(60, 0, -1))
    np.testing.assert_array_equal(family.outliers[order], holm <= level)
    np.testing.assert_array_equal(fdr.outliers, stats.false_discovery_control(row.p_values) <= level)
    for test in (row, family, fdr):
        np.testing.assert_array_equal(test.outliers, test.distances >= test.cutoff)


def test_the_answer_is_cached_and_depends_on_neither_threads_nor_seed():
    first = calibration.calibrate(mcd(X))
    assert calibration.calibrate(mcd(SPOILED, seed=9)) is first
    calibration._simulated.cache_clear()
    set_threads(3)
    try:
        again = calibration.calibrate(mcd(X))
    finally:
        set_threads(None)
    np.testing.assert_array_equal(again.fitted.log_values, first.fitted.log_values)


def test_a_given_subset_is_tested_as_the_searchs():
    fit = mcd(SPOILED)
    np.testing.assert_allclose(outlier_test(mcd(SPOILED, subset=fit.subset)).p_values, outlier_test(fit).p_values)


@pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")
@pytest.mark.parametrize("estimator", [mcd, olive_hawkins])
def test_an_exact_fit_is_tested_within_its_hyperplane(estimator):
    with_total = np.column_stack([SPOILED, SPOILED.sum(axis=1)])
    with_total[-1, -1] += 1
    p_values = outlier_test(estimator(with_total)).p_values
    np.testing.assert_allclose(p_values, [*outlier_test(estimator(SPOILED)).p_values[:-1], 0], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")
def test_a_majority_at_one_point_makes_the_other_rows_outliers():
    test = outlier_test(mcd(np.vstack([np.ones((30, 4)), X[:10]]), as_r=True))
    assert test.p_values.tolist() == [1] * 30 + [0] * 10


def test_labels_are_kept_and_incomplete_rows_are_not_tested():
    frame = pd.DataFrame(np.vstack([SPOILED, [np.nan] * 4]), index=[f"<b>{row}" for row in range(51)])
    with pytest.warns(DroppedRowsWarning):
        test = outlier_test(mcd(frame), control="family")
    assert list(test.outliers[test.outliers].index) == ["<b>0", "<b>1", "<b>2", "<b>3"]
    assert np.isnan(test.p_values["<b>50"])
    assert "4 of 50 rows" in repr(test)
    assert "&lt;b&gt;0" in test._repr_html_()
    assert "<b>" not in test._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: outlier_test(spearman(X)), "not CorrelationEstimate"),
        (lambda: outlier_test(pca(X).project(X)), "not Projection"),
        (lambda: outlier_test(mcd(X), level=1), "level must be"),
        (lambda: outlier_test(mcd(X), control="fwer"), "control must be"),
        (lambda: outlier_test(mcd(X), X[:, :3]), "4 columns"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
