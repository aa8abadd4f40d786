import pytest

from harness.everyday import ENTRIES, judged, scoreboard


def entries(*names):
    return [entry for entry in ENTRIES if entry.reference.partition("::")[2] in names]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.reference)
def test_the_best_form_of_each_entry_matches_r_on_ordinary_data(entry, monkeypatch):
    monkeypatch.setattr("harness.suite.pairs.cases_of", one_case)
    assert [record.verdict for record in judged(entry, entry.agreeing or entry.usual)] == ["match"]


def one_case(pair, problems, grid):
    data, seed = list(problems)[8]
    return [pair.case(data, grid[0], seed)]


def test_the_scoreboard_says_what_agrees_and_its_checks_run():
    text = "\n".join(scoreboard(entries("var", "IQR")))
    assert "| `var(x)` | `np.var(x)` | **No**, 0 of 22 | `np.var(x, ddof=1)` Yes, 22 of 22 | none |" in text
    assert "| `IQR(x)` | `stats.iqr(x)` | Yes, 22 of 22 |" in text
    exec(text.partition("```py")[2].removesuffix("```"), {})
