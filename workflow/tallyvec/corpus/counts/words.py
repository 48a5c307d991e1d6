"""The words of a matrix of counts: a word a line, GloVe's `word count` lines, or the vocabulary's CSV export."""

import array
import csv
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tallyvec.corpus.containers.failed_downloads import refuse_error_page
from tallyvec.corpus.containers.members import Stream, members
from tallyvec.corpus.counts.cells import first_false
from tallyvec.corpus.counts.lines import Lines, numbered_batches, quoted
from tallyvec.corpus.decoding import EncodingRemedy, choose_encoding, utf8_blocks
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.words import Lexicon

_CSV_HEADER = re.compile(r'"?id"?,"?word"?,"?count"?')
_COUNTED_WORD = re.compile(r"(.*\S)[ \t]+([-+]?[0-9][0-9.eE+-]*)[ \t]*")
_WORD_COUNT = re.compile(r"[0-9]{1,18}")  # these fit in 64 bits
_WHITESPACE = re.compile(r"\s")
_GUARDED_FORMULA = re.compile("'[-=+@＝＋－＠]")  # the export's apostrophe, for spreadsheets


class _LineError(Exception):
    """The cause and the remedy, for a line whose number the caller knows."""


def read_words(file: SourceFile, options: Mapping[str, Any], encoding: str) -> tuple[Array, Array | None]:
    """The words in file order as UTF-8 with a line feed after each, and their int64 counts if the file has them."""
    found = _WordList(file.name, encoding)
    with open_file(file, options) as raw:
        for number, stream in enumerate(members(Stream(file.name, raw))):
            if number:
                raise InputError(f"{file.name} holds several files. Unpack it, and name the word list.")
            refuse_error_page(stream.name, stream.head)
            chosen, mark = choose_encoding(stream, encoding)
            stream.read(mark)
            for lines in numbered_batches(file.name, utf8_blocks(stream, chosen)):
                found.add(lines)
    return found.result()


class _WordList:
    """The first line sets the form of all the others."""

    def __init__(self, name: str, encoding: str) -> None:
        self._name = name
        self._encoding = encoding
        self._lexicon = Lexicon()
        self._counts = array.array("q")
        self._parse: Callable[[str], str] = str
        self._first_word_line = 1
        self._first_blank_line = 0  # none yet; blank lines are at fault only once a word follows

    def add(self, lines: Lines) -> None:
        words = []
        for number, raw in enumerate(lines.texts, lines.first):
            try:
                word = self._word(number, raw.decode())
            except UnicodeDecodeError:
                remedy = EncodingRemedy(b"\n".join(lines.texts), self._encoding)
                raise self._fault(number, f"the bytes are not valid text. {remedy}.") from None
            except _LineError as error:
                raise self._fault(number, f"{quoted(raw)} {error}") from None
            if word:
                words.append(word)
        if words:
            self._register(words)

    def result(self) -> tuple[Array, Array | None]:
        if not self._lexicon.size:
            raise InputError(f"{self._name} has no words. List a word a line, in the order of the matrix's rows.")
        counts = np.array(self._counts, np.int64) if self._counts else None
        return self._lexicon.words.text.copy(), counts  # the copy lets go of the lexicon's spare room

    def _fault(self, line: int, message: str) -> InputError:
        return InputError(f"{self._name}, line {line:,}: {message}")

    def _word(self, number: int, text: str) -> str | None:
        if not text.strip():
            self._first_blank_line = self._first_blank_line or number
            return None
        if self._first_blank_line:
            raise self._fault(self._first_blank_line, "it is blank. Remove it, or give that row of the matrix a word.")
        if number == 1 and _CSV_HEADER.fullmatch(text):
            self._parse = self._csv_word
            self._first_word_line = 2
            return None
        if number == 1 and _COUNTED_WORD.fullmatch(text):
            self._parse = self._counted_word
        word = self._parse(text)
        if _WHITESPACE.search(word):
            raise _LineError(
                "has a word that holds whitespace. Join its parts with _, and give a count on every line or on none."
            )
        return unicodedata.normalize("NFC", word)

    def _counted_word(self, text: str) -> str:
        match = _COUNTED_WORD.fullmatch(text)
        if not match:
            raise _LineError("is not a word and its count, as line 1 is. Give a count on every line or on none.")
        self._add_count(match[2])
        return match[1]

    def _csv_word(self, text: str) -> str:
        try:
            index, word, count = next(csv.reader([text], strict=True))
        except (csv.Error, ValueError):
            raise _LineError("is not an id, a word and a count. Mend it, or export the vocabulary again.") from None
        if index != str(len(self._counts)):
            raise _LineError(f"should have the id {len(self._counts)}. Keep every row, and sort them by id.")
        if not word:
            raise _LineError("has no word. Give that row of the matrix a word.")
        self._add_count(count)
        return word[1:] if _GUARDED_FORMULA.match(word) else word

    def _add_count(self, text: str) -> None:
        if not _WORD_COUNT.fullmatch(text) or int(text) < 1:
            raise _LineError("has a count that is not a whole number from 1, of up to 18 digits. Mend it.")
        self._counts.append(int(text))

    def _register(self, words: list[str]) -> None:
        known = self._lexicon.size
        text = bytearray("\n".join(words).encode() + b"\n")
        ids, _ = self._lexicon.add(np.frombuffer(text, np.uint8))
        at = first_false(ids == known + np.arange(len(ids)))
        if at is not None:
            raise self._fault(
                self._first_word_line + known + at,
                f"{words[at]!r} repeats line {self._first_word_line + ids[at]:,} (words are compared in NFC). "
                "Give each row of the matrix a word of its own.",
            )
