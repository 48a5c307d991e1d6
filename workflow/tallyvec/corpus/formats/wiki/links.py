"""The links of wikitext: which of them show in a sentence, and as what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tallyvec.corpus.formats.wiki.namespaces import CATEGORY_NAMES

_MEDIA, _FILE, _CATEGORY = "-2", "6", "14"  # the keys of these namespaces, on every wiki
# Every wiki takes these names besides its own.
_CANONICAL = {
    "media": _MEDIA,
    "file": _FILE,
    "image": _FILE,
    "category": _CATEGORY,
    **dict.fromkeys(("special", "talk", "user", "user talk", "project", "project talk", "wikipedia"), ""),
    **dict.fromkeys(("wikipedia talk", "file talk", "image talk", "mediawiki", "mediawiki talk", "template"), ""),
    **dict.fromkeys(("template talk", "help", "help talk", "category talk"), ""),
}
# A dump lists no aliases. Those of File (Bild, 그림, 画像) are known by the file's suffix.
_MEDIA_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|svg|tiff?|webp|xcf|bmp|pdf|djvu|og[gva]|opus|webm|mpe?g|mp[34]|midi?|wav|flac|stl)\Z",
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]{1,9}){0,2}|simple")
_SISTER_PROJECTS = (
    *("w", "wikt", "wiktionary", "s", "wikisource", "q", "wikiquote", "b", "wikibooks", "n", "wikinews"),
    *("v", "wikiversity", "c", "commons", "m", "meta", "d", "species"),
)

# Nearly all links: they have no colon in the target, and no link inside.
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]|:\n]*+\||(?=[^\[\]|:\n]*+\]\]))([^\[\]]*+)\]\]")
_EXTERNAL_LINK = re.compile(r"\[(?:(?:[a-z]{2,8}:)?//|mailto:|news:)[^\s\[\]]*+[ \t]*+([^\[\]\n]*+)\]", re.IGNORECASE)
_BRACKETS = re.compile(r"\[\[(?!\[)([^\[\]|\n]*+)(\|?)|\]\]")
# What MediaWiki makes a link of without brackets. Sought apart, they are found faster.
_ADDRESSES = (
    re.compile(r'https?://[^\s\[\]<>"]*+'),
    re.compile(r'ftp://[^\s\[\]<>"]*+'),
    re.compile(r"ISBN(?:\s|&nbsp;)(?:97[89][ -]?)?(?:[0-9][ -]?){9}[0-9Xx]\b"),
)


@dataclass(frozen=True)
class Namespaces:
    """The prefixes of a wiki's titles."""

    keys: Mapping[str, str]  # by folded name

    @classmethod
    def named(cls, keys: Mapping[str, str]) -> Self:
        return cls(_CANONICAL | {_folded(name): key for name, key in keys.items() if name})

    def is_article(self, title: str) -> bool:
        prefix, colon, _ = title.partition(":")
        return not colon or _folded(prefix) not in self.keys

    def knows_categories_of(self, other: Self) -> bool:
        """Whether the other wiki's category links are hidden too."""
        names = (name for name, key in other.keys.items() if key == _CATEGORY)
        return all(name in CATEGORY_NAMES or self.keys.get(name) == _CATEGORY for name in names)

    def shown(self, target: str, has_label: bool) -> str | None:
        """What a link shows before its label. None where even the label is no part of the prose."""
        prefix, colon, name = target.strip().partition(":")
        folded = _folded(prefix)
        if colon and prefix and self._is_hidden(prefix, name, has_label):
            return None
        if has_label:
            return ""
        if colon and (not prefix or folded in _SISTER_PROJECTS):
            return name
        return target

    def _is_hidden(self, prefix: str, name: str, has_label: bool) -> bool:
        folded = _folded(prefix)
        key = self.keys.get(folded)
        if key is not None:
            return key in (_FILE, _CATEGORY) or (key == _MEDIA and not has_label)
        if folded in _SISTER_PROJECTS:
            return False
        if folded in CATEGORY_NAMES or _MEDIA_FILE.search(name):
            return True
        return not has_label and _LANGUAGE.fullmatch(prefix) is not None


def _folded(name: str) -> str:
    return name.replace("_", " ").strip().lower()


def with_labels(text: str, namespaces: Namespaces) -> str:
    """Each link gives its label, which joins the letters after it: [[mill]]s."""
    text = "".join(_PLAIN_LINK.split(text))  # as sub(r"\1"), but with no call of Python for each link
    text = "".join(_EXTERNAL_LINK.split(text))
    kept = []
    opened: list[int | None] = []  # for a link that is hidden, where it starts in `kept`
    at = 0
    for mark in _BRACKETS.finditer(text):
        kept.append(text[at : mark.start()])
        at = mark.end()
        target, bar = mark.groups()
        if target is not None:
            shown = namespaces.shown(target, bool(bar))
            opened.append(len(kept) if shown is None else None)
            kept.append(" " if shown is None else shown)
        elif opened and (start := opened.pop()) is not None:
            kept[start:] = [" "]
    return "".join([*kept, text[at:]])


def without_addresses(text: str) -> str:
    for address in _ADDRESSES:
        text = address.sub(" ", text)
    return text
