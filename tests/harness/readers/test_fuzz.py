"""A table saved in any dialect that we claim reads back the same, or gets one of our own errors."""

import contextlib
import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.readers.options import ReadOptions
from harness.readers.table import read_table
from py_estimators import InputError

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)

NAMES = ["Cu", "Na", "mass (g)", "größe", "a,b", "x;y", 'say "when"', "p|q", "V2", "2nd"]
NUMBERS = st.one_of(
    st.integers(-2000, 2000),
    st.integers(-(10**7), 10**7).map(lambda number: number / 1000),
    st.floats(allow_nan=False, allow_infinity=False),
)
LABELS = ["x", "New York", "a, b; c", 'the "old" one', "two\nlines", "é"]


@st.composite
def saved_tables(draw):
    """The bytes of a file, its encoding, and the names and complete rows that it holds."""
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
    rows = draw(st.lists(st.lists(NUMBERS, min_size=len(names), max_size=len(names)), min_size=2, max_size=8))
    separator, mark = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(".,"))
    notation = draw(st.sampled_from(["", ","]))  # without or with thousands marks
    marks = str.maketrans(".,", ",." if mark == "," else ".,")
    body = [[format(number, notation).translate(marks) for number in row] for row in rows]
    if draw(st.booleans()):
        gap = draw(st.sampled_from(["NA", "?", "#NULL!", "NaN", "."]))
        body.insert(draw(st.integers(0, len(body))), [gap, *body[0][1:]])
    table = [list(names), *body]
    if draw(st.booleans()):
        table.insert(1, ["ppm"] * len(names))
    if draw(st.booleans()):
        place = draw(st.integers(0, len(names)))
        for row in table:
            row.insert(place, "remark" if row is table[0] else draw(st.sampled_from(LABELS)))
    table[:0] = draw(st.sampled_from([[], [["Field trial"], []], [[], []]]))

    text = io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    line_end = draw(st.sampled_from(["\n", "\r\n"]))
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows(table)
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return text.getvalue().encode(encoding), encoding.removesuffix("-sig"), (separator, mark), names, rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def test_a_saved_table_reads_back_the_same(folder):
    outcomes = []

    @seeded
    @given(saved_tables(), st.booleans())
    def check(saved, is_compressed):
        content, encoding, (separator, mark), names, rows = saved
        path = folder / ("a.gz" if is_compressed else "a.csv")
        path.write_bytes(gzip.compress(content) if is_compressed else content)
        for stated in ({}, {"separator": separator, "decimal": mark}):
            try:
                table = read_table(path, options=ReadOptions(encoding=encoding, **stated))
            except InputError:
                outcomes.append(False)
            else:
                assert (list(table.columns), table.values.tolist()) == (names, rows)
                outcomes.append(True)

    check()
    assert sum(outcomes) > 0.9 * len(outcomes)


@seeded
@given(
    st.lists(st.sampled_from([*'ab,,;\t "#.-é\0\r', "\n", "\n", "1", "25", "3.5", "NA", "id", "1e999"]), max_size=40)
)
def test_any_text_gives_a_table_or_our_own_error(folder, pieces):
    (folder / "a.txt").write_text("".join(pieces))
    with contextlib.suppress(InputError):
        table = read_table(folder / "a.txt")
        assert table.values.shape == (len(table.labels), len(table.columns))
