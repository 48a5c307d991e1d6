"""Stage 3: a few shards' ids to their co-occurrence counts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tallyvec.config import CountConfig
from tallyvec.engine.stage import Stage, Work
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.counting import DELETED, EDGE, count_rows, translate, window_weights
from tallyvec.kernels.words import ABSENT, Lexicon, Words
from tallyvec.sizes import MB
from tallyvec.stages.parts import PART_IDS, Part
from tallyvec.stages.vocab import read_parts
from tallyvec.store.arrays import ZarrArray, load
from tallyvec.store.blocks import balanced_edges, largest_block, spans
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.matrices import Matrix, write_band

TOKEN_BYTES = 8  # its id and its position
MOST_PAIRS = 200_000_000  # in one task: a few seconds' work
MOST_PARTS = 32
_WORD_BYTES, _FIXED_MEMORY = 90, 35 * MB
_TOKENS_WORTH_A_TASK = 1_000_000


def tokens_per_task(room: int, words: int, settings: CountConfig) -> int:
    return min((room - _FIXED_MEMORY - _WORD_BYTES * words) // TOKEN_BYTES, MOST_PAIRS // sum(settings.window))


class Count(Stage):
    name, inputs, intermediate = "count", ("tokenize", "vocab"), True

    def least_room(self, words: int) -> int:
        return _FIXED_MEMORY + _WORD_BYTES * words + TOKEN_BYTES * PART_IDS * 6 // 5

    def plan(self, work: Work) -> Json:
        lengths = np.array([part["length"] for part in work.inputs["tokenize"].facts["parts"]])
        spellings = 3 * max(0, work.inputs["vocab"].facts["text_bytes"] - 12 * work.words)  # of unusually long words
        most = max(1, tokens_per_task(work.room - spellings, work.words, self.config.count))
        tasks = min(work.slots, math.ceil(lengths.sum() / _TOKENS_WORTH_A_TASK))
        edges = balanced_edges(np.maximum(lengths, most // MOST_PARTS), most, tasks)
        memory = _FIXED_MEMORY + _WORD_BYTES * work.words + TOKEN_BYTES * largest_block(lengths, edges)
        return {"edges": edges, "task_memory": memory + spellings}

    def execute(self, work: Work, plan: Json) -> Json:
        tokenized, vocabulary = work.inputs["tokenize"], work.inputs["vocab"].data
        home = f"{work.data}/{tokenized.edition}"  # part numbers hold within one edition
        tasks = [
            CountParts(f"{home}/parts-{start}-{stop}", tokenized.folder, start, stop, vocabulary, self.config.count)
            for start, stop in spans(plan["edges"])
        ]
        cells = sum(outcome["cells"] for outcome in work.run(tasks))
        left, right = self.config.count.window
        denominator = window_weights(left, right, self.config.count.weighting)[2]
        return {
            "runs": [task.path for task in tasks],
            "cells": cells,
            "denominator": denominator,
            "symmetric": left == right,
        }


def run_matrix(path: str, words: int) -> Matrix:
    """One task's counts: a matrix of a single band."""
    return Matrix(path, (0, words), words, "int64", band_paths=(path,))


@dataclass(frozen=True)
class CountParts:
    """Counts the windows around the tokens of some parts. Where a document runs on, they reach into the neighbours."""

    path: str
    tokenized: str
    start: int
    stop: int
    vocabulary: str
    settings: CountConfig

    def run(self, store: Store) -> Json:
        parts, (left, right) = read_parts(store, self.tokenized), self.settings.window
        reader = _IdReader(store, self.vocabulary, self.settings.rare_words)
        before = reader.halo(reversed(parts[: self.start]), left, backwards=True)
        after = reader.halo(parts[self.stop :], right, backwards=False)

        own = parts[self.start : self.stop]
        stream = np.empty(len(before) + sum(part.length for part in own) + len(after), np.int32)
        stream[: len(before)], end = before, len(before)
        for part in own:
            end += len(reader.read(part, stream[end : end + part.length]))
        stream[end : end + len(after)] = after
        words = reader.words
        del reader

        weights = window_weights(left, right, self.settings.weighting)[:2]
        return {
            "cells": write_band(store, self.path, count_rows(stream, range(len(before), end), words, *weights), "int64")
        }


class _IdReader:
    """Reads parts as ids of the vocabulary."""

    def __init__(self, store: Store, vocabulary: str, rare_words: str) -> None:
        self._store, self._lexicon = store, Lexicon.of(Words.parse(load(store, f"{vocabulary}/words")))
        self.words = self._lexicon.size
        self._rare = DELETED if rare_words == "delete" else self.words

    def read(self, part: Part, out: Array | None = None) -> Array:
        table = np.insert(self._lexicon.find(load(self._store, f"{part.path}/words")), 0, 0)
        table[table == ABSENT] = self._rare
        table[0] = EDGE
        stored = ZarrArray.open(self._store, f"{part.path}/ids").expecting("int32", (part.length,))
        ids = stored.read(self._store, out=out)
        if ids.view(np.uint32).max(initial=0) >= len(table):  # a negative id is a large one here
            raise stored.invalid("its array holds ids beyond its part's words")
        return ids[: translate(ids, table, ids)]

    def halo(self, neighbours: Iterable[Part], width: int, backwards: bool) -> Array:
        """The `width` nearest ids that are not deleted, however many parts away, closed by an edge."""
        step, nearest = -1 if backwards else 1, list[int]()
        for part in neighbours:
            if len(nearest) == width or EDGE in nearest or not (part.ends_open if backwards else part.starts_open):
                break
            nearest += self.read(part)[::step][: width - len(nearest)].tolist()
        return np.array([*nearest, EDGE][::step], np.int32)
