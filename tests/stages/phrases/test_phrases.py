"""Phrases are gensim's, wherever the parts end; and a model splits new texts as its corpus was split."""

import itertools
import json
import random
import shutil
from unittest import mock

import numpy as np
import pytest
from gensim.models.phrases import Phrases
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tallyvec
from helpers import Project, counted, dying_at, temporary_project
from tallyvec.api.planning import plan
from tallyvec.api.previewing import preview
from tallyvec.api.upkeep import clean
from tallyvec.config.file import load_config
from tallyvec.corpus import cut_points
from tallyvec.errors import ConfigError, InputError, TallyvecWarning, UnknownWordError
from tallyvec.kernels import phrases as phrase_kernels
from tallyvec.model.text import tokenizing
from tallyvec.stages.count import stage as count
from tallyvec.stages.phrases import stage
from tallyvec.store.folder import Store
from token_parts import parts_of, stored_parts

WORDS = st.sampled_from(["a", "a", "b", "c", "a_b", "b_c", "é"])
DOCUMENTS = st.lists(st.lists(WORDS, min_size=2, max_size=9), min_size=1, max_size=3)
CITY = "".join(
    f"In New York w{line % 13} and St. Louis w{line % 11} in w{line % 7} and w{line % 5}\n" for line in range(90)
)


def by_gensim(documents, min_count=5, threshold=0.5, passes=1):
    for _ in range(passes):
        phrases = Phrases(documents, min_count=min_count, threshold=threshold, scoring="npmi")
        documents = [phrases[document] for document in documents]
    return documents


def text_of(documents):
    return "".join(" ".join(document) + "\n" for document in documents)


def check_joined(project, model, documents, expected):
    parts = stored_parts(project, "phrases")
    assert [list(run) for is_token, run in itertools.groupby(itertools.chain(*parts), bool) if is_token] == expected
    assert [part.count("") for part in parts] == [part.count("") for part in stored_parts(project, "tokenize")]
    with mock.patch.object(tokenizing, "CHARACTERS_AT_ONCE", 4), mock.patch.object(cut_points, "SMALLEST_BLOCK", 0):
        assert [model.tokenize(" ".join(document)) for document in documents] == expected  # phrases cross the blocks
    assert model.summary["tokens"] == sum(map(len, expected))


def counts_of(documents):
    with temporary_project() as project:
        project.write("corpus/a.txt", text_of(documents))
        return counted(project.count())


@settings(max_examples=settings().max_examples // 10)
@given(DOCUMENTS, st.integers(1, 3), st.sampled_from([-1, 0, 0.2, 0.5]), st.integers(1, 2), st.integers(3, 9))
@example([["a"] * 5], 1, -1, 2, 1)
def test_scored_phrases_are_gensims_for_any_parts(documents, min_count, threshold, passes, part_size):
    rule = {"min_count": min_count, "threshold": threshold, "passes": passes}
    with temporary_project() as project, parts_of(part_size):
        project.write("corpus/a.txt", text_of(documents))
        model = project.run({"phrases": rule}, until="vocab")
        check_joined(project, model, documents, by_gensim(documents, **rule))


@settings(max_examples=settings().max_examples // 10)
@given(DOCUMENTS, st.lists(st.lists(WORDS, min_size=2, max_size=4), min_size=1, max_size=9), st.integers(3, 9))
@example([list("aaaaabcab"), list("ca")], [list("aaaa"), list("ab"), list("abc"), list("bc")], 1)
def test_the_longest_listed_phrase_joins_for_any_parts(documents, phrases, part_size):
    def joined(tokens):
        span = max((len(phrase) for phrase in phrases if tokens[: len(phrase)] == phrase), default=1)
        return ["_".join(tokens[:span]), *joined(tokens[span:])] if tokens else []

    with temporary_project() as project, parts_of(part_size):
        project.write("corpus/a.txt", text_of(documents))
        model = project.run({"phrases": [" ".join(phrase).upper() for phrase in phrases]}, until="vocab")
        check_joined(project, model, documents, list(map(joined, documents)))


def test_windows_reach_through_emptied_parts(project):
    project.write("corpus/a.txt", "x a b c y z\n")
    with parts_of(1), mock.patch.object(count, "MOST_PARTS", 1):
        model = project.count({"phrases": ["a b c"]})
    assert [] in stored_parts(project, "phrases")
    assert counted(model) == counts_of([["x", "a_b_c", "y", "z"]])


def test_many_shards_and_ranges_give_the_counts_of_gensims_text_after_a_kill(project):
    draw = random.Random(0)
    pieces = [[f"w{n}"] for n in range(60)] + [["new", "york"], ["new", "york", "city"], ["new"], ["new_york"]] * 3
    document = [word for piece in draw.choices(pieces, k=3000) for word in piece]
    project.write("corpus/a.txt", text_of([document]))
    changes = {"phrases": {"passes": 2}, "corpus.shard_size": 4000}
    with mock.patch.object(stage, "LARGEST_TABLE", 100_000), mock.patch.object(phrase_kernels, "SPELLED_BYTES", 500):
        with dying_at(lambda _, key: "pass-1/sum" in key):
            project.count(changes)
        model = project.count(changes)
    assert 0 < project.computed["phrases"] < project.tasks["phrases"] / 2
    assert len(stored_parts(project, "phrases")) > 2
    assert "new_york_city" in model.words
    assert counted(model) == counts_of(by_gensim([document], passes=2))


def test_no_phrase_is_longer_than_a_token_may_be(project):
    fits, too_long = ["a" * 5000, "b" * 4999], ["c" * 5000, "d" * 5000]
    project.write("corpus/a.txt", text_of([fits, too_long] * 5))
    assert project.run({"phrases": "auto"}, until="vocab").words == ["_".join(fits), *too_long]


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("city"))
    project.write("corpus/a.txt", CITY)
    project.write("corpus/phrases.txt", "\ufeffNew York\r\n\r\nSt. Louis\r\nnever seen\r\n")
    project.settings |= {"phrases": "corpus/phrases.txt", "svd.dims": 4, "corpus.strip": "html"}
    project.run()
    return project


def test_queries_find_phrases(city):
    model = city.open()
    assert model.summary["files"] == 1
    assert "St. Louis" in model
    assert "York!" not in model
    assert np.array_equal(model["new  york"], model["new_york"])
    assert model.most_similar("New York") == model.most_similar("new_york")
    assert model.collocates("New York") == model.collocates("new_york")
    with pytest.raises(UnknownWordError, match="Near spellings: new_york"):
        model["New Yorc"]
    with pytest.raises(UnknownWordError, match="as a token after phrases are joined"):
        model["York"]


def test_lists_of_tokens_are_joined_within_each_document(city):
    model = city.open()
    joined, new, york = model.embed([["new", "york"], ["new"], ["york"]])
    assert joined.any()
    assert np.array_equal(joined, model.embed(["New York"])[0])
    assert not new.any()
    assert not york.any()


def test_texts_are_split_as_the_corpus_was_also_after_clean(city, project):
    shutil.copytree(city.folder, project.folder, dirs_exist_ok=True)
    clean(Store(str(project.output)))
    assert not project.stored("phrases/**/*")
    texts = ["", "<b>New</b>\n\nYork, never seen", "?", "x" * 10_001 + " É"]
    assert list(map(project.open().tokenize, texts)) == [[], ["new_york", "never_seen"], [], ["é"]]
    project.settings = city.settings
    project.run()
    assert not project.computed


def test_a_list_is_fingerprinted_by_its_content(city):
    def action(phrases):
        stages = plan(load_config(city.config({"phrases": phrases, "corpus.paths": "corpus/a.txt"})), None)["stages"]
        return [stage["action"] for stage in stages[:2]]

    assert action(["never seen", "St. Louis", "New York"]) == ["reuse", "reuse"]
    assert action(["New York"]) == action("auto") == ["reuse", "run"]


def test_the_preview_tells_of_phrases(city):
    assert "(3), such as new_york" in preview(load_config(city.config())).phrases


def test_entries_that_cannot_join(project):
    project.write("corpus/a.txt", "a b\n")
    with pytest.warns(TallyvecWarning, match="1 of 2 give fewer than two tokens, such as 'c'"):
        model = project.run({"phrases": ["a b", "c"], "tokenize.line_end_token": "<eos>"}, until="vocab")
    assert model.tokenize("A B") == ["a_b", "<eos>"]
    for phrases, message in [
        (["a"], "fewer than two"),
        ([], "no phrase"),
        ("atuo", "cannot read"),
        (["a " * 51], "50"),
    ]:
        with pytest.raises(InputError, match=f"phrases: .*{message}"):
            project.run({"phrases": phrases}, until="phrases")


def test_a_run_without_phrases_joins_none(project):
    project.write("corpus/a.txt", "new_york a\n")
    model = project.run(until="vocab")
    assert "new york" in model
    assert model.tokenize("New York") == ["new", "york"]


def test_a_folder_alone_runs_no_tokenizer(project, tmp_path):
    project.write("corpus/a.txt", "a-b-c\n")
    project.write("dashes.py", "def split(line):\n    return line.split('-')\n")
    model = project.run({"tokenize.tokenizer": "dashes:split", "phrases": ["a-b"]}, until="vocab")
    assert model.tokenize("A-B-c") == ["a_b", "c"]
    assert "a-b" in model
    with mock.patch.dict("os.environ", TALLYVEC_CACHE=str(tmp_path / "another")):
        assert "a-b" not in project.open()
        with pytest.raises(InputError, match="never makes code run"):
            project.open().tokenize("a-b")


def test_imported_counts_have_no_tokens(project):
    project.write("m.mtx", "%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 2 1\n2 1 1\n")
    project.write("words.txt", "a\nb\n")
    project.settings = {"corpus.counts": "m.mtx", "corpus.words": "words.txt", "output": "out"}
    with pytest.raises(InputError, match="no tokenizer"):
        project.count().tokenize("a")
    assert not project.run({"svd.dims": 1, "ppmi.downsample": None}).embed([None]).any()
    with pytest.raises(ConfigError, match="phrases needs the text"):
        project.count({"phrases": "auto"})


def loaded(phrases, *overrides):
    return load_config({"corpus": {"paths": "a"}, "output": "b", "phrases": phrases}, overrides).public()["phrases"]


def test_the_ways_to_write_it():
    auto = {"min_count": 5, "threshold": 0.5, "passes": 1}
    assert loaded(None, "phrases=auto") == loaded({"passes": 2}, "phrases=auto") == loaded(auto) == auto
    assert loaded("auto", "phrases.threshold=0.7") == loaded(None, "phrases.threshold=.7") == auto | {"threshold": 0.7}
    assert loaded({"passes": 2}, "phrases=null") is None
    assert loaded(["a b"]) == loaded({"list": ["a b"]}) == {"list": ["a b"]}
    assert "secret" not in json.dumps(loaded("https://me:secret@example.org/phrases.txt"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([True], "phrases must be null, auto"),
        ([None, "phrases=false"], "phrases must be null, auto"),
        ([{"treshold": 1}], "Did you mean phrases.threshold"),
        ([{"threshold": 10}], "phrases.threshold: must be less than or equal to 1"),
        ([[["a", "b"]]], "phrases.list: must be a list"),
        ([["a b"], "phrases.passes=2"], "Remove passes"),
        ([{"list": ["a b"], "file": "c"}], "either a list or a file"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(ConfigError, match=message):
        loaded(*arguments)


def test_a_sweep_tokenizes_once(project):
    project.write("corpus/a.txt", CITY)
    rows = tallyvec.sweep(project.config({"svd.dims": 2}), {"phrases": [None, "auto"]}, progress=False)
    assert ["new" in tallyvec.open(project.output, name=row["name"]) for row in rows] == [True, False]
    assert len(project.stored("tokenize/*/result.json")) == 1
