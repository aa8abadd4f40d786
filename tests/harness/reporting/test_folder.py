import errno
from pathlib import Path

import pytest

from harness.reporting.folder import render_reports, write_reports
from harness.reporting.results import load_results
from harness.suite.report import build_report


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def scripts(text):
    def add(folder):
        (folder / "mismatches/case").mkdir(parents=True)
        (folder / "mismatches/case/show.R").write_text(text)

    return add


@pytest.mark.parametrize("later", [[{}], [{}, {"errors": {"center": 1e-12}}]], ids=["fewer cases", "another answer"])
def test_results_that_a_run_does_not_reproduce_are_kept_whole(suite_with, tmp_path, later):
    write_reports(suite_with({}, {}), tmp_path, build_report, scripts("first"))
    first = contents(tmp_path)
    kept = write_reports(suite_with(*later), tmp_path, build_report)
    assert contents(kept) == first
    assert load_results(tmp_path)["cases"] == suite_with(*later)["cases"]
    assert not (tmp_path / "mismatches").exists()


def test_a_run_that_reproduces_the_earlier_one_replaces_it(suite_with, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    write_reports(suite_with({}), tmp_path, build_report, scripts("first"))
    names = set(contents(tmp_path))
    assert write_reports(suite_with({}, {}), tmp_path, build_report, scripts("again")) is None
    assert set(contents(tmp_path)) == names


def test_runs_of_the_same_second_do_not_replace_each_other(suite_with, tmp_path):
    places = [write_reports(suite_with({"seed": seed}), tmp_path, build_report) for seed in range(3)]
    assert [load_results(place)["cases"][0]["seed"] for place in (*places[1:], tmp_path)] == [0, 1, 2]


@pytest.mark.parametrize(("step", "call"), [("write_text", 1), ("write_text", 4), ("replace", 2), ("replace", 8)])
def test_a_full_disk_leaves_the_folder_as_it_was(suite_with, tmp_path, monkeypatch, step, call):
    write_reports(suite_with({}), tmp_path, build_report, scripts("first"))
    before, calls, real = contents(tmp_path), [], getattr(Path, step)

    def failing(*arguments, **keywords):
        calls.append(arguments)
        if len(calls) == call:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments, **keywords)

    monkeypatch.setattr(Path, step, failing)
    with pytest.raises(OSError, match="No space"):
        write_reports(suite_with({"seed": 2}), tmp_path, build_report, scripts("second"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("write", [write_reports, render_reports])
def test_an_edited_report_is_kept_and_an_unedited_one_is_not(suite_with, tmp_path, write):
    write_reports(suite_with({}), tmp_path, build_report)
    assert write(suite_with({}), tmp_path, build_report) is None
    (tmp_path / "report.md").write_text("my notes")
    assert (write(suite_with({}), tmp_path, build_report) / "report.md").read_text() == "my notes"
    assert write(suite_with({}), tmp_path, build_report) is None


def test_what_a_killed_run_left_is_removed(suite_with, tmp_path):
    (tmp_path / ".unfinished-abc/mismatches").mkdir(parents=True)
    write_reports(suite_with({}), tmp_path, build_report)
    assert not list(tmp_path.glob(".unfinished-*"))
