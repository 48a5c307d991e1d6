"""These checks come before the corpus is read, so that a run with unsuitable settings stops in seconds."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.cut_points import character_start
from tallyvec.corpus.files.archive_members import is_archive
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.catalog import format_by_name, format_of
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.reading.inspecting import evenly_spaced, may_be_fetched_whole, similar_files
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import Shard
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.corpus.tokenizers.text_checks import TextSigns, check_problems, find_problems, refused_problems
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError, TallyvecError
from tallyvec.sizes import KB, MB
from tallyvec.stages.tokenize.tasks import ShardOutcome, TaskSetup

TEXT_PER_SAMPLE = 64 * MB  # so that the samples add under 1% to the reading
_FEWEST_SAMPLES = 4  # a smaller corpus is soon read whole
_MOST_SAMPLES = 16
_SAMPLE_BYTES = 256 * KB
_MOST_UNMATCHED = 10_000  # records, so that a rare match of corpus.where does not make a sample read its whole shard
_MOST_FILES_OPENED = 20  # of each kind
_BY_FILE_NAMES = {
    "slices.by": "To slice by the files' names, set slices.by: path, with a slices.pattern if you need one",
    "corpus.where": "To choose files by their names, use corpus.paths and corpus.exclude",
}


@dataclass(frozen=True)
class SampleShard:
    """This task tokenizes the start of a shard, and stores nothing."""

    path: str
    shard: Shard
    setup: TaskSetup

    def run(self, context: Context) -> ShardOutcome:
        return self.setup.outcome_of(self._read)

    def _read(self, notes: Notes) -> ShardOutcome:
        text = b""
        for block in self.setup.reader.read(self.shard, notes):
            text += block.text
            if len(text) > _SAMPLE_BYTES:
                text = text[: character_start(text, _SAMPLE_BYTES)]
                break
            if notes.unmatched > _MOST_UNMATCHED:
                break
        signs = TextSigns()
        tokens = sum(len(block.tobytes().split()) for block in self.setup.tokenizer.tokens([text], signs))
        return ShardOutcome(tokens=tokens, spacing=signs)


def check_samples(work: Work, shards: Sequence[Shard], setup: TaskSetup, config: Config, memory: int) -> None:
    """Raise an error if samples from all over a large corpus clearly need a tokenizer or corpus.strip."""
    ends = np.cumsum([0, *(shard.text_bytes for shard in shards)])[1:]
    count = min(_MOST_SAMPLES, int(ends.max(initial=0)) // TEXT_PER_SAMPLE)
    if count < _FEWEST_SAMPLES or not refused_problems(config):
        return
    # A shard that holds several of these evenly spaced points is read once, and counts that many times.
    points = (np.arange(count) + 0.5) * ends[-1] / count
    indices, weights = np.unique(np.searchsorted(ends, points), return_counts=True)
    chosen = [shards[index] for index in indices]
    if any(may_be_fetched_whole(shard.files[0]) for shard in chosen):
        return
    tasks = [SampleShard(f"{work.scratch}/sample-{shard.name}", shard, setup) for shard in chosen]
    found = work.gather(replace(work, task_memory=memory).submit(tasks, range(len(tasks))))
    samples = [sample for sample, weight in zip(found, weights, strict=True) for _ in range(weight)]
    tokens = sum(sample.tokens for sample in samples)
    check_problems(find_problems([sample.spacing for sample in samples], tokens, is_sample=True), config)


def check_fields_possible(config: Config, files: Sequence[SourceFile], reader: ShardReader) -> None:
    """Refuse slices and fields that the list of files already shows to be impossible."""
    if config.slices and config.slices.field is None:
        rule = SliceRule(config.slices)
        named = (file.name for file in files if file.size and not is_archive(file))  # its members have the names
        rule.refuse_too_many(set(filter(None, map(rule.name_of, named))))
    keys = dict.fromkeys(config.corpus.where, "corpus.where") | config.field_keys
    if keys and not _may_have_fields(files, reader):
        field, key = next(iter(keys.items()))
        others = f" and {len(files) - 1:,} more files have" if len(files) > 1 else " has"
        remedy = _BY_FILE_NAMES.get(key, "Remove it, or give corpus.paths records, such as JSON Lines or CSV")
        raise ConfigError(
            f"{key}: {field} names a field, but {files[0].name}{others} no records with fields. {remedy}."
        )


def _may_have_fields(files: Sequence[SourceFile], reader: ShardReader) -> bool:
    undecided = []
    for file in files:
        settings = file.settings(reader.settings)
        if format_by_name(file.name, settings).has_fields or (settings.format == "auto" and is_archive(file)):
            return True
        if settings.format == "auto":
            undecided.append(file)
    sample = (file for group in similar_files(undecided) for file in evenly_spaced(group, _MOST_FILES_OPENED))
    return any(_starts_like_records(file, reader) for file in sample)


def _starts_like_records(file: SourceFile, reader: ShardReader) -> bool:
    """Return whether a file may have fields. An archive may, and so may one that fails here: its task reports that."""
    with contextlib.suppress(TallyvecError, OSError), open_file(file, reader.options) as raw:
        for member in reader.members(file, Stream(file.name, raw), Notes()):
            return member.name != file.name or format_of(member, file.settings(reader.settings)).has_fields
    return True
