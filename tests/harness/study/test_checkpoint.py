import errno
import fcntl
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from harness.model.errors import UsageError
from harness.study import simulate
from harness.study.checkpoint import FILE_NAME, open_checkpoint
from harness.study.records import Batch, record_type
from harness.study.spec import load_study


@pytest.fixture
def saved(small_file, tmp_path):
    shutil.copy(small_file.with_name("checkpoint-v1.sqlite"), tmp_path / FILE_NAME)
    return tmp_path


def edit(folder, statement, *values):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        return database.execute(statement, values).fetchall()


def assert_refused_untouched(folder, study, message, **options):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(UsageError, match=message):
        simulate(study, out=folder, **{"python_only": True, "workers": 1} | options)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_gaps_are_found_whatever_the_order_of_saving(small, tmp_path):
    with open_checkpoint(tmp_path, load_study(small), with_r=False) as checkpoint:
        for first in (8, 3):
            checkpoint.save(Batch("a", first, np.zeros((2, 1), record_type()), [], {"python": 1.0, "r": 4.0}))
        assert checkpoint.missing("a", 12) == [range(1, 3), range(5, 8), range(10, 13)]
        assert checkpoint.missing("a", 6) == [range(1, 3), range(5, 7)]
        assert checkpoint.seconds(8) == {"python": 1.5, "r": 6.0}


def test_version_1_goes_on_under_other_versions_with_only_the_new_replicates(small, saved):
    edit(saved, "UPDATE settings SET json = ? WHERE name = 'versions'", '{"numpy": "1.0"}')
    result = simulate(small, replicates=6, python_only=True, out=saved, workers=1)
    assert edit(saved, "SELECT first, size FROM batches WHERE scenario = 'clean/n30'") == [(1, 4), (5, 2)]
    assert result.cells["replicates"].tolist() == [6] * 4
    assert "instead of 1.0" in (saved / "report.md").read_text()


def test_versions_that_give_other_numbers_add_no_replicate_but_report_on_the_saved_ones(small, saved):
    edit(saved, "UPDATE settings SET json = ? WHERE name = 'versions'", '{"numpy": "1.0"}')
    edit(saved, "UPDATE batches SET records = (SELECT records FROM batches WHERE scenario = 'cells/n30')")
    assert_refused_untouched(saved, small, "clean/n30 no longer gives the same numbers", replicates=6)
    assert len(simulate(small, replicates=4, python_only=True, out=saved, workers=1).fits) == 16
    assert "holds only for the earlier versions" in (saved / "report.md").read_text()


def test_saved_verdicts_are_never_credited_to_a_version_that_gives_other_numbers(small, tmp_path, r, monkeypatch):
    simulate(small, replicates=1, out=tmp_path, workers=1)
    edit(tmp_path, "UPDATE settings SET json = json_set(json, '$.numpy', '1.0') WHERE name = 'versions'")
    monkeypatch.setattr("harness.study.run._first_with_other_numbers", lambda checkpoint, batches: "clean/n30")
    assert_refused_untouched(tmp_path, small, "no longer gives the same numbers", replicates=1, python_only=False)


def test_saved_verdicts_are_never_credited_to_another_r(small, tmp_path, r):
    simulate(small, replicates=1, out=tmp_path, workers=1)
    edit(tmp_path, "UPDATE settings SET json = json_set(json, '$.robustbase', '0.95.0') WHERE name = 'versions'")
    assert_refused_untouched(tmp_path, small, "another R .* instead of 0.95.0", replicates=1, python_only=False)


def test_fewer_replicates_lose_nothing(small, saved):
    assert len(simulate(small, replicates=2, python_only=True, out=saved).fits) == 8
    assert edit(saved, "SELECT sum(size) FROM batches") == [(8,)]


def test_another_study_is_refused(small, saved, r):
    assert_refused_untouched(saved, small | {"seed": 8, "k": 1}, "differs in seed, k")
    assert_refused_untouched(saved, small, "run with --python-only", python_only=False)


def test_another_commands_results_are_refused(small, tmp_path):
    (tmp_path / "results.json").write_text("{}")
    assert_refused_untouched(tmp_path, small, "results of another run")


def test_a_second_run_at_once_is_refused(small, saved):
    with open_checkpoint(saved, load_study(small), with_r=False), pytest.raises(UsageError, match="Another run"):
        simulate(small, python_only=True, out=saved)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", "format version 3"),
        ("DROP TABLE batches", "damaged"),
    ],
)
def test_a_newer_or_damaged_checkpoint_is_refused(small, saved, statement, message):
    edit(saved, statement)
    assert_refused_untouched(saved, small, message)


def with_zeroed_score(folder):
    ((blob,),) = edit(folder, "SELECT records FROM batches WHERE rowid = 1")
    start = blob.index(b"\n") + 1  # of the first ψ, after the header of the .npy
    edit(
        folder, f"UPDATE batches SET records = x'{(blob[:start] + bytes(8) + blob[start + 8 :]).hex()}' WHERE rowid = 1"
    )


@pytest.mark.parametrize(
    "damage",
    [
        with_zeroed_score,
        lambda folder: edit(folder, "UPDATE batches SET records = x'00'"),
        lambda folder: edit(folder, "UPDATE batches SET cases = '['"),
    ],
)
def test_damaged_batches_are_computed_again(small, saved, damage):
    means = simulate(small, python_only=True, out=saved, workers=1).cells["psi_python"]
    damage(saved)
    assert simulate(small, python_only=True, out=saved, workers=1).cells["psi_python"].tolist() == pytest.approx(means)


def test_version_1_keeps_the_varimax_that_it_began_with(small, saved):
    def means(study, **options):
        return simulate(study, replicates=6, python_only=True, workers=1, **options).cells["psi_python"].tolist()

    assert means(small, out=saved) == pytest.approx(means(small | {"varimax_as_r": True}))
    assert means(small, out=saved) != pytest.approx(means(small))
    assert "Varimax stops where R's does" in (saved / "report.md").read_text()


def test_zeroed_bytes_are_noticed_in_format_1_too(small, saved):
    with_zeroed_score(saved)
    for expected in (1, 0):
        with (
            open_checkpoint(saved, load_study(small), with_r=False) as checkpoint,
            checkpoint.without_damaged_batches() as damaged,
        ):
            assert damaged == expected


def test_a_file_system_without_locks_is_not_called_another_run(small, saved, monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    with open_checkpoint(saved, load_study(small), with_r=False), pytest.raises(UsageError, match="has no locks"):
        monkeypatch.setattr(fcntl, "flock", no_locks)
        simulate(small, python_only=True, out=saved)
