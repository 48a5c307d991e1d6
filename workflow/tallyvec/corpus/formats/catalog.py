"""The catalog lists the formats, and tells a file's format from its name and its first bytes."""

import logging
import re
from dataclasses import replace
from functools import cache, partial

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX, Stream
from tallyvec.corpus.cut_points import LINE_END
from tallyvec.corpus.decoding import head_text
from tallyvec.corpus.formats.annotated.tagged import TAGGED, is_tagged
from tallyvec.corpus.formats.batches import Format
from tallyvec.corpus.formats.json.layouts import is_json_lines
from tallyvec.corpus.formats.text.misnamed import refuse_misnamed
from tallyvec.corpus.formats.text.paragraphs import joined_between_blank_lines, line_joiner
from tallyvec.corpus.formats.text.plain import read_text
from tallyvec.errors import InputError
from tallyvec.urls import without_query_hash

logger = logging.getLogger(__name__)

TEXT = Format("text", read_text, has_fields=False, slowness=0, is_plain=True, boundary=LINE_END)
WRAPPED = replace(TEXT, name="wrapped", read=partial(read_text, join_lines=joined_between_blank_lines))
_XML_TEXT_FIELD = re.compile(r"[<:]text[\s>]|\stext\s*=", re.IGNORECASE)


@cache
def all_formats() -> dict[str, Format]:
    """Return the formats by name. They are imported here, since a run with nothing to do reads no file."""
    from tallyvec.corpus.formats.annotated.conllu import CONLLU
    from tallyvec.corpus.formats.annotated.subtitles import SUBTITLES
    from tallyvec.corpus.formats.annotated.vertical import VERTICAL
    from tallyvec.corpus.formats.books.epub import EPUB
    from tallyvec.corpus.formats.books.pdf import PDF
    from tallyvec.corpus.formats.columnar.arrow import ARROW
    from tallyvec.corpus.formats.columnar.parquet import PARQUET
    from tallyvec.corpus.formats.json.lines import JSONL
    from tallyvec.corpus.formats.json.reader import JSON
    from tallyvec.corpus.formats.office.excel import XLS, XLSX
    from tallyvec.corpus.formats.office.opendocument import ODS, ODT
    from tallyvec.corpus.formats.office.word import DOCX
    from tallyvec.corpus.formats.tables.reader import CSV
    from tallyvec.corpus.formats.text.gutenberg import GUTENBERG
    from tallyvec.corpus.formats.web.html import HTML
    from tallyvec.corpus.formats.web.wet import WET
    from tallyvec.corpus.formats.wiki.mediawiki import MEDIAWIKI
    from tallyvec.corpus.formats.wiki.wikiextractor import WIKIEXTRACTOR
    from tallyvec.corpus.formats.xml.records import XML
    from tallyvec.corpus.formats.xml.tei import TEI

    known = (
        TEXT,
        WRAPPED,
        JSONL,
        CSV,
        JSON,
        MEDIAWIKI,
        TEI,
        XML,
        TAGGED,
        VERTICAL,
        WIKIEXTRACTOR,
        WET,
        HTML,
        CONLLU,
        SUBTITLES,
        PARQUET,
        ARROW,
        XLSX,
        XLS,
        ODS,
        DOCX,
        ODT,
        PDF,
        EPUB,
        GUTENBERG,
    )
    return {each.name: each for each in known}


@cache
def _by_suffix() -> dict[str, Format]:
    return {suffix: each for each in all_formats().values() for suffix in each.suffixes}


def suffix_of(name: str) -> str:
    """Return a file's suffix in lower case, ignoring that of a compression. It is empty if there is none."""
    _, dot, suffix = COMPRESSED_SUFFIX.sub("", without_query_hash(name)).rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def format_by_name(name: str, settings: CorpusConfig) -> Format:
    """Return the format that the settings or a file's name give, without looking into the file."""
    if settings.format != "auto":
        return all_formats()[settings.format]
    return _by_suffix().get(suffix_of(name), TEXT if settings.header else all_formats()["csv"])


def format_of(stream: Stream, settings: CorpusConfig) -> Format:
    """Return the format to read a file in. For plain text, this also decides `corpus.document: auto`."""
    found = named = format_by_name(stream.name, settings)
    if settings.format == "auto":
        found = _by_first_bytes(stream, settings, named) or named
        logger.debug("%s: read as %s, by its %s", stream.name, found.name, "name" if found is named else "first bytes")
    if found is not TEXT or settings.document != "auto":
        return found
    if (join_lines := line_joiner(head_text(stream, settings.encoding))) is None:
        return TEXT
    logger.debug("%s: read by paragraphs, as it is wrapped at a fixed width", stream.name)
    if join_lines is joined_between_blank_lines:
        return WRAPPED
    # The other layouts judge a line's end by the next line, so the file cannot be cut, and one task reads it.
    return replace(WRAPPED, read=partial(read_text, join_lines=join_lines), boundary=None)


def _by_first_bytes(stream: Stream, settings: CorpusConfig, named: Format) -> Format | None:
    for each in all_formats().values():
        if each.signature and each.signature.match(stream.head):
            return each
    if named.name == "jsonl" and not is_json_lines(stream, suffix_of(stream.name), settings):
        return all_formats()["json"]
    if named.name in ("jsonl", "csv") or named.takes == "file":  # their records may start with anything
        return None
    head = head_text(stream, settings.encoding)
    start = head.lstrip()
    for each in all_formats().values():
        if each.start and each.start.match(start):
            return each
    if start.startswith("{\\rtf"):
        raise InputError(f"{stream.name} is RTF, which is not read. Save it as plain text, or leave it out.")
    if named.name == "xml" or (named is TEXT and start.startswith("<?xml ")):
        names_no_element = settings.text_field == "text" and not _XML_TEXT_FIELD.search(head)
        return TEXT if names_no_element and "html" in settings.strip else all_formats()["xml"]
    if named is TEXT:
        if is_tagged(head):
            return TAGGED
        refuse_misnamed(stream.name, head, settings)
    return None
