"""Cutting a stream before its tags, for the formats whose records are elements."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LONGEST_MARK = 16  # bytes, with all that its pattern looks ahead at


class Piece(NamedTuple):
    """From one mark up to the next."""

    line: int
    mark: bytes  # empty for what stands before the first
    content: bytes | None  # starts with the mark; None where it is too long


def pieces(blocks: Iterable[bytes], marks: re.Pattern[bytes], longest: int) -> Iterator[Piece]:
    """The whole stream, whatever its blocks. A piece of over `longest` bytes is never held whole."""
    first_line = line = 1
    mark = b""
    parts: list[bytes] = []
    size = 0
    for next_mark, part in _parts(blocks, marks):
        if next_mark:
            piece = Piece(first_line, mark, b"".join(parts) if size <= longest else None)
            first_line, mark, parts, size = line, next_mark, [], 0
            yield piece
        line += part.count(b"\n")
        size += len(part)
        if size <= longest:
            parts.append(part)
    yield Piece(first_line, mark, b"".join(parts) if size <= longest else None)


def _parts(blocks: Iterable[bytes], marks: re.Pattern[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The blocks, cut before each mark. Each part comes after the mark that it starts with, if any."""
    held = b""
    for block in itertools.chain(filter(None, blocks), [b""]):
        window = held + block
        settled = max(0, len(window) - LONGEST_MARK) if block else len(window)  # the next block may finish a mark
        mark = b""
        start = 0
        for found in marks.finditer(window):
            if found.start() >= settled:
                break
            yield mark, window[start : found.start()]
            mark, start = found[0], found.start()
        yield mark, window[start:settled]
        held = window[settled:]
