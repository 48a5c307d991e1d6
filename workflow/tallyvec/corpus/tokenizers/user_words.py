"""This module reads `tokenize.user_words`, the words that the Korean, Japanese or Chinese tokenizer keeps whole."""

from tallyvec.config.keys import Config
from tallyvec.corpus.tokenizers.normalize import normalize_word
from tallyvec.corpus.tokenizers.word_lists import read_word_list
from tallyvec.errors import InputError

_KEY = "tokenize.user_words"
_LONGEST = 60  # characters; MeCab takes no word of over 255 bytes


def read_user_words(config: Config) -> tuple[str, ...]:
    """Return the words, normalised like the corpus. They are sorted, so that their order changes no result."""
    settings = config.tokenize
    entries = read_word_list(config, settings.user_words, _KEY)
    words = sorted({" ".join(normalize_word(entry, vars(settings)).split()) for entry in entries} - {""})
    if isinstance(settings.user_words, str) and not words:
        raise InputError(f"{_KEY}: the file holds no word. Add one, or use null.")
    for word in words:
        if len(word) > _LONGEST or not word.isprintable():
            raise InputError(
                f"{_KEY}: {word[:_LONGEST]!r} has a control character or over {_LONGEST} characters. "
                "Give one word a line."
            )
        if " " in word and settings.tokenizer != "korean":
            raise InputError(
                f"{_KEY}: {word!r} has a space, at which the {settings.tokenizer} tokenizer always splits. "
                "Give the words without frequencies or tags, and list a name of several words in phrases."
            )
    return tuple(words)
