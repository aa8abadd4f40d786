"""Each format, and tables of many columns."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from harness.readers import packing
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
    monkeypatch.setattr(packing, "MAX_BYTES", 10)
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


@pytest.mark.parametrize(
    ("name", "write", "display", "number", "label"),
    [
        ("a.dta", "write_dta", "%tm", 720, "2020-01"),
        ("a.dta", "write_dta", "%tq", 241, "2020-04"),
        ("a.dta", "write_dta", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("a.dta", "write_dta", "%tw", 3120, "3120"),
        ("a.sav", "write_sav", "MOYR8", 13797216000, "2020-01-01T00:00:00"),
        ("a.sav", "write_sav", "DATE11", 13797216000, "2020-01-01T00:00:00"),
        ("a.xpt", "write_xport", "MONYY7.", 21915, "2020-01-01"),
        ("a.xpt", "write_xport", "DATE9.", 21915, "2020-01-01"),
        ("a.xpt", "write_xport", "E8601DT19.", 21915 * 86400, "2020-01-01T00:00:00"),
    ],
)
def test_a_declared_date_is_left_out_even_if_it_is_out_of_range(tmp_path, name, write, display, number, label):
    frame = FRAME.assign(seen=[number, 9e14, np.nan])
    getattr(pyreadstat, write)(frame, str(tmp_path / name), variable_format={"seen": display})
    table = read_table(tmp_path / name)
    assert_clean(table)
    assert table.dropped_columns == {"seen": "dates or times"}
    assert read_table(tmp_path / name, index="seen").labels[0] == label


@pytest.mark.parametrize(
    ("name", "write", "display"), [("a.dta", "write_dta", "%9.2f"), ("a.xpt", "write_xport", "DOLLAR9.")]
)
def test_other_formats_are_numbers(tmp_path, name, write, display):
    getattr(pyreadstat, write)(FRAME, str(tmp_path / name), variable_format={"mass": display})
    assert_clean(read_table(tmp_path / name))


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_with_two_data_sets(tmp_path, version):
    path, contents = tmp_path / "a.xpt", []
    for name, frame in {"FIRST": FRAME.assign(more=1.5) + 1, "SECOND": FRAME}.items():
        pyreadstat.write_xport(frame, str(path), table_name=name, file_format_version=version)
        contents.append(path.read_bytes())
    path.write_bytes(contents[0] + contents[1][240:])
    with pytest.raises(InputError, match=r"'FIRST', 'SECOND'.*--sheet"):
        read_table(path)
    assert read_table(path, options=ReadOptions(sheet="FIRST")).values.shape == (3, 3)
    assert_clean(read_table(path, options=ReadOptions(sheet="SECOND")))


@pytest.mark.parametrize(("name", "write"), [("a.xpt", "write_xport"), ("a.sav", "write_sav"), ("a.dta", "write_dta")])
def test_a_latin_1_label_is_read_or_its_option_is_named(tmp_path, name, write):
    path = tmp_path / name
    getattr(pyreadstat, write)(FRAME, str(path), column_labels=["Gr??e", "T"])
    path.write_bytes(path.read_bytes().replace(b"Gr??e", "Größe".encode("latin-1")))
    try:
        table = read_table(path)
    except InputError as error:
        assert "--encoding cp1252" in str(error)
        table = read_table(path, options=ReadOptions(encoding="cp1252"))
    assert_clean(table)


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
