import dataclasses
import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import py_estimators
from py_estimators import InputError, RRandom, load, mcd, mrcd, ogk, outlier_test, pearson

X = np.random.default_rng(0).standard_t(3, size=(40, 3))
FRAME = pd.DataFrame(X, columns=list("abc"), index=[f"row {row}" for row in range(40)])
COVARIANCES = "mcd ogk olive_hawkins pearson spearman mrcd s_estimate mm_estimate mve cov_rob"
COMPONENTS = "pca robpca spherical_pca pursuit_pca classical_pca"
SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.zip"


def assert_same(loaded, saved):
    if dataclasses.is_dataclass(saved):
        assert type(loaded) is type(saved)
        for field in dataclasses.fields(saved):
            assert_same(getattr(loaded, field.name), getattr(saved, field.name))
    elif isinstance(saved, pd.Series | pd.DataFrame | pd.Index):
        assert loaded.equals(saved)
    elif isinstance(saved, tuple):
        for pair in zip(loaded, saved, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(loaded, saved)


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["result.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"result.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", [*COVARIANCES.split(), *COMPONENTS.split()])
@pytest.mark.parametrize("data", [X, FRAME], ids=["array", "frame"])
def test_every_field_comes_back(name, data, path):
    fit = getattr(py_estimators, name)(data)
    fit.save(path)
    assert_same(load(path), fit)


def test_a_loaded_fit_gives_the_same_test(path):
    fit = mcd(FRAME, alpha=0.75, seed=RRandom(4))
    fit.save(path)
    assert_same(outlier_test(load(path), 2 * FRAME), outlier_test(fit, 2 * FRAME))


def test_a_wide_fit_is_saved_without_its_matrices(path):
    wide = np.random.default_rng(1).normal(size=(10, 1000))
    fit = mrcd(wide)
    assert "p = 1000" in fit._repr_html_()
    fit.save(path)
    assert path.stat().st_size < 2 * wide.nbytes
    np.testing.assert_array_equal(load(path).covariance, fit.covariance)


@pytest.mark.parametrize("name", ["mcd-exact-fit", "mm", "mrcd-wide", "pca", "robpca", "s"])
def test_files_of_format_1_still_score_rows_as_they_did(name):
    """Never write these files again: they stand for those that users have."""
    fit, rows = load(SAVED / f"{name}.zip"), pd.read_csv(SAVED / "rows.csv", index_col=0)
    assert list(fit.columns) == list(rows.columns[: len(fit.columns)])
    rows = rows.loc[fit.index]
    if "pca" in name:
        pd.testing.assert_frame_equal(fit.project(rows).scores, fit.scores)
    else:
        pd.testing.assert_series_equal(fit.mahalanobis(rows), fit.distances)
        assert fit.covariance.shape == (len(fit.columns),) * 2
    assert fit.method in repr(fit)


@pytest.mark.filterwarnings("ignore::py_estimators.core.errors.ExactFitWarning")
def test_a_loaded_exact_fit_scores_rows_on_and_off_its_hyperplane(path):
    data = np.column_stack([X, X.sum(axis=1) + (np.arange(40) == 0)])
    fit = mcd(data)
    fit.save(path)
    assert_same(load(path), fit)
    np.testing.assert_array_equal(load(path).mahalanobis(data), fit.mahalanobis(data))


@pytest.mark.parametrize(
    "labels",
    [
        pd.RangeIndex(3, name="number"),
        pd.Index([0, "total", ("a", 1.5)], tupleize_cols=False),
        pd.Index([0.5, np.nan, np.inf]),
        pd.Index([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        pd.date_range("2020-03-28", periods=3, tz="Europe/Brussels"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["高", "低", "中"]),
        pd.CategoricalIndex(pd.cut([1, 5, 9], [0, 2, 6])),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", 7]),
    ],
    ids=lambda labels: labels.inferred_type,
)
def test_labels_come_back(labels, path):
    pearson(pd.DataFrame(X, columns=labels)).save(path)
    loaded = load(path).columns
    assert loaded.equals(labels)
    assert (loaded.dtype, loaded.names) == (labels.dtype, labels.names)


def test_a_failed_save_leaves_the_earlier_file(path):
    mcd(X).save(path)
    with pytest.raises(InputError, match="convert it to text"):
        ogk(pd.DataFrame(X, columns=["a", 1, object()])).save(path)
    assert list(path.parent.iterdir()) == [path]
    assert load(path).estimator == "mcd"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=9, version="9.1"), "robconform 9.1.*format 9: upgrade"),
        (lambda manifest: manifest["result"].update(type="Path"), "does not know its kind of Path"),
        (lambda manifest: manifest["result"]["items"].update(novelty=1), "upgrade"),
        (lambda manifest: manifest.clear(), "not a saved result"),
    ],
)
def test_a_file_from_elsewhere_is_refused(change, message, path):
    mcd(X).save(path)
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_damaged_file_is_refused(path):
    fit = mcd(X)
    fit.save(path)
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(fit.center.tobytes(), bytes(24))):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load(path)


def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused_unread(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("result.json", b" " * 10_000_000)
    with pytest.raises(InputError, match="unpacks to over"):
        load(path)


@pytest.mark.parametrize("place", [("center",), ("metric", "items", "unit")])
def test_an_array_of_another_size_is_refused(place, path):
    def change(manifest):
        items = record = manifest["result"]["items"]
        for key in place:
            record = record[key]
        record["member"] = items["distances"]["member"]

    mcd(X).save(path)
    rewrite(path, change)
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_an_exact_fit_of_r_keeps_its_objective_of_minus_infinity(path):
    with pytest.warns(py_estimators.ExactFitWarning):
        mcd(np.column_stack([X, X.sum(axis=1)]), as_r=True).save(path)
    assert load(path).objective == -np.inf
