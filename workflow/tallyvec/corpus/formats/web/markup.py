"""What pages, subtitles and cleaning share: HTML's elements and entities, and the end of a document."""

import html
import re
from collections.abc import Callable
from html.entities import html5

from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

# After the Rendering section of the HTML standard.
BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "dir", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header",
    "hgroup", "hr", "html", "legend", "li", "listing", "main", "menu", "nav", "ol", "p", "plaintext", "pre", "search",
    "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul", "xmp",
})  # fmt: skip
SEPARATING = BLOCKS | {"br", "button", "input", "optgroup", "option", "select", "svg", "text", "textarea"}
# A ruby reading (rt) is shown above its word. Left in, it would stand in the middle of it.
UNSEEN = frozenset({
    "annotation", "annotation-xml", "audio", "canvas", "datalist", "desc", "iframe", "metadata", "noembed", "noframes",
    "noscript", "rp", "rt", "script", "style", "template", "title", "video",
})  # fmt: skip

# Browsers resolve many more without a semicolon, and would spoil "salt&notes" and "?a=1&copy=2".
_ENTITY = re.compile(rb"&(?:#\d{1,8};|#[xX][0-9a-fA-F]{1,8};|(\w{2,32});|(?:nbsp|amp|quot|lt|gt)(?![\w=]))")
_ENDS_TO_SPACES = bytes.maketrans(b"\r\n" + DOCUMENT_END + RECORD_LINE_END, 4 * b" ")
_RECORD_MARKS = bytes.maketrans(b"\r\n" + DOCUMENT_END + RECORD_LINE_END, 2 * RECORD_LINE_END + 2 * b" ")


def document(text: bytes) -> bytes:
    """As `text.documents` does for one text, but from valid UTF-8, which saves decoding it."""
    return text.translate(_RECORD_MARKS) + DOCUMENT_END


def on_one_line(text: bytes) -> bytes:
    return text.translate(_ENDS_TO_SPACES)


def replaced(pattern: re.Pattern[bytes], stand_in: Callable[[re.Match[bytes]], bytes], text: bytes) -> bytes:
    """As `pattern.sub`, which would hold some hundred bytes for each match."""
    result = bytearray()
    at = 0
    for match in pattern.finditer(text):
        result += text[at : match.start()]
        result += stand_in(match)
        at = match.end()
    return bytes(result) + text[at:]


def resolved(text: bytes) -> bytes:
    """With characters for entities. None of them ends a line or a document."""
    return replaced(_ENTITY, _characters, text) if b"&" in text else text


def _characters(entity: re.Match[bytes]) -> bytes:
    if entity[1] and f"{entity[1].decode()};" not in html5:
        return entity[0]
    characters = html.unescape(entity[0].decode()) or " "  # it gives nothing for a control character
    return on_one_line(characters.encode())
