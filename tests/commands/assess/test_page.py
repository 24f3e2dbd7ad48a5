"""The page in a real browser, offline."""

import pytest

from extender.commands.assess.page import render
from extender.commands.assess.sample import sample_model
from tests.support.assessing import END, HOG, WEB, during, findings_of, model_of, pod
from tests.support.browser import PHONE, assert_readable, browsing, printed

ODD = "</script><b>\"'&$x$"


@pytest.fixture
def show(tmp_path):
    with browsing() as open_file:

        def show(findings):
            (path := tmp_path / "report.html").write_text(render(findings), "utf-8")
            return open_file(path)

        yield show


@pytest.fixture(scope="module")
def week():
    """The sample, with seven episodes."""
    return findings_of(sample_model(END), split=END - 3 * 86400)


def test_the_week_is_whole_on_a_phone_on_a_desk_and_on_paper(show, week):
    page = show(week)
    assert_readable(page)
    assert "The split" in page.locator("#nodes svg:visible text").all_text_contents()
    assert "since the split" in page.locator(".figures").inner_text()
    text = printed(page)
    assert "".join(week.assessment.changes[0].command.split()) in "".join(text.split())
    assert [text.count(phrase) for phrase in ("CPUs used by pods", "Caused by", "We would")] == [7] * 3
    assert "No readings" in text  # at the heat map's far edge


def test_the_keyboard_copies_each_command_and_every_link_leads_somewhere(show, week):
    page, selected = show(week), []
    for _ in range(page.locator("a, textarea").count()):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.tagName") == "TEXTAREA":
            for key in ("x", "Backspace", "Enter", "Control+a"):
                page.keyboard.press(key)
            selected.append(page.evaluate("getSelection().toString()"))
    assert selected == [change.command for change in week.assessment.changes]
    assert page.evaluate("[...document.links].filter(each => !document.querySelector(each.hash)).length") == 0
    page.click("header a:text('What to change')")
    assert page.locator(":target h2").inner_text() == "What to change"
    page.click("td a:text('shop/Deployment/checkout')")
    assert [page.locator(f":target a[href^='#{kind}']").count() for kind in ("episode", "change")] == [7, 1]


def test_each_chart_has_words_and_follows_the_dark_theme(show, week):
    page = show(week)
    labels = [chart.get_attribute("aria-label") for chart in page.get_by_role("img").all()]
    assert (len(labels), "Contended: node-03 for 2.8 hours, node-07" in labels[0]) == (15, True)
    assert all(any(map(str.isdigit, label)) for label in labels)

    def is_light(selector, part):
        colour = page.eval_on_selector(selector, f"each => getComputedStyle(each).{part}")
        return int(colour.removeprefix("rgb(").split(",")[0]) > 128

    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        inks = (
            is_light("h1", "color"),
            is_light("svg text", "fill"),
            not is_light("section", "backgroundColor"),
        )
        assert set(inks) == {theme == "dark"}


def test_names_stay_text_on_three_nodes(show):
    hog = pod(f"x/Deployment/{ODD}", ODD, 0.5, during(60, 80, 4.0, 1.0))
    found = findings_of(
        model_of([hog, pod(WEB, ODD, 0.1, 1.0), pod(WEB, "b", 0.1, 1.0), pod(WEB, "c\x1b", 0.1, 1.0)])
    )
    page = show(found)
    assert page.locator("h1").inner_text() == found.assessment.verdict.summary
    assert page.locator("script, svg b, td b, h1 b, h3 b, dd b, pre b").count() == 0
    assert {ODD, "b", "c\\x1b"} <= set(page.locator("#nodes svg text").all_text_contents())
    assert page.locator("#nodes .wide title").text_content().startswith(f"{ODD}: 20 minutes")
    assert f"x/{hog.name}" in page.locator("#episodes svg title").all_text_contents()
    assert any(
        label.startswith(f"x/{ODD}") for label in page.locator("#episodes svg text").all_text_contents()
    )
    assert page.locator("textarea").first.input_value() == found.assessment.changes[0].command
    assert_readable(page)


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
    assert page.locator("#episodes svg:visible").count() == 16
    assert_readable(page)
    assert (tmp_path / "report.html").stat().st_size < 1_000_000


@pytest.mark.parametrize("days", [1, 4, 9, 30])
def test_a_phone_tells_long_names_apart_and_keeps_its_dates_apart(show, days):
    names = [f"ip-10-0-{number}-17.eu-central-1.compute.internal" for number in (11, 12)]
    names += [f"aks-userpool{letter}-31415926-vmss000001" for letter in "ab"]
    minutes = days * 1440
    page = show(findings_of(model_of([pod(WEB, name, 1, 1, minutes) for name in names], minutes)))
    assert_readable(page)
    page.set_viewport_size({"width": PHONE, "height": 900})
    assert set(names) <= set(page.locator("#nodes svg:visible text").all_text_contents())
