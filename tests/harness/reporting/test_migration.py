import json
from pathlib import Path

from harness.reporting.results import load_results

TESTS = Path(__file__).parents[1]
FROZEN = TESTS / "cli/version1/results.json"


def test_a_case_gains_its_titles_and_a_shared_refusal_its_own_verdict(tmp_path):
    old = json.loads(FROZEN.read_bytes())
    match = next(case for case in old["cases"] if case["verdict"] == "match" and "weights" in case["errors"])
    old["cases"] = [match | {"estimator": "mcd", "reference": "covMcd"}, match | {"errors": {}}]
    (tmp_path / "results.json").write_text(json.dumps(old))
    fitted, refused = load_results(tmp_path)["cases"]
    assert (fitted["title"], fitted["reference_title"], fitted["independent"]) == ("MCD", "robustbase::covMcd", True)
    assert "weights" in fitted["discrete"] and "center" not in fitted["discrete"]
    assert (fitted["verdict"], refused["verdict"]) == ("match", "both_refuse")
