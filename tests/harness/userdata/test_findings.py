import shlex
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness.model.errors import UsageError
from harness.readers.table import read_table
from harness.reporting.folder import render_reports
from harness.reporting.results import load_results
from harness.userdata import compare
from harness.userdata.groups import notes_on_groups
from harness.userdata.plan import usual_estimators
from harness.userdata.report import build_report
from harness.userdata.responsible import band_of
from py_estimators import InputError, find_outliers, mcd


def table(n=120):
    values = np.random.default_rng(3).normal(size=(n, 3))
    return pd.DataFrame(values, columns=["mass", "length", "width"], index=[f"bird {at}" for at in range(n)])


def markdown(comparison, folder):
    comparison.write(folder)
    return (folder / "report.md").read_text()


def quickly(data, **keywords):
    return compare(data, "ogk", python_only=True, **keywords)


def flagged(comparison, column="outlier"):
    return np.flatnonzero(comparison.outliers[column].fillna(False)).tolist()


def two_species():
    frame = table(100).assign(species=["a"] * 60 + ["b"] * 40, site=["north", "south"] * 50)
    frame.iloc[60:, :3] += 8
    return frame


def test_every_outlier_is_named_with_its_p_value_and_its_columns(tmp_path):
    frame = table()
    frame.iloc[:17, 1] -= 12
    comparison = compare(frame, python_only=True, seeds=3)
    rows = [row for row in comparison.results["outliers"]["rows"] if row["finding"] == "group"]
    assert {row["label"] for row in rows} == set(frame.index[:17])
    assert {(row["columns"][0]["column"], row["columns"][0]["is_high"], row["seeds"]) for row in rows} == {
        ("length", False, 3)
    }
    assert all("MCD" in row["flagged_by"] and "OGK" in row["flagged_by"] for row in rows)
    np.testing.assert_allclose(comparison.outliers["p_value"], find_outliers(frame).p_values)
    opening = markdown(comparison, tmp_path).split("## Outliers")[0]
    assert "17 of 120 rows" in opening and all(f"bird {at}" in opening for at in range(17))


def test_clean_data_have_flags_but_no_outliers():
    outliers = compare(table(30), "mcd", python_only=True, seeds=0).results["outliers"]
    assert outliers["flagged_by_all"] > 0 == outliers["test"]["outliers"]


def test_skewed_columns_are_named_and_give_no_outliers_while_the_fits_stay_as_given():
    frame = np.exp(table(200))
    comparison = compare(frame, "mcd", python_only=True, seeds=0)
    assert flagged(comparison) == [] and "The furthest rows are bird" in repr(comparison)
    assert all(name in repr(comparison).partition("Transformed")[2] for name in frame.columns)
    np.testing.assert_array_equal(comparison.rows["mcd_flagged_python"], mcd(frame).outliers)


def test_ratings_give_no_outliers():
    ratings = np.random.default_rng(0).choice([1, 2, 3, 4, 5], p=[0.03, 0.07, 0.2, 0.5, 0.2], size=(200, 6))
    assert flagged(quickly(ratings)) == []


def test_incomplete_rows_are_tested_but_not_fitted(tmp_path):
    frame = table(100)
    frame.iloc[1::2, 2] = np.nan
    frame.iloc[[1, 4], 0] = 12, -12
    comparison = quickly(frame)
    assert flagged(comparison) == [1, 4] and len(comparison.rows) == 50
    flagged_by = {row["label"]: row["flagged_by"] for row in comparison.results["outliers"]["rows"][:2]}
    assert flagged_by == {"bird 1": [], "bird 4": ["OGK"]}
    text = markdown(comparison, tmp_path)
    assert "2 of 100 rows" in text and "incomplete, so not fitted" in text and "width (50)" in text


@pytest.mark.parametrize("complete", [0, 1])
def test_outliers_are_found_without_enough_complete_rows_but_nothing_conforms(complete, tmp_path):
    X = np.random.default_rng(0).normal(size=(150, 6))
    X[7] += 9
    X[np.arange(complete, 150), np.arange(complete, 150) % 6] = np.nan
    comparison = compare(X)
    assert flagged(comparison) == [7] and "Not confirmed" in markdown(comparison, tmp_path)


def test_a_separate_group_is_told_by_its_species_and_by_is_advised():
    comparison = quickly(two_species())
    assert flagged(comparison, "separate_group") == list(range(60, 100)) and flagged(comparison) == []
    assert "exactly the rows of species 'b'" in repr(comparison) and "`--by species`" in repr(comparison)
    assert "site" not in repr(comparison)


def test_a_group_that_only_nearly_coincides_is_not_said_to_be_exact():
    note = next(notes_on_groups(read_table(two_species()), (np.arange(100) >= 59) & (np.arange(100) < 98)))
    assert note == "The separate group is nearly the rows of species 'b': it has 38 of those 40 rows, and 1 other."


def test_by_is_advised_for_groups_that_overlap_but_not_for_names_or_for_chance():
    frame = table(120).assign(name=[f"n{at}" for at in range(120)], site=["north", "south"] * 60)
    nobody, first_five = np.zeros(120, bool), np.arange(120) < 5
    assert list(notes_on_groups(read_table(frame), first_five)) == []
    frame.iloc[::2, 0] += 3
    assert "`--by site`" in " ".join(notes_on_groups(read_table(frame), nobody))


def test_by_finds_a_row_that_is_ordinary_in_another_group(robconform, tmp_path):
    frame = two_species().assign(species=[1] * 60 + [2] * 37 + [3, 3, None])
    frame.iloc[5, :3] += 8
    frame.astype({"species": "Int64"}).to_csv(tmp_path / "birds.csv")
    done = robconform("compare", "birds.csv", "--by=Species", "--estimator=ogk", "--python-only", cwd=tmp_path)
    for words in ("1 of 97 rows, each judged within its species: bird 5.", "species is '3'", "1 row without a group"):
        assert words in done.stdout
    rows = pd.read_csv(tmp_path / "robconform-compare/outliers.csv")
    assert rows["p_value"].isna().tolist() == rows["outlier"].isna().tolist() == [False] * 97 + [True] * 3
    np.testing.assert_allclose(rows["p_value"][:60], find_outliers(frame.iloc[:60, :3]).p_values)
    assert len(pd.read_csv(tmp_path / "robconform-compare/rows.csv")) == 100


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "kind"}, "--by: there is no column 'kind'"),
        ({"by": "mass"}, "none of the 100 groups can be tested"),
        ({"by": "species", "transpose": True}, "transposed"),
        ({"by": "species", "reference": "stats::cov", "candidate": np.cov}, "--reference does not"),
    ],
)
def test_a_by_that_cannot_work_is_refused(keywords, message):
    with pytest.raises((InputError, UsageError), match=message):
        compare(two_species(), **keywords)


def test_genes_in_rows_get_a_pointer_to_transpose_which_finds_the_sample(tmp_path):
    generator = np.random.default_rng(0)
    logs = generator.normal(5, 2, size=(300, 1)) + generator.normal(0, 0.2, size=(300, 8))
    logs[:, 5] += generator.normal(0, 1, size=300)
    frame = pd.DataFrame(np.exp(logs), columns=[f"sample{at}" for at in range(1, 9)])
    assert "--transpose" in markdown(quickly(frame), tmp_path).split("## Outliers")[0]
    comparison = compare(frame, "robpca", python_only=True, seeds=0, transpose=True)
    assert "1 of 8 rows: sample6." in repr(comparison) and comparison.results["outliers"]["profile"]["band"] is None


def test_a_table_too_short_to_test_says_so_and_gives_the_flags():
    text = repr(compare(table(5).iloc[:, :2], "pearson", python_only=True))
    assert "as flagged by Pearson" in text and "No row was tested" in text


def test_a_candidates_flags_are_marked_as_its_own():
    comparison = compare(table(), candidate=lambda X, seed: {"outliers": X[:, 0] > 0}, python_only=True, seeds=0)
    assert comparison.results["outliers"]["estimators"] == ["the candidate's MCD"] and flagged(comparison) == []


def test_the_band_of_the_octane_spectra_with_alcohol_is_named_and_drawn(tmp_path):
    comparison = compare("rrcov::octane", "robpca", drop="y", python_only=True, seeds=0)
    assert flagged(comparison) == [24, 25, 35, 36, 37, 38]
    band = comparison.results["outliers"]["profile"]["band"]
    assert (band["first"], band["last"]) == (pytest.approx(150, abs=2), 226)
    assert f"columns {band['first']} to 226" in markdown(comparison, tmp_path).split("## Outliers")[0]
    assert "Where along the columns" in (tmp_path / "report.html").read_text()


def test_scattered_columns_are_no_band():
    names = tuple(map(str, range(1, 301)))
    assert band_of(np.random.default_rng(0).random(300) < 0.3, names) is None
    assert band_of(np.isin(np.arange(1, 301), [3, *range(40, 61)]), names).names == ("40", "60")


def test_an_earlier_releases_outliers_are_said_to_assume_normal_data(tmp_path):
    render_reports(load_results(Path(__file__).parents[1] / "released/0.3.0/compare.json"), tmp_path, build_report)
    assert "by a test on MCD that assumes normal data" in (tmp_path / "report.md").read_text()


def test_an_exact_fit_is_shown_with_its_columns(tmp_path):
    frame = table().assign(total=lambda each: each["mass"] + each["width"])
    frame.iloc[0, 3] += 1
    comparison = compare(frame, "mcd", python_only=True, seeds=0)
    opening, rest = markdown(comparison, tmp_path).split("## Outliers")
    for text in (opening, repr(comparison)):
        note = text[text.index("Exact fit") :].splitlines()[0]
        assert [name in note for name in frame.columns] == [True, False, True, True]
    assert "| bird 0 | **outlier** | a wild value or a broken relation in" in rest


def test_raw_ogk_on_wide_data_poses_no_findings(tmp_path):
    X = np.random.default_rng(1).normal(size=(15, 20))
    comparison = compare(X, "ogk", options={"reweight": False}, python_only=True)
    assert comparison.results["outliers"]["estimators"] == [] and "ogk_flagged_python" not in comparison.rows
    assert "say nothing of outliers" in markdown(comparison, tmp_path)


def test_wide_data_choose_their_estimators_and_need_no_square_matrix():
    X = np.random.default_rng(1).normal(size=(30, 8000))
    X[:2] += 3
    assert (usual_estimators(X[:, :1000]), usual_estimators(X)) == (["mrcd", "robpca"], ["robpca"])
    run = partial(compare, estimators=["robpca", "mrcd"], options={"mrcd.as_r": True}, python_only=True, seeds=0)
    estimates = run(X[:, :60]).estimates  # which also compiles and imports
    assert "center" in set(estimates["field"]) and "covariance" not in set(estimates["field"])
    tracemalloc.start()
    comparison = run(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert flagged(comparison) == [0, 1]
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
