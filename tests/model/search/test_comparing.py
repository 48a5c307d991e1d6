"""`compare` lists the words whose neighbours differ most between two runs."""

import csv
import random

import pytest

import tallyvec
from commands import invoke, json_of
from helpers import Project, topic_corpus


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """In the second run, t0w0 has moved to another topic, and there are more words and dimensions."""
    project = Project(tmp_path_factory.mktemp("pair"))
    project.settings |= {"vocab.stopwords": ["the"], "ppmi.downsample": None}
    project.write("corpus/a.txt", topic_corpus())
    project.a = project.run({"name": "a", "svd.dims": 12})
    project.write(
        "corpus/a.txt", topic_corpus(topics=7).replace("t0w0", "t0w1").replace("t6w0", "t0w0").replace("t6", "t1")
    )
    project.write("corpus/b.txt", "t2w1 novel t2w2\n")
    project.b = project.run({"name": "b", "svd.dims": 13})
    return project


def test_overlaps_are_those_of_the_nearest_shared_words(project):
    def noise(seed):
        draw = random.Random(seed)
        project.write("corpus/a.txt", " ".join(f"w{draw.randrange(80 + seed)}" for _ in range(3000)))
        return project.run({"svd.dims": 10 + seed})

    a, b = noise(0), noise(1)
    shared = [word for word in a.words if word in b.words][:60]

    def nearest(model, word):
        return [other for other, _ in model.most_similar(word, topn=100) if other in shared][:8]

    changes = a.compare(b, None, neighbors=8, restrict_vocab=60)
    assert changes == sorted(changes, key=lambda change: (change.overlap, shared.index(change.word)))
    assert len(changes) == 60
    for word, overlap, count_a, count_b, only_a, _ in changes:
        near_a, near_b = nearest(a, word), nearest(b, word)
        assert overlap == len(set(near_a) & set(near_b)) / 8
        assert list(only_a) == [other for other in near_a if other not in near_b][:5]
        assert [count_a, count_b] == [model.word_counts[model.words.index(word)] for model in (a, b)]


def test_the_command_lists_the_moved_word_first(pair):
    command = ("compare", pair.output, pair.output, "--name-a", "a", "--name-b", "b", "--neighbors", 11)
    first = json_of(*command)[0]
    assert (first["word"], first["overlap"]) == ("t0w0", 0)
    assert {word[:2] for word in first["only_a"]} == {"t0"} and {word[:2] for word in first["only_b"]} == {"t1"}
    assert len(invoke(*command).stdout.splitlines()) == 21
    invoke(*command, "--csv", pair.folder / "all.csv")
    with open(pair.folder / "all.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(pair.a) and rows[0]["only_b"].split() == first["only_b"]
    assert "same neighbours" in invoke("compare", pair.output, pair.output).stderr


def test_too_few_shared_words_are_an_error(pair):
    with pytest.raises(tallyvec.InputError, match="too few shared words"):
        pair.a.compare(pair.b, restrict_vocab=2)
