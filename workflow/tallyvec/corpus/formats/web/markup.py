"""HTML's elements and entities are defined here, for pages, subtitles and corpus.strip."""

import html
import re
from collections.abc import Callable
from html.entities import html5

from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

# These follow the Rendering section of the HTML standard.
BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "dir", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header",
    "hgroup", "hr", "html", "legend", "li", "listing", "main", "menu", "nav", "ol", "p", "plaintext", "pre", "search",
    "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul", "xmp",
})  # fmt: skip
# These elements separate the words on their two sides.
SEPARATING = BLOCKS | {"br", "button", "input", "optgroup", "option", "select", "svg", "text", "textarea"}
# The content of these is left out. A ruby reading (rt) is visible, but it would land in the middle of its word.
UNSEEN = frozenset({
    "annotation", "annotation-xml", "audio", "canvas", "datalist", "desc", "iframe", "metadata", "noembed", "noframes",
    "noscript", "rp", "rt", "script", "style", "template", "title", "video",
})  # fmt: skip

# html.unescape resolves many more entities without a semicolon, and would spoil "salt&notes" and "?a=1&copy=2".
_ENTITY = re.compile(rb"&(?:#\d{1,8};|#[xX][0-9a-fA-F]{1,8};|(\w{2,32});|(?:nbsp|amp|quot|lt|gt)(?![\w=]))")
_ENDS_TO_SPACES = bytes.maketrans(b"\r\n" + DOCUMENT_END + RECORD_LINE_END, 4 * b" ")


def on_one_line(text: bytes) -> bytes:
    return text.translate(_ENDS_TO_SPACES)


def replaced(pattern: re.Pattern[bytes], replacement: Callable[[re.Match[bytes]], bytes], text: bytes) -> bytes:
    """Do what `pattern.sub` does, without holding about a hundred bytes for each match until the end."""
    result = bytearray()
    at = 0
    for match in pattern.finditer(text):
        result += text[at : match.start()]
        result += replacement(match)
        at = match.end()
    return bytes(result) + text[at:]


def with_entities_resolved(text: bytes) -> bytes:
    """Replace entities by their characters. One that would end a line or a document becomes a space."""
    return replaced(_ENTITY, _characters, text) if b"&" in text else text


def _characters(entity: re.Match[bytes]) -> bytes:
    if entity[1] and f"{entity[1].decode()};" not in html5:
        return entity[0]
    characters = html.unescape(entity[0].decode()) or " "  # it gives nothing for a control character
    return on_one_line(characters.encode())
