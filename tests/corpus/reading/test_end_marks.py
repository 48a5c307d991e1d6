"""A file whose format has an end mark must have it, however the file is packed and shared among tasks."""

import bz2
import gzip
import struct
import zlib

import pytest

from helpers import topic_corpus
from reading import documents_in_shards
from tallyvec import InputError

LINES = topic_corpus(lines=60).splitlines(keepends=True)
HEADER = '<mediawiki version="0.11">\n<siteinfo><sitename>Mills</sitename></siteinfo>\n'
PAGES = [f"<page><title>T</title><ns>0</ns><revision><text>{line}</text></revision></page>\n" for line in LINES]
END = "</mediawiki>\n"
PACKINGS = {
    "wiki.xml": b"".join,
    "wiki.xml.gz": lambda parts: gzip.compress(b"".join(parts)),
    "wiki.xml.bz2": lambda parts: b"".join(map(bz2.compress, parts)),
}


def write_dump(project, name, parts):
    project.write(f"corpus/{name}", PACKINGS[name]([part.encode() for part in parts]))


@pytest.mark.parametrize("shard_size", [10**6, 1500])
@pytest.mark.parametrize("name", PACKINGS)
def test_a_dump_that_is_cut_between_pages_is_refused(project, name, shard_size):
    project.settings |= {"corpus.on_bad_record": "skip"}
    write_dump(project, name, [HEADER, *PAGES])
    with pytest.raises(InputError, match=rf"{name} is cut short.*</mediawiki>"):
        documents_in_shards(project, shard_size)
    write_dump(project, name, [HEADER, *PAGES, END])
    assert len(documents_in_shards(project, shard_size)) == len(PAGES)


@pytest.mark.parametrize("shard_size", [10**6, 1500])
def test_a_cut_dump_is_seen_before_another_that_was_joined_on(project, shard_size):
    write_dump(project, "wiki.xml", [HEADER, *PAGES, HEADER, *PAGES, END])
    with pytest.raises(InputError, match=r"wiki\.xml, line 123: another dump starts"):
        documents_in_shards(project, shard_size)


def test_pages_without_a_header_need_no_end(project):
    write_dump(project, "wiki.xml", PAGES)
    assert project.run({"corpus.format": "mediawiki"}, until="vocab").summary["documents"] == len(PAGES)


def bgzf_member(data):
    packed = zlib.compress(data, wbits=-15)
    header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(packed) + 25)
    return header + packed + struct.pack("<II", zlib.crc32(data), len(data))


@pytest.mark.parametrize("shard_size", [10**6, 1500])
def test_bgzf_that_is_cut_between_members_is_refused(project, shard_size):
    members = b"".join(bgzf_member(line.encode()) for line in LINES)
    whole = members + bgzf_member(b"")
    for cut in (members, whole + members):
        project.write("corpus/a.txt.gz", cut)
        with pytest.raises(InputError, match=r"a\.txt\.gz is a truncated.*BGZF"):
            documents_in_shards(project, shard_size)
    project.write("corpus/a.txt.gz", 2 * whole + gzip.compress(b"one more\n"))
    assert documents_in_shards(project, shard_size) == [" ".join("".join([*LINES, *LINES, "one more"]).split())]
