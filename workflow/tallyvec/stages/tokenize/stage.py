"""The tokenize stage cuts the corpus into shards, and keeps those of an earlier run whose files are unchanged."""

import contextlib
import functools
import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tallyvec.config.keys import Config
from tallyvec.corpus import growth
from tallyvec.corpus.files.list_corpus import changed_files, list_corpus
from tallyvec.corpus.files.open_file import FileCheck
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.reading.inspecting import layout_of
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import (
    FileLayout,
    Shard,
    ShardSizes,
    cut_into_shards,
    reading_cost,
    text_bytes,
    unchanged_shards,
)
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.corpus.tokenizers.segmenters import release_segmenters
from tallyvec.corpus.tokenizers.text_checks import TextProblem, check_problems
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.attempt import stored_plan
from tallyvec.engine.budget import TASKS_PER_CLUSTER_SLOT, Allowance, slots_for
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError, DamagedError, StorageError, TallyvecError, warn
from tallyvec.retries import with_retries
from tallyvec.schema.facts import InputFile
from tallyvec.schema.parts import TokenizeFacts
from tallyvec.schema.reading import Reading, ReadingFacts, ReadingInputs
from tallyvec.sizes import KB, MB, format_size
from tallyvec.stages.tokenize.content import content_hashes
from tallyvec.stages.tokenize.earlier_cuts import shards_cut_as_before
from tallyvec.stages.tokenize.flow import PIECE_RECEIPT, TaskFeed
from tallyvec.stages.tokenize.needs import ReadingNeeds
from tallyvec.stages.tokenize.parts import PART_IDS
from tallyvec.stages.tokenize.sampling import check_fields_possible, check_samples
from tallyvec.stages.tokenize.source import TokenSource
from tallyvec.stages.tokenize.summary import summarise
from tallyvec.stages.tokenize.tasks import ShardOutcome, Shortfall, TaskSetup, TokenizeShard
from tallyvec.stages.tokenize.unpacking import BACKLOG_PER_SLOT, UnpackStream
from tallyvec.store.documents import Json, digest, from_json
from tallyvec.store.folder import Store, map_in_threads
from tallyvec.store.results import Receipt, Result, all_present
from tallyvec.urls import is_url, redact

SHARDS_PER_WORKER = 4
_SMALLEST_CLUSTER_SHARD = 8 * MB  # when shards are made smaller so that a slow worker delays less
_SHARD_SIZES = (2 * MB, 64 * MB)  # the smallest and the largest
_REMOTE_SHARD_SIZES = (12 * MB, 64 * MB)  # each costs some twenty requests, however small it is
_COMPRESSED_SHARDS_PER_WORKER = 16  # so that an interruption costs about as little time as with plain text
_SEARCH_BYTES = 128 * MB  # for second compressed streams, in all the files together
_LEAST_SEARCH = 1 * MB  # in each file
_REMOTE_FILES_AT_ONCE = 16  # whose layouts are being found
_SEGMENTED_SHARD_SIZES = (64 * KB, 2 * MB)
_MEMORY_PER_SHARD_BYTE = 4
_FILE_BYTES = 1500  # a file's entry in the list and in the plan
_SAMPLED_FILES = 20  # that each worker of a cluster is asked to look at
_NOT_IN_FOLDER_NAME = {
    "paths",
    "exclude",
    "dataset",
    "counts",
    "words",
    "duplicates",
    "shard_size",
    "max_record_size",
    "fields",
    "where",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlannedShard:
    kind: str
    files: list[list[str | int]]  # their identities
    file_bytes: int
    span: tuple[int, int]
    format: str
    piece_bytes: int
    record_limit: int


@dataclass(frozen=True)
class TokenizePlan(Plan):
    shards: list[PlannedShard]


@dataclass(frozen=True)
class _StoredProblems:
    """The vocab stage stores this fact too, so it can still be checked after `clean` has freed the tokens."""

    text_problems: tuple[TextProblem, ...] = ()


def even_shard_size(text: int, slots: int, smallest: int, largest: int, per_slot: int = SHARDS_PER_WORKER) -> int:
    """Return a shard size that gives every slot the same number of shards, so that all finish together."""
    smallest = min(smallest, largest)
    if text <= slots * smallest:
        return smallest
    worthwhile = min(per_slot, text // (slots * smallest))
    rounds = max(worthwhile, math.ceil(text / (slots * largest)))
    return math.ceil(text / (slots * rounds))


def _scratch_bytes(shards: Sequence[Shard], slots: int) -> int:
    """Return the most disk that unpacked text takes while it waits to be tokenized."""
    streams = [shard for shard in shards if shard.kind == "stream"]
    pieces = BACKLOG_PER_SLOT * slots + min(slots, len(streams))
    largest = max((shard.piece_bytes for shard in streams), default=0)
    return min(pieces * largest, sum(shard.text_bytes for shard in streams))


class Tokenize(TokenSource[TokenizePlan, TokenizeFacts]):
    stage = "tokenize"
    version = 4

    def __init__(self, config: Config) -> None:
        self.tokenizer = Tokenizer.of(config)
        self.corpus = list_corpus(config)
        self.files = self.corpus.files
        self._config = config
        self._rule = SliceRule(config.slices) if config.slices else None
        self._reader = ShardReader.of(config, self.tokenizer.cut_rule)
        check_fields_possible(config, self.files, self._reader)
        self.needs = ReadingNeeds(self._reader, self.files, self.tokenizer.segmenter)
        self._layout = functools.cache(self._find_layout)
        segmenter = self.tokenizer.segmenter
        settings: Json = {
            "corpus": config.corpus.model_dump(mode="json", exclude=_NOT_IN_FOLDER_NAME),
            "tokens": config.tokenize.model_dump(mode="json", exclude={"user_words"}),  # `code` has their hash
            "code": segmenter.version() if segmenter else None,
        }
        # Files' names are always stored, and fields are stored as they are, so other slices need no new tokens.
        if config.kept_fields:
            settings["fields"] = list(config.kept_fields)
        if config.corpus.where:
            settings["where"] = config.corpus.where
        self._reading: Reading | None = None
        self._files_digest = digest([file.identity for file in self.files], config.corpus.max_record_size)
        super().__init__(settings=settings)
        for message in self.corpus.warnings:
            warn(message)

    def identify(self) -> None:
        super().identify()
        # The folder is named without the files and the limit on records, so it keeps the shards that a change spares.
        self.fingerprint = digest(self.fingerprint, self._files_digest)

    def identity(self, aspect: str | None) -> str:
        return self._reading.content[aspect] if self._reading and aspect else self.fingerprint

    def recall(self, store: Store) -> bool:
        folder = Reading.folder_for(self.fingerprint)
        self._reading = None
        with contextlib.suppress(DamagedError):
            result = Result.read(store, folder)
            if all_present(store, result.files, store.listing(folder.path)):
                self._reading = Reading(store, result)
        return self._reading is not None

    @property
    def reading(self) -> Reading | None:
        return self._reading

    @property
    def holds_gil(self) -> bool:
        return self.needs.holds_gil

    @property
    def driver_memory(self) -> int:
        return _FILE_BYTES * len(self.files)

    def min_task_memory(self, known: Known) -> int:
        return self.needs.min_task_memory

    def likely_tokens(self, known: Known) -> int:
        if facts := known.facts(self):
            return facts.corpus.tokens
        return int(self.needs.text_bytes / growth.TEXT_BYTES_A_TOKEN) + 1

    def likely_parts(self, forecaster: Forecaster) -> int:
        if facts := forecaster.facts(self):
            return len(facts.parts)
        return self._parts(forecaster.forecast(self).tasks, forecaster)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        earlier = stored_plan(forecaster.store, self, [])
        planned = earlier.shards if isinstance(earlier, TokenizePlan) else []
        shards = self._shards(planned, forecaster.allowance(self), forecaster.store)
        present = forecaster.store.listing(self.folder.path)
        pieces = Counter(match[1] for match in map(PIECE_RECEIPT.search, present) if match)

        def done(shard: Shard) -> int:
            is_read = self.folder.receipt(self._path(shard)) in present
            if shard.kind != "stream":
                return is_read
            is_whole = is_read and pieces[shard.name] >= self._pieces_of(shard, forecaster.store)
            return shard.pieces if is_whole else min(pieces[shard.name], shard.pieces - 1)

        tasks = sum(shard.pieces for shard in shards)
        disk = growth.stored_part_bytes(self.likely_tokens(forecaster), self._parts(tasks, forecaster))
        return Forecast(tasks, sum(map(done, shards)), disk, _scratch_bytes(shards, forecaster.allowance(self).slots))

    def plan(self, work: Work) -> TokenizePlan:
        return self.revise(work, TokenizePlan(0, []))

    def revise(self, work: Work, plan: TokenizePlan) -> TokenizePlan:
        shards = self._shards(plan.shards, work.allowance, work.store)
        shards = work.store.map(lambda shard: self._with_record_limit(work, shard), shards)
        logger.info("%s: shards: %d, for files: %d", self.name, len(shards), len(self.files))
        return TokenizePlan(self.needs.min_task_memory, [PlannedShard(**shard.describe()) for shard in shards])

    def execute(self, work: Work, plan: TokenizePlan) -> TokenizeFacts:
        shards = unchanged_shards(list(map(vars, plan.shards)), self.files)
        memory = work.allowance.memory
        check_samples(work, shards, self._setup(memory), self._config, memory)
        while True:
            outcomes = self._read(work, shards, memory)
            if not (lacking := [outcome.shortfall for outcome in outcomes if outcome.shortfall]):
                break
            memory = self._more_memory(work, memory, max(lacking, key=lambda shortfall: shortfall.lack))
            logger.info("%s: %d shards need more memory, and get %s", self.name, len(lacking), format_size(memory))
        facts, warnings = summarise(self.files, outcomes, self._config)
        warnings += self.corpus.warnings_once_read(p for each in outcomes for p in each.notes.excluding)
        layout = self._record(work, outcomes, facts, warnings)["parts"]
        return replace(facts, parts=[replace(part, layout=layout) for part in facts.parts])

    def finish(self, work: Work) -> Json:
        return {}  # its fingerprint has the files' names, so they are never outdated

    def warnings(self, result: Result | None) -> Sequence[str]:
        return self._reading.warnings if self._reading else ()  # they name files, so no later node may inherit them

    def check_result(self, result: Result) -> None:
        check_problems(result.facts_as(_StoredProblems).text_problems, self._config)

    def worker_check(self) -> FileCheck:
        sample = [*self.files[:: max(1, len(self.files) // _SAMPLED_FILES)], self.files[-1]]
        return FileCheck(sample, self._config.corpus_options)

    def worker_clean_up(self) -> Callable[[], None]:
        return release_segmenters

    def after_run(self, anything_computed: bool) -> None:
        if self.tokenizer.segmenter:
            self.tokenizer.segmenter.remember(self.folder.path)
        if not anything_computed:
            return
        try:
            changed = changed_files(self._config, self.files)
        except TallyvecError as error:
            warn(f"The result is of the corpus as it was read, which cannot be listed now. {error}")
            return
        if changed:
            warn(f"{changed[0]} changed during the run. The result is of the corpus as it was: run again to update it.")

    def _record(
        self, work: Work, outcomes: Sequence[ShardOutcome], facts: TokenizeFacts, warnings: Sequence[str]
    ) -> dict[str, str]:
        """Store the record of the files, and return the hashes of their content."""
        # Later stages tokenize stop words and phrases, so they depend on the tokenizer and not only on its output.
        tokenizer = {key: value for key, value in self.settings.items() if key not in ("corpus", "fields", "where")}
        types = {field: facts.parts[0].field_types[field] for field in self._reader.fields}
        shares = ((outcome.content, outcome.parts) for outcome in outcomes)
        content, names = content_hashes(shares, types, [self.version, tokenizer, facts.text_problems])
        files = [InputFile(file.name, file.size, file.version) for file in self.files]
        inputs = ReadingInputs(files, sorted({file.name for file in files}.difference(names)))
        Reading.write(work.store, self.fingerprint, ReadingFacts(content, facts.corpus), inputs, warnings)
        self._reading = Reading(work.store, Result.read(work.store, Reading.folder_for(self.fingerprint)))
        return content

    def _path(self, shard: Shard) -> str:
        return f"{self.folder.data}/{shard.name}"

    def _pieces_of(self, shard: Shard, store: Store) -> float:
        """Return the number of pieces that a stream was unpacked into."""
        key = self.folder.receipt(self._path(shard))
        receipt = Receipt.find(store, key)
        return len(from_json(key, receipt.facts, ShardOutcome).pieces) if receipt else math.inf

    def _parts(self, shards: int, known: Known) -> int:
        return max(shards, math.ceil(self.likely_tokens(known) / PART_IDS))

    def _shards(self, earlier: Sequence[PlannedShard], allowance: Allowance, store: Store) -> list[Shard]:
        """Return the earlier shards that still fit, and new ones for the other files."""
        kept = shards_cut_as_before(list(map(vars, earlier)), self.files, self._layouts)
        covered = {file for shard in kept for file in shard.files}
        fresh = [file for file in self.files if file not in covered]
        sizes = self._shard_sizes(fresh, allowance, store)
        large = [file for file in fresh if text_bytes(file) > sizes.plain]
        new = cut_into_shards(fresh, sizes, self._layouts(large).__getitem__)
        limit = self._config.corpus.max_record_size
        # A shard that was read under a higher limit may hold a record that is now too large.
        kept = [replace(shard, record_limit=min(shard.record_limit, limit)) for shard in kept]
        return kept + [replace(shard, record_limit=limit) for shard in new]

    def _shard_sizes(self, files: Sequence[SourceFile], allowance: Allowance, store: Store) -> ShardSizes:
        if given := self._config.corpus.shard_size:
            return ShardSizes(given, given)
        plain = _SHARD_SIZES if store.is_local else _REMOTE_SHARD_SIZES
        smallest, largest = _SEGMENTED_SHARD_SIZES if self.tokenizer.segmenter else plain
        largest = min(largest, allowance.memory // _MEMORY_PER_SHARD_BYTE)
        text = sum(map(reading_cost, files))
        size = even_shard_size(text, allowance.slots, smallest, largest)
        if allowance.is_cluster:
            least = smallest if self.tokenizer.segmenter else max(smallest, _SMALLEST_CLUSTER_SHARD)
            size = min(size, even_shard_size(text, allowance.slots, least, largest, TASKS_PER_CLUSTER_SLOT))
        return ShardSizes(size, min(size, max(smallest, text // (allowance.slots * _COMPRESSED_SHARDS_PER_WORKER))))

    def _layouts(self, large: Sequence[SourceFile]) -> dict[SourceFile, FileLayout]:
        layout = functools.partial(self._layout, search_bytes=max(_LEAST_SEARCH, _SEARCH_BYTES // max(1, len(large))))
        remote = [file for file in large if is_url(file.location)]
        map_in_threads(layout, remote, _REMOTE_FILES_AT_ONCE)  # fills the cache
        return {file: layout(file) for file in large}

    def _find_layout(self, file: SourceFile, search_bytes: int) -> FileLayout:
        try:
            return with_retries(lambda: layout_of(file, self._reader, search_bytes), doing=f"Reading {file.name}")
        except OSError as error:
            message = f"Reading {file.name} kept failing: {error}. Check the disk or the connection, then run again."
            raise StorageError(redact(message, self._reader.options)) from None

    def _with_record_limit(self, work: Work, shard: Shard) -> Shard:
        """Give a shard the present corpus.max_record_size, unless it was finished under a limit that no record hit."""
        limit = self._config.corpus.max_record_size
        if shard.record_limit == limit or self._kept_every_record(work, shard):
            return shard
        return replace(shard, record_limit=limit)

    def _kept_every_record(self, work: Work, shard: Shard) -> bool:
        """Return whether a shard and all its pieces are finished, with no record skipped for its size."""
        task = UnpackStream(self._path(shard), shard, TaskSetup(self._reader, self.tokenizer))  # any task would do
        receipt = work.ledger.receipt(task.path) if shard.kind == "stream" else work.ledger.finished(task.path)
        if receipt is None:
            return False
        paths = [task.piece_task(piece).path for piece in work.outcome(task, receipt).pieces]
        receipts = [receipt, *work.store.map(work.ledger.finished, paths)]
        outcomes = [work.outcome(task, each) for each in receipts if each]
        is_lacking = any(outcome.notes.skips.oversized or outcome.shortfall for outcome in outcomes)
        return len(outcomes) == len(receipts) and not is_lacking

    def _setup(self, memory: int) -> TaskSetup:
        """Return the tasks' setup for when each has this much memory."""
        for_columns = memory - self.needs.memory_besides_columns
        for_window = memory - self.needs.memory_besides_window
        reader = replace(self._reader, memory=for_columns, window_memory=for_window)
        return TaskSetup(reader, self.tokenizer, self._rule)

    def _read(self, work: Work, shards: Sequence[Shard], memory: int) -> list[ShardOutcome]:
        setup = self._setup(memory)
        slots = slots_for(work.dispatcher.budget, memory)
        tasks = [
            UnpackStream(self._path(shard), shard, setup, BACKLOG_PER_SLOT * slots)
            if shard.kind == "stream"
            else TokenizeShard(self._path(shard), shard, setup)
            for shard in shards
        ]
        return TaskFeed(work, tasks, slots).run(memory)

    def _more_memory(self, work: Work, memory: int, worst: Shortfall) -> int:
        """Return the memory of each task when so few run at once that the worst shortfall is met."""
        budget = work.dispatcher.budget
        need = memory + worst.lack
        if slots := slots_for(budget, need):
            return budget.task_memory(slots)
        if memory < budget.task_memory(1):  # the need is an upper bound, so it is worth a try
            return budget.task_memory(1)
        raise ConfigError(f"{worst.place}: {worst.cause}. {budget.refusal(need)}. Or {worst.remedy}.")
