"""These functions read and tokenize the phrases that a user lists under `phrases`."""

import re
from collections.abc import Sequence

from tallyvec.config.keys import Config
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.formats.batches import marked_text
from tallyvec.corpus.formats.pretokenized import token_text
from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.corpus.tokenizers.word_lists import list_items
from tallyvec.corpus.word_files import read_lines
from tallyvec.errors import InputError

MOST_WORDS = 50  # in a listed phrase
_SHOWN_CHARACTERS = 60
_INNER_JOINER = re.compile(rf"(?<=[^\W_]|'){JOINER}(?=[^\W_])")  # new_york stands for new york, l'_eau for l' eau


def read_phrases(config: Config) -> list[str] | None:
    """Return the listed phrases as they are written, sorted, or None if the config has no list."""
    settings = config.phrases
    if settings is None or not settings.is_listed:
        return None
    entries = settings.list or []
    if settings.file:
        entries = read_lines(config.locate(settings.file), "phrases", config.corpus.encoding, config.corpus_options)
    entries = sorted({phrase.strip() for entry in entries for phrase in _phrases_in(entry)} - {""})
    if not entries:
        raise InputError(f"phrases: the {'file' if settings.file else 'list'} holds no phrase. Add one, or use null.")
    return entries


def _phrases_in(entry: str) -> list[str]:
    """Split an entry at its commas, but only if every piece has several words (unlike Washington, D.C.)."""
    items = [_INNER_JOINER.sub(" ", item) for item in list_items(entry)]
    if len(items) > 1 and all(" " in item for item in items):
        return items
    return [entry if " " in entry.strip() else _INNER_JOINER.sub(" ", entry)]


def split_phrases(entries: Sequence[str], tokenizer: Tokenizer) -> tuple[list[list[str]], list[str]]:
    """Return the tokens of each entry that has at least two, and a warning if other entries have fewer."""
    plain = tokenizer.without_line_ends()
    splits = plain.split_records([marked_text(list(entries))])
    phrases = []
    single = []
    for entry, tokens in zip(entries, splits, strict=True):
        shown = entry[:_SHOWN_CHARACTERS]
        if len(tokens) > MOST_WORDS or len(JOINER.join(tokens).encode()) > MAX_TOKEN_BYTES:
            raise InputError(
                f"phrases: {shown!r} has over {MOST_WORDS} tokens or {MAX_TOKEN_BYTES:,} bytes. Give one phrase a line."
            )
        if len(tokens) > 1:
            phrases.append(tokens)
        else:
            single.append(shown)
    if tokenizer.settings.tokenizer == "words":  # a treebank keeps the St. of St. Louis whole
        whole = plain.split_records([marked_text([token_text(entry.split()) for entry in entries])])
        phrases += [tokens for tokens, split in zip(whole, splits, strict=True) if len(tokens) > 1 and tokens != split]
    if not single:
        return phrases, []
    message = (
        f"phrases: {len(single):,} of {len(entries):,} give fewer than two tokens, such as {single[0]!r}, "
        "so they join nothing. Write a phrase as the text has it, with spaces."
    )
    if not phrases:
        raise InputError(message)
    return phrases, [message]
