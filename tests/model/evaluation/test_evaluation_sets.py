"""An evaluation set scores the same however pandas saved it."""

import itertools
import random

import pandas as pd
import pytest
import scipy.sparse

from helpers import Project, topic_corpus
from tallyvec import InputError
from tallyvec.model.evaluation.sets import are_analogies, rated_pairs, read_rows

WORDS = [f"t{topic}w{number}" for topic in range(3) for number in range(12)]
NUMBERS = [str(number) for number in range(36)]
ITEMS = 30
INDEXES = {
    "usual": lambda table: table,
    "named": lambda table: table.rename_axis("row"),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "with gaps": lambda table: table.set_axis(range(100, 100 + 3 * ITEMS, 3)),
    "repeating": lambda table: table.set_axis([number % 7 for number in range(ITEMS)]),
    "two levels": lambda table: table.set_axis(pd.MultiIndex.from_product([range(3), range(ITEMS // 3)])),
    "saved twice": lambda table: table.reset_index(names="Unnamed: 0"),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Half of its words are numbers, so an index that is taken for words gets a score."""
    project = Project(tmp_path_factory.mktemp("numbers"))
    words = topic_corpus(topics=3, lines=300)
    numbers = topic_corpus(topics=3, lines=300, seed=1)
    for word, number in reversed(list(zip(WORDS, NUMBERS, strict=True))):
        numbers = numbers.replace(word, number)
    project.write("corpus/a.txt", words + numbers)
    return project.run({"svd.dims": 12, "tokenize.tokenizer": "whitespace"})


def pairs(firsts=WORDS, seconds=WORDS):
    draw = random.Random(0)
    rows = [(first, draw.choice(seconds), round(draw.uniform(0, 10), 2)) for first in draw.sample(firsts, ITEMS)]
    return pd.DataFrame(rows, columns=["word1", "word2", "rating"])


def analogies(words=WORDS):
    draw = random.Random(0)
    return pd.DataFrame([draw.sample(words, 4) for _ in range(ITEMS)], columns=list("abcd"))


TABLES = {
    "pairs": pairs(),
    "pairs with more columns": pairs().assign(spread=0.5, kind="N")[["word1", "word2", "kind", "rating", "spread"]],
    "pairs with numbered raters": pairs().assign(**{"1": 7.5, "2": 8.0}),
    "pairs with unnamed columns": pairs().set_axis(range(3), axis=1),
    "pairs with some numbers": pairs(WORDS + NUMBERS, WORDS + NUMBERS),
    "analogies": analogies(),
    "analogies with unnamed columns": analogies().set_axis(range(4), axis=1),
    "analogies with some numbers": analogies(WORDS + NUMBERS[:12]),
}


@pytest.fixture
def score(model, tmp_path):
    def score(table, **options):
        table.to_csv(tmp_path / "set.csv", **options)
        result = model.evaluate(tmp_path / "set.csv")
        assert result["covered"] == result["items"] == ITEMS
        return result

    return score


def items_in(text):
    rows = read_rows(text.splitlines(), "set.csv")
    if are_analogies(rows):
        return [row.fields for row in rows]
    return [[*row.fields[:2], rating] for row, rating in zip(*rated_pairs(rows, "set.csv"), strict=True)]


@pytest.mark.parametrize("kind", TABLES)
def test_an_index_changes_no_item(kind):
    for with_index in INDEXES.values():
        indexed = with_index(TABLES[kind])
        plain = indexed[TABLES[kind].columns]
        expected = (plain[["word1", "word2", "rating"]] if "rating" in plain else plain).to_numpy().tolist()
        for separator, header in itertools.product(",\t;", (True, False)):
            assert items_in(plain.to_csv(index=False, sep=separator, header=header)) == expected
            assert items_in(indexed.to_csv(sep=separator, header=header)) == expected


@pytest.mark.parametrize("kind", ["pairs", "analogies"])
def test_an_index_changes_no_score(score, kind):
    assert score(TABLES[kind]) == score(TABLES[kind], index=False, header=False) | {"kind": kind}


@pytest.mark.parametrize("name", [None, "pair_id", "item"])
@pytest.mark.parametrize("kind", ["pairs", "analogies"])
def test_an_index_of_text_is_known_by_its_header(score, kind, name):
    table = TABLES[kind]
    assert score(table.set_axis(pd.Index(WORDS[:ITEMS], name=name))) == score(table, index=False)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("seconds", [WORDS, NUMBERS])
def test_words_that_are_numbers_are_no_index(model, score, seconds, header):
    table = pairs(NUMBERS[:ITEMS], seconds)
    cosines = pd.Series(map(model.similarity, table.word1, table.word2))
    expected = pytest.approx(cosines.corr(table.rating), abs=1e-5)
    assert score(table, index=False, header=header)["pearson"] == expected
    assert score(table.assign(spread=0.5), index=False, header=header)["pearson"] == expected
    assert score(table, header=header)["pearson"] == expected


def test_an_index_of_text_may_have_two_levels(score):
    index = pd.MultiIndex.from_arrays([["x", "y"] * (ITEMS // 2), WORDS[:ITEMS]], names=["group", "item"])
    assert score(pairs().set_axis(index)) == score(pairs(), index=False)


@pytest.mark.parametrize(
    "table",
    [
        pairs(NUMBERS, NUMBERS).astype({"rating": int}).assign(raters=5),
        pairs().assign(gloss=WORDS[:ITEMS])[["word1", "word2", "gloss", "rating"]],
    ],
)
def test_a_table_that_reads_both_ways_needs_a_header_that_says_which(score, table):
    score(table, index=False)
    for header in (False, ["item", "left", "right", "score"]):
        with pytest.raises(InputError, match=r"set\.csv: .* may be an index.*word1"):
            score(table, index=False, header=header)


def test_imported_words_are_restricted_to_the_most_frequent_in_any_order(model, project):
    scipy.sparse.save_npz(project.folder / "c.npz", model.counts.to_scipy()[::-1, ::-1])
    counted = list(zip(model.words, model.word_counts, strict=True))
    project.write("words.txt", "".join(f"{word} {count}\n" for word, count in reversed(counted)))
    project.settings = {"output": "out", "corpus.counts": "c.npz", "corpus.words": "words.txt", "svd.dims": 12}
    size = next(size for size in range(50, 70) if counted[size - 1][1] > counted[size][1])  # no tie is cut
    pairs().to_csv(path := project.folder / "set.csv")
    expected = model.evaluate(path, restrict_vocab=size)
    assert 2 < expected["covered"] < ITEMS
    assert project.run().evaluate(path, restrict_vocab=size) == pytest.approx(expected, abs=1e-4)


def test_sections_outlive_an_index(score):
    table = pd.concat([pd.DataFrame({"a": [": planted"]}), analogies()], ignore_index=True)
    assert list(score(table)["sections"]) == ["planted"]
    assert score(table, header=False) == score(table, header=False, index=False)


def test_a_bad_row_is_named_in_a_file_with_an_index(model, project):
    with pytest.raises(InputError, match=r"bad\.csv, line 3"):
        model.evaluate(project.write("bad.csv", ",x,y,rating\n0,a,b,1.5\n1,a,,2.5\n2,a,c,3.5\n"))
