"""What earlier releases stored opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness.cli.report import builder_of
from harness.judging.judge import judge
from harness.methods.user import user_method
from harness.model.errors import UsageError
from harness.reporting.folder import write_reports
from harness.reporting.results import FORMAT_VERSION, load_results, parse
from harness.reporting.standing import standing
from harness.sides import Candidate, Ours
from harness.sides.recording import RecordedR, reference_side
from harness.study.analysis import analyse
from harness.study.checkpoint import open_checkpoint
from harness.study.spec import load_study
from harness.userdata import compare

RELEASED = Path(__file__).with_name("released")
RELEASES = ["0.1.0", "0.3.0"]


def holds(new, old):
    """Whether everything in `old` is in `new`."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


@pytest.mark.parametrize("kind", ["validate", "compare", "simulate"])
@pytest.mark.parametrize("release", RELEASES)
def test_results_lose_nothing_and_survive_a_rewrite(release, kind, tmp_path):
    path = RELEASED / release / f"{kind}.json"
    old, new = json.loads(path.read_bytes()), load_results(path)
    assert (new["first_format"], new["format_version"]) == (old.pop("format_version"), FORMAT_VERSION)
    if (release, kind) == ("0.1.0", "validate"):  # it called a refusal by both sides a match
        (refused,) = (case for case in old["cases"] if "square" in case["id"])
        refused["verdict"] = "both_refuse"
        old["summary"] |= {"match": old["summary"]["match"] - 1, "both_refuse": 1}
    assert holds(new, old)
    write_reports(new, tmp_path, builder_of(kind))
    assert load_results(tmp_path) == new


def test_what_only_format_1_had_keys_for_is_still_reported(tmp_path):
    write_reports(load_results(RELEASED / "0.1.0/compare.json"), tmp_path, builder_of("compare"))
    assert "The flagged rows furthest out are " in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_a_defect_of_an_earlier_format_stays_one_and_the_headline_says_why():
    run = parse(load_results(RELEASED / "0.3.0/validate.json"))
    assert "counted our own departures" in " ".join(standing(run).lines)


@pytest.mark.parametrize("release", RELEASES)
def test_a_recording_of_the_suite_gives_its_cases_and_answers(release):
    recording = RecordedR(RELEASED / release / "suite.zip")
    verdicts = {case.id: judge(case, Ours(), recording).verdict for case in recording.cases()}
    stored = {case["id"]: case["verdict"] for case in load_results(RELEASED / release / "validate.json")["cases"]}
    assert verdicts == stored


def test_a_recording_of_a_table_stands_in_for_r():
    assert compare(RELEASED / "0.3.0/data.csv", "mcd", seeds=0, recording=RELEASED / "0.3.0/table.zip").conforms


def test_a_recording_of_a_pair_knows_a_breakdown_and_a_changed_script(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "0.3.0", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    pair = user_method(lambda X: np.linalg.pinv(np.cov(X.T)), "my.R:f")
    recording = reference_side([pair], None, "pair.zip")
    rules = [judge(case, Candidate(pair.target), recording).rule for case in recording.cases(pair)]
    assert sorted(rules) == ["agrees", "agrees", "agrees", "no_yardstick"]
    Path("helper.R").write_text("inverse <- identity")
    with pytest.raises(UsageError, match="stale"):
        reference_side([pair], None, "pair.zip")


@pytest.mark.parametrize("release", RELEASES)
def test_a_checkpoint_gives_the_cells_that_its_release_reported(release, tmp_path):
    shutil.copy(RELEASED / release / "checkpoint.sqlite", tmp_path)
    study = load_study(RELEASED / release / "study.toml")
    with open_checkpoint(tmp_path, study, with_r=True) as checkpoint:
        with checkpoint.without_damaged_batches() as damaged:
            assert damaged == 0
        results = analyse(study, checkpoint, None, "robconform simulate study.toml", "")
    stored = load_results(RELEASED / release / "simulate.json")
    assert results["summary"] == stored["summary"]
    for name in ("psi_python", "psi_r", "mcse"):
        assert [cell[name] for cell in results["cells"]] == pytest.approx([cell[name] for cell in stored["cells"]])
