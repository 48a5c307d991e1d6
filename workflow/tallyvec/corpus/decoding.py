"""These functions turn bytes in any encoding, with any line ends, into blocks of UTF-8 with line feeds.

The encoding is the one that a byte-order mark or the config names, or else UTF-8. It is never guessed.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.wrong_encodings import entry_advice, refuse_binary, refuse_iso_2022_jp, refuse_utf8
from tallyvec.errors import InputError
from tallyvec.kernels.utf8 import is_utf8

BLOCK_BYTES = 1 << 19
BAD_BYTES = re.compile("[\udc80-\udcff]")  # undecodable bytes, as "surrogateescape" gives them
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# The encodings that a hint chooses from, and what it suggests for each. With more, short samples would be misjudged.
# Korean is sought as euc_kr, the core of cp949, because the rest of cp949 also takes Japanese for Hangul.
_HINTS = {"euc_kr": "cp949", "cp932": "cp932", "cp949": "cp949", "gb18030": "gb18030", "cp1252": "cp1252"}
_HINT_TOLERANCE = 0.5  # the detector's default takes a short line with several accents for noise
_COMMON = "cp949 for Korean, cp932 for Japanese, gb18030 or big5 for Chinese, cp1252, cp1250 or cp1251 in Europe"
_UNKNOWN = "<its encoding>"
_UNFINISHED = re.compile(rb"(\r|[\xc0-\xff][\x80-\xbf]{0,2})\Z")  # may be the start of a CRLF or of a character
_LONGEST_UNFINISHED = 3  # bytes
_BYTES_WORTH_A_KERNEL = 1 << 16
_BYTES_WORTH_NUMPY = 1 << 13

# Undecodable bytes become a lone surrogate, so that they are found, with their line, like any bad UTF-8.
codecs.register_error("tallyvec-mark", lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]


def choose_encoding(stream: Stream, setting: str) -> tuple[str, int]:
    """Return a text file's encoding and the length of its byte-order mark. Refuse a file that is not such text."""
    if setting not in stream.encodings:
        stream.encodings[setting] = _checked_encoding(stream, setting)
    return stream.encodings[setting]


def _checked_encoding(stream: Stream, setting: str) -> tuple[str, int]:
    for mark, encoding in _BOMS:
        if stream.head.startswith(mark):
            return encoding, len(mark)
    if setting in ("utf-16", "utf-32"):
        raise InputError(
            f"{stream.name} has no byte-order mark. Set corpus.encoding: {setting}-le or {setting}-be. "
            f"{entry_advice(_UNKNOWN, stream.name)}."
        )
    encoding = "utf-8" if setting in ("auto", "utf-8-sig") else setting
    if not encoding.startswith(("utf-16", "utf-32")):
        refuse_binary(stream.name, stream.head)
    if setting == "auto":
        refuse_iso_2022_jp(stream.name, stream.head)
    if encoding != "utf-8":
        refuse_utf8(stream.name, stream.head, encoding)
    return encoding, 0


def head_text(stream: Stream, setting: str) -> str:
    """Return a text file's first characters, from which its format is told."""
    encoding, mark = choose_encoding(stream, setting)
    return stream.head[mark:].decode(encoding, "replace")


@dataclass(frozen=True)
class EncodingRemedy:
    """This advice on undecodable bytes is worded only when it is shown, as guessing their encoding is slow."""

    sample: bytes
    setting: str

    def __str__(self) -> str:
        if self.setting not in ("auto", "utf-8"):
            return f"Check that corpus.encoding: {self.setting} is right. {entry_advice(_UNKNOWN)}"
        likely = _likely_encoding(self.sample)
        where = f", which may be corpus.encoding: {likely}" if likely else " in corpus.encoding"
        return f"Name its encoding{where} (common ones are {_COMMON}). {entry_advice(likely or _UNKNOWN)}"


def _likely_encoding(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    whole_lines = sample[: sample.rfind(b"\n") + 1]  # the sample may end inside a character
    matches = from_bytes(whole_lines or sample, cp_isolation=list(_HINTS), threshold=_HINT_TOLERANCE)
    found = {encoding for match in matches for encoding in match.could_be_from_charset}
    return next((hint for encoding, hint in _HINTS.items() if encoding in found), None)


def first_invalid(data: bytes) -> int | None:
    """Return the offset of the first byte that is not UTF-8, if there is one."""
    if data.isascii() or (len(data) >= _BYTES_WORTH_A_KERNEL and is_utf8(data)):
        return None
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def utf8_blocks(stream: Stream, encoding: str) -> Iterator[bytes]:
    """Yield blocks of whole characters in which every line ends with LF. What did not decode stays invalid UTF-8."""
    # Not io.TextIOWrapper, which would decode UTF-8 and need it encoded again, all under the GIL.
    decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)("tallyvec-mark")
    held = b""
    is_last = False
    while not is_last:
        raw = stream.read(BLOCK_BYTES)
        is_last = len(raw) < BLOCK_BYTES
        text = decoder.decode(raw, final=is_last).encode("utf-8", "surrogatepass") if decoder else raw
        block = held + text
        unfinished = None if is_last else _UNFINISHED.search(block[-_LONGEST_UNFINISHED:])
        held = unfinished[0] if unfinished else b""
        block = block[: len(block) - len(held)]
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if block:
            yield block


def lines_of(head: str) -> list[str]:
    """Split a file's first characters into lines, whether they end in LF, CRLF or CR."""
    return (head.replace("\r\n", "\n").replace("\r", "\n") if "\r" in head else head).split("\n")


def is_blank(text: bytes) -> bool:
    return not text.decode(errors="replace").strip()


def occurrences(byte: bytes, block: bytes) -> int:
    """Count a byte in a block, several times as fast as `bytes.count` does if the block is large."""
    if len(block) < _BYTES_WORTH_NUMPY:
        return block.count(byte)
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))


def line_batches(blocks: Iterable[bytes], longest: int) -> Iterator[list[bytes | None]]:
    """Yield lists of lines without their ends. A line of over `longest` bytes is None, and is never held whole."""
    start: list[bytes] = []
    size = 0
    for block in blocks:
        *ended, rest = block.split(b"\n")
        if ended:
            lines: list[bytes | None] = [*ended]
            if len(block) > longest:
                lines = [line if len(line) <= longest else None for line in ended]
            lines[0] = b"".join([*start, ended[0]]) if size + len(ended[0]) <= longest else None
            start = []
            size = 0
            yield lines
        size += len(rest)
        start = [*start, rest] if size <= longest else []
    if size:
        yield [b"".join(start) if size <= longest else None]
