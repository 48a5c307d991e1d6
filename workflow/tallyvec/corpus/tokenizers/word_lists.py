"""These functions read a list of words that a config holds or names, as people write such lists."""

import re
from collections.abc import Sequence

from tallyvec.config.keys import Config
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


def read_word_list(config: Config, given: list[str] | str | None, key: str, has_phrases: bool = False) -> list[str]:
    """Return the entries of a key's list or file, as they are written. An entry may have several words."""
    if isinstance(given, str):
        lines = read_lines(config.locate(given), key, config.corpus.encoding, config.corpus_options)
        return _entries_of_file(lines, f"{key}: {redact(given)}", has_phrases)
    return [item for entry in given or [] for item in (list_items(entry) if ", " in entry else [entry])]


def _entries_of_file(lines: Sequence[str], name: str, has_phrases: bool) -> list[str]:
    if bracketed := _BRACKETED.fullmatch("\n".join(lines).strip()):
        lines = bracketed[1].split("\n")
    rows = [row for line in lines if (row := list_items(_COMMENT.sub("", line)))]
    if _is_table(rows):
        raise InputError(
            f"{name} looks like a table, with rows such as "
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
