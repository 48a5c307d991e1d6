"""Cutting text into shards and blocks as a run does, and tokenizing those."""

import io
from functools import partial
from unittest import mock

from tallyvec.corpus import cut_points
from tallyvec.corpus.containers.seek_points import seek_points_of
from tallyvec.corpus.reading.byte_ranges import ByteRange
from tallyvec.corpus.tokenizers.text_checks import TextSigns


def shards_of(data, size, tokenizer):
    """Return the non-empty shards of a plain file with these bytes."""
    plain = seek_points_of(io.BytesIO(data), "a", len(data), None, 0)
    first_cut = partial(cut_points.first_boundary, rule=tokenizer.cut_rule)
    spans = (ByteRange(plain, len(data), size, index, first_cut) for index in range(len(data) // size + 1))
    return [shard for span in spans if (shard := b"".join(span.contents()))]


def tokenized(streams, tokenizer):
    """Return each document's tokens. A stream is the blocks of one shard, which are tokenized one by one."""
    with mock.patch.object(cut_points, "SMALLEST_BLOCK", 0):
        lines = b"".join(bytes(block) for blocks in streams for block in tokenizer.tokens(blocks, TextSigns()))
    return [document.split() for document in lines.decode().split("\n\n") if document.split()]


def blocks_of(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]
