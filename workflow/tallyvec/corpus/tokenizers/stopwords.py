"""These functions read `vocab.stopwords`, and warn of entries that can never match a token."""

from collections.abc import Mapping, Sequence, Set

from tallyvec.config.keys import Config
from tallyvec.corpus.tokenizers.languages import ELISIONS
from tallyvec.corpus.tokenizers.normalize import JOINER, normalize_word
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.corpus.tokenizers.word_lists import read_word_list
from tallyvec.errors import InputError

_SHOWN_CHARACTERS = 60
_SHOWN_TOKENS = 5


def read_stopwords(config: Config) -> list[str]:
    """Return the sorted entries of `vocab.stopwords`, normalised like the corpus. An entry may have several words."""
    entries = read_word_list(config, config.vocab.stopwords, "vocab.stopwords", config.phrases is not None)
    settings = config.tokenize
    spelled = {normalize_word(entry, vars(settings)) for entry in entries}
    if elisions := ELISIONS.get(settings.language):  # the usual lists have l and qu, without the apostrophe
        spelled |= {f"{entry}'" for entry in spelled if entry.lower() in elisions.words}
    spelled |= {entry for entry in map(str.strip, entries) if entry == settings.line_end_token}  # never normalised
    return sorted(spelled - {""})


def _as_token(entry: str) -> str:
    """Return the token that an entry stands for: its words joined by underscores, as in new_york."""
    return JOINER.join(entry.split())


def split_differently(words: Sequence[str], tokenizer: Tokenizer) -> dict[str, list[str]]:
    """Map each word that the tokenizer does not leave as it is to the tokens that it becomes."""
    settings = tokenizer.settings
    line_end = normalize_word(settings.line_end_token or "", vars(settings))
    elisions = ELISIONS.get(settings.language)
    enclitics = [f"'{word}" for word in elisions.enclitics] if elisions else []  # these are tokens only after a word
    plain = tokenizer.without_line_ends()
    splits = {}
    for word in words:
        if word in (line_end, settings.line_end_token, *enclitics):
            continue
        try:
            tokens = plain.split_word(word)
        except InputError:  # a user's function need not accept anything but the corpus's lines
            continue
        if tokens and word not in tokens:  # a stop word that gives no token is left out anyway
            splits[word] = tokens
    return splits


def stop_tokens(entries: Sequence[str], splits: Mapping[str, list[str]], has_phrases: bool) -> list[str]:
    """Return the sorted tokens to leave out. If phrases are joined, the entry St. Louis also covers st_louis."""
    phrases = [JOINER.join(tokens) for tokens in splits.values() if has_phrases and len(tokens) > 1]
    return sorted({*map(_as_token, entries), *phrases})


def unmatched_warnings(
    entries: Sequence[str],
    splits: Mapping[str, list[str]],
    occurring: Set[str],
    tokenizer: Tokenizer,
    has_phrases: bool,
) -> list[str]:
    """Return a warning if some stop words can match no token, or else an empty list.

    `splits` is from `split_differently`. `occurring` says which of the entries, and of their tokens, the corpus has.
    """
    still_counted = occurring - set(entries)
    unmatched = []
    for entry in filter(splits.get, entries):
        tokens = splits[entry]
        is_phrase = has_phrases and max(len(tokens), len(entry.split())) > 1
        # A segmenter may split a word differently in a sentence, so warn only if its tokens are in the corpus.
        is_certain = not tokenizer.segmenter or not still_counted.isdisjoint(tokens)
        if is_certain and not is_phrase and _as_token(entry) not in occurring:
            unmatched.append(entry)
    if not unmatched:
        return []
    example, read_as = unmatched[0][:_SHOWN_CHARACTERS], " + ".join(splits[unmatched[0]][:_SHOWN_TOKENS])
    return [
        f"vocab.stopwords: {len(unmatched):,} of {len(entries):,} stop words can match no token, such as {example!r}, "
        f"which the tokenizer reads as {read_as}. Give those tokens as entries of their own, or list the entry in "
        "phrases too."
    ]
