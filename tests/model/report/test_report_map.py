"""These tests copy the report's links, zoom its map around a word, and read its heat maps on a phone."""

import pytest
from playwright.sync_api import expect

from browsing import LAPTOP, PHONE
from reports import MARKUP, MIDDLE, write_report

pytestmark = pytest.mark.slow
on_both = pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])


def copied_link(reader, section):
    """Press a section's button, and paste what it copied."""
    reader.page.click(f"{section} .copy-link")
    expect(reader.page.locator(f"{section} .link-status")).to_contain_text("Copied")
    reader.page.fill("#search", "")
    reader.page.keyboard.press("ControlOrMeta+v")
    return reader.page.input_value("#search")


def places(reader):
    return {text: pytest.approx((label["x"], label["y"]), abs=1) for text, label in reader.labels().items()}


def test_a_copied_link_opens_on_the_same_view_of_the_map(opened):
    reader = opened()
    reader.search(MARKUP)
    reader.page.locator("#legend button").nth(1).click()
    for key in ("-", "ArrowLeft"):
        reader.page.keyboard.press(key)
    seen = reader.labels()
    reader.open(copied_link(reader, "#explorer"))
    assert reader.text("#selected") == MARKUP
    assert reader.sees("#map")
    assert reader.page.locator("#legend button").nth(1).get_attribute("aria-pressed") == "true"
    assert places(reader) == {text: (label["x"], label["y"]) for text, label in seen.items()} != {}


@on_both
def test_a_copied_link_opens_on_the_section_of_its_button(opened, device):
    reader = opened(device)
    assert reader.open(copied_link(reader, "#explorer")).sees("#map")
    reader.page.select_option("#slice-a", label=MIDDLE)
    reader.search("mouse")
    reader.page.click("#to-slices")
    assert reader.sees("#slice-selected")
    comparison = reader.text("#slice-details"), reader.words("#keywords-a")
    reader.open(copied_link(reader, "#slices"))
    assert reader.sees("#slice-selected")
    assert (reader.text("#slice-details"), reader.words("#keywords-a")) == comparison


def test_without_a_clipboard_the_link_is_shown_to_be_copied(opened):
    reader = opened()
    reader.search("car")
    reader.page.evaluate("Object.defineProperty(navigator, 'clipboard', {}) && null")  # as on a plain HTTP site
    reader.page.click("#explorer .copy-link")
    field = reader.page.locator(".link-status input")
    expect(field).to_be_focused()
    assert field.input_value() == reader.page.url


def test_back_returns_to_the_view_and_a_broken_view_is_ignored(opened, reported):
    reader = opened(url=reported.page.as_uri() + "#word=car")
    framed = reader.labels()
    assert reader.open(reported.page.as_uri() + "#word=car&view=0.1_&cluster=99").labels() == framed
    reader.page.press("#map", "-")
    zoomed = reader.labels()
    reader.page.locator("#neighbors button").first.click()
    reader.page.go_back()
    expect(reader.page.locator("#selected")).to_have_text("car")
    assert reader.labels().keys() == zoomed.keys() != framed.keys()


def test_zooming_keeps_the_outermost_words_in_view(opened, reported):
    reader, points = opened(), reported.data["map"]["points"]
    for axis, extreme in ((0, min), (1, max)):
        spot = points.index(extreme(points, key=lambda point: point[axis]))
        word = reported.data["lexicon"]["words"][reported.data["map"]["words"][spot]]
        reader.search(word)
        reader.page.focus("#map")
        for key in "0++++----":
            reader.page.keyboard.press(key)
            assert any(word.startswith(text.removesuffix("…")) for text in reader.marked())


def test_a_double_click_keeps_the_selection(opened):
    reader = opened()
    reader.search("car")
    reader.page.click("#reset")
    whole = reader.labels()
    other = next(label for label in whole.values() if not label["bold"])
    for place in ((other["x"], other["y"]), (8, 8)):  # on another word, and on none
        reader.page.mouse.dblclick(*reader.on_screen(*place))
        assert reader.text("#selected") == reader.page.input_value("#search") == "car"
        assert reader.labels() != whole
        reader.page.click("#reset")


def test_heat_maps_fit_a_phone_and_a_tap_gives_a_value(opened, topics, tmp_path):
    heat = write_report(topics.model, tmp_path / "page.html", {"MAP_WORDS": 2})["heat"]
    assert len(heat["words"]) >= 8
    reader = opened(PHONE, (tmp_path / "page.html").as_uri())
    overflows = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    assert reader.page.locator(".scroll:has(.heat), .heat td, .heat th").evaluate_all(overflows) == 0
    reader.tap("#counts tr:nth-of-type(2) td:nth-of-type(2)")
    expect(reader.page.locator(".readout").first).to_contain_text("{}, {}: ".format(*heat["words"]))
