"""Patterns, phrases, sorting, fields and groups in a concordance are compared with brute force."""

import csv
import datetime
import fnmatch
import json
import pickle
import random

import pandas as pd
import pytest

import tallyvec
from commands import invoke
from helpers import Project
from tallyvec.results import Hit
from token_parts import parts_of

WORDS = ["energy", "energies", "synergy", "new", "york", "city", "the", "of"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("study"))
    draw = random.Random(0)
    project.records = [
        {
            "text": " ".join(draw.choices(WORDS, k=draw.randrange(15))),
            "year": 1990 + number % 7,
            "party": draw.choice(["left", "right", None]),
            "line": f"mine {number}",
        }
        for number in range(60)
    ]
    for name, own in (("a", project.records[:5]), ("b", project.records[5:])):
        project.write(f"corpus/{name}.jsonl", "".join(json.dumps(record) + "\n" for record in own))
    project.settings |= {"corpus.fields": ["year", "party", "line"], "corpus.shard_size": 2000, "svd.dims": 2}
    with parts_of(25):
        project.model = project.run()
        project.joined = project.run({"output": "joined", "phrases.list": ["new york", "the energy"]})
    return project


def brute(records, query, width=3):
    patterns = query.split()
    for record in records:
        tokens = record["text"].split()
        for start in range(len(tokens) - len(patterns) + 1):
            stop = start + len(patterns)
            if all(map(fnmatch.fnmatchcase, tokens[start:stop], patterns)):
                pieces = tokens[max(0, start - width) : start], tokens[start:stop], tokens[stop : stop + width]
                yield (*map(" ".join, pieces), record["year"], record["party"], record["line"])


def shown(hits):
    return [(*hit[:3], hit.year, hit["party"], hit.field_line) for hit in hits]


@pytest.mark.parametrize("query", ["energ*", "*erg*y", "york city", "the * of", "new york c*", "of of", "*", "zz*"])
def test_patterns_and_phrases_are_found_across_parts_and_inside_joined_phrases(study, query):
    wanted = list(brute(study.records, query))
    assert wanted or query == "zz*"
    for model in (study.model, study.joined):
        assert shown(model.concordance(query.upper(), topn=None, width=3)) == wanted
        assert model.iter_concordance(query).total(quick=True) == len(wanted)


def test_a_pattern_in_a_pair_gives_the_hits_of_its_words(study):
    def hits(word, other):
        return sorted(map(repr, study.model.concordance(word, other, topn=None)))

    assert hits("energ*", "city") == sorted(hits("energy", "city") + hits("energies", "city"))
    assert hits("city", "*ergy") == sorted(hits("city", "energy") + hits("city", "synergy"))


def test_a_query_that_is_a_token_means_that_token(study, project):
    assert {hit.word for hit in study.joined.concordance("New York")} == {"new_york"}
    project.write("corpus/a.txt", "f* fun f*\n")
    model = project.count({"tokenize.tokenizer": "whitespace"})
    assert [len(model.concordance(query)) for query in ("f*", "f**")] == [2, 3]


def test_bad_queries(study):
    with pytest.raises(tallyvec.UnknownWordError, match=r"'yorkk'.*york"):
        study.model.concordance("new yorkk")
    with pytest.raises(tallyvec.ConfigError, match="phrase alone"):
        study.model.concordance("york city", "the")
    with pytest.raises(tallyvec.ConfigError, match=r"sort.*left, right"):
        study.model.concordance("york", sort="up")


@pytest.mark.parametrize("side", ["left", "right"])
def test_sorting_comes_before_the_first_are_taken(study, side):
    def key(row):
        return row[0].split()[::-1] if side == "left" else row[2].split()

    wanted = sorted(brute(study.records, "energ*"), key=key)
    assert shown(study.model.iter_concordance("energ*", width=3, sort=side)) == wanted
    assert shown(study.model.concordance("energ*", width=3, sort=side, topn=30)) == wanted[:30]
    sample = shown(study.model.concordance("energ*", width=3, sample=25))
    assert shown(study.model.concordance("energ*", width=3, sample=25, sort=side)) == sorted(sample, key=key)


def test_a_group_has_its_own_hits_and_dispersion(study):
    records = [each for each in study.records if each["party"] == "left" and 1991 <= each["year"] < 1995]
    documents = [each["text"].split() for each in records if each["text"]]
    counts = [tokens.count("city") for tokens in documents]
    size = sum(map(len, documents))
    dp = sum(abs(count / sum(counts) - len(each) / size) for count, each in zip(counts, documents, strict=True)) / 2
    holding = sum(map(bool, counts))
    for group in (study.model.where(party="left", year=(1991, 1995)), "party=left,year=1991..1995"):
        assert shown(study.model.concordance("the *", topn=None, width=3, slice=group)) == list(brute(records, "the *"))
        found = study.model.dispersion("city", slice=group)
        assert found[1:] == pytest.approx((sum(counts), holding, holding / len(documents), dp))


def test_a_hit_with_fields_is_still_a_hit(study):
    hits = study.model.concordance("city")
    assert list(pd.DataFrame(hits).columns) == [*Hit._fields, "field_line", "party", "year"]
    copy = pickle.loads(pickle.dumps(hits[0]))
    assert isinstance(copy, Hit)
    assert repr(copy) == repr(hits[0])
    assert copy._replace(left="", year=1) == ("", *copy[1:-1], 1)


def test_the_commands_give_the_fields(project):
    project.write("corpus/a.csv", "year,day,text\n1999,1999-12-31,Zero energy.\n2000,2000-01-01,An Energetic age\n")
    model = project.run({"corpus.fields": ["year", "day"], "svd.dims": 2})
    assert model.concordance("zero")[0][-2:] == (datetime.date(1999, 12, 31), 1999)
    printed = invoke("concordance", project.output, "energ*", "--sort", "left").stdout
    assert printed.splitlines()[0].split() == ["An", "Energetic", "age", "corpus/a.csv:3", "2000-01-01", "2000"]
    assert json.loads(invoke("concordance", project.output, "zero", "--json").stdout)[0]["day"] == "1999-12-31"
    for command, column, wanted in (("concordance", "year", "2000"), ("dispersion", "count", "1")):
        path = project.folder / f"{command}.csv"
        invoke(command, project.output, "age", "--csv", path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert [row[column] for row in csv.DictReader(file)] == [wanted]
