"""Bytes in any encoding, with any line ends, to blocks of UTF-8 with line feeds."""

import codecs
import re
from collections.abc import Iterable, Iterator

from tallyvec.corpus.containers.members import Stream
from tallyvec.errors import InputError

BLOCK_BYTES = 1 << 19
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_COMMON = ("cp949", "cp932", "gb18030", "big5", "euc_jp", "cp1252", "cp1250", "cp1251", "koi8_r", "cp1253", "cp1256")
_TELLTALES = (("cp949", "euc_kr", "[가-힣]", 0.85), ("cp932", "cp932", "[ぁ-ヶ]", 0.25))
_CONTROLS = bytes([*range(0x07), *range(0x0E, 0x1A)])
_BINARY = re.compile(
    rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x7fELF|\xd0\xcf\x11\xe0|7z\xbc\xaf|Rar!\x1a|SQLite format 3"
)

# Undecodable bytes become a lone surrogate, so that they are found, with their line, like any bad UTF-8.
codecs.register_error("tallyvec-mark", lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]


def choose_encoding(stream: Stream, setting: str) -> tuple[str, int]:
    """The encoding of a text file and the length of its byte-order mark. Refuses what is not such a file."""
    for mark, encoding in _BOMS:
        if stream.head.startswith(mark):
            return encoding, len(mark)
    if setting in ("utf-16", "utf-32"):
        raise InputError(f"{stream.name} has no byte-order mark. Set corpus.encoding: {setting}-le or {setting}-be.")
    encoding = "utf-8" if setting in ("auto", "utf-8-sig") else setting
    if not encoding.startswith(("utf-16", "utf-32")):
        _refuse_binary(stream)
    if setting == "auto" and re.search(rb"\x1b\$[B@]", stream.head):  # seven bits, so it would pass for UTF-8
        raise InputError(
            f"{stream.name} looks like ISO-2022-JP. Set corpus.encoding: iso2022_jp, or utf-8 if it is not."
        )
    if encoding != "utf-8" and _is_surely_utf8(stream.head, encoding):
        raise InputError(
            f"{stream.name} is UTF-8, and would be garbled by corpus.encoding: {encoding}. "
            "Set corpus.encoding: auto, or save all the files in one encoding."
        )
    return encoding, 0


def _refuse_binary(stream: Stream) -> None:
    head = stream.head
    controls = len(head) - len(head.translate(None, _CONTROLS))
    is_noise = controls > max(3, len(head) / 20) or (
        b"\0" in head and controls > len(head) / 100 and not _as_utf8(head)
    )
    if is_noise or _BINARY.match(head):
        for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
            if high_bytes.count(0) > max(0.9 * head.count(0), len(head) / 40):
                raise InputError(
                    f"{stream.name} is binary, or UTF-16 without a byte-order mark. "
                    f"If it is text, set corpus.encoding: {encoding}."
                )
        raise InputError(f"{stream.name} is a binary file, not text. Leave it out of corpus.paths, or convert it.")


def _as_utf8(head: bytes) -> str:
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return ""


def _is_surely_utf8(head: bytes, named: str) -> bool:
    """Legacy text is valid UTF-8 only by chance: a character or two of a double-byte encoding, and never Latin-1."""
    wide_characters = len(re.findall(r"[^\0-\x7f]", _as_utf8(head)))
    is_single_byte = len(head.decode(named, "replace")) == len(head)
    return wide_characters >= (1 if is_single_byte else 4)


def encoding_remedy(sample: bytes, setting: str) -> str:
    """What to tell someone whose bytes did not decode. A guess is only ever a suggestion."""
    if setting not in ("auto", "utf-8"):
        return f"Check that corpus.encoding: {setting} is right"
    likely = _likely_encoding(sample[: sample.rfind(b"\n") + 1] or sample)
    where = f", which looks like corpus.encoding: {likely}" if likely else " in corpus.encoding"
    return f"Name its encoding{where} (common ones are cp949, shift_jis, gb18030 and latin-1)"


def _likely_encoding(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # A line or two is too little for the detector, but Hangul, kana and lone accents are plain to see.
    for encoding, strict, letters, share in _TELLTALES:
        foreign = re.findall(r"[^\0-\x7f]", sample.decode(strict, "replace"))
        if len(foreign) > 1 and len(re.findall(letters, "".join(foreign))) > share * len(foreign):
            return encoding
    if not re.search(rb"[\x80-\xff]{3}", sample):
        return "cp1252"
    return next((match.encoding for match in from_bytes(sample, cp_isolation=list(_COMMON))), None)


def utf8_blocks(stream: Stream, encoding: str) -> Iterator[bytes]:
    """Blocks of whole characters in which every line ends with LF. What did not decode is left as invalid UTF-8."""
    decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)("tallyvec-mark")
    held = b""
    while True:
        raw = stream.read(BLOCK_BYTES)
        block = held + (decoder.decode(raw, not raw).encode("utf-8", "surrogatepass") if decoder else raw)
        unfinished = re.search(rb"(\r|[\xc0-\xff][\x80-\xbf]{0,2})\Z", block[-3:]) if raw else None
        held = unfinished[0] if unfinished else b""
        block = block[: len(block) - len(held)]
        if block:
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        if not raw:
            return


def line_batches(blocks: Iterable[bytes], longest: int) -> Iterator[list[bytes | None]]:
    """Lines without their ends. One of over `longest` bytes is None, and is never held whole."""
    start: list[bytes] = []
    size = 0
    for block in blocks:
        *ended, rest = block.split(b"\n")
        if ended:
            lines: list[bytes | None] = [*ended]
            if len(block) > longest:
                lines = [line if len(line) <= longest else None for line in ended]
            lines[0] = b"".join([*start, ended[0]]) if size + len(ended[0]) <= longest else None
            start, size = [], 0
            yield lines
        size += len(rest)
        start = [*start, rest] if size <= longest else []
    if size:
        yield [b"".join(start) if size <= longest else None]
