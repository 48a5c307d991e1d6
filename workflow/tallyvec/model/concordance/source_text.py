"""`SourceText` reads lines and records from a run's corpus files again, with the readers that the run used."""

import collections
import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.reading.parsing import TextBlock
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import Shard, unchanged_shards
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.errors import TallyvecError, warn
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END, WHOLE_TOKEN
from tallyvec.model.stored.corpus_files import CorpusFiles
from tallyvec.model.stored.run import StoredRun, cache_budget
from tallyvec.model.stored.text import StoredText
from tallyvec.sizes import MB
from tallyvec.stages.tokenize.origins import PassageSource
from tallyvec.store.documents import Json, find_document

_LONGEST = 8 * MB  # of a line or record that is given
_SMALL_FILE = 2 * MB  # reading it from its start is quicker than reading the plan to find a shard
_LINES_KEPT = 64  # before the last ones that were asked for, since the contexts of two hits may overlap
_LEAST_MEMORY = 128 * MB

Record = tuple[str, int, bytes]  # the name of a file or member, a number in it, and the text of that line or record


class Place(NamedTuple):
    """A place is a line or a record, with the part and the position among all stored ids where its tokens start."""

    source: PassageSource
    number: int
    part: int
    position: int


class SourceText:
    """The source text is quickest to read in the corpus's order. A large file is read from the shard of a place."""

    def __init__(self, run: StoredRun, files: CorpusFiles) -> None:
        self._run, self._files = run, files
        self._name = ""
        self._file: SourceFile | None = None
        self._shards: list[Shard] = []  # of that file
        self._shard_numbers: dict[str, int] = {}  # by name, which starts the names of a shard's parts
        self._shard = 0  # the one that is being read
        self._position = 0  # of the last place that was asked for
        self._records: Generator[Record, None, None] | None = None
        self._recent: list[Record] = []

    def has(self, name: str) -> bool:
        """Turn to a file, and tell whether it is here and unchanged."""
        if name != self._name:
            self.close()
            self._name, self._file = name, self._files.unchanged(name)
            is_large = self._file and self._file.size > _SMALL_FILE
            self._shards = unchanged_shards(self._planned, [self._file]) if self._file and is_large else []
            self._shard_numbers = {shard.name: number for number, shard in enumerate(self._shards)}
        return self._file is not None

    def read(self, place: Place, count: int) -> str | None:
        """Return the text of so many lines or records from a place on, or None if it cannot be had."""
        if not self.has(place.source.file):
            return None
        try:
            texts = self._texts(place, count)
        except (TallyvecError, OSError) as error:
            warn(f"The hits in {self._name} are shown as tokens, since it cannot be read again: {error}")
            self._file = None
            return None
        if not texts or max(map(len, texts)) >= _LONGEST:
            return None
        return b" ".join(texts).replace(RECORD_LINE_END, b" ").decode().replace(WHOLE_TOKEN, "")

    def close(self) -> None:
        if self._records:
            self._records.close()
        self._records, self._recent = None, []

    def _texts(self, place: Place, count: int) -> list[bytes]:
        name, number = place.source.name, place.number
        at = next((at for at, record in enumerate(self._recent) if record[1] == number and record[0] == name), None)
        if at is None:
            self._skip_to(place)
            at = len(self._recent) - 1
        self._position = max(self._position, place.position)
        self._recent += itertools.islice(self._records or (), max(0, at + count - len(self._recent)))
        texts = [text for _, _, text in self._recent[at : at + count]]
        del self._recent[: max(0, at - _LINES_KEPT)]
        return texts

    def _skip_to(self, place: Place) -> None:
        """Read on until the place's record is the last of the recent ones. None are left if the file lacks it."""
        shard, lines_before = self._start_of(place)
        if not self._records or shard > self._shard or place.position < self._position:
            self.close()
            self._records = _records(self._blocks(shard, lines_before))
            self._position = 0
        name, number = place.source.name, place.number
        recent = collections.deque(self._recent, _LINES_KEPT)
        for record in self._records:
            recent.append(record)
            if record[1] == number and record[0] == name:
                self._recent = list(recent)
                return
        self.close()

    def _start_of(self, place: Place) -> tuple[int, int]:
        """Return the number of the shard that a place was read in, and the lines of its file before that shard."""
        if len(self._shards) > 1:
            part = self._tokenized.parts[place.part]
            if number := self._shard_numbers.get(part.path.rpartition("/")[2].partition("-")[0]):
                return number, part.lines_before
        return 0, 0

    def _blocks(self, first: int, lines_before: int) -> Generator[TextBlock, None, None]:
        """Yield the file's text from one shard on, with numbers that count from the start of the file."""
        assert self._file
        shards = self._shards or [Shard("pack", (self._file,), self._file.size)]
        for number in range(first, len(shards)):
            self._shard, notes = number, Notes()
            for block in self._reader.read(shards[number], notes):
                yield block._replace(numbers=[each + lines_before for each in block.numbers])
            lines_before += notes.lines

    @cached_property
    def _reader(self) -> ShardReader:
        config = self._files.config
        is_segmented = config.tokenize.tokenizer not in ("words", "whitespace")
        cut_rule = "lines" if is_segmented else Tokenizer.of(config).cut_rule  # a user's function must not be loaded
        memory = int(max(_LEAST_MEMORY, cache_budget(self._run.memory_limit)))
        return replace(ShardReader.of(config, cut_rule), memory=memory, window_memory=memory)

    @cached_property
    def _tokenized(self) -> StoredText:
        return StoredText(self._run, as_read=True)

    @cached_property
    def _planned(self) -> list[Json]:
        stored = find_document(self._run.store, self._run.record.folder("tokenize").plan)
        return stored["plan"]["shards"] if stored else []


def _records(blocks: Generator[TextBlock, None, None]) -> Generator[Record, None, None]:
    """Yield each line of plain text, and each record of another format."""
    with contextlib.closing(blocks):
        for source, own in itertools.groupby(blocks, lambda block: block.source):
            yield from (_lines if source.is_plain else _whole_records)(source.name, own)


def _whole_records(name: str, blocks: Iterable[TextBlock]) -> Iterator[Record]:
    """Join the texts that have one number, as those nested in a record of JSON do."""
    texts = (each for block in blocks for each in zip(block.numbers, block.text.split(DOCUMENT_END), strict=False))
    for number, own in itertools.groupby(texts, itemgetter(0)):
        joined = bytearray()
        for _, text in own:
            joined += text + b" " if len(joined) < _LONGEST else b""
        yield name, number, bytes(joined)


def _lines(name: str, blocks: Iterable[TextBlock]) -> Iterator[Record]:
    unfinished, number = b"", 0
    for block in blocks:
        number = number or block.numbers[0]
        *lines, rest = block.text.replace(RECORD_LINE_END, b"\n").replace(DOCUMENT_END, b"\n").split(b"\n")
        if lines:
            lines[0], unfinished = unfinished + lines[0], b""
        if len(unfinished) < _LONGEST:
            unfinished += rest
        yield from zip(itertools.repeat(name), itertools.count(number), lines)
        number += len(lines)
