"""A sample is the start of each of some files from all over the corpus, read as a run would read them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tallyvec.api.previewing.findings import FilesOfAKind, Preview
from tallyvec.config.keys import Config
from tallyvec.corpus.cut_points import CutRule, character_start
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.reading.inspecting import FileKind, evenly_spaced, kind_of, may_be_fetched_whole, similar_files
from tallyvec.corpus.reading.parsing import TextBlock
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import Shard, text_bytes
from tallyvec.engine.budget import LocalBudget
from tallyvec.engine.machine import auto_memory
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.sizes import MB

MOST_FILES = 200
SAMPLE_BYTES = 4 * MB
_READING_SECONDS = 5.0  # after this, only the first file of each kind is read
_MOST_FETCHED = 50 * MB  # of a file on the web that must be downloaded whole to be read


class Labels(NamedTuple):
    """These are the labels of a record, or of a file of plain text."""

    of_slice: str | None
    fields: dict[str, str | None]


@dataclass(frozen=True)
class FileStart:
    file: SourceFile
    kind: FileKind
    text: bytes
    labels: list[Labels]  # of each record, or of the one plain file
    notes: Notes
    is_cut: bool  # whether the file has more text

    def records(self) -> Iterator[tuple[str, Labels]]:
        """Yield the records, or the one plain file, that hold text."""
        records = zip(self.text.decode().split(DOCUMENT_END.decode()), self.labels, strict=False)
        return ((record, labels) for record, labels in records if record.strip())


class Sample:
    """A sample reads the files when it is made. Their kinds, and any error in reading them, go into `found`."""

    def __init__(self, config: Config, files: Sequence[SourceFile], cut_rule: CutRule, found: Preview) -> None:
        memory = LocalBudget(config.compute.memory or auto_memory(), workers=1).task_memory(1)
        self.reader = replace(ShardReader.of(config, cut_rule), memory=memory, window_memory=memory)
        self.starts: list[FileStart] = []
        self._slices = config.slices
        self._found = found
        self._deadline = time.monotonic() + _READING_SECONDS
        self._read(files)
        self.is_whole = len(self.starts) == len(files) and not any(start.is_cut for start in self.starts)

    def texts(self, size: int) -> list[bytes]:
        """Return the text of each file's start, cut to about `size` bytes in all."""
        if sum(len(start.text) for start in self.starts) <= size:
            return [start.text for start in self.starts]
        return [_cut(start.text, size // len(self.starts)) for start in self.starts]

    def _read(self, files: Sequence[SourceFile]) -> None:
        groups = similar_files(files)[:MOST_FILES]
        chosen = [evenly_spaced(group, max(1, MOST_FILES * len(group) // len(files))) for group in groups]
        is_small = sum(map(text_bytes, files)) <= SAMPLE_BYTES
        share = SAMPLE_BYTES if is_small else SAMPLE_BYTES // sum(map(len, chosen))
        by_kind = defaultdict(list)
        for group, some in zip(groups, chosen, strict=True):
            kinds = self._read_group(some, share)
            usual = Counter(kinds.values()).most_common(1)[0][0]
            for file in group:
                by_kind[kinds.get(file, usual)].append(file)
        self._found.kinds = [
            FilesOfAKind(**vars(kind), files=len(own), bytes=sum(file.size for file in own), example=own[0].name)
            for kind, own in by_kind.items()
        ]

    def _read_group(self, files: Sequence[SourceFile], share: int) -> dict[SourceFile, FileKind]:
        kinds: dict[SourceFile, FileKind] = {}
        for file in files:
            if kinds and time.monotonic() > self._deadline:
                break
            kinds[file] = FileKind(None, None, None)
            if may_be_fetched_whole(file) and file.size > _MOST_FETCHED:
                self._found.warnings.append(f"{file.name} is not previewed, as it would have to be fetched whole.")
                continue
            with self._found.noting_errors(file.name, self.reader.options):
                kinds[file] = kind_of(file, self.reader)
                self.starts.append(self._start_of(file, kinds[file], share))
        return kinds

    def _start_of(self, file: SourceFile, kind: FileKind, size: int) -> FileStart:
        text, notes = bytearray(), Notes()
        labels: list[Labels] = []
        is_within_plain_text = False
        for block in self.reader.read(Shard("pack", (file,), file.size), notes):
            if not is_within_plain_text:
                labels += self._labels_in(block)
            is_within_plain_text = block.source.is_plain and not block.text.endswith(DOCUMENT_END)
            text += block.text
            if len(text) > size or time.monotonic() > self._deadline + _READING_SECONDS:
                return FileStart(file, kind, _cut(bytes(text), size), labels, notes, is_cut=True)
        return FileStart(file, kind, bytes(text), labels, notes, is_cut=False)

    def _labels_in(self, block: TextBlock) -> Iterator[Labels]:
        for at in range(len(block.numbers)):
            fields = {name: column[at] for name, column in zip(self.reader.fields, block.labels, strict=False)}
            if self._slices and (by := self._slices.field):
                yield Labels(fields.get(by), fields)
            else:
                yield Labels(block.source.name if self._slices else None, fields)


def _cut(text: bytes, size: int) -> bytes:
    """Cut a text at its last space within `size` bytes, unless that would lose much of it, as in Chinese."""
    if len(text) <= size:
        return text
    return text[: max(text.rfind(b" ", size // 2, size), 0) or character_start(text, size)]
