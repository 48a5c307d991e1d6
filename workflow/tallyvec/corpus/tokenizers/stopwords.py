"""These functions read `vocab.stopwords`, and warn of entries that can never match a token."""

import re
from collections.abc import Mapping, Sequence, Set

from tallyvec.config.keys import Config
from tallyvec.corpus.tokenizers.normalize import JOINER, normalize_word
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.corpus.word_files import read_lines
from tallyvec.errors import InputError
from tallyvec.urls import redact

_SEPARATORS = ",;\t\uff0c\u3001"
# An item is a quoted string, or everything up to the next separator. The comma in 2,000 is not a separator.
_ITEM = re.compile(rf"""\s*+(?:(["'])(.+?)\1\s*+(?=[{_SEPARATORS}]|$)|((?:[^{_SEPARATORS}]|(?<=\d),(?=\d))+))""")
_BRACKETED = re.compile(r"(?:\w+ *= *)?[\[({](?!\w*[\])}])(.*,.*)[\])}]", re.DOTALL)  # a list of JSON or Python
_COMMENT = re.compile(r"(?:^|\s)[#|]\s.*")  # as in Solr's and Snowball's lists
_WORD = re.compile(r"\w")
_MOST_WORDS = 4  # per entry, on average; if there are more, spaces must be separators too
_FEWEST_TABLE_ROWS = 4
_SHOWN_CHARACTERS = 60
_SHOWN_TOKENS = 5


def read_stopwords(config: Config) -> list[str]:
    """Return the sorted entries of `vocab.stopwords`, normalised like the corpus. An entry may have several words."""
    given = config.vocab.stopwords or []
    if isinstance(given, str):
        lines = read_lines(config.locate(given), "vocab.stopwords", config.corpus.encoding, config.corpus_options)
        entries = _entries_of_file(lines, redact(given), config.phrases is not None)
    else:
        entries = [item for entry in given for item in (list_items(entry) if ", " in entry else [entry])]
    settings = config.tokenize
    spelled = {normalize_word(entry, settings.tokenizer, settings.lowercase, settings.normalize) for entry in entries}
    spelled |= {entry for entry in map(str.strip, entries) if entry == settings.line_end_token}  # never normalised
    return sorted(spelled - {""})


def _entries_of_file(lines: Sequence[str], name: str, has_phrases: bool) -> list[str]:
    if bracketed := _BRACKETED.fullmatch("\n".join(lines).strip()):
        lines = bracketed[1].split("\n")
    rows = [row for line in lines if (row := list_items(_COMMENT.sub("", line)))]
    if _is_table(rows):
        raise InputError(
            f"vocab.stopwords: {name} looks like a table, with rows such as "
            f"{', '.join(rows[1])[:_SHOWN_CHARACTERS]!r}. Save only its column of words."
        )
    entries = [item for row in rows for item in row]
    words = [word for entry in entries for word in entry.split()]
    is_one_line = len(entries) == 1 and not has_phrases
    return words if is_one_line or len(words) > _MOST_WORDS * len(entries) else entries


def list_items(line: str) -> list[str]:
    """Split one line of a list into its entries, without quotes. A line of only punctuation is split at spaces."""
    line = line.strip()
    if not _WORD.search(line) and not (line.startswith(("'", '"')) and line.rstrip(",")[2:].endswith(line[0])):
        return line.split()
    items = (quoted or bare.strip() for _, quoted, bare in _ITEM.findall(line))
    return list(filter(None, items))


def _is_table(rows: Sequence[list[str]]) -> bool:
    """Return whether the rows have a column of numbers or of repeated labels beside the words."""
    if len(rows) < _FEWEST_TABLE_ROWS or len({len(row) for row in rows[1:]}) > 1 or len(rows[1]) == 1:
        return False
    columns = zip(*rows[1:], strict=True)  # the first may be a header
    return any(
        2 * len(set(column)) <= len(column) or all(re.fullmatch(r"[\d.,]+", cell) for cell in column)
        for column in columns
    )


def _as_token(entry: str) -> str:
    """Return the token that an entry stands for: its words joined by underscores, as in new_york."""
    return JOINER.join(entry.split())


def split_differently(words: Sequence[str], tokenizer: Tokenizer) -> dict[str, list[str]]:
    """Map each word that the tokenizer does not leave as it is to the tokens that it becomes."""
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
