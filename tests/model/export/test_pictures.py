"""A map of words shows each word as text, in a font that has its characters."""

import warnings

import pytest
from matplotlib import font_manager

from helpers import topic_corpus
from tallyvec import TallyvecWarning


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
