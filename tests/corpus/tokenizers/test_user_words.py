"""The words of `tokenize.user_words` stay whole, in the corpus and in queries."""

import pytest

import tallyvec
from tallyvec import InputError
from tallyvec.corpus.tokenizers.segmenters import Segmenter

CHINESE = {"tokenize.tokenizer": "chinese", "tokenize.user_words": "words.txt"}


@pytest.mark.parametrize(
    ("name", "pos", "words", "text", "expected"),
    [
        (
            "korean",
            (),
            "꿀잼,b급,여주,반지 원정대",
            "b급 꿀잼이다. 친구에게 보여주는 반지 원정대를",
            "b급 꿀잼 친구 보이다 반지_원정대",
        ),
        ("korean", ("NNG",), "킬링타임", "킬링타임 영화다", "킬링타임 영화"),
        (
            "japanese",
            (),
            '鬼滅の刃,推し活,京都,ai,a"b',
            "鬼滅の刃の推し活は東京都でsaid",
            "鬼滅の刃 の 推し活 は 東京 都 で said",
        ),
        ("chinese", (), "蔡徐坤,哈利·波特,b站,ai", "蔡徐坤在b站看哈利·波特said", "蔡徐坤 在 b站 看 哈利·波特 said"),
    ],
)
def test_user_words_stay_whole_and_cut_no_other_word(name, pos, words, text, expected, capfd):
    with Segmenter(name, pos, user_words=tuple(words.split(","))).in_use() as segment:
        assert segment(text) == expected.split()
    assert not capfd.readouterr().out


def test_the_words_count_and_not_their_file(project):
    project.write("corpus/a.txt", "我在B站看电影")
    project.write("words.txt", "\ufeff# sites\r\nB站\r\n看电影\r\n")
    assert set(project.count(CHINESE).words) == {"我", "在", "b站", "看电影"}
    project.count(CHINESE | {"tokenize.user_words": ["看电影", "b站"]})
    assert not project.computed
    project.write("words.txt", "看电影\n")
    assert "b站" not in project.count(CHINESE).words


def test_a_model_needs_no_file_and_a_saved_one_names_no_rare_word(project):
    project.write("corpus/a.txt", "我在b站\n我在b站\n我爱张三丰收")
    words = project.write("words.txt", "b站\n张三丰收\n")
    project.count(CHINESE | {"vocab.min_count": 2, "compute.scheduler": "processes"})
    words.unlink()
    model = project.open()
    assert model.tokenize("张三丰收在B站") == ["张三丰收", "在", "b站"]
    with pytest.warns(match="leaves out the user words"):
        saved = tallyvec.open(model.save(project.folder / "saved"))
    again = tallyvec.open(saved.save(project.folder / "again"))
    assert again.tokenize("在B站") == ["在", "b站"]
    assert saved.config["tokenize"]["user_words"] == ["b站"]
    assert "added to the tokenizer's dictionary" in saved.methods()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "holds no word"),
        ("云计算 5 n\n创新办 3 i\n", "without frequencies or tags"),
        ("".join(f"{word}\tNNP\t0.0\n" for word in "甲乙丙丁戊"), "looks like a table"),
        ("长" * 100, "over 60 characters"),
    ],
)
def test_a_file_that_is_no_list_of_words_is_refused(project, content, message):
    project.write("corpus/a.txt", "北京")
    project.write("words.txt", content)
    with pytest.raises(InputError, match=f"tokenize.user_words: .*{message}"):
        project.count(CHINESE)
