import pytest

from harness.study import simulate

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.mark.browser
def test_the_report_in_a_phones_browser(small, tmp_path, open_page):
    masses = [
        {"name": name, "label": HOSTILE, "kind": "point_mass", "share": 0.9, "location": [1, 1, 1, 1]}
        for name in ("first", "second")
    ]
    study = small | {"title": HOSTILE, "scenarios": masses, "estimators": [{"method": "ogk"}, {"method": "pearson"}]}
    simulate(study, python_only=True, out=tmp_path, workers=1)
    page, events = open_page(tmp_path / "report.html", width=375)
    assert page.inner_text("h1") == HOSTILE
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.fill("#exceptions input", "second/n30/ogk")
    assert page.locator("#exceptions summary code:visible").all_inner_texts() == ["second/n30/ogk"]
    assert events == []
