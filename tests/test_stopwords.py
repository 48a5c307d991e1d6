import pytest

from tallyvec import TallyvecWarning

pytestmark = pytest.mark.filterwarnings("error::tallyvec.errors.TallyvecWarning")


@pytest.fixture(autouse=True)
def corpus(project):
    project.write("corpus/a.txt", "the miller sends an e-mail of 1,000 words\n")
    project.settings["vocab.stopwords"] = "stop.txt"


@pytest.mark.parametrize(
    ("tokenizer", "content", "example"),
    [
        ("words", "the, a, of", "the, a, of"),
        ("words", "the,\nan,\nof", "'an,', which the tokenizer reads as an"),
        ("words", "of\ne-mail", "'e-mail', which the tokenizer reads as e . mail"),
        ("whitespace", "the,a,of", "the,a,of"),
        ("whitespace", '[\n "the",\n "of"\n]', '"of"'),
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


def test_the_warning_goes_with_the_phrase(project):
    with pytest.warns(TallyvecWarning, match="of the"):
        project.count({"vocab.stopwords": ["the", "of the"]})
    project.count({"vocab.stopwords": ["the"]})
