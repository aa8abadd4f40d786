import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from harness.reporting.render import md, md_code, write_reports
from harness.reporting.results import exit_status, load_results, parse, standing
from harness.suite.report import build_report

HOSTILE = "<img src=x onerror=alert(1)></script>|[a](b) *x* _y_ `z` &amp; \x01"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A report of 2,000 matches and one failure, with hostile text wherever a user or a candidate can put it."""
    results = load_results(Path(__file__).parents[1] / "cli" / "version1")
    match = next(case for case in results["cases"] if case["verdict"] == "match")
    side = {"call": HOSTILE, "warnings": [HOSTILE], "failure": "error", "message": HOSTILE}
    failure = match | {"id": f"zzz/{HOSTILE}", "verdict": "mismatch", "reason": HOSTILE, "candidate_side": side}
    results["cases"] += [match | {"id": f"many/{i}/"} for i in range(2000)] + [failure]
    results |= {"candidate": HOSTILE, "command": HOSTILE}
    write_reports(results, folder := tmp_path_factory.mktemp("report"), build_report)
    return folder


@pytest.mark.browser
def test_the_failure_comes_first_and_the_filter_works(folder, open_page):
    page, trouble = open_page(folder / "report.html")
    visible = page.locator("#cases details:visible")
    assert "Does not conform" in page.inner_text(".headline")
    assert HOSTILE[:-2] in visible.first.inner_text()
    page.fill("#cases input", "MANY/1234/")
    assert visible.count() == 1
    page.fill("#cases input", "")
    page.select_option("#cases select", "reference_defect")
    assert ["negative variance" in text for text in visible.all_inner_texts()] == [True]
    page.select_option("#cases select", "match")
    page.click("#cases button")
    assert page.inner_text("#cases [role=status]") == "Showing 50 of 2002."
    assert page.locator("img[onerror]").count() == 0
    assert trouble == []


@pytest.mark.browser
@pytest.mark.parametrize("kind", ["validate", "compare", "simulate"])
def test_every_report_works_offline_on_a_phone(kind, folder, open_page, robconform, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    if kind == "compare":
        rows = (f"{i * 7 % 31 + i / 97},{i * i % 37 + i / 89}" for i in range(40))
        (tmp_path / "data.csv").write_text("\n".join([f"{name},b", *rows]))
        robconform("compare", tmp_path / "data.csv", "--estimator=mcd", "--out", tmp_path / "out")
    elif kind == "simulate":
        robconform("simulate", "paper", "--replicates=2", "--python-only", "--out", tmp_path / "out")
    page, trouble = open_page((folder if kind == "validate" else tmp_path / "out") / "report.html", width=375)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0).every(Boolean)")
    assert kind == "simulate" or name in page.inner_text("body")
    assert trouble == []


def test_markdown_keeps_text_as_text(folder):
    render = MarkdownIt().enable("table").render
    assert "<img" not in render((folder / "report.md").read_text())
    for escape in (md, md_code):
        cell = ElementTree.fromstring(render(f"|h|\n|-|\n|{escape(HOSTILE[:-2])}|")).find(".//td")
        assert "".join(cell.itertext()) == HOSTILE[:-2]


def test_junit_is_well_formed_and_adds_up(folder):
    root = ElementTree.parse(folder / "junit.xml").getroot()
    assert int(root.get("tests")) == len(root.findall("testsuite/testcase")) == 2005
    assert [failure.get("message")[:-1] for failure in root.iter("failure")] == [HOSTILE[:-1]]


def test_a_report_depends_on_the_results_file_alone(folder, robconform, tmp_path):
    shutil.copy(folder / "results.json", tmp_path)
    assert robconform("report", tmp_path).returncode == 0
    for name in ("report.html", "report.md", "junit.xml"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()


def test_the_report_says_which_answers_are_not_confirmed(robconform, tmp_path):
    robconform("validate", "--case=few-rows-9x5", "--case=covMcd/hard/times-1e-08/default", "--out", tmp_path)
    for name in ("report.md", "report.html"):
        assert "In 1 of the cases where R is wrong" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("verdicts", "status", "word"),
    [
        ("match not_run", 0, "Conforms"),
        ("reference_defect", 0, "No valid answer from R"),
        ("error mismatch", 1, "Does not conform"),
        ("match error", 3, "Incomplete"),
        ("not_run", 3, "Incomplete"),
    ],
)
def test_exit_status_and_headline(verdicts, status, word):
    results = load_results(Path(__file__).parents[1] / "cli" / "version1")
    run = parse(results | {"cases": [results["cases"][0] | {"verdict": verdict} for verdict in verdicts.split()]})
    assert (exit_status(run), standing(run)[0]) == (status, word)
