"""Text that is full of HTML or has no spaces is refused until the config allows it, and Turkish is pointed out."""

import json

import pytest

import tallyvec
from tallyvec import InputError, TallyvecWarning
from tallyvec.api.previewing import preview
from tallyvec.api.upkeep import clean
from tallyvec.config.file import load_config
from tallyvec.config.keys import TokenizeConfig
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.corpus.tokenizers.text_checks import TextSigns, find_problems
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.stages.tokenize import sampling
from tallyvec.store.folder import Store

CHINESE = "磨坊主每天早上把小麦磨成面粉。\n"
REVIEWS = ["A fine film.<br /><br />See it.", "Dull &amp; long.<BR><br/>Miss it."]


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_html_is_refused_until_strip_is_set(project, name):
    lines = [json.dumps({"text": text}) for text in REVIEWS] if name == "a.jsonl" else REVIEWS
    project.write(f"corpus/{name}", "\n".join(lines))
    for asked in ({"corpus.strip": []}, {"corpus.paths": [{"path": "corpus", "strip": []}]}):
        with pytest.raises(InputError, match=r"corpus\.strip: html"):  # the second time, from stored tokens
            project.count()
        with pytest.warns(TallyvecWarning, match="full of HTML"):
            assert {"br", "amp"} <= set(project.count(asked).words)
    assert not {"br", "amp"} & set(project.count({"corpus.strip": "html"}).words)


def test_other_angle_brackets_and_a_stray_tag_are_counted(project):
    project.write("corpus/a.txt", "<s> if a < b and <unk> or <brand> at AT&T; x<b then </s>\n" * 300 + "<br> " * 3)
    assert {"unk", "b", "brand", "br"} <= set(project.count().words)


def test_a_large_corpus_of_html_is_refused_by_samples(project, monkeypatch):
    monkeypatch.setattr(sampling, "TEXT_PER_SAMPLE", 1000)
    project.write("corpus/a.txt", "\n".join(REVIEWS * 100))
    with pytest.raises(InputError, match=r"corpus\.strip: html"):
        project.count({"tokenize.tokenizer": "words"})
    assert not project.stored("**/*.done.json")


@pytest.mark.parametrize("phrases", [None, ["the mill"]])
def test_the_refusal_of_text_without_spaces_does_not_depend_on_earlier_runs(project, phrases):
    project.settings["phrases"] = phrases
    project.write("corpus/a.txt", CHINESE * 3 + "the mill\n")
    for cleans in (False, True):
        with pytest.warns(TallyvecWarning, match="Most of the text is written without spaces"):
            project.count({"tokenize.tokenizer": "words"})
        if cleans:
            clean(Store(str(project.output)))
        with pytest.raises(InputError, match=r"tokenize\.tokenizer: words"):
            project.count()


@pytest.mark.parametrize(
    "text",
    [
        "磨坊主 每天 早上 把 小麦 磨成 面粉 。",
        "เจ้าของ โรงสี บด ข้าวสาลี ทุก เช้า",
        "コンピューター の ソフトウェア",
        "國民의 權利는",
    ],
)
def test_segmented_text_needs_no_tokenizer(project, text):
    project.write("corpus/a.txt", text)
    assert set(project.count().words) == set(text.split()) - {"。"}


@pytest.mark.parametrize("shard_size", ["1KB", "1MB"])
def test_a_minority_without_spaces_is_warned_of(project, shard_size):
    project.write("corpus/a.txt", CHINESE * 100 + "the miller grinds the wheat\n" * 200)
    with pytest.warns(TallyvecWarning, match="Some of the text"):
        project.count({"corpus.shard_size": shard_size})


def test_a_large_corpus_without_spaces_is_refused_by_samples(project, monkeypatch):
    monkeypatch.setattr(sampling, "TEXT_PER_SAMPLE", 1000)
    project.settings["corpus.shard_size"] = "2KB"
    project.write("corpus/a.txt", "the mill\n" * 200 + CHINESE * 500)
    with pytest.raises(InputError, match="written without spaces"):
        project.count()
    assert not project.stored("**/*.done.json")
    project.write("corpus/a.txt", CHINESE * 60 + "the mill\n" * 2000)
    with pytest.warns(TallyvecWarning, match="Some of the text"):
        project.count()


@pytest.mark.parametrize("function", [None, "builtins:str.split"])
@pytest.mark.parametrize(("lowercase", "dotted"), [(True, 2), (False, 0), ("turkish", 0)])
def test_the_dotted_capital_is_counted_where_turkish_would_change_the_words(function, lowercase, dotted):
    segmenter = function and Segmenter(function).pinned("")
    signs = TextSigns()
    tokenizer = Tokenizer(TokenizeConfig(lowercase=lowercase), "line", segmenter)
    list(tokenizer.tokens(["İki İl ağaç\n".encode()], signs))
    assert signs.dotted == dotted


def test_turkish_is_suggested_only_where_the_letter_is_common():
    assert find_problems([TextSigns(dotted=5)], 1000) == ["turkish"]
    assert not find_problems([TextSigns(dotted=5)], 100_000)
    assert not find_problems([], 0)


@pytest.mark.parametrize(("text", "remedy"), [("\n".join(REVIEWS), "corpus.strip: []"), (CHINESE, "tokenizer: words")])
def test_a_preview_gives_the_error_and_no_warning(project, text, remedy):
    project.write("corpus/a.txt", text)
    found = preview(load_config(project.config()))
    assert [remedy in message for message in found.errors] == [True]
    assert not found.warnings


def test_fit_refuses_text_without_spaces():
    with pytest.raises(InputError, match="written without spaces"):
        tallyvec.fit(["เจ้าของโรงสีบดข้าวสาลีทุกเช้า"] * 9, progress=False)
