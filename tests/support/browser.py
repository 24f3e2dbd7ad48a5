"""A page in a real browser, offline."""

from contextlib import contextmanager
from io import BytesIO

from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from tests.support.programs import find_browser, require

OVERLAPS = """svg => {
    const boxes = [...svg.querySelectorAll('text')].map(each => each.getBoundingClientRect());
    const whole = svg.getBoundingClientRect(), slack = 3;
    const meet = (a, b) => a.left + slack < b.right && b.left + slack < a.right
        && a.top + slack < b.bottom && b.top + slack < a.bottom;
    return boxes.filter((a, at) => a.left < whole.left - slack || a.right > whole.right + slack
        || boxes.slice(at + 1).some(b => meet(a, b))).length;
}"""

# Whatever reaches beyond the window, or is scrolled within it.
CUT_OFF = """() => [...document.querySelectorAll('main *:not(svg *)')].filter(each =>
    each.getBoundingClientRect().right > innerWidth
    || (each.clientWidth && each.scrollWidth > each.clientWidth + 1)
).map(each => each.outerHTML.slice(0, 80))"""
BROKEN_WORDS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const range = new Range(), broken = [];
    while (walker.nextNode()) {
        const node = walker.currentNode;
        if (node.parentElement.closest('pre, svg')) continue;
        for (const word of node.data.matchAll(/[a-z]+/gi)) {
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""
SMALLEST_LABEL = """svg => Math.min(...[...svg.querySelectorAll('text')].map(each => each.getScreenCTM())
    .map(matrix => 8 * Math.hypot(matrix.a, matrix.b)))"""
PHONE, DESK, PAPER = 390, 1280, 624  # the last is a Letter page with margins of an inch


@contextmanager
def browsing():
    """Yields a function that opens a file. It is for one test, as Playwright's event loop blocks others."""
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        require("chromium")
        browser = playwright.chromium.launch(executable_path=find_browser(), args=flags)
        page, troubles = browser.new_page(offline=True, viewport={"width": DESK, "height": 900}), []
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or troubles.append(request.url),
        )
        page.on("console", lambda message: troubles.append(message.text))

        def show(path):
            page.goto(path.as_uri())
            return page

        yield show
        browser.close()
    assert troubles == []


def assert_readable(page):
    for width, media in ((PHONE, "screen"), (PAPER, "print"), (DESK, "screen")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert (page.evaluate(CUT_OFF), page.evaluate(BROKEN_WORDS)) == ([], []), width
        charts = page.locator("svg:visible")
        assert not any(charts.evaluate_all(f"all => all.map({OVERLAPS})")), width
        for size in charts.evaluate_all(f"all => all.map({SMALLEST_LABEL})"):
            assert size > (7 if media == "print" else 8), width


def printed(page):
    """Returns the text of the page as a PDF."""
    page.emulate_media(media="print")
    pdf = page.pdf(format="Letter", margin=dict.fromkeys(("top", "right", "bottom", "left"), "1in"))
    return " ".join(" ".join(sheet.extract_text() for sheet in PdfReader(BytesIO(pdf)).pages).split())
