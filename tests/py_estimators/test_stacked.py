"""A stack of tables must give the very bits of single fits, which the cases of `validate` hold to R's answers."""

import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

from py_estimators import InputError, bootstrap_loadings, fit_each, load, mcd, ogk, olive_hawkins, pca
from py_estimators.covariance.stacked import StackedFits

STACKED = [
    partial(mcd, nsamp=40),
    partial(mcd, nsamp=40, alpha=0.75, seed=5, convention="robustbase-0.95"),
    partial(mcd, nsamp=40, reweight=False, correction=False),
    partial(mcd, alpha=1),
    partial(ogk),
    partial(ogk, scale="mad", n_iter=3, beta=0.99),
    *(partial(olive_hawkins, variant=variant) for variant in ("rfch", "fch", "rmvn", "mba", "rmba")),
    partial(olive_hawkins, n_steps=0),
]
NOT_STACKED = [
    partial(mcd, nsamp="deterministic"),
    partial(mcd, nsamp=10, converge=True),
    partial(mcd, nsamp=10, group_size=15),
    partial(mcd, start=range(9)),
    partial(ogk, scale="qn"),
    partial(ogk, pairwise="quadrant"),
    partial(ogk, reweight=False),
]


def name_of(estimator):
    return "-".join(map(str, [estimator.func.__name__, *estimator.keywords.values()]))


def mixed_tables(n, p):
    """Sixteen that are plain or have outliers, and then one with each thing that takes a fit off its usual path."""
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(30, n, p)) * 10.0 ** rng.integers(-2, 3, (30, 1, p))
    scale, some = X.std(axis=1), n // 5
    X[4:8] /= rng.chisquare(3, (4, n, 1))
    X[8:12, :some] += 12 * scale[8:12, None]
    X[12:16, :some] += 50 * scale[12:16, None]
    X[12:16, -some:, 0] -= 50 * scale[12:16, :1]
    X[16, :, 0] = np.arange(n) % 4 == 0
    X[17, :, 0] = X[17, :, 1:].sum(axis=1)
    X[18, 2, 1] = np.nan
    X[19, : n // 3] = X[19, : n // 3] / 100 + 30 * scale[19]
    X[20] = np.round(X[20] / scale[20] * 2)
    X[21] *= 1e200
    X[22] *= 1e-200
    X[23] = 1.0
    X[24, :, 0] = X[24, :, 1] * (1 + 1e-8 * rng.normal(size=n))
    X[25, :3] = 1e300
    X[26, : n // 2 + 2] = X[26, 0]
    X[27, :, 0] = np.round(X[27, :, 1] / scale[27, 1], 1) + 1e-3 * rng.normal(size=n).round(1)
    X[28, : int(0.46 * n)] += 9 * scale[28]
    X[29, 0, 0] = np.inf
    return X


def outcome_of(fit):
    """Every field with its type and its bits, or the error."""
    try:
        return plain(fit().__getstate__())
    except InputError as error:
        return str(error.__cause__ or error)


def plain(value):
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if isinstance(value, pd.Index):
        return value.tolist()
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if hasattr(value, "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    return isinstance(value, float), value


def assert_as_single_fits(estimator, tables):
    with warnings.catch_warnings(action="ignore"):
        batch = fit_each(estimator, tables)
        for position, table in enumerate(tables):
            own = outcome_of(partial(batch.__getitem__, position))
            assert own == outcome_of(partial(estimator, table)), position
    return batch


@pytest.mark.parametrize("as_r", [False, True])
@pytest.mark.parametrize("shape", [(13, 2), (40, 3), (101, 9)])
@pytest.mark.parametrize("estimator", STACKED, ids=name_of)
def test_every_field_is_that_of_the_single_fit(estimator, shape, as_r):
    estimator, tables = partial(estimator, as_r=as_r), mixed_tables(*shape)
    assert_as_single_fits(estimator, tables)
    assert len(StackedFits(estimator, tables).left) < 22


@pytest.mark.parametrize("estimator", NOT_STACKED, ids=name_of)
def test_other_options_take_the_ordinary_path(estimator):
    assert_as_single_fits(estimator, mixed_tables(40, 3))


@pytest.mark.parametrize("shape", [(4, 2), (5, 3), (7, 3), (11, 5), (30, 1), (3, 3), (600, 2), (60, 25)])
@pytest.mark.parametrize("estimator", [partial(mcd, nsamp=20), partial(ogk), partial(olive_hawkins)], ids=name_of)
def test_the_least_and_the_greatest_shapes(estimator, shape):
    tables = [*np.random.default_rng(1).normal(size=(16, *shape)), np.random.default_rng(1).normal(size=(20, 2))]
    assert_as_single_fits(estimator, tables)


@pytest.mark.parametrize("estimator", [mcd, ogk, olive_hawkins])
def test_a_masking_group_is_set_aside_in_a_stack_too(estimator):
    X = np.random.default_rng(2).normal(size=(16, 100, 5))
    X[::2, :35] = X[::2, :35] / 100 + np.array([4, -4, 4, -4, 4])
    batch = assert_as_single_fits(estimator, X)
    assert batch.outliers[::2, :35].all()
    assert np.abs(batch.center).max() < 0.7


def test_outliers_that_the_fit_rejects_keep_a_table_in_its_stack():
    assert StackedFits(mcd, mixed_tables(101, 3)[:16]).left == []


@pytest.mark.filterwarnings("ignore")
def test_a_field_of_the_batch_joins_stacked_single_and_failed_fits():
    batch = fit_each(mcd, mixed_tables(40, 3), nsamp=40)
    read = {name: getattr(batch, name) for name in ("covariance", "outliers", "objective", "weights", "cutoff", "h")}
    assert batch.errors
    for name, values in read.items():
        fitted = [getattr(batch[position], name) for position in np.flatnonzero(~batch.failed)]
        np.testing.assert_array_equal(values[~batch.failed], fitted)
        assert np.ma.masked_invalid(values[batch.failed]).mask.all()


def test_frames_of_several_shapes_keep_their_labels():
    rng = np.random.default_rng(3)
    frames = [
        pd.DataFrame(rng.integers(999, size=(n, 2)), range(i, i + n), ["a", i]) for i in range(16) for n in (20, 21)
    ]
    frames[4] = frames[4].astype(str)
    assert_as_single_fits(ogk, frames)
    assert StackedFits(ogk, frames).left == [4]


def test_a_result_outlives_its_table_and_can_be_stored(tmp_path):
    X = mixed_tables(40, 3)[:16]
    single, batch = mcd(X[3]), fit_each(mcd, X)
    X[:] = 0
    pickle.loads(pickle.dumps(batch))[3].save(tmp_path / "fit.npz")
    assert outcome_of(lambda: load(tmp_path / "fit.npz")) == outcome_of(lambda: single)


def test_the_bootstrap_is_that_of_single_fits(monkeypatch):
    X = mixed_tables(60, 3)[0]
    stacked = bootstrap_loadings(pca(X, estimator=ogk, k=2), X, n_resamples=40)
    monkeypatch.setattr("py_estimators.covariance.stacked.FEWEST_TABLES", 99)
    np.testing.assert_array_equal(
        bootstrap_loadings(pca(X, estimator=ogk, k=2), X, n_resamples=40).lower, stacked.lower
    )
