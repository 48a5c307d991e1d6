"""CoNLL-U, the format of Universal Dependencies: a word a line in ten columns, and a blank line after a sentence.

CoNLL-U Plus names its own columns in its first line.

The conllu package parses all ten columns into objects, and takes many times as long as picking out one.
"""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.fields import plain_name, too_large
from tallyvec.corpus.formats.format import Format
from tallyvec.corpus.formats.labels import Absence, Label, named_label
from tallyvec.corpus.formats.pretokenized import token_text
from tallyvec.corpus.formats.text.plain import undecodable
from tallyvec.corpus.formats.web.markup import document
from tallyvec.errors import InputError

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_OTHER_NAMES = {"text": "form", "upostag": "upos", "xpostag": "xpos"}
_MISSING = b"_"
_RANGE_OR_EMPTY_NODE = re.compile(rb"\d+[-.]\d+")
_DECLARED_COLUMNS = re.compile(rb"#[ \t]*global\.columns[ \t]*=([^\r\n\0]*)")
_PREAMBLE = re.compile(rb"\0([^\0]+)\0")
_EDGE = re.compile(rb"\n\r?\n")
_BEFORE_COMMENT = rb"\n\r?\n(?=(?:#[^\n]*+\n)*?#[ \t]*(?:%b))"
_DOCUMENT_EDGE = re.compile(_BEFORE_COMMENT % b"newdoc")
_PARAGRAPH_EDGE = re.compile(_BEFORE_COMMENT % b"newdoc|newpar")
_OF_ONE_SENTENCE = ("sent_id", "source_sent_id", "text")  # comments that no later sentence inherits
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


class _Columns(NamedTuple):
    names: tuple[str, ...]
    text: int  # the index of the column that is counted
    id: int | None


class _Labels:
    """Labels a sentence by its own comments, or else by those at the start of its paragraph or document."""

    def __init__(self, field: str, faults: Faults) -> None:
        self.absence = Absence(faults)
        self._field = field
        self._is_inherited = _edge_for(field) is not _EDGE
        self._document: dict[str, str] = {}
        self._paragraph: dict[str, str] = {}

    def label(self, comments: Iterable[bytes]) -> Label:
        own = self.note(comments)
        fields = self._document | self._paragraph | own if self._is_inherited else own
        return named_label(fields, self._field, self.absence)

    def note(self, comments: Iterable[bytes]) -> dict[str, str]:
        """The comments' fields, which are kept for later sentences where they start a document or a paragraph."""
        pairs = (comment[1:].decode(errors="replace").partition("=") for comment in comments)
        fields = {key.strip(): value.strip() for key, _, value in pairs}
        if any(key.startswith("newdoc") for key in fields):
            self._paragraph = {key: value for key, value in fields.items() if plain_name(key).startswith("newpar")}
            self._document = {key: value for key, value in fields.items() if key not in self._paragraph}
        elif any(key.startswith("newpar") for key in fields):
            self._paragraph = fields
        return fields

    def note_wordless(self, passage: bytes | None) -> None:
        """A bad sentence may still start a document. One that was too large to read may have, so it ends any."""
        lines = [b"# newdoc"] if passage is None else passage.replace(codecs.BOM_UTF8, b"").split(b"\n")
        self.note(line for line in lines if line.startswith(b"#"))


def read_conllu(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults) -> Iterator[bytes]:
    names, blocks = _after_preamble(blocks)
    columns = None
    labeller = None if faults.label_field is None else _Labels(faults.label_field, faults)
    has_words = False
    has_values = False
    for passages in _passage_batches(blocks, settings.max_record_size):
        batch = bytearray()
        lines = []
        labels = []
        for line, passage in passages:
            columns = columns or _columns(names or _declared(passage or b"") or COLUMNS, settings.text_field, faults)
            sentences = _sentences(passage, line, columns, settings, faults)
            if labeller and not sentences:
                labeller.note_wordless(passage)
            for sentence in sentences:
                values = sentence.values
                present = [value for value in values if value != _MISSING]
                has_words = True
                has_values = has_values or bool(present)
                is_literal = present and columns.names[columns.text] == "form"  # there _ may be the word itself
                tokens = b"\t".join(values if is_literal else present).decode().split("\t")
                batch += document(token_text(tokens).encode())
                lines.append(sentence.line)
                if labeller:
                    labels.append(labeller.label(sentence.comments))
        faults.records(lines, labels if labeller else None)
        yield bytes(batch)
    if labeller:
        labeller.absence.finish()
    if columns and has_words and not has_values:
        faults.doubt(
            f"has only _ in its {columns.names[columns.text]} column, so its sentences give no words. "
            "Set corpus.text_field to another column, or leave the file out."
        )


def _edge_for(label_field: str) -> re.Pattern[bytes]:
    """Where a shard can start and still know each sentence's label."""
    name = plain_name(label_field)
    if name in _OF_ONE_SENTENCE:
        return _EDGE
    return _PARAGRAPH_EDGE if name.startswith("newpar") else _DOCUMENT_EDGE


def _declared(text: bytes) -> tuple[str, ...]:
    """The columns that the first line names, as in CoNLL-U Plus."""
    declared = _DECLARED_COLUMNS.match(text.lstrip())
    return tuple(declared[1].decode(errors="replace").lower().split()) if declared else ()


def _preamble(head: bytes) -> bytes:
    return b"\0%b\0" % " ".join(_declared(head) or COLUMNS).encode()


def _after_preamble(blocks: Iterable[bytes]) -> tuple[tuple[str, ...], Iterable[bytes]]:
    """The columns that a later stretch of a file is told, or none at a file's start, and the text."""
    blocks = iter(blocks)
    first = next(blocks, b"")
    if told := _PREAMBLE.match(first):
        return tuple(told[1].decode().split()), itertools.chain([first[told.end() :]], blocks)
    return (), itertools.chain([first], blocks)


def _columns(names: tuple[str, ...], text_field: str, faults: Faults) -> _Columns:
    name = plain_name(text_field)
    name = name if name in names else _OTHER_NAMES.get(name, name)
    if name not in names:
        raise InputError(
            f"{faults.name} is CoNLL-U, which has no column named {text_field!r}. "
            f"Set corpus.text_field to one of {', '.join(each for each in names if each != 'id')}."
        )
    return _Columns(names, names.index(name), names.index("id") if "id" in names else None)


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


def _sentences(
    passage: bytes | None, first: int, columns: _Columns, settings: CorpusConfig, faults: Faults
) -> list[_Sentence]:
    """With the column's values. A passage is one sentence, unless files were joined without a blank line."""
    if passage is None:
        faults.bad_record(first, *too_large(settings).args)
        return []
    if (at := first_invalid(passage)) is not None:
        line_start = passage.rfind(b"\n", 0, at) + 1
        faults.bad_record(first + passage.count(b"\n", 0, at), *undecodable(passage[line_start:], settings))
        return []
    sentences: list[_Sentence] = []
    values: list[bytes] = []
    comments: list[bytes] = []
    start = 0  # the line of the first comment or range since the last word
    names, text_column, id_column = columns
    width = len(names)
    for number, line in enumerate(io.BytesIO(passage.replace(codecs.BOM_UTF8, b"")), first):
        cells = line.rstrip().split(b"\t", width)
        if len(cells) == width and (not line.startswith(b"# ") if id_column is None else cells[id_column].isdigit()):
            if not sentences or (id_column is not None and cells[id_column] == b"1"):
                values = []
                sentences.append(_Sentence(start or number, comments, values))
                comments = []
            values.append(cells[text_column])
            start = 0
        elif line.startswith(b"#"):
            if b"global.columns" in line and _declared(line) not in ((), names):
                remedy = "Put each set of columns in a file that starts by naming them"
                raise faults.error(number, "the columns named here differ from those of the lines above", remedy)
            if faults.label_field is not None:
                comments.append(line)
            start = start or number
        elif cause := _fault(line, cells, columns):
            faults.bad_record(number, cause)
            return []
        elif len(cells) == width:
            start = start or number
    return sentences


def _fault(line: bytes, cells: list[bytes], columns: _Columns) -> str | None:
    """What is wrong with a line that is neither a word nor a comment."""
    if not line.strip(b"\x1a \t\n"):
        return None
    if len(cells) != len(columns.names):
        count = line.rstrip().count(b"\t") + 1
        return f"CoNLL-U has {len(columns.names)} columns with tabs between them, and this line has {count}"
    is_uncounted = _RANGE_OR_EMPTY_NODE.fullmatch(cells[columns.id or 0])
    return None if is_uncounted else "the line's id is not a word's number"


CONLLU = Format(
    "conllu",
    read_conllu,
    ("conllu", "conllup", "cupt"),
    _START,
    _EDGE,
    preamble=_preamble,
    slowness=2,
    labelled_edge=_edge_for,
)
