"""How text is normalised: the corpus, the stop words and the queries alike."""

import re
import unicodedata


def normalize(text: str, lowercase: bool) -> str:
    text = unicodedata.normalize("NFC", text)
    return text.lower() if lowercase else text


def normalize_word(word: str, tokenizer: str, lowercase: bool) -> str:
    """A word as the corpus's tokens spell it."""
    word = normalize(word.strip(), lowercase)
    return re.sub(r"(?<=\w)\u2019(?=\w)", "'", word) if tokenizer == "words" else word
