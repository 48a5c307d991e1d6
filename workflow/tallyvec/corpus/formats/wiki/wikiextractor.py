"""The output of wikiextractor: articles between <doc id=...> and </doc>. It is not XML, since little is escaped."""

import re
from collections.abc import Iterable, Iterator

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import first_invalid
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import BadRecordError, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import Absence, Label, named_label
from tallyvec.corpus.formats.text.plain import documents, undecodable_at
from tallyvec.corpus.formats.wiki.elements import Piece, pieces
from tallyvec.corpus.formats.wiki.html import check_marks, resolve_entities, without_tags

_DOC = b"<doc id="
_LONGEST_TAG = 1 << 14  # bytes that are searched for attributes; a title has at most 255
_ELEMENT = re.compile(rb"<doc id=[^>\n]*+>(.*)</doc>", re.DOTALL)
_LINE_THAT_ENDS = b"\n</doc>\n"  # elsewhere in a line, an article may be telling of this tag
_BLANK = re.compile(rb"(?:[\s\x1a]|\xef\xbb\xbf|\xc2\xa0)*+")  # files joined by cat have byte-order marks inside
_ATTRIBUTE = re.compile(r'\s([\w.:-]++)="(.*?)"(?=\s++[\w.:-]++="|\s*+$)')  # a title's own quotes are not escaped
_ANCHOR = re.compile(r'<a href="[^"<>]*+">|</a>')  # under --links
_PLACEHOLDERS = (re.compile(r"formula_[0-9]+"), re.compile(r"codice_[0-9]+"))  # for formulas and code; faster apart


def read_wikiextractor(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    field = faults.label_field
    absence = Absence(faults)
    for piece in pieces(blocks, re.compile(_DOC), settings.max_record_size):
        try:
            text = _text(piece, settings)
        except BadRecordError as bad:
            faults.bad_record(piece.line, *bad.args)
        else:
            faults.records([piece.line], None if field is None else [_label(piece, field, absence)])
            yield documents([text])
    absence.finish()


def _label(piece: Piece, field: str, absence: Absence) -> Label:
    if not piece.mark or piece.content is None:
        return None
    tag = piece.content[: min(piece.content.index(b">"), _LONGEST_TAG)].decode(errors="ignore")
    label = named_label(dict(_ATTRIBUTE.findall(tag)), field, absence)
    return label and resolve_entities(label)


def _text(piece: Piece, settings: CorpusConfig) -> str:
    content = piece.content
    if content is None:
        raise too_large(settings)
    if (at := first_invalid(content)) is not None:
        raise BadRecordError(*undecodable_at(content, at, settings))
    if not piece.mark:
        if not _BLANK.fullmatch(content):
            raise BadRecordError("there is text before the first <doc id=...>", "Check corpus.format")
        return ""
    element = _ELEMENT.match(content)
    if element is None:
        raise BadRecordError("this <doc> is cut short", "Extract the file again")
    if _LINE_THAT_ENDS in element[1] or not _BLANK.fullmatch(content, element.end()):
        raise BadRecordError("text that is in no <doc> follows this one", "Extract the file again")
    text = element[1].decode()
    check_marks(text)
    for placeholder in _PLACEHOLDERS:
        text = placeholder.sub(" ", text)
    # Version 3 escapes the tags that it leaves, and its own anchors. Earlier ones escape nothing.
    return without_tags(_ANCHOR.sub("", resolve_entities(text)))


WIKIEXTRACTOR = Format(
    "wikiextractor",
    read_wikiextractor,
    start=re.compile(r'<doc id="[^"\n]*+"(?: revid="\d*+")? url="[^"\n]*+" title="'),
    edge=re.compile(b"(?=%b)" % _DOC),
    slowness=2,
)
