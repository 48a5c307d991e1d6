"""How text is normalised: the corpus, the stop words and the queries alike."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from tallyvec.kernels.characters import SOFT_HYPHEN

# A vocabulary notes the rules that spelled its words, so that its queries are spelled by the same.
FIRST_RULES = 1  # kept soft hyphens, and dropped Korean prefixes and negation
RULES = 2

_SOFT_HYPHEN_BYTES = SOFT_HYPHEN.encode()
_LEAD_BYTE = _SOFT_HYPHEN_BYTES[:1]


def normalize(text: str, lowercase: bool) -> str:
    text = unicodedata.normalize("NFC", text)
    return text.lower() if lowercase else text


def normalize_word(word: str, tokenizer: str, lowercase: bool, rules: int = RULES) -> str:
    """A word as the corpus's tokens spell it."""
    if rules != FIRST_RULES:
        word = word.replace(SOFT_HYPHEN, "")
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
