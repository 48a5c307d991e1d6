"""These functions replace the links of wikitext by the words that they show."""

import re

from tallyvec.corpus.formats.wiki.namespaces import Namespaces

# This matches nearly all links: those with no colon in the target and no link inside.
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]|:\n]*+\||(?=[^\[\]|:\n]*+\]\]))([^\[\]]*+)\]\]")
_EXTERNAL_LINK = re.compile(r"\[(?:(?:[a-z]{2,8}:)?//|mailto:|news:)[^\s\[\]]*+[ \t]*+([^\[\]\n]*+)\]", re.IGNORECASE)
_BRACKETS = re.compile(r"\[\[(?!\[)([^\[\]|\n]*+)(\|?)|\]\]")
# MediaWiki makes links of these without brackets. Three patterns are faster than one.
_ADDRESSES = (
    re.compile(r'https?://[^\s\[\]<>"]*+'),
    re.compile(r'ftp://[^\s\[\]<>"]*+'),
    re.compile(r"ISBN(?:\s|&nbsp;)(?:97[89][ -]?)?(?:[0-9][ -]?){9}[0-9Xx]\b"),
)


def without_links(text: str, namespaces: Namespaces) -> str:
    """Replace each link by its label. The letters after it join the label, as in [[mill]]s."""
    text = "".join(_PLAIN_LINK.split(text))  # faster than sub(r"\1"), which calls Python for each link
    text = "".join(_EXTERNAL_LINK.split(text))
    kept = []
    opened: list[int | None] = []  # for a link that is hidden, where it starts in `kept`
    at = 0
    for mark in _BRACKETS.finditer(text):
        kept.append(text[at : mark.start()])
        at = mark.end()
        target, bar = mark.groups()
        if target is not None:
            shown = namespaces.link_text(target, bool(bar))
            opened.append(len(kept) if shown is None else None)
            kept.append(" " if shown is None else shown)
        elif opened and (start := opened.pop()) is not None:
            kept[start:] = [" "]
    return "".join([*kept, text[at:]])


def without_addresses(text: str) -> str:
    """Remove bare URLs and ISBNs."""
    for address in _ADDRESSES:
        text = address.sub(" ", text)
    return text
