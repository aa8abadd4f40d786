import numpy as np
import pandas as pd
import pytest

from harness.readers.options import ReadOptions
from harness.readers.table import read_table

N = 30
RNG = np.random.default_rng(0)
MEASURED = RNG.normal(50, 5, N)
SHUFFLED = RNG.permutation(N)
RATINGS = RNG.integers(1, 6, N)


def read(name, values, **options):
    return read_table(pd.DataFrame({"Cu": MEASURED, name: values, "Zn": MEASURED**2}), options=ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("CustomerId", 15_000_000 + 977 * SHUFFLED, "an identifier"),
        ("idnum", SHUFFLED // 2, "an identifier"),
        ("pid", SHUFFLED, "an identifier"),
        ("userid", SHUFFLED, "an identifier"),
        ("Sample No.", SHUFFLED, "an identifier"),
        ("Sample code number", SHUFFLED, "an identifier"),
        ("subject", RATINGS, "an identifier"),
        ("zip code", 90_000 + SHUFFLED, "an identifier"),
        ("No", 3 + 2 * np.arange(N), "a counter"),
        ("X", 1 + np.arange(N), "a counter"),
        ("day", SHUFFLED, "dates or times"),
        ("SampleDate", 45_300 + SHUFFLED, "dates or times"),
        ("date of birth", 19_800_101 + SHUFFLED, "dates or times"),
        ("time", 1.7e9 + MEASURED, "dates or times"),
        ("time", 0.1 * np.arange(N), "dates or times"),
        ("Year", 1990 + SHUFFLED, "years"),
        ("YearBuilt", 1990 + SHUFFLED, "years"),
        ("Class", RATINGS, "class codes"),
        ("glass_type", RATINGS, "class codes"),
    ],
)
def test_a_column_that_shows_what_it_is_is_left_out_and_can_be_kept(name, values, role):
    table = read(name, values)
    assert (table.columns, table.dropped_columns) == (("Cu", "Zn"), {name: role})
    assert "--keep" in table.notes[0]
    assert read(name, values, keep=name).columns == ("Cu", name, "Zn")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("quality", RATINGS),
        ("Q1", RATINGS),
        ("Number", SHUFFLED),
        ("number of class", RATINGS),
        ("cases", SHUFFLED),
        ("days", SHUFFLED),
        ("years", SHUFFLED),
        ("acid", SHUFFLED),
        ("NO", SHUFFLED),
        ("pipe ID", MEASURED),
        ("body mass index", MEASURED),
        ("time", np.sort(MEASURED).round()),
        ("reaction time", SHUFFLED),
        ("sales to date", MEASURED),
        ("cost per year", 1990 + SHUFFLED),
        ("first year salary", 40_000 + 100 * SHUFFLED),
        ("day shift pay", 40_000 + 100 * SHUFFLED),
        ("full time salary", 40_000 + 100 * SHUFFLED),
        ("weight", 1990 + SHUFFLED),
        ("target", MEASURED),
    ],
)
def test_measurements_ratings_and_counts_stay(name, values):
    table = read(name, values)
    assert table.columns == ("Cu", name, "Zn")
    is_permutation = np.array_equal(values - values.min(), SHUFFLED)
    assert len(table.notes) == is_permutation


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        (1 + SHUFFLED, "like identifiers or ranks"),
        (np.where(SHUFFLED == 3, np.nan, 7001 + SHUFFLED), "like identifiers or ranks"),
        (1001 + np.arange(N), "rise by one"),
        (1 + np.arange(N) // 2, "consecutive groups"),
        (45_300 + 7 * RATINGS + SHUFFLED, "look like dates"),
        (20_230_100 + 100 * RATINGS + RATINGS**2, "look like dates"),
        (1_700_000_003 + 61 * np.arange(N), "look like dates"),
    ],
)
def test_values_that_look_like_no_measurement_are_fitted_and_pointed_out(values, hint):
    table = read("x1", values)
    assert "x1" in table.columns
    assert [hint in note and "--drop x1" in note for note in table.notes] == [True]


@pytest.mark.parametrize("values", [RNG.integers(2000, 6000, N), RNG.poisson(40, N), RNG.integers(20_000, 90_000, N)])
def test_counts_and_incomes_are_not_pointed_out(values):
    assert read("x1", values).notes == ()


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("study_id,a\nT,1.5\nT,2.5\nT,4\n", [1, 2, 3]),
        ("study_id,name,a\nT,x,1.5\nT,y,2.5\nU,z,4\n", ["x", "y", "z"]),
        ("id,a\n7,1.5\n7,2.5\n9,4\n", ["7 (line 2)", "7 (line 3)", "9"]),
        (",a\n0,1.5\n1,2.5\n0,4\n", ["0 (line 2)", "1", "0 (line 4)"]),
    ],
)
def test_the_labels_tell_the_rows_apart(tmp_path, text, labels):
    (tmp_path / "a.csv").write_text(text)
    table = read_table(tmp_path / "a.csv")
    assert (table.columns, list(table.labels)) == (("a",), labels)


def test_a_files_identifiers_label_its_rows_with_their_own_digits(tmp_path):
    (tmp_path / "a.csv").write_text("Cu,PatientID\n1.5,007\n2.5,12345678901234567891\n")
    table = read_table(tmp_path / "a.csv")
    assert (table.columns, list(table.labels)) == (("Cu",), ["007", "12345678901234567891"])


def test_a_two_valued_column_is_named():
    table = read("smoker", RATINGS % 2)
    assert "smoker" in table.columns
    assert "two values: 'smoker'" in table.notes[0]


def test_an_array_is_all_data():
    assert read_table(np.column_stack([np.arange(N), MEASURED])).values.shape == (N, 2)
