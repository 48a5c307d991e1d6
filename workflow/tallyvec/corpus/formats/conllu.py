"""CoNLL-U, the format of Universal Dependencies: a word a line in ten columns, and a blank line after a sentence.

The conllu package parses all ten columns into objects, and takes many times as long as picking out one.
"""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallyvec.config import CorpusConfig
from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.fields import plain_name, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import Absence, Label, named_label
from tallyvec.corpus.formats.markup import document
from tallyvec.corpus.formats.text import undecodable
from tallyvec.errors import InputError

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_FORM = COLUMNS.index("form")
_OTHER_NAMES = {"text": "form", "upostag": "upos", "xpostag": "xpos"}
_MISSING = b"_"
_RANGE_OR_EMPTY_NODE = re.compile(rb"\d+[-.]\d+")
_DECLARED_COLUMNS = re.compile(rb"#\s*global\.columns\s*=(.*)")
_EDGE = re.compile(rb"\n\r?\n")
_START = re.compile(
    r"""
    \#\ global\.columns\ =\ [A-Z]
    | (?:\#[^\r\n]*+\s++)*+
      (?:1|1-\d+|0\.1) \t (?:[^\t\r\n]++\t){4}
      (?:_|[^\t\r\n=|]++[=|][^\t\r\n]*+) \t (?:_|\d++)  # features and a head, which another table would not have here
      (?:\t[^\t\r\n]++){3} (?![^\r\n])
    """,
    re.VERBOSE,
)

Passage = tuple[int, bytes | None]  # the number of its first line, and the lines up to a blank one; None if too large


class _Sentence(NamedTuple):
    line: int  # of its first comment, or else of its first word
    comments: list[bytes]
    values: list[bytes]


class _Comments:
    """Labels sentences by their own comments alone, since a shard does not know those before it."""

    def __init__(self, field: str, faults: Faults) -> None:
        self.absence = Absence(faults)
        self._field = field
        self._faults = faults
        self._follows_a_labelled_start = False
        self._has_doubted = False

    def label(self, sentence: _Sentence) -> Label:
        pairs = (comment[1:].decode().partition("=") for comment in sentence.comments)
        fields = {key.strip(): value.strip() for key, _, value in pairs}
        label = named_label(fields, self._field, self.absence)
        is_start = any(key.startswith(("newdoc", "newpar")) for key in fields)
        if self._follows_a_labelled_start and not is_start and label is None and not self._has_doubted:
            self._has_doubted = True
            self._faults.doubt(
                f"gives {self._field!r} at the start of a document or paragraph, and its other sentences are in no "
                "slice. Repeat the comment above each sentence, or set slices.by: sent_id with a slices.pattern."
            )
        self._follows_a_labelled_start = is_start and label is not None
        return label


def read_conllu(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    column = _column(settings.text_field, faults)
    comments = None if faults.label_field is None else _Comments(faults.label_field, faults)
    has_words = False
    has_values = False
    for passages in _passage_batches(blocks, settings.max_record_size):
        batch = bytearray()
        lines = []
        labels = []
        for line, passage in passages:
            if passage is None:
                faults.bad_record(line, *too_large(settings).args)
                continue
            for sentence in _sentences(passage, line, column, settings, faults):
                values = sentence.values
                present = [value for value in values if value != _MISSING]
                has_words = True
                has_values = has_values or bool(present)
                is_literal = present and column == _FORM  # there an underscore may be the word itself
                batch += document(b" ".join(values if is_literal else present))
                lines.append(sentence.line)
                if comments:
                    labels.append(comments.label(sentence))
        faults.records(lines, labels if comments else None)
        yield bytes(batch)
    if comments:
        comments.absence.finish()
    if has_words and not has_values:
        faults.doubt(
            f"has only _ in its {COLUMNS[column]} column, so its sentences give no words. "
            "Set corpus.text_field to another column, or leave the file out."
        )


def _column(text_field: str, faults: Faults) -> int:
    name = plain_name(text_field)
    name = _OTHER_NAMES.get(name, name)
    if name not in COLUMNS:
        raise InputError(
            f"{faults.name} is CoNLL-U, which has no column named {text_field!r}. "
            f"Set corpus.text_field to one of {', '.join(COLUMNS[_FORM:])}."
        )
    return COLUMNS.index(name)


def _passage_batches(blocks: Iterable[bytes], longest: int) -> Iterator[list[Passage]]:
    held = bytearray()
    is_too_large = False
    first = 1
    before = 0
    last_blank: list[bytes | None] = [b""]  # which a file may lack
    for lines in itertools.chain(line_batches(blocks, longest), [last_blank]):
        passages: list[Passage] = []
        blanks = [at for at, line in enumerate(lines) if line is not None and not line.strip()]
        for above, end in itertools.pairwise([-1, *blanks, len(lines)]):
            run = lines[above + 1 : end]
            is_too_large = is_too_large or None in run
            if run and not is_too_large:
                held += b"\n".join(filter(None, run)) + b"\n"
                is_too_large = len(held) > longest
            if end < len(lines):
                if held or is_too_large:
                    passages.append((first, None if is_too_large else bytes(held)))
                held.clear()
                is_too_large = False
                first = before + end + 2
        before += len(lines)
        yield passages


def _sentences(passage: bytes, first: int, column: int, settings: CorpusConfig, faults: Faults) -> list[_Sentence]:
    """With the column's values. A passage is one sentence, unless files were joined without a blank line."""
    if (at := first_invalid(passage)) is not None:
        line_start = passage.rfind(b"\n", 0, at) + 1
        faults.bad_record(first + passage.count(b"\n", 0, at), *undecodable(passage[line_start:], settings))
        return []
    sentences: list[_Sentence] = []
    values: list[bytes] = []
    comments: list[bytes] = []
    start = 0  # the line of the first comment or range since the last word
    width = len(COLUMNS)
    for number, line in enumerate(io.BytesIO(passage.replace(codecs.BOM_UTF8, b"")), first):
        cells = line.rstrip().split(b"\t", width)
        if len(cells) == width and cells[0].isdigit():
            if cells[0] == b"1" or not sentences:
                values = []
                sentences.append(_Sentence(start or number, comments, values))
                comments = []
            values.append(cells[column])
            start = 0
        elif line.startswith(b"#"):
            _check_declared_columns(line, number, faults)
            if faults.label_field is not None:
                comments.append(line)
            start = start or number
        elif cause := _fault(line, cells):
            faults.bad_record(number, cause)
            return []
        elif len(cells) == width:
            start = start or number
    return sentences


def _check_declared_columns(comment: bytes, number: int, faults: Faults) -> None:
    declared = _DECLARED_COLUMNS.match(comment)
    if declared and tuple(declared[1].decode().lower().split(maxsplit=len(COLUMNS))[: len(COLUMNS)]) != COLUMNS:
        cause = "this is CoNLL-U Plus with columns of its own, which is not read"
        raise faults.error(number, cause, "Convert it to the ten columns of CoNLL-U")


def _fault(line: bytes, cells: list[bytes]) -> str | None:
    """What is wrong with a line that is neither a word nor a comment."""
    if not line.strip(b"\x1a \t\n"):
        return None
    if len(cells) != len(COLUMNS):
        count = line.rstrip().count(b"\t") + 1
        return f"CoNLL-U has {len(COLUMNS)} columns with tabs between them, and this line has {count}"
    return None if _RANGE_OR_EMPTY_NODE.fullmatch(cells[0]) else "the line does not start with a word's number"


CONLLU = Format("conllu", read_conllu, ("conllu",), _START, _EDGE, slowness=2)
