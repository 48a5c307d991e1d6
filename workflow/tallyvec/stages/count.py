"""A few parts' ids to their co-occurrence counts."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.engine.budget import Allowance
from tallyvec.engine.node import Plan
from tallyvec.engine.outlook import Forecast, Known, Outlook
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.counting import DELETED, EDGE, count_rows, translate, window_weights
from tallyvec.kernels.words import ABSENT, Lexicon, Words
from tallyvec.sizes import MB
from tallyvec.stages.shared import growth
from tallyvec.stages.shared.balance import TASKS_PER_CLUSTER_SLOT
from tallyvec.stages.shared.roles import CountFacts, CountSource, WordSource
from tallyvec.stages.tokenize.parts import LARGEST_PART, Part, checked_ids, open_parts, read_parts
from tallyvec.stages.vocab import Vocab
from tallyvec.store.arrays import ZarrArray, load
from tallyvec.store.blocks import Edges, balanced_edges, largest_block, spans
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.matrices import write_band
from tallyvec.store.read_ahead import read_ahead

MOST_PAIRS = 200_000_000  # in one task: a few seconds' work
MOST_PARTS = 32
_FIXED_MEMORY = 35 * MB
TOKEN_BYTES = 8  # its id and its position
_WORD_BYTES = 90  # with three copies of a spelling of the usual length
_USUAL_SPELLING = 12
_SPELLING_COPIES = 3
_TOKENS_WORTH_A_TASK = 1_000_000
_TOKENS_WORTH_A_REMOTE_TASK = 3_000_000  # each band of the reduce asks for each task's counts
_TOKENS_WORTH_A_FURTHER_TASK = 3_000_000  # for the sake of a slow worker: more tasks leave the reduce more cells


@dataclass(frozen=True)
class CountPlan(Plan):
    edges: Edges  # in parts


class Count(CountSource[CountPlan]):
    stage = "count"

    def __init__(self, vocab: Vocab, settings: CountConfig, name: str | None = None) -> None:
        super().__init__(vocab, vocab.source, settings=settings.model_dump(mode="json"), name=name)
        self._source = vocab.source
        self._settings = settings
        self.likely_symmetric = settings.window[0] == settings.window[1]

    def least_room(self, known: Known) -> int:
        return beside_tokens(self.vocab, known) + TOKEN_BYTES * LARGEST_PART

    def likely_cells(self, known: Known, partials: int = 1) -> int:
        pairs = self.vocab.likely_tokens(known) * sum(self._settings.window)
        return partials * growth.cells(pairs / partials, self.vocab.words(known))

    def forecast(self, outlook: Outlook) -> Forecast:
        parts = self._source.likely_parts(outlook)
        lengths = np.full(parts, math.ceil(self.vocab.likely_tokens(outlook) / parts))
        tasks = len(self._plan_for(lengths, outlook, outlook.allowance(self), outlook.store).edges) - 1
        return Forecast(tasks, disk=int(self.likely_cells(outlook, tasks) * growth.STORED_BYTES_A_COUNT))

    def plan(self, work: Work) -> CountPlan:
        lengths = np.array([part.length for part in work.facts(self._source).parts])
        return self._plan_for(lengths, work.known, work.allowance, work.store)

    def execute(self, work: Work, plan: CountPlan) -> CountFacts:
        edition = work.known.result(self._source).edition  # part numbers hold within one
        parts = work.facts(self._source).parts
        tasks = [
            CountParts(
                f"{work.data}/parts-{start}-{stop}-{edition}",
                self._source.folder,
                start,
                stop,
                {at: parts[at] for at in range(max(0, start - 1), min(stop + 1, len(parts)))},
                len(parts),
                self.vocab.folder.data,
                self._settings,
            )
            for start, stop in spans(plan.edges)
        ]
        cells = sum(work.run(tasks))
        left, right = self._settings.window
        *_, denominator = window_weights(left, right, self._settings.weighting)
        return CountFacts(tuple(task.path for task in tasks), cells, denominator, symmetric=left == right)

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance, store: Store) -> CountPlan:
        fitting = (allowance.room - beside_tokens(self.vocab, known)) // TOKEN_BYTES
        most = max(1, min(fitting, most_tokens(self._settings)))
        tokens = int(lengths.sum())
        ways = ways_for(tokens, allowance, store)
        if allowance.is_cluster:
            rounds = min(TASKS_PER_CLUSTER_SLOT, tokens // (allowance.slots * _TOKENS_WORTH_A_FURTHER_TASK))
            ways = max(ways, rounds * allowance.slots)
        edges = balanced_edges(np.maximum(lengths, most // MOST_PARTS), most, ways)
        return CountPlan(beside_tokens(self.vocab, known) + TOKEN_BYTES * largest_block(lengths, edges), edges)


def beside_tokens(vocab: WordSource[Any], known: Known) -> int:
    """A task's memory, but for its tokens."""
    memory = _FIXED_MEMORY + _WORD_BYTES * vocab.words(known)
    if facts := known.facts(vocab):
        memory += _SPELLING_COPIES * max(0, facts.text_bytes - _USUAL_SPELLING * facts.words)
    return memory


def most_tokens(settings: CountConfig) -> int:
    """In one task, whatever the memory."""
    return MOST_PAIRS // sum(settings.window)


def ways_for(tokens: int, allowance: Allowance, store: Store) -> int:
    """How many tasks to keep busy."""
    worth_a_task = _TOKENS_WORTH_A_TASK if store.is_local else _TOKENS_WORTH_A_REMOTE_TASK
    return min(allowance.slots, math.ceil(tokens / worth_a_task))


@dataclass(frozen=True)
class CountParts:
    """Counts the windows around the tokens of some parts. Where a document runs on, they reach into the neighbours."""

    path: str
    tokenized: NodeFolder
    start: int
    stop: int
    near: dict[int, Part]  # by number: its own, and one on each side
    parts: int  # in the corpus
    vocabulary: str
    settings: CountConfig

    def run(self, context: Context) -> int:
        """Returns the number of cells."""
        left, right = self.settings.window
        reader = IdReader(context.store, self.vocabulary, self.settings.rare_words)
        before = reader.halo(self._parts(context.store, reversed(range(self.start))), left, backwards=True)
        after = reader.halo(self._parts(context.store, range(self.stop, self.parts)), right, backwards=False)

        own = [self.near[at] for at in range(self.start, self.stop)]
        stream = np.empty(len(before) + sum(part.length for part in own) + len(after), np.int32)
        stream[: len(before)] = before
        end = len(before)
        end += reader.read_all(own, stream[end:])
        stream[end : end + len(after)] = after
        words = reader.words
        del reader

        *weights, _ = window_weights(left, right, self.settings.weighting)
        return write_band(
            context.store, self.path, count_rows(stream, range(len(before), end), words, *weights), "int64"
        )

    def _parts(self, store: Store, numbers: Iterable[int]) -> Iterator[Part]:
        """The list of them all grows with the corpus, so it is read only where a window reaches that far."""
        listed = functools.cache(lambda: read_parts(store, self.tokenized))
        return (self.near.get(at) or listed()[at] for at in numbers)


class IdReader:
    """Reads parts as ids of the vocabulary."""

    def __init__(self, store: Store, vocabulary: str, rare_words: str) -> None:
        self._store = store
        self._lexicon = Lexicon.of(Words.parse(load(store, f"{vocabulary}/words")))
        self.words = self._lexicon.size
        self._rare = DELETED if rare_words == "delete" else self.words

    def read_all(self, parts: Sequence[Part], out: Array) -> int:
        """Fill `out` from its start, and return how far."""
        arrays = open_parts(self._store, parts, "words", "ids")
        end = 0
        with read_ahead(self._store, (file for array in arrays for file in array.files())) as source:
            for part, words, ids in zip(parts, arrays[::2], arrays[1::2], strict=True):
                end += len(
                    self._read(source, words, ids.expecting("int32", (part.length,)), out[end : end + part.length])
                )
        return end

    def untranslated(self, part: Part) -> tuple[Array, Array]:
        """A part's own ids, and the table from those to the vocabulary's."""
        words, stored = part.open(self._store, "words", "ids")
        table = self._table(words.read(self._store))
        return checked_ids(stored, stored.expecting("int32", (part.length,)).read(self._store), len(table)), table

    def _table(self, words: Array) -> Array:
        table = np.insert(self._lexicon.find(words), 0, 0)
        table[table == ABSENT] = self._rare
        table[0] = EDGE
        return table

    def _read(self, store: Store, words: ZarrArray, stored: ZarrArray, out: Array) -> Array:
        table = self._table(words.read(store))
        ids = checked_ids(stored, stored.read(store, out=out), len(table))
        return ids[: translate(ids, table, ids)]

    def halo(self, neighbours: Iterable[Part], width: int, backwards: bool) -> Array:
        """The `width` nearest ids that are not deleted, however many parts away, closed by an edge."""
        step = -1 if backwards else 1
        nearest: list[int] = []
        for part in neighbours if width else ():
            if not (part.ends_open if backwards else part.starts_open):
                break
            ids = np.empty(part.length, np.int32)
            nearest += ids[: self.read_all([part], ids)][::step][: width - len(nearest)].tolist()
            if len(nearest) == width or EDGE in nearest:
                break
        return np.array([*nearest, EDGE][::step], np.int32)
