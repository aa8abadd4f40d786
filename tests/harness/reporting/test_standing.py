import json
import subprocess
import sys

import pytest

from harness.reporting.results import parse
from harness.reporting.standing import standing

OGK = {"estimator": "ogk", "title": "OGK"}
REFUSED = {"candidate_side": {"failure": "refused", "message": "too few rows"}}
UNCONFIRMED = {"verdict": "reference_defect", "unconfirmed": True}


@pytest.mark.parametrize(
    ("cases", "status", "word", "line"),
    [
        ([{}, {}, {"verdict": "not_run"}], 0, "Conforms", "Not compared: 1 case of MCD."),
        ([{}, {"verdict": "not_run"}], 3, "Not confirmed", "More than a third"),
        ([{}, UNCONFIRMED], 3, "Not confirmed", "Nothing confirms the answer: 1 case of MCD."),
        ([{"verdict": "reference_defect"}], 0, "Conforms", "Differs from R for a stated reason: 1 case of MCD."),
        ([{"verdict": "departure", "as_r": "mcd(X, as_r=True)"}], 0, "Conforms", "as_r=True gives R's numbers."),
        ([{"verdict": "departure"}], 0, "Conforms", "R has no valid answer."),
        ([{}, OGK | REFUSED | {"verdict": "not_run"}], 0, "Conforms", "Not compared: 1 case of OGK."),
        ([{}, OGK | REFUSED | {"verdict": "both_refuse"}], 0, "Conforms", "Not compared: 1 case of OGK."),
        ([{}, OGK | {"verdict": "not_run"}], 3, "Not confirmed", "Not compared: 1 case of OGK."),
        ([{}, OGK | UNCONFIRMED], 3, "Not confirmed", "Nothing confirms the answer: 1 case of OGK."),
        ([REFUSED | {"verdict": "both_refuse"}], 3, "Not confirmed", "no answer to confirm"),
        ([{"verdict": "error"}, {"verdict": "mismatch"}], 1, "Does not conform", "Mismatch with R: 1 case of MCD."),
        ([{}, {"verdict": "error"}], 3, "Incomplete", "Could not be run: 1 case of MCD."),
        ([{}, OGK | {"independent": False}], 0, "Conforms", "only against plain R of our own: 1 case of OGK."),
        ([], 3, "Incomplete", "no case"),
    ],
)
def test_the_word_the_status_and_conforms_agree(suite_with, cases, status, word, line):
    found = standing(parse(suite_with(*cases)))
    assert (found.status, found.word, found.conforms) == (status, word, status == 0)
    assert line in " ".join(found.lines)


@pytest.mark.parametrize(("cases", "word"), [([{"verdict": "mismatch"}], "Does not conform"), ([], "Incomplete")])
def test_report_counts_the_cases_and_not_the_stored_summary(suite_with, robconform, tmp_path, cases, word):
    (tmp_path / "results.json").write_text(json.dumps(suite_with(*cases) | {"summary": {"match": 99}}))
    assert robconform("report", tmp_path).returncode == 0
    text = (tmp_path / "report.md").read_text()
    assert f"**{word}.**" in text and "Matches R" not in text


@pytest.mark.parametrize(
    "fault", ["raise KeyError('\\x1b[2J')", "sys.exit('\\x1b[2J')", "sys.exit(1)", "raise EOFError", "broken_pipe()"]
)
def test_an_internal_failure_exits_with_3_and_does_not_steer_the_terminal(fault):
    script = f"""
import errno, sys
from harness import cli
def broken_pipe(): raise OSError(errno.EPIPE, "closed")
@cli.app.command()
def fail(): {fault}
sys.argv = ["robconform", "fail"]
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, "\x1b" in done.stderr) == (3, False)
