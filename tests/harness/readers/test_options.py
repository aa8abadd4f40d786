"""--below-limit, --transpose and --compositional, and when each is suggested."""

import numpy as np
import pandas as pd
import pytest

from harness.readers.options import ReadOptions
from harness.readers.table import read_table
from py_estimators import InputError

RNG = np.random.default_rng(0)
SHARES = 100 * RNG.dirichlet([8, 5, 4, 3], 40)
COUNTS = RNG.poisson(np.exp(RNG.normal(4, 2, (200, 1)) + RNG.normal(0, 0.2, (200, 6))))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "a.csv", options=ReadOptions(**options))

    return read


def said(table):
    return " ".join(table.notes)


@pytest.mark.parametrize(
    ("rule", "share"), [("half", 0.5), ("sqrt2", 0.5**0.5), ("limit", 1), ("zero", 0), (0.65, 0.65), (0, 0)]
)
def test_each_cell_below_a_limit_gets_a_share_of_its_own_limit(read, rule, share):
    table = read("Cu,Au\n1,<0.05\n2,0.3\n3,< 0.2\n4,≤1e-2\n5,0.4\n6,0.7\n", below_limit=rule)
    assert table.values[:, 1] == pytest.approx([0.05 * share, 0.3, 0.2 * share, 0.01 * share, 0.4, 0.7])
    assert "3 in 'Au'" in said(table)


def test_below_a_limit_with_decimal_commas_and_as_missing(read):
    text = "Cu;Au\n1,5;<0,05\n2;0,3\n3;1,2\n"
    assert read(text, below_limit="half").values[:, 1].tolist() == [0.025, 0.3, 1.2]
    assert read(text, below_limit="missing").dropped.tolist() == [2]


def test_a_cell_without_a_limit_takes_the_files_or_else_the_smallest_value(read):
    rows = "a,1,<LOD\nb,2,0.4\nc,3,n.d.\nd,4,0.8\ne,5,0.9\n"
    stated = read("site,Cu,Au\nDetection limit,0.5,0.1\n" + rows, below_limit="half")
    assert stated.values[:, 1].tolist() == [0.05, 0.4, 0.05, 0.8, 0.9]
    assert "smallest" not in said(stated)
    guessed = read("site,Cu,Au\n" + rows, below_limit="half", missing="n.d.")
    assert guessed.values[:, 1].tolist() == [0.2, 0.4, 0.8, 0.9]
    assert "smallest measured value" in said(guessed)


def test_upper_limits_and_columns_with_little_or_nothing_measured(read):
    table = read("state,Cu,Au,Pt\nND,>90,<1,<1\nSD,2,<1,<1\nND,3,4,<1\n", below_limit="half")
    assert table.values.tolist() == [[90, 0.5], [2, 0.5], [3, 4]]
    assert table.dropped_columns == {"state": "text", "Pt": "no value within the limits"}
    assert "upper limit" in said(table)
    assert "--drop Au" in said(table)


def test_other_words_and_unknown_rules_are_refused(read):
    with pytest.raises(InputError, match="line 4: 'lost' is not a number"):
        read("Cu,Au\n1,<0.05\n2,0.3\n3,lost\n4,1\n", below_limit="half")
    for rule in ("halve", 2, -0.5):
        with pytest.raises(InputError, match="--below-limit takes half"):
            ReadOptions(below_limit=rule)


def test_transposed_samples_are_rows_and_a_gap_costs_a_variable(read):
    text = "gene,entrez_id,ID 1,ID 2,ID 3\nTP53,7157,1,2,3\nMYC,4609,4,,6\nEGFR,1956,7,8,9\n"
    table = read(text, transpose=True)
    assert table.values.tolist() == [[1, 7], [2, 8], [3, 9]]
    assert (table.columns, list(table.labels)) == (("TP53", "EGFR"), ["ID 1", "ID 2", "ID 3"])
    assert (table.unit, table.places.tolist()) == ("column", [3, 4, 5])
    assert table.dropped_columns == {"line 3": "a missing value"}
    assert "Transposed" in said(table)


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("wavelength,a,b\n400,1.5,2\n402,3,4\n", ("400", "402")),
        ("name,a,b\nx,1.5,2\nx,3,4\ny,5,6\n", ("x (line 2)", "x (line 3)", "y")),
        ("a,b\n1.5,2\n3,4\n", ("1", "2")),
    ],
)
def test_the_names_of_transposed_variables(read, text, variables):
    table = read(text, transpose=True)
    assert (table.columns, list(table.labels)) == (variables, ["a", "b"])


def labelled(values, first, columns):
    frame = pd.DataFrame(values, columns=columns)
    frame.insert(0, first, [f"r{row}" for row in range(len(frame))])
    return frame


@pytest.mark.parametrize(
    ("frame", "is_suggested"),
    [
        (labelled(RNG.normal(size=(30, 6)), "Gene symbol", list("abcdef")), True),
        (labelled(RNG.normal(size=(30, 6)), "x", [f"GSM{n}" for n in range(6)]), True),
        (labelled(COUNTS, "x", list("abcdef")), True),
        (labelled(COUNTS, "country", [f"gdp {year}" for year in range(2000, 2006)]), False),
        (labelled(RNG.normal(size=(200, 6)) * 10.0 ** np.arange(6), "gene", list("abcdef")), False),
        (labelled(RNG.integers(1, 6, (200, 6)), "name", list("abcdef")), False),
    ],
)
def test_when_transposing_is_suggested(read, frame, is_suggested):
    assert ("--transpose" in said(read(frame))) == is_suggested
    assert "--transpose" not in said(read(frame, transpose=True))


def test_centred_log_ratios_do_not_depend_on_the_totals(read):
    table = read("a,b,c,none\n1,10,100,0\n30,3,300,0\n", compositional=True)
    assert table.values == pytest.approx(np.log(10) * np.array([[-1, 0, 1], [0, -1, 1]]))
    assert (table.columns, table.dropped_columns) == (("clr(a)", "clr(b)", "clr(c)"), {"none": "always zero"})
    assert "centred log-ratios" in said(table)


def test_a_zero_part_needs_a_rule(read):
    text = "a,b\n0,8\n4,1\n6,6\n"
    for rule in (None, "zero", "missing"):
        with pytest.raises(InputError, match=r"1 in 'a'.*--below-limit 0.65"):
            read(text, compositional=True, below_limit=rule)
    table = read(text, compositional=True, below_limit="half")
    assert table.values[0] == pytest.approx([-np.log(2), np.log(2)])
    assert "Zeros were taken as half" in said(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b\n1,-2\n3,4\n", "'b' has negative"), ("a,b\n1,2\n0,0\n", "zero in line 3"), ("a\n1\n2\n", "two parts")],
)
def test_what_is_no_composition_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, compositional=True)


def test_parts_in_rows_are_transposed_first(read):
    table = read("otu,s1,s2\nx,1,30\ny,10,3\nz,100,300\n", transpose=True, compositional=True)
    assert table.values == pytest.approx(np.log(10) * np.array([[-1, 0, 1], [0, -1, 1]]))


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        (SHARES.round(1), "`--compositional`"),
        (SHARES * 14.4, "`--compositional`"),
        (np.column_stack([RNG.normal(50, 9, 40), SHARES / 100]), "`--compositional --columns b,c,d,e`"),
        (RNG.normal(25, 3, (40, 4)), None),
        (RNG.normal(25, 0.1, (40, 4)), None),
        (np.eye(4)[RNG.integers(0, 4, 40)], None),
        (SHARES.argsort(axis=1) + 1, None),
    ],
)
def test_when_log_ratios_are_suggested(read, values, advice):
    notes = said(read(pd.DataFrame(values, columns=list("abcde")[: values.shape[1]])))
    assert advice in notes if advice else "--compositional" not in notes


def test_the_unfitted_columns_stay_with_their_rows(read):
    table = read("id,species,x,dose\n1,a,1.5,5\n2,b,,5\n3,,2.5,10\n4,b,3,10\n", drop="dose")
    assert list(table.as_text("Species")) == ["a", "", "b"]
    assert list(table.as_text("dose")) == ["5", "10", "10"]
    with pytest.raises(InputError, match="--by: there is no column 'kind'"):
        table.as_text("kind")


def test_incomplete_rows_can_be_kept_and_left_out_later(read):
    table = read("species,x,y\na,1,-999\nb,,5\nc,2.5,inf\nd,3,1\ne,,2\n", keep_incomplete=True)
    assert (len(table.values), len(table.dropped)) == (5, 0) and "-999" in said(table)
    complete = table.complete()
    assert (list(complete.labels), complete.dropped.tolist(), complete.gaps) == (
        ["a", "d"],
        [3, 4, 6],
        {"x": 2, "y": 1},
    )
