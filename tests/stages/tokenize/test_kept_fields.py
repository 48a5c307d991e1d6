"""`corpus.fields` keeps typed fields with the tokens, and `corpus.where` chooses records by them."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime

import numpy as np
import pytest

from sample_files import NESTING, warc, written
from tallyvec.api.previewing import preview
from tallyvec.config.file import load_config
from tallyvec.errors import ConfigError, InputError, TallyvecWarning
from tallyvec.stages.tokenize.origins import read_origins
from tallyvec.stages.tokenize.parts import read_part, read_parts
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder

PARTIES = ["Whig", "Federalist", "민주", None]
RECORDS = [
    {"text": f"w{at}", "year": 1790 + at, "party": PARTIES[at % 4], "share": at / 4, "won": at % 3 == 0}
    for at in range(60)
]


def kept(project, changes, stage="tokenize"):
    """Run up to a stage, and return each token with its fields."""
    project.run({"compute.scheduler": "threads"} | changes, until=stage)
    store = Store(str(project.output))
    [result] = project.output.glob(f"{stage}/*/result.json")
    found = []
    for part in read_parts(store, NodeFolder(f"{stage}/{result.parent.name}")):
        words, ids = read_part(store, part)
        spelled = words.text.tobytes().decode().split("\n")
        origins = read_origins(store, part)
        for at in np.flatnonzero(ids):
            passage = np.searchsorted(origins.stops, at, side="right")
            fields = {name: [*values, None][codes[passage]] for name, (codes, values) in origins.fields.items()}
            found.append({"text": spelled[ids[at]]} | fields)
    return found


def typed(records):
    return [{name: (type(value), value) for name, value in record.items()} for record in records]


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@pytest.mark.parametrize("suffix", ["csv", "json.gz", *NESTING])
def test_every_format_keeps_the_same_fields_of_the_same_records(project, suffix):
    content = as_csv(RECORDS) if suffix == "csv" else written(suffix.removesuffix(".gz"), RECORDS)
    content = content.encode() if isinstance(content, str) else content
    project.write(f"corpus/a.{suffix}", gzip.compress(content) if suffix.endswith(".gz") else content)
    where = {"party": ["whig", "민주"], "year": {"from": 1792, "to": 1842}}
    found = kept(project, {"corpus.fields": ["year", "won", "share"], "corpus.where": where, "corpus.shard_size": 900})
    expected = [
        {name: value for name, value in record.items() if name != "party"}
        for record in RECORDS
        if record["party"] in ("Whig", "민주") and 1792 <= record["year"] < 1842
    ]
    assert typed(found) == typed(expected)


def test_a_tables_column_has_one_type_over_all_files(project):
    columns = {
        "code": (["12", "007"], ["12", "007"]),
        "price": (["2", "1.50"], [2.0, 1.5]),
        "age": (["NA", "-3"], [None, -3]),
        "country": (["NA", "KR"], ["NA", "KR"]),
        "day": (["", "2020-01-31"], [None, date(2020, 1, 31)]),
        "no day": (["2020-01-31", "2020-02-31"], ["2020-01-31", "2020-02-31"]),
        "time": (
            ["2020-01-31", "2020-01-31 10:00:00Z"],
            [datetime(2020, 1, 31), datetime(2020, 1, 31, 10, tzinfo=UTC)],
        ),
    }
    for at in range(2):
        project.write(
            f"corpus/{at}.csv", as_csv([{"text": "ab"[at]} | {name: own[0][at] for name, own in columns.items()}])
        )
    found = kept(project, {"corpus.fields": list(columns), "corpus.shard_size": 100})
    found.sort(key=lambda record: record["text"])
    assert typed(found) == typed(
        {"text": "ab"[at]} | {name: own[1][at] for name, own in columns.items()} for at in range(2)
    )


def test_json_keeps_its_types_through_the_phrases(project):
    records = [
        {"text": "new york", "rating": "10", "mixed": 1, "day": {"$date": "2020-01-31"}},
        {"text": "a", "rating": "9", "mixed": "none", "day": None},
        {"text": "b", "rating": "6", "mixed": 2},
    ]
    project.write("corpus/a.jsonl", written("jsonl", records))
    changes = {"corpus.fields": ["rating", "mixed", "day"], "corpus.where": {"rating": {"from": 9}}}
    assert kept(project, changes | {"phrases": ["new york"]}, "phrases") == [
        {"text": "new_york", "rating": "10", "mixed": "1", "day": date(2020, 1, 31)},
        {"text": "a", "rating": "9", "mixed": "none", "day": None},
    ]


@pytest.mark.parametrize("suffix", NESTING)
def test_a_list_is_kept_and_matches_by_any_item_but_names_no_slice(project, suffix):
    lists = {"a": ([1, 2], ["x,y"]), "b": ([], ["z"]), "c": (None, None), "d": ([2, None], []), "e": ([3], ["z"])}
    records = [{"text": text, "ids": ids, "tags": tags} for text, (ids, tags) in lists.items()]
    project.write(f"corpus/a.{suffix}", written(suffix, records))
    assert kept(project, {"corpus.fields": ["ids", "tags"], "corpus.where": {"ids": 2}}) == [
        {"text": "a", "ids": (1, 2), "tags": ("x,y",)},
        {"text": "d", "ids": (2,), "tags": None},
    ]
    with pytest.raises(InputError, match=r"slices\.by: tags gives a list"):
        project.run({"slices.by": "tags"}, until="slices")


def test_a_crawl_is_filtered_by_any_of_a_pages_languages(project):
    pages = {"a": "kor", "b": "eng", "c": "eng,kor"}
    header = "WARC-Identified-Content-Language: {}\r\n"
    crawl = "".join(warc("conversion", text, header.format(languages)) for text, languages in pages.items())
    project.write("corpus/a.wet", crawl + warc("conversion", "d"))
    changes = {"slices.by": "language", "corpus.where": {"language": "kor"}}
    assert kept(project, changes) == [{"text": "a", "language": ("kor",)}, {"text": "c", "language": ("eng", "kor")}]
    assert list(project.run(changes, until="slicecounts").slices) == ["eng,kor", "kor"]


def test_only_the_set_of_fields_and_the_conditions_change_what_is_read(project):
    project.write("corpus/a.jsonl", written("jsonl", RECORDS))

    def fingerprint(changes):
        return Tokenize(load_config(project.config(changes))).fingerprint

    both = fingerprint({"corpus.fields": ["year", "party"]})
    assert both == fingerprint({"corpus.fields": ["party", "year"], "slices.by": "party", "slices.unit": "path"})
    assert both == fingerprint({"slices.by": "year", "slices.unit": "party"})
    assert both != fingerprint({"corpus.fields": ["year", "party"], "corpus.where": {"year": 1790}})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"corpus.fields": ["yaer"]}, r"corpus\.fields names the field 'yaer', but no record.*'text', 'year'"),
        ({"corpus.where": {"yaer": 1}}, r"corpus\.where names the field 'yaer'"),
        ({"slices.by": "party", "slices.unit": "yaer"}, r"slices\.unit names the field 'yaer'"),
        ({"corpus.where": {"party": "Tory"}}, r"matches none of 60 records.*'party=Tory'.*party has 'Whig'"),
        ({"corpus.where": {"year": {"min": 3}}}, r"corpus\.where: year must have a value, a list, or a range"),
        ({"corpus.where": "party=Whig"}, r"corpus\.where: must give fields their values"),
    ],
)
def test_a_mistake_is_named(project, changes, words):
    project.write("corpus/a.jsonl", written("jsonl", RECORDS))
    with pytest.raises(ConfigError, match=words):
        kept(project, changes)


def test_what_a_condition_may_leave_out_by_mistake_gets_a_warning(project):
    project.write("corpus/a.jsonl", written("jsonl", RECORDS[:2]))
    project.write("corpus/b.txt", "plain")
    with pytest.warns(TallyvecWarning) as caught:
        assert kept(project, {"corpus.where": {"party": ["Whig", "Federalst"]}}) == [{"text": "w0"}]
    said = " ".join(str(each.message) for each in caught)
    assert "lists 'Federalst' for the field party" in said
    assert "b.txt is in the format text, which has no fields" in said


def test_an_option_replaces_a_condition(project):
    config = project.config({"corpus.where": {"meta.year": {"from": 1, "to": 5}, "party": "Whig"}})

    def where(option):
        return load_config(config, [option]).corpus.where

    assert where("corpus.where.meta.year={to: 9}") == {"meta.year": {"to": "9"}, "party": "Whig"}
    assert where("corpus.where.meta.year=null") == {"party": "Whig"}
    assert where("corpus.where={won: true}") == {"won": "true"}
    assert where("corpus.where=null") == {}


def test_a_preview_shows_the_fields_and_what_matches(project):
    project.write("corpus/a.jsonl", "\n".join(json.dumps(record | {"tags": ["x", "y"]}) for record in RECORDS))
    changes = {"corpus.fields": ["year", "tags"], "corpus.where": {"party": "Federalist"}}
    found = preview(load_config(project.config(changes)))
    assert found.fields == {"tags": "list of text", "year": "integer"}
    assert found.documents[0].fields == {"tags": "x, y", "year": "1791"}
    assert (found.matching_records, found.unmatched_records, found.errors) == (15, 45, [])
    [error] = preview(load_config(project.config({"corpus.where": {"party": "Tory"}}))).errors
    assert "matches none of 60 records" in error
