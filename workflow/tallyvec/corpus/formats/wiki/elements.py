"""These functions split a stream before certain tags, for the formats whose records are elements."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LONGEST_TAG = 16  # bytes that a pattern for tags may match or look ahead at


class Segment(NamedTuple):
    """A segment holds the bytes from one tag up to the next."""

    line: int
    tag: bytes  # what the pattern matched; empty for the bytes before the first tag
    content: bytes | None  # starts with the tag; None if it is too long


def segments(blocks: Iterable[bytes], tags: re.Pattern[bytes], longest: int) -> Iterator[Segment]:
    """Split a stream before each tag, wherever its blocks end. A segment of over `longest` bytes is never held."""
    first_line = line = 1
    tag = b""
    parts: list[bytes] = []
    size = 0
    for next_tag, part in _split_blocks(blocks, tags):
        if next_tag:
            segment = Segment(first_line, tag, b"".join(parts) if size <= longest else None)
            first_line, tag, parts, size = line, next_tag, [], 0
            yield segment
        line += part.count(b"\n")
        size += len(part)
        if size <= longest:
            parts.append(part)
    yield Segment(first_line, tag, b"".join(parts) if size <= longest else None)


def _split_blocks(blocks: Iterable[bytes], tags: re.Pattern[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Split each block before its tags. Yield the tag that a part starts with, if any, and the part."""
    held = b""
    for block in itertools.chain(filter(None, blocks), [b""]):
        window = held + block
        settled = max(0, len(window) - _LONGEST_TAG) if block else len(window)  # the next block may finish a tag
        tag = b""
        start = 0
        for found in tags.finditer(window):
            if found.start() >= settled:
                break
            yield tag, window[start : found.start()]
            tag, start = found[0], found.start()
        yield tag, window[start:settled]
        held = window[settled:]
