"""These functions find where text can be cut, so that its pieces give the same tokens and documents as the whole."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from tallyvec.corpus.containers.seek_points import WINDOW
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.kernels.characters import cut_points

CutRule = Literal["words", "whitespace", "lines"]
MAX_TOKEN_BYTES = 10_000
SMALLEST_BLOCK = 1 << 17  # small files share a call of the kernels
_KEPT_END = WINDOW // 3  # bytes kept at each end of a giant token; over MAX_TOKEN_BYTES
_SPACE_SEARCH_BYTES = 1000  # ordinary text has a space this near its end
_CONTINUATION_BYTES = range(0x80, 0xC0)  # of UTF-8
LINE_END = re.compile(rb"\n|\r(?=[^\n])")


def first_boundary(window: bytes, rule: CutRule) -> int | None:
    """Return the first offset in plain text at which a shard can start: the start of a line, or else of a token."""
    if line_end := LINE_END.search(window):
        return line_end.end()
    if rule == "lines":
        return None
    cuts = cut_points(window, rule == "whitespace", before_token=True)
    return int(cuts[0]) if len(cuts) else None


def first_record(window: bytes, boundary: re.Pattern[bytes]) -> int | None:
    """Return the first offset at which a record starts. The window's first byte may be in the middle of a line."""
    found = boundary.search(window, 1)
    return found.end() if found else None


def sliced(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same bytes in blocks of at most `BLOCK_BYTES`."""
    for block in blocks:
        for start in range(0, len(block), BLOCK_BYTES):
            yield block[start : start + BLOCK_BYTES]


def gathered(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same bytes in blocks of at least `SMALLEST_BLOCK`, except for the last."""
    held = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size >= SMALLEST_BLOCK:
            yield b"".join(held)
            held = []
            size = 0
    if size:
        yield b"".join(held)


def between_tokens(blocks: Iterable[bytes], at_spaces_only: bool) -> Iterator[bytes]:
    """Cut text into blocks that end between tokens. A token far over the limit is shortened, but stays over it."""
    held = b""
    for block in sliced(gathered(blocks)):
        held += block
        if len(held) < SMALLEST_BLOCK:
            continue
        if cut := _last_cut(held, at_spaces_only):
            yield held[:cut]
            held = held[cut:]
        elif len(held) > WINDOW:
            head = held[: character_start(held, _KEPT_END)]
            tail = held[character_start(held, len(held) - _KEPT_END) :]
            held = head + tail
    if held:
        yield held


def _last_cut(text: bytes, at_spaces_only: bool) -> int:
    cut = max(text.rfind(space, -_SPACE_SEARCH_BYTES) for space in b" \n\x1e") + 1
    if cut or len(text) <= WINDOW:
        return cut
    for keep_case in (True, False):
        if len(cuts := cut_points(text, at_spaces_only, keep_case=keep_case)):
            return int(cuts[-1])
    return 0


def character_start(text: bytes, at: int) -> int:
    """Return the offset of the UTF-8 character that holds a byte."""
    while at and text[at] in _CONTINUATION_BYTES:
        at -= 1
    return at
