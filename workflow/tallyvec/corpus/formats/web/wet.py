"""This module reads Common Crawl's WET: a WARC file in which each conversion record holds the text of a page.

warcio is not used, because it reads on past a wrong length or a truncated record with at most a line on stderr.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

from tallyvec.corpus.decoding import first_invalid
from tallyvec.corpus.fields.labels import CommaList
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large

_MAX_HEADER_BYTES = 1 << 16
_GAP_BYTES = 1 << 10  # the most white space that is skipped at once between two records
_SIGNATURE = b"WARC/"
_VERSION = re.compile(rb"WARC/\d\.\d\d?\r?\n")
_LONGEST_VERSION = len(b"WARC/0.18\r\n")
_HEADER = re.compile(_VERSION.pattern + rb"(?:(?:[\w.-]++:|[ \t])[^\n]*+\n){1,200}+\r?\n")
_FIELD = re.compile(rb"\n(warc-type|content-length|content-type):\s*([^\s;]*)")
_ANY_FIELD = re.compile(r"^([\w.-]++):(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)  # a value may go on in indented lines
_LANGUAGE = "warc-identified-content-language"
_LENGTH = re.compile(r"[0-9]{1,18}")
_GAP = re.compile(rb"(?:[\s\x1a]|%b)*+" % codecs.BOM_UTF8)
_RAW_TYPES = ("response", "request", "resource", "revisit")
_FETCH_AGAIN = "Fetch the file again, and keep its line ends and encoding as they are"
_FETCH_WET = "Use the crawl's WET files (wet.paths.gz lists Common Crawl's), or extract the pages' text first"


class _WarcBuffer:
    """The buffer looks ahead in a stream, and counts the lines that it has passed."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.line = 1
        self.ahead = bytearray()
        self._blocks = iter(blocks)

    def has(self, size: int) -> bool:
        """Read until `ahead` holds this many bytes, and tell whether the stream had them."""
        while len(self.ahead) < size and (block := next(self._blocks, None)) is not None:
            self.ahead += block
        return len(self.ahead) >= size

    def advance(self, size: int) -> bool:
        """Pass this many bytes, and tell whether the stream had them."""
        while size and self.has(1):
            step = min(size, len(self.ahead))
            self.line += self.ahead.count(b"\n", 0, step)
            del self.ahead[:step]
            size -= step
        return not size

    def gap_end(self, offset: int) -> int:
        """Return where the white space that starts at this offset ends."""
        self.has(offset + _GAP_BYTES + len(_SIGNATURE))
        gap = _GAP.match(self.ahead, offset, offset + _GAP_BYTES)
        return gap.end() if gap else offset

    def is_between_records(self, offset: int) -> bool:
        start = self.gap_end(offset)
        return _SIGNATURE.startswith(self.ahead[start : start + len(_SIGNATURE)])  # or at the file's end

    def seek_record(self) -> None:
        """Skip to the start of the next record, after one whose length cannot be trusted."""
        while not (found := _VERSION.search(self.ahead)):
            self.advance(max(0, len(self.ahead) - _LONGEST_VERSION))
            if not self.has(len(self.ahead) + 1):
                self.ahead.clear()
                return
        self.advance(found.start())


@in_batches
def read_wet(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    buffer = _WarcBuffer(blocks)
    if not buffer.is_between_records(0):
        raise context.error(1, "no WARC record starts here", f"{_FETCH_AGAIN}, or set corpus.format")
    while buffer.advance(buffer.gap_end(0)) and buffer.has(1):
        line = buffer.line
        try:
            header, text = _read_record(buffer, context)
        except BadRecordError as bad:
            context.bad_record(line, *bad.args)
        else:
            if text is not None:
                yield line, text, _fields(header) if context.fields else {}


def _fields(header: bytes) -> dict[str, str]:
    """Return a record's headers. `language` is short for the list of languages that Common Crawl adds."""
    fields = {name: " ".join(value.split()) for name, value in _ANY_FIELD.findall(header.decode(errors="replace"))}
    for name in [name for name in fields if name.lower() == _LANGUAGE]:
        fields[name] = CommaList(fields[name])
        if "language" not in map(str.lower, fields):
            fields["language"] = fields[name]
    return fields


def _read_record(buffer: _WarcBuffer, context: ReadContext) -> tuple[bytes, bytes | None]:
    """Pass one record, be it good or bad. Return its header, and its text if it is a page."""
    line = buffer.line
    header, kind, media_type, length = _read_header(buffer)
    if kind in _RAW_TYPES:
        raise context.error(line, f"this is a raw WARC file (it has a {kind} record), which is not read", _FETCH_WET)
    if kind == "metadata" and media_type == "application/json":
        raise context.error(line, "this is a WAT file (WARC metadata, without text), which is not read", _FETCH_WET)

    if length > context.settings.max_record_size:
        if not (buffer.advance(length) and buffer.is_between_records(0)):  # what was passed cannot be read again
            raise context.error(line, f"the record does not end at its Content-Length of {length}", _FETCH_AGAIN)
        raise too_large(context.settings)
    body = _read_body(buffer, length)

    if kind in ("warcinfo", "metadata"):
        return header, None
    if kind != "conversion":
        raise BadRecordError(f"the record's WARC-Type is {kind[:40]!r}, not 'conversion'")
    if media_type not in ("", "text/plain"):
        raise BadRecordError(f"the record's Content-Type is {media_type[:40]!r}, not 'text/plain'")
    if first_invalid(body) is not None:
        raise BadRecordError("the record's bytes are not valid UTF-8, as those of a WET file must be")
    return header, body


def _read_header(buffer: _WarcBuffer) -> tuple[bytes, str, str, int]:
    """Pass a header. Return its bytes, the record's type, and the media type and length of its body."""
    buffer.has(_MAX_HEADER_BYTES)
    header = _HEADER.match(buffer.ahead, 0, _MAX_HEADER_BYTES)
    pairs = _FIELD.findall(header[0].lower()) if header else []
    fields = {name.decode(): value.decode(errors="replace") for name, value in pairs}
    length = fields.get("content-length", "")
    if not header or len(fields) < len(pairs) or not _LENGTH.fullmatch(length):
        buffer.advance(1)
        buffer.seek_record()
        raise BadRecordError("the record's header is broken, cut short or without a Content-Length", _FETCH_AGAIN)
    content = bytes(header[0])  # the match refers to the buffer, which is about to change
    buffer.advance(header.end())
    return content, fields.get("warc-type", ""), fields.get("content-type", ""), int(length)


def _read_body(buffer: _WarcBuffer, length: int) -> bytes:
    if not buffer.has(length):
        cause = f"the file ends before the record's Content-Length of {length}"
    elif not buffer.is_between_records(length):
        cause = f"the record does not end at its Content-Length of {length}"
    else:
        body = bytes(buffer.ahead[:length])
        buffer.advance(length)
        return body
    buffer.seek_record()
    raise BadRecordError(cause, _FETCH_AGAIN)


WET = Format(
    "wet",
    read_wet,
    ("wet", "warc", "wat"),
    takes="bytes",
    signature=_VERSION,  # a raw WARC file is binary, so it has no first characters
    start=re.compile(r"WARC/\d\.\d\d?[\r\n]"),
    record_mark=_SIGNATURE,
    slowness=0.5,
)
