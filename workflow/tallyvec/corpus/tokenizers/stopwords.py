"""Reading the stop words, and telling those that can match no token from those that merely do not occur."""

import re
from collections.abc import Mapping, Sequence, Set

from tallyvec.config import Config
from tallyvec.corpus.tokenizers.normalize import normalize_word
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.corpus.wordfiles import read_lines
from tallyvec.errors import InputError

_LIST_SYNTAX = re.compile(r"""^\[?["'].+["'][,\]]?$|[^\W\d][,;][^\W\d]""")  # a quoted word, or words and commas
_SHOWN_CHARACTERS = 60
_SHOWN_TOKENS = 5


def read_stopwords(config: Config) -> list[str]:
    """The entries of `vocab.stopwords`, normalised as the corpus is, and sorted."""
    entries = config.vocab.stopwords or []
    if isinstance(entries, str):
        entries = read_lines(config.locate(entries), "vocab.stopwords", config.corpus.encoding, config.corpus_options)
    settings = config.tokenize
    spelled = {entry.strip() for entry in entries if entry.strip() == settings.line_end_token}
    spelled |= {normalize_word(entry, settings.tokenizer, settings.lowercase, settings.normalize) for entry in entries}
    return sorted(spelled - {""})


def split_differently(words: Sequence[str], tokenizer: Tokenizer) -> dict[str, list[str]]:
    """The words that the tokenizer turns into other tokens, with those tokens."""
    settings = tokenizer.settings
    line_end = normalize_word(settings.line_end_token or "", settings.tokenizer, settings.lowercase, settings.normalize)
    plain = tokenizer.without_line_ends()
    splits = {}
    for word in words:
        if word in (line_end, settings.line_end_token):
            continue
        try:
            tokens = plain.split_word(word)
        except InputError:  # a user's function need not accept anything but the corpus's lines
            continue
        if tokens and word not in tokens:  # one that gives no token is not counted, which is what was asked
            splits[word] = tokens
    return splits


def unmatched_warnings(
    entries: Sequence[str], splits: Mapping[str, list[str]], occurring: Set[str], tokenizer: Tokenizer
) -> list[str]:
    """`occurring` holds those of the entries, and of the tokens in `splits`, that the corpus has."""
    still_counted = occurring - set(entries)

    def fault(entry: str) -> str | None:
        if entry.split() != [entry] or _LIST_SYNTAX.search(entry):
            return "which is not one bare word"
        tokens = splits.get(entry, [])
        # A segmenter may split a word otherwise in a sentence, so it takes the corpus to show that the entry failed.
        if tokens and (not tokenizer.segmenter or still_counted & set(tokens)):
            return f"which the tokenizer reads as {' + '.join(tokens[:_SHOWN_TOKENS])}"
        return None

    faults = [(entry, cause) for entry in entries if entry not in occurring and (cause := fault(entry))]
    if not faults:
        return []
    example, cause = faults[0]
    return [
        f"vocab.stopwords: {len(faults):,} of {len(entries):,} stop words can match no token, such as "
        f"{example[:_SHOWN_CHARACTERS]!r}, {cause}. "
        "Give one token a line, spelled as in the vocabulary, with no commas or quotes."
    ]
