"""The page in a real browser, offline."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from extender.commands.assess.page import render
from tests.support.assessing import HOG, WEB, during, findings_of, model_of, pod

ODD = "</script><b>\"'&$x$"
OVERLAPS = """svg => {
    const boxes = [...svg.querySelectorAll('text')].map(each => each.getBoundingClientRect());
    const whole = svg.getBoundingClientRect(), slack = 3;
    const meet = (a, b) => a.left + slack < b.right && b.left + slack < a.right
        && a.top + slack < b.bottom && b.top + slack < a.bottom;
    return boxes.filter((a, at) => a.left < whole.left - slack || a.right > whole.right + slack
        || boxes.slice(at + 1).some(b => meet(a, b))).length;
}"""


@pytest.fixture
def show(tmp_path):
    """For one test, as Playwright's event loop keeps any other from running in this thread."""
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
            pytest.fail("this test needs chromium on the PATH")
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page, troubles = browser.new_page(offline=True, viewport={"width": 1120, "height": 900}), []
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or troubles.append(request.url),
        )
        page.on("console", lambda message: troubles.append(message.text))

        def show(findings):
            (path := tmp_path / "report.html").write_text(render(findings), "utf-8")
            page.goto(path.as_uri())
            page.screenshot(path=tmp_path / "report.png", full_page=True)
            return page

        yield show
        browser.close()
    assert troubles == []


def assert_readable(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert {chart.evaluate(OVERLAPS) for chart in page.locator("svg:visible").all()} == {0}


def test_names_stay_text_on_three_nodes(show):
    hog = pod(f"x/Deployment/{ODD}", ODD, 0.5, during(60, 80, 4.0, 0.2))
    found = findings_of(
        model_of([hog, pod(WEB, ODD, 0.1, 1.0), pod(WEB, "b", 0.1, 1.0), pod(WEB, "c\x1b", 0.1, 1.0)])
    )
    page = show(found)
    assert page.locator("h1").inner_text() == found.assessment.verdict.summary
    assert page.locator("script, svg b, td b, h1 b, h3 b, dd b, pre b, summary b").count() == 0
    assert {ODD, "b", "c\\x1b"} <= set(page.locator("#nodes svg text").all_text_contents())
    assert page.locator("#nodes svg title").text_content().startswith(f"{ODD}: 20 minutes")
    assert f"x/{hog.name}" in page.locator("#episodes svg title").all_text_contents()
    assert any(each.startswith(f"x/{ODD}") for each in page.locator("#episodes svg text").all_text_contents())
    assert page.locator("pre").first.inner_text() == found.assessment.changes[0].command
    assert_readable(page)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_three_hundred_nodes_fit_with_the_worst_named(show, tmp_path):
    names = [f"ip-10-0-{number}-17.eu-central-1.compute.internal" for number in range(300)]
    hogs = [
        pod(HOG, name, 0.5, during(10 + 15 * at, 25 + 16 * at, 4.0)) for at, name in enumerate(names[-8:])
    ]
    hogs += [pod(f"a-long-namespace/Deployment/a-long-service-{at}", names[-1], 0.01, 0.1) for at in range(4)]
    page = show(
        findings_of(
            model_of([*hogs, *(pod(WEB, name, 0.1, 1 + at % 17 / 10) for at, name in enumerate(names))])
        )
    )
    labels = page.locator("#nodes svg text").all_text_contents()
    assert {*names[-8:], "276 more"} <= set(labels)
    assert page.locator("#nodes").bounding_box()["height"] < 1100
    assert (page.locator("details svg").count(), page.locator("details svg:visible").count()) == (8, 5)
    page.locator("summary").last.click()
    assert page.locator("details svg:visible").count() == 6
    assert_readable(page)
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
