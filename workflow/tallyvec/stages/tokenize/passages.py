"""Storing where a part's tokens came from, as they come.

The array `origins` has four values for each passage: its length, its source, by how much its number exceeds the last
passage's, and its label. `names` is JSON: the sources and the labels.
"""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tallyvec.corpus.formats.places import Member, Trail
from tallyvec.kernels.arrays import Array
from tallyvec.store.arrays import Appender, save
from tallyvec.store.bundles import BundleWriter

if TYPE_CHECKING:  # it brings the config, which a concordance has no time to import
    from tallyvec.corpus.slicing.rule import SliceRule

LENGTH, SOURCE, STEP, LABEL = COLUMNS = range(4)
NO_LABEL = -1
PART_PASSAGES = 500_000
PART_NAME_BYTES = 8_000_000  # of its sources and labels, as Python's objects
_NAME_BYTES = 150  # beside its characters
_STOP = LENGTH  # what that column holds until it is stored
_SURROGATES = re.compile("[\ud800-\udfff]")


class PassageStore:
    """Writes the two arrays of one part."""

    def __init__(self, bundle: BundleWriter) -> None:
        self._bundle = bundle
        self._rows = Appender(bundle, f"{bundle.path}/origins", "int64")
        self._stop = 0
        self._number = 0

    @property
    def passages(self) -> int:
        return self._rows.size // len(COLUMNS)

    def append(self, stops: Array, source: Array, numbers: Array, label: Array) -> None:
        if len(stops):
            lengths = np.diff(stops, prepend=self._stop)
            steps = np.diff(numbers, prepend=self._number)
            self._rows.append(np.column_stack([lengths, source, steps, label]).reshape(-1))
            self._stop = int(stops[-1])
            self._number = int(numbers[-1])

    def close(self, sources: Sequence[Sequence[str]], labels: Sequence[str]) -> None:
        """A source is a file, a name and a unit."""
        self._rows.close()
        names = json.dumps({"sources": sources, "labels": labels}, separators=(",", ":"))
        save(self._bundle, f"{self._bundle.path}/names", np.frombuffer(names.encode(), np.uint8))


class SliceWatch:
    """Refuses too many slices as soon as one task has seen them."""

    def __init__(self, rule: "SliceRule | None") -> None:
        self._rule = None if rule is None or rule.bins else rule  # the config limits the edges
        self._names: set[str] = set()

    def see(self, members: Sequence[Member], labels: Sequence[str]) -> None:
        if rule := self._rule:
            values = labels if rule.settings.field else [member.name for member in members]
            self._names.update(filter(None, map(rule.name_of, values)))
            rule.refuse_too_many(self._names)


class PassageWriter:
    """Gives the runs of tokens in one part their places on the trail. Neighbours with one place become one passage."""

    def __init__(self, bundle: BundleWriter, watch: SliceWatch) -> None:
        self._stored = PassageStore(bundle)
        self._watch = watch
        self._members: dict[Member, int] = {}
        self._labels: dict[str | None, int] = {None: NO_LABEL}
        self._name_bytes = 0
        self._open = np.empty((0, len(COLUMNS)), np.int64)  # the last passage, which may go on
        self._latest: Member | None = None

    @property
    def is_full(self) -> bool:
        return self._stored.passages >= PART_PASSAGES or self._name_bytes >= PART_NAME_BYTES

    def follow(self, trail: Trail, runs: Array, ends: int, lines: int) -> None:
        """Takes what `kernels.marks.without_marks` found in a batch, and moves the trail past it."""
        self._latest = trail.first(1).members[0]
        if len(runs):
            self._add(trail, runs)
        trail.drop(ends)
        trail.pass_lines(lines)

    def close(self, length: int) -> int:
        """Gives the number of passages."""
        if not len(self._open):  # nothing but edges
            assert self._latest
            self._members[self._latest] = 0
            self._open = np.array([[0, 0, 1, NO_LABEL]])
        self._open[0, _STOP] = length
        self._stored.append(*self._open.T)
        labels = [_as_text(label) for label in self._labels if label is not None]
        self._stored.close([(member.file, member.name, member.unit) for member in self._members], labels)
        return self._stored.passages

    def _add(self, trail: Trail, runs: Array) -> None:
        stops, ends, lines = runs.T
        is_first = np.append(True, ends[1:] != ends[:-1])  # of its place
        used = ends[is_first].tolist()
        places = trail.first(used[-1] + 1)
        members = [places.members[at] for at in used]
        labels = [places.labels[at] for at in used]
        self._learn(members, labels)

        place = np.cumsum(is_first) - 1
        source = np.array([self._members[member] for member in members])[place]
        label = np.array([self._labels[label] for label in labels])[place]
        is_plain = np.array([member.is_plain for member in members])[place]
        numbers = np.array(places.numbers)[ends] + lines * is_plain

        rows = np.concatenate([self._open, np.column_stack([stops, source, numbers, label])])
        is_last = np.append((rows[1:, SOURCE:] != rows[:-1, SOURCE:]).any(axis=1), True)
        rows = rows[is_last]
        self._stored.append(*rows[:-1].T)
        self._open = rows[-1:].copy()

    def _learn(self, members: list[Member], labels: list[str | None]) -> None:
        new_members = [member for member in dict.fromkeys(members) if member not in self._members]
        new_labels = [label for label in dict.fromkeys(labels) if label is not None and label not in self._labels]
        self._watch.see(new_members, list(map(_as_text, new_labels)))
        for member in new_members:
            self._members[member] = len(self._members)
            self._name_bytes += _NAME_BYTES + len(member.file) + len(member.name)
        for label in new_labels:
            self._labels[label] = len(self._labels) - 1  # None has no place in the list
            self._name_bytes += _NAME_BYTES + len(label)


def _as_text(label: str) -> str:
    """JSON can hold half of a surrogate pair, which cannot be printed."""
    return label if label.isascii() else _SURROGATES.sub("\ufffd", label)
