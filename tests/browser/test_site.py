import pytest

from tests.browser.measures import SCROLLING, pages_in
from tools import build_site, lessons

pytestmark = pytest.mark.slow

pytest.importorskip("myst_nb", reason="needs the site extra")


def test_answers_are_folded_until_clicked(site, page):
    page.goto((site / "notebooks/solutions/01_collate_fn.html").as_uri())
    assert "lengths = (5, 8)" not in page.locator("article.bd-article").inner_text()
    page.get_by_text("Show the answer").first.click()
    assert "lengths = (5, 8)" in page.locator("article.bd-article").inner_text()


def test_the_cheat_sheet_prints_on_one_page(site, page):
    page.goto((site / "docs/cheatsheet.html").as_uri())
    for paper in ("A4", "Letter"):
        assert pages_in(page.pdf(format=paper)) == 1


def test_a_broken_link_fails_the_build(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "conf.py").write_text('extensions = ["myst_nb"]')
    (source / "index.md").write_text("# Title\n\n[gone](absent.md)\n")
    assert build_site.sphinx(source, tmp_path / "site") != 0


def test_a_dead_link_on_a_slide_fails_the_build(tmp_path, monkeypatch, capsys):
    def sphinx(staged, site):
        site.mkdir()
        (site / "deck.html").write_text('<a href="02_detection_targets.ipynb">Next</a>')
        return 0

    monkeypatch.setattr(build_site, "stage", lambda folder: None)
    monkeypatch.setattr(build_site, "sphinx", sphinx)
    assert build_site.build(tmp_path / "site") == 1
    assert "deck.html: 02_detection_targets.ipynb" in capsys.readouterr().err
    assert not (tmp_path / "site").exists()


def test_a_prediction_is_folded_and_the_notebook_can_be_downloaded(site, page):
    page.goto((site / "notebooks/solutions/02_detection_targets.html").as_uri())
    article, secrets = page.locator("article.bd-article"), ("['image_id', 'keypoints'", "Its keys.")
    assert not any(secret in article.inner_text() for secret in secrets)
    page.get_by_text("Show what happens").first.click()
    page.get_by_text("Show why").first.click()
    assert all(secret in article.inner_text() for secret in secrets)
    link = page.get_by_role("link", name="Download the notebook").get_attribute("href")
    assert "install the course first" in article.inner_text()
    offered = site / "notebooks/solutions" / link
    assert offered.read_bytes() == (lessons.NOTEBOOKS / offered.name).read_bytes()


PHONE = {"width": 390, "height": 800}
LESSON = "notebooks/solutions/01_collate_fn.html"
WRAPPED_CODE = """() => [...document.querySelectorAll(".cell_input pre")].filter(pre => {
    const style = getComputedStyle(pre);
    const padding = parseFloat(style.paddingTop) + parseFloat(style.paddingBottom);
    const lines = pre.textContent.trimEnd().split("\\n").length;
    return pre.clientHeight - padding > (lines + 0.5) * parseFloat(style.lineHeight);
}).length"""


def test_code_keeps_its_lines_and_needs_no_scrolling_on_a_projector(site, page):
    page.goto((site / LESSON).as_uri())
    assert page.locator(".cell_input pre").evaluate_all(SCROLLING) == 0
    page.set_viewport_size(PHONE)
    assert page.evaluate(WRAPPED_CODE) == 0


def test_a_long_name_leaves_the_contents_list_on_a_laptops_screen(site, page):
    page.set_viewport_size({"width": 1280, "height": 760})
    page.goto((site / "docs/troubleshooting.html").as_uri())
    contents = page.locator(".bd-sidebar-secondary nav.page-toc").bounding_box()
    assert contents["x"] + contents["width"] <= 1280


def test_on_a_phone_text_has_margins_and_a_tables_fix_is_on_the_screen(site, page):
    page.set_viewport_size(PHONE)
    page.goto((site / LESSON).as_uri())
    paragraph = page.locator("article p").first.bounding_box()
    assert paragraph["x"] >= 12
    assert paragraph["x"] + paragraph["width"] <= 390 - 12
    fix = page.locator("#recap td[data-label=Fix]").first.bounding_box()
    assert fix["width"] > 300
    assert fix["x"] + fix["width"] <= 390


def test_a_figure_is_enlarged_by_a_tap_or_a_key(site, page):
    page.set_viewport_size(PHONE)
    page.goto((site / LESSON).as_uri())
    figure = page.locator("#the-proof img").last
    enlarged = page.locator("dialog[open] img")
    figure.click()
    assert enlarged.bounding_box()["width"] > 2 * figure.bounding_box()["width"]
    page.get_by_role("button", name="Close").click()
    assert enlarged.count() == 0
    figure.press("Enter")
    assert enlarged.get_attribute("alt") == figure.get_attribute("alt")


def test_the_contents_drawer_closes_when_a_section_is_chosen(site, page):
    page.set_viewport_size(PHONE)
    page.goto((site / LESSON).as_uri())
    page.locator(".secondary-toggle:visible").first.click()
    page.locator("dialog[open]").get_by_role("link", name="The fix", exact=True).click()
    assert page.url.endswith("#the-fix")
    assert page.locator("dialog[open]").count() == 0


def test_a_page_prints_in_the_same_ink_from_dark_mode(site, page):
    colours = """() => ["p", "h2", "pre .k", "td"].map(
        part => getComputedStyle(document.querySelector(`article ${part}`)).color)"""
    inks = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.goto((site / LESSON).as_uri())
        on_screen = page.evaluate(colours)
        page.evaluate(f"addEventListener('beforeprint', () => window.ink = ({colours})())")
        page.pdf(page_ranges="1")
        inks[scheme] = page.evaluate("ink")
        assert page.evaluate(colours) == on_screen
        assert page.locator("article details[open]").count() == 0
    assert inks["dark"] == inks["light"] != on_screen


def test_a_timetables_row_leads_to_its_lesson_outline_and_slides(site, page):
    page.goto((site / "docs/teaching.html").as_uri())
    row = page.locator("#two-days tr", has_text="FiveCrop")
    assert [link.get_attribute("href") for link in row.get_by_role("link").all()] == [
        f"../{folder}/05_fivecrop.html" for folder in ("notebooks/solutions", "outlines", "slides")
    ]
