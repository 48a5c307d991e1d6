"""Small files are read by a shorter route than large ones, which must give the same text, lines and errors."""

import os

import pytest

from reading import read_blocks, shards_of
from tallyvec import InputError
from tallyvec.corpus.containers.members import HEAD_BYTES
from tallyvec.corpus.formats.context import Notes


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (b"a b\nc", {}),
        ("é 가\n".encode(), {}),
        (b"a\r\nb\rc\r", {}),
        (b"a\x1eb\n", {}),
        (b"a\x1fb\n", {}),
        (b"\xef\xbb\xbfa b\n", {}),
        ("a b\n".encode("utf-16-le"), {"encoding": "utf-16-le"}),
        (b"a\nb\nc\n\xff\nd\n", {"on_bad_record": "skip"}),
        (b"a http://b.example c\n", {"strip": ["urls"]}),
    ],
)
def test_a_small_file_is_read_like_the_start_of_a_large_one(content, settings):
    def text(content):
        return b"".join(block.text for block in read_blocks("a.txt", content, **settings))

    padding = " " * HEAD_BYTES
    large = text(content + padding.encode(settings.get("encoding", "utf-8")))
    assert text(content) == large.replace(padding.encode(), b"")


def test_the_blocks_of_a_large_file_have_their_lines():
    *blocks, _end = read_blocks("a.txt", b"a b\n" * 20_000, block_bytes=30_000)
    assert [block.numbers for block in blocks] == [[1], [7501], [15_001]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.write_text("a b c"), "changed during the run"),
        (lambda path: os.utime(path, (1e9, 1e9)), "changed during the run"),
        (lambda path: path.unlink(), "was removed during the run"),
    ],
)
def test_a_small_file_that_changes_after_it_is_listed(project, change, message):
    project.write("corpus/a.txt", "a b")
    reader, [shard] = shards_of(project, 1000)
    change(project.folder / "corpus/a.txt")
    with pytest.raises(InputError, match=f"a.txt {message}"):
        list(reader.read(shard, Notes()))
