"""This module matches the tokenizer's output with the lines and records that it came from."""

from dataclasses import replace

import numpy as np

from tallyvec.corpus.reading.parsing import TextBlock, TextSource
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.characters import DOCUMENT_END
from tallyvec.schema.parts import Part
from tallyvec.stages.tokenize.origins import NO_LABEL, OriginsWriter, PassageSource
from tallyvec.store.arrays.blobs import BundleWriter

PART_PASSAGES = 500_000
PART_NAME_BYTES = 8_000_000  # of a part's sources and labels, as Python objects
_NAME_BYTES = 150  # for each of those, beside its characters


class PassageWriter:
    """A writer stores the origins of a task's parts, one part after another.

    The tokenizer reads ahead, so each text's source, number and label wait in a queue until its end mark comes out. A
    file of plain text is one entry, whose number grows with each line.
    """

    def __init__(self, rule: SliceRule | None) -> None:
        self._rule = None if rule is None or rule.bins else rule  # the config limits the number of bins
        self._slices: set[str] = set()
        self._queued_sources: list[TextSource] = []
        self._queued_numbers: list[int] = []
        self._queued_labels: list[str | None] = []
        self._is_within_plain_text = False

    @property
    def is_full(self) -> bool:
        return self._origins.passages >= PART_PASSAGES or self._name_bytes >= PART_NAME_BYTES

    def expect(self, block: TextBlock) -> None:
        """Queue the origins of a block that the tokenizer is about to be given."""
        if not self._is_within_plain_text:
            self._queued_sources += [block.source] * len(block.numbers)
            self._queued_numbers += block.numbers
            self._queued_labels += block.labels[0] if block.labels else [None] * len(block.numbers)
        self._is_within_plain_text = block.source.is_plain and not block.text.endswith(DOCUMENT_END)

    def begin_part(self, bundle: BundleWriter) -> None:
        self._origins = OriginsWriter(bundle)
        self._sources: dict[TextSource, int] = {}
        self._labels: dict[str | None, int] = {None: NO_LABEL}
        self._name_bytes = 0
        self._last = np.empty((0, 4), np.int64)  # the stop, source, number and label of a passage that may go on

    def add(self, runs: Array, ends: int, lines: int) -> None:
        """Store the origins of the tokenizer's latest output, in which `ends` texts ended, and then `lines` lines.

        `runs` has a row for each run of tokens: its end in the part, and those two numbers at its start.
        """
        self._latest = self._queued_sources[0]
        if len(runs):
            rows = np.concatenate([self._last, self._with_origins(runs)])
            rows = rows[np.append((rows[1:, 1:] != rows[:-1, 1:]).any(axis=1), True)]  # joins runs of one origin
            self._origins.append(*rows[:-1].T)
            self._last = rows[-1:].copy()
        del self._queued_sources[:ends], self._queued_numbers[:ends], self._queued_labels[:ends]
        if self._queued_sources and self._queued_sources[0].is_plain:
            self._queued_numbers[0] += lines

    def end_part(self, part: Part) -> Part:
        """Finish the origins of a part, and return the part that describes them."""
        if not len(self._last):  # it has nothing but document boundaries
            self._sources[self._latest] = 0
            self._last = np.array([[0, 0, 1, NO_LABEL]])
        self._last[0, 0] = part.length
        self._origins.append(*self._last.T)
        sources = [PassageSource(each.file, each.name, each.unit) for each in self._sources]
        self._origins.close(sources, [label for label in self._labels if label is not None])
        return replace(part, passages=self._origins.passages, first_file=min(each.file for each in sources))

    def _with_origins(self, runs: Array) -> Array:
        stops, ends, lines = runs.T
        is_first = np.append(True, ends[1:] != ends[:-1])  # of its entry in the queue
        entries = ends[is_first].tolist()
        sources = list(map(self._queued_sources.__getitem__, entries))
        if sources.count(sources[0]) == len(sources):  # the usual case, which spares hashing one for each record
            del sources[1:]
        labels = list(map(self._queued_labels.__getitem__, entries))
        self._number_new(sources, labels)
        entry = np.cumsum(is_first) - 1
        source = np.array(list(map(self._sources.__getitem__, sources))).take(entry, mode="clip")
        label = np.array(list(map(self._labels.__getitem__, labels)))[entry]
        is_plain = np.array([each.is_plain for each in sources]).take(entry, mode="clip")
        numbers = np.array(self._queued_numbers[: entries[-1] + 1])[ends] + lines * is_plain
        return np.column_stack([stops, source, numbers, label])

    def _number_new(self, sources: list[TextSource], labels: list[str | None]) -> None:
        """Add sources and labels to the part's lists, and refuse too many slices as soon as one task has seen them."""
        new_sources = [each for each in dict.fromkeys(sources) if each not in self._sources]
        new_labels = [label for label in dict.fromkeys(labels) if label is not None and label not in self._labels]
        for source in new_sources:
            self._sources[source] = len(self._sources)
            self._name_bytes += _NAME_BYTES + len(source.file) + len(source.name)
        for label in new_labels:
            self._labels[label] = len(self._labels) - 1  # None is not in the stored list
            self._name_bytes += _NAME_BYTES + len(label)
        if rule := self._rule:
            values = new_labels if rule.settings.field else [each.name for each in new_sources]
            self._slices.update(filter(None, map(rule.name_of, values)))
            rule.refuse_too_many(self._slices)
