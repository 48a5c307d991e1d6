"""The count and reduce stages equal brute force for any shards and bands, and their sums are exact."""

import gzip
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import oracle
from helpers import cells, counted, temporary_project
from tallyvec.kernels.arrays import offsets
from tallyvec.kernels.counting import BOUNDARY, add_bands, count_rows
from tallyvec.kernels.sparse import add_column_sums, row_sums
from tallyvec.kernels.words import ABSENT, Lexicon, Words
from tallyvec.stages import reduce as reduce_stage
from tallyvec.stages.count import stage as count_stage
from tallyvec.stages.vocab import stage as vocab_stage
from tallyvec.store.arrays.blocks import balanced_edges
from tallyvec.store.arrays.dense import ZarrArray
from tallyvec.store.folder import Store
from token_parts import parts_of

pieces = st.sampled_from(["a ", "a ", "b ", "b ", "c ", "dd ", "é ", "rare ", "x-y", "! ", "\n", "\n\n", "\r\n", " \r"])
corpora = st.lists(st.lists(pieces, min_size=3, max_size=60).map("".join), min_size=1, max_size=3)
counting = st.fixed_dictionaries(
    {
        "window": st.tuples(st.integers(0, 20), st.integers(0, 20)).filter(any),
        "weighting": st.sampled_from(["flat", "harmonic", "linear"]),
        "rare_words": st.sampled_from(["delete", "keep_slot"]),
    }
)
choosing = st.fixed_dictionaries(
    {
        "min_count": st.integers(1, 4),
        "max_size": st.none() | st.integers(1, 5),
        "stopwords": st.sampled_from([[], ["b"]]),
    }
)
documents = st.sampled_from(["line", "paragraph", "file"])


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(corpora, counting, choosing, documents, st.sampled_from([None, "<eos>"]), st.integers(3, 80), st.booleans())
def test_counts_equal_brute_force(texts, count, vocab, document, line_end, shard_size, compressed):
    docs = [doc for text in texts for doc in oracle.documents(text, document, line_end)]
    expected = oracle.counted(docs, **count, **vocab)
    assume(expected[0])
    with (
        temporary_project() as project,
        mock.patch.object(count_stage, "MOST_PARTS", 2),
        mock.patch.multiple(reduce_stage, MOST_FAN_IN=3, LARGEST_BAND=400),
        mock.patch.object(vocab_stage, "_WORDS_WORTH_A_TASK", 2),
    ):
        for number, text in enumerate(texts):
            project.write(f"corpus/{number}.txt", gzip.compress(text.encode()) if compressed else text)
        changes = {f"count.{key}": value for key, value in count.items()} | {f"vocab.{k}": v for k, v in vocab.items()}
        changes |= {"corpus.document": document, "corpus.shard_size": shard_size, "tokenize.line_end_token": line_end}
        model = project.count(changes)
        assert counted(model) == expected
        assert (model.summary["documents"], model.summary["tokens"]) == (len(docs), sum(map(len, docs)))


@pytest.mark.parametrize("window", [(2, 2), (1, 3)])
@pytest.mark.parametrize(("most_parts", "is_summed"), [(32, False), (1, True)])
def test_tasks_that_divide_the_rows_count_what_one_task_does(project, monkeypatch, window, most_parts, is_summed):
    draw = random.Random(0)
    docs = [[f"w{draw.randint(0, draw.randint(0, 40))}" for _ in range(30)] for _ in range(50)]
    project.write("corpus/a.txt", "\n".join(map(" ".join, docs)))
    monkeypatch.setattr(count_stage, "_TOKENS_WORTH_A_TASK", 100)
    monkeypatch.setattr(count_stage, "MOST_PARTS", most_parts)
    changes = {"corpus.shard_size": "1KB", "count.window": window, "compute.workers": 2}
    with mock.patch.object(reduce_stage, "add_bands", wraps=add_bands) as summing:
        model = project.count(changes)
    assert summing.called == is_summed
    assert project.tasks["count"] % 2 == 0
    assert counted(model) == oracle.counted(docs, window=window)


def test_one_huge_line_is_split_across_shards_and_parts(project, monkeypatch):
    """Some parts have only rare words, so a window must reach over them."""
    draw = random.Random(0)
    text = " ".join(draw.choice(["ant", "bee", "cat"]) if n % 300 < 60 else f"rare{n}" for n in range(1200))
    project.write("corpus/line.txt", text)
    monkeypatch.setattr(count_stage, "MOST_PARTS", 1)
    with parts_of(50):
        model = project.count({"corpus.shard_size": "2KB", "vocab.min_count": 2})
    assert 3 < project.tasks["tokenize"] < project.tasks["count"]
    assert counted(model) == oracle.counted([text.split()], min_count=2)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n"), max_size=20), max_size=50))
@example(["a", "a\0", "a\0\0\0\0\0\0", "abcdefgh", "abcdefgh1", "abcdefgh", "\uffff", "\U00010000", ""])
def test_the_lexicon_is_a_dict(words):
    lexicon, known = Lexicon(), {word: index for index, word in enumerate(dict.fromkeys(words))}
    ids = [lexicon.add(Words.of(half).text)[0].tolist() for half in (words[:5], words[5:])]
    assert ids[0] + ids[1] == [known[word] for word in words]
    assert lexicon.find(Words.of(["x" * 30]).text).tolist() == [ABSENT]
    order = lexicon.words.ranking(np.zeros(len(known), np.int64))
    assert [list(known)[index] for index in order] == sorted(known)


def test_sums_are_exact_beyond_32_and_53_bits():
    size, draw = 300_000, np.random.default_rng(0)  # size**2 is beyond 2**32, as a pair's key would be
    columns = np.sort(draw.choice(size, 50, replace=False)).astype(np.int32)
    values = draw.integers(2**31, 2**54, (3, 50))
    [total] = add_bands(np.array([[0, 50], [50, 100], [100, 150]]), np.tile(columns, 3), values.ravel(), size)
    assert total.indices.tolist() == columns.tolist()
    assert total.data.tolist() == [sum(column) for column in zip(*values.tolist(), strict=True)]
    assert row_sums(total, np.ones(size, np.int64)).tolist() == [sum(values.ravel().tolist())]
    sums = np.full(size, 2**32 + 1)
    add_column_sums(total, np.ones(1, np.int64), sums)
    assert (sums[columns] - total.data == 2**32 + 1).all()

    stream, weights = np.array([BOUNDARY, *[size - 1, size - 2] * 4, BOUNDARY], np.int32), np.array([2**31 + 1])
    [band] = count_rows(stream, range(1, 9), size, weights, weights)
    assert (band.indices.tolist(), band.data.tolist()) == ([size - 1, size - 2], [7 * (2**31 + 1)] * 2)


def test_a_run_keeps_totals_beyond_32_bits(project):
    project.write("corpus/a.txt", "a " * 9000)
    model = project.count({"count.window": 16})
    units = sum(2 * (9000 - d) * 720720 // d for d in range(1, 17))
    assert units > 2**32
    assert cells(model) == {("a", "a"): units / 720720}
    assert model.pair("a", "a")["total"] == units / 720720


def test_offsets_are_right_beyond_32_bits(tmp_path):
    lengths = np.random.default_rng(0).integers(2**30, 2**31, 40).astype(np.int32)
    assert offsets(lengths)[-1] == sum(lengths.tolist()) > 2**32
    assert all(np.diff(offsets(lengths)[list(balanced_edges(lengths, 2**33))]) <= 2**33)

    store, array = Store(str(tmp_path)), ZarrArray("far", (2**33,), "int64", 4, compressed=True)
    array.write(store, 2**32 + 4, np.arange(8) + 2**40)
    assert array.read(store, 2**32 + 6, 2**32 + 9).tolist() == [2**40 + 2, 2**40 + 3, 2**40 + 4]
    with pytest.raises(ValueError, match="whole chunks"):
        array.write(store, 3, np.arange(4))


def test_a_lexicon_tells_apart_words_of_any_length_that_differ_in_one_byte():
    distinct = ["a" * at + "b" + "a" * (length - at) for length in range(40) for at in range(length + 1)]
    words = [word for word in distinct for _ in range(2)] + distinct  # repeats within a group, and far apart
    ids, skipped = Lexicon().add(Words.of(words).text, longest=35)
    kept = [word for word in distinct if len(word) <= 35]
    assert [kept[at] for at in ids] == [word for word in words if len(word) <= 35]
    assert skipped == 3 * (len(distinct) - len(kept))
