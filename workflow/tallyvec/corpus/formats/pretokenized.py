"""These functions write a file's own tokens as text that the tokenizer splits into the same tokens."""

import re
from collections.abc import Iterable, Sequence

from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.kernels.characters import WHOLE_TOKEN

_MOST_WORDS = 5  # in a token, as in Thành phố Hồ Chí Minh
_SENTENCE_ENDS = (".", "!", "?")
_MIXED_TOKEN = re.compile(r"[^\w\0](?:[^\0]|(?<=[^\0]{2}))")  # has punctuation, and another character


def token_text(tokens: Iterable[str]) -> str:
    """Join tokens so that each stays whole. Whitespace within a token becomes an underscore."""
    return " ".join(
        [token if token.isalnum() or len(token) <= 1 else WHOLE_TOKEN + JOINER.join(token.split()) for token in tokens]
    )


def list_text(items: Sequence[str]) -> str:
    """Join a list of strings, which are either a document's tokens or its sentences."""
    text = " ".join(items)
    return text if text.count(" ") >= len(items) and _are_sentences(items) else token_text(items)


def joined_list_text(joined: str) -> str:
    """Do as `list_text` does, for items with a NUL between them. Most lists need not be split first."""
    if _MIXED_TOKEN.search(joined):
        return list_text(list(filter(None, joined.split("\0"))))
    return joined.replace("\0", " ")


def _are_sentences(items: Sequence[str]) -> bool:
    """Return whether half of the items have several words, or one is longer than a name or ends like a sentence."""
    spaced = [item for item in map(str.strip, items) if " " in item]
    is_sentence = (item.count(" ") >= _MOST_WORDS or item.endswith(_SENTENCE_ENDS) for item in spaced)
    return 2 * len(spaced) >= len(items) or any(is_sentence)
