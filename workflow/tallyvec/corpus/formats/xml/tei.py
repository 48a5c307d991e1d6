"""This module reads TEI, in versions P4 and P5. Each paragraph, speech or stanza of a body is a document.

So is any other text there, such as a heading, a list's item or a stage direction. Names are in lower case here.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tallyvec.corpus.formats.batches import Format, Record, in_batches
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.fields import missing_field, plain_name
from tallyvec.corpus.formats.xml.events import PROLOG, Event, xml_events
from tallyvec.corpus.formats.xml.passage import Passage
from tallyvec.corpus.formats.xml.tei_header import date_in, earliest, read_header

_FIELDS = ("title", "author", "date", "who")
_START = re.compile(
    rf"{PROLOG}(?:<(?:\w+:)?(?:TEI|teiCorpus)(?:\.2)?(?:\s+[\w:]+\s*=|\s*>\s*<)|<\w[^<>]*+>\s*+<teiHeader[\s>])",
    re.DOTALL,
)
_BODIES = {"body", "wtext", "stext"}  # the last two are the British National Corpus's
_DATED_EVENTS = {"written", "print", "premiere"}  # DraCor dates a play by these, in a <standOff> after the header

_SPEECHES = {"sp", "u"}
_PARAGRAPHS = {"p", "ab", "head"}
# These end a document, unless they are within a paragraph or a speech.
_DIVISIONS = {
    "div", *(f"div{level}" for level in range(8)), "lg", *(f"lg{level}" for level in range(1, 6)), "body", "list",
    "item", "table", "row", "figure", "opener", "closer", "trailer", "epigraph", "argument", "byline", "dateline",
    "salute", "signed", "postscript", "entry", "entryfree", "post", *_PARAGRAPHS,
}  # fmt: skip
_SEPARATING = {"s", "w", "cell", "label", "addrline", "space", "gap", "pause", "cit", "bibl"}
_BREAKS = {"lb", "pb", "cb", "gb", "milestone"}
_LEFT_OUT = {
    "front", "back", "teiheader", "note", "notegrp", "castlist", "fw", "del", "surplus", "metamark", "desc", "figdesc",
    "rt", "formula", "binaryobject", "index", "interp", "interpgrp", "spangrp", "fs", "wit", "witdetail", "listbibl",
    "listperson", "listplace", "listorg", "listwit",
}  # fmt: skip
_NOTE_MARKS = {"foot", "footnote", "note", "noteAnchor"}  # the types of a <ref> that holds a note's number
_ALTERNATIVES = {"choice", "app", "rdggrp"}  # only one child of these is read
_UNEDITED = {"sic", "orig", "abbr", "am"}
_LONGEST_NAME = 200  # characters of a speaker

# Control characters, which XML cannot hold, stand for the markup until a document is complete.
_BREAK = "\1"  # of a line or page in the source, which may follow a hyphen
_NO_BREAK = "\2"  # the same within a word
_LINE_END = "\3"  # of a verse, or of a paragraph within a speech
_WORD_END = "\4"
_UNSPACED = "[\u3001-\u30ff\u3400-\u9fff]"
_BETWEEN_UNSPACED = re.compile(rf"(?<={_UNSPACED})[ \t]*+[\n{_BREAK}][ \t\n{_BREAK}]*+(?={_UNSPACED})")
_WITHIN_A_WORD = re.compile(rf"[-¬\xad\u2010]? ?(?:{_BREAK} ?)*+{_NO_BREAK}[ {_BREAK}{_NO_BREAK}]*+")
_HYPHENATED = re.compile(rf"[-¬\xad\u2010⸗](?<=[^\W\d].) ?{_BREAK}[ {_BREAK}]*+(?=(\w))")
_LINE_ENDS = re.compile(rf"{_LINE_END}[ {_LINE_END}]*")


@in_batches
def read_tei(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    for name in context.fields:
        if plain_name(name) not in _FIELDS:
            raise missing_field(name, _FIELDS, context)
    events = xml_events(blocks, context)
    headers: list[dict[str, str]] = [{}]  # the fields in each open element, so a text inherits those of its corpus
    has_text = False
    for kind, name, attributes, _ in events:
        if kind == "end":
            headers.pop()
        elif kind != "start":
            continue
        elif name == "teiheader" and context.fields:
            headers[-1] = headers[-1] | read_header(events, context)
        elif name in _BODIES:
            fields = dict.fromkeys(_FIELDS) | headers[-1]
            for line, text, who in _Body(events, context).documents():
                has_text = True
                yield line, text, fields | {"who": who} if who else fields
        elif name in _LEFT_OUT:
            _skip(events)
        else:
            if name == "event" and attributes.get("type") in _DATED_EVENTS:
                headers[-1]["date"] = earliest(headers[-1].get("date", ""), date_in(attributes))
            headers.append(headers[-1] if name in ("standoff", "listevent") else dict(headers[-1]))
    if not has_text:
        context.warn("is TEI with no text in a <body>, so it gives no words. Files that it includes are not followed.")


def _skip(events: Iterator[Event]) -> str:
    """Consume the events up to the end of an element that has just started, and return its first characters."""
    depth = 1
    start = ""
    for kind, value, _, _ in events:
        depth += (kind == "start") - (kind == "end")
        if not depth:
            break
        if kind == "text" and len(start) < _LONGEST_NAME:
            start += value
    return start


@dataclass
class _Document:
    passage: Passage
    depth: int  # of its element; 0 for text that is in no paragraph or speech
    who: str = ""
    inner: list["_Document"] = field(default_factory=list)  # stage directions and speeches, which come after it


class _Body:
    """This class reads the events of a <body> that has just started."""

    def __init__(self, events: Iterator[Event], context: ReadContext) -> None:
        self._events = events
        self._context = context
        self._path = ["body"]  # the open elements
        self._chosen: set[int] = set()  # the depths of the open alternatives that have had a child read
        self._open: list[_Document] = []
        self._finished: list[_Document] = []

    def documents(self) -> Iterator[tuple[int, str, str]]:
        """Yield each document's line, text and speaker."""
        for kind, value, attributes, line in self._events:
            if kind == "start":
                self._start(value, attributes, line)
            elif kind == "end":
                self._end(value)
            elif kind == "entity":
                self._passage(line).add_undefined(value, line)
            elif not value.isspace() or (self._open and self._path[-1] not in _ALTERNATIVES):
                self._passage(line if self._open else line - value.lstrip().count("\n")).add(value)
            if self._finished:
                for document in self._finished:
                    if text := _reading_text(document.passage.text()):
                        yield document.passage.line, text, document.who
                self._finished.clear()
            if not self._path:
                return

    def _start(self, name: str, attributes: Mapping[str, str], line: int) -> None:
        if name == "speaker" or self._is_left_out(name, attributes):
            start = _skip(self._events)
            if name == "speaker" and self._open and not self._open[-1].who:
                self._open[-1].who = " ".join(start.split()).rstrip(".:")
            return
        self._path.append(name)
        if name in _BREAKS:
            unless_given = _NO_BREAK if self._path[-2] == "w" else _BREAK
            self._add({"no": _NO_BREAK, "yes": _WORD_END}.get(attributes.get("break", ""), unless_given))
            return
        if name in _SPEECHES:
            self._end_loose_text()
        self._mark_edge(name)
        if name in _SPEECHES or name == "stage" or (name in _PARAGRAPHS and not self._open):
            speakers = attributes.get("who", "").split() if name in _SPEECHES else ()
            who = ", ".join(speaker.removeprefix("#") for speaker in speakers)
            self._open.append(_Document(Passage(line, self._context), len(self._path), who))

    def _is_left_out(self, name: str, attributes: Mapping[str, str]) -> bool:
        if name in _LEFT_OUT or (name == "ref" and attributes.get("type") in _NOTE_MARKS):
            return True
        if self._path[-1] in _ALTERNATIVES:
            if name in _UNEDITED or len(self._path) in self._chosen:
                return True
            self._chosen.add(len(self._path))
        return False

    def _end(self, name: str) -> None:
        self._chosen.discard(len(self._path))
        if self._open and self._open[-1].depth == len(self._path):
            self._close()
        self._path.pop()
        self._mark_edge(name if self._path else "body")

    def _mark_edge(self, name: str) -> None:
        """Separate what is before an element's start or end from what is after it, as far as the element does."""
        if name in _DIVISIONS:
            self._end_loose_text()
            self._add(_LINE_END)
        elif name == "l":
            self._add(_LINE_END)
        elif name in _SEPARATING or name in _SPEECHES or name == "stage":
            self._add(_WORD_END)

    def _passage(self, line: int) -> Passage:
        if not self._open:
            self._open.append(_Document(Passage(line, self._context), depth=0))
        return self._open[-1].passage

    def _add(self, mark: str) -> None:
        if self._open:
            self._open[-1].passage.add(mark)

    def _end_loose_text(self) -> None:
        if self._open and not self._open[-1].depth:
            self._close()

    def _close(self) -> None:
        document = self._open.pop()
        (self._open[-1].inner if self._open else self._finished).extend([document, *document.inner])


def _reading_text(marked: str) -> str:
    """Join the words that a break in the source divides, and keep only the line ends that the markup gives."""
    text = marked if marked.isascii() else _BETWEEN_UNSPACED.sub("", marked)
    text = " ".join(text.replace(_WORD_END, " ").split())
    if _NO_BREAK in text:
        text = _WITHIN_A_WORD.sub("", text)
    if _BREAK in text:
        text = _HYPHENATED.sub(lambda found: "" if found[1].islower() else "-", text).replace(_BREAK, " ")
    return _LINE_ENDS.sub("\n", text).strip()


TEI = Format("tei", read_tei, ("tei",), takes="bytes", start=_START, slowness=10)
