"""Any R function against its port, whatever its arguments."""

import datetime
import importlib.util
import json
import re
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from harness.model.errors import UsageError
from harness.suite.inputs import SHAPES, inputs_of
from harness.testing import Call, Choices, Formula, assert_conforms
from r_bridge import RChoice

HERE = Path(__file__).parent
ports = importlib.util.module_from_spec(importlib.util.spec_from_file_location("call_ports", HERE / "call_ports.py"))
ports.__spec__.loader.exec_module(ports)

TEST = Choices(only=["statistic", "p.value"])
ORDINARY = {shape: [data.call for data in inputs_of(shape) if "plain" in data.name][6:] for shape in SHAPES}
CHECKS = {
    "t_test": {"reference": "stats::t.test", "calls": ports.T_CALLS, "choices": TEST},
    "wilcox_test": {
        "reference": "stats::wilcox.test",
        "inputs": "two-samples",
        "options": {"exact": False},
        "choices": TEST,
    },
    "quantile": {
        "reference": "stats::quantile",
        "inputs": "vector",
        "options": {"type": list(range(1, 10)), "probs": (0.125, 0.5, 0.75)},
    },
    "sn": {"reference": "robustbase::Sn", "inputs": "vector"},
    "lm": {"reference": "stats::lm", "calls": ORDINARY["regression"], "choices": Choices(only="coefficients")},
    "lda": {
        "reference": "MASS::lda",
        "calls": ORDINARY["groups"],
        "choices": Choices(only=["prior", "means", "scaling", "svd"], any_sign="scaling"),
    },
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_port_conforms_live_and_from_a_recording_and_its_slip_is_caught_and_shrunk(name, tmp_path, monkeypatch):
    port, check, slip = getattr(ports, name), CHECKS[name], {"python_options": {"slip": True}}
    assert_conforms(port, **check, record=tmp_path / "r.zip")
    with pytest.raises(AssertionError, match=r"Shrunk to \d+ .* Python gives .*, and R gives") as caught:
        assert_conforms(port, **check, **slip)
    assert int(re.search(r"Shrunk to (\d+)", str(caught.value))[1]) <= 6
    monkeypatch.setattr("r_bridge.RSession.call", None)
    assert_conforms(port, **check, recording=tmp_path / "r.zip")
    with pytest.raises(AssertionError, match="mismatch"):
        assert_conforms(port, **check, **slip, recording=tmp_path / "r.zip")


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("script") / "my.R"
    path.write_text("is <- function(value, source) identical(value, eval(str2lang(source)))\n")
    return path


DAY = datetime.date(2024, 2, 29)
FRAME = pd.DataFrame(
    {"n": pd.array([1, None]), "g": pd.Categorical(["b", None], ["b", "a"]), "s": ["é", None], "d": [DAY, None]},
    index=["p", "q"],
)


@pytest.mark.parametrize(
    ("value", "source"),
    [
        (None, "NULL"),
        (3, "3"),
        (True, "TRUE"),
        (np.nan, "NA_real_"),
        ("stop('text')", "\"stop('text')\""),
        ([1, 2.5, None], "c(1, 2.5, NA)"),
        ((True, None), "c(TRUE, NA)"),
        (["NA", None], "c('NA', NA)"),
        ([], "numeric()"),
        ([1, "a", [1, 2], None], "list(1, 'a', c(1, 2), NULL)"),
        ({"a b": 1, "c": {"d": np.arange(2)}}, "list(`a b` = 1, c = list(d = 0:1))"),
        (np.array([2**40]), "2^40"),
        (np.array([[1.0, 2], [3, np.inf]]), "rbind(c(1, 2), c(3, Inf))"),
        (np.array([["a", "b"]]), "matrix(c('a', 'b'), 1)"),
        (np.zeros((0, 2)), "matrix(0, 0, 2)"),
        (np.ma.masked_equal([1.0, 2.0], 2), "c(1, NA)"),
        (pd.Series({"a": 1.5}), "c(a = 1.5)"),
        (pd.Categorical(["lo", "hi"], ["lo", "hi"], ordered=True), "ordered(c('lo', 'hi'), c('lo', 'hi'))"),
        (np.array([DAY], "datetime64[D]"), "as.Date('2024-02-29')"),
        (pd.Timestamp("2024-02-29 12:00"), "as.POSIXct('2024-02-29 12:00', 'UTC')"),
        (pd.Series(pd.to_timedelta(["1min"])), "as.difftime(60, units = 'secs')"),
        (
            FRAME,
            "data.frame(n = c(1L, NA), g = factor(c('b', NA), c('b', 'a')), s = c('\\u00e9', NA),"
            " d = as.Date(c('2024-02-29', NA)), row.names = c('p', 'q'))",
        ),
    ],
)
def test_r_gets_the_natural_value(script, value, source):
    assert_conforms(lambda value, source: True, reference=f"{script}:is", calls=[Call(value, source)])


def test_a_value_that_r_lacks_is_refused():
    with pytest.raises(UsageError, match="R has no value for"):
        assert_conforms(len, reference="base::length", calls=[Call(object())])


def test_dates_come_back_in_either_unit():
    days = pd.Series([DAY, DAY + datetime.timedelta(3)])
    assert_conforms(lambda x: pd.to_datetime(x).max(), reference="base::max", calls=[Call(days)])
    assert_conforms(lambda x: pd.to_datetime(x).diff()[1:], reference="base::diff", calls=[Call(days)])
    with pytest.raises(AssertionError, match="mismatch"):
        assert_conforms(min, reference="base::max", calls=[Call(days)])


def test_our_inputs_never_change():
    """Recordings name them by their hash. Add a new case at the end, and leave it out here."""
    hashes = "".join(data.sha256 for shape in SHAPES for data in inputs_of(shape)[:35])
    assert sha256(hashes.encode()).hexdigest()[:16] == "2bbb4eec96997c59"


def test_an_option_can_go_to_one_side_only():
    X = ORDINARY["table"][1].args[0]
    assert_conforms(np.cov, reference="stats::cov", data=X, python_options={"rowvar": False})
    assert_conforms(np.nanmean, reference="base::mean", inputs="vector", r_options={"na.rm": True})
    with pytest.raises(AssertionError, match=r"na\.rn does nothing"):
        assert_conforms(np.nanmean, reference="base::mean", calls=ORDINARY["vector"], r_options={"na.rn": True})


def test_only_and_an_absolute_tolerance():
    def port(x):
        return {"estimate": x.mean() + 1e-7, "statistic": 0}

    check = {"reference": "stats::t.test", "calls": ORDINARY["vector"]}
    assert_conforms(port, **check, choices=Choices(only="estimate", absolute_tolerance=2e-7))
    with pytest.raises(AssertionError, match="estimate differs"):
        assert_conforms(port, **check, choices=Choices(only="estimate", absolute_tolerance={"estimate": 5e-8}))
    with pytest.raises(AssertionError, match="Neither side gives p_vlaue"):
        assert_conforms(port, **check, choices=Choices(only="estimate,p.vlaue", absolute_tolerance=2e-7))


def test_hypothesis_searches_for_a_disagreement():
    calls = st.builds(Call, st.lists(st.integers(-50, 50).map(lambda half: half / 2), min_size=1).map(np.array))
    assert_conforms(np.round, reference="base::round", calls=calls)
    with pytest.raises(AssertionError, match=r"in 1 of 1 cases(?s:.*)shows: \[-?0.5\]"):
        assert_conforms(lambda x: np.floor(x + 0.5), reference="base::round", calls=calls)


def complaint(port, reference, **more):
    with pytest.raises(AssertionError) as caught:
        assert_conforms(port, reference=reference, **({"inputs": "vector"} | more))
    return str(caught.value)


def test_a_wrong_divisor_is_one_cause_and_says_which_way():
    text = complaint(np.var, "stats::var")
    assert "has the divisor n where R has n − 1." in text
    assert not re.search("R's (times|plus)", text)
    text = complaint(lambda x: x.sum() / (len(x) - 1), "base::mean", inputs=None, calls=ORDINARY["vector"])
    assert "has the divisor n − 1 where R has n" in text


def test_a_constant_factor_in_a_single_number_is_named_only_if_cases_share_it():
    assert "is R's times 0.674491" in complaint(lambda x: np.median(np.abs(x - np.median(x))), "stats::mad")
    assert "R's times" not in complaint(np.mean, "stats::median")


def test_rounding_far_from_zero_is_no_shift():
    calls = [Call(1e9 + np.arange(8) / 4)]
    assert (
        "plus"
        not in complaint(lambda x: x - 1e9 + 1e-7, "base::identity", inputs=None, calls=calls).partition("R's")[0]
    )
    assert "R's plus" not in complaint(lambda x: x + 0.5, "base::identity", inputs=None, calls=calls)


def test_a_missing_field_is_reported_once():
    text = complaint(lambda x: {"statistic": 1}, "stats::t.test", inputs=None, calls=ORDINARY["vector"], choices=TEST)
    assert (text.count("Only R gives p_value"), "and 10 like it" in text) == (1, True)


def test_the_command_records_replays_and_shows_a_mismatch(tmp_path, monkeypatch, robconform):
    shutil.copy(HERE / "call_ports.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    pair = ("validate", "--reference=stats::lm", "--candidate=call_ports:lm", "--only=coefficients", "--workers=1")
    assert robconform(*pair, "--inputs=regression", "--case=plain/n=1?/", "--record=r.zip").returncode == 0
    assert "4 match" in robconform(*pair, "--recording=r.zip").stdout
    done = robconform(*pair, "--inputs=regression", "--case=plain/n=1?/", "--python-option=slip=true")
    assert (done.returncode, "and 3 like it" in done.stdout) == (1, True)
    out = Path("robconform-validate")
    assert "Python gives coefficients" in (out / "report.md").read_text(encoding="utf-8").partition("## Cases")[0]
    assert (out / "junit.xml").read_text(encoding="utf-8").count("<failure") == 4
    (folder,) = out.glob("mismatches/*/shrunk")
    for command in ([sys.executable, "show.py"], [RChoice().prepare().parents[1] / "bin/Rscript", "show.R"]):
        assert "(Intercept)" in subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_the_command_takes_own_calls_and_a_grid(tmp_path, monkeypatch, robconform):
    shutil.copy(HERE / "call_ports.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    pair = ("validate", "--reference=stats::t.test", "--candidate=call_ports:t_test", "--only=statistic", "--workers=1")
    grid = ("--r-option=conf.level=0.9", "--r-option=conf.level=0.8")
    assert robconform(*pair, *grid, "--calls=call_ports:T_CALLS", "--record=r.zip").returncode == 0
    assert json.loads(Path("robconform-validate/results.json").read_bytes())["summary"]["match"] == 6
    assert robconform(*pair, *grid, "--calls=call_ports:T_CALLS", "--recording=r.zip").returncode == 0
    assert "Give them with --calls" in robconform(*pair, "--recording=r.zip").stderr


def test_a_formula_is_a_formula_only_when_it_is_marked():
    assert_conforms(lambda x: "formula", reference="base::class", calls=[Call(Formula("y ~ x"))])
    assert_conforms(lambda x: "character", reference="base::class", calls=[Call("y ~ x")])


def test_the_treatment_of_missing_values_is_named_either_way():
    assert "has a number where a missing value makes R's NA" in complaint(np.nanmean, "base::mean")
    assert "is NaN where R answers" in complaint(np.mean, "base::mean", r_options={"na.rm": True})
