"""These functions read `vocab.words`, which fixes the vocabulary and its order.

No entry is dropped or merged, since that would move every later word to another row than the list gives it.
"""

import csv
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tallyvec.config.keys import Config
from tallyvec.corpus.counts.words import ESCAPED_FORMULA
from tallyvec.corpus.tokenizers.normalize import JOINER, normalize_word
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.corpus.word_files import read_lines
from tallyvec.errors import ConfigError, InputError
from tallyvec.urls import redact

NumberedWord = tuple[int, str]  # a line's or an item's number, and its word

_EXPORTED_HEADER = "id,word,count"
_DELIMITERS = ",;\t"
_COUNTED_WORD = re.compile(r"\s*\S+[ \t]+\d+\s*")  # as in GloVe's vocabulary
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class FixedVocabulary:
    text: bytes  # UTF-8, with a line feed after each word
    size: int

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text).hexdigest()


def read_fixed_vocabulary(config: Config, tokenizer: Tokenizer, stopwords: Sequence[str]) -> FixedVocabulary | None:
    """Return the words of `vocab.words`, spelled as the corpus's tokens are, or None if the config has none."""
    given = config.vocab.words
    if given is None:
        return None
    if isinstance(given, str):
        lines = read_lines(config.locate(given), "vocab.words", config.corpus.encoding, config.corpus_options)
        place = f"vocab.words: {redact(given)}, line"
        entries, are_tokens = _entries_of_file(lines, place)
    else:
        place, entries, are_tokens = "vocab.words: item", enumerate(given, 1), False

    numbers: dict[str, int] = {}
    stopped = set(stopwords)
    for number, entry in entries:
        word = entry if are_tokens else _as_token(entry, config, tokenizer)
        if word in numbers:
            fault = f"is the same token as number {numbers[word]:,}, {word[:_SHOWN_CHARACTERS]!r}. List each word once"
            fault += ", or set tokenize.lowercase: false" if entry != entry.lower() and word == word.lower() else ""
        elif word in stopped:
            fault = "is in vocab.stopwords too. Remove it from one of the two"
        elif not word:
            fault = "holds no word. Remove it"
        elif len(word.split()) > 1:
            fault = "is several words. Give one word a line or an item, or join them with `phrases`"
        else:
            numbers[word] = number
            continue
        raise InputError(f"{place} {number:,}: {entry[:_SHOWN_CHARACTERS]!r} {fault}.")

    if not numbers:
        raise InputError("vocab.words holds no word. Give one word a line or an item, or use null.")
    if (most := config.vocab.max_size) and len(numbers) > most:
        raise ConfigError(
            f"vocab.words has {len(numbers):,} words, and vocab.max_size is {most:,}. "
            "Shorten the list, or set vocab.max_size: null."
        )
    return FixedVocabulary(("\n".join(numbers) + "\n").encode(), len(numbers))


def _entries_of_file(lines: Sequence[str], place: str) -> tuple[Iterator[NumberedWord], bool]:
    """Return a file's entries, and whether they are a run's exported tokens, which must stay as they are spelled."""
    for delimiter in _DELIMITERS:
        header = [cell.strip('" \r').lower() for cell in lines[0].split(delimiter)]
        if len(header) > 1 and "word" in header:
            return _column(lines, delimiter, header.index("word"), place), ",".join(header) == _EXPORTED_HEADER
    has_counts = all(map(_COUNTED_WORD.fullmatch, filter(str.strip, lines)))
    entries = ((number, line.strip()) for number, line in enumerate(lines, 1))
    return ((number, entry.split()[0] if has_counts else entry) for number, entry in entries if entry), False


def _column(lines: Sequence[str], delimiter: str, column: int, place: str) -> Iterator[NumberedWord]:
    for number, line in enumerate(lines[1:], 2):
        try:
            row = next(csv.reader([line], delimiter=delimiter, strict=True))
            if any(map(str.strip, row)):
                word = row[column].strip()
                yield number, word[1:] if ESCAPED_FORMULA.match(word) else word
        except (csv.Error, IndexError):
            raise InputError(
                f"{place} {number:,}: {line[:_SHOWN_CHARACTERS]!r} is not a row with the columns of line 1. "
                "Fix it, or give one word a line."
            ) from None


def _as_token(entry: str, config: Config, tokenizer: Tokenizer) -> str:
    """Normalise an entry like the corpus. If phrases are joined, St. Louis stands for st_louis."""
    settings = config.tokenize
    if entry == settings.line_end_token:  # never normalised
        return entry
    is_plain = entry.isascii() and entry.isalpha() and entry.islower()  # most are, and a list may have millions
    word = entry if is_plain else normalize_word(entry, vars(settings))
    if config.phrases and len(parts := word.split()) > 1:
        return JOINER.join(parts if tokenizer.segmenter else tokenizer.without_line_ends().split_word(word))
    return word
