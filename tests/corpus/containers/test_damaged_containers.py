"""A damaged compressed file or archive gives an error that names it, and never other text."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile

import pytest

from archives import tarred, unpacked, zipped
from tallyvec import InputError
from tallyvec.corpus.containers.decompression import zstd
from tallyvec.corpus.containers.members import Stream, members

TEXTS = [b"one two three\n" * 3, b"four five\n" * 2, b"six\n"]
FILES = [("a.txt", TEXTS[0]), ("d/b.txt", TEXTS[1]), (".hidden", b"no"), ("cc", TEXTS[2])]
COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}


def read(name, content):
    return b"".join(text for _, text in unpacked(name, content))


# Each container as a list of its streams. A cut between two of them cannot be detected.
CONTAINERS = {f"a.{suffix}": list(map(compress, TEXTS)) for suffix, compress in COMPRESSORS.items()} | {
    "a.tar": [tarred(FILES)],
    "a.tar.gz": [COMPRESSORS["gz"](tarred(FILES))],
    "a.tar.bz2": [bz2.compress(tarred(FILES)[:1024]) + bz2.compress(tarred(FILES)[1024:])],
    "a.zip": [zipped(FILES, zipfile.ZIP_DEFLATED)],
    "stored.zip": [zipped(FILES)],
    "nested.zip": [zipped([("a.txt", TEXTS[0]), ("b.zip", zipped([("b", TEXTS[1] + TEXTS[2])]))])],
}


def is_misread(name, content):
    try:
        return read(name, content) != b"".join(TEXTS)
    except InputError as error:
        return name not in str(error)


def offsets(content):
    """Return every offset, except that long runs of zeros, such as a tar's padding, are sampled."""
    return {at for at in range(len(content)) if at % 16 == 0 or any(content[max(0, at - 4) : at + 4])}


def changed(content, at, mask):
    return content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_no_changed_byte_gives_other_text(name):
    content = b"".join(CONTAINERS[name])
    assert read(name, content) == b"".join(TEXTS)
    places = offsets(content)
    if name == "a.tar":  # its headers have checksums, and its contents none
        for text in TEXTS:
            places -= set(range(content.index(text), content.index(text) + len(text)))
    # Zero, all bits and each bit. Where that is slow, each byte gets one of the bits, and a zip's flags get all.
    flags = {at + 8 for at in places if content.startswith(b"PK\1\2", at)}
    bits = [1 << bit for bit in range(8)]
    is_slow = "zip" in name or "tar" in name
    masks = {at: {0xFF, content[at], *([bits[at % 8]] if is_slow and at not in flags else bits)} for at in places}
    changes = [(at, mask) for at in places for mask in masks[at] - {0}]
    assert [change for change in changes if is_misread(name, changed(content, *change))] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_no_cut_gives_other_text(name):
    pieces = CONTAINERS[name]
    content = b"".join(pieces)
    between = {len(b"".join(pieces[:count])) for count in range(1, len(pieces))}
    assert [at for at in offsets(content) - between if is_misread(name, content[:at])] == []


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
        ("first.tar", bytes(512) + tarred([("a", TEXTS[0] * 2000)])[512:]),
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
    content = compress(bytes(4_000_000)) * 2
    tracemalloc.start()
    try:
        size = 0
        for stream in members(Stream("a", io.BytesIO(content))):
            while block := stream.read(100_000):
                size += len(block)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == 8_000_000
    assert peak < 3_000_000
