"""This module matches the tokenizer's output with the lines and records that it came from."""

from collections.abc import Sequence

import numpy as np

from tallyvec.corpus.fields.field_types import MISSING
from tallyvec.corpus.reading.parsing import TextBlock, TextSource
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.kernels.words import Words
from tallyvec.schema.parts import Part
from tallyvec.stages.tokenize.content import ContentHasher
from tallyvec.stages.tokenize.origins import PLACE_COLUMNS, OriginsWriter, PassageSource
from tallyvec.store.arrays.blobs import BundleWriter

PART_PASSAGES = 500_000  # with one field; with more, as many as take the same memory
PART_NAME_BYTES = 8_000_000  # of a part's sources and labels, as Python objects
_NAME_BYTES = 150  # for each of those, beside its characters


class PassageWriter:
    """A writer stores the origins of a task's parts, one part after another.

    The tokenizer reads ahead, so each text's source, number and labels wait in a queue until its end mark comes out. A
    file of plain text is one entry, whose number grows with each line.
    """

    def __init__(self, fields: Sequence[str], rule: SliceRule | None) -> None:
        self.content = ContentHasher()
        self._fields = fields
        self._most_passages = PART_PASSAGES * (PLACE_COLUMNS + 1) // (PLACE_COLUMNS + max(1, len(fields)))
        self._rule = None if rule is None or rule.bins else rule  # the config limits the number of bins
        self._slices: set[str] = set()
        self._queued_sources: list[TextSource] = []
        self._queued_numbers: list[int] = []
        self._queued_labels: list[list[str | None]] = [[] for _ in fields]
        self._is_within_plain_text = False

    @property
    def is_full(self) -> bool:
        return self._origins.passages >= self._most_passages or self._name_bytes >= PART_NAME_BYTES

    def expect(self, block: TextBlock) -> None:
        """Queue the origins of a block that the tokenizer is about to be given."""
        if not self._is_within_plain_text:
            self._queued_sources += [block.source] * len(block.numbers)
            self._queued_numbers += block.numbers
            for at, queue in enumerate(self._queued_labels):
                queue.extend(block.labels[at] if block.labels else [None] * len(block.numbers))
        self._is_within_plain_text = block.source.is_plain and not block.text.endswith(DOCUMENT_END)

    def begin_part(self, bundle: BundleWriter) -> None:
        self._origins = OriginsWriter(bundle)
        self._sources: dict[TextSource, int] = {}
        self._labels: dict[str, dict[str | None, int]] = {field: {None: MISSING} for field in self._fields}
        self._name_bytes = 0
        # The stop, source, number and labels of a passage that may go on.
        self._last = np.empty((0, PLACE_COLUMNS + len(self._fields)), np.int64)

    def add(self, ids: Array, words: Words, runs: Array, ends: int, lines: int) -> None:
        """Store the origins of the tokenizer's latest output, in which `ends` texts ended, and then `lines` lines.

        `runs` has a row for each run of tokens: its end in the part's `ids`, and those two numbers at its start.
        """
        self._latest = self._queued_sources[0]
        if len(runs):
            rows = self._with_origins(runs)
            self.content.add(ids, words, rows, self._sources, self._labels.values())
            rows = np.concatenate([self._last, rows])
            rows = rows[np.append((rows[1:, 1:] != rows[:-1, 1:]).any(axis=1), True)]  # joins runs of one origin
            self._origins.append(*rows[:-1].T)
            self._last = rows[-1:].copy()
        del self._queued_sources[:ends], self._queued_numbers[:ends]
        for queue in self._queued_labels:
            del queue[:ends]
        if self._queued_sources and self._queued_sources[0].is_plain:
            self._queued_numbers[0] += lines

    def end_part(self, part: Part) -> Part:
        """Finish the origins of a part, and return the part that describes them."""
        if not len(self._last):  # it has nothing but document boundaries
            self._sources[self._latest] = 0
            self._last = np.array([[0, 0, 1, *[MISSING] * len(self._fields)]])
        self._last[0, 0] = part.length
        self._origins.append(*self._last.T)
        sources = [PassageSource(each.file, each.name, each.unit) for each in self._sources]
        self._origins.close(sources, {field: list(filter(None, codes)) for field, codes in self._labels.items()})
        self.content.end_part(part.length)
        return self._origins.describe(part, sources)

    def _with_origins(self, runs: Array) -> Array:
        stops, ends, lines = runs.T
        is_first = np.append(True, ends[1:] != ends[:-1])  # of its entry in the queue
        entries = ends[is_first].tolist()
        sources = list(map(self._queued_sources.__getitem__, entries))
        if sources.count(sources[0]) == len(sources):  # the usual case, which spares hashing one for each record
            del sources[1:]
        self._number_sources(sources)
        entry = np.cumsum(is_first) - 1
        source = np.array(list(map(self._sources.__getitem__, sources))).take(entry, mode="clip")
        codes = [
            self._codes(field, list(map(queue.__getitem__, entries)))[entry]
            for field, queue in zip(self._fields, self._queued_labels, strict=True)
        ]
        is_plain = np.array([each.is_plain for each in sources]).take(entry, mode="clip")
        numbers = np.array(self._queued_numbers[: entries[-1] + 1])[ends] + lines * is_plain
        return np.column_stack([stops, source, numbers, *codes])

    def _number_sources(self, sources: list[TextSource]) -> None:
        new = [each for each in dict.fromkeys(sources) if each not in self._sources]
        for source in new:
            self._sources[source] = len(self._sources)
            self._name_bytes += _NAME_BYTES + len(source.file) + len(source.name)
        self._note_slices(None, [each.name for each in new])

    def _codes(self, field: str, labels: list[str | None]) -> Array:
        """Return the codes of a field's labels, and add the new ones to the part's list."""
        codes = self._labels[field]
        new = [label for label in dict.fromkeys(labels) if label is not None and label not in codes]
        for label in new:
            codes[label] = len(codes) - 1  # None is not in the stored list
            self._name_bytes += _NAME_BYTES + len(label)
        self._note_slices(field, new)
        return np.array(list(map(codes.__getitem__, labels)))

    def _note_slices(self, field: str | None, values: list[str]) -> None:
        """Refuse too many slices as soon as one task has seen them. The field is None for the names of files."""
        if (rule := self._rule) and rule.settings.field == field:
            self._slices.update(filter(None, map(rule.name_of, values)))
            rule.refuse_too_many(self._slices)
