"""Text of the kind word/TAG is recognised, and read without its tags."""

import pytest

from reading import documents_in_shards, read, read_blocks, text_in_shards
from tallyvec.kernels.characters import WHOLE_TOKEN


def words(content, **settings):
    return " ".join(read("ca01", content, **settings)).replace(WHOLE_TOKEN, "")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "\n\n\tThe/at mill's/nn$ wheel/nn-hl isn't/bez* 1-1/2/cd ``/`` " + "a/at " * 9,
            "The mill's wheel isn't 1-1/2 ``" + " a" * 9,
        ),
        ("=====\n[ The/DT miller/NN ]\nhas/VBZ 1\\/2/CD (/-LRB- ./.\n", "The miller has 1/2 ( ."),
        ("Der/ART Müller/NN mahlt/VVFIN ./$.", "Der Müller mahlt ."),
        ("the/DT mill/NN then/^IN my_mill/NN mills/N_NN a_B/NN a_b/.", "the mill then my_mill mills a_B a_b"),
        ("the/DET miller/NOUN grinds/VERB", "the miller grinds"),
        ("나/NP+는/JX 밀/NNG+을/JKO 빻/VV+다/EF ./SF", "나 는 밀 을 빻 다 ."),
        ("[中央/n  磨坊/n]nt  开工/v  。/w", "中央 磨坊 开工 。"),
    ],
)
def test_tag_sets(content, expected):
    assert words(content) == expected


@pytest.mark.parametrize(
    "line",
    [
        "wheat and/or rye at 5 km/h, he/she said of TCP/IP and I/O",
        "and/or his/her either/or km/h",
        "http://a.org/n https://b.org/news www.c.org/a/nn",
        "12/03/2020 1/2 24/7 3/Jan",
        "src/main docs/index tests/data",
        "r/news r/nba u/ann",
        "mill/NS\nwheat/M\ngrind/NR",
    ],
)
def test_other_slashes_do_not_make_a_file_tagged(line):
    assert words(f"{line}\n" * 30) == " ".join(line.split() * 30)


def test_the_setting_decides():
    assert words("a/x b/x plain", format="tagged") == "a b plain"
    assert words("the/DT mill/NN ./.", format="text") == "the/DT mill/NN ./."


def test_tags_after_an_underscore_are_removed_only_on_request():
    content = "My_PRP$ mill_NN1 and/or_CC 1/2_CD (_-LRB- ._."
    assert words(content, format="tagged") == "My mill and/or 1/2 ( ."
    assert words(content) == content


def test_lines_stay_and_a_long_one_is_not_cut_within_a_word():
    content = "the/DT mill/NN\n\n" + "müller/NN mahlt/VV " * 20_000
    text = b"".join(block.text for block in read_blocks("a.txt", content, block_bytes=1001))
    assert text.decode() == "the mill\n\n" + "müller mahlt " * 20_000 + "\x1e"


def test_shards_start_at_lines(project):
    project.write("corpus/a.txt", "the/DT mill/NN turns/VBZ\n" * 100)
    assert len(text_in_shards(project, 333)) > 5
    assert " ".join(documents_in_shards(project, 333)) == " ".join(["the mill turns"] * 100)
