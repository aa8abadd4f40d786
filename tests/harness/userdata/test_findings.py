import shlex
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from harness.reporting.results import load_results
from harness.userdata import compare
from py_estimators import mcd, outlier_test


def table(n=120):
    values = np.random.default_rng(3).normal(size=(n, 3))
    return pd.DataFrame(values, columns=["mass", "length", "width"], index=[f"bird {at}" for at in range(n)])


def markdown(comparison, folder):
    comparison.write(folder)
    return (folder / "report.md").read_text()


def test_every_outlier_is_named_with_its_p_value_and_its_columns(tmp_path):
    frame = table()
    frame.iloc[:17, 1] -= 12
    comparison = compare(frame, python_only=True, seeds=3)
    rows = [row for row in comparison.results["outliers"]["rows"] if row["finding"] == "outlier"]
    assert {row["label"] for row in rows} == set(frame.index[:17])
    assert {(row["columns"][0]["column"], row["columns"][0]["is_high"], row["seeds"]) for row in rows} == {
        ("length", False, 3)
    }
    assert all("MCD" in row["flagged_by"] and "OGK" in row["flagged_by"] for row in rows)
    np.testing.assert_allclose(comparison.rows["mcd_p_value_python"], outlier_test(mcd(frame)).p_values)
    opening = markdown(comparison, tmp_path).split("## Outliers")[0]
    assert "17 of 120 rows" in opening and all(f"bird {at}" in opening for at in range(17))


def test_clean_data_have_flags_but_no_outliers():
    outliers = compare(table(30), "mcd", python_only=True, seeds=0).results["outliers"]
    assert outliers["flagged_by_all"] > 0 == outliers["test"]["outliers"]


def test_an_exact_fit_is_shown_with_its_columns(tmp_path):
    frame = table().assign(total=lambda each: each["mass"] + each["width"])
    frame.iloc[0, 3] += 1
    comparison = compare(frame, "mcd", python_only=True, seeds=0)
    opening, rest = markdown(comparison, tmp_path).split("## Outliers")
    for text in (opening, repr(comparison)):
        note = text[text.index("Exact fit") :].splitlines()[0]
        assert [name in note for name in frame.columns] == [True, False, True, True]
    assert "| bird 0 | **outlier** | off the hyperplane in" in rest


def test_raw_ogk_on_wide_data_poses_no_findings(tmp_path):
    X = np.random.default_rng(1).normal(size=(15, 20))
    comparison = compare(X, "ogk", options={"reweight": False}, python_only=True)
    assert comparison.results["outliers"] is None and "ogk_flagged_python" not in comparison.rows
    assert "say nothing of outliers" in markdown(comparison, tmp_path)


def test_wide_data_choose_their_estimators_and_need_no_square_matrix(tmp_path):
    X = np.random.default_rng(1).normal(size=(30, 8000))
    X[:2] += 3
    compare(X[:, :40], python_only=True, seeds=0).write(tmp_path)  # compiles and imports
    tracemalloc.start()
    comparison = compare(X, python_only=True, seeds=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert set(comparison.verdicts) == {"robpca", "mrcd"}
    assert {row["place"] for row in comparison.results["outliers"]["rows"][:2]} == set(comparison.rows["row"][:2])
    assert peak < 8 * 8000**2 / 4


def test_a_clear_refusal_leaves_the_other_verdicts_standing(robconform, tmp_path):
    # Olive-Hawkins needs 2p + 1 rows, and the others p + 2.
    pd.DataFrame(np.random.default_rng(0).normal(size=(10, 5)), columns=list("abcde")).to_csv(
        tmp_path / "tied.csv", index=False
    )
    done = robconform("compare", "tied.csv", "--seeds=0", cwd=tmp_path)
    comparison = compare(tmp_path / "tied.csv", seeds=0)
    opening = (tmp_path / "robconform-compare/report.md").read_text().split("\n## ")[0]
    assert (done.returncode == 0) is comparison.conforms is ("**Conforms" in opening) is ("Conforms" in done.stdout)
    assert "Not compared: Olive-Hawkins." in opening and "candidate failed" not in done.stdout


@pytest.mark.parametrize("options", [["alpha=0.75", "k=2"], ["pca.estimator=ogk", "ogk.scale=mad"]])
def test_each_case_has_a_command_that_replays_it_alone(robconform, tmp_path, options):
    table(50).to_csv(tmp_path / "birds.csv")
    given = [f"--option={option}" for option in options]
    robconform("compare", "birds.csv", "--estimator", "ogk,pca", *given, "--python-only", "--seed=4", cwd=tmp_path)
    case = load_results(tmp_path / "robconform-compare")["cases"][1]
    robconform(*shlex.split(case["replay"])[1:], cwd=tmp_path)
    assert load_results(tmp_path / "robconform-replay")["cases"] == [case]
