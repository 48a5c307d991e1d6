"""A slice answers queries, commands and exports from its own counts and vectors."""

import json
import math
import pickle
import random
import shutil

import numpy as np
import pandas as pd
import pytest

import tallyvec
from helpers import Project
from run_folders import command, copy_of, slice_figures, write_sliced_corpus
from tallyvec.api import planning, upkeep
from tallyvec.config.file import load_config

pytestmark = pytest.mark.filterwarnings("ignore:.*(in no slice|hold no document):tallyvec.TallyvecWarning")

ODD_NAME = "../\x1b[2J차"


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
    write_sliced_corpus(project, project.records)
    project.settings |= {"vocab.min_count": 3, "svd.dims": 4, "count.weighting": "flat", "ppmi.downsample": None}
    project.settings |= {"vectors.subwords": 0.5}
    with pytest.warns(tallyvec.TallyvecWarning, match="1 document.* with 2 tokens are in no slice"):
        project.model = project.run()
    return project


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
    write_sliced_corpus(project, [(1990.0, "a b"), (2000, "a b c")])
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
    assert {row.word: row[1:5] for row in found} == expected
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
    expected = slice_figures(parties.model)
    nearest = parties.model.slice("farm").most_similar("mouse")
    copy = copy_of(parties, tmp_path)
    store = copy.store
    upkeep.clean(store)
    assert not copy.stored("tokenize/**/*")
    assert {row["state"] for row in upkeep.status(store)["stages"] if row["name"].startswith("slice")} == {"done"}
    saved = tallyvec.open(copy.open().save(tmp_path / "saved"))
    shutil.rmtree(copy.output)
    assert slice_figures(saved) == expected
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
