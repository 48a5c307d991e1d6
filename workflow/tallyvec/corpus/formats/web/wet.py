"""WET, the text of Common Crawl: a WARC file whose conversion records hold a page's text each.

The framing is checked here because warcio reads on past a wrong length or a cut, with at most a line on stderr.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import first_invalid
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import BadRecordError, plain_name, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import Absence, Label, named_label
from tallyvec.corpus.formats.web.markup import document

MAX_HEADER_BYTES = 1 << 16
_BATCH_BYTES = 1 << 18
_GAP_BYTES = 1 << 10  # looked at after a body, for the next record
_SIGNATURE = b"WARC/"
_VERSION = re.compile(rb"WARC/\d\.\d\d?\r?\n")
_LONGEST_VERSION = len(b"WARC/0.18\r\n")
_HEADER = re.compile(_VERSION.pattern + rb"(?:(?:[\w.-]++:|[ \t])[^\n]*+\n){1,200}+\r?\n")
_FIELD = re.compile(rb"\n(warc-type|content-length|content-type):\s*([^\s;]*)")
_ANY_FIELD = re.compile(r"^([\w.-]++):(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)  # a value may go on in indented lines
_LANGUAGE = "WARC-Identified-Content-Language"
_LENGTH = re.compile(r"[0-9]{1,18}")
_GAP = re.compile(rb"(?:[\s\x1a]|%b)*+" % codecs.BOM_UTF8)
_RAW_TYPES = ("response", "request", "resource", "revisit")
_FETCH_AGAIN = "Fetch the file again, and keep its line ends and encoding as they are"
_FETCH_WET = "Use the crawl's WET files (wet.paths.gz lists Common Crawl's), or extract the pages' text first"


class _Cursor:
    """A place in a stream, from which one can look ahead."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.line = 1
        self.ahead = bytearray()
        self._blocks = iter(blocks)

    def has(self, size: int) -> bool:
        """Whether so many bytes are left. They are then in `ahead`."""
        while len(self.ahead) < size and (block := next(self._blocks, None)) is not None:
            self.ahead += block
        return len(self.ahead) >= size

    def advance(self, size: int) -> bool:
        """Whether so many bytes were left."""
        while size and self.has(1):
            step = min(size, len(self.ahead))
            self.line += self.ahead.count(b"\n", 0, step)
            del self.ahead[:step]
            size -= step
        return not size

    def gap_end(self, offset: int) -> int:
        self.has(offset + _GAP_BYTES + len(_SIGNATURE))
        gap = _GAP.match(self.ahead, offset, offset + _GAP_BYTES)
        return gap.end() if gap else offset

    def is_between_records(self, offset: int) -> bool:
        start = self.gap_end(offset)
        return _SIGNATURE.startswith(self.ahead[start : start + len(_SIGNATURE)])  # or at the file's end

    def seek_record(self) -> None:
        """Pass to the next line that starts a record, where no length can be trusted."""
        while not (found := _VERSION.search(self.ahead)):
            self.advance(max(0, len(self.ahead) - _LONGEST_VERSION))
            if not self.has(len(self.ahead) + 1):
                self.ahead.clear()
                return
        self.advance(found.start())


def read_wet(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    cursor = _Cursor(blocks)
    if not cursor.is_between_records(0):
        raise faults.error(1, "no WARC record starts here", f"{_FETCH_AGAIN}, or set corpus.format")
    field = faults.label_field
    absence = Absence(faults)
    batch = bytearray()
    lines: list[int] = []
    labels: list[Label] = []
    header_bytes = 0  # a bound on those of the labels
    while cursor.advance(cursor.gap_end(0)) and cursor.has(1):
        line = cursor.line
        try:
            header, text = _read_record(cursor, settings, faults)
        except BadRecordError as bad:
            faults.bad_record(line, *bad.args)
            continue
        if text:
            batch += text
            lines.append(line)
        if text and field is not None:
            labels.append(_label(header, field, absence))
            header_bytes += len(header)
        if len(batch) + header_bytes >= _BATCH_BYTES:
            faults.records(lines, None if field is None else labels)
            yield bytes(batch)
            batch.clear()
            lines = []
            labels = []
            header_bytes = 0
    absence.finish()
    faults.records(lines, None if field is None else labels)
    yield bytes(batch)


def _label(header: bytes, field: str, absence: Absence) -> Label:
    fields = {name: " ".join(value.split()) for name, value in _ANY_FIELD.findall(header.decode(errors="replace"))}
    is_short_name = plain_name(field) == "language" and "language" not in map(str.lower, fields)
    return named_label(fields, _LANGUAGE if is_short_name else field, absence)


def _read_record(cursor: _Cursor, settings: CorpusConfig, faults: Faults) -> tuple[bytes, bytes]:
    """Its header, and its document if it has one. The cursor passes the record, be it good or bad."""
    line = cursor.line
    header, kind, media_type, length = _read_header(cursor)
    if kind in _RAW_TYPES:
        raise faults.error(line, f"this is a raw WARC file (it has a {kind} record), which is not read", _FETCH_WET)
    if kind == "metadata" and media_type == "application/json":
        raise faults.error(line, "this is a WAT file (WARC metadata, without text), which is not read", _FETCH_WET)

    if length > settings.max_record_size:
        if not (cursor.advance(length) and cursor.is_between_records(0)):  # what was passed cannot be read again
            raise faults.error(line, f"the record does not end at its Content-Length of {length}", _FETCH_AGAIN)
        raise too_large(settings)
    body = _read_body(cursor, length)

    if kind in ("warcinfo", "metadata"):
        return header, b""
    if kind != "conversion":
        raise BadRecordError(f"the record's WARC-Type is {kind[:40]!r}, not 'conversion'")
    if media_type not in ("", "text/plain"):
        raise BadRecordError(f"the record's Content-Type is {media_type[:40]!r}, not 'text/plain'")
    if first_invalid(body) is not None:
        raise BadRecordError("the record's bytes are not valid UTF-8, as those of a WET file must be")
    return header, document(body)


def _read_header(cursor: _Cursor) -> tuple[bytes, str, str, int]:
    """The header itself, the record's type, and its body's media type and length."""
    cursor.has(MAX_HEADER_BYTES)
    header = _HEADER.match(cursor.ahead, 0, MAX_HEADER_BYTES)
    pairs = _FIELD.findall(header[0].lower()) if header else []
    fields = {name.decode(): value.decode(errors="replace") for name, value in pairs}
    length = fields.get("content-length", "")
    if not header or len(fields) < len(pairs) or not _LENGTH.fullmatch(length):
        cursor.advance(1)
        cursor.seek_record()
        raise BadRecordError("the record's header is broken, cut short or without a Content-Length", _FETCH_AGAIN)
    content = bytes(header[0])  # before the cursor moves its bytes
    cursor.advance(header.end())
    return content, fields.get("warc-type", ""), fields.get("content-type", ""), int(length)


def _read_body(cursor: _Cursor, length: int) -> bytes:
    if not cursor.has(length):
        cause = f"the file ends before the record's Content-Length of {length}"
    elif not cursor.is_between_records(length):
        cause = f"the record does not end at its Content-Length of {length}"
    else:
        body = bytes(cursor.ahead[:length])
        cursor.advance(length)
        return body
    cursor.seek_record()
    raise BadRecordError(cause, _FETCH_AGAIN)


WET = Format(
    "wet",
    read_wet,
    ("wet", "warc", "wat"),
    re.compile(r"WARC/\d\.\d\d?[\r\n]"),
    record_mark=_SIGNATURE,
    is_raw=True,
    slowness=0.5,
)
