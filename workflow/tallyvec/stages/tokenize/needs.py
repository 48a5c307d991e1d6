"""The memory and the kind of worker that reading a corpus takes, from its files' names and sizes."""

from collections.abc import Sequence

from tallyvec.config import CorpusConfig
from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.catalog import format_by_name
from tallyvec.corpus.formats.fields import RECORD_COPIES
from tallyvec.corpus.shards import text_bytes
from tallyvec.corpus.tokenizers.segmenters import Segmenter
from tallyvec.sizes import KB, MB

_TASK_MEMORY = 80 * MB
_PARQUET_MEMORY = 120 * MB
_UNPACKING_MEMORY = 70 * MB
# From these sizes on, processes repay their start.
_SEGMENTED_BYTES = 200 * KB
_RECORD_BYTES = 150 * MB
_FILES = 30_000


class Needs:
    def __init__(self, settings: CorpusConfig, files: Sequence[SourceFile], segmenter: Segmenter | None) -> None:
        self.text_bytes = sum(map(text_bytes, files))
        formats = {format_by_name(file.name) for file in files} if settings.format == "auto" else {settings.format}
        has_records = formats != {"text"}

        fixed = _TASK_MEMORY + (segmenter.memory if segmenter else 0)
        unpacking = min(_UNPACKING_MEMORY, self.text_bytes)
        self.least_room = fixed
        if has_records or settings.on_bad_record == "skip":
            self.least_room += RECORD_COPIES * min(settings.max_record_size, self.text_bytes)
        self.beside_a_window = self.least_room
        if self.text_bytes > sum(file.size for file in files):
            self.least_room += unpacking
        if "parquet" in formats:
            self.least_room += _PARQUET_MEMORY

        self.beside_parquet = fixed  # what a task holds while it reads Parquet, besides the pages and their rows
        if any(COMPRESSED_SUFFIX.search(file.name) for file in files):
            self.beside_parquet += unpacking

        if segmenter:  # no other process can load a function of this script's
            self.holds_gil = self.text_bytes > _SEGMENTED_BYTES and not segmenter.name.startswith("__main__:")
        else:
            self.holds_gil = len(files) > _FILES or (has_records and self.text_bytes > _RECORD_BYTES)
