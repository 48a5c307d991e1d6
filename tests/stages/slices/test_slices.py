"""Each slice's counts and PPMI, and asking a slice."""

import json
import math
import pickle
import random
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import oracle
import tallyvec
from helpers import Project, cells, constants, dying_at, temporary_project
from tallyvec.api import planning, upkeep
from tallyvec.cli import app
from tallyvec.config.file import load_config
from tallyvec.store.folder import Store

pytestmark = pytest.mark.filterwarnings("ignore:.*(in no slice|hold no document):tallyvec.TallyvecWarning")

ODD_NAME = "../\x1b[2J차"
# Documents run over parts and tasks, and slices need several stretches, levels of sums and bands.
IN_PIECES = {
    "stages.tokenize.parts.PART_IDS": 20,
    "stages.tokenize.parts._BATCH_BYTES": 16,
    "stages.count.MOST_PAIRS": 100,
    "stages.reduce.MOST_FAN_IN": 2,
    "stages.slices.ppmi.TASK_CELLS": 12,
}


def write_records(project, records):
    project.write("corpus/a.jsonl", "".join(json.dumps({"by": by, "text": text}) + "\n" for by, text in records))
    project.settings |= {"slices.by": "by"}


def records_of_parties():
    """A mouse is an animal on the farm and a device in the office."""
    draw = random.Random(0)
    animals = [f"animal{n}" for n in range(6)]
    devices = [f"device{n}" for n in range(6)]
    kinds = [("farm", [*animals, "mouse"]), ("farm", devices), ("office", animals), ("office", [*devices, "mouse"])]
    records = [(by, " ".join(draw.choices(words, k=6))) for by, words in kinds * 40]
    records += [("farm", "barn animal1 animal2 scarce")] * 2 + [("farm", "barn animal3")] * 9
    return [*records, ("office", "scarce device1 hapax"), (ODD_NAME, "scarce"), (None, "scarce mouse")]


@pytest.fixture(scope="module")
def parties(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("parties"))
    project.records = records_of_parties()
    write_records(project, project.records)
    project.settings |= {"vocab.min_count": 3, "svd.dims": 4, "count.weighting": "flat", "ppmi.downsample": None}
    project.settings |= {"vectors.subwords": 0.5}
    with pytest.warns(tallyvec.TallyvecWarning, match="1 document.* with 2 tokens are in no slice"):
        project.model = project.run()
    return project


def figures(model):
    """All that is counted for the slices, in a form that `==` compares to the bit."""
    found = [model.slice(name) for name in model.slices]
    return [(each.word_counts.tolist(), cells(each), each.ppmi.to_scipy().toarray().tobytes()) for each in found]


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


@settings(max_examples=settings().max_examples // 5)
@given(
    records=st.lists(
        st.tuples(st.sampled_from([0, 0, 1, 3, 9, None]), st.lists(st.sampled_from("aabbcdefg"), max_size=25)),
        min_size=2,
        max_size=8,
    ),
    count=st.fixed_dictionaries(
        {
            "window": st.sampled_from([(2, 2), (0, 3), (4, 1)]),
            "weighting": st.sampled_from(["flat", "harmonic"]),
            "rare_words": st.sampled_from(["delete", "keep_slot"]),
        }
    ),
    formula=st.fixed_dictionaries(
        {
            "marginals": st.sampled_from(["matrix", "tokens"]),
            "downsample": st.sampled_from([None, 0.05]),
            "smoothing": st.sampled_from([1.0, 0.75]),
        }
    ),
    transform=st.sampled_from(["ppmi", "root"]),
)
def test_slices_equal_brute_force_in_any_pieces(records, count, formula, transform):
    records = [(0, list("abcabc" * 6)), *records]
    found = []
    for pieces in ({}, IN_PIECES):
        with temporary_project() as project, constants(pieces):
            write_records(project, [(by, " ".join(words)) for by, words in records])
            changes = {"count": count, "ppmi": formula | {"transform": transform}, "slices.edges": [0, 1, 2, 3, 4]}
            model = project.run(changes | {"vocab.min_count": 4}, until="sliceppmi")
            found.append(figures(model))
            assert model.slices == ["0..1", "1..2", "2..3", "3..4"]
            for low in range(4):
                documents = [words for by, words in records if by == low and words]
                check_slice(model.slice(low), documents, count, formula, getattr(oracle, transform))
    assert found[0] == found[1]


def check_slice(found, documents, count, formula, transform):
    assert (found.documents, found.tokens) == (len(documents), sum(map(len, documents)))
    rare = {word for words in documents for word in words} - set(found.words)
    words, frequencies, expected = oracle.counted(documents, **count, stopwords=rare)
    frequencies = np.array([dict(zip(words, frequencies, strict=True)).get(word, 0) for word in found.words])
    assert found.word_counts.tolist() == frequencies.tolist()
    assert cells(found) == pytest.approx(expected)

    counts = found.counts.to_scipy().toarray()
    assert (found.counts.nnz, found.ppmi.nnz) == (len(expected), found.ppmi.to_scipy().nnz)
    present = np.ix_(frequencies > 0, frequencies > 0)
    ppmi = np.zeros_like(counts)
    if expected:
        ppmi[present] = transform(counts[present], frequencies[frequencies > 0], **formula)
    assert found.ppmi.to_scipy().toarray() == pytest.approx(ppmi, abs=1e-5)

    working = found.pair("a", "b")
    a, b = found.words.index("a"), found.words.index("b")
    sums = [working[key] for key in ("row_sum", "column_sum", "total")]
    assert sums == pytest.approx([counts[a].sum(), counts[:, b].sum(), counts.sum()])
    if counts[a, b]:
        adjusted = working["adjusted"]
        assert max(0, adjusted.get("root", adjusted["pmi"])) == pytest.approx(ppmi[a, b], abs=1e-5)


def test_slices_of_files_and_phrases_sum_to_the_whole(project):
    for name in ("10-a", "9-b", "10-c"):
        project.write(f"corpus/{name}.txt", f"new york is {name}\nin new york\n" * 9)
    changes = {
        "slices": {"by": "path", "pattern": r"(\d+)-\w\.txt"},
        "corpus.document": "file",
        "phrases": ["new york"],
    }
    with constants(IN_PIECES | {"stages.count.MOST_PAIRS": 400}):
        model = project.run(changes, until="slicecounts")
    assert model.slices == ["9", "10"]
    nine, ten = map(model.slice, model.slices)
    assert (nine.documents, ten.documents) == (1, 2)
    assert ten.word_counts[model.words.index("new_york")] == 36
    assert np.array_equal(nine.word_counts + ten.word_counts, model.word_counts)
    assert np.allclose((nine.counts.to_scipy() + ten.counts.to_scipy()).toarray(), model.counts.to_scipy().toarray())
    with pytest.raises(tallyvec.InputError, match="needs the sliceppmi stage"):
        _ = nine.ppmi


def test_many_slices_share_tasks_and_too_many_are_refused(project):
    write_records(project, [(number, f"a b w{number % 7}") for number in range(501)])
    with pytest.raises(tallyvec.ConfigError, match="limit of 500 slices"):
        project.run()
    assert not project.stored("vocab/**/*")
    model = project.run({"slices.edges": list(range(0, 400, 4))}, until="sliceppmi")
    assert len(model.slices) == 99
    assert project.tasks["slicecounts"] + project.tasks["sliceppmi"] < 12
    assert model.slice(392).pair("a", "b")["count"] == 4


def test_only_what_depends_on_a_setting_is_computed_again(project):
    write_records(project, [(year, f"a b c{year} a") for year in range(1, 9)])
    project.settings |= {"slices.edges": [1, 5, 9]}
    project.run(until="sliceppmi")
    model = project.run({"slices.edges": [1, 3, 9]}, until="sliceppmi")
    assert project.computed.keys() == {"slices", "slicecounts", "sliceppmi"}
    assert [model.slice(name).documents for name in model.slices] == [2, 6]

    # A run that stops early must not keep slices that were counted with another window.
    model = project.run({"slices.edges": [1, 3, 9], "count.window": 1}, until="reduce")
    with pytest.raises(tallyvec.InputError, match="needs the slicecounts stage"):
        _ = model.slice(1).counts


def test_a_killed_or_damaged_run_is_mended(project):
    write_records(project, [(by, "a b c d e f a c e") for by in "xxxxxxy"])
    with constants(IN_PIECES):
        with dying_at(lambda _, key: key.startswith("slicecounts/") and "/sum-" in key):
            project.run(until="sliceppmi")
        project.run(until="sliceppmi")
        assert 0 < project.computed["slicecounts"] < project.tasks["slicecounts"]
        expected = figures(project.open())
        assert expected == figures(project.run({"output": "other"}, until="sliceppmi"))

        damaged = project.stored("slice*/*/data.zarr/slice-*/*/rows-0-*/data/c.0")
        for path in damaged:
            path.write_bytes(path.read_bytes()[::-1])
        assert len(upkeep.verify(Store(str(project.output)))["damaged"]) == len(damaged) == 4
        assert figures(project.run(until="sliceppmi")) == expected


def test_a_slice_has_its_own_neighbours_and_collocates(parties):
    model = parties.model
    assert model.slices == [ODD_NAME, "farm", "office"]
    for name, kind in (("farm", "animal"), ("office", "device")):
        found = model.slice(name)
        assert found.similarity("mouse", f"{kind}0") > 0.5
        assert all(word.startswith(kind) for word, *_ in found.collocates("mouse") if word != "mouse")
        assert found.most_similar("mouse")[0].word.startswith(kind)
        assert np.array_equal(found["Mouse"], found.vectors[found.words.index("mouse")])
    assert not any(hasattr(found, name) for name in ("u", "v", "singular_values", "summary", "save", "embed", "slice"))
    assert not any("farm" in str(path.relative_to(parties.output)) for path in parties.stored())
    assert model.slice("Farm").name == "farm"
    with pytest.raises(tallyvec.ConfigError, match=r"No slice is named 'farms'.*'farm'"):
        model.slice("farms")


def test_a_year_names_its_slice_as_any_kind_of_number(project):
    write_records(project, [(1990.0, "a b"), (2000, "a b c")])
    project.settings |= {"vocab.min_count": 1}
    model = project.run(until="slicecounts")
    assert [model.slice(year).tokens for year in ("2000", 2000, 2000.0, np.float64(1990))] == [3, 3, 3, 2]
    with pytest.raises(tallyvec.ConfigError, match="The run has '1990', '2000'"):
        model.slice(2000.5)


def test_a_word_that_a_slice_lacks_is_reported(parties):
    office = parties.model.slice("office")
    asks = (
        office.__getitem__,
        office.most_similar,
        lambda word: office[["mouse", word]],
        lambda word: office.similarity("mouse", word, space="ppmi"),
        lambda word: office.analogy("mouse", "device1", word),
    )
    causes = {
        "barn": "absent from the slice 'office'",
        "scarce": "too rare in the slice 'office': it occurs once there",
        "animal99": "not in the vocabulary",  # the model gives it a vector from its subwords
    }
    for word, cause in causes.items():
        assert word not in office
        for ask in asks:
            with pytest.raises(tallyvec.UnknownWordError, match=cause):
                ask(word)
    with pytest.raises(tallyvec.UnknownWordError, match=causes["barn"]):
        office.collocates("barn")
    assert [found.word for found in office.collocates("scarce")] == ["device1"]

    others = set(office.words) - {"barn", "scarce"}
    assert (set(office), len(office)) == (others, len(others))
    for space in ("vectors", "ppmi"):
        assert dict(office.most_similar("device1", topn=99, space=space)).keys() == others - {"device1"}


def test_exports_and_scores_leave_out_words_without_vectors(parties, tmp_path):
    office = parties.model.slice("office")
    command("export", parties.output, tmp_path / "office.npy", "--slice", "office")
    words = (tmp_path / "office.words.txt").read_text().split()
    assert words == list(office)
    assert np.array_equal(np.load(tmp_path / "office.npy"), office[words])
    office.export(tmp_path / "office.parquet")
    table = pd.read_parquet(tmp_path / "office.parquet")
    assert table["count"].tolist() == [office.word_counts[office.words.index(word)] for word in table["word"]]

    (tmp_path / "pairs.txt").write_text("mouse device1 9\nmouse animal1 1\nmouse barn 5\n")
    [scores] = json.loads(
        command("evaluate", parties.output, tmp_path / "pairs.txt", "--slice", "office", "--json").stdout
    )
    assert (scores["covered"], scores["spearman"]) == (2, pytest.approx(1))
    with pytest.raises(tallyvec.UnknownWordError, match="No word has a vector"):
        parties.model.slice(ODD_NAME).export(tmp_path / "none.txt")


@pytest.mark.filterwarnings("error::tallyvec.TallyvecWarning")
def test_an_export_may_not_change_the_word_list_of_another(parties, tmp_path):
    office = parties.model.slice("office")
    office.export(tmp_path / "out.npy.gz")
    with pytest.raises(tallyvec.ConfigError, match=r"out\.words\.txt names the rows of out\.npy\.gz"):
        office.export(tmp_path / "out.npz")


def test_keywords_equal_brute_force(parties):
    a, b = (" ".join(text for by, text in parties.records if by == name).split() for name in ("farm", "office"))
    expected = {}
    for word in parties.model.words:
        x, y = a.count(word), b.count(word)
        if x * len(b) > y * len(a):
            rate = (x + y) / (len(a) + len(b))
            score = 2 * sum(n * math.log(n / (rate * len(side))) for n, side in ((x, a), (y, b)) if n)
            expected[word] = pytest.approx((score, x, y, math.log2(x / len(a) / ((y or 0.5) / len(b)))))
    found = parties.model.keywords("farm", "office", topn=None)
    assert {row.word: row[1:] for row in found} == expected
    assert [row.score for row in found] == sorted((row.score for row in found), reverse=True)
    shown = json.loads(command("keywords", parties.output, "farm", "office", "-n", 1, "--json").stdout)
    assert shown == [found[0]._asdict() | {"word": "barn", "count_b": 0}]
    every = command("keywords", parties.output, "farm", "office", "-n", 1, "--all", "--json")
    assert json.loads(every.stdout) == [row._asdict() for row in found]
    with pytest.raises(tallyvec.ConfigError, match="two different"):
        parties.model.keywords("farm", "farm")


def test_commands_take_a_slice(parties, tmp_path):
    farm = parties.model.slice("farm")

    def asked(name, *arguments):
        return json.loads(command(name, parties.output, *arguments, "--slice", "farm", "--json").stdout)

    assert asked("neighbors", "mouse")[0]["cosine"] == farm.most_similar("mouse")[0].score
    assert asked("similarity", "mouse", "barn")["cosine"] == farm.similarity("mouse", "barn")
    assert asked("analogy", "mouse", "barn", "device1")[0]["score"] == farm.analogy("mouse", "barn", "device1")[0].score
    assert asked("pair", "mouse", "device1")["count"] == 0 < parties.model.pair("mouse", "device1")["count"]
    asked("export", tmp_path / "mouse.csv", "--word", "mouse", "--marginals", "tokens")
    scores = [found.score for found in farm.collocates("mouse", marginals="tokens")]
    assert pd.read_csv(tmp_path / "mouse.csv")["logdice"].tolist() == pytest.approx(scores)

    listed = command("slices", parties.output)
    assert "\x1b" not in listed.stdout
    assert listed.stdout.splitlines()[2].split() == ["farm", "91", "506"]
    assert "1 document(s) with 2 tokens" in listed.stderr
    assert json.loads(command("slices", parties.output, "--json").stdout)[0]["name"] == ODD_NAME
    assert parties.model.summary["slices"]["unsliced"] == {"documents": 1, "tokens": 2}


def test_slices_outlast_cleaning_saving_and_pickling(parties, tmp_path):
    expected = figures(parties.model)
    nearest = parties.model.slice("farm").most_similar("mouse")
    copy = Project(shutil.copytree(parties.folder, tmp_path / "copy"))
    store = Store(str(copy.output))
    upkeep.clean(store)
    assert not copy.stored("tokenize/**/*")
    assert {row["state"] for row in upkeep.status(store)["stages"] if row["name"].startswith("slice")} == {"done"}
    saved = tallyvec.open(copy.open().save(tmp_path / "saved"))
    shutil.rmtree(copy.output)
    assert figures(saved) == expected
    assert pickle.loads(pickle.dumps(saved.slice("farm"))).most_similar("mouse") == nearest


def test_a_plan_has_the_slices_stages(parties):
    planned = planning.plan(load_config(parties.config({"output": "unused"})), None)
    stages = {stage["name"]: stage for stage in planned["stages"]}
    for name in ("slicecounts", "sliceppmi"):
        assert stages[name]["disk"] > 0
        assert stages[name]["tasks"] == pytest.approx(parties.tasks[name], abs=1)


def test_a_run_without_slices_says_so(topics):
    assert topics.model.slices == []
    assert "slices" not in topics.model.summary
    with pytest.raises(tallyvec.InputError, match="has no slices"):
        topics.model.slice("a")


def test_fit_refuses_slices_before_it_reads():
    texts = iter(["a b"])
    with pytest.raises(tallyvec.ConfigError, match=r"no fields.*Parquet.*tallyvec\.run"):
        tallyvec.fit(texts, slices={"by": "party"})
    assert list(texts) == ["a b"]
