import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from py_estimators import (
    DroppedRowsWarning,
    ExactFitWarning,
    FailedFitsWarning,
    InputError,
    RRandom,
    fit_each,
    mcd,
    ogk,
    olive_hawkins,
    outlier_test,
    pca,
    pearson,
    qn,
    set_threads,
)

STACK = np.random.default_rng(0).standard_t(3, size=(12, 30, 3))
FRAME = pd.DataFrame(STACK[:3].reshape(-1, 3), columns=list("xyz")).assign(site=np.repeat([30, 10, 20], [40, 20, 30]))
DAILY = pd.DataFrame(STACK[0], pd.date_range("2024-01-01", periods=30, name="day"), list("xyz"))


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


def test_each_key_keeps_its_own_fit_after_a_failure():
    with pytest.warns(FailedFitsWarning, match="group 10 failed"):
        results = fit_each(ogk, FRAME.drop(range(42, 60)).groupby("site"))
    tests = outlier_test(results, level=0.1)  # which does not warn of it again
    for batch in (results, tests):
        assert (list(batch.groups), list(batch.errors)) == ([10, 20, 30], [0])
        with pytest.raises(InputError, match="group 10 failed"):
            batch.get_group(10)
    assert list(results.center.index) == [20, 30]
    for site in (20, 30):
        expected = ogk(FRAME.loc[FRAME.site == site, list("xyz")])
        np.testing.assert_array_equal(results.center.loc[site], expected.center)
        np.testing.assert_array_equal(results.get_group(site).covariance, expected.covariance)
        pd.testing.assert_series_equal(tests.outliers.loc[site], outlier_test(expected, level=0.1).outliers)


@pytest.mark.parametrize(
    ("rolling", "days"),
    [
        (DAILY.rolling(20), range(20, 31)),
        (DAILY.rolling(20, step=4), [21, 25, 29]),
        (DAILY.rolling(21, center=True), range(11, 21)),
        (DAILY.rolling(20, closed="left"), range(21, 31)),
        (DAILY.rolling(20, min_periods=15), range(15, 31)),
        (DAILY.rolling(20)[["x", "y"]], range(20, 31)),
        (DAILY.rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=20)), range(1, 12)),
        (DAILY.rolling("20D"), range(21, 31)),
        (DAILY.rolling("20D", min_periods=15), range(15, 31)),
        (DAILY.rolling("21D", center=True), range(12, 20)),
        (DAILY.expanding(25), range(25, 31)),
    ],
)
def test_full_windows_are_keyed_as_a_rolling_mean_is(rolling, days):
    centers = fit_each(pearson, rolling).center
    assert list(centers.index.day) == list(days)
    pd.testing.assert_frame_equal(centers, rolling.mean().loc[centers.index], check_freq=False)


def test_windows_on_a_column_and_of_a_series():
    results = fit_each(mcd, DAILY.reset_index().rolling(20, on="day"))
    np.testing.assert_array_equal(results.get_group("2024-01-25").center, mcd(DAILY[5:25]).center)
    assert fit_each(qn, DAILY.x.rolling(20)).get_group("2024-01-25") == qn(DAILY.x[5:25])
    with pytest.raises(InputError, match="11 tables have the key"):
        results.get_group("2024-01")


def test_polars_groups_are_those_of_pandas():
    frame, expected = pl.from_pandas(FRAME), fit_each(ogk, FRAME.groupby("site"))
    pd.testing.assert_frame_equal(fit_each(ogk, frame.group_by("site")).center, expected.center)
    assert list(fit_each(ogk, frame.group_by("site", maintain_order=True)).groups) == [30, 10, 20]
    centers = fit_each(pearson, frame.group_by("site", pl.col("x") > 0)).center
    np.testing.assert_allclose(centers, FRAME.groupby(["site", (FRAME.x > 0).to_numpy()]).mean())


@pytest.mark.parametrize("library", ["__main__", "xarray"])
def test_another_librarys_groupby_is_not_taken_for_that_of_polars(library):
    tables = type("GroupBy", (dict,), {"__module__": library})(first=STACK[0], second=STACK[1])
    assert list(fit_each(pearson, tables).groups) == ["first", "second"]


def test_a_missing_polars_key_is_a_group():
    frame = pl.from_pandas(FRAME.assign(site=FRAME.site.map({30: "b", 20: "a"})))
    assert [len(fit.used) for fit in fit_each(ogk, frame.group_by("site"))] == [30, 40, 20]


def test_a_batch_gives_one_warning_of_each_kind():
    stack = STACK.copy()
    stack[2:, 0, 0], stack[5:7, :, 2] = np.nan, 1
    with pytest.warns(UserWarning) as given:
        results = fit_each(mcd, stack)
    assert [(each.category, each.filename) for each in given] == [
        (DroppedRowsWarning, __file__),
        (ExactFitWarning, __file__),
    ]
    assert str(given[0].message).startswith("10 of 12 fits warned. First, table 2: left out 1 of 30")
    assert [len(results.warnings.get(position, [])) for position in (0, 2, 5)] == [0, 1, 2]
    with pytest.warns(DroppedRowsWarning):
        mcd(stack[2])


def test_a_batch_is_tested_on_new_rows():
    results = fit_each(pearson, STACK[:3])
    expected = [outlier_test(fit, STACK[5]).p_values for fit in results]
    np.testing.assert_array_equal(outlier_test(results, STACK[5]).p_values, expected)


def test_a_batch_has_no_save():
    with pytest.raises(AttributeError, match=r"results\[i\].save"):
        fit_each(ogk, STACK).save("batch")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_each(mcd, STACK, alpha=2), "alpha must be"),
        (lambda: fit_each(mcd, STACK[0]), r"not one of shape \(30, 3\)"),
        (lambda: fit_each(mcd, FRAME), "a groupby"),
        (lambda: fit_each(mcd, DAILY.rolling(31)), "none of the windows is full"),
        (lambda: fit_each(mcd, DAILY.rolling(20, win_type="triang")), "unweighted"),
        (lambda: fit_each(mcd, DAILY.ewm(3)), "unweighted"),
        (lambda: fit_each(mcd, DAILY.resample("W")), "a groupby"),
        (lambda: fit_each(mcd, FRAME.groupby("site").rolling(20)), "of one pandas table"),
        (lambda: outlier_test(fit_each(ogk, STACK), level=2), "level must be"),
        (lambda: fit_each(mcd, []), "no tables"),
        (lambda: fit_each("mcd", STACK), "must be a function"),
        (lambda: fit_each(mcd, [STACK[0], STACK[1, :20]]).distances, "differs in shape"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
