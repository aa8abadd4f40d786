import shutil

import pytest

from harness.study import simulate

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.mark.browser
def test_the_report_in_a_phones_browser(small, tmp_path):
    from playwright.sync_api import sync_playwright

    masses = [
        {"name": name, "label": HOSTILE, "kind": "point_mass", "share": 0.9, "location": [1, 1, 1, 1]}
        for name in ("first", "second")
    ]
    study = small | {"title": HOSTILE, "scenarios": masses, "estimators": [{"method": "ogk"}, {"method": "pearson"}]}
    simulate(study, python_only=True, out=tmp_path, workers=1)
    url, events = (tmp_path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 700})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happening: events.append(happening))
        page.on("request", lambda request: request.url == url or events.append(request))
        page.goto(url)
        assert page.inner_text("h1") == HOSTILE
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.fill("#filter", "second/n30/ogk")
        assert page.locator("#exceptions summary code:visible").all_inner_texts() == ["second/n30/ogk"]
    assert events == []
