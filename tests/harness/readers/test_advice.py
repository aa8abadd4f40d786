"""Each option that a message advises, typed as it stands, reads that file."""

import re
import shlex

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from harness.cli.compare import compare
from harness.userdata import run
from py_estimators import InputError

ROWS = "".join(f"{row * 7 % 11}.5,{row * 5 % 13}\n" for row in range(12))
FILES = {
    "a word": ("a,b\n" + ROWS + "oops,1\n" + ROWS, "missing skip-rows drop"),
    "words in two columns": ('a,b c,d\n1,2,3\n-,5,6\n7,"n,d",9\n1,5,8\n2,2,4\n', "missing skip-rows drop"),
    "below a limit": ("a,b\n<0.1,1\n" + ROWS, "below-limit drop"),
    "below an unstated limit": ("a,b\n<LOD,BDL\n" + ROWS, "below-limit"),
    "not detected, or not determined": ("a,b\n1,1\nn.d.,1\n" + ROWS, "below-limit missing skip-rows drop"),
    "parts of a whole": (
        "depth,a,b,c\n" + "".join(f"{7 * i % 9}.5,{i},{i * i},{100 - i - i * i}\n" for i in range(2, 9)),
        "compositional",
    ),
    "percentages": ("a,b\n1,5%\n2,6%\n3,7%\n", "drop"),
    "units with a number": ("a,b\nppm,1\n" + ROWS, "missing skip-rows drop"),
    "a note in the last row": ("a,b\n" + ROWS + "Source,us\n", "missing last-row"),
    "a note below": ("a,b\n" + ROWS + "\nSource: us\nMore\n", "last-row"),
    "comments among the rows": ("a,b\n" + ROWS + "# day 2\n" + ROWS + "# day 3\n" + ROWS, "skip-rows"),
    "a total": ("k,a\nx,1\ny,2\nTotal,3\nSD,1\n", "last-row"),
    "no header": (ROWS, "header-row header-row"),
    "no header, and a gap": ("1.5,2.5,\n" + "1,2,3\n" * 3, "header-row header-row"),
    "a name is lacking": ("a,,c\n" + "1,2,3\n" * 3, "header-row header-row"),
    "a title and no header": ("Field trial\n\n" + ROWS, "header-row header-row"),
    "either mark": ("a;b\n1.234;2\n2.345;3\n", "decimal decimal"),
    "either mark, quoted": ('a,b\n"1,234",2\n"2,345",3\n', "decimal decimal"),
    "a thousands mark": ("a;b\n1,5;2,5\n2,5;3.125\n3,5;4\n", "decimal"),
    "mixed marks": ("a;b\n1,5;2.5\n2,5;3,5\n3,5;4\n", "skip-rows drop"),
    "one column of decimal commas": ("a\n1,5\n2,5\n3,25\n", "separator header-row"),
    "no complete row": ("a,b,c,d\n1,,,5\n,2,,6\n,,3,8\n,,,1\n", "drop"),
    "only labels": ("year,CaseNo\n2001,5\n2003,9\n", "keep"),
    "labels left out": ('year,"Patient, ID",a\n2001,5,1.5\n2003,9,2.5\n', "keep"),
    "a missing code": ("a,b\n" + ROWS + "-999,1\n2,9999\n", "missing"),
    "two values": ("a,b\n" + "1.5,0\n2.5,1\n3.5,1\n" * 4, "drop"),
}


class WasRead(Exception):
    pass


@pytest.fixture
def read(monkeypatch, tmp_path):
    """Runs the command as far as the first fit. Gives the table or the refusal."""

    def stop(source, *arguments, **keywords):
        raise WasRead(source.table)

    monkeypatch.setattr(run, "compare", stop)
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(compare)

    def read(path, typed=""):
        ending = CliRunner().invoke(app, [str(path), *shlex.split(typed)]).exception
        assert isinstance(ending, WasRead | InputError), (typed, ending)
        return ending.args[0]

    return read


def advised(outcome):
    return re.findall("`(--.*?)`", outcome if isinstance(outcome, str) else " ".join(outcome.notes))


@pytest.mark.parametrize(("text", "expected"), FILES.values(), ids=FILES)
def test_advice_on_text(read, tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    options = advised(read("a.csv"))
    assert [option.split()[0].removeprefix("--") for option in options] == expected.split()
    for option in options:
        outcome = read("a.csv", option)
        assert not isinstance(outcome, str), f"{option}: {outcome}"
        assert option not in advised(outcome)


def test_the_advice_on_a_missing_header_loses_no_row(read, tmp_path):
    (tmp_path / "a.csv").write_text("44.5,46.4,\n51.3,,50.6\n" + "1,2,3\n" * 3)
    assert read("a.csv").startswith("Line 1 holds numbers")
    table = read("a.csv", "--header-row 0")
    assert (table.dropped.tolist(), table.places.tolist()) == ([1, 2], [3, 4, 5])


def test_advice_on_a_workbook(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for sheet in ("Bob's trial", "Other"):
            pd.DataFrame({"a": [1.5, "lost", 2, 4], "b": [1, 2, 3, 5]}).to_excel(book, sheet_name=sheet, index=False)
    (sheet,) = advised(read("a.xlsx"))
    shapes = [read("a.xlsx", f"{sheet} {option}").values.shape for option in advised(read("a.xlsx", sheet))]
    assert shapes == [(3, 2), (3, 2), (4, 1)]
