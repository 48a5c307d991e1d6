"""A word's context vector is what it adds to the usage of a word beside it.

That is its centred unit vector, times the share of its tokens that downsampling keeps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context, TaskRunner
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.dense import DENSE_BLOCK, WordArray
from tallyvec.schema.facts import ContextVectorFacts
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.vectors.centring import Centred, centred
from tallyvec.store.arrays.dense import ZarrArray, load, load_vector

_NAME = "context_vectors"
_TASK_MEMORY = 4 * DENSE_BLOCK


class ContextVectors(WordNode[Plan, ContextVectorFacts]):
    stage = "contextvectors"

    def __init__(self, vectors: WordNode[Any, Any], config: Config) -> None:
        super().__init__(vectors.vocab, vectors, settings={"downsample": config.ppmi.downsample})
        self._source = vectors
        self._config = config

    @property
    def _vectors(self) -> str:
        return f"{self._source.folder.data}/vectors"

    def likely_array(self, known: Known) -> WordArray:
        words = max(1, self.vocab.words(known))
        return WordArray(self.folder.data, _NAME, words, min(words, self._config.svd.dims))

    def array(self, work: Work) -> WordArray:
        return WordArray(self.folder.data, _NAME, *ZarrArray.open(work.store, self._vectors).shape)

    def min_task_memory(self, known: Known) -> int:
        return _TASK_MEMORY

    def forecast(self, forecaster: Forecaster) -> Forecast:
        array = self.likely_array(forecaster)
        return Forecast(2 * (array.tasks - 1), disk=array.nbytes)

    def plan(self, work: Work) -> Plan:
        return Plan(_TASK_MEMORY)

    def execute(self, work: Work, plan: Plan) -> ContextVectorFacts:
        rows = context_rows(work, self._vectors, f"{self.vocab.folder.data}/counts", self._config.ppmi.downsample)
        self.array(work).write(work, rows, vocabulary=None)
        return ContextVectorFacts(window_weights(self._config.count.window))


def window_weights(window: Sequence[int]) -> tuple[float, ...]:
    """Weight a window's places harmonically, for any count.weighting: users choose flat only to get whole counts."""
    return tuple(1 / distance for side in window for distance in range(1, side + 1))


@dataclass(frozen=True)
class ContextRows:
    centred: Centred
    counts: str
    threshold: float | None  # the count above which a word is downsampled

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = self.centred.rows(context, start, stop)
        if self.threshold:
            counts = load(context.store, self.counts, start, stop).clip(1)  # a listed word may never occur
            rows *= np.minimum(1, np.sqrt(self.threshold / counts))[:, None]
        return rows


def context_rows(work: TaskRunner, vectors: str, counts: str, downsample: float | None) -> ContextRows:
    """Return a source of the context vectors, given the paths of the words' vectors and counts."""
    stored = ZarrArray.open(work.store, vectors)
    tokens = int(load_vector(work.store, counts, "int64", stored.shape[0]).sum())
    unit_vectors = centred(work, stored, WordArray(work.data, _NAME, *stored.shape).edges)
    return ContextRows(unit_vectors, counts, downsample and downsample * tokens)
