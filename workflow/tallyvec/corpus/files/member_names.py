"""The names of an archive's members, as those who packed it saw them."""

import struct
import zlib

_IS_UTF8 = 1 << 11  # among a zip member's flags
_FIELD = struct.Struct("<HH")  # of a zip member's extra fields: its kind and its size
_UNICODE_PATH = 0x7075  # Info-ZIP's field, which has a version, the checksum of the stored name, and the name in UTF-8


def decoded_name(stored: bytes, encoding: str) -> str:
    """UTF-8 where that is valid, else `encoding`, which is corpus.encoding, else cp437, which is zip's default."""
    is_legacy = not encoding.startswith(("auto", "utf"))
    for attempt in ("utf-8", encoding) if is_legacy else ("utf-8",):
        try:
            return stored.decode(attempt)
        except UnicodeDecodeError:
            continue
    return stored.decode("cp437")


def zip_member_name(orig_filename: str, flag_bits: int, extra: bytes, encoding: str) -> str:
    """From those fields of a ZipInfo. macOS stores UTF-8 unflagged, and some Windows tools store backslashes."""
    name = orig_filename
    if not flag_bits & _IS_UTF8 and (extra or not name.isascii()):
        stored = name.encode("cp437")
        name = decoded_name(_unicode_path(stored, extra) or stored, encoding)
    return name.replace("\\", "/")  # only once it is decoded, as that byte may be half of a Japanese character


def _unicode_path(stored: bytes, extra: bytes) -> bytes | None:
    start = b"\1" + zlib.crc32(stored).to_bytes(4, "little")
    while len(extra) >= _FIELD.size:
        kind, size = _FIELD.unpack_from(extra)
        field, extra = extra[_FIELD.size :][:size], extra[_FIELD.size + size :]
        if kind == _UNICODE_PATH and field.startswith(start):
            return field.removeprefix(start)
    return None
