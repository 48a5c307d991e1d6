"""MediaWiki's XML dumps: the prose of each article is a document.

Pages are found by their tags' bytes, and each is parsed alone. So a dump can be cut between any two, a broken page
spoils no other, and no DTD is ever read.
"""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.parsers import expat

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import first_invalid
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import BadRecordError, plain_name, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import Label, no_such_label
from tallyvec.corpus.formats.text.plain import documents, undecodable_at
from tallyvec.corpus.formats.wiki.elements import Piece, pieces
from tallyvec.corpus.formats.wiki.links import Namespaces
from tallyvec.corpus.formats.wiki.wikitext import prose
from tallyvec.errors import InputError

MAX_TAGS = 10_000  # of a page with one revision, which has about forty; this bounds the nesting too
MAX_HEADER_BYTES = 1 << 15  # Wikipedia's take 3 kB

_HEADER, _PAGE, _REVISION, _PAGE_END = b"<mediawiki", b"<page", b"<revision", b"</page"
_END, _END_TAG = b"</mediawiki", b"</mediawiki>"
_MARKS = re.compile(rb"<(?:/?mediawiki|/?page|revision)(?=[\s>])")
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


def read_mediawiki(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    field = faults.label_field and plain_name(faults.label_field)
    if field is not None and field not in _FIELDS:
        raise no_such_label(list(_FIELDS), faults)
    namespaces = Namespaces.named({})
    is_past_header = has_header = is_open = False
    doubts: set[str] = set()
    for record in _records(blocks, max(settings.max_record_size, MAX_HEADER_BYTES)):
        try:
            if record.mark == _PAGE:
                is_past_header = True
                text, label = _read_page(_page(record, settings), namespaces, field, doubts)
                faults.records([record.line], None if field is None else [label])
                yield documents([text])
            elif record.mark != _HEADER:
                _check_between_pages(record)
            elif not is_past_header:
                is_past_header = True
                namespaces = _namespaces(_header(record.content, settings))
                has_header = True
            elif not _can_follow(_header(record.content, settings), namespaces):
                cause = "a dump of another wiki starts here, whose namespaces have other names"
                raise faults.error(record.line, cause, "Give each wiki a file of its own")
            elif is_open:
                raise BadRecordError(f"another dump starts, but the one before {_NO_END}", _DOWNLOAD_AGAIN)
        except BadRecordError as bad:
            faults.bad_record(record.line, *bad.args)
        if record.mark in (_HEADER, _PAGE, _END):
            is_open = has_header and record.mark != _END  # pages that were taken out of a dump need no end
    if is_open:
        faults.if_last.append(InputError(f"{faults.name} {_NO_END}. {_DOWNLOAD_AGAIN}."))
    for words in sorted(doubts):
        faults.doubt(words)


def _records(blocks: Iterable[bytes], longest: int) -> Iterator[Piece]:
    """Pages with only their last revision, and what lies between them. A page's history may take gigabytes."""
    page = None
    revision: bytes | None = b""
    for piece in pieces(blocks, _MARKS, longest):
        if page and piece.mark == _REVISION:
            revision = piece.content
            continue
        if page:
            yield _joined(page, revision, b"</page>" if piece.mark == _PAGE_END else b"")
        elif piece.mark == _PAGE_END:
            piece = piece._replace(content=None)  # no page is open
        if piece.mark in (_PAGE, _REVISION):  # a revision here is of a page that has lost its start
            page = piece
            revision = b""
        else:
            page = None
            yield piece
    if page:
        yield _joined(page, revision, b"")


def _joined(page: Piece, revision: bytes | None, end: bytes) -> Piece:
    if page.content is None or revision is None:
        return page._replace(content=None)
    return page._replace(content=page.content + revision + end)


def _check_between_pages(piece: Piece) -> None:
    if piece.content is None or not _BETWEEN_PAGES.fullmatch(piece.content.decode(errors="replace")):
        raise BadRecordError("there is something here that is in no <page>", "Check that this is a whole dump of pages")


def _page(record: Piece, settings: CorpusConfig) -> ElementTree.Element:
    if record.content is None or len(record.content) > settings.max_record_size:
        raise too_large(settings)
    if not record.content.endswith(b"</page>"):
        raise BadRecordError("this <page> is cut short", _DOWNLOAD_AGAIN)
    return _parsed(record.content, settings)


def _parsed(element: bytes, settings: CorpusConfig) -> ElementTree.Element:
    if element.count(b"<") > MAX_TAGS:
        raise BadRecordError(f"this element has over {MAX_TAGS:,} tags", "Leave it out")
    try:
        return ElementTree.fromstring(element)
    except ElementTree.ParseError as error:
        if (at := first_invalid(element)) is not None:
            raise BadRecordError(*undecodable_at(element, at, settings)) from None
        cause = f"the element that starts here is not valid XML ({expat.ErrorString(error.code)})"
        raise BadRecordError(cause, _DOWNLOAD_AGAIN) from None


def _header(content: bytes | None, settings: CorpusConfig) -> ElementTree.Element:
    if content is None or len(content) > MAX_HEADER_BYTES:
        raise BadRecordError("no <page> follows the header", "Use a dump of pages, such as pages-articles.xml.bz2")
    return _parsed(content + _END_TAG, settings)


def _namespaces(header: ElementTree.Element) -> Namespaces:
    return Namespaces.named({each.text or "": each.get("key", "") for each in header.iterfind(".//{*}namespace")})


def _can_follow(header: ElementTree.Element, first: Namespaces) -> bool:
    """Whether a further dump in the file is read right without its own header, which a later shard never sees."""
    own = _namespaces(header)
    needs_all_names = header.get("version") in _VERSIONS_WITHOUT_NS
    return own == first or (first.knows_categories_of(own) and not needs_all_names)


def _read_page(
    page: ElementTree.Element, namespaces: Namespaces, field: str | None, doubts: set[str]
) -> tuple[str, Label]:
    text = _article(page, namespaces, doubts)
    if field is None or not text:
        return text, None
    if field == "ns":  # that of every article, though the oldest dumps do not say it
        return text, "0"
    return text, page.findtext(_FIELDS[field], "").strip() or None


def _article(page: ElementTree.Element, namespaces: Namespaces, doubts: set[str]) -> str:
    """Empty for any other page."""
    namespace = page.findtext("{*}ns")
    text = page.find("{*}revision/{*}text")
    if text is None or page.find("{*}redirect") is not None:
        return ""
    wikitext = text.text or ""
    if namespace is None:  # before version 0.6; the oldest do not mark redirects either
        is_article = namespaces.is_article(page.findtext("{*}title", ""))
        is_redirect = _REDIRECT_IN_ANY_LANGUAGE.match(wikitext)
    else:
        is_article = namespace.strip() == "0"
        is_redirect = _REDIRECT.match(wikitext)
    if not is_article or is_redirect or page.findtext("{*}revision/{*}model", "wikitext").strip() != "wikitext":
        return ""
    if not wikitext and "id" in text.attrib and text.get("bytes") != "0":
        doubts.add("is a stub dump, which lists pages without their text. Use pages-articles.xml.bz2.")
    return prose(wikitext, namespaces)


def _preamble(head: bytes) -> bytes:
    """The header on one line. A broken one is left to the first shard to tell of."""
    for piece in pieces([head], _MARKS, MAX_HEADER_BYTES):
        if piece.mark == _HEADER and piece.content:
            return piece.content.translate(_ONE_LINE) if _is_valid(piece.content) else b""
        if piece.mark in (_HEADER, _PAGE):
            break
    return b""


def _is_valid(header: bytes) -> bool:
    try:
        ElementTree.fromstring(header + _END_TAG)
    except ElementTree.ParseError:
        return False
    return header.count(b"<") < MAX_TAGS


MEDIAWIKI = Format(
    "mediawiki",
    read_mediawiki,
    start=re.compile(rf"(?:(?:{_PROLOG})\s*+)*+{_ROOT}"),
    edge=re.compile(rb"(?=<page[\s>])"),
    preamble=_preamble,
    slowness=10,
)
