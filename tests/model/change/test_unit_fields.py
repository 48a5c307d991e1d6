"""A field can name the units of `changes`, `trend` and `keywords`, whose sides can be groups."""

import itertools
import json
import random

import numpy as np
import pytest

import tallyvec
from change_oracle import assert_figures, centred_units
from commands import invoke, json_of
from helpers import Project
from tallyvec.model.change import trends, units

SETTINGS = {"svd.dims": 8, "count.window": 2, "ppmi.downsample": None, "slices.by": "side"}
VOCABULARY = [f"w{number}" for number in range(80)]
AUTHORS = 12


def posts():
    """Each author has favourite words, and the authors' posts are mixed. Only `red` tells the sides apart."""
    draw = random.Random(0)
    found = []
    for author in range(AUTHORS):
        words = VOCABULARY + draw.sample(VOCABULARY, 8) * 10 + ["red"] * (8 if author < 6 else 1)
        fields = {"side": "ab"[author >= 6], "author": f"author {author}" if author else None, "tags": ["x", "y"]}
        found += [fields | {"text": " ".join(draw.choices(words, k=12))} for _ in range(90 + 10 * author)]
    draw.shuffle(found)
    return [post | {"id": number} for number, post in enumerate(found)]


POSTS = posts()


def write(project, records):
    project.write("corpus/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def by_author(side):
    return [(post["author"], post["text"].split()) for post in POSTS if post["side"] == side]


@pytest.fixture(scope="module")
def forum(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("forum"))
    write(project, POSTS)
    project.settings |= SETTINGS | {"corpus.fields": ["author", "id", "tags"]}
    project.model = project.run()
    return project


def alarms(rows):
    return np.mean([row.p <= 0.05 for row in rows])


def test_changes_by_author_equal_brute_force_and_raise_few_alarms(forum):
    rows = forum.model.changes("a", "b", None, unit="author")
    assert_figures(rows, centred_units(forum.model, [by_author(side) for side in "ab"], 2))
    assert alarms(rows) < 0.1 < 0.3 < alarms(forum.model.changes("a", "b", None))


@pytest.mark.parametrize("unit", [None, "author"])
def test_groups_with_the_slices_documents_give_their_answers(forum, unit):
    a, b = forum.model.where(side="a"), forum.model.where(side="b")
    assert forum.open().changes(b, "side=a", None, unit=unit) == forum.model.changes("b", "a", None, unit=unit)
    expected = forum.model.keywords("a", "b", unit=unit)
    assert forum.model.keywords(a, b, unit=unit) == forum.model.keywords("a", unit=unit) == expected


def test_a_group_s_p_does_not_depend_on_the_run_s_slices(forum, project):
    write(project, POSTS)
    settings = {key: value for key, value in SETTINGS.items() if key != "slices.by"}
    unsliced = project.run(settings | {"corpus.fields": ["side"]})
    assert unsliced.keywords("side=a") == forum.model.keywords("a")
    assert unsliced.changes("side=a", "side=b") == forum.model.changes("a", "b")


def test_groups_that_are_no_slices_equal_brute_force(forum):
    sides = [[(post["author"], post["text"].split()) for post in part] for part in (POSTS[:500], POSTS[900:])]
    rows = forum.model.changes(forum.model.where(id=(0, 500)), "id=900..5000", None, unit="author")
    assert_figures(rows, centred_units(forum.model, sides, 2))


def test_names_that_differ_in_case_or_spacing_are_one_unit(forum, project):
    respelled = [post | {"author": post["author"] and f"{post['author'].upper()} "} for post in POSTS[:500]]
    write(project, respelled + POSTS[500:])
    model = project.run(SETTINGS | {"slices.unit": "author"})
    assert model.trend("red") == forum.model.trend("red", unit="author")


def test_slices_unit_is_the_default(forum, project):
    write(project, POSTS)
    model = project.run(SETTINGS | {"slices.unit": "author"})
    assert model.changes("a", "b") == forum.model.changes("a", "b", unit="author")
    assert model.keywords("a") == forum.model.keywords("a", unit="author")
    assert model.trend("red") == forum.model.trend("red", unit="author")


def test_the_unit_path_is_the_file(project):
    for author, own in itertools.groupby(
        sorted(POSTS, key=lambda post: post["author"] or ""), lambda post: post["author"]
    ):
        project.write(f"corpus/{author}.jsonl", "".join(json.dumps(post) + "\n" for post in own))
    model = project.run(SETTINGS | {"slices.unit": "path"})
    assert_figures(model.changes("a", "b", None), centred_units(model, [by_author(side) for side in "ab"], 2))


def test_an_interval_by_author_is_wider(forum, monkeypatch):
    def width(**options):
        return sum(row.high - row.low for word in VOCABULARY[:10] for row in forum.model.trend(word, topn=0, **options))

    by_authors = width(unit="author")
    assert by_authors > 2 * width()
    monkeypatch.setattr(trends, "BATCH_BYTES", 1)
    assert width(unit="author") == by_authors


def test_very_many_units_are_merged_whole(forum, monkeypatch):
    run = forum.model._stored
    members = forum.model.slice("b")._stored.members
    numbers = np.concatenate(list(members.blocks()))
    sizes = np.bincount(units.units_of(run, members, "id").of(numbers))
    assert len(sizes) == units.MOST_UNITS and sizes.max() < 12

    monkeypatch.setattr(units, "MOST_UNITS", 3)
    merged = units.units_of(run, members, "author").of(numbers)
    assert set(merged) == {0, 1, 2}
    assert len(set(zip(merged, (POSTS[number]["author"] for number in numbers), strict=True))) == AUTHORS // 2
    on_demand = units.units_on_demand(run, members, "author", most=3)
    assert np.array_equal(np.concatenate([on_demand.of(part) for part in np.array_split(numbers, 200)]), merged)


def exact_rate_p(word):
    counts, tokens = np.zeros((2, AUTHORS))
    for post in POSTS:
        author = int(post["author"].split()[1]) if post["author"] else 0
        counts[author] += post["text"].split().count(word)
        tokens[author] += len(post["text"].split())

    def f_ratio(chosen):
        rates, variance = [], 0
        for own in (list(chosen), [unit for unit in range(AUTHORS) if unit not in chosen]):
            rates.append(counts[own].sum() / tokens[own].sum())
            variance += np.sum((counts[own] - rates[-1] * tokens[own]) ** 2) / tokens[own].sum() ** 2
        return (rates[0] - rates[1]) ** 2 / variance

    ratios = np.array([f_ratio(chosen) for chosen in itertools.combinations(range(AUTHORS), 6)])
    return np.mean(ratios >= ratios[0] * (1 - 1e-9))


def test_a_keyword_s_documents_and_p_equal_brute_force(forum):
    rows = forum.model.keywords("a", topn=6, unit="author", shuffles=20_000)
    for row in rows:
        documents = [sum(row.word in tokens for _, tokens in by_author(side)) for side in "ab"]
        assert [row.documents_a, row.documents_b] == documents
        assert row.p == pytest.approx(exact_rate_p(row.word), abs=0.02)
    assert {row.word: row.p for row in rows}["red"] < 0.01


def test_a_keyword_s_p_respects_units_and_does_not_depend_on_topn(forum):
    def both_ways(**options):
        return [row for side in "ab" for row in forum.model.keywords(side, topn=None, **options)]

    rows = both_ways(unit="author")
    assert alarms(rows) < 0.1 < 0.5 < alarms(both_ways())
    assert forum.model.keywords("a", topn=3, unit="author") == rows[:3]
    assert both_ways(shuffles=0) == [row._replace(p=None) for row in rows]


def test_one_author_s_word_is_no_keyword_where_the_sides_units_differ_in_size(project):
    draw = random.Random(0)
    records = [
        {"side": "ab"[author >= 10], "author": author, "text": " ".join(draw.choices(VOCABULARY, k=20))}
        for author in range(30)
        for _ in range(3 if author < 10 else 9)
    ]
    records[0]["text"] += " football" * 5
    write(project, records)
    model = project.run(SETTINGS | {"corpus.fields": ["author"]})
    [row] = model.keywords("a", topn=1, unit="author")
    assert row.word == "football"
    assert row.p > 0.3  # a third of all splits put that author on the first side


def test_reprints_are_no_evidence_for_a_keyword(project):
    draw = random.Random(0)
    words = [f"w{number}" for number in range(300)]
    once = [{"side": side, "text": " ".join(draw.choices(words, k=20))} for side in "ab" * 1000]
    write(project, once * 3)
    model = project.run(SETTINGS)
    assert alarms([row for side in "ab" for row in model.keywords(side, topn=None)]) < 0.1  # else about a quarter


def test_keywords_without_documents_have_counts_alone(forum, tmp_path):
    saved = tallyvec.open(forum.model.save(tmp_path / "saved"))
    expected = [(*row[:5], None, None, None) for row in forum.model.keywords("a", "b")]
    assert saved.keywords("a", "b") == saved.keywords("a") == expected
    with pytest.raises(tallyvec.InputError, match="documents=True"):
        saved.keywords("a", "b", unit="author")


@pytest.mark.parametrize("question", [("changes", "a", "b"), ("keywords", "a"), ("trend", "red")])
@pytest.mark.parametrize(
    ("unit", "message"),
    [("side", "too few units.*'side'"), ("writer", "'writer'.*author"), ("tags", "holds lists"), (["id"], "one field")],
)
def test_a_unit_that_cannot_serve_is_refused(forum, question, unit, message):
    with pytest.raises(tallyvec.TallyvecError, match=message):
        getattr(forum.model, question[0])(*question[1:], unit=unit)


def test_sides_that_share_documents_are_refused(forum):
    shared = sum(post["side"] == "a" for post in POSTS[:100])
    for question in (forum.model.changes, forum.model.keywords):
        with pytest.raises(tallyvec.ConfigError, match=f"{shared} documents are in both the slice 'a' and the group"):
            question("a", "id=0..100")
    with pytest.raises(tallyvec.ConfigError, match="holds the whole corpus"):
        forum.model.keywords("id=0..5000")


def test_the_commands(forum):
    model, by_authors = forum.model, ("--unit", "author")
    printed = json_of("changes", forum.output, "side=a", "b", *by_authors)
    assert [tuple(row.values())[:7] for row in printed] == model.changes("a", "b", unit="author")
    rows = model.keywords("a", unit="author")
    assert json_of("keywords", forum.output, "side=a", *by_authors) == [row._asdict() for row in rows]
    header, first, *_ = invoke("keywords", forum.output, "side=a", *by_authors).stdout.splitlines()
    assert "in side=a" in header and "in the rest" in header
    assert float(first.split()[-1]) == pytest.approx(rows[0].p, abs=0.001)
    rates = model.trend("red", unit="author")
    assert json_of("trend", forum.output, "red", *by_authors) == [row._asdict() for row in rates]
