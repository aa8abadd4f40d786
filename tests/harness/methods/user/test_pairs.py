"""A user's R function against a port, through the public entry points."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from harness.methods.user import user_method
from harness.model.case import Dataset
from harness.model.errors import UsageError
from harness.sides import LiveR
from harness.testing import Choices, assert_conforms
from harness.userdata import compare
from r_bridge import RChoice

HERE = Path(__file__).parent
X = np.random.default_rng(0).standard_t(3, size=(30, 3))


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("ports.py", "ports.R"):
        shutil.copy(HERE / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def check(body, port, data=X, **choices):
    """Judge a port of the R function with this body."""
    reference = f"{HERE}/ports.R:evaluate"
    return compare(data, candidate=port, reference=reference, options={"body": body}, choices=Choices(**choices))


def case_of(comparison):
    return comparison.results["cases"][0]


@pytest.mark.parametrize(
    ("reference", "candidate", "more"),
    [
        ("stats::cov.wt", "ports:cov_wt", ()),
        ("MASS::cov.trob", "ports:cov_trob", ("--option", "nu=4")),
        ("ports.R:bootstrap", "ports:bootstrap", ("--from-zero", "first")),
    ],
)
def test_a_right_port_conforms_on_the_whole_suite(project, robconform, reference, candidate, more):
    done = robconform("validate", "--reference", reference, "--candidate", candidate, *more, "--workers", 1)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = json.loads((project / "robconform-validate/results.json").read_text())["cases"]
    matched = [case["data"]["name"].partition("/")[0] for case in cases if case["verdict"] == "match"]
    assert [matched.count(kind) for kind in ("data", "grid", "tied")] == [12, 9, 20]
    assert matched.count("hard") >= 5


def summarise(X):
    x = X[:, 0]
    return {
        "variances": X.var(axis=0, ddof=1),
        "mad": 1.4826 * np.median(np.abs(X - np.median(X, axis=0)), axis=0),
        "top": X.argmax(axis=0) + 1,
        "ranks": rankdata(x),
        "sums": X.cumsum(axis=0).T,
        "steps": np.diff(x),
        "sorted": np.sort(x),
        "above": x > np.median(x),
        "stacked": X.ravel(order="F"),
        "quartile": np.quantile(x, 0.25),
    }


SLIPS = {  # the field's wrong value, and what the message must say
    "variances": (lambda X: X.var(axis=0), "divisor n"),
    "mad": (lambda X: summarise(X)["mad"] / 1.4826, r"times 0\.67449"),
    "top": (lambda X: X.argmax(axis=0), "counts from 0"),
    "ranks": (lambda X: rankdata(X[:, 0], method="ordinal"), "ranks differs"),
    "sums": (lambda X: X.cumsum(axis=0), "transposed"),
    "steps": (lambda X: -np.diff(X[:, 0]), "opposite sign"),
    "sorted": (lambda X: np.sort(X[:, 0])[::-1], "reverse order"),
    "above": (lambda X: X[:, 0] >= np.median(X[:, 0]), "above differs"),
    "stacked": (lambda X: X.ravel(), "another order"),
    "quartile": (lambda X: np.quantile(X[:, 0], 0.25, method="weibull"), "quartile differs"),
}


def test_the_port_without_slips_conforms():
    assert_conforms(summarise, reference=f"{HERE}/ports.R:summarise")


@pytest.mark.parametrize("field", SLIPS)
def test_a_slip_is_caught_named_and_shrunk(field):
    wrong, words = SLIPS[field]
    reference = f"{HERE}/ports.R:summarise"
    with pytest.raises(AssertionError, match=words) as caught:
        assert_conforms(lambda X: summarise(X) | {field: wrong(X)}, reference=reference, data_sets=["hbk"])
    assert int(re.search(r"Shrunk to (\d+) row", str(caught.value))[1]) <= 10


def test_the_shrunk_scripts_show_both_answers(project, robconform):
    (project / "wrong.py").write_text("import ports\ndef f(X, rng): return ports.bootstrap(X, rng) | {'se': X[0]}")
    pair = ("--reference", "ports.R:bootstrap", "--candidate", "wrong:f", "--from-zero", "first")
    assert robconform("validate", *pair, "--case", "data/hbk", "--workers", 1).returncode == 1
    (folder,) = project.glob("robconform-validate/mismatches/*/shrunk")
    assert len((folder / "data.csv").read_text().splitlines()) <= 10
    for command in ([sys.executable, "show.py"], [RChoice().prepare().parents[1] / "bin/Rscript", "show.R"]):
        assert "medians" in subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    report = (project / "robconform-validate/report.md").read_text()
    assert "Shrunk to" in report
    assert "counts from 0 in Python" in report


@pytest.mark.parametrize(
    ("body", "port"),
    [
        ("sum(X)", lambda X: X.sum()),
        ("X %*% c(1, 2, 3)", lambda X: X @ [1, 2, 3]),
        ("c(low = min(X), high.end = max(X))", lambda X: {"low": X.min(), "high_end": X.max()}),
        ("list(X[1, ], list(a = X[, 1]))", lambda X: (X[0], {"a": X[:, 0]})),
        ("list(X[1, ], X[2, ])", lambda X: [X[0], X[1]]),
        ("data.frame(a = X[, 1], b = factor(X[, 2] > 0, labels = c('no', 'yes')))", lambda X: frame_of(X)),
        ("setClass('Fit', slots = c(m = 'numeric'))(m = colMeans(X))", lambda X: {"m": X.mean(axis=0)}),
        ("list(a = c(X[1], NA), none = NULL, empty = which(X > 1e9))", lambda X: {"a": [X[0, 0], np.nan]}),
        ("list(cov = X[1:2, ], used = X[, 1] > 0)", lambda X: {"cov": X[:2], "used": X[:, 0] > 0}),
        ("fft(X[, 1])[2:5]", lambda X: np.fft.fft(X[:, 0])[1:5]),
    ],
)
def test_any_result_is_compared(body, port):
    assert check(body, port).conforms
    assert check(body, lambda X: port(X[::-1] * 1.000001)).verdicts == {"lambda": "mismatch"}


def frame_of(X):
    return pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "yes", "no")})


@pytest.mark.parametrize(
    ("body", "answer", "words"),
    [
        ("list(a = 1, b = 2)", {"a": 1}, "Only R gives b"),
        ("list(a = 1)", {"a": 1, "b": 2}, "Only Python gives b"),
        ("list(a = 1, a = 2)", {"a": 1}, "Only R gives a+"),
        ("list(a = 1, label = 'x')", {"a": 1}, "Only R gives label"),
        ("list(a = 1, e = new.env())", {"a": 1}, "e cannot be read"),
        ("structure(1, df = 2)", 1, "Only R gives value/df"),
        ("stop('too few rows')", {"a": 1}, "R stops"),
        ("list(a = 1)", None, "Only R gives a"),
        ("list(a = 1, b = NA_real_)", {"a": 1, "b": 2}, "NaN"),
        ("list(a = 1, b = 2)", {"a": 1, "b": np.nan}, "NaN"),
        ("list(a = 1)", {"a": "1"}, "a has"),
        ("list(distances = 1e-20 * X[, 1])", {"distances": np.zeros(30)}, "distances differs"),
        ("list(p = c(0.5, 1e-20))", {"p": [0.5, 0]}, "p differs"),
        ("list(cov = -diag(3))", {"cov": np.eye(3)}, "covariance differs"),
    ],
)
def test_nothing_is_passed_over(body, answer, words):
    case = case_of(check(body, lambda X: answer))
    assert case["verdict"] == "mismatch"
    assert words in case["reason"]


def test_nothing_compared_is_no_pass():
    assert not check("list(a = 1)", lambda X: {"a": 2}, ignore="*").conforms
    assert not check("NULL", lambda X: None).conforms
    assert not check("NaN", lambda X: np.nan).conforms
    assert not check("solve(0 * diag(2))", lambda X: 1).conforms


def test_each_choice_works_and_is_shown():
    body = "list(wt = X[, 1], note = 1, v = X, w = X[1:2, ], at = which(X[, 1] > 0), near = 1, call = quote(f(X)))"

    def port(X, other=(1, -1, 1)):
        at = np.flatnonzero(X[:, 0] > 0)
        return {"weights": X[:, 0], "v": X * [1, -1, 1], "w": X[:2] * other, "at": at, "near": 1 + 1e-7}

    choices = {"pair": {"wt": "weights"}, "ignore": ["note"], "any_sign": ["v,w"], "from_zero": ["at"]}
    choices["tolerance"] = {"near": 1e-6}
    comparison = check(body, port, **choices)
    assert comparison.conforms
    assert len(case_of(comparison)["remarks"]) == 6
    for name in choices:
        assert not check(body, port, **{key: value for key, value in choices.items() if key != name}).conforms
    assert not check(body, lambda X: port(X, other=1), **choices).conforms


def test_rounding_in_r_excuses_no_more_than_itself():
    data = np.column_stack([X[:, 0], X[:, 0] + 1e-3 * X[:, 1]])
    assert check("solve(cov(X))", lambda X: np.linalg.inv(np.cov(X.T)) * (1 + 2e-10), data).conforms
    assert not check("solve(cov(X))", lambda X: np.linalg.inv(np.cov(X.T)) * (1 + 1e-6), data).conforms
    assert not check("cov(X)", lambda X: np.cov(X.T) * (1 + 2e-10), data).conforms


def test_a_script_disturbs_neither_later_cases_nor_the_bridge(tmp_path, r):
    (tmp_path / "my.R").write_text("""
        options(OutDec = ",", scipen = -9, warn = 2); sink(tempfile())
        list <- paste <- bridge_pack <- user_call <- function(...) stop("masked")
        calls <- 0
        f <- function(X) {
          calls <<- calls + 1
          seen <- c(calls, runif(1), getOption("digits"), "package:MASS" %in% search(), getwd() == "/", sink.number())
          RNGkind("Wichmann-Hill"); options(digits = 3); library(MASS); setwd("/"); sink(nullfile())
          seen
        }
    """)
    assert_conforms(lambda X, rng: [1, *rng.runif(1), 7, 0, 0, 1], reference=f"{tmp_path}/my.R:f")
    assert r.call("gaussian_matrix", n=1, p=1).values["X"] == pytest.approx(-0.6264538107)


def test_a_call_that_ends_r_costs_one_case(tmp_path):
    (tmp_path / "my.R").write_text("f <- function(X) if (nrow(X) == 75) quit(save = 'no') else nrow(X)")
    with pytest.raises(AssertionError, match=r"(?s)in 1 of 12 cases.*R ended"):
        assert_conforms(lambda X: len(X), reference=f"{tmp_path}/my.R:f")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("ports.R", "FILE.R:NAME"),
        ("absent.R:f", "no file"),
        ("ports.R:mean", "defines no function mean"),
        ("ports.py:f", "could not be loaded"),
        ("stats::absent", "not an exported object"),
        ("absent::f", "doctor --add-package"),
    ],
)
def test_a_reference_that_cannot_be_loaded_is_a_usage_error(project, reference, words):
    with pytest.raises(UsageError, match=words):
        assert_conforms(summarise, reference=reference)


def test_a_recording_stands_in_for_r_until_it_is_stale(project, monkeypatch):
    (project / "my.R").write_text("source('ports.R')\nf <- summarise\n")
    pair = {"candidate": summarise, "reference": "my.R:f"}
    assert compare(X, **pair, record="r.zip").conforms
    monkeypatch.setattr(RChoice, "prepare", None)  # no R from here on
    monkeypatch.setattr("r_bridge.RSession.call", None)
    (project / "my.R").write_bytes(b"source('ports.R')\r\nf <- summarise\r\n")
    assert compare(X, **pair, recording="r.zip").conforms
    assert_conforms(**pair, data=X, recording="r.zip")
    assert not compare(X, candidate=lambda X: summarise(-X), reference="my.R:f", recording="r.zip").conforms
    assert not compare(X, **pair, recording="r.zip", seed=2).conforms
    with pytest.raises(UsageError, match=r"stale.*numbers"):
        compare(X[1:], **pair, recording="r.zip")
    with (project / "ports.R").open("a") as script:
        script.write("# changed")
    with pytest.raises(UsageError, match=r"stale.*ports\.R"):
        compare(X, **pair, recording="r.zip")


def test_a_recording_of_the_suite_serves_validate_and_pytest(project, robconform):
    pair = ("--reference", "stats::cov.wt", "--candidate", "ports:cov_wt", "--workers", 1)
    assert robconform("validate", *pair, "--case", "data/", "--record", "r.zip").returncode == 0
    assert "12 match" in robconform("validate", *pair, "--recording", "r.zip").stdout
    assert_conforms("ports:cov_wt", reference="stats::cov.wt", recording="r.zip")


def test_an_edited_module_is_loaded_again(project):
    for answer in ("len(X)", "len(X) + 1"):
        (project / "edited.py").write_text(f"def f(X): return {answer}")
        assert compare(X, candidate="edited:f", reference="base::nrow").conforms == (answer == "len(X)")


def test_a_recording_of_a_narrow_match_allows_for_rounding_as_r_does(project):
    data = np.column_stack([X[:, 0], X[:, 0] + 1e-3 * X[:, 1]])
    pair = {"reference": "ports.R:evaluate", "options": {"body": "solve(cov(X))"}}
    method = user_method(print, pair["reference"])
    inverse = LiveR().run(method.case(Dataset("data", data), pair["options"])).fields["value"]
    assert compare(data, candidate=lambda X: inverse * (1 + 5e-11), **pair, record="r.zip").conforms
    assert compare(data, candidate=lambda X: inverse * (1 + 2e-10), **pair, recording="r.zip").conforms


@pytest.mark.parametrize(("error", "verdict"), [(1e-5, "not_run"), (0.1, "mismatch")])
def test_the_last_bit_of_a_far_outlier_excuses_only_as_much_as_it_moves_r(error, verdict):
    """Doubles near 1e12 are 1e-4 apart."""
    data = np.vstack([X, np.full(3, 1e12)])
    comparison = check("(X[31, ] - 1e12) / 100 + 1", lambda X: (X[30] - 1e12) / 100 + 1 + error, data)
    assert case_of(comparison)["verdict"] == verdict


@pytest.mark.parametrize(("name", "port"), [("mean", np.mean), ("median", np.median)])
def test_a_port_that_forgets_a_far_code_for_missing_values_is_a_mismatch(name, port):
    data = np.vstack([X, np.full(3, 999_999_999.0)])
    comparison = check(f"{name}(X[X != 999999999])", lambda X: port(X), data)
    assert case_of(comparison)["verdict"] == "mismatch"
