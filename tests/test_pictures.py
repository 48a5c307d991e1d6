import shutil
import warnings

import pytest
from matplotlib import font_manager
from playwright.sync_api import sync_playwright

from helpers import topic_corpus
from tallyvec import TallyvecWarning

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-first-run"]
MARKUP = "</script><img/src=x/onerror=document.title=1>/*script*/"


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")
def test_the_report_in_a_browser(project):
    project.write("corpus/a.txt", topic_corpus().replace("t0w0 ", f"{MARKUP} ").replace("t0w1 ", "자동차 "))
    model = project.run({"tokenize.tokenizer": "whitespace", "svd.dims": 12})
    model.report(project.folder / "report.html", ["the", "자동차", MARKUP])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page(offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((project.folder / "report.html").as_uri())

        assert "7,200" in page.inner_text("#figures")
        assert page.locator("#stages tr").count() == 7
        assert "Accuracy reached" in page.inner_text("#accuracy")
        assert page.locator("#ppmi tr:last-child th").text_content() == MARKUP
        cell = page.locator("#counts tr:nth-of-type(2) td").nth(1).get_attribute("title")
        assert float(cell.split(": ")[1]) == model.pair("the", "자동차")["count"]

        whole = page.evaluate("document.getElementById('map').toDataURL()")
        page.click("#zoom-in")
        assert page.evaluate("document.getElementById('map').toDataURL()") != whole
        page.fill("#search", "자동차")
        nearest = [word for word, _ in model.most_similar("자동차", topn=8)]
        assert page.locator("#neighbors button").all_text_contents() == nearest
        page.locator("#neighbors button").first.click()
        assert page.text_content("#selected") == nearest[0]
        assert (len(requests), errors, page.locator("img").count()) == (1, [], 0)


def test_plot_labels_every_word_as_text(project, tmp_path):
    project.write("corpus/a.txt", topic_corpus().replace("t0w0 ", "$\\oops$ "))
    with pytest.warns(TallyvecWarning, match="lowered from 300"):
        model = project.run({"tokenize.tokenizer": "whitespace"})
    words = ["t1w1", "t1w2", "$\\oops$"]
    ax = model.plot(words, dims=(0, 1))
    ax.figure.savefig(tmp_path / "map.png")
    assert [label.get_text() for label in ax.texts] == words
    assert (ax.collections[0].get_offsets() == model[words][:, :2]).all()


def test_hangul_renders_or_names_a_font(topics, tmp_path, monkeypatch):
    with warnings.catch_warnings(record=True, action="always") as caught:
        topics.model.plot(["차", "배", "the"]).figure.savefig(tmp_path / "map.png")
    messages = " ".join(str(warning.message) for warning in caught)
    assert ("Glyph" in messages) == ("fonts-nanum" in messages)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns((TallyvecWarning, UserWarning)) as caught:
        topics.model.plot(["차", "the"])
    assert "fonts-nanum" in str(caught[0].message)
