"""This module reads Arrow's IPC streams, as Hugging Face saves them, and its IPC files, which are Feather 2."""

import contextlib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.batches import Batch, Format
from tallyvec.corpus.formats.columnar.columns import follow, merged, text_batches, using_pyarrow
from tallyvec.corpus.formats.columnar.schema import ColumnPath, find_columns, is_categorical
from tallyvec.corpus.formats.context import RECORD_COPIES, DamagedFileError, ReadContext
from tallyvec.errors import InputError, ReaderMemoryError
from tallyvec.sizes import format_size

# A stream starts with four bytes of 0xff, a length that is a multiple of 8, and the small offset of its schema.
_START = re.compile(rb"ARROW1\0\0|\xff{4}...[\0-\3].\0\0\0", re.DOTALL)
_FILE_SIGNATURE = b"ARROW1"  # starts and ends a file
_SEAM = 2 * _FILE_SIGNATURE + b"\0\0"  # between two joined files
_FEATHER_1_SIGNATURE = b"FEA1"
_LZ4_MAGIC, _ZSTD_MAGIC = 0x184D2204, 0xFD2FB528
_BEST_RATIO = 1 << 15  # zstd needs 4 bytes for a block of 128 KiB, and LZ4 more
_READ_BYTES = 1 << 22
_HEADROOM = 1.1  # a refusal asks for this much more, for the columns of fields that were not reached


class _LargeBatchError(ReaderMemoryError):
    """A record batch or a dictionary does not fit in memory."""


def read_arrow(stream: Stream, context: ReadContext) -> Iterator[Batch]:
    """Yield a file's texts. A record batch is read whole, so refuse one that does not fit in memory."""
    if stream.head.startswith(_FEATHER_1_SIGNATURE):
        raise InputError(f"{stream.name} is Feather 1, which is not read. Write it again as Feather 2 or Parquet.")
    read = _read_file if stream.head.startswith(_FILE_SIGNATURE) else _read_streams
    with using_pyarrow(stream.name, "Arrow") as pa:
        try:
            yield from merged(read(pa, stream, context))
        except (pa.ArrowMemoryError, EOFError) as error:  # every real size was known to fit
            raise DamagedFileError(str(error)) from None


def _read_streams(pa: Any, stream: Stream, context: ReadContext) -> Iterator[Batch]:
    """Read one stream, or several that were joined."""
    source = _MeteredSource(stream, context)
    while True:
        schema = pa.ipc.read_message(source)
        paths, options = _choose_columns(pa, pa.ipc.read_schema(schema), context)
        source.replay = io.BytesIO(schema.serialize())
        try:
            yield from source.texts(pa.ipc.open_stream(source, options=options), paths)
        except _LargeBatchError:
            while stream.peek(1):
                with source.measuring():
                    pa.ipc.read_message(source)
            raise source.refusal() from None
        if not stream.peek(1):
            return


def _read_file(pa: Any, stream: Stream, context: ReadContext) -> Iterator[Batch]:
    with stream.random_access() as file:
        source = _MeteredSource(file, context)
        paths, options = _choose_columns(pa, pa.ipc.open_file(source).schema, context)
        reader = pa.ipc.open_file(source, options=options)
        file.seek(0)
        numbers = iter(range(reader.num_record_batches))
        try:
            yield from source.texts(map(reader.get_batch, numbers), paths)
        except _LargeBatchError:
            for number in numbers:
                position = file.tell()
                with source.measuring():
                    reader.get_batch(number)
                if file.tell() == position:  # it is a dictionary that does not fit, and each batch reads it again
                    break
            raise source.refusal() from None
        # Of joined files, pyarrow would read only the first, by the footer of the last.
        rest = b""
        while block := file.read(_READ_BYTES):
            if _SEAM in (rest := rest[-len(_SEAM) :] + block):
                raise DamagedFileError("its footer leaves out some of it, as in files joined by cat")


def _choose_columns(pa: Any, schema: Any, context: ReadContext) -> tuple[list[ColumnPath], Any]:
    """Return the paths to the text and the fields, and the options under which pyarrow reads only their columns."""
    paths = find_columns(schema, context)
    included = sorted({schema.get_field_index(path.names[0]) for path in paths})
    return paths, pa.ipc.IpcReadOptions(included_fields=included, use_threads=False)


class _MeteredSource(io.RawIOBase):
    """pyarrow reads through this file, which refuses to hand over a batch that would not fit in memory.

    pyarrow tells a batch's size only after it has read and decompressed it, and Python cannot cap its memory pool.
    """

    def __init__(self, source: Stream | IO[bytes], context: ReadContext) -> None:
        self.replay = io.BytesIO()  # bytes that are read again before the source's
        self._source: Any = source
        self._context = context
        self._is_copied = not isinstance(source, Stream)  # pyarrow copies the columns that it picks from a file
        self._rows = 0
        self._failure: Exception | None = None
        self._stored = self._decompressed = 0  # the bytes of the batch that is being read
        self._dictionaries = 0  # the bytes that stay in memory from earlier batches
        self._largest = (0, 0)  # the need and the size of the largest batch that did not fit
        self._has_categorical_text = False

    def texts(self, tables: Iterable[Any], paths: Sequence[ColumnPath]) -> Iterator[Batch]:
        """Yield the texts of the record batches that pyarrow reads from this source."""
        categorical = [path.steps + (None,) * path.is_list for path in paths if is_categorical(path.kind)]
        self._has_categorical_text = is_categorical(paths[0].kind)
        with self._metering():
            for table in tables:
                table.validate(full=True)  # pyarrow trusts the offsets that it reads
                yield from text_batches(table, paths, self._rows, self._context)
                self._rows += len(table)
                self._dictionaries = sum(follow(table[:0], steps)[0].dictionary.nbytes for steps in categorical)
                self._stored = self._decompressed = 0
                del table  # before the next is read

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        """Let pyarrow read a batch after a refused one, so that the refusal can name enough memory for all of them."""
        with contextlib.suppress(_LargeBatchError, EOFError), self._metering():  # EOFError is a stream's end mark
            yield

    def refusal(self) -> _LargeBatchError:
        need, size = self._largest
        need += 2 * size * self._has_categorical_text  # then it is a dictionary, which stays in memory
        cause = f"an Arrow batch of {format_size(size)} must be read whole"
        remedy = "write the file in smaller batches (in pyarrow, max_chunksize=1000)"
        return _LargeBatchError(int(_HEADROOM * need), cause, remedy, self._context.name)

    @contextlib.contextmanager
    def _metering(self) -> Iterator[None]:
        """Start counting a batch's bytes, and raise this source's errors in place of pyarrow's versions of them."""
        self._stored = self._decompressed = 0
        self._failure = None
        try:
            yield
        except Exception as error:
            raise self._failure or error from None

    def read(self, size: int = -1) -> Any:
        if replayed := self.replay.read(size):
            return replayed
        try:
            return self._read_if_it_fits(size)
        except Exception as error:
            self._failure = error
            raise

    def _read_if_it_fits(self, size: int) -> bytearray:
        data = bytearray()
        last_word = b""
        # What does not fit is still measured to its end, so that damage is not taken for a large batch.
        for start in range(0, size, _READ_BYTES):
            block = self._source.read(min(_READ_BYTES, size - start))
            if not block and not self._stored:  # a stream needs no end mark
                break
            if len(block) < min(_READ_BYTES, size - start):
                raise DamagedFileError("it stops inside a message")
            self._stored += len(block)
            self._decompressed += _decompressed_size(last_word + block, size)
            last_word = block[-8:]
            if self._need <= self._context.memory:
                data += block
        if self._need > self._context.memory:
            self._largest = max(self._largest, (self._need, max(self._stored, self._decompressed)))
            data.clear()  # the traceback keeps it while later batches are measured
            raise self.refusal()
        return data

    @property
    def _need(self) -> int:
        batch = self._stored + max(self._decompressed, self._is_copied * self._stored)
        record = min(batch, self._context.settings.max_record_size)
        return 2 * self._dictionaries + batch + RECORD_COPIES * record  # a dictionary that grows exists twice

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._source.seek(offset, whence)

    def tell(self) -> int:
        return self._source.tell()


def _decompressed_size(data: bytes, whole_size: int) -> int:
    """Return the size of the compressed buffers that start in this part of a message, once they are decompressed.

    Such a buffer starts at a multiple of 8 bytes, with its size in 64 bits and then its codec's magic number.
    """
    words = np.frombuffer(data, "<i8", len(data) // 8)
    magic = words.view("<u4")[2::2]
    sizes = words[:-1][(magic == _LZ4_MAGIC) | (magic == _ZSTD_MAGIC)]
    return int(sizes[(sizes > 0) & (sizes <= _BEST_RATIO * whole_size)].sum())


ARROW = Format(
    "arrow", read_arrow, ("arrow", "feather", "ipc"), takes="file", has_types=True, signature=_START, unit="row"
)
