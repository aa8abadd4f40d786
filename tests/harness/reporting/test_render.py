import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from harness.reporting.folder import write_reports
from harness.reporting.markup import md, md_code
from harness.suite.report import build_report

HOSTILE = "<img src=x onerror=alert(1)></script></noscript>|[a](b) *x* _y_ `z` &amp; \x01"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, suite_with):
    """A report with hostile text wherever a user or a candidate can put it."""
    side = {"call": HOSTILE, "warnings": [HOSTILE], "failure": "error", "message": HOSTILE}
    texts = dict.fromkeys(("id", "reason", "title", "reference_title"), HOSTILE)
    cases = [texts | {"verdict": "mismatch", "candidate_side": side, "errors": {HOSTILE: 1.0}}, {"verdict": "not_run"}]
    cases += [{"verdict": "both_refuse"}, {"verdict": "reference_defect", "unconfirmed": True}, {}]
    results = suite_with(*cases) | {"candidate": HOSTILE, "command": HOSTILE}
    write_reports(results, folder := tmp_path_factory.mktemp("report"), build_report)
    return folder


@pytest.mark.browser
def test_html_keeps_text_as_text(folder, open_page):
    page, trouble = open_page(folder / "report.html")
    assert page.inner_text("#cases details[open]").count(HOSTILE[:-2]) >= 6
    assert (page.locator("img[onerror]").count(), trouble) == (0, [])


def test_markdown_keeps_text_as_text(folder):
    render = MarkdownIt().enable("table").render
    assert "<img" not in render((folder / "report.md").read_text())
    for escape in (md, md_code):
        cell = ElementTree.fromstring(render(f"|h|\n|-|\n|{escape(HOSTILE[:-2])}|")).find(".//td")
        assert "".join(cell.itertext()) == HOSTILE[:-2]


def test_junit_adds_up_with_only_the_attributes_that_jenkins_allows(folder):
    root = ElementTree.parse(folder / "junit.xml").getroot()
    assert int(root.get("tests")) == len(root.findall("testsuite/testcase")) == 5
    assert [failure.get("message")[:-1] for failure in root.iter("failure")] == [HOSTILE[:-1]]
    assert root.find(".//failure").text.startswith(HOSTILE[:-1])
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}
    assert sum(int(suite.get("skipped")) for suite in root) == len(list(root.iter("skipped"))) == 3


def test_a_flag_that_differs_costs_no_digits(suite_with, tmp_path):
    case = {"verdict": "mismatch", "errors": {"center": 1e-12, "weights": 3}, "failing": ["weights"]}
    write_reports(suite_with(case), tmp_path, build_report)
    text = (tmp_path / "report.md").read_text()
    assert "| 12.0 | 12.0 |" in text and "The fewest digits are 12.0" in text and "**3 values**" in text


def test_a_report_depends_on_the_results_file_alone(folder, robconform, tmp_path):
    shutil.copy(folder / "results.json", tmp_path)
    assert robconform("report", tmp_path).returncode == 0
    for name in ("report.html", "report.md", "junit.xml"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
