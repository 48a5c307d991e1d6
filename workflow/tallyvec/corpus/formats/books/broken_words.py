"""This module joins the words that the ends of a PDF's lines and pages broke."""

import re

PAGE_END = "\f"
_BREAK = "\ufffe"  # pdfium puts it in place of a hyphen and the line end after it

_LETTER = r"[^\W\d_]"
_PART = r"[^\W_]{1,50}"
_HYPHENS = "-\xad\u2010"
_UNSPACED = "[\u3005\u3041-\u30ff\u3400-\u9fff]"  # Chinese and Japanese, whose lines may end within any word
_HANGUL = "[\uac00-\ud7a3]"

_WORD = re.compile(_PART)
_COMPOUND = re.compile(rf"\b({_PART})[-\u2010](?=({_PART}))")
# pdfium misses a hyphen that a space follows.
_AT_LINE_END = re.compile(rf"[{_HYPHENS}](?<={_LETTER}.) *\n *(?={_LETTER})")
# A page's number may stand between the two parts.
_AT_PAGE_END = re.compile(rf"[{_HYPHENS}{_BREAK}](?<={_LETTER}.)[ \n]*+\d*+[ \n]*+\f(?:\d++ *\n)?(?=({_LETTER}))")
_BROKEN = re.compile(rf"\b({_PART}){_BREAK}(?=({_PART}))")
_BROKEN_UNSPACED = re.compile(rf"\n(?<={_UNSPACED}\n)(?={_UNSPACED})")
_BROKEN_HANGUL = re.compile(rf"\b({_HANGUL}{{1,50}})\n(?=({_HANGUL}{{1,50}}))")


def with_words_joined(text: str) -> str:
    """Return the text with its broken words made whole. A break that is ambiguous follows the rest of the text."""
    text = _AT_PAGE_END.sub(_across_pages, _AT_LINE_END.sub(_BREAK, text))
    text = _BROKEN_UNSPACED.sub("", text)
    lowered = text.lower()
    words = {found[0] for found in _WORD.finditer(lowered)}
    compounds = {found.groups() for found in _COMPOUND.finditer(lowered)}

    def at_hyphen(found: re.Match[str]) -> str:
        first, second = found.groups()
        if (first + second).lower() in words:
            return first
        starts_anew = second[0].isdigit() or (second[0].isupper() and not first.isupper())  # UTF-8, Anglo-Saxon
        return f"{first}-" if starts_anew or (first.lower(), second.lower()) in compounds else first

    def in_hangul(found: re.Match[str]) -> str:  # Korean has spaces, but breaks a word without a hyphen
        return found[1] if found[1] + found[2] in words else found[0]

    text = _BROKEN_HANGUL.sub(in_hangul, _BROKEN.sub(at_hyphen, text))
    return text.replace(_BREAK, "-").replace(PAGE_END, "\n")


def _across_pages(found: re.Match[str]) -> str:
    """Mark a break, unless the next page starts with a capital, as a running head does."""
    return found[0] if found[1].isupper() else _BREAK
