"""HTML: a page is one document, of the text that a browser shows. libxml2 parses it, and builds no tree."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import HEAD_BYTES, Stream
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.formats.bad_records import Faults, Remedy
from tallyvec.corpus.formats.fields import BadRecordError, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import doubt_labels
from tallyvec.corpus.formats.text.plain import undecodable_at
from tallyvec.corpus.formats.web.markup import BLOCKS, SEPARATING, UNSEEN, document, on_one_line

MAX_NESTING = 10_000  # libxml2 looks through all the open elements at each stray end tag
_START = re.compile(
    r"(?:<\?xml[^>]*+>\s*+)?(?><!--.*?-->\s*+)*+<(?:!doctype\s+html[\s>]|html\s|html>\s*+<)", re.IGNORECASE | re.DOTALL
)
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding=["']([\w.:-]+)""")
_CONTENT_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_DISPLAY_NONE = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
_BREAKING_END_TAGS = (b"</br>", b"</BR>", b"</p>", b"</P>")  # a browser breaks the line even at a stray one
# A script shows a hidden page once it has loaded. The others are empty, but libxml2 has them hold what follows.
_NEVER_HIDDEN = ("html", "body", "embed", "source", "track", "wbr")


class _VisibleText:
    """A target for the parser's events."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._depth = 0
        self._hidden_by = ""  # the outermost hidden element that is open
        self._hidden_at = 0  # and its depth

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise BadRecordError(f"the page is nested over {MAX_NESTING:,} deep", "Close its tags")
        if self._hidden_by == "p" and tag in BLOCKS:  # libxml2 knows only the blocks of HTML 4 to end a paragraph
            self._hidden_by = ""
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


class _DeclaredCharset:
    """A target that notes what the first <meta> to name an encoding calls it."""

    def __init__(self) -> None:
        self._label = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "meta" and not self._label:
            in_content = _CONTENT_CHARSET.search(attributes.get("content", "")) if "http-equiv" in attributes else None
            self._label = in_content[1] if in_content else attributes.get("charset", "")

    def close(self) -> str:
        return self._label


def read_html(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    doubt_labels("HTML", faults)
    try:
        page, encoding = _as_utf8(_whole(blocks, settings), settings, faults.name)
        if (at := first_invalid(page)) is not None:
            faults.bad_record(page.count(b"\n", 0, at) + 1, *_undecodable(page, at, encoding, settings))
        elif page:
            text = _visible_text(page)
            faults.records([1], None if faults.label_field is None else [None])
            yield document(text)
    except BadRecordError as bad:
        faults.bad_record(1, *bad.args)


def _whole(blocks: Iterable[bytes], settings: CorpusConfig) -> bytes:
    page = bytearray()
    for block in blocks:  # to the end, where a compressed file has its checksum
        if len(page) <= settings.max_record_size:
            page += block
    if len(page) > settings.max_record_size:
        raise too_large(settings)
    return bytes(page)


def _as_utf8(page: bytes, settings: CorpusConfig, name: str) -> tuple[bytes, str | None]:
    """Also the page's own encoding, if that decided. A page that is saved again as UTF-8 often keeps its old <meta>."""
    stream = Stream(name, io.BytesIO(page))
    encoding, mark = choose_encoding(stream, settings.encoding)
    stream.read(mark)
    is_legacy = settings.encoding == "auto" and not mark and first_invalid(page) is not None
    declared = _declared_encoding(page[:HEAD_BYTES]) if is_legacy else None
    return b"".join(utf8_blocks(stream, declared or encoding)), declared


def _declared_encoding(head: bytes) -> str | None:
    """Python's name for it. Browsers take a label for its superset: latin1 is cp1252, and euc-kr is cp949."""
    import webencodings
    from lxml import etree

    label = etree.fromstring(head, etree.HTMLParser(target=_DeclaredCharset(), encoding="iso-8859-1"))
    if not label and (in_xml := _XML_ENCODING.match(head)):
        label = in_xml[1].decode()
    encoding = webencodings.lookup(label)
    if not encoding or encoding.name.startswith(("utf-", "replacement", "x-user-defined")):
        return None
    return "gb18030" if encoding.name == "gbk" else encoding.codec_info.name


def _undecodable(page: bytes, at: int, declared: str | None, settings: CorpusConfig) -> tuple[str, Remedy]:
    if declared:
        return f"the bytes are not valid {declared}, which the page declares", "Name its encoding in corpus.encoding"
    return undecodable_at(page, at, settings)


def _visible_text(page: bytes) -> bytes:
    from lxml import etree

    for tag in _BREAKING_END_TAGS:
        page = page.replace(tag, tag + b" ")
    parser = etree.HTMLParser(target=_VisibleText(), encoding="utf-8", huge_tree=True)
    try:
        parser.feed(page)
        return parser.close()
    except (etree.LxmlError, UnicodeError) as error:
        raise BadRecordError(f"the page cannot be parsed ({error})") from None


def _is_hidden(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag in _NEVER_HIDDEN:
        return False
    return "hidden" in attributes or ("style" in attributes and bool(_DISPLAY_NONE.search(attributes["style"])))


HTML = Format("html", read_html, ("html", "htm", "xhtml"), _START, is_raw=True, slowness=5)
