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
from tallyvec import InputError, TallyvecWarning
from tallyvec.corpus.containers.members import zstd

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


@pytest.mark.parametrize("shard_size", ["auto", 300])
@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_counts_as_a_clean_one(project, name, shard_size):
    project.write(name, ORDINARY[name])
    model = project.count({"corpus.paths": name, "corpus.shard_size": shard_size})
    assert counted(model) == oracle.counted(oracle.documents(TEXT))
    assert (model.summary["documents"], model.summary["skipped_records"]) == (len(DOCS), 0)
    assert (project.tasks["tokenize"] > 2) == (shard_size != "auto")


@pytest.mark.parametrize(
    ("encoding", "text", "suggested"),
    [
        ("cp949", TEXT, "cp949"),
        ("shift_jis", "私 は 車 に 乗って 家 に 帰ります\n" * 3, "cp932"),
        ("latin-1", "un café déjà été\n", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_suggested_never_guessed(project, encoding, text, suggested):
    project.write("corpus/diary.txt", b"fine\n" + text.encode(encoding))
    with pytest.raises(InputError, match=rf"diary.txt, line 2: .*corpus.encoding: {suggested}"):
        project.count()
    assert counted(project.count({"corpus.encoding": encoding})) == oracle.counted(oracle.documents("fine\n" + text))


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


@pytest.mark.parametrize("shard_size", ["auto", 9])
@pytest.mark.parametrize("name", BAD_RECORDS)
def test_a_bad_record_is_an_error_or_a_counted_skip(project, name, shard_size):
    content, message = BAD_RECORDS[name]
    project.write(f"corpus/{name}", content)
    project.settings |= {
        "corpus.max_record_size": "1KB",
        "corpus.shard_size": shard_size if len(content) < 99 else "auto",
    }
    with pytest.raises(InputError, match=f"{name}.*{message}.*on_bad_record: skip"):
        project.count()
    with pytest.warns(TallyvecWarning, match="Skipped 1 bad record"):
        model = project.count({"corpus.on_bad_record": "skip"})
    assert counted(model) == oracle.counted([["a", "b"], ["c", "d"]])
    assert model.summary["skipped_records"] == 1


REFUSED = {name: (content[:-9], "truncated") for name, content in ARCHIVES.items()} | {
    "image.txt": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
    "noise.txt": (bytes(range(256)) * 9, "binary"),
    "letter.docx": (zipped({"[Content_Types].xml": "<a/>"}), "office document"),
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
    "blank.txt": (" \n...\n", "gave no token"),
    "nothing.txt": ("", "gave no token"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_even_when_skipping(project, name):
    content, message = REFUSED[name]
    project.write(f"corpus/{name}", content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        project.count({"corpus.on_bad_record": "skip"})


def test_utf8_is_not_garbled_by_a_named_encoding(project):
    project.write("corpus/a.txt", "un café")
    with pytest.raises(InputError, match=r"a\.txt is UTF-8"):
        project.count({"corpus.encoding": "latin-1"})


def test_a_very_long_field_and_a_nested_one(project):
    project.write("corpus/a.csv", table(header=("id", "post.body"), docs=["a b " * 200_000]))
    project.write("corpus/a.jsonl", '{"post": {"body": "c"}}')
    assert project.count({"corpus.text_field": "post.body"}).word_counts.tolist() == [200_000, 200_000, 1]


def test_a_record_is_one_document_with_lines_of_its_own(project):
    project.write("corpus/a.jsonl", json.dumps({"text": "a\n\nb\r\n"}) + "\n" + json.dumps({"text": "c"}))
    model = project.count({"tokenize.line_end_token": "$", "corpus.document": "paragraph"})
    assert counted(model) == oracle.counted([["a", "$", "b", "$"], ["c", "$"]])


def test_each_file_counts_once_and_clutter_not_at_all(project):
    for name in ("a.txt", "deep/b.txt", ".DS_Store", "Thumbs.db", "~$lock.txt", ".git/config", "\udcff.txt"):
        project.write(f"corpus/{name}", "word")
    (project.folder / "corpus/link.txt").symlink_to("a.txt")
    (project.folder / "corpus/deep/loop").symlink_to("..")
    paths = ["corpus", "corpus/*.txt", "./corpus/deep/b.txt", (project.folder / "corpus/a.txt").as_uri()]
    assert project.count({"corpus.paths": paths}).word_counts.tolist() == [3]


@pytest.mark.parametrize(("paths", "output"), [(".", "out"), ("**/*", "out"), (".", ".")])
def test_the_output_and_the_config_are_not_corpus(project, paths, output):
    project.write("a.txt", "a b")
    project.write("stop.txt", "c")
    for _ in range(2):
        assert project.count({"corpus.paths": paths, "output": output, "vocab.stopwords": "stop.txt"}).words == [
            "a",
            "b",
        ]
    assert not project.computed


def test_many_small_files_are_packed(project):
    for number in range(3000):
        project.write(f"corpus/{number % 7}/{number}.txt", "a b")
    assert counted(project.count({"corpus.document": "file"}))[2] == {("a", "b"): 3000, ("b", "a"): 3000}
    assert project.tasks["tokenize"] == 1


def test_nothing_to_count_is_an_error(project):
    project.write("corpus/a.txt", "a b a")
    with pytest.raises(InputError, match=r"\*\.text matches no file"):
        project.count({"corpus.paths": ["corpus", "*.text"]})
    with pytest.raises(InputError, match="min_count: 3; the highest count is 2"):
        project.count({"vocab.min_count": 3})


def test_stop_words_are_normalised_as_the_corpus_is(project):
    project.write("corpus/a.txt", "The café don't stay <unk>\xa0km")
    project.write("stop.txt", "THE\r\ncafe\u0301 \r\n\r\ndon\u2019t".encode("utf-16"))
    assert project.count({"vocab.stopwords": "stop.txt"}).words == ["km", "stay", "unk"]
    assert project.count({"tokenize.tokenizer": "whitespace"}).words == ["<unk>", "café", "don't", "km", "stay", "the"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.csv", 'id,text\n"",' + "a," * 1_000_000, "delimiters and lines"),
        ("wide.jsonl", '{"text": "a", "b": [' + "[]," * 300_000 + "0]}", "500,000 values"),
    ],
    ids=["csv", "jsonl"],
)
def test_a_record_of_too_many_pieces_is_refused_unparsed(project, name, content, message):
    project.write(f"corpus/{name}", content)
    with pytest.raises(InputError, match=message):
        project.count()


def test_a_chained_url_reaches_into_an_archive(project):
    archive = project.write("a.zip", zipped({"a.txt": "a b", "b.md": "c"}))
    assert project.count({"corpus.paths": f"zip://*.txt::{archive}"}).words == ["a", "b"]
