"""A large file gives the same documents however it is packed and cut into shards."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from helpers import topic_corpus
from reading import documents_in_shards, read, shards_of, text_in_shards
from tallyvec import InputError
from tallyvec.corpus.containers.decompression import zstd

LINES = topic_corpus(lines=60).splitlines()
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
WIKI_HEAD = '<mediawiki><siteinfo><namespaces><namespace key="14">Luokka</namespace></namespaces></siteinfo>\n'
PAGE = "<page><title>T</title><ns>0</ns><revision><text>{} [[Luokka:Myllyt]]</text></revision></page>\n"
WET_RECORD = "WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: {}\r\n\r\n{}\r\n\r\n"


def sentence(line):
    return "".join(f"{number}\t{word}" + "\t_" * 8 + "\n" for number, word in enumerate(line.split(), 1)) + "\n"


FILES = {
    "a.jsonl": "".join(json.dumps({"text": line}) + "\r\n" for line in LINES),
    "a.xml": WIKI_HEAD + "".join(map(PAGE.format, LINES)) + "</mediawiki>\n",
    "wiki_00": "".join(f'<doc id="1" url="u" title="T">\n{line}\n</doc>\n' for line in LINES),
    "a.conllu": "".join(map(sentence, LINES)),
    "a.wet": "".join(WET_RECORD.format(len(line), line) for line in LINES),
    "a.json": json.dumps([{"text": line} for line in LINES], indent=1),
    "a.csv": "id,text\n" + "".join(f"1,{line}\n" for line in LINES),
}


def in_streams(content, suffix, size):
    content = content.encode() if isinstance(content, str) else content
    return b"".join(PACKERS[suffix](content[at : at + size]) for at in range(0, len(content), size))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("suffix", "stream_bytes", "shard_bytes"),
    [(None, 0, 211), ("gz", 70, 500), ("gz", 10**6, 233), ("bz2", 1500, 700), ("xz", 1500, 2999), ("zst", 333, 401)],
)
def test_any_format_in_any_streams_gives_its_documents(project, name, suffix, stream_bytes, shard_bytes):
    content = in_streams(FILES[name], suffix, stream_bytes) if suffix else FILES[name]
    project.write(f"corpus/{name}.{suffix}" if suffix else f"corpus/{name}", content)
    assert documents_in_shards(project, shard_bytes) == LINES


@pytest.mark.parametrize("suffix", PACKERS)
def test_several_streams_are_shared_and_one_is_not(project, suffix):
    project.write(f"corpus/a.xml.{suffix}", in_streams(FILES["a.xml"], suffix, 500))
    assert {shard.kind for shard in shards_of(project, 2000)[1]} == {"span"}
    assert sum(map(bool, text_in_shards(project, 2000))) >= 4
    project.write(f"corpus/a.xml.{suffix}", in_streams(FILES["a.xml"], suffix, 10**6))
    assert [shard.kind for shard in shards_of(project, 500)[1]] == ["stream"]


def test_common_crawl_is_shared_at_its_members_and_never_inside_a_record(project):
    quoting = f"before\r\n\r\n{WET_RECORD.format(5, 'inner')}after"
    bodies = [*LINES[:20], quoting] * 3
    records = (WET_RECORD.format(len(body), body).encode() for body in bodies)
    project.write("corpus/a.warc.wet.gz", b"".join(map(gzip.compress, records)))
    assert {shard.kind for shard in shards_of(project, 100)[1]} == {"span"}
    assert documents_in_shards(project, 100) == [" ".join(body.split()) for body in bodies]


@pytest.mark.skipif(not shutil.which("xz"), reason="Python cannot write several blocks")
def test_the_blocks_of_one_xz_stream_are_shared(project):
    blocks = subprocess.check_output(["xz", "--block-size=400"], input=FILES["a.jsonl"].encode())
    project.write("corpus/a.jsonl.xz", blocks + bytes(8) + blocks)
    assert {shard.kind for shard in shards_of(project, 900)[1]} == {"span"}
    assert documents_in_shards(project, 900) == LINES * 2


def test_a_zips_members_are_shared_and_a_large_one_is_a_stream(project):
    with zipfile.ZipFile(project.write("corpus/a.zip", b""), "w") as archive:
        archive.writestr("folder/", "")
        for number, line in enumerate(LINES):
            archive.writestr(f"{number}.html", f"<p>{line}</p>")
        archive.writestr("large.jsonl", FILES["a.jsonl"])
    kinds = [shard.kind for shard in shards_of(project, 500)[1]]
    assert kinds.count("entries") > 3 and kinds[-1] == "stream"
    assert documents_in_shards(project, 500) == LINES * 2


def test_a_tar_of_small_and_large_files_in_any_encoding(project):
    files = {"a.html": b"<p>first</p>", "b.xml": FILES["a.xml"].encode("utf-16"), "c.csv": FILES["a.csv"].encode()}
    with tarfile.open(project.write("corpus/a.tar.gz", b""), "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert documents_in_shards(project, 300) == ["first", *LINES, *LINES]


@pytest.mark.parametrize("suffix", PACKERS)
def test_no_flipped_byte_in_a_shared_file_goes_unseen(project, suffix):
    content = in_streams("\n".join(LINES[:12]), suffix, 150)
    project.settings |= {"corpus.encoding": "utf-8", "corpus.format": "text"}
    expected = read("a", "\n".join(LINES[:12]))
    refused = 0
    for at in range(0, len(content), 11):
        project.write(f"corpus/a.{suffix}", content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            assert documents_in_shards(project, 400) == expected
        except InputError as error:
            assert f"a.{suffix}" in str(error)
            refused += 1
    assert refused > len(content) / 22


@pytest.mark.parametrize("stream_bytes", [200, 10**6])
def test_a_bad_record_has_its_line_in_the_whole_file(project, stream_bytes):
    project.write("corpus/a.jsonl.gz", in_streams(FILES["a.jsonl"] + "broken\n" + FILES["a.jsonl"], "gz", stream_bytes))
    with pytest.raises(InputError, match=r"a\.jsonl\.gz, line 61:"):
        documents_in_shards(project, 300)
