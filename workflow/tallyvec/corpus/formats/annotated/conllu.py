"""This module reads CoNLL-U, the format of Universal Dependencies. Each sentence is a document.

A line holds one word in ten columns, and a blank line ends a sentence. CoNLL-U Plus names its own columns in its first
line. The conllu package is not used, since it parses all ten columns into objects, which takes many times as long.
"""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import ReadContext, too_large, undecodable
from tallyvec.corpus.formats.fields import plain_name
from tallyvec.corpus.formats.pretokenized import token_text
from tallyvec.errors import InputError

_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_OTHER_NAMES = {"text": "form", "upostag": "upos", "xpostag": "xpos"}
_MISSING = b"_"
_RANGE_OR_EMPTY_NODE = re.compile(rb"\d+[-.]\d+")
_DECLARED_COLUMNS = re.compile(rb"#[ \t]*global\.columns[ \t]*=([^\r\n\0]*)")
_PREAMBLE = re.compile(rb"\0([^\0]+)\0")
_SENTENCE_BOUNDARY = re.compile(rb"\n\r?\n")
_BEFORE_COMMENT = rb"\n\r?\n(?=(?:#[^\n]*+\n)*?#[ \t]*(?:%b))"
_DOCUMENT_BOUNDARY = re.compile(_BEFORE_COMMENT % b"newdoc")
_PARAGRAPH_BOUNDARY = re.compile(_BEFORE_COMMENT % b"newdoc|newpar")
_NOT_INHERITED = ("sent_id", "source_sent_id", "text")  # comments that describe only their own sentence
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


class _Sentence(NamedTuple):
    line: int  # of its first comment, or else of its first word
    comments: list[bytes]
    values: list[bytes]


class _Columns(NamedTuple):
    names: tuple[str, ...]
    text: int  # the index of the column that is counted
    id: int | None


class _InheritedComments:
    """A sentence inherits the comments at the start of its document and paragraph, which this class remembers."""

    def __init__(self) -> None:
        self._document: dict[str, str] = {}
        self._paragraph: dict[str, str] = {}

    def fields(self, comments: Iterable[bytes]) -> dict[str, str]:
        """Return a sentence's fields, given its `# key = value` comments. Call this for each sentence in turn."""
        pairs = (comment[1:].decode(errors="replace").partition("=") for comment in comments)
        own = {key.strip(): value.strip() for key, _, value in pairs}
        if any(key.startswith(("newdoc", "newpar")) for key in own):
            self._paragraph = {key: value for key, value in own.items() if plain_name(key) not in _NOT_INHERITED}
        if any(key.startswith("newdoc") for key in own):
            kept = self._paragraph
            self._paragraph = {key: value for key, value in kept.items() if plain_name(key).startswith("newpar")}
            self._document = {key: value for key, value in kept.items() if key not in self._paragraph}
        return self._document | self._paragraph | own


@in_batches
def read_conllu(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    names, blocks = _after_preamble(blocks)
    columns = None
    comments = _InheritedComments()
    has_words = has_values = False
    for line, lines in _line_groups(blocks, context.settings.max_record_size):
        columns = columns or _columns(names or _declared(lines or b"") or _COLUMNS, context)
        sentences = _sentences(lines, line, columns, context)
        if context.fields and not sentences:
            # A bad sentence may still start a document. One that was too large to read is assumed to start one.
            unread = [b"# newdoc"] if lines is None else lines.replace(codecs.BOM_UTF8, b"").split(b"\n")
            comments.fields(each for each in unread if each.startswith(b"#"))
        for sentence in sentences:
            present = [value for value in sentence.values if value != _MISSING]
            has_words = True
            has_values = has_values or bool(present)
            is_literal = present and columns.names[columns.text] == "form"  # there _ may be the word itself
            tokens = b"\t".join(sentence.values if is_literal else present).decode().split("\t")
            yield sentence.line, token_text(tokens), comments.fields(sentence.comments) if context.fields else {}
    if columns and has_words and not has_values:
        context.warn(
            f"has only _ in its {columns.names[columns.text]} column, so its sentences give no words. "
            "Set corpus.text_field to another column, or leave the file out."
        )


def _boundary_for(fields: tuple[str, ...]) -> re.Pattern[bytes]:
    """Return the pattern of the places where a shard can start and still know these fields of each sentence."""
    inherited = [name for name in map(plain_name, fields) if name not in _NOT_INHERITED]
    if not inherited:
        return _SENTENCE_BOUNDARY
    return _PARAGRAPH_BOUNDARY if all(name.startswith("newpar") for name in inherited) else _DOCUMENT_BOUNDARY


def _declared(text: bytes) -> tuple[str, ...]:
    """Return the columns that the first line names, as in CoNLL-U Plus."""
    declared = _DECLARED_COLUMNS.match(text.lstrip())
    return tuple(declared[1].decode(errors="replace").lower().split()) if declared else ()


def _preamble(head: bytes) -> bytes:
    """Return the names of a file's columns between two NULs, for the shards that do not see its first line."""
    return b"\0%b\0" % " ".join(_declared(head) or _COLUMNS).encode()


def _after_preamble(blocks: Iterable[bytes]) -> tuple[tuple[str, ...], Iterable[bytes]]:
    """Return the columns that the preamble names (none at the start of a file), and the blocks after it."""
    blocks = iter(blocks)
    first = next(blocks, b"")
    if preamble := _PREAMBLE.match(first):
        return tuple(preamble[1].decode().split()), itertools.chain([first[preamble.end() :]], blocks)
    return (), itertools.chain([first], blocks)


def _columns(names: tuple[str, ...], context: ReadContext) -> _Columns:
    text_field = context.settings.text_field
    name = plain_name(text_field)
    name = name if name in names else _OTHER_NAMES.get(name, name)
    if name not in names:
        raise InputError(
            f"{context.name} is CoNLL-U, which has no column named {text_field!r}. "
            f"Set corpus.text_field to one of {', '.join(each for each in names if each != 'id')}."
        )
    return _Columns(names, names.index(name), names.index("id") if "id" in names else None)


def _line_groups(blocks: Iterable[bytes], longest: int) -> Iterator[tuple[int, bytes | None]]:
    """Yield each group of lines up to a blank one, after its first line's number. One that is too long is None."""
    held = bytearray()
    is_too_large = False
    first = 1
    before = 0
    last_blank: list[bytes | None] = [b""]  # which a file may lack
    for lines in itertools.chain(line_batches(blocks, longest), [last_blank]):
        blanks = [at for at, line in enumerate(lines) if line is not None and not line.strip()]
        for above, end in itertools.pairwise([-1, *blanks, len(lines)]):
            run = lines[above + 1 : end]
            is_too_large = is_too_large or None in run
            if run and not is_too_large:
                held += b"\n".join(filter(None, run)) + b"\n"
                is_too_large = len(held) > longest
            if end < len(lines):
                if held or is_too_large:
                    yield first, None if is_too_large else bytes(held)
                held.clear()
                is_too_large = False
                first = before + end + 2
        before += len(lines)


def _sentences(lines: bytes | None, first: int, columns: _Columns, context: ReadContext) -> list[_Sentence]:
    """Parse a group of lines. It is one sentence, unless files were joined without a blank line between them."""
    if lines is None:
        context.bad_record(first, *too_large(context.settings).args)
        return []
    if (at := first_invalid(lines)) is not None:
        context.bad_record(first + lines.count(b"\n", 0, at), *undecodable(lines, context.settings, at))
        return []
    sentences: list[_Sentence] = []
    values: list[bytes] = []
    comments: list[bytes] = []
    start = 0  # the line of the first comment or range since the last word
    names, text_column, id_column = columns
    width = len(names)
    for number, line in enumerate(io.BytesIO(lines.replace(codecs.BOM_UTF8, b"")), first):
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
                raise context.error(number, "the columns named here differ from those of the lines above", remedy)
            if context.fields:
                comments.append(line)
            start = start or number
        elif cause := _problem(line, cells, columns):
            context.bad_record(number, cause)
            return []
        elif len(cells) == width:
            start = start or number
    return sentences


def _problem(line: bytes, cells: list[bytes], columns: _Columns) -> str | None:
    """Say what is wrong, if anything, with a line that is neither a word nor a comment."""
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
    start=_START,
    boundary=_SENTENCE_BOUNDARY,
    boundary_for=_boundary_for,
    preamble=_preamble,
    slowness=2,
)
