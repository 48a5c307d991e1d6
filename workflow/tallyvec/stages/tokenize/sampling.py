"""A look at a large corpus before it is read, so that HTML or text without spaces is refused in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.corpus.cut_points import character_start
from tallyvec.corpus.formats.bad_records import Notes
from tallyvec.corpus.reading.shard_text import Reader
from tallyvec.corpus.reading.shards import Shard
from tallyvec.corpus.tokenizers.html_signs import FULL_OF_HTML, allows_html, is_full_of_html, refuse_html
from tallyvec.corpus.tokenizers.spacing import (
    MOSTLY_UNSPACED,
    Spacing,
    is_by_default,
    refuse_unspaced,
    unsegmented_share,
)
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.sizes import KB, MB
from tallyvec.stages.tokenize.tasks import Reading, noting
from tallyvec.urls import is_web

TEXT_A_SAMPLE = 64 * MB  # so that the samples add under 1% to the reading
_FEWEST_SAMPLES = 4  # a smaller corpus is soon read whole
_MOST_SAMPLES = 16
_SAMPLE_BYTES = 256 * KB
_CLEAR_SHARE = 0.75  # of the words; a closer case is left to the counts of the whole corpus
_CLEAR_EXCESS = 4  # times as much HTML as would stop the run
_FETCHED_WHOLE = (".zip", ".parquet", ".pq")  # by a server that may not send ranges


@dataclass(frozen=True)
class Sample:
    """Tokenizes the start of a shard, and stores nothing."""

    path: str
    shard: Shard
    reader: Reader
    tokenizer: Tokenizer

    def run(self, context: Context) -> Reading:
        return noting(self.reader, self._read)

    def _read(self, notes: Notes) -> Reading:
        text = b""
        for block in self.reader.read(self.shard, notes):
            text += block
            if len(text) > _SAMPLE_BYTES:
                text = text[: character_start(text, _SAMPLE_BYTES)]
                break
        spacing = Spacing()
        tokens = sum(len(block.tobytes().split()) for block in self.tokenizer.tokens([text], spacing))
        return Reading(tokens=tokens, spacing=spacing)


def refuse_early(work: Work, shards: Sequence[Shard], reader: Reader, tokenizer: Tokenizer, room: int) -> None:
    """Raise where samples from all over the corpus clearly need a tokenizer or corpus.strip, which is not set."""
    ends = np.cumsum([0, *(shard.text_bytes for shard in shards)])[1:]
    count = min(_MOST_SAMPLES, int(ends.max(initial=0)) // TEXT_A_SAMPLE)
    if count < _FEWEST_SAMPLES or (allows_html(reader.settings) and not is_by_default(tokenizer.settings)):
        return
    # A shard that holds several of these evenly spaced points is read once, and counts that many times.
    points = (np.arange(count) + 0.5) * ends[-1] / count
    indices, weights = np.unique(np.searchsorted(ends, points), return_counts=True)
    chosen = [shards[index] for index in indices]
    if any(is_web(shard.files[0].location) and shard.files[0].name.endswith(_FETCHED_WHOLE) for shard in chosen):
        return
    tasks = [Sample(f"{work.scratch}/sample-{shard.name}", shard, reader, tokenizer) for shard in chosen]
    found = work.gather(replace(work, task_memory=room).submit(tasks, range(len(tasks))))
    readings = [reading for reading, weight in zip(found, weights, strict=True) for _ in range(weight)]
    tokens = sum(reading.tokens for reading in readings)
    if unsegmented_share([reading.spacing for reading in readings], tokens) > _CLEAR_SHARE:
        refuse_unspaced([MOSTLY_UNSPACED], tokenizer.settings)
    if is_full_of_html(sum(reading.spacing.html for reading in readings), _CLEAR_EXCESS * tokens):
        refuse_html([FULL_OF_HTML], reader.settings)
