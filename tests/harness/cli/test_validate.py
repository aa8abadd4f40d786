import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.model.errors import UsageError
from harness.reporting.results import load_results
from harness.reporting.run_diff import diff_runs
from harness.sides.recording import RecordedR, record_to

FROZEN = Path(__file__).parent / "version1"
TROUBLE = """
import os, time
from py_estimators import pearson

def fit(X, seed):
    if X.shape == (75, 4): raise RuntimeError("<b>boom</b>")
    if X.shape == (38, 5): time.sleep(600)
    if X.shape == (86, 8): os.abort()
    if X.shape == (47, 2): return {"center": [0.0]}
    return pearson(X)
"""


def verdicts(folder):
    return {case["data"]["name"].removeprefix("data/"): case["verdict"] for case in load_results(folder)["cases"]}


def test_a_troubled_candidate_costs_one_case_each_time(robconform, tmp_path):
    (tmp_path / "trouble.py").write_text(TROUBLE)
    expected = {"hbk": "error", "bushfire": "error", "milk": "error", "starsCYG": "mismatch", "wood": "match"}
    cases = [f"--case=data/{name}/" for name in expected]
    run = robconform(
        "validate", "--candidate=trouble:fit", "--estimator=pearson", "--time-limit=5", *cases, cwd=tmp_path
    )
    folder = tmp_path / "robconform-validate"
    assert (run.returncode, verdicts(folder)) == (1, expected)
    assert "\x1b" not in run.stdout + run.stderr
    assert len(list(folder.glob("mismatches/*/show.R"))) == 1
    junit = ElementTree.parse(folder / "junit.xml").getroot()
    assert [junit.get(name) for name in ("tests", "failures", "errors")] == ["5", "1", "3"]
    assert any("<b>boom</b>" in error.get("message") for error in junit.iter("error"))


def test_a_recording_stands_in_for_r(robconform, tmp_path, monkeypatch):
    cases = ["--case=CovOgk/data/hbk/default", "--case=covMcd/hard/times-1e-08/default", "--case=few-rows-16x10"]
    assert robconform("validate", *cases, "--record=r.zip", "--out=live", "--workers=1", cwd=tmp_path).returncode == 0
    monkeypatch.setenv("ROBCONFORM_CACHE", str(tmp_path / "no-r"))
    assert robconform("validate", "--recording=r.zip", "--out=replay", "--workers=1", cwd=tmp_path).returncode == 0
    assert not (tmp_path / "no-r").exists()
    assert load_results(tmp_path / "replay")["cases"] == load_results(tmp_path / "live")["cases"]
    assert set(verdicts(tmp_path / "replay").values()) == {"match", "reference_defect", "known_difference"}
    assert "were recorded on" in (tmp_path / "replay" / "report.md").read_text()
    assert "Nothing changed" in robconform("diff", "live", "replay", cwd=tmp_path).stdout


def test_version_1_files_still_open(robconform, tmp_path):
    run = robconform("validate", "--recording", FROZEN / "recording.zip", "--workers=1", cwd=tmp_path)
    assert (run.returncode, "record again" in run.stdout) == (3, True)  # one case needs a question that it lacks
    found = [case["verdict"] for case in load_results(tmp_path / "robconform-validate")["cases"]]
    assert found == ["match", "error", "reference_defect", "match"]
    shutil.copy(FROZEN / "results.json", tmp_path)
    assert robconform("report", tmp_path).returncode == 0
    assert "Conforms" in (tmp_path / "report.md").read_text()


def rewritten(path, change, packing=zipfile.ZIP_STORED):
    with zipfile.ZipFile(FROZEN / "recording.zip") as old, zipfile.ZipFile(path, "w", packing) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))


def flip_a_bit(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def padded(name, data):
    return data + b" " * 5_000_000 if name == "manifest.json" else data


def with_a_huge_shape(name, data):
    return re.sub(rb"\(\d+, \d+\), } {12}", b"(999999999999, 99), }", data) if "npy" in name else data


DAMAGE = {
    "packed by bzip2": lambda path, good: rewritten(path, padded, zipfile.ZIP_BZIP2),
    "a huge array": lambda path, good: rewritten(path, with_a_huge_shape),
    "cut short": lambda path, good: path.write_bytes(good[:-100]),
    "a flipped bit": lambda path, good: path.write_bytes(flip_a_bit(good, len(good) // 2)),
    "other data": lambda path, good: rewritten(path, lambda name, b: flip_a_bit(b, 200) if "npy" in name else b),
    "another zip": lambda path, good: zipfile.ZipFile(path, "w").close(),
    "text": lambda path, good: path.write_text("a,b\n1,2\n"),
    "missing": lambda path, good: None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_recording_is_refused(tmp_path, damage):
    DAMAGE[damage](tmp_path / "r.zip", (FROZEN / "recording.zip").read_bytes())
    with pytest.raises(UsageError, match="not a usable recording"):
        RecordedR(tmp_path / "r.zip").cases()


def test_newer_formats_are_refused(tmp_path):
    rewritten(tmp_path / "r.zip", lambda name, data: data.replace(b'"format_version": 1', b'"format_version": 3'))
    (tmp_path / "results.json").write_text(json.dumps({"format_version": 99}))
    for read in (RecordedR(tmp_path / "r.zip").cases, lambda: load_results(tmp_path)):
        with pytest.raises(UsageError, match="Upgrade robconform"):
            read()


def test_recording_overwrites_no_other_file(tmp_path):
    (tmp_path / "data.csv").write_text("precious")
    with pytest.raises(UsageError, match="another name"), record_to(tmp_path / "data.csv", {}):
        pass
    assert (tmp_path / "data.csv").read_text() == "precious"


def test_diff_shows_what_got_worse_and_whose_answer_moved():
    old, new = load_results(FROZEN), load_results(FROZEN)
    new["environment"]["r"]["robustbase"] = "1.0.0"
    case = next(case for case in new["cases"] if case["verdict"] == "match")
    case["verdict"], case["reference_side"]["answer_hash"] = "mismatch", "other"
    found = diff_runs(old, new)
    assert (found.is_worse, diff_runs(new, old).is_worse) == (True, False)
    assert list(found.changes) == ["Versions", "match → mismatch", "R's answer is not the same to the last bit"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["validate", "--estimator=absent"], 2, "Choose from: mcd"),
        (["validate", "--candidate=nowhere:fit"], 2, "No module named 'nowhere'"),
        (["validate", "--case=pearson/data/hbk", "--case=typo"], 2, "fits --case typo"),
        (["validate", "--robustbase=0.5"], 2, "0.99 or 0.95"),
        (["validate", "--out", __file__], 2, "not a writable folder"),
        (["validate", "--record", f"{__file__}/r.zip"], 2, "another --record"),
        (["validate", "--r-home=."], 3, "R RHOME"),
        (["report", "."], 2, "There is no results.json"),
    ],
)
def test_bad_usage_gets_a_message(robconform, tmp_path, arguments, status, message):
    run = robconform(*arguments, cwd=tmp_path)
    assert (run.returncode, message in run.stderr, "Traceback" in run.stderr) == (status, True, False)


@pytest.mark.parametrize(
    ("name", "text"), [("report.md", "My paper"), ("results.json", '{"kind": "simulate"}'), ("results.json", "[1]")]
)
def test_a_run_overwrites_only_its_own_kind(robconform, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    for command in (["validate"], ["compare", "data.csv"], ["simulate", "paper"]):
        run = robconform(*command, "--out=.", cwd=tmp_path)
        assert (run.returncode, "--out" in run.stderr, (tmp_path / name).read_text()) == (2, True, text)


def test_help_imports_nothing_heavy():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, harness.cli; print(*sys.modules)"], text=True)
    assert not {"numpy", "pandas", "numba", "jinja2", "pydantic", "rattler"} & set(loaded.split())


def test_several_estimators_are_chosen_and_the_rest_are_said_to_be_left_out(robconform, tmp_path):
    done = robconform("validate", "--estimator", "pearson,mad", "--case", "data/wood", "--workers", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "robconform-validate/results.json").read_text())
    assert {case["estimator"] for case in results["cases"]} == {"pearson", "mad"}
    assert "mcd" in results["estimators_left_out"]
    assert "mad" not in results["estimators_left_out"]


def test_a_second_run_cannot_record_to_the_same_file(robconform, tmp_path):
    with record_to(tmp_path / "r.zip", {"R": "4.5.0"}):
        second = robconform("compare", "robustbase::hbk", "--estimator=pearson", "--record=r.zip", cwd=tmp_path)
    assert (second.returncode, "Another run is recording" in second.stderr) == (2, True)
    assert RecordedR(tmp_path / "r.zip").versions() == {"R": "4.5.0"}
