"""This module estimates the memory that tokenizing a corpus takes, and whether processes would be faster."""

import contextlib
import functools
from collections import Counter
from collections.abc import Sequence

from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.batches import Format
from tallyvec.corpus.formats.catalog import TEXT, all_formats, format_by_name, suffix_of
from tallyvec.corpus.formats.context import RECORD_COPIES
from tallyvec.corpus.reading.inspecting import kind_of, may_be_fetched_whole, similar_files
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import text_bytes
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.errors import TallyvecError
from tallyvec.sizes import KB, MB

_TASK_MEMORY = 80 * MB
_FIELD_MEMORY = 3 * MB  # for each kept field after the first: its labels of the texts that wait to be tokenized
_COLUMNAR_MEMORY = 120 * MB
_UNPACKING_MEMORY = 70 * MB
_BYTES_WORTH_OPENING = 1 * MB  # of files whose name does not tell their format
_MOST_FILES_OPENED = 8
_STRIPPING_SLOWNESS = 2
# From these sizes on, processes repay their start.
_SEGMENTED_BYTES = 200 * KB
_RECORD_BYTES = 150 * MB  # of JSON Lines
_FILES = 30_000


class ReadingNeeds:
    """This class estimates what a task needs to read a corpus. That may open a few files, so it is done lazily."""

    def __init__(self, reader: ShardReader, files: Sequence[SourceFile], segmenter: Segmenter | None) -> None:
        self.text_bytes = sum(map(text_bytes, files))
        self._reader = reader
        self._files = files
        self._segmenter = segmenter
        self._fixed = _TASK_MEMORY + _FIELD_MEMORY * len(reader.fields[1:]) + (segmenter.memory if segmenter else 0)
        self._unpacking = min(_UNPACKING_MEMORY, self.text_bytes)

    @functools.cached_property
    def min_task_memory(self) -> int:
        is_compressed = self.text_bytes > sum(file.size for file in self._files)
        is_columnar = any(form.takes == "file" and not form.is_whole for form in self._formats)
        return self.memory_besides_window + is_compressed * self._unpacking + is_columnar * _COLUMNAR_MEMORY

    @functools.cached_property
    def memory_besides_window(self) -> int:
        """Return the memory that a task takes besides its decompressor's window."""
        settings = self._reader.settings
        holds_records = self._formats.keys() != {TEXT} or self._is_stripped or settings.on_bad_record == "skip"
        return self._fixed + holds_records * RECORD_COPIES * min(settings.max_record_size, self.text_bytes)

    @functools.cached_property
    def memory_besides_columns(self) -> int:
        """Return the memory that a task takes while it reads a binary format, besides what its reader holds."""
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
    def _formats(self) -> Counter[Format]:
        """Estimate the bytes of text in each format."""
        formats: Counter[Format] = Counter()
        for rank, group in enumerate(similar_files(self._files)):
            size = sum(map(text_bytes, group))
            may_open = rank < _MOST_FILES_OPENED and size > _BYTES_WORTH_OPENING
            formats[self._format_of(group[0], may_open)] += size
        return formats

    def _format_of(self, file: SourceFile, may_open: bool) -> Format:
        settings = file.settings(self._reader.settings)
        named = format_by_name(file.name, settings)
        is_unknown = named is TEXT and settings.format == "auto" and suffix_of(file.name) != "txt"
        if is_unknown and may_open and not may_be_fetched_whole(file):
            with contextlib.suppress(TallyvecError, OSError):  # its task will report that
                return all_formats()[kind_of(file, self._reader).format or named.name]
        return named
