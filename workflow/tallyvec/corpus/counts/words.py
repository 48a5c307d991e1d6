"""A matrix's word list has a word a line, or GloVe's `word count` lines, or is the vocabulary's CSV export."""

import array
import csv
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallyvec.corpus.containers.members import Stream, members
from tallyvec.corpus.counts.cells import first_false, numbered_batches, quoted
from tallyvec.corpus.decoding import EncodingRemedy
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.word_files import text_blocks
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.words import Lexicon

_CSV_HEADER = re.compile(r'"?id"?,"?word"?,"?count"?')
_COUNTED_WORD = re.compile(r"(.*\S)[ \t]+([-+]?[0-9][0-9.eE+-]*)[ \t]*")
_WORD_COUNT = re.compile(r"[0-9]{1,18}")  # these fit in 64 bits
_WHITESPACE = re.compile(r"\s")
ESCAPED_FORMULA = re.compile("'[-=+@＝＋－＠]")  # the export adds the apostrophe for spreadsheets


def read_words(file: SourceFile, options: Mapping[str, Any], encoding: str) -> tuple[Array, Array | None]:
    """Return the words as UTF-8 with a line feed after each, and their int64 counts if the file has them."""
    parser = _WordListParser(file.name, encoding)
    with open_file(file, options) as raw:
        for number, stream in enumerate(members(Stream(file.name, raw))):
            if number:
                raise InputError(f"{file.name} holds several files. Unpack it, and name the word list.")
            for first, lines in numbered_batches(file.name, text_blocks(stream, encoding)):
                parser.add(first, lines)
    if not parser.lexicon.size:
        raise InputError(f"{file.name} has no words. List a word a line, in the order of the matrix's rows.")
    counts = np.array(parser.counts, np.int64) if parser.counts else None
    return parser.lexicon.words.text.copy(), counts  # the copy frees the lexicon's spare capacity


class _LineError(Exception):
    """A line is malformed. The message continues a sentence that starts with the line."""


class _WordListParser:
    """The parser collects a list's words and counts. The first line sets the format of all the others."""

    def __init__(self, name: str, encoding: str) -> None:
        self._name, self._encoding = name, encoding
        self.lexicon = Lexicon()
        self.counts = array.array("q")
        self._format = "words"
        self._first_blank_line = 0  # none yet; a blank line is an error only once a word follows

    def add(self, first: int, lines: list[bytes]) -> None:
        words = []
        for number, line in enumerate(lines, first):
            try:
                if word := self._parse(number, line.decode()):
                    words.append(word)
            except UnicodeDecodeError:
                remedy = EncodingRemedy(b"\n".join(lines), self._encoding)
                raise self._error(number, f"the bytes are not valid text. {remedy}.") from None
            except _LineError as error:
                raise self._error(number, f"{quoted(line)} {error}") from None
        if not words:
            return
        known, first_line = self.lexicon.size, 2 if self._format == "csv" else 1
        ids, _ = self.lexicon.add(np.frombuffer(bytearray("\n".join(words).encode() + b"\n"), np.uint8))
        if (at := first_false(ids == known + np.arange(len(ids)))) is not None:
            cause = f"{words[at]!r} repeats line {first_line + ids[at]:,} (words are compared in NFC)"
            raise self._error(first_line + known + at, f"{cause}. Give each row of the matrix a word of its own.")

    def _parse(self, number: int, line: str) -> str | None:
        if not line.strip():
            self._first_blank_line = self._first_blank_line or number
            return None
        if self._first_blank_line:
            raise self._error(self._first_blank_line, "it is blank. Remove it, or give that row of the matrix a word.")
        if number == 1 and _CSV_HEADER.fullmatch(line):
            self._format = "csv"
            return None
        if number == 1 and _COUNTED_WORD.fullmatch(line):
            self._format = "counts"
        word, count = line, None
        if self._format == "counts":
            if not (match := _COUNTED_WORD.fullmatch(line)):
                raise _LineError("is not a word and its count, as line 1 is. Give a count on every line or on none.")
            word, count = match.groups()
        elif self._format == "csv":
            try:
                index, word, count = next(csv.reader([line], strict=True))
            except (csv.Error, ValueError):
                raise _LineError("is not an id, a word and a count. Fix it, or export the words again.") from None
            if index != str(len(self.counts)) or not word:
                raise _LineError(f"should have the id {len(self.counts)} and a word. Keep every row, in order of id.")
            word = word[1:] if ESCAPED_FORMULA.match(word) else word
        if count is not None:
            if not _WORD_COUNT.fullmatch(count):
                raise _LineError("has a count that is not a whole number from 0, of up to 18 digits. Fix it.")
            self.counts.append(int(count))
        if _WHITESPACE.search(word):
            raise _LineError("has whitespace in its word. Join its parts with _, and give all lines a count or none.")
        return unicodedata.normalize("NFC", word)

    def _error(self, line: int, message: str) -> InputError:
        return InputError(f"{self._name}, line {line:,}: {message}")
