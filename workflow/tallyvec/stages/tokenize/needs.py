"""Estimating the memory that tokenizing a corpus takes, and whether it is worth starting processes for."""

import contextlib
import functools
from collections import Counter
from collections.abc import Sequence

from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.batches import BinaryFormat, Format
from tallyvec.corpus.formats.catalog import FORMATS, TEXT, format_by_name, suffix_of
from tallyvec.corpus.formats.context import RECORD_COPIES
from tallyvec.corpus.reading.inspecting import kind_of, may_be_fetched_whole, similar_files
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import text_bytes
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.errors import TallyvecError
from tallyvec.sizes import KB, MB

_TASK_MEMORY = 80 * MB
_COLUMNAR_MEMORY = 120 * MB
_UNPACKING_MEMORY = 70 * MB
_BYTES_WORTH_A_LOOK = 1 * MB  # of files whose name does not tell their format
_MOST_LOOKS = 8
_STRIPPING_SLOWNESS = 2
# From these sizes on, processes repay their start.
_SEGMENTED_BYTES = 200 * KB
_RECORD_BYTES = 150 * MB  # of JSON Lines
_FILES = 30_000


class ReadingNeeds:
    """What a task needs to read this corpus. All but `text_bytes` may look into a few files, so they are lazy."""

    def __init__(self, reader: ShardReader, files: Sequence[SourceFile], segmenter: Segmenter | None) -> None:
        self.text_bytes = sum(map(text_bytes, files))
        self._reader = reader
        self._files = files
        self._segmenter = segmenter
        self._fixed = _TASK_MEMORY + (segmenter.memory if segmenter else 0)
        self._unpacking = min(_UNPACKING_MEMORY, self.text_bytes)

    @functools.cached_property
    def min_task_memory(self) -> int:
        is_packed = self.text_bytes > sum(file.size for file in self._files)
        is_columnar = any(isinstance(form, BinaryFormat) for form in self._formats)
        return self.beside_a_window + is_packed * self._unpacking + is_columnar * _COLUMNAR_MEMORY

    @functools.cached_property
    def beside_a_window(self) -> int:
        """The memory that a task takes besides its decompressor's window."""
        settings = self._reader.settings
        holds_records = self._formats.keys() != {TEXT} or self._is_stripped or settings.on_bad_record == "skip"
        return self._fixed + holds_records * RECORD_COPIES * min(settings.max_record_size, self.text_bytes)

    @functools.cached_property
    def beside_columns(self) -> int:
        """The memory that a task takes while it reads Parquet or Arrow, besides the pages and their rows."""
        return self._fixed + any(COMPRESSED_SUFFIX.search(file.name) for file in self._files) * self._unpacking

    @functools.cached_property
    def holds_gil(self) -> bool:
        if segmenter := self._segmenter:  # another process cannot import a function from __main__
            return self.text_bytes > _SEGMENTED_BYTES and not segmenter.name.startswith("__main__:")
        work = sum(size * form.slowness for form, size in self._formats.items())
        work += self._is_stripped * _STRIPPING_SLOWNESS * self.text_bytes
        return len(self._files) > _FILES or work > _RECORD_BYTES

    @functools.cached_property
    def _is_stripped(self) -> bool:
        return bool(self._reader.settings.strip) or any(dict(file.overrides).get("strip") for file in self._files)

    @functools.cached_property
    def _formats(self) -> Counter[Format | BinaryFormat]:
        """The bytes of text in each format."""
        formats: Counter[Format | BinaryFormat] = Counter()
        for rank, group in enumerate(similar_files(self._files)):
            size = sum(map(text_bytes, group))
            formats[self._format_of(group[0], may_look=rank < _MOST_LOOKS and size > _BYTES_WORTH_A_LOOK)] += size
        return formats

    def _format_of(self, file: SourceFile, may_look: bool) -> Format | BinaryFormat:
        settings = file.settings(self._reader.settings)
        named = format_by_name(file.name, settings)
        is_unknown = named is TEXT and settings.format == "auto" and suffix_of(file.name) != "txt"
        if is_unknown and may_look and not may_be_fetched_whole(file):
            with contextlib.suppress(TallyvecError, OSError):  # its task will report that
                return FORMATS[kind_of(file, self._reader).format or named.name]
        return named
