"""Numbered batches of a text file's lines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from tallyvec.corpus.decoding import line_batches
from tallyvec.errors import InputError

_LONGEST_LINE = 1 << 20  # bytes
_BLOCK_BYTES = 1 << 17  # a short line takes ten times its size as a Python object
_QUOTED_CHARACTERS = 60


class Lines(NamedTuple):
    first: int  # the number of the first line, from 1
    texts: list[bytes]


def numbered_batches(name: str, blocks: Iterable[bytes]) -> Iterator[Lines]:
    pieces = (block[at : at + _BLOCK_BYTES] for block in blocks for at in range(0, len(block), _BLOCK_BYTES))
    first = 1
    for texts in line_batches(pieces, _LONGEST_LINE):
        if None in texts:
            raise InputError(
                f"{name}, line {first + texts.index(None):,}: it is over {_LONGEST_LINE:,} bytes long. "
                "Check that this is the right file, or split the line."
            )
        yield Lines(first, cast(list[bytes], texts))
        first += len(texts)


def quoted(text: bytes) -> str:
    return repr(text.decode(errors="replace")[:_QUOTED_CHARACTERS])
