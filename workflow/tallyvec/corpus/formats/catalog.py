"""The formats, and which of them a file is in."""

import json
import logging
import re
from dataclasses import replace
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX, Stream, unmarked_name
from tallyvec.corpus.cut_points import LINE_END
from tallyvec.corpus.decoding import head_text
from tallyvec.corpus.formats.annotated.conllu import CONLLU
from tallyvec.corpus.formats.annotated.subtitles import SUBTITLES
from tallyvec.corpus.formats.columnar.arrow import is_arrow
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.json.frames import may_be_a_table
from tallyvec.corpus.formats.json.lines import read_jsonl
from tallyvec.corpus.formats.json.reader import JSON
from tallyvec.corpus.formats.tables.reader import read_table
from tallyvec.corpus.formats.text.misnamed import refuse_misnamed
from tallyvec.corpus.formats.text.paragraphs import joined_between_blank_lines, line_joiner
from tallyvec.corpus.formats.text.plain import read_text
from tallyvec.corpus.formats.web.html import HTML
from tallyvec.corpus.formats.web.wet import WET
from tallyvec.corpus.formats.wiki.mediawiki import MEDIAWIKI
from tallyvec.corpus.formats.wiki.wikiextractor import WIKIEXTRACTOR
from tallyvec.errors import InputError

logger = logging.getLogger(__name__)

TEXT = Format("text", read_text, edge=LINE_END, slowness=0, is_plain=True)
WRAPPED = replace(TEXT, name="wrapped", join_lines=joined_between_blank_lines)
JSONL = Format("jsonl", read_jsonl, ("jsonl", "ndjson", "json", "jl"), edge=LINE_END)
CSV = Format("csv", read_table, ("csv", "tsv", "tab"))
FORMATS = {
    each.name: each
    for each in (TEXT, WRAPPED, JSONL, CSV, JSON, MEDIAWIKI, WIKIEXTRACTOR, WET, HTML, CONLLU, SUBTITLES)
}
COLUMNAR = {"parquet": ("parquet", "pq"), "arrow": ("arrow", "feather", "ipc")}  # with their suffixes

_BY_SUFFIX = {suffix: each.name for each in FORMATS.values() for suffix in each.suffixes}
_BY_SUFFIX |= {suffix: name for name, suffixes in COLUMNAR.items() for suffix in suffixes}
_BY_NAME_ALONE = ("jsonl", "csv", *COLUMNAR)  # their records may start like anything
_PARQUET_START = re.compile(rb"PAR1[\x00-\x08\x15]")  # the signature, then a byte that text would not have
_RTF_START = "{\\rtf"
_LINE_ENDS = re.compile("[\r\n]+")
_TOP_LINES = 20
_OPEN = ("[", ",", ":")  # a line of JSON that ends so goes on in the next
_MARK_BYTES = 16


def suffix_of(name: str) -> str:
    """Under that of a compression. Empty where there is none."""
    _, dot, suffix = COMPRESSED_SUFFIX.sub("", unmarked_name(name)).rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def format_by_name(name: str) -> str:
    return _BY_SUFFIX.get(suffix_of(name), "text")


def format_of(stream: Stream, settings: CorpusConfig) -> str:
    if settings.format != "auto":
        return settings.format
    named = format_by_name(stream.name)
    if named == "text" and not settings.header:
        named = "csv"
    found = _by_first_bytes(stream, settings, named) or named
    logger.debug("%s: read as %s, by its %s", stream.name, found, "name" if found == named else "first bytes")
    return found


def refined(form: Format, stream: Stream, settings: CorpusConfig) -> Format:
    """The format to read a file by. For plain text, this is where `corpus.document: auto` is decided."""
    if form is not TEXT or settings.document != "auto":
        return form
    if (join_lines := line_joiner(head_text(stream, settings.encoding))) is None:
        return TEXT
    logger.debug("%s: read by paragraphs, as it is wrapped at a fixed width", stream.name)
    # The other layouts judge a line's end by the next line, so they have no edge, and one task reads them.
    return WRAPPED if join_lines is WRAPPED.join_lines else replace(WRAPPED, edge=None, join_lines=join_lines)


def _by_first_bytes(stream: Stream, settings: CorpusConfig, named: str) -> str | None:
    if _PARQUET_START.match(stream.head):
        return "parquet"
    if is_arrow(stream.head):
        return "arrow"
    if named == "jsonl" and not _has_an_object_a_line(stream, settings):
        return "json"
    if named in _BY_NAME_ALONE:
        return None
    if WET.start and WET.start.match(stream.head[:_MARK_BYTES].decode("latin-1")):  # its records may be binary
        return WET.name
    head = head_text(stream, settings.encoding)
    text = head.lstrip()
    for each in FORMATS.values():
        if each.start and each.start.match(text):
            return each.name
    if text.startswith(_RTF_START):
        raise InputError(f"{stream.name} is RTF, which is not read. Save it as plain text, or leave it out.")
    if named == "text":
        refuse_misnamed(stream.name, head, settings)
    return None


def _has_an_object_a_line(stream: Stream, settings: CorpusConfig) -> bool:
    """A .json file may be JSON Lines, and a .jsonl file may be indented. A broken first line proves nothing."""
    lines = list(filter(str.strip, _LINE_ENDS.split(head_text(stream, settings.encoding).lstrip(), _TOP_LINES)))
    if not lines or not lines[0].startswith(("[", "{")):
        return True
    if len(lines) > 1:
        starts_twice = lines[0].startswith("{") and not lines[0].rstrip().endswith(_OPEN) and lines[1].startswith("{")
        return starts_twice or any(map(_is_a_record, lines[:_TOP_LINES], [*lines[1:], ""]))
    if lines[0].startswith("["):
        return False
    if stream.is_short:
        if (value := _json_object(lines[0])) is None:
            return not re.search(r"\}\s*\{", lines[0])
        return suffix_of(stream.name) != "json" or not may_be_a_table(value, settings.text_field)
    if suffix_of(stream.name) != "json":
        return True
    more = stream.peek(settings.max_record_size).replace(b"\0", b"")  # as UTF-16 has
    return re.search(rb"\}\s*\n\{", more) is not None


def _is_a_record(line: str, next_line: str) -> bool:
    is_in_a_larger_value = next_line.lstrip().startswith(("]", "}", ","))
    return line.startswith("{") and not is_in_a_larger_value and _json_object(line) is not None


def _json_object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
