import json
from xml.etree import ElementTree

import pandas as pd
import pytest

from harness.model.errors import UsageError
from harness.study import replay, simulate

HOSTILE = "<script>alert(1)</script> | $\\frac$ *x*"


@pytest.fixture(scope="module")
def paper(r, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    return simulate("paper", replicates=2, out=folder), folder


def test_the_papers_study_agrees_with_r(paper):
    result, _ = paper
    assert result.results["summary"]["match"] == len(result.fits) == 120
    assert (result.fits["psi_python"] - result.fits["psi_r"]).abs().max(skipna=False) < 1e-8
    assert min(result.results["seconds"].values()) > 0
    assert result.conclusions["conclusion"].nunique() == 6


def test_cells_sum_up_the_fits(paper):
    result, folder = paper
    cells = pd.read_csv(folder / "cells.csv")
    assert list(cells)[:7] == ["scenario", "n", "estimator", "psi_python", "psi_r", "mcse", "published"]
    psi = result.fits.groupby(["scenario", "n", "estimator"], sort=False)["psi_python"]
    assert cells["psi_python"].tolist() == pytest.approx(psi.mean().tolist())
    assert cells["mcse"].tolist() == pytest.approx(psi.sem().tolist())
    assert cells.set_index(["scenario", "n", "estimator"])["published"]["acn-0.05", 1000, "pearson"] == 0.94


def test_the_reports_of_the_paper(paper):
    _, folder = paper
    assert (folder / "report.html").read_text().count('src="data:image/png') == 4
    assert "Matches R: 120 fits" in (folder / "report.md").read_text()
    assert len(ElementTree.parse(folder / "junit.xml").findall(".//testcase")) == 60


def test_a_replicate_is_replayed_by_its_id(paper):
    (fit,) = replay("paper", "t3/n1000/2/mcd")
    assert [fit.psi_python, fit.psi_r] == paper[0].fits.loc["t3/n1000/2/mcd", ["psi_python", "psi_r"]].tolist()


@pytest.mark.parametrize("wrong", ["t3", "t3/n100/0", "t3/n50/1", "t3/n100/1/mdc"])
def test_a_wrong_id_is_refused(wrong):
    with pytest.raises(UsageError, match=r"looks like|did you mean"):
        replay("paper", wrong, python_only=True)


def test_failed_fits_are_counted_and_shown_and_labels_stay_text(small, tmp_path):
    half_equal = {"name": "mass", "label": HOSTILE, "kind": "point_mass", "share": 0.5, "location": [1, 1, 1, 1]}
    estimators = [{"method": "ogk", "scale": "mad", "label": HOSTILE}, {"method": "pearson"}]
    study = small | {"title": HOSTILE, "scenarios": [half_equal], "estimators": estimators}
    result = simulate(study, replicates=30, python_only=True, out=tmp_path, workers=1)
    failed = result.fits.index[result.fits["psi_python"].isna()]
    assert 0 < len(failed) < 30
    assert result.cells["failed_python"].tolist() == [len(failed), 0]
    assert json.loads((tmp_path / "results.json").read_text())["summary"]["error"] == len(failed)
    html, markdown = ((tmp_path / name).read_text() for name in ("report.html", "report.md"))
    prose = "".join(line for line in markdown.splitlines() if not line.startswith("    "))  # not the code blocks
    assert all(failed[0] in text and "<script>alert" not in text for text in (html, prose))
    assert "&lt;script&gt;alert" in html


def test_a_cell_that_always_fails_in_both_languages_says_so_and_flatters_no_mean(small, tmp_path, r):
    small["scenarios"][1]["share"] = 0.7
    study = small | {"estimators": [{"method": "mcd"}]}
    results = simulate(study, replicates=2, out=tmp_path, workers=1).results
    assert "2 gave no ψ" in results["cases"][1]["reason"]
    assert [bool(case["reason"]) for case in results["exceptions"]] == [True, True]
    assert "| varimax | sum | raw | – |" in (tmp_path / "report.md").read_text()
