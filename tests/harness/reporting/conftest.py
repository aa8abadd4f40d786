from pathlib import Path

import pytest

from harness.reporting.results import FORMAT_VERSION, load_results


@pytest.fixture(scope="session")
def suite_with():
    """Makes results of `validate`, whose cases are a match of the MCD with each mapping's changes."""
    results = load_results(Path(__file__).parents[1] / "cli" / "version1") | {"first_format": FORMAT_VERSION}
    match = next(case for case in results["cases"] if case["verdict"] == "match" and "weights" in case["errors"])
    match |= {"estimator": "mcd", "title": "MCD"}

    def make(*changes):
        return results | {"cases": [match | {"id": f"case/{at}/"} | each for at, each in enumerate(changes)]}

    return make
