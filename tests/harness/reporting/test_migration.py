import json
from pathlib import Path

import pytest

from harness.cli.report import builder_of
from harness.reporting.folder import write_reports
from harness.reporting.results import load_results, parse
from harness.reporting.standing import standing

TESTS = Path(__file__).parents[1]
FROZEN = [TESTS / "cli/version1/results.json", TESTS / "userdata/results-v1.json", TESTS / "reporting/study-v1.json"]


def holds(new, old):
    """Whether everything in `old` is in `new`."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


@pytest.mark.parametrize("path", FROZEN, ids=["validate", "compare", "simulate"])
def test_format_1_opens_whole_and_survives_a_rewrite(path, tmp_path):
    old, new = json.loads(path.read_bytes()), load_results(path)
    assert (old.pop("format_version"), new["format_version"]) == (1, 3)
    assert holds(new, old)
    write_reports(new, tmp_path, builder_of(new["kind"]))
    assert load_results(tmp_path) == new


def test_a_case_gains_its_titles_and_a_shared_refusal_its_own_verdict(tmp_path):
    old = json.loads(FROZEN[0].read_bytes())
    match = next(case for case in old["cases"] if case["verdict"] == "match" and "weights" in case["errors"])
    old["cases"] = [match | {"estimator": "mcd", "reference": "covMcd"}, match | {"errors": {}}]
    (tmp_path / "results.json").write_text(json.dumps(old))
    fitted, refused = load_results(tmp_path)["cases"]
    assert (fitted["title"], fitted["reference_title"], fitted["independent"]) == ("MCD", "robustbase::covMcd", True)
    assert "weights" in fitted["discrete"] and "center" not in fitted["discrete"]
    assert (fitted["verdict"], refused["verdict"]) == ("match", "both_refuse")


def test_a_defect_of_format_2_stays_one_and_the_headline_says_why(tmp_path):
    old = load_results(FROZEN[0]) | {"format_version": 2}
    del old["first_format"]
    old["cases"] = [old["cases"][0] | {"verdict": "reference_defect"}]
    (tmp_path / "results.json").write_text(json.dumps(old))
    new = load_results(tmp_path)
    assert (new["format_version"], new["first_format"], new["cases"]) == (3, 2, old["cases"])
    assert "counted our own departures" in standing(parse(new)).caveats[-1]
