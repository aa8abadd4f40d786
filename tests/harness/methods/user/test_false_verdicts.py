"""Wrong ports that look right, and right ones that look wrong."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness.cli.options import options_from
from harness.model.errors import UsageError
from harness.testing import assert_conforms
from harness.userdata import compare

EVALUATE = f"{Path(__file__).parent}/ports.R:evaluate"
X = np.random.default_rng(0).standard_t(3, size=(30, 3)).round(2)
x = X[:, 0]


def judged(body, port, data=X):
    return compare(data, candidate=port, reference=EVALUATE, options={"body": body}).results["cases"][0]


def verdict(body, answer):
    return judged(body, lambda X: answer)["verdict"]


LIMITS = "c(lower = min(X), upper = max(X))"
NAMED = "matrix(X[1:4], 2, dimnames = list(c('r', 's'), c('a', 'b')))"
TABLE = pd.DataFrame(x[:4].reshape(2, 2, order="F"), ["r", "s"], ["a", "b"])
ROOT = np.linalg.cholesky(np.cov(X.T))


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [
        (LIMITS, pd.Series({"upper": X.max(), "lower": X.min()}), pd.Series([X.min(), X.max()], ["upper", "lower"])),
        ("list(lower = min(X), upper = max(X))", pd.Series({"upper": X.max(), "lower": X.min()}), pd.Series([0, 1])),
        ("chol(cov(X))", pd.DataFrame(ROOT.T, columns=[1, 2, 3]), pd.DataFrame(ROOT, columns=[1, 2, 3])),
        ("cov(X)", pd.DataFrame(X).cov(), pd.DataFrame(X).cov(ddof=0)),
        (NAMED, TABLE.iloc[::-1, ::-1], TABLE.set_axis(["s", "r"])),
        (NAMED, TABLE, pd.DataFrame(TABLE.values, TABLE.columns, TABLE.index)),
        (f"as.data.frame({NAMED})", TABLE[::-1], TABLE.set_axis(["s", "r"])),
        ("c('(Intercept)' = 1, x = 2, gb = 3)", pd.Series([1, 3, 2], ["const", "g[T.b]", "x"]), pd.Series([1, 3, 2])),
        ("setNames(X[2:4], 2:4)", pd.Series(x)[1:4], pd.Series(x)[2:5]),
        ("cut(X[, 1], c(-1, 0, 1))", pd.cut(x, [-1, 0, 1]), pd.cut(x, [-1, 0.5, 1])),
        ("table(sign(X[1:9]))", pd.Series(np.sign(x[:9]).astype(int)).value_counts(), pd.Series({-1: 0, 1: 9})),
        ("c('a', NA)", pd.Series(["a", None]), pd.Series(["a", "NA"])),
    ],
)
def test_labels_decide_which_entries_are_compared(body, right, wrong):
    assert (verdict(body, right), verdict(body, wrong)) == ("match", "mismatch")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("stop('some values are not positive')", "mismatch"),
        ("stop('system is computationally singular')", "mismatch"),
        ("stopifnot(ncol(X) > 5)", "mismatch"),
        ("solve(0 * diag(2))", "not_run"),
        ("eigen(matrix(NA_real_))", "not_run"),
        ("if (NA > 0) 1", "not_run"),
    ],
)
def test_a_breakdown_is_known_by_where_r_stops_and_not_by_its_words(body, expected):
    assert verdict(body, 1.0) == expected


def test_a_run_in_which_much_was_not_compared_is_not_confirmed(tmp_path, robconform):
    (tmp_path / "my.R").write_text("f <- function(X) if (nrow(X) > 50) nrow(X) else solve(0)")
    pair = ("--reference", "my.R:f", "--candidate", "builtins:len", "--workers", 1)
    done = robconform("validate", *pair, "--case", "data/", cwd=tmp_path)
    assert (done.returncode, "More than a third" in done.stdout) == (3, True)
    assert json.loads((tmp_path / "robconform-validate/results.json").read_text())["summary"]["match"]


def test_only_a_field_that_is_zero_but_for_rounding_may_differ():
    body, residue = "list(check = mean(X[, 1] - mean(X[, 1])))", (x - x.mean()).mean()
    assert verdict(body, {"check": residue}) == verdict(body, {"check": 0.0}) == "match"
    assert verdict(body, {"check": 1e-11}) == "mismatch"
    assert verdict("pnorm(-10 + X[1])", 0.0) == "mismatch"
    assert verdict("sum(X[1] > X[1] + 0) + 0", 1e-9) == "mismatch"


def declining(X):
    raise TypeError("X must be positive")


@pytest.mark.parametrize(
    ("port", "expected"),
    [
        (declining, "both_refuse"),
        (lambda X: 1 / 0, "both_refuse"),
        (lambda X: undefined, "error"),  # noqa: F821
        (lambda X: np.undefined, "error"),
        (lambda X: len(X, 2), "error"),
    ],
)
def test_a_bug_in_a_port_is_no_refusal(port, expected):
    assert judged("stop('no')", port)["verdict"] == expected


def test_an_option_that_does_nothing_is_no_pass():
    def quartiles(X):
        return np.quantile(X, [0, 0.25, 0.5, 0.75, 1], method="weibull")

    pair = {"reference": "stats::quantile", "data": X}
    assert_conforms(quartiles, **pair, options={"type": 6})
    with pytest.raises(AssertionError, match="tpye does nothing"):
        assert_conforms(quartiles, **pair, options={"type": 6, "tpye": 6})


def test_an_option_may_pass_through_the_dots(tmp_path):
    (tmp_path / "my.R").write_text("f <- function(X, ...) mean(X, ...)")
    assert_conforms(lambda X: np.median(X), reference=f"{tmp_path}/my.R:f", data=X, options={"trim": 0.5})


def test_options_on_the_command_line():
    texts = ["probs=0.1,0.5", "na.rm=TRUE", "method=a,b", 'names=["A"]', "rho=none"]
    assert options_from(texts) == {"probs": [0.1, 0.5], "na.rm": True, "method": "a,b", "names": ["A"], "rho": None}
    with pytest.raises(UsageError, match="type more than once"):
        options_from(["type=6", "type=7"])


def test_the_table_reaches_both_sides_with_its_gaps_and_its_codes(tmp_path):
    frame = pd.DataFrame({"id": range(1, 31), "name": "x", "a": x, "sex": np.arange(30) % 2, "b": X[:, 1]})
    frame.loc[3, "a"] = np.nan
    frame.to_csv(tmp_path / "data.csv", index=False)
    for port, conforms in ((np.mean, True), (np.nanmean, False)):
        pair = {"candidate": lambda X, port=port: port(X, axis=0), "reference": "base::colMeans"}
        comparison = compare(tmp_path / "data.csv", **pair)
        assert (comparison.conforms, comparison.results["cases"][0]["data"]["shape"]) == (conforms, [30, 4])
    comparison.write(tmp_path / "out")


@pytest.mark.parametrize("changed", ["second.R", "late.R", "shift.rds"])
def test_a_recording_is_stale_once_any_file_that_r_read_has_changed(tmp_path, monkeypatch, changed):
    monkeypatch.chdir(tmp_path)
    for name in ("first", "second", "late"):
        Path(f"{name}.R").write_text(f"{name} <- 1\n")
    Path("my.R").write_text("""
        if (!file.exists("shift.rds")) saveRDS(0, "shift.rds")
        source("first.R"); source(paste0("second", ".R"))
        f <- function(X) { source("late.R"); first + second + late + readRDS("shift.rds") }
    """)
    pair = {"candidate": lambda X: 3, "reference": "my.R:f"}
    assert compare(X, **pair, record="r.zip").conforms
    assert compare(X, **pair, recording="r.zip").conforms
    Path(changed).write_text("second <- late <- 2\n")
    with pytest.raises(UsageError, match=f"stale: {changed}"):
        compare(X, **pair, recording="r.zip")
    assert not compare(X, **pair).conforms
