"""A run that drops duplicates equals a run on a corpus from which they were removed beforehand."""

import json
import random
from unittest import mock

import numpy as np
import pytest

import tallyvec
from commands import invoke
from helpers import Project, counted
from tallyvec.api import upkeep
from tallyvec.kernels.text_hashes import concatenated, hash_documents
from tallyvec.kernels.words import Words
from tallyvec.linalg.sorting import SortPlan
from tallyvec.stages.duplicates import finding
from tallyvec.store.folder import Store
from token_parts import parts_of

DROP = {"corpus.duplicates": "drop"}


def records_by_file(seed):
    """Short documents over few words repeat by chance, and some long ones are copied or nearly copied."""
    draw = random.Random(seed)
    long = [draw.choices("abc", k=25) for _ in range(2)]
    long += [[*long[0][:-1], "d"], long[0][:-1]]

    def record():
        tokens = draw.choice(long) if draw.random() < 0.2 else draw.choices("abc", k=draw.randrange(4))
        return {"text": draw.choice([" ", ", "]).join(tokens), "side": draw.choice("xy")}

    return {f"corpus/{name}.jsonl": [record() for _ in range(14)] for name in "abc"}


def emptied_where_repeated(files):
    seen = set()
    for name in sorted(files):
        for record in files[name]:
            tokens = tuple(record["text"].replace(",", "").split())
            yield name, record | {"text": ""} if tokens in seen else record
            seen.add(tokens)


def write_records(project, name, records):
    project.write(name, "".join(json.dumps(record) + "\n" for record in records))


def observed(model):
    sizes = [model.summary[key] for key in ("documents", "tokens", "slices")]
    return counted(model), sizes, list(model.documents()), list(model.concordance("a", written=True))


@pytest.mark.parametrize(("part_ids", "phrases"), [(10_000, None), (9, None), (13, ["a b", "c c a"])])
def test_it_equals_a_run_without_the_duplicates(project, tmp_path_factory, part_ids, phrases):
    files = records_by_file(part_ids)
    settings = {"slices": {"by": "side"}, "phrases": phrases, "svd.dims": 2}
    clean = Project(tmp_path_factory.mktemp("clean"))
    emptied = list(emptied_where_repeated(files))
    for name in files:
        write_records(clean, name, [record for each, record in emptied if each == name])
    expected = clean.run(settings)

    with parts_of(part_ids):
        for name in sorted(files, reverse=True):  # so the shards are not in the corpus's order
            write_records(project, name, files[name])
            whole = project.run(settings, until="tokenize").summary
        model = project.run(settings | DROP)
    assert "tokenize" not in project.computed
    assert observed(model) == observed(expected)
    assert model.summary["duplicate_documents"] == whole["documents"] - expected.summary["documents"] > 10


def test_hashes_are_sorted_in_many_bands_and_blocks(project):
    draw = random.Random(0)
    lines = [f"w{draw.randrange(12)} w{draw.randrange(12)}" for _ in range(300)] + ["the same"] * 200
    project.write("corpus/a.txt", "\n".join(lines))
    small_blocks = finding.Table("hashes", "int64", finding.BY_HASH.width, block=3)
    with (
        parts_of(200),
        mock.patch.object(SortPlan, "capacity", return_value=40),
        mock.patch.dict(vars(finding.BY_HASH), vars(small_blocks)),
    ):
        model = project.run(DROP, until="duplicates")
    assert model.summary["documents"] == len(set(lines))
    assert model.summary["duplicate_tokens"] == 2 * (len(lines) - len(set(lines)))


def test_equal_first_hashes_alone_make_no_duplicate():
    rows = np.array([[7, 1, 4, 0], [7, 2, 1, 1], [7, 1, 2, 2], [7, 1, 2, 3], [8, 1, 9, 4]])
    assert finding.are_repeats(rows).tolist() == [True, False, False, False, False]


def test_hashes_tell_order_and_spelling_and_combine_from_pieces():
    words = Words.of(["", "a", "b", "ab", "\0a"])
    parities = [1 + number.bit_count() % 2 for number in range(4096)]  # with its opposite, fools hashes modulo 2⁶⁴
    documents = [
        parities,
        parities[:1000],
        parities[1000:],
        [3 - each for each in parities],
        [1, 2],
        [2, 1],
        [3],
        [1],
        [4],
    ]
    hashes = np.empty((len(documents), 2), np.int64)
    hash_documents(words, np.array([each for ids in documents for each in (*ids, 0)], np.int32), hashes)
    assert len(set(hashes.ravel())) == hashes.size
    assert concatenated(hashes[1].tolist(), hashes[2].tolist(), 3096) == hashes[0].tolist()


@pytest.mark.parametrize("phrases", [None, ["the bread"]])
def test_a_hit_is_written_from_its_own_message_of_a_chat(project, phrases):
    chats = [["The bread is OLD.", "Buy flour"], ["The bread is OLD.", "the Bread is new!"]]
    write_records(project, "corpus/a.jsonl", [{"turns": [{"says": text} for text in chat]} for chat in chats])
    model = project.run(DROP | {"corpus.text_field": "turns.says", "phrases": phrases}, until="vocab")
    [hit] = model.concordance("new", written=True)
    assert "".join(hit[-3:]) == "the Bread is new!"


def test_the_run_and_methods_say_how_many_were_dropped_also_after_clean(project):
    project.write("corpus/a.txt", "The cat sat.\nthe cat sat\nthe dog sat\nTHE CAT SAT!\n")
    printed = invoke("run", project.config(DROP), "--until", "reduce").stdout
    assert ["duplicates", "dropped", "2"] in [line.split() for line in printed.splitlines()]
    upkeep.clean(Store(str(project.output)))
    assert not project.stored("duplicates/**/*")
    assert "without 2 duplicates of 6 tokens" in project.count(DROP).methods()
    assert not project.computed


def test_fit_keeps_the_first_copys_record():
    settings = {"corpus": {"duplicates": "drop"}, "vocab": {"min_count": 1}, "until": "vocab", "progress": False}
    model = tallyvec.fit(["a b", "b a", "A b", "a"], **settings)
    assert [row.record for row in model.documents()] == [1, 2, 4]


def test_a_rename_that_changes_the_order_changes_which_copy_is_kept(project):
    settings = DROP | {"slices": {"by": "side"}, "svd.dims": 2}
    write_records(project, "corpus/a.jsonl", [{"text": text, "side": "x"} for text in ("a b c", "a c")])
    write_records(project, "corpus/b.jsonl", [{"text": text, "side": "y"} for text in ("b c d", "a b c")])
    assert [row.side for row in project.run(settings).documents()] == ["x", "x", "y"]
    (project.folder / "corpus/a.jsonl").rename(project.folder / "corpus/c.jsonl")
    model = project.run(settings)
    assert [row.side for row in model.documents()] == ["y", "y", "x"]
    assert observed(model) == observed(project.run(settings | {"output": "fresh"}))
