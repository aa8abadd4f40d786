import json

import numpy as np
import pandas as pd
import pytest

from harness.model.errors import UsageError
from harness.study import simulate
from harness.study.spec import load_study


def scenario(**keys):
    return {"scenarios": [{"name": "a", **keys}]}


def estimator(**keys):
    return {"estimators": [keys]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"replicats": 3}, "replicats: unknown key; did you mean 'replicates'?"),
        ({"replicates": 0}, "replicates: must be greater than or equal to 1"),
        ({"replicates": 10**9}, "replicates: must be less than"),
        ({"seed": "1"}, "seed: must be a valid integer"),
        ({"k": 5}, "k: 5 components are more than the 4 variables"),
        ({"k": 1.5}, "k: must be a whole number"),
        ({"k": True}, "k: must be a whole number"),
        ({"sample_sizes": [30, 30]}, "sample_sizes: the size 30 is used 2 times"),
        ({"sample_sizes": [4]}, "estimators[2] (mcd, with sample_sizes from 4)"),
        ({"format_version": 2}, "format version 2"),
        ({"correlation": [[1, 0], [0, 1]]}, "correlation: must be a table of keys"),
        (estimator(method=np.cov), "must give a 4×4 covariance"),
        ({"correlation": {}}, "correlation: give exactly one"),
        ({"correlation": {"block": []}}, "correlation.block: unknown key; did you mean 'blocks'?"),
        ({"correlation": {"matrix": [[1, 0.5], [0.4, 1]]}}, "matrix is not symmetric: row 1, column 2"),
        ({"correlation": {"matrix": [[1, 0.5], [0.5]]}}, "matrix is not square"),
        ({"correlation": {"matrix": [[2, 0.5], [0.5, 1]]}}, "diagonal must be all 1"),
        (
            {"correlation": {"blocks": [[[1]], [[1, 0.9, -0.8], [0.9, 1, 0.75], [-0.8, 0.75, 1]]]}},
            "blocks[2] is not positive definite (smallest eigenvalue -0.635)",
        ),
        (scenario(kind="scale", share=1.2, scale=3), "scenarios[1].share: must be less than or equal to 1, not 1.2"),
        (scenario(kind="scale", share=float("nan"), scale=3), "scenarios[1].share"),
        (scenario(kind="scale", shar=0.1, scale=3), "scenarios[1].shar: unknown key; did you mean 'share'?"),
        (scenario(kind="normal", seed=3), "scenarios[1].seed: belongs at the top"),
        (scenario(kind="gauss"), "scenarios[1].kind: 'gauss' is not one of"),
        (scenario(), "scenarios[1].kind: this key is required"),
        (scenario(kind="shift", share=0.1, location=[1]), "scenarios[1].location: needs 4 numbers"),
        (scenario(kind="normal", name="../up"), "scenarios[1].name: '../up' may hold only"),
        (estimator(method="MCD"), "estimators[1].method: unknown method; did you mean 'mcd'?"),
        (estimator(method="varimax"), "estimators[1].method: unknown method"),
        (estimator(method="mcd", alfa=0.6), "estimators[1].alfa: unknown key; did you mean 'alpha'?"),
        (estimator(method="mcd", seed=3), "estimators[1].seed: unknown key"),
        (estimator(method="mcd", alpha=0.2), "alpha"),
        (estimator(method="ogk", scale=[["mad"]]), "scale"),
        ({"estimators": [{"method": "mcd"}, {"method": "mcd", "alpha": 0.6}]}, "the name 'mcd' is used 2 times"),
    ],
)
def test_a_bad_study_is_refused_by_key_before_any_work(small, tmp_path, changes, message):
    with pytest.raises(UsageError) as refusal:
        simulate(small | changes, out=tmp_path / "out")
    assert message in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_a_file_saved_on_windows_is_the_same_study(small_file, tmp_path):
    (tmp_path / "s.toml").write_text(small_file.read_text(), "utf-8-sig", newline="\r\n")
    assert load_study(tmp_path / "s.toml") == load_study(small_file)


@pytest.mark.parametrize("content", [b"seed = ", b"\xff\xfes\0"])
def test_what_is_not_toml_is_refused(tmp_path, content):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(UsageError, match="not valid TOML"):
        load_study(tmp_path / "s.toml")


def test_wording_and_replicates_are_no_part_of_the_identity(small):
    before = load_study(small).identity()
    small["scenarios"][0]["label"] = small["estimators"][0]["label"] = small["title"] = "Other words"
    assert load_study(small, replicates=99).identity() == before
    small["estimators"][1]["alpha"] = 0.6
    assert load_study(small).identity() != before


@pytest.mark.parametrize("table", [np.array, pd.DataFrame])
def test_a_study_may_hold_computed_values(small, table):
    rounded = table([[1, 0.3], [0.1 + 0.2, 1 - 1e-16]])
    computed = {"correlation": {"matrix": rounded}, "sample_sizes": (np.int64(30),), "k": np.int64(1)}
    study = load_study(small | computed | estimator(method="ogk", n_iter=np.int64(1)), replicates=np.int64(2))
    assert study.correlation.full().tolist() == [[1, 0.1 + 0.2], [0.1 + 0.2, 1]]
    assert json.dumps([study.sample_sizes, study.estimators[0].options]) == '[[30], {"n_iter": 1}]'
