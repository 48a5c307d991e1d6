"""How text is normalised: the corpus, the stop words and the queries alike."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal

from tallyvec.kernels.characters import SOFT_HYPHEN

# A vocabulary notes the rules that spelled its words, so that its queries are spelled by the same.
FIRST_RULES = 1  # kept soft hyphens, and dropped Korean prefixes and negation
SECOND_RULES = 2  # kept invisible marks, split more words, and dropped Korean hashtags and the 하다 of roots
RULES = 3

JOINER = "_"  # between the words of a phrase

_SOFT_HYPHEN_BYTES = SOFT_HYPHEN.encode()
_LEAD_BYTE = _SOFT_HYPHEN_BYTES[:1]
_JOINING_LETTERS = re.compile("[\u1160-\u11ff\U00010000-\U0001ffff]")  # all that compose with the letter before
_LONGEST_HELD = 1 << 14  # characters; so many marks in a row are part of no token that is counted

Case = bool | Literal["turkish"]


def normalize(text: str, lowercase: Case) -> str:
    text = unicodedata.normalize("NFC", text)
    if lowercase == "turkish":
        text = text.replace("İ", "i").replace("I", "ı")
    return text.lower() if lowercase else text


def normalize_word(word: str, tokenizer: str, lowercase: Case, form: str, rules: int = RULES) -> str:
    """A word as the corpus's tokens spell it."""
    if rules != FIRST_RULES:
        word = word.replace(SOFT_HYPHEN, "")
    if form == "nfkc":
        word = unicodedata.normalize("NFKC", word)
    word = normalize(word.strip(), lowercase)
    return re.sub(r"(?<=\w)\u2019(?=\w)", "'", word) if tokenizer == "words" else word


def without_soft_hyphens(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Valid UTF-8, whose blocks may end inside a character, less its soft hyphens."""
    held = b""
    for block in blocks:
        text = held + block
        if _LEAD_BYTE in text:  # a search for one byte is many times faster than one for two
            text = text.replace(_SOFT_HYPHEN_BYTES, b"")
        held = _LEAD_BYTE if text.endswith(_LEAD_BYTE) else b""
        yield text.removesuffix(held)


def in_nfkc(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Valid UTF-8 in NFKC, the same wherever its blocks end.

    NFKC moves the edges of tokens (™ becomes TM), so it comes before the text is cut between them.
    """
    held = ""
    for text in codecs.iterdecode(blocks, "utf-8"):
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
