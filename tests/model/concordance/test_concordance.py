"""Concordances and dispersion are compared with brute force and with the counts."""

import csv
import json
import os
import pickle
import random
import re
import shutil
import warnings
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

import oracle
import tallyvec
from commands import invoke
from helpers import Project, cells, temporary_project
from tallyvec.model.concordance import concordance
from tallyvec.model.stored import corpus_files
from tallyvec.model.stored.text import StoredText
from token_parts import parts_of

PARTIES = ("left", "right", None)


def command(project, name, *arguments):
    return invoke(name, project.output, *arguments).stdout


def brute_hits(docs, word, other, width, kept=None, window=(5, 5), weighting="harmonic"):
    """A document is a list of (token, place). `kept` are the tokens that take a place in a window, if not all."""
    for doc in docs:
        tokens = [token for token, _ in doc]
        slots = [at for at, token in enumerate(tokens) if kept is None or token in {*kept, word, other}]
        for here, at in enumerate(slots):
            pairings = [(None, None)]
            if other:
                near = range(max(0, here - window[0]), min(len(slots), here + window[1] + 1))
                pairings = [
                    (slots[there] - at, float(oracle.weight(weighting, abs(there - here), window[there > here])))
                    for there in near
                    if there != here and tokens[slots[there]] == other
                ]
            for offset, weight in pairings if tokens[at] == word else ():
                left = tokens[max(0, at - max(width, -(offset or 0))) : at]
                right = tokens[at + 1 : at + 1 + max(width, offset or 0)]
                yield (" ".join(left), word, " ".join(right), *doc[at][1], offset, weight)


def as_tokens(hits):
    """Leave out the written text and the fields."""
    return [hit[:9] for hit in hits]


def brute_dispersion(docs, word):
    counts = [sum(token == word for token, _ in doc) for doc in docs]
    tokens = sum(map(len, docs))
    dp = sum(abs(count / sum(counts) - len(doc) / tokens) for count, doc in zip(counts, docs, strict=True)) / 2
    holding = sum(map(bool, counts))
    return (word, sum(counts), holding, pytest.approx(holding / len(docs)), pytest.approx(dp))


LINES = st.lists(st.lists(st.sampled_from("aaabbsxyz"), max_size=12), min_size=1, max_size=4)


@settings(max_examples=10)
@given(
    st.lists(LINES, min_size=1, max_size=3),
    st.sampled_from(["line", "file"]),
    st.sampled_from([(2, 2), (0, 3), (4, 1), (18, 18)]),
    st.sampled_from(["flat", "harmonic", "linear"]),
    st.sampled_from(["delete", "keep_slot"]),
    st.integers(0, 7),
)
def test_hits_are_those_of_brute_force_and_sum_to_the_counts(files, document, window, weighting, rare_words, width):
    files = [*files, [list("absxyzasba")]]
    docs = []
    with temporary_project() as project:
        for number, lines in enumerate(files):
            name = f"corpus/{number}.txt"
            project.write(name, "\n".join(map(" ".join, lines)))
            placed = [[(token, (name, at, None, None)) for token in line] for at, line in enumerate(lines, 1)]
            docs += filter(None, placed if document == "line" else [[each for line in placed for each in line]])
        changes = {"count.window": list(window), "count.weighting": weighting, "count.rare_words": rare_words}
        changes |= {"corpus.document": document, "vocab.max_size": 2, "vocab.stopwords": ["s"]}
        with parts_of(5):
            model = project.count(changes)
        kept = model.words if rare_words == "delete" else None
        counted = cells(model)
        for word, other in [("a", None), ("s", None), ("a", "b"), ("b", "a"), ("a", "a"), ("x", "s")]:
            hits = model.concordance(word, other, topn=None, width=width)
            assert as_tokens(hits) == list(brute_hits(docs, word, other, width, kept, window, weighting))
            assert all(hit[:3] == tuple(map(str.strip, hit[9:])) for hit in hits)
            if word in model and other and other in model:
                assert sum(hit.weight for hit in hits) == pytest.approx(counted.get((word, other), 0))
        assert model.dispersion(list("asz")) == [brute_dispersion(docs, word) for word in "asz"]


@pytest.fixture(scope="module")
def speeches(tmp_path_factory):
    """The middle file is the large one, so that its shards come first."""
    project = Project(tmp_path_factory.mktemp("speeches"))
    draw = random.Random(0)
    project.docs = []
    for name, size in (("corpus/a.jsonl", 5), ("corpus/b.jsonl", 90), ("corpus/c.jsonl", 5)):
        records = [
            {"party": draw.choice(PARTIES), "text": " ".join(draw.choices(["we", "tax", "자동차", "=1", "x\x1b"], k=9))}
            for _ in range(size)
        ]
        records.append({"party": "left", "text": f"rare{size} we"})
        project.write(name, "".join(json.dumps(record) + "\n" for record in records))
        for line, record in enumerate(records, 1):
            project.docs.append([(token, (name, line, None, record["party"])) for token in record["text"].split()])
    project.settings |= {"slices": {"by": "party"}, "tokenize.tokenizer": "whitespace", "vocab.min_count": 3}
    project.settings |= {"svd.dims": 2}
    with warnings.catch_warnings(action="ignore"):  # of the documents in no slice
        project.whole = project.run({"output": "whole"})
        project.model = project.run({"corpus.shard_size": 2000})
    assert project.tasks["tokenize"] > 3
    return project


def test_the_order_and_the_sample_are_the_same_for_any_shards(speeches):
    wanted = list(brute_hits(speeches.docs, "we", None, 6))
    for model in (speeches.model, speeches.whole):
        assert as_tokens(model.iter_concordance("WE")) == wanted
        assert as_tokens(model.concordance("we")) == wanted[:20]
        assert as_tokens(model.concordance("we", sample=10**6)) == wanted
    for other in (None, "tax"):
        sample = speeches.model.concordance("we", other, sample=30, seed=4)
        assert len(sample) == 30
        assert sample == speeches.whole.concordance("we", other, sample=30, seed=4)
        assert sample == [hit for hit in speeches.model.iter_concordance("we", other) if hit in sample]
        assert sample != speeches.model.concordance("we", other, sample=30, seed=5)


def test_the_iterator_knows_its_total(speeches):
    for other in (None, "tax"):
        hits = speeches.model.iter_concordance("we", other)
        first = next(hits)
        assert hits.total() == hits.total(quick=True) == len([first, *hits])


def test_a_slice_has_its_own_hits_and_dispersion(speeches):
    model = speeches.model
    docs = [doc for doc in speeches.docs if doc[0][1][-1] == "right"]
    assert as_tokens(model.concordance("we", "tax", topn=None, slice="right")) == list(
        brute_hits(docs, "we", "tax", 6, model.words)
    )
    assert model.dispersion("tax", slice="right") == brute_dispersion(docs, "tax")
    assert model.concordance("rare5", slice="right") == []
    assert model.dispersion("rare5", slice="right") == ("rare5", 0, 0, 0, None)
    assert model.dispersion("Rare5") == brute_dispersion(speeches.docs, "rare5")


def test_a_far_hit_has_the_rounded_weight_that_was_counted(project):
    project.write("corpus/a.txt", "a" + " x" * 16 + " b")
    model = project.count({"count.window": 17, "count.weighting": "harmonic"})
    [hit] = model.concordance("a", "b")
    assert hit.weight == model.pair("a", "b")["count"] != 1 / 17


def test_bad_arguments(speeches):
    with pytest.raises(tallyvec.UnknownWordError, match=r"does not occur.*tax"):
        speeches.model.concordance("we", "taxx")
    for wrong in ({"topn": 0}, {"sample": 1.5}, {"width": -1}, {"seed": -1}, {"slice": "middle"}):
        with pytest.raises(tallyvec.ConfigError, match=next(iter(wrong))):
            speeches.model.concordance("we", **wrong)


def test_the_table_is_aligned_and_harmless(speeches):
    *rows, _, extent, spread = command(speeches, "concordance", "rare5", "--width", 0).splitlines()
    assert [row.split() for row in rows] == [["rare5", f"corpus/{name}.jsonl:6", "left"] for name in "ac"]
    assert (extent, spread[:21]) == ("2 hits.", "In 2 documents (1.9%)")

    printed = command(speeches, "concordance", "we", "tax")
    *rows, _, extent, _ = printed.splitlines()
    columns = [{cell_len(row[: found.start()]) for found in re.finditer("(?=  we  )", row)} for row in rows]
    assert set.intersection(*columns)
    assert all(row.count("[tax]") == 1 for row in rows)
    assert "자동차" in printed
    assert "\x1b" not in printed
    assert extent.startswith(f"The first 20 of {len(speeches.model.concordance('we', 'tax', topn=None))} hits")


def test_the_last_lines_take_no_pass_over_a_large_corpus(speeches, monkeypatch):
    monkeypatch.setattr(concordance, "_QUICK_TOKENS", 0)
    monkeypatch.setattr(concordance, "_QUICK_PAIRED_TOKENS", 0)
    count = speeches.model.dispersion("we").count
    assert command(speeches, "concordance", "we").endswith(f"The first 20 of {count:,} hits. --all gives every one.\n")
    *_, extent, cell = command(speeches, "concordance", "we", "tax").splitlines()
    assert extent == "The first 20 hits. --all gives every one."
    assert f"is {round(speeches.model.pair('we', 'tax')['count'], 3):g}." in cell
    assert "--all gives every one" in invoke("concordance", speeches.output, "we", "--json").stderr


def test_json_and_csv(speeches):
    hits = speeches.model.concordance("=1", topn=None, slice="left")
    printed = command(speeches, "concordance", "=1", "--all", "--slice", "left", "--json")
    assert json.loads(printed) == [hit._asdict() for hit in hits]
    command(speeches, "concordance", "=1", "--slice", "left", "--csv", speeches.folder / "hits.csv")
    with (speeches.folder / "hits.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["word"], int(row["line"])) for row in rows] == [("'=1", hit.line) for hit in hits]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    [found] = json.loads(command(speeches, "dispersion", "we", "--slice", "left", "--json"))
    assert found == speeches.model.dispersion("we", slice="left")._asdict()


@pytest.mark.parametrize("stage", ["tokenize", "phrases"])
def test_the_remedy_for_clean_keeps_the_model(project, stage):
    project.write("corpus/a.txt", "we love\nnew york and new jersey\nwe love new york\n")
    project.settings |= {"svd.dims": 2, "corpus.document": "file"}
    project.settings |= {"phrases.list": ["new york"]} if stage == "phrases" else {}
    word = "New York" if stage == "phrases" else "york"
    with parts_of(5):
        model = project.run()
    hits = model.concordance(word)
    assert [hit.line for hit in hits] == [2, 3]
    command(project, "clean")
    for ask in (model.concordance, model.dispersion):
        with pytest.raises(tallyvec.InputError, match=f"`tallyvec clean` has freed.*--until {stage}"):
            ask(word)
    project.run(until=stage)
    again = project.open()
    assert again.concordance(word) == model.concordance(word) == hits
    assert again.most_similar(word) == model.most_similar(word)


def test_a_changed_corpus(project):
    project.write("corpus/a.txt", "a b\n")
    model = project.count()
    hits = as_tokens(model.concordance("a"))
    for name, change in (("corpus/b.txt", "has been added"), ("corpus/a.txt", "has changed")):
        project.write(name, "c\nb a a\n")
        with pytest.warns(tallyvec.TallyvecWarning, match=f"{name} {change}.*as it was"):
            assert as_tokens(model.concordance("a")) == hits
    later = project.count()
    assert len(later.concordance("a")) == 4
    with pytest.warns(tallyvec.TallyvecWarning, match="as it was"):
        assert as_tokens(model.concordance("a")) == hits

    shutil.rmtree(project.folder / "corpus")
    with pytest.warns(tallyvec.TallyvecWarning, match="moved or removed"):
        later.concordance("a")
    command(project, "clean")
    with pytest.raises(tallyvec.InputError, match="run the whole config again"):  # --until would lose the model
        later.concordance("a")


@pytest.fixture
def many_files(project, monkeypatch):
    """Count 60 files in several parts, in folders that are older than the run."""
    monkeypatch.setattr(corpus_files, "_FEW_FILES", 10)
    for number in range(60):
        project.write(f"corpus/year/{number // 20}/{number:02}.txt", "a b\n")
    for folder, _, _ in os.walk(project.folder / "corpus"):
        os.utime(folder, (1e9, 1e9))
    return project.count({"corpus.paths": "corpus", "corpus.shard_size": "10KB"})


def test_a_first_page_looks_only_at_its_own_files_and_parts(many_files):
    with (
        mock.patch.object(os, "stat", wraps=os.stat) as stat,
        mock.patch.object(StoredText, "origins", autospec=True, side_effect=StoredText.origins) as origins,
    ):
        hits = many_files.concordance("a", topn=3)
    assert [hit.file for hit in hits] == [f"corpus/year/0/0{number}.txt" for number in range(3)]
    looked_at = {os.path.basename(call.args[0]) for call in stat.call_args_list if str(call.args[0]).endswith(".txt")}
    assert looked_at == {"00.txt", "01.txt", "02.txt"}
    [(text, part)] = {call.args for call in origins.call_args_list}
    assert part == 0 < len(text.parts) - 1


@pytest.mark.parametrize(
    ("name", "change", "arguments"),
    [
        ("year/0/01.txt", "has changed", {}),
        ("year/2/59.txt", "has changed", {"topn": None}),
        ("year/2/59.txt", "has changed", {"sample": 1}),
        ("year/2/59.txt", "has changed", {"other": "a"}),  # no hits
        ("year/2/60.txt", "has been added", {}),
        ("other/0/60.txt", "has been added", {}),
    ],
)
def test_a_change_among_many_files(project, many_files, name, change, arguments):
    hits = as_tokens(many_files.concordance("a", **arguments))
    project.write(f"corpus/{name}", "c\nb a a\n")
    with pytest.warns(tallyvec.TallyvecWarning, match=f"{name} {change}.*as it was") as caught:
        assert as_tokens(many_files.concordance("a", **arguments)) == hits
    assert len(caught) == 1


def test_a_config_within_its_corpus_is_no_change(project):
    project.write("a.txt", "a b\n")
    assert len(project.count({"corpus.paths": ".", "output": str(project.output)}).concordance("a")) == 1


def test_a_fitted_model_and_its_copies(tmp_path):
    model = tallyvec.fit(["a b", "", "c\nb a"], vocab={"min_count": 1}, until="reduce", progress=False)
    assert [hit[:6] for hit in model.concordance("a")] == [
        ("", "a", "b", None, None, 1),
        ("c b", "a", "", None, None, 3),
    ]
    model.save(tmp_path / "copy")
    for copy in (tallyvec.open(tmp_path / "copy"), pickle.loads(pickle.dumps(model))):
        with pytest.raises(tallyvec.InputError, match=r"saved or pickled copy.*`fit` again"):
            copy.concordance("a")
