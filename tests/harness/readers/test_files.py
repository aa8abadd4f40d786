"""Each format, and tables of many columns."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from harness.readers import text
from harness.readers.options import ReadOptions
from harness.readers.table import read_table
from py_estimators import InputError

FRAME = pd.DataFrame({"mass": [1613.16, 0.25, 12.0], "temp": [-2.5, 3.0, 1e-3]})


def assert_clean(table):
    assert [name.lower() for name in table.columns] == ["mass", "temp"]
    np.testing.assert_allclose(table.values, FRAME, rtol=1e-12)


@pytest.mark.parametrize("name", ["a.data", "a", "a.2024", "a.csv.gz", "a.txt.bz2", "a.tsv.xz", "a.zip"])
def test_text_under_any_name_and_compressed(tmp_path, name):
    FRAME.to_csv(tmp_path / name, index=False)
    assert_clean(read_table(tmp_path / name))


def test_zstandard(tmp_path):
    with pa.output_stream(tmp_path / "a.csv.zst") as stream:
        stream.write(FRAME.to_csv(index=False).encode())
    assert_clean(read_table(tmp_path / "a.csv.zst"))


def test_the_size_limit_holds_for_what_is_unpacked(tmp_path, monkeypatch):
    FRAME.to_csv(tmp_path / "a.csv.gz")
    monkeypatch.setattr(text, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(tmp_path / "a.csv.gz")


def test_a_folder_of_parquet_files(tmp_path):
    FRAME.assign(part=[1, 1, 2]).to_parquet(tmp_path, partition_cols=["part"], index=False)
    (tmp_path / "_SUCCESS").touch()
    assert_clean(read_table(tmp_path))


def test_a_folder_of_other_files(tmp_path):
    with pytest.raises(InputError, match="no rows"):
        read_table(tmp_path)
    FRAME.to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="folder of Parquet files"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.sav", "write_sav"), ("a.por", "write_por"), ("a.dta", "write_dta"), ("a.xpt", "write_xport")],
)
def test_spss_stata_and_sas(tmp_path, name, write):
    frame = FRAME.assign(subject=[7.0, 8.0, 11.0], seen=pd.date_range("2024-01-01", periods=3).date)
    getattr(pyreadstat, write)(frame, str(tmp_path / name))
    table = read_table(tmp_path / name)
    assert_clean(table)
    assert list(table.labels) == ["7", "8", "11"]


def test_what_an_spss_file_declares(tmp_path):
    frame = pd.DataFrame({"mass": [1.5, -9, 2.5], "party": [1, 2, 3]})
    declared = {"missing_ranges": {"mass": [-9]}, "variable_value_labels": {"party": {1: "A", 2: "B", 3: "C"}}}
    pyreadstat.write_sav(frame, str(tmp_path / "a.sav"), **declared)
    table = read_table(tmp_path / "a.sav")
    assert table.dropped.tolist() == [2]
    assert "labels in the file: 'party'" in table.notes[0]


def test_a_sheet_with_units_and_numbers_typed_as_text(tmp_path):
    rows = [["g", "°C"], [1613.16, "-2,5"], [0.25, 3], [12, 0.001]]
    pd.DataFrame(rows, columns=FRAME.columns).to_excel(tmp_path / "a.xlsx", index=False)
    assert_clean(read_table(tmp_path / "a.xlsx", options=ReadOptions(decimal=",")))


WIDE = """
import resource, sys, numpy as np
from harness.readers.table import read_table
before = resource.getrusage(resource.RUSAGE_SELF)
table = read_table(sys.argv[1])
after = resource.getrusage(resource.RUSAGE_SELF)
np.save(sys.argv[2], table.values)
per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
print(after.ru_utime - before.ru_utime, (after.ru_maxrss - before.ru_maxrss) / per_megabyte)
"""


def test_a_wide_table_takes_little_time_and_memory(tmp_path):
    values = np.random.default_rng(0).integers(0, 1000, (100, 50_000))
    written = np.array([f"{number / 8}" for number in range(1000)], object)[values]
    written[3] = "?"
    lines = [["sample", *(f"g{place}" for place in range(50_000))], *([f"s{n}", *row] for n, row in enumerate(written))]
    (tmp_path / "wide.csv").write_text("\n".join(map(",".join, lines)))
    command = [sys.executable, "-c", WIDE, tmp_path / "wide.csv", tmp_path / "read.npy"]
    seconds, megabytes = map(float, subprocess.check_output(command).split())
    assert np.array_equal(np.load(tmp_path / "read.npy"), np.delete(values, 3, axis=0) / 8)
    assert seconds < 20
    assert megabytes < 600
