import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.readers.options import ReadOptions
from harness.readers.table import read_table
from py_estimators import InputError
from r_bridge import RChoice

VALUES = [[1613.16, -2.5], [0.25, 3.0], [12.0, 1e-3]]
FRAME = pd.DataFrame(VALUES, columns=["mass", "temp"])
CLEAN = "mass,temp\n1613.16,-2.5\n0.25,3\n12,1e-3\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *, columns=None, index=None, saved_as="utf-8", **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(saved_as))
        return read_table(path, columns=columns, index=index, options=ReadOptions(**options))

    return read


def assert_clean(table):
    assert table.columns == ("mass", "temp")
    assert table.values.tolist() == VALUES


SAVED_OTHERWISE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'mass,temp\n"1613,16","-2,5"\n"0,25",3\n12,"0,001"\n',
    "thousands marks": "mass;temp\n1.613,16;−2,5\n0,25;3\n12;0,001\n",
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "title": "Field trial\n\n" + CLEAN,
    "padded title": "Field trial,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "write.csv": '"","mass","temp"\n"1",1613.16,-2.5\n"2",0.25,3\n"3",12,1e-3\n',
    "write.table": '"mass" "temp"\n"1" 1613.16 -2.5\n"2" 0.25 3\n"3" 12 1e-3\n',
    "aligned": "     mass   temp\n1 1613.16   -2.5 \n2    0.25      3\n3      12   1e-3\n",
    "id column": "ID,mass,temp\n7,1613.16,-2.5\n9,0.25,3\n4,12,1e-3\n",
    "text and dates": "site,mass,day,temp\nA,1613.16,01.02.2024,-2.5\nA,0.25,02.02.2024,3\nB,12,03.02.2024,1e-3\n",
    "dates as numbers": "mass,date,temp\n1613.16,45300,-2.5\n0.25,45301,3\n12,45309,1e-3\n",
    "incomplete rows": CLEAN + "NA,4\n5,\nInf,1\n?,2\n#NULL!,3\n#DIV/0!,3\n",
    "savetxt": "# " + CLEAN.replace(",", " "),
    "savetxt with commas": "# " + CLEAN,
    "comments": "# made on Monday by the lab\n# second try\n" + CLEAN.replace(",", " "),
    "a title of several words": "A trial in the field\n" + CLEAN.replace(",", " "),
    "spaces and tabs": CLEAN.replace(",", "  \t", 2).replace(",", " "),
    "units": CLEAN.replace("temp\n", "temp\ng,°C\n"),
    "headings over the names": "Trial,Trial\n" + CLEAN,
    "one unit": CLEAN.replace("temp\n", "temp\n,°C\n"),
    "questions": CLEAN.replace("temp\n", 'temp\n"How heavy, in g?",How warm?\n"{""Id"":""Q1""}","{""Id"":""Q2""}"\n'),
    "limits": "Sample,mass,temp\nUnits,g,C\nDetection Limit,0.1,1\nx,1613.16,-2.5\ny,0.25,3\nz,12,1e-3\n",
    "addresses": "mass,temp,host\n1613.16,-2.5,192.0.2.1\n0.25,3,192.0.2.20\n12,1e-3,192.0.2.3\n",
    "addresses like numbers": "mass;temp;host\n1613,16;-2,5;198.151.100.201\n0,25;3;10.0.0.1\n12;1e-3;10.100.100.100\n",
    "versions": "mass,temp,release\n1613.16,-2.5,1.2.3\n0.25,3,1.2.3\n12,1e-3,10.4.1\n",
    "mixed identifiers": "mass,temp,InvoiceNo\n1613.16,-2.5,536365\n0.25,3,C536379\n12,1e-3,536380\n",
}


@pytest.mark.parametrize("text", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_a_file_saved_otherwise_gives_the_clean_result(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.25", "oops"), "'mass', line 3: 'oops' is not a number"),
        ("Title\n\n" + CLEAN.replace("\n0.25", "\n \n\noops"), "'mass', line 7: 'oops'"),
        ("a,b\n1,n.d.\n2,n.d.\n3,n.d.\n4,0.5\n", "'b', line 2: 'n.d.'"),
        ("a,b\n<0.1,<0.5\n2,3\n3,4\n", "'a', line 2: '<0.1'"),
        ("a,b\nn.d.,n.d.\n2,n.d.\n3,4\n5,6\n", "'a', line 2: 'n.d.'"),
        ("k,a\nx,1\ny,2\nLOD,0.1\n", "--last-row 3"),
        ("a,b\n1,5%\n2,6%\n3,7%\n", "'b', line 2: '5%'"),
        ("a;b\n1,5;2,5\n2,5;3.5\n", "line 3: '3.5'.*decimal mark in use is ','"),
        ("a;b\n1.234;2\n2.345;3\n", "--decimal"),
        ("a;b\n1,5;2,5\n2,5;3.125\n", "line 3: '3.125'.*--decimal"),
        ("1,2\n3,4\n5,7\n", "--header-row 0"),
        ("a\n1,5\n2,5\n3,25\n", "--separator"),
        (CLEAN + "1,2,3\n", "Line 5 has 3 fields"),
        ("k,a\nx,1\ny,2\nTotal,3\n", "--last-row 3"),
        ("k,a\nx,1\ny,2\nMean,1.5\nSD,0.7\n", "--last-row 3"),
        ('a,b,k\n1,2,w\n3,4,"x\n5,6,y\n7,8,z\n', "Line 3 opens a quote"),
        ('k,a,b\nw,1,2\n"x,3,4\n"y,5,6\nz,7,8\n', "Line 3 opens a quote"),
        ("a,a\n1,2\n3,4\n", "More than one column is named 'a'"),
        ("a,b\n1,\n,2\n", "No row is complete"),
        ("", "no numbers"),
    ],
)
def test_doubt_is_an_error_that_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_settle_the_doubts(read):
    assert read("a;b\n1.234;2\n2.345;3\n", decimal=",").values.tolist() == [[1234, 2], [2345, 3]]
    assert read("1,2\n3,4\n", header_row=0).values.tolist() == [[1, 2], [3, 4]]
    assert read("2019,2020\n3,4\n5,6\n", header_row=1).columns == ("2019", "2020")
    assert read("a\n1,5\n2,5\n", separator=";").values.tolist() == [[1.5], [2.5]]
    assert_clean(read(CLEAN + "Source: a survey\n", last_row=4))
    assert_clean(read(CLEAN, saved_as="utf-16", encoding="utf-16"))
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN, saved_as="utf-16")


def test_it_accounts_for_every_row_and_column(read):
    table = read("name,a,site,b,c\nx,1,A,2,\n\ny,NA,A,3,\nz,4,B,5,\n")
    assert list(table.labels) == ["x", "z"]
    assert (table.places.tolist(), table.dropped.tolist()) == ([2, 5], [4])
    assert table.dropped_columns == {"site": "text", "c": "empty"}


def test_a_row_under_the_header_is_named(read):
    table = read(SAVED_OTHERWISE["limits"])
    assert [note[:6] for note in table.notes] == ["Line 2", "Line 3"]
    assert (table.places.tolist(), list(table.labels)) == ([4, 5, 6], ["x", "y", "z"])


def test_a_row_of_missing_values_is_counted_and_na_can_be_a_name(read):
    assert read("Na,K\nNA,NA\n1,2\n3,5\n").dropped.tolist() == [2]
    assert list(read("country,a\nNA,1\nZA,2\n").labels) == ["NA", "ZA"]


def test_missing_codes(read):
    text = CLEAN + "-999.0,1\n2,N.D.\n"
    assert_clean(read(text, missing=[-999, "n.d."]))
    assert_clean(read(SAVED_OTHERWISE["decimal commas"] + "-99,90;1\n", missing="-99,9"))
    frame = pd.DataFrame({"a": np.float32([1, -99.9, 2])})
    assert read_table(frame, options=ReadOptions(missing=-99.9)).dropped.tolist() == [2]


def test_line_breaks_in_quotes(read):
    table = read('"mass\n(g)",temp,note\n1,2,"wet,\ncold"\n3,4,dry\n', columns=["mass (g)", "temp"])
    assert (table.values.tolist(), table.places[0], table.notes) == ([[1, 2], [3, 4]], 3, ())


def test_columns_and_index_choose(read):
    table = read("k,a,b,c\n007,1,oops,2\n008,3,4,5\n", columns=["C", "a"], index="k")
    assert (table.values.tolist(), list(table.labels)) == ([[2, 1], [5, 3]], ["007", "008"])
    with pytest.raises(InputError, match="no column 'z'"):
        read(CLEAN, columns=["z"])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=8))
def test_numbers_arrive_exactly(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("exact") / "data.csv"
    path.write_text("a,b\n" + "".join(f"{number!r},1\n" for number in numbers))
    assert read_table(path).values[:, 0].tolist() == numbers


def test_workbook(tmp_path):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Notes"]}).to_excel(book, sheet_name="Notes", index=False)
        dated = FRAME.assign(when=pd.date_range("2024-01-01", periods=3), ok=True)
        dated.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Field trial"
    table = read_table(path)
    assert_clean(table)
    assert table.places.tolist() == [4, 5, 6]


def test_two_tables_need_a_choice(tmp_path):
    path = tmp_path / "data.RData"
    rdata.write_rda(path, {"first": FRAME + 1, "second": FRAME})
    with pytest.raises(InputError, match=r"'first', 'second'.*--sheet"):
        read_table(path)
    assert_clean(read_table(path, options=ReadOptions(sheet="second")))


@pytest.fixture
def run_r(tmp_path):
    def run_r(script):
        (tmp_path / "write.R").write_text(script)
        subprocess.run([RChoice().prepare() / "bin" / "Rscript", "--vanilla", "write.R"], cwd=tmp_path, check=True)

    return run_r


def test_files_that_r_wrote(tmp_path, run_r):
    script = """
    m <- matrix(c(1613.16, 0.25, 12, -2.5, 3, 1e-3), 3, dimnames = list(c("x", "y", "z"), c("mass", "temp")))
    d <- data.frame(m, day = Sys.Date() + 1:3, at = Sys.time() + 1:3, kind = factor(c(1, 1, 2)), ok = TRUE)
    saveRDS(m, "matrix.rds"); save(d, file = "frame.RData"); write.csv2(d[1:4], "frame.csv")
    fit <- lm(mass ~ temp, d); f <- function(x) x; counts <- table(d$kind); save(fit, f, counts, d, file = "all.RData")
    saveRDS(data.frame(a = c(1L, NA, 3L), b = c(1, 2, 4)), "missing.rds")
    """
    run_r(script)
    for name in ("matrix.rds", "frame.RData", "frame.csv", "all.RData"):
        table = read_table(tmp_path / name)
        assert_clean(table)
        assert list(table.labels) == ["x", "y", "z"]
    table = read_table(tmp_path / "missing.rds")
    assert (table.values.tolist(), list(map(str, table.labels))) == ([[1, 1], [3, 4]], ["1", "3"])


def test_columns_of_r_that_are_not_plain_vectors(tmp_path, run_r):
    run_r("""
    d <- data.frame(series = ts(c(5, 6, 8), start = 2))
    d$scaled <- scale(c(1, 2, 3)); d$m <- cbind(a = 1:3, b = 4:6); d$list <- list(1:2, 3, "x")
    d$big <- structure(readBin(writeBin(c(7L, 0L, -2L, -1L, 0L, 1L), raw()), "double", 3), class = "integer64")
    saveRDS(d, "odd.rds"); saveRDS(ts(cbind(a = 1:3, b = 4:6), start = 1990), "series.rds")
    saveRDS(data.frame(a = 1:3, a = 4:6, b = 7:9, check.names = FALSE), "twice.rds")
    """)
    table = read_table(tmp_path / "odd.rds")
    assert (table.columns, list(table.dropped_columns)) == (("series", "scaled", "m.a", "m.b", "big"), ["list"])
    assert table.values.T.tolist() == [[5, 6, 8], [-1, 0, 1], [1, 2, 3], [4, 5, 6], [7, -2, 2**32]]
    assert read_table(tmp_path / "series.rds").values.T.tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(InputError, match="same name"):
        read_table(tmp_path / "twice.rds")


def test_lists_of_tables_and_time_series(tmp_path, run_r):
    run_r("""
    d <- data.frame(mass = c(1613.16, 0.25, 12), temp = c(-2.5, 3, 1e-3)); days <- as.Date("2020-01-01") + 0:2
    saveRDS(list(x = d, note = "run 1", fit = lm(mass ~ temp, d)), "list.rds")
    trial <- list(first = d + 1, list(inner = d)); save(trial, file = "nested.RData")
    saveRDS(structure(as.matrix(d), index = days, class = "zoo"), "zoo.rds")
    seconds <- structure(as.numeric(days) * 86400 - 9 * 3600, tzone = "Asia/Tokyo", tclass = c("POSIXct", "POSIXt"))
    saveRDS(structure(as.matrix(d), index = seconds, class = c("xts", "zoo")), "xts.rds")
    older <- structure(as.matrix(d), index = c(seconds), .indexCLASS = "Date", .indexTZ = "Asia/Tokyo")
    saveRDS(structure(older, class = c("xts", "zoo")), "older.rds")
    """)
    assert_clean(read_table(tmp_path / "list.rds"))
    assert_clean(read_table(tmp_path / "nested.RData", options=ReadOptions(sheet="trial$2$inner")))
    for name in ("zoo.rds", "xts.rds", "older.rds"):
        table = read_table(tmp_path / name)
        assert_clean(table)
        assert list(table.labels) == list(pd.date_range("2020-01-01", periods=3))


def test_valid_files_of_r_with_unusual_things_in_or_beside_the_table(tmp_path, run_r):
    run_r(r"""
    d <- data.frame(mass = c(1613.16, 0.25, 12), temp = c(-2.5, 3, 1e-3))
    key <- as.raw(1:5); lazy <- (function(x) function() x)(stop()); base <- sd
    attached <- as.environment("package:stats")
    suppressWarnings(save(key, lazy, base, attached, d, file = "beside.RData"))
    for (i in 1:1500) assign(paste0("v", i), i)
    save(list = c(paste0("v", 1:1500), "d"), file = "many.RData")
    saveRDS(d, "plain.rds", compress = FALSE); saveRDS(d, "ascii.rds", ascii = TRUE)
    saveRDS(d, "xz.rds", compress = "xz")
    d$kind <- addNA(factor(c("a", NA, "b"))); d$bytes <- as.raw(1:3); d$ok <- c(TRUE, NA, FALSE)
    d$month <- structure(2020 + 0:2 / 12, class = "yearmon"); d$visit <- structure(720:722, format.stata = "%tm")
    d$never <- as.Date(c(0, Inf, 1e12))
    attr(d$mass, "label") <- "Gr\xf6\xdfe"; attr(d, "made_by") <- function() 1
    saveRDS(d, "inside.rds")
    """)
    with pa.output_stream(tmp_path / "zstd.rds", compression="zstd") as stream:
        stream.write((tmp_path / "plain.rds").read_bytes())
    for name in ("beside.RData", "many.RData", "plain.rds", "ascii.rds", "xz.rds", "zstd.rds", "inside.rds"):
        assert_clean(read_table(tmp_path / name))


def test_the_encoding_of_text_from_r(tmp_path, run_r):
    run_r(r"""
    d <- data.frame(site = c("K\xf6ln", "Bonn"), x = c(1.5, 2)); saveRDS(d, "unmarked.rds", version = 2)
    Encoding(d$site) <- "latin1"; saveRDS(d, "marked.rds")
    """)
    assert read_table(tmp_path / "marked.rds").labels[0] == "Köln"
    with pytest.raises(InputError, match="--encoding cp1252"):
        read_table(tmp_path / "unmarked.rds")
    assert read_table(tmp_path / "unmarked.rds", options=ReadOptions(encoding="cp1252")).labels[0] == "Köln"


def test_missing_codes_that_an_r_file_declares(tmp_path, run_r):
    run_r("""
    spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr"))
    d <- list(a = spss(c(1.5, 997, 998, 2, 3), na_range = c(997, Inf), labels = c(refused = 997)),
              b = spss(c(1L, 2L, 3L, -9L, 5L), na_values = -9L))
    saveRDS(structure(d, class = "data.frame", row.names = c(NA, -5L)), "a.rds")
    """)
    table = read_table(tmp_path / "a.rds")
    assert (table.values.tolist(), table.notes) == ([[1.5, 1], [3, 5]], ())


def test_lists_and_bytes_are_left_out(tmp_path):
    FRAME.assign(tags=[[1], [2, 3], []], blob=b"\xff").to_parquet(tmp_path / "data.parquet")
    assert_clean(read_table(tmp_path / "data.parquet"))


def test_the_last_row_holds_for_every_format(tmp_path):
    frame = pd.DataFrame([*VALUES, [9.0, 9.0]], columns=FRAME.columns)
    frame.to_parquet(tmp_path / "data.parquet")
    rdata.write_rds(tmp_path / "data.rds", frame)
    for source in (frame, tmp_path / "data.parquet", tmp_path / "data.rds"):
        assert_clean(read_table(source, options=ReadOptions(last_row=3)))


@pytest.mark.filterwarnings("error")
def test_infinite_cells_raise_no_warning():
    assert read_table(np.array([[np.inf], [np.inf], *[[1.0]] * 10])).dropped.tolist() == [1, 2]


def test_parquet_and_dataframes_keep_their_index(tmp_path):
    frame = FRAME.set_axis(["x", "y", "z"]).astype("Float64").assign(when=pd.Timestamp("2024-01-01"))
    frame.to_parquet(tmp_path / "data.parquet")
    for source in (tmp_path / "data.parquet", frame):
        table = read_table(source)
        assert_clean(table)
        assert list(table.labels) == ["x", "y", "z"]


def test_a_stray_word_in_a_dataframe_is_an_error():
    with pytest.raises(InputError, match="'a', row 2: 'oops'"):
        read_table(pd.DataFrame({"a": [1.5, "oops", 2], "b": [1, 2, 3]}))


def test_masked_cells_are_missing():
    assert read_table(np.ma.masked_equal([[1.0, 2], [9, 3], [4, 5]], 9)).dropped.tolist() == [2]


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".rds", ".pdf", ".gz", ".zip", ".sav", ".dta", ".sas7bdat"])
def test_a_damaged_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    path.write_bytes(b"not a table")
    with pytest.raises(InputError, match=path.name):
        read_table(path)
