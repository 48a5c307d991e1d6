"""The Korean tokenizer keeps content words and negations whole, and `tokenize.pos` selects among them."""

import functools
import shutil

import kiwipiepy
import pytest

import tallyvec
from helpers import DATA
from tallyvec import ConfigError, TallyvecWarning, UnknownWordError
from tallyvec.corpus.tokenizers.rules import RULES_BY_VERSION
from tallyvec.corpus.tokenizers.segmenters import Segmenter

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def one_kiwi():
    """Share one real Kiwi among the tests, since it takes seconds to start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kiwipiepy, "Kiwi", functools.cache(kiwipiepy.Kiwi))
        yield


def tokens(line, pos=(), keep_punctuation=False):
    with Segmenter("korean", pos, keep_punctuation).in_use() as segment:
        return segment(line)


@pytest.mark.parametrize("word", ["비정규직", "불가능", "고혈압", "미성년자", "무관심", "반정부", "초고혈압", "비it"])
def test_a_prefix_stays_on_its_word(word):
    assert tokens(f"{word} 문제가 생겼다") == [word, "문제", "생기다"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("영화가 좋지 않다", "영화 좋다 않다"),
        ("학생이 아니다", "학생 아니다"),
        ("밥을 먹지 못한다", "밥 먹다 못하다"),
        ("학교에 가지 마세요", "학교 가다 말다"),
        ("학교에 가지 아니하다", "학교 가다 아니하다"),
        ("돈이 없어서 못 간다", "돈 없다 못 가다"),
        ("학교에 안 간다", "학교 안 가다"),
        ("학교에 가고 싶다", "학교 가다"),
    ],
)
def test_negation_is_kept_and_other_auxiliaries_are_not(line, expected):
    assert tokens(line) == expected.split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("영화가 지루하다", "영화 지루하다"),
        ("지루한 영화였다", "지루하다 영화"),
        ("결말이 깔끔하지 않았다", "결말 깔끔하다 않다"),
        ("부적절한 장면", "부적절하다 장면"),
        ("시원스러운 액션", "시원스럽다 액션"),
        ("행복한 결말", "행복 결말"),  # a noun is a word by itself
    ],
)
def test_a_root_keeps_its_suffix(line, expected):
    assert tokens(line) == expected.split()


@pytest.mark.parametrize(
    ("pos", "expected"), [("VA", "지루하다"), ("XR", "지루하다"), ("XR XSA", "지루 하"), ("NN", "영화")]
)
def test_pos_names_a_root_or_its_adjective(pos, expected):
    assert tokens("지루한 영화", tuple(pos.split())) == expected.split()


def test_hashtags_mentions_and_other_scripts_keep_their_words():
    line = "#영화 #감동적인 @kim_1 кот すごい ㅋㅋ"
    assert tokens(line) == ["영화", "감동", "kim_1", "кот", "すごい"]
    assert tokens(line, ("W_",)) == ["#영화", "#감동적인", "@kim_1"]


def test_pos_filters_as_it_says():
    line = "비정규직 문제는 apple 3 漢字 кот 좋지 않다!"
    assert tokens(line, ("NN",)) == ["비정규직", "문제"]
    assert tokens(line, ("NN",), keep_punctuation=True) == ["비정규직", "문제", "!"]
    assert tokens(line, ("NN", "XPN")) == ["비", "정규직", "문제"]
    assert tokens(line, ("VA", "SL")) == ["apple", "кот", "좋다"]


def test_a_query_says_when_pos_left_it_out(project):
    project.write("corpus/a.txt", "정규직 노동자가 밥을 먹었다.")
    model = project.count({"tokenize.tokenizer": "korean", "tokenize.pos": ["NN"]})
    for word in ("먹다", "먹었다"):
        with pytest.raises(UnknownWordError, match=r"VV, which tokenize\.pos leaves out"):
            model.collocates(word)
    with pytest.raises(UnknownWordError, match="does not occur"):
        model.collocates("비정규직")


def test_an_inflected_stop_word_is_warned_of_and_an_absent_one_is_not(project):
    project.write("corpus/a.txt", "말이 풀을 먹었다.")
    project.settings["tokenize.tokenizer"] = "korean"
    with pytest.warns(TallyvecWarning, match="1 of 5 .* '먹었다', which the tokenizer reads as 먹다"):
        project.count({"vocab.stopwords": ["먹었다", "말다", "그리고", "자동차", "풀"]})


def test_the_second_rules_keep_bare_roots_and_no_hashtags():
    with Segmenter("korean", rules=RULES_BY_VERSION[2]).in_use() as segment:
        assert segment("지루한 영화 #감동") == ["지루", "영화"]


def test_a_folder_of_the_first_release_answers_by_its_rules(tmp_path):
    """Its corpus is `비정규직 노동자가 왔다.` with `korean`, and `die Zei<U+00AD>tung` with `whitespace`."""
    shutil.unpack_archive(DATA / "first-token-rules.zip", tmp_path)
    with pytest.warns(TallyvecWarning, match="answer is for '정규직'"):
        assert tallyvec.open(tmp_path / "korean").pair("비정규직", "노동자")["word"] == "정규직"
    assert tallyvec.open(tmp_path / "whitespace").pair("Zei\xadtung", "die")["word"] == "zei\xadtung"


def test_a_noun_is_counted_without_its_particles(project):
    project.write("corpus/a.txt", "나는 차를 탔다.\n차가 빠르다.\n")
    model = project.count({"tokenize.tokenizer": "korean"})
    assert dict(zip(model.words, model.word_counts, strict=True)) == {"차": 2, "나": 1, "타다": 1, "빠르다": 1}
    with pytest.warns(TallyvecWarning, match="answer is for '차'"):
        assert model.pair("차를", "빠르다")["word"] == "차"
    with pytest.raises(ConfigError, match=r"tokenize\.pos: .*NOUN"):
        project.count({"tokenize.tokenizer": "korean", "tokenize.pos": ["NOUN"]})


@pytest.mark.parametrize("keeps", [True, False])
def test_an_emoji_sequence_is_one_token_or_none(keeps):
    emoji = ["👩🏽\u200d🚀", "🇰🇷", "1\ufe0f\u20e3"]
    assert tokens(f"北\U000e0100京{''.join(emoji)}tea", (), keeps) == ["北京", *(emoji if keeps else []), "tea"]
