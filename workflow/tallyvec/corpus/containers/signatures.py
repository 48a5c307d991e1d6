"""The first bytes by which a compression or an archive is known, whole or damaged."""

import re
from dataclasses import dataclass

_CONTROL = re.compile(rb"[\x00-\x08]")
_HOLE = bytes(8)  # more zeros in a row than text has, in any encoding
_SKIPPABLE = b"\x2a\x4d\x18"  # ends the mark of a zstd frame without content
_TAR_NAME = re.compile(rb"\S{1,100}\0*")  # what a tar starts with


@dataclass(frozen=True)
class _Signature:
    kind: str
    mark: bytes
    offset: int = 0

    def is_one_byte_off(self, head: bytes) -> bool:
        found = head[self.offset : self.offset + len(self.mark)]
        return len(found) == len(self.mark) and sum(map(int.__ne__, found, self.mark)) == 1


_SIGNATURES = (
    _Signature("gzip", b"\x1f\x8b\x08"),
    *(_Signature("bzip2", b"BZh%d1AY&SY" % level) for level in range(1, 10)),
    *(_Signature("bzip2", b"BZh%d\x17rE8P\x90" % level) for level in range(1, 10)),  # an empty stream
    _Signature("xz", b"\xfd7zXZ\x00"),
    _Signature("zstd", b"\x28\xb5\x2f\xfd"),
    *(_Signature("zstd", bytes([first]) + _SKIPPABLE) for first in range(0x50, 0x60)),
    _Signature("zip", b"PK\x03\x04"),
    _Signature("zip", b"PK\x05\x06"),  # an empty archive
    _Signature("tar", b"ustar\x00", offset=257),
    _Signature("tar", b"ustar  \x00", offset=257),
)
_ANY_SIGNATURE = re.compile(
    b"|".join(b"(.{%d}%b)" % (signature.offset, re.escape(signature.mark)) for signature in _SIGNATURES), re.DOTALL
)
_HEADER_BYTES = 512  # a container, unlike text, all but always has a control byte this early


def container_of(head: bytes) -> str | None:
    match = _ANY_SIGNATURE.match(head)
    return _SIGNATURES[match.lastindex - 1].kind if match and match.lastindex else None


def stream_mark(kind: str) -> re.Pattern[bytes]:
    """Matches the start of a stream of a compression. Not a skippable frame, which any bytes could fill."""
    marks = (each.mark for each in _SIGNATURES if each.kind == kind and not each.mark.endswith(_SKIPPABLE))
    return re.compile(b"|".join(map(re.escape, marks)))


def damaged_start(head: bytes, promised: str | None) -> str | None:
    """Why a file without a signature is a container all the same. `promised` is the kind that its name gives."""
    if promised or _CONTROL.search(head, 0, _HEADER_BYTES):  # else it is text that resembles one by chance
        for signature in _SIGNATURES:
            if signature.is_one_byte_off(head):
                return f"its {signature.kind} signature has a wrong byte"
    if not promised:
        return None
    if not head:
        return "it is empty"
    if any(signature.kind == promised and signature.mark.startswith(head) for signature in _SIGNATURES):
        return "it ends inside its signature"
    if promised == "tar" and _TAR_NAME.fullmatch(head):
        return "it ends inside its first header"
    if _HOLE in head:
        return f"it has no {promised} signature, and is not text"
    return None
