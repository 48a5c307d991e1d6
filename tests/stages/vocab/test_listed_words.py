"""`vocab.words` fixes the vocabulary, and an update counts only the new text, with a fresh run's results."""

import json
import random
import warnings
from collections import Counter

import numpy as np
import pytest

import oracle
import tallyvec
from helpers import cells, counted, dying_at, topic_corpus
from tallyvec.api import upkeep
from tallyvec.errors import ConfigError, InputError, UnknownWordError
from tallyvec.store.folder import Store

WORDS = ["dog", "the", "cat", "a"]
TEXT = "The cat saw the dog\nthe dog saw a cat and the bird\n"


def week(seed, separator="\n"):
    draw = random.Random(seed)
    return separator.join(" ".join(draw.choices([*WORDS, "x", "y", "z"], k=6)) for _ in range(8)) + "\n"


def brute_force(project, words=WORDS, document="line"):
    texts = [path.read_text() for path in (project.folder / "corpus").iterdir()]
    docs = [doc for text in texts for doc in oracle.documents(text, document, None)]
    seen = Counter(word for doc in docs for word in doc)
    return words, [seen[word] for word in words], oracle.counted(docs, stopwords=seen.keys() - words)[2]


@pytest.fixture
def weekly(project):
    project.settings |= {"vocab.words": WORDS, "corpus.shard_size": 900}
    for number in range(3):
        project.write(f"corpus/{number}.txt", week(number))
    project.count()
    return project


@pytest.mark.parametrize(
    "content",
    [
        "dog\nthe\ncat\na",
        "\ufeffDog \r\n\r\nTHE\r\ncat\r\na\r\n\r\n",
        "dog\nthe\ncat\na\n".encode("utf-16"),
        "dog 2\nthe 9\ncat 0\na 1\n",
        '"Word";"n"\r\nDog;2\r\nthe;9\r\ncat;3\r\na;1\r\n;\r\n',
    ],
)
def test_a_file_fixes_the_words_and_their_order(project, content):
    project.write("corpus/a.txt", TEXT)
    project.write("words.txt", content)
    assert counted(project.count({"vocab.words": "words.txt", "vocab.min_count": 3})) == brute_force(project)


@pytest.mark.parametrize(("name", "format"), [("v.csv", "csv"), ("v.npz", "npz"), ("v.bin", "glove")])
def test_an_exported_vocabulary_is_taken_as_it_is(project, name, format):
    project.write("corpus/a.txt", 'a , "b" =1 -2 word 2,000 ; # a\n')
    project.settings |= {"tokenize.tokenizer": "whitespace", "tokenize.line_end_token": "<EOS>"}
    first = project.count()
    listed = first.export(project.folder / name, format=format)[-1]
    assert counted(project.count({"vocab.words": str(listed)})) == counted(first)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocab.words": ["cat", "dog", "cat"]}, "item 3: 'cat' is the same token as number 1"),
        ({"vocab.words": ["cat", "Cat"]}, "tokenize.lowercase: false"),
        ({"vocab.words": ["cat", " "]}, "item 2: ' ' holds no word"),
        ({"vocab.words": ["the cat"]}, "several words"),
        ({"vocab.words": []}, "holds no word"),
        ({"vocab.words": ["emu"]}, "none of its words"),
        ({"vocab.words": "missing.txt"}, "cannot read"),
        ({"vocab.words": WORDS, "vocab.stopwords": ["The"]}, "item 2: 'the' is in vocab.stopwords"),
        ({"vocab.words": WORDS, "vocab.max_size": 3}, "vocab.max_size is 3"),
    ],
)
def test_a_list_that_cannot_be_the_vocabulary_is_refused(project, settings, message):
    project.write("corpus/a.txt", TEXT)
    with pytest.raises((InputError, ConfigError), match=message):
        project.count(settings)


def test_phrases_are_listed_as_they_are_written(project):
    project.write("corpus/a.txt", "from St. Louis to New York\n")
    model = project.count({"phrases": ["st. louis", "new york"], "vocab.words": ["new_york", "to", "St. Louis"]})
    assert (model.words, model.word_counts.tolist()) == (["new_york", "to", "st_louis"], [1, 1, 1])


def test_only_new_and_changed_files_are_counted(weekly):
    weekly.write("corpus/3.txt", week(3))
    assert counted(weekly.count()) == brute_force(weekly)
    assert (weekly.computed["count"], weekly.tasks["count"]) == (1, 4)

    weekly.write("corpus/1.txt", week(11) + "the cat\n")
    assert counted(weekly.count()) == brute_force(weekly)
    assert weekly.computed["count"] == 1

    (weekly.folder / "corpus/0.txt").unlink()
    assert counted(weekly.count()) == brute_force(weekly)
    assert "count" not in weekly.computed

    weekly.write("corpus/copy.txt", week(3))
    assert counted(weekly.count()) == brute_force(weekly)
    assert not upkeep.verify(Store(str(weekly.output)))["damaged"]


def test_listed_phrases_leave_the_old_counts_in_use(weekly):
    weekly.settings |= {"phrases": ["x y"]}
    weekly.count()
    weekly.write("corpus/00.txt", week(3))
    assert counted(weekly.count()) == brute_force(weekly)
    assert weekly.computed["count"] == 1


def test_another_list_or_window_reuses_no_counts(weekly):
    assert counted(weekly.count({"vocab.words": WORDS[::-1]})) == brute_force(weekly, WORDS[::-1])
    assert cells(weekly.count({"count.window": 1})) != brute_force(weekly)[2]


def test_windows_that_cross_shards_follow_a_change(project):
    project.settings |= {"vocab.words": WORDS, "corpus.shard_size": 16, "corpus.document": "file"}
    for start in ("the cat", "cat dog"):  # the later shards have the same text, and windows that reach this one
        project.write("corpus/a.txt", f"{start} {'x ' * 20}a dog the cat a dog {'y ' * 20}{start}\n")
        assert counted(project.count()) == brute_force(project, document="file")


def test_an_update_adds_to_the_earlier_sum(weekly):
    for chunk in weekly.stored("count/*/data.zarr/*/*/data/c.*"):
        chunk.write_bytes(bytes(chunk.stat().st_size))  # reading one would have it counted again
    weekly.write("corpus/3.txt", week(3))
    assert counted(weekly.count()) == brute_force(weekly)
    assert weekly.computed["count"] == 1


def test_an_update_does_without_a_damaged_sum(weekly):
    [chunk] = weekly.stored("reduce/*/data.zarr/counts/*/data/c.*")
    chunk.write_bytes(bytes(chunk.stat().st_size))
    weekly.write("corpus/3.txt", week(3))
    assert counted(weekly.count()) == brute_force(weekly)


def test_an_interrupted_update_keeps_the_old_counts(weekly):
    weekly.write("corpus/3.txt", week(3))
    with dying_at(lambda _, key: key.startswith("count/") and "data.zarr" in key):
        weekly.count()
    weekly.write("corpus/4.txt", week(4))
    assert counted(weekly.count()) == brute_force(weekly)
    assert weekly.computed["count"] == 2


def test_queries_take_any_order_and_words_that_never_occur(project):
    lines = topic_corpus(topics=3, words=6, lines=240).splitlines()
    records = (json.dumps({"text": line, "half": "ab"[at % 2]}) for at, line in enumerate(lines))
    project.write("corpus/a.jsonl", "\n".join([*records, '{"text": "emu", "half": "a"}']))
    project.settings |= {"svd.dims": 3, "slices.by": "half", "vocab.min_count": 2}
    usual = project.run()
    with pytest.warns(UserWarning, match="1 of 20 words do not occur in the corpus, such as 'absent'"):
        model = project.run({"vocab.words": ["absent", *usual.words[::-1]]})

    assert cells(model) == cells(usual)
    assert not model.vectors[0].any()
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        size = int(np.flatnonzero(np.diff(usual.word_counts))[4]) + 1  # where no tie decides
        found = model.most_similar("t0w0", topn=20, restrict_vocab=size, space="counts")
        assert {word for word, _ in found} == set(usual.words[:size]) - {"t0w0"}
        count = dict(zip(model.words, model.word_counts, strict=True))
        assert all(count[first] >= count[second] for first, second, *_ in model.collocations())
        assert np.isfinite(model.embed(["absent t0w0"])).all()
        assert "absent" not in [row.word for row in (*model.keywords("a", "b"), *model.changes("a", "b"))]
    with pytest.raises(UnknownWordError, match="does not occur"):
        model.most_similar("absent")
    with pytest.raises(UnknownWordError, match=r"occurs once, but is not in vocab\.words"):
        model.most_similar("emu")


def test_exported_counts_with_a_word_that_never_occurs_can_be_imported(project):
    project.write("corpus/a.txt", TEXT)
    with pytest.warns(UserWarning, match="do not occur"):
        model = project.run({"vocab.words": ["emu", *WORDS]}, until="ppmi")
    matrix, words = model.export(project.folder / "counts.npz")
    config = {"corpus": {"counts": matrix, "words": words}, "output": str(project.folder / "imported")}
    imported = tallyvec.run(config, until="ppmi", progress=False)
    assert np.allclose(imported.ppmi.to_scipy().toarray(), model.ppmi.to_scipy().toarray())

    config["corpus"]["words"] = str(project.write("wrong.txt", "emu 0\ndog 0\nthe 4\ncat 2\na 1\n"))
    with pytest.raises(InputError, match=r"Word 2 of corpus\.words has the count 0"):
        tallyvec.run(config, until="ppmi", progress=False)
