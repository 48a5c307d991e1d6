"""Damage to a container is an error, never other counts; and what a failed download left is called by its name."""

import bz2
import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile

import pytest

from tallyvec import InputError
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Stream, members, zstd
from tallyvec.corpus.formats.bad_records import Faults, Skips
from tallyvec.corpus.reading.parsing import Parser
from tallyvec.corpus.word_files import read_lines

TEXTS = [b"one two three\n" * 3, b"four five\n" * 2, b"six\n"]
FILES = {"a.txt": TEXTS[0], "d/b.txt": TEXTS[1], ".hidden": b"no", "cc": TEXTS[2]}
COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
# The most lenient reading: any bytes decode, and bad records are skipped.
PARSER = Parser(CorpusConfig(paths="a", encoding="latin-1", on_bad_record="skip"), "words", 1 << 30)


def read(name, content):
    streams = members(Stream(name, io.BytesIO(content)))
    return b"".join(block for stream in streams for block in PARSER.file(stream, Faults(stream.name, Skips())))


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        end = archive.offset + 2 * tarfile.BLOCKSIZE
    return out.getvalue()[:end]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return out.getvalue()


# A container's pieces. One that is cut between two of them is whole, and nothing can tell.
CONTAINERS = {f"a.{suffix}": list(map(compress, TEXTS)) for suffix, compress in COMPRESSORS.items()} | {
    "a.tar": [tarred(FILES)],
    "a.tar.gz": [COMPRESSORS["gz"](tarred(FILES))],
    "a.tar.bz2": [bz2.compress(tarred(FILES)[:1024]) + bz2.compress(tarred(FILES)[1024:])],
    "a.zip": [zipped(FILES)],
    "stored.zip": [zipped(FILES, zipfile.ZIP_STORED)],
    "nested.zip": [zipped({"a.txt": TEXTS[0], "b.zip": zipped({"b": TEXTS[1] + TEXTS[2]})}, zipfile.ZIP_STORED)],
}


def is_misread(name, content):
    try:
        return read(name, content) != b"".join(TEXTS)
    except InputError as error:
        return name not in str(error)


def changed(content, at, mask):
    return content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_no_changed_byte_gives_other_text(name):
    content = b"".join(CONTAINERS[name])
    assert read(name, content) == b"".join(TEXTS)
    # Each bit, all bits, and to zero. A tar's headers have checksums and its contents none.
    places = set(range(len(content)))
    if name == "a.tar":
        for text in TEXTS:
            places -= set(range(content.index(text), content.index(text) + len(text)))
    masks = [1, 0xFF] if name == "a.tar" else [1, 2, 4, 8, 16, 32, 64, 128, 0xFF]
    changes = [(at, mask) for at in places for mask in {*masks, content[at]} - {0}]
    assert [change for change in changes if is_misread(name, changed(content, *change))] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_no_cut_gives_other_text(name):
    pieces = CONTAINERS[name]
    content = b"".join(pieces)
    between = {len(b"".join(pieces[:count])) for count in range(1, len(pieces))}
    assert [at for at in range(len(content)) if at not in between and is_misread(name, content[:at])] == []


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_damaged_signature_is_seen_under_any_name(name):
    content = b"".join(CONTAINERS[name])
    start = content.index(b"ustar") if name == "a.tar" else 0
    for at in range(start, start + 3):
        with pytest.raises(InputError, match="download is a truncated or damaged archive"):
            read("download", changed(content, at, 0x40))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("joined.tar", tarred(FILES) * 2),
        ("joined.zip", zipped(FILES) * 2),
        ("hole.tar", tarred(FILES)[:1024] + bytes(1024) + tarred(FILES)[2048:]),
        ("first.tar", bytes(512) + tarred({"a": TEXTS[0] * 2000})[512:]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_members_out_of_reach_are_an_error(name, content):
    with pytest.raises(InputError, match=f"{name} is a truncated or damaged archive"):
        read(name, content)


@pytest.mark.parametrize("padding", [4, 70_000])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_padding_and_empty_streams_are_read_through(suffix, padding):
    content = b"".join(COMPRESSORS[suffix](text) + bytes(padding) for text in [b"", *TEXTS, b""])
    assert read(f"a.{suffix}", content) == b"".join(TEXTS)


@pytest.mark.parametrize("suffix", ["bz2", "xz", "zst"])
def test_decompression_holds_little_at_a_time(suffix):
    compress = {"xz": lambda data: lzma.compress(data, preset=0)}.get(suffix, COMPRESSORS[suffix])
    content = compress(bytes(8_000_000)) * 2
    tracemalloc.start()
    try:
        size = 0
        for stream in members(Stream("a", io.BytesIO(content))):
            while block := stream.read(100_000):
                size += len(block)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == 16_000_000
    assert peak < 6_000_000


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n".encode()
HTML = b"\n<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Who are you?</body></html>"
NGINX = b"<html>\r\n<head><title>403 Forbidden</title></head>\r\n<body>nginx</body></html>"
PLACEHOLDERS = {
    "pointer": (POINTER, "Git LFS pointer.*git lfs pull"),
    "login": (HTML, "web page.*error page"),
    "nginx": (NGINX, "error page.*403 Forbidden"),
    "s3": (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "error page.*AccessDenied"),
    "json": (b'{"error": {"code": 401, "message": "No token"}}', "error page.*No token"),
    "status": (b"404: Not Found", "error page.*404: Not Found"),
    "phrase": (b"Entry not found\n", "error page.*Entry not found"),
}


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.zst", "a.tar", "a.tgz", "a.ZIP", "a.parquet"])
@pytest.mark.parametrize("kind", PLACEHOLDERS)
def test_a_placeholder_is_called_what_it_is(kind, name):
    content, message = PLACEHOLDERS[kind]
    with pytest.raises(InputError, match=f"{name} is .*{message}"):
        read(name, content)
    with pytest.raises(InputError, match=f"all.tar/{name} is .*{message}"):
        read("all.tar", tarred({name: content}))


@pytest.mark.parametrize("kind", PLACEHOLDERS)
def test_a_placeholder_is_no_word_list(project, kind):
    content, message = PLACEHOLDERS[kind]
    with pytest.raises(InputError, match=f"stop.txt is .*{message}"):
        read_lines(str(project.write("stop.txt", content)), "vocab.stopwords")


@pytest.mark.parametrize("shard_size", ["auto", 20])
def test_a_pointer_stops_a_run_under_any_name(project, shard_size):
    project.write("corpus/big.txt", POINTER)
    with pytest.raises(InputError, match=r"big\.txt is a Git LFS pointer"):
        project.count({"corpus.shard_size": shard_size})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.gz", b"just text\n"),
        ("plain.tar", b"just text\n"),
        ("log.gz", b"404 Not Found\n200 OK\n"),
        ("about-lfs.txt", POINTER + b"is what a pointer looks like\n"),
        ("units.txt", b"(\xb5/L) of blood\n"),
        ("zip", b""),
    ],
)
def test_text_that_only_resembles_these_is_read(name, text):
    expected = text.decode("latin-1").encode()
    assert read(name, text) == expected
    assert read(name, gzip.compress(text)) == expected


def test_a_page_under_a_name_for_text_or_pages_is_read_as_one():
    assert b"nginx" in read("page.txt", NGINX)
    assert read("page.html.gz", HTML) == read("page.html", HTML)


def test_a_compressed_file_may_hold_a_web_page_or_nothing():
    assert read("a.gz", gzip.compress(HTML)) == read("a.html", HTML)
    assert read("a.gz", gzip.compress(b"")) == b""


def test_a_table_is_not_dropped_for_its_blank_top():
    assert read("a.csv", b"\n" * 99) == b""
    with pytest.raises(InputError, match=r"a\.csv.*no field is named"):
        read("a.csv", b"\n" * 99 + b"text\na b\n")
