"""Arrow's IPC stream, as Hugging Face saves it, and its IPC file, which is Feather 2. A batch is read whole."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.decoding import BLOCK_BYTES
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.columnar.arrow_errors import reading_with
from tallyvec.corpus.formats.columnar.arrow_messages import (
    FILE_MARK,
    LENGTH,
    MOST_METADATA,
    BadMessageError,
    Message,
    message_spans,
    read_message,
)
from tallyvec.corpus.formats.columnar.column_labels import LabelReader, LabelRoute, find_label_route
from tallyvec.corpus.formats.columnar.columns import ColumnReader, Route, Texts, find_route, in_blocks
from tallyvec.corpus.formats.fields import RECORD_COPIES
from tallyvec.corpus.memory_limit import NoRoomError
from tallyvec.errors import InputError, import_extra
from tallyvec.sizes import format_size

# A stream starts with its mark, a length that is a multiple of 8, and the small offset of the schema's table.
_START = re.compile(rb"ARROW1\0\0|\xff{4}...[\0-\3].\0\0\0", re.DOTALL)
_FEATHER_1_MARK = b"FEA1"
_DICTIONARY_COPIES = 2  # one that grows or is replaced is there twice for a moment
_MOST_PADDING = 128  # bytes between a file's last batch and its footer, with the stream's end mark


def is_arrow(head: bytes) -> bool:
    return _START.match(head) is not None


def read_arrow(stream: Stream, settings: CorpusConfig, faults: Faults, room: int) -> Iterator[bytes]:
    """Raises NoRoomError before a batch that would take more than `room` bytes to read."""
    if stream.head.startswith(_FEATHER_1_MARK):
        raise InputError(f"{stream.name} is Feather 1, which is not read. Write it again as Feather 2 or Parquet.")
    arrow = import_extra("pyarrow", "parquet", stream.name)
    faults = replace(faults, unit="row")
    reader = _Reader(arrow, settings, faults, room)
    with reading_with(arrow, stream.name, "Arrow", BadMessageError):
        batches = reader.file(stream) if stream.head.startswith(FILE_MARK) else reader.streams(stream)
        yield from in_blocks(batches, faults)


def _exactly(source: Stream | IO[bytes], size: int) -> bytes:
    data = source.read(size)
    if len(data) < size:
        raise BadMessageError("it stops inside a message")
    return data


def _next_message(stream: Stream) -> Message | None:
    """None at the stream's end. The format lets a writer leave out the end mark."""
    return read_message(functools.partial(_exactly, stream)) if stream.peek(1) else None


def _discard(stream: Stream, size: int) -> None:
    for start in range(0, size, BLOCK_BYTES):
        _exactly(stream, min(BLOCK_BYTES, size - start))


def _size_in(file: IO[bytes], message: Message) -> int:
    """The memory that a message takes, whose body starts here."""
    skip = functools.partial(_skip, file)
    return message.body_bytes + message.unpacked_bytes(functools.partial(_exactly, file), skip)


def _skip(file: IO[bytes], size: int) -> None:
    file.seek(size, os.SEEK_CUR)


class _Budget:
    """Dictionaries stay in memory. Batches come one at a time, and count with all their columns."""

    def __init__(self, settings: CorpusConfig, room: int, name: str) -> None:
        self._max_record_size = settings.max_record_size
        self._room = room
        self._name = name
        self._dictionaries: dict[int, int] = {}  # their sizes, by id
        self._most_in_dictionaries = 0
        self._largest = 0

    def add(self, message: Message, size: int) -> None:
        if message.dictionary is not None:
            kept = self._dictionaries.get(message.dictionary, 0) if message.is_delta else 0
            self._dictionaries[message.dictionary] = kept + size
            self._most_in_dictionaries = max(self._most_in_dictionaries, sum(self._dictionaries.values()))
        self._largest = max(self._largest, size)

    def need(self, coming: int = 0) -> int:
        batch = max(self._largest, coming)
        dictionaries = _DICTIONARY_COPIES * self._most_in_dictionaries
        return dictionaries + batch + RECORD_COPIES * min(batch, self._max_record_size)

    def fits(self, coming: int = 0) -> bool:
        return self.need(coming) <= self._room

    def refusal(self) -> NoRoomError:
        cause = f"an Arrow batch of {format_size(self._largest)} must be read whole"
        remedy = "write the file in smaller batches (in pyarrow, max_chunksize=1000)"
        return NoRoomError(self.need(), cause, remedy, self._name)


class _Feed(io.RawIOBase):
    """A stream's messages as a file for pyarrow, which gets none before it is known to fit."""

    def __init__(self, stream: Stream, schema: Message, budget: _Budget) -> None:
        self._stream = stream
        self._read = functools.partial(_exactly, stream)
        self._budget = budget
        self._head = io.BytesIO(schema.head)
        self._body = b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if data := self._head.read(size):
            return data
        if self._body:
            body, self._body = self._body, b""
            return body
        if size == 0 or (message := _next_message(self._stream)) is None:
            return b""
        if not self._budget.fits(message.body_bytes):
            self._measure(message)
            raise self._refusal()
        self._body = self._read(message.body_bytes)
        self._budget.add(message, _size_in(io.BytesIO(self._body), message))
        if not self._budget.fits():
            raise self._refusal()
        self._head = io.BytesIO(message.head)
        return self._head.read(size)

    def _measure(self, message: Message) -> None:
        unpacked = message.unpacked_bytes(self._read, functools.partial(_discard, self._stream))
        self._budget.add(message, message.body_bytes + unpacked)

    def _refusal(self) -> NoRoomError:
        """It reads to the end, so that the room it names will do, and damage is not taken for size."""
        self._body = b""
        while message := _next_message(self._stream):
            self._measure(message)
        return self._budget.refusal()


class _Routes(NamedTuple):
    text: Route
    label: LabelRoute | None

    @property
    def columns(self) -> list[int]:
        """Those that are read, in the order that a batch has them."""
        return sorted({route.fields[0] for route in (self.text, self.label) if route})


class _Reader:
    def __init__(self, arrow: Any, settings: CorpusConfig, faults: Faults, room: int) -> None:
        self._arrow = arrow
        self._settings = settings
        self._faults = faults
        self._room = room
        self._rows = 0

    def streams(self, stream: Stream) -> Iterator[Texts]:
        """Several may have been joined."""
        while True:
            schema = _next_message(stream)
            if schema is None or schema.body_bytes:
                raise BadMessageError("it does not start with a schema")
            routes = self._routes(self._arrow.ipc.open_stream(schema.head).schema)
            feed = _Feed(stream, schema, _Budget(self._settings, self._room, self._faults.name))
            batches = self._arrow.ipc.open_stream(feed, options=self._options(routes))
            with contextlib.suppress(StopIteration):
                while True:
                    yield from self._texts(batches.read_next_batch(), routes)
            if not stream.peek(1):
                return

    def file(self, stream: Stream) -> Iterator[Texts]:
        with stream.random_access() as file:
            self._check_file(file)
            routes = self._routes(self._arrow.ipc.open_file(file).schema)
            batches = self._arrow.ipc.open_file(file, options=self._options(routes))
            for number in range(batches.num_record_batches):
                yield from self._texts(batches.get_batch(number), routes)

    def _check_file(self, file: IO[bytes]) -> None:
        budget = _Budget(self._settings, self._room, self._faults.name)
        for span in _spans(file):
            file.seek(span.start)
            message = read_message(functools.partial(_exactly, file))
            if message is None or len(message.head) + message.body_bytes != len(span):
                raise BadMessageError("a batch is not as its footer says")
            budget.add(message, _size_in(file, message))
        if not budget.fits():
            raise budget.refusal()

    def _routes(self, schema: Any) -> _Routes:
        text = find_route(schema, self._settings, self._faults.name)
        return _Routes(text, find_label_route(schema, text, self._faults))

    def _options(self, routes: _Routes) -> Any:
        return self._arrow.ipc.IpcReadOptions(included_fields=routes.columns, use_threads=False)

    def _texts(self, batch: Any, routes: _Routes) -> Iterator[Texts]:
        batch.validate(full=True)  # pyarrow trusts the offsets that it reads
        text, label = routes
        columns = dict(zip(routes.columns, batch.columns, strict=True))
        reader = ColumnReader(text, self._settings, self._faults, self._rows, label.depth if label else 0)
        texts = reader.texts(columns[text.fields[0]])
        if label:
            labels = LabelReader([columns[label.fields[0]]], label.fields[1:], self._settings, self._faults)
            texts = labels.labelled(texts)
        yield from texts
        self._rows += batch.num_rows


def _spans(file: IO[bytes]) -> list[range]:
    """A file ends with its footer, the footer's length, and its mark."""
    footer_end = file.seek(0, os.SEEK_END) - LENGTH.size - len(FILE_MARK)
    file.seek(max(0, footer_end))
    (length,) = LENGTH.unpack(_exactly(file, LENGTH.size))
    if file.read(len(FILE_MARK)) != FILE_MARK or not 0 < length <= min(footer_end, MOST_METADATA):
        raise BadMessageError("it has no footer")
    footer_start = file.seek(footer_end - length)
    spans = message_spans(_exactly(file, length))
    if not all(0 < span.start < span.stop <= footer_start for span in spans):
        raise BadMessageError("its footer points outside it")
    end = max((span.stop for span in spans), default=length)  # without batches, only the footer's schema comes before
    if footer_start - end > _MOST_PADDING:
        raise BadMessageError("its footer leaves out some of it, as in files joined by cat")
    return spans
