"""The decks in a browser. They are built alone, without the rest of the site."""

import re

import pytest

from tests.browser.measures import pages_in
from tools import lessons

pytestmark = pytest.mark.slow

slides = pytest.importorskip("tools.site.slides", reason="needs the site extra")

FIRST_PREDICTION = 5  # Of lesson 01.
OVERFLOWING = """() => slides.filter(slide => {
    slide.style.display = "block";
    const body = slide.firstElementChild;
    const room = body.getBoundingClientRect();
    const boxes = [...body.querySelectorAll("*")].map(e => e.getBoundingClientRect());
    const outside = boxes.some(box => box.bottom > room.bottom + 1 || box.right > room.right + 1);
    const cut = [...body.querySelectorAll("pre")].some(pre => pre.scrollWidth > pre.clientWidth);
    slide.style.display = "";
    return outside || cut;
}).map(slide => slide.querySelector("h2").textContent)"""


@pytest.fixture(scope="module")
def decks(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    slides.write_decks(folder)
    return folder


def open_deck(page, decks, slide=1):
    page.goto(f"{(decks / '01_collate_fn.html').as_uri()}#{slide}")


def wait_for_slide(window, number):
    window.locator("#place", has_text=re.compile(f"^{number} /")).wait_for(timeout=15_000)


def test_every_slide_fits_the_screen_has_notes_and_needs_no_network(decks, page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    for source in lessons.sources():
        page.goto((decks / f"{source.stem}.html").as_uri())
        advice = f"Split these slides of {source.name}, or give their code an excerpt."
        assert page.evaluate(OVERFLOWING) == [], advice
        assert all(notes.strip() for notes in page.locator(".notes").all_text_contents())
        page.keyboard.press("n")
        assert "Misconceptions to expect" in page.locator(".shown .notes").inner_text()
    assert all(address.startswith(("file:", "data:")) for address in addresses)


def test_a_prediction_keeps_its_answer_back_for_one_press(decks, page):
    open_deck(page, decks, FIRST_PREDICTION)
    slide = page.locator(".shown > div")
    assert "def spy" in slide.inner_text()
    assert "out: [tensor" not in slide.inner_text()
    assert "Once." not in slide.inner_text()
    page.keyboard.press("ArrowRight")
    assert "out: [tensor" in slide.inner_text()
    assert "Once." in slide.inner_text()
    page.keyboard.press("ArrowRight")
    assert "default_collate called stack" in slide.inner_text()


def test_the_notes_window_and_the_deck_drive_each_other(decks, page):
    open_deck(page, decks, FIRST_PREDICTION)
    page.keyboard.press("ArrowRight")  # The answer, which the address does not record.
    with page.expect_popup() as opened:
        page.keyboard.press("s")
    notes = opened.value
    notes.get_by_text("Coming up: default_collate called stack").wait_for(timeout=15_000)
    assert "A much-repeated answer" in notes.locator("#speaker").inner_text()

    notes.keyboard.press("ArrowRight")
    wait_for_slide(page, FIRST_PREDICTION + 1)
    page.keyboard.press("Home")
    wait_for_slide(notes, 1)
    page.reload()
    notes.get_by_role("button", name="Forward").click()
    wait_for_slide(page, 2)
    notes.keyboard.press("Space")  # The button has the focus, and must not be pressed as well.
    wait_for_slide(page, 3)
    assert notes.locator("#place").inner_text().startswith("3 /")
    assert not page.locator(".shown .notes").is_visible()


def test_a_deck_fits_a_phone_and_moves_by_taps(decks, page):
    page.set_viewport_size({"width": 390, "height": 800})
    open_deck(page, decks)
    assert page.locator(".shown").bounding_box()["width"] == pytest.approx(390)
    page.mouse.click(350, 400)
    wait_for_slide(page, 2)
    page.mouse.click(20, 400)
    wait_for_slide(page, 1)


def test_a_deck_prints_one_slide_to_a_page(decks, page):
    open_deck(page, decks)
    pdf = page.pdf(prefer_css_page_size=True)
    assert pages_in(pdf) == page.locator(".slide").count()
