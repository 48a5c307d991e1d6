"""Lists of stop words and phrases are read as people save them, and entries that cannot match are pointed out."""

import pytest

from tallyvec import InputError, TallyvecWarning
from tallyvec.config.file import load_config
from tallyvec.corpus.tokenizers.stopwords import read_stopwords

pytestmark = pytest.mark.filterwarnings("error::tallyvec.errors.TallyvecWarning")


@pytest.fixture(autouse=True)
def corpus(project):
    project.write("corpus/a.txt", "the miller sends an e-mail of 1,000 words\n")
    project.settings["vocab.stopwords"] = "stop.txt"


def entries(project, content):
    project.write("stop.txt", content)
    return read_stopwords(load_config(project.config()))


@pytest.mark.parametrize(
    "content",
    [
        "the, an, of, it's, 2,000\n",
        "the,an,of,it's\r\n2,000",
        "the,\nan,\nof,\nit's,\n2,000,\n",
        "the;an; of\tit's、2,000",
        "the an of it's 2,000",
        "stop = ['the', 'an',\n  'of', \"it's\", '2,000']",
        '["the", "an", "of", "it\'s", "2,000"]',
        '[\n "the",\n "an",\n "of",\n "it\'s",\n "2,000"\n]\n',
        "{'the', 'an', 'of', \"it's\", '2,000'}",
        "[the, an, of, it's, 2,000]",
        " | Articles, and more\nthe | definite, of course\nan\n# more, less\nof\nit's\n2,000",
    ],
)
def test_a_list_as_people_save_it(project, content):
    assert entries(project, content) == ["2,000", "an", "it's", "of", "the"]


def test_punctuation_and_phrases_are_entries(project):
    lines = [",", ";", "#", "|", "[", "]", '"', "''", "'s", "'tis", "e.g.", "new york", "<unk>", "[unk]"]
    assert entries(project, "\n".join(lines)) == sorted(lines)
    assert entries(project, '[\n",",\n"a, b",\n";"\n]') == [",", ";", "a, b"]


@pytest.mark.parametrize(
    "content", ["word,lexicon\na,SMART\nan,SMART\nof,SMART", '"","x"\n"1","a"\n"2","an"\n"3","of"']
)
def test_a_table_is_refused(project, content):
    with pytest.raises(InputError, match=r"stop\.txt looks like a table"):
        entries(project, content)


@pytest.mark.parametrize("given", ["stop.txt", ["the, an, of"]])
def test_words_between_commas_are_left_out(project, given):
    project.write("stop.txt", "the, an, of\n")
    assert set(project.count({"vocab.stopwords": given}).words) == {"miller", "sends", "e", "mail", "1,000", "words"}


@pytest.mark.parametrize(
    ("tokenizer", "content", "example"),
    [
        ("words", "of\ne-mail", "'e-mail', which the tokenizer reads as e . mail"),
        ("builtins:str.split", "the\nthe miller", "the miller"),
    ],
)
def test_a_stop_word_that_can_match_nothing_is_warned_of_on_every_run(project, tokenizer, content, example):
    project.write("stop.txt", content)
    for _ in range(2):
        with pytest.warns(TallyvecWarning, match=rf"vocab\.stopwords: .* can match no token, such as .*{example}"):
            project.count({"tokenize.tokenizer": tokenizer})
    assert not project.computed


@pytest.mark.parametrize("tokenizer", ["words", "whitespace", "builtins:str.split"])
def test_a_good_list_is_not_warned_of(project, tokenizer):
    project.write("stop.txt", "The\n\nabsent\ndon\u2019t\n2,000\n,\n<EOS>\n")
    model = project.count({"tokenize.tokenizer": tokenizer, "tokenize.line_end_token": "<EOS>"})
    assert not {"the", "<EOS>"} & set(model.words)


def test_a_phrase_is_left_out_as_it_is_written(project):
    project.write("corpus/a.txt", "a new train from New York to St. Louis\n")
    places = ["New York", "St. Louis"]
    model = project.count({"phrases": places, "vocab.stopwords": [*places, "San Diego"]})
    assert set(model.words) == {"a", "new", "train", "from", "to"}


@pytest.mark.parametrize("content", ["New York, Washington D.C.", "new_york\nWashington, D.C."])
def test_phrases_are_read_as_people_save_them(project, content):
    project.write("corpus/a.txt", "New York to Washington, D.C.\n")
    project.write("phrases.txt", content)
    model = project.count({"phrases": "phrases.txt", "vocab.stopwords": ["to"]})
    assert model.words == ["new_york", "washington_d_c"]


def test_the_warning_goes_with_the_phrase(project):
    with pytest.warns(TallyvecWarning, match="of the"):
        project.count({"vocab.stopwords": ["the", "of the"]})
    project.count({"vocab.stopwords": ["the"]})
