"""This module reads any XML. Each element or attribute at `text_field` is a document.

A document's fields are attributes and children: its own, or else those of the nearest element around it. They may
follow the text, so a document waits in a queue until they have been seen.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tallyvec.corpus.formats.batches import STRING_OVERHEAD, Format, Record, in_batches
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.fields import listed, not_one_value, plain_name
from tallyvec.corpus.formats.xml.events import local_name, xml_events
from tallyvec.corpus.formats.xml.passage import Passage
from tallyvec.errors import InputError
from tallyvec.sizes import MB

# These style a part of a word. Any other element separates words.
_INLINE = {
    "a", "b", "i", "u", "em", "strong", "span", "sub", "sup", "small", "font", "hi", "emph", "emphasis", "italic",
    "bold", "underline", "sc",
}  # fmt: skip
_LONGEST_WAIT = 16 * MB  # of later text; after that, a document is taken to lack the fields that it has not got
_WAITING_OVERHEAD = 8 * STRING_OVERHEAD
_MOST_VALUES = 1000  # of one field in one element
_MOST_NAMES = 1000  # that are remembered for a message


@dataclass(slots=True)
class _Document:
    number: int  # among the file's documents
    line: int
    text: str
    fields: dict[str, object] = field(default_factory=dict)


@dataclass(slots=True)
class _Element:
    first_document: int  # the number of the first that can be within it
    passage: Passage | None = None  # if it is a document or a field
    is_document: bool = False
    values: dict[str, list[str]] = field(default_factory=dict)  # by field


class _Path:
    """A path is a dotted name, which matches the last names on the way from the root to an element or attribute."""

    def __init__(self, dotted: str) -> None:
        self.dotted = dotted
        self.steps = [local_name(step).removeprefix("@") for step in plain_name(dotted).split(".")]

    def matches(self, parents: list[str], name: str) -> bool:
        return name == self.steps[-1] and parents[len(parents) + 1 - len(self.steps) :] == self.steps[:-1]


class _Reader:
    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._text_path = _Path(context.settings.text_field)
        self._field_paths = [_Path(name) for name in context.fields]
        self._last_steps = {path.steps[-1] for path in (self._text_path, *self._field_paths)}
        self._names: list[str] = []  # of the open elements
        self._elements = [_Element(0)]  # the same, after one for the file
        self._passages: list[Passage] = []  # theirs
        self._is_in_document = False
        self._queue: deque[_Document] = deque()
        self._queued_size = 0
        self._documents = 0
        self._sizes = Counter[str]()  # of the text under each name, until a document is found

    def records(self, blocks: Iterable[bytes]) -> Iterator[Record]:
        for kind, value, attributes, line in xml_events(blocks, self._context):
            if kind == "start":
                self._start(value, attributes, line)
            elif kind == "end":
                self._end(value)
                if self._queue:
                    yield from self._ready()
            elif kind == "entity":
                for passage in self._passages:
                    passage.add_undefined(value, line)
            else:
                self._add(value)
                if not self._documents:
                    self._note_size(self._names[-1], value)
        if not self._documents and self._sizes:
            raise InputError(
                f"{self._context.name} is XML with no element or attribute named {self._text_path.dotted!r}. Set "
                f"corpus.text_field to the one that holds a document, or leave the file out with corpus.exclude. Those "
                f"with the most text are {listed([name for name, _ in self._sizes.most_common()])}."
            )

    def _start(self, name: str, attributes: Mapping[str, str], line: int) -> None:
        if self._passages and name not in _INLINE:
            self._add(" ")
        element = _Element(self._documents)
        if name in self._last_steps:
            element.is_document = not self._is_in_document and self._text_path.matches(self._names, name)
            if element.is_document or any(path.matches(self._names, name) for path in self._field_paths):
                element.passage = Passage(line, self._context)
                self._passages.append(element.passage)
                self._is_in_document |= element.is_document
        self._names.append(name)
        self._elements.append(element)
        for written, value in attributes.items():
            if (key := local_name(written)) in self._last_steps:
                self._note_value(key, value)
                if not self._is_in_document and self._text_path.matches(self._names, key):
                    self._enqueue(line, value)
            if not self._documents and not written.startswith("xmlns"):
                self._note_size(f"{name}.{key}", value)

    def _end(self, name: str) -> None:
        self._names.pop()
        element = self._elements.pop()
        if element.passage:
            text = self._passages.pop().text()
            self._note_value(name, text)
            if element.is_document:
                self._is_in_document = False
                self._enqueue(element.passage.line, text)
        if self._passages and name not in _INLINE:
            self._add(" ")
        if self._documents > element.first_document:
            self._give_fields(name, element)
        elif element.values:
            self._pass_up(name, element)

    def _add(self, text: str) -> None:
        for passage in self._passages:
            passage.add(text)

    def _note_size(self, name: str, text: str) -> None:
        if not text.isspace() and (name in self._sizes or len(self._sizes) < _MOST_NAMES):
            self._sizes[name] += len(text)

    def _note_value(self, name: str, text: str) -> None:
        """Keep a child or an attribute of the innermost open element, if it is a field."""
        for path in self._field_paths:
            if path.matches(self._names, name) and text.strip():
                self._keep(path, [" ".join(text.split())])

    def _keep(self, path: _Path, found: list[str]) -> None:
        values = self._elements[-1].values.setdefault(path.dotted, [])
        if len(values) <= _MOST_VALUES:
            values += found

    def _pass_up(self, name: str, element: _Element) -> None:
        """Give the parent of an element without documents the fields that are named through it, as in author.name."""
        for path in self._field_paths:
            if name in path.steps[:-1] and path.dotted in element.values:
                self._keep(path, element.values[path.dotted])

    def _enqueue(self, line: int, text: str) -> None:
        self._queue.append(_Document(self._documents, line, text))
        self._queued_size += len(text) + _WAITING_OVERHEAD
        self._documents += 1

    def _give_fields(self, name: str, element: _Element) -> None:
        """Give the documents in an element that has ended those of its fields that they still lack."""
        for path in self._field_paths:
            values = element.values.get(path.dotted, [])
            if values or name in path.steps[:-1]:  # a post without a post.year must not get that of another
                for document in reversed(self._queue):
                    if document.number < element.first_document:
                        break
                    self._give(document, path, values)

    def _give(self, document: _Document, path: _Path, values: list[str]) -> None:
        if path.dotted not in document.fields:
            if len(values) > _MOST_VALUES:
                raise self._context.error(document.line, *not_one_value(path.dotted).args)
            document.fields[path.dotted] = list(values) if len(values) > 1 else next(iter(values), None)

    def _ready(self) -> Iterator[Record]:
        """Yield the first documents of the queue that have all their fields, or can wait no longer."""
        while self._queue:
            document = self._queue[0]
            if len(document.fields) < len(self._field_paths):
                if self._names and self._queued_size <= _LONGEST_WAIT:
                    return
                self._give_known_fields(document)
            self._queue.popleft()
            self._queued_size -= len(document.text) + _WAITING_OVERHEAD
            yield document.line, document.text, document.fields

    def _give_known_fields(self, document: _Document) -> None:
        """Give a document the fields that the open elements around it have had so far."""
        around = [element for element in reversed(self._elements) if element.first_document <= document.number]
        for path in self._field_paths:
            known = (element.values[path.dotted] for element in around if path.dotted in element.values)
            self._give(document, path, next(known, []))


@in_batches
def read_xml(blocks: Iterable[bytes], context: ReadContext) -> Iterator[Record]:
    return _Reader(context).records(blocks)


XML = Format("xml", read_xml, ("xml",), takes="bytes", slowness=10)
