"""What the reading of a corpus knows of one format."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Faults

Read = Callable[[Iterable[bytes], CorpusConfig, Faults], Iterator[bytes]]
JoinLines = Callable[[Iterable[bytes]], Iterator[bytes]]


@dataclass(frozen=True)
class Format:
    """A format that is read from start to end.

    `read` takes the blocks of `utf8_blocks`, and yields the stream of `formats.text` a few whole documents at a time.
    """

    name: str
    read: Read
    suffixes: tuple[str, ...] = ()
    start: re.Pattern[str] | None = None  # matches the first characters of such a file, past any white space
    # Each match ends where a record starts. `read` must then give the same documents for a file cut at any of those
    # places as for the whole, however broken its records are. It is sought in a window, whose lines may end in CRLF.
    edge: re.Pattern[bytes] | None = None
    # From a file's first bytes, what `read` must see before any later stretch of it. It has no line end.
    preamble: Callable[[bytes], bytes] | None = None
    record_mark: bytes = b""  # without edges, it can still be cut before a compressed stream that starts with this
    is_raw: bool = False  # whether `read` is given the bytes as they are, and decodes them itself
    slowness: float = 1  # the time that Python takes over a byte, against JSON Lines
    is_plain: bool = False  # whether it is lines of text, and not records
    join_lines: JoinLines | None = None  # into paragraphs, once they are cleaned
    # From the field that slices go by, the edges to use in place of `edge`, where a record may inherit its label.
    labelled_edge: Callable[[str], re.Pattern[bytes]] | None = None
