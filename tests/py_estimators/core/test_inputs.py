"""What every estimator accepts, refuses and returns."""

import contextlib
import dataclasses
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from py_estimators import DroppedRowsWarning, InputError, mcd, ogk, olive_hawkins, pca, pearson, spearman

X = np.random.default_rng(0).integers(-1000, 1000, (60, 3)).astype(float)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=[f"row {i}" for i in range(60)])
WITH_SCATTER = [pearson, mcd, ogk, olive_hawkins]
every_estimator = pytest.mark.parametrize("estimator", [*WITH_SCATTER, spearman])
with_scatter = pytest.mark.parametrize("estimator", WITH_SCATTER)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@every_estimator
@pytest.mark.parametrize(
    "data",
    [
        X.tolist(),
        X.astype(np.int16),
        X.astype(np.float32),
        X.astype(">f8"),
        X.astype(object),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        read_only(X),
        np.ma.masked_array(X),
        FRAME,
        FRAME.astype({"a": "Int64", "b": "Float32", "c": object}),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        pa.table(FRAME.reset_index(drop=True)),
    ],
)
def test_the_container_does_not_matter(estimator, data):
    np.testing.assert_allclose(estimator(data).correlation, estimator(X).correlation, rtol=0, atol=1e-14)


def with_gaps():
    gaps = X.copy()
    gaps[3, 0], gaps[10, 2] = np.nan, -np.inf
    nullable = FRAME.astype("Int64")
    nullable.iloc[3, 0] = nullable.iloc[10, 2] = pd.NA
    masked = np.ma.masked_array(X.astype(int), ~np.isfinite(gaps))
    return [gaps, masked, list(masked), nullable, nullable.astype(object)]


@with_scatter
@pytest.mark.parametrize("data", with_gaps())
def test_incomplete_rows_are_left_out_and_results_line_up(estimator, data):
    with pytest.warns(DroppedRowsWarning, match="2 of 60 rows") as caught:
        estimate = estimator(data)
    assert caught[0].filename == __file__
    complete = estimator(np.delete(X, [3, 10], axis=0))
    used, distances = np.asarray(estimate.used), np.asarray(estimate.distances)
    assert np.flatnonzero(~used).tolist() == [3, 10]
    np.testing.assert_allclose(distances[used], complete.distances, rtol=1e-12)
    assert np.isnan(distances[~used]).all() and not np.asarray(estimate.outliers)[~used].any()
    if hasattr(complete, "subset"):
        assert estimate.subset.tolist() == np.flatnonzero(used)[complete.subset].tolist()


@every_estimator
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.assign(d="word"), "column 'd' must be numeric"),
        (FRAME.assign(d="1.5"), "column 'd' must be numeric"),
        (FRAME.assign(d=pd.Timestamp("2020-01-01")), "column 'd' must be numeric"),
        (FRAME.assign(d=pd.Categorical([1, 2] * 30)), "column 'd' is categorical"),
        (FRAME.assign(d=np.nan), "column 'd' has no finite value"),
        (X.astype(str), "must be numeric"),
        (X * 1j, "real numbers"),
        (X.reshape(20, 3, 3), r"shape \(20, 3, 3\)"),
        (np.empty((0, 3)), "empty"),
        ([[1, 2], [3]], "differ in length"),
        ([1, 2, 3, 10**400], "too large for double precision"),
        (X.astype(np.int64) + np.array([0, 2**62, 0]), "column 1 has integers too large"),
        (FRAME.assign(d=np.arange(60) - 2**60), "column 'd' has integers too large"),
        (None, "not NoneType"),
        ("data.csv", "not str"),
        (X[:1], "n = 1"),
        (np.broadcast_to(0.0, (10**9, 2)), "limits"),
        (np.broadcast_to(0.0, (10, 10**6)), "limits"),
    ],
)
def test_bad_data_is_refused_by_its_cause(estimator, data, message):
    with pytest.raises(InputError, match=message):
        estimator(data)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *((mcd, {"alpha": alpha}) for alpha in (0.4, 1.1, np.nan, "0.5", True)),
        *((mcd, {"nsamp": nsamp}) for nsamp in (0, 2.5, "all", None, 10**9)),
        *((mcd, {"seed": seed}) for seed in (None, 2**31, 1.5)),
        *((mcd, {"start": rows}) for rows in ([0, 1], [0, 0, 1, 2], [0, 1, 2, 60], 3, [])),
        (mcd, {"subset": [1, 2, 3]}),
        (mcd, {"convention": "0.95"}),
        (mcd, {"correction": "no"}),
        (mcd, {"scale": "qn"}),
        (mcd, {"max_groups": 1}),
        (ogk, {"scale": "sd"}),
        (ogk, {"n_iter": 0}),
        (ogk, {"beta": 1}),
        (olive_hawkins, {"variant": ["fch"]}),
        (olive_hawkins, {"n_steps": -1}),
        *((pca, {"k": k}) for k in (0, 4, 1.0, "many", True)),
        (pca, {"rotation": "quartimax"}),
        (pca, {"estimator": "mcd"}),
    ],
)
def test_a_bad_option_is_refused_by_name(function, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))}"):
        function(X, **options)


def test_large_integers_pass_if_doubles_keep_their_spread():
    nanoseconds = X.astype(np.int64) * 10**9 + 1_700_000_000 * 10**9
    nanoseconds[0, 0] = np.iinfo(np.int64).max
    assert mcd(nanoseconds).subset.tolist() == mcd(nanoseconds / 1e9).subset.tolist()


def test_options_may_be_numpy_scalars():
    estimate = mcd(X, alpha=np.float32(0.75), nsamp=np.float32(5), seed=np.uint8(3), correction=np.False_)
    np.testing.assert_array_equal(estimate.covariance, mcd(X, alpha=0.75, nsamp=5, seed=3, correction=False).covariance)


def test_an_exact_search_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 100,000,000"):
        mcd(np.random.default_rng(0).normal(size=(200, 9)), nsamp="exact")


@with_scatter
def test_labels_are_kept_and_new_rows_are_matched_by_them(estimator):
    estimate = estimator(FRAME)
    assert list(estimate.center.index) == list(estimate.covariance.columns) == ["a", "b", "c"]
    assert estimate.outliers.index.equals(FRAME.index)
    pd.testing.assert_series_equal(estimate.mahalanobis(FRAME[["c", "a", "b"]]), estimate.distances)
    assert estimate.mahalanobis(X[7]) == pytest.approx([estimate.distances["row 7"]])
    with pytest.raises(InputError, match=r"lack the fitted columns \['b'\]"):
        estimate.mahalanobis(FRAME[["a", "c"]])


def test_the_columns_of_an_arrow_table_are_matched_by_name():
    table = pa.table(FRAME.reset_index(drop=True))
    estimate = mcd(table)
    np.testing.assert_array_equal(estimate.mahalanobis(table.select(["c", "a", "b"])), estimate.distances)


@pytest.mark.parametrize(
    "rows", [[1, np.nan, 3], np.ma.masked_array([1, 2, 3], [0, 1, 0]), FRAME.head(1).assign(b=np.nan)]
)
@pytest.mark.parametrize("data", [X, FRAME.assign(c=FRAME["a"])], ids=["regular", "exact fit"])
@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_a_lone_new_row_has_a_distance_unless_it_is_empty(data, rows):
    estimate, result = mcd(data), pca(data, k=2)
    assert not np.isnan(estimate.mahalanobis(rows)).any()
    assert np.isfinite(np.asarray(result.project(rows).scores)).all()
    with pytest.warns(DroppedRowsWarning, match="1 of 1 rows"):
        distances, projection = estimate.mahalanobis([np.nan] * 3), result.project([np.nan] * 3)
    np.testing.assert_array_equal(distances, [np.nan])
    np.testing.assert_array_equal(projection.scores, [[np.nan, np.nan]])


def test_bad_new_rows_are_refused_by_their_cause():
    with pytest.raises(InputError, match="differ in length"):
        mcd(X).mahalanobis([[1, 2, 3], [4]])
    repeated = FRAME.set_axis(["a", "a", "b"], axis=1)
    with pytest.raises(InputError, match="label is repeated"):
        mcd(repeated).mahalanobis(repeated.iloc[:, ::-1])


@pytest.mark.parametrize("estimator", [*WITH_SCATTER, partial(ogk, reweight=False), partial(mcd, reweight=False)])
def test_distances_follow_from_the_centre_and_covariance(estimator):
    estimate = estimator(X)
    centred = X - estimate.center
    expected = np.einsum("ij,ji->i", centred, np.linalg.solve(estimate.covariance, centred.T))
    np.testing.assert_allclose(estimate.distances, expected, rtol=1e-11)
    np.testing.assert_allclose(estimate.mahalanobis(X), expected, rtol=1e-11)
    assert (estimate.outliers == (expected >= estimate.cutoff)).all()


@with_scatter
def test_a_result_is_frozen_and_shares_nothing_with_the_input(estimator):
    data = X.copy()
    estimate = estimator(data)
    assert (data == X).all()
    data[:] = 0
    np.testing.assert_array_equal(estimate.distances, estimator(X).distances)
    with pytest.raises(dataclasses.FrozenInstanceError):
        estimate.center = 0
    with pytest.raises(ValueError, match="read-only"):
        estimate.covariance[0, 0] = 0


@pytest.mark.parametrize("function", [mcd, pca])
@pytest.mark.parametrize("pickled", [False, True])
def test_arithmetic_in_place_on_a_labelled_field_leaves_the_result_alone(function, pickled):
    result = pickle.loads(pickle.dumps(function(FRAME))) if pickled else function(FRAME)
    center = result.center
    with pytest.raises(ValueError, match="read-only"):
        center.iloc[0] = 0.0
    writes_in_place = pd.__version__.startswith("2.")  # pandas 3 gives the Series new values instead
    with pytest.raises(ValueError, match="read-only") if writes_in_place else contextlib.nullcontext():
        center *= 2
    pd.testing.assert_series_equal(result.center, function(FRAME).center)


@pytest.mark.parametrize("function", [*WITH_SCATTER, spearman, pca])
def test_a_result_pickles_and_prints(function):
    result = function(FRAME)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "\nb " in repr(result)


def test_numpys_random_state_is_left_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    mcd(X)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_a_fit_loads_no_heavy_library():
    script = "import sys, py_estimators; py_estimators.mcd([1, 2, 4, 8]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rpy2", "matplotlib", "sklearn", "pandas", "r_bridge", "harness"} & set(loaded)
