"""The cases whose answer is known: they need no R, fail a lost safeguard, and take a user's estimator."""

import json

import pytest

from harness.methods import method_named
from harness.sides import Ours
from harness.suite.cases import with_ids
from harness.truth import run
from py_estimators.core import departures
from py_estimators.inference import bootstrap


def holds(name, pattern):
    (case,) = with_ids(run.truth_cases([method_named(name)], is_ours=True), [f"truth/{name}/{pattern}"])
    return run._run_case(Ours(), case).holds


@pytest.mark.parametrize(
    ("name", "pattern", "lost"),
    [
        ("mcd", "resistance/tight-30", {"group"}),
        ("ogk", "resistance/tight-10", {"group"}),
        ("robpca", "resistance/shifted-30", {"group"}),
        ("mcd", "columns/dummy", {"tied_columns"}),
        ("mcd", "columns/total", {"tied_columns", "relations"}),
        ("cov_rob", "consistency/p=2", {"consistency"}),
    ],
)
def test_a_lost_rule_breaks_a_guarantee(monkeypatch, name, pattern, lost):
    assert holds(name, pattern)
    monkeypatch.setattr(departures, "_ALL_RULES", departures._ALL_RULES - lost)
    assert not holds(name, pattern)


def test_intervals_of_unmatched_components_break_a_guarantee(monkeypatch):
    assert holds("classical_pca", "bootstrap/clean")
    monkeypatch.setattr(bootstrap, "_signs", lambda loadings, reference: 1.0)
    assert not holds("classical_pca", "bootstrap/clean")


def test_they_run_without_r(robconform, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBCONFORM_CACHE", str(tmp_path / "no-r"))
    done = robconform("validate", "--case", "truth/pearson/", "--out", tmp_path / "out")
    assert (done.returncode, done.stdout.startswith("Guarantees hold")) == (0, True), done.stderr
    assert "| Pearson |" in (tmp_path / "out/report.md").read_text("utf-8") and not (tmp_path / "no-r").exists()


def test_a_users_estimator_that_is_not_robust_fails(robconform, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ndef fit(X, seed):\n    return {'center': X.mean(axis=0), 'covariance': np.cov(X.T)}\n"
    )
    chosen = ("--case", "truth/mcd/consistency", "--case", "truth/mcd/resistance/tight-30")
    done = robconform("validate", "--candidate", "mine:fit", *chosen, "--out", "out", cwd=tmp_path)
    truth = json.loads((tmp_path / "out/results.json").read_text("utf-8"))["truth"]
    assert done.returncode == 1 and [record["holds"] for record in truth] == [True, True, False]
    assert "broken: truth/mcd/resistance/tight-30" in done.stdout
    assert (tmp_path / "out/junit.xml").read_text("utf-8").count("<failure") == 1
