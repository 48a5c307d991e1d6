"""The memory and the kind of worker that reading a corpus takes."""

import contextlib
import functools
from collections import Counter
from collections.abc import Sequence

from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.catalog import COLUMNAR, FORMATS, format_by_name, suffix_of
from tallyvec.corpus.formats.fields import RECORD_COPIES
from tallyvec.corpus.reading.file_kinds import alike, kind_of
from tallyvec.corpus.reading.shard_text import Reader
from tallyvec.corpus.reading.shards import text_bytes
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.errors import TallyvecError
from tallyvec.sizes import KB, MB
from tallyvec.urls import is_web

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


class Needs:
    """It looks into a few files, but only once it is asked for more than `text_bytes`."""

    def __init__(self, reader: Reader, files: Sequence[SourceFile], segmenter: Segmenter | None) -> None:
        self.text_bytes = sum(map(text_bytes, files))
        self._reader = reader
        self._files = files
        self._segmenter = segmenter
        self._fixed = _TASK_MEMORY + (segmenter.memory if segmenter else 0)
        self._unpacking = min(_UNPACKING_MEMORY, self.text_bytes)

    @functools.cached_property
    def least_room(self) -> int:
        is_packed = self.text_bytes > sum(file.size for file in self._files)
        is_columnar = not self._formats.keys().isdisjoint(COLUMNAR)
        return self.beside_a_window + is_packed * self._unpacking + is_columnar * _COLUMNAR_MEMORY

    @functools.cached_property
    def beside_a_window(self) -> int:
        """What a task holds besides its decompressor."""
        settings = self._reader.settings
        holds_records = self._formats.keys() != {"text"} or self._is_stripped or settings.on_bad_record == "skip"
        return self._fixed + holds_records * RECORD_COPIES * min(settings.max_record_size, self.text_bytes)

    @functools.cached_property
    def beside_columns(self) -> int:
        """What a task holds while it reads Parquet or Arrow, besides the pages and their rows."""
        return self._fixed + any(COMPRESSED_SUFFIX.search(file.name) for file in self._files) * self._unpacking

    @functools.cached_property
    def holds_gil(self) -> bool:
        if segmenter := self._segmenter:  # no other process can load a function of this script's
            return self.text_bytes > _SEGMENTED_BYTES and not segmenter.name.startswith("__main__:")
        work = sum(size * (FORMATS[name].slowness if name in FORMATS else 1) for name, size in self._formats.items())
        work += self._is_stripped * _STRIPPING_SLOWNESS * self.text_bytes
        return len(self._files) > _FILES or work > _RECORD_BYTES

    @functools.cached_property
    def _is_stripped(self) -> bool:
        return bool(self._reader.settings.strip) or any(dict(file.overrides).get("strip") for file in self._files)

    @functools.cached_property
    def _formats(self) -> Counter[str]:
        """The bytes of text in each."""
        formats: Counter[str] = Counter()
        for rank, group in enumerate(alike(self._files)):
            size = sum(map(text_bytes, group))
            formats[self._format_of(group[0], may_look=rank < _MOST_LOOKS and size > _BYTES_WORTH_A_LOOK)] += size
        return formats

    def _format_of(self, file: SourceFile, may_look: bool) -> str:
        settings = file.settings(self._reader.settings)
        if settings.format != "auto":
            return settings.format
        named = format_by_name(file.name)
        if named != "text":
            return named
        if not settings.header:
            return "csv"
        is_telling = suffix_of(file.name) == "txt"
        is_dear = is_web(file.location) and file.name.lower().endswith(".zip")  # it would be fetched whole
        if may_look and not (is_telling or is_dear):
            with contextlib.suppress(TallyvecError, OSError):  # its task will tell of that
                return kind_of(file, self._reader).format or named
        return named
