"""`tokenize.language` applies to the corpus, stop words, phrases and queries alike."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallyvec import UnknownWordError
from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.formats.pretokenized import token_text
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from text_pieces import shards_of

KAF, YEH, ARABIC_KAF, ARABIC_YEH, ALEF_MAKSURA = "\u06a9\u06cc\u0643\u064a\u0649"


def tokenizer_of(language, **settings):
    return Tokenizer(TokenizeConfig(language=language, **settings), "line", None)


def tokens(text, language, **settings):
    return tokenizer_of(language, **settings).split_word(text)


@pytest.mark.parametrize("apostrophe", ["'", "\u2019", "\u02bc"])
@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("fr", "L'homme qu'il voit aujourd'hui", "l' homme qu' il voit aujourd'hui"),
        ("fr", "Ç'a été jusqu'aujourd'hui, j't'assure", "ç' a été jusqu' aujourd'hui j' t' assure"),
        ("fr", "quelqu'un presqu'île rock'n'roll McDonald's", "quelqu'un presqu'île rock'n'roll mcdonald's"),
        ("fr", "l'« État » d' abord, l'option 'd' et 'l'eau' l'", "l' état d' abord l' option d et l' eau l'"),
        ("it", "Dell'anno cos'è vent'anni l'80% anch'io", "dell' anno cos' è vent' anni l' 80 anch' io"),
        ("it", "un po' O'Hara don't ch'ha", "un po o'hara don't ch' ha"),
        ("ca", "L'home se'n va, porta'ls-hi d'això", "l' home se 'n va porta 'ls hi d' això"),
        ("ca", "col·legi McDonald's me'l me'lo", "col·legi mcdonald's me 'l me'lo"),
    ],
)
def test_elided_words_are_tokens(language, text, expected, apostrophe):
    assert tokens(text.replace("'", apostrophe), language) == expected.split()


def test_elision_keeps_case_punctuation_and_a_files_own_tokens():
    text = "\u2018Qu\u2019il\u2019 !"
    assert tokens(text, "fr", lowercase=False, punctuation="keep") == ["\u2018", "Qu'", "il", "\u2019", "!"]
    given_whole = token_text(["L\u2019", "eau", "d'abord", "c'est-à-dire"])
    assert tokens(given_whole, "fr") == ["l'", "eau", "d'abord", "c'est-à-dire"]


@given(st.lists(st.sampled_from(["l", "Qu", "é", "a", "'", "'", "\u2019", " ", "«", "ns"]), max_size=30).map("".join))
def test_elision_only_splits_and_is_the_same_in_any_shards(text):
    for language in ("fr", "it", "ca"):
        whole = tokens(text, language)
        assert re.findall(r"\w+", " ".join(whole)) == re.findall(r"\w+", text.lower())
        shards = shards_of(text.encode(), 3, tokenizer_of(language))
        assert [token for shard in shards for token in tokens(shard.decode(), language)] == whole


@pytest.mark.parametrize("tokenizer", ["words", "whitespace", "builtins:str.split"])
@pytest.mark.parametrize(
    ("language", "written", "word", "rule"),
    [
        ("tr", ["IŞIK", "Işık", "ışık"], "ışık", "Turkish rules"),
        ("fa", [YEH + KAF + YEH, ARABIC_YEH + ARABIC_KAF + ALEF_MAKSURA], YEH + KAF + YEH, "Persian kaf"),
    ],
)
def test_spellings_of_one_word_count_together(project, tokenizer, language, written, word, rule):
    project.write("corpus/a.txt", "".join(f"{each} x\n" for each in written))
    settings = {"tokenize.language": language, "tokenize.tokenizer": tokenizer}
    model = project.count(settings)
    assert set(model.words) == {word, "x"}
    assert model.tokenize(" ".join(written)) == [word] * len(written)
    assert [hit.written_word for hit in model.concordance(written[1])] == written
    assert rule in model.methods()
    assert project.count(settings | {"vocab.stopwords": [written[1]]}).words == ["x"]


def test_yeh_with_hamza_stays_one_letter():
    assert tokens(f"{ARABIC_YEH}\u0654 \u0626", "fa") == ["\u0626", "\u0626"]


def test_french_queries_stop_words_and_phrases(project):
    project.write("corpus/a.txt", "Les droits de l\u2019Homme qu'il voit.\nL'eau d'ici\n")
    model = project.count({"tokenize.language": "fr"})
    assert "L\u2019" in model
    assert [hit.written_word for hit in model.concordance("l'")] == ["l\u2019", "L'"]
    assert [hit.written_word for hit in model.concordance("l'homme")] == ["l\u2019Homme"]
    assert "French elided words" in model.methods()
    with pytest.raises(UnknownWordError, match="splits it into \"l'\" and 'eau'"):
        model.counts.row("l'eau")

    for phrase in ("droits de l'homme", "droits_de_l'_homme"):
        model = project.count({"tokenize.language": "fr", "phrases": [phrase], "vocab.stopwords": ["l", "qu\u2019"]})
        assert set(model.words) == {"les", "droits_de_l'_homme", "il", "voit", "eau", "d'", "ici"}
        assert model.tokenize("d'un droits de l'homme") == ["d'", "un", "droits_de_l'_homme"]
