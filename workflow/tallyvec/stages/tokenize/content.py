"""The corpus's content is hashed as it is tokenized, so that later stages do not depend on files' names and times.

Each hash covers what some stages read, and a stage names its own in `Node.reads`:

    tokens      each file's documents and their tokens, with the files in any order
    order       the same, in the corpus's order
    field:NAME  that, and each token's value of one field
    paths       that order, and each token's file or archive's member by name
    documents   that order, and each token's member, line and fields
    parts       all that `documents` covers, and how it is cut into parts. Only this one depends on the shards.
    names       the names of the files
"""

import hashlib
import itertools
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallyvec.corpus.fields.field_types import FieldType
from tallyvec.corpus.reading.parsing import TextSource
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.text_hashes import BASES, DOCUMENT_START, PRIME, hash_lines, hash_runs
from tallyvec.kernels.words import Words
from tallyvec.schema.parts import Part
from tallyvec.schema.reading import NAMES
from tallyvec.store.documents import to_json

_TOKENS, _MEMBER, _LINE, _FIRST_FIELD = range(4)  # the columns of a file's hashes
_STORED = "<u8"


@dataclass(frozen=True)
class FileHashes:
    """A task returns the hashes of its share of each file that has tokens."""

    names: list[str] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    hashes: bytes = b""  # an array by file, column and residue

    def array(self) -> Array:
        return np.frombuffer(self.hashes, _STORED).reshape(len(self.names), -1, 2)


class ContentHasher:
    """A hasher takes a task's tokens a batch at a time, with the runs that `PassageWriter` has traced."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._tokens: list[int] = []
        self._hashes: list[Array] = []
        self._position = 0  # in the part's ids, after those that are hashed
        self._in_document = True  # only the driver knows whether a task's first token starts a document
        self._begin_part()

    def add(
        self, ids: Array, words: Words, runs: Array, sources: Collection[TextSource], labels: Iterable[Collection[Any]]
    ) -> None:
        """Hash a part's ids up to the end of these runs. Each run is a row of its stop, source, number and codes."""
        stops, source, numbers, *codes = runs.T
        self._add_words(words)
        new = list(itertools.islice(sources, len(self._files), None))
        self._files += [each.file for each in new]
        members = self._extended(0, [(each.name.removeprefix(each.file), each.unit) for each in new])

        values = np.empty((len(runs), _FIRST_FIELD - 1 + len(codes), 2), np.uint64)
        values[:, _MEMBER - 1] = members[source]
        values[:, _LINE - 1] = numbers[:, None]
        for column, (listed, own) in enumerate(zip(labels, codes, strict=True), _FIRST_FIELD - 1):
            unseen = itertools.islice(listed, len(self._values.get(column, ())), None)
            values[:, column] = self._extended(column, unseen)[own + 1]  # the missing label, -1, is listed first

        is_first = np.diff(source, prepend=-1) != 0
        self._names += [self._files[each] for each in source[is_first].tolist()]
        own_ids, files = ids[self._position :], np.cumsum(is_first) - 1
        tokens, hashes = hash_runs(own_ids, self._words, stops - self._position, files, values, self._in_document)
        self._tokens += tokens.tolist()
        self._hashes.append(hashes)
        self._position = int(stops[-1])
        self._in_document = bool(ids[self._position - 1])

    def end_part(self, length: int) -> None:
        self._in_document &= self._position == length  # only boundaries follow the last run
        self._begin_part()

    def result(self) -> FileHashes:
        return _joined(self._names, self._tokens, np.concatenate(self._hashes)) if self._names else FileHashes()

    def _begin_part(self) -> None:
        self._position = 0
        self._words: Array = np.empty((0, 2), np.uint64)
        self._word_count: int = 0
        self._files: list[str] = []  # of each source
        self._values: dict[int, Array] = {}  # by column, the hash of each of the part's values

    def _add_words(self, words: Words) -> None:
        known = self._word_count
        if len(words) > len(self._words):  # with room to spare, so that the table is rarely copied
            self._words = np.resize(self._words, (len(words) * 3 // 2, 2))
        self._words[known : len(words)] = hash_lines(words.text[words.starts[known] :])
        self._word_count = len(words)

    def _extended(self, column: int, new: Iterable[Any]) -> Array:
        hashes = hash_lines(Words.of(map(ascii, new)).text)
        self._values[column] = np.concatenate([self._values.get(column, hashes[:0]), hashes])
        return self._values[column]


def content_hashes(
    shares: Iterable[tuple[FileHashes, Sequence[Part]]], types: dict[str, FieldType], settings: Any
) -> tuple[dict[str, str], list[str]]:
    """Return the corpus's hashes and the files that have tokens, given each task's share in the order of the text.

    `types` lists the fields in the order of their columns. Every hash also covers the `settings`.
    """
    names: list[str] = []
    tokens: list[int] = []
    arrays, layout = [], []
    is_open = False
    for share, parts in shares:
        if share.names:
            names += share.names
            tokens += share.tokens
            arrays.append(_in_context(share, parts[0].starts_open and not is_open, parts[0].lines_before))
        layout += [part.digest for part in parts]
        is_open = parts[-1].ends_open if parts else is_open
    order = sorted(range(len(names)), key=names.__getitem__)  # stable, and a file's shares are in order
    files = _joined([names[at] for at in order], [tokens[at] for at in order], np.concatenate(arrays)[order])
    hashes = files.array()

    def hashed(columns: Array, *more: Any) -> str:
        described = json.dumps(to_json([settings, columns.shape, *more]), sort_keys=True)
        return hashlib.sha256(described.encode() + columns.tobytes()).hexdigest()[:32]

    text = hashes[:, _TOKENS]
    named = hashlib.sha256(json.dumps(files.names).encode()).hexdigest()[:32]
    content = {
        "tokens": hashed(text[np.lexsort(text.T)]),
        "order": hashed(text),
        "paths": hashed(hashes[:, [_TOKENS, _MEMBER]], named),
        "documents": hashed(hashes, list(types.items())),
        "parts": hashed(hashes, list(types.items()), layout, order),
        NAMES: named,
    }
    for column, (name, kind) in enumerate(types.items(), _FIRST_FIELD):
        content[f"field:{name}"] = hashed(hashes[:, [_TOKENS, column]], kind)
    return content, files.names


def _in_context(share: FileHashes, starts_document: bool, lines_before: int) -> Array:
    """Add to a task's hashes what it could not know of the text before it."""
    hashes = share.array().copy()
    for half, base in enumerate(BASES):
        power = pow(base, share.tokens[0] - 1, PRIME)
        terms = {_TOKENS: starts_document * DOCUMENT_START[half] * power, _LINE: lines_before * (power * base - 1)}
        for column, term in terms.items():
            hashes[0, column, half] = (int(hashes[0, column, half]) + term) % PRIME
    return hashes


def _joined(names: list[str], tokens: list[int], hashes: Array) -> FileHashes:
    """Join the consecutive rows of each file. This changes `tokens` and `hashes`."""
    lasts = []
    for at, (name, following) in enumerate(itertools.zip_longest(names, names[1:])):
        if name == following:
            powers = np.array([pow(base, tokens[at + 1], PRIME) for base in BASES], object)
            hashes[at + 1] = (hashes[at].astype(object) * powers + hashes[at + 1].astype(object)) % PRIME
            tokens[at + 1] += tokens[at]
        else:
            lasts.append(at)
    kept = hashes[lasts].astype(_STORED).tobytes()
    return FileHashes([names[at] for at in lasts], [tokens[at] for at in lasts], kept)
