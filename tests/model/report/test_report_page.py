"""These tests use the report in Chromium and Firefox, on a laptop's screen and on a phone's."""

import itertools
import re
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect

import tallyvec
from browsing import LAPTOP, PHONE
from commands import invoke
from reports import MAP_WORDS, MARKUP, MIDDLE, NEW, OLD, SHELL, TINY, write_report

pytestmark = pytest.mark.slow
on_both = pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])


def nearest(model, word, topn=8):
    return [other for other, _ in model.most_similar(word, topn=topn)]


def test_a_reader_notices_errors_and_blocked_requests(opened):
    reader = opened()
    script = "fetch('data:,').catch(() => {}); null.x"
    reader.page.evaluate(
        "(text) => document.body.append(Object.assign(document.createElement('script'), { text }))", script
    )
    reader.page.wait_for_function("() => blocked.length")
    problems = reader.take_problems()
    assert any("null" in str(problem) for problem in problems)
    assert "data" in problems


def test_figures_accuracy_and_warnings_are_at_the_top(opened, reported):
    reader = opened()
    summary = reported.model.summary
    assert f"{summary['tokens']:,}" in reader.text("#figures")
    accuracy = float(re.search(r"SVD accuracy\nwithin ([\d.]+)%", reader.text("#figures"))[1]) / 100
    assert accuracy == pytest.approx(max(summary["accuracy"], 1e-5), rel=0.05)
    assert "in no slice" in reader.text("#warnings")
    assert reader.sees("#warnings")
    assert reader.page.locator("#stages tr").count() == len(summary["seconds"])


@on_both
def test_a_search_brings_the_word_and_its_neighbours_into_view(opened, reported, device):
    reader, model = opened(device), reported.model
    whole = reader.labels()
    reader.search("Water")
    assert len(reader.labels().keys() - reader.marked()) < len(whole) / 2  # the other topics are out of view
    assert reader.text("#selected") == "water"
    assert f"Occurs {model.word_counts[model.key_to_index['water']]} times" in reader.text("#selected-note")
    assert reader.words("#neighbors") == nearest(model, "water")
    assert reader.words("#collocates") == [row.word for row in model.collocates("water", topn=8)]
    assert reader.marked() == {"water", *nearest(model, "water")} & set(model.words[:MAP_WORDS])
    assert all(map(reader.sees, ("#search", "#selected", "#map", "#neighbors")))


def test_a_miss_says_why_and_offers_near_spellings(opened):
    reader = opened()
    for typed, reason, suggestion in [
        ("wtaer", "Not in the vocabulary: it is misspelt, or occurs fewer than 2 times", "water"),
        ("자동챠", "Not in the vocabulary", "자동차"),
        ("waterproof", "Not in the vocabulary", "water"),
        ("the water", "counts 2 words here", "water"),
        ("carriag", "Not in the vocabulary", "carriage"),
    ]:
        reader.search(typed)
        assert reason in reader.text("#selected-note")
        reader.page.locator("#selected-note").get_by_text(suggestion).dispatch_event("click")
        assert reader.text("#selected") == reader.page.input_value("#search") == suggestion


def test_a_failed_search_selects_nothing_though_its_start_is_a_word(opened):
    reader = opened()
    whole = reader.labels()
    reader.search("car")
    assert "car" in reader.marked()
    reader.page.keyboard.type("xqz")
    reader.page.clock.run_for(1000)
    assert (reader.labels(), reader.words("#neighbors")) == (whole, [])
    reader.search("and")
    assert "stop word" in reader.text("#selected-note")


def test_a_word_off_the_map_has_landmarks_and_a_command_that_works(opened, reported):
    reader, model = opened(), reported.model
    reader.search(SHELL)
    assert "In the vocabulary, but not on the map" in reader.text("#selected-note")
    landmarks = [word for word, _ in model.most_similar(SHELL, topn=5, restrict_vocab=MAP_WORDS)]
    assert reader.words("#neighbors") == landmarks
    assert reader.marked() == set(landmarks)
    command = reader.page.locator("#lists code").first.inner_text()
    assert command.endswith(r"-- '-it'\''s$(true)'")
    _, name, _, *arguments = shlex.split(command)
    assert nearest(model, SHELL)[0] in invoke(name, reported.output, *arguments).stdout
    reader.search("hermit")
    assert "no vector" in reader.text("#selected-note")


def test_a_word_beyond_the_list_is_not_called_misspelt(opened, topics, tmp_path):
    write_report(topics.model, tmp_path / "page.html", {"LISTED_WORDS": 5, "MAP_WORDS": 2}, words=["the"])
    reader = opened(url=(tmp_path / "page.html").as_uri())
    reader.search("hermit")
    assert "Not among the 5 words that this page lists" in reader.text("#selected-note")
    assert reader.text("#selected-note code").endswith(" hermit")
    assert reader.page.locator("#slices").is_hidden()
    reader.search("t0w0-t0w1")
    assert "counts 2 words here" in reader.text("#selected-note")


def test_imported_words_in_any_order(opened, project):
    project.write("counts.mtx", "%%MatrixMarket matrix coordinate real symmetric\n4 4 4\n2 1 1\n3 2 2\n4 3 9\n4 4 5\n")
    project.write("words.txt", "a\nb\nc\nd\n")
    project.settings = {"corpus.counts": "counts.mtx", "corpus.words": "words.txt", "output": "out", "name": "mine"}
    model = project.run({"svd.dims": 3, "ppmi.downsample": None})
    write_report(model, project.folder / "page.html", {"MAP_WORDS": 2}, words=["d"])
    reader = opened(url=(project.folder / "page.html").as_uri() + "#word=a")
    assert reader.labels().keys() == {"c", "d"}
    assert "Occurs" not in reader.text("#head")
    assert "Tokens" not in reader.text("#figures")
    assert "--name=mine a" in reader.text("#lists")
    reader.search("e")
    assert "Not in the imported list" in reader.text("#head")


def test_a_french_search_splits_elided_words(opened, project):
    project.write("corpus/a.txt", "L'eau coule aujourd'hui.\nLes droits de l'homme coulent d'ici.\nL'eau est ici.")
    settings = {"tokenize.language": "fr", "phrases": ["droits de l'homme"], "vocab.stopwords": ["d"], "svd.dims": 3}
    write_report(project.run(settings | {"ppmi.downsample": None}), project.folder / "page.html", {})
    reader = opened(url=(project.folder / "page.html").as_uri())
    for typed, word in [("Droits de l\u2019homme", "droits_de_l'_homme"), ("Aujourd\u2019hui", "aujourd'hui")]:
        reader.search(typed)
        assert reader.text("#selected") == word
    for typed, word in [("L\u2019eau", "eau"), ("d'ici", "ici")]:
        reader.search(typed)
        assert "counts 2 words here" in reader.text("#selected-note")
        assert word in reader.words("#selected-note")


def test_back_returns_to_the_search_before(opened):
    reader = opened()
    reader.search("water")
    reader.page.clock.run_for(2000)
    reader.page.click("#search", click_count=3)
    reader.page.keyboard.type("car")  # its three keys are one step
    reader.page.go_back()
    expect(reader.page.locator("#search")).to_have_value("water")


def test_a_neighbour_on_or_off_the_map_leads_somewhere_and_back_returns(opened, reported):
    reader = opened()
    reader.search("car")
    neighbors = reader.words("#neighbors")
    off_map = [word for word in neighbors if word not in reported.model.words[:MAP_WORDS]]
    assert reader.page.locator("#neighbors .off-map").all_text_contents() == off_map != []
    for word in (next(word for word in neighbors if word not in off_map), off_map[0]):
        reader.page.locator("#neighbors button").nth(neighbors.index(word)).click()
        assert reader.text("#selected") == reader.page.input_value("#search") == word
        assert reader.words("#neighbors")
        reader.page.go_back()
        expect(reader.page.locator("#selected")).to_have_text("car")


@on_both
def test_a_click_on_the_map_is_shown_in_the_box_and_kept_in_the_link(opened, device):
    reader = opened(device)
    reader.search("car")
    label = next(label for label in reader.labels().values() if label["text"] != "car")
    touch = reader.tap_at if device is PHONE else reader.page.mouse.click
    touch(*reader.on_screen(label["x"], label["y"]))
    assert reader.page.input_value("#search") == reader.text("#selected") == label["text"]
    reader.search(MARKUP)
    marked = reader.marked()
    reader.reopen()
    assert reader.text("#selected") == MARKUP
    assert reader.sees("#map")
    assert reader.marked() == marked != set()


def test_the_wheel_scrolls_and_zooms_only_with_control(opened):
    reader = opened()
    reader.page.locator("#map").scroll_into_view_if_needed()
    whole, top = reader.labels(), reader.scrolled()
    reader.page.mouse.move(*reader.middle())
    reader.page.keyboard.down("Control")
    reader.page.mouse.wheel(0, -100)
    reader.page.keyboard.up("Control")
    zoomed = reader.labels()
    assert zoomed != whole
    assert reader.scrolled() == top
    reader.page.mouse.wheel(0, 100)
    reader.page.wait_for_function("(top) => scrollY > top", arg=top)
    assert reader.labels() == zoomed


def test_a_swipe_scrolls_and_a_pinch_zooms(opened):
    reader = opened(PHONE)
    reader.page.evaluate("byId('explorer').scrollIntoView()")
    whole, top = reader.labels(), reader.scrolled()
    reader.tap("#zoom-in")
    stepped = reader.labels()
    reader.tap("#reset")
    reader.move_fingers(((-50, 0), (-80, 0)), ((50, 0), (80, 0)))
    zoomed = reader.labels()
    assert zoomed.keys() == stepped.keys() != whole.keys()  # 1.6 times, as the button has it
    assert (reader.scrolled(), reader.page.evaluate("visualViewport.scale")) == (top, 1)
    reader.move_fingers(((0, 60), (0, -60)))
    if reader.program.scrolls_by_touch:
        reader.page.wait_for_function("(top) => scrollY > top + 50", arg=top)
    assert reader.labels() == zoomed
    assert reader.page.input_value("#search") == ""


def shift(before, after):
    both = before.keys() & after.keys()
    return np.median([[after[text][axis] - before[text][axis] for axis in "xy"] for text in both], axis=0)


def test_drags_move_the_map_and_a_double_click_zooms(opened):
    reader = opened()
    reader.page.evaluate("byId('explorer').scrollIntoView()")
    whole, mouse = reader.labels(), reader.page.mouse
    x, y = reader.middle()
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + 30, y - 20, steps=3)
    mouse.up()
    assert shift(whole, reader.labels()) == pytest.approx([30, -20], abs=1)
    reader.page.keyboard.press("0")
    assert reader.labels() == whole
    reader.page.keyboard.press("+")
    assert reader.labels() != whole
    reader.page.keyboard.press("-")
    label = whole["water"] if "water" in whole else whole["the"]
    mouse.dblclick(*reader.on_screen(label["x"], label["y"]))
    assert reader.text("#selected") == label["text"]
    assert len(reader.labels().keys() & whole.keys()) < len(whole)

    phone = opened(PHONE)
    phone.page.evaluate("byId('explorer').scrollIntoView()")
    before = phone.labels()
    phone.move_fingers(((-50, 0), (-50, 40)), ((50, 0), (50, 40)))
    assert shift(before, phone.labels())[1] > 0


def test_the_keyboard_alone(opened, reported):
    reader = opened()
    keys = reader.page.keyboard
    reader.page.focus("#search")
    keys.type("water")
    keys.press("Enter")
    first = reader.page.locator("#neighbors button").first
    for _ in range(6):  # past four buttons and the map
        keys.press("Tab")
    expect(first).to_be_focused()
    keys.press("Enter")
    chosen = nearest(reported.model, "water")[0]
    assert reader.text("#selected") == chosen
    expect(first).to_be_focused()
    top = reader.scrolled()
    keys.press("ArrowUp")
    up = reader.labels()
    keys.press("ArrowDown")
    assert shift(up, reader.labels()) == pytest.approx([0, -60], abs=1)
    assert reader.scrolled() == top


@on_both
def test_labels_never_collide_and_zooming_out_comes_home(opened, device):
    reader = opened(device)
    reader.search("water")
    reader.page.click("#reset")
    whole = reader.labels()
    reader.search("water")
    for button in ["#zoom-in"] * 2 + ["#zoom-out"] * 7:
        reader.page.dispatch_event(button, "click")  # a real click waits for the page to stand still
        for one, other in itertools.combinations(reader.labels().values(), 2):
            assert (
                abs(one["x"] - other["x"]) > (one["width"] + other["width"]) / 2 - 1 or abs(one["y"] - other["y"]) > 14
            )
    assert reader.labels() == whole != {}


def test_clusters_differ_in_shape_and_can_be_singled_out(opened, reported):
    reader = opened()
    paths = reader.page.locator("#legend path").all()
    assert len({path.get_attribute("d") for path in paths}) == len({path.get_attribute("fill") for path in paths}) == 7
    members = [
        reported.model.words[reported.data["map"]["words"][spot]] for spot in reported.data["map"]["clusters"][1]
    ]
    assert reader.words("#legend")[1] == ", ".join(members[:3])
    reader.page.locator("#legend button").nth(1).click()
    assert set() < {text.removesuffix("…") for text in reader.labels()} <= {word[:24] for word in members}


def luminance(colour):
    *channels, opacity = [*map(float, re.findall(r"[\d.]+", colour)), 1][:4]
    on_white = 1 - opacity * (1 - np.array(channels) / 255)
    linear = np.where(on_white < 0.04045, on_white / 12.92, ((on_white + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def test_heat_maps_are_explained_rounded_and_readable(opened, reported):
    reader = opened()
    assert "1/d" in reader.text("#counts-note")
    assert "chance" in reader.text("#ppmi-note")
    assert reader.page.locator("#ppmi tr:last-child th").text_content() == MARKUP
    title = reader.page.locator("#counts tr:nth-of-type(2) td").nth(1).get_attribute("title")
    assert title == f"the, 자동차: {round(reported.model.pair('the', '자동차')['count'], 2):g}"
    title = reader.page.locator("#ppmi tr:nth-of-type(3) td").nth(1).get_attribute("title")
    assert title == f"자동차, 자동차: {round(reported.model.pair('자동차', '자동차')['ppmi'], 2):g}"
    assert len(reader.page.get_attribute("#spectrum polyline", "points").split()) == reported.model.vector_size
    colours = "cells => cells.map(cell => getComputedStyle(cell)).map(style => [style.backgroundColor, style.color])"
    for paper, ink in reader.page.locator(".heat td").evaluate_all(colours):
        assert (luminance(paper) + 0.05) / (luminance(ink) + 0.05) >= 7


@on_both
def test_two_slices_side_by_side(opened, reported, device):
    reader, model = opened(device), reported.model
    assert reader.words("#changes")[0] == "mouse"
    doubtful = [row.word for row in model.changes(OLD, NEW, topn=10) if row.q > 0.05]
    assert reader.words("#changes .doubtful") == doubtful != []
    assert reader.words("#keywords-b")[0] == "laptop"
    reader.page.locator("#changes button").first.click()
    expect(reader.page.locator("#changes button").first).to_be_focused()
    assert reader.words("#near-a") == nearest(model.slice(OLD), "mouse", 6)
    assert reader.words("#near-b") == nearest(model.slice(NEW), "mouse", 6)
    assert reader.sees("#near-b")
    assert reader.sees("#rates")
    rates = reader.page.locator("#rates td:nth-child(2)").all_text_contents()
    assert rates == [f"{row.rate:,.0f}" for row in model.trend("mouse")]

    reader.page.select_option("#slice-a", label=MIDDLE)
    reader.search("laptop", "#slice-search")
    assert "Absent here" in reader.text("#slice-details")
    comparison, keywords_b = reader.text("#comparison"), reader.words("#keywords-b")
    reader.reopen()
    assert reader.sees("#slice-selected")
    assert reader.text("#comparison") == comparison
    assert reader.words("#keywords-a") == [row.word for row in model.keywords(MIDDLE, NEW, topn=10)]
    reader.page.select_option("#slice-a", label=NEW)  # the same on both sides swaps them
    assert reader.words("#keywords-a") == keywords_b
    reader.page.select_option("#slice-b", label=TINY)
    assert "has 1 document" in reader.text("#rankings")
    reader.search("water")
    assert reader.reopen().sees("#map")


def test_many_slices_are_columns_and_an_untested_pair_has_its_command(opened, project):
    lines = [f"{year},a b c d e {'x ' * (year % 5)}\n" for year in range(2000, 2014) for _ in range(10)]
    project.write("corpus/a.csv", "year,text\n" + "".join(lines))
    model = project.run({"slices.by": "year", "svd.dims": 3, "ppmi.downsample": None})
    write_report(model, project.folder / "page.html", {"MOST_USAGES": 0})
    reader = opened(url=(project.folder / "page.html").as_uri() + "#word=x&a=2003&b=2009")
    assert reader.text("#rankings code").endswith(" 2003 2009")
    reader.page.select_option("#slice-a", label="2001")
    reader.page.select_option("#slice-b", label="2000")
    assert "are copies of each other" in reader.text("#rankings")
    reader.page.locator("#rates rect[fill=transparent]").nth(3).hover()
    assert "2003: 375,000" in reader.text("#slice-details")


def test_the_textbook_sentence_in_a_temporary_folder(opened, tmp_path):
    model = tallyvec.fit(["You say goodbye and I say hello."], preset="textbook", svd={"dims": 2}, count={"window": 1})
    model.report(tmp_path / "page.html")
    reader = opened(url=(tmp_path / "page.html").as_uri() + "#word=%E0%A4&a=1")
    reader.search("say")
    assert "say" in reader.marked()
