"""This module reads HTML, without building a tree. A page is one document: the text that a browser shows."""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import HEAD_BYTES, Stream
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large, undecodable
from tallyvec.corpus.formats.gutenberg_licence import LicenceFilter, is_gutenberg
from tallyvec.corpus.formats.web.markup import BLOCKS, SEPARATING, UNSEEN, on_one_line
from tallyvec.kernels.characters import DOCUMENT_END

_MAX_NESTING = 10_000  # libxml2 looks through all the open elements at each stray end tag
_START = re.compile(
    r"(?:<\?xml[^>]*+>\s*+)?(?><!--.*?-->\s*+)*+<(?:!doctype\s+html[\s>]|html\s|html>\s*+<)", re.IGNORECASE | re.DOTALL
)
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding=["']([\w.:-]+)""")
_CONTENT_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_DISPLAY_NONE = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
_BREAKING_END_TAGS = (b"</br>", b"</BR>", b"</p>", b"</P>")  # a browser breaks the line even at a stray one
# A script shows a hidden body once it has loaded. The others are void elements, but libxml2 puts what follows in them.
_NEVER_HIDDEN = ("html", "body", "embed", "source", "track", "wbr")


class _VisibleText:
    """lxml calls this parser target, which collects the text outside hidden elements."""

    def __init__(self, anchors: Collection[str]) -> None:
        self._anchors = anchors
        self._text = bytearray()
        self._depth = 0
        self._hidden_by = ""  # the outermost hidden element that is open
        self._hidden_at = 0  # and its depth

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_NESTING:
            raise BadRecordError(f"the page is nested over {_MAX_NESTING:,} deep", "Close its tags")
        if self._hidden_by == "p" and tag in BLOCKS:  # libxml2 knows only the blocks of HTML 4 to end a paragraph
            self._hidden_by = ""
        if self._anchors and attributes.get("id", attributes.get("name")) in self._anchors:
            self._text += DOCUMENT_END
        if self._hidden_by:
            return
        if tag in UNSEEN or (attributes and _is_hidden(tag, attributes)):
            self._hidden_by = tag
            self._hidden_at = self._depth
        elif tag in SEPARATING:
            self._text += b"\n"

    def end(self, tag: str) -> None:
        if not self._hidden_by and tag in SEPARATING:
            self._text += b"\n"
        if self._depth == self._hidden_at:
            self._hidden_by = ""
        self._depth -= 1

    def data(self, text: str) -> None:
        if not self._hidden_by:
            self._text += on_one_line(text.encode())

    def close(self) -> bytes:
        return bytes(self._text)


def read_html(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Batch]:
    try:
        page = _whole(blocks, context.settings)
    except BadRecordError as bad:
        context.bad_record(1, *bad.args)
        return
    if page and (text := page_text(page, context)) is not None:
        yield Batch([LicenceFilter(context.name, text).kept(text) if is_gutenberg(text) else text], [1])


def page_text(page: bytes, context: ReadContext, anchors: Collection[str] = ()) -> bytes | None:
    """Return the text that a browser shows of a page, or None if the page is skipped as a bad record.

    `DOCUMENT_END` is put before each element that one of the anchors names.
    """
    settings = context.settings
    try:
        page, declared = _as_utf8(page, settings, context.name)
        if (at := first_invalid(page)) is None:
            return _visible_text(page, anchors) if page else b""
        cause, remedy = undecodable(page, settings, at)
        if declared:
            cause = f"the bytes are not valid {declared}, which the page declares"
        line = page.count(b"\n", 0, at) + 1
        context.bad_record(line, cause, "Name its encoding in corpus.encoding" if declared else remedy)
    except BadRecordError as bad:
        context.bad_record(1, *bad.args)
    return None


def _whole(blocks: Iterable[bytes], settings: CorpusConfig) -> bytes:
    page = bytearray()
    for block in blocks:  # read to the end, where a compressed file has its checksum
        if len(page) <= settings.max_record_size:
            page += block
    if len(page) > settings.max_record_size:
        raise too_large(settings)
    return bytes(page)


def _as_utf8(page: bytes, settings: CorpusConfig, name: str) -> tuple[bytes, str | None]:
    """Return a page in UTF-8, and the encoding that it declares if that was used.

    Valid UTF-8 wins over the declaration, since a page that is saved again as UTF-8 often keeps its old <meta>.
    """
    stream = Stream(name, io.BytesIO(page))
    encoding, mark = choose_encoding(stream, settings.encoding)
    stream.read(mark)
    is_legacy = settings.encoding == "auto" and not mark and first_invalid(page) is not None
    declared = _declared_encoding(page[:HEAD_BYTES]) if is_legacy else None
    return b"".join(utf8_blocks(stream, declared or encoding)), declared


def _declared_encoding(head: bytes) -> str | None:
    """Return Python's name for the encoding that a page declares. As in browsers, latin1 means cp1252, and so on."""
    import webencodings
    from lxml import etree

    root = etree.fromstring(head, etree.HTMLParser(encoding="iso-8859-1"))
    label = next(filter(None, map(_charset, () if root is None else root.iter("meta"))), "")
    if not label and (in_xml := _XML_ENCODING.match(head)):
        label = in_xml[1].decode()
    encoding = webencodings.lookup(label)
    if not encoding or encoding.name.startswith(("utf-", "replacement", "x-user-defined")):
        return None
    return "gb18030" if encoding.name == "gbk" else encoding.codec_info.name


def _charset(meta: Any) -> str:
    in_content = _CONTENT_CHARSET.search(meta.get("content", "")) if "http-equiv" in meta.attrib else None
    return in_content[1] if in_content else meta.get("charset", "")


def _visible_text(page: bytes, anchors: Collection[str]) -> bytes:
    from lxml import etree

    for tag in _BREAKING_END_TAGS:
        page = page.replace(tag, tag + b" ")
    parser = etree.HTMLParser(target=_VisibleText(anchors), encoding="utf-8", huge_tree=True)
    try:
        parser.feed(page)
        return parser.close()
    except (etree.LxmlError, UnicodeError) as error:
        raise BadRecordError(f"the page cannot be parsed ({error})") from None


def _is_hidden(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag in _NEVER_HIDDEN:
        return False
    return "hidden" in attributes or ("style" in attributes and bool(_DISPLAY_NONE.search(attributes["style"])))


HTML = Format("html", read_html, ("html", "htm", "xhtml"), takes="bytes", start=_START, has_fields=False, slowness=5)
