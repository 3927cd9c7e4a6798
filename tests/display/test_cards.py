import pytest

from course_utils.display.cards import Card

FULL = {
    "title": "<t>",
    "text": "<x>",
    "detail": "<d>",
    "pictures": [("<c>", "<a>")],
    "link": ("<l>", "<h>"),
    "bars": [(0.3, "<f>", "<b>")],
}


def test_every_part_is_shown_and_stays_text():
    html = Card(**FULL)._repr_html_()
    assert all(f"&lt;{part}&gt;" in html and f"<{part}>" not in html for part in "txdcalhfb")
    assert 'href="&lt;h&gt;"' in html and "width:30%" in html
    assert repr(Card(**FULL)) == "<t>\n      <f> ###        <b>\n<x>\nSee: <l>.\n<d>"


def test_a_bare_card_has_its_title_alone_and_its_tones_colour():
    html = Card("Title", tone="good")._repr_html_()
    assert html.endswith("<strong>Title</strong></div>") and "solid #009E73" in html
    assert repr(Card("Title")) == "Title"


def test_columns_stand_in_for_the_detail_and_a_link_may_have_no_address():
    html = Card("", detail="wide", columns=(("<h>", "<t>"),), link=("Lesson", ""))._repr_html_()
    assert "<em>&lt;h&gt;</em>" in html and "&lt;t&gt;" in html and "wide" not in html
    assert "See: Lesson" in html and "href" not in html


@pytest.mark.parametrize(
    ("tone", "colour"), [("bad", "#D55E00"), ("warn", "#E69F00"), ("plain", "#0072B2")]
)
def test_the_edge_and_the_bars_have_the_tones_colour(tone, colour):
    html = Card("Title", tone=tone, bars=[(1, "all", "label")])._repr_html_()
    assert f"solid {colour};" in html
    assert f"width:100%;height:1em;background:{colour}" in html


@pytest.mark.parametrize(("length", "marks"), [(0.04, 0), (0.06, 1), (1, 10)])
def test_in_a_terminal_a_bar_is_rounded_to_tenths(length, marks):
    assert repr(Card("Title", bars=[(length, "figure", "label")])).count("#") == marks
