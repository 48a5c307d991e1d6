"""Later stages know their input by its content, and places follow the files' present names."""

import gzip
import json
import os
import shutil

import pytest

import tallyvec
from helpers import STAGES, Project, counted, dying_at, results, topic_corpus
from run_folders import copy_of
from tallyvec.api import planning, upkeep
from tallyvec.config.file import load_config
from tallyvec.model.methods.checksum import tokens_sha256
from tallyvec.schema.reading import Reading
from tallyvec.stages.tokenize import parts
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest

pytestmark = pytest.mark.filterwarnings("error::tallyvec.TallyvecWarning")
STUDY = {"slices.by": "side", "phrases": ["the t0w0"], "corpus.duplicates": "drop"}


def records(seed, lines=40):
    texts = topic_corpus(3, 6, lines, seed).splitlines()
    rows = ({"text": text.title() + ".", "side": "ab"[at % 2], "year": at} for at, text in enumerate(texts + texts[:2]))
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("content"))
    for seed, (name, lines) in enumerate({"a": 10, "b": 100, "c": 12}.items()):
        project.write(f"corpus/{name}.jsonl", records(seed, lines))
    project.settings |= STUDY | {"svd.dims": 4, "corpus.shard_size": "3KB", "name": "weekly"}
    project.first = results(project.run())
    return project


@pytest.fixture
def ready(original, tmp_path):
    return copy_of(original, tmp_path)


def places(model):
    hits = model.concordance("t0w1", topn=None, written=True)
    return list(hits), list(model.documents()), tokens_sha256(model._stored)


def touch(project):
    os.utime(project.folder / "corpus/b.jsonl", (1e9, 1e9))


def rename_file(project, name="b2"):
    (project.folder / "corpus/b.jsonl").rename(project.folder / f"corpus/{name}.jsonl")


def copy_folder(project):
    shutil.copytree(project.folder / "corpus", project.folder / "texts", copy_function=shutil.copyfile)
    shutil.rmtree(project.folder / "corpus")
    project.settings["corpus.paths"] = "texts"


@pytest.mark.parametrize("change", [touch, rename_file, copy_folder])
def test_the_same_text_is_read_again_and_nothing_else_is_computed(ready, change):
    change(ready)
    assert planning.plan(load_config(ready.config()), None)["may_reuse"]
    model = ready.run()
    assert list(ready.computed) == ["tokenize"]
    assert results(model) == ready.first
    assert list(Manifest.read(ready.store).named) == ["weekly"]
    assert {stage["state"] for stage in upkeep.status(ready.store)["stages"]} == {"done"}
    assert not upkeep.verify(ready.store)["damaged"]
    assert {row["action"] for row in planning.plan(load_config(ready.config()), None)["stages"]} == {"reuse"}
    assert places(model) == places(ready.run({"output": "fresh"}))


def test_after_clean_even_other_shards_give_the_same_identity(ready):
    upkeep.clean(ready.store)
    copy_folder(ready)
    assert ready.run({"corpus.shard_size": "1KB"}, until="tokenize").stages[-1] == "usages"
    upkeep.clean(ready.store)
    model = ready.run()
    assert not ready.computed
    assert {row["file"] for row in model.documents()} == {f"texts/{name}.jsonl" for name in "abc"}


def test_files_in_another_order_keep_their_counts_and_vectors(ready):
    upkeep.clean(ready.store)  # this records the hash of the tokens in their first order
    rename_file(ready, "z")
    model = ready.run()
    assert not ready.computed.keys() & STAGES[1:]
    assert places(model) == places(ready.run({"output": "fresh"}))


def test_phrases_are_joined_again_for_a_concordance_alone(project):
    project.settings["phrases"] = ["new york"]
    project.write("corpus/a.txt", "new york is old\n")
    project.write("corpus/b.txt", "so old\n")
    project.count()
    (project.folder / "corpus/a.txt").rename(project.folder / "corpus/c.txt")
    assert [hit.file for hit in project.count().concordance("old")] == ["corpus/b.txt", "corpus/c.txt"]
    assert list(project.computed) == ["tokenize", "phrases"]


def test_slices_by_path_and_a_saved_model_have_the_new_names(ready, tmp_path):
    rename_file(ready)
    with pytest.warns(tallyvec.TallyvecWarning, match="rebuild the documents"):
        saved = tallyvec.open(ready.run().save(tmp_path / "saved", documents=True))
    assert {row["file"] for row in saved.documents()} == {"a.jsonl", "b2.jsonl", "c.jsonl"}
    model = ready.run({"slices.by": "path", "corpus.fields": ["side"]}, until="slices")
    assert list(ready.computed) == ["slices"]
    assert list(model.summary["slices"]["sizes"]) == ["corpus/a.jsonl", "corpus/b2.jsonl", "corpus/c.jsonl"]


def test_another_kept_field_computes_no_counts_or_vectors(ready):
    model = ready.run({"corpus.fields": ["year"]})
    assert set(ready.computed) == {"tokenize", "duplicates", "phrases", "documents"}
    assert [row["year"] for row in model.documents()][:3] == [0, 1, 2]


def test_a_stage_that_was_interrupted_before_a_rename_does_not_mix_the_names(ready):
    ready.settings["phrases"] = ["the t1w1"]
    with dying_at(lambda _, key: key.startswith("phrases/") and key.endswith("result.json")):
        ready.run(until="phrases")
    rename_file(ready)
    files = {hit.file for hit in ready.run(until="vocab").concordance("t0w1", topn=None)}
    assert files == {"corpus/a.jsonl", "corpus/b2.jsonl", "corpus/c.jsonl"}


def test_figures_and_warnings_are_those_of_the_files_that_were_read(project):
    project.settings["corpus.on_bad_record"] = "skip"
    bad = project.write("corpus/a.jsonl", '{"text": "a b"}\n{"text": \n')
    with pytest.warns(tallyvec.TallyvecWarning, match=r"a\.jsonl"):
        project.count()
    bad.unlink()
    good = project.write("corpus/b.txt.gz", gzip.compress(b"A, b!"))
    summary = project.count().summary
    assert list(project.computed) == ["tokenize"]
    assert (summary["skipped_records"], summary["bytes"]) == (0, good.stat().st_size)


@pytest.mark.parametrize("lost", ["result.json", "inputs.json"])
def test_a_lost_record_of_the_files_is_written_again(ready, lost):
    ready.stored(f"files/*/{lost}")[0].unlink()
    assert upkeep.verify(ready.store)["damaged"]
    assert places(ready.run())
    assert not ready.computed


def content_of(project, changes=None):
    project.run(changes, until="tokenize")
    store = Store(str(project.folder / (changes or {}).get("output", "out")))
    return Reading.of(store, Manifest.read(store).latest(None)).content


@pytest.mark.parametrize("document", ["line", "paragraph", "file"])
def test_the_hashes_do_not_depend_on_shards_or_parts(project, document, monkeypatch):
    text = topic_corpus(lines=60).replace("the\n", "the\n\n\n")
    project.write("corpus/a.txt", text)
    project.write("corpus/b.txt.gz", gzip.compress(text.encode()))
    project.write("corpus/c.jsonl", records(1))
    project.write("corpus/d.txt", "...\n")
    project.settings |= {"corpus.document": document, "corpus.fields": ["side", "year"]}
    whole = content_of(project)
    monkeypatch.setattr(parts, "_BATCH_BYTES", 40)
    monkeypatch.setattr(parts, "PART_WORDS", 20)
    for size in (311, 1000):
        cut = content_of(project, {"corpus.shard_size": size, "output": f"out{size}"})
        assert {key for key in whole if cut[key] != whole[key]} == {"parts"}


def test_every_real_change_gives_another_hash(project):
    morse = [at.bit_count() % 2 for at in range(4096)]  # this and its opposite collide in any hash modulo 2**64
    opposites = [" ".join(letters[bit] for bit in morse) for letters in ("ab", "ba")]
    texts = ["a b c", "a c b", "a\nb c", "a b\nc", "ab c", "a bc", "a b d", "a b c c", "a a b c", *opposites]
    project.settings["corpus.document"] = "line"
    hashes = set()
    for text in texts:
        project.write("corpus/a.txt", text)
        hashes.add(content_of(project)["tokens"])
    assert len(hashes) == len(texts)


def test_a_changed_value_or_line_changes_only_what_reads_it(project):
    def content(first, second, gap=""):
        project.write("corpus/a.jsonl", f'{{"text": "a", "side": "{first}"}}\n{gap}{{"text": "b", "side": "{second}"}}')
        return content_of(project, {"corpus.fields": ["side"]})

    before = content("x", "y")
    changed = [content("y", "x"), content("x", "y", "\n")]
    differing = [{key for key in before if each[key] != before[key]} for each in changed]
    assert differing == [{"field:side", "documents", "parts"}, {"documents", "parts"}]


def test_an_edit_that_keeps_a_files_size_is_counted(ready):
    path = ready.folder / "corpus/b.jsonl"
    path.write_text(path.read_text().replace("T0W1", "T0W9", 1))
    assert counted(ready.count()) == counted(ready.count({"output": "fresh"})) != ready.first[0]
