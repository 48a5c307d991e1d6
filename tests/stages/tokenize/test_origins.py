"""Every token's file, and its line or record. Each word of these corpora spells where it stands."""

import bz2
import gzip
import io
import json
import random
import zipfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sample_files import corpus_of_every_format
from tallyvec.corpus import cut_points, decoding
from tallyvec.corpus.fields.field_types import FieldColumn
from tallyvec.corpus.reading import pieces
from tallyvec.stages.tokenize import parts, passages
from tallyvec.stages.tokenize.origins import read_origins, write_origins
from tallyvec.stages.tokenize.parts import read_part, read_parts
from tallyvec.store.arrays.blobs import BundleWriter
from tallyvec.store.arrays.dense import save
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import NodeFolder


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_IDS", 150)
    monkeypatch.setattr(parts, "_TRACED_IDS", 23)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 300)
    monkeypatch.setattr(cut_points, "BLOCK_BYTES", 300)
    monkeypatch.setattr(cut_points, "SMALLEST_BLOCK", 0)


def stored_parts(project, stage="tokenize"):
    store = Store(str(project.output))
    [result] = project.output.glob(f"{stage}/*/result.json")
    return store, read_parts(store, NodeFolder(f"{stage}/{result.parent.name}"))


def traced(project, changes, stage="tokenize"):
    """Run up to a stage, and return each token with its source, number and label."""
    project.run({"compute.scheduler": "threads"} | changes, until=stage)
    store, stored = stored_parts(project, stage)
    found = []
    for part in stored:
        words, ids = read_part(store, part)
        spelled = words.text.tobytes().decode().split("\n")
        origins = read_origins(store, part)
        codes, labels = next(iter(origins.labels.values()), (np.full(len(origins.stops), -1), []))
        labels = [*labels, None]
        for at in np.flatnonzero(ids):
            passage = np.searchsorted(origins.stops, at, side="right")
            source = origins.sources[origins.source[passage]]
            found.append((spelled[ids[at]], source, origins.numbers[passage], labels[codes[passage]]))
    return found


def numbered(found):
    return [(word, number) for word, _, number, _ in found]


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKINGS = {
    "": lambda name, content: content,
    ".gz": lambda name, content: gzip.compress(content),
    ".bz2": lambda name, content: b"".join(bz2.compress(content[at : at + 200]) for at in range(0, len(content), 200)),
    ".zip": lambda name, content: zipped({name: content}),
}


def plain_text(seed, line_end):
    """Return a text with blank, emptied, bad and long lines, and each of its tokens with its line."""
    rng = random.Random(seed)
    lines, tokens = [b"start"], [("start", 1), ("eol", 1)]
    for number in range(2, 90):
        line = rng.choice([None, None, None, b"", b" . ", b"<br>", b"bad \xff line", b"http://a.example/b"])
        if line is None:
            words = [f"line{number}x{at}" for at in range(rng.choice([1, 2, 3, 70]))]
            tokens += [(word, number) for word in [*words, "eol"]]
            line = " ".join(words).encode()
        lines.append(line)
    return line_end.join(lines) + rng.choice([b"", line_end]), tokens


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    ("line_end", "packing", "document", "form", "shard_size"),
    [
        (b"\n", "", "line", "nfc", 1100),
        (b"\r", "", "file", "nfkc", 4000),
        (b"\r\n", ".gz", "paragraph", "nfc", 1500),
        (b"\r\n", ".bz2", "file", "nfc", 2500),
        (b"\r", ".zip", "line", "nfkc", 900),
    ],
)
def test_a_line_keeps_its_number_in_any_shards_and_parts(project, line_end, packing, document, form, shard_size):
    content, tokens = plain_text(shard_size, line_end)
    changes = {"corpus.document": document, "corpus.shard_size": shard_size, "tokenize.normalize": form}
    changes |= {"corpus.strip": ["html", "urls"], "corpus.on_bad_record": "skip", "tokenize.line_end_token": "eol"}
    with pytest.warns(UserWarning, match="Skipped"):
        project.write(f"corpus/a.txt{packing}", PACKINGS[packing]("a.txt", content))
        found = traced(project, changes)
    assert numbered(found) == tokens
    name = f"corpus/a.txt{packing}" + "/a.txt" * (packing == ".zip")
    assert {(source.file, source.name, source.unit) for _, source, _, _ in found} == {
        (f"corpus/a.txt{packing}", name, "line")
    }


@pytest.mark.parametrize("packing", ["", ".gz"])
def test_a_line_runs_over_shards_and_past_an_overlong_token(project, monkeypatch, packing):
    monkeypatch.setattr(pieces, "WINDOW", 50)
    lines = ["a1", "", "b3 " * 900 + "x" * 10_001 + " b3", "c4"]
    project.write(f"corpus/a.txt{packing}", PACKINGS[packing]("", "\n".join(lines).encode()))
    with pytest.warns(UserWarning, match="Skipped 1 tokens"):
        found = traced(project, {"corpus.shard_size": 700 if packing else 12_000})
    assert numbered(found) == [("a1", 1), *[("b3", 3)] * 901, ("c4", 4)]


def test_a_segmenter_keeps_the_lines(project):
    project.write("cutting.py", "def cut(line):\n    return line.split('-')\n")
    project.write("corpus/a.txt", "a-b\n\n-\nc\n")
    assert numbered(traced(project, {"tokenize.tokenizer": "cutting:cut"})) == [("a", 1), ("b", 1), ("c", 4)]


RECORDS = [
    {"text": "" if at % 7 == 0 else f"r{at} r{at}\nr{at}" + f" r{at}" * (200 * (at == 30)), "party": f"p{at % 3}"}
    for at in range(1, 61)
]


def as_parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(RECORDS), file, row_group_size=10)
    return file.getvalue()


JSONL = "".join(json.dumps(record) + "\n\n" for record in RECORDS).encode()
CSV = "party,text\n" + "".join(f"{record['party']},{record['text'].replace(chr(10), ' ')}\n" for record in RECORDS)
FILES = {  # each with the number of record n
    "a.jsonl": (JSONL, lambda n: 2 * n - 1),
    "a.jsonl.gz": (gzip.compress(JSONL), lambda n: 2 * n - 1),
    "a.jsonl.bz2": (PACKINGS[".bz2"]("", JSONL), lambda n: 2 * n - 1),
    "a.csv": (CSV, lambda n: n + 1),
    "a.parquet": (as_parquet(), lambda n: n),
}


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("name", FILES)
def test_a_record_keeps_its_number_and_its_label(project, name):
    content, number_of = FILES[name]
    project.write(f"corpus/{name}", content)
    found = traced(project, {"corpus.shard_size": 500, "slices.by": "party"})
    assert project.tasks["tokenize"] > 2
    assert [(word, number, label) for word, _, number, label in found] == [
        (word, number_of(at), record["party"])
        for at, record in enumerate(RECORDS, 1)
        for word in record["text"].split()
    ]


@pytest.mark.parametrize("packing", ["", ".gz", ".zip"])
def test_every_format_keeps_its_numbers_and_labels(project, packing):
    files, expected = corpus_of_every_format(30)
    for name, content in files.items():
        project.write(f"corpus/{name}{packing}", PACKINGS[packing](name, content))
    found = traced(project, {"corpus.shard_size": 1500, "tokenize.tokenizer": "whitespace", "slices.by": "id"})
    assert {word: (source.unit, number, label) for word, source, number, label in found} == expected


def test_wrapped_prose_that_one_task_parses_keeps_its_lines(project):
    lines = [f"line{number} " + "the miller grinds wheat " * 2 + "and so on" for number in range(1, 100)]
    lines[9::10] = [f"line{number} ends. It does." for number in range(10, 100, 10)]
    project.write("corpus/a.txt", "\n".join(lines))
    found = traced(project, {"corpus.shard_size": 1500})
    assert project.tasks["tokenize"] > 3 and project.open().summary["documents"] == 10
    assert [pair for pair in numbered(found) if "line" in pair[0]] == [(f"line{at}", at) for at in range(1, 100)]


@pytest.mark.parametrize("shard_size", [300, 10**6])
def test_each_file_and_member_starts_anew(project, shard_size):
    members = {f"m{at}.txt": "\n" * at + f"m{at} " * 20 for at in range(20)}
    project.write("corpus/a.zip", zipped({"empty.txt": "", "r.jsonl": '\n{"text": "r"}'} | members))
    project.write("corpus/b.txt", "b")
    project.write("corpus/c.txt", "\n\n")
    found = traced(project, {"corpus.shard_size": shard_size})
    expected = {(f"m{at}", f"corpus/a.zip/m{at}.txt", at + 1) for at in range(20)}
    expected |= {("r", "corpus/a.zip/r.jsonl", 2), ("b", "corpus/b.txt", 1)}
    assert {(word, source.name, number) for word, source, number, _ in found} == expected


@pytest.mark.parametrize("document", ["line", "file"])
def test_entities_and_control_characters_end_no_line_or_record(project, document):
    odd = "&#10; &#13; &#30; &#31; &NewLine; <p> \x1c \x1d \x1e \x1f \v \f \x85 \u2028"
    project.write("corpus/a.txt", f"a {odd} a\nb\n")
    project.write("corpus/b.jsonl", "\n".join(json.dumps({"text": text}) for text in (f"c {odd} c", "d")))
    found = traced(project, {"corpus.strip": ["html"], "corpus.document": document})
    assert numbered(found) == [("a", 1), ("a", 1), ("b", 2), ("c", 1), ("c", 1), ("d", 2)]


def test_a_corpus_that_grows_keeps_its_numbers(project):
    def write(name, lines):
        project.write(f"corpus/{name}.txt", "".join(f"{name}{line}\n" for line in range(1, lines + 1)))
        return {(f"{name}{line}", f"corpus/{name}.txt", line) for line in range(1, lines + 1)}

    kept = write("b", 400)
    write("c", 200)
    traced(project, {"corpus.shard_size": 500})
    expected = kept | write("a", 150) | write("c", 300)
    found = traced(project, {"corpus.shard_size": 700})
    assert sorted((word, source.name, number) for word, source, number, _ in found) == sorted(expected)


@pytest.mark.usefixtures("small_parts")
def test_a_phrase_is_from_where_it_starts(project):
    project.write("corpus/a.txt", "x new\nyork new york\ny\n" * 60)
    found = traced(project, {"corpus.document": "file", "phrases": ["new york"]}, "phrases")
    each = [("x", 1), ("new_york", 1), ("new_york", 2), ("y", 3)]
    assert numbered(found) == [(word, 3 * at + line) for at in range(60) for word, line in each]


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("limit", [("PART_PASSAGES", 50), ("PART_NAME_BYTES", 8000)])
def test_many_labels_or_passages_end_a_part(project, monkeypatch, limit):
    monkeypatch.setattr(parts, "PART_IDS", 10_000)
    monkeypatch.setattr(passages, *limit)
    project.write("corpus/a.jsonl", "".join(f'{{"text": "a", "at": {at}}}\n' for at in range(300)))
    found = traced(project, {"slices.by": "at", "slices.edges": [0, 300]})
    assert [(number, label) for _, _, number, label in found] == [(at + 1, str(at)) for at in range(300)]
    assert max(part.passages for part in stored_parts(project)[1]) < 80


def test_stored_origins_are_checked(project):
    project.write("corpus/a.txt", "a b\nc\n")
    traced(project, {})
    store, [part] = stored_parts(project)
    good = read_origins(store, part)
    wrong = {"stops": [3, 99], "source": [0, 1], "numbers": [0, 1]}
    wrong = {name: np.array(values) for name, values in wrong.items()}
    wrong["labels"] = {"party": FieldColumn(np.array([-1, 0]), [])}
    for name, values in wrong.items():
        bundle = BundleWriter(store, part.path)
        write_origins(bundle, part, replace(good, **{name: values}))
        bundle.close()
        with pytest.raises(InvalidFileError, match="passages that do not fit"):
            read_origins(store, part)
    save(bundle, f"{part.path}/names", np.frombuffer(b'{"sources": [3]}', np.uint8))
    bundle.close()
    with pytest.raises(InvalidFileError, match="no list of sources"):
        read_origins(store, part)
