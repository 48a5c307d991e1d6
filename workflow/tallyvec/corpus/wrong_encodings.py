"""These checks refuse, by their first bytes, files that would decode without an error but give nonsense."""

import codecs
import json
import re

from tallyvec.errors import InputError

_BINARY_SIGNATURE = re.compile(
    rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x7fELF|\xd0\xcf\x11\xe0|7z\xbc\xaf|Rar!\x1a|SQLite format 3"
)
_CONTROLS = bytes([*range(0x07), *range(0x0E, 0x1A)])  # without bell, whitespace, end-of-file and escape
_STRAY_CONTROLS = 3  # this many are allowed in a text of any length
_BYTES_PER_CONTROL = 20  # a file with more frequent control characters is not text
_BYTES_PER_CONTROL_WITH_ZEROS = 100  # likewise, where there are zeros and it is not UTF-8
_BYTES_PER_UTF16_ZERO = 40  # in any script, spaces and line ends give a zero this often
_UTF16_ZEROS_ON_ONE_SIDE = 0.9
_ISO_2022_JP_ESCAPE = re.compile(rb"\x1b\$[B@]")
_CHANCE_UTF8_CHARACTERS = 3  # text in a double-byte encoding may hold this many by chance


def entry_advice(encoding: str, name: str | None = None) -> str:
    """Return advice on setting one file's encoding, since corpus.encoding applies to every file."""
    path = json.dumps(name, ensure_ascii=False) if name else "<this file>"
    return f"If the other files differ from it, add {{path: {path}, encoding: {encoding}}} to corpus.paths instead"


def refuse_binary(name: str, head: bytes) -> None:
    if not _is_binary(head):
        return
    least_zeros = max(_UTF16_ZEROS_ON_ONE_SIDE * head.count(0), len(head) / _BYTES_PER_UTF16_ZERO)
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > least_zeros and not _BINARY_SIGNATURE.match(head):
            raise InputError(
                f"{name} is binary, or UTF-16 without a byte-order mark. "
                f"If it is text, set corpus.encoding: {encoding}. {entry_advice(encoding, name)}."
            )
    raise InputError(
        f"{name} is a binary file, not text. "
        "Leave it out of corpus.paths, with corpus.exclude if it is in a folder or an archive, or convert it."
    )


def refuse_iso_2022_jp(name: str, head: bytes) -> None:
    """Refuse ISO-2022-JP, which uses only seven bits of a byte and so would pass for UTF-8."""
    if b"\x1b" in head and _ISO_2022_JP_ESCAPE.search(head):
        raise InputError(
            f"{name} looks like ISO-2022-JP. Set corpus.encoding: iso2022_jp, or utf-8 if it is not. "
            f"{entry_advice('iso2022_jp', name)}."
        )


def refuse_utf8(name: str, head: bytes, encoding: str) -> None:
    """Refuse a file in UTF-8 that is about to be read in another encoding."""
    wide_characters = len(re.findall(r"[^\0-\x7f]", _as_utf8(head)))
    is_single_byte = len(head.decode(encoding, "replace")) == len(head)
    by_chance = 0 if is_single_byte else _CHANCE_UTF8_CHARACTERS
    if wide_characters > by_chance:
        raise InputError(
            f"{name} is UTF-8, and would be garbled by corpus.encoding: {encoding}. "
            f"Set corpus.encoding: auto. {entry_advice('auto', name)}."
        )


def _is_binary(head: bytes) -> bool:
    if _BINARY_SIGNATURE.match(head):
        return True
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls > max(_STRAY_CONTROLS, len(head) / _BYTES_PER_CONTROL):
        return True
    return b"\0" in head and controls > len(head) / _BYTES_PER_CONTROL_WITH_ZEROS and not _as_utf8(head)


def _as_utf8(head: bytes) -> str:
    """Decode bytes that may end inside a character. The result is empty if they are not UTF-8."""
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return ""
