"""This module reads wikiextractor's articles, between <doc id=...> and </doc>. Too little is escaped for XML."""

import re
from collections.abc import Iterable, Iterator

from tallyvec.corpus.decoding import first_invalid
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large, undecodable
from tallyvec.corpus.formats.wiki.elements import Segment, segments
from tallyvec.corpus.formats.wiki.html import check_amount_of_markup, resolve_entities, without_tags

_DOC = b"<doc id="
_LONGEST_TAG = 1 << 14  # bytes that are searched for attributes; a title has at most 255
_ELEMENT = re.compile(rb"<doc id=[^>\n]*+>(.*)</doc>", re.DOTALL)
_END_LINE = b"\n</doc>\n"  # within a line, the tag may be a part of the article's text
_BLANK = re.compile(rb"(?:[\s\x1a]|\xef\xbb\xbf|\xc2\xa0)*+")  # files joined by cat have byte-order marks inside
_ATTRIBUTE = re.compile(r'\s([\w.:-]++)="(.*?)"(?=\s++[\w.:-]++="|\s*+$)')  # a title's own quotes are not escaped
_ANCHOR = re.compile(r'<a href="[^"<>]*+">|</a>')  # written by the option --links
# These stand for formulas and code. Two patterns are faster than one.
_PLACEHOLDERS = (re.compile(r"formula_[0-9]+"), re.compile(r"codice_[0-9]+"))


@in_batches
def read_wikiextractor(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    for segment in segments(blocks, re.compile(_DOC), context.settings.max_record_size):
        try:
            text = _text(segment, context)
        except BadRecordError as bad:
            context.bad_record(segment.line, *bad.args)
        else:
            if segment.tag and segment.content:
                yield segment.line, text, _attributes(segment.content) if context.fields else {}


def _attributes(element: bytes) -> dict[str, str]:
    tag = element[: min(element.index(b">"), _LONGEST_TAG)].decode(errors="ignore")
    return {name: resolve_entities(value) for name, value in _ATTRIBUTE.findall(tag)}


def _text(segment: Segment, context: ReadContext) -> str:
    content = segment.content
    if content is None:
        raise too_large(context.settings)
    if (at := first_invalid(content)) is not None:
        raise BadRecordError(*undecodable(content, context.settings, at))
    if not segment.tag:
        if not _BLANK.fullmatch(content):
            raise BadRecordError("there is text before the first <doc id=...>", "Check corpus.format")
        return ""
    element = _ELEMENT.match(content)
    if element is None:
        raise BadRecordError("this <doc> is cut short", "Extract the file again")
    if _END_LINE in element[1] or not _BLANK.fullmatch(content, element.end()):
        raise BadRecordError("text that is in no <doc> follows this one", "Extract the file again")
    text = element[1].decode()
    check_amount_of_markup(text)
    for placeholder in _PLACEHOLDERS:
        text = placeholder.sub(" ", text)
    # Version 3 escapes the tags that it leaves, and its own anchors. Earlier ones escape nothing.
    return without_tags(_ANCHOR.sub("", resolve_entities(text)))


WIKIEXTRACTOR = Format(
    "wikiextractor",
    read_wikiextractor,
    start=re.compile(r'<doc id="[^"\n]*+"(?: revid="\d*+")? url="[^"\n]*+" title="'),
    boundary=re.compile(b"(?=%b)" % _DOC),
    slowness=2,
)
