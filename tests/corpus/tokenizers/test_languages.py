import sys

import pytest

import tallyvec
from helpers import counted
from tallyvec import ConfigError, InputError, TallyvecWarning, UnknownWordError
from tallyvec.api.previewing import preview
from tallyvec.config.file import load_config
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.stages.tokenize import sampling


@pytest.mark.slow
def test_korean_counts_a_noun_without_its_particles(project):
    project.write("corpus/a.txt", "나는 차를 탔다.\n차가 빠르다.\n")
    model = project.count({"tokenize.tokenizer": "korean"})
    assert dict(zip(model.words, model.word_counts, strict=True)) == {"차": 2, "나": 1, "타다": 1, "빠르다": 1}
    with pytest.warns(TallyvecWarning, match="answer is for '차'"):
        assert model.pair("차를", "빠르다")["word"] == "차"
    with pytest.raises(ConfigError, match=r"tokenize\.pos: NOUN"):
        project.count({"tokenize.tokenizer": "korean", "tokenize.pos": ["NOUN"]})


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


CHINESE = "磨坊主每天早上把小麦磨成面粉。\n"


def test_the_refusal_does_not_depend_on_earlier_runs(project):
    project.write("corpus/a.txt", CHINESE * 3 + "the mill\n")
    for cleans in (False, True):
        with pytest.warns(TallyvecWarning, match="Most of the text is written without spaces"):
            project.count({"tokenize.tokenizer": "words"})
        if cleans:
            project.cli("clean", project.output)
        with pytest.raises(InputError, match=r"tokenize\.tokenizer: words"):
            project.count()


def test_fit_and_preview_refuse_it_too(project):
    with pytest.raises(InputError, match="written without spaces"):
        tallyvec.fit(["เจ้าของโรงสีบดข้าวสาลีทุกเช้า"] * 9, progress=False)
    project.write("corpus/a.txt", CHINESE)
    found = preview(load_config(project.config()))
    assert ["written without spaces" in message for message in found.errors] == [True]
    assert not found.warnings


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


def test_a_large_corpus_is_refused_by_samples_before_it_is_read(project, monkeypatch):
    monkeypatch.setattr(sampling, "TEXT_A_SAMPLE", 1000)
    project.settings["corpus.shard_size"] = "2KB"
    project.write("corpus/a.txt", "the mill\n" * 200 + CHINESE * 500)
    with pytest.raises(InputError, match="written without spaces"):
        project.count()
    assert not project.stored("**/*.done.json")
    project.write("corpus/a.txt", CHINESE * 60 + "the mill\n" * 2000)
    with pytest.warns(TallyvecWarning, match="Some of the text"):
        project.count()


@pytest.mark.parametrize("language", ["japanese", "chinese", pytest.param("korean", marks=pytest.mark.slow)])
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
    with pytest.raises(ConfigError, match=r"pip install '\.\[japanese\]'"):
        project.count({"tokenize.tokenizer": "japanese"})


@pytest.mark.slow
def test_a_users_function_gives_the_same_counts_for_any_shards(project):
    project.write(
        "pairs.py",
        "def split(line):\n    w = line.split()\n    return [' '.join(w[n:n + 2]) for n in range(0, len(w), 2)]",
    )
    project.write("corpus/a.txt", "A b c\n\nd e\n" * 30 + "a b c " * 40_000)
    project.settings |= {"tokenize.tokenizer": "pairs:split", "corpus.document": "paragraph"}
    whole = project.count({"output": "whole", "compute.workers": 1, "corpus.shard_size": "1MB"})
    assert {"a_b", "c", "d_e"} <= set(whole.words)
    assert counted(project.count({"corpus.shard_size": "20KB"})) == counted(whole)  # on processes, at this size


def test_a_users_function_normalises_queries_only_for_the_user_who_ran_it(project, monkeypatch):
    project.write("stems.py", "def split(line):\n    return [word.rstrip('s') for word in line.split()]")
    project.write("corpus/a.txt", "cars drive")
    project.count({"tokenize.tokenizer": "stems:split"})
    with pytest.warns(TallyvecWarning, match="answer is for 'car'"):
        assert project.open().collocates("Cars")[0].word == "drive"
    monkeypatch.setenv("TALLYVEC_CACHE", str(project.folder / "another-user"))
    with pytest.raises(UnknownWordError):
        project.open().collocates("Cars")


def test_a_changed_function_tokenizes_again(project):
    project.write("corpus/a.txt", "ab c")
    for body, words in (("line.split()", ["ab", "c"]), ("list(line)", ["a", "b", "c"])):
        project.write("mine.py", f"def split(line):\n    return {body}")
        assert project.count({"tokenize.tokenizer": "mine:split"}).words == words


def test_a_function_without_a_file_is_known_by_its_code(project, monkeypatch):
    project.write("corpus/a.txt", "ab c")
    for function, words in ((lambda line: line.split(), ["ab", "c"]), (lambda line: [*line], ["a", "b", "c"])):
        monkeypatch.setattr(sys.modules["__main__"], "split", function, raising=False)
        assert project.count({"tokenize.tokenizer": "__main__:split"}).words == words


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("nowhere:f", ConfigError, "cannot load"),
        ("builtins:str", ConfigError, "list of strings"),
        ("builtins:int", InputError, "raised ValueError"),
    ],
)
def test_a_faulty_function_is_named(project, name, error, message):
    project.write("corpus/a.txt", "a b")
    with pytest.raises(error, match=message):
        project.count({"tokenize.tokenizer": name})
