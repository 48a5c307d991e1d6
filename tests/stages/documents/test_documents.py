"""Every document has a number, a place and its fields, whatever the shards."""

import datetime
import json
import pickle
import random
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallyvec
from helpers import DATA, Project
from run_folders import copy_of, damaged_files
from tallyvec.api import upkeep
from tallyvec.model.stored.document_set import DocumentSet
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.text import StoredText
from token_parts import parts_of

FIELDS = ["id", "party", "tags", "year"]


def write_records(project):
    """Returns each document's file, line, tokens and fields."""
    draw = random.Random(0)
    found = []
    for name in "abc":
        records = [
            {
                "text": " ".join(draw.choices("uvwxyz", k=draw.choice([0, 1, 5, 60]))),
                "id": f"secret-{name}\n{line}",
                "party": draw.choice(["Whig", "민주", None]),
                "tags": draw.sample("pqr", 2),
                "year": draw.randrange(1990, 1993),
            }
            for line in range(15 if name != "b" else 3)
        ]
        project.write(f"corpus/{name}.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        found += [
            (
                f"corpus/{name}.jsonl",
                line,
                len(each["text"].split()),
                each["id"],
                each["party"],
                tuple(each["tags"]),
                each["year"],
            )
            for line, each in enumerate(records, 1)
            if each["text"]
        ]
    project.settings |= {"corpus.fields": FIELDS, "svd.dims": 3}
    return found


def rows_in(*blocks):
    rows = []
    for block in blocks:
        files = [block.files.values[code].name for code in block.files.codes]
        columns = [[None if code < 0 else values[code] for code in codes] for codes, values in block.fields.values()]
        assert all(len(set(values)) == len(values) for _, values in block.fields.values())
        rows += zip(files, block.lines.tolist(), block.tokens.tolist(), *columns, strict=True)
    return rows


def rows_of(model, fields=FIELDS):
    return rows_in(*StoredDocuments(model._stored).blocks(fields, places=True))


def check_parts(model, expected):
    """The numbers of the parts' segments give each document its length."""
    documents, text = StoredDocuments(model._stored), StoredText(model._stored)
    ids = map(text.ids, range(len(text.parts)))
    numbers = [documents.of_part(at)[np.cumsum(own == 0)[own != 0]] for at, own in enumerate(ids)]
    assert np.bincount(np.concatenate(numbers)).tolist() == [row[2] for row in expected]


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("documents"))
    project.expected = write_records(project)
    with parts_of(45):
        project.model = project.run()
    return project


def test_documents_have_their_places_and_fields(kept):
    documents = StoredDocuments(kept.model._stored)
    assert rows_of(kept.model) == kept.expected
    assert documents.fields == {"id": "text", "party": "text", "tags": "list", "year": "number"}
    for numbers in ([0, 3, 3, documents.size - 1], []):
        assert rows_in(documents.take(numbers, FIELDS, places=True)) == [kept.expected[at] for at in numbers]
    check_parts(kept.model, kept.expected)
    with pytest.raises(tallyvec.ConfigError, match=r"no field 'name'. It keeps 'id', 'party', 'tags', 'year'"):
        documents.blocks(["name"])


def test_dates_keep_their_type(project):
    project.write("corpus/a.csv", "text,day,at\na b,2020-03-04,2020-03-04T05:06+09:00\n")
    model = project.run({"corpus.fields": ["day", "at"]}, until="documents")
    [(*_, day, at)] = rows_of(model, ["day", "at"])
    assert (day, at.isoformat()) == (datetime.date(2020, 3, 4), "2020-03-04T05:06:00+09:00")
    assert model.summary["tokens"] == 2


def test_they_outlast_clean_and_fit_tokens_that_are_cut_anew(kept, tmp_path):
    project = copy_of(kept, tmp_path)
    upkeep.clean(project.store)
    assert rows_of(project.open()) == kept.expected
    model = project.run({"slices.by": "year"})
    assert not {"documents", "contexts"} & project.computed.keys()
    check_parts(model, kept.expected)
    members = StoredDocuments(model._stored).of_slice(1)
    assert np.concatenate(list(members.blocks())).tolist() == [
        at for at, row in enumerate(kept.expected) if row[-1] == 1991
    ]


@pytest.mark.filterwarnings("ignore:.*in no slice")
def test_other_slices_compute_nothing_of_the_whole_again(kept, tmp_path):
    project = copy_of(kept, tmp_path)
    for field in ("year", "party"):
        project.run({"slices.by": field})
        assert project.computed.keys() == {"slices", "slicecounts", "sliceppmi", "slicedocuments", "usages"}


def test_a_run_without_fields_takes_its_documents_from_the_tokens(project):
    expected = write_records(project)
    with parts_of(45):
        model = project.run({"corpus.fields": []}, until="vocab")
    assert rows_of(model, []) == [row[:3] for row in expected]
    check_parts(model, expected)


def test_a_copy_has_fields_only_if_asked_and_never_the_corpuss_folders(project, tmp_path):
    expected = write_records(project)
    changes = {"corpus.paths": str(project.write("corpus/empty.jsonl", "").parent), "corpus.where": {"party": "Whig"}}
    model = project.run(changes | {"name": "corpus.where.party=Whig"})  # as a sweep names it
    model.save(tmp_path / "plain")
    assert not {path.name for path in (tmp_path / "plain").iterdir()} & {"documents", "contexts", "contextvectors"}
    assert not any(b"Whig" in path.read_bytes() for path in (tmp_path / "plain").rglob("*.json"))
    with pytest.raises(tallyvec.InputError, match="documents=True"):
        rows_of(tallyvec.open(tmp_path / "plain"))
    with pytest.warns(UserWarning, match="can read their fields"):
        model.save(tmp_path / "full", documents=True)
    whigs = [(file.removeprefix("corpus/"), *rest) for file, *rest in expected if "Whig" in rest]
    assert rows_of(tallyvec.open(tmp_path / "full")) == whigs
    assert not damaged_files(tmp_path / "full")


def test_a_sliced_folder_of_format_2_says_to_run_again_for_fields(tmp_path):
    shutil.unpack_archive(DATA / "phrases-format-2.zip", tmp_path)
    run = tallyvec.open(tmp_path / "run")._stored
    documents = StoredDocuments(run)
    rest = documents.complement(documents.of_slice(0))
    assert (rest.key, rest.tokens) == (
        documents.of_slice(1).key,
        sum(each.sum() for _, each in documents.lengths(rest)),
    )
    with pytest.raises(tallyvec.InputError, match=r"earlier release.*run its config again"):
        documents.blocks(["side"])


@settings(max_examples=50)
@given(total=st.sampled_from([1, 63, 64, 128, 700]), data=st.data())
def test_a_set_of_documents_acts_as_a_sorted_list(total, data):
    a, b = (np.array(sorted(data.draw(st.sets(st.integers(0, total - 1)))), np.int64) for _ in range(2))
    members, other = (
        DocumentSet.of("x", total, [(own, 2 * len(own)) for own in np.array_split(each, 3)]) for each in (a, b)
    )
    members, numbers = pickle.loads(pickle.dumps(members)), np.arange(total + 1)
    rest = members.complement("rest", 2 * total)
    for found, expected in ((members, a), (rest, np.setdiff1d(numbers[:-1], a))):
        assert [number for block in found.blocks() for number in block] == expected.tolist()
        assert (found.documents, found.tokens) == (len(expected), 2 * len(expected))
        assert found.contains(numbers).tolist() == np.isin(numbers, expected).tolist()
        assert found.ranks(numbers).tolist() == expected.searchsorted(numbers).tolist()
        assert found.at(np.arange(len(expected) + 1)).tolist() == [*expected, total]
        assert found.overlap(other) == len(np.intersect1d(expected, b))
        assert (found.key == other.key) == (expected.tolist() == b.tolist())
