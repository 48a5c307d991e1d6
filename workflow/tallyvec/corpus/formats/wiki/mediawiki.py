"""This module reads MediaWiki's XML dumps. The prose of each article is a document.

Pages are found by searching for their tags, and each is parsed by itself. So a dump can be split between any two pages,
a broken page spoils no other, and no DTD is ever read.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.parsers import expat

from tallyvec.corpus.decoding import first_invalid
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large, undecodable
from tallyvec.corpus.formats.fields import missing_field, plain_name
from tallyvec.corpus.formats.wiki.elements import Segment, segments
from tallyvec.corpus.formats.wiki.namespaces import Namespaces
from tallyvec.corpus.formats.wiki.wikitext import prose
from tallyvec.errors import InputError

_MAX_TAGS = 10_000  # in a page with one revision, which usually has about forty; this also bounds the nesting
_MAX_HEADER_BYTES = 1 << 15  # a Wikipedia's header takes 3 kB

_HEADER, _PAGE, _REVISION, _PAGE_END = b"<mediawiki", b"<page", b"<revision", b"</page"
_END, _END_TAG = b"</mediawiki", b"</mediawiki>"
_TAGS = re.compile(rb"<(?:/?mediawiki|/?page|revision)(?=[\s>])")
_PROLOG = r"<\?[^<>]*+>|<!--(?:[^-]|-(?!->))*+-->|<!DOCTYPE[^<>\[]*+(?:\[[^\]]*+\]\s*+)?>"
_ROOT = r"<mediawiki(?:\s++(?:xml|version)[\w:]*+\s*+=|>\s*+<(?:siteinfo|page)>)"
_BETWEEN_PAGES = re.compile(rf"(?:[\s\ufeff\x1a]|</(?:page|mediawiki)\s*+>|{_PROLOG})*+")
_REDIRECT = re.compile(r"\s*+#redirect\s*+:?\s*+\[\[", re.IGNORECASE)
_REDIRECT_IN_ANY_LANGUAGE = re.compile(r"\s*+#[^\s\[]++\s*+:?\s*+\[\[")
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
_FIELDS = {"title": "{*}title", "ns": "{*}ns", "id": "{*}id", "timestamp": "{*}revision/{*}timestamp"}
_VERSIONS_WITHOUT_NS = ("0.1", "0.2", "0.3", "0.4", "0.5")  # only a page's title tells whether it is an article
_DOWNLOAD_AGAIN = "Download the dump again"
_NO_END = "is cut short: its closing </mediawiki> is missing"
_STUB_DUMP = "is a stub dump, which lists pages without their text. Use pages-articles.xml.bz2."


@in_batches
def read_mediawiki(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    for field in context.fields:
        if plain_name(field) not in _FIELDS:
            raise missing_field(field, list(_FIELDS), context)
    namespaces = Namespaces.named({})
    is_past_header = has_header = is_open = has_stubs = False
    for segment in _pages_and_gaps(blocks, max(context.settings.max_record_size, _MAX_HEADER_BYTES)):
        try:
            if segment.tag == _PAGE:
                is_past_header = True
                page = _page(segment.content, context)
                text = _article_text(page, namespaces)
                if text is not None and text.text:
                    yield segment.line, prose(text.text, namespaces), _fields(page) if context.fields else {}
                elif text is not None and "id" in text.attrib and text.get("bytes") != "0":
                    has_stubs = True
            elif segment.tag != _HEADER:
                _check_gap(segment.content)
            elif not is_past_header:
                is_past_header = True
                namespaces = _namespaces(_header(segment.content, context))
                has_header = True
            elif not _can_follow(_header(segment.content, context), namespaces):
                cause = "a dump of another wiki starts here, whose namespaces have other names"
                raise context.error(segment.line, cause, "Give each wiki a file of its own")
            elif is_open:
                raise BadRecordError(f"another dump starts, but the one before {_NO_END}", _DOWNLOAD_AGAIN)
        except BadRecordError as bad:
            context.bad_record(segment.line, *bad.args)
        if segment.tag in (_HEADER, _PAGE, _END):
            is_open = has_header and segment.tag != _END  # pages that were taken out of a dump need no end tag
    if is_open:
        context.errors_at_end.append(InputError(f"{context.name} {_NO_END}. {_DOWNLOAD_AGAIN}."))
    if has_stubs:
        context.warn(_STUB_DUMP)


def _pages_and_gaps(blocks: Iterable[bytes], longest: int) -> Iterator[Segment]:
    """Yield the pages and what lies between them. A page keeps only its last revision: all may take gigabytes."""
    page = None
    revision: bytes | None = b""
    for segment in segments(blocks, _TAGS, longest):
        if page and segment.tag == _REVISION:
            revision = segment.content
            continue
        if page:
            yield _joined(page, revision, b"</page>" if segment.tag == _PAGE_END else b"")
        elif segment.tag == _PAGE_END:
            segment = segment._replace(content=None)  # no page is open
        if segment.tag in (_PAGE, _REVISION):  # a revision here belongs to a page that has lost its start
            page, revision = segment, b""
        else:
            page = None
            yield segment
    if page:
        yield _joined(page, revision, b"")


def _joined(page: Segment, revision: bytes | None, end: bytes) -> Segment:
    return page._replace(content=None if page.content is None or revision is None else page.content + revision + end)


def _check_gap(content: bytes | None) -> None:
    if content is None or not _BETWEEN_PAGES.fullmatch(content.decode(errors="replace")):
        raise BadRecordError("there is something here that is in no <page>", "Check that this is a whole dump of pages")


def _page(content: bytes | None, context: ReadContext) -> ElementTree.Element:
    if content is None or len(content) > context.settings.max_record_size:
        raise too_large(context.settings)
    if not content.endswith(b"</page>"):
        raise BadRecordError("this <page> is cut short", _DOWNLOAD_AGAIN)
    return _parsed(content, context)


def _header(content: bytes | None, context: ReadContext) -> ElementTree.Element:
    if content is None or len(content) > _MAX_HEADER_BYTES:
        raise BadRecordError("no <page> follows the header", "Use a dump of pages, such as pages-articles.xml.bz2")
    return _parsed(content + _END_TAG, context)


def _parsed(element: bytes, context: ReadContext) -> ElementTree.Element:
    if element.count(b"<") > _MAX_TAGS:
        raise BadRecordError(f"this element has over {_MAX_TAGS:,} tags", "Leave it out")
    try:
        return ElementTree.fromstring(element)
    except ElementTree.ParseError as error:
        if (at := first_invalid(element)) is not None:
            raise BadRecordError(*undecodable(element, context.settings, at)) from None
        cause = f"the element that starts here is not valid XML ({expat.ErrorString(error.code)})"
        raise BadRecordError(cause, _DOWNLOAD_AGAIN) from None


def _namespaces(header: ElementTree.Element) -> Namespaces:
    return Namespaces.named({each.text or "": each.get("key", "") for each in header.iterfind(".//{*}namespace")})


def _can_follow(header: ElementTree.Element, first: Namespaces) -> bool:
    """Tell whether a later dump in the file can be read by the first one's header, the only one that a shard sees."""
    own = _namespaces(header)
    needs_all_names = header.get("version") in _VERSIONS_WITHOUT_NS
    return own == first or (first.knows_categories_of(own) and not needs_all_names)


def _article_text(page: ElementTree.Element, namespaces: Namespaces) -> ElementTree.Element | None:
    """Return the <text> of an article, or None for a redirect or any other kind of page."""
    namespace = page.findtext("{*}ns")
    text = page.find("{*}revision/{*}text")
    if text is None or page.find("{*}redirect") is not None:
        return None
    if namespace is None:  # before version 0.6; the oldest dumps do not mark redirects either
        is_article = namespaces.is_article(page.findtext("{*}title", ""))
        is_redirect = _REDIRECT_IN_ANY_LANGUAGE.match(text.text or "")
    else:
        is_article = namespace.strip() == "0"
        is_redirect = _REDIRECT.match(text.text or "")
    is_wikitext = page.findtext("{*}revision/{*}model", "wikitext").strip() == "wikitext"
    return text if is_article and is_wikitext and not is_redirect else None


def _fields(article: ElementTree.Element) -> dict[str, str]:
    # Every article is in namespace 0, though the oldest dumps do not say so.
    return {name: article.findtext(path, "").strip() for name, path in _FIELDS.items()} | {"ns": "0"}


def _preamble(head: bytes) -> bytes:
    """Return a dump's header on one line. Return nothing for a broken one, which the first shard reports."""
    first = next((each for each in segments([head], _TAGS, _MAX_HEADER_BYTES) if each.tag in (_HEADER, _PAGE)), None)
    if first and first.tag == _HEADER and first.content and first.content.count(b"<") < _MAX_TAGS:
        with contextlib.suppress(ElementTree.ParseError):
            ElementTree.fromstring(first.content + _END_TAG)
            return first.content.translate(_ONE_LINE)
    return b""


MEDIAWIKI = Format(
    "mediawiki",
    read_mediawiki,
    start=re.compile(rf"(?:(?:{_PROLOG})\s*+)*+{_ROOT}"),
    boundary=re.compile(rb"(?=<page[\s>])"),
    preamble=_preamble,
    slowness=10,
)
