"""A file as people really save it gives the same text as a clean one, or a clear error."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import tarfile
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oracle
from helpers import counted, topic_corpus
from reading import documents_in_shards, read, text_in_shards
from tallyvec import InputError, TallyvecWarning
from tallyvec.corpus.containers.decompression import zstd
from tallyvec.corpus.formats.context import Notes

DOCS = [
    '나는 차를 타고, 집에 "간다" today',
    "salt; and pepper\tand oil",
    "너는 배를 타고 바다를 건너 온다",
    *topic_corpus(lines=40).splitlines(),
]
TEXT = "\n".join(DOCS) + "\n"
JSONL = "".join(json.dumps({"id": n, "text": doc}, ensure_ascii=n % 2 == 0) + "\n" for n, doc in enumerate(DOCS))


def table(delimiter=",", header=("id", "text"), docs=DOCS):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([header, *([n, doc][-len(header) :] for n, doc in enumerate(docs))])
    return out.getvalue()


def parquet(values=DOCS, name="text", kind=None, **options):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(values)), name: pa.array(values, kind)}), out, **options)
    return out.getvalue()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(content):
    out, entry = io.BytesIO(), tarfile.TarInfo("a.txt")
    entry.size = len(content)
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


ARCHIVES = {
    "a.txt.gz": gzip.compress(TEXT[:50].encode()) + gzip.compress(TEXT[50:].encode()),
    "a.txt.bz2": bz2.compress(TEXT.encode()),
    "xz-by-its-bytes.txt": lzma.compress(TEXT.encode()),
    "a.jsonl.zst": zstd.compress(JSONL.encode()),
    "a.zip": zipped({"text8": "\n".join(DOCS[:2]), "b.csv": table(docs=DOCS[2:]), "__MACOSX/._text8": b"\0\5\x16"}),
    "a.tar.gz": tarred(TEXT.encode()),
    "a.parquet": parquet(row_group_size=3),
}
ORDINARY = ARCHIVES | {
    "no final newline [1]*.txt": TEXT[:-1],
    "-crlf 글.txt": TEXT.replace("\n", "\r\n"),
    "cr.txt": TEXT.replace("\n", "\r"),
    "not-really.gz": TEXT,
    "decomposed.txt": unicodedata.normalize("NFD", TEXT),
    "bom.txt": TEXT.encode("utf-8-sig"),
    "utf16.txt": TEXT.encode("utf-16"),
    "utf16be.txt": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf32.txt": TEXT.encode("utf-32"),
    "a.jsonl": JSONL,
    "untidy.NDJSON": "\ufeff"
    + JSONL.replace('"text"', '"Text"').replace("\n", "\r\n\r\n")
    + '{"text": null, "n": NaN}',
    "separators.jsonl": JSONL.replace("salt; ", "salt\u2028\\n\\u001e\\ud800"),
    "utf16.jsonl": JSONL.encode("utf-16"),
    "a.csv": table(),
    "excel.csv": "\ufeffsep=;\r\nMy export;\r\n;\r\n" + table(";", ("Id", " Text ")) + ";\r\n\r\n",
    "lines.csv": table(docs=[doc.replace(" ", "\r\n", 1) for doc in DOCS]),
    "one-column.csv": "text\n" + TEXT,
    "joined.csv": table(docs=DOCS[:2]) + table(docs=DOCS[2:]),
    "quoted.tsv": table("\t").encode("utf-16"),
    "unquoted.tsv": "id\ttext\n"
    + "".join(f'1\t"{doc.replace(chr(9), " ")}\n' for doc in DOCS[:1])
    + table("\t", docs=DOCS[1:])[9:],
    "one-group.pq": parquet([*DOCS, None], "Text", pa.large_string()),
    "dictionary.parquet": parquet(kind=pa.dictionary(pa.int32(), pa.string())),
    "bytes.parquet.gz": gzip.compress(parquet([doc.encode() for doc in DOCS])),
}


def test_ordinary_files_count_as_clean_ones(project):
    for number, (name, content) in enumerate(ORDINARY.items()):
        project.write(f"corpus/{number}-{name}", content)
    model = project.count()
    assert counted(model) == oracle.counted(oracle.documents(TEXT * len(ORDINARY)))
    assert (model.summary["documents"], model.summary["skipped_records"]) == (len(DOCS) * len(ORDINARY), 0)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_gives_its_documents_in_small_shards(project, name):
    project.write(name, ORDINARY[name])
    project.settings["corpus.paths"] = name
    shards = text_in_shards(project, 300)
    lines = b"".join(shards).replace(b"\x1e", b"\n").replace(b"\x1f", b" ").decode()
    assert len(shards) > 2
    assert list(filter(None, oracle.documents(lines))) == list(filter(None, oracle.documents(TEXT)))


BAD_RECORDS = {
    "broken.jsonl": ('{"text": "a b"}\n\n{"text": "x\n{"text": "c d"}', "line 3: not valid JSON"),
    "field.jsonl": ('{"text": "a b"}\n{"body": "x"}\n{"text": "c d"}', "line 2.*corpus.text_field.*'body'"),
    "number.jsonl": ('{"text": "a b"}\n{"text": 5}\n{"text": "c d"}', "line 2.*not a string"),
    "deep.jsonl": (
        '{"text": "a b"}\n{"text": "x", "y": ' + "[" * 300 + "]" * 300 + '}\n{"text": "c d"}',
        "nested over 200",
    ),
    "large.jsonl": ('{"text": "a b"}\n{"text": "' + "x " * 900 + '"}\n{"text": "c d"}', "corpus.max_record_size"),
    "bytes.jsonl": (b'{"text": "a b"}\n{"text": "\xff"}\n{"text": "c d"}', "line 2.*not valid UTF-8"),
    "bytes.txt": (b"a b\r\nx \xff y\r\nc d", "line 2.*not valid UTF-8"),
    "ragged.csv": ("id,text\n1,a b\n2,x, y\n3,c d\n", "line 3: the row has 3 fields"),
    "quote.csv": ('id,text\n1,a b\n2,"x\n3,c d\n', "line 3: a quote is not closed"),
    "large.csv": ("id,text\n1,a b\n2," + "x " * 900 + "\n3,c d\n", "line 3.*corpus.max_record_size"),
    "large.parquet": (parquet(["a b", "x " * 900, "c d"]), "row 2.*corpus.max_record_size"),
}


@pytest.mark.parametrize("name", BAD_RECORDS)
def test_a_bad_record_is_an_error_or_a_counted_skip(project, name):
    content, message = BAD_RECORDS[name]
    project.write(f"corpus/{name}", content)
    for shard_size in (10**6, 9) if len(content) < 99 else (10**6,):
        project.settings |= {"corpus.max_record_size": "1KB", "corpus.on_bad_record": "error"}
        with pytest.raises(InputError, match=f"{name}.*{message}.*on_bad_record: skip"):
            documents_in_shards(project, shard_size)
        project.settings["corpus.on_bad_record"] = "skip"
        notes = Notes()
        assert " ".join(documents_in_shards(project, shard_size, notes)) == "a b c d"
        assert notes.skips.count == 1


def test_a_run_counts_the_rest_and_warns_of_what_it_skipped(project):
    for name, (content, _) in BAD_RECORDS.items():
        project.write(f"corpus/{name}", content)
    with pytest.warns(TallyvecWarning, match=f"Skipped {len(BAD_RECORDS)} bad record"):
        model = project.count({"corpus.max_record_size": "1KB", "corpus.on_bad_record": "skip"})
    assert counted(model) == oracle.counted([["a", "b"], ["c", "d"]] * len(BAD_RECORDS))
    assert model.summary["skipped_records"] == len(BAD_RECORDS)


REFUSED = {name: (content[:-9], "truncated") for name, content in ARCHIVES.items()} | {
    "image.txt": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
    "noise.txt": (bytes(range(256)) * 9, "binary"),
    "slides.pptx": (zipped({"[Content_Types].xml": "<a/>"}), "office document"),
    "no-mark.txt": (b"h\0e\0l\0l\0o\0 \0y\0o\0u\0", "corpus.encoding: utf-16-le"),
    "korean.txt": ("나는 차를 타고 간다\n".encode("cp949") * 9, "corpus.encoding: cp949"),
    "mail.txt": ("日本語".encode("iso2022_jp"), "corpus.encoding: iso2022_jp"),
    "records.txt": (JSONL, "corpus.format: jsonl"),
    "rows.txt": (table(), "corpus.format: csv"),
    "column.csv": (table(header=("id", "body")), "corpus.text_field.*'body'"),
    "cell.csv": ("id,body\n1,a b\n2,text\n3,c d\n", "line 3.*corpus.text_field"),
    "array.json": ('[{"body": "a b"}, {"body": "c"}]', "corpus.text_field.*'body'"),
    "twice.csv": (table(header=("Text", "TEXT")), "2 fields are named"),
    "stray.tsv": ('id\ttext\n1\t"a\n2\tb"\n', "corpus.quotes: false"),
    "column.parquet": (parquet(name="body"), "corpus.text_field.*'body'"),
    "numbers.parquet": (parquet([1, 2]), "not text"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_even_when_skipping(project, name):
    content, message = REFUSED[name]
    project.write(f"corpus/{name}", content)
    project.settings["corpus.on_bad_record"] = "skip"
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        documents_in_shards(project, 10**6)


@pytest.mark.parametrize("content", ["", " \n...\n"])
def test_a_corpus_without_a_token_is_an_error(project, content):
    project.write("corpus/a.txt", content)
    with pytest.raises(InputError, match=r"a\.txt gave no token"):
        project.count()


def test_a_very_long_field_and_a_nested_one():
    text = "a b " * 200_000
    assert read("a.csv", table(header=("id", "post.body"), docs=[text]), text_field="post.body") == [text.strip()]
    assert read("a.jsonl", '{"post": {"body": "c"}}', text_field="post.body") == ["c"]


def test_a_record_is_one_document_with_lines_of_its_own(project):
    project.write("corpus/a.jsonl", json.dumps({"text": "a\n\nb\r\n"}) + "\n" + json.dumps({"text": "c"}))
    model = project.count({"tokenize.line_end_token": "$", "corpus.document": "paragraph"})
    assert counted(model) == oracle.counted([["a", "$", "b", "$"], ["c", "$"]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.csv", 'id,text\n"",' + "a," * 1_000_000, "delimiters and lines"),
        ("wide.jsonl", '{"text": "a", "b": [' + "[]," * 300_000 + "0]}", "500,000 values"),
    ],
    ids=["csv", "jsonl"],
)
def test_a_record_of_too_many_pieces_is_refused_unparsed(name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)
