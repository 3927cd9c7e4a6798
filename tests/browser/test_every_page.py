"""What holds for each page of the site. Loading a page is slow, so each is loaded once."""

import re

import pytest

from tests.browser.measures import SCROLLING, pages_in
from tools import lessons

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 700}
A4_WITHIN_MARGINS = {"width": 718, "height": 1000}
CUT_OFF = """() => [...document.querySelectorAll("article :is(table, pre, img, dt, p)")].filter(e =>
    e.getBoundingClientRect().right > innerWidth + 1
    || (e.clientWidth && e.scrollWidth > e.clientWidth + 1)
).map(e => e.textContent.slice(0, 50))"""


def visit(page, path):
    """What one page is like on a phone, and then on paper."""
    page.emulate_media(media="screen")
    page.set_viewport_size(PHONE)
    page.goto(path.as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # It opens what is folded.
    tables = page.locator(".pst-scrollable-table-container")
    figures = page.locator("article img:not([src^=data])")
    seen = {
        "width": page.evaluate("document.documentElement.scrollWidth"),
        "tables that scroll": tables.evaluate_all(SCROLLING),
        "descriptions": set(figures.evaluate_all("images => images.map(image => image.alt)")),
    }
    page.emulate_media(media="print")
    page.set_viewport_size(A4_WITHIN_MARGINS)
    seen["cut off"] = page.evaluate(CUT_OFF)
    if path.parent.name == "outlines":
        seen["title"] = page.locator("h1:visible").inner_text()
        seen["sheets"] = [pages_in(page.pdf(format=paper)) for paper in ("A4", "Letter")]
    return seen


@pytest.fixture(scope="module")
def visits(site, browser):
    """What was seen on each page, by its address."""
    seen = {}
    with browser.new_context(offline=True, viewport=PHONE) as context:
        context.set_default_timeout(90_000)
        page = context.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for path in sorted(site.rglob("*.html")):
            if path.parent.name in ("slides", "_static"):
                continue
            requests.clear()
            facts = visit(page, path)
            facts["outside"] = [url for url in requests if re.match("https?:", url)]
            seen[path.relative_to(site).as_posix()] = facts
    assert "index.html" in seen
    return seen


def pages_with(visits, fault):
    return {address: seen[fault] for address, seen in visits.items() if seen[fault]}


def test_no_page_scrolls_sideways_on_a_phone(visits):
    assert [address for address, seen in visits.items() if seen["width"] > 375] == []
    assert pages_with(visits, "tables that scroll") == {}


def test_nothing_is_cut_off_on_paper(visits):
    assert pages_with(visits, "cut off") == {}


def test_no_page_needs_the_network(visits):
    assert pages_with(visits, "outside") == {}


@pytest.mark.parametrize("source", lessons.sources(), ids=lambda path: path.stem[:2])
def test_a_lesson_describes_its_figures(visits, source):
    cells = lessons.read_source(source).cells
    written = {cell.metadata["alt"] for cell in cells if "alt" in cell.metadata}
    assert visits[f"notebooks/solutions/{source.stem}.html"]["descriptions"] == written


@pytest.mark.parametrize("source", lessons.sources(), ids=lambda path: path.stem[:2])
def test_an_outline_prints_on_one_page_under_its_title(site, visits, source):
    address = f"outlines/{source.stem}.html"
    assert visits[address]["title"].startswith(f"Teaching {source.name[:2]}")
    assert visits[address]["sheets"] == [1, 1]
    assert "Where people get stuck" in (site / address).read_text("utf-8")
