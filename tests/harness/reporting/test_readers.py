"""What each reader of a report can find in it, in a browser."""

import re
import shutil
from pathlib import Path

import pytest

from harness.cli.report import builder_of
from harness.reporting.folder import write_reports
from harness.reporting.results import load_results
from harness.suite.report import build_report

pytestmark = pytest.mark.browser

TESTS = Path(__file__).parents[1]
PHONE = 390
# The cells whose text is hidden beyond the screen's edge, and the numbers that are broken over two lines.
CUT_OR_BROKEN = """() => [...document.querySelectorAll("td")].filter((cell) => {
  const range = document.createRange();
  range.selectNodeContents(cell);
  const lines = new Set([...range.getClientRects()].map((box) => Math.round(box.top))).size;
  return range.getBoundingClientRect().right > innerWidth || (cell.matches(".n") && lines > 1);
}).map((cell) => cell.textContent)"""


def failure(*codes):
    causes = [
        {"code": code, "stage": "factors", "text": f"The {code} differs.", "remedy": "Mend it."} for code in codes
    ]
    cause = {"first_stage": "factors", "causes": causes, "explained": True, "error_after": 1e-15}
    return {"verdict": "mismatch", "cause": cause}


@pytest.fixture(scope="module")
def report(tmp_path_factory, suite_with):
    sides = {
        f"{side}_side": {"failure": "refused", "message": f"{side} says no"} for side in ("candidate", "reference")
    }
    cases = [failure("raw_consistency")] * 3 + [failure("consistency", "raw_consistency")] * 2
    cases += [{"verdict": "reference_defect", "defect": "hangs", "reason": f"Evidence {at}."} for at in range(30)]
    cases += [{"verdict": "reference_defect", "defect": "overflows", "unconfirmed": True}]
    cases += [{"verdict": "both_refuse", "errors": {}} | sides, {"verdict": "not_run"}] + [{}] * 200
    command = "robconform validate --candidate my:fit --case=data/ --out old --robustbase 0.95"
    write_reports(suite_with(*cases) | {"command": command}, folder := tmp_path_factory.mktemp("run"), build_report)
    return folder / "report.html"


def shown(page):
    return page.inner_text("#cases [role=status]")


def test_a_reviewer_sees_on_a_phones_first_screen_what_was_not_confirmed(report, open_page):
    page, trouble = open_page(report, width=PHONE)
    for words in ("Nothing confirms the answer: 1 case", "Not compared: 2 cases", "for a stated reason: 31 cases"):
        assert words in page.inner_text(".headline")
    assert page.evaluate("document.querySelector('.headline').getBoundingClientRect().bottom") < 600
    assert "Not checked, and not counted as a pass" in page.inner_text("header")
    assert page.locator("#defects h3").all_inner_texts() == ["R hangs", "R overflows"]
    assert trouble == []


def numbers(text):
    return [int(number) for number in re.findall(r"\b\d+\b", text)]


def test_every_count_on_the_page_agrees(report, open_page):
    page, _ = open_page(report)
    rows = [row.split("\t") for row in page.locator("header tbody tr").all_inner_texts()]
    counts = {verdict: int(count) for verdict, count, _ in rows}
    assert counts == {"mismatch": 5, "reference defect": 31, "not run": 1, "both refuse": 1, "match": 200}
    outcomes = page.locator(".headline li").all_inner_texts()[:4]
    assert [numbers(line) for line in outcomes] == [[5], [200], [31], [1 + 1]]
    assert numbers(page.inner_text("#summary tbody tr"))[:5] == list(counts.values())
    badges = page.locator("#estimators .badge").all_inner_texts()
    assert badges == [f"{count} {verdict}" for verdict, count in counts.items()]
    for verdict, count in counts.items():
        page.select_option("#cases select", label=verdict)
        assert shown(page).endswith(f"of {count}.")


def test_the_links_come_first(report, open_page):
    page, _ = open_page(report, width=PHONE)
    assert page.locator("nav").bounding_box()["y"] < page.locator(".headline").bounding_box()["y"]


def test_a_match_shows_its_stages_and_a_command_that_replays_it_alone(report, open_page):
    page, _ = open_page(report)
    page.fill("#cases input", "CASE/123/")
    page.click("#cases summary:visible")
    page.wait_for_selector("#cases details:visible table")
    text = page.inner_text("#cases details:visible")
    assert "weights\tidentical" in text and "Digits" in text
    assert "validate --candidate my:fit --robustbase 0.95 --case case/123/ --out robconform-replay" in text


def test_an_author_gets_ranked_causes_that_lead_to_their_cases(report, open_page):
    page, _ = open_page(report)
    assert page.locator("#failures h3").all_inner_texts() == ["1. Raw consistency", "2. Consistency"]
    assert "settles 3 failures" in page.inner_text("#failures section") and "Mend it." in page.inner_text("#failures")
    for link in page.locator("a[data-query]:not([data-query=''])").all():
        link.click()
        assert shown(page).endswith(f"of {link.inner_text().split()[0]}.")


def test_whatever_a_case_shows_can_be_typed_into_the_filter(report, open_page):
    page, _ = open_page(report)
    for line in filter(None, page.inner_text("#cases details[open]").splitlines()):
        page.fill("#cases input", line)
        assert page.locator("#cases details[open]").is_visible(), line
    page.fill("#cases input", '"candidate says no" "reference says no" both_refuse')
    assert shown(page) == "Showing 1 of 1."


def test_the_filter_survives_back(report, open_page):
    page, _ = open_page(report)
    page.fill("#cases input", "case/1")
    page.select_option("#cases select", "match")
    page.click("#cases button")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#cases input"), shown(page)) == ("case/1", "Showing 50 of 100.")
    page.click("#failures a")
    page.go_back()
    page.wait_for_function("() => document.querySelector('#cases input').value === 'case/1'")


def test_paper_keeps_the_evidence(report, open_page):
    page, _ = open_page(report)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    text = page.inner_text("#cases")
    assert all(f"Evidence {at}." in text for at in range(30))
    assert text.count("Allowing for this") == 5


@pytest.mark.parametrize(
    "stored", ["cli/version1/results.json", "userdata/results-v1.json", "released/0.1.0/simulate.json"]
)
def test_on_a_phone_no_number_is_cut_and_figures_are_legible(stored, open_page, tmp_path):
    results = load_results(Path(shutil.copy(TESTS / stored, tmp_path / "stored.json")))
    write_reports(results, tmp_path, builder_of(results["kind"]))
    page, trouble = open_page(tmp_path / "report.html", width=PHONE)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    page.wait_for_function("() => !document.querySelector('details > div:empty')")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.evaluate(CUT_OR_BROKEN) == []
    pixels_per_point = page.evaluate("[...document.images].map((each) => each.width / each.naturalWidth * 192 / 72)")
    assert min(pixels_per_point) * 9 >= 8.5  # the figures' smallest text is of 9 points
    assert trouble == []
