"""How text is normalised: the corpus, the stop words and the queries alike."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal

from tallyvec.kernels.characters import INVISIBLE_MARKS, SOFT_HYPHEN

# A vocabulary notes the rules that spelled its words, so that its queries are spelled by the same.
FIRST_RULES = 1  # kept soft hyphens, and dropped Korean prefixes and negation
SECOND_RULES = 2  # kept invisible marks, split more words, and dropped Korean hashtags and the 하다 of roots
RULES = 3

JOINER = "_"  # between the words of a phrase

_INVISIBLE = {FIRST_RULES: "", SECOND_RULES: SOFT_HYPHEN, RULES: INVISIBLE_MARKS}
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)\u2019(?=\w)")
_GERSHAYIM = re.compile("(?<=[\u05d0-\u05ea])\u05f4(?=[\u05d0-\u05ea])")
_JOINING_LETTERS = re.compile("[\u1160-\u11ff\U00010000-\U0001ffff]")  # all that compose with the letter before
_LONGEST_HELD = 1 << 14  # characters; so many marks in a row are part of no token that is counted

Case = bool | Literal["turkish"]


def visible(text: str, rules: int = RULES) -> str:
    """The text without the marks that are no part of a spelling."""
    for mark in _INVISIBLE[rules]:  # several times faster than a regular expression or str.translate
        text = text.replace(mark, "")
    return text


def normalize(text: str, lowercase: Case, rules: int = RULES) -> str:
    text = unicodedata.normalize("NFC", text)
    if lowercase == "turkish":
        text = text.replace("İ", "i").replace("I", "ı")
    elif lowercase and rules > SECOND_RULES:
        text = text.replace("İ", "i")  # str.lower would give it a second dot
    return text.lower() if lowercase else text


def normalize_word(word: str, tokenizer: str, lowercase: Case, form: str, rules: int = RULES) -> str:
    """A word as the corpus's tokens spell it."""
    word = visible(word, rules)
    if form == "nfkc":
        word = unicodedata.normalize("NFKC", word)
    word = normalize(word.strip(), lowercase, rules)
    if tokenizer != "words":
        return word
    if rules > SECOND_RULES:
        word = _GERSHAYIM.sub('"', word.strip("\u200c\u200d"))
    return _CURLY_APOSTROPHE.sub("'", word)


def in_nfkc(blocks: Iterable[bytes], rules: int) -> Iterator[bytes]:
    """Valid UTF-8 in NFKC and without invisible marks, the same wherever its blocks end.

    NFKC moves the edges of tokens (™ becomes TM), so it comes before the text is cut between them.
    """
    held = ""
    for decoded in codecs.iterdecode(blocks, "utf-8"):
        text = visible(decoded, rules)
        cut = _last_fresh_start(text)
        if cut is None and len(held) + len(text) <= _LONGEST_HELD:
            held += text
            continue
        cut = len(text) if cut is None else cut
        yield unicodedata.normalize("NFKC", held + text[:cut]).encode()
        held = text[cut:]
    yield unicodedata.normalize("NFKC", held).encode()


def _last_fresh_start(text: str) -> int | None:
    """The offset of the last character that NFKC cannot join to those before it, nor move among them."""
    for at in reversed(range(len(text))[-_LONGEST_HELD:]):
        first = unicodedata.normalize("NFKD", text[at])[0]
        category = unicodedata.category(first)[0]
        if not (category == "M" or (category == "L" and _JOINING_LETTERS.match(first))):
            return at
    return None
