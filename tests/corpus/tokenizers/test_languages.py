"""The Japanese and Chinese tokenizers."""

import sys

import pytest

from tallyvec import ConfigError, InputError
from tallyvec.corpus.tokenizers.segmenters import Segmenter


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("japanese", "私は車に乗る。", {"私", "は", "車", "に", "乗る"}),
        ("chinese", "我们喜欢北京。", {"我们", "喜欢", "北京"}),
    ],
)
def test_text_without_spaces(project, language, text, words):
    project.write("corpus/a.txt", text)
    with pytest.raises(InputError, match=f"written without spaces.*{language}"):
        project.count()
    assert set(project.count({"tokenize.tokenizer": language}).words) == words
    assert set(project.count({"tokenize.tokenizer": language, "tokenize.punctuation": "keep"}).words) == {*words, "。"}


@pytest.mark.parametrize("language", ["japanese", "chinese"])
def test_an_emoji_sequence_is_one_token_or_none(language):
    emoji = ["👩🏽\u200d🚀", "🇰🇷", "🇯🇵", "❤\ufe0f", "1\ufe0f\u20e3", "😀"]
    for keeps in (True, False):
        with Segmenter(language, keep_punctuation=keeps).in_use() as segment:
            assert segment(f"北\U000e0100京{''.join(emoji)}tea") == ["北京", *(emoji if keeps else []), "tea"]


def test_chinese_keeps_a_foreign_word_whole():
    assert Segmenter("chinese").split_word("我们喜欢café和кот") == ["我们", "喜欢", "café", "和", "кот"]


def test_a_missing_extra_gives_the_install_command(project, monkeypatch):
    project.write("corpus/a.txt", "a")
    monkeypatch.setitem(sys.modules, "fugashi", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[japanese\]'.*pip install 'tallyvec\[japanese\] @ URL'"):
        project.count({"tokenize.tokenizer": "japanese"})
