"""The count stage turns token ids into co-occurrence counts, as a partial matrix for every few parts.

With `vocab.words`, words keep their ids as the corpus changes. Each shard then has a partial matrix of its own, in a
folder that all corpora share, and a run counts only the shards that have none.
"""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.config.keys import CountConfig
from tallyvec.corpus import growth
from tallyvec.engine.budget import TASKS_PER_CLUSTER_SLOT, Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.counting import BOUNDARY, DELETED, count_rows, translate, window_weights
from tallyvec.kernels.words import ABSENT, Lexicon, Words
from tallyvec.schema.nodes import CountFacts, CountSource, WordSource
from tallyvec.schema.parts import Part, checked_ids, open_parts
from tallyvec.sizes import MB
from tallyvec.stages.count.partial_counts import edges_by_shard, partial_names
from tallyvec.stages.reduce import write_counts
from tallyvec.stages.tokenize.parts import LARGEST_PART, read_parts
from tallyvec.stages.vocab.stage import Vocab
from tallyvec.store.arrays.blocks import Edges, balanced_edges, batch_edges, largest_block, spans
from tallyvec.store.arrays.dense import load, save
from tallyvec.store.arrays.matrices import band_path
from tallyvec.store.documents import digest
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder, is_receipt
from tallyvec.store.read_ahead import read_ahead

MOST_PAIRS = 200_000_000  # in one task: a few seconds' work
MOST_PARTS = 32
_FIXED_MEMORY = 35 * MB
TOKEN_BYTES = 8  # its id and its position
_WORD_BYTES = 90  # with three copies of a spelling of the usual length
_USUAL_SPELLING = 12
_SPELLING_COPIES = 3
_TOKENS_WORTH_A_TASK = 1_000_000
_TOKENS_WORTH_A_REMOTE_TASK = 3_000_000  # higher, since each reduce task makes requests for every count task's matrix
_TOKENS_WORTH_A_FURTHER_TASK = 3_000_000  # more tasks even out slow workers, but leave more cells to sum
_MOST_BANDS = 8  # the task of each band reads all the ids
_ROW_COST_POWER = 0.85  # of a word's frequency: the pairs of a frequent word share their cells, and cost less


@dataclass(frozen=True)
class CountPlan(Plan):
    edges: Edges  # in parts, of each partial matrix
    bands: int = 1  # of rows in each; a task counts one

    @property
    def partials(self) -> int:
        return len(self.edges) - 1


class Count(CountSource[CountPlan]):
    stage = "count"
    vocab: Vocab

    def __init__(self, vocab: Vocab, settings: CountConfig) -> None:
        self._listed = vocab.listed
        self.shares_partials = vocab.listed is not None
        super().__init__(vocab, vocab.source, settings=settings.model_dump(mode="json"))
        self._source = vocab.source
        self._settings = settings
        self.likely_symmetric = settings.window[0] == settings.window[1]

    def identify(self) -> None:
        super().identify()
        if self._listed:
            shared = digest(self.stage, self.version, self.settings, self._listed.sha256)
            self.folder = NodeFolder.named(self.stage, shared)

    def min_task_memory(self, known: Known) -> int:
        return base_memory(self.vocab, known) + TOKEN_BYTES * LARGEST_PART

    def likely_cells(self, known: Known, partials: int = 1) -> int:
        pairs = self.vocab.likely_tokens(known) * sum(self._settings.window)
        return partials * growth.cells(pairs / partials, self.vocab.words(known))

    def likely_partials(self, forecaster: Forecaster) -> int:
        return self._likely_plan(forecaster).partials

    def forecast(self, forecaster: Forecaster) -> Forecast:
        plan = self._likely_plan(forecaster)
        cells = self.likely_cells(forecaster, plan.partials)
        reused = self._likely_reused(forecaster, plan) if self._listed else 0
        return Forecast(plan.partials * plan.bands, reused, disk=int(cells * growth.STORED_BYTES_A_COUNT))

    def plan(self, work: Work) -> CountPlan:
        parts = work.facts(self._source).parts
        if self._listed:
            return self._plan_by_shard(parts, work.known, work.allowance)
        return self._plan_for(np.array([part.length for part in parts]), work.known, work.allowance, work.store)

    def execute(self, work: Work, plan: CountPlan) -> CountFacts:
        costs = np.ceil(load(work.store, f"{self.vocab.folder.data}/counts") ** _ROW_COST_POWER).astype(np.int64)
        rows = balanced_edges(costs, int(costs.sum()), plan.bands)
        ranges = part_ranges(work, self.vocab, self._settings, plan.edges)
        partials = dict(zip(self._partial_paths(work.known, plan), ranges, strict=True))
        tasks = [
            CountParts(band_path(path, *span), own, *span) for path, own in partials.items() for span in spans(rows)
        ]
        cells = sum(work.run(tasks))
        left, right = self._settings.window
        *_, denominator = window_weights(left, right, self._settings.weighting)
        return CountFacts(tuple(partials), cells, denominator, symmetric=left == right, rows=rows)

    def _partial_paths(self, known: Known, plan: CountPlan) -> list[str]:
        result = known.result(self._source)
        if self._listed:
            names = partial_names(self._source.read_facts(result).parts, plan.edges)
        else:  # another edition may number its parts differently
            names = (f"parts-{start}-{stop}-{result.edition}" for start, stop in spans(plan.edges))
        return [f"{self.folder.data}/{name}" for name in names]

    def _likely_reused(self, forecaster: Forecaster, plan: CountPlan) -> int:
        present = forecaster.store.listing(self.folder.path)
        if self._source not in forecaster:  # the shards that need no tokenizing were probably counted too
            return min(forecaster.forecast(self.vocab.tokenize).reused, sum(map(is_receipt, present)), plan.partials)
        tasks = (band_path(path, 0, self.vocab.words(forecaster)) for path in self._partial_paths(forecaster, plan))
        return sum(self.folder.receipt(task) in present for task in tasks)

    def _plan_by_shard(self, parts: Sequence[Part], known: Known, allowance: Allowance) -> CountPlan:
        _, most = self._task_tokens(known, allowance)
        edges = edges_by_shard(parts, most)
        return CountPlan(self._task_memory(known, np.array([part.length for part in parts]), edges), edges)

    def _likely_plan(self, forecaster: Forecaster) -> CountPlan:
        if self._listed:
            if facts := forecaster.facts(self._source):
                return self._plan_by_shard(facts.parts, forecaster, forecaster.allowance(self))
            shards = forecaster.forecast(self.vocab.tokenize).tasks
            return CountPlan(self.min_task_memory(forecaster), tuple(range(shards + 1)))
        parts = self._source.likely_parts(forecaster)
        lengths = np.full(parts, math.ceil(self.vocab.likely_tokens(forecaster) / parts))
        return self._plan_for(lengths, forecaster, forecaster.allowance(self), forecaster.store)

    def _plan_for(self, lengths: Array, known: Known, allowance: Allowance, store: Store) -> CountPlan:
        fitting, most = self._task_tokens(known, allowance)
        tokens = int(lengths.sum())
        ways = ways_for(tokens, allowance, store)
        if allowance.is_cluster:
            rounds = min(TASKS_PER_CLUSTER_SLOT, tokens // (allowance.slots * _TOKENS_WORTH_A_FURTHER_TASK))
            ways = max(ways, rounds * allowance.slots)
        edges = batch_edges(lengths, most, MOST_PARTS, ways)
        # Tasks that share their parts and divide the rows leave fewer cells to store and to sum.
        bands = max(1, min(_MOST_BANDS, ways, fitting // max(1, largest_block(lengths, edges))))
        if bands > 1 and store.is_local and not allowance.is_cluster:
            edges = batch_edges(lengths, min(fitting, bands * most), bands * MOST_PARTS, math.ceil(ways / bands))
        else:
            bands = 1
        return CountPlan(self._task_memory(known, lengths, edges), edges, bands)

    def _task_tokens(self, known: Known, allowance: Allowance) -> tuple[int, int]:
        """Return how many tokens fit in a task's memory, and how many of them one task may count."""
        fitting = (allowance.memory - base_memory(self.vocab, known)) // TOKEN_BYTES
        return fitting, max(1, min(fitting, most_tokens(self._settings)))

    def _task_memory(self, known: Known, lengths: Array, edges: Edges) -> int:
        return base_memory(self.vocab, known) + TOKEN_BYTES * largest_block(lengths, edges)


def base_memory(vocab: WordSource[Any], known: Known) -> int:
    """Return the memory that a counting task needs apart from its tokens."""
    memory = _FIXED_MEMORY + _WORD_BYTES * vocab.words(known)
    if facts := known.facts(vocab):
        memory += _SPELLING_COPIES * max(0, facts.text_bytes - _USUAL_SPELLING * facts.words)
    return memory


def most_tokens(settings: CountConfig) -> int:
    """Return the most tokens that one task takes, whatever the memory."""
    return MOST_PAIRS // sum(settings.window)


def ways_for(tokens: int, allowance: Allowance, store: Store) -> int:
    """Return how many tasks are worth running at once."""
    worth_a_task = _TOKENS_WORTH_A_TASK if store.is_local else _TOKENS_WORTH_A_REMOTE_TASK
    return min(allowance.slots, math.ceil(tokens / worth_a_task))


@dataclass(frozen=True)
class PartRange:
    """A task takes these consecutive parts. Where a document runs on, its windows reach into the parts beside them."""

    tokenized: NodeFolder
    start: int
    stop: int
    near: dict[int, Part]  # by number: its own parts, and one on each side
    total: int  # parts in the corpus
    vocabulary: str
    settings: CountConfig

    def reader(self, store: Store) -> "IdReader":
        return IdReader(store, self.vocabulary, self.settings.rare_words)

    def read(self, store: Store, reader: "IdReader", start: int, stop: int) -> tuple[Array, range]:
        """Return the ids of the parts `start:stop` between two halos, and the positions of the ids that are no halo."""
        left, right = self.settings.window
        before = reader.halo(self._parts(store, reversed(range(start))), left, backwards=True)
        after = reader.halo(self._parts(store, range(stop, self.total)), right, backwards=False)
        own = [self.near[at] for at in range(start, stop)]
        ids = np.empty(len(before) + sum(part.length for part in own) + len(after), np.int32)
        ids[: len(before)] = before
        end = len(before) + reader.read_all(own, ids[len(before) :])
        ids[end : end + len(after)] = after
        return ids, range(len(before), end)

    def _parts(self, store: Store, numbers: Iterable[int]) -> Iterator[Part]:
        # The list of all parts grows with the corpus, so it is read only if a window reaches that far.
        listed = functools.cache(lambda: read_parts(store, self.tokenized))
        return (self.near.get(at) or listed()[at] for at in numbers)


def part_ranges(work: Work, vocab: Vocab, settings: CountConfig, edges: Edges) -> Iterator[PartRange]:
    parts = work.facts(vocab.source).parts
    for start, stop in spans(edges):
        near = {at: parts[at] for at in range(max(0, start - 1), min(stop + 1, len(parts)))}
        yield PartRange(vocab.source.folder, start, stop, near, len(parts), vocab.folder.data, settings)


@dataclass(frozen=True)
class CountParts:
    path: str
    parts: PartRange
    start: int  # the first row
    stop: int

    def run(self, context: Context) -> int:
        """Count the windows around the parts' tokens of these rows' words, and return the number of cells."""
        parts = self.parts
        reader = parts.reader(context.store)
        ids, own = parts.read(context.store, reader, parts.start, parts.stop)
        words = reader.words
        del reader  # frees the vocabulary
        *weights, _ = window_weights(*parts.settings.window, parts.settings.weighting)
        batches = count_rows(ids, own, words, *weights, rows=range(self.start, self.stop))
        cells, sums = write_counts(context.store, self.path, batches, words)
        save(context.store, f"{self.path}/sums", sums)
        return cells


class IdReader:
    """An id reader translates the ids of a part, which has its own word list, into those of the vocabulary."""

    def __init__(self, store: Store, vocabulary: str, rare_words: str) -> None:
        self._store = store
        self._lexicon = Lexicon.of(Words.parse(load(store, f"{vocabulary}/words")))
        self.words = self._lexicon.size
        self._rare = DELETED if rare_words == "delete" else self.words

    def read_all(self, parts: Sequence[Part], out: Array) -> int:
        """Read the parts' ids into the start of `out`, and return their number."""
        arrays = open_parts(self._store, parts, "words", "ids")
        end = 0
        with read_ahead(self._store, (file for array in arrays for file in array.files())) as source:
            for part, words, ids in zip(parts, arrays[::2], arrays[1::2], strict=True):
                table = self._table(words.read(source))
                stored = ids.expecting("int32", (part.length,)).read(source, out=out[end : end + part.length])
                end += translate(checked_ids(ids, stored, len(table)), table, stored)
        return end

    def untranslated(self, part: Part) -> tuple[Array, Array]:
        """Return a part's own ids, and the table that maps them to the vocabulary's."""
        words, stored = part.open(self._store, "words", "ids")
        table = self._table(words.read(self._store))
        return checked_ids(stored, stored.expecting("int32", (part.length,)).read(self._store), len(table)), table

    def _table(self, words: Array) -> Array:
        table = np.insert(self._lexicon.find(words), 0, 0)
        table[table == ABSENT] = self._rare
        table[0] = BOUNDARY
        return table

    def halo(self, neighbors: Iterable[Part], width: int, backwards: bool) -> Array:
        """Return the ids of the neighbouring parts that a window of `width` reaches, closed by a document boundary.

        Rare words may be deleted, so these ids can be any number of parts away.
        """
        step = -1 if backwards else 1
        nearest: list[int] = []
        for part in neighbors if width else ():
            if not (part.ends_open if backwards else part.starts_open):
                break
            ids = np.empty(part.length, np.int32)
            nearest += ids[: self.read_all([part], ids)][::step][: width - len(nearest)].tolist()
            if len(nearest) == width or BOUNDARY in nearest:
                break
        return np.array([*nearest, BOUNDARY][::step], np.int32)
