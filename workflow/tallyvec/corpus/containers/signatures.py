"""These functions recognise a container, which is a compressed file or an archive, by its first bytes."""

import functools
import re

_SKIPPABLE = b"\x2a\x4d\x18"  # ends the signature of a zstd frame without content
_SIGNATURES = (  # the kind, the offset and the bytes
    ("gzip", 0, b"\x1f\x8b\x08"),
    *(("bzip2", 0, b"BZh%d1AY&SY" % level) for level in range(1, 10)),
    *(("bzip2", 0, b"BZh%d\x17rE8P\x90" % level) for level in range(1, 10)),  # an empty stream
    ("xz", 0, b"\xfd7zXZ\x00"),
    ("zstd", 0, b"\x28\xb5\x2f\xfd"),
    *(("zstd", 0, bytes([first]) + _SKIPPABLE) for first in range(0x50, 0x60)),
    ("zip", 0, b"PK\x03\x04"),
    ("zip", 0, b"PK\x05\x06"),  # an empty archive
    ("tar", 257, b"ustar\x00"),
    ("tar", 257, b"ustar  \x00"),
)
_ANY_SIGNATURE = re.compile(b"|".join(b"." * at + re.escape(magic) for _, at, magic in _SIGNATURES), re.DOTALL)
_CONTROL_BYTES = bytes(range(9))  # a container, unlike text, nearly always has one in its first 512
_TAR_NAME = re.compile(rb"\S{1,100}\0*")  # what a tar starts with


def container_of(head: bytes) -> str | None:
    if not _ANY_SIGNATURE.match(head):
        return None
    return next(kind for kind, at, magic in _SIGNATURES if head.startswith(magic, at))


@functools.cache
def stream_signature(compression: str) -> re.Pattern[bytes]:
    """Return a pattern for the start of a stream. It omits zstd's skippable frames, which any bytes could fill."""
    found = (magic for kind, _, magic in _SIGNATURES if kind == compression and not magic.endswith(_SKIPPABLE))
    return re.compile(b"|".join(map(re.escape, found)))


def signature_damage(head: bytes, expected: str | None) -> str | None:
    """Say why a file without a signature is a damaged container, if it is. `expected` is the kind by its name."""
    start = head[:512]
    if expected or start.translate(None, _CONTROL_BYTES) != start:  # else it is text that resembles one by chance
        for kind, at, magic in _SIGNATURES:
            if len(head) >= at + len(magic) and sum(map(int.__ne__, head[at : at + len(magic)], magic)) == 1:
                return f"its {kind} signature has a wrong byte"
    if not expected:
        return None
    if not head:
        return "it is empty"
    if any(kind == expected and magic.startswith(head) for kind, _, magic in _SIGNATURES):
        return "it ends inside its signature"
    if expected == "tar" and _TAR_NAME.fullmatch(head):
        return "it ends inside its first header"
    # Text never has eight zeros in a row, in any encoding.
    return f"it has no {expected} signature, and is not text" if bytes(8) in head else None
