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


def test_hangul_renders_or_names_a_font(topics, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        topics.model.plot(["차", "배", "the"]).figure.savefig(tmp_path / "map.png")
    assert [str(warning.message) for warning in caught if "fonts-nanum" not in str(warning.message)] == []


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_a_missing_font_gives_one_warning(topics, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with warnings.catch_warnings(record=True, action="always") as caught:
        ax = topics.model.plot(["차", "배", "the"])
        ax.figure.savefig(tmp_path / f"map.{kind}")
    [warning] = caught
    assert "No installed font has 배차" in str(warning.message)
    assert "fonts-nanum" in str(warning.message)
    assert [label.get_text() for label in ax.texts] == ["차", "배", "the"]
