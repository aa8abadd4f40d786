import pickle

import numpy as np
import pandas as pd
import pytest

from py_estimators import (
    FailedFitsWarning,
    InputError,
    RRandom,
    fit_each,
    mcd,
    ogk,
    olive_hawkins,
    pca,
    qn,
    set_threads,
)

STACK = np.random.default_rng(0).standard_t(3, size=(12, 30, 3))
FRAME = pd.DataFrame(STACK[:3].reshape(-1, 3), columns=list("xyz")).assign(site=np.repeat([30, 10, 20], [40, 20, 30]))


@pytest.fixture(autouse=True)
def three_threads():
    set_threads(3)
    yield
    set_threads(None)


@pytest.mark.parametrize(("estimator", "options"), [(mcd, {"seed": 7, "nsamp": 5}), (ogk, {}), (olive_hawkins, {})])
def test_each_fit_is_the_single_calls(estimator, options):
    results, single = fit_each(estimator, STACK, **options), [estimator(table, **options) for table in STACK]
    np.testing.assert_array_equal(results.covariance, [fit.covariance for fit in single])
    np.testing.assert_array_equal(results.outliers, [fit.outliers for fit in single])
    np.testing.assert_array_equal(results[-1].distances, single[-1].distances)
    assert results.method == [single[0].method] * 12


def test_a_stream_runs_on_as_in_a_loop():
    stream = RRandom(3)
    expected = [mcd(table, seed=stream, nsamp=2).subset for table in STACK]
    np.testing.assert_array_equal(fit_each(mcd, STACK, seed=RRandom(3), nsamp=2).subset, expected)


def test_any_function_of_a_table_will_do():
    assert fit_each(pca, iter(STACK), estimator=ogk, k=2).loadings.shape == (12, 3, 2)
    assert list(fit_each(qn, list(STACK[:, :, 0]))) == [qn(column) for column in STACK[:, :, 0]]


@pytest.mark.parametrize(
    "grouped", [FRAME.groupby("site"), FRAME.groupby(["site"], as_index=False), FRAME.groupby("site")[list("xyz")]]
)
def test_groups_are_fitted_without_their_key(grouped):
    results, expected = fit_each(ogk, grouped), ogk(FRAME.loc[FRAME.site == 20, list("xyz")])
    assert list(results.groups) == [10, 20, 30]
    pd.testing.assert_frame_equal(results.get_group(20).covariance, expected.covariance)
    pd.testing.assert_frame_equal(results.covariance.loc[20], expected.covariance)
    pd.testing.assert_series_equal(results.center.loc[20], expected.center, check_names=False)
    pd.testing.assert_series_equal(results.distances.loc[20], expected.distances)


def test_groups_of_several_keys_and_of_one_column():
    results = fit_each(ogk, FRAME.assign(odd=FRAME.index % 2).groupby(["site", "odd"]))
    assert results.center.index.names == ["site", "odd"]
    assert results.covariance.loc[(30, 1)].shape == (3, 3)
    assert fit_each(qn, FRAME.groupby("site").x).get_group(10) == qn(FRAME.x[FRAME.site == 10])


def test_frames_are_joined_by_label_whatever_the_order_of_their_columns():
    centers = fit_each(ogk, [FRAME[["x", "y"]], FRAME[["y", "x"]]]).center
    np.testing.assert_allclose(centers.loc[0], centers.loc[1])


def test_a_failed_fit_loses_no_other():
    with pytest.warns(FailedFitsWarning, match="1 of 3 fits failed.*group 'b'.*at least 5 rows"):
        results = fit_each(mcd, {"a": STACK[0], "b": STACK[1, :3], "c": STACK[2]})
    results = pickle.loads(pickle.dumps(results))
    assert results.failed.tolist() == [False, True, False]
    assert np.isnan(results.center[1]).all()
    assert results.outliers.mask[1].all()
    np.testing.assert_array_equal(results.center[2], mcd(STACK[2]).center)
    with pytest.raises(InputError, match="group 'b' failed"):
        results[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_each(mcd, STACK, alpha=2), "alpha must be"),
        (lambda: fit_each(mcd, STACK[0]), r"not one of shape \(30, 3\)"),
        (lambda: fit_each(mcd, FRAME), "a groupby"),
        (lambda: fit_each(mcd, []), "no tables"),
        (lambda: fit_each("mcd", STACK), "must be a function"),
        (lambda: fit_each(mcd, [STACK[0], STACK[1, :20]]).distances, "differs in shape"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
