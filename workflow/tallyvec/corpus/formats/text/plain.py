"""Plain text, and the stream that every format is read into: valid UTF-8 with marks for the ends of documents."""

import re
from collections.abc import Iterable, Iterator

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import EncodingRemedy, first_invalid
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.places import occurrences
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

_RECORD_MARKS = bytes.maketrans(b"\r\n" + RECORD_LINE_END, 2 * RECORD_LINE_END + b" ")
_END = DOCUMENT_END.decode()
_SAMPLE_BYTES = 4000  # enough for a hint at the encoding
_LEAD_IN_BYTES = 200  # of a sample, before the first bad byte


def documents(texts: list[str]) -> bytes:
    """Records' texts as a stream, each one document."""
    joined = _END.join([*texts, ""])
    if joined.count(_END) != len(texts):
        joined = _END.join([*(text.replace(_END, " ") for text in texts), ""])
    try:
        encoded = joined.encode()
    except UnicodeEncodeError:
        encoded = re.sub("[\ud800-\udfff]", " ", joined).encode()
    return encoded.translate(_RECORD_MARKS)


def lines_of(head: str) -> list[str]:
    """The lines of a file's first characters, whether they end in LF, CRLF or CR."""
    return (head.replace("\r\n", "\n").replace("\r", "\n") if "\r" in head else head).split("\n")


def undecodable(sample: bytes, settings: CorpusConfig) -> tuple[str, EncodingRemedy]:
    """The cause and the remedy for text with bad bytes near its start."""
    name = "UTF-8" if settings.encoding == "auto" else settings.encoding
    return f"the bytes are not valid {name}", EncodingRemedy(sample[:_SAMPLE_BYTES], settings.encoding)


def undecodable_at(content: bytes, at: int, settings: CorpusConfig) -> tuple[str, EncodingRemedy]:
    """The same, for text whose first bad byte is at this offset."""
    line_start = content.rfind(b"\n", 0, at) + 1
    return undecodable(content[max(line_start, at - _LEAD_IN_BYTES) :], settings)


def read_text(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    """A line that does not decode is treated as a bad record is. It leaves an end that parts no paragraphs."""
    if faults.skips is not None:
        blocks = _whole_lines(blocks, settings.max_record_size)
    line = 1
    continues_line = False
    for block in blocks:
        next_line = line + occurrences(b"\n", block)
        is_open = not block.endswith(b"\n")
        block = block.replace(DOCUMENT_END, b" ").replace(RECORD_LINE_END, b" ")
        if (at := first_invalid(block)) is not None:
            cause, remedy = undecodable_at(block, at, settings)
            if faults.skips is None:
                faults.bad_record(line + block.count(b"\n", 0, at), cause, remedy)
            kept = []
            for number, text in enumerate(block.splitlines(keepends=True), line):
                if first_invalid(text) is None:
                    kept.append(text)
                elif len(text) > settings.max_record_size or (continues_line and number == line):
                    raise faults.error(number, f"{cause}, in a line too long to skip", remedy)
                else:
                    faults.bad_record(number, cause, remedy)
                    kept.append(RECORD_LINE_END)
            block = b"".join(kept)
        line = next_line
        continues_line = is_open
        yield block


def _whole_lines(blocks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """Blocks that end at a line's end, or else over `longest` bytes into a line."""
    held = b""
    for block in blocks:
        held += block
        cut = held.rfind(b"\n") + 1
        if len(held) - cut > longest:
            cut = len(held)
        if cut:
            yield held[:cut]
            held = held[cut:]
    if held:
        yield held
