"""This module reads the vertical files of the Corpus Workbench and Sketch Engine. Each sentence is a document.

A line is either a token, with tabs between its columns, or the tag of a structure such as <text> or <s>. The tags need
not nest or be escaped, so no XML parser can read them.
"""

import itertools
import re
from collections.abc import Iterable, Iterator

from tallyvec.corpus.decoding import first_invalid, line_batches
from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import BadRecordError, ReadContext, too_large, undecodable
from tallyvec.corpus.formats.fields import listed, plain_name
from tallyvec.corpus.formats.pretokenized import token_text
from tallyvec.corpus.formats.web.markup import with_entities_resolved
from tallyvec.errors import InputError

_SENTENCES = ("s", "sentence")
_OUTER = ("text", "doc", "document", "p", "paragraph")  # their tags end even a sentence that was left open
_INLINE = ("g", "hi", "name", "ne", "phr", "mwe", "np", "pp", "vp", "q")  # these end nothing in a file without <s>
_TOP_LINES = 20  # among which the columns may be named
_UNKNOWN_LEMMA = b"<unknown>"  # TreeTagger's
_TOKEN_SIZE = 8  # what a token counts toward the record limit beside its bytes, since each is an object in memory

_TAG = re.compile(rb"(?:\xef\xbb\xbf)?<(?:(/?)([A-Za-z_][\w.:-]*+)((?:\s.*?)?)(/?)|[?!].*)>\s*+")
_TAG_STARTS = (b"<", b"\xef\xbb\xbf<")  # files joined by cat have byte-order marks inside
_ATTRIBUTE = re.compile(rb"""([\w.:-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S++))""")
_DECLARATION = re.compile(rb"<!-- (?:#vrt positional-attributes|Positional attributes):([^>\r\n]*?)-->")
_START = re.compile(
    r"""
    (?: (?><[^\r\n]*>) \s++ )+?
    (?: (?: (?![^\r\n]*?\ [^\r\n]*?\ )  # a line with two spaces is more likely a speaker and a sentence
            [^\s<][^\t\r\n]*+ \t [^\r\n]++ [\r\n]++ \ *+ (?:<[^\r\n\t]*>\s++)*+ ){3}
      | <(?:s|sentence)(?:\ [^\r\n<>]*+)?> [\r\n]++ (?: [^\s<]++ [\r\n]++ (?:<g/>\s++)? ){2}  # only one column
    )""",
    re.VERBOSE,
)


class _Reader:
    def __init__(self, context: ReadContext, columns: list[str]) -> None:
        self._context = context
        self._columns = columns  # their names, if the file declares them
        self._column = _column_of(columns, context)
        self._structures: dict[str, dict[str, str]] = {}  # the attributes of the open ones, from the outermost
        self._is_in_sentence = False
        self._tokens: list[bytes] = []
        self._line = 0  # of the sentence's first token, or 0 before that
        self._size = 0
        self._is_bad = False
        self._fields: dict[str, str] = {}

    def records(self, lines: Iterable[bytes | None]) -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
            try:
                if line is None:
                    raise too_large(self._context.settings)
                line = line.lstrip(b" ")
                if line.startswith(_TAG_STARTS) and (tag := _TAG.fullmatch(line)):
                    if self._ends_sentence(tag):
                        yield from self._finish()
                    self._follow(tag, number)
                elif line.strip():
                    self._add(line, number)
                elif not self._is_in_sentence:
                    yield from self._finish()
            except BadRecordError as bad:
                self._line = self._line or number
                if not self._is_bad:
                    self._context.bad_record(number, *bad.args)
                self._is_bad = True
        yield from self._finish()

    def _ends_sentence(self, tag: re.Match[bytes]) -> bool:
        if not tag[2] or tag[4]:  # a comment, or an empty element such as <g/>
            return False
        name = tag[2].decode().lower()
        return name in _SENTENCES or name in _OUTER or not (self._is_in_sentence or name in _INLINE)

    def _follow(self, tag: re.Match[bytes], number: int) -> None:
        """Note the structure that a tag opens or closes."""
        if not tag[2]:
            if (declared := _DECLARATION.match(tag[0])) and _names(declared) != self._columns:
                remedy = "Put each set of columns in a file that starts by naming them"
                raise self._context.error(number, "the columns named here differ from those at the start", remedy)
            return
        if tag[4]:
            return
        name = tag[2].decode().lower()
        if name in _SENTENCES or name in _OUTER:
            self._is_in_sentence = name in _SENTENCES and not tag[1]
            for sentence in _SENTENCES:
                self._structures.pop(sentence, None)
        self._structures.pop(name, None)
        if self._context.fields and not tag[1] and name not in _INLINE:
            if first_invalid(tag[3]) is not None:
                raise self._context.error(number, *undecodable(tag[3], self._context.settings))
            self._structures[name] = _attributes(name, tag[3])

    def _add(self, line: bytes, number: int) -> None:
        if not self._line:
            self._line = number
            self._fields = {key: value for each in self._structures.values() for key, value in each.items()}
        cells = line.split(b"\t", self._column + 1)
        if not cells[0] and _TAG.fullmatch(line.lstrip()):
            cause = "this tag is indented with tabs, which also separate the columns"
            raise self._context.error(number, cause, "Remove the file's indentation")
        if len(cells) <= self._column:
            cause = f"corpus.text_field names column {self._column + 1}, but this line has {len(cells)}"
            raise BadRecordError(cause, "Name another column")
        token = cells[0] if cells[self._column] == _UNKNOWN_LEMMA else cells[self._column]
        if not token.isascii() and first_invalid(token) is not None:
            raise BadRecordError(*undecodable(line, self._context.settings))
        self._size += len(token) + _TOKEN_SIZE
        if self._size > self._context.settings.max_record_size:
            raise too_large(self._context.settings)
        self._tokens.append(token)

    def _finish(self) -> Iterator[Record]:
        if self._tokens and not self._is_bad:
            tokens = with_entities_resolved(b"\t".join(self._tokens)).decode().split("\t")
            yield self._line, token_text(tokens), self._fields
        self._tokens, self._line, self._size, self._is_bad = [], 0, 0, False


@in_batches
def read_vertical(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    batches = line_batches(blocks, context.settings.max_record_size)
    lines = itertools.chain.from_iterable(batches)
    top = list(itertools.islice(lines, _TOP_LINES))
    declared = _DECLARATION.search(b"\n".join(filter(None, top)))
    if declared and top[0] and top[0].startswith(declared[0]):
        top[0] = top[0].removeprefix(declared[0])  # a preamble shares its line with the shard's first tag
    return _Reader(context, _names(declared) if declared else []).records(itertools.chain(top, lines))


def _names(declaration: re.Match[bytes]) -> list[str]:
    return [name.rstrip("/") for name in declaration[1].decode(errors="replace").lower().split()]


def _preamble(head: bytes) -> bytes:
    """Return the comment that names a file's columns, for the shards that do not see it. It may name none."""
    declared = _DECLARATION.search(b"\n".join(head.splitlines()[:_TOP_LINES]))
    return declared[0] if declared else b"<!-- #vrt positional-attributes: -->"


def _column_of(names: list[str], context: ReadContext) -> int:
    """Return the index of the column that is counted. By default it is the word's."""
    wanted = plain_name(context.settings.text_field)
    if wanted in names:
        return names.index(wanted)
    if wanted in ("text", "word"):
        return names.index("word") if "word" in names else 0
    if wanted.isdecimal() and int(wanted) > 0:
        return int(wanted) - 1
    raise InputError(
        f"{context.name} is a vertical file, which has no column named {context.settings.text_field!r}. "
        f"Set corpus.text_field to a column's number, from 1{f', or to one of {listed(names)}' if names else ''}."
    )


def _attributes(structure: str, tag: bytes) -> dict[str, str]:
    """Return a structure's attributes, each under its own name and as in text.year."""
    pairs = [(name.decode(), b"".join(value)) for name, *value in _ATTRIBUTE.findall(tag)]
    own = {name: with_entities_resolved(value).decode() for name, value in pairs}
    return own | {f"{structure}.{name}": value for name, value in own.items()}


def _before(*structures: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?=<(?:%b)(?: [^\n]*[^/\n])?>\r?\n)" % "|".join(structures).encode())


def _boundary_for(fields: tuple[str, ...]) -> re.Pattern[bytes] | None:
    """Return the pattern of the places where a shard can start and still know these fields, if there are any.

    A name such as year may belong to a structure of any size, so only one such as text.year lets a file be cut.
    """
    structures = {plain_name(name).rpartition(".")[0] for name in fields}.difference(_SENTENCES)
    if not structures:
        return VERTICAL.boundary
    return _before(*structures) if len(structures) == 1 and structures.issubset(_OUTER) else None


VERTICAL = Format(
    "vertical",
    read_vertical,
    ("vrt", "vert", "vertical"),
    start=_START,
    boundary=_before(*_SENTENCES, *_OUTER),
    boundary_for=_boundary_for,
    preamble=_preamble,
    slowness=8,
)
