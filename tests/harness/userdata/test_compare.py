import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from harness.model.errors import UsageError
from harness.reporting.folder import render_reports
from harness.reporting.results import load_results
from harness.userdata import compare, run
from harness.userdata.report import build_report
from py_estimators import InputError, mcd, ogk, pca
from r_bridge import RChoice

HOSTILE = ["<script>alert(1)</script>", "=1+1", 'a|b `c` "); stop("x") $\\frac{$']
X = np.random.default_rng(5).standard_t(3, size=(90, 3))
FRAME = pd.DataFrame(X, columns=HOSTILE, index=[f"=<img src=x onerror=alert({row})>|" for row in range(90)])


def older(X, seed):
    return mcd(X, seed=seed, convention="robustbase-0.95")


@pytest.fixture(scope="module")
def mismatch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mismatch")
    comparison = compare(FRAME, candidate=older, seeds=3)
    comparison.write(folder)
    return comparison, folder


def test_the_command_from_file_to_report(robconform, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(site="A")
    frame.loc[4, "b"] = np.nan
    frame.to_csv(tmp_path / "data.csv", sep=";", decimal=",", na_rep="NA")
    done = robconform("compare", "data.csv", "--option", "alpha=0.75", "--seed", 3, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for line in ("Columns used: a, b, c.", "site (text)", "1 (line 6)", "0 changed decisions", "4 match"):
        assert line in done.stdout
    expected = mcd(np.delete(X, 4, axis=0), alpha=0.75, seed=3)
    rows = pd.read_csv(tmp_path / "out/rows.csv")
    np.testing.assert_array_equal(rows["mcd_flagged_r"], expected.outliers)
    assert rows["line"].tolist() == [line for line in range(2, 92) if line != 6]
    estimates = pd.read_csv(tmp_path / "out/estimates.csv").query("estimator == 'mcd' and field == 'covariance'")
    np.testing.assert_allclose(estimates["r"], expected.covariance.ravel())
    loadings = pd.read_csv(tmp_path / "out/loadings.csv")
    np.testing.assert_allclose(loadings["python"], loadings["r"], equal_nan=False)


def test_bad_input_ends_with_status_2_and_writes_nothing(robconform, tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n3,oops\n4,5\n")
    done = robconform("compare", "data.csv", cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr, "line 3: 'oops'" in done.stderr) == (2, False, True)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_changed_decisions(mismatch):
    comparison, folder = mismatch
    ours, theirs = older(X, 1), mcd(X)
    changed = ours.outliers != theirs.outliers
    assert changed.any()
    assert not comparison.conforms
    assert comparison.changed["label"].tolist() == FRAME.index[changed].tolist()
    np.testing.assert_allclose(comparison.changed["distance_python"] ** 2, ours.distances[changed])
    np.testing.assert_allclose(comparison.changed["distance_r"] ** 2, theirs.distances[changed])
    np.testing.assert_allclose(comparison.changed["cutoff_r"] ** 2, chi2.ppf(0.975, 3))
    assert "before robustbase 0.99-0" in (folder / "report.html").read_text()
    assert (folder / "mismatches/mcd/show.R").exists()


def test_the_sentence_and_the_table_give_the_same_error(mismatch):
    comparison, folder = mismatch
    errors = re.findall(r"(\w+) differs by (\S+)", comparison.results["cases"][0]["reason"])
    table = (folder / "report.md").read_text()
    assert errors and all(f"| **{field}** | **{error}** |" in table for field, error in errors)


def test_a_candidates_own_cutoff_is_shown():
    def lenient(X, seed):
        distances = mcd(X, seed=seed).distances
        return {"distances": distances, "outliers": distances > 25}

    changed = compare(X, candidate=lenient, seeds=0).changed
    assert (changed["cutoff_python"] > 5).all() and (changed["cutoff_r"] < changed["distance_r"]).all() and len(changed)


def test_a_stored_version_1_run_still_renders(tmp_path):
    render_reports(load_results(Path(__file__).with_name("results-v1.json")), tmp_path, build_report)
    assert "Changed decisions" in (tmp_path / "report.md").read_text()


def test_rows_off_an_exact_fit_are_reported(tmp_path):
    data = X.copy()
    data[:70, 2] = data[:70, 0] + data[:70, 1]
    compare(data, "mcd", seeds=0).write(tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert "Exact fit" in html and "a broken relation" in html


def test_names_and_labels_stay_text(mismatch):
    _, folder = mismatch
    html, markdown = ((folder / name).read_text() for name in ("report.html", "report.md"))
    assert "<script>alert" not in html and "<img src=x" not in html and "&lt;img src=x" in html
    assert "<script>" not in markdown and r"\<img src=x" in markdown
    assert ElementTree.parse(folder / "junit.xml").find(".//failure") is not None
    assert pd.read_csv(folder / "rows.csv")["label"].tolist() == [f"'{label}" for label in FRAME.index]
    assert "'=1+1" in set(pd.read_csv(folder / "estimates.csv")["row"])


@pytest.mark.browser
def test_the_changed_rows_can_be_filtered_on_a_phone(mismatch, open_page):
    comparison, folder = mismatch
    page, trouble = open_page(folder / "report.html", width=375)
    labels = page.locator("#changed tbody tr:visible td:first-child")
    expected = comparison.changed["label"].tolist()
    assert labels.all_inner_texts() == expected and len(expected) > 1
    page.fill("#changed input", expected[-1].upper())
    assert labels.all_inner_texts() == expected[-1:]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert trouble == []


def test_the_report_needs_only_the_results_file(mismatch, tmp_path):
    _, folder = mismatch
    render_reports(json.loads((folder / "results.json").read_text()), tmp_path, build_report)
    assert (tmp_path / "report.html").read_text() == (folder / "report.html").read_text()


def test_python_only_needs_no_r_and_is_no_pass(tmp_path):
    comparison = compare(X, ["mcd", "spearman", "mad"], python_only=True, r=RChoice(tmp_path / "no-r"))
    comparison.write(tmp_path)
    assert (set(comparison.verdicts.values()), comparison.conforms) == ({"not_run"}, False)
    assert comparison.estimates["r"].isna().all()
    assert "R was not run" in (tmp_path / "report.md").read_text()


def test_flags_are_counted_across_seeds():
    comparison = compare(X, "mcd", options={"nsamp": 1}, seed=4, seeds=6, python_only=True)
    shares = np.mean([mcd(X, nsamp=1, seed=seed).outliers for seed in range(4, 10)], axis=0)
    np.testing.assert_allclose(comparison.rows["mcd_share_of_seeds_flagged"], shares)
    assert comparison.results["cases"][0]["across_seeds"]["sometimes"] == ((shares > 0) & (shares < 1)).sum() > 0


def test_large_data_go_to_workers_and_give_a_small_results_file(monkeypatch):
    monkeypatch.setattr(run, "_LARGE", 1)
    comparison = compare(np.random.default_rng(0).normal(size=(30_000, 2)), ["ogk", "pearson"])
    assert comparison.conforms
    assert len(json.dumps(comparison.results)) < 1_000_000  # with nearly all the 2,000 suspect rows that it may list


@pytest.mark.parametrize("candidate", [lambda X, seed: 1 / 0, lambda X, seed: {"center": [1.0], "distances": [2.0]}])
def test_a_broken_candidate_still_gets_a_report(candidate, tmp_path):
    comparison = compare(X, candidate=candidate)
    comparison.write(tmp_path)
    assert not comparison.conforms
    assert comparison.verdicts["mcd"] in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"alpah": 1}}, "no option 'alpah'"),
        ({"options": {"scale": "mad"}}, r"mcd\.scale or ogk\.scale"),
        ({"options": {"alpha": 2}}, "alpha"),
        ({"estimators": "psi"}, "not from data"),
    ],
)
def test_bad_options_are_named(keywords, message):
    with pytest.raises((UsageError, InputError), match=message):
        compare(X, **keywords)


def test_a_column_that_stops_an_estimator_is_named():
    with pytest.raises(InputError, match="flat"):
        compare(pd.DataFrame(X).assign(flat=1.0), "pearson", python_only=True)


def test_the_users_own_files_are_not_overwritten(mismatch, tmp_path):
    (tmp_path / "rows.csv").write_text("mine")
    with pytest.raises(UsageError, match="overwritten"):
        mismatch[0].write(tmp_path)
    assert (tmp_path / "rows.csv").read_text() == "mine"


def test_a_candidate_may_have_an_option_built_in():
    comparison = compare(X, candidate=lambda X, seed: mcd(X, seed=seed, alpha=0.75), options={"alpha": 0.75}, seeds=0)
    assert comparison.verdicts == {"mcd": "match"}


@pytest.mark.parametrize("candidate", [ogk, pca])
def test_a_candidate_is_judged_as_its_name_says(candidate):
    assert compare(X, candidate=candidate).verdicts == {candidate.__name__: "match"}


def test_the_time_limit_holds_for_a_candidate(robconform, tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef fit(X, seed):\n    time.sleep(600)\n")
    pd.DataFrame(X, columns=["a", "b", "c"]).to_csv(tmp_path / "data.csv")
    done = robconform("compare", "data.csv", "--candidate=slow:fit", "--time-limit=1", "--python-only", cwd=tmp_path)
    assert (done.returncode, "no answer within 1 s" in done.stdout) == (3, True)


def test_the_report_says_how_little_a_candidate_offers(tmp_path):
    compare(X, candidate=lambda X, seed: {"center": mcd(X, seed=seed).center}).write(tmp_path)
    assert "those that the candidate offers (center)" in (tmp_path / "report.md").read_text()


def test_a_side_of_nans_changes_no_decision():
    comparison = compare(X, candidate=lambda X, seed: {"distances": np.full(len(X), np.nan)})
    assert (comparison.verdicts, comparison.changed.empty) == ({"mcd": "mismatch"}, True)


def test_one_column_may_be_named_without_a_list():
    comparison = compare(FRAME, "mad", columns=HOSTILE[1], python_only=True)
    assert comparison.results["table"]["account"][0] == "DataFrame: 90 rows and 1 column used."


def test_the_summary_says_why_a_case_was_not_run():
    assert "needs at least two columns" in repr(compare(X[:, :1], "ogk"))


def test_labels_without_glyphs_are_not_drawn(tmp_path, recwarn):
    compare(FRAME.set_axis([f"試料{row}" for row in range(90)]), "ogk", python_only=True).write(tmp_path)
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
    assert "試料" in (tmp_path / "report.html").read_text("utf-8")
