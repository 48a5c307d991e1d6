"""Plain text, and the stream that every format is read into: valid UTF-8 with marks for the ends of documents."""

import re
from collections.abc import Iterable, Iterator

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import encoding_remedy
from tallyvec.corpus.formats.faults import Faults
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

_RECORD_MARKS = bytes.maketrans(b"\r\n" + RECORD_LINE_END, 2 * RECORD_LINE_END + b" ")
_END = DOCUMENT_END.decode()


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


def first_invalid(data: bytes) -> int | None:
    """The offset of the first byte that is not UTF-8."""
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def undecodable(sample: bytes, settings: CorpusConfig) -> tuple[str, str]:
    """The cause and the remedy for a record with bad bytes."""
    name = "UTF-8" if settings.encoding == "auto" else settings.encoding
    return f"the bytes are not valid {name}", encoding_remedy(sample, settings.encoding)


def read_text(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    """Here a record is a line, and a bad one is a line that does not decode."""
    line, continues_line = 1, False
    for block in blocks if faults.skips is None else _whole_lines(blocks, settings.max_record_size):
        next_line, is_open = line + block.count(b"\n"), not block.endswith(b"\n")
        if (at := first_invalid(block)) is not None:
            line_start = block.rfind(b"\n", 0, at) + 1
            reasons = undecodable(block[max(line_start, at - 200) : at + 4000], settings)
            if faults.skips is None:
                faults.bad_record(line + block.count(b"\n", 0, at), *reasons)
            kept = []
            for number, text in enumerate(block.splitlines(keepends=True), line):
                if first_invalid(text) is None:
                    kept.append(text)
                elif len(text) > settings.max_record_size or (continues_line and number == line):
                    raise faults.error(number, f"{reasons[0]}, in a line too long to skip", reasons[1])
                else:
                    faults.bad_record(number, *reasons)
            block = b"".join(kept)
        line, continues_line = next_line, is_open
        yield block.replace(DOCUMENT_END, b" ").replace(RECORD_LINE_END, b" ")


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
