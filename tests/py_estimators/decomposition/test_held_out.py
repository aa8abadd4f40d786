"""Calibrated flags, and the default k of wide data. The cases under truth/ hold the level itself."""

import gc
import pickle
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from py_estimators import (
    Estimate,
    InputError,
    RRandom,
    classical_pca,
    load,
    mcd,
    mrcd,
    outlier_test,
    pca,
    pursuit_pca,
    robpca,
    spherical_pca,
)
from py_estimators.decomposition import held_out
from py_estimators.sklearn import ROBPCA

ROBUST = [robpca, spherical_pca, pursuit_pca]
wide_methods = pytest.mark.parametrize("method", [*ROBUST, classical_pca])
every_method = pytest.mark.parametrize("method", [*ROBUST, classical_pca, pca])
SAVED = Path(__file__).parents[1] / "core/saved"


def factors(n, p, seed=0):
    """Rows of one population, near a plane."""
    plane, rng = np.random.default_rng(p).normal(size=(2, p)), np.random.default_rng(seed)
    return rng.normal(size=(n, 2)) * [3, 2] @ plane + rng.normal(size=(n, p))


TALL, WIDE = factors(200, 6), factors(40, 300)


@wide_methods
def test_few_regular_rows_of_wide_data_are_flagged_where_r_flags_most(method):
    new = factors(1000, 300, seed=1)
    assert method(WIDE).project(new).outliers.mean() < 0.06 and method(WIDE).outliers.sum() <= 2
    assert method(WIDE, k=10, as_r=True).project(new).outliers.mean() > 0.1


@pytest.mark.parametrize("method", ROBUST)
def test_the_default_finds_the_six_spectra_with_alcohol(method, octane):
    result = method(octane)
    assert np.flatnonzero(result.outliers).tolist() == [24, 25, 35, 36, 37, 38]
    assert result.k == 2


def test_as_r_keeps_rs_k_and_none_every_component(octane):
    assert robpca(octane, as_r=True).k == robpca(octane, k="auto").k == robpca(octane, kmax=1).k == 1
    assert classical_pca(WIDE, as_r=True).k == classical_pca(WIDE, k=None).k == 39
    assert not classical_pca(WIDE, as_r=True).departures
    assert [each.rule for each in classical_pca(WIDE).departures] == ["few_components", "calibrated_flags"]
    assert classical_pca(WIDE).k == pca(WIDE, estimator=mrcd).k == 2 and classical_pca(TALL).k == 6


def test_a_fit_with_every_component_of_wide_data_is_tested_by_a_few():
    new = factors(300, 300, seed=1)
    assert_array_equal(classical_pca(WIDE, k=None).project(new).outliers, classical_pca(WIDE).project(new).outliers)


@every_method
@pytest.mark.parametrize("k", [2, None])
def test_the_flags_are_those_of_the_test(method, k):
    for X in (TALL,) if method is pca else (TALL, WIDE):
        result, new = method(X, k=k, quantile=0.9), 1.1 * factors(300, X.shape[1], seed=1)
        flags = result.project(new).outliers
        assert_array_equal(flags, outlier_test(result, new, level=0.1).outliers)
        assert 0 < flags.sum() < len(new)
        if X is WIDE:
            assert_array_equal(result.outliers, outlier_test(result, level=0.1).outliers)
        else:
            assert result.tested_score_distances is None


def test_one_spoilt_sample_of_eight_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 300)) * np.where(np.arange(8) == 5, 3, 1)[:, None]
    assert np.flatnonzero(outlier_test(robpca(X), control="fdr").outliers).tolist() == [5]


def test_the_test_waits_until_a_flag_is_read_and_is_made_once(monkeypatch):
    calls, make = [], held_out._test
    monkeypatch.setattr(held_out, "_test", lambda *arguments: calls.append(1) or make(*arguments))
    X, new = WIDE.copy(), factors(50, 300, seed=1)
    result = robpca(X, k=2)
    projection = result.project(new)
    assert projection.scores.shape == (50, 2) and ROBPCA(2).fit_transform(X).shape == (40, 2) and not calls
    X[:], new[:] = 0, 1e9
    assert projection.outliers.sum() < 5 and result.outliers.sum() < 4 and outlier_test(result) and len(calls) == 1


def test_the_rows_are_neither_kept_once_tested_nor_saved(tmp_path):
    X = factors(40, 20_000)
    robpca(WIDE).summary()
    tracemalloc.start()
    result = robpca(X, k=2)
    result.save(tmp_path / "fit")
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert max(held, (tmp_path / "fit").stat().st_size) < X.nbytes / 3


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
@pytest.mark.parametrize("X", [TALL, WIDE, np.column_stack([TALL, np.arange(200) % 9 == 0])])
def test_a_saved_or_pickled_fit_gives_the_same_test(X, tmp_path):
    result, new = robpca(X, k=2), 1.1 * X[::-1]
    result.save(tmp_path / "fit")
    for again in (load(tmp_path / "fit"), pickle.loads(pickle.dumps(robpca(X, k=2)))):
        assert_array_equal(again.outliers, result.outliers)
        assert_array_equal(outlier_test(again, new).p_values, outlier_test(result, new).p_values)
        assert_array_equal(again.contributions(new), result.contributions(new))


@pytest.mark.parametrize("name", ["pca", "robpca"])
def test_a_fit_saved_without_a_test_flags_as_it_did(name):
    result = load(SAVED / f"{name}.zip")
    rows = pd.read_csv(SAVED / "rows.csv", index_col=0).loc[result.index]
    again = result.project(rows)
    assert again.outliers.equals(result.outliers)
    assert (again.score_cutoff, again.orthogonal_cutoff) == (result.score_cutoff, result.orthogonal_cutoff)
    with pytest.raises(InputError, match="fit it again"):
        outlier_test(result)


def test_the_test_leaves_the_callers_stream_alone_and_ignores_the_order_of_the_rows():
    stream, untouched = RRandom(3), RRandom(3)
    outlier_test(pca(TALL, estimator=partial(mcd, seed=stream), k=2))
    mcd(TALL, seed=untouched)
    assert stream.runif(1) == untouched.runif(1)
    assert_allclose(outlier_test(spherical_pca(WIDE[::-1])).p_values[::-1], outlier_test(spherical_pca(WIDE)).p_values)


def test_many_rows_need_no_further_fit(monkeypatch):
    monkeypatch.delattr(held_out, "_hold_out")
    assert 0.015 < outlier_test(robpca(factors(5000, 6), k=2)).outliers.mean() < 0.04


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
@every_method
@pytest.mark.parametrize("k", [2, None])
def test_a_minority_value_is_no_outlier_but_a_wild_one_is(method, k):
    rng = np.random.default_rng(2)
    tied = np.column_stack([np.arange(200) % 20 == 0, rng.gamma(4, size=200) * (rng.random(200) < 0.3)])
    X = np.column_stack([TALL / 10, tied])
    X[1, 6] = 99
    result, is_minority = method(X, k=k), tied.any(axis=1)
    for flags in (outlier_test(result).outliers, result.project(X).outliers):
        assert flags[1] and flags[is_minority].mean() < 0.1
    parts = result.contributions(X[:2])
    assert not parts[0, 6:].any() and parts[1, 6] == np.inf


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_a_row_that_breaks_a_total_has_a_p_value_of_zero():
    X = np.column_stack([TALL, TALL.sum(axis=1) + (np.arange(200) < 3)])
    p_values = outlier_test(pca(X)).p_values
    assert not p_values[:3].any() and (p_values[3:] <= 0.025).mean() < 0.06


@every_method
def test_contributions_add_up_and_name_the_column(method):
    frame = pd.DataFrame(TALL, columns=list("abcdef"))
    result, new = method(frame, k=2), frame[:5] + np.eye(6)[4] * 20
    parts, rows = result.contributions(new[list("fedcba")]), result.project(new)
    along, across = rows.tested_score_distances, rows.tested_orthogonal_distances
    assert_allclose(parts.sum(axis=1), (along / rows.score_cutoff) ** 2 + (across / rows.orthogonal_cutoff) ** 2)
    assert (parts.idxmax(axis=1) == "e").all()


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (lambda: classical_pca(TALL[:5]), "at least 6 rows"),
        (lambda: pca(TALL, estimator=mcd(2 * TALL)), "fits of these rows"),
        (lambda: pca(TALL, estimator=Estimate.from_scatter(TALL, np.zeros(6), np.eye(6))), "our estimators"),
    ],
)
def test_a_fit_that_cannot_be_tested_says_why(result, reason, tmp_path):
    result().save(tmp_path / "fit")
    result = load(tmp_path / "fit")
    with pytest.raises(InputError, match=reason):
        outlier_test(result)
    with pytest.warns(UserWarning, match=f"cut-offs are R's.*{reason}"):
        assert result.project(TALL).score_cutoff == result.score_cutoff


@pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")
def test_predict_tests_fitted_rows_as_such_and_others_as_new():
    X = np.vstack([WIDE, np.full(300, np.nan)])
    X[:2] += np.random.default_rng(3).normal(size=(2, 300))
    model, new = ROBPCA(2).fit(X), 1.1 * factors(100, 300, seed=1)
    assert_array_equal(model.predict(X) < 0, outlier_test(model.result_).outliers | ~model.result_.used)
    assert_array_equal(model.predict(new) < 0, outlier_test(model.result_, new).outliers)
    assert (model.predict(X[:2]) < 0).all()
